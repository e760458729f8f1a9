"""Makes a script do as Python's prompt or a notebook would have: print values, and wait for an `await`."""

import ast
import re
from collections.abc import Sequence

from firstbad.repro import syntax

PRINT_REPR = "print(repr({value}))"
PRINT_STR = "print({value})"
EVENT_LOOP = """import asyncio
event_loop = asyncio.new_event_loop()
asyncio.set_event_loop(event_loop)
async def awaited(value): return await value"""

_PRINT_STATEMENT = re.compile(r"(?m)^([ \t]*(?:(?:if|for|else)\b[^\n#]*: *)?)print +(?![=(>])(\S.*)$")


def echo_last_value(source: str, including_calls: bool = True) -> str:
    """Make the last statement print its value, as Python's prompt does, if it is an expression."""
    statements = _statements(source)[-1:]
    wanted = [each for each in statements if including_calls or not isinstance(getattr(each, "value", None), ast.Call)]
    return with_echoes(source, wanted)


def with_echoes(source: str, statements: Sequence[ast.stmt]) -> str:
    """Make each of `statements` print its value, if it is an expression that does not print already."""
    if source.endswith(";"):
        statements = statements[:-1]
    values = [each.value for each in statements if isinstance(each, ast.Expr) and not _needs_no_echo(each.value)]
    return _replace_expressions(source, [(value, value) for value in values], PRINT_REPR)


def replace_echoes(source: str, display: str) -> str:
    """Replace each `print(repr(x))` with the template `display`, in which "{value}" stands for x."""
    echoes: list[tuple[ast.expr, ast.expr]] = []
    for statement in _statements(source):
        match statement:
            case ast.Expr(ast.Call(ast.Name("print"), [ast.Call(ast.Name("repr"), [value])]) as call):
                echoes.append((call, value))
    return _replace_expressions(source, echoes, display)


def with_awaits_run(source: str) -> str:
    """Make each `await` outside a function wait on an event loop, as IPython does. The script needs `EVENT_LOOP`."""
    found: list[tuple[ast.expr, ast.expr]] = []
    waiting: list[ast.AST] = [*_statements(source)]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Await):
            found.append((node, node.value))
        elif not isinstance(node, ast.AsyncFunctionDef | ast.FunctionDef):
            waiting += ast.iter_child_nodes(node)
    found.sort(key=lambda pair: (pair[0].lineno, pair[0].col_offset))
    return _replace_expressions(source, found, "event_loop.run_until_complete(awaited({value}))")


def _needs_no_echo(value: ast.expr) -> bool:
    """Whether the expression is a constant, or a call that prints by itself."""
    is_print = isinstance(value, ast.Call) and syntax.dotted_name(value).endswith("print")
    return is_print or isinstance(value, ast.Constant)


def with_print_calls(source: str) -> str:
    """Turn Python 2's print statements into calls, unless `source` already parses."""
    return source if syntax.parses(source) else _PRINT_STATEMENT.sub(_as_call, source)


def _as_call(statement: re.Match[str]) -> str:
    margin, rest = statement.groups()
    arguments, hash_sign, comment = rest.partition(" #")
    if not syntax.parses(f"print({arguments})"):  # the "#" was inside a string
        arguments, hash_sign, comment = rest, "", ""
    arguments = arguments.rstrip() + ' end=" "' * arguments.rstrip().endswith(",")
    call = f"print({arguments})"
    return f"{margin}{call}{' ' if hash_sign else ''}{hash_sign}{comment}" if syntax.parses(call) else statement[0]


def _statements(source: str) -> list[ast.stmt]:
    tree = syntax.parse(source)
    return tree.body if isinstance(tree, ast.Module) else []


def _replace_expressions(source: str, pairs: list[tuple[ast.expr, ast.expr]], template: str) -> str:
    """For each (outer, inner) pair, replace the outer expression with `template` filled in with the inner one."""
    data = source.encode()  # columns count UTF-8 bytes
    starts = [0, *(found.end() for found in re.finditer(b"\n", data))]

    def span(node: ast.expr) -> slice:
        end = starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
        return slice(starts[node.lineno - 1] + node.col_offset, end)

    for outer, inner in reversed(pairs):
        value = data[span(inner)].decode()
        value = f"({value})" if isinstance(inner, ast.Tuple) and outer is inner else value
        data = data[: span(outer).start] + template.replace("{value}", value).encode() + data[span(outer).stop :]
    return data.decode()
