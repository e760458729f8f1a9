"""Checks that the files of an environment are undamaged.

Installed files are hard links into uv's cache, so damage to one would reach every later environment. A new environment
is checked against the RECORD files of its wheels, and a reused one against its files' sizes and times.
"""

import base64
import csv
import hashlib
import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from firstbad.cache.files import walk
from firstbad.cache.store import Store
from firstbad.model.record import digest


@dataclass(frozen=True)
class _FileStats:
    """Summarises the files of one installed distribution, without reading them."""

    fingerprint: str  # a hash that changes when any of the files is written to
    size: int
    oldest: float  # the earliest modification time


def _metadata_folders(site_packages: Path) -> Iterator[tuple[str, str, Path]]:
    for folder in site_packages.glob("*-info"):
        if found := re.fullmatch(r"(.+?)-(\d[^-]*)(?:-py[\d.]+)?\.(?:dist|egg)-info", folder.name):
            yield canonicalize_name(found[1]), found[2], folder


def installed_versions(site_packages: Path) -> dict[str, str]:
    return {name: version for name, version, _ in _metadata_folders(site_packages)}


def recorded_files(site_packages: Path) -> dict[str, dict[str, str]]:
    """Map each installed distribution to its files, as {path in site-packages: hash in RECORD}."""
    return {name: _read_record(folder) for name, _, folder in _metadata_folders(site_packages)}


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


def _stat_files(site_packages: Path, files: dict[str, str], shared: set[str]) -> _FileStats:
    lines, size, oldest = [], 0, math.inf
    for name in files.keys() - shared:
        try:
            status = os.stat(f"{site_packages}/{name}")
        except OSError:
            oldest = 0
            continue
        lines.append(f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ino}")
        size, oldest = size + status.st_size, min(oldest, status.st_mtime)
    return _FileStats(digest(sorted(lines), len(files)), size, oldest)


def _matches_record(site_packages: Path, files: dict[str, str], shared: set[str]) -> bool:
    for name, recorded in files.items():
        if name in shared:
            continue
        try:
            with open(f"{site_packages}/{name}", "rb") as file:
                actual = hashlib.file_digest(file, "sha256")
        except OSError:
            return False
        encodings = base64.urlsafe_b64encode(actual.digest()).decode().rstrip("="), actual.hexdigest()
        if recorded.removeprefix("sha256=").rstrip("=") not in encodings:
            return False
    return True


def fingerprint(folder: Path) -> str:
    """Return a hash of the path, size and modification time of every file in `folder`."""
    lines = sorted(f"{path} {status.st_size} {status.st_mtime_ns}" for path, status in walk(folder))
    return hashlib.sha256(os.fsencode("\n".join(lines))).hexdigest()


def audit(site_packages: Path, store: Store, trusted_since: float) -> tuple[dict[str, int], list[str]]:
    """Return the size of each distribution by its fingerprint, and the names of those that differ from their RECORD.

    Files unpacked after `trusted_since` are not read, since they came from a download whose hash was just checked.
    """
    installed = recorded_files(site_packages)
    owners = Counter(path for files in installed.values() for path in files)
    shared = {path for path, count in owners.items() if count > 1}  # such a file can match only one of its hashes
    sizes, damaged = {}, []
    for name, files in installed.items():
        stats = _stat_files(site_packages, files, shared)
        sizes[stats.fingerprint] = stats.size
        if store.get("verified", stats.fingerprint, bool):
            continue
        if stats.oldest >= trusted_since or _matches_record(site_packages, files, shared):
            store.put("verified", stats.fingerprint, True)
        else:
            damaged.append(name)
    return sizes, damaged
