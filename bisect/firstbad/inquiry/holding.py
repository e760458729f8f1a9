"""Two builds in one environment, as far as they allow, and the releases between them."""

from dataclasses import replace

from packaging.version import Version

from firstbad.inquiry.blends import later_day
from firstbad.model import tags
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.experiment import Trial
from firstbad.model.lock import Changes, Lock
from firstbad.model.profile import Profiles
from firstbad.sources.finder import Finder


def held_equal(old: Trial, cell: Cell) -> Cell:
    """The baseline's environment with the candidate in it. A pin gives way only where it does not resolve."""
    if not old.lock:
        return cell
    # Pins of wheels count too: a framework's CPU-only twin is one, and is chosen by its public version.
    pins = tuple(f"{name}=={_public(pin.version)}" for name, pin in old.lock.pins.items() if not pin.url)
    python = old.cell.python if tags.minor_of(old.cell.python) in cell.builds[0].pythons else cell.python
    as_of = later_day(old.cell, cell)
    return replace(old.cell, label=cell.label, builds=cell.builds, python=python, as_of=as_of, preferences=pins)


def not_held_equal(old: Lock, new: Lock, package: str, profiles: Profiles) -> Changes:
    return {name: change for name, change in old.changes_to(new).items() if profiles.package_of(name) != package}


def with_build(cell: Cell, build: Build) -> Cell:
    label = str(build) + cell.label.removeprefix(str(cell.builds[0]))
    return replace(cell, builds=(build, *cell.builds[1:]), label=label)


def releases_between(old: Lock, new: Lock, finder: Finder, pre: bool, profiles: Profiles) -> list[Build]:
    """On the way from the one to the other. A wheel or a checkout has no number until it is locked."""
    start, end = (
        next(_public(version) for name, version in lock.versions.items() if profiles.package_of(name) == finder.package)
        for lock in (old, new)
    )
    releases = finder.within(None, pre) if finder.has_releases else []
    inside = [each for each in releases if each.number and min(start, end) < each.number < max(start, end)]
    return inside if start < end else inside[::-1]


def _public(version: str) -> Version:
    return Version(Version(version).public)
