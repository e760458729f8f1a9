"""Downloads wheels from a file server that has the latest nightly and a wheel for each commit, as Ray's does."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cached_property

import requests
from packaging.version import Version

from firstbad import activity
from firstbad.cache.store import Store
from firstbad.index.addresses import parse_index
from firstbad.index.http import Http
from firstbad.index.wheels import Wheels, read_wheel_commit
from firstbad.model import tags
from firstbad.model.build import Wheel
from firstbad.model.errors import Unbuildable
from firstbad.model.profile import Profile
from firstbad.model.python import Interpreter
from firstbad.model.record import digest
from firstbad.model.redaction import redact

_ABSENT = (403, 404, 410)  # S3 answers 403 for a missing file where listing is denied
_STALE = timedelta(days=14)

Uploads = dict[int, datetime]  # upload times, by the x of Python 3.x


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
    def _base_url(self) -> str:
        return parse_index(self._mirror or self._layout.bucket or "", "a profile or --nightly-url").url

    def latest_uploads(self) -> Uploads:
        """Return when each Python's latest wheel was uploaded, except the stale ones that dropped Pythons leave."""
        uploads = self._newest_uploads(self._latest_templates, "")
        return {minor: made for minor, made in uploads.items() if max(uploads.values()) - made < _STALE}

    def commit_uploads(self, sha: str) -> Uploads:
        """Return when a commit's wheel for each Python was uploaded."""
        return self._newest_uploads(self._layout.commit, sha)

    def latest(self, interpreter: Interpreter) -> tuple[Wheel, str | None]:
        """Download the latest nightly. Return it with its commit, since its file name never changes."""
        urls = self._urls(self._latest_templates, self._layout.versions, interpreter.minor, "")
        wheel = self._download_first(urls, mutable=True)
        if not wheel:
            raise Unbuildable(f"There is no nightly wheel for Python 3.{interpreter.minor}.")
        return wheel, read_wheel_commit(self._wheels.path(wheel), self._profile.source)

    def wheel_for_commit(self, sha: str, version: str | None, interpreter: Interpreter) -> Wheel | None:
        """Download a commit's wheel, if there is one. Raise Unbuildable if it was really built from another commit."""
        versions = [version] if version else self._layout.versions
        wheel = self._download_first(self._urls(self._layout.commit, versions, interpreter.minor, sha), mutable=False)
        inside = wheel and read_wheel_commit(self._wheels.path(wheel), self._profile.source)
        if inside and inside != sha:
            raise Unbuildable(f"The wheel filed under {sha[:10]} was built from {inside[:10]}, so it is refused.")
        return wheel

    @property
    def _latest_templates(self) -> list[str]:
        return [self._layout.latest] if self._layout.latest else []

    def _newest_uploads(self, templates: list[str], sha: str) -> Uploads:
        """Return the upload times for the newest version that has wheels. Those of a commit are looked up only once."""
        key = digest(redact(self._base_url), templates, sha)
        stored = self._store.get("uploads", key, Uploads)
        if stored and (self._http.offline or (sha and not self._fresh)):
            return stored
        found = (self._uploads(templates, version, sha) for version in self._layout.versions)
        uploads = next(filter(None, found), {})
        self._store.put("uploads", key, uploads)
        return uploads

    def _uploads(self, templates: list[str], version: str, sha: str) -> Uploads:
        """Ask the server which Pythons have a wheel of this version, and when each was uploaded."""
        minors = {
            url: minor for minor in tags.testable_minors() for url in self._urls(templates, [version], minor, sha)
        }
        with activity.thread_pool(8) as pool:
            times = zip(minors.values(), pool.map(self._upload_time, minors), strict=True)
            return dict(sorted((minor, made) for minor, made in times if made))

    def _urls(self, templates: list[str], versions: list[str], minor: int, sha: str) -> Iterator[str]:
        """Yield each URL at which a wheel for this machine and Python 3.`minor` might be."""
        platforms = [each for each in self._layout.platforms if each in tags.platforms()]
        for template in templates:
            for version in versions:
                for platform in platforms:
                    python = "py3-none" if platform == "any" else f"cp3{minor}-{tags.abi_tag(minor)}"
                    file = f"{self._profile.name.replace('-', '_')}-{version}-{python}-{platform}.whl"
                    yield self._base_url + template.format(file=file, sha=sha, release=Version(version).base_version)

    def _upload_time(self, url: str) -> datetime | None:
        """Return when a file was uploaded, or None if there is no such file."""

        def modified(response: requests.Response) -> datetime:
            try:
                return parsedate_to_datetime(response.headers.get("Last-Modified", "")).astimezone(UTC)
            except ValueError:
                return datetime.now(UTC)

        return self._http.fetch(url, modified, method="HEAD", absent=_ABSENT)

    def _download_first(self, urls: Iterable[str], mutable: bool) -> Wheel | None:
        """Return the wheel at the first URL that has one. `mutable` means that the file at a URL may be replaced."""
        candidates = [url for url in urls if url not in self._missing]
        may_use_cache = self._http.offline or not mutable
        if may_use_cache and (stored := next(filter(None, map(self._wheels.downloaded, candidates)), None)):
            return stored
        for url in candidates:
            if wheel := self._wheels.download(url, mutable=mutable, absent=_ABSENT):
                return wheel
            self._missing.add(url)
        return None
