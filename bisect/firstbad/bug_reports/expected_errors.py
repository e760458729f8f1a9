"""Finds where a report's script asserts the error that it complains of, and so passes while the bug is there."""

import ast
from typing import NamedTuple

from firstbad.model.python import parse_leniently
from firstbad.model.records import Rewrite

_WHY = "to see the reported error"


class AssertedError(NamedTuple):
    """An error that the script catches only to check its message."""

    error: str  # its type and a part of its message
    change: Rewrite  # lets it through


def without_pytest_raises(source: str, error: str) -> Rewrite | None:
    """Return the change that lets `error` through the `pytest.raises` that expects it, if there is one."""
    start = f"with pytest.raises({error.partition(':')[0] or '?'}"
    lines = (line.strip() for line in source.split("\n") if line.lstrip().startswith(start) and line.endswith("):"))
    return next((Rewrite(old=line, new="if True:", why=_WHY) for line in lines), None)


def asserted_in_handler(source: str) -> AssertedError | None:
    """Find an `except` clause that begins with `assert "words" in str(error)`.

    If the script would fail without that error, then it wants the error, and its check is left alone.
    """
    for node in ast.walk(parse_leniently(source)):
        if not isinstance(node, ast.Try) or node.orelse or _is_a_check(node.body[-1]):
            continue
        for handler in node.handlers:
            match handler.body[0]:
                case ast.Assert(ast.Compare(ast.Constant(str(words)), [ast.In()], [ast.Call(args=[ast.Name(name)])])):
                    if (
                        name == handler.name
                        and handler.type
                        and (old := ast.get_source_segment(source, handler.body[0]))
                    ):
                        error = f"{ast.unparse(handler.type)}: {words}"
                        return AssertedError(error, Rewrite(old=old, new="raise", why=_WHY))
    return None


def _is_a_check(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assert | ast.Raise) or "fail(" in ast.unparse(statement)
