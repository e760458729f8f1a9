"""Runs one script or file of tests on the baseline and the candidate, and classifies what changed."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Literal, get_args

from firstbad.analysis.grid import Choice, Grid
from firstbad.analysis.mixed_environments import dependency_changes, in_environment_from, releases_between, with_build
from firstbad.analysis.stage import Stages
from firstbad.commands.qualify.since import EarlierQualification
from firstbad.commands.qualify.upgrades import Upgrades
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.same_bug import same_bug
from firstbad.model.build import Build
from firstbad.model.cell import Repair
from firstbad.model.lock import Changes
from firstbad.model.outcome import Outcome
from firstbad.model.records import Verdict
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.model.script import EVERY_TEST, LIST_TESTS
from firstbad.runner.runner import Runner
from firstbad.search.edges import OLDER

Kind = Literal[
    "regressions", "fixes", "new_tests", "still_failing", "untested", "flaky", "known", "not_reached", "passing"
]
KINDS: tuple[Kind, ...] = get_args(Kind)

NO_SUCH_TEST = "it has no such test"
# The reasons that are given for a skip which neither the file nor its project asked for.
_UNWANTED_SKIP = re.compile(r"pytest stopped before|pytest found no such test|the process ended before")
_IN_SET_UP = re.compile(r"(?m), in (pytest_runtest_setup|setUp|asyncSetUp|setUpClass|setUpModule)$")
_KIND_BY_VERDICTS: dict[tuple[Verdict, Verdict], Kind] = {
    ("good", "good"): "passing",
    ("good", "bad"): "regressions",
    ("bad", "good"): "fixes",
    ("bad", "bad"): "still_failing",
}
# With three repeats, a test that fails half the time on both builds is taken for a regression once in 256 times.
_REPEATS = {"regressions": 3, "fixes": 1}


def pair_test_names(old: Collection[str], new: Collection[str]) -> list[tuple[str, str]]:
    """Pair each test's name on the baseline with its name on the candidate.

    A parametrised id that holds a version or an address differs between the two, so it is matched by its position among
    its function's tests. A test that only one build has is paired with its own name.
    """
    pairs = [(name, name) for name in old if name in new]
    unmatched: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, (names, others) in enumerate([(old, new), (new, old)]):
        for name in (name for name in names if name not in others):
            unmatched[name.partition("[")[0]][side].append(name)
    for before, after in unmatched.values():
        pairs += [(one or other, other or one) for one, other in zip_longest(before, after, fillvalue="")]
    return pairs


class BuildResults:
    """The runs of one script on one build. A `test` argument selects one test's result; None selects the whole run."""

    def __init__(self, first: Run, runner: Runner) -> None:
        self.first_run = first
        self._runner = runner.unlogged()
        self._runs = [first]

    @property
    def tests(self) -> Collection[str]:
        return self.first_run.outcome.cases or {}

    @property
    def was_cut_short(self) -> bool:
        return self.first_run.outcome.cases is None and self.first_run.outcome.status != "unbuildable"

    @cached_property
    def never_reached_tests(self) -> bool:
        """Whether this is a file of tests that was stopped before any of them was called.

        The cause may be its installation, an import, a conftest.py, pytest's configuration or a fixture.
        A file that has no tests, or is skipped or ignored on purpose, was not stopped.
        """
        script, outcome = self.first_run.spec.script, self.first_run.outcome
        if script.test is None:
            return False
        if outcome.cases:
            attempted = [case for case in outcome.cases.values() if case.ran]
            return bool(attempted) and all(_IN_SET_UP.search(case.traceback) for case in attempted)
        if outcome.status == "skip":
            return bool(_UNWANTED_SKIP.match(outcome.reason))
        if script.runs_all_tests:
            return outcome.failed or outcome.status == "unbuildable" or outcome.cases == {}
        if outcome.failed and not outcome.tests:  # the test may have crashed, or its file may never have loaded
            listing = replace(self.first_run.spec, script=replace(script, test=LIST_TESTS))
            return not self._runner.run(listing).outcome.tests
        return outcome.status == "unbuildable" or bool(_IN_SET_UP.search(outcome.traceback))

    def first(self, test: str | None) -> Run:
        return self._run_for_test(self.first_run, test)

    def repeat(self, number: int, test: str | None) -> Run:
        """Return a test's result in repeat `number`, counted from 1. The tests of a file share its repeats."""
        runs = self._runner.repeat_until(self._runs, lambda _: False, most=number + 1)
        return self._run_for_test(runs[number], test)

    def repaired(self, test: str | None) -> Run:
        """Run the script again with repairs allowed, and return the test's result."""
        return self._run_for_test(self._runner.run(self.first_run.spec), test)

    def _run_for_test(self, run: Run, test: str | None) -> Run:
        """Return a copy of a file's run that holds only the outcome of `test`."""
        if test is None:
            return run
        file, cases = run.outcome, run.outcome.cases
        outcome = file  # where no test has a result of its own, each gets that of the file
        if cases:
            name = test if test in cases else dict(pair_test_names(self.tests, cases)).get(test, test)
            case = cases.get(name) or Outcome(status="skip", reason=NO_SUCH_TEST, versions=file.versions)
            outcome = case.model_copy(update={"isolation": file.isolation, "log": file.log if case.failed else ""})
        script = replace(run.spec.script, test=test)
        return replace(run, spec=replace(run.spec, script=script), outcome=outcome)


