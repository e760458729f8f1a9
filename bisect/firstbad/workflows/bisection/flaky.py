"""A bug that shows only in some runs: noticing one, and searching for its edges all the same."""

import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from firstbad.judging import bugs
from firstbad.search import edges
from firstbad.search.edges import Edge, History
from firstbad.workflows.bisection.bounds import Bound
from firstbad.workflows.bisection.identify import Marks, NoAnswer, Sighting
from firstbad.workflows.bisection.line import Line
from firstbad.workflows.lab import Trial

if TYPE_CHECKING:
    from firstbad.search.noisy import Estimate

_REPEATS = (1, 3, 2)  # of each side, where the bug has no edge in range, one, or two
_BUDGET = 400
_TO_SHOW = 60  # runs in which a bug must show once; one run in ten then slips by 0.2% of the time
_CONVINCING = 7  # failures of one build, against at most one of the newest, that mean it was fixed


@dataclass(frozen=True)
class Belief:
    edge: Edge
    probability: float  # of the likeliest single edge
    span: list[int]
    failure_rate: float


def disagreement(bounds: list[Bound]) -> str | None:
    """Run each side of each edge again. The first repeat is traced, for the suspects."""
    closed = [bound for bound in bounds if bound.is_closed]
    sides = [index for bound in closed for index in (bound.edge.bad, bound.edge.good)]
    line, repeats = bounds[0].line, _REPEATS[len(closed)]
    for index in dict.fromkeys(sides or [bound.edge.bad for bound in bounds]):
        assert index is not None
        first = line.verdict(line[index])
        for repeat in range(repeats):
            again = line.verdict(line.again(index, trace=bool(closed) and not repeat))
            if {first, again} == {"good", "bad"}:
                return f"{line.builds[index]} was {first} in one run and {again} in another"
    return None


def identify(line: Line, marks: Marks) -> Sighting:
    """Run until the bug shows: mostly where it is likeliest, and in between all over the range."""
    options = line.repro.options
    if stated := bugs.stated(options.expect, options.any_failure):
        line.judge_by(stated)
    favourite = next(each for each in (marks.bad, marks.reported, len(line) - 1) if each is not None)
    history, rival = History([None] * len(line)), None
    rounds = itertools.cycle(range(len(line)))
    for turn in range(min(options.budget or _BUDGET, _TO_SHOW if marks.bad is not None else 2 * _TO_SHOW)):
        elsewhere = marks.bad is None and turn > 5 and turn % 2
        index = edges.explore(history, line.verdicts()) if elsewhere else favourite
        trial = _sample(line, index := next(rounds) if index is None else index)
        if line.verdict(trial) == "bad":
            rival = rival or (index, trial)
            # An old build that fails every time is more likely too old for the script than flaky.
            if stated or index == favourite or line.verdict(_sample(line, index)) == "good":
                return _sighting(line, index, trial)
    if rival:
        return _sighting(line, *rival)
    runs = sum(map(len, line.samples.values()))
    raise NoAnswer(f"The bug was not reproduced in {runs} runs.", "Name a build that shows it with --bad.")


def _sighting(line: Line, index: int, trial: Trial) -> Sighting:
    if not line.bug and trial.outcome.signature:
        line.judge_by(bugs.Failure(trial.outcome.signature))
    return Sighting(index, f"a failure seen on {line.label(index)}")


def both_edges(line: Line, anchor: int) -> tuple[Belief, Belief]:
    confidence = line.repro.options.confidence
    newest = len(line) - 1
    while anchor != newest and _is_judgeable(line, newest) and not _is_spent(line):
        if _failures(line, newest) >= 2:
            anchor = newest
        elif _failures(line, anchor) >= _CONVINCING:
            break
        else:
            _sample(line, min(newest, anchor, key=lambda index: len(line.samples.get(index, ()))))
    confidence = confidence if anchor == newest else math.sqrt(confidence)
    return one_edge(line, anchor, -1, confidence), one_edge(line, anchor, 1, confidence)


def one_edge(line: Line, anchor: int, step: int, confidence: float) -> Belief:
    from firstbad.search.noisy import NoisySearch

    indexes = range(anchor + 1) if step < 0 else range(anchor, len(line))
    if len(indexes) == 1:
        return Belief(Edge(anchor, None), 1.0, [], _failures(line, anchor) / len(line.samples[anchor]))
    search = NoisySearch(len(indexes), edge="break" if step < 0 else "fix")

    def record(index: int, trial: Trial) -> None:
        if line.verdict(trial) != "unknown":
            search.observe(index - indexes.start, line.verdict(trial) == "bad")
        elif not _is_judgeable(line, index):
            search.exclude(index - indexes.start)

    for index in indexes:
        for trial in line.samples.get(index, ()):
            record(index, trial)
    while (estimate := search.estimate(confidence)).probability < confidence and not _is_spent(line):
        if (wanted := search.next()) is None:
            break
        record(indexes[wanted], _sample(line, indexes[wanted]))
    return _belief(line, estimate, indexes, step, confidence)


def _belief(line: Line, estimate: "Estimate", indexes: range, step: int, confidence: float) -> Belief:
    """Short of the confidence asked for, the edge is the whole credible span."""
    span = [indexes[each] for each in range(estimate.span[0], estimate.span[1] + 1)]
    if estimate.probability < confidence:
        old, new = span[0] - 1 if span[0] > indexes.start else None, span[-1]
    else:
        old, new = (None if each is None else indexes[each] for each in (estimate.before, estimate.after))  # type: ignore[assignment]
    if step < 0:
        edge = Edge(indexes[-1] if new is None else new, old)
    else:
        edge = Edge(indexes[-1], None) if old is None else Edge(old, new)
    return Belief(edge, estimate.probability, span, estimate.failure_rate)


def _sample(line: Line, index: int) -> Trial:
    return line.again(index) if index in line.samples and line[index].outcome.ran else line[index]


def _failures(line: Line, index: int) -> int:
    return sum(line.verdict(trial) == "bad" for trial in line.samples.get(index, ()))


def _is_judgeable(line: Line, index: int) -> bool:
    """One other failure may be chance; a build that does nothing else is a gap."""
    verdicts = [line.verdict(trial) for trial in line.samples.get(index, ())]
    return not verdicts or (line[index].outcome.ran and (len(verdicts) < 3 or set(verdicts) != {"unknown"}))


def _is_spent(line: Line) -> bool:
    return sum(map(len, line.samples.values())) >= (line.repro.options.budget or _BUDGET)
