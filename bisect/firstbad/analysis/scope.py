"""Chooses the builds that a bisection searches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import takewhile

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from firstbad.analysis.build_runs import BuildRuns
from firstbad.analysis.choose_bug import ComparisonBuilds
from firstbad.builds.finder import Finder
from firstbad.model.build import Build, is_pin
from firstbad.model.errors import InputError
from firstbad.model.events import Note
from firstbad.model.options import Settings
from firstbad.model.profile import Arrival
from firstbad.model.repro import Repro

_BEFORE_PYTHON_3_BUILDS = date(2015, 1, 1)  # an older sdist seldom builds on 3.6, and takes long to find that out
_NEXT_SERIES_WITHIN = timedelta(days=180)


def likely_builds(builds: Sequence[Build], stated: str | None, filed: date | None) -> list[int]:
    """Return the indexes of the builds on which to look for a bug reported with this version and date, likeliest first.

    Neighbours are included, since a development version lies between two releases and the bug may be unreleased.
    """
    number = _with_dropped_dot(_version(stated), builds)
    exact = [index for index, build in enumerate(builds) if number and build.parsed_version == number]
    below = [
        index for index, build in enumerate(builds) if number and build.parsed_version and build.parsed_version < number
    ][-1:]
    by_date = [
        index for index, build in enumerate(builds) if filed and build.created_at and build.created_at.date() <= filed
    ][-1:]
    if by_date and below and len({build.series for build in builds[by_date[0] : below[0] + 1]}) > 2:
        below = []  # the number is mistyped, or is one such as 3.0.0.dev0, which is kept through dozens of releases
    if number and number.is_prerelease and not exact:
        # The releases on both sides, the older one first. A nightly's number is a better guide than the report's day.
        on_the_day = by_date or ([0] if filed else [])
        starts = (on_the_day + below if number.dev == 0 else below + on_the_day) or [0]
        around = [index for start in starts for index in (start, start + 1)]
    else:
        starts = list(dict.fromkeys(exact + by_date if exact else below + by_date))
        if not starts and (number or filed):
            starts = [0]  # the report is older than every build that can run
        around = [*starts, *(start + 1 for start in starts), *(start - 1 for start in starts[:1])]
    if filed and by_date and not exact:
        around += _next_series(builds, by_date[0], filed)
    return [index for index in dict.fromkeys(around) if 0 <= index < len(builds)]


def _with_dropped_dot(number: Version | None, builds: Sequence[Build]) -> Version | None:
    """Read 0.84 as 0.8.4, if only that is a release."""
    if not number or number.minor < 10 or any(each.series == number.release[:2] for each in builds):
        return number
    meant = Version(f"{number.major}.{number.minor // 10}.{number.minor % 10}")
    return meant if len(number.release) == 2 and any(each.parsed_version == meant for each in builds) else number


def _next_series(builds: Sequence[Build], newest: int, filed: date) -> list[int]:
    """Return the first release of the series after that of `newest`, if it came soon enough after the report.

    A report that names no release is often about the main branch, from which that one is made.
    """
    later = [index for index in range(newest, len(builds)) if builds[index].series != builds[newest].series][:1]
    made = builds[later[0]].created_at if later else None
    return later if made and made.date() - filed <= _NEXT_SERIES_WITHIN else []


def too_old(builds: Sequence[Build]) -> list[Build]:
    """Return the oldest releases, up to the first that has a usable wheel or an sdist that is likely to build."""
    is_compiled = bool(builds[-1].release and builds[-1].release.is_compiled)

    def is_too_old(build: Build) -> bool:
        if not build.release or build.release.wheel_pythons:
            return False
        is_ancient = build.created_at is not None and build.created_at.date() < _BEFORE_PYTHON_3_BUILDS
        return is_compiled or is_ancient or not build.pythons

    return list(takewhile(is_too_old, builds[:-1]))


def _version(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except InvalidVersion:
        return None


@dataclass(frozen=True)
class Scope:
    """The builds to search, in order, with the indexes of those that the user or the report named."""

    title: str
    builds: list[Build]
    good: int | None = None
    bad: int | None = None
    reported: int | None = None
    is_current: bool = False  # it reaches the package's newest release
    newest: Build | None = None  # that release, where it is known

    def without_oldest(self, count: int) -> "Scope":
        indexes = self.good, self.bad, self.reported
        good, bad, reported = (None if index is None else max(0, index - count) for index in indexes)
        return replace(self, builds=self.builds[count:], good=good, bad=bad, reported=reported)

    def references(self, runs_at: Callable[[int], BuildRuns]) -> ComparisonBuilds:
        """Choose the builds whose output the bad build's is compared with: the good one if given, else both ends."""
        if self.good is not None:
            return ComparisonBuilds([runs_at(self.good)], [])
        oldest, newest = 0, len(self.builds) - 1
        older = [] if self.bad == oldest else [runs_at(oldest)]
        later = [] if self.bad == newest else [runs_at(newest)]
        return ComparisonBuilds(older, later)


