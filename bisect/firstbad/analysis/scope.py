"""Which builds lie around a bug: those that a bisection searches, and that an output is held against."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import takewhile

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from firstbad.analysis.build_runs import BuildRuns
from firstbad.analysis.choose_bug import References
from firstbad.builds.finder import Finder
from firstbad.model.build import Build, is_pin
from firstbad.model.errors import InputError
from firstbad.model.events import Note
from firstbad.model.options import Settings
from firstbad.model.repro import Repro

_BEFORE_PYTHON_3_BUILDS = date(2015, 1, 1)  # an older sdist seldom builds on 3.6, and takes long to find that out


def places_of(builds: Sequence[Build], stated: str | None, filed: date | None) -> list[int]:
    """The builds on which to look for a report's bug, the likeliest first; none if it has no version or day.

    A development version lies between two releases, and a bug that is reported may be on master only.
    """
    number = _version(stated)
    exact = [index for index, build in enumerate(builds) if number and build.number == number]
    below = [index for index, build in enumerate(builds) if number and build.number and build.number < number][-1:]
    then = [index for index, build in enumerate(builds) if filed and build.made and build.made.date() <= filed][-1:]
    if number and number.is_prerelease:
        below = then + below
    starts = list(dict.fromkeys(exact + then if exact else below + then))
    if not starts and (number or filed):
        starts = [0]  # the report is older than every build that can run
    around = [*starts, *(start + 1 for start in starts), *(start - 1 for start in starts[:1])]
    return [index for index in dict.fromkeys(around) if 0 <= index < len(builds)]


def too_old(builds: Sequence[Build]) -> list[Build]:
    """The oldest releases, for as long as their listing alone shows that they would hardly run."""
    is_compiled = bool(builds[-1].release and builds[-1].release.is_compiled)

    def is_hopeless(build: Build) -> bool:
        if not build.release or build.release.wheel_pythons:
            return False
        is_ancient = build.made is not None and build.made.date() < _BEFORE_PYTHON_3_BUILDS
        return is_compiled or is_ancient or not build.pythons

    return list(takewhile(is_hopeless, builds[:-1]))


def _version(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except InvalidVersion:
        return None


@dataclass(frozen=True)
class Scope:
    """Ordered builds, with the places of those that the user pointed at."""

    title: str
    builds: list[Build]
    good: int | None = None
    bad: int | None = None
    reported: int | None = None
    is_current: bool = False  # it reaches the package's newest release
    newest: Build | None = None  # that release, where it is known

    def without_oldest(self, count: int) -> "Scope":
        places = self.good, self.bad, self.reported
        good, bad, reported = (None if place is None else max(0, place - count) for place in places)
        return replace(self, builds=self.builds[count:], good=good, bad=bad, reported=reported)

    def references(self, on_build_at: Callable[[int], BuildRuns]) -> References:
        """What the bad build's output is held against: the good build if there is one, else the two ends."""
        if self.good is not None:
            return References([on_build_at(self.good)], [])
        oldest, newest = 0, len(self.builds) - 1
        older = [] if self.bad == oldest else [on_build_at(oldest)]
        later = [] if self.bad == newest else [on_build_at(newest)]
        return References(older, later)


def scope_of(repro: Repro, finder: Finder, note: Note) -> Scope:
    """The builds that a bisection searches first."""
    settings = repro.settings
    good, bad = (finder.find(each) if each else None for each in (settings.good, settings.bad))
    if good and good == bad:
        raise InputError(f"--good and --bad are both {good.label}.", "Give two different builds.")
    if good and bad and good.is_commit and bad.is_commit:
        return _between_commits(finder, good, bad)
    for name, build in (("good", good), ("bad", bad)):
        if settings.range and build and build.number and not SpecifierSet(settings.range).contains(build.number, True):
            raise InputError(f"--{name} {build.label} is outside the range {settings.range}.", "Widen --range.")
    if not settings.range and (own := _range_of_script(repro, finder.package)):
        note(f"The range is the script's own {own}; --range widens it.")
    scope = scope_around(repro, finder, good, bad)
    hopeless = too_old(scope.builds) if settings.is_from_report and not settings.range else []
    if not hopeless or good in hopeless or bad in hopeless:
        return scope
    note(
        f"Releases up to {hopeless[-1].label} have no wheel for Python 3.6 or later, and were left out; "
        "--range takes them in."
    )
    return scope.without_oldest(len(hopeless))


