"""Takes items from between brackets, and leaves the rest as a person would."""

from collections.abc import Sequence
from typing import Any

import libcst as cst

from firstbad.shrinking.draft import within

_SHORT = 64  # characters, up to which what is left goes on one line
_NOTHING = cst.SimpleWhitespace("")


def with_items(node: Any, field: str, kept: Sequence[Any]) -> Any:
    """`kept` are some of those in the node's `field`."""
    if field == "decorators":
        return node.with_changes(decorators=kept)
    if field == "body":
        return node.with_changes(body=[each.with_changes(semicolon=cst.MaybeSentinel.DEFAULT) for each in kept])
    flat = [_followed_by(each, cst.MaybeSentinel.DEFAULT, _NOTHING) for each in kept]
    if _is_short(flat):
        return _closed_up(node.with_changes(**{field: flat}))
    last = getattr(node, field)[-1]  # it holds the way to the closing bracket
    space = getattr(last, "whitespace_after_arg", _NOTHING)
    return node.with_changes(**{field: [*kept[:-1], _followed_by(kept[-1], last.comma, space)]})


def without_idle_brackets(value: cst.BaseExpression) -> cst.BaseExpression:
    """Those around a chain of calls, once it fits a line."""
    bare = value.with_changes(lpar=(), rpar=())
    return bare if isinstance(value, cst.Call) and value.lpar and "\n" not in _source(bare) else value


def _followed_by(item: Any, comma: object, space: cst.BaseParenthesizableWhitespace) -> Any:
    spaces = {name: space for name in ("whitespace_after_arg", "whitespace_after_param") if hasattr(item, name)}
    return item.with_changes(comma=comma, **spaces)


def _is_short(items: Sequence[cst.CSTNode]) -> bool:
    text = ", ".join(map(_source, items))
    has_comment = any(isinstance(node, cst.Comment) for item in items for node in within(item))
    return len(text) <= _SHORT and "\n" not in text and not has_comment


def _closed_up(node: cst.CSTNode) -> cst.CSTNode:
    match node:
        case cst.Call():
            return node.with_changes(whitespace_before_args=_NOTHING)
        case cst.Dict() | cst.Set():
            return node.with_changes(lbrace=cst.LeftCurlyBrace(), rbrace=cst.RightCurlyBrace())
        case cst.List():
            return node.with_changes(lbracket=cst.LeftSquareBracket(), rbracket=cst.RightSquareBracket())
        case cst.Tuple():
            return node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        case cst.ImportFrom():
            return node.with_changes(lpar=None, rpar=None)
        case cst.ClassDef():
            return node.with_changes(lpar=cst.MaybeSentinel.DEFAULT, rpar=cst.MaybeSentinel.DEFAULT)
    return node


def _source(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)
