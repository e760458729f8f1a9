"""Run specs, which say what to run, and runs, which hold what happened."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.errors import InstallProblem
from firstbad.model.lock import Lock
from firstbad.model.options import RunLimits, Settings
from firstbad.model.outcome import Outcome, Signature
from firstbad.model.record import digest
from firstbad.model.script import Script

_TIMES_AS_LONG, _LEAST_SECONDS, _MORE_STEPS = 3, 20.0, 3


@dataclass(frozen=True)
class ReplacedFiles:
    """Files that a run sees in site-packages, in place of the installed ones or besides them."""

    files: tuple[tuple[str, str | None], ...]  # each one's path and text, sorted; None hides a file

    def __str__(self) -> str:
        """Return the hash that stands for these files in the store's key."""
        return self._hash

    @cached_property
    def _hash(self) -> str:
        return digest(self.files)


@dataclass(frozen=True)
class RunSettings:
    """The options that affect a single run.

    A field that is added here automatically becomes part of the store's key and of the `repeat` command.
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
    gpu: bool = False
    full_install: bool = False
    replaced: ReplacedFiles | None = None  # set by the search for a patch, and by no option

    @classmethod
    def from_options(cls, settings: Settings, allowance: RunLimits) -> "RunSettings":
        options = dict(settings) | dict(allowance) | {"replaced": None}
        values: dict[str, Any] = {each.name: options[each.name] for each in fields(cls)}
        values |= {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
        return cls(**values)


@dataclass(frozen=True)
class EarlyPassPoint:
    """A point well past the one where a bad build fails. A run that reaches it counts as a pass, and is stopped."""

    seconds: float
    steps: int

    @classmethod
    def from_failures(cls, failures: Iterable[Outcome]) -> "EarlyPassPoint | None":
        """Return a point well past all these failures, in both time and output, or None if none can be measured.

        Time alone would pass a run that hangs, or one that is only slow to start.
        """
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
    timed: str = ""  # names a series of timings, which can be compared only with each other
    by_line: bool = False  # whether to record which line of the script printed what
    traced: bool = False  # whether to record which functions of the package under test ran
    covered: bool = False  # whether to record which lines of the script ran
    operands: tuple[str, ...] = ()  # expressions to evaluate where the script fails
    warm: tuple[str, ...] = ()  # modules to import once and fork from. Such a run guides a search, but proves nothing
    port_rounds: int = 0  # how many times the script may be ported
    may_end_early: bool = False  # whether a run may stop as a pass once it is well past where the bug shows
    early_pass: EarlyPassPoint | None = None

    @property
    def label(self) -> str:
        """Return the name under which the run's progress is shown."""
        return f"{self.cell.label} with a patch" if self.settings.replaced else self.cell.label

    def with_cell(self, cell: Cell) -> "RunSpec":
        return replace(self, cell=cell)


@dataclass(frozen=True, eq=False)
class Run:
    """One run of one run spec. Runs are compared by identity, so two with the same outcome stay distinct."""

    spec: RunSpec
    lock: Lock | None  # None if the cell could not be resolved
    outcome: Outcome
    cached: bool = False
    install_problem: InstallProblem | None = None  # why the environment could not be installed

    @property
    def cell(self) -> Cell:
        return self.spec.cell

    @property
    def build(self) -> Build:
        """Return the build under test."""
        return self.cell.builds[0]

    @property
    def passed(self) -> bool:
        return self.outcome.status == "pass"

    @property
    def failure(self) -> Signature:
        assert self.outcome.signature, "only a run that failed has a signature"
        return self.outcome.signature

    @property
    def resolved_lock(self) -> Lock:
        assert self.lock, "a run whose cell could not be resolved has no lock"
        return self.lock
