"""Finds the statements with which a script checks its own results. Editing those could fake the bug."""

import ast
import re
from collections.abc import Iterable, Iterator

from firstbad.model.python import parse_leniently
from firstbad.repro.syntax import dotted_name

_CHECKING = re.compile(r"(?i)(?:^|\.)_?(assert\w*|exit|fail|raises|warns)$")
_JUMPS = (ast.Return, ast.Break, ast.Continue)
_SCOPES = (ast.Module, ast.FunctionDef, ast.AsyncFunctionDef)


class Checks:
    """Answers questions about a script's assertions and raises. Statements are given by their first lines."""

    def __init__(self, code: str) -> None:
        nodes = list(ast.walk(parse_leniently(code)))
        self._parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        self._statements = {node.lineno: node for node in nodes if isinstance(node, ast.stmt)}  # the innermost

    def is_check(self, line: int, error: str) -> bool:
        """Whether the statement at `line`, in raising this type of error, was a deliberate check that failed."""
        match self._statements.get(line):
            case ast.Assert():
                return error == "AssertionError"
            case ast.Raise():
                return True
            case ast.Expr(value=call) | ast.With(items=[ast.withitem(context_expr=call)]):
                return error in ("AssertionError", "SystemExit", "Failed") and bool(_CHECKING.search(dotted_name(call)))
        return False

    def controlling_lines(self, line: int) -> set[int]:
        """Return the statement at `line`, and all the statements that decide whether it is reached."""
        lines = set()
        for node in self._statement_and_parents(line):
            keeps_body = isinstance(node, ast.Try | ast.With) or node is self._statements[line]
            if keeps_body:
                lines |= _lines_in(node)
            elif isinstance(node, ast.If | ast.While):
                lines.add(node.lineno)
            earlier = (each for each in _child_statements(node) if each.lineno < line)
            lines |= {number for each in earlier if _may_jump_or_exit(each) for number in _lines_in(each)}
            if isinstance(node, _SCOPES):
                break
        return lines

    def loop_around(self, line: int) -> set[int]:
        """Return the statements of the `while` loops around a line. Without any one, a loop may never end."""
        return {
            number
            for node in self._statement_and_parents(line)
            if isinstance(node, ast.While)
            for number in _lines_in(node)
        }

    def operands(self, line: int) -> tuple[str, ...]:
        """Return the source of the expressions that the check at `line` compares."""
        for node in self._statement_and_parents(line):
            if isinstance(node, ast.Assert | ast.If):
                return tuple(map(ast.unparse, _compared_expressions(node.test)))
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and "assert" in dotted_name(node.value):
                return tuple(map(ast.unparse, node.value.args))
        return ()

    def _statement_and_parents(self, line: int) -> Iterator[ast.AST]:
        node: ast.AST | None = self._statements.get(line)
        while node:
            yield node
            node = self._parents.get(node)


def _child_statements(node: ast.AST) -> Iterable[ast.stmt]:
    return (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.stmt))


def _lines_in(node: ast.AST) -> set[int]:
    return {each.lineno for each in ast.walk(node) if isinstance(each, ast.stmt)}


def _may_jump_or_exit(statement: ast.stmt) -> bool:
    """Whether a statement holds a return, break, continue or exit call, and so may skip the code after it."""
    if isinstance(statement, (*_SCOPES, ast.ClassDef)):
        return False
    inside = ast.walk(statement)
    return any(
        isinstance(each, _JUMPS) or (isinstance(each, ast.Call) and dotted_name(each).endswith("exit"))
        for each in inside
    )


def _compared_expressions(test: ast.expr) -> list[ast.expr]:
    match test:
        case ast.Compare(left=left, comparators=others):
            return [left, *others]
        case ast.BoolOp(values=parts):
            return [each for part in parts for each in _compared_expressions(part)]
        case ast.UnaryOp(operand=inner):
            return _compared_expressions(inner)
        case ast.Call(func=ast.Attribute(value=receiver), args=arguments):
            return [receiver, *arguments]
        case ast.Call(args=[_, *_] as arguments):
            return [each for argument in arguments for each in _compared_expressions(argument)]
    return [test]
