"""Whether two pieces of code are one definition. A mere namesake is not."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from operator import eq

from firstbad.model.python import parse_leniently

_SHARED = 0.7  # of their runs of three tokens; a move often comes with small changes


def is_moved(one: str, other: str) -> bool:
    ours, theirs = _triples(_tokens(one)), _triples(_tokens(other))
    return bool(ours and theirs) and 2 * (ours & theirs).total() >= _SHARED * (ours.total() + theirs.total())


def is_renamed(one: str, old_name: str, other: str, new_name: str) -> bool:
    """With no name in common, nothing else may differ. Stubs and constants are alike by chance."""
    ours = [new_name if token == old_name else token for token in _tokens(one)]
    does_something = "def" in ours and ours[-1] not in ("pass", ".", "NotImplementedError", "None", ":")
    return does_something and ours == _tokens(other)


def shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    """Its length."""
    return len(list(takewhile(bool, map(eq, one, other))))


def _tokens(code: str) -> list[str]:
    """Without what leaves its behaviour alone: comments, docstrings, annotations and layout."""
    tree = parse_leniently(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.returns = None
        has_body = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
        if has_body and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
    return re.findall(r"\w+|\S", ast.unparse(tree))


def _triples(tokens: list[str]) -> Counter[tuple[str, ...]]:
    return Counter(zip(tokens, tokens[1:], tokens[2:], strict=False))
