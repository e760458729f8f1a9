"""How uv is made to keep what it downloads, and how some of that is dropped again."""

import glob
import os
import time
import uuid
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from firstbad.host.addresses import Indexes
from firstbad.host.cache import Cache
from firstbad.host.files import remove

_CONFIG = "uv-config.toml"
# Mirrors often send no caching headers, and uv would then fetch and build each sdist anew for every environment.
# A file that an index does replace is caught by the hash in the lock.
_FOR_EVER = {"files": "max-age=365000000, immutable"}
_OLD = 3600  # seconds after which an unpacked wheel is no longer waiting for its environment


def configure(indexes: Indexes, scratch: Path, inside: Path) -> dict[str, str]:
    """Write uv's configuration into `scratch`, and give the variables that go with it. Only those hold credentials."""
    import tomli_w

    tables, variables = [], {"UV_CONFIG_FILE": str(inside / _CONFIG)}
    for number, parts in enumerate(map(urlsplit, indexes.urls)):
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        is_last = number == len(indexes.urls) - 1
        tables.append({"name": f"index{number}", "url": url, "default": is_last, "cache-control": _FOR_EVER})
        for key, value in (("USERNAME", parts.username), ("PASSWORD", parts.password)):
            if value:
                variables[f"UV_INDEX_INDEX{number}_{key}"] = unquote(value)
    (scratch / _CONFIG).write_text(tomli_w.dumps({"index": tables}))
    return variables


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
