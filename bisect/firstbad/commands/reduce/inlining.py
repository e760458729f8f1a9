"""Finds code that runs once and can be written out in place: a function with one call, a loop with one iteration."""

from collections import Counter
from collections.abc import Iterator, Sequence

import libcst as cst
import libcst.matchers as m

from firstbad.commands.reduce.script_tree import walk

_CALL = m.Call(func=m.Name())
_CALL_STATEMENT = m.SimpleStatementLine(body=[m.Expr(_CALL) | m.Assign(value=_CALL) | m.Return(_CALL)])
_VALID_ONLY_IN_FUNCTION = (cst.Return, cst.Yield, cst.Global, cst.Nonlocal, cst.Await)


def functions_called_once(nodes: Sequence[cst.CSTNode]) -> Iterator[tuple[cst.FunctionDef, cst.SimpleStatementLine]]:
    """Yield each function that can be inlined, with its only call statement. `nodes` are in the order of the text."""
    mentions = Counter(node.value for node in nodes if isinstance(node, cst.Name))
    functions: dict[str, cst.FunctionDef] = {}
    for node in nodes:
        if isinstance(node, cst.FunctionDef) and mentions[node.name.value] == 2 and _can_be_inlined(node):
            functions[node.name.value] = node
        elif isinstance(node, cst.SimpleStatementLine) and m.matches(node, _CALL_STATEMENT):
            function = functions.get(cst.ensure_type(call_in(node).func, cst.Name).value)
            if function and node not in walk(function) and _bind_arguments(function, call_in(node)) is not None:
                yield function, node


def call_in(site: cst.SimpleStatementLine) -> cst.Call:
    return next(node for node in site.body[0].children if isinstance(node, cst.Call))


def argument_assignments(function: cst.FunctionDef, site: cst.SimpleStatementLine) -> list[cst.SimpleStatementLine]:
    """Return the assignments that replace the passing of arguments when a function is inlined at `site`."""
    arguments = _bind_arguments(function, call_in(site)) or {}
    assignments = (
        cst.Assign([cst.AssignTarget(cst.Name(name))], value)
        for name, value in arguments.items()
        if not m.matches(value, m.Name(name))
    )
    return [cst.SimpleStatementLine([each]) for each in assignments]


def rewrite_final_return(last: cst.BaseStatement, site: cst.SimpleStatementLine) -> cst.BaseStatement:
    """Turn an inlined function's final `return x` into the calling statement, with `x` in place of the call."""
    if not isinstance(last, cst.SimpleStatementLine) or not isinstance(ending := last.body[0], cst.Return):
        return last
    return last.with_changes(body=[site.body[0].with_changes(value=ending.value or cst.Name("None"))])


def single_iteration_parts(loop: cst.CSTNode | None) -> list[cst.BaseExpression]:
    """Return the variable and its value for a loop that clearly has one iteration. Otherwise return an empty list."""
    match loop:
        case cst.For(iter=cst.Call(func=cst.Name(value="range"), args=[cst.Arg(value=cst.Integer(value="1"))])):
            value: cst.BaseExpression = cst.Integer("0")
        case cst.For(
            iter=cst.List(elements=[cst.Element(value=value)]) | cst.Tuple(elements=[cst.Element(value=value)])
        ):
            pass
        case _:
            return []
    return [loop.target, value] if isinstance(loop.body, cst.IndentedBlock) else []


def _can_be_inlined(function: cst.FunctionDef) -> bool:
    if function.decorators or function.asynchronous or not isinstance(function.body, cst.IndentedBlock):
        return False
    parameters, last = function.params, function.body.body[-1]
    final = last.body[0] if m.matches(last, m.SimpleStatementLine(body=[m.Return()])) else None  # type: ignore[attr-defined]
    needs_function = any(
        isinstance(node, _VALID_ONLY_IN_FUNCTION) and node is not final for node in walk(function.body)
    )
    has_stars = parameters.star_kwarg or not isinstance(parameters.star_arg, cst.MaybeSentinel)
    return not needs_function and not has_stars and not parameters.posonly_params


def _bind_arguments(function: cst.FunctionDef, call: cst.Call) -> dict[str, cst.BaseExpression] | None:
    """Map each parameter of a function to its value in a call, or return None if the call does not fit."""
    parameters = function.params.params
    names = [each.name.value for each in parameters]
    values = {each.name.value: each.default for each in parameters if each.default}
    positional = [each.value for each in call.args if not each.keyword]
    values |= dict(zip(names, positional, strict=False))
    values |= {each.keyword.value: each.value for each in call.args if each.keyword}
    fits = set(values) == set(names) and len(positional) <= len(names) and not any(each.star for each in call.args)
    return {name: values[name] for name in names} if fits else None
