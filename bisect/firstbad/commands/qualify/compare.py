"""Runs a script or some tests on the baseline and the candidate, and classifies what changed."""

import copy
import math
import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from firstbad.analysis.grid import Choice, Grid
from firstbad.analysis.mixed_environments import dependency_changes, in_environment_from, releases_between, with_build
from firstbad.analysis.stage import Stages
from firstbad.commands.qualify.build_results import BuildResults, lacks_the_test, needs_missing_name
from firstbad.commands.qualify.since import EarlierQualification
from firstbad.commands.qualify.upgrades import Upgrades
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.same_bug import same_bug
from firstbad.model.build import Build
from firstbad.model.cell import Cell, Repair
from firstbad.model.lock import Changes
from firstbad.model.records import Verdict
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.search.edges import OLDER

Kind = Literal[
    "regressions", "fixes", "new_tests", "still_failing", "untested", "flaky", "known", "not_reached", "passing"
]
KINDS: tuple[Kind, ...] = get_args(Kind)

_KIND_BY_VERDICTS: dict[tuple[Verdict, Verdict], Kind] = {
    ("good", "good"): "passing",
    ("good", "bad"): "regressions",
    ("bad", "good"): "fixes",
    ("bad", "bad"): "still_failing",
}
# With three repeats, a test that fails half the time on both builds is taken for a regression once in 256 times.
_REPEATS = {"regressions": 3, "fixes": 1}


@dataclass(frozen=True)
class Row:
    """One repro with one value for each axis."""

    repro: Repro
    choice: Choice
    # What many other files of its suite need. With these added, it shares their environment, if that can be installed.
    suite_requirements: tuple[str, ...] = ()

    def in_suite_environment(self) -> "Row":
        if not self.suite_requirements:
            return self
        requirements = tuple(sorted({*self.repro.requirements, *self.suite_requirements}))
        return Row(replace(self.repro, requirements=requirements), self.choice)

    def cold(self) -> "Row":
        """Return this row, to be run in a new process."""
        return Row(replace(self.repro, warm=()), self.choice)

    def for_test(self, test: str) -> "Row":
        return Row(self.repro.for_test(test), self.choice).cold()

    def for_tests(self, tests: Sequence[str]) -> "Row":
        """Return a row that runs only these tests of the file, together."""
        script = replace(self.repro.script, selected=tuple(dict.fromkeys(tests)))
        return Row(replace(self.repro, script=script), self.choice)


@dataclass(frozen=True)
class RowComparison:
    """A row's runs on the baseline (`old`) and the candidate (`new`), and what they show."""

    kind: Kind
    row: Row
    old: Run
    new: Run
    flaky_on: Build | None = None  # for a flaky row: the build on which it both passed and failed
    other_changes: Changes = field(default_factory=dict)  # other packages that differ, and so may be the cause
    fixing_repairs: tuple[Repair, ...] = ()
    first_bad: Build | None = None
    maybe_bad_from: Build | None = None  # the first of the builds before `first_bad` that cannot be judged
    is_uncollected: bool = False  # its file was stopped before any test was called, which could hide a regression
    tests: Mapping[str, float] = field(default_factory=dict)  # if the two runs stand for several tests: their times

    @property
    def can_be_bisected(self) -> bool:
        return self.kind == "regressions" and self.old.outcome.ran and self.new.outcome.ran

    @property
    def fails_differently(self) -> bool:
        before, after = self.old.outcome.signature, self.new.outcome.signature
        return bool(before and after and not same_bug(before, after))


