"""Bayesian search for the edge of a bug that shows only in some runs.

A hypothesis is an edge, a failure rate on its bad side and a background rate on its good side; or else one
rate for every build. Rates lie on a grid. The prior says what is usual of bugs: good builds seldom or never
fail, and bad ones fail at least three times as often as good ones. That is what saves runs, and it is also
the limit: a smaller change of rate may be taken for none.

The next build is the one whose outcome says most about the edge or, once one edge leads, the one that best
tells it from its rivals. The state is only the counts of outcomes, so the same observations, in any order,
give the same next step.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Rates with their prior weights, set by simulation: run benchmarks/flaky_search.py after any change. More
# weight on a background of "never" is faster, but overconfident where good builds do fail.
FAILURE_RATES = {0.02: 0.1, 0.05: 0.4, 0.1: 1.5, 0.2: 7, 0.3: 25, 0.4: 21, 0.5: 18, 0.65: 11, 0.8: 7, 0.97: 9}
BACKGROUND_RATES = {1e-4: 49, 0.02: 4, 0.05: 30, 0.09: 13, 0.16: 3, 0.3: 1}
LEAST_CONTRAST = 3
NO_EDGE_PRIOR = 0.1
LEADER_PROBABILITY = 0.6  # from this probability on, the likeliest edge is tested against all the rest
LEAST_JUDGEABLE_CHANCE = 0.05  # assumed for a build between two that cannot be judged


@dataclass(frozen=True)
class Estimate:
    """The likeliest edge.

    `before` and `after` are the judgeable builds on either side. `before` is None if there is no edge: all
    builds fail at one rate. `after` is then the oldest judgeable build, or None in a search for a fix. Until
    a failure has been seen, both are None and `probability` is 0.

    `span` holds `after` with the confidence asked for, both ends included. "No edge" counts there as the
    oldest judgeable build, or as the newest in a search for a fix. The two rates are the shares of the runs
    that failed on the bad and on the good side.
    """

    before: int | None
    after: int | None
    rising: bool
    probability: float
    span: tuple[int, int]
    failure_rate: float
    background_rate: float


@dataclass(frozen=True)
class _Belief:
    """The posterior, with the rates summed out. Edge k lies between judgeable builds k and k + 1."""

    no_edge: float
    edges: Floats  # by direction and edge, as are the next two
    fails_older: Floats  # the chance of this edge, and that a run before it fails
    fails_newer: Floats
    fails_anywhere: float  # the chance of no edge, and that a run fails


class NoisySearch:
    """A search among builds 0 to `size` - 1 for where failures start, stop, or do either."""

    def __init__(self, size: int, *, edge: Literal["break", "fix", "either"] = "break") -> None:
        self._rising = {"break": (True,), "fix": (False,), "either": (True, False)}[edge]
        self._counts = np.zeros((size, 2))  # failures and passes
        self._judgeable = np.ones(size, dtype=bool)
        self._cached: _Belief | None = None

    def observe(self, index: int, failed: bool) -> None:
        """Record one run. Each call counts as an independent sample."""
        self._counts[index, 0 if failed else 1] += 1
        self._cached = None

    def exclude(self, index: int) -> None:
        """Set aside a build that cannot be judged, with whatever was observed of it."""
        self._judgeable[index] = False
        self._cached = None

    def next(self) -> int | None:
        """Return the most informative build to run, or None if fewer than two can be judged."""
        builds = np.flatnonzero(self._judgeable)
        if len(builds) < 2:
            return None
        belief = self._belief()
        has_leader = LEADER_PROBABILITY < belief.edges.max() < 1 - 1e-9
        worth = _evidence_for_leader(belief) if has_leader else _information(belief)
        worth *= self._judgeable_chances()[builds]
        # Rounded, so that the last bits of a sum cannot break a tie one way here and another way in a replay.
        return int(builds[np.argmax(worth.round(12))])

    def estimate(self, confidence: float = 0.95) -> Estimate:
        """Return the likeliest edge, with a span that holds the true one with the given confidence."""
        builds = np.flatnonzero(self._judgeable)
        counts = self._counts[builds]
        rising = self._rising[0]
        rate = _failed_share(counts)
        if not rate or len(builds) < 2:
            return Estimate(None, None, rising, 0.0, (0, max(len(self._counts) - 1, 0)), rate, rate)
        belief = self._belief()
        direction, edge = divmod(int(belief.edges.argmax()), len(builds) - 1)
        probability = float(belief.edges[direction, edge])
        mass = np.append(0.0, belief.edges.sum(axis=0))
        end = 0 if rising else len(builds) - 1
        mass[end] += belief.no_edge
        flat = belief.no_edge >= probability
        first, last = _shortest_span(mass, end if flat else edge + 1, confidence)
        span = int(builds[first]), int(builds[last])
        if flat:
            return Estimate(None, int(builds[0]) if rising else None, rising, belief.no_edge, span, rate, rate)
        rising = self._rising[direction]
        older, newer = _failed_share(counts[: edge + 1]), _failed_share(counts[edge + 1 :])
        rates = (newer, older) if rising else (older, newer)
        return Estimate(int(builds[edge]), int(builds[edge + 1]), rising, probability, span, *rates)

    def _belief(self) -> _Belief:
        if self._cached is None:
            builds = np.flatnonzero(self._judgeable)
            self._cached = _posterior(self._counts[builds], np.diff(builds), self._rising)
        return self._cached

    def _judgeable_chances(self) -> Floats:
        """Guess each build's chance of being judgeable, so that a row of builds that are not is not scanned."""
        known = np.flatnonzero(~self._judgeable | self._counts.any(axis=1))
        places = np.concatenate(([-1], known, [len(self._judgeable)]))
        judged = np.concatenate(([1.0], self._judgeable[known], [1.0]))
        return np.maximum(np.interp(np.arange(len(self._judgeable)), places, judged), LEAST_JUDGEABLE_CHANCE)


