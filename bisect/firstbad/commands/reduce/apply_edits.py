"""Makes edits to a draft."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import libcst as cst

from firstbad.commands.reduce import inlining
from firstbad.commands.reduce.draft import Draft, Origin, within
from firstbad.commands.reduce.edits import BRANCHES, ITEMS, Edit, is_pass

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


N = TypeVar("N", bound=cst.CSTNode)


def edited(draft: Draft, edits: Iterable[Edit]) -> Draft | None:
    """None where together they leave no valid tree, as an import of nothing."""
    editor = _Editor(draft, list(edits))
    try:
        module = draft.module.visit(editor)
    except cst.CSTValidationError:
        return None
    return Draft(module, {node: editor.origins[node] for node in within(module) if node in editor.origins})


class _Editor(cst.CSTTransformer):
    """Children are left before their parent, which then builds itself from what became of them."""

    def __init__(self, draft: Draft, edits: list[Edit]) -> None:
        self.origins: dict[cst.CSTNode, Origin] = dict(draft.origins)
        self._edits = {edit.node: edit for edit in edits}
        self._inlined = {edit.site: edit.node for edit in edits if edit.site}
        lines = {draft.origins[edit.node].line for edit in edits}
        self._touched = {node for node, origin in draft.origins.items() if origin.line in lines}  # to be tidied
        self._now: dict[cst.CSTNode, Any] = {}

    def on_leave(self, original_node: N, updated_node: N) -> N:
        node = self._without_items(original_node, updated_node)
        if isinstance(original_node, cst.Module | cst.IndentedBlock):
            node = self._with_statements(original_node.body, node)
        elif isinstance(original_node, cst.Assign | cst.Expr) and original_node.value in self._touched:
            node = node.with_changes(value=self._like(node.value, without_idle_brackets(node.value)))
        self._now[original_node] = self._like(original_node, self._replaced(original_node, node))
        return self._now[original_node]  # type: ignore[no-any-return]

    def _like(self, old: cst.CSTNode, new: N) -> N:
        if old in self.origins:
            self.origins.setdefault(new, self.origins[old])
        return new

    def _is_dropped(self, node: cst.CSTNode | None) -> bool:
        return node in self._edits and self._edits[node].kept is None

    def _without_items(self, original: cst.CSTNode, node: Any) -> Any:
        for field in ITEMS.get(type(original), ()):
            items = getattr(original, field)
            if not isinstance(items, cst.ImportStar) and not self._touched.isdisjoint(items):
                kept = [each for each in items if not self._is_dropped(each)]
                node = with_items(node, field, [self._now[each] for each in kept])
                for old, new in zip(kept, getattr(node, field), strict=True):
                    self._like(old, new)
        for field in BRANCHES.get(type(original), ()):
            if self._is_dropped(getattr(original, field)):
                node = node.with_changes(**{field: None})
        return node

    def _replaced(self, original: cst.CSTNode, node: Any) -> Any:
        edit = self._edits.get(original)
        if not edit or not edit.kept or edit.kind in ("unwrap", "turn"):
            return node
        if edit.kind == "count":
            return edit.kept
        call = self._now[edit.kept]
        if edit.kind == "link":
            return self._like(call, call.with_changes(lpar=node.lpar or call.lpar, rpar=node.rpar or call.rpar))
        return node.with_changes(body=[cst.Expr(self._like(call, _able_to_stand_alone(call)))])

    def _with_statements(self, originals: Sequence[cst.BaseStatement], block: Any) -> Any:
        """A blank line outlives the statement below it."""
        statements: list[Any] = []
        gap: Sequence[cst.EmptyLine] = ()
        for original in originals:
            above: Sequence[cst.EmptyLine] = getattr(original, "leading_lines", ())
            gap = max(gap, [line for line in above if not line.comment][:2], key=len)
            for statement in self._in_place_of(original):
                comments = [line for line in statement.leading_lines if line.comment]
                lines = [*gap, *comments] if statements else comments
                statements.append(self._like(statement, statement.with_changes(leading_lines=lines)))
                gap = ()
        if isinstance(block, cst.Module):
            is_first_kept = bool(originals) and not self._is_dropped(originals[0])
            header = [line for line in block.header if line.comment and not line.comment.value.startswith("#!")]
            return block.with_changes(body=statements, header=header if is_first_kept else (), footer=())
        return block.with_changes(body=statements or [cst.SimpleStatementLine([cst.Pass()])])

    def _in_place_of(self, original: cst.BaseStatement) -> list[Any]:
        edit, now = self._edits.get(original), self._now[original]
        if edit and edit.kind in ("unwrap", "turn") and edit.kept:
            body = [each for each in self._now[edit.kept].body if not is_pass(each)]
            return [*self._for_one_turn(original), *body] if edit.kind == "turn" else body
        if self._is_dropped(original) or is_pass(original):
            return []
        if isinstance(original, cst.SimpleStatementLine) and (function := self._now.get(self._inlined.get(original))):  # type: ignore[arg-type]
            *body, last = function.body.body
            bindings = [self._made(each) for each in inlining.bindings(function, now)]
            written_out = [*bindings, *body, self._like(last, inlining.in_place_of_return(last, now))]
            return [each for each in written_out if not is_pass(each)]
        return [now]

    def _for_one_turn(self, loop: cst.CSTNode) -> list[cst.SimpleStatementLine]:
        target, value = (self._now.get(part, part) for part in inlining.parts_of_one_turn(loop))
        return [self._made(cst.SimpleStatementLine([cst.Assign([cst.AssignTarget(target)], value)]))]

    def _made(self, statement: N) -> N:
        serial = max(origin.serial for origin in self.origins.values()) + 1
        self.origins[statement] = Origin(serial, line=0)
        return statement


def _able_to_stand_alone(call: cst.Call) -> cst.Call:
    """A chain that runs over several lines needs brackets of its own."""
    is_broken = any(
        isinstance(node, cst.Dot) and isinstance(node.whitespace_before, cst.ParenthesizedWhitespace)
        for node in within(call.func)
    )
    return call.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()]) if is_broken and not call.lpar else call
