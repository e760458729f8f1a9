"""Applies edits to a script's syntax tree, and tidies the layout around them."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import libcst as cst

from firstbad.commands.reduce import inlining
from firstbad.commands.reduce.edits import BRANCHES, ITEMS, Edit, is_pass
from firstbad.commands.reduce.script_tree import OriginalPosition, ScriptTree, walk

_SHORT = 64  # remaining items of up to this many characters are put on one line

_NO_SPACE = cst.SimpleWhitespace("")


def _with_items(node: Any, field: str, kept: Sequence[Any]) -> Any:
    """Return the node with only the `kept` items in its `field`, on one line if they are short enough."""
    if field == "decorators":
        return node.with_changes(decorators=kept)
    if field == "body":
        return node.with_changes(body=[each.with_changes(semicolon=cst.MaybeSentinel.DEFAULT) for each in kept])
    flat = [_with_separator(each, cst.MaybeSentinel.DEFAULT, _NO_SPACE) for each in kept]
    if _fits_on_one_line(flat):
        return _without_inner_padding(node.with_changes(**{field: flat}))
    last = getattr(node, field)[-1]  # it holds the comma and whitespace before the closing bracket
    space = getattr(last, "whitespace_after_arg", _NO_SPACE)
    return node.with_changes(**{field: [*kept[:-1], _with_separator(kept[-1], last.comma, space)]})


def _without_needless_brackets(value: cst.BaseExpression) -> cst.BaseExpression:
    """Remove the brackets around a chain of calls that now fits on one line."""
    bare = value.with_changes(lpar=(), rpar=())
    return bare if isinstance(value, cst.Call) and value.lpar and "\n" not in _source(bare) else value


def _with_separator(item: Any, comma: object, space: cst.BaseParenthesizableWhitespace) -> Any:
    """Return a list item with this comma and whitespace after it."""
    spaces = {name: space for name in ("whitespace_after_arg", "whitespace_after_param") if hasattr(item, name)}
    return item.with_changes(comma=comma, **spaces)


def _fits_on_one_line(items: Sequence[cst.CSTNode]) -> bool:
    text = ", ".join(map(_source, items))
    has_comment = any(isinstance(node, cst.Comment) for item in items for node in walk(item))
    return len(text) <= _SHORT and "\n" not in text and not has_comment


def _without_inner_padding(node: cst.CSTNode) -> cst.CSTNode:
    """Remove the line breaks just inside a node's brackets, and the brackets too where they are optional."""
    match node:
        case cst.Call():
            return node.with_changes(whitespace_before_args=_NO_SPACE)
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


def apply_edits(tree: ScriptTree, edits: Iterable[Edit]) -> ScriptTree | None:
    """Return the script with these edits made, or None if the result is invalid, such as an import of nothing."""
    editor = _Editor(tree, list(edits))
    try:
        module = tree.module.visit(editor)
    except cst.CSTValidationError:
        return None
    return ScriptTree(module, {node: editor.origins[node] for node in walk(module) if node in editor.origins})


