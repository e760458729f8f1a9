"""Keeps the cache within its disk budget by removing the least recently used items. Stored outcomes always stay."""

import os
import time
from pathlib import Path

from firstbad.cache.files import disk_size, remove, remove_files, walk
from firstbad.cache.folder import Cache
from firstbad.cache.store import read_record
from firstbad.installers import uv_cache
from firstbad.model.errors import MachineError
from firstbad.model.options import HostOptions, validate
from firstbad.model.profile import OptionalPart
from firstbad.model.record import Record

DEFAULT_LIMIT = 20 * 2**30
_AMPLE_SPACE = 20 * 2**30  # no environment is as large as this
_UNPACK_RATIO = 4  # an installed wheel is about this many times larger


class Manifest(Record):
    """What a finished environment holds. Its modification time is the environment's last use."""

    interpreter: str
    versions: dict[str, str]
    sizes: dict[str, int]  # by the fingerprint of a distribution's files, so that shared files are counted once
    seal: str = ""  # the fingerprint of all its files
    left_out: list[OptionalPart] = []
    uncompilable: list[str] = []  # modules that runs import, and for which no bytecode could be written


class DiskBudget:
    def __init__(self, cache: Cache, limit: int | None) -> None:
        self._cache = cache
        if limit is None and (text := os.environ.get("FIRSTBAD_CACHE_LIMIT")):
            limit = validate(HostOptions, {"cache_limit": text}, "FIRSTBAD_CACHE_LIMIT").cache_limit
        self.limit = DEFAULT_LIMIT if limit is None else limit

    def manifests(self) -> dict[Path, Manifest]:
        found = {path: read_record(path, Manifest) for path in self._cache.envs.glob("*.manifest")}
        return {path: manifest for path, manifest in found.items() if manifest}

    def installed_pins(self) -> set[str]:
        """Return each "name==version" that some environment has."""
        return {f"{name}=={version}" for each in self.manifests().values() for name, version in each.versions.items()}

    def enforce(self, *, alone: bool = False) -> None:
        """Evict until the cache is within its limit. With `alone`, unused wheels and arrays may be removed too."""
        self._shrink(self.limit, alone)

    @property
    def has_ample_space(self) -> bool:
        return self._cache.free_bytes() >= _AMPLE_SPACE

    def make_room(self, downloads: dict[str, int | None], unpacked: int = 0) -> None:
        """Free enough disk space for wheels of these sizes and `unpacked` more bytes, or raise MachineError."""
        needed = unpacked + _UNPACK_RATIO * sum(size or 0 for size in downloads.values())
        if (lacking := needed - self._cache.free_bytes()) > 0:
            self._shrink(self._total_size(self.manifests(), self._wheels_and_arrays()) - lacking, alone=False)
        if (free := self._cache.free_bytes()) < needed:
            raise MachineError(
                f"The next environment needs about {needed // 2**20} MB, and the disk has {free // 2**20} MB free.",
                "Free some space, or put the cache elsewhere with --cache-dir.",
            )

    def prune(self, limit: int) -> None:
        """Shrink the cache to `limit` bytes, and remove what killed commands left behind.

        A limit of 0 removes everything that can be downloaded or built again.
        """
        self._cache.sweep()
        for folder in self._cache.envs.iterdir():
            if folder.is_dir() and not folder.with_suffix(".manifest").exists():
                self._evict(folder.with_suffix(".manifest"))
        self._shrink(limit, alone=True)
        with self._cache.unused("commands") as idle:
            if idle and disk_size(self._cache.site, self._cache.bytecode, self._cache.wheels) > limit:
                for folder in (
                    self._cache.uv,
                    self._cache.pip,
                    self._cache.site / "virtualenv",
                    *self._cache.unpacked.iterdir(),
                ):
                    remove(folder)
            if idle and limit == 0:
                for folder in (self._cache.bytecode, self._cache.pythons, self._cache.repositories):
                    remove(folder)

    def _wheels_and_arrays(self) -> dict[Path, int]:
        """Return the size of each cached wheel and watched array."""
        wheels = {folder: disk_size(folder) for folder in self._cache.wheels.iterdir()}
        return wheels | {Path(path): status.st_size for path, status in walk(self._cache.values)}

    def _total_size(self, manifests: dict[Path, Manifest], files: dict[Path, int]) -> int:
        shared = {fingerprint: size for manifest in manifests.values() for fingerprint, size in manifest.sizes.items()}
        return sum(shared.values()) + sum(files.values())

    def _shrink(self, limit: int, alone: bool) -> None:
        """Evict the least recently used items until the cache is within `limit` bytes.

        With `alone`, that includes wheels and arrays, but only while no command runs: any may be about to use one.
        """
        manifests, files = self.manifests(), self._wheels_and_arrays()
        dropped: set[tuple[str, str]] = set()
        for path in sorted([*manifests, *(files if alone else ())], key=_last_use):
            if limit and self._total_size(manifests, files) <= limit:
                break
            if path in manifests and self._evict(path):
                dropped |= manifests.pop(path).versions.items()
            elif path in files:
                with self._cache.unused("commands") as idle:
                    if idle:
                        remove(path)
                        del files[path]
        if dropped:
            self._release_downloads(dropped - {pin for each in manifests.values() for pin in each.versions.items()})

    def _evict(self, manifest: Path) -> bool:
        """Remove an environment unless it is in use, and return whether it was removed."""
        with self._cache.unused(manifest.stem) as idle:
            if idle:
                manifest.unlink(missing_ok=True)
                remove(manifest.with_suffix(""))
            return idle

    def _release_downloads(self, unused: set[tuple[str, str]]) -> None:
        """Remove the files that evicted environments linked to: unpacked wheels, and the bytecode pool's."""
        uv_cache.drop_unused(self._cache, unused)
        installed = self.installed_pins()
        for path in self._cache.unpacked.iterdir():
            pin = path.name.rpartition("==")[0]
            is_old = time.time() - _last_use(path) > uv_cache.LEFTOVER_AGE
            if pin not in installed and (is_old or tuple(pin.split("==")) in unused):
                with self._cache.unused(pin) as idle:  # an install may be about to link to it
                    if idle:
                        uv_cache.remove_atomically(self._cache, path)
        remove_files(self._cache.bytecode, lambda status: status.st_nlink == 1 and time.time() - status.st_mtime > 60)


def _last_use(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0
