"""What is to be run, and what came of running it."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.errors import Obstacle
from firstbad.model.lock import Lock
from firstbad.model.options import Allowance, Settings
from firstbad.model.outcome import Outcome, Signature
from firstbad.model.script import Script

_TIMES_AS_LONG, _LEAST_SECONDS, _MORE_STEPS = 3, 20.0, 3


@dataclass(frozen=True)
class RunSettings:
    """The options that bear on one run, each under its own name.

    A field that is added here goes into the store's key and into the `repeat` command with no further word.
    """

    installer: str
    args: tuple[str, ...]
    files: tuple[str, ...]
    watch: tuple[str, ...]
    seed: int | None
    network: bool
    timeout: float
    pass_after: float | None
    expect: str | None
    memory_limit: int | None
    process_limit: int

    @classmethod
    def of(cls, settings: Settings, allowance: Allowance) -> "RunSettings":
        options = dict(settings) | dict(allowance)
        values = {each.name: options[each.name] for each in fields(cls)}
        return cls(**{name: _frozen(value) for name, value in values.items()})


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


@dataclass(frozen=True)
class Milestone:
    """A point well past that at which a bad build fails. A run that gets there is good, and need not go on."""

    seconds: float
    steps: int

    @classmethod
    def past(cls, failures: Iterable[Outcome]) -> "Milestone | None":
        """Time alone would pass a run that hangs, or one that is only slow to start."""
        known = [(each.seconds, each.steps) for each in failures if each.steps is not None and each.status != "timeout"]
        if not known:
            return None
        seconds, steps = map(max, zip(*known, strict=True))
        return cls(max(_LEAST_SECONDS, _TIMES_AS_LONG * seconds), 2 * steps + _MORE_STEPS)

    def is_reached(self, seconds: float, steps: int | None) -> bool:
        return seconds >= self.seconds and (steps or 0) >= self.steps


@dataclass(frozen=True)
class RunSpec:
    script: Script
    cell: Cell
    settings: RunSettings
    may_repair: bool = False
    timed: str = ""  # names a series of measurements, which are comparable with no others
    by_line: bool = False  # whether to record which line of the script printed what
    traced: bool = False  # whether to record which functions of the package under test ran
    covered: bool = False  # whether to record which lines of the script ran
    operands: tuple[str, ...] = ()  # expressions to evaluate where the script fails
    warm: tuple[str, ...] = ()  # imports to make once, and fork from. Such a run may guide a search, and proves nothing
    port_rounds: int = 0  # how often the script may be ported further
    may_end_early: bool = False  # at a milestone, once the bug is known
    milestone: Milestone | None = None

    def in_cell(self, cell: Cell) -> "RunSpec":
        return replace(self, cell=cell)


@dataclass(frozen=True, eq=False)
class Run:
    """One run of one run spec. Two runs are never the same one, however alike."""

    spec: RunSpec
    lock: Lock | None  # None where the cell has no solution
    outcome: Outcome
    cached: bool = False
    obstacle: Obstacle | None = None  # for an unbuildable one

    @property
    def cell(self) -> Cell:
        return self.spec.cell

    @property
    def build(self) -> Build:
        """The build under test."""
        return self.cell.builds[0]

    @property
    def passed(self) -> bool:
        return self.outcome.status == "pass"

    @property
    def failure(self) -> Signature:
        assert self.outcome.signature, "only a trial that failed has a signature"
        return self.outcome.signature

    @property
    def ran_in(self) -> Lock:
        assert self.lock, "only a trial that ran is sure to have a lock"
        return self.lock
