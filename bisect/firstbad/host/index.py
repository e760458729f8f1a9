"""A project's releases, read from the Simple API in its JSON or its HTML form."""

import hashlib
import json
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from firstbad.host.addresses import Indexes, normalise
from firstbad.host.http import Http
from firstbad.host.store import Store
from firstbad.model import tags
from firstbad.model.days import end_of
from firstbad.model.digest import digest
from firstbad.model.errors import MachineError
from firstbad.model.record import Record
from firstbad.model.redaction import redact
from firstbad.model.release import File, Release, is_pin

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

_ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.5, text/html;q=0.1"


class Listing(Record):
    fetched: datetime
    page: str  # a digest of the page, so that an unchanged one is not parsed again
    releases: list[Release] | None  # oldest first; None where no index has the project

    @property
    def is_dated(self) -> bool:
        """If not, no cut-off applies, and a release published since the page was fetched counts for any day."""
        return bool(self.releases) and all(release.uploaded for release in self.releases or ())


class Catalogue:
    def __init__(self, indexes: Indexes, http: Http, store: Store, absent: tuple[int, ...] = (404, 410)) -> None:
        self._indexes = indexes
        self._http = http
        self._store = store
        self._absent = absent
        self._listings: dict[str, Listing] = {}
        self._others: dict[str, Catalogue] = {}
        self._started = datetime.now(UTC)
        self._lock = threading.Lock()
        for url in indexes.urls:
            http.learn(url)

    def at(self, url: str) -> "Catalogue":
        """That of another index. Those served from object stores answer 403 for what they lack."""
        if url not in self._others:
            indexes = Indexes((normalise(url, "a profile or --nightly-url"),))
            self._others[url] = Catalogue(indexes, self._http, self._store, absent=(403, 404, 410))
        return self._others[url]

    def releases(self, project: str, known_until: date | None = None) -> list[Release] | None:
        """With `known_until`, only what existed by that day matters, so a page stored since then will do."""
        needed = min(end_of(known_until), self._started) if known_until else self._started
        key = digest(self._indexes.identity, project, sorted(tags.platforms()))
        with self._lock:
            listing = self._listings.get(project) or self._store.get("listings", key, Listing)
            stale = listing and (listing.fetched < (needed if listing.is_dated else self._started))
            if not listing or (stale and not self._http.offline):
                listing = self._fetch(project, listing)
                self._store.put("listings", key, listing)
            self._listings[project] = listing
        return listing.releases

    def has(self, project: str) -> bool:
        return bool(self.releases(project, date.min))

    def matching(self, project: str, specifier: SpecifierSet, day: date | None) -> list[Release]:
        """The releases that a resolver could take for a requirement on that day, oldest first."""
        pinned = is_pin(specifier)
        releases = self.releases(project, None if pinned else day) or []
        by_number = {
            release.number: release
            for release in releases
            if pinned or not (release.yanked or (day and release.uploaded and release.uploaded >= end_of(day)))
        }
        return [by_number[number] for number in specifier.filter(by_number)]

    def _fetch(self, project: str, stored: Listing | None) -> Listing:
        now = datetime.now(UTC)
        for index in self._indexes.urls:
            if page := self._page(f"{index}{project}/"):
                body, is_json, url = page
                mark = hashlib.sha256(body).hexdigest()
                if stored and stored.page == mark:
                    return stored.model_copy(update={"fetched": now})
                if releases := _group(_parse(body, is_json, redact(url), project)):
                    return Listing(fetched=now, page=mark, releases=releases)
        return Listing(fetched=now, page="", releases=None)

    def _page(self, url: str) -> tuple[bytes, bool, str] | None:
        if url.startswith("file:"):
            path = Path(unquote(urlsplit(url).path)) / "index.html"
            if not path.parent.parent.is_dir():
                raise MachineError(f"The index {path.parent.parent} is not a folder.", "Check its address.")
            return (path.read_bytes(), False, url) if path.is_file() else None
        return self._http.fetch(
            url,
            lambda response: (
                response.content,
                "json" in response.headers.get("Content-Type", ""),
                response.url,
            ),
            accept=_ACCEPT,
            absent=self._absent,
        )


def _parse(body: bytes, is_json: bool, url: str, project: str) -> list["DistributionPackage"]:
    import pypi_simple

    try:
        if is_json:
            return pypi_simple.ProjectPage.from_json_data(json.loads(body), url).packages
        return list(_from_html(body, url, project))
    except (ValueError, pypi_simple.UnsupportedRepoVersionError):
        raise MachineError(f"{url} is not a page of a package index.", "Check the index's address.") from None


def _from_html(body: bytes, url: str, project: str) -> Iterator["DistributionPackage"]:
    import pypi_simple

    for link in pypi_simple.RepositoryPage.from_html(body, url).links:
        package = pypi_simple.DistributionPackage.from_link(link, project)
        with suppress(ValueError):  # not in the standard, but Torch's index has it and uv reads it
            package.upload_time = datetime.fromisoformat(link.get_str_attrib("data-upload-time") or "")
        yield package


def _group(packages: list["DistributionPackage"]) -> list[Release]:
    groups: dict[Version, list[DistributionPackage]] = defaultdict(list)
    for package in packages:
        if package.package_type in ("wheel", "sdist"):
            with suppress(InvalidVersion):
                groups[Version(package.version or "")].append(package)
    return [_release(number, groups[number]) for number in sorted(groups)]


def _release(number: Version, packages: list["DistributionPackage"]) -> Release:
    times = [each.upload_time for each in packages if each.upload_time]
    return Release(
        version=str(number),
        uploaded=min(
            (time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC) for time in times),
            default=None,
        ),
        yanked=all(each.is_yanked for each in packages),
        files=[
            File(each.filename, each.url, each.digests.get("sha256"), each.size, each.requires_python)
            for each in packages
            if tags.served_by(each.filename)
        ],
    )
