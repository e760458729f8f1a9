"""A bug that shows only in some runs: noticing one, and searching for its edges all the same."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from firstbad.analysis.build_runs import passes_needed
from firstbad.analysis.no_answer import (
    NoAnswer,
)
from firstbad.analysis.stage import Stage
from firstbad.judging.criterion import BugCriterion
from firstbad.model.build import Build
from firstbad.model.options import Settings
from firstbad.model.records import Verdict
from firstbad.model.run import Run
from firstbad.search import edges
from firstbad.search.edges import NEWER, OLDER, Edge, History, Stretch

if TYPE_CHECKING:
    from firstbad.search.noisy import Estimate

_REPEATS = (1, 3, 2)  # of each side, where the bug has no edge in range, one, or two
_BUDGET = 400
_TO_SHOW = 120  # runs, half of them on the likeliest build, in which a bug must show once
_BEFORE_ROAMING = 6  # runs of the likeliest build, before any other is tried
_TO_LEARN_RATE = 12  # runs of the bad side of an edge
_CONVINCING = 7  # failures of one build, against at most one of the newest, that mean it was fixed


class Disagreement(NamedTuple):
    build: Build
    first: Verdict
    later: Verdict


@dataclass(frozen=True)
class Belief:
    edge: Edge
    probability: float  # of the likeliest single edge
    span: list[int]
    failure_rate: float


def never_showed(runs: int) -> NoAnswer:
    return NoAnswer(f"The bug was not reproduced in {runs} runs.", "Name a build that shows it with --bad.")


def repeat_edges(stage: Stage, stretch: Stretch, cross_checks: Sequence[Run] = ()) -> Disagreement | None:
    """Run each side of each edge again. The first repeat is traced, for the suspects.

    A build that did the same in a cross-check has shown that once more, which stands for its last repeat.
    """
    both = stretch.introduced, stretch.fixed
    closed = [(edge.bad, edge.good) for edge in both if edge.good is not None]
    sides = [index for pair in closed for index in pair] or [edge.bad for edge in both]
    firsts = {index: stage.verdicts()[index] for index in sides}
    crossed = [(run.build, stage.criterion.verdict(run)) for run in cross_checks]
    owed = {index: _REPEATS[len(closed)] - ((stage.builds[index], first) in crossed) for index, first in firsts.items()}
    for repeat in range(max(owed.values())):
        due = [index for index in firsts if repeat < owed[index]]
        for index, run in zip(due, stage.repeat(due, traced=bool(closed) and repeat == 0), strict=True):
            first, later = firsts[index], stage.criterion.verdict(run)
            if {first, later} == {"good", "bad"}:
                return Disagreement(run.build, first, later)
    return None


class FlakySearch:
    def __init__(self, stage: Stage, settings: Settings) -> None:
        self._stage = stage
        self._budget = settings.budget or _BUDGET
        self._confidence = settings.confidence

    def sight(self, likeliest: int) -> int:
        """Run until the bug shows: mostly where it is likeliest, and in between all over the range."""
        stage = self._stage
        in_turn = itertools.cycle(range(len(stage)))
        first_failure: tuple[int, Run] | None = None
        for turn in range(min(self._budget, _TO_SHOW)):
            index = self._elsewhere(in_turn) if turn >= _BEFORE_ROAMING and turn % 2 else likeliest
            run = self._sample(index)
            if stage.criterion.verdict(run) != "bad":
                if index == likeliest and run.outcome.is_blocked:
                    break
                continue
            first_failure = first_failure or (index, run)
            # An old build that fails every time is more likely too old for the script than flaky.
            if not stage.criterion.is_open or index == likeliest or self._sample(index).passed:
                return self._take(index, run)
        if first_failure:
            return self._take(*first_failure)
        raise never_showed(stage.count_runs())

    def both_edges(self, anchor: int) -> tuple[Belief, Belief]:
        """Where the bug that `anchor` shows came, and where it went."""
        newest = self._stage.newest
        if anchor != newest and self._lasts_to_the_end(anchor):
            anchor = newest
        confidence = self._confidence if anchor == newest else math.sqrt(self._confidence)
        return self.one_edge(anchor, OLDER, confidence), self.one_edge(anchor, NEWER, confidence)

    def one_edge(self, anchor: int, step: int, confidence: float) -> Belief:
        from firstbad.search.noisy import NoisySearch  # it brings NumPy

        stage = self._stage
        indexes = range(anchor + 1) if step == OLDER else range(anchor, len(stage))
        if len(indexes) == 1:
            return Belief(Edge(anchor, None), 1.0, [], self._failures(anchor) / len(stage.by_build[anchor].runs))
        search = NoisySearch(len(indexes), edge="break" if step == OLDER else "fix")

        def record(place: int, run: Run) -> None:
            verdict = stage.criterion.verdict(run)
            if verdict != "unknown":
                search.observe(place, failed=verdict == "bad")
            elif not self._is_judgeable(indexes[place]):
                search.exclude(place)

        for place, index in enumerate(indexes):
            for run in stage.by_build[index].runs:
                record(place, run)
        while True:
            estimate = search.estimate(confidence)
            belief = _belief(estimate, indexes, step, confidence)
            if estimate.probability < confidence:
                wanted = search.next()
            else:
                unproven = self._unproven_side(belief.edge)
                wanted = None if unproven is None else indexes.index(unproven)
            if wanted is None or self._is_spent():
                return belief
            record(wanted, self._sample(indexes[wanted]))

    def _unproven_side(self, edge: Edge) -> int | None:
        """A side of the edge that needs more runs. The bad one must show the bug, and the good one pass many times."""
        by_build = self._stage.by_build
        if edge.good is None:
            return None
        if not self._failures(edge.bad) and self._is_judgeable(edge.bad):
            return edge.bad
        needed = passes_needed(self._failures(edge.bad), len(by_build[edge.bad].runs), self._confidence)
        is_proven = len(by_build[edge.good].runs) >= needed or not self._is_judgeable(edge.good)
        if is_proven:
            return None
        # The better the failure rate is known, the fewer passes it takes.
        is_rate_known = len(by_build[edge.bad].runs) >= min(_TO_LEARN_RATE, len(by_build[edge.good].runs))
        return edge.good if is_rate_known else edge.bad

    def _elsewhere(self, in_turn: Iterator[int]) -> int:
        untried = edges.explore(History([None] * len(self._stage)), self._stage.verdicts())
        return next(in_turn) if untried is None else untried

    def _take(self, index: int, run: Run) -> int:
        if self._stage.criterion.is_open:
            self._stage.judge_by(BugCriterion.of_failure(run, "seen failure"))
        return index

    def _lasts_to_the_end(self, anchor: int) -> bool:
        """Runs `anchor` and the newest build by turns, until the newest fails twice or `anchor` far more often."""
        newest, by_build = self._stage.newest, self._stage.by_build
        while self._is_judgeable(newest) and not self._is_spent():
            if self._failures(newest) >= 2:
                return True
            runs = len(by_build[anchor].runs)
            needed = passes_needed(self._failures(anchor), runs, self._confidence)
            if self._failures(anchor) >= _CONVINCING and len(by_build[newest].runs) >= needed:
                break
            self._sample(min(newest, anchor, key=lambda index: len(by_build[index].runs)))
        return False

    def _sample(self, index: int) -> Run:
        on_build = self._stage.by_build[index]
        return on_build.repeat() if on_build.runs and on_build.first.outcome.ran else self._stage.run(index)

    def _failures(self, index: int) -> int:
        return len(self._stage.by_build[index].showing(self._stage.criterion))

    def _is_judgeable(self, index: int) -> bool:
        """One other failure may be chance; a build that does nothing else is a gap."""
        runs = self._stage.by_build[index].runs
        if runs and not runs[0].outcome.ran:
            return False
        return len(runs) < 3 or any(self._stage.criterion.verdict(run) != "unknown" for run in runs)

    def _is_spent(self) -> bool:
        return self._stage.count_runs() >= self._budget


def _belief(estimate: "Estimate", indexes: range, step: int, confidence: float) -> Belief:
    """Short of the confidence asked for, the edge is the whole credible span."""
    first, last = estimate.span
    before, after = estimate.before, estimate.after
    if estimate.probability < confidence:
        before, after = (first - 1 if first else None), last
    old = None if before is None else indexes[before]
    new = None if after is None else indexes[after]
    if step == OLDER:
        edge = Edge(bad=indexes[-1] if new is None else new, good=old)
    elif old is None:
        edge = Edge(bad=indexes[-1], good=None)
    else:
        edge = Edge(bad=old, good=new)
    return Belief(edge, estimate.probability, list(indexes[first : last + 1]), estimate.failure_rate)
