"""Reads single source files from wheels, and stores what it read. A large wheel is read by range requests."""

import io
import re
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Generic, TypeVar

from firstbad import activity
from firstbad.cache.store import Store
from firstbad.index.http import Http, Unreachable
from firstbad.index.wheels import Wheels, wheel_members
from firstbad.model.build import File, Release, Wheel
from firstbad.model.errors import Cancelled, MachineError
from firstbad.model.record import digest
from firstbad.model.redaction import redact

T = TypeVar("T")
_SMALL = 2**20  # a wheel up to this size is quicker to download than to read by range requests
_UNPACKED_LIMIT = 32 * 2**20
_ENTRY_POINTS = ".dist-info/entry_points.txt"
_SUFFIXES = (".py", ".so", ".yaml", ".yml")
_LONGEST_FILE = 2 * 2**20


@dataclass(frozen=True)
class Query(Generic[T]):
    """Says which files to read from a wheel, and how to compute an answer from their contents."""

    key: object  # the answer is stored under it
    shape: type[list[T]]
    wants: Callable[[str], bool]  # whether to read the file with this installed path
    answer: Callable[[Mapping[str, bytes]], list[T]]


def is_small(file: File) -> bool:
    return file.size is not None and file.size <= _SMALL


class WheelInspector:
    """Runs queries on wheels without installing them. The answers are only hints, so errors are ignored."""

    def __init__(self, client: Http, store: Store) -> None:
        self._client = client
        self._store = store
        self._may_fetch = not client.offline

    def run_query(self, file: File, query: Query[T]) -> list[T]:
        """Return the answer to `query` for a wheel, or an empty list if the wheel cannot be read."""
        key = digest(file.url, file.sha256, query.key)
        answer = self._store.get("fingerprints", key, query.shape)
        if answer is None and self._may_fetch:
            try:
                answer = query.answer(self._read(file, query.wants))
            except (zipfile.BadZipFile, zipfile.LargeZipFile):
                answer = []
            except Exception:  # a hint is not worth failing for, or waiting again for a failing server
                self._may_fetch = False
                return []
            self._store.put("fingerprints", key, answer)
        return answer or []

    def _read(self, file: File, wants: Callable[[str], bool]) -> dict[str, bytes]:
        with self._open(file) as wheel:
            chosen = {path: each for path, each in wheel_members(wheel).items() if wants(path)}
            if sum(each.file_size for each in chosen.values()) > _UNPACKED_LIMIT:
                raise zipfile.LargeZipFile(file.filename)
            return {path: wheel.read(each) for path, each in chosen.items()}

    def _open(self, file: File) -> zipfile.ZipFile:
        if not is_small(file):
            import remotezip

            try:
                return self._client.remote_zip(file.url)
            except remotezip.RangeNotSupported:
                pass
        start = self._client.fetch(file.url, lambda response: response.raw.read(_SMALL + 1, decode_content=True))
        return zipfile.ZipFile(io.BytesIO(start or b""))


class NotStored(MachineError):
    """A wheel is needed that is not in the cache, and --offline forbids downloading it."""


class Archive:
    """The source files of one wheel. `openers` are tried in order, and the last one reads from the disk."""

    def __init__(self, key: str, openers: list[Callable[[], zipfile.ZipFile]], store: Store) -> None:
        self._key = key
        self._openers = openers
        self._store = store
        self._opened: zipfile.ZipFile | None = None
        self._members: dict[str, zipfile.ZipInfo] = {}
        self._lock = threading.Lock()

    @cached_property
    def files(self) -> dict[str, str]:
        """Maps the installed path of each source file to a checksum. It is empty if the wheel is not a valid zip."""
        files = self._store.get("listings", self._key, dict[str, str])
        if files is None:
            self._read(None)
            files = {path: f"{each.CRC}-{each.file_size}" for path, each in self._members.items()}
            self._store.put("listings", self._key, files)
        return files

    def text(self, path: str) -> str:
        key = digest(path, self.files[path])  # most files are the same in many releases
        text = self._store.get("texts", key, str)
        if text is None:
            text = self._read(path)
            self._store.put("texts", key, text)
        return text

    def entry_points(self) -> str:
        """Return the text of the wheel's entry_points.txt, or "" if it has none."""
        text = self._store.get("entry-points", self._key, str)
        if text is None:
            text = self._read(_ENTRY_POINTS)
            self._store.put("entry-points", self._key, text)
        return text

    def search(self, pattern: str, paths: Iterable[str]) -> list[str]:
        """Return those of `paths` whose text matches `pattern`."""
        paths = list(paths)
        key = digest(self._key, pattern, paths)
        found = self._store.get("searches", key, list[str])
        if found is None:
            found = [path for path in paths if re.search(pattern, self._read(path))]
            self._store.put("searches", key, found)
        return found

    def close(self) -> None:
        if self._opened:
            self._opened.close()
            self._opened = None

    def _read(self, path: str | None) -> str:
        """Return the text of a file in the wheel, trying the next opener after an error. None only opens the wheel."""
        import remotezip

        if activity.current().cancel.is_set():  # porting a script may read dozens of wheels, with no run in between
            raise Cancelled
        with self._lock:
            while True:
                try:
                    return self._read_with_first_opener(path)
                except (remotezip.RemoteZipError, OSError, zipfile.BadZipFile, zlib.error) as error:
                    self.close()
                    if len(self._openers) > 1:
                        del self._openers[0]
                    elif isinstance(error, OSError):
                        raise
                    else:
                        return ""

    def _read_with_first_opener(self, path: str | None) -> str:
        if not self._opened:
            self._opened = self._openers[0]()
            self._members = {
                name: each for name, each in wheel_members(self._opened).items() if name.endswith(_SUFFIXES)
            }
        if path == _ENTRY_POINTS:
            names = [name for name in self._opened.namelist() if name.endswith(path) and name.count("/") == 1]
            return self._opened.read(names[0]).decode("utf-8", "replace") if names else ""
        if path is None or path.endswith(".so") or self._members[path].file_size > _LONGEST_FILE:
            return ""
        return self._opened.read(self._members[path]).decode("utf-8-sig", "replace")


class Archives:
    def __init__(self, client: Http, wheels: Wheels, store: Store) -> None:
        self._client = client
        self._wheels = wheels
        self._store = store
        self._known: dict[str, Archive] = {}

    def for_release(self, release: Release) -> Archive | None:
        """Return the archive for a release's wheel, or None if it has no wheel."""
        if not (file := release.wheel()):
            return None
        is_remote = not is_small(file) and file.url.startswith("http") and not self._client.offline
        remote = [partial(self._client.remote_zip, file.url)] if is_remote else []
        return self._archive(digest(redact(file.url), file.sha256), [*remote, partial(self._download_and_open, file)])

    def for_wheel(self, wheel: Wheel) -> Archive:
        return self._archive(wheel.sha256, [partial(zipfile.ZipFile, self._wheels.path(wheel))])

    def close(self) -> None:
        for archive in self._known.values():
            archive.close()

    def _archive(self, key: str, openers: list[Callable[[], zipfile.ZipFile]]) -> Archive:
        return self._known.setdefault(key, Archive(key, openers, self._store))

    def _download_and_open(self, file: File) -> zipfile.ZipFile:
        try:
            wheel = self._wheels.download(file.url, file.sha256, absent=())
        except Unreachable as error:
            raise NotStored(error.message, error.hint) if self._client.offline else error from None
        assert wheel
        return zipfile.ZipFile(self._wheels.path(wheel))
