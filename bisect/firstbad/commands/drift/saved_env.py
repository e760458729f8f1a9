"""Reads a saved environment: pip's freeze or list, a requirements file, a lock or environment.yml."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from firstbad.commands.drift.saved_entries import Entries, read_conda
from firstbad.commands.drift.saved_locks import read_lock
from firstbad.model.errors import InputError
from firstbad.model.indexes import DeclaredSources, Index
from firstbad.model.redaction import redact
from firstbad.repro.uv_settings import as_url, single_file_index
from firstbad.textfiles import read_text

_SIZE_LIMIT = 20 * 2**20
_MOST_FILES = 100

_LOCK = re.compile(r"^[ \t]*+(?:\[\[ ?packages? ?\]\]|(?:lock-version|requires-python) *=)", re.M)
_CONDA = re.compile(r"^dependencies *:", re.M)
_PYTHON = re.compile(r"(?:pip-compile with python|^using python|^#.*--python(?:-version)?)[ =](\d\.\d+)", re.I)
_TERMINAL_NOISE = re.compile(
    r"-+(?: +-+)+$|\[notice\]|(?:WARNING|DEPRECATION|Note): |You (?:are using|should consider) |Using Python "
    r"|(?:.{0,200}[$>%] |!)?(?:\S+ -m |uv )?pip3? (?:freeze|list)\b|```"
)
_ROW = re.compile(r"([\w.-]+)\s+\(?(\d[\w.!+-]*)\)?(?:\s+([/~.].*|[A-Za-z]:\\.*))?")
_INCLUDE = re.compile(r"(?:-r|--requirement\b)[\s=]*(.+)")
_INDEX = re.compile(r"(?:-i|--(?:extra-)?index-url)[\s=]+([^\s$]+)")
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


@dataclass(frozen=True)
class SavedEnvironment:
    requirements: list[str]
    """PEP 508 strings with canonical names. Markers are kept, for the resolver to evaluate."""
    python: str | None
    """The minor version, if the file states exactly one."""
    notes: list[str]
    limits: tuple[str, ...] = ()
    """Version limits that apply only if something else requires the package."""
    sources: DeclaredSources = field(default=DeclaredSources(), compare=False)


def read(path: Path) -> SavedEnvironment:
    """Read the environment saved at `path`. Its format is recognised from its content."""
    text = read_text(path, "saved environment", _SIZE_LIMIT)
    found = Entries()
    if _LOCK.search(text):
        read_lock(path, text, found)
    elif _CONDA.search(text):
        for_pip = read_conda(path, text, found)
        _read_pip_lines(path, "\n".join(for_pip), found, ", `pip`")
    else:
        _read_pip_lines(path, text, found)
    if not found.requirements and not found.limits:
        raise InputError(
            " ".join([f"{path} names no package that an index could supply.", *found.notes[:3]]),
            "Save the environment with `pip list --format=freeze`.",
        )
    # pip may have installed another version over conda's.
    limits = tuple(each for each in found.limits if canonicalize_name(Requirement(each).name) not in found.pins)
    sources = DeclaredSources(str(path), tuple(found.indexes), pins=found.sources)
    return SavedEnvironment(list(found.requirements.values()), found.python, found.notes, limits, sources)


def _read_pip_lines(path: Path, text: str, found: Entries, section: str = "") -> None:
    """Read a requirements file, or the output of `pip freeze` or `pip list`, into `found`."""
    found.files.add(path.resolve())
    has_editables = False
    for number, raw in _logical_lines(text):
        where = f"{path}{section}, line {number}"
        if stated := _PYTHON.search(raw[:500]):
            found.python = stated[1]
        line = re.sub(r"(?:^|\s)#.*|\s--(?:hash|config-settings|\w+-option)[= ].*", "", raw).strip()
        if re.match(r"Package\s+Version\b", line, re.I):
            has_editables = "editable" in line.lower()
        elif include := _INCLUDE.match(line):
            _include(path, include[1].strip("\"'"), where, found)
        elif line and not _TERMINAL_NOISE.match(line):
            try:
                _read_line(line, where, found, has_editables, path.parent)
            except (ValueError, RecursionError):
                # Quote the line only if it cannot hold a password.
                shown = f": {line!r}" if re.fullmatch(r"(?!-)[\w .,=<>~!*\[\]-]{1,80}", line) else ""
                raise InputError(
                    f"{where} is not a requirement{shown}.", "Write it as name==version, or remove it."
                ) from None


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, joining backslash continuations and dropping invisible characters."""
    parts: list[str] = []
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        line = raw.replace("\xa0", " ").replace("\ufeff", "").replace("\u200b", "").rstrip()
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\") or line.lstrip().startswith("#"):
            yield number - len(parts) + 1, " ".join("".join(parts).split())
            parts = []


def _include(parent: Path, name: str, where: str, found: Entries) -> None:
    """Read the file that a `-r NAME` line of `parent` refers to."""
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
        _read_pip_lines(path, text, found)


def _read_line(line: str, where: str, found: Entries, has_editables: bool, folder: Path) -> None:
    """Add the package or index that one line names, or note why the line is left out."""
    if _EDITABLE.match(line):
        egg = re.search(r"#egg=([\w.-]+)", line)
        found.leave_out(where, f"{egg[1]}, an editable install" if egg else "an editable install")
    elif index := _INDEX.fullmatch(line):
        found.indexes.append(Index(as_url(index[1].strip("\"'"), where, folder)))
    elif option := _OPTION.match(line):
        found.leave_out(where, f"the option {option[0]}")
    elif row := _ROW.fullmatch(line):
        if row[3] and (has_editables or "-packages" not in row[3]):
            found.leave_out(where, f"{row[1]}, an editable install")
        else:
            found.add(f"{row[1]}=={row[2]}", where)
    elif location := _LOCATION.fullmatch(line):
        _read_location(location, where, found, folder)
    else:
        found.add(line, where)


def _read_location(location: re.Match[str], where: str, found: Entries, folder: Path) -> None:
    """Add a package that is given by a URL or a path, taking its version from the file's name."""
    file = unquote(re.split(r"[/\\]", re.split(r"[#?]", location["url"])[0])[-1]).strip()
    try:
        name, version = parse_wheel_filename(file)[:2] if file.endswith(".whl") else parse_sdist_filename(file)
    except ValueError:
        found.leave_out(where, f"{location['name'] or 'a package'}, whose address gives no version")
        if location["name"] and location["url"].startswith(("git+", "http")):
            found.sources[canonicalize_name(location["name"])] = Index(redact(location["url"]), "none")
        return
    if name != canonicalize_name(location["name"] or name):
        found.leave_out(where, f"{location['name']}, whose address names another package")
        return
    marker = f"; {location['marker']}" if location["marker"] else ""
    found.add(f"{name}{location['extras'] or ''}=={version}{marker}", where)
    url = as_url(location["url"].strip(), where, folder)
    if url.startswith("http") or os.path.isfile(unquote(urlsplit(url).path)):
        found.sources[name] = single_file_index(url)
    else:  # conda's own packages name the folder in which they were built
        found.notes.append(f"{where}: took {name}=={version} from the file's name; the index will supply it.")
