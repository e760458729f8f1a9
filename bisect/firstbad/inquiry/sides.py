"""One row of a qualification on both builds: what changed between them, and in which release."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from packaging.version import Version

from firstbad.envs.planning import Planner
from firstbad.inquiry.blends import later_day
from firstbad.inquiry.grid import Choice, Grid
from firstbad.inquiry.line import Lines
from firstbad.inquiry.question import Question
from firstbad.inquiry.tester import Tester
from firstbad.judging.likeness import same_bug
from firstbad.model import tags
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.experiment import Trial
from firstbad.model.findings import Verdict
from firstbad.model.lock import Changes
from firstbad.model.profile import Profiles
from firstbad.model.repro import Repro
from firstbad.model.script import LIST_TESTS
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
    first_bad: Build | None = None
    maybe_bad_from: Build | None = None  # the first of the builds before `first_bad` that cannot be judged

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

    def rows_of(self, file: Row) -> list[Row]:
        """A row for each test of a pytest file; one for the file itself where neither side can list any."""
        if file.repro.script.test != LIST_TESTS:
            return [file]
        listings = self._run(file, self._tester.off_the_record())
        names = dict.fromkeys(name for trial in listings for name in trial.outcome.tests)
        return [Row(file.repro.only_test(name), file.choice) for name in names] or [file]

    def judge(self, row: Row) -> Pair:
        question = Question.of_suite(row.repro.settings.expect)
        old, new = self._run(row, self._tester)
        kind = _BY_VERDICTS.get((question.verdict(old), question.verdict(new)))
        if not kind:
            return Pair("untested", row, old, new)
        for _ in range(0 if self._quick else _REPEATS.get(kind, 0)):
            for trial in (new, old):
                if question.verdict(self._tester.again(trial)) != question.verdict(trial):
                    return Pair("flaky", row, old, new, unsteady=trial.build)
        changes = old.ran_in.changes_to(new.ran_in)
        others = {name: change for name, change in changes.items() if not self._is_ours(name)}
        return Pair(kind, row, old, new, other_changes=others)

    def follow(self, pair: Pair, finder: Finder, lines: Lines) -> Pair:
        """A regression to its first bad build, in the candidate's environment."""
        old, new = pair.old, pair.new
        between = [lines.specimen(_with_build(new.cell, build)) for build in self._between(pair, finder)]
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

    def _run(self, row: Row, tester: Tester) -> tuple[Trial, Trial]:
        repro = row.repro
        drafts = [self._grid.draft(repro, row.choice, [build]) for build in (self._baseline, self._candidate)]
        before, after = self._planner_of(repro).together(drafts)
        old = tester.test(repro.experiment(before), Question.expecting(repro.settings.expect))
        # The candidate gets no repairs of its own: a dependency that it forgets is a regression.
        return old, tester.test(repro.experiment(_held_equal(old, after), may_repair=False))

    def _between(self, pair: Pair, finder: Finder) -> list[Build]:
        """The releases on the way from the baseline to the candidate."""
        start, end = self._installed(pair.old), self._installed(pair.new)
        releases = finder.within(None, pair.row.repro.settings.pre) if finder.has_releases else []
        inside = [each for each in releases if each.number and min(start, end) < each.number < max(start, end)]
        return inside if start < end else inside[::-1]

    def _installed(self, trial: Trial) -> Version:
        """A wheel or a checkout has no number until it is locked."""
        return next(_public(version) for name, version in trial.ran_in.versions.items() if self._is_ours(name))

    def _is_ours(self, distribution: str) -> bool:
        return self._profiles.package_of(distribution) == self._baseline.package


def _held_equal(old: Trial, cell: Cell) -> Cell:
    """The baseline's environment with the candidate in it. A pin gives way only where it does not resolve."""
    if not old.lock:
        return cell
    # Pins of wheels count too: a framework's CPU-only twin is one, and is chosen by its public version.
    pins = tuple(f"{name}=={_public(pin.version)}" for name, pin in old.lock.pins.items() if not pin.url)
    python = old.cell.python if tags.minor_of(old.cell.python) in cell.builds[0].pythons else cell.python
    as_of = later_day(old.cell, cell)
    return replace(old.cell, label=cell.label, builds=cell.builds, python=python, as_of=as_of, preferences=pins)


def _public(version: str) -> Version:
    return Version(Version(version).public)


def _with_build(cell: Cell, build: Build) -> Cell:
    label = str(build) + cell.label.removeprefix(str(cell.builds[0]))
    return replace(cell, builds=(build, *cell.builds[1:]), label=label)
