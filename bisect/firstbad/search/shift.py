"""Find where a noisy number shifts among builds.

Builds are only ever compared in pairs of runs made back to back, so a machine that drifts moves both alike.
A sign test on the pairs assumes nothing of the noise, and its threshold is divided among its repeated looks.

1. Test whether the two ends differ.
2. Locate the edge by probabilistic bisection, which outlives an outlier: each pair only reweighs the edges.
3. Confirm the likeliest edge with fresh pairs. If it does not explain the change, back up; after that, widen.

NaN equals NaN and lies below every number, so a reward that turns NaN is a shift like any other, though one
without a size. The same goes for zero and less in a ratio.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Literal

import numpy as np
from numpy.typing import NDArray

MIN_RATIO = 1.1  # builds differ this much for dull reasons
MIN_SHARE = 0.75
LOOKS = (1, 1.5, 2.25, 3.5)  # sample sizes, in units of the smallest that can be significant
EDGE_ATTEMPTS = 3
LEAST_HOPE = 1e-3  # that a build between two gaps can be judged
SURE_ENOUGH = 0.9  # to be worth the cost of confirming
HUGE = 1e300  # stands for infinity, and unlike it can be subtracted from itself


def chance_of_at_least(heads: int, tosses: int) -> float:
    ways = sum(math.comb(tosses, count) for count in range(heads, tosses + 1))
    return ways / (1 << tosses)


def quantile(share: float, tosses: int) -> int:
    """The fewest heads such that `share` of all series of tosses have no more."""
    return next(heads for heads in range(tosses + 1) if 1 - chance_of_at_least(heads + 1, tosses) >= share)


Kind = Literal["edge", "span", "partial", "none", "untestable"]


@dataclass(frozen=True)
class Shift:
    """Where the number moved, and by how much.

    `kind` is "edge" if the neighbours `before` and `after` explain the change between the `ends`; "span" if
    they do, but have builds between them that could not be judged or told apart; "partial" if they explain
    less than `MIN_SHARE` of it, as with a gradual drift or several steps; "none" if the ends were not shown
    to differ; "untestable" if two builds could not be compared within the budget.

    The figures compare `after` with `before`, or for "none" the ends. `effect` is a ratio or a difference,
    and like its 95% `interval` is None where it is not finite. `typical` holds the medians of the two sides.
    `p_value` is corrected for repeated looks. Ratios count towards `share` by their logarithms.
    """

    kind: Kind
    runs: int
    before: int | None = None
    after: int | None = None
    ends: tuple[int, int] | None = None
    effect: float | None = None
    interval: tuple[float, float] | None = None
    typical: tuple[float, float] | None = None
    p_value: float = 1.0
    share: float | None = None


def find_shift(
    size: int,
    measure: Callable[[int], float | None],
    *,
    ratio: bool,
    confidence: float = 0.95,
    budget: int = 200,
) -> Shift:
    """Search builds 0 to `size` - 1, calling `measure` at most `budget` times.

    Each call must be a fresh run. None means that the build cannot be judged, and it is not run again.
    """
    bench = _Bench(measure, ratio, budget)
    whole = _compare_ends(bench, size, 1 - confidence)
    if whole is None:
        return Shift("untestable", bench.runs)
    if not whole.differs:
        return _report("none", whole, whole)
    best = _best_explanation(whole, 1 - confidence)
    if _share(best, whole) < MIN_SHARE:
        return _report("partial", best, whole)
    return _report("edge" if best.new == best.old + 1 else "span", best, whole)


class _Gap(Exception):
    """A build turned out not to be judgeable."""


class _Spent(Exception):
    """The budget has run out, or the builds to compare with have."""


@dataclass
class _Bench:
    """Makes the runs, and keeps count of them and of the gaps."""

    measure: Callable[[int], float | None]
    ratio: bool
    budget: int
    runs: int = 0
    judged: dict[int, bool] = field(default_factory=dict)

    def run(self, build: int) -> float:
        if not self.judged.get(build, True):
            raise _Gap
        if self.runs >= self.budget:
            raise _Spent
        self.runs += 1
        value = self.measure(build)
        self.judged[build] = value is not None
        if value is None:
            raise _Gap
        return value

    def judgeable(self, build: int) -> bool:
        if build not in self.judged:
            with suppress(_Gap):
                self.run(build)
        return self.judged[build]

    def score(self, value: float) -> float:
        """`value` on the scale on which effects are differences."""
        if math.isnan(value) or (self.ratio and value <= 0):
            return -HUGE
        return max(-HUGE, min(math.log(value) if self.ratio else value, HUGE))

    def unscore(self, change: float) -> float | None:
        if abs(change) > (math.log(HUGE) if self.ratio else HUGE / 10):
            return None
        return math.exp(change) if self.ratio else change


@dataclass
class _Comparison:
    """Pairs of runs on two builds, and what they were found to show."""

    bench: _Bench
    old: int
    new: int
    pairs: list[tuple[float, float]] = field(default_factory=list)
    p_value: float = 1.0
    differs: bool = False
    looked: bool = False

    def extend(self, count: int) -> None:
        while len(self.pairs) < count:
            # The Thue-Morse order, AB BA BA AB, favours neither build under a trend or a short cycle.
            order = (self.new, self.old) if len(self.pairs).bit_count() % 2 else (self.old, self.new)
            values = {build: self.bench.run(build) for build in order}
            self.pairs.append((values[self.old], values[self.new]))

    def changes(self) -> list[float]:
        return sorted(self.bench.score(new) - self.bench.score(old) for old, new in self.pairs)

    def change(self) -> float:
        return median(self.changes())

    def interval(self) -> tuple[float, float]:
        """The 95% interval for the median change that the sign test implies."""
        changes = self.changes()
        trimmed = max(quantile(0.025, len(changes)) - 1, 0)
        return changes[trimmed], changes[-1 - trimmed]

    def test(self, alpha: float, tests: float = 1, expected: float = 0.0) -> None:
        """Add pairs until the builds are shown to differ, or there is no hope of that.

        This call spends 1 / `tests` of `alpha`. An `expected` change makes the test one-sided.
        """
        directions = (math.copysign(1, expected),) if expected else (1, -1)
        correction = len(LOOKS) * tests * len(directions)
        least = math.log(MIN_RATIO) if self.bench.ratio else 0.0
        for look in LOOKS:
            self.extend(math.ceil(look * math.ceil(math.log2(correction / alpha))))
            self.looked = True
            moves = [change for change in self.changes() if change]
            agreeing = max(sum(move * direction > 0 for move in moves) for direction in directions)
            self.p_value = min(1.0, correction * chance_of_at_least(agreeing, len(moves)))
            self.differs = self.p_value <= alpha and abs(self.change()) >= least and self.change() != 0
            reach = max(bound * direction for bound in self.interval() for direction in directions)
            if self.differs or reach <= max(least, abs(expected) / 2):
                return


def _compare_ends(bench: _Bench, size: int, alpha: float) -> _Comparison | None:
    whole = None
    with suppress(_Spent):
        builds = range(size)
        while len(builds) > 1:
            with suppress(_Gap):
                whole = _Comparison(bench, builds[0], builds[-1])
                whole.test(alpha)
                return whole
            whole = None
            builds = _from_first_judgeable(bench, _from_first_judgeable(bench, builds)[::-1])[::-1]
    return whole if whole and whole.looked else None


def _from_first_judgeable(bench: _Bench, builds: range) -> range:
    """Drop the gaps at the start of `builds`: in growing strides, then by bisection of the last stride."""
    start = probe = 0
    while probe < len(builds) and not bench.judgeable(builds[probe]):
        # Strides are capped, or they would leap over whole stretches of judgeable builds.
        start, probe = probe + 1, probe + 1 + min(probe, len(builds) // 16)
    return builds[bisect_left(builds, True, start, min(probe, len(builds)), key=bench.judgeable) :]


def _best_explanation(whole: _Comparison, alpha: float) -> _Comparison:
    """The first confirmed span that explains the change; else the one explaining most; else the ends."""
    confirmed = []
    locator = _Locator(whole)
    with suppress(_Spent):
        for attempt, (old, new) in enumerate(locator.spans(), start=1):
            if (old, new) == (whole.old, whole.new):
                break
            edge = _Comparison(whole.bench, old, new)
            with suppress(_Gap):
                # Attempts get 2/3, 2/9, 2/27... of alpha, which sums to alpha however many there are.
                edge.test(alpha, tests=3**attempt / 2, expected=whole.change())
                if edge.differs:
                    confirmed.append(edge)
                    if _explains(edge, whole):
                        return edge
                locator.doubt(old, new)
            if confirmed and attempt >= EDGE_ATTEMPTS:
                break
    return max(confirmed, key=lambda edge: _share(edge, whole), default=whole)


def _explains(edge: _Comparison, whole: _Comparison) -> bool:
    """Whether `edge` has most of the change. A share is noisy, so a close call gets more runs."""
    if MIN_SHARE - 0.2 < _share(edge, whole) < MIN_SHARE + 0.1:
        for comparison in (edge, whole):
            comparison.extend(len(comparison.pairs) + 6)
    return _share(edge, whole) >= MIN_SHARE


class _Locator:
    """A belief about the edge, as a weight for each step from one build to the next."""

    def __init__(self, whole: _Comparison) -> None:
        self.bench = whole.bench
        self.first, self.last = whole.old, whole.new
        self.change = whole.change()
        scatter = median(abs(change / self.change - 1) for change in whole.changes())
        self.noise = min(max(1.5 * scatter, 0.2), 10.0)  # in units of the change
        self.weights = np.ones(self.last - self.first)

    def spans(self) -> Iterator[tuple[int, int]]:
        """Yield the likeliest edge a few times, then ever wider spans around the first of them."""
        edges = []
        for _ in range(EDGE_ATTEMPTS):
            edges.append(self._locate())
            yield edges[-1]
        old, new = edges[0]
        while True:
            builds, margin = self._builds(), new - old
            old = max((build for build in builds if build <= old - margin), default=self.first)
            new = min((build for build in builds if build >= new + margin), default=self.last)
            yield old, new

    def doubt(self, old: int, new: int) -> None:
        self.weights[old - self.first : new - self.first] *= 0.01

    def _locate(self) -> tuple[int, int]:
        votes = 0
        while True:
            builds = np.array(self._builds())
            mass = np.add.reduceat(self.weights, builds[:-1] - self.first) / self.weights.sum()
            best = int(mass.argmax())
            old, new = int(builds[best]), int(builds[best + 1])
            sure = mass[best] >= SURE_ENOUGH and {old, new} <= self.bench.judged.keys()
            if sure or votes >= 3 * len(builds).bit_length():
                return old, new
            below = mass.cumsum()[:-1]
            worth = np.minimum(below, 1 - below) * self._hope(builds[1:-1])
            with suppress(_Gap):
                self._vote(int(builds[1 + worth.argmax()]))
                votes += 1

    def _vote(self, build: int) -> None:
        """Reweigh the edges by whether `build` has made the change, under noise with heavy tails."""
        ends = [end for end in (self.first, self.last) if self.bench.judged[end]]
        if not ends:
            raise _Spent
        value, reference = (self.bench.score(self.bench.run(each)) for each in (build, ends[0]))
        moved = min(max((value - reference) / self.change, -10.0), 10.0) + (ends[0] == self.last)
        self.weights[: build - self.first] *= (1 + ((moved - 1) / self.noise) ** 2 / 3) ** -2
        self.weights[build - self.first :] *= (1 + (moved / self.noise) ** 2 / 3) ** -2
        self.weights /= self.weights.sum()

    def _builds(self) -> list[int]:
        """The builds still in play. Once gaps have cost many runs, all between two gaps is taken for one."""
        inner = np.arange(self.first + 1, self.last)
        gaps = {build for build in inner.tolist() if not self.bench.judged.get(build, True)}
        if len(gaps) > 3 * len(inner).bit_length():
            inner = inner[self._hope(inner) > LEAST_HOPE]
        return [self.first, *(build for build in inner.tolist() if build not in gaps), self.last]

    def _hope(self, builds: NDArray[np.int_]) -> NDArray[np.float64]:
        """A guess at each build's chance of being judgeable, from its nearest neighbours that were run."""
        places, judged = zip(*sorted(self.bench.judged.items()), strict=True)
        return np.asarray(np.maximum(np.interp(builds, places, judged), LEAST_HOPE))


def _share(edge: _Comparison, whole: _Comparison) -> float:
    return edge.change() / whole.change()


def _report(kind: Kind, edge: _Comparison, whole: _Comparison) -> Shift:
    bench = whole.bench
    low, high = map(bench.unscore, edge.interval())
    old, new = (sorted(side, key=bench.score)[len(side) // 2] for side in zip(*edge.pairs, strict=True))
    shift = Shift(
        kind,
        bench.runs,
        ends=(whole.old, whole.new),
        effect=bench.unscore(edge.change()),
        interval=None if low is None or high is None else (low, high),
        typical=(old, new),
        p_value=edge.p_value,
    )
    return replace(shift, before=edge.old, after=edge.new, share=_share(edge, whole)) if whole.differs else shift
