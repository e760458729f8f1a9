"""What runs once can be written out in place: a function that is called once, as `main` is, or a loop of one turn."""

from collections import Counter
from collections.abc import Iterator, Sequence

import libcst as cst
import libcst.matchers as m

from firstbad.commands.reduce.draft import within

_CALL = m.Call(func=m.Name())
_SITE = m.SimpleStatementLine(body=[m.Expr(_CALL) | m.Assign(value=_CALL) | m.Return(_CALL)])
_TIED_TO_A_FUNCTION = (cst.Return, cst.Yield, cst.Global, cst.Nonlocal, cst.Await)


def candidates(nodes: Sequence[cst.CSTNode]) -> Iterator[tuple[cst.FunctionDef, cst.SimpleStatementLine]]:
    """Each with the statement that calls it. `nodes` are in the order of the text."""
    mentions = Counter(node.value for node in nodes if isinstance(node, cst.Name))
    functions: dict[str, cst.FunctionDef] = {}
    for node in nodes:
        if isinstance(node, cst.FunctionDef) and mentions[node.name.value] == 2 and _is_plain(node):
            functions[node.name.value] = node
        elif isinstance(node, cst.SimpleStatementLine) and m.matches(node, _SITE):
            function = functions.get(cst.ensure_type(call_in(node).func, cst.Name).value)
            if function and node not in within(function) and _arguments(function, call_in(node)) is not None:
                yield function, node


def call_in(site: cst.SimpleStatementLine) -> cst.Call:
    return next(node for node in site.body[0].children if isinstance(node, cst.Call))


def bindings(function: cst.FunctionDef, site: cst.SimpleStatementLine) -> list[cst.SimpleStatementLine]:
    """The assignments that stand for the passing of its arguments."""
    arguments = _arguments(function, call_in(site)) or {}
    assignments = (
        cst.Assign([cst.AssignTarget(cst.Name(name))], value)
        for name, value in arguments.items()
        if not m.matches(value, m.Name(name))
    )
    return [cst.SimpleStatementLine([each]) for each in assignments]


def in_place_of_return(last: cst.BaseStatement, site: cst.SimpleStatementLine) -> cst.BaseStatement:
    """The function's last statement, which gives its value to whatever took the call's."""
    if not isinstance(last, cst.SimpleStatementLine) or not isinstance(ending := last.body[0], cst.Return):
        return last
    return last.with_changes(body=[site.body[0].with_changes(value=ending.value or cst.Name("None"))])


def parts_of_one_turn(loop: cst.CSTNode | None) -> list[cst.BaseExpression]:
    """The variable of a loop that plainly has one turn, and its value. Empty for any other."""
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


def _is_plain(function: cst.FunctionDef) -> bool:
    if function.decorators or function.asynchronous or not isinstance(function.body, cst.IndentedBlock):
        return False
    parameters, last = function.params, function.body.body[-1]
    final = last.body[0] if m.matches(last, m.SimpleStatementLine(body=[m.Return()])) else None  # type: ignore[attr-defined]
    is_tied = any(isinstance(node, _TIED_TO_A_FUNCTION) and node is not final for node in within(function.body))
    has_stars = parameters.star_kwarg or not isinstance(parameters.star_arg, cst.MaybeSentinel)
    return not is_tied and not has_stars and not parameters.posonly_params


def _arguments(function: cst.FunctionDef, call: cst.Call) -> dict[str, cst.BaseExpression] | None:
    """None where the call does not fit."""
    parameters = function.params.params
    names = [each.name.value for each in parameters]
    values = {each.name.value: each.default for each in parameters if each.default}
    positional = [each.value for each in call.args if not each.keyword]
    values |= dict(zip(names, positional, strict=False))
    values |= {each.keyword.value: each.value for each in call.args if each.keyword}
    fits = set(values) == set(names) and len(positional) <= len(names) and not any(each.star for each in call.args)
    return {name: values[name] for name in names} if fits else None
