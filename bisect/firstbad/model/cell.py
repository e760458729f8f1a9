"""A cell: everything that is chosen before an environment is resolved."""

from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from firstbad.model.build import Build
from firstbad.model.repairs import Repair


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
    limits: tuple[str, ...] = ()  # constraints on whatever gets installed
    listed: tuple[str, ...] = ()  # pins for whatever gets installed, which hold even beyond the cut-off
    preferences: tuple[str, ...] = ()  # pins to keep wherever they resolve
    complete: bool = False  # `requirements` is a whole environment, to be taken as it is
    wheels_only: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # beside the script, and found to be needed only by a run
    # What a repair may change, and what repairs did.
    is_python_given: bool = field(default=False, compare=False)  # by the user
    other_pythons: tuple[str, ...] = ()
    day_may_move: bool = False
    spares: tuple[str, ...] = ()
    repairs: tuple[Repair, ...] = ()

    def repaired(self, repair: Repair, **changes: Any) -> "Cell":
        return replace(self, repairs=(*self.repairs, repair), **changes)
