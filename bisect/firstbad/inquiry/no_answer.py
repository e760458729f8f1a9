"""The ways in which a search ends without edges."""

from typing import NamedTuple

from firstbad.model.build import Build
from firstbad.model.experiment import Trial
from firstbad.model.setup_faults import SetupFault


class GoodIsNotGood(NamedTuple):
    trial: Trial


class NotOnBad(NamedTuple):
    """The build named as bad does not show the bug."""

    trial: Trial


class NotReproduced(NamedTuple):
    trials: list[Trial]  # the first of each build tested, oldest first


class NotAsDescribed(NamedTuple):
    """No build that was tried does what the report says."""

    trials: dict[int, Trial]  # by their places in the line
    start: int | None  # the report's own, if it has one


class NothingToCompare(NamedTuple):
    """The script does as the report says, but no build was seen to do better."""

    trial: Trial
    oldest: Build
    newest: Build


class ChangedLongAfter(NamedTuple):
    """The reported output lasted for years, and nothing says that the next one is right."""

    trial: Trial
    build: Build


class NotSetUp(NamedTuple):
    """What fails is the script's set-up."""

    trial: Trial
    fault: SetupFault


class TooOld(NamedTuple):
    """The only failure is that of builds which do not yet have what the script uses."""

    last: Trial
    passing: Build


class MadeByPort(NamedTuple):
    """The bug shows only with a rewrite that was seen to bring it about."""

    trial: Trial


class NeverShowed(NamedTuple):
    runs: int  # in search of a flaky bug


class NoBuildPasses(NamedTuple):
    """So there is no watched value to compare."""

    newest: Trial


class ValueIsSteady(NamedTuple):
    builds: int


class NoNumber(NamedTuple):
    """No two builds gave the metric."""


class EndsAreAlike(NamedTuple):
    """In the metric."""

    old: Build
    new: Build
    typical: tuple[float, float] | None


DeadEnd = (
    NotSetUp
    | TooOld
    | MadeByPort
    | GoodIsNotGood
    | NotOnBad
    | NotReproduced
    | NotAsDescribed
    | NothingToCompare
    | ChangedLongAfter
    | NeverShowed
    | NoBuildPasses
    | ValueIsSteady
    | NoNumber
    | EndsAreAlike
)


class NoAnswer(Exception):
    def __init__(self, dead_end: DeadEnd) -> None:
        super().__init__(dead_end)
        self.dead_end = dead_end
