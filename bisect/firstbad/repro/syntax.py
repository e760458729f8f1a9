"""Inspects Python source without running it: whether it parses, the names it uses, and whether it holds tests."""

import ast
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

from pyflakes import checker, messages

from firstbad.model.python import parse_leniently
from firstbad.model.script import EVERY_TEST, WITH_UNITTEST

LONGEST_SCRIPT = 200_000
_AFFECTS_IMPORTS = re.compile(r"\b(environ|putenv|sys\.(path|modules|meta_path)|warnings\.)")


def parse(source: str, longest: int = LONGEST_SCRIPT) -> ast.Module | SyntaxError:
    """Parse the source. If it is invalid or too long, return the SyntaxError instead of raising it."""
    if len(source) > longest:
        return SyntaxError("too long to be a script")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("not readable as Python")


def parses(source: str) -> bool:
    return isinstance(parse(source), ast.Module)


def compile_error(source: str) -> str | None:
    """Return the compiler's error message, if any. It finds more than the parser, such as a stray `return`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "<report>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error.msg
    except (ValueError, RecursionError, MemoryError):
        return "nested too deeply"
    return None


def dotted_name(node: ast.AST) -> str:
    """Return "a.b.c" for the expression `a.b.c` or a call of it. A first part that is not a name is left empty."""
    parts = []
    node = node.func if isinstance(node, ast.Call) else node
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(parts)])


def imported_modules(tree: ast.Module) -> list[str]:
    """Return the top-level name of each imported module, with "" for a relative import."""
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names.append("" if node.level else node.module or "")
    return list(dict.fromkeys(name.partition(".")[0] for name in names))


def may_affect_imports(statement: ast.stmt) -> bool:
    """Whether a statement may change what later imports do, as by setting an environment variable."""
    return bool(_AFFECTS_IMPORTS.search(ast.unparse(statement)))


def early_imports(code: str) -> tuple[str, ...]:
    """Return the script's top-level imports, up to the first statement that may change how imports work."""
    imports = []
    for statement in parse_leniently(code).body:
        if isinstance(statement, ast.Import):
            imports += [f"import {alias.name}" for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and not statement.level:
            imports.append(ast.unparse(statement))
        elif may_affect_imports(statement):
            break
    return tuple(imports)


@dataclass(frozen=True)
class Names:
    bound: frozenset[str]
    undefined: frozenset[str]
    star: bool
    """Whether `import *` could supply the undefined names."""


def names(tree: ast.Module) -> Names:
    """Return the names that a module binds, and those that it uses without binding them first."""
    try:
        checked = checker.Checker(tree)
    except RecursionError:  # as for a chain of hundreds of operators; nothing is known to be missing
        return Names(frozenset(), frozenset(), star=False)
    module = checked.deadScopes[-1]
    not_names = (checker.Builtin, checker.StarImportation)
    bound = {name.partition(".")[0] for name, binding in module.items() if not isinstance(binding, not_names)}
    undefined_messages = (messages.UndefinedName, messages.ImportStarUsage)
    undefined = {each.message_args[0] for each in checked.messages if isinstance(each, undefined_messages)}
    # pyflakes reads a function's body last, by when a name that the module deletes is gone.
    undefined -= {node.name for node in tree.body if isinstance(node, ast.ClassDef | _Function)} & _deleted_names(tree)
    return Names(frozenset(bound), frozenset(undefined & _evaluated_names(tree)), star=module.importStarred)


def _deleted_names(tree: ast.Module) -> set[str]:
    return {ast.unparse(name) for node in tree.body if isinstance(node, ast.Delete) for name in node.targets}


def _evaluated_names(tree: ast.Module) -> set[str]:
    """Return the names that a run would look up. Unlike pyflakes, this ignores quoted and postponed annotations."""
    nodes = list(ast.walk(tree))
    postponed: set[ast.AST] = set()
    if "__future__" in imported_modules(tree):
        annotations = (getattr(node, key, None) for node in nodes for key in ("annotation", "returns"))
        postponed = {node for annotation in annotations if annotation for node in ast.walk(annotation)}
    return {node.id for node in nodes if isinstance(node, ast.Name) and node not in postponed}


_Function = ast.FunctionDef | ast.AsyncFunctionDef


def how_to_run(source: str, path: Path) -> str | None:
    """Return EVERY_TEST for a file that needs pytest, WITH_UNITTEST for one that needs unittest, or None for a script.

    Run as a script, a file of tests would only define its tests, and so always pass.
    """
    tree = parse_leniently(source)
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef) and any(map(_is_test, node.body))]
    cases = [node for node in classes if any(ast.unparse(base).endswith("TestCase") for base in node.bases)]
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    others = [node for node in classes if node.name.startswith("Test") and node not in cases]
    uncalled = [node for node in (*filter(_is_test, tree.body), *others) if getattr(node, "name", "") not in used]
    if "pytest.main(" in source and (uncalled or cases):
        return EVERY_TEST
    if uncalled and (is_named_as_tests(path) or not any(map(_is_script_statement, tree.body))):
        return EVERY_TEST
    if cases:
        return EVERY_TEST if "pytest" in used else WITH_UNITTEST
    return None


def is_named_as_tests(path: Path) -> bool:
    return path.name.startswith("test") or path.stem.endswith("_test")


def _is_test(node: ast.stmt) -> bool:
    return isinstance(node, _Function) and node.name.startswith("test")


def _is_script_statement(node: ast.stmt) -> bool:
    """Whether a top-level statement does work, as in a script. If so, a function like `test_model` may be no test."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Call)
    return isinstance(node, ast.If | ast.For | ast.While | ast.With | ast.Assert)
