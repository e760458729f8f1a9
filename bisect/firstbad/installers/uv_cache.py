"""Drops some of what uv has downloaded."""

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

_OLD = 3600  # seconds after which an unpacked wheel is no longer waiting for its environment


def drop_unused(cache: Cache, evicted: Container[tuple[str, str]]) -> None:
    """Remove unpacked wheels that no environment links to: those of `evicted` pins, and old leftovers.

    uv fetches one again if it finds it gone. `uv cache clean` would take every version of a package, and
    hold up every other command for minutes.
    """
    for folder, pin, marker in _unpacked(cache):
        if marker.st_nlink == 1 and (pin in evicted or time.time() - marker.st_mtime > _OLD):
            _discard(cache, folder)
    _drop_pooled(cache, lambda status: status.st_nlink == 1)


def drop_package(cache: Cache, name: str) -> None:
    """Remove all that uv has of a package, whose copy is damaged."""
    copies = [folder for folder, (owner, _), _ in _unpacked(cache) if owner == name]
    # uv trusts a pooled file by its name, and would link a new download to the damaged one.
    suspect = {status.st_ino for folder in copies for _, status in walk(folder)}
    _drop_pooled(cache, lambda status: status.st_ino in suspect)
    for folder in copies:
        _discard(cache, folder)
    for pattern in (f"wheels-*/*/{name}", f"wheels-*/*/*/{name}", f"sdists-*/*/{name}", f"sdists-*/*/*/{name}"):
        for folder in _find(cache, pattern):
            _discard(cache, folder)
    for page in _find(cache, f"simple-*/*/{name}.*") + _find(cache, f"simple-*/*/*/{name}.*"):
        remove(page)


def _unpacked(cache: Cache) -> Iterator[tuple[Path, tuple[str, str], os.stat_result]]:
    """Each unpacked wheel's folder, its pin, and the status of its WHEEL file, which only environments link to."""
    for marker in _find(cache, "archive-*/*/*.dist-info/WHEEL"):
        name, _, version = marker.parent.stem.partition("-")
        try:
            status = marker.stat()
        except FileNotFoundError:
            continue
        yield marker.parents[1], (canonicalize_name(name), version), status


def _drop_pooled(cache: Cache, unwanted: Callable[[os.stat_result], bool]) -> None:
    """From 0.14, uv also links each larger file of a wheel into a pool, under the hash of its content."""
    for pool in _find(cache, "files-*"):
        remove_files(pool, unwanted)


def _find(cache: Cache, pattern: str) -> list[Path]:
    """Unlike Path.glob, this does not mind another command removing folders meanwhile."""
    return [cache.uv / name for name in glob.glob(pattern, root_dir=cache.uv)]


def _discard(cache: Cache, folder: Path) -> None:
    """By rename first, so that an installer finds all of it or none."""
    with cache.scratch() as scratch, suppress(FileNotFoundError):
        folder.rename(scratch / uuid.uuid4().hex)
