"""The ranking of changed functions."""

from firstbad.judging import suspects


def test_comments_and_formatting_make_no_suspect():
    old = b"def f(x):\n    return (x+1)\n\nclass A:\n    def g(self):\n        return 1\n__version__ = '1'\n"
    new = b'def f(x: int):\n    """Doc."""\n    return x + 1  # one\n'
    new += b'class A:\n    def g(self):\n        return 2\n__version__ = "2"\n'
    [found] = suspects.rank({"m.py": (old, new)}, True, None, [[], ["m.py:5:g"]], "")
    assert (found.function, found.reason) == ("A.g", "ran in the failing run")
    assert "-    return 1\n+    return 2" in found.diff
