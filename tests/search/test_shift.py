import math
import random

import pytest

from firstbad.search.shift import chance_of_at_least, find_shift, quantile


def step(size, edge, old, new):
    return [old] * edge + [new] * (size - edge)


def busy_machine(seconds, seed):
    """Timings with 8% of jitter, a stall of up to fivefold in one run of twelve, and a load that wanders."""
    rng = random.Random(seed)
    load = 0.0

    def measure(build):
        nonlocal load
        load += rng.gauss(0.005, 0.05)
        stall = rng.uniform(1.5, 5) if rng.random() < 1 / 12 else 1
        return seconds[build] * stall * math.exp(load + rng.gauss(0, 0.08))

    return measure


def exactly(values, *, ratio=False, **options):
    return find_shift(len(values), values.__getitem__, ratio=ratio, **options)


def on_busy_machine(seconds, seed):
    return find_shift(len(seconds), busy_machine(seconds, seed), ratio=True)


def test_a_threefold_slowdown_is_found_in_few_runs():
    shifts = [(1 + seed % 15, on_busy_machine(step(16, 1 + seed % 15, 1, 3), seed)) for seed in range(200)]
    assert sum((shift.kind, shift.after) == ("edge", edge) for edge, shift in shifts) >= 194
    assert all(shift.after == edge for edge, shift in shifts if shift.kind == "edge")
    assert sum(shift.interval[0] <= 3 <= shift.interval[1] for _, shift in shifts) >= 190
    assert sum(shift.runs for _, shift in shifts) / 200 < 55


def test_equal_builds_seldom_raise_an_alarm():
    assert sum(on_busy_machine([1] * 16, seed).kind != "none" for seed in range(200)) <= 4


def test_a_machine_that_slows_down_steadily_is_no_shift():
    clock = iter(range(1000))
    shift = find_shift(16, lambda build: 1.2 ** next(clock), ratio=True)
    assert (shift.kind, shift.before, shift.after) == ("none", None, None)


@pytest.mark.parametrize("edge", range(1, 9))
def test_values_without_variance(edge):
    shift = exactly(step(9, edge, -1.0, -3.5))
    assert (shift.kind, shift.before, shift.after, shift.share) == ("edge", edge - 1, edge, 1)
    assert (shift.effect, shift.interval, shift.typical) == (-2.5, (-2.5, -2.5), (-1.0, -3.5))
    assert shift.p_value < 0.05


@pytest.mark.parametrize("value", [0.0, 7.0, math.nan, math.inf])
@pytest.mark.parametrize("ratio", [False, True])
def test_a_constant_is_dismissed_at_the_first_look(value, ratio):
    shift = exactly([value] * 8, ratio=ratio)
    assert (shift.kind, shift.runs, shift.ends) == ("none", 16, (0, 7))


def test_only_ratios_ignore_small_shifts():
    assert exactly(step(8, 3, 100, 108), ratio=True).kind == "none"
    assert exactly(step(8, 3, 100, 108)).after == 3
    assert exactly(step(8, 3, 100, 88), ratio=True).effect == pytest.approx(0.88)


@pytest.mark.parametrize(("old", "new"), [(1.0, math.nan), (math.nan, 1.0), (1.0, math.inf)])
@pytest.mark.parametrize("ratio", [False, True])
def test_a_value_that_is_not_finite_makes_a_shift_without_a_size(old, new, ratio):
    shift = exactly(step(8, 5, old, new), ratio=ratio)
    assert (shift.kind, shift.after, shift.effect, shift.interval) == ("edge", 5, None, None)


def test_two_steps_are_not_passed_off_as_one():
    shift = exactly([0] * 4 + [4] * 6 + [10] * 6)
    assert (shift.kind, shift.after, shift.share) == ("partial", 10, 0.6)


def test_a_gradual_drift_is_not_passed_off_as_an_edge():
    seconds = [3 ** (build / 15) for build in range(16)]
    assert exactly(seconds).kind == "partial"
    assert all(on_busy_machine(seconds, seed).kind != "edge" for seed in range(30))


def test_gaps_at_the_ends_and_at_the_edge():
    shift = exactly([None, None, 1, 1, None, 1, None, None, 3, 3, None])
    assert (shift.kind, shift.before, shift.after, shift.ends) == ("span", 5, 8, (2, 9))


def test_long_gaps_are_not_scanned():
    values = [None] * 300 + [1] * 50 + [None] * 400 + [3] * 50 + [None] * 200
    shift = exactly(values)
    assert (shift.kind, shift.before, shift.after, shift.ends) == ("span", 349, 750, (300, 799))


@pytest.mark.parametrize("values", [[], [1], [None] * 9, [None, 1, None]])
def test_fewer_than_two_judgeable_builds(values):
    assert exactly(values).kind == "untestable"


def test_no_budget_or_gap_makes_the_answer_wrong():
    for seed in range(300):
        rng = random.Random(seed)
        size, budget = rng.randint(2, 30), rng.randint(0, 90)
        edge = rng.randrange(1, size)
        calls, gaps = [], set()

        def measure(build, rng=rng, edge=edge, calls=calls, gaps=gaps):
            assert build not in gaps
            calls.append(build)
            if rng.random() < 0.04:
                gaps.add(build)
                return None
            return float(build >= edge)

        shift = find_shift(size, measure, ratio=False, budget=budget)
        assert shift.runs == len(calls) <= budget
        if shift.kind == "none":
            assert not shift.ends[0] < edge <= shift.ends[1]
        elif shift.kind != "untestable":
            assert shift.before < edge <= shift.after


@pytest.mark.parametrize(("heads", "tosses", "chance"), [(0, 0, 1), (8, 8, 1 / 256), (9, 10, 11 / 1024), (0, 5, 1)])
def test_the_chance_of_so_many_heads(heads, tosses, chance):
    assert chance_of_at_least(heads, tosses) == chance


@pytest.mark.parametrize(("tosses", "heads"), [(5, 0), (6, 1), (10, 2), (20, 6), (100, 40)])
def test_the_lower_end_of_a_95_percent_interval(tosses, heads):
    assert quantile(0.025, tosses) == heads