class RowComparer:
    """Compares the baseline and the candidate, one row at a time."""

    def __init__(
        self,
        request: Request,
        baseline: Build,
        candidate: Build,
        grid: Grid,
        earlier: EarlierQualification,
        upgrades: Upgrades | None,
    ) -> None:
        self._request = request
        self._runner = request.runner
        self.baseline = baseline
        self.candidate = candidate
        self._grid = grid
        self._earlier = earlier
        self._environment_for = upgrades.environment_for if upgrades else in_environment_from
        self._is_one_build = upgrades is not None
        self._bisection_verdicts: dict[Run, Verdict] = {}
        self._turns: dict[tuple[Build, str], threading.Semaphore] = {}
        self._processes_per_environment = 1
        self.helpers_used: dict[Build, set[str]] = {baseline: set(), candidate: set()}

    def share_cores(self, at_once: int, cells: int) -> None:
        """Divide the parallel runs among the environments, so that none imports the package more often than it must."""
        self._processes_per_environment = math.ceil(at_once / (2 * max(cells, 1)))

    def for_one_row(self) -> "RowComparer":
        """Return a comparer that keeps the runs of whole files only while it is in use, so that memory stays flat."""
        other = copy.copy(self)
        other._runner = self._runner.short_lived()
        return other

    def compare_alone(self, row: Row, old_test: str | None = None) -> RowComparison:
        """Run one script or test by itself on both builds, and compare the results."""
        return self.compare(row.cold(), *self.run_both(row.cold(), old_test, is_logged=True))

    def compare(
        self, row: Row, before: BuildResults, after: BuildResults, names: tuple[str | None, str | None] = (None, None)
    ) -> RowComparison:
        """Log and classify the two builds' results. A regression or a fix is repeated, in case it is flaky."""
        criterion, run_log = BugCriterion.for_suite(row.repro.settings.expect), self._runner.log
        old, new = before.first(names[0]), after.first(names[1])
        run_log.add(old, "test")
        run_log.add(new, "test")
        kind = self.classify(row, old, new)
        if kind != "regressions" and (after.never_reached_tests or (new.outcome.failed and before.never_reached_tests)):
            return RowComparison(kind if kind == "still_failing" else "untested", row, old, new, is_uncollected=True)
        if kind == "untested" or not new.lock or new.install_problem:
            return RowComparison(kind, row, old, new)
        repeats = 0 if self._request.options.quick else _REPEATS.get(kind, 0)
        for number in range(max(repeats, self._earlier.repeats(row.repro.script, row.choice, kind))):
            for side, name, run in ((after, names[1], new), (before, names[0], old)):
                repeat = side.repeat(number + 1, name)
                run_log.add(repeat, "repeat")
                if criterion.verdict(repeat) != criterion.verdict(run):
                    return RowComparison("flaky", row, old, new, flaky_on=run.build)
        others = dependency_changes(old.resolved_lock, new.resolved_lock, self.baseline.package, self._request.profiles)
        fixing_repairs = (
            self._repairs_that_fix(after, names[1], new) if kind == "regressions" and row.repro.settings.repair else ()
        )
        return RowComparison(kind, row, old, new, other_changes=others, fixing_repairs=fixing_repairs)

    def compare_alike(
        self, file: Row, before: BuildResults, after: BuildResults, tests: Sequence[str]
    ) -> RowComparison:
        """Log one run on each build for several tests that all pass on both, or are all skipped in the same way."""
        old, new = before.shared_by(tests), after.shared_by(tests)
        self._runner.log.add(old, "test")
        self._runner.log.add(new, "test")
        seconds = {name: after.ended[name].seconds for name in tests}
        return RowComparison("passing" if new.passed else "untested", file.cold(), old, new, tests=seconds)

    def classify(self, row: Row, old: Run, new: Run) -> Kind:
        """Classify a row by its two runs.

        It is also a regression if the baseline passes and the candidate cannot be installed or imported, or if a test
        that only the candidate has fails.
        """
        if old.outcome.is_blocked_by_setup and new.outcome.is_blocked_by_setup:
            return "untested"
        criterion = BugCriterion.for_suite(row.repro.settings.expect)
        before, after = criterion.verdict(old), criterion.verdict(new)
        if after == "good" and (lacks_the_test(old) or (needs_missing_name(old) and not self._is_one_build)):
            return "new_tests"
        cannot_run = new.outcome.status == "unbuildable" or new.outcome.skipped_on_import
        lacks_something = new.outcome.setup_fault is not None and new.outcome.setup_fault.kind != "name"
        if (cannot_run and before == "good") or (lacks_the_test(old) and after == "bad" and not lacks_something):
            return "regressions"
        return _KIND_BY_VERDICTS.get((before, after), "untested")

    def needs_repeats(self, row: Row, kind: Kind) -> bool:
        """Whether a row of this kind is a change that has to be confirmed, or was flaky or a regression before."""
        return kind in _REPEATS or bool(self._earlier.repeats(row.repro.script, row.choice, kind))

    def may_add_a_package(self, run: Run) -> bool:
        """Whether the run lacks a package, and a repair could install it."""
        fault = run.outcome.setup_fault
        is_lacking = fault is not None and fault.kind == "package" and run.spec.may_repair
        return is_lacking and any(self._runner.repairs.for_failure(run, is_unrelated_failure=False))

    def _repairs_that_fix(self, side: BuildResults, test: str | None, run: Run) -> tuple[Repair, ...]:
        """Return the repairs that make the failing candidate pass, which `bisect` would also make."""
        fault = run.outcome.setup_fault
        if not fault or fault.kind != "package" or not (repaired := side.repaired(test)).passed:
            return ()
        self._runner.log.add(repaired, "repair")
        return repaired.cell.repairs[len(run.cell.repairs) :]

    def bisect(self, pair: RowComparison) -> RowComparison:
        """Find the first release with this regression, in the candidate's environment, and add it to the pair."""
        old, new = pair.old, pair.new
        finder, stages = self._request.finder(self.baseline.package), Stages(self._request, pair.row.repro)
        releases = releases_between(
            old.resolved_lock, new.resolved_lock, finder, pair.row.repro.settings.pre, self._request.profiles
        )
        between = [stages.for_cell(with_build(new.cell, build)) for build in releases]
        by_build = [stages.for_cell(old.cell, [old]), *between, stages.for_cell(new.cell, [new])]
        if new.outcome.signature:
            criterion = BugCriterion.from_failure(new, "bad failure")
        else:
            criterion = BugCriterion.from_expect(pair.row.repro.settings.expect)
        stage = stages.make("", by_build, criterion)
        edge = stage.edge_from(stage.newest, OLDER)
        self._bisection_verdicts |= {run: criterion.verdict(run) for run in stage.tested().values()}
        gap = [stage.builds[index] for index in edge.span()]
        return replace(pair, first_bad=stage.builds[edge.bad], maybe_bad_from=gap[0] if gap else None)

    def verdict(self, run: Run) -> Verdict:
        """Judge a run. One that was made to bisect a regression is bad only if it shows that regression."""
        return self._bisection_verdicts.get(run) or BugCriterion.for_suite(run.spec.settings.expect).verdict(run)

    def run_both(
        self, row: Row, old_test: str | None = None, *, is_logged: bool = False
    ) -> tuple[BuildResults, BuildResults]:
        """Run a row on the baseline, and then on the candidate with the same dependencies as far as possible."""
        repro, runner = row.repro, self._runner if is_logged else self._runner.unlogged()
        before, after = self.cells(row)
        on_baseline = repro.for_test(old_test) if old_test else repro
        with self._turn(row, before):
            old = runner.run(on_baseline.spec(before), BugCriterion.from_expect(repro.settings.expect))
        # The candidate is never repaired, because a dependency that it forgets to declare is a regression.
        held = repro.spec(self._environment_for(old, after))
        with self._turn(row, after):
            new = runner.run(held, BugCriterion.for_suite(repro.settings.expect))
        self.helpers_used[self.baseline].update(old.outcome.helpers_used)
        self.helpers_used[self.candidate].update(new.outcome.helpers_used)
        return BuildResults(old, runner), BuildResults(new, runner)

    def cells(self, row: Row) -> list[Cell]:
        """Return the row's cell for the baseline and for the candidate, each with the dependencies of its own day."""
        drafts = [self._grid.draft(row.repro, row.choice, [build]) for build in (self.baseline, self.candidate)]
        return self._request.planner(row.repro).choose_pythons(drafts)

    def _turn(self, row: Row, cell: Cell) -> AbstractContextManager[object]:
        """Wait until a process that has made the row's imports is free. Starting another would repeat them."""
        if not row.repro.warm:
            return nullcontext()
        return self._turns.setdefault(
            (cell.builds[0], cell.label), threading.Semaphore(self._processes_per_environment)
        )
