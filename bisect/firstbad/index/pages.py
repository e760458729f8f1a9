"""Reads the list of files that an index has for a project, from JSON, HTML or a folder."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import requests
from packaging.utils import canonicalize_name
from pydantic import BaseModel, ConfigDict, Field

from firstbad import activity
from firstbad.cache.store import Store
from firstbad.index.addresses import Indexes, current_indexes
from firstbad.index.http import Http, HttpClientError, body_chunks
from firstbad.model.errors import InputError, MachineError
from firstbad.model.indexes import Index
from firstbad.model.record import Record, digest
from firstbad.model.redaction import redact

JSON = "application/vnd.pypi.simple.v1+json"
_ACCEPT = f"{JSON}, application/vnd.pypi.simple.v1+html;q=0.5, text/html;q=0.1"


class Entry(BaseModel):
    """One file, with the keys of the Simple API's JSON."""

    model_config = ConfigDict(defer_build=True, populate_by_name=True)

    filename: str
    url: str
    hashes: dict[str, str] = {}
    size: int | None = None
    yanked: bool | str | None = False  # a string gives the reason
    requires_python: str | None = Field(default=None, alias="requires-python")
    upload_time: datetime | None = Field(default=None, alias="upload-time")
    core_metadata: bool | dict[str, str] | None = Field(default=None, alias="core-metadata")

    @property
    def is_yanked(self) -> bool:
        return self.yanked not in (False, None)


class _JsonPage(BaseModel, defer_build=True):
    files: list[Entry]


class Page(Record):
    etag: str = ""
    files: list[Entry] = []


class Pages:
    """Fetches each index page once. A stored copy is used under --offline, or if the page is unchanged."""

    def __init__(self, http: Http, store: Store, indexes: Indexes | None = None) -> None:
        self._fixed_indexes = indexes
        self.offline = http.offline
        self._http = http
        self._store = store
        self._pages: dict[str, Page] = {}
        self._denies_front_page: dict[str, bool] = {}  # whether an index answers 403 even for its front page
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    @property
    def indexes(self) -> Indexes:
        return self._fixed_indexes or current_indexes()

    def with_indexes(self, indexes: Indexes) -> "Pages":
        """Return the pages of these indexes, in place of the request's own."""
        pages = Pages(self._http, self._store, indexes)
        pages.learn_credentials()
        return pages

    def forget(self) -> None:
        self._pages, self._denies_front_page = {}, {}

    def learn_credentials(self) -> None:
        for url in self.indexes.urls:
            self._http.remember_credentials(url)

    def files(self, project: str) -> list[Entry]:
        """Return the project's files from the first index that has any."""
        indexes = self.indexes.for_project(project)
        if indexes[0].kind == "none":
            raise InputError(
                f"{project} is set to come from {indexes[0].url}, so an index's package of that name is not used.",
                f"Give its wheel with --with '{project} @ ADDRESS', or pass --package {project} to test the index's.",
            )
        if indexes[0].kind == "file":
            return [_entry_from_link(index.url) for index in indexes]
        return next(filter(None, (self._files_on_index(index, project) for index in indexes)), [])

    def _files_on_index(self, index: Index, project: str) -> list[Entry]:
        url = index.url if index.kind == "flat" else f"{index.url}{project}/"
        with self._locks[url]:
            if url not in self._pages:
                self._pages[url] = _read_local_page(index, url) if url.startswith("file:") else self._fetch(index, url)
        files = self._pages[url].files
        return [each for each in files if _belongs_to(project, each.filename)] if index.kind == "flat" else files

    def _fetch(self, index: Index, url: str) -> Page:
        key = digest(redact(url))
        stored = self._store.get("pages", key, Page)
        if stored and self.offline:
            return stored
        headers = {"Accept": _ACCEPT} | ({"If-None-Match": stored.etag} if stored and stored.etag else {})
        absent = () if index.kind == "flat" else index.absent
        try:
            page = self._http.fetch(url, partial(_parse_response, stored), headers=headers, absent=absent) or Page()
        except HttpClientError as error:
            if error.status != 403 or not self._uses_403_for_missing(index):
                raise
            page = Page()
        if page is not stored:
            self._store.put("pages", key, page)
        return page

    def _uses_403_for_missing(self, index: Index) -> bool:
        """Whether a 403 from this index only means that it lacks the package, as with an object store.

        If a private index rejects our login, we must not fall back to a public package of the same name.
        """
        if index.kind == "flat" or index == self.indexes.default or index not in self.indexes.searched:
            return False
        with self._locks[index.url]:
            if index.url not in self._denies_front_page:
                self._denies_front_page[index.url] = self._answers_403(index.url)
        if not self._denies_front_page[index.url]:
            return True
        if self._http.has_credentials(index.url):
            return False
        activity.warn(
            f"{redact(index.url)} answers 403, which is taken to mean that it lacks a package. No login was sent."
        )
        return True

    def _answers_403(self, url: str) -> bool:
        try:
            self._http.fetch(url, lambda _: None)
        except HttpClientError as error:
            return error.status == 403
        return False


def url_to_path(url: str) -> Path:
    return Path(unquote(urlsplit(url).path))


def _read_local_page(index: Index, url: str) -> Page:
    root, path = url_to_path(index.url), url_to_path(url)
    if not root.exists():
        raise MachineError(f"The index {root} is not a folder.", "Check its address.")
    if index.kind == "flat" and path.is_dir():
        return Page(files=[Entry(filename=file.name, url=file.as_uri()) for file in sorted(path.iterdir())])
    page = path if path.is_file() else path / "index.html"
    return Page(files=list(_parse_html(page.read_bytes(), url)) if page.is_file() else [])


def _parse_response(stored: Page | None, response: requests.Response) -> Page:
    if stored and response.status_code == 304:
        return stored
    url, body = redact(response.url), b"".join(body_chunks(response))
    try:
        if "json" in response.headers.get("Content-Type", ""):
            files = _JsonPage.model_validate_json(body).files
        else:
            files = list(_parse_html(body, url))
    except ValueError:
        raise MachineError(f"{url} is not a page of a package index.", "Check the index's address.") from None
    for each in files:
        each.url = each.url if each.url.startswith("https://") else urljoin(url, each.url)
    # A server must not point at the files of this machine.
    return Page(etag=response.headers.get("ETag", ""), files=[each for each in files if each.url.startswith("http")])


def _parse_html(body: bytes, url: str) -> Iterator[Entry]:
    import pypi_simple

    for link in pypi_simple.RepositoryPage.from_html(body, url).links:
        entry, attribute = _entry_from_link(link.url), link.get_str_attrib
        entry.requires_python = attribute("data-requires-python")
        entry.yanked = attribute("data-yanked") is not None
        entry.core_metadata = (
            attribute("data-core-metadata") or attribute("data-dist-info-metadata") or "false"
        ) != "false"
        with suppress(ValueError):  # not in the standard, but Torch's index has it and uv reads it
            entry.upload_time = datetime.fromisoformat(attribute("data-upload-time") or "")
        yield entry


def _entry_from_link(link: str) -> Entry:
    url, _, fragment = link.partition("#")
    algorithm, _, value = fragment.partition("=")
    hashes = {algorithm: value} if algorithm in hashlib.algorithms_guaranteed else {}
    return Entry(filename=url_to_path(url).name, url=url, hashes=hashes)


def _belongs_to(project: str, filename: str) -> bool:
    name = filename.partition("-")[0] if filename.endswith(".whl") else filename.rpartition("-")[0]
    return canonicalize_name(name) == project
