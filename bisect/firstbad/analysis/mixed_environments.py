"""Makes environments that take some packages from one run and the rest from another."""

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


def in_environment_from(old: Run, cell: Cell) -> Cell:
    """Put the builds of `cell` into the environment of the run `old`. A version changes only if it does not resolve."""
    if not old.lock:
        return cell
    # Wheel files are pinned too: the CPU-only wheel of a framework is one, and is chosen by its public version.
    pins = tuple(f"{name}=={_public(pin.version)}" for name, pin in old.lock.pins.items() if not pin.url)
    python = old.cell.python if tags.minor_version(old.cell.python) in cell.builds[0].pythons else cell.python
    as_of = later_day(old.cell, cell)
    return replace(old.cell, label=cell.label, builds=cell.builds, python=python, as_of=as_of, preferences=pins)


def dependency_changes(old: Lock, new: Lock, package: str, profiles: Profiles) -> Changes:
    """Return what differs between two locks, apart from the package under test."""
    return {name: change for name, change in old.changes_to(new).items() if profiles.package_name(name) != package}


def with_build(cell: Cell, build: Build) -> Cell:
    """Return the cell with another build of the package under test."""
    label = str(build) + cell.label.removeprefix(str(cell.builds[0]))
    return replace(cell, builds=(build, *cell.builds[1:]), label=label)


def releases_between(old: Lock, new: Lock, finder: Finder, pre: bool, profiles: Profiles) -> list[Build]:
    """List the package's releases strictly between its versions in two locks, in order from `old` to `new`.

    It takes locks because a wheel file or a checkout has no version until it is locked.
    """
    start, end = (
        next(
            _public(version) for name, version in lock.versions.items() if profiles.package_name(name) == finder.package
        )
        for lock in (old, new)
    )
    releases = finder.within(None, pre) if finder.has_releases else []
    inside = [
        each for each in releases if each.parsed_version and min(start, end) < each.parsed_version < max(start, end)
    ]
    return inside if start < end else inside[::-1]


def _public(version: str) -> Version:
    return Version(Version(version).public)


class MixedEnvironments:
    def __init__(self, requirements: tuple[str, ...], profiles: Profiles) -> None:
        self._requirements = requirements  # the script's
        self._profiles = profiles

    def changes(self, old: Run, new: Run) -> Changes:
        """Return what differs between the environments of two runs, apart from the packages under test."""
        changes = old.resolved_lock.changes_to(new.resolved_lock)
        return {name: change for name, change in changes.items() if not self._is_under_test(name, old.cell)}

    def move_build(self, guest: Run, host: Run) -> Cell:
        """Return a cell with the build of `guest` and the dependencies of `host`, as far as that build allows them."""
        cell = replace(self.mix(host, guest, ()), builds=guest.cell.builds)
        if tags.minor_version(cell.python) not in guest.build.pythons:
            cell = replace(cell, python=guest.cell.python)
        return replace(cell, label=f"{guest.build} in the environment of {host.build}")

    def crossed(self, old: Run, new: Run) -> list[Cell]:
        """Return a cell for each build in the other's environment, older first. Empty if the two are the same."""
        return [self.move_build(old, new), self.move_build(new, old)] if self.changes(old, new) else []

    def with_release(self, run: Run, package: str, version: str) -> Cell:
        """Return a cell like the run's environment, but with this version of one package."""
        cell = self.mix(run, run, ())
        pin = f"{package}=={self._version_to_ask_for(package, version)}"
        listed = tuple(pin if Requirement(each).name == package else each for each in cell.forced_pins)
        return replace(cell, label=f"{package} {version}", constraints=(*cell.constraints, pin), forced_pins=listed)

    def mix(self, base: Run, target: Run, names: Iterable[str]) -> Cell:
        """Return a cell like `base`, with the named packages as in `target`. The rest stays the same if it resolves."""
        names = sorted(names)
        ours, theirs = self._dependency_versions(base), self._dependency_versions(target)
        kept = {name: version for name, version in ours.items() if name not in names}
        changed = {name: theirs[name] for name in names if name in theirs}
        listed = {Requirement(each).name for each in (*base.cell.forced_pins, *target.cell.forced_pins)}
        return replace(
            base.cell,
            label=f"{base.cell.label} with {_label(names, changed)}" if names else base.cell.label,
            requirements=(*self._script_requirements(base.cell), *kept, *changed),
            constraints=_pinned(changed),
            forced_pins=_pinned({name: version for name, version in (kept | changed).items() if name in listed}),
            preferences=_pinned(theirs | kept | changed),
            python=target.cell.python if "python" in names else base.cell.python,
            as_of=later_day(base.cell, target.cell),
            is_fully_pinned=False,
            repairs=(),
        )

    def _script_requirements(self, cell: Cell) -> tuple[str, ...]:
        """Return the script's requirements. For a saved environment, drop their pins so that versions can vary."""
        if cell.builds or cell.as_of:
            return self._requirements
        own = (Requirement(each) for each in self._requirements if each in cell.requirements)
        return tuple(str(each) if each.url else each.name for each in own)

    def _dependency_versions(self, run: Run) -> dict[str, str]:
        """Return the versions of a run's dependencies that come from an index, by name."""
        return {
            name: self._version_to_ask_for(name, pin.version)
            for name, pin in run.resolved_lock.pins.items()
            if not (pin.url or self._is_under_test(name, run.cell))
            if not pin.wheel or self._profiles.get(name).cpu_index
        }

    def _version_to_ask_for(self, name: str, version: str) -> str:
        """Drop the `+cpu` of a CPU-only wheel, which is chosen by its public version."""
        return version.partition("+")[0] if self._profiles.get(name).cpu_index else version

    def _is_under_test(self, distribution: str, cell: Cell) -> bool:
        return self._profiles.package_name(distribution) in {build.package for build in cell.builds}


def later_day(one: Cell, other: Cell) -> date | None:
    """Return the later of two cells' cut-off dates, by which the packages of both exist."""
    return max(one.as_of, other.as_of) if one.as_of and other.as_of else None


def _pinned(versions: dict[str, str]) -> tuple[str, ...]:
    return tuple(f"{name}=={version}" for name, version in versions.items())


def _label(names: list[str], changed: dict[str, str]) -> str:
    if len(names) > 2:
        return f"{len(names)} changes"
    return ", ".join(f"{name} {changed[name]}" if name in changed else f"{name} unpinned" for name in names)
