"""One row of a qualification on both builds: what changed between them, and in which release."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from firstbad.envs.planning import Planner
from firstbad.inquiry.cases import NO_SUCH_TEST, Side, paired
from firstbad.inquiry.grid import Choice, Grid
from firstbad.inquiry.holding import held_equal, not_held_equal, releases_between, with_build
from firstbad.inquiry.line import Lines
from firstbad.inquiry.question import Question
from firstbad.inquiry.tester import Tester
from firstbad.judging.likeness import same_bug
from firstbad.model.build import Build
from firstbad.model.experiment import Trial
from firstbad.model.findings import Verdict
from firstbad.model.lock import Changes
from firstbad.model.profile import Profiles
from firstbad.model.repairs import Repair
from firstbad.model.repro import Repro
from firstbad.model.script import EVERY_TEST, LIST_TESTS
from firstbad.search.edges import OLDER
from firstbad.sources.finder import Finder

Kind = Literal["regressions", "fixes", "still_failing", "untested", "flaky", "known", "passing"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_BY_VERDICTS: dict[tuple[Verdict, Verdict], Kind] = {
    ("good", "good"): "passing",
    ("good", "bad"): "regressions",
    ("bad", "good"): "fixes",
    ("bad", "bad"): "still_failing",
}
# A test that fails half the time on both sides gets through three repeats once in 256 qualifications.
_REPEATS = {"regressions": 3, "fixes": 1}


@dataclass(frozen=True)
class Row:
    repro: Repro
    choice: Choice


@dataclass(frozen=True)
class Pair:
    kind: Kind
    row: Row
    old: Trial
    new: Trial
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
        tester: Tester,
        profiles: Profiles,
        quick: bool,
    ) -> None:
        self._baseline = baseline
        self._candidate = candidate
        self._grid = grid
        self._planner_of = planner_of
        self._tester = tester
        self._profiles = profiles
        self._quick = quick
        self._followed: dict[Trial, Verdict] = {}

    def judge(self, row: Row) -> list[Pair]:
        """A pair for each test of a file; one for a script, or for a file whose tests neither side can name."""
        script = row.repro.script
        if not script.is_whole_file:
            return [self._judge_alone(row)]
        if row.repro.settings.expect:  # the output of a whole file does not tell which test it came from
            return self._judge_each_alone(row)
        old, new = self._run(row, self._tester.off_the_record())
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
        listings = self._run(Row(file.repro.only_test(LIST_TESTS), file.choice), self._tester.off_the_record())
        names = paired(*(side.whole.outcome.tests for side in listings))
        pairs = [self._judge_alone(Row(file.repro.only_test(new), file.choice), old) for old, new in names]
        return pairs or [self._judge_alone(file)]

    def _judge_alone(self, row: Row, old_test: str | None = None) -> Pair:
        return self._compare(row, *self._run(row, self._tester, old_test))

    def _compare(
        self, row: Row, before: Side, after: Side, names: tuple[str | None, str | None] = (None, None)
    ) -> Pair:
        question, ledger = Question.of_suite(row.repro.settings.expect), self._tester.ledger
        old, new = before.first(names[0]), after.first(names[1])
        ledger.enter(old, "test")
        ledger.enter(new, "test")
        kind = _kind(question, old, new)
        if kind != "regressions" and (after.never_reached_tests or (new.outcome.failed and before.never_reached_tests)):
            is_failing = kind == "still_failing"
            return Pair("still_failing" if is_failing else "untested", row, old, new, is_uncollected=True)
        if kind == "untested" or not new.lock or new.obstacle:
            return Pair(kind, row, old, new)
        for number in range(0 if self._quick else _REPEATS.get(kind, 0)):
            for side, name, trial in ((after, names[1], new), (before, names[0], old)):
                repeat = side.repeat(number, name)
                ledger.enter(repeat, "repeat")
                if question.verdict(repeat) != question.verdict(trial):
                    return Pair("flaky", row, old, new, unsteady=trial.build)
        others = not_held_equal(old.ran_in, new.ran_in, self._baseline.package, self._profiles)
        mended_by = self._mending(after, names[1], new) if kind == "regressions" and row.repro.settings.repair else ()
        return Pair(kind, row, old, new, other_changes=others, mended_by=mended_by)

    def _mending(self, side: Side, test: str | None, trial: Trial) -> tuple[Repair, ...]:
        """The repairs with which the candidate passes after all, as it would in a bisection."""
        fault = trial.outcome.setup_fault
        if not fault or fault.kind != "package" or not (repaired := side.repaired(test)).passed:
            return ()
        self._tester.ledger.enter(repaired, "repair")
        return repaired.cell.repairs[len(trial.cell.repairs) :]

    def follow(self, pair: Pair, finder: Finder, lines: Lines) -> Pair:
        """A regression to its first bad build, in the candidate's environment."""
        old, new = pair.old, pair.new
        releases = releases_between(old.ran_in, new.ran_in, finder, pair.row.repro.settings.pre, self._profiles)
        between = [lines.specimen(with_build(new.cell, build)) for build in releases]
        specimens = [lines.specimen(old.cell, [old]), *between, lines.specimen(new.cell, [new])]
        if new.outcome.signature:
            question = Question.of_failure(new, "bad failure")
        else:
            question = Question.expecting(pair.row.repro.settings.expect)
        line = lines.make("", specimens, question)
        edge = line.edge_from(line.newest, OLDER)
        self._followed |= {trial: question.verdict(trial) for trial in line.tested().values()}
        gap = [line.builds[index] for index in edge.span()]
        return replace(pair, first_bad=line.builds[edge.bad], maybe_bad_from=gap[0] if gap else None)

    def verdict(self, trial: Trial) -> Verdict:
        """By the regression that it was run for, if any; else as a suite judges."""
        return self._followed.get(trial) or Question.of_suite(trial.experiment.settings.expect).verdict(trial)

    def _run(self, row: Row, tester: Tester, old_test: str | None = None) -> tuple[Side, Side]:
        repro = row.repro
        drafts = [self._grid.draft(repro, row.choice, [build]) for build in (self._baseline, self._candidate)]
        before, after = self._planner_of(repro).together(drafts)
        on_baseline = repro.only_test(old_test) if old_test else repro
        old = tester.test(on_baseline.experiment(before), Question.expecting(repro.settings.expect))
        # No failure of the candidate's is repaired: a dependency that it forgets is a regression.
        held = repro.experiment(held_equal(old, after))
        new = tester.test(held, Question.of_suite(repro.settings.expect))
        return Side(old, tester), Side(new, tester)


def _kind(question: Question, old: Trial, new: Trial) -> Kind:
    """A row that only the candidate cannot install or import is lost, though it does not fail."""
    if old.outcome.is_blocked and new.outcome.is_blocked:
        return "untested"
    before, after = question.verdict(old), question.verdict(new)
    is_lost = new.outcome.status == "unbuildable" or new.outcome.skipped_on_import
    is_new = old.outcome.reason == NO_SUCH_TEST
    if (is_lost and before == "good") or (is_new and after == "bad"):
        return "regressions"
    return _BY_VERDICTS.get((before, after), "untested")
