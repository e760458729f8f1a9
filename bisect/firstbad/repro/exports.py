"""A package's public names, read from its files. Nothing is imported."""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import cache

from firstbad.model.python import parse_leniently

Exports = dict[str, list[str]]  # each module, with the names that it offers

# Parsing every module of a large package takes half a minute, so only the `__init__.py` files are.
_DEFINITION = re.compile(r"(?m)^(?:(?:def|class) +([A-Za-z]\w*)|([A-Za-z]\w*) *=(?!=))")
_NOT_PUBLIC = re.compile(r"(?:^|\.)(?:_|tests?\b|test_|conftest|examples?\b|externals?\b|vendor|benchmarks?\b)")


def module_of(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def exports_of(sources: Mapping[str, str]) -> Exports:
    """`sources` are by their paths as installed."""
    paths = {module_of(path): path for path in sources}
    visiting: set[str] = set()

    @cache
    def offered(module: str) -> frozenset[str]:
        if module not in paths or module in visiting:
            return frozenset()
        text = sources[paths[module]]
        names = {function or variable for function, variable in _DEFINITION.findall(text)}
        if paths[module].endswith("__init__.py"):
            visiting.add(module)
            for origin, name in _imported(text, module):
                names |= offered(origin) if name == "*" else {name}
            visiting.remove(module)
        return frozenset(name for name in names if not name.startswith("_"))

    return {module: sorted(offered(module)) for module in sorted(paths) if not _NOT_PUBLIC.search(module)}


def _imported(text: str, package: str) -> Iterator[tuple[str, str]]:
    """What an `__init__.py` takes from its own distribution, and from where."""
    parts = package.split(".")
    for node in ast.walk(parse_leniently(text)):
        if isinstance(node, ast.ImportFrom):
            base = parts[: len(parts) + 1 - node.level] if node.level else []
            origin = ".".join([*base, *filter(None, [node.module])])
            if origin.partition(".")[0] == parts[0]:
                yield from ((origin, alias.asname or alias.name) for alias in node.names)
