"""Environments as people save them: pip's freeze and list, requirements files, uv.lock and pylock.toml."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from firstbad.model.errors import InputError
from firstbad.textfiles import read_text

_SIZE_LIMIT = 20 * 2**20
_MOST_FILES = 100
_MOST_ROUTES = 32

_LOCK = re.compile(r"^[ \t]*+(?:\[\[ ?packages? ?\]\]|(?:lock-version|requires-python) *=)", re.M)
_PYTHON = re.compile(r"(?:pip-compile with python|^using python|^#.*--python(?:-version)?)[ =](\d\.\d+)", re.I)
_CHATTER = re.compile(
    r"-+(?: +-+)+$|\[notice\]|(?:WARNING|DEPRECATION|Note): |You (?:are using|should consider) |Using Python "
    r"|(?:.{0,200}[$>%] |!)?(?:\S+ -m |uv )?pip3? (?:freeze|list)\b|```"
)
_ROW = re.compile(r"([\w.-]+)\s+\(?(\d[\w.!+-]*)\)?(?:\s+([/~.].*|[A-Za-z]:\\.*))?")
_INCLUDE = re.compile(r"(?:-r|--requirement\b)[\s=]*(.+)")
_EDITABLE = re.compile(r"-e|--editable\b")
_OPTION = re.compile(
    r"-[icf]|--(?:(?:extra-)?index-url|constraint|find-links|no-index|trusted-host|(?:no|only|prefer)-binary"
    r"|pre|require-hashes|use-feature)\b"
)
_LOCATION = re.compile(
    r"(?:(?P<name>[\w.-]+)\s*(?P<extras>\[[\w, .-]*\])?\s*@\s*)?"
    r"(?P<url>(?:[\w+]+://|file:|git\+|[./~]|[A-Za-z]:\\|\$\{|\w[\w.-]*+[/\\]|\S+\.(?:whl|zip|tar\.gz)\b).*?)"
    r"(?:(?: ;|; )(?P<marker>.*))?"
)

_Table = dict[str, Any]
_Routes = set[frozenset[str]]
"""The ways in which a package comes to be installed, each a set of markers that must all hold."""


@dataclass(frozen=True)
class SavedEnvironment:
    requirements: list[str]
    """PEP 508 strings with canonical names. Markers are kept, for the resolver to evaluate."""
    python: str | None
    """The minor version, if the file states exactly one."""
    notes: list[str]


def read(path: Path) -> SavedEnvironment:
    """The environment saved at `path`, whose format is told by its content."""
    text = read_text(path, "saved environment", _SIZE_LIMIT)
    found = _Found()
    if _LOCK.search(text):
        _read_lock(path, text, found)
    else:
        _read_list(path, text, found)
    if not found.requirements:
        raise InputError(
            " ".join([f"{path} names no package that an index could supply.", *found.notes[:3]]),
            "Save the environment with `pip list --format=freeze`.",
        )
    return SavedEnvironment(list(found.requirements.values()), found.python, found.notes)


@dataclass
class _Found:
    requirements: dict[Requirement, str] = field(default_factory=dict)
    python: str | None = None
    notes: list[str] = field(default_factory=list)
    files: set[Path] = field(default_factory=set)
    pins: dict[str, dict[str, tuple[SpecifierSet, str]]] = field(default_factory=dict)

    def leave_out(self, where: str, what: str) -> None:
        self.notes.append(f"{where}: left out {what}.")

    def add(self, text: str, where: str) -> None:
        requirement = Requirement(text)
        requirement.name = name = canonicalize_name(requirement.name)
        if requirement.url:
            self.leave_out(where, f"{name}, whose address gives no version")
        elif name == "python":
            self.python = _only_minor(str(requirement.specifier))
        elif name == "pkg-resources":
            self.leave_out(where, "pkg-resources, which old Debian environments list but no index has")
        else:
            if re.fullmatch(r"===?[^*,]+", str(requirement.specifier)):
                self._pin(requirement, where)
            self.requirements.setdefault(requirement, str(requirement))

    def _pin(self, requirement: Requirement, where: str) -> None:
        name, pin, marker = requirement.name, requirement.specifier, str(requirement.marker or "")
        pins = self.pins.setdefault(name, {})
        rivals = [pins[key] for key in (marker, "") if key in pins] if marker else pins.values()
        for other, place in rivals:
            if other != pin:
                raise InputError(
                    f"{where} pins {name}{pin}, but {place} pins {name}{other}.",
                    "Remove one, or give each its own marker.",
                )
        pins.setdefault(marker, (pin, where))
        if "+" in str(pin):
            self.notes.append(f"{where}: {name}{pin} is a local build, which only its own index has.")


def _only_minor(requires_python: str) -> str | None:
    allowed = SpecifierSet(requires_python)
    minors = [f"3.{n}" for n in range(40) if any(f"3.{n}.{patch}" in allowed for patch in range(30))]
    return minors[0] if len(minors) == 1 else None


def _read_list(path: Path, text: str, found: _Found) -> None:
    found.files.add(path.resolve())
    has_editables = False
    for number, raw in _logical_lines(text):
        where = f"{path}, line {number}"
        if stated := _PYTHON.search(raw[:500]):
            found.python = stated[1]
        line = re.sub(r"(?:^|\s)#.*|\s--(?:hash|config-settings|\w+-option)[= ].*", "", raw).strip()
        if re.match(r"Package\s+Version\b", line, re.I):
            has_editables = "editable" in line.lower()
        elif include := _INCLUDE.match(line):
            _include(path, include[1].strip("\"'"), where, found)
        elif line and not _CHATTER.match(line):
            try:
                _read_line(line, where, found, has_editables)
            except (ValueError, RecursionError):
                # Only what cannot hold a password is quoted back.
                shown = f": {line!r}" if re.fullmatch(r"(?!-)[\w .,=<>~!*\[\]-]{1,80}", line) else ""
                raise InputError(
                    f"{where} is not a requirement{shown}.", "Write it as name==version, or remove it."
                ) from None


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    parts: list[str] = []
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        line = raw.replace("\xa0", " ").replace("\ufeff", "").replace("\u200b", "").rstrip()
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\") or line.lstrip().startswith("#"):
            yield number - len(parts) + 1, " ".join("".join(parts).split())
            parts = []


def _include(parent: Path, name: str, where: str, found: _Found) -> None:
    if "://" in name:
        found.leave_out(where, "a requirements file at a web address")
        return
    path = parent.parent / name.replace("\\", "/")
    try:
        text = read_text(path, "requirements file", _SIZE_LIMIT)
    except InputError as error:
        raise InputError(f"{where}: {error.message}", error.hint) from None
    if len(found.files) >= _MOST_FILES:
        raise InputError(f"{where}: more than {_MOST_FILES} files are included.", "Join them into one.")
    if path.resolve() not in found.files:
        _read_list(path, text, found)


def _read_line(line: str, where: str, found: _Found, has_editables: bool) -> None:
    if _EDITABLE.match(line):
        egg = re.search(r"#egg=([\w.-]+)", line)
        found.leave_out(where, f"{egg[1]}, an editable install" if egg else "an editable install")
    elif option := _OPTION.match(line):
        found.leave_out(where, f"the option {option[0]}")
    elif row := _ROW.fullmatch(line):
        if row[3] and (has_editables or "-packages" not in row[3]):
            found.leave_out(where, f"{row[1]}, an editable install")
        else:
            found.add(f"{row[1]}=={row[2]}", where)
    elif location := _LOCATION.fullmatch(line):
        _read_location(location, where, found)
    else:
        found.add(line, where)


def _read_location(location: re.Match[str], where: str, found: _Found) -> None:
    file = unquote(re.split(r"[/\\]", re.split(r"[#?]", location["url"])[0])[-1]).strip()
    try:
        name, version = parse_wheel_filename(file)[:2] if file.endswith(".whl") else parse_sdist_filename(file)
    except ValueError:
        found.leave_out(where, f"{location['name'] or 'a package'}, whose address gives no version")
        return
    if name != canonicalize_name(location["name"] or name):
        found.leave_out(where, f"{location['name']}, whose address names another package")
        return
    marker = f"; {location['marker']}" if location["marker"] else ""
    found.add(f"{name}{location['extras'] or ''}=={version}{marker}", where)
    found.notes.append(f"{where}: took {name}=={version} from the file's name; the index will supply it.")


def _read_lock(path: Path, text: str, found: _Found) -> None:
    remedy = "Write the lock again, or save the environment with `pip freeze`."
    try:
        lock = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at (line \d+)", str(error))
        raise InputError(f"{path}, {place[1] if place else 'at its end'}, is not valid TOML.", remedy) from None
    is_uv = "lock-version" not in lock
    if str(lock.get("version" if is_uv else "lock-version")).partition(".")[0] != "1":
        raise InputError(f"{path} is TOML, but not version 1 of uv.lock or pylock.toml.", remedy)
    where = str(path)
    try:
        found.python = _only_minor(lock.get("requires-python", ""))
        lines = _name_lines(text)
        packages = _uv_packages(lock) if is_uv else _pylock_packages(lock)
        for package, marker in packages:
            name = canonicalize_name(package["name"], validate=True)
            where = f"{path}, line {lines[name].pop(0)}" if lines.get(name) else str(path)
            if reason := _not_from_index(package):
                found.leave_out(where, f"{name}, {reason}")
            else:
                found.add(f"{name}=={package['version']}" + (f"; {marker}" if marker else ""), where)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        lacks = isinstance(error, KeyError) and re.fullmatch(r"'[\w.-]+'", str(error))
        fault = f"has no entry for {error}" if lacks else "has an invalid value"
        raise InputError(f"{where}: the lock {fault}.", remedy) from None


def _name_lines(text: str) -> dict[str, list[int]]:
    """Where each package's entry is, which tomllib does not tell."""
    lines: dict[str, list[int]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if match := re.match(r"""\s*name\s*=\s*["']([\w.-]+)["']""", line):
            lines.setdefault(canonicalize_name(match[1]), []).append(number)
    return lines


def _not_from_index(package: _Table) -> str | None:
    source = {*package.get("source", ()), *package}
    if source & {"editable", "virtual", "directory"}:
        return "the project itself or a local folder"
    if source & {"git", "vcs"}:
        return "which comes from a repository"
    return None if "version" in package else "which has no version"


def _pylock_packages(lock: _Table) -> Iterator[tuple[_Table, str]]:
    groups = lock.get("default-groups", [])

    # Only an installer of locks knows these two variables, so they are settled as for a default install.
    def settle(match: re.Match[str]) -> str:
        holds = (match[3] == "dependency_groups" and match[1] in groups) != bool(match[2])
        return 'python_version >= "0"' if holds else 'python_version < "0"'

    pattern = r"""["']([\w.-]+)["'] +(not +)?in +(extras|dependency_groups)"""
    for package in lock.get("packages", []):
        yield package, re.sub(pattern, settle, package.get("marker", ""))


def _uv_packages(lock: _Table) -> Iterator[tuple[_Table, str]]:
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
    parts = list(dict.fromkeys(str(Marker(marker)) for marker in markers if marker))
    return f" {operator} ".join(f"({part})" if len(parts) > 1 and " or " in part else part for part in parts)


def _uv_routes(
    packages: list[_Table], by_name: dict[str, list[int]], everything: bool
) -> dict[tuple[int, str], _Routes]:
    """The routes to each package and extra. Of conflicting extras and groups, none is followed."""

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
        # Routes can multiply without end. Past the limit, installing a package too many is the lesser harm.
        route = route if len(known) < _MOST_ROUTES else frozenset()
        routes[index, extra] = {other for other in known if not route <= other} | {route}
        for edge in edges(packages[index], extra):
            onward = route | {edge["marker"]} if "marker" in edge else route
            for target in by_name[edge["name"]]:
                if all(edge[key] == packages[target].get(key) for key in ("version", "source") if key in edge):
                    queue += [(target, name, onward) for name in ["", *edge.get("extra", [])]]
    return routes
