"""What an inquiry came across that its reader should know. Each becomes a note of the finding."""

from collections.abc import Callable
from datetime import date
from typing import NamedTuple

from firstbad.inquiry.port_check import PortCheck
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.experiment import Trial
from firstbad.model.findings import Verdict
from firstbad.model.outcome import Outcome


class RangeOfScript(NamedTuple):
    requirement: str


class RuledOut(NamedTuple):
    """The oldest releases were left out, by their listing alone."""

    builds: list[Build]


class SeenNearby(NamedTuple):
    """A report's bug shows on another build than the one that it points to."""

    reported: Build
    seen: Build


class LaterBuildsNotRun(NamedTuple):
    """The bug was taken from a fixed failure, and a more recent one could have been missed."""


class PassesOnceRepaired(NamedTuple):
    """A routine failure was repaired, and not taken for the bug."""

    unrepaired: Trial


class PassesOncePorted(NamedTuple):
    """A rename was taken for the bug."""

    ported: Trial


class OnlyAsReported(NamedTuple):
    """The bug showed with the reporter's versions, and not with those of the build's day."""

    trial: Trial


class Drifted(NamedTuple):
    """One build is good with the dependencies of one day, and bad with those of a later one."""

    script: str
    build: Build
    good: date
    bad: date


class BudgetRanOut(NamedTuple):
    """A flaky search ended short of its confidence."""


class ShowsElsewhere(NamedTuple):
    """Builds outside the edges are bad too."""

    builds: list[Build]


class MayBeBackports(NamedTuple):
    """Every build up to `good` was uploaded after `bad`."""

    good: Build
    bad: Build


class PartialShift(NamedTuple):
    share: float  # of the change between the ends, that the edge explains


class SetAside(NamedTuple):
    noise: list[str]


class NoNightlyBetween(NamedTuple):
    old: Build
    new: Build


class NoTag(NamedTuple):
    build: Build


class NoCommitsBetween(NamedTuple):
    old: Build
    new: Build


class CompiledCodeTurnsToo(NamedTuple):
    """The verdict and the wheel under an overlay change at one commit."""

    build: Build


class EdgeNotShown(NamedTuple):
    """A finer search did not find the edge between its two ends."""

    title: str
    ends: list[tuple[Build, Verdict, Outcome]]


class CauseIsOpen(NamedTuple):
    """Neither build can be judged in the other's environment."""

    old: Build
    new: Build


class ReleasesUnjudged(NamedTuple):
    package: str
    old: str
    new: str


class FixTakesPasses(NamedTuple):
    failure_rate: float
    passes: int


class PinsConflict(NamedTuple):
    cell: Cell


class OnlyNeededInstalled(NamedTuple):
    cell: Cell


class FailureBehind(NamedTuple):
    """With these constraints, the script fails in a further way."""

    constraints: list[str]
    outcome: Outcome


Remark = (
    RangeOfScript
    | RuledOut
    | SeenNearby
    | LaterBuildsNotRun
    | PassesOnceRepaired
    | PassesOncePorted
    | PortCheck
    | OnlyAsReported
    | Drifted
    | BudgetRanOut
    | ShowsElsewhere
    | MayBeBackports
    | PartialShift
    | SetAside
    | NoNightlyBetween
    | NoTag
    | NoCommitsBetween
    | CompiledCodeTurnsToo
    | EdgeNotShown
    | CauseIsOpen
    | ReleasesUnjudged
    | FixTakesPasses
    | PinsConflict
    | OnlyNeededInstalled
    | FailureBehind
)
Remarks = Callable[[Remark], None]
