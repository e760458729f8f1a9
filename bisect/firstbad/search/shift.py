"""Find where a noisy number shifts among builds.

Builds are only ever compared in pairs of runs made back to back, so a machine that drifts moves both alike.
A sign test on the pairs assumes nothing of the noise, and its threshold is divided among its repeated looks.

1. Test whether the two ends differ.
2. Locate the edge by probabilistic bisection, which tolerates an outlier: each pair only reweighs the edges.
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

MIN_RATIO = 1.1  # builds often differ this much for reasons that do not matter
MIN_SHARE = 0.75  # of the change between the ends, which an edge must explain
SAMPLE_SIZES = (1, 1.5, 2.25, 3.5)  # sample sizes, in units of the smallest that can be significant
EDGE_ATTEMPTS = 3
LEAST_JUDGEABLE_CHANCE = 1e-3  # assumed for a build between two that cannot be judged
SURE_ENOUGH = 0.9  # the probability at which an edge is worth confirming
HUGE = 1e300  # stands for infinity, and unlike it can be subtracted from itself


def chance_of_at_least(heads: int, tosses: int) -> float:
    """Return the chance that a fair coin gives at least this many heads."""
    ways = sum(math.comb(tosses, count) for count in range(heads, tosses + 1))
    return ways / (1 << tosses)


def quantile(share: float, tosses: int) -> int:
    """Return the smallest number of heads that a fair coin stays at or below with the chance `share`."""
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
    measurer = _Measurer(measure, ratio, budget)
    ends = _compare_ends(measurer, size, 1 - confidence)
    if ends is None:
        return Shift("untestable", measurer.runs)
    if not ends.differs:
        return _as_shift("none", ends, ends)
    best = _best_explanation(ends, 1 - confidence)
    if _share(best, ends) < MIN_SHARE:
        return _as_shift("partial", best, ends)
    return _as_shift("edge" if best.new == best.old + 1 else "span", best, ends)


class _NoNumber(Exception):
    """A build gave no number."""


class _OutOfRuns(Exception):
    """The budget of runs is used up, or no build is left to compare with."""


@dataclass
class _Measurer:
    """Measures builds, counts the runs, and remembers which builds give no number."""

    measure: Callable[[int], float | None]
    ratio: bool
    budget: int
    runs: int = 0
    judged: dict[int, bool] = field(default_factory=dict)

    def run(self, build: int) -> float:
        """Measure a build once more. Raises if it gives no number, or if the budget is used up."""
        if not self.judged.get(build, True):
            raise _NoNumber
        if self.runs >= self.budget:
            raise _OutOfRuns
        self.runs += 1
        value = self.measure(build)
        self.judged[build] = value is not None
        if value is None:
            raise _NoNumber
        return value

    def judgeable(self, build: int) -> bool:
        if build not in self.judged:
            with suppress(_NoNumber):
                self.run(build)
        return self.judged[build]

    def score(self, value: float) -> float:
        """Convert a measurement to a scale on which effects are differences: its logarithm, when comparing ratios."""
        if math.isnan(value) or (self.ratio and value <= 0):
            return -HUGE
        return max(-HUGE, min(math.log(value) if self.ratio else value, HUGE))

    def unscore(self, change: float) -> float | None:
        """Convert a difference of scores back to a ratio or a difference. Return None if it is not finite."""
        if abs(change) > (math.log(HUGE) if self.ratio else HUGE / 10):
            return None
        return math.exp(change) if self.ratio else change


@dataclass
class _Comparison:
    """Pairs of runs on two builds, and what they were found to show."""

    measurer: _Measurer
    old: int
    new: int
    pairs: list[tuple[float, float]] = field(default_factory=list)
    p_value: float = 1.0
    differs: bool = False
    has_result: bool = False

    def extend(self, count: int) -> None:
        """Measure both builds in pairs, until there are `count` pairs."""
        while len(self.pairs) < count:
            # The Thue-Morse order, AB BA BA AB, favours neither build under a trend or a short cycle.
            order = (self.new, self.old) if len(self.pairs).bit_count() % 2 else (self.old, self.new)
            values = {build: self.measurer.run(build) for build in order}
            self.pairs.append((values[self.old], values[self.new]))

    def changes(self) -> list[float]:
        return sorted(self.measurer.score(new) - self.measurer.score(old) for old, new in self.pairs)

    def change(self) -> float:
        return median(self.changes())

    def interval(self) -> tuple[float, float]:
        """Return the 95% interval for the median change, from the sign test."""
        changes = self.changes()
        trimmed = max(quantile(0.025, len(changes)) - 1, 0)
        return changes[trimmed], changes[-1 - trimmed]

    def test(self, alpha: float, tests: float = 1, expected: float = 0.0) -> None:
        """Add pairs until the builds are shown to differ, or clearly will not be.

        This call spends 1 / `tests` of `alpha`. An `expected` change makes the test one-sided.
        """
        directions = (math.copysign(1, expected),) if expected else (1, -1)
        correction = len(SAMPLE_SIZES) * tests * len(directions)
        least = math.log(MIN_RATIO) if self.measurer.ratio else 0.0
        for size in SAMPLE_SIZES:
            self.extend(math.ceil(size * math.ceil(math.log2(correction / alpha))))
            self.has_result = True
            moves = [change for change in self.changes() if change]
            agreeing = max(sum(move * direction > 0 for move in moves) for direction in directions)
            self.p_value = min(1.0, correction * chance_of_at_least(agreeing, len(moves)))
            self.differs = self.p_value <= alpha and abs(self.change()) >= least and self.change() != 0
            reach = max(bound * direction for bound in self.interval() for direction in directions)
            if self.differs or reach <= max(least, abs(expected) / 2):
                return


def _compare_ends(measurer: _Measurer, size: int, alpha: float) -> _Comparison | None:
    """Test whether the oldest and the newest measurable builds differ. Return None if no two can be compared."""
    ends = None
    with suppress(_OutOfRuns):
        builds = range(size)
        while len(builds) > 1:
            with suppress(_NoNumber):
                ends = _Comparison(measurer, builds[0], builds[-1])
                ends.test(alpha)
                return ends
            ends = None
            builds = _from_first_judgeable(measurer, _from_first_judgeable(measurer, builds)[::-1])[::-1]
    return ends if ends and ends.has_result else None


def _from_first_judgeable(measurer: _Measurer, builds: range) -> range:
    """Drop the leading builds that give no number, searching in growing strides and then by bisection."""
    start = probe = 0
    while probe < len(builds) and not measurer.judgeable(builds[probe]):
        # Strides are capped, or they would jump over long rows of judgeable builds.
        start, probe = probe + 1, probe + 1 + min(probe, len(builds) // 16)
    return builds[bisect_left(builds, True, start, min(probe, len(builds)), key=measurer.judgeable) :]


def _best_explanation(ends: _Comparison, alpha: float) -> _Comparison:
    """Find two close builds whose difference explains the change between the ends.

    Failing that, return the confirmed pair that explains the most, or else the ends themselves.
    """
    confirmed = []
    locator = _Locator(ends)
    with suppress(_OutOfRuns):
        for attempt, (old, new) in enumerate(locator.spans(), start=1):
            if (old, new) == (ends.old, ends.new):
                break
            edge = _Comparison(ends.measurer, old, new)
            with suppress(_NoNumber):
                # Attempts get 2/3, 2/9, 2/27... of alpha, which sums to alpha however many there are.
                edge.test(alpha, tests=3**attempt / 2, expected=ends.change())
                if edge.differs:
                    confirmed.append(edge)
                    if _explains(edge, ends):
                        return edge
                locator.make_unlikely(old, new)
            if confirmed and attempt >= EDGE_ATTEMPTS:
                break
    return max(confirmed, key=lambda edge: _share(edge, ends), default=ends)


def _explains(edge: _Comparison, ends: _Comparison) -> bool:
    """Whether `edge` accounts for most of the change between the ends. A close call gets more runs."""
    if MIN_SHARE - 0.2 < _share(edge, ends) < MIN_SHARE + 0.1:
        for comparison in (edge, ends):
            comparison.extend(len(comparison.pairs) + 6)
    return _share(edge, ends) >= MIN_SHARE


class _Locator:
    """Estimates where the number shifts, by keeping a weight for each step from one build to the next."""

    def __init__(self, ends: _Comparison) -> None:
        self.measurer = ends.measurer
        self.first, self.last = ends.old, ends.new
        self.change = ends.change()
        scatter = median(abs(change / self.change - 1) for change in ends.changes())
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

    def make_unlikely(self, old: int, new: int) -> None:
        """Make a shift between these two builds a hundred times less likely."""
        self.weights[old - self.first : new - self.first] *= 0.01

    def _locate(self) -> tuple[int, int]:
        """Measure builds until one step is likely enough to hold the shift. Return the builds on its two sides."""
        measured = 0
        while True:
            builds = np.array(self._builds())
            mass = np.add.reduceat(self.weights, builds[:-1] - self.first) / self.weights.sum()
            best = int(mass.argmax())
            old, new = int(builds[best]), int(builds[best + 1])
            sure = mass[best] >= SURE_ENOUGH and {old, new} <= self.measurer.judged.keys()
            if sure or measured >= 3 * len(builds).bit_length():
                return old, new
            below = mass.cumsum()[:-1]
            worth = np.minimum(below, 1 - below) * self._judgeable_chances(builds[1:-1])
            with suppress(_NoNumber):
                self._measure_and_reweigh(int(builds[1 + worth.argmax()]))
                measured += 1

    def _measure_and_reweigh(self, build: int) -> None:
        """Measure `build`, and reweigh the steps by whether it has shifted, allowing for heavy-tailed noise."""
        ends = [end for end in (self.first, self.last) if self.measurer.judged[end]]
        if not ends:
            raise _OutOfRuns
        value, reference = (self.measurer.score(self.measurer.run(each)) for each in (build, ends[0]))
        moved = min(max((value - reference) / self.change, -10.0), 10.0) + (ends[0] == self.last)
        self.weights[: build - self.first] *= (1 + ((moved - 1) / self.noise) ** 2 / 3) ** -2
        self.weights[build - self.first :] *= (1 + (moved / self.noise) ** 2 / 3) ** -2
        self.weights /= self.weights.sum()

    def _builds(self) -> list[int]:
        """Return the builds that may give a number. After many that gave none, those between two such are left out."""
        inner = np.arange(self.first + 1, self.last)
        gaps = {build for build in inner.tolist() if not self.measurer.judged.get(build, True)}
        if len(gaps) > 3 * len(inner).bit_length():
            inner = inner[self._judgeable_chances(inner) > LEAST_JUDGEABLE_CHANCE]
        return [self.first, *(build for build in inner.tolist() if build not in gaps), self.last]

    def _judgeable_chances(self, builds: NDArray[np.int_]) -> NDArray[np.float64]:
        """Guess each build's chance of giving a number, from its nearest neighbours that were run."""
        places, judged = zip(*sorted(self.measurer.judged.items()), strict=True)
        return np.asarray(np.maximum(np.interp(builds, places, judged), LEAST_JUDGEABLE_CHANCE))


def _share(edge: _Comparison, ends: _Comparison) -> float:
    """Return the share of the change between the ends that happens across `edge`."""
    return edge.change() / ends.change()


def _as_shift(kind: Kind, edge: _Comparison, ends: _Comparison) -> Shift:
    """Summarise the measurements across `edge` as the search's result."""
    measurer = ends.measurer
    low, high = map(measurer.unscore, edge.interval())
    old, new = (sorted(side, key=measurer.score)[len(side) // 2] for side in zip(*edge.pairs, strict=True))
    shift = Shift(
        kind,
        measurer.runs,
        ends=(ends.old, ends.new),
        effect=measurer.unscore(edge.change()),
        interval=None if low is None or high is None else (low, high),
        typical=(old, new),
        p_value=edge.p_value,
    )
    return replace(shift, before=edge.old, after=edge.new, share=_share(edge, ends)) if ends.differs else shift