def scope_around(repro: Repro, finder: Finder, good: Build | None, bad: Build | None) -> Scope:
    own = _range_of_script(repro, finder.package)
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
        place = builds.index(good)
        builds = builds[: place + 1] if bad and builds.index(bad) < place else builds[place:]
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
        reported=_reported(repro, finder, builds),
        is_current=_is_current(builds, finder),
        newest=finder.find("latest") if finder.has_releases else None,
    )


def _is_current(builds: list[Build], finder: Finder) -> bool:
    reached = max((build.number for build in builds if build.number), default=None)
    if finder.has_releases:
        newest = finder.find("latest").number
    else:
        newest = max((build.number for build in finder.nightlies.builds if build.number), default=None)
    return bool(reached and newest and reached >= newest)


def _candidates(settings: Settings, finder: Finder, specifier: str | None) -> list[Build]:
    """The releases, with the nightlies that lie beyond them at either end. Those in between come later."""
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
    """The nightlies, then the releases since. Those in between are of other branches."""
    releases = finder.within(specifier, pre=False) if finder.has_releases else []
    nightlies = _nightlies(finder, specifier)
    everything = _merged(releases, nightlies)
    return [*nightlies, *everything[everything.index(nightlies[-1]) + 1 :]] if nightlies else releases


def _nightlies(finder: Finder, specifier: str | None) -> list[Build]:
    """One that has no version of its own is in any range that reaches the newest release."""
    wanted = SpecifierSet(specifier or "")
    newest = finder.releases[-1].number if finder.has_releases else None
    numbers = ((build, build.number or newest) for build in finder.nightlies.builds)
    return [build for build, number in numbers if not number or wanted.contains(number, prereleases=True)]


def _merged(builds: Sequence[Build], more: Sequence[Build]) -> list[Build]:
    """By version. A commit is placed by its date, and any other build with no version goes last."""
    numbered = {each.number: each for each in (*builds, *more) if each.number}
    merged = [numbered[number] for number in sorted(numbered)]
    for build in dict.fromkeys(each for each in (*builds, *more) if not each.number):
        merged.insert(_place_by_date(merged, build) if build.is_commit else len(merged), build)
    return merged


def _place_by_date(builds: list[Build], commit: Build) -> int:
    """After the last build that is older. Before the first newer one would put it ahead of a late backport."""
    older = (index for index, each in enumerate(builds) if not (each.made and commit.made) or each.made <= commit.made)
    return max(older, default=-1) + 1


def _range_of_script(repro: Repro, package: str) -> Requirement | None:
    return next((each for each in repro.required(package) if each.specifier and not is_pin(each.specifier)), None)


def _reported(repro: Repro, finder: Finder, builds: list[Build]) -> int | None:
    pins = (next(iter(each.specifier)).version for each in repro.required(finder.package) if is_pin(each.specifier))
    try:
        stated = Version(repro.settings.reported or next(pins, ""))
    except InvalidVersion:
        return next(iter(places_of(builds, None, repro.settings.filed)), None)
    return max((index for index, build in enumerate(builds) if build.number and build.number <= stated), default=None)


def _between_commits(finder: Finder, good: Build, bad: Build) -> Scope:
    repository, title = finder.repository, f"Commits of {finder.package}"
    for old, new in ((good, bad), (bad, good)):
        commits = repository.between(old.label, new.label)
        if commits and repository.text("merge-base", old.label, new.label) == old.label:
            builds = [old, *finder.checkouts.of_commits(repository, commits[1:], (old, new), exact=False)]
            last = len(builds) - 1
            return Scope(title, builds, good=0, bad=last) if old is good else Scope(title, builds, good=last, bad=0)
    raise InputError(
        "Neither of the --good and --bad commits descends from the other.", "Give their merge base as one."
    )
