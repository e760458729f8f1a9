"""Makes a script show what a session or a notebook showed."""

import ast
import re
from collections.abc import Sequence

from firstbad.repro import syntax

AT_THE_PROMPT = "print(repr({value}))"
PLAINLY = "print({value})"

_PRINT_STATEMENT = re.compile(r"(?m)^([ \t]*(?:(?:if|for|else)\b[^\n#]*: *)?)print +(?![=(>])(\S.*)$")


def echoed(source: str, even_a_call: bool = True) -> str:
    """With a closing expression made to print, as at the prompt."""
    statements = _statements(source)[-1:]
    wanted = [each for each in statements if even_a_call or not isinstance(getattr(each, "value", None), ast.Call)]
    return with_echoes(source, wanted)


def with_echoes(source: str, statements: Sequence[ast.stmt]) -> str:
    """With those of `statements` made to print that are expressions, and do not print already."""
    if source.endswith(";"):
        statements = statements[:-1]
    values = [each.value for each in statements if isinstance(each, ast.Expr) and not is_silent(each.value)]
    return _replaced(source, [(value, value) for value in values], AT_THE_PROMPT)


def displayed(source: str, display: str) -> str:
    """With each echo made by `display`, in which "{value}" is the expression."""
    echoes: list[tuple[ast.expr, ast.expr]] = []
    for statement in _statements(source):
        match statement:
            case ast.Expr(ast.Call(ast.Name("print"), [ast.Call(ast.Name("repr"), [value])]) as call):
                echoes.append((call, value))
    return _replaced(source, echoes, display)


def is_silent(value: ast.expr) -> bool:
    """Whether a prompt would add nothing to what the expression itself does."""
    is_print = isinstance(value, ast.Call) and syntax.dotted(value).endswith("print")
    return is_print or isinstance(value, ast.Constant)


def with_print_calls(source: str) -> str:
    """In place of Python 2's statements."""
    return source if syntax.parses(source) else _PRINT_STATEMENT.sub(_as_call, source)


def _as_call(statement: re.Match[str]) -> str:
    margin, rest = statement.groups()
    arguments, mark, comment = rest.partition(" #")
    if not syntax.parses(f"print({arguments})"):  # the mark was within a string
        arguments, mark, comment = rest, "", ""
    arguments = re.sub(r",$", ', end=" "', arguments.rstrip())
    call = f"print({arguments})"
    return f"{margin}{call}{' ' if mark else ''}{mark}{comment}" if syntax.parses(call) else statement[0]


def _statements(source: str) -> list[ast.stmt]:
    tree = syntax.parse(source)
    return tree.body if isinstance(tree, ast.Module) else []


def _replaced(source: str, pairs: list[tuple[ast.expr, ast.expr]], template: str) -> str:
    """Each pair is an expression to replace, and the one within it that goes into the template."""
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
