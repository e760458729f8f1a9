import random

import pytest

from firstbad.search.noisy import NoisySearch


def step(size, edge, old, new):
    return [old] * edge + [new] * (size - edge)


def settle(rates, seed=0, edge="break", budget=1000):
    """Search builds that fail at the given rates. A rate of None is a build that cannot be judged."""
    rng = random.Random(seed)
    search = NoisySearch(len(rates), edge=edge)
    asked = []
    while search.estimate(0.95).probability < 0.95 and len(asked) < budget:
        build = search.next()
        if rates[build] is None:
            assert build not in asked
            search.exclude(build)
        else:
            search.observe(build, rng.random() < rates[build])
        asked.append(build)
    return search.estimate(0.95), asked


@pytest.mark.parametrize(("background", "most_runs"), [(0, 35), (0.05, 55)])
def test_a_flaky_edge_is_found_about_as_often_as_claimed(background, most_runs):
    trials = [(1 + seed % 31, *settle(step(32, 1 + seed % 31, background, 0.5), seed)) for seed in range(100)]
    assert sum(estimate.after == edge for edge, estimate, _ in trials) >= 92
    assert sum(len(asked) for *_, asked in trials) / 100 < most_runs


@pytest.mark.parametrize(("edge", "old", "new"), [("break", 0, 1), ("fix", 1, 0), ("either", 0, 1), ("either", 1, 0)])
@pytest.mark.parametrize("place", [1, 9, 19])
def test_each_direction(edge, old, new, place):
    estimate, _ = settle(step(20, place, old, new), edge=edge)
    assert (estimate.before, estimate.after, estimate.span) == (place - 1, place, (place, place))
    assert (estimate.rising, estimate.failure_rate, estimate.background_rate) == (new > old, 1, 0)


@pytest.mark.parametrize(("edge", "after"), [("break", 0), ("either", 0), ("fix", None)])
def test_one_rate_throughout_is_no_edge(edge, after):
    estimates = [settle([0.4] * 16, seed, edge)[0] for seed in range(20)]
    assert sum((estimate.before, estimate.after) == (None, after) for estimate in estimates) >= 17


def test_nothing_is_claimed_before_a_failure_is_seen():
    estimate, _ = settle([0] * 16, budget=300)
    assert (estimate.before, estimate.after, estimate.probability, estimate.span) == (None, None, 0, (0, 15))


def test_the_span_is_credible_when_the_budget_ends_early():
    spans = [(1 + seed % 63, settle(step(64, 1 + seed % 63, 0, 0.4), seed, budget=12)[0].span) for seed in range(100)]
    assert sum(first <= edge <= last for edge, (first, last) in spans) >= 92
    assert sum(last - first for _, (first, last) in spans) / 100 < 45


def test_edges_within_a_gap_count_as_one():
    estimate, _ = settle([None, 0, 0, None, None, None, 1, 1, None])
    assert (estimate.before, estimate.after, estimate.span) == (2, 6, (6, 6))


def test_a_long_gap_away_from_the_edge_is_not_scanned():
    rates = [0] * 20 + [None] * 200 + [0] * 15 + [0.6] * 21
    estimate, asked = settle(rates)
    assert estimate.after == 235
    assert sum(rates[build] is None for build in asked) <= 16


@pytest.mark.parametrize("size", [0, 1, 3])
def test_fewer_than_two_judgeable_builds(size):
    search = NoisySearch(size)
    for build in range(1, size):
        search.observe(0, True)
        search.exclude(build)
    assert search.next() is None
    assert search.estimate(0.95).probability == 0


def test_the_order_of_observations_does_not_matter():
    rng = random.Random(0)
    observations = [(rng.randrange(40), rng.random() < 0.3) for _ in range(30)]
    forwards, backwards = NoisySearch(40), NoisySearch(40)
    for one, other in zip(observations, reversed(observations), strict=True):
        forwards.observe(*one)
        forwards.next()
        backwards.observe(*other)
    assert (forwards.next(), forwards.estimate(0.9)) == (backwards.next(), backwards.estimate(0.9))


def test_overwhelming_evidence_does_not_underflow():
    search = NoisySearch(4)
    for build in [0, 1, 2, 3] * 5000:
        search.observe(build, build >= 2)
    assert search.next() is not None
    assert (search.estimate(1.0).after, search.estimate(1.0).probability) == (2, pytest.approx(1))
