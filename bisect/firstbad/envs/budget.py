"""Keeps the cache within its disk budget, least recently used first. Stored outcomes are never removed."""

import os
import time
from pathlib import Path

from firstbad.cache.files import disk_size, remove, remove_files, walk
from firstbad.cache.folder import Cache
from firstbad.cache.store import read_record
from firstbad.installers import uv_cache
from firstbad.model.errors import MachineError
from firstbad.model.options import HostOptions, validate
from firstbad.model.record import Record

DEFAULT_LIMIT = 20 * 2**30
_PLENTY = 20 * 2**30  # no environment is as large as this
_UNPACKED = 4  # times a wheel's size


class Manifest(Record):
    """What a finished environment holds. Its modification time is the environment's last use."""

    interpreter: str
    versions: dict[str, str]
    sizes: dict[str, int]  # by stamp, which environments that share a distribution's files have in common
    seal: str = ""


class Budget:
    def __init__(self, cache: Cache, limit: int | None) -> None:
        self._cache = cache
        if limit is None and (text := os.environ.get("FIRSTBAD_CACHE_LIMIT")):
            limit = validate(HostOptions, {"cache_limit": text}, "FIRSTBAD_CACHE_LIMIT").cache_limit
        self.limit = DEFAULT_LIMIT if limit is None else limit

    def manifests(self) -> dict[Path, Manifest]:
        found = {path: read_record(path, Manifest) for path in self._cache.envs.glob("*.manifest")}
        return {path: manifest for path, manifest in found.items() if manifest}

    def missing(self, downloads: dict[str, int | None]) -> dict[str, int | None]:
        """Those of `downloads` ("name==version") that no environment has."""
        present = {
            f"{name}=={version}" for each in self.manifests().values() for name, version in each.versions.items()
        }
        return {pin: size for pin, size in downloads.items() if pin not in present}

    def enforce(self, *, alone: bool = False) -> None:
        self._shrink(self.limit, alone)

    @property
    def has_plenty(self) -> bool:
        return self._cache.free_bytes() >= _PLENTY

    def make_room(self, downloads: dict[str, int | None]) -> None:
        """For an environment that needs wheels of these sizes."""
        needed = _UNPACKED * sum(size or 0 for size in downloads.values())
        if (lacking := needed - self._cache.free_bytes()) > 0:
            self._shrink(self._size(self.manifests(), self._loose()) - lacking, alone=False)
        if (free := self._cache.free_bytes()) < needed:
            raise MachineError(
                f"The next environment needs about {needed // 2**20} MB, and the disk has {free // 2**20} MB free.",
                "Free some space, or put the cache elsewhere with --cache-dir.",
            )

    def prune(self, limit: int) -> None:
        """Also removes what killed commands left. With a limit of 0, everything that can be made again."""
        self._cache.sweep()
        for folder in self._cache.envs.iterdir():
            if folder.is_dir() and not folder.with_suffix(".manifest").exists():
                self._evict(folder.with_suffix(".manifest"))
        self._shrink(limit, alone=True)
        with self._cache.unused("commands") as idle:
            if idle and disk_size(self._cache.site, self._cache.bytecode, self._cache.wheels) > limit:
                for folder in (self._cache.uv, self._cache.pip, self._cache.site / "virtualenv"):
                    remove(folder)
            if idle and limit == 0:
                for folder in (self._cache.bytecode, self._cache.pythons, self._cache.repositories):
                    remove(folder)

    def _loose(self) -> dict[Path, int]:
        """Wheels and watched arrays. Any command may be about to use one, so they go only when none runs."""
        wheels = {folder: disk_size(folder) for folder in self._cache.wheels.iterdir()}
        return wheels | {Path(path): status.st_size for path, status in walk(self._cache.values)}

    def _size(self, manifests: dict[Path, Manifest], loose: dict[Path, int]) -> int:
        shared = {stamp: size for manifest in manifests.values() for stamp, size in manifest.sizes.items()}
        return sum(shared.values()) + sum(loose.values())

    def _shrink(self, limit: int, alone: bool) -> None:
        manifests, loose = self.manifests(), self._loose()
        dropped: set[tuple[str, str]] = set()
        for path in sorted([*manifests, *(loose if alone else ())], key=_last_use):
            if limit and self._size(manifests, loose) <= limit:
                break
            if path in manifests and self._evict(path):
                dropped |= manifests.pop(path).versions.items()
            elif path in loose:
                with self._cache.unused("commands") as idle:
                    if idle:
                        remove(path)
                        del loose[path]
        if dropped:
            self._release_downloads(dropped - {pin for each in manifests.values() for pin in each.versions.items()})

    def _evict(self, manifest: Path) -> bool:
        with self._cache.unused(manifest.stem) as idle:
            if idle:
                manifest.unlink(missing_ok=True)
                remove(manifest.with_suffix(""))
            return idle

    def _release_downloads(self, unused: set[tuple[str, str]]) -> None:
        """An environment is only links; the bytes are in uv's cache and in the bytecode pool."""
        uv_cache.drop_unused(self._cache, unused)
        remove_files(self._cache.bytecode, lambda status: status.st_nlink == 1 and time.time() - status.st_mtime > 60)


def _last_use(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0
