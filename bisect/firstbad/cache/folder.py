"""The cache folder's layout, and the locks that let several commands share it."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import platformdirs

from firstbad.cache.files import remove
from firstbad.cache.store import Store
from firstbad.model.errors import InputError, MachineError

_MIN_FREE_BYTES = 4 * 2**20


class Cache:
    def __init__(self, root: Path | None = None) -> None:
        chosen = root or os.environ.get("FIRSTBAD_CACHE_DIR") or platformdirs.user_cache_path("firstbad")
        self.root = Path(chosen).expanduser().resolve()
        self.store = Store(self.root / "store")
        # Installers see `site` as one mount, since a hard link cannot cross two.
        self.site = self.root / "site"
        self.envs = self.site / "envs"
        self.uv = self.site / "uv"
        self.pip = self.site / "pip"
        self.unpacked = self.site / "unpacked"
        self.wheels = self.root / "wheels"
        self.bytecode = self.root / "bytecode"
        self.values = self.root / "values"
        self.pythons = self.root / "pythons"
        self.repositories = self.root / "repositories"
        self._scratch = self.root / "scratch"
        self._locks = self.root / "locks"
        try:
            for folder in (self.envs, self.unpacked, self.wheels, self.values, self._scratch, self._locks):
                folder.mkdir(parents=True, exist_ok=True)
        except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
            raise InputError(
                f"Cannot use {self.root} as the cache: {error.strerror}.",
                "Give a writable folder with --cache-dir.",
            ) from None

    def exclusive(self, name: str) -> filelock.BaseFileLock:
        """Return a lock that only one thread or process can hold, for use while `name` is being created."""
        return filelock.FileLock(self._locks / f"{name}.lock")

    @contextmanager
    def using(self, name: str) -> Iterator[None]:
        """Hold a shared lock on `name`, which keeps other commands from removing it."""
        with self._read_write_lock(name) as lock:
            lock.acquire_read()
            yield

    @contextmanager
    def using_alone(self, name: str) -> Iterator[None]:
        """Wait until nobody holds the shared lock on `name`, and keep everyone else out until the block ends."""
        with self._read_write_lock(name) as lock:
            lock.acquire_write()
            yield

    @contextmanager
    def unused(self, name: str) -> Iterator[bool]:
        """Yield whether nobody holds the shared lock on `name`. If so, nobody can take it until the block ends."""
        with self._read_write_lock(name) as lock:
            try:
                lock.acquire_write(blocking=False)
            except filelock.Timeout:
                yield False
            else:
                yield True

    @contextmanager
    def _read_write_lock(self, name: str) -> Iterator[filelock.ReadWriteLock]:
        path = self._locks / f"{name}.use"
        with suppress(FileNotFoundError):
            if path.stat().st_size:  # the lock is an empty database, so any content is damage
                os.truncate(path, 0)
        try:
            lock = filelock.ReadWriteLock(path, is_singleton=False)
            try:
                yield lock
            finally:
                lock.close()
        except sqlite3.Error as error:
            raise MachineError(f"Cannot lock the cache: {error}.", "Check its disk for space.") from None

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield a temporary folder. If this process is killed, a later `sweep` removes it."""
        with self.using("scratch"):
            folder = Path(tempfile.mkdtemp(dir=self._scratch))
            try:
                yield folder
            finally:
                remove(folder)

    def sweep(self) -> None:
        """Remove the temporary folders that killed commands left, unless some command is using one."""
        with self.unused("scratch") as idle:
            if idle:
                for leftover in self._scratch.iterdir():
                    remove(leftover)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    def is_full(self) -> bool:
        return self.free_bytes() < _MIN_FREE_BYTES