@dataclass(frozen=True)
class Row:
    """One repro with one value for each axis."""

    repro: Repro
    choice: Choice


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
        self._baseline = baseline
        self._candidate = candidate
        self._grid = grid
        self._earlier = earlier
        self._environment_for = upgrades.environment_for if upgrades else in_environment_from
        self._bisection_verdicts: dict[Run, Verdict] = {}

    def judge(self, row: Row) -> list[RowComparison]:
        """Run a row on both builds. Return a pair for each test, or one pair if it has no tests that can be listed."""
        script = row.repro.script
        if not script.runs_all_tests:
            return [self._judge_alone(row)]
        if row.repro.settings.expect:  # the file's output does not show which test printed the match
            return self._judge_each_alone(row)
        old, new = self._run_both(row, self._runner.unlogged())
        if any(side.was_cut_short for side in (old, new)):
            return self._judge_each_alone(row)
        names = pair_test_names(old.tests, new.tests)
        return [self._judge_test(row, old, new, each) for each in names] or [self._compare(row, old, new)]

    def _judge_test(self, file: Row, old: BuildResults, new: BuildResults, names: tuple[str, str]) -> RowComparison:
        """Compare one test within a file's runs. `names` are its names on the baseline and the candidate."""
        row = Row(file.repro.for_test(names[1]), file.choice)
        fault = old.first(names[0]).outcome.setup_fault
        # Only the first failure of a run is repaired, so a test that lacks a package needs a run of its own.
        if fault and fault.kind == "package" and old.tests and file.repro.script.test == EVERY_TEST:
            return self._judge_alone(row, names[0])
        return self._compare(row, old, new, names)

    def _judge_each_alone(self, file: Row) -> list[RowComparison]:
        """Run each test of a file in a process of its own, so that one test's crash does not hide the others."""
        if file.repro.script.test != EVERY_TEST:
            return [self._judge_alone(file)]
        listings = self._run_both(Row(file.repro.for_test(LIST_TESTS), file.choice), self._runner.unlogged())
        names = pair_test_names(*(side.first_run.outcome.tests for side in listings))
        pairs = [self._judge_alone(Row(file.repro.for_test(new), file.choice), old) for old, new in names]
        return pairs or [self._judge_alone(file)]

    def _judge_alone(self, row: Row, old_test: str | None = None) -> RowComparison:
        """Run one script or test by itself on both builds, and compare the results."""
        return self._compare(row, *self._run_both(row, self._runner, old_test))

    def _compare(
        self, row: Row, before: BuildResults, after: BuildResults, names: tuple[str | None, str | None] = (None, None)
    ) -> RowComparison:
        """Log and classify the two builds' results. A regression or a fix is repeated, in case it is flaky."""
        criterion, run_log = BugCriterion.for_suite(row.repro.settings.expect), self._runner.log
        old, new = before.first(names[0]), after.first(names[1])
        run_log.add(old, "test")
        run_log.add(new, "test")
        kind = _classify(criterion, old, new)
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
        others = dependency_changes(
            old.resolved_lock, new.resolved_lock, self._baseline.package, self._request.profiles
        )
        fixing_repairs = (
            self._repairs_that_fix(after, names[1], new) if kind == "regressions" and row.repro.settings.repair else ()
        )
        return RowComparison(kind, row, old, new, other_changes=others, fixing_repairs=fixing_repairs)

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
        finder, stages = self._request.finder(self._baseline.package), Stages(self._request, pair.row.repro)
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

    def _run_both(self, row: Row, runner: Runner, old_test: str | None = None) -> tuple[BuildResults, BuildResults]:
        """Run a row on the baseline, and then on the candidate with the same dependencies as far as possible."""
        repro = row.repro
        drafts = [self._grid.draft(repro, row.choice, [build]) for build in (self._baseline, self._candidate)]
        before, after = self._request.planner(repro).choose_pythons(drafts)
        on_baseline = repro.for_test(old_test) if old_test else repro
        old = runner.run(on_baseline.spec(before), BugCriterion.from_expect(repro.settings.expect))
        # The candidate is never repaired, because a dependency that it forgets to declare is a regression.
        held = repro.spec(self._environment_for(old, after))
        new = runner.run(held, BugCriterion.for_suite(repro.settings.expect))
        return BuildResults(old, runner), BuildResults(new, runner)


def _classify(criterion: BugCriterion, old: Run, new: Run) -> Kind:
    """Classify a row by its two runs.

    It is also a regression if the baseline passes and the candidate cannot be installed or imported, or if a test that
    only the candidate has fails.
    """
    if old.outcome.is_blocked_by_setup and new.outcome.is_blocked_by_setup:
        return "untested"
    before, after = criterion.verdict(old), criterion.verdict(new)
    cannot_run = new.outcome.status == "unbuildable" or new.outcome.skipped_on_import
    is_new_test = old.outcome.reason == NO_SUCH_TEST
    if (cannot_run and before == "good") or (is_new_test and after == "bad"):
        return "regressions"
    return _KIND_BY_VERDICTS.get((before, after), "untested")
