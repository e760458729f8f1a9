"""Finds a package's public names by reading its files, without importing it."""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import cache

from firstbad.model.python import parse_leniently

Exports = dict[str, list[str]]  # the public names of each module

# Parsing every module of a large package takes half a minute, so only `__init__.py` files are parsed.
_DEFINITION = re.compile(r"(?m)^(?:(?:def|class) +([A-Za-z]\w*)|([A-Za-z]\w*) *=(?!=))")
_NOT_PUBLIC = re.compile(r"(?:^|\.)(?:_|tests?\b|test_|conftest|examples?\b|externals?\b|vendor|benchmarks?\b)")


def module_for_path(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def find_exports(sources: Mapping[str, str]) -> Exports:
    """Return the public names of each public module. `sources` maps each installed path to its text."""
    paths = {module_for_path(path): path for path in sources}
    visiting: set[str] = set()

    @cache
    def public_names(module: str) -> frozenset[str]:
        if module not in paths or module in visiting:
            return frozenset()
        text = sources[paths[module]]
        names = {function or variable for function, variable in _DEFINITION.findall(text)}
        if paths[module].endswith("__init__.py"):
            visiting.add(module)
            for origin, name in _imports_from_own_package(text, module):
                names |= public_names(origin) if name == "*" else {name}
            visiting.remove(module)
        return frozenset(name for name in names if not name.startswith("_"))

    return {module: sorted(public_names(module)) for module in sorted(paths) if not _NOT_PUBLIC.search(module)}


def _imports_from_own_package(text: str, package: str) -> Iterator[tuple[str, str]]:
    """Yield (module, name) for each name that an `__init__.py` imports from its own top-level package."""
    parts = package.split(".")
    for node in ast.walk(parse_leniently(text)):
        if isinstance(node, ast.ImportFrom):
            base = parts[: len(parts) + 1 - node.level] if node.level else []
            origin = ".".join([*base, *filter(None, [node.module])])
            if origin.partition(".")[0] == parts[0]:
                yield from ((origin, alias.asname or alias.name) for alias in node.names)
