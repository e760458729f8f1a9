"""Keeps the runs of one build, and decides how many passes prove that a bug is gone."""

from collections.abc import Iterable
from math import comb

from firstbad.judging.criterion import BugCriterion
from firstbad.model.build import Build
from firstbad.model.events import Note
from firstbad.model.options import Settings
from firstbad.model.records import MissingName, Purpose
from firstbad.model.run import Run, RunSpec
from firstbad.runner.runner import Runner

_FLAKY_SAMPLES = 12  # runs from which a failure rate is estimated
_STEADY_AFTER = 8  # runs that must all show a bug before it counts as not flaky, if its report says it is
_MOST_PASSES = 100
_SAFETY = 50  # a false "fixed" does the most harm, so it must be this many times rarer than --confidence allows


class BuildRuns:
    """The runs of one script on one build. There are none until `run` is called."""

    def __init__(self, spec: RunSpec, runner: Runner, runs: Iterable[Run] = ()) -> None:
        self.spec = spec
        self.runs = list(runs)
        self._runner = runner

    @property
    def build(self) -> Build:
        return self.spec.cell.builds[0]

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def unrepaired(self) -> Run | None:
        """The run that failed before the environment was repaired or the script ported, if there was one."""
        return self._runner.log.unrepaired(self.first)

    @property
    def absence(self) -> MissingName | None:
        """The name that the script uses and this build lacks, if that made its run fail."""
        return self._runner.log.absence(self.first) if self.runs else None

    def is_stored(self) -> bool:
        return self._runner.is_known(self.spec)

    def run(self, criterion: BugCriterion) -> Run:
        """Return the first run. If there is none yet, install the build and run the script."""
        if not self.runs:
            self.start_over(criterion)
        return self.first

    def repeat(self, purpose: Purpose = "repeat", *, timed: str = "", traced: bool = False) -> Run:
        self.runs.append(self._runner.repeat(self.first, purpose, timed=timed, traced=traced))
        return self.runs[-1]

    def start_over(self, criterion: BugCriterion) -> None:
        """Replace the runs with a new first run, since knowing the bug can change which repairs are allowed."""
        self.runs = [self._runner.run(self.spec, criterion)]

    def put_bad_first(self, criterion: BugCriterion) -> None:
        """Make a run that shows the bug the first one, since searches judge a build by that."""
        self.runs.sort(key=lambda run: criterion.verdict(run) != "bad")

    def showing(self, criterion: BugCriterion) -> list[Run]:
        """Return the runs that show the bug."""
        return [run for run in self.runs if criterion.verdict(run) == "bad"]


def decisive_run(
    criterion: BugCriterion, bad: BuildRuns, candidate: BuildRuns, settings: Settings, quick: bool, note: Note
) -> Run:
    """Run `candidate` until it has passed often enough to prove a fix, or is not good. Return the last run."""
    run = candidate.run(criterion)
    if criterion.verdict(run) == "good" and (settings.may_be_flaky or not quick):
        needed = _passes_for_a_fix(criterion, bad, settings, note)
        while len(candidate.runs) < needed and criterion.verdict(run) == "good":
            run = candidate.repeat()
    return run


def is_flaky(criterion: BugCriterion, bad: BuildRuns, settings: Settings) -> bool:
    """Repeat a bad build, and say whether some run misses the bug. A bug reported as flaky gets more runs."""
    if settings.flaky:
        return True
    while not has_varied(criterion, bad) and len(bad.runs) < (_STEADY_AFTER if settings.may_be_flaky else 2):
        bad.repeat()
    return has_varied(criterion, bad)


def has_varied(criterion: BugCriterion, build_runs: BuildRuns) -> bool:
    """Whether some of a build's runs show the bug, and some do not."""
    return 0 < len(build_runs.showing(criterion)) < len(build_runs.runs)


def passes_needed(failures: int, runs: int, confidence: float, own_failures: int = 0) -> int:
    """Return how many passes show that a build lacks a bug which showed elsewhere in `failures` of `runs`.

    A build that has failed itself needs more passes, to show that it fails less often.
    """
    for passes in range(_MOST_PASSES):
        total = own_failures + passes
        chance = sum(_chance_of_failing(count, total, failures, runs) for count in range(own_failures + 1))
        if chance <= (1 - confidence) / _SAFETY:
            return passes
    return _MOST_PASSES


def _chance_of_failing(count: int, total: int, failures: int, runs: int) -> float:
    """Return the chance of `count` failures in `total` new runs, after `failures` in `runs`.

    This is the beta-binomial distribution, which allows for the failure rate being only an estimate.
    """
    ways = comb(failures + count, count) * comb(runs - failures + total - count, total - count)
    return ways / comb(runs + total + 1, total)


def _passes_for_a_fix(criterion: BugCriterion, bad: BuildRuns, settings: Settings, note: Note) -> int:
    """Return how many passes in a row prove a fix, measuring the failure rate on `bad` if the bug is flaky."""
    if not is_flaky(criterion, bad, settings):
        return _STEADY_AFTER if settings.may_be_flaky else 2
    for _ in range(_FLAKY_SAMPLES):
        bad.repeat()
    failures, runs = len(bad.showing(criterion)), len(bad.runs)
    needed = passes_needed(failures, runs, settings.confidence)
    note(f"The bug is flaky, showing in about {failures / runs:.0%} of runs, so a fix takes {needed} passes in a row.")
    return needed
