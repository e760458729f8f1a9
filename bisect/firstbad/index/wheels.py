"""Downloads and caches the wheels and sdists that firstbad needs as files. Each is kept under its hash."""

import os
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Container
from pathlib import Path
from urllib.parse import unquote, urlsplit

import requests

from firstbad.cache.files import file_sha256
from firstbad.cache.folder import Cache
from firstbad.index.http import Http, Retry, body_chunks, cannot_fetch
from firstbad.index.pages import url_to_path
from firstbad.model.build import Wheel
from firstbad.model.errors import MachineError
from firstbad.model.profile import Source
from firstbad.model.record import digest
from firstbad.model.redaction import redact

_HEADROOM = 50 * 2**20


def url_filename(url: str) -> str:
    return unquote(urlsplit(url).path).rpartition("/")[2]


def wheel_members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """Return a wheel's files by their installed paths. Some wheels keep their modules under NAME.data/purelib/."""
    return {each.filename.rpartition(".data/purelib/")[2]: each for each in archive.infolist() if not each.is_dir()}


def read_wheel_commit(path: Path, source: Source) -> str | None:
    """Return the git commit that the wheel at `path` says it was built from, if it names one."""
    with zipfile.ZipFile(path) as archive:
        texts = (archive.read(name).decode() for name in source.commit_files if name in archive.NameToInfo)
        return next((found[1] for text in texts if (found := re.search(source.commit_pattern, text))), None)


def _read_metadata(path: Path) -> bytes | None:
    try:
        with zipfile.ZipFile(path) as archive:
            names = (name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
            return next(map(archive.read, names), None)
    except (zipfile.BadZipFile, zlib.error):
        return None


class Wheels:
    def __init__(self, cache: Cache, http: Http) -> None:
        self._cache = cache
        self._http = http
        self._checked: set[str] = set()

    def path(self, wheel: Wheel) -> Path:
        return self._cache.wheels / wheel.sha256 / wheel.filename

    def has(self, wheel: Wheel) -> bool:
        """Whether the wheel is in the cache and undamaged."""
        path = self.path(wheel)
        if not path.is_file() or (wheel.sha256 not in self._checked and file_sha256(path) != wheel.sha256):
            return False
        self._checked.add(wheel.sha256)
        os.utime(path.parent)
        return True

    def find_cached(self, key: str) -> Wheel | None:
        """Return the wheel that was recorded under `key`, if it is still cached and undamaged."""
        wheel = self._cache.store.get("wheels", key, Wheel)
        return wheel if wheel and self.has(wheel) else None

    def downloaded(self, url: str) -> Wheel | None:
        """Return the wheel that was last downloaded from a URL with no listed hash, if it is still cached."""
        return self.find_cached(digest(redact(url), None))

    def add(self, file: Path, origin: str, key: str | None = None) -> Wheel:
        """Copy `file` into the cache, and record it under `key` if one is given."""
        with self._cache.scratch() as scratch:
            copy = Path(shutil.copyfile(file, scratch / file.name))
            wheel = Wheel(file.name, file_sha256(copy), origin)
            self.path(wheel).parent.mkdir(exist_ok=True)
            copy.replace(self.path(wheel))
        if key:
            self._cache.store.put("wheels", key, wheel)
        return wheel

    def download(
        self,
        url: str,
        sha256: str | None = None,
        *,
        mutable: bool = False,
        absent: Container[int] = (404, 410),
    ) -> Wheel | None:
        """Return the file at `url`, downloading it unless it is cached. Return None if the status is in `absent`.

        A `mutable` URL is downloaded again unless its ETag is unchanged.
        """
        key = digest(redact(url), sha256)
        known = self.find_cached(key)
        if known and (not mutable or self._http.offline):
            return known
        if url.startswith("file:"):
            return self.add(url_to_path(url), url_filename(url), key)

        def receive(response: requests.Response) -> Wheel:
            etag = response.headers.get("ETag", "W/")
            tagged = None if etag.startswith("W/") else digest(key, etag)
            wheel = (tagged and self.find_cached(tagged)) or self._save_to_cache(response, url, sha256, tagged)
            self._cache.store.put("wheels", key, wheel)
            return wheel

        return self._http.fetch(url, receive, absent=absent)

    def check_served(self, url: str, sha256: str | None, metadata: bool) -> None:
        """Raise MachineError unless the index now serves this file with its listed hash.

        With `metadata`, also check that the .metadata file beside it agrees with the wheel.
        """
        with self._cache.scratch() as scratch:
            path = self._http.fetch(
                url, lambda response: self._save_response(response, url, sha256, scratch), absent=()
            )
            if not (path and metadata and (own := _read_metadata(path))):
                return
        beside = f"{url.partition('#')[0]}.metadata"
        if self._http.fetch(beside, lambda response: response.content, absent=(400, 403, 404, 410)) not in (None, own):
            raise MachineError(f"{redact(beside)} is not the metadata of its wheel.", "Check the index, then resume.")

    def _save_to_cache(self, response: requests.Response, url: str, sha256: str | None, key: str | None) -> Wheel:
        with self._cache.scratch() as scratch:
            path = self._save_response(response, url, sha256, scratch)
            if not sha256 and not (tarfile.is_tarfile if path.suffix == ".gz" else zipfile.is_zipfile)(path):
                raise Retry(cannot_fetch(url, "the download is not a complete wheel or sdist"))
            return self.add(path, redact(url).partition("#")[0], key)

    def _save_response(self, response: requests.Response, url: str, sha256: str | None, folder: Path) -> Path:
        length = response.headers.get("Content-Length", "")
        if length.isdigit() and self._cache.free_bytes() < 2 * int(length) + _HEADROOM:
            raise MachineError(
                f"There is no room for {url_filename(url)} ({int(length) // 2**20} MB).",
                "Free some space, or run `firstbad cache prune`.",
            )
        path = folder / url_filename(url)
        with path.open("wb") as file:
            file.writelines(body_chunks(response))
        if sha256 and file_sha256(path) != sha256:
            raise Retry(cannot_fetch(url, "its hash is not the one that the index lists"))
        return path
