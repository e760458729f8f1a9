"""The search for a smaller script, with a function in place of a run."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firstbad.commands.reduce.chances import ExecutedLines
from firstbad.commands.reduce.checks import Checks
from firstbad.commands.reduce.proposals import EditLimits, Proposer
from firstbad.commands.reduce.script_tree import ScriptTree, script_size
from firstbad.repro.syntax import compile_error, early_imports, names, parse


def reduced(code, shows, trace=None):
    """Reduce the code while `shows` is true of it. Return the result, and every text that was tried."""
    proposer, tried = Proposer(ScriptTree.parse(code), trace or ExecutedLines(), EditLimits()), []
    while proposal := proposer.propose():
        tried.append(proposal.tree.text)
        (proposer.accept if shows(proposal.tree.text) else proposer.reject)(proposal)
    return proposer.tree, tried


def contains_all(*parts):
    return lambda text: all(part in text for part in parts)


CHAIN = """\
import os
from lib import Config, Spare

config = (
    Config()
    .first(
        a=1,
        b=2,
    )
    .second(
        c=3,
        d=4,  # matters
    )
    .third(e=5)
)

print(os.getcwd())
# Now train.
config.build(workers=2, debug=True)
"""


def test_the_layout_and_the_names_stay():
    tree, _ = reduced(CHAIN, contains_all("b=2", "e=5", "config.build("))
    assert tree.text == (
        "from lib import Config\n\nconfig = (\n    Config()\n    .first(b=2)\n    .third(e=5)\n)\n\n"
        "# Now train.\nconfig.build()\n"
    )
    assert tree.statement_lines == (2, 0, 4, 4, 4, 4, 4, 0, 0, 19, 0)


@pytest.mark.parametrize(
    ("code", "parts", "result"),
    [
        ("import a, b\nb.go()", ["b.go"], "import b\nb.go()"),
        ("x = {'a': 1, 'b': 2}\nprint(x)", ["print(x)", "'b'"], "x = {'b': 2}\nprint(x)"),
        ("a = 1; abs(2); b = 3", ["abs(2)"], "abs(2)"),
        ("print((1, 2, 3))", ["2"], "print((2,))"),
        ("y = print(len([7]))", ["len([7])"], "len([7])"),
        ("if __name__ == '__main__':\n    abs(1)\nelse:\n    abs(2)", ["abs(2)"], "abs(2)"),
        ("try:\n    abs(1)\nfinally:\n    abs(2)", ["abs(1)"], "abs(1)"),
        ("for i in range(500):\n    abs(i)", ["abs(i)"], "i = 0\nabs(i)"),
        ("def f(n, m=2):\n    return abs(n)\nx = f(3)\nid(x)", ["abs(n)", "3", "id(x)"], "n = 3\nx = abs(n)\nid(x)"),
        ("@id\nclass A(int):\n    def f(self):\n        return 1\nA()", ["\nA()"], "class A:\n    pass\nA()"),
        ("if True:\n    s = '''a\n    b'''\n    id(s)", ["id(s)"], "s = '''a\n    b'''\nid(s)"),
    ],
)
def test_each_kind_of_edit(code, parts, result):
    assert reduced(f"{code}\n", contains_all(*parts))[0].text == f"{result}\n"


def test_a_count_falls_as_far_as_the_bug_allows():
    def shows(text):
        calls = []
        if "range(steps)" in text and "id(0)" in text:
            exec(text, {"id": calls.append})
        return len(calls) > 5

    code = "steps = 5000\nfor step in range(steps):\n    id(0)\n"
    assert reduced(code, shows)[0].text == code.replace("5000", "10")


def test_what_never_ran_and_what_nothing_uses_go_in_one_run():
    code = "import os, sys\nunused = 3\ndef never():\n    os.abort()\nabort()\nprint(sys.argv)\n"
    _, tried = reduced(
        code, contains_all("\nabort()"), ExecutedLines(ran=frozenset({1, 2, 3, 5}), in_traceback=frozenset({5}))
    )
    assert tried[0] == "abort()\n"


def test_two_settings_among_many_take_few_runs():
    code = "dict(\n" + "".join(f"    key{number}={number},\n" for number in range(120)) + ")\n"
    tree, tried = reduced(code, contains_all("key17=", "key90="), ExecutedLines(in_traceback=frozenset({1})))
    assert tree.text == "dict(key17=17, key90=90)\n"
    assert len(tried) < 35


@settings(derandomize=True, database=None, deadline=None, max_examples=8)
@given(st.randoms(use_true_random=False))
def test_every_proposal_compiles_and_defines_its_names(random):
    code = CHAIN + "def f(a, b=1):\n    for i in [a]:\n        if i:\n            continue\n    return b\nz = f(1)\n"
    tree, tried = reduced(code, lambda _: random.random() < 0.3)
    assert [text for text in tried if compile_error(text) or names(parse(text)).undefined] == []
    assert script_size(tree.text).tokens <= script_size(code).tokens


@pytest.mark.parametrize(
    ("code", "line", "controlling_lines", "operands"),
    [
        ("x = f()\nassert x == 3", 2, {2}, ("x", "3")),
        ("if not ok(x):\n    log()\n    raise Wrong", 3, {1, 3}, ("x",)),
        ("try:\n    f()\nexcept E:\n    pass\nelse:\n    raise Wrong", 6, {1, 2, 4, 6}, ()),
        ("def t():\n    a()\n    if ok:\n        return\n    raise Wrong", 5, {3, 4, 5}, ()),
    ],
)
def test_a_check_is_kept_with_all_that_leads_to_it(code, line, controlling_lines, operands):
    assert (Checks(code).controlling_lines(line), Checks(code).operands(line)) == (controlling_lines, operands)


def test_a_tree_is_edited_at_any_depth_that_is_not_refused():
    chain = "dict()" + ".copy()" * 55 + "\n"
    assert reduced(chain, contains_all("dict()"))[0].text == "dict()\n"
    with pytest.raises(RecursionError):
        ScriptTree.parse("dict()" + ".copy()" * 65)


def test_comments_and_blank_lines_have_no_size():
    assert script_size("# why\n\nx = (\n    1  # so\n)\n").model_dump() == {"lines": 3, "tokens": 5}


def test_early_imports_stop_at_code_that_may_affect_imports():
    code = "import os, a.b as c\nfrom d import e\nos.environ['X'] = '1'\nimport late\n"
    assert early_imports(code) == ("import os", "import a.b", "from d import e")
