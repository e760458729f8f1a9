"""Finds nightlies: dev releases on the index, separate distributions, a separate index, or a bucket of wheels."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cache, cached_property

from packaging.version import Version

from firstbad.builds.bucket import Bucket
from firstbad.builds.releases import Releases
from firstbad.index.catalogue import Catalogue
from firstbad.model.build import Build, Wheel, parse_wheel_name
from firstbad.model.errors import Unbuildable
from firstbad.model.events import Note
from firstbad.model.profile import Profile
from firstbad.model.python import Interpreter


class Nightlies:
    def __init__(
        self, profile: Profile, mirror: str | None, catalogue: Catalogue, releases: Releases, bucket: Bucket, note: Note
    ) -> None:
        self._package = profile.name
        self._layout = profile.nightly
        self._mirror = mirror
        self._catalogue = catalogue
        self._releases = releases
        self._bucket = bucket
        self._note = note

    @property
    def names(self) -> list[str]:
        """Return the distributions that hold only nightlies, such as tf-nightly-cpu."""
        return self._layout.distributions

    @property
    def are_in_bucket(self) -> bool:
        """Whether nightlies are plain files in a bucket. Only the latest is then listed; others are found by commit."""
        return bool(self._layout.bucket)

    @cached_property
    def builds(self) -> list[Build]:
        """Return the nightlies that can be installed on this machine, oldest first."""
        if self.are_in_bucket:
            return self._latest_wheel()
        index = self._mirror or self._layout.index
        found = self._on_own_index(index) if index else self._among_releases()
        usable = [build for build in found if build.pythons and build.is_nightly]
        # Of the variants of one night, the first will do: the preferred distribution, or +cpu before +cu126.
        by_number = {Version(build.parsed_version.public): build for build in reversed(usable) if build.parsed_version}
        return [by_number[number] for number in sorted(by_number)]

    def build_for_commit(self, sha: str) -> Build:
        """Return the build for a commit's wheel in the bucket. This needs no repository."""

        def obtain(interpreter: Interpreter) -> Wheel:
            if wheel := self._bucket.wheel_for_commit(sha, None, interpreter):
                return wheel
            raise Unbuildable(f"There is no wheel of commit {sha[:10]}. With --commits REPO it can be overlaid.")

        uploads = self._bucket.commit_uploads(sha)
        made = min(uploads.values(), default=datetime.now(UTC))
        build = Build(self._package, sha, f"commit:{sha}", self._package, made, get_wheel=obtain)
        return replace(build, pythons=frozenset(uploads) or build.pythons)

    def _on_own_index(self, index: str) -> list[Build]:
        """Return the builds on a separate index of nightlies."""
        return [
            _dated_by_version(self._releases.downloaded(self._package, release))
            for name in self.names or [self._package]
            for release in self._catalogue.for_index(index).releases(name) or ()
        ]

    def _among_releases(self) -> list[Build]:
        """Return the builds of the package and its nightly distributions on the usual index."""
        return [
            Build.from_release(self._package, release, name)
            for name in [*self.names, self._package]
            for release in self._catalogue.releases(name) or ()
        ]

    def _latest_wheel(self) -> list[Build]:
        """Return the bucket's latest wheel as a list of one build, or an empty list if it has none."""
        package = self._package

        @cache  # one command tests one wheel, even if it is replaced meanwhile
        def obtain(interpreter: Interpreter) -> Wheel:
            wheel, commit = self._bucket.latest(interpreter)
            version = parse_wheel_name(wheel.filename)[1]
            built_from = f", built from commit {commit}" if commit else ""
            self._note(f"The nightly is {package} {version}{built_from} (wheel sha256 {wheel.sha256[:12]}).")
            return wheel

        if not (uploads := self._bucket.latest_uploads()):
            return []
        made = max(uploads.values())
        return [Build(package, "nightly", "nightly", package, made, get_wheel=obtain, pythons=frozenset(uploads))]


def nightly_day(build: Build) -> date | None:
    """Return the date in a nightly's version, or else the day on which it was made."""
    made = date_in_version(build.label) or build.created_at
    return made.date() if made else None


def date_in_version(version: str) -> datetime | None:
    if stamp := re.search(r"\.dev(20\d{6})", version):
        with suppress(ValueError):
            return datetime.fromisoformat(stamp[1]).replace(tzinfo=UTC)
    return None


def _dated_by_version(build: Build) -> Build:
    """Date a build by its version where possible, since an object store's upload time changes with each copy."""
    return replace(build, created_at=date_in_version(build.label) or build.created_at)
