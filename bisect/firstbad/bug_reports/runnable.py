"""Decides whether a report's code is a complete script, which can run alone."""

import ast
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from firstbad.model.sentences import join_first_few
from firstbad.repro import syntax
from firstbad.repro.imports import modules_imported

_Function = ast.FunctionDef | ast.AsyncFunctionDef

_LONG_SCRIPT = 8  # statements
_PYTEST_FIXTURES = ("capfd", "caplog", "capsys", "monkeypatch", "recwarn", "request", "tmp_path", "tmpdir")
_QUERIES = ("version", "show_config", "show_runtime", "collect_env", "print_info", "platform.")
_PLACEHOLDER_PASS = re.compile(
    r"#[^\n#]{0,80}(?:\.\.\.|…|omitted|your code|rest of|code here)[^\n]{0,80}\n[ \t]*+pass\b"
    r"|\bpass ++#[^\n#]{0,80}(?:\.\.\.|…|omitted|your code|rest of|code here)",
    re.I,
)
# Calls in which `...` is an argument with a meaning.
_TAKE_ELLIPSIS = (
    "Field",
    "Query",
    "Path",
    "Body",
    "Header",
    "Form",
    "File",
    "Cookie",
    "Option",
    "Argument",
    "print",
    "repr",
)


def find_problems(source: str, tree: ast.Module, traceback: str) -> Iterator[str]:
    """Yield a sentence for each reason why `source` is not a complete script."""
    if not tree.body:
        yield "The report's code block has only comments: the template was not filled in."
        return
    names, modules = syntax.names(tree), syntax.imported_modules(tree)
    if names.undefined and not names.star and not _may_never_be_reached(names.undefined, tree):
        yield f"The code is a fragment: nothing in it defines or imports {join_first_few(sorted(names.undefined), 8)}."
    elif not modules:
        yield "The code imports nothing, so it tests no package."
    elif not does_real_work(tree) and not has_tests(tree) and not _fails_on_loading(source, tree, traceback):
        yield "The code only imports and defines things, or prints versions: nothing in it can trigger the bug."
    if "" in modules:
        yield "The code has a relative import, so it is one file of a larger project."
    if any(_omissions(tree)) or _PLACEHOLDER_PASS.search(source):
        yield "Part of the code is left out and marked with `...` or a comment."
    if error := syntax.compile_error(source):
        yield f"The code is not a script: {error}."


def _may_never_be_reached(undefined: Collection[str], tree: ast.Module) -> bool:
    """Whether one or two undefined names stand only in methods of a long script. The bug may well come first."""
    outside = [node for node in tree.body if not isinstance(node, ast.ClassDef)]
    used = {each.id for node in outside for each in ast.walk(node) if isinstance(each, ast.Name)}
    return len(undefined) <= 2 and len(tree.body) >= _LONG_SCRIPT and used.isdisjoint(undefined)


def has_tests(tree: ast.Module) -> bool:
    """Whether the code has tests, or a `main`, that something else must start."""
    return bool(entry_calls(tree) or syntax.how_to_run(ast.unparse(tree), Path("test.py")))


