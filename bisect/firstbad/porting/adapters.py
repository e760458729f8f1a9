"""Adds a profile's adapter function to a script, for an API change that no rename can handle."""

import re

import libcst as cst
from libcst import matchers

from firstbad.model.ports import Adapter, Argument
from firstbad.model.script import Script
from firstbad.porting.uses import Uses, normalised_code

_TWO_BLANK_LINES = (cst.EmptyLine(), cst.EmptyLine())
_NO_SPACE = cst.SimpleWhitespace("")


def add_adapter(script: Script, adapter: Adapter) -> Script:
    """Add the adapter function to a script and wrap the code that it applies to. Unchanged if there is none."""
    if f"def {adapter.name}(" in script.text:
        return script
    uses = Uses(script.text)
    wrapped = uses.module.visit(_Wrapper(adapter, uses))
    if wrapped.code == script.text:
        return script
    # Rewrite in two steps, so that each line that was changed keeps its number.
    return script.with_text(wrapped.code).with_text(_with_function(wrapped, adapter.code).code)


def _with_function(module: cst.Module, code: str) -> cst.Module:
    """Insert the function `code` after the module's docstring and first imports."""
    opening = matchers.SimpleStatementLine(
        [matchers.Import() | matchers.ImportFrom() | matchers.Expr(matchers.SimpleString())]
    )
    place = next((index for index, each in enumerate(module.body) if not matchers.matches(each, opening)), 0)
    function, following = cst.parse_statement(code.strip()), module.body[place]
    comments = [line for line in following.leading_lines if line.comment]
    spaced = [
        function.with_changes(leading_lines=_TWO_BLANK_LINES),
        following.with_changes(leading_lines=[*_TWO_BLANK_LINES, *comments]),
    ]
    return module.with_changes(body=[*module.body[:place], *spaced, *module.body[place + 1 :]])


class _Wrapper(cst.CSTTransformer):
    """Wraps the calls, arguments, results and classes that an adapter applies to in the adapter's function."""

    def __init__(self, adapter: Adapter, uses: Uses) -> None:
        super().__init__()
        self._adapter = adapter
        self._function = cst.Name(adapter.name)
        self._uses = uses

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        called, call = self._uses.full_name(original_node.func), updated_node
        for argument in self._adapter.arguments:
            if re.fullmatch(argument.call, called):
                call = self._wrap_argument(call, argument)
        if self._adapter.functions and re.fullmatch(self._adapter.functions, called):
            call = call.with_changes(func=self._wrap(call.func))
        return self._wrap(call) if self._adapter.results and re.fullmatch(self._adapter.results, called) else call

    def leave_ClassDef(self, original_node: cst.ClassDef, updated_node: cst.ClassDef) -> cst.ClassDef:
        bases = ", ".join(normalised_code(each.value) for each in original_node.bases)
        methods = " ".join(each.name.value for each in original_node.body.body if isinstance(each, cst.FunctionDef))
        if not self._adapter.classes or not re.search(self._adapter.classes, f"({bases}) {methods}"):
            return updated_node
        return updated_node.with_changes(decorators=[*updated_node.decorators, cst.Decorator(self._function)])

    def _wrap_argument(self, call: cst.Call, wanted: Argument) -> cst.Call:
        """Wrap one argument of a call in the adapter. If the call omits it, add it with the rule's default."""
        for position, given in enumerate(call.args):
            if given.star:  # it may hold the argument
                return call
            if given.keyword.value == wanted.keyword if given.keyword else position == wanted.position:
                return call.with_deep_changes(given, value=self._wrap(given.value))
        if wanted.default is None:
            return call
        value = self._wrap(cst.parse_expression(wanted.default))
        added = cst.Arg(value, cst.Name(wanted.keyword), cst.AssignEqual(_NO_SPACE, _NO_SPACE))
        return call.with_changes(args=[*call.args, added])

    def _wrap(self, value: cst.BaseExpression) -> cst.Call:
        return cst.Call(self._function, [cst.Arg(value)])
