"""Where a report stands among the releases, and which of them are worth a run."""

from collections.abc import Sequence
from datetime import date
from itertools import takewhile

from packaging.version import InvalidVersion, Version

from firstbad.model.build import Build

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