def scope_to_search(repro: Repro, finder: Finder, note: Note) -> Scope:
    """Return the builds that a bisection searches first, after checking --good, --bad and --range."""
    settings = repro.settings
    good, bad = (finder.find(each) if each else None for each in (settings.good, settings.bad))
    if good and good == bad:
        raise InputError(f"--good and --bad are both {good.label}.", "Give two different builds.")
    if good and bad and good.is_commit and bad.is_commit:
        return _between_commits(finder, good, bad)
    for name, build in (("good", good), ("bad", bad)):
        if (
            settings.range
            and build
            and build.parsed_version
            and not SpecifierSet(settings.range).contains(build.parsed_version, True)
        ):
            raise InputError(f"--{name} {build.label} is outside the range {settings.range}.", "Widen --range.")
    if not settings.range and (own := _required_range(repro, finder.package)):
        note(f"The range comes from the script's requirement {own}; --range widens it.")
    scope = scope_around(repro, finder, good, bad)
    if not settings.is_from_report or settings.range:
        return scope
    left_out, why = too_old(scope.builds), "have no wheel for Python 3.6 or later"
    for arrival in repro.arrivals:
        earlier = _before_arrival(scope.builds, arrival, _version(settings.reported))
        if len(earlier) > len(left_out):
            left_out, why = earlier, f"lack {arrival.name}"
    if not left_out or good in left_out or bad in left_out:
        return scope
    note(f"Releases up to {left_out[-1].label} {why}, and were left out; --range includes them.")
    return scope.without_oldest(len(left_out))


def _before_arrival(builds: Sequence[Build], arrival: Arrival, reported: Version | None) -> list[Build]:
    """Return the releases that lack a part of the package, unless the report is about one of them."""
    first = Version(arrival.release)
    if reported and Version(reported.base_version) < first:
        return []
    return list(takewhile(lambda build: build.parsed_version and build.parsed_version < first, builds[:-1]))


def scope_around(repro: Repro, finder: Finder, good: Build | None, bad: Build | None) -> Scope:
    """Return the builds in the repro's range, with `good` and `bad` among them and nothing beyond `good`."""
    own = _required_range(repro, finder.package)
    specifier = repro.settings.range or (str(own.specifier) if own else None)
    named = [each for each in (good, bad) if each]
    if good and bad and good.is_nightly and bad.is_nightly:
        candidates = _nightlies_first(finder, specifier)
    elif named and not finder.has_releases and not repro.settings.nightlies and not finder.nightlies.names:
        candidates = []  # wheels or checkouts of a package that is on no index
    else:
        candidates = _candidates(repro.settings, finder, specifier)
    builds = _merged(candidates, named)
    if good:  # nothing beyond it, on the side away from the bug, matters
        index = builds.index(good)
        builds = builds[: index + 1] if bad and builds.index(bad) < index else builds[index:]
    if not builds:
        first, last = finder.releases[0].label, finder.releases[-1].label
        raise InputError(
            f"No release of {finder.package} is in the range {specifier or 'of final releases'}.",
            f"Its releases go from {first} to {last}; pre-releases need --pre, and nightlies --nightlies.",
        )
    kind = "Nightlies" if all(build.is_nightly for build in builds) else "Releases"
    return Scope(
        f"{kind} of {finder.package}",
        builds,
        good=builds.index(good) if good else None,
        bad=builds.index(bad) if bad else None,
        reported=_reported_index(repro, finder, builds),
        is_current=_is_current(builds, finder),
        newest=finder.find("latest") if finder.has_releases else None,
    )


