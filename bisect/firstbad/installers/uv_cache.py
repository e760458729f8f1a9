"""Removes chosen packages from uv's cache."""

import glob
import os
import time
import uuid
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from firstbad.cache.files import remove, remove_files, walk
from firstbad.cache.folder import Cache

LEFTOVER_AGE = 3600  # seconds after which an unpacked wheel is no longer waiting for its environment


def drop_unused(cache: Cache, evicted: Container[tuple[str, str]]) -> None:
    """Remove unpacked wheels that no environment links to: those of `evicted` pins, and old leftovers.

    uv fetches one again if it finds it gone. `uv cache clean` would take every version of a package, and
    hold up every other command for minutes.
    """
    for folder, pin, marker in _unpacked_wheels(cache):
        if marker.st_nlink == 1 and (pin in evicted or time.time() - marker.st_mtime > LEFTOVER_AGE):
            remove_atomically(cache, folder)
    _drop_pooled(cache, lambda status: status.st_nlink == 1)


def drop_package(cache: Cache, name: str) -> None:
    """Remove all that uv has cached for a package, because some copy of it is damaged."""
    copies = [folder for folder, (owner, _), _ in _unpacked_wheels(cache) if owner == name]
    # uv trusts a pooled file by its name, and would link a new download to the damaged one.
    suspect = {status.st_ino for folder in copies for _, status in walk(folder)}
    _drop_pooled(cache, lambda status: status.st_ino in suspect)
    for folder in copies:
        remove_atomically(cache, folder)
    for pattern in (f"wheels-*/*/{name}", f"wheels-*/*/*/{name}", f"sdists-*/*/{name}", f"sdists-*/*/*/{name}"):
        for folder in _glob(cache, pattern):
            remove_atomically(cache, folder)
    for page in _glob(cache, f"simple-*/*/{name}.*") + _glob(cache, f"simple-*/*/*/{name}.*"):
        remove(page)


def _unpacked_wheels(cache: Cache) -> Iterator[tuple[Path, tuple[str, str], os.stat_result]]:
    """Yield each unpacked wheel's folder, its (name, version), and the stat of its WHEEL file.

    Only environments link to that file, so its link count shows whether the wheel is in use.
    """
    for marker in _glob(cache, "archive-*/*/*.dist-info/WHEEL"):
        name, _, version = marker.parent.stem.partition("-")
        try:
            status = marker.stat()
        except FileNotFoundError:
            continue
        yield marker.parents[1], (canonicalize_name(name), version), status


def _drop_pooled(cache: Cache, unwanted: Callable[[os.stat_result], bool]) -> None:
    """Remove unwanted files from the pool into which uv 0.14 and later links the larger files of each wheel."""
    for pool in _glob(cache, "files-*"):
        remove_files(pool, unwanted)


def _glob(cache: Cache, pattern: str) -> list[Path]:
    """Glob in uv's cache. Unlike Path.glob, this tolerates another command removing folders meanwhile."""
    return [cache.uv / name for name in glob.glob(pattern, root_dir=cache.uv)]


def remove_atomically(cache: Cache, folder: Path) -> None:
    """Remove a folder by renaming it first, so that an installer never sees it half removed."""
    with cache.scratch() as scratch, suppress(FileNotFoundError):
        folder.rename(scratch / uuid.uuid4().hex)
