"""Finds both edges of a bug among ordered builds, from verdicts that may be `unknown`.

Each function takes all that has been observed and gives either the answer or the index to test next.
There is no other state, so a search resumes from stored outcomes and can be asked "what if?" for free.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate, islice, pairwise
from typing import TypeVar

from firstbad.model.records import Verdict

T = TypeVar("T")
Verdicts = Mapping[int, Verdict]  # by the build's index
Answers = Mapping[int, bool | None]  # whether a condition is true of each build; None if its run does not say

OLDER, NEWER = -1, 1  # the steps by which a search moves along the builds
_STRIDE_GROWTH = {NEWER: 2, OLDER: 3}  # a fix tends to follow its report closely, but the bug may be years older
_BACKPORT_CHECKS = 3  # builds to try, in case the first cannot be judged
_MOST_UNJUDGED_SERIES = 2  # after this many release series that cannot be judged, older ones are not tried
_GAMES, _MOST_TURNS = 8, 10  # how often, and how far, a search is played out to predict its next builds
_SAMPLES = 5  # builds that cannot be judged are sampled until no untested row is over a fifth of them


def stride(series: Sequence[Hashable], start: int, furthest: int, step: int) -> int:
    """Return the next build to try when searching outwards from `start`, having got as far as `furthest`.

    The neighbour comes first. Then come the first builds of ever more distant release series, because behaviour
    changes most there, and one series may have thirty patch releases. `furthest` must not be the end of the range.
    """
    if furthest == start:
        return start + step
    end = len(series) - 1 if step > 0 else 0
    outwards = range(start + step, end + step, step)
    firsts = [index for index in outwards if index and series[index] != series[index - 1]]
    passed = sum((furthest - index) * step >= 0 for index in firsts)
    wanted = max(1, passed * _STRIDE_GROWTH[step])
    if wanted <= len(firsts):
        return firsts[wanted - 1]
    distance = abs(furthest - start) * _STRIDE_GROWTH[step]
    return start + step * min(distance, abs(end - start))


class History:
    """What a search knows about the builds before any is run: their dates, and where a change is likely.

    `weights[i]` is how likely a change between builds i - 1 and i is, and `weights[0]` is for a bug older than the
    range. Weights only decide the order of tests. Index -1 may stand for a build before the oldest. Given each build's
    release `series`, a search works outwards in growing strides, and does not jump to the ends. It then also stops
    at a build that is `lacking` a name which the script uses, since older builds will lack that too.
    """

    def __init__(
        self,
        dates: Sequence[datetime | None],
        weights: Sequence[float] | None = None,
        series: Sequence[Hashable] | None = None,
        lacking: Collection[int] = (),
    ) -> None:
        self.lacking = lacking
        self.dates = dates
        self.series = series
        self.size = len(dates)
        self._sums = [0.0, *accumulate(weights or [self.size, *[1.0] * (self.size - 1)])]

    def weight(self, first: int, last: int) -> float:
        """Return the sum of the weights from `first` to `last`, both included."""
        return self._sums[last + 1] - self._sums[first]

    def split(self, low: int, high: int) -> int:
        """Return the build strictly between `low` and `high` that best halves the chance of a change."""
        half = (self._sums[low + 1] + self._sums[high + 1]) / 2
        above = bisect_left(self._sums, half, low + 2, high) - 1
        return min({max(above - 1, low + 1), above}, key=lambda index: (abs(self._sums[index + 1] - half), -index))

    def likeliest(self, low: int, high: int) -> int:
        """Return the build near the middle of `low` and `high` in which a short-lived bug most likely began."""
        quarter = (high - low) // 4
        middle = range(max(low + 1, low + quarter), min(high, high - quarter + 1))
        return max(middle, key=lambda index: (round(self.weight(index, index), 6), -abs(2 * index - low - high)))

    def was_made_before(self, one: int, other: int) -> bool:
        first, second = self.dates[one], self.dates[other]
        return first is not None and second is not None and first < second


@dataclass(frozen=True)
class Boundary:
    last: int  # the furthest build for which a condition is true
    beyond: int | None  # the nearest build for which it is false, if there is one


@dataclass(frozen=True)
class Edge:
    bad: int
    good: int | None  # None where no build on that side passes

    def span(self) -> range:
        """Return the builds between the good one and the bad one, which could not be judged."""
        return range(0) if self.good is None else range(min(self.bad, self.good) + 1, max(self.bad, self.good))


@dataclass(frozen=True)
class Stretch:
    """Consecutive builds that have the bug, with the edge on each side."""

    introduced: Edge
    fixed: Edge
    backports: list[int] = field(default_factory=list)  # the first fixed build of each older line

    def span(self) -> range:
        """Return the indexes from the first bad build to the last."""
        return range(self.introduced.bad, self.fixed.bad + 1)


def stretch_around(history: History, verdicts: Verdicts, seen_at: int) -> Stretch | int:
    """Return the stretch of bad builds around the bad build `seen_at`, or else the index to test next."""
    backports: list[int] = []
    introduced, fixed = (edge_past_backports(history, verdicts, seen_at, step, backports) for step in (OLDER, NEWER))
    if isinstance(fixed, int) and history.series:
        return fixed  # the author of a bug report cares most about the fix, so find that first
    if isinstance(introduced, int):
        return introduced
    if isinstance(fixed, int):
        return fixed
    # The last release of an older line, uploaded after the bug was last seen, may have got the fix too.
    for index in range(introduced.bad + 1, fixed.bad):
        ends_older_line = history.was_made_before(index + 1, index) and history.was_made_before(fixed.bad, index)
        if fixed.good is not None and ends_older_line and index not in verdicts:
            return index
    return Stretch(introduced, fixed, sorted(backports))


def edge_past_backports(history: History, verdicts: Verdicts, bad: int, step: int, backports: list[int]) -> Edge | int:
    """Find where the bad builds end in the direction of `step`, or else return the index to test next.

    A release that passes only because it got a backported fix is skipped, and added to `backports`.
    """
    while True:
        edge = nearest_edge(history, verdicts, bad, step)
        if isinstance(edge, int) or edge.good is None:
            return edge
        check = _backport_check(history, verdicts, edge, step)
        if check is None or verdicts.get(check) == "good":
            return edge
        if check not in verdicts:
            return check
        if step == NEWER:
            backports.append(edge.good)
        else:
            fix = nearest_edge(history, verdicts, check, NEWER)
            if isinstance(fix, int):
                return fix
            if fix.good is not None:
                backports.append(fix.good)
        bad = check


def _backport_check(history: History, verdicts: Verdicts, edge: Edge, step: int) -> int | None:
    """Return a further build to test if the edge's good build was uploaded out of order, and so may hold a backport.

    It is the next build in the direction of `step` that was uploaded earlier.
    """
    assert edge.good is not None
    outwards = range(edge.good + step, history.size if step == NEWER else -1, step)
    if step == NEWER:
        earlier = (index for index in outwards if history.was_made_before(index, edge.good))
    elif history.was_made_before(edge.bad, edge.good):
        earlier = (index for index in outwards if not history.was_made_before(edge.bad, index))
    else:
        return None
    candidates = list(islice(earlier, _BACKPORT_CHECKS))
    if not candidates and step == OLDER:
        # Every older version in the range was uploaded after the bad build, so take the oldest ones.
        candidates = list(range(edge.good)[:_BACKPORT_CHECKS])
    return next((index for index in candidates if verdicts.get(index) != "unknown"), None)


def nearest_edge(history: History, verdicts: Verdicts, bad: int, step: int) -> Edge | int:
    """Return where the bad builds end, going from `bad` in the direction of `step`, or else the index to test next."""
    found = boundary(history, badness(verdicts), bad, step)
    return found if isinstance(found, int) else Edge(found.last, found.beyond)


def badness(verdicts: Verdicts) -> Answers:
    """Map each build to whether it is bad, or to None if it cannot be judged."""
    return {index: None if verdict == "unknown" else verdict == "bad" for index, verdict in verdicts.items()}


def boundary(history: History, answers: Answers, start: int, step: int) -> Boundary | int:
    """Return how far from `start` a condition stays true in the direction of `step`, or else the index to test next."""
    last, beyond, unknown = start, None, list[int]()
    for index in sorted((index for index in answers if (index - start) * step > 0), reverse=step == OLDER):
        if answers[index] is None:
            unknown.append(index)
        elif answers[index]:
            last, unknown = index, []
        else:
            beyond = index
            break
    end = history.size - 1 if step == NEWER else 0
    if beyond is None and history.series:
        if unknown and abs(unknown[0] - last) > 1:  # the edge may lie just short of where the script stops running
            return history.split(min(last, unknown[0]), max(last, unknown[0]))
        is_too_old = any(index in history.lacking for index in unknown)
        if step == OLDER and (is_too_old or len({history.series[index] for index in unknown}) >= _MOST_UNJUDGED_SERIES):
            return Boundary(last, None)
        if end not in answers:
            return stride(history.series, start, (unknown or [last])[-1], step)
    elif beyond is None and end not in answers:
        floor = unknown[0] if unknown else -1
        return history.split(floor, last) if step == OLDER and last - floor > 1 else end
    points = [last, *unknown] if beyond is None else [last, *unknown, beyond]
    probe = _next_in_gaps(history, points, is_closed=beyond is not None)
    return Boundary(last, beyond) if probe is None else probe


def _next_in_gaps(history: History, points: list[int], is_closed: bool) -> int | None:
    """Choose an untested build among some that cannot be judged, or return None if enough were tested.

    `points` are the tested builds. The search closes in from each side first, and then samples the inside.
    """
    gaps = [(min(pair), max(pair)) for pair in pairwise(points)]
    outer = gaps[:1] + (gaps[-1:] if is_closed else [])
    for low, high in outer:
        if high - low > 1:
            return history.split(low, high)
    inner = [gap for gap in gaps if gap not in outer]
    if series := history.series:  # what keeps a report's script from running seldom changes within a series
        inner = [(low, high) for low, high in inner if set(series[low:high]) - {series[low], series[high]}]
        inner = [gap for gap in inner if not set(gap) <= set(history.lacking)]  # a name that is gone stays gone
    low, high = max(inner, key=lambda gap: gap[1] - gap[0], default=(0, 0))
    stretch = sum(gap[1] - gap[0] for gap in inner)
    return (low + high) // 2 if high - low > max(1, stretch / _SAMPLES, min(stretch - 8, 2)) else None


def explore(history: History, verdicts: Verdicts, start: int = 0) -> int | None:
    """Return the next build to try when looking for any failure: the newest, then the middles of untested rows.

    A `start` other than 0 is a build that was tried, and confines the search to those after it.
    """
    seen = sorted(index for index in verdicts if index >= start)
    if history.size - 1 not in seen:
        return history.size - 1
    gaps = [(low, high) for low, high in pairwise(seen if start else [-1, *seen]) if high - low > 1]
    if not gaps:
        return None

    def priority(gap: tuple[int, int]) -> float:
        """Weigh a row of untested builds.

        It counts less next to a build that cannot be judged, or below all tested ones.
        """
        doubts = sum(verdicts.get(side, "unknown") == "unknown" for side in gap)
        return history.weight(gap[0] + 1, gap[1] - 1) / (1 << doubts)

    low, high = max(reversed(gaps), key=priority)
    # The oldest build often fails only because the script is too new for it, so try one in the middle first.
    takes_oldest = low < 0 and history.split(low, high) == 0 and (len(seen) > 1 or high < 4)
    return 0 if takes_oldest else history.likeliest(max(low, 0), high)


def explore_backwards(history: History, verdicts: Verdicts) -> int | None:
    """Return the next build to try when looking for any failure, working back from the newest while builds can be
    judged.
    """
    newest = history.size - 1
    if newest not in verdicts:
        return newest
    runs = {index: None if verdict == "unknown" else True for index, verdict in verdicts.items()}
    if not any(runs.values()) and min(verdicts) > 0:  # the script is too old for all of these, so keep going back
        return stride(history.series or [], newest, min(verdicts), OLDER)
    reach = boundary(history, runs, newest, OLDER)
    if isinstance(reach, int):
        return reach
    gaps = [(low, high) for low, high in pairwise(sorted(verdicts)) if high - low > 1]
    promising = [gap for gap in gaps if gap[0] >= reach.last or not any(runs.values())]
    return history.likeliest(*max(reversed(promising), key=lambda gap: gap[1] - gap[0])) if promising else None


def open_spans(answers: Answers) -> list[tuple[int, int]]:
    """Return the pairs of tested builds that have different answers and only untested builds between them."""
    pairs = pairwise(sorted(answers))
    return [(low, high) for low, high in pairs if high - low > 1 and bool(answers[low]) != bool(answers[high])]


def lookahead(
    ask: Callable[[Mapping[int, T]], object], known: Mapping[int, T], guesses: Sequence[T], count: int
) -> list[int]:
    """Predict up to `count` builds that a search will ask for: the next, then the next after each guess."""
    wanted: list[int] = []
    futures = [dict(known)]
    for future in futures:
        index = ask(future)
        if len(wanted) < count and len(futures) < 8 * count and isinstance(index, int):
            if index not in wanted:
                wanted.append(index)
            futures += [{**future, index: guess} for guess in guesses]
    return wanted


def chances(ask: Callable[[Mapping[int, T]], object], known: Mapping[int, T], guesses: Sequence[T]) -> dict[int, float]:
    """Estimate how likely a search is to ask for each build, by playing it out with guessed answers.

    The soonest come first. A build can be certain long before its turn, as the first try at the second edge is.
    """
    asked: Counter[int] = Counter()
    soonest: dict[int, int] = {}
    for game in range(_GAMES):
        future = dict(known)
        for turn in range(_MOST_TURNS):
            if not isinstance(index := ask(future), int) or index in future:
                break
            asked[index] += 1
            soonest[index] = min(turn, soonest.get(index, turn))
            # The bits of the game's number give every combination of the first answers, and then repeat.
            future[index] = guesses[(game >> turn % (_GAMES.bit_length() - 1)) & 1]
    return {index: asked[index] / _GAMES for index in sorted(asked, key=soonest.__getitem__)}