def _is_current(builds: list[Build], finder: Finder) -> bool:
    """Whether the builds reach the package's newest release, or its newest nightly if it has no release."""
    reached = max((build.parsed_version for build in builds if build.parsed_version), default=None)
    if finder.has_releases:
        newest = finder.find("latest").parsed_version
    else:
        newest = max((build.parsed_version for build in finder.nightlies.builds if build.parsed_version), default=None)
    return bool(reached and newest and reached >= newest)


def _candidates(settings: Settings, finder: Finder, specifier: str | None) -> list[Build]:
    """Return the releases in range. With --nightlies, add the nightlies beyond them, but not those in between."""
    if settings.package in finder.nightlies.names:
        return [each for each in _nightlies(finder, specifier) if each.distribution == settings.package]
    if not settings.nightlies:
        return finder.within(specifier, settings.pre)
    releases = finder.within(specifier, settings.pre) if finder.has_releases else []
    everything = _merged(_nightlies(finder, specifier), releases)
    if not releases:
        return everything
    earlier = everything[: everything.index(releases[0])] if specifier else []
    return [*earlier, *releases, *everything[everything.index(releases[-1]) + 1 :]]


def _nightlies_first(finder: Finder, specifier: str | None) -> list[Build]:
    """Return the nightlies in range, and the releases after the last one. Earlier releases are on other branches."""
    releases = finder.within(specifier, pre=False) if finder.has_releases else []
    nightlies = _nightlies(finder, specifier)
    everything = _merged(releases, nightlies)
    return [*nightlies, *everything[everything.index(nightlies[-1]) + 1 :]] if nightlies else releases


def _nightlies(finder: Finder, specifier: str | None) -> list[Build]:
    """Return the nightlies in range. One with no version of its own is given that of the newest release."""
    wanted = SpecifierSet(specifier or "")
    newest = finder.releases[-1].parsed_version if finder.has_releases else None
    numbers = ((build, build.parsed_version or newest) for build in finder.nightlies.builds)
    return [build for build, number in numbers if not number or wanted.contains(number, prereleases=True)]


def _merged(builds: Sequence[Build], more: Sequence[Build]) -> list[Build]:
    """Merge two lists of builds in version order.

    A commit goes by its date, and any other with no version goes last.
    """
    numbered = {each.parsed_version: each for each in (*builds, *more) if each.parsed_version}
    merged = [numbered[number] for number in sorted(numbered)]
    for build in dict.fromkeys(each for each in (*builds, *more) if not each.parsed_version):
        merged.insert(_index_by_date(merged, build) if build.is_commit else len(merged), build)
    return merged


def _index_by_date(builds: list[Build], commit: Build) -> int:
    """Return the index at which to insert a commit: after the last older build, so that it follows late backports."""
    older = (
        index
        for index, each in enumerate(builds)
        if not (each.created_at and commit.created_at) or each.created_at <= commit.created_at
    )
    return max(older, default=-1) + 1


def _required_range(repro: Repro, package: str) -> Requirement | None:
    """Return the script's requirement on the package, if it gives a range of versions and not one pin."""
    return next(
        (each for each in repro.requirements_on(package) if each.specifier and not is_pin(each.specifier)), None
    )


def _reported_index(repro: Repro, finder: Finder, builds: list[Build]) -> int | None:
    """Return the index of the build that the report's version, the script's pin or the report's date points to."""
    pins = (
        next(iter(each.specifier)).version for each in repro.requirements_on(finder.package) if is_pin(each.specifier)
    )
    try:
        stated = Version(repro.settings.reported or next(pins, ""))
    except InvalidVersion:
        return next(iter(likely_builds(builds, None, repro.settings.filed)), None)
    return max(
        (index for index, build in enumerate(builds) if build.parsed_version and build.parsed_version <= stated),
        default=None,
    )


def _between_commits(finder: Finder, good: Build, bad: Build) -> Scope:
    """Return the commits from the older of `good` and `bad` to the newer, as the builds to search."""
    repository, title = finder.repository, f"Commits of {finder.package}"
    for old, new in ((good, bad), (bad, good)):
        commits = repository.between(old.label, new.label)
        if commits and repository.text("merge-base", old.label, new.label) == old.label:
            builds = [old, *finder.checkouts.builds_for_commits(repository, commits[1:], (old, new), exact=False)]
            last = len(builds) - 1
            return Scope(title, builds, good=0, bad=last) if old is good else Scope(title, builds, good=last, bad=0)
    raise InputError(
        "Neither of the --good and --bad commits descends from the other.", "Use their merge base for one of them."
    )