def _rate_grid() -> tuple[Floats, Floats, Floats]:
    """Return every allowed pair of failure rates, for bad builds and for good ones, with the pair's prior."""
    bad, good, prior = np.array(
        [
            (bad, good, bad_weight * good_weight)
            for bad, bad_weight in FAILURE_RATES.items()
            for good, good_weight in BACKGROUND_RATES.items()
            if bad >= LEAST_CONTRAST * good
        ]
    ).T
    return bad, good, prior / prior.sum()


_BAD, _GOOD, _PRIOR = _rate_grid()
_FLAT = np.array(list(FAILURE_RATES))
_FLAT_PRIOR = np.array(list(FAILURE_RATES.values())) / sum(FAILURE_RATES.values())


def _posterior(counts: Floats, widths: NDArray[np.intp], rising: tuple[bool, ...]) -> _Belief:
    """Return the probability of each edge, given the failures and passes of each build.

    An edge's prior is its width: the number of steps between builds that it spans.
    """
    total = counts.sum(axis=0)
    older_counts = counts.cumsum(axis=0)[:-1]
    older = np.array([_GOOD if up else _BAD for up in rising])
    newer = np.array([_BAD if up else _GOOD for up in rising])
    edges = older_counts @ _log_chances(older) + (total - older_counts) @ _log_chances(newer)
    flat = total @ _log_chances(_FLAT)
    peak = max(edges.max(), flat.max())
    edge_prior = widths[:, None] * ((1 - NO_EDGE_PRIOR) / widths.sum() / len(rising))
    edges = np.exp(edges - peak) * _PRIOR * edge_prior
    flat = np.exp(flat - peak) * _FLAT_PRIOR * NO_EDGE_PRIOR
    evidence = edges.sum() + flat.sum()
    return _Belief(
        no_edge=float(flat.sum() / evidence),
        edges=edges.sum(axis=2) / evidence,
        fails_older=(edges @ older[..., None])[..., 0] / evidence,
        fails_newer=(edges @ newer[..., None])[..., 0] / evidence,
        fails_anywhere=float(flat @ _FLAT / evidence),
    )


def _log_chances(rates: Floats) -> Floats:
    """Return the log chances of a failure and of a pass, shaped for a matrix product with their counts."""
    return np.log(np.stack((rates, 1 - rates), axis=-2))


def _information(belief: _Belief) -> Floats:
    """Return, for each build, the mutual information between the outcome of a run and the edge's position."""
    entropy_given_edge = _entropy(belief.fails_anywhere, belief.no_edge) + _by_build(
        _entropy(belief.fails_older, belief.edges), _entropy(belief.fails_newer, belief.edges)
    )
    return _entropy(_failure_chances(belief), 1.0) - entropy_given_edge


def _evidence_for_leader(belief: _Belief) -> Floats:
    """Return, for each build, how much a run should raise the log odds of the likeliest edge, if that is right."""
    leader = np.arange(belief.edges.size).reshape(belief.edges.shape) == belief.edges.argmax()
    weight = belief.edges.max()
    fails = _by_build(belief.fails_older * leader, belief.fails_newer * leader)
    own, rivals = _chance(fails, weight), _chance(_failure_chances(belief) - fails, 1 - weight)
    return np.asarray(own * np.log(own / rivals) + (1 - own) * np.log((1 - own) / (1 - rivals)))


def _failure_chances(belief: _Belief) -> Floats:
    """Return, for each build, the chance that its next run fails."""
    return belief.fails_anywhere + _by_build(belief.fails_older, belief.fails_newer)


def _by_build(if_older: Floats, if_newer: Floats) -> Floats:
    """For each build, sum over all edges: `if_older` where the build is before the edge, else `if_newer`."""
    return np.append(if_older.sum(), (if_newer - if_older).sum(axis=0)).cumsum()


def _entropy(fails: Floats | float, weight: Floats | float) -> Floats:
    """Return `weight` times the entropy of a run that fails with the chance `fails` / `weight`."""
    chance = _chance(fails, weight)
    return np.asarray(-weight * (chance * np.log(chance) + (1 - chance) * np.log1p(-chance)))


def _chance(fails: Floats | float, weight: Floats | float) -> Floats:
    """Return `fails` / `weight`, kept strictly between 0 and 1 so that its logarithm is finite."""
    return np.asarray(np.clip(fails / np.maximum(weight, 1e-300), 1e-12, 1 - 1e-12))


def _shortest_span(mass: Floats, centre: int, confidence: float) -> tuple[int, int]:
    """Return the shortest range of indexes that includes `centre` and at least `confidence` of the probability."""
    below = np.append(0.0, mass.cumsum())
    needed = below[: centre + 1] + min(confidence, 1.0) * below[-1]
    lasts = np.maximum(np.searchsorted(below, needed) - 1, centre)
    lengths = np.where(lasts < len(mass), lasts - np.arange(centre + 1), len(mass))
    first = int(lengths.argmin())
    return first, int(lasts[first])


def _failed_share(counts: Floats) -> float:
    """Return the share of runs that failed, given rows of (failures, passes)."""
    return float(counts[:, 0].sum() / max(counts.sum(), 1))
