"""Which builds a bisection searches."""

from collections.abc import Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from firstbad.model.build import Build
from firstbad.model.errors import InputError
from firstbad.model.release import is_pin
from firstbad.repro.loading import Repro
from firstbad.sources.finder import Finder
from firstbad.workflows.bisection.identify import Marks
from firstbad.workflows.bisection.line import Line
from firstbad.workflows.session import Session


def first_line(session: Session, repro: Repro, finder: Finder) -> tuple[Line, Marks]:
    options = repro.options
    good, bad = (finder.find(each) if each else None for each in (options.good, options.bad))
    if good and good == bad:
        raise InputError(f"--good and --bad are both {good.label}.", "Give two different builds.")
    if good and bad and _is_commit(good) and _is_commit(bad):
        return _between_commits(session, repro, finder, good, bad)
    specifier = options.range or _range_of_script(session, repro, finder.package)
    for name, build in (("good", good), ("bad", bad)):
        if options.range and build and build.number and not SpecifierSet(options.range).contains(build.number, True):
            raise InputError(f"--{name} {build.label} is outside the range {options.range}.", "Widen --range.")
    among_nightlies = all(each and each.number and each.number.is_devrelease for each in (good, bad))
    candidates = _nightlies_first(finder, specifier) if among_nightlies else _candidates(repro, finder, specifier)
    builds = _merged(candidates, [each for each in (good, bad) if each])
    if good:  # nothing beyond it, on the side away from the bug, matters
        place = builds.index(good)
        builds = builds[: place + 1] if bad and builds.index(bad) < place else builds[place:]
    if not builds:
        first, last = finder.releases[0].label, finder.releases[-1].label
        raise InputError(
            f"No release of {finder.package} is in the range {specifier or 'of final releases'}.",
            f"Its releases go from {first} to {last}; pre-releases need --pre, and nightlies --nightlies.",
        )
    marks = Marks(
        good=builds.index(good) if good else None,
        bad=builds.index(bad) if bad else None,
        reported=_reported(repro, finder, builds),
    )
    kind = "Nightlies" if all(each.number and each.number.is_devrelease for each in builds) else "Releases"
    return Line(session, repro, f"{kind} of {finder.package}", builds), marks


def _is_commit(build: Build) -> bool:
    return build.spelling.startswith("commit:")


def _candidates(repro: Repro, finder: Finder, specifier: str | None) -> list[Build]:
    """The releases, with the nightlies that lie beyond them at either end. Those in between come later."""
    options = repro.options
    if options.package in finder.nightlies.names:
        return [each for each in _nightlies(finder, specifier) if each.distribution == options.package]
    if not options.nightlies:
        return finder.within(specifier, options.pre)
    releases = finder.within(specifier, options.pre) if finder.has_releases else []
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
        merged.insert(_place_by_date(merged, build) if _is_commit(build) else len(merged), build)
    return merged


def _place_by_date(builds: list[Build], commit: Build) -> int:
    """After the last build that is older. Before the first newer one would put it ahead of a late backport."""
    older = (index for index, each in enumerate(builds) if not (each.made and commit.made) or each.made <= commit.made)
    return max(older, default=-1) + 1


def _range_of_script(session: Session, repro: Repro, package: str) -> str | None:
    for requirement in repro.required(package):
        if requirement.specifier and not is_pin(requirement.specifier):
            session.note(f"The range is the script's own {requirement}; --range widens it.")
            return str(requirement.specifier)
    return None


def _reported(repro: Repro, finder: Finder, builds: list[Build]) -> int | None:
    pins = (next(iter(each.specifier)).version for each in repro.required(finder.package) if is_pin(each.specifier))
    try:
        stated = Version(repro.options.reported or next(pins, ""))
    except InvalidVersion:
        return None
    return max((index for index, build in enumerate(builds) if build.number and build.number <= stated), default=None)


def _between_commits(session: Session, repro: Repro, finder: Finder, good: Build, bad: Build) -> tuple[Line, Marks]:
    repository = finder.repository
    for old, new in ((good, bad), (bad, good)):
        commits = repository.between(old.label, new.label)
        if commits and repository.text("merge-base", old.label, new.label) == old.label:
            builds = [old, *finder.checkouts.of_commits(repository, commits[1:], (old, new), exact=False)]
            ends = (0, len(builds) - 1) if old is good else (len(builds) - 1, 0)
            return Line(session, repro, f"Commits of {finder.package}", builds), Marks(*ends)
    raise InputError(
        "Neither of the --good and --bad commits descends from the other.", "Give their merge base as one."
    )
