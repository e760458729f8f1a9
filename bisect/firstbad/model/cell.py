"""A cell: the builds, requirements, Python, cut-off date and variables that an environment is resolved from."""

from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from firstbad.model.build import Build

Repair = str  # what was changed, in the words of a finding, such as "used Python 3.9 instead of 3.8"


@dataclass(frozen=True)
class Cell:
    label: str
    builds: tuple[Build, ...]  # each takes the place of the requirement that names its package
    requirements: tuple[str, ...]
    python: str
    as_of: date | None
    env: tuple[tuple[str, str], ...] = ()
    absent: frozenset[str] = frozenset()
    axes: tuple[tuple[str, str], ...] = ()
    constraints: tuple[str, ...] = ()  # constraints on whatever gets installed
    forced_pins: tuple[str, ...] = ()  # pins for whatever gets installed, which apply even if newer than the cut-off
    preferences: tuple[str, ...] = ()  # pins to keep wherever they resolve
    is_fully_pinned: bool = False  # `requirements` lists every package, so nothing is left to resolve
    wheels_only: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # files next to the script that a failed run showed to be needed
    # What a repair may change, and what repairs did.
    is_python_given: bool = field(default=False, compare=False)  # whether the user chose the Python
    other_pythons: tuple[str, ...] = ()
    day_may_move: bool = False
    fallback_frameworks: tuple[str, ...] = ()  # frameworks to install only if a run fails without them
    repairs: tuple[Repair, ...] = ()

    def with_repair(self, repair: Repair, **changes: Any) -> "Cell":
        """Return a copy of this cell with `changes` made, and with `repair` added to its list of repairs."""
        return replace(self, repairs=(*self.repairs, repair), **changes)
