"""Replaces one word of a script: a method, a keyword, an attribute or a key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import libcst as cst

from firstbad.model.ports import ScriptWord
from firstbad.porting.uses import normalised_code


@dataclass(frozen=True)
class WordChange:
    """A word to replace in a script, and the reason."""

    old: ScriptWord
    new: Sequence[ScriptWord]  # several only for a keyword that went to several methods
    why: str
    values: Mapping[str, str] = field(default_factory=dict)  # if there are any, only a key with such a value changes


def replace_word(text: str, change: WordChange) -> str:
    """Return the script `text` with the change applied."""
    old = change.old
    if (old.key or old.attribute or old.keyword or old.method) not in text:
        return text
    return cst.parse_module(text).visit(_KeyAndValueReplacer(change) if change.values else _WordReplacer(change)).code


def _is_string(node: cst.BaseExpression, wanted: str) -> bool:
    return bool(wanted) and isinstance(node, cst.SimpleString) and node.evaluated_value == wanted


def _string_like(like: cst.BaseExpression, text: str) -> cst.SimpleString:
    """Return a string literal for `text`, with the same quotes as `like`."""
    quote = cst.ensure_type(like, cst.SimpleString).quote  # within an f-string, the other kind may be taken
    return cst.SimpleString(f"{quote}{text}{quote}")


class _WordReplacer(cst.CSTTransformer):
    """Renames a method, keyword, attribute or string key everywhere but in imports."""

    def __init__(self, change: WordChange) -> None:
        super().__init__()
        self._old, self._new, self._all_new = change.old, change.new[0], change.new

    def visit_Import(self, node: cst.Import) -> bool:
        return False

    def visit_ImportFrom(self, node: cst.ImportFrom) -> bool:
        return False

    def leave_SimpleString(self, original_node: cst.SimpleString, updated_node: cst.SimpleString) -> cst.SimpleString:
        return _string_like(updated_node, self._new.key) if _is_string(updated_node, self._old.key) else updated_node

    def leave_Attribute(self, original_node: cst.Attribute, updated_node: cst.Attribute) -> cst.Attribute:
        if updated_node.attr.value != self._old.attribute:
            return updated_node
        return updated_node.with_changes(attr=cst.Name(self._new.attribute))

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        old, function = self._old, updated_node.func
        name = function.attr if isinstance(function, cst.Attribute) else function
        if old.method and not (isinstance(name, cst.Name) and name.value == old.method):
            return updated_node
        if old.keyword:
            return self._rename_keyword(updated_node)
        if old.method and isinstance(function, cst.Attribute):
            return updated_node.with_changes(func=function.with_changes(attr=cst.Name(self._new.method)))
        return updated_node

    def _rename_keyword(self, call: cst.Call) -> cst.BaseExpression:
        """Rename a keyword argument, or move it to chained calls of the methods that now take it."""
        given = next((each for each in call.args if each.keyword and each.keyword.value == self._old.keyword), None)
        if not given:
            return call
        if self._new.method == self._old.method:
            return call.with_deep_changes(given, keyword=cst.Name(self._new.keyword))
        if not isinstance(call.func, cst.Attribute):
            return call
        # The methods of a builder return the builder, so the keyword can go to a call of its own.
        others = [each for each in call.args if each is not given]
        chain = call.with_changes(args=others) if others else call.func.value
        for new in self._all_new:
            argument = cst.Arg(given.value, cst.Name(new.keyword), given.equal)
            repeats = normalised_code(chain).endswith(f".{new.method}({new.keyword}={normalised_code(given.value)})")
            chain = chain if repeats else cst.Call(cst.Attribute(chain, cst.Name(new.method)), [argument])
        return chain


class _KeyAndValueReplacer(cst.CSTTransformer):
    """Replaces a dict key together with its value, where the change lists that value."""

    def __init__(self, change: WordChange) -> None:
        super().__init__()
        self._old, self._new = change.old.key, change.new[0].key
        self._values = {normalised_code(cst.parse_expression(old)): new for old, new in change.values.items()}

    def leave_DictElement(self, original_node: cst.DictElement, updated_node: cst.DictElement) -> cst.DictElement:
        if value := self._new_value(updated_node.key, updated_node.value):
            return updated_node.with_changes(key=_string_like(updated_node.key, self._new), value=value)
        return updated_node

    def leave_Assign(self, original_node: cst.Assign, updated_node: cst.Assign) -> cst.Assign:
        match updated_node.targets[0].target:
            case cst.Subscript(slice=[cst.SubscriptElement(slice=cst.Index(value=key) as index)]):
                if value := self._new_value(key, updated_node.value):
                    return updated_node.with_deep_changes(index, value=_string_like(key, self._new)).with_changes(
                        value=value
                    )
        return updated_node

    def _new_value(self, key: cst.BaseExpression, value: cst.BaseExpression) -> cst.BaseExpression | None:
        new = self._values.get(normalised_code(value)) if _is_string(key, self._old) else None
        return cst.parse_expression(new) if new else None
