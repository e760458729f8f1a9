"""A run has no GPU, and a script that asks for one would wait for it for ever. So this comes before any run."""

import re
from collections.abc import Iterable
from dataclasses import replace

import libcst as cst

from firstbad.model.ports import GpuSetting
from firstbad.model.records import Rewrite
from firstbad.model.script import Script
from firstbad.porting.uses import text_of


def on_the_cpu(script: Script, settings: Iterable[GpuSetting]) -> Script:
    for setting in settings:
        setter = _Setter(setting)
        try:
            text = cst.parse_module(script.text).visit(setter).code
        except (cst.ParserSyntaxError, RecursionError):
            break
        if setter.rewrites:
            script = replace(script.rewritten(text), rewrites=(*script.rewrites, *setter.rewrites))
    return script


class _Setter(cst.CSTTransformer):
    def __init__(self, setting: GpuSetting) -> None:
        super().__init__()
        self.rewrites: list[Rewrite] = []
        self._setting = setting

    def leave_Arg(self, original_node: cst.Arg, updated_node: cst.Arg) -> cst.Arg:
        return updated_node.with_changes(value=self._value(updated_node.keyword, updated_node.value))

    def leave_DictElement(self, original_node: cst.DictElement, updated_node: cst.DictElement) -> cst.DictElement:
        key = updated_node.key if isinstance(updated_node.key, cst.SimpleString) else None
        return updated_node.with_changes(value=self._value(key, updated_node.value))

    def leave_Assign(self, original_node: cst.Assign, updated_node: cst.Assign) -> cst.Assign:
        match updated_node.targets[0].target:
            case cst.Subscript(slice=[cst.SubscriptElement(slice=cst.Index(value=cst.SimpleString() as key))]):
                return updated_node.with_changes(value=self._value(key, updated_node.value))
            case cst.Attribute(attr=attribute):
                return updated_node.with_changes(value=self._value(attribute, updated_node.value))
        return updated_node

    def _value(self, key: cst.Name | cst.SimpleString | None, value: cst.BaseExpression) -> cst.BaseExpression:
        name, setting = key.value.strip("'\"") if key else "", self._setting
        if not re.fullmatch(setting.key, name) or text_of(value) in (setting.value, "None", "0.0"):
            return value
        self.rewrites.append(Rewrite(old=f"{name}={text_of(value)}", new=f"{name}={setting.value}", why=setting.why))
        return cst.parse_expression(setting.value)
