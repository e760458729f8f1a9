"""Groups the files that an index lists for a project into releases."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from firstbad.cache.store import Store
from firstbad.index.addresses import Indexes, parse_index
from firstbad.index.pages import Entry, Pages
from firstbad.model import tags
from firstbad.model.build import File, Release, is_pin, releases_available_on
from firstbad.model.days import end_of_day
from firstbad.model.record import Record, digest
from firstbad.model.redaction import redact


class Listing(Record):
    fetched: datetime
    page: str = ""  # only in older stores
    releases: list[Release] | None  # oldest first; None where no index has the project

    @property
    def is_dated(self) -> bool:
        """Whether every release has an upload time. If not, no cut-off applies, so an old listing is out of date."""
        return bool(self.releases) and all(release.uploaded for release in self.releases or ())


class Catalogue:
    def __init__(self, pages: Pages, store: Store) -> None:
        self._pages = pages
        self._store = store
        self._listings: dict[str, Listing] = {}
        self._others: dict[str, Catalogue] = {}
        self._started = datetime.now(UTC)
        self._lock = threading.Lock()

    def forget(self) -> None:
        self._started, self._others = datetime.now(UTC), {}

    def for_index(self, url: str) -> "Catalogue":
        """Return the catalogue of another index. A 403 from it means "not found", as object stores use it."""
        if url not in self._others:
            index = replace(parse_index(url, "a profile or --nightly-url"), absent=(403, 404, 410))
            self._others[url] = Catalogue(self._pages.with_indexes(Indexes(index)), self._store)
        return self._others[url]

    def releases(self, project: str, known_until: date | None = None) -> list[Release] | None:
        """Return a project's releases, oldest first, or None if no index has the project.

        With `known_until`, only releases up to that day matter, so any listing stored since then is reused.
        """
        needed = min(end_of_day(known_until), self._started) if known_until else self._started
        project = canonicalize_name(project)
        addresses = [redact(index.url) for index in self._pages.indexes.for_project(project)]
        key = digest(addresses, project, sorted(tags.platforms()))
        with self._lock:
            listing = self._listings.get(key) or self._store.get("listings", key, Listing)
            stale = listing and (listing.fetched < (needed if listing.is_dated else self._started))
            if not listing or (stale and not self._pages.offline):
                now = datetime.now(UTC)
                listing = Listing(
                    fetched=now, releases=group_into_releases(self._pages.files(project), project) or None
                )
                self._store.put("listings", key, listing)
            self._listings[key] = listing
        return listing.releases

    def covers(self, project: str) -> bool:
        """Whether an index may be asked about a project. False if it is set to come from a repository or a folder."""
        return self._pages.indexes.for_project(canonicalize_name(project))[0].kind != "none"

    def has(self, project: str) -> bool:
        return bool(self.releases(project, date.min))

    def matching(self, project: str, specifier: SpecifierSet, day: date | None) -> list[Release]:
        """Return the releases that a resolver could choose for a requirement on `day`, oldest first."""
        pinned = is_pin(specifier)
        releases = self.releases(project, None if pinned else day) or []
        by_number = {
            release.parsed_version: release
            for release in (releases if pinned else releases_available_on(day, releases))
        }
        return [by_number[number] for number in specifier.filter(by_number)]

    def is_yanked(self, project: str, version: str) -> bool:
        yanked = group_into_releases((each for each in self._pages.files(project) if each.is_yanked), project)
        return any(release.version == version for release in yanked)


def group_into_releases(entries: Iterable[Entry], project: str) -> list[Release]:
    import pypi_simple

    by_version_text: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        with suppress(pypi_simple.UnparsableFilenameError):
            _, version, kind = pypi_simple.parse_filename(entry.filename, project)
            if kind in ("wheel", "sdist"):
                by_version_text[version].append(entry)
    groups: dict[Version, list[Entry]] = defaultdict(list)
    for version, group in by_version_text.items():
        with suppress(InvalidVersion):
            groups[Version(version)] += group
    return [_make_release(number, groups[number]) for number in sorted(groups)]


def _make_release(number: Version, entries: list[Entry]) -> Release:
    return Release(
        version=str(number),
        uploaded=min(filter(None, map(_upload_time, entries)), default=None),
        yanked=all(each.is_yanked for each in entries),
        files=[
            File(
                each.filename, each.url, each.hashes.get("sha256"), each.size, each.requires_python, _upload_time(each)
            )
            for each in entries
            if tags.minors_for_file(each.filename)
        ],
    )


def _upload_time(entry: Entry) -> datetime | None:
    time = entry.upload_time
    return time and (time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC))
