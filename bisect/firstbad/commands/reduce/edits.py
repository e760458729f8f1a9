"""Lists the edits that would make a script smaller, and says which of them remove just one setting."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeGuard

import libcst as cst
import libcst.matchers as m

from firstbad.commands.reduce import inlining
from firstbad.commands.reduce.script_tree import ScriptTree, children, walk

_SMALLER_COUNTS = (1, 2, 10, 100, 1000)
_COUNTER_NAME = re.compile(r"(?i)iter|epoch|step|episode|round|repeat|times|count|trials|num_samples")
_CONSTANTS = ("True", "False", "None")


Kind = Literal[
    "statement",
    "item",  # an argument, an entry, an element, an import, a decorator, a base, a branch, or a part of `a; b`
    "link",  # one call is taken out of a chain of calls
    "unwrap",  # a block takes the place of its `if`, `for`, `try` or `with`
    "turn",  # a loop with one iteration becomes its body, after an assignment to its variable
    "peel",  # a call takes the place of the statement or call around it
    "inline",  # a function's body takes the place of its only call
    "count",  # a number of repetitions becomes smaller
]
Key = tuple[int, str]

ITEMS = {
    cst.SimpleStatementLine: ("body",),
    cst.Call: ("args",),
    cst.Dict: ("elements",),
    cst.List: ("elements",),
    cst.Set: ("elements",),
    cst.Tuple: ("elements",),
    cst.Import: ("names",),
    cst.ImportFrom: ("names",),
    cst.FunctionDef: ("decorators",),
    cst.ClassDef: ("decorators", "bases"),
    cst.Parameters: ("params", "kwonly_params"),
}
BRANCHES = {cst.If: ("orelse",), cst.For: ("orelse",), cst.While: ("orelse",), cst.Try: ("orelse", "finalbody")}

_NEVER_EMPTY = (cst.SimpleStatementLine, cst.Set, cst.Tuple, cst.Import, cst.ImportFrom)
_WRAPPERS = (cst.If, cst.For, cst.While, cst.With, cst.Try)
_WORDS = (cst.Name, cst.BaseNumber, cst.BaseString)


@dataclass(frozen=True, eq=False)
class Edit:
    key: Key  # identifies the same edit in every smaller script
    kind: Kind
    node: cst.CSTNode
    kept: cst.CSTNode | None = None  # what takes the node's place
    site: cst.SimpleStatementLine | None = None  # the statement that calls an inlined function

    @cached_property
    def dropped(self) -> frozenset[cst.CSTNode]:
        """The nodes that this edit removes."""
        if isinstance(self.node, cst.FunctionDef) and self.site:
            return frozenset([self.node, self.node.name, inlining.call_in(self.site).func])
        kept = [
            *filter(None, [self.kept]),
            *inlining.single_iteration_parts(self.node if self.kind == "turn" else None),
        ]
        return frozenset(walk(self.node)).difference(*map(walk, kept))

    @cached_property
    def size(self) -> int:
        """How many names, numbers and strings this edit removes; at least 1."""
        return max(1, sum(isinstance(node, _WORDS) for node in self.dropped))


def possible_edits(tree: ScriptTree) -> list[Edit]:
    """List every edit that can be made to a script. Among those of one node, the largest comes first."""
    nodes = list(walk(tree.module))
    counted = {
        each.value.value for node in nodes if _is_range(node) for each in node.args if isinstance(each.value, cst.Name)
    }
    found = (
        each
        for node in nodes
        for each in (*_removals_of_children(node), *_replacements_by_a_part(node), *_smaller_counts(node, counted))
    )
    possible = [*found, *(("inline", function, None, site) for function, site in inlining.functions_called_once(nodes))]
    edits = []
    for kind, node, kept, site in possible:
        if origin := tree.origins.get(node):
            variant = kept.value if isinstance(kept, cst.Integer) else kept and tree.origins[kept].serial
            edits.append(Edit((origin.serial, f"{kind} {variant}"), kind, node, kept, site))
    return edits


_EditFields = tuple[Kind, cst.CSTNode, cst.CSTNode | None, cst.SimpleStatementLine | None]


def _removals_of_children(node: cst.CSTNode) -> Iterator[_EditFields]:
    """Yield an edit for each statement, list item and branch that can be removed from a node."""
    if isinstance(node, cst.Module | cst.IndentedBlock):
        yield from (("statement", each, None, None) for each in node.body if not is_pass(each))
    for field in ITEMS.get(type(node), ()):
        items = getattr(node, field)
        if not isinstance(items, cst.ImportStar) and (len(items) > 1 or not isinstance(node, _NEVER_EMPTY)):
            yield from (("item", each, None, None) for each in items if _can_remove_item(each, items))
    for field in BRANCHES.get(type(node), ()):
        if branch := getattr(node, field):
            yield "item", branch, None, None


def _can_remove_item(item: cst.CSTNode, items: tuple[cst.CSTNode, ...]) -> bool:
    """Whether an item can go. A positional argument must be the last, or be a call that another call follows."""
    if isinstance(item, cst.Param):
        return item.name.value not in ("self", "cls")
    if isinstance(item, cst.Arg) and not item.keyword and not item.star:
        after = [
            each.value for each in items[items.index(item) + 1 :] if isinstance(each, cst.Arg) and not each.keyword
        ]
        return not after or (isinstance(item.value, cst.Call) and isinstance(after[0], cst.Call))
    return True


def _replacements_by_a_part(node: cst.CSTNode) -> Iterator[_EditFields]:
    """Yield the edits that replace a node with a part of itself, such as its body or an inner call."""
    if isinstance(node, _WRAPPERS):
        otherwise = [node.orelse.body] if isinstance(node, cst.If) and isinstance(node.orelse, cst.Else) else []
        yield from (
            ("unwrap", node, each, None) for each in (node.body, *otherwise) if isinstance(each, cst.IndentedBlock)
        )
        if isinstance(node, cst.For) and inlining.single_iteration_parts(node):
            yield "turn", node, node.body, None
    elif isinstance(node, cst.SimpleStatementLine) and len(node.body) == 1:
        [small] = node.body
        if isinstance(small, cst.Expr | cst.Assign | cst.AnnAssign | cst.AugAssign | cst.Assert):
            outer = small.value if isinstance(small, cst.Expr) else small
            yield from (
                ("peel", node, call, None) for call in _outermost_calls(outer) if not _is_previous_in_chain(outer, call)
            )
    elif isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) and isinstance(node.func.value, cst.Call):
        yield "link", node, node.func.value, None


def _is_previous_in_chain(outer: cst.CSTNode, call: cst.Call) -> bool:
    """Whether `outer` calls a method on the result of `call`."""
    return isinstance(outer, cst.Call) and isinstance(outer.func, cst.Attribute) and outer.func.value is call


def _outermost_calls(node: cst.CSTNode) -> Iterator[cst.Call]:
    for child in children(node):
        if isinstance(child, cst.Call):
            yield child
        elif not isinstance(child, cst.Lambda | cst.BaseComp):
            yield from _outermost_calls(child)


def _smaller_counts(node: cst.CSTNode, counted: set[str]) -> Iterator[_EditFields]:
    """Yield the edits that lower a repeat count: an argument of `range`, or a number with a name like `steps`."""
    match node:
        case cst.Call(args=[cst.Arg(value=number)]) if _is_range(node):
            pass
        case cst.Assign(targets=[cst.AssignTarget(target=cst.Name(value=name))], value=number) if name in counted:
            pass
        case (
            cst.Arg(keyword=cst.Name(value=name), value=number)
            | cst.DictElement(key=cst.SimpleString(value=name), value=number)
            | cst.Assign(targets=[cst.AssignTarget(target=cst.Name(value=name))], value=number)
        ) if _COUNTER_NAME.search(name):
            pass
        case _:
            return
    if isinstance(number, cst.Integer):
        smaller = (count for count in _SMALLER_COUNTS if count < number.evaluated_value)
        yield from (("count", number, cst.Integer(str(count)), None) for count in smaller)


def _is_range(node: cst.CSTNode) -> TypeGuard[cst.Call]:
    return m.matches(node, m.Call(func=m.Name("range")))


def is_pass(statement: cst.CSTNode) -> bool:
    return m.matches(statement, m.SimpleStatementLine(body=[m.Pass()]))


_SETS_A_FIELD = m.SimpleStatementLine([m.Assign([m.AssignTarget(m.Subscript() | m.Attribute())])])


def settings_among(edits: Iterable[Edit], tree: ScriptTree) -> dict[Edit, str]:
    """Return the edits that remove exactly one setting, in the script's order, each with the setting's text."""
    found = {edit: text for edit in edits if (text := _removed_setting(edit, tree))}
    places = {node: place for place, node in enumerate(walk(tree.module))}
    # Every call in a chain starts where the chain does, so a call is placed by its argument.
    starts = {edit: places[edit.node.args[0] if isinstance(edit.node, cst.Call) else edit.node] for edit in found}
    return {edit: found[edit] for edit in sorted(found, key=starts.__getitem__)}


def count_settings(tree: ScriptTree) -> int:
    return len(settings_among(possible_edits(tree), tree))


def _removed_setting(edit: Edit, tree: ScriptTree) -> str | None:
    """If an edit removes one constant that is passed under a name, return it as written, such as `lr=0.1`."""
    source = tree.one_line_source
    match edit.kind, edit.node:
        case "item", cst.Arg(keyword=cst.Name(value=name), value=value) if _is_constant(value):
            return f"{name}={source(value)}"
        case "item", cst.DictElement(key=cst.SimpleString(value=key), value=value) if _is_constant(value):
            return f"{key}: {source(value)}"
        case "link", cst.Call(func=cst.Attribute(attr=method), args=[cst.Arg(keyword=None, value=value)]):
            return f"{method.value}({source(value)})" if _is_constant(value) else None
        case "statement", cst.SimpleStatementLine(body=[cst.Assign(targets=[field], value=value)]):
            is_setting = m.matches(edit.node, _SETS_A_FIELD) and not source(field).startswith("self.")
            return f"{source(field.target)} = {source(value)}" if is_setting and _is_constant(value) else None
    return None


def _is_constant(value: cst.BaseExpression) -> bool:
    """Whether a value has no variables, and no dict entries, which count as settings of their own."""
    nodes = list(walk(value))
    has_variable = any(isinstance(node, cst.Name) and node.value not in _CONSTANTS for node in nodes)
    return not has_variable and not any(isinstance(node, cst.DictElement) for node in nodes)
