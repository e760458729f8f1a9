"""Notices a bug that shows only in some runs, and searches for its edges."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from firstbad.analysis.build_runs import passes_needed
from firstbad.analysis.no_answer import NoAnswer
from firstbad.analysis.stage import Stage
from firstbad.judging.criterion import BugCriterion
from firstbad.model.options import Settings
from firstbad.model.run import Run
from firstbad.search import edges
from firstbad.search.edges import NEWER, OLDER, Edge, History, Stretch

if TYPE_CHECKING:
    from firstbad.search.noisy import Estimate

_REPEATS = (1, 3, 2)  # repeats of each side, if the bug has 0, 1 or 2 edges in the range
_ENOUGH_BAD_BUILDS = 5
_BUDGET = 400
_MOST_RUNS_TO_FIND_BUG = 120  # half of them are on the likeliest build
_BEFORE_OTHERS = 6  # runs of the likeliest build, before any other is tried
_RUNS_TO_LEARN_RATE = 12  # runs of the bad side of an edge
_CONVINCING_FAILURES = 7  # failures of one build that show a fix, if the newest build has at most one


@dataclass(frozen=True)
class FlakyEdge:
    """The likeliest edge of a flaky bug, and how sure it is."""

    edge: Edge
    probability: float  # of the likeliest single edge
    span: list[int]  # the builds among which the edge lies, with the confidence asked for
    failure_rate: float


def never_showed(runs: int) -> NoAnswer:
    return NoAnswer(f"The bug was not reproduced in {runs} runs.", "Name a build that shows it with --bad.")


def repeat_edges(stage: Stage, stretch: Stretch, cross_checks: Sequence[Run] = ()) -> str | None:
    """Repeat the builds on both sides of each edge. If one changes its verdict, return words that say so.

    The first repeat is traced, to find the suspect functions. A cross-check with the same verdict counts as a repeat.
    Where runs are slow, and many builds have shown the bug, a bad side needs no more than such a cross-check.
    """
    both = stretch.introduced, stretch.fixed
    closed = [(edge.bad, edge.good) for edge in both if edge.good is not None]
    sides = [index for pair in closed for index in pair] or [edge.bad for edge in both]
    firsts = {index: stage.verdicts()[index] for index in sides}
    crossed = [(run.build, stage.criterion.verdict(run)) for run in cross_checks]
    repeats = {
        index: _REPEATS[len(closed)] - ((stage.builds[index], first) in crossed) for index, first in firsts.items()
    }
    agreeing = sum(index in stretch.span() for index in stage.indexes_with("bad"))
    if stage.has_slow_runs and agreeing >= _ENOUGH_BAD_BUILDS:
        traced = [run.build for run in cross_checks if run.outcome.executed and stage.criterion.verdict(run) == "bad"]
        repeats |= {index: 0 for index in firsts if firsts[index] == "bad" and stage.builds[index] in traced}
    for repeat in range(max(repeats.values())):
        to_repeat = [index for index in firsts if repeat < repeats[index]]
        for index, run in zip(to_repeat, stage.repeat(to_repeat, traced=bool(closed) and repeat == 0), strict=True):
            first, later = firsts[index], stage.criterion.verdict(run)
            if {first, later} == {"good", "bad"}:
                return f"{run.build} was {first} in one run and {later} in another"
    return None


class FlakySearch:
    def __init__(self, stage: Stage, settings: Settings) -> None:
        self._stage = stage
        self._budget = settings.budget or _BUDGET
        self._confidence = settings.confidence

    def find_bug(self, likeliest: int) -> int:
        """Run builds until the bug shows, mostly `likeliest` and in between others. Return the one that showed it."""
        stage = self._stage
        in_turn = itertools.cycle(range(len(stage)))
        first_failure: tuple[int, Run] | None = None
        for turn in range(min(self._budget, _MOST_RUNS_TO_FIND_BUG)):
            index = self._another_build(in_turn) if turn >= _BEFORE_OTHERS and turn % 2 else likeliest
            run = self._sample(index)
            if stage.criterion.verdict(run) != "bad":
                if index == likeliest and run.outcome.is_blocked_by_setup:
                    break
                continue
            first_failure = first_failure or (index, run)
            # An old build that fails every time is more likely too old for the script than flaky.
            if stage.criterion.is_bug_known or index == likeliest or self._sample(index).passed:
                return self._choose(index, run)
        if first_failure:
            return self._choose(*first_failure)
        raise never_showed(stage.count_runs())

    def both_edges(self, seen_at: int) -> tuple[FlakyEdge, FlakyEdge]:
        """Find where the flaky bug that shows on the build `seen_at` was introduced, and where it was fixed."""
        newest = self._stage.newest
        if seen_at != newest and self._newest_has_bug(seen_at):
            seen_at = newest
        confidence = self._confidence if seen_at == newest else math.sqrt(self._confidence)
        return self.one_edge(seen_at, OLDER, confidence), self.one_edge(seen_at, NEWER, confidence)

    def one_edge(self, seen_at: int, step: int, confidence: float) -> FlakyEdge:
        """Run builds from `seen_at` in the direction of `step`, until the edge is sure or the budget is spent."""
        from firstbad.search.noisy import NoisySearch  # it brings NumPy

        stage = self._stage
        indexes = range(seen_at + 1) if step == OLDER else range(seen_at, len(stage))
        if len(indexes) == 1:
            return FlakyEdge(Edge(seen_at, None), 1.0, [], self._failures(seen_at) / len(stage.by_build[seen_at].runs))
        search = NoisySearch(len(indexes), edge="break" if step == OLDER else "fix")

        def record(position: int, run: Run) -> None:
            verdict = stage.criterion.verdict(run)
            if verdict != "unknown":
                search.observe(position, failed=verdict == "bad")
            elif not self._is_judgeable(indexes[position]):
                search.exclude(position)

        for position, index in enumerate(indexes):
            for run in stage.by_build[index].runs:
                record(position, run)
        while True:
            estimate = search.estimate(confidence)
            found = _flaky_edge(estimate, indexes, step, confidence)
            if estimate.probability < confidence:
                wanted = search.next()
            else:
                unproven = self._unproven_side(_move_bad_side(found.edge, seen_at, until=self._is_judgeable))
                wanted = None if unproven is None else indexes.index(unproven)
            if wanted is None or self._is_budget_spent():
                return replace(found, edge=_move_bad_side(found.edge, seen_at, until=self._failures))
            record(wanted, self._sample(indexes[wanted]))

    def _unproven_side(self, edge: Edge) -> int | None:
        """Return the side of the edge that needs more runs, if any.

        The bad one must fail, and the good one pass often.
        """
        by_build = self._stage.by_build
        if not self._failures(edge.bad) and self._is_judgeable(edge.bad):
            return edge.bad
        if edge.good is None:
            return None
        own_failures = self._failures(edge.good)
        needed = passes_needed(self._failures(edge.bad), len(by_build[edge.bad].runs), self._confidence, own_failures)
        is_proven = len(by_build[edge.good].runs) - own_failures >= needed or not self._is_judgeable(edge.good)
        if is_proven:
            return None
        # The better the failure rate is known, the fewer passes it takes.
        is_rate_known = len(by_build[edge.bad].runs) >= min(_RUNS_TO_LEARN_RATE, len(by_build[edge.good].runs))
        return edge.good if is_rate_known else edge.bad

    def _another_build(self, in_turn: Iterator[int]) -> int:
        """Return an untested build or, when all have been tested, the next in turn."""
        untried = edges.explore(History([None] * len(self._stage)), self._stage.verdicts())
        return next(in_turn) if untried is None else untried

    def _choose(self, index: int, run: Run) -> int:
        """Make this run's failure the bug to search for, unless one is already chosen. Return `index`."""
        if not self._stage.criterion.is_bug_known:
            self._stage.judge_by(BugCriterion.from_failure(run, "seen failure"))
        return index

    def _newest_has_bug(self, seen_at: int) -> bool:
        """Whether the newest build has the bug too.

        Runs it and `seen_at` in turn, until one has failed often enough.
        """
        newest, by_build = self._stage.newest, self._stage.by_build
        while self._is_judgeable(newest) and not self._is_budget_spent():
            if self._failures(newest) >= 2:
                return True
            runs = len(by_build[seen_at].runs)
            needed = passes_needed(self._failures(seen_at), runs, self._confidence)
            if self._failures(seen_at) >= _CONVINCING_FAILURES and len(by_build[newest].runs) >= needed:
                break
            self._sample(min(newest, seen_at, key=lambda index: len(by_build[index].runs)))
        return False

    def _sample(self, index: int) -> Run:
        """Run a build once more, or for the first time."""
        build_runs = self._stage.by_build[index]
        return build_runs.repeat() if build_runs.runs and build_runs.first.outcome.ran else self._stage.run(index)

    def _failures(self, index: int) -> int:
        return len(self._stage.by_build[index].showing(self._stage.criterion))

    def _is_judgeable(self, index: int) -> bool:
        """Whether a build can be judged: it installs, and if it has three runs, some are good or bad."""
        runs = self._stage.by_build[index].runs
        if runs and not runs[0].outcome.ran:
            return False
        return len(runs) < 3 or any(self._stage.criterion.verdict(run) != "unknown" for run in runs)

    def _is_budget_spent(self) -> bool:
        return self._stage.count_runs() >= self._budget


def _move_bad_side(edge: Edge, seen_at: int, until: Callable[[int], object]) -> Edge:
    """Move the edge's bad side towards the build `seen_at`, until it is on a build for which `until` is true."""
    towards = range(edge.bad, seen_at, 1 if seen_at > edge.bad else -1)
    return Edge(bad=next(filter(until, towards), seen_at), good=edge.good)


def _flaky_edge(estimate: "Estimate", indexes: range, step: int, confidence: float) -> FlakyEdge:
    """Convert the statistical estimate to build indexes.

    If it is not sure enough, the edge covers all likely builds.
    """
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
    return FlakyEdge(edge, estimate.probability, list(indexes[first : last + 1]), estimate.failure_rate)
