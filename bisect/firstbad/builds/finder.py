"""Finds the build that the user names with a BUILD argument."""

import re
from collections.abc import Callable
from datetime import date
from functools import cached_property
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from firstbad.builds.checkouts import Checkouts
from firstbad.builds.git import Repository
from firstbad.builds.nightlies import Nightlies, nightly_day
from firstbad.builds.releases import Releases
from firstbad.builds.trees import WorkingTree
from firstbad.builds.wheel_files import WheelFiles
from firstbad.model.build import Build
from firstbad.model.days import parse_day
from firstbad.model.errors import InputError
from firstbad.model.events import Note
from firstbad.model.options import BuildOptions
from firstbad.model.redaction import redact
from firstbad.textfiles.overwrites import record_input

_BUILD_FORMS = "a version, latest, nightly, nightly:DATE, commit:SHA, a wheel's path or address, or a checkout's path"


class Finder:
    """Finds the builds of one package."""

    def __init__(
        self,
        package: str,
        origins: BuildOptions,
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
        return self._releases.all_builds(self.package)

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
            raise InputError(
                f"Testing commits needs the git repository of {self.package}.", "Give it with --commits REPO."
            )
        return self._open_repository(self._origins.commits)

    def within(self, specifier: str | None, pre: bool) -> list[Build]:
        """Return the releases that match a version specifier, oldest first. `pre` includes pre-releases."""
        wanted = SpecifierSet(specifier or "")
        return [
            build
            for build in self.releases
            if build.parsed_version
            and wanted.contains(build.parsed_version, prereleases=True)
            and (pre or not build.parsed_version.is_prerelease)
        ]

    def find(self, spelling: str) -> Build:
        """Return the build that the user's text names, such as "2.9.0", "nightly" or a path, or raise InputError."""
        text = spelling.strip()
        kind, _, detail = text.partition(":")
        if text.lower() == "latest":
            return self._nth_newest_release(1)
        if text.lower() == "previous":
            return self._nth_newest_release(2)
        if kind.lower() == "nightly":
            return self._find_nightly(detail)
        if kind.lower() == "commit":
            return self._find_commit(detail)
        if re.search(r"\.whl($|[?#])", text):
            return self._wheel_files.build(self.package, text)
        try:
            return self._find_version(Version(text))
        except InvalidVersion:
            if text and Path(text).expanduser().is_dir():
                return self._checkout(Path(text).expanduser(), text)
        raise InputError(f"{redact(text)!r} is not a build of {self.package}.", f"Give {_BUILD_FORMS}.")

    def _checkout(self, folder: Path, spelling: str) -> Build:
        """Return the build of a checkout, and keep the command's output files from overwriting its sources."""
        build, tree = self.checkouts.build_for_folder(folder, spelling), WorkingTree(folder.resolve())
        for name in tree.repository.names("ls-files", "-z") if tree.repository else tree.paths:
            record_input(folder / name, unless_generated=True)
        return build

    def _nth_newest_release(self, place: int) -> Build:
        """Return the newest release for `place` 1, the one before it for 2.

        Prefer final, installable, unyanked ones.
        """
        candidates = self.within(None, pre=False) or self.releases
        usable = [build for build in candidates if build.pythons and not build.yanked] or candidates
        if len(usable) < place:
            raise InputError(f"{self.package} has only one release, {usable[0].label}.", "Name another build.")
        return usable[-place]

    def _find_version(self, number: Version) -> Build:
        pool = self.nightlies.builds if number.is_devrelease and not self.nightlies.are_in_bucket else []
        for build in pool or self.releases:
            if build.parsed_version and number in (build.parsed_version, Version(build.parsed_version.public)):
                return build
        known = [build for build in pool or self.releases if build.parsed_version]
        below = [build.label for build in known if build.parsed_version and build.parsed_version < number][-1:]
        above = [build.label for build in known if build.parsed_version and build.parsed_version > number][:1]
        raise InputError(f"{self.package} has no version {number}.", f"The nearest: {' and '.join(below + above)}.")

    def _find_nightly(self, detail: str) -> Build:
        """Return the nightly of the date in `detail`, or the newest one if that is empty."""
        try:
            day = parse_day(detail) if detail else None
        except ValueError:
            raise InputError(f"{detail!r} is not a date.", "Write it like nightly:2025-11-15.") from None
        if day and self.nightlies.are_in_bucket:
            return self._last_commit_by(day)
        if not self.nightlies.builds:
            raise InputError(
                f"No nightly of {self.package} was found for this platform.",
                "Name its index with --nightly-url, or give a wheel or a checkout instead.",
            )
        if not day:
            return self._newest_nightly()
        dated = {nightly_day(build): build for build in self.nightlies.builds}
        if day in dated:
            return dated[day]
        nearest = sorted(filter(None, dated), key=lambda each: abs(each - day))[:2]
        listed = " and ".join(f"nightly:{each}" for each in sorted(nearest)) or "none has a date"
        raise InputError(f"{self.package} has no nightly of {day}.", f"The nearest: {listed}.")

    def _newest_nightly(self) -> Build:
        nightly = next(
            (build for build in reversed(self.nightlies.builds) if not build.yanked), self.nightlies.builds[-1]
        )
        latest = self._nth_newest_release(1) if nightly.parsed_version and self.has_releases else None
        if (
            latest
            and latest.parsed_version
            and nightly.parsed_version
            and nightly.parsed_version < latest.parsed_version
        ):
            self._note(f"The newest nightly, {nightly.label}, is behind the latest release, {latest.label}.")
        return nightly

    def _last_commit_by(self, day: date) -> Build:
        """Return the build of the last commit made by the end of `day`, which stands in for that day's nightly."""
        if not (commit := self.repository.last_commit_by(day)):
            raise InputError(f"The repository has no commit as old as {day}.", "Give a later date, or a deeper clone.")
        landed = self.repository.committed_at[commit.sha].date()
        self._note(f"nightly:{day} is the repository's last commit by then, {commit.sha[:10]} of {landed}.")
        return self.checkouts.build_for_commit(self.repository, commit)

    def _find_commit(self, name: str) -> Build:
        if self.nightlies.are_in_bucket and not self.has_repository and re.fullmatch(r"[0-9a-f]{40}", name):
            return self.nightlies.build_for_commit(name)
        commit = self.repository.commit(name)
        if not commit:
            raise InputError(f"The repository has no commit {name!r}.", "Check the hash, or fetch it first.")
        return self.checkouts.build_for_commit(self.repository, commit)
