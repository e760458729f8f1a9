"""A module's functions, in a form that comments, docstrings and formatting do not change."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from firstbad.model.python import parse_leniently

MODULE = "<module>"
_Definition = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Function:
    """A function or method; or the statements of a module or class that lie outside its functions."""

    name: str  # qualified, as Class.method
    nodes: tuple[ast.stmt, ...]
    is_body: bool = False

    @cached_property
    def text(self) -> str:
        try:
            return ast.unparse(_Bare().visit(ast.Module(list(self.nodes), [])))
        except RecursionError:  # as for a generated sum of hundreds of terms
            return "..."

    def as_written(self, lines: list[bytes]) -> list[list[bytes]]:
        """Its part of a module's lines, which is far quicker to compare than `text`."""
        return [lines[_first_line(node) - 1 : node.end_lineno] for node in self.nodes]

    def spans(self, line: int) -> bool:
        return any(_first_line(node) <= line <= (node.end_lineno or 0) for node in self.nodes)


def functions_in(source: bytes) -> dict[str, Function]:
    found: dict[str, Function] = {}
    for function in _collect(parse_leniently(source).body, ""):
        earlier = found.get(function.name)  # a property's setter, an overload, or a branch for another platform
        found[function.name] = Function(function.name, earlier.nodes + function.nodes) if earlier else function
    return found


def text_of(functions: dict[str, Function], source: bytes, bare_name: str) -> list[str]:
    """The code that a frame of that name can be in: a function so named, or one that it is nested in."""
    lines = [number for number, line in enumerate(source.splitlines(), 1) if f"def {bare_name}(".encode() in line]
    return [each.text for each in functions.values() if each.name == bare_name or any(map(each.spans, lines))]


def _collect(body: list[ast.stmt], owner: str) -> Iterator[Function]:
    rest = []
    for node in body:
        if isinstance(node, _Definition):
            yield Function(owner + node.name, (node,))
        elif isinstance(node, ast.ClassDef):
            yield from _collect([*_heading(node), *node.body], f"{owner}{node.name}.")
        else:
            rest.append(node)
    if rest:
        yield Function(owner.removesuffix(".") or MODULE, tuple(rest), is_body=True)


def _heading(node: ast.ClassDef) -> list[ast.stmt]:
    """A class's decorators and bases, as statements of its body."""
    return [ast.copy_location(ast.Expr(each), each) for each in (*node.decorator_list, *node.bases)]


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


class _Bare(ast.NodeTransformer):
    """Drops what cannot change behaviour: docstrings, a function's annotations, and u"" prefixes."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        node.kind = None
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_FunctionDef(self, node: _Definition) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    visit_AsyncFunctionDef = visit_FunctionDef
