"""Compares the builds on batch after batch of programs, and groups the differences by their likely cause."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from firstbad.commands.hunt.chooser import ProgramChooser
from firstbad.commands.hunt.compare import BuildDifference, Comparison, Status, is_vague
from firstbad.commands.hunt.factor_table import Choice, Point
from firstbad.commands.hunt.prepare import HuntSetup
from firstbad.commands.hunt.programs import Program
from firstbad.judging.announcements import Notice
from firstbad.model.build import Build
from firstbad.model.run import Run
from firstbad.runner.workers import Workers

_EXAMPLES_KEPT = 12
_MOST_ATTEMPTS = 3  # for one group, each with another program
_MOST_CAUSES = 6  # the most groups that one vague signature is split into
# What is learnt from a batch steers the next. Its size is fixed, so that a hunt resumes whatever --jobs is.
_BATCH = 12


@dataclass
class ConfirmedDifference:
    """A difference that cold runs on both builds have confirmed."""

    difference: BuildDifference
    factors: list[Choice]
    bad: Run
    good: Run
    notice: Notice | None = None
    edge: Build | None = None  # the first build that behaves like the candidate
    gap_start: Build | None = None  # the first of the builds just before that which could not be judged
    reduced: str | None = None
    is_bisected: bool = False

    @property
    def is_regression(self) -> bool:
        return not self.difference.is_fix and not self.notice


@dataclass(eq=False)
class DifferenceGroup:
    """Differences that seem to have one cause."""

    first: BuildDifference
    untried: list[BuildDifference] = field(default_factory=list)  # examples for the next attempts to confirm it
    programs: int = 0
    cells: Counter[tuple[Choice, Choice]] = field(default_factory=Counter)
    attempts: int = 0
    confirmed: ConfirmedDifference | None = None

    @property
    def awaits_confirmation(self) -> bool:
        return not self.confirmed and bool(self.untried) and self.attempts < _MOST_ATTEMPTS

    def take_simplest(self) -> BuildDifference:
        """Remove and return the untried example that is fastest and has the most defaults, and count the attempt."""

        def complexity(example: BuildDifference) -> tuple[bool, int]:
            return example.program.is_slow, sum(map(bool, example.program.point or ()))

        self.attempts += 1
        self.untried.sort(key=complexity)
        return self.untried.pop(0)

    def explains(self, difference: BuildDifference) -> bool:
        """Whether a similar difference belongs here. One with a vague signature must have the confirmed factors."""
        point = difference.program.point
        if not (self.confirmed and point and is_vague(difference.signature)):
            return True
        return all(point[factor] == value for factor, value in self.confirmed.factors)


class DifferenceGroups:
    def __init__(self) -> None:
        self.all: list[DifferenceGroup] = []

    def add(self, difference: BuildDifference) -> None:
        """Put a difference into the group that explains it, or into a new group."""
        alike = [group for group in self.all if group.first.is_like(difference)]
        group = next((each for each in alike if each.explains(difference)), None)
        if not group and len(alike) >= _MOST_CAUSES:
            group = alike[0]
        elif not group:
            self.all.append(group := DifferenceGroup(difference))
        group.programs += 1
        group.cells.update(_tally_cells(difference.program.point))
        if not group.confirmed and len(group.untried) < _EXAMPLES_KEPT:
            group.untried.append(difference)

    def split_off_other_causes(self, group: DifferenceGroup) -> None:
        """Move to other groups the programs that lack the factors which this confirmed group is known to need."""
        untried, group.untried = group.untried, []
        for unexplained in (each for each in untried if not group.explains(each)):
            group.programs -= 1
            group.cells.subtract(_tally_cells(unexplained.program.point))
            self.add(unexplained)

    def earlier_duplicate(self, group: DifferenceGroup) -> DifferenceGroup | None:
        """Return an earlier group that was confirmed with a similar failure and the same factors, if there is one."""
        for other in self.all[: self.all.index(group)]:
            is_alike = other.first.is_like(group.first)
            if is_alike and other.confirmed and group.confirmed and other.confirmed.factors == group.confirmed.factors:
                return other
        return None

    def merge_duplicates(self) -> None:
        for group in list(self.all):
            if duplicate := self.earlier_duplicate(group):
                duplicate.programs += group.programs
                duplicate.cells += group.cells
                self.all.remove(group)


def _tally_cells(point: Point | None) -> list[tuple[Choice, Choice]]:
    """Return the cells of the results table that a program counts in: its first value paired with each other one."""
    choices = list(enumerate(point or ()))
    return [(choices[0], other) for other in choices[1:]]


class ProgramLoop:
    """Runs the chooser's programs and then the docstring examples on both builds, and counts the results."""

    def __init__(
        self,
        setup: HuntSetup,
        chooser: ProgramChooser,
        examples: Iterator[Program],
        workers: Workers,
        budget: int | None,
    ) -> None:
        self.groups = DifferenceGroups()
        self.counts: Counter[Status] = Counter()
        self.cells: Counter[tuple[Status, Choice, Choice]] = Counter()
        self.examples = 0
        self.with_other_random_numbers = 0
        self.baseline_failure = ""  # the first one seen
        self.is_finished = False
        self._comparer = setup.comparer
        self._programs = setup.programs
        self._chooser = chooser
        self._passes_unported: deque[Point] = deque(maxlen=chooser.passes.maxlen)
        self._examples = examples
        self._workers = workers
        self._budget = budget
        self._at_once = workers.parallel_limit([setup.comparer.baseline.cell])

    def run_batch(self) -> None:
        """Compare the builds on the next batch of programs, or set `is_finished` if there is none."""
        batch = self._next_batch()
        self.is_finished = not batch
        compared: dict[Program, Comparison] = {}
        slow_first = sorted(batch, key=lambda each: not each.is_slow)  # or one would leave the other cores waiting

        def compare(program: Program) -> None:
            compared[program] = self._comparer.compare(program)

        try:
            self._workers.map_parallel(compare, slow_first, self._at_once, counted=False)
        finally:  # what ran counts, even if the time ran out
            for program in batch:
                if program in compared:
                    self._record(program, compared[program])

    def passing_points_for(self, difference: BuildDifference) -> Sequence[Point]:
        """Return passing programs to compare with one that shows this difference.

        Only a few are compared, so for a plain failure those that passed only after porting are left out.
        """
        if difference.is_fix or difference.is_ported or difference.is_changed_value:
            return self._chooser.passes
        return self._passes_unported

    def _next_batch(self) -> list[Program]:
        """Return the next programs within the budget: first the simplest alone, and last the docstring examples."""
        size = _BATCH * math.ceil(2 * self._at_once / _BATCH)
        if self._budget:
            size = min(size, self._budget - self.counts.total())
        if size <= 0:
            return []
        simplest = None if self.counts else self._programs.table.complete({})
        points = [simplest] if simplest else self._chooser.batch(size)
        return list(map(self._programs.at, points)) or list(islice(self._examples, size))

    def _record(self, program: Program, comparison: Comparison) -> None:
        self.counts[comparison.status] += 1
        self.examples += bool(program.example)
        self.with_other_random_numbers += comparison.has_other_random_numbers
        self.baseline_failure = self.baseline_failure or comparison.baseline_failure
        self.cells.update((comparison.status, *cell) for cell in _tally_cells(program.point))
        if program.point:
            named = self._programs.factors_named_in(comparison.baseline_failure)
            self._chooser.record(program.point, comparison.status == "passed", named)
            if comparison.status == "passed" and not comparison.differences:
                self._passes_unported.append(program.point)
        for difference in comparison.differences:
            self.groups.add(difference)
