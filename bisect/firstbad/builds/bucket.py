"""Wheels kept as plain files, the latest and one for each commit, as Ray's are."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cached_property

import requests
from packaging.version import Version

from firstbad import activity
from firstbad.cache.store import Store
from firstbad.index.addresses import index_at
from firstbad.index.http import Http
from firstbad.index.wheels import Wheels, commit_in
from firstbad.model import tags
from firstbad.model.build import Wheel
from firstbad.model.errors import Unbuildable
from firstbad.model.profile import Profile
from firstbad.model.python import Interpreter
from firstbad.model.record import digest
from firstbad.model.redaction import redact

_ABSENT = (403, 404, 410)  # S3 answers 403 for a missing file where listing is denied
_STALE = timedelta(days=14)

Uploads = dict[int, datetime]  # by the x of Python 3.x


class Bucket:
    def __init__(
        self, profile: Profile, mirror: str | None, http: Http, wheels: Wheels, store: Store, fresh: bool
    ) -> None:
        self._profile = profile
        self._layout = profile.nightly
        self._mirror = mirror
        self._http = http
        self._wheels = wheels
        self._store = store
        self._fresh = fresh
        self._missing: set[str] = set()

    @cached_property
    def _base(self) -> str:
        return index_at(self._mirror or self._layout.bucket or "", "a profile or --nightly-url").url

    def latest_uploads(self) -> Uploads:
        """A Python that is no longer built for keeps its last wheel for ever, so those left behind do not count."""
        uploads = self._survey(self._latest_templates, "")
        return {minor: made for minor, made in uploads.items() if max(uploads.values()) - made < _STALE}

    def uploads_of(self, sha: str) -> Uploads:
        return self._survey(self._layout.commit, sha)

    def latest(self, interpreter: Interpreter) -> tuple[Wheel, str | None]:
        """The wheel, and the commit inside it. Its name never changes, so only those two identify it."""
        urls = self._urls(self._latest_templates, self._layout.versions, interpreter.minor, "")
        wheel = self._first(urls, mutable=True)
        if not wheel:
            raise Unbuildable(f"There is no nightly wheel for Python 3.{interpreter.minor}.")
        return wheel, commit_in(self._wheels.path(wheel), self._profile.source)

    def of_commit(self, sha: str, version: str | None, interpreter: Interpreter) -> Wheel | None:
        versions = [version] if version else self._layout.versions
        wheel = self._first(self._urls(self._layout.commit, versions, interpreter.minor, sha), mutable=False)
        inside = wheel and commit_in(self._wheels.path(wheel), self._profile.source)
        if inside and inside != sha:
            raise Unbuildable(f"The wheel filed under {sha[:10]} was built from {inside[:10]}, so it is refused.")
        return wheel

    @property
    def _latest_templates(self) -> list[str]:
        return [self._layout.latest] if self._layout.latest else []

    def _survey(self, templates: list[str], sha: str) -> Uploads:
        """The wheels of the newest version that has any. Those of a commit never change, so they are asked for once."""
        key = digest(redact(self._base), templates, sha)
        stored = self._store.get("uploads", key, Uploads)
        if stored and (self._http.offline or (sha and not self._fresh)):
            return stored
        found = (self._uploads(templates, version, sha) for version in self._layout.versions)
        uploads = next(filter(None, found), {})
        self._store.put("uploads", key, uploads)
        return uploads

    def _uploads(self, templates: list[str], version: str, sha: str) -> Uploads:
        minors = {url: minor for minor in tags.minors() for url in self._urls(templates, [version], minor, sha)}
        with activity.thread_pool(8) as pool:
            times = zip(minors.values(), pool.map(self._uploaded, minors), strict=True)
            return dict(sorted((minor, made) for minor, made in times if made))

    def _urls(self, templates: list[str], versions: list[str], minor: int, sha: str) -> Iterator[str]:
        platforms = [each for each in self._layout.platforms if each in tags.platforms()]
        for template in templates:
            for version in versions:
                for platform in platforms:
                    python = "py3-none" if platform == "any" else f"cp3{minor}-{tags.abi_of(minor)}"
                    file = f"{self._profile.name.replace('-', '_')}-{version}-{python}-{platform}.whl"
                    yield self._base + template.format(file=file, sha=sha, release=Version(version).base_version)

    def _uploaded(self, url: str) -> datetime | None:
        """None where there is no such file."""

        def modified(response: requests.Response) -> datetime:
            try:
                return parsedate_to_datetime(response.headers.get("Last-Modified", "")).astimezone(UTC)
            except ValueError:
                return datetime.now(UTC)

        return self._http.fetch(url, modified, method="HEAD", absent=_ABSENT)

    def _first(self, urls: Iterable[str], mutable: bool) -> Wheel | None:
        candidates = [url for url in urls if url not in self._missing]
        may_recall = self._http.offline or not mutable
        if may_recall and (stored := next(filter(None, map(self._wheels.downloaded, candidates)), None)):
            return stored
        for url in candidates:
            if wheel := self._wheels.download(url, mutable=mutable, absent=_ABSENT):
                return wheel
            self._missing.add(url)
        return None
