"""Tells a file of tests from a script. Run as a script, it would define its tests and pass."""

import ast
from pathlib import Path

from firstbad.model.python import parse_leniently
from firstbad.model.script import EVERY_TEST, WITH_UNITTEST

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def how_to_run(source: str, path: Path) -> str | None:
    """EVERY_TEST, WITH_UNITTEST, or None for a script."""
    tree = parse_leniently(source)
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef) and any(map(_is_test, node.body))]
    cases = [node for node in classes if any(ast.unparse(base).endswith("TestCase") for base in node.bases)]
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    others = [node for node in classes if node.name.startswith("Test") and node not in cases]
    uncalled = [node for node in (*filter(_is_test, tree.body), *others) if getattr(node, "name", "") not in used]
    if "pytest.main(" in source and (uncalled or cases):
        return EVERY_TEST
    if uncalled and (is_named_as_tests(path) or not any(map(_does_something, tree.body))):
        return EVERY_TEST
    if cases:
        return EVERY_TEST if "pytest" in used else WITH_UNITTEST
    return None


def is_named_as_tests(path: Path) -> bool:
    return path.name.startswith("test") or path.stem.endswith("_test")


def _is_test(node: ast.stmt) -> bool:
    return isinstance(node, _Function) and node.name.startswith("test")


def _does_something(node: ast.stmt) -> bool:
    """If so, a function such as `test_model` is more likely the script's own."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Call)
    return isinstance(node, ast.If | ast.For | ast.While | ast.With | ast.Assert)
