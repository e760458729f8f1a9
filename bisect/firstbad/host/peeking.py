"""Summarises a few files of a wheel on an index, without downloading a large one."""

import io
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from firstbad.host.http import Http
from firstbad.host.store import Store
from firstbad.host.wheels import members
from firstbad.model.digest import digest
from firstbad.model.release import File

T = TypeVar("T")

_SMALL = 2**20  # a wheel up to this size is quicker to download than to read by range requests
_UNPACKED_LIMIT = 32 * 2**20


@dataclass(frozen=True)
class Query(Generic[T]):
    key: object  # the answer is stored under it
    shape: type[list[T]]
    wants: Callable[[str], bool]  # a file, by its path as installed
    answer: Callable[[Mapping[str, bytes]], list[T]]


def is_small(file: File) -> bool:
    return file.size is not None and file.size <= _SMALL


class Peeker:
    def __init__(self, client: Http, store: Store) -> None:
        self._client = client
        self._store = store
        self._may_fetch = not client.offline

    def ask(self, file: File, query: Query[T]) -> list[T]:
        """Nothing where the wheel cannot be read."""
        key = digest(file.url, file.sha256, query.key)
        answer = self._store.get("fingerprints", key, query.shape)
        if answer is None and self._may_fetch:
            try:
                answer = query.answer(self._read(file, query.wants))
            except (zipfile.BadZipFile, zipfile.LargeZipFile):
                answer = []
            except Exception:  # no peek is worth a failure, or a second wait for a server in trouble
                self._may_fetch = False
                return []
            self._store.put("fingerprints", key, answer)
        return answer or []

    def _read(self, file: File, wants: Callable[[str], bool]) -> dict[str, bytes]:
        with self._open(file) as wheel:
            chosen = {path: each for path, each in members(wheel).items() if wants(path)}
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
