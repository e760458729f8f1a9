"""The ranking of changed functions."""

from firstbad.commands.bisect.suspects import Clues, rank
from firstbad.judging.changed_functions import Calls, TracedCalls, find_changed_functions

NOTHING = TracedCalls(Calls(), Calls(), Calls())
THREE = b"def load():\n    return 1\ndef _eval_insert():\n    return 1\ndef show():\n    return 1\n"


def ranked(old, new, bad, report=""):
    return rank(
        find_changed_functions({"m.py": (new, old)}, True, None, bad, NOTHING), Clues("", report=report)
    ).suspects


def test_comments_and_formatting_make_no_suspect():
    old = b"def f(x):\n    return (x+1)\n\nclass A:\n    def g(self):\n        return 1\n__version__ = '1'\n"
    new = b'def f(x: int):\n    """Doc."""\n    return x + 1  # one\n'
    new += b'class A:\n    def g(self):\n        return 2\n__version__ = "2"\n'
    [found] = ranked(old, new, TracedCalls(Calls(["m.py:5:g"]), Calls(["m.py:5:g"]), Calls()))
    assert (found.function, found.reason) == ("A.g", "ran in the failing run")
    assert "-    return 1\n+    return 2" in found.diff


def test_the_faulty_statement_and_the_reports_title_count_and_imports_do_not():
    used = ["m.py:3:_eval_insert", "m.py:5:show"]
    bad = TracedCalls(Calls(["m.py:1:load", *used]), Calls(used), Calls(used[1:]))
    new = THREE.replace(b"1", b"2")
    assert [each.function for each in ranked(THREE, new, bad)] == ["show", "_eval_insert", "load"]
    assert ranked(THREE, new, bad, report="insert() shifts the rows")[0].function == "_eval_insert"


def test_a_function_too_deep_to_compare_stops_nothing():
    deep = b"def table(x):\n    return " + b" + ".join([b"x"] * 700) + b"\n"
    assert [each.function for each in ranked(THREE + deep, THREE.replace(b"1", b"2", 1) + deep, NOTHING)] == ["load"]
