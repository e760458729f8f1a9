"""Proves that an environment holds what its lock says.

Installed files are hard links into uv's cache, so damage to one would reach every later environment.
New environments are checked against their wheels' RECORD; kept ones against a seal of sizes and times.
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
class Distribution:
    name: str
    files: dict[str, str]  # a path within site-packages -> its hash, as RECORD has it


@dataclass(frozen=True)
class Stamp:
    mark: str  # stays the same so long as none of a distribution's files is written to
    size: int
    oldest: float  # the earliest time at which one was written


def _metadata(site_packages: Path) -> Iterator[tuple[str, str, Path]]:
    for folder in site_packages.glob("*-info"):
        if found := re.fullmatch(r"(.+?)-(\d[^-]*)(?:-py[\d.]+)?\.(?:dist|egg)-info", folder.name):
            yield canonicalize_name(found[1]), found[2], folder


def versions(site_packages: Path) -> dict[str, str]:
    return {name: version for name, version, _ in _metadata(site_packages)}


def distributions(site_packages: Path) -> dict[str, Distribution]:
    return {name: Distribution(name, _record(folder)) for name, _, folder in _metadata(site_packages)}


def _record(folder: Path) -> dict[str, str]:
    try:
        rows = list(csv.reader((folder / "RECORD").read_text("utf-8", "replace").splitlines()))
    except OSError:
        return {}
    except csv.Error:
        rows = []
    hashes = {row[0]: row[1] for row in rows if len(row) == 3 and row[1].startswith("sha256=")}
    files = {name: hashed for name, hashed in hashes.items() if not name.startswith(("..", "/", folder.name))}
    # Installers write the rest of this folder. METADATA counts even if unlisted, which shows a RECORD cut short.
    described = [f"{folder.name}/{name}" for name in ("METADATA", "entry_points.txt") if (folder / name).exists()]
    return files | {name: hashes.get(name, "") for name in described}


def stamp(site_packages: Path, distribution: Distribution, shared: set[str]) -> Stamp:
    marks, size, oldest = [], 0, math.inf
    for name in distribution.files.keys() - shared:
        try:
            status = os.stat(f"{site_packages}/{name}")
        except OSError:
            oldest = 0
            continue
        marks.append(f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ino}")
        size, oldest = size + status.st_size, min(oldest, status.st_mtime)
    return Stamp(digest(sorted(marks), len(distribution.files)), size, oldest)


def shared_files(installed: dict[str, Distribution]) -> set[str]:
    """Paths that several wheels write, so that at most one of their hashes can hold."""
    owners = Counter(name for each in installed.values() for name in each.files)
    return {name for name, count in owners.items() if count > 1}


def matches_record(site_packages: Path, distribution: Distribution, shared: set[str]) -> bool:
    for name, recorded in distribution.files.items():
        if name in shared:
            continue
        try:
            with open(f"{site_packages}/{name}", "rb") as file:
                actual = hashlib.file_digest(file, "sha256")
        except OSError:
            return False
        spellings = base64.urlsafe_b64encode(actual.digest()).decode().rstrip("="), actual.hexdigest()
        if recorded.removeprefix("sha256=").rstrip("=") not in spellings:
            return False
    return True


def seal(folder: Path) -> str:
    marks = sorted(f"{path} {status.st_size} {status.st_mtime_ns}" for path, status in walk(folder))
    return hashlib.sha256(os.fsencode("\n".join(marks))).hexdigest()


def audit(site_packages: Path, store: Store, trusted_since: float) -> tuple[dict[str, int], list[str]]:
    """Each distribution's size by its stamp, and the names of those that do not match their RECORD.

    Files unpacked after `trusted_since` came from a download whose hash was just checked.
    """
    installed = distributions(site_packages)
    shared = shared_files(installed)
    sizes, damaged = {}, []
    for distribution in installed.values():
        stamped = stamp(site_packages, distribution, shared)
        sizes[stamped.mark] = stamped.size
        if store.get("verified", stamped.mark, bool):
            continue
        if stamped.oldest >= trusted_since or matches_record(site_packages, distribution, shared):
            store.put("verified", stamped.mark, True)
        else:
            damaged.append(distribution.name)
    return sizes, damaged
