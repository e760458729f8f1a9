"""One row of a qualification on both builds: what changed between them, and in which release."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Literal, get_args

from firstbad.analysis.grid import Choice, Grid
from firstbad.analysis.mixed_environments import held_equal, not_held_equal, releases_between, with_build
from firstbad.analysis.stage import Stages
from firstbad.builds.finder import Finder
from firstbad.envs.planning import Planner
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.same_bug import same_bug
from firstbad.model.build import Build
from firstbad.model.cell import Repair
from firstbad.model.lock import Changes
from firstbad.model.outcome import Outcome
from firstbad.model.profile import Profiles
from firstbad.model.records import Verdict
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.model.script import EVERY_TEST, LIST_TESTS
from firstbad.runner.runner import Runner
from firstbad.search.edges import OLDER

Kind = Literal["regressions", "fixes", "still_failing", "untested", "flaky", "known", "passing"]

NO_SUCH_TEST = "it has no such test"
# The runners' reasons for a skip that neither the file nor its project asked for.
_UNWANTED_SKIP = re.compile(r"pytest stopped before|pytest found no such test|the process ended before")
_IN_SET_UP = re.compile(r"(?m), in (pytest_runtest_setup|setUp|asyncSetUp|setUpClass|setUpModule)$")
_BY_VERDICTS: dict[tuple[Verdict, Verdict], Kind] = {
    ("good", "good"): "passing",
    ("good", "bad"): "regressions",
    ("bad", "good"): "fixes",
    ("bad", "bad"): "still_failing",
}
# A test that fails half the time on both sides gets through three repeats once in 256 qualifications.
_REPEATS = {"regressions": 3, "fixes": 1}


def paired(old: Collection[str], new: Collection[str]) -> list[tuple[str, str]]:
    """Each test's name on both sides. An id that holds a version or an address is known by its place in its function.

    A test that one side lacks has the other's name there.
    """
    pairs = [(name, name) for name in old if name in new]
    unmatched: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, (names, others) in enumerate([(old, new), (new, old)]):
        for name in (name for name in names if name not in others):
            unmatched[name.partition("[")[0]][side].append(name)
    for before, after in unmatched.values():
        pairs += [(one or other, other or one) for one, other in zip_longest(before, after, fillvalue="")]
    return pairs


class Side:
    """The runs of one script on one build. `test` picks a test out of each, or is None for the run as a whole."""

    def __init__(self, first: Run, runner: Runner) -> None:
        self.whole = first
        self._runner = runner.unlogged()
        self._repeats: list[Run] = []

    @property
    def tests(self) -> Collection[str]:
        return self.whole.outcome.cases or {}

    @property
    def was_cut_short(self) -> bool:
        return self.whole.outcome.cases is None and self.whole.outcome.status != "unbuildable"

    @cached_property
    def never_reached_tests(self) -> bool:
        """Whether this is a file of tests that was stopped before any of them was called.

        The cause may be its installation, an import, a conftest.py, pytest's configuration or a fixture.
        A file that has no tests, or is skipped or ignored on purpose, was not stopped.
        """
        script, outcome = self.whole.spec.script, self.whole.outcome
        if script.test is None:
            return False
        if outcome.cases:
            attempted = [case for case in outcome.cases.values() if case.ran]
            return bool(attempted) and all(_IN_SET_UP.search(case.traceback) for case in attempted)
        if outcome.status == "skip":
            return bool(_UNWANTED_SKIP.match(outcome.reason))
        if script.is_whole_file:
            return outcome.failed or outcome.status == "unbuildable" or outcome.cases == {}
        if outcome.failed and not outcome.tests:  # the test may have crashed, or its file may never have loaded
            listing = replace(self.whole.spec, script=replace(script, test=LIST_TESTS))
            return not self._runner.run(listing).outcome.tests
        return outcome.status == "unbuildable" or bool(_IN_SET_UP.search(outcome.traceback))

    def first(self, test: str | None) -> Run:
        return self._pick(self.whole, test)

    def repeat(self, number: int, test: str | None) -> Run:
        while len(self._repeats) <= number:
            self._repeats.append(self._runner.repeat(self.whole))
        return self._pick(self._repeats[number], test)

    def repaired(self, test: str | None) -> Run:
        return self._pick(self._runner.run(self.whole.spec), test)

    def _pick(self, run: Run, test: str | None) -> Run:
        if test is None:
            return run
        whole, cases = run.outcome, run.outcome.cases
        outcome = whole  # what befell the file befell each of its tests
        if cases:
            name = test if test in cases else dict(paired(self.tests, cases)).get(test, test)
            case = cases.get(name) or Outcome(status="skip", reason=NO_SUCH_TEST, versions=whole.versions)
            outcome = case.model_copy(update={"isolation": whole.isolation, "log": whole.log if case.failed else ""})
        script = replace(run.spec.script, test=test)
        return replace(run, spec=replace(run.spec, script=script), outcome=outcome)


KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True)
class Row:
    repro: Repro
    choice: Choice


@dataclass(frozen=True)
class Pair:
    kind: Kind
    row: Row
    old: Run
    new: Run
    unsteady: Build | None = None  # for a flaky row: the build on which it both passed and failed
    other_changes: Changes = field(default_factory=dict)  # what could not be held equal, and so may be to blame
    mended_by: tuple[Repair, ...] = ()
    first_bad: Build | None = None
    maybe_bad_from: Build | None = None  # the first of the builds before `first_bad` that cannot be judged
    is_uncollected: bool = False  # its file was stopped before any test was called, which could hide a regression

    @property
    def can_be_followed(self) -> bool:
        return self.kind == "regressions" and self.old.outcome.ran and self.new.outcome.ran

    @property
    def changed(self) -> bool:
        before, after = self.old.outcome.signature, self.new.outcome.signature
        return bool(before and after and not same_bug(before, after))


class Sides:
    def __init__(
        self,
        baseline: Build,
        candidate: Build,
        grid: Grid,
        planner_of: Callable[[Repro], Planner],
        runner: Runner,
        profiles: Profiles,
        quick: bool,
    ) -> None:
        self._baseline = baseline
        self._candidate = candidate
        self._grid = grid
        self._planner_of = planner_of
        self._runner = runner
        self._profiles = profiles
        self._quick = quick
        self._followed: dict[Run, Verdict] = {}

    def judge(self, row: Row) -> list[Pair]:
        """A pair for each test of a file; one for a script, or for a file whose tests neither side can name."""
        script = row.repro.script
        if not script.is_whole_file:
            return [self._judge_alone(row)]
        if row.repro.settings.expect:  # the output of a whole file does not tell which test it came from
            return self._judge_each_alone(row)
        old, new = self._run(row, self._runner.unlogged())
        if any(side.was_cut_short for side in (old, new)):
            return self._judge_each_alone(row)
        names = paired(old.tests, new.tests)
        return [self._judge_case(row, old, new, each) for each in names] or [self._compare(row, old, new)]

    def _judge_case(self, file: Row, old: Side, new: Side, names: tuple[str, str]) -> Pair:
        row = Row(file.repro.only_test(names[1]), file.choice)
        fault = old.first(names[0]).outcome.setup_fault
        # A repair is made for a run's first failure, so it takes a run of its own for this one to get any.
        if fault and fault.kind == "package" and old.tests and file.repro.script.test == EVERY_TEST:
            return self._judge_alone(row, names[0])
        return self._compare(row, old, new, names)

    def _judge_each_alone(self, file: Row) -> list[Pair]:
        """For a file in which some test takes the whole run down with it."""
        if file.repro.script.test != EVERY_TEST:
            return [self._judge_alone(file)]
        listings = self._run(Row(file.repro.only_test(LIST_TESTS), file.choice), self._runner.unlogged())
        names = paired(*(side.whole.outcome.tests for side in listings))
        pairs = [self._judge_alone(Row(file.repro.only_test(new), file.choice), old) for old, new in names]
        return pairs or [self._judge_alone(file)]

    def _judge_alone(self, row: Row, old_test: str | None = None) -> Pair:
        return self._compare(row, *self._run(row, self._runner, old_test))

    def _compare(
        self, row: Row, before: Side, after: Side, names: tuple[str | None, str | None] = (None, None)
    ) -> Pair:
        criterion, run_log = BugCriterion.of_suite(row.repro.settings.expect), self._runner.log
        old, new = before.first(names[0]), after.first(names[1])
        run_log.enter(old, "test")
        run_log.enter(new, "test")
        kind = _kind(criterion, old, new)
        if kind != "regressions" and (after.never_reached_tests or (new.outcome.failed and before.never_reached_tests)):
            is_failing = kind == "still_failing"
            return Pair("still_failing" if is_failing else "untested", row, old, new, is_uncollected=True)
        if kind == "untested" or not new.lock or new.obstacle:
            return Pair(kind, row, old, new)
        for number in range(0 if self._quick else _REPEATS.get(kind, 0)):
            for side, name, run in ((after, names[1], new), (before, names[0], old)):
                repeat = side.repeat(number, name)
                run_log.enter(repeat, "repeat")
                if criterion.verdict(repeat) != criterion.verdict(run):
                    return Pair("flaky", row, old, new, unsteady=run.build)
        others = not_held_equal(old.ran_in, new.ran_in, self._baseline.package, self._profiles)
        mended_by = self._mending(after, names[1], new) if kind == "regressions" and row.repro.settings.repair else ()
        return Pair(kind, row, old, new, other_changes=others, mended_by=mended_by)

    def _mending(self, side: Side, test: str | None, run: Run) -> tuple[Repair, ...]:
        """The repairs with which the candidate passes after all, as it would in a bisection."""
        fault = run.outcome.setup_fault
        if not fault or fault.kind != "package" or not (repaired := side.repaired(test)).passed:
            return ()
        self._runner.log.enter(repaired, "repair")
        return repaired.cell.repairs[len(run.cell.repairs) :]

    def follow(self, pair: Pair, finder: Finder, stages: Stages) -> Pair:
        """A regression to its first bad build, in the candidate's environment."""
        old, new = pair.old, pair.new
        releases = releases_between(old.ran_in, new.ran_in, finder, pair.row.repro.settings.pre, self._profiles)
        between = [stages.for_cell(with_build(new.cell, build)) for build in releases]
        by_build = [stages.for_cell(old.cell, [old]), *between, stages.for_cell(new.cell, [new])]
        if new.outcome.signature:
            criterion = BugCriterion.of_failure(new, "bad failure")
        else:
            criterion = BugCriterion.expecting(pair.row.repro.settings.expect)
        stage = stages.make("", by_build, criterion)
        edge = stage.edge_from(stage.newest, OLDER)
        self._followed |= {run: criterion.verdict(run) for run in stage.tested().values()}
        gap = [stage.builds[index] for index in edge.span()]
        return replace(pair, first_bad=stage.builds[edge.bad], maybe_bad_from=gap[0] if gap else None)

    def verdict(self, run: Run) -> Verdict:
        """By the regression that it was run for, if any; else as a suite judges."""
        return self._followed.get(run) or BugCriterion.of_suite(run.spec.settings.expect).verdict(run)

    def _run(self, row: Row, runner: Runner, old_test: str | None = None) -> tuple[Side, Side]:
        repro = row.repro
        drafts = [self._grid.draft(repro, row.choice, [build]) for build in (self._baseline, self._candidate)]
        before, after = self._planner_of(repro).together(drafts)
        on_baseline = repro.only_test(old_test) if old_test else repro
        old = runner.run(on_baseline.spec(before), BugCriterion.expecting(repro.settings.expect))
        # No failure of the candidate's is repaired: a dependency that it forgets is a regression.
        held = repro.spec(held_equal(old, after))
        new = runner.run(held, BugCriterion.of_suite(repro.settings.expect))
        return Side(old, runner), Side(new, runner)


def _kind(criterion: BugCriterion, old: Run, new: Run) -> Kind:
    """A row that only the candidate cannot install or import is lost, though it does not fail."""
    if old.outcome.is_blocked and new.outcome.is_blocked:
        return "untested"
    before, after = criterion.verdict(old), criterion.verdict(new)
    is_lost = new.outcome.status == "unbuildable" or new.outcome.skipped_on_import
    is_new = old.outcome.reason == NO_SUCH_TEST
    if (is_lost and before == "good") or (is_new and after == "bad"):
        return "regressions"
    return _BY_VERDICTS.get((before, after), "untested")
