"""The statements by which a script itself tells right from wrong. To edit them would make any bug show."""

import ast
import re
from collections.abc import Iterable, Iterator

from firstbad.model.python import parse_leniently
from firstbad.repro.syntax import dotted

_CHECKING = re.compile(r"(?i)(?:^|\.)_?(assert\w*|exit|fail|raises|warns)$")
_JUMPS = (ast.Return, ast.Break, ast.Continue)
_SCOPES = (ast.Module, ast.FunctionDef, ast.AsyncFunctionDef)


class Checks:
    """Statements are named by their first lines."""

    def __init__(self, code: str) -> None:
        nodes = list(ast.walk(parse_leniently(code)))
        self._parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        self._statements = {node.lineno: node for node in nodes if isinstance(node, ast.stmt)}  # the innermost

    def is_check(self, line: int, error: str) -> bool:
        """Whether the statement, failing with an error of this type, was passing judgement."""
        match self._statements.get(line):
            case ast.Assert():
                return error == "AssertionError"
            case ast.Raise():
                return True
            case ast.Expr(value=call) | ast.With(items=[ast.withitem(context_expr=call)]):
                return error in ("AssertionError", "SystemExit", "Failed") and bool(_CHECKING.search(dotted(call)))
        return False

    def guarding(self, line: int) -> set[int]:
        """The statement, and all that decides whether it is reached."""
        lines = set()
        for node in self._from(line):
            is_whole = isinstance(node, ast.Try | ast.With) or node is self._statements[line]
            if is_whole:
                lines |= _lines_in(node)
            elif isinstance(node, ast.If | ast.While):
                lines.add(node.lineno)
            earlier = (each for each in _statements_of(node) if each.lineno < line)
            lines |= {number for each in earlier if _may_leave(each) for number in _lines_in(each)}
            if isinstance(node, _SCOPES):
                break
        return lines

    def loop_around(self, line: int) -> set[int]:
        """With any part of a `while` loop gone, it may never end."""
        return {number for node in self._from(line) if isinstance(node, ast.While) for number in _lines_in(node)}

    def operands(self, line: int) -> tuple[str, ...]:
        """What the check compares."""
        for node in self._from(line):
            if isinstance(node, ast.Assert | ast.If):
                return tuple(map(ast.unparse, _operands(node.test)))
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and "assert" in dotted(node.value):
                return tuple(map(ast.unparse, node.value.args))
        return ()

    def _from(self, line: int) -> Iterator[ast.AST]:
        """The statement, and then those around it."""
        node: ast.AST | None = self._statements.get(line)
        while node:
            yield node
            node = self._parents.get(node)


def _statements_of(node: ast.AST) -> Iterable[ast.stmt]:
    return (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.stmt))


def _lines_in(node: ast.AST) -> set[int]:
    return {each.lineno for each in ast.walk(node) if isinstance(each, ast.stmt)}


def _may_leave(statement: ast.stmt) -> bool:
    if isinstance(statement, (*_SCOPES, ast.ClassDef)):
        return False
    inside = ast.walk(statement)
    return any(
        isinstance(each, _JUMPS) or (isinstance(each, ast.Call) and dotted(each).endswith("exit")) for each in inside
    )


def _operands(test: ast.expr) -> list[ast.expr]:
    match test:
        case ast.Compare(left=left, comparators=others):
            return [left, *others]
        case ast.BoolOp(values=parts):
            return [each for part in parts for each in _operands(part)]
        case ast.UnaryOp(operand=inner):
            return _operands(inner)
        case ast.Call(func=ast.Attribute(value=subject), args=arguments):
            return [subject, *arguments]
        case ast.Call(args=[_, *_] as arguments):
            return [each for argument in arguments for each in _operands(argument)]
    return [test]
