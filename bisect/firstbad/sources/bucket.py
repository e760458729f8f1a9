"""Wheels kept as plain files, the latest and one for each commit, as Ray's are."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import requests
from packaging.version import Version

from firstbad.envs.interpreters import Interpreter
from firstbad.errors import Unbuildable
from firstbad.machine import Machine
from firstbad.redaction import redact
from firstbad.sources import tags
from firstbad.sources.wheels import Wheel, commit_in
from firstbad.store.records import digest

_ABSENT = (403, 404, 410)  # S3 answers 403 for a missing file where listing is denied


class Bucket:
    def __init__(self, machine: Machine, package: str) -> None:
        self._machine = machine
        self._profile = machine.profiles.of(package)
        self._layout = self._profile.nightly
        self._base = (machine.options.nightly_url or self._layout.bucket or "").rstrip("/")

    def latest_pythons(self) -> frozenset[int]:
        """The Pythons that the newest version among the latest wheels is there for."""
        key = digest(redact(self._base), self._layout.latest)
        store = self._machine.cache.store
        if self._machine.options.offline:
            return frozenset(store.get("latest", key, list[int]) or ())
        found: list[int] = []
        for version in self._layout.versions:
            found = [minor for minor in tags.minors() if any(map(self._uploaded, self._latest([version], minor)))]
            if found:
                break
        store.put("latest", key, found)
        return frozenset(found)

    def latest(self, interpreter: Interpreter) -> tuple[Wheel, str | None]:
        """The wheel, and the commit inside it. Its name never changes, so only those two identify it."""
        wheel = self._first(self._latest(self._layout.versions, interpreter.minor), mutable=True)
        if not wheel:
            raise Unbuildable(f"There is no nightly wheel for Python 3.{interpreter.minor}.")
        return wheel, commit_in(self._machine.wheels.path(wheel), self._profile.source)

    def of_commit(self, sha: str, version: str | None, interpreter: Interpreter) -> Wheel | None:
        versions = [version] if version else self._layout.versions
        wheel = self._first(self._urls(self._layout.commit, versions, interpreter.minor, sha), mutable=False)
        inside = wheel and commit_in(self._machine.wheels.path(wheel), self._profile.source)
        if inside and inside != sha:
            raise Unbuildable(f"The wheel filed under {sha[:10]} was built from {inside[:10]}, so it is refused.")
        return wheel

    def survey(self, sha: str) -> tuple[frozenset[int], datetime | None]:
        """The Pythons that a commit has wheels for, and when those were uploaded."""
        for version in self._layout.versions:
            urls = {
                url: minor for minor in tags.minors() for url in self._urls(self._layout.commit, [version], minor, sha)
            }
            if found := {urls[url]: made for url in urls if (made := self._uploaded(url))}:
                return frozenset(found), min(found.values())
        return frozenset(), None

    def _latest(self, versions: list[str], minor: int) -> Iterator[str]:
        return self._urls([self._layout.latest] if self._layout.latest else [], versions, minor, "")

    def _urls(self, templates: list[str], versions: list[str], minor: int, sha: str) -> Iterator[str]:
        platforms = [each for each in self._layout.platforms if each in tags.platforms()]
        for template in templates:
            for version in versions:
                for platform in platforms:
                    python = "py3-none" if platform == "any" else f"cp3{minor}-{tags.abi_of(minor)}"
                    file = f"{self._profile.name.replace('-', '_')}-{version}-{python}-{platform}.whl"
                    path = template.format(file=file, sha=sha, release=Version(version).base_version)
                    yield f"{self._base}/{path}"

    def _uploaded(self, url: str) -> datetime | None:
        """None where there is no such file."""

        def modified(response: requests.Response) -> datetime:
            try:
                return parsedate_to_datetime(response.headers.get("Last-Modified", "")).astimezone(UTC)
            except ValueError:
                return datetime.now(UTC)

        return self._machine.http.fetch(url, modified, method="HEAD", absent=_ABSENT)

    def _first(self, urls: Iterable[str], mutable: bool) -> Wheel | None:
        wheels, candidates = self._machine.wheels, list(urls)
        if self._machine.options.offline or not mutable:
            stored = next(filter(None, map(wheels.downloaded, candidates)), None)
            if stored:
                return stored
        return next(filter(None, (wheels.download(url, mutable=mutable, absent=_ABSENT) for url in candidates)), None)