class _Editor(cst.CSTTransformer):
    """Rebuilds a tree with edits, from the leaves up, and carries each node's original position over to its copy."""

    def __init__(self, tree: ScriptTree, edits: list[Edit]) -> None:
        self.origins: dict[cst.CSTNode, OriginalPosition] = dict(tree.origins)
        self._edits = {edit.node: edit for edit in edits}
        self._inlined = {edit.site: edit.node for edit in edits if edit.site}
        lines = {tree.origins[edit.node].line for edit in edits}
        self._touched = {
            node for node, origin in tree.origins.items() if origin.line in lines
        }  # their layout is tidied
        self._rebuilt: dict[cst.CSTNode, Any] = {}

    def on_leave(self, original_node: N, updated_node: N) -> N:
        node = self._without_dropped_items(original_node, updated_node)
        if isinstance(original_node, cst.Module | cst.IndentedBlock):
            node = self._with_edited_statements(original_node.body, node)
        elif isinstance(original_node, cst.Assign | cst.Expr) and original_node.value in self._touched:
            node = node.with_changes(value=self._inherit_origin(node.value, _without_needless_brackets(node.value)))
        self._rebuilt[original_node] = self._inherit_origin(original_node, self._replacement(original_node, node))
        return self._rebuilt[original_node]  # type: ignore[no-any-return]

    def _inherit_origin(self, old: cst.CSTNode, new: N) -> N:
        """Give the node `new` the original position of `old`, and return it."""
        if old in self.origins:
            self.origins.setdefault(new, self.origins[old])
        return new

    def _is_dropped(self, node: cst.CSTNode | None) -> bool:
        return node in self._edits and self._edits[node].kept is None

    def _without_dropped_items(self, original: cst.CSTNode, node: Any) -> Any:
        """Remove from a node the arguments, elements and branches that the edits drop."""
        for field in ITEMS.get(type(original), ()):
            items = getattr(original, field)
            if not isinstance(items, cst.ImportStar) and not self._touched.isdisjoint(items):
                kept = [each for each in items if not self._is_dropped(each)]
                node = _with_items(node, field, [self._rebuilt[each] for each in kept])
                for old, new in zip(kept, getattr(node, field), strict=True):
                    self._inherit_origin(old, new)
        for field in BRANCHES.get(type(original), ()):
            if self._is_dropped(getattr(original, field)):
                node = node.with_changes(**{field: None})
        return node

    def _replacement(self, original: cst.CSTNode, node: Any) -> Any:
        """Return what an edit puts in place of a node: a smaller number or an inner call. Otherwise return the node."""
        edit = self._edits.get(original)
        if not edit or not edit.kept or edit.kind in ("unwrap", "turn"):
            return node
        if edit.kind == "count":
            return edit.kept
        call = self._rebuilt[edit.kept]
        if edit.kind == "link":
            return self._inherit_origin(
                call, call.with_changes(lpar=node.lpar or call.lpar, rpar=node.rpar or call.rpar)
            )
        return node.with_changes(body=[cst.Expr(self._inherit_origin(call, _bracketed_if_multiline(call)))])

    def _with_edited_statements(self, originals: Sequence[cst.BaseStatement], block: Any) -> Any:
        """Rebuild a block from its edited statements. The blank lines above a removed statement stay."""
        statements: list[Any] = []
        gap: Sequence[cst.EmptyLine] = ()
        for original in originals:
            above: Sequence[cst.EmptyLine] = getattr(original, "leading_lines", ())
            gap = max(gap, [line for line in above if not line.comment][:2], key=len)
            for statement in self._statements_replacing(original):
                comments = [line for line in statement.leading_lines if line.comment]
                lines = [*gap, *comments] if statements else comments
                statements.append(self._inherit_origin(statement, statement.with_changes(leading_lines=lines)))
                gap = ()
        if isinstance(block, cst.Module):
            is_first_kept = bool(originals) and not self._is_dropped(originals[0])
            header = [line for line in block.header if line.comment and not line.comment.value.startswith("#!")]
            return block.with_changes(body=statements, header=header if is_first_kept else (), footer=())
        return block.with_changes(body=statements or [cst.SimpleStatementLine([cst.Pass()])])

    def _statements_replacing(self, original: cst.BaseStatement) -> list[Any]:
        """Return what a statement becomes: nothing, its own body, the body of an inlined function, or itself."""
        edit, rebuilt = self._edits.get(original), self._rebuilt[original]
        if edit and edit.kind in ("unwrap", "turn") and edit.kept:
            body = [each for each in self._rebuilt[edit.kept].body if not is_pass(each)]
            return [*self._loop_variable_assignment(original), *body] if edit.kind == "turn" else body
        if self._is_dropped(original) or is_pass(original):
            return []
        inlined = self._inlined.get(original) if isinstance(original, cst.SimpleStatementLine) else None
        if inlined and (function := self._rebuilt.get(inlined)):
            *body, last = function.body.body
            bindings = [self._register_new(each) for each in inlining.argument_assignments(function, rebuilt)]
            written_out = [*bindings, *body, self._inherit_origin(last, inlining.rewrite_final_return(last, rebuilt))]
            return [each for each in written_out if not is_pass(each)]
        return [rebuilt]

    def _loop_variable_assignment(self, loop: cst.CSTNode) -> list[cst.SimpleStatementLine]:
        """Return the assignment that gives a single-iteration loop's variable its only value."""
        target, value = (self._rebuilt.get(part, part) for part in inlining.single_iteration_parts(loop))
        return [self._register_new(cst.SimpleStatementLine([cst.Assign([cst.AssignTarget(target)], value)]))]

    def _register_new(self, statement: N) -> N:
        """Give a statement that the original script did not have a serial number of its own, and return it."""
        serial = max(origin.serial for origin in self.origins.values()) + 1
        self.origins[statement] = OriginalPosition(serial, line=0)
        return statement


def _bracketed_if_multiline(call: cst.Call) -> cst.Call:
    """Put brackets around a chain of calls that runs over several lines, so that it is valid as a statement."""
    is_broken = any(
        isinstance(node, cst.Dot) and isinstance(node.whitespace_before, cst.ParenthesizedWhitespace)
        for node in walk(call.func)
    )
    return call.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()]) if is_broken and not call.lpar else call
