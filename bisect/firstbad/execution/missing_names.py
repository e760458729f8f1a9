"""Looks in installed source files for the reason behind a missing attribute or name."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from firstbad.model.outcome import SCRIPT, Signature
from firstbad.model.python import STDLIB_MODULES, parse_leniently

_ON_NONE = re.compile(r"'NoneType' object (?:has no attribute '(\w+)'|is not callable)|name '(\w+)' is not defined")
_ASSERTED = re.compile(r"\bassert (\w+) is not None")


def defines_missing_attribute(failure: Signature | None, sources: Iterable[Path]) -> bool:
    """Whether the script failed on a missing attribute that one of the `sources` files does define."""
    if not failure or not failure.frames or failure.frames[-1].file != SCRIPT:
        return False
    missing = re.match(r"'(?!NoneType)\w+' object has no attribute '(\w+)'", failure.message)
    if not missing:
        return False
    definition = re.compile(rf"\bdef {missing[1]}\(|\bself\.{missing[1]}(?::[^=\n]+)? ?=[^=]".encode())
    return any(definition.search(path.read_bytes()) for path in sources if path.is_file())


def may_lack_optional_module(failure: Signature | None, log: str) -> bool:
    """Whether a package failed on a name that is None or undefined, as it does after an optional import fails."""
    if not failure or not failure.frames or failure.frames[-1].file.startswith("<"):
        return False
    return bool(_ASSERTED.search(log) if failure.type == "AssertionError" else _ON_NONE.match(failure.message))


def missing_optional_modules(failure: Signature | None, log: str, site_packages: Path) -> list[str]:
    """Return the uninstalled modules that the failing line uses, and that its package imports inside a `try`."""
    if not failure or not may_lack_optional_module(failure, log):
        return []
    file, number = Path(failure.frames[-1].file), failure.frames[-1].line
    # The script can forge a frame, so its path is not trusted.
    if file.is_absolute() or ".." in file.parts or not (site_packages / file).is_file():
        return []
    lines = (site_packages / file).read_text("utf-8", "replace").split("\n")
    names = _possibly_unset_names(failure.message, "".join(lines[number - 1 : number]))
    package = site_packages / file.parts[0]
    paths = sorted(package.rglob("*.py")) if package.is_dir() else [package]
    modules = (module for path in paths for module in _modules_imported_in_try(path, names)) if names else ()
    is_absent = {
        module: not any(site_packages.glob(f"{module}*")) for module in modules if module not in STDLIB_MODULES
    }
    return [module for module in is_absent if is_absent[module]]


def _possibly_unset_names(message: str, line: str) -> set[str]:
    """Return the names on the failing line that could have been None or undefined."""
    found = _ON_NONE.match(message)
    if not found:
        return set(_ASSERTED.findall(line))
    attribute, undefined = found.groups()
    if undefined:
        return {undefined}
    use = rf"\.{attribute}\b" if attribute else r"\("
    return set(re.findall(rf"(?<![\w.])([A-Za-z_]\w*){use}", line))


def _modules_imported_in_try(path: Path, names: set[str]) -> Iterator[str]:
    """Yield the top-level modules that the file imports inside a `try`, under one of `names`."""
    source = path.read_bytes()
    if not re.search(rf"(?m)^[ \t]+(?:from \S+ )?import .*\b(?:{'|'.join(names)})\b".encode(), source):
        return
    guards = (node for node in ast.walk(parse_leniently(source)) if isinstance(node, ast.Try))
    for statement in (statement for guard in guards for statement in guard.body):
        if isinstance(statement, ast.Import):
            tops = ((alias.asname, alias.name.partition(".")[0]) for alias in statement.names)
            yield from (top for alias, top in tops if (alias or top) in names)
        elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            bound = {alias.asname or alias.name for alias in statement.names}
            yield from [statement.module.partition(".")[0]] if bound & names else []
