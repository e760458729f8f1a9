"""Recognises dependencies that were deleted from the index and uploaded again, and so lost their upload times."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad.index.catalogue import Catalogue
from firstbad.model.build import Release, is_pin
from firstbad.model.cell import Cell
from firstbad.model.days import today

# A dependency that appears within this time may simply have been published late, which a later cut-off repairs.
_LATE_UPLOAD_MARGIN = timedelta(days=30)
# Releases uploaded within this time of a project's first file are taken to be the restored ones.
_REUPLOAD_PERIOD = timedelta(days=7)
_MANY_RELEASES = 3


def find_reuploads(too_new: Iterable[str], cell: Cell, catalogue: Catalogue) -> dict[str, date]:
    """Map each re-uploaded project among `too_new` to the cut-off that admits its restored releases, and no later ones.

    `too_new` are projects that the resolver looked for, and that have no file from before the cut-off. One that is
    required by a release older than all of its files must have existed before them.
    """
    asked = {canonicalize_name(Requirement(each).name) for each in cell.requirements}
    # What the cell asks for itself may truly be new, unless it is carried over from another environment.
    carried_over = {canonicalize_name(Requirement(each).name) for each in cell.preferences}
    candidates = sorted(set(too_new) - (asked - carried_over))
    if not candidates or not cell.as_of:
        return {}
    newest_dependent = max([cell.as_of, *_days_exempt_from_cutoff(cell, catalogue)])
    found = {}
    for name in candidates:
        first_day, restored = _first_uploads(catalogue.releases(name, cell.as_of) or [])
        margin = timedelta() if restored >= _MANY_RELEASES else _LATE_UPLOAD_MARGIN
        if first_day > newest_dependent + margin:
            found[name] = first_day + _REUPLOAD_PERIOD
    return found


def _first_uploads(releases: list[Release]) -> tuple[date, int]:
    """Return the day of a project's first upload, and the number of releases uploaded on or soon after it."""
    days = [release.uploaded.date() for release in releases if release.uploaded]
    first_day = min(days, default=date.min)
    return first_day, sum(day <= first_day + _REUPLOAD_PERIOD for day in days)


def _days_exempt_from_cutoff(cell: Cell, catalogue: Catalogue) -> Iterator[date]:
    """Yield the day of each build and pin. These may be newer than the cut-off, and require truly new projects."""
    yield from (build.dependency_date or today() for build in cell.builds)
    built = {build.package for build in cell.builds}
    for requirement in map(Requirement, (*cell.requirements, *cell.forced_pins)):
        if canonicalize_name(requirement.name) in built:
            continue
        if requirement.url:
            yield today()
        elif is_pin(requirement.specifier) and catalogue.covers(requirement.name):
            releases = catalogue.matching(requirement.name, requirement.specifier, None)
            yield from (release.uploaded.date() for release in releases if release.uploaded)
