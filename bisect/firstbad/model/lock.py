"""A resolved cell: the exact interpreter and every pin."""

import platform
import sys
from collections.abc import Container
from datetime import date
from functools import cached_property

from firstbad.model.build import Wheel
from firstbad.model.record import Record, digest

PLATFORM = f"{sys.platform}-{platform.machine()}"

Changes = dict[str, tuple[str | None, str | None]]  # a package, or "python" -> its old and new version


class Pin(Record):
    version: str
    hashes: list[str] = []  # of the files that the index has for this version
    wheel: Wheel | None = None  # in place of the index
    url: str | None = None  # a direct reference that is not a wheel
    yanked: bool = False  # whether it is yanked today


class Lock(Record):
    python: str
    platform: str = PLATFORM
    indexes: list[str]
    pins: dict[str, Pin]
    as_of: date | None = None  # the day that it was resolved for, which also dates the tools that build an sdist
    exempt: list[str] = []  # the packages to which that cut-off date does not apply
    reuploaded: list[str] = []  # exempt packages that were uploaded again, and have no file from before the cut-off
    notes: list[str] = []

    @cached_property
    def id(self) -> str:
        """Return the hash that identifies this environment."""
        pins = {
            name: (pin.version, pin.wheel.sha256 if pin.wheel else pin.url or pin.hashes or self.indexes)
            for name, pin in self.pins.items()
        }
        return digest(self.python, self.platform, pins)

    @property
    def versions(self) -> dict[str, str]:
        return {name: pin.version for name, pin in self.pins.items()}

    @property
    def wheels(self) -> list[Wheel]:
        """Return the pinned wheels that do not come from an index."""
        return [pin.wheel for pin in self.pins.values() if pin.wheel]

    @property
    def pinned(self) -> tuple[str, ...]:
        """Return each pin as "name==version". Direct references have no version, and are left out."""
        return tuple(f"{name}=={pin.version}" for name, pin in self.pins.items() if not pin.url)

    def without(self, names: Container[str]) -> "Lock":
        pins = {name: pin for name, pin in self.pins.items() if name not in names}
        return Lock.model_validate(self.model_dump() | {"pins": pins})

    def changes_to(self, other: "Lock") -> Changes:
        """Return the old and new version of each package, and of Python, that differs between this lock and `other`."""
        ours, theirs = self.versions, other.versions
        names = sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name))
        changes = {name: (ours.get(name), theirs.get(name)) for name in names}
        return changes | ({"python": (self.python, other.python)} if self.python != other.python else {})


def describe_changes(changes: Changes) -> list[str]:
    return [f"{name} {old or 'absent'} -> {new or 'absent'}" for name, (old, new) in changes.items()]
