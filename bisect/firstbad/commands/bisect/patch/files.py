"""Reads the files of the package under test from the environments that runs used."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from firstbad.engine.request import Request
from firstbad.envs.integrity import recorded_files
from firstbad.model.run import Run
from firstbad.patching.changes import Sources
from firstbad.patching.moved_folder import MovedFolder, find_moved_folder

# Data files that can hold a bug as well as code can: templates, grammars and default settings.
_DATA = (
    "",
    ".cfg",
    ".csv",
    ".html",
    ".ini",
    ".j2",
    ".jinja",
    ".json",
    ".lark",
    ".toml",
    ".txt",
    ".xml",
    ".yaml",
    ".yml",
)
_LARGEST_DATA = 2**19  # bytes
_COMPILED = re.compile(r"\.so(\.\d+)*$")


class Differences(NamedTuple):
    sources: Sources
    compiled: list[str]  # the libraries and extension modules that differ
    moved: MovedFolder


def read_differences(request: Request, bad: Run, good: Run) -> Differences:
    """Compare the package's files in the environments of two runs."""
    with (
        request.use_environment(bad.spec, bad.resolved_lock) as ours,
        request.use_environment(good.spec, good.resolved_lock) as theirs,
    ):
        folders = ours.site_packages, theirs.site_packages
        hashes = [_package_files(request, bad, folder) for folder in folders]
        differing = sorted(file for file in hashes[0] | hashes[1] if hashes[0].get(file) != hashes[1].get(file))
        sources = {}
        for file in filter(_may_be_patched, differing):
            old, new = (_read_text(folder / file) for folder in folders)
            if (old is not None) == (folders[0] / file).exists() and (new is not None) == (file in hashes[1]):
                sources[file] = old, new
    moved = find_moved_folder(sources)
    return Differences(moved.pair(sources, None), list(filter(_COMPILED.search, differing)), moved)


def read_installed(request: Request, run: Run, files: Iterable[str]) -> dict[str, str | None]:
    """Return the text of these files in a run's site-packages, or None for one that is not there."""
    with request.use_environment(run.spec, run.resolved_lock) as environment:
        return {file: _read_text(environment.site_packages / file) for file in files}


def read_metadata(request: Request, run: Run) -> str:
    """Return the METADATA file of the package under test."""
    with request.use_environment(run.spec, run.resolved_lock) as environment:
        files = _package_files(request, run, environment.site_packages)
        # A package may bundle others, with their own metadata, in its folders.
        paths = (environment.site_packages / file for file in files if re.fullmatch(r"[^/]+-info/METADATA", file))
        return next((path.read_text("utf-8", "replace") for path in paths), "")


def _package_files(request: Request, run: Run, site_packages: Path) -> dict[str, str]:
    installed = recorded_files(site_packages)
    names = sorted(request.profiles.get(run.build.package).distributions & set(installed))
    return {file: checksum for name in names for file, checksum in installed[name].items()}


def _may_be_patched(file: str) -> bool:
    """Whether this is source or data, under a name that is safe to write into a diff."""
    is_plain = re.fullmatch(r"[\w.+/-]+", file) and ".." not in file and "-info/" not in file
    return bool(is_plain) and PurePosixPath(file).suffix in (".py", *_DATA)


def _read_text(path: Path) -> str | None:
    """Return a file's text with its own line ends, or None if it is missing or is not text."""
    try:
        size = path.stat().st_size
        if path.suffix != ".py" and not 0 < size <= _LARGEST_DATA:
            return None
        # An empty file may stand for a part that was left out, and opening that counts as using the part.
        return path.read_bytes().decode() if size else ""
    except (OSError, UnicodeDecodeError):
        return None
