"""Drops some of what uv has downloaded."""

import glob
import os
import time
import uuid
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from firstbad.host.cache import Cache
from firstbad.host.files import remove

_OLD = 3600  # seconds after which an unpacked wheel is no longer waiting for its environment


def drop_unused(cache: Cache, evicted: Container[tuple[str, str]]) -> None:
    """Remove unpacked wheels that no environment links to: those of `evicted` pins, and old leftovers.

    uv fetches one again if it finds it gone. `uv cache clean` would take every version of a package, and
    hold up every other command for minutes.
    """
    _drop(cache, lambda pin, status: status.st_nlink == 1 and (pin in evicted or time.time() - status.st_mtime > _OLD))


def drop_package(cache: Cache, name: str) -> None:
    """Remove all that uv has of a package, whose copy is damaged."""
    _drop(cache, lambda pin, _: pin[0] == name)
    for pattern in (f"wheels-*/*/{name}", f"wheels-*/*/*/{name}", f"sdists-*/*/{name}", f"sdists-*/*/*/{name}"):
        for folder in _find(cache, pattern):
            _discard(cache, folder)
    for page in _find(cache, f"simple-*/*/{name}.*") + _find(cache, f"simple-*/*/*/{name}.*"):
        remove(page)


def _drop(cache: Cache, unwanted: Callable[[tuple[str, str], os.stat_result], bool]) -> None:
    for marker in _find(cache, "archive-*/*/*.dist-info/WHEEL"):
        name, _, version = marker.parent.stem.partition("-")
        with suppress(FileNotFoundError):
            if unwanted((canonicalize_name(name), version), marker.stat()):
                _discard(cache, marker.parents[1])


def _find(cache: Cache, pattern: str) -> list[Path]:
    """Unlike Path.glob, this does not mind another command removing folders meanwhile."""
    return [cache.uv / name for name in glob.glob(pattern, root_dir=cache.uv)]


def _discard(cache: Cache, folder: Path) -> None:
    """By rename first, so that an installer finds all of it or none."""
    with cache.scratch() as scratch, suppress(FileNotFoundError):
        folder.rename(scratch / uuid.uuid4().hex)
