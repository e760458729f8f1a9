"""From the way users spell a BUILD to the build."""

import re
from collections.abc import Callable
from datetime import date
from functools import cached_property
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from firstbad.builds.checkouts import Checkouts
from firstbad.builds.git import Repository
from firstbad.builds.nightlies import Nightlies, day_of
from firstbad.builds.releases import Releases
from firstbad.builds.trees import WorkingTree
from firstbad.builds.wheel_files import WheelFiles
from firstbad.model.build import Build
from firstbad.model.days import parse_day
from firstbad.model.errors import InputError
from firstbad.model.events import Note
from firstbad.model.options import Origins
from firstbad.model.redaction import redact
from firstbad.textfiles.overwrites import record_input

SPELLINGS = "a version, latest, nightly, nightly:DATE, commit:SHA, a wheel's path or address, or a checkout's path"


class Finder:
    def __init__(
        self,
        package: str,
        origins: Origins,
        releases: Releases,
        nightlies: Nightlies,
        wheel_files: WheelFiles,
        checkouts_over: Callable[[Build | None], Checkouts],
        open_repository: Callable[[str], Repository],
        note: Note,
    ) -> None:
        self.package = package
        self.nightlies = nightlies
        self._origins = origins
        self._releases = releases
        self._wheel_files = wheel_files
        self._checkouts_over = checkouts_over
        self._open_repository = open_repository
        self._note = note

    @cached_property
    def releases(self) -> list[Build]:
        return self._releases.of(self.package)

    @property
    def has_releases(self) -> bool:
        return self._releases.exist(self.package)

    @property
    def has_repository(self) -> bool:
        return bool(self._origins.commits)

    @cached_property
    def checkouts(self) -> Checkouts:
        base = self._origins.base
        if base and (base.startswith("commit:") or Path(base).is_dir()):
            raise InputError(f"--base {base} is not a wheel.", "Give a version, `nightly`, or a wheel.")
        return self._checkouts_over(self.find(base) if base else None)

    @cached_property
    def repository(self) -> Repository:
        if not self._origins.commits:
            raise InputError(f"That needs the repository of {self.package}.", "Give it with --commits REPO.")
        return self._open_repository(self._origins.commits)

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
        if text.lower() == "latest":
            return self._newest(1)
        if text.lower() == "previous":
            return self._newest(2)
        if kind.lower() == "nightly":
            return self._nightly(detail)
        if kind.lower() == "commit":
            return self._commit(detail)
        if re.search(r"\.whl($|[?#])", text):
            return self._wheel_files.build(self.package, text)
        try:
            return self._version(Version(text))
        except InvalidVersion:
            if text and Path(text).expanduser().is_dir():
                return self._checkout(Path(text).expanduser(), text)
        raise InputError(f"{redact(text)!r} is not a build of {self.package}.", f"Give {SPELLINGS}.")

    def _checkout(self, folder: Path, spelling: str) -> Build:
        """Return the build of a checkout, and protect its sources from the command's outputs."""
        build, tree = self.checkouts.of_folder(folder, spelling), WorkingTree(folder.resolve())
        for name in tree.repository.names("ls-files", "-z") if tree.repository else tree.paths:
            record_input(folder / name, unless_generated=True)
        return build

    def _newest(self, place: int) -> Build:
        candidates = self.within(None, pre=False) or self.releases
        usable = [build for build in candidates if build.pythons and not build.yanked] or candidates
        if len(usable) < place:
            raise InputError(f"{self.package} has only one release, {usable[0].label}.", "Name another build.")
        return usable[-place]

    def _version(self, number: Version) -> Build:
        pool = self.nightlies.builds if number.is_devrelease and not self.nightlies.are_in_bucket else []
        for build in pool or self.releases:
            if build.number and number in (build.number, Version(build.number.public)):
                return build
        known = [build for build in pool or self.releases if build.number]
        below = [build.label for build in known if build.number and build.number < number][-1:]
        above = [build.label for build in known if build.number and build.number > number][:1]
        raise InputError(f"{self.package} has no version {number}.", f"The nearest: {' and '.join(below + above)}.")

    def _nightly(self, detail: str) -> Build:
        try:
            day = parse_day(detail) if detail else None
        except ValueError:
            raise InputError(f"{detail!r} is not a date.", "Write it like nightly:2025-11-15.") from None
        if day and self.nightlies.are_in_bucket:
            return self._last_commit_of(day)
        if not self.nightlies.builds:
            raise InputError(
                f"No nightly of {self.package} was found for this platform.",
                "Name its index with --nightly-url, or give a wheel or a checkout instead.",
            )
        if not day:
            return self._newest_nightly()
        dated = {day_of(build): build for build in self.nightlies.builds}
        if day in dated:
            return dated[day]
        nearest = sorted(filter(None, dated), key=lambda each: abs(each - day))[:2]
        listed = " and ".join(f"nightly:{each}" for each in sorted(nearest)) or "none has a date"
        raise InputError(f"{self.package} has no nightly of {day}.", f"The nearest: {listed}.")

    def _newest_nightly(self) -> Build:
        nightly = next(
            (build for build in reversed(self.nightlies.builds) if not build.yanked), self.nightlies.builds[-1]
        )
        latest = self._newest(1) if nightly.number and self.has_releases else None
        if latest and latest.number and nightly.number and nightly.number < latest.number:
            self._note(f"The newest nightly, {nightly.label}, is behind the latest release, {latest.label}.")
        return nightly

    def _last_commit_of(self, day: date) -> Build:
        if not (commit := self.repository.last_of(day)):
            raise InputError(f"The repository has no commit as old as {day}.", "Give a later date, or a deeper clone.")
        landed = self.repository.landed[commit.sha].date()
        self._note(f"nightly:{day} is the repository's last commit by then, {commit.sha[:10]} of {landed}.")
        return self.checkouts.of_commit(self.repository, commit)

    def _commit(self, name: str) -> Build:
        if self.nightlies.are_in_bucket and not self.has_repository and re.fullmatch(r"[0-9a-f]{40}", name):
            return self.nightlies.of_commit(name)
        commit = self.repository.commit(name)
        if not commit:
            raise InputError(f"The repository has no commit {name!r}.", "Check the hash, or fetch it first.")
        return self.checkouts.of_commit(self.repository, commit)