def entry_calls(tree: ast.Module) -> list[str]:
    """Return lines that call the tests or the `main` that a module never calls, unless a test runner is needed."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    uncalled = [node for node in tree.body if isinstance(node, _Function) and node.name not in used]
    if "pytest.main" in map(syntax.dotted_name, _calls(tree)) or any(map(_needs_pytest, uncalled)):
        return []
    lines = []
    for node in (each for each in uncalled if _is_entry_point(each, tree)):
        is_async = isinstance(node, ast.AsyncFunctionDef)
        lines += ["import asyncio", f"asyncio.run({node.name}())"] if is_async else [f"{node.name}()"]
    return lines


def _needs_pytest(function: _Function) -> bool:
    is_a_test = function.name.startswith("test") and _has_only_mark_decorators(function)
    return is_a_test and bool(_required_arguments(function))


def missing_fixtures(tree: ast.Module) -> list[str]:
    """Return the arguments of uncalled test functions that neither pytest nor the code itself supplies."""
    functions = [node for node in tree.body if isinstance(node, _Function)]
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    supplied = {*_PYTEST_FIXTURES, *(each.name for each in functions)}
    return [
        name
        for test in functions
        if test.name not in used and _needs_pytest(test)
        for name in _required_arguments(test)
        if name not in supplied and not any(name in ast.unparse(mark) for mark in test.decorator_list)
    ]


def _calls(tree: ast.AST) -> Iterator[ast.Call]:
    return (node for node in ast.walk(tree) if isinstance(node, ast.Call))


def _required_arguments(function: _Function) -> list[str]:
    positional = [*function.args.posonlyargs, *function.args.args]
    return [argument.arg for argument in positional[: len(positional) - len(function.args.defaults)]]


def _has_only_mark_decorators(function: _Function) -> bool:
    """Whether the function has no decorators but pytest marks. Others, like a web route, mean it is no test."""
    return all(".mark." in f".{syntax.dotted_name(decorator)}" for decorator in function.decorator_list)


def _is_entry_point(function: _Function, tree: ast.Module) -> bool:
    """Whether the function is a test, or a `main` in a module that runs nothing, and takes no arguments."""
    if (
        not (function.name.startswith(("test", "repro")) or function.name == "main")
        or _required_arguments(function)
        or not _has_only_mark_decorators(function)
    ):
        return False
    return function.name.startswith("test") or not any(isinstance(node, ast.Expr | ast.If) for node in tree.body)


def does_real_work(tree: ast.Module) -> bool:
    """Whether the code does more than import, define and print versions."""
    return any(map(_is_action, tree.body))


def only_describes_the_machine(tree: ast.Module) -> bool:
    """Whether the code only prints versions and the platform."""
    expressions = [node for node in tree.body if isinstance(node, ast.Expr)]
    return bool(expressions) and not does_real_work(tree) and all(map(_is_query, expressions))


def _is_query(node: ast.stmt) -> bool:
    names = [syntax.dotted_name(each) for each in ast.walk(node) if isinstance(each, ast.Attribute | ast.Name)]
    has_no_arguments = all(not call.args or syntax.dotted_name(call) in ("print", "repr") for call in _calls(node))
    return (
        isinstance(node, ast.Expr)
        and has_no_arguments
        and any(each in name.lower() for name in names for each in _QUERIES)
    )


def _is_action(node: ast.stmt) -> bool:
    """Whether a statement does more than import, define, assign a plain value or ask for a version."""
    if isinstance(node, ast.Import | ast.ImportFrom | ast.ClassDef | ast.Pass | _Function):
        return False
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr):
        looks_up = any(isinstance(each, ast.Call | ast.Attribute | ast.Subscript) for each in ast.walk(node))
        return looks_up and not _is_query(node)
    return True


def _fails_on_loading(source: str, tree: ast.Module, traceback: str) -> bool:
    """Whether the traceback shows an import or a definition itself to be what fails."""
    shown = {line.strip() for line in traceback.split("\n")}
    if any(line.rstrip() in shown for line in source.split("\n") if line[:1].strip()):
        return True
    only_imports = all(isinstance(node, ast.Import | ast.ImportFrom) for node in tree.body)
    at_import = (
        "ImportError" in traceback
        or "ModuleNotFoundError" in traceback
        or any("__init__.py" in line and line.endswith("in <module>") for line in shown)
    )
    # An error with no frames could come from anywhere. If the code imports a submodule, assume that import fails.
    has_no_frames = len(traceback.strip().splitlines()) == 1
    imports_a_submodule = any("." in module for module in modules_imported(tree))
    return only_imports and (at_import or (has_no_frames and imports_a_submodule))


def _is_ellipsis(node: ast.AST | None) -> bool:
    node = node.value if isinstance(node, ast.Expr) else node
    return isinstance(node, ast.Constant) and node.value is ...


def _omissions(tree: ast.Module) -> Iterator[bool]:
    """Yield, for each place where `...` could stand for omitted code, whether it does."""
    stack: list[ast.AST] = [tree]
    while stack:
        node = stack.pop()
        if not _is_stub(node):
            children = list(ast.iter_child_nodes(node))
            stack += children
            yield any(isinstance(child, ast.Expr) and _is_ellipsis(child) for child in children)
        if isinstance(node, ast.Assign):
            yield _is_ellipsis(node.value)
        elif isinstance(node, ast.List | ast.Set) and node.elts:
            yield _is_ellipsis(node.elts[-1])
        elif isinstance(node, ast.Call) and not syntax.dotted_name(node).endswith(_TAKE_ELLIPSIS):
            yield any(map(_is_ellipsis, node.args))


def _is_stub(node: ast.AST) -> bool:
    """Whether this is a definition whose body is meant to be `...`, such as an overload or a protocol."""
    if isinstance(node, ast.ClassDef):
        bases = [syntax.dotted_name(base.value if isinstance(base, ast.Subscript) else base) for base in node.bases]
        # `...` under a class with bases makes a plain subclass, as `pass` does.
        empty = (
            _is_ellipsis(node.body[0]) and len(node.body) == 1 and (node.body[0].lineno == node.lineno or bool(bases))
        )
        return empty or any(base.endswith("Protocol") for base in bases)
    if isinstance(node, _Function):
        decorators = [syntax.dotted_name(decorator) for decorator in node.decorator_list]
        one_line = bool(decorators) and node.body[0].lineno == node.lineno
        return one_line or any(name.endswith(("overload", "abstractmethod")) for name in decorators)
    return False
