"""Turns off a script's GPU settings, and lowers its large ones, before any run. It would otherwise wait for ever."""

import ast
import operator
import re
from collections.abc import Iterable
from dataclasses import replace

import libcst as cst

from firstbad.model.ports import GpuSetting, SizeLimit
from firstbad.model.records import Rewrite
from firstbad.model.script import Script
from firstbad.porting.uses import normalised_code

_OPERATORS = {ast.Mult: operator.mul, ast.Pow: operator.pow}


def rewrite_for_cpu(script: Script, settings: Iterable[GpuSetting]) -> Script:
    """Return the script with each of the `settings` turned off or lowered, and with those changes listed."""
    for setting in settings:
        disabler = _GpuDisabler(setting)
        try:
            text = cst.parse_module(script.text).visit(disabler).code
        except (cst.ParserSyntaxError, RecursionError):
            break
        if disabler.rewrites:
            script = replace(script.with_text(text), rewrites=(*script.rewrites, *disabler.rewrites))
    return script


class _GpuDisabler(cst.CSTTransformer):
    def __init__(self, setting: GpuSetting) -> None:
        super().__init__()
        self.rewrites: list[Rewrite] = []
        self._setting = setting

    def leave_Arg(self, original_node: cst.Arg, updated_node: cst.Arg) -> cst.Arg:
        return updated_node.with_changes(value=self._cpu_value(updated_node.keyword, updated_node.value))

    def leave_DictElement(self, original_node: cst.DictElement, updated_node: cst.DictElement) -> cst.DictElement:
        key = updated_node.key if isinstance(updated_node.key, cst.SimpleString) else None
        return updated_node.with_changes(value=self._cpu_value(key, updated_node.value))

    def leave_Assign(self, original_node: cst.Assign, updated_node: cst.Assign) -> cst.Assign:
        match updated_node.targets[0].target:
            case cst.Subscript(slice=[cst.SubscriptElement(slice=cst.Index(value=cst.SimpleString() as key))]):
                return updated_node.with_changes(value=self._cpu_value(key, updated_node.value))
            case cst.Attribute(attr=attribute):
                return updated_node.with_changes(value=self._cpu_value(attribute, updated_node.value))
        return updated_node

    def _cpu_value(self, key: cst.Name | cst.SimpleString | None, value: cst.BaseExpression) -> cst.BaseExpression:
        """Return the CPU value if `key` is the GPU setting, and record the change. Otherwise return `value`."""
        name, setting = key.value.strip("'\"") if key else "", self._setting
        if not re.fullmatch(setting.key, name) or normalised_code(value) in (setting.value, "None", "0.0"):
            return value
        if (
            isinstance(setting, SizeLimit)
            and _size(ast.parse(normalised_code(value), mode="eval").body) <= setting.above
        ):
            return value
        self.rewrites.append(
            Rewrite(old=f"{name}={normalised_code(value)}", new=f"{name}={setting.value}", why=setting.why)
        )
        return cst.parse_expression(setting.value)


def _size(node: ast.expr) -> float:
    """Return the value of a number, or of a product or power such as `int(8 * 1024**3)`. Anything else is 0."""
    try:
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.BinOp(op=ast.Mult() | ast.Pow()):
                return float(_OPERATORS[type(node.op)](_size(node.left), _size(node.right)))
            case ast.Call(func=ast.Name(id="int"), args=[inner]):
                return _size(inner)
    except OverflowError:
        return float("inf")
    return 0
