"""Cells whose environment is part one trial's and part another's."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from packaging.requirements import Requirement

from firstbad.model import tags
from firstbad.model.cell import Cell
from firstbad.model.experiment import Trial
from firstbad.model.lock import Changes
from firstbad.model.profile import Profiles


class Blends:
    def __init__(self, requirements: tuple[str, ...], profiles: Profiles) -> None:
        self._requirements = requirements  # the script's
        self._profiles = profiles

    def changes(self, old: Trial, new: Trial) -> Changes:
        """Between their locks, apart from the packages under test."""
        changes = old.ran_in.changes_to(new.ran_in)
        return {name: change for name, change in changes.items() if not self._is_built(name, old.cell)}

    def transplant(self, guest: Trial, host: Trial) -> Cell:
        """`guest`'s build among `host`'s packages, as far as its own requirements allow."""
        cell = replace(self.blend(host, guest, ()), builds=guest.cell.builds)
        if tags.minor_of(cell.python) not in guest.build.pythons:
            cell = replace(cell, python=guest.cell.python)
        return replace(cell, label=f"{guest.build} in the environment of {host.build}")

    def crossed(self, old: Trial, new: Trial) -> list[Cell]:
        """Each build in the other's environment, the older first. Empty where the environments are the same."""
        return [self.transplant(old, new), self.transplant(new, old)] if self.changes(old, new) else []

    def with_release(self, trial: Trial, package: str, version: str) -> Cell:
        cell = self.blend(trial, trial, ())
        pin = f"{package}=={version}"
        listed = tuple(pin if Requirement(each).name == package else each for each in cell.listed)
        return replace(cell, label=f"{package} {version}", limits=(*cell.limits, pin), listed=listed)

    def blend(self, base: Trial, target: Trial, names: Iterable[str]) -> Cell:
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

    def _free_pins(self, trial: Trial) -> dict[str, str]:
        pins = trial.ran_in.pins.items()
        return {
            name: pin.version for name, pin in pins if not (pin.wheel or pin.url or self._is_built(name, trial.cell))
        }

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
