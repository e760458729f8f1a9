"""How uv is made to keep what it downloads, and how some of that is dropped again."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from firstbad.sources.addresses import Indexes
from firstbad.store.cache import Cache, remove

_CONFIG = "uv-config.toml"
# Mirrors often send no caching headers, and uv would then fetch and build each sdist anew for every environment.
# A file that an index does replace is caught by the hash in the lock.
_FOR_EVER = {"files": "max-age=365000000, immutable"}
_SETTLING = 600  # seconds in which an unpacked wheel may be waiting for its environment


def configure(indexes: Indexes, scratch: Path, inside: Path) -> dict[str, str]:
    """Write uv's configuration into `scratch`, and give the variables that go with it. Only those hold credentials."""
    import tomli_w

    tables, variables = [], {"UV_CONFIG_FILE": str(inside / _CONFIG)}
    for number, parts in enumerate(map(urlsplit, indexes.urls)):
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        is_last = number == len(indexes.urls) - 1
        tables.append({"name": f"index{number}", "url": url, "default": is_last, "cache-control": _FOR_EVER})
        for key, value in (("USERNAME", parts.username), ("PASSWORD", parts.password)):
            variables |= {f"UV_INDEX_INDEX{number}_{key}": unquote(value)} if value else {}
    (scratch / _CONFIG).write_text(tomli_w.dumps({"index": tables}))
    return variables


def drop_unused(cache: Cache, *, alone: bool) -> None:
    """Remove the unpacked wheels that no environment links to. uv fetches one again if it finds it gone.

    `uv cache clean` would take every version of a package, and hold up every other command for minutes.
    """
    settled = time.time() - (0 if alone else _SETTLING)
    _drop(cache, lambda _, status: status.st_nlink == 1 and status.st_mtime <= settled)


def drop_package(cache: Cache, name: str) -> None:
    """Remove all that uv has of a package, whose copy is damaged."""
    _drop(cache, lambda owner, _: owner == name)
    for pattern in (f"wheels-*/*/{name}", f"wheels-*/*/*/{name}", f"sdists-*/*/{name}", f"sdists-*/*/*/{name}"):
        for folder in list(cache.uv.glob(pattern)):
            _discard(cache, folder)
    for page in [*cache.uv.glob(f"simple-*/*/{name}.*"), *cache.uv.glob(f"simple-*/*/*/{name}.*")]:
        remove(page)


def _drop(cache: Cache, unwanted: Callable[[str, os.stat_result], bool]) -> None:
    for archive, owner, status in _archives(cache):
        if unwanted(owner, status):
            _discard(cache, archive)


def _archives(cache: Cache) -> Iterator[tuple[Path, str, os.stat_result]]:
    for marker in list(cache.uv.glob("archive-*/*/*.dist-info/WHEEL")):
        with suppress(FileNotFoundError):
            yield marker.parents[1], canonicalize_name(marker.parent.name.partition("-")[0]), marker.stat()


def _discard(cache: Cache, folder: Path) -> None:
    """By rename first, so that an installer finds all of it or none."""
    with cache.scratch() as scratch, suppress(FileNotFoundError):
        folder.rename(scratch / uuid.uuid4().hex)
