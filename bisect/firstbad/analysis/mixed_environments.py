"""Cells whose environment is part one run's and part another's."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from packaging.requirements import Requirement
from packaging.version import Version

from firstbad.builds.finder import Finder
from firstbad.model import tags
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.lock import Changes, Lock
from firstbad.model.profile import Profiles
from firstbad.model.run import Run


def held_equal(old: Run, cell: Cell) -> Cell:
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


class MixedEnvironments:
    def __init__(self, requirements: tuple[str, ...], profiles: Profiles) -> None:
        self._requirements = requirements  # the script's
        self._profiles = profiles

    def changes(self, old: Run, new: Run) -> Changes:
        """Between their locks, apart from the packages under test."""
        changes = old.ran_in.changes_to(new.ran_in)
        return {name: change for name, change in changes.items() if not self._is_built(name, old.cell)}

    def transplant(self, guest: Run, host: Run) -> Cell:
        """`guest`'s build among `host`'s packages, as far as its own requirements allow."""
        cell = replace(self.blend(host, guest, ()), builds=guest.cell.builds)
        if tags.minor_of(cell.python) not in guest.build.pythons:
            cell = replace(cell, python=guest.cell.python)
        return replace(cell, label=f"{guest.build} in the environment of {host.build}")

    def crossed(self, old: Run, new: Run) -> list[Cell]:
        """Each build in the other's environment, the older first. Empty where the environments are the same."""
        return [self.transplant(old, new), self.transplant(new, old)] if self.changes(old, new) else []

    def with_release(self, run: Run, package: str, version: str) -> Cell:
        cell = self.blend(run, run, ())
        pin = f"{package}=={version}"
        listed = tuple(pin if Requirement(each).name == package else each for each in cell.listed)
        return replace(cell, label=f"{package} {version}", limits=(*cell.limits, pin), listed=listed)

    def blend(self, base: Run, target: Run, names: Iterable[str]) -> Cell:
        """`base` with these packages as in `target`. All else stays as it is wherever that resolves."""
        names = sorted(names)
        ours, theirs = self._free_pins(base), self._free_pins(target)
        kept = {name: version for name, version in ours.items() if name not in names}
        changed = {name: theirs[name] for name in names if name in theirs}
        listed = {Requirement(each).name for each in (*base.cell.listed, *target.cell.listed)}
        return replace(
            base.cell,
            label=f"{base.cell.label} with {_label(names, changed)}" if names else base.cell.label,
            requirements=(*self._asked(base.cell), *kept, *changed),
            limits=_pinned(changed),
            listed=_pinned({name: version for name, version in (kept | changed).items() if name in listed}),
            preferences=_pinned(theirs | kept | changed),
            python=target.cell.python if "python" in names else base.cell.python,
            as_of=later_day(base.cell, target.cell),
            complete=False,
            repairs=(),
        )

    def _asked(self, cell: Cell) -> tuple[str, ...]:
        """The script's requirements; a saved environment's pins would leave nothing to vary."""
        if cell.builds or cell.as_of:
            return self._requirements
        own = (Requirement(each) for each in self._requirements if each in cell.requirements)
        return tuple(str(each) if each.url else each.name for each in own)

    def _free_pins(self, run: Run) -> dict[str, str]:
        pins = run.ran_in.pins.items()
        return {name: pin.version for name, pin in pins if not (pin.wheel or pin.url or self._is_built(name, run.cell))}

    def _is_built(self, distribution: str, cell: Cell) -> bool:
        return self._profiles.package_of(distribution) in {build.package for build in cell.builds}


def later_day(one: Cell, other: Cell) -> date | None:
    """A cut-off under which the packages of both exist."""
    return max(one.as_of, other.as_of) if one.as_of and other.as_of else None


def _pinned(versions: dict[str, str]) -> tuple[str, ...]:
    return tuple(f"{name}=={version}" for name, version in versions.items())


def _label(names: list[str], changed: dict[str, str]) -> str:
    if len(names) > 2:
        return f"{len(names)} changes"
    return ", ".join(f"{name} {changed[name]}" if name in changed else f"{name} left free" for name in names)
