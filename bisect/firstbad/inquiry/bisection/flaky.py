"""A bug that shows only in some runs: noticing one, and searching for its edges all the same."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from firstbad.inquiry.confirmation import passes_needed
from firstbad.inquiry.line import Line
from firstbad.inquiry.no_answer import NeverShowed, NoAnswer
from firstbad.inquiry.question import Question
from firstbad.model.build import Build
from firstbad.model.experiment import Trial
from firstbad.model.findings import Verdict
from firstbad.model.options import Settings
from firstbad.search import edges
from firstbad.search.edges import NEWER, OLDER, Edge, History, Window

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


def repeat_edges(line: Line, window: Window, cross_checks: Sequence[Trial] = ()) -> Disagreement | None:
    """Run each side of each edge again. The first repeat is traced, for the suspects.

    A build that did the same in a cross-check has shown that once more, which stands for its last repeat.
    """
    both = window.came, window.went
    closed = [(edge.bad, edge.good) for edge in both if edge.good is not None]
    sides = [index for pair in closed for index in pair] or [edge.bad for edge in both]
    firsts = {index: line.verdicts()[index] for index in sides}
    crossed = [(trial.build, line.question.verdict(trial)) for trial in cross_checks]
    owed = {index: _REPEATS[len(closed)] - ((line.builds[index], first) in crossed) for index, first in firsts.items()}
    for repeat in range(max(owed.values())):
        due = [index for index in firsts if repeat < owed[index]]
        for index, trial in zip(due, line.again(due, traced=bool(closed) and repeat == 0), strict=True):
            first, later = firsts[index], line.question.verdict(trial)
            if {first, later} == {"good", "bad"}:
                return Disagreement(trial.build, first, later)
    return None


class FlakySearch:
    def __init__(self, line: Line, settings: Settings) -> None:
        self._line = line
        self._budget = settings.budget or _BUDGET
        self._confidence = settings.confidence

    def sight(self, likeliest: int) -> int:
        """Run until the bug shows: mostly where it is likeliest, and in between all over the range."""
        line = self._line
        in_turn = itertools.cycle(range(len(line)))
        first_failure: tuple[int, Trial] | None = None
        for turn in range(min(self._budget, _TO_SHOW)):
            index = self._elsewhere(in_turn) if turn >= _BEFORE_ROAMING and turn % 2 else likeliest
            trial = self._sample(index)
            if line.question.verdict(trial) != "bad":
                if index == likeliest and trial.outcome.is_blocked:
                    break
                continue
            first_failure = first_failure or (index, trial)
            # An old build that fails every time is more likely too old for the script than flaky.
            if not line.question.is_open or index == likeliest or self._sample(index).passed:
                return self._take(index, trial)
        if first_failure:
            return self._take(*first_failure)
        raise NoAnswer(NeverShowed(line.count_runs()))

    def both_edges(self, anchor: int) -> tuple[Belief, Belief]:
        """Where the bug that `anchor` shows came, and where it went."""
        newest = self._line.newest
        if anchor != newest and self._lasts_to_the_end(anchor):
            anchor = newest
        confidence = self._confidence if anchor == newest else math.sqrt(self._confidence)
        return self.one_edge(anchor, OLDER, confidence), self.one_edge(anchor, NEWER, confidence)

    def one_edge(self, anchor: int, step: int, confidence: float) -> Belief:
        from firstbad.search.noisy import NoisySearch  # it brings NumPy

        line = self._line
        indexes = range(anchor + 1) if step == OLDER else range(anchor, len(line))
        if len(indexes) == 1:
            return Belief(Edge(anchor, None), 1.0, [], self._failures(anchor) / len(line.specimens[anchor].trials))
        search = NoisySearch(len(indexes), edge="break" if step == OLDER else "fix")

        def record(place: int, trial: Trial) -> None:
            verdict = line.question.verdict(trial)
            if verdict != "unknown":
                search.observe(place, failed=verdict == "bad")
            elif not self._is_judgeable(indexes[place]):
                search.exclude(place)

        for place, index in enumerate(indexes):
            for trial in line.specimens[index].trials:
                record(place, trial)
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
        specimens = self._line.specimens
        if edge.good is None:
            return None
        if not self._failures(edge.bad) and self._is_judgeable(edge.bad):
            return edge.bad
        needed = passes_needed(self._failures(edge.bad), len(specimens[edge.bad].trials), self._confidence)
        is_proven = len(specimens[edge.good].trials) >= needed or not self._is_judgeable(edge.good)
        if is_proven:
            return None
        # The better the failure rate is known, the fewer passes it takes.
        is_rate_known = len(specimens[edge.bad].trials) >= min(_TO_LEARN_RATE, len(specimens[edge.good].trials))
        return edge.good if is_rate_known else edge.bad

    def _elsewhere(self, in_turn: Iterator[int]) -> int:
        untried = edges.explore(History([None] * len(self._line)), self._line.verdicts())
        return next(in_turn) if untried is None else untried

    def _take(self, index: int, trial: Trial) -> int:
        if self._line.question.is_open:
            self._line.judge_by(Question.of_failure(trial, "seen failure"))
        return index

    def _lasts_to_the_end(self, anchor: int) -> bool:
        """Runs `anchor` and the newest build by turns, until the newest fails twice or `anchor` far more often."""
        newest, specimens = self._line.newest, self._line.specimens
        while self._is_judgeable(newest) and not self._is_spent():
            if self._failures(newest) >= 2:
                return True
            runs = len(specimens[anchor].trials)
            needed = passes_needed(self._failures(anchor), runs, self._confidence)
            if self._failures(anchor) >= _CONVINCING and len(specimens[newest].trials) >= needed:
                break
            self._sample(min(newest, anchor, key=lambda index: len(specimens[index].trials)))
        return False

    def _sample(self, index: int) -> Trial:
        specimen = self._line.specimens[index]
        return specimen.again() if specimen.trials and specimen.first.outcome.ran else self._line.test(index)

    def _failures(self, index: int) -> int:
        return len(self._line.specimens[index].showing(self._line.question))

    def _is_judgeable(self, index: int) -> bool:
        """One other failure may be chance; a build that does nothing else is a gap."""
        trials = self._line.specimens[index].trials
        if trials and not trials[0].outcome.ran:
            return False
        return len(trials) < 3 or any(self._line.question.verdict(trial) != "unknown" for trial in trials)

    def _is_spent(self) -> bool:
        return self._line.count_runs() >= self._budget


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
