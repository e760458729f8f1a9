"""Chooses the slow imports that a file of tests can share with others, by running in a fork of one process.

An import is shared only if nothing that pytest runs before it could change what it does.
"""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from firstbad.model.profile import Profiles
from firstbad.model.python import parse_leniently
from firstbad.model.script import EVERY_TEST, Script
from firstbad.repro.imports import requirement_name
from firstbad.repro.syntax import may_affect_imports

# These settings make a plugin run before any conftest.py: pytest-env, pytest-dotenv, pytest-cov, or the project's own.
_EARLY_PLUGINS = re.compile(rb"(?m)^\s*env(_files)?\s*=|pytest[-_]env|[\s\"']-p[\s\"',]*(?!no:)\w|--cov\b")
_CONFIGURATIONS = (".ini", ".toml", ".cfg")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def shared_imports(script: Script, package: str, profiles: Profiles) -> tuple[str, ...]:
    """Return the import statements that can be made before pytest starts on this file. There may be none."""
    settings = (data for name, data in script.files.items() if name.endswith(_CONFIGURATIONS) and name.count("/") < 2)
    if script.test != EVERY_TEST or any(map(_EARLY_PLUGINS.search, settings)):
        return ()
    found: list[str] = []
    own = script.package_layout.top_modules if script.package_layout else set()

    def is_package(module: str) -> bool:
        return module in own or _provider(module, profiles) == package

    for source in _sources_in_order(script):
        for module in _leading_imports(source):
            if module is None or _is_local_with_effects(module, script):
                return _statements(found)
            top = module.partition(".")[0]
            if top and (is_package(top) or profiles.get(_provider(top, profiles)).is_framework):
                found += _large_parts(module, profiles)
        if any(map(is_package, found)):
            break  # most files of a suite stop at the same conftest.py, and so can share one process
    return _statements(found)


def _statements(modules: list[str]) -> tuple[str, ...]:
    return tuple(f"import {module}" for module in dict.fromkeys(["pytest", *modules])) if modules else ()


def _sources_in_order(script: Script) -> Iterator[bytes]:
    """Yield the code that pytest runs for a file: the __init__.py and conftest.py of each folder above it, then it."""
    layout = script.package_layout
    for folder in reversed(PurePosixPath(script.location.file).parents) if script.location else ():
        names = (str(folder / name) for name in ("__init__.py", "conftest.py"))
        yield from (
            script.files[name] for name in names if name in script.files and not (layout and name in layout.helpers)
        )
    yield script.text.encode()


@lru_cache(maxsize=64)
def _leading_imports(source: bytes) -> tuple[str | None, ...]:
    """Return the modules that a file imports as it loads. None marks the first thing that may affect later imports."""
    found: list[str | None] = []
    body = parse_leniently(source).body
    for statement in body:
        if isinstance(statement, _DEFINITIONS):
            continue
        if not isinstance(statement, ast.Import | ast.ImportFrom) and may_affect_imports(statement):
            return (*found, None)
        for each in statement.body if isinstance(statement, ast.Try) else [statement]:
            if isinstance(each, ast.Import):
                found += [alias.name for alias in each.names]
            elif isinstance(each, ast.ImportFrom):
                found += [f"{'.' * each.level}{each.module or ''}.{alias.name}" for alias in each.names]
    hooks = (each for each in body if isinstance(each, ast.FunctionDef) and each.name.startswith("pytest_"))
    return (*found, None) if any(map(may_affect_imports, hooks)) or b"pytest_plugins" in source else tuple(found)


def _is_local_with_effects(module: str, script: Script) -> bool:
    """Whether an import may run one of the tests' own modules that affects later imports."""
    names = set(module.split("."))
    layout = script.package_layout
    if layout and module.partition(".")[0] in layout.top_modules:
        return False  # the package itself is imported first
    paths = ((PurePosixPath(name), data) for name, data in script.files.items() if name.endswith(".py"))
    return any(
        None in _leading_imports(data)
        for path, data in paths
        if (path.parent.name if path.stem == "__init__" else path.stem) in names
    )


def _large_parts(module: str, profiles: Profiles) -> list[str]:
    """Return the package that an import loads and the parts of it that a profile knows, as `ray` and `ray.data`."""
    parts = module.split(".")
    below = (".".join(parts[:length]) for length in range(2, len(parts) + 1))
    return [parts[0], *(name for name in below if name in profiles.imports)]


def _provider(module: str, profiles: Profiles) -> str:
    known = profiles.requirement_for_module(module)
    return profiles.package_name(requirement_name(known) if known else module.partition(".")[0])
