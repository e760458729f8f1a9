"""Checks that the files of an environment are undamaged.

Installed files are hard links into uv's cache, so damage to one would reach every later environment. A new environment
is checked against the RECORD files of its wheels, and a reused one against its files' sizes and times.
"""

import base64
import csv
import hashlib
import os
import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from pathlib import Path

from packaging.utils import canonicalize_name

from firstbad.cache.files import walk
from firstbad.cache.store import Store
from firstbad.model.record import digest

# Two threads that each make thousands of short system calls mostly wait for each other to release the GIL.
_one_listing = threading.Lock()


def _metadata_folders(site_packages: Path) -> Iterator[tuple[str, str, Path]]:
    for folder in site_packages.glob("*-info"):
        if found := re.fullmatch(r"(.+?)-(\d[^-]*)(?:-py[\d.]+)?\.(?:dist|egg)-info", folder.name):
            yield canonicalize_name(found[1]), found[2], folder


def installed_versions(site_packages: Path) -> dict[str, str]:
    return {name: version for name, version, _ in _metadata_folders(site_packages)}


def recorded_files(site_packages: Path, only: Set[str] | None = None) -> dict[str, dict[str, str]]:
    """Map each installed distribution, or `only` these, to its files, as {path in site-packages: hash in RECORD}."""
    folders = _metadata_folders(site_packages)
    return {name: _read_record(folder) for name, _, folder in folders if only is None or name in only}


def _read_record(folder: Path) -> dict[str, str]:
    try:
        rows = list(csv.reader((folder / "RECORD").read_text("utf-8", "replace").splitlines()))
    except OSError:
        return {}
    except csv.Error:
        rows = []
    hashes = {row[0]: row[1] for row in rows if len(row) == 3 and row[1].startswith("sha256=")}
    files = {name: hashed for name, hashed in hashes.items() if not name.startswith(("..", "/", folder.name))}
    # Installers write the folder's other files. METADATA is checked even if unlisted, to detect a truncated RECORD.
    metadata = [f"{folder.name}/{name}" for name in ("METADATA", "entry_points.txt") if (folder / name).exists()]
    return files | {name: hashes.get(name, "") for name in metadata}


def _stat_files(site_packages: Path, names: Iterable[str]) -> dict[str, os.stat_result]:
    """Return the stat of each of these files that exists."""
    found, folder = {}, str(site_packages)
    for name in names:
        try:
            found[name] = os.stat(f"{folder}/{name}")
        except OSError:
            continue
    return found


def _has_hash(path: Path, recorded: str) -> bool:
    try:
        with open(path, "rb") as file:
            actual = hashlib.file_digest(file, "sha256")
    except OSError:
        return False
    encodings = base64.urlsafe_b64encode(actual.digest()).decode().rstrip("="), actual.hexdigest()
    return recorded.removeprefix("sha256=").rstrip("=") in encodings


class FileListing:
    """The path, size and modification time of every file in a folder."""

    def __init__(self, folder: Path) -> None:
        with _one_listing:
            self._lines = {_describe(path, status) for path, status in walk(folder)}

    def add(self, paths: Iterable[str]) -> None:
        """Add those of these new files that exist. That is much quicker than listing a large folder again."""
        self._lines.update(_describe(path, os.lstat(path)) for path in paths if os.path.lexists(path))

    def fingerprint(self) -> str:
        return hashlib.sha256(os.fsencode("\n".join(sorted(self._lines)))).hexdigest()


def _describe(path: str, status: os.stat_result) -> str:
    return f"{path} {status.st_size} {status.st_mtime_ns}"


class Auditor:
    """Compares installed files with their RECORD. Environments share most files, so it reads each of them only once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._sound: set[int] = set()  # the identities of files that are known to be undamaged

    def trust(self, folder: Path) -> None:
        """Take the files in `folder` as undamaged, since their download has just been checked."""
        self._sound.update(_identity(status) for _, status in walk(folder))

    def audit(
        self, site_packages: Path, trusted_since: float, left_out: Set[str] = frozenset()
    ) -> tuple[dict[str, int], list[str]]:
        """Return the size of each distribution by its fingerprint, and the names of those that are damaged.

        Files unpacked after `trusted_since` are not read, since they came from a download that was just checked.
        """
        installed = recorded_files(site_packages)
        owners = Counter(path for files in installed.values() for path in files)
        shared = {path for path, count in owners.items() if count > 1}  # such a file can match only one of its hashes
        sizes, damaged = {}, []
        for name, files in installed.items():
            wanted = files.keys() - shared - left_out
            stats = _stat_files(site_packages, wanted)
            identities = {path: _identity(status) for path, status in stats.items()}
            key = digest(name, sum(identities.values()), len(stats), len(wanted))  # a write to any file changes it
            sizes[key] = sum(status.st_size for status in stats.values())
            if not self._store.get("verified", key, bool):
                older = (path for path, status in stats.items() if status.st_mtime < trusted_since)
                unknown = (path for path in older if identities[path] not in self._sound)
                if len(stats) < len(wanted) or not all(
                    _has_hash(site_packages / each, files[each]) for each in unknown
                ):
                    damaged.append(name)
                    continue
                self._store.put("verified", key, True)
            self._sound.update(identities.values())
        return sizes, damaged


def _identity(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_size, status.st_mtime_ns))
