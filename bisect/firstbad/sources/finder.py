"""From the way users spell a BUILD to the build."""

import re
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from firstbad.machine import Machine
from firstbad.model.build import Build
from firstbad.model.days import parse_day
from firstbad.model.errors import InputError, Unbuildable
from firstbad.model.python import Interpreter
from firstbad.model.redaction import redact
from firstbad.model.release import Wheel
from firstbad.sources import files, nightlies, releases
from firstbad.sources.bucket import Bucket
from firstbad.sources.checkouts import Checkouts
from firstbad.sources.git import Repository

SPELLINGS = "a version, latest, nightly, nightly:DATE, commit:SHA, a wheel's path or address, or a checkout's path"


class Finder:
    def __init__(self, machine: Machine, package: str) -> None:
        self._machine = machine
        self.package = package

    @cached_property
    def releases(self) -> list[Build]:
        return releases.all_releases(self._machine, self.package)

    @property
    def has_releases(self) -> bool:
        return self._machine.catalogue.has(self.package)

    @property
    def nightly_names(self) -> list[str]:
        """Distributions that hold nothing but its nightlies, such as tf-nightly-cpu."""
        return self._machine.profiles.of(self.package).nightly.distributions

    @cached_property
    def nightlies(self) -> list[Build]:
        return nightlies.all_nightlies(self._machine, self.package)

    @cached_property
    def checkouts(self) -> Checkouts:
        base = self._machine.options.base
        if base and (base.startswith("commit:") or Path(base).is_dir()):
            raise InputError(f"--base {base} is not a wheel.", "Give a version, `nightly`, or a wheel.")
        return Checkouts(self._machine, self.package, self.find(base) if base else None)

    @cached_property
    def repository(self) -> Repository:
        if not self._machine.options.commits:
            raise InputError(f"That needs the repository of {self.package}.", "Give it with --commits REPO.")
        return Repository.open(self._machine, self._machine.options.commits)

    def within(self, specifier: str | None, pre: bool) -> list[Build]:
        wanted = SpecifierSet(specifier or "")
        return [
            build
            for build in self.releases
            if build.number
            and wanted.contains(build.number, prereleases=True)
            and (pre or not build.number.is_prerelease)
        ]

    def find(self, spelling: str) -> Build:
        text = spelling.strip()
        kind, _, detail = text.partition(":")
        if text.lower() in ("latest", "previous"):
            return self._newest(2 if text.lower() == "previous" else 1)
        if kind.lower() == "nightly":
            return self._nightly(detail)
        if kind.lower() == "commit":
            return self._commit(detail)
        if re.search(r"\.whl($|[?#])", text):
            return files.wheel_build(self._machine, self.package, text)
        try:
            return self._version(Version(text))
        except InvalidVersion:
            if text and Path(text).expanduser().is_dir():
                return self.checkouts.of_folder(Path(text).expanduser(), text)
        raise InputError(f"{redact(text)!r} is not a build of {self.package}.", f"Give {SPELLINGS}.")

    def _newest(self, place: int) -> Build:
        candidates = self.within(None, pre=False) or self.releases
        usable = [build for build in candidates if build.pythons and not build.yanked] or candidates
        if len(usable) < place:
            raise InputError(f"{self.package} has only one release, {usable[0].label}.", "Name another build.")
        return usable[-place]

    def _version(self, number: Version) -> Build:
        pool = self.nightlies if number.is_devrelease and not self._has_bucket else []
        for build in pool or self.releases:
            if build.number and number in (build.number, Version(build.number.public)):
                return build
        known = [build for build in pool or self.releases if build.number]
        below = [build.label for build in known if build.number and build.number < number][-1:]
        above = [build.label for build in known if build.number and build.number > number][:1]
        raise InputError(f"{self.package} has no version {number}.", f"The nearest: {' and '.join(below + above)}.")

    @property
    def _has_bucket(self) -> bool:
        return bool(self._machine.profiles.of(self.package).nightly.bucket)

    def _nightly(self, detail: str) -> Build:
        try:
            day = parse_day(detail) if detail else None
        except ValueError:
            raise InputError(f"{detail!r} is not a date.", "Write it like nightly:2025-11-15.") from None
        if day and self._has_bucket:
            return self._last_commit_of(day)
        if not self.nightlies:
            raise InputError(
                f"No nightly of {self.package} was found for this platform.",
                "Name its index with --nightly-url, or give a wheel or a checkout instead.",
            )
        if not day:
            return self._newest_nightly()
        dated = {nightlies.day_of(build): build for build in self.nightlies}
        if day in dated:
            return dated[day]
        nearest = sorted(filter(None, dated), key=lambda each: abs(each - day))[:2]
        listed = " and ".join(f"nightly:{each}" for each in sorted(nearest)) or "none has a date"
        raise InputError(f"{self.package} has no nightly of {day}.", f"The nearest: {listed}.")

    def _newest_nightly(self) -> Build:
        nightly = next((build for build in reversed(self.nightlies) if not build.yanked), self.nightlies[-1])
        latest = self._newest(1) if nightly.number and self.has_releases else None
        if latest and latest.number and nightly.number and nightly.number < latest.number:
            self._machine.note(f"The newest nightly, {nightly.label}, is behind the latest release, {latest.label}.")
        return nightly

    def _last_commit_of(self, day: date) -> Build:
        if not (commit := self.repository.last_of(day)):
            raise InputError(f"The repository has no commit as old as {day}.", "Give a later date, or a deeper clone.")
        landed = self.repository.landed[commit.sha].date()
        self._machine.note(f"nightly:{day} is the repository's last commit by then, {commit.sha[:10]} of {landed}.")
        return self.checkouts.of_commit(self.repository, commit)

    def _commit(self, name: str) -> Build:
        if self._has_bucket and not self._machine.options.commits and re.fullmatch(r"[0-9a-f]{40}", name):
            return self._commit_without_repository(name)
        commit = self.repository.commit(name)
        if not commit:
            raise InputError(f"The repository has no commit {name!r}.", "Check the hash, or fetch it first.")
        return self.checkouts.of_commit(self.repository, commit)

    def _commit_without_repository(self, sha: str) -> Build:
        bucket = Bucket(self._machine, self.package)

        def obtain(interpreter: Interpreter) -> Wheel:
            if wheel := bucket.of_commit(sha, None, interpreter):
                return wheel
            raise Unbuildable(f"There is no wheel of commit {sha[:10]}. With --commits REPO it can be overlaid.")

        uploads = bucket.uploads_of(sha)
        made = min(uploads.values(), default=datetime.now(UTC))
        build = Build(self.package, sha, f"commit:{sha}", self.package, made, obtain=obtain)
        return replace(build, pythons=frozenset(uploads) or build.pythons)
