"""Reads uv.lock, poetry.lock and pylock.toml."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad.commands.drift.saved_entries import Entries, only_minor
from firstbad.model.errors import InputError
from firstbad.model.indexes import Index
from firstbad.model.redaction import redact
from firstbad.repro.uv_settings import as_url, single_file_index

_MOST_ROUTES = 32

_Table = dict[str, Any]
_Routes = set[frozenset[str]]
"""The ways in which a package comes to be installed, each a set of markers that must all hold."""


def read_lock(path: Path, text: str, found: Entries) -> None:
    remedy = "Write the lock again, or save the environment with `pip freeze`."
    try:
        lock = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at (line \d+)", str(error))
        raise InputError(f"{path}, {place[1] if place else 'at its end'}, is not valid TOML.", remedy) from None
    where = str(path)
    try:
        lines = _name_lines(text)
        python, packages = _python_and_packages(lock, where, remedy)
        found.python = only_minor(python)
        for package, marker in packages:
            name = canonicalize_name(package["name"], validate=True)
            where = f"{path}, line {lines[name].pop(0)}" if lines.get(name) else str(path)
            if source := _package_source(package, path):
                found.sources[name] = source
            if source and source.kind == "none":
                found.leave_out(where, f"{name}, which comes from {source.url}")
            elif "version" not in package:
                found.leave_out(where, f"{name}, which has no version")
            elif package.get("optional"):  # it belongs to an extra, which may not have been installed
                found.limits.append(str(Requirement(f"{name}=={package['version']}")))
            else:
                found.add(f"{name}=={package['version']}" + (f"; {marker}" if marker else ""), where)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        lacks = isinstance(error, KeyError) and re.fullmatch(r"'[\w.-]+'", str(error))
        fault = f"has no entry for {error}" if lacks else "has an invalid value"
        raise InputError(f"{where}: the lock {fault}.", remedy) from None


def _name_lines(text: str) -> dict[str, list[int]]:
    """Return the line numbers of each package's entries, since tomllib does not report them."""
    lines: dict[str, list[int]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if match := re.match(r"""\s*name\s*=\s*["']([\w.-]+)["']""", line):
            lines.setdefault(canonicalize_name(match[1]), []).append(number)
    return lines


def _python_and_packages(lock: _Table, where: str, remedy: str) -> tuple[str, Iterator[tuple[_Table, str]]]:
    """Return the lock's requires-python, and each of its packages with its environment marker."""
    if "content-hash" in lock.get("metadata", ()):
        python = re.sub(
            r"^~(?=3\.\d+$)(.*)|^(3\.\d+\.[\d*]+)$", _as_specifier, lock["metadata"].get("python-versions", "")
        )
        is_specifier = re.fullmatch(r"[<>=!~]=?[\d.*,<>=! ]+", python) and "=" in python
        return python if is_specifier else "", _poetry_packages(lock)
    is_uv = "lock-version" not in lock
    if str(lock.get("version" if is_uv else "lock-version")).partition(".")[0] != "1":
        raise InputError(f"{where} is TOML, but not version 1 of uv.lock or pylock.toml, nor a poetry.lock.", remedy)
    return lock.get("requires-python", ""), _uv_packages(lock) if is_uv else _pylock_packages(lock)


def _as_specifier(poetry: re.Match[str]) -> str:
    """Convert Poetry's `~3.10` or `3.10.4` to a standard version specifier."""
    return f"=={poetry[1]}.*" if poetry[1] else f"=={poetry[2]}"


def _package_source(package: _Table, lock: Path) -> Index | None:
    """Return where a locked package comes from, or None for PyPI, which the user may reach through a mirror."""
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    fields = {**package, **package.get("archive", {}), **package.get("source", {})}
    if "type" in fields:  # translate Poetry's keys to uv's
        fields = {{"legacy": "registry", "file": "path"}.get(fields["type"], fields["type"]): fields["url"]}
    if fields.keys() & {"editable", "virtual", "directory"}:
        return Index("a folder", "none")
    if fields.keys() & {"git", "vcs"}:
        return Index(redact(fields.get("git", "a repository")), "none")
    if file := fields.get("url") or fields.get("path"):
        return single_file_index(as_url(file, str(lock), lock.parent))
    registry = fields.get("registry") or fields.get("index")
    if not registry or registry.rstrip("/") == PYPI_SIMPLE_ENDPOINT.rstrip("/"):
        return None
    return Index(as_url(registry, str(lock), lock.parent), "simple" if "://" in registry else "flat")


def _poetry_packages(lock: _Table) -> Iterator[tuple[_Table, str]]:
    """Yield each package of a poetry.lock with its environment marker.

    Before lock version 2.1, a package's markers are recorded only in the packages that depend on it.
    """
    needed_on = defaultdict(list)
    for package in lock.get("package", []):
        for name, needs in package.get("dependencies", {}).items():
            for need in needs if isinstance(needs, list) else [needs]:
                needed_on[canonicalize_name(name)].append(need.get("markers", "") if isinstance(need, dict) else "")
    for package in lock.get("package", []):
        stated = package.get("markers", "")
        markers = list(stated.values()) if isinstance(stated, dict) else [stated]
        if "groups" not in package:
            markers = needed_on[canonicalize_name(package["name"])]
        elif isinstance(stated, dict) and set(package["groups"]) - set(stated):
            markers = []
        is_everywhere = not all(markers) or any("extra" in each for each in markers)
        yield package, "" if is_everywhere else _join("or", markers)


def _pylock_packages(lock: _Table) -> Iterator[tuple[_Table, str]]:
    groups = lock.get("default-groups", [])

    # The resolver does not know the marker variables `extras` and `dependency_groups`, so assume a default install.
    def evaluate(match: re.Match[str]) -> str:
        holds = (match[3] == "dependency_groups" and match[1] in groups) != bool(match[2])
        return 'python_version >= "0"' if holds else 'python_version < "0"'

    pattern = r"""["']([\w.-]+)["'] +(not +)?in +(extras|dependency_groups)"""
    for package in lock.get("packages", []):
        yield package, re.sub(pattern, evaluate, package.get("marker", ""))


def _uv_packages(lock: _Table) -> Iterator[tuple[_Table, str]]:
    """Yield each package that a uv.lock would install, with the marker under which it would."""
    packages: list[_Table] = lock.get("package", [])
    by_name: dict[str, list[int]] = {}
    for index, package in enumerate(packages):
        by_name.setdefault(package["name"], []).append(index)
    routes = _uv_routes(packages, by_name, everything="conflicts" not in lock)
    for index, package in enumerate(packages):
        if ways := routes.get((index, "")):
            forks = package.get("resolution-markers", []) if len(by_name[package["name"]]) > 1 else []
            reached = _join("or", sorted(_join("and", sorted(way)) for way in ways)) if all(ways) else ""
            yield package, _join("and", [_join("or", forks), reached])


def _join(operator: str, markers: list[str]) -> str:
    """Combine environment markers with `and` or `or`, dropping empty and repeated ones."""
    parts = list(dict.fromkeys(str(Marker(marker)) for marker in markers if marker))
    return f" {operator} ".join(f"({part})" if len(parts) > 1 and " or " in part else part for part in parts)


def _uv_routes(
    packages: list[_Table], by_name: dict[str, list[int]], everything: bool
) -> dict[tuple[int, str], _Routes]:
    """Walk the dependency graph, and return the markers under which each (package index, extra) is reached.

    With `everything`, follow all of the project's extras and groups. Without it, as where they conflict, follow only
    the `dev` group.
    """

    def edges(package: _Table, extra: str) -> list[_Table]:
        if extra:
            return list(package.get("optional-dependencies", {}).get(extra, []))
        groups = package.get("dev-dependencies", {}).items()
        kept = [edge for name, group in groups if everything or name == "dev" for edge in group]
        return [*package.get("dependencies", []), *kept]

    kinds = ("optional-dependencies", "dev-dependencies")
    lists = [each for p in packages for kind in kinds for each in p.get(kind, {}).values()]
    wanted = {edge["name"] for each in lists + [p.get("dependencies", []) for p in packages] for edge in each}
    queue: list[tuple[int, str, frozenset[str]]] = [
        (index, extra, frozenset())
        for index, package in enumerate(packages)
        if package["name"] not in wanted or {"editable", "virtual"} & {*package.get("source", ())}
        for extra in ["", *(package.get("optional-dependencies", ()) if everything else ())]
    ]
    routes: dict[tuple[int, str], _Routes] = {}
    for index, extra, route in queue:
        known = routes.get((index, extra), set())
        if any(other <= route for other in known):
            continue
        # The number of routes can explode. Past the limit, drop the markers: at worst an extra package is installed.
        route = route if len(known) < _MOST_ROUTES else frozenset()
        routes[index, extra] = {other for other in known if not route <= other} | {route}
        for edge in edges(packages[index], extra):
            onward = route | {edge["marker"]} if "marker" in edge else route
            for target in by_name[edge["name"]]:
                if all(edge[key] == packages[target].get(key) for key in ("version", "source") if key in edge):
                    queue += [(target, name, onward) for name in ["", *edge.get("extra", [])]]
    return routes
