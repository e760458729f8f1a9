"""The settings in a script: plain values that it passes under a name."""

from collections.abc import Iterable

import libcst as cst
import libcst.matchers as m

from firstbad.shrinking.draft import Draft, within
from firstbad.shrinking.edits import Edit, edits_of

_CONSTANTS = ("True", "False", "None")
_SETS_A_FIELD = m.SimpleStatementLine([m.Assign([m.AssignTarget(m.Subscript() | m.Attribute())])])


def settings_among(edits: Iterable[Edit], draft: Draft) -> dict[Edit, str]:
    """The edits that take just one setting, in order, each with the way that it is written."""
    found = {edit: text for edit in edits if (text := _as_setting(edit, draft))}
    places = {node: place for place, node in enumerate(within(draft.module))}
    # A link's node begins where its whole chain does, so it goes by its argument.
    starts = {edit: places[edit.node.args[0] if isinstance(edit.node, cst.Call) else edit.node] for edit in found}
    return {edit: found[edit] for edit in sorted(found, key=starts.__getitem__)}


def count_settings(draft: Draft) -> int:
    return len(settings_among(edits_of(draft), draft))


def _as_setting(edit: Edit, draft: Draft) -> str | None:
    source = draft.source_of
    match edit.kind, edit.node:
        case "item", cst.Arg(keyword=cst.Name(value=name), value=value) if _is_plain(value):
            return f"{name}={source(value)}"
        case "item", cst.DictElement(key=cst.SimpleString(value=key), value=value) if _is_plain(value):
            return f"{key}: {source(value)}"
        case "link", cst.Call(func=cst.Attribute(attr=method), args=[cst.Arg(keyword=None, value=value)]):
            return f"{method.value}({source(value)})" if _is_plain(value) else None
        case "statement", cst.SimpleStatementLine(body=[cst.Assign(targets=[field], value=value)]):
            is_setting = m.matches(edit.node, _SETS_A_FIELD) and not source(field).startswith("self.")
            return f"{source(field.target)} = {source(value)}" if is_setting and _is_plain(value) else None
    return None


def _is_plain(value: cst.BaseExpression) -> bool:
    """A variable is plumbing, and a dict's entries are settings of their own."""
    nodes = list(within(value))
    has_variable = any(isinstance(node, cst.Name) and node.value not in _CONSTANTS for node in nodes)
    return not has_variable and not any(isinstance(node, cst.DictElement) for node in nodes)
