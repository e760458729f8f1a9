"""The pure search, against exhaustive search on random histories."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from firstbad.search import edges
from firstbad.search.edges import History


def search(truth, seen_at, weights=None, dates=None, seen=None):
    history, seen = History(dates or [None] * len(truth), weights), seen or {seen_at: "bad"}
    while isinstance(answer := edges.stretch_around(history, seen, seen_at), int):
        assert answer not in seen
        seen[answer] = truth[answer]
    return answer, seen


def random_history(rng, unknown=0.0):
    size = rng.randint(1, 70)
    first = rng.randrange(size)
    last = rng.randrange(first, size)
    truth = ["bad" if first <= index <= last else "good" for index in range(size)]
    seen_at = rng.randint(first, last)
    hidden = ["unknown" if index != seen_at and rng.random() < unknown else each for index, each in enumerate(truth)]
    return hidden, seen_at, first, last


def exhaustive(truth):
    bad = [index for index, verdict in enumerate(truth) if verdict == "bad"]
    good = [index for index, verdict in enumerate(truth) if verdict == "good"]
    before = max((index for index in good if index < bad[0]), default=None)
    return before, bad[0], bad[-1], min((index for index in good if index > bad[-1]), default=None)


def as_tuple(found):
    return found.introduced.good, found.introduced.bad, found.fixed.bad, found.fixed.good


def test_agrees_with_exhaustive_search_whatever_the_hints():
    rng = random.Random(1)
    for _ in range(1500):
        truth, seen_at, _, _ = random_history(rng)
        weights = [rng.choice([1, 1, 4, 30]) for _ in truth] if rng.random() < 0.5 else None
        assert as_tuple(search(truth, seen_at, weights)[0]) == exhaustive(truth)


def test_scattered_unknowns_never_give_a_wrong_edge_and_seldom_a_wider_one():
    rng, exact = random.Random(2), 0
    for _ in range(1500):
        truth, seen_at, first, last = random_history(rng, unknown=0.3)
        found, seen = search(truth, seen_at)
        for edge in (found.introduced, found.fixed):
            assert seen[edge.bad] == "bad"
            assert edge.good is None or seen[edge.good] == "good"
            assert all(seen.get(index, "unknown") == "unknown" for index in edge.span())
        assert first <= found.introduced.bad <= found.fixed.bad <= last
        exact += as_tuple(found) == exhaustive(truth)
    assert exact >= 0.95 * 1500


def test_one_stretch_of_unknowns_agrees_with_exhaustive_search():
    rng = random.Random(3)
    for _ in range(1500):
        truth, seen_at, _, _ = random_history(rng)
        start = rng.randrange(len(truth))
        stretch = range(start, min(start + rng.randint(1, 30), len(truth)))
        if seen_at not in stretch:
            truth[stretch.start : stretch.stop] = ["unknown"] * len(stretch)
            assert as_tuple(search(truth, seen_at)[0]) == exhaustive(truth)


def hunt_and_search(truth):
    history, seen = History([None] * len(truth)), {}
    while "bad" not in seen.values():
        index = edges.explore(history, seen)
        seen[index] = truth[index]
    return search(truth, index, seen=seen)


def test_a_hunt_comes_to_every_build_once_whatever_the_hints():
    rng = random.Random(5)
    for _ in range(300):
        size, seen = rng.randint(1, 40), {}
        history = History([None] * size, [rng.choice([0.05, 1, 4, 90]) for _ in range(size)])
        while (index := edges.explore(history, seen)) is not None:
            assert index not in seen
            seen[index] = rng.choice(["good", "unknown"])
        assert sorted(seen) == list(range(size))


def test_the_builds_next_to_the_bug_come_before_those_beyond_one_that_cannot_be_judged():
    assert edges.nearest_edge(History([None] * 12), {7: "unknown", 9: "bad"}, 9, -1) == 8


def test_64_builds_take_at_most_16_runs_for_any_bug_that_lasts_8_or_reaches_an_end():
    for first in range(64):
        for last in (each for each in range(first, 64) if each - first >= 7 or each == 63 or first == 0):
            truth = ["bad" if first <= index <= last else "good" for index in range(64)]
            found, seen = hunt_and_search(truth)
            assert as_tuple(found) == exhaustive(truth)
            assert len(seen) <= 16, (first, last)


@pytest.mark.parametrize("fixed", [None, 120])
def test_128_builds_with_a_stretch_of_50_take_at_most_36_runs(fixed):
    for start in range(0, 60, 3):
        for first in range(1, 110, 4):
            truth = ["bad" if first <= index < (fixed or 128) else "good" for index in range(128)]
            truth[start : start + 50] = ["unknown"] * 50
            found, seen = hunt_and_search(truth)
            assert as_tuple(found) == exhaustive(truth)
            assert len(seen) <= 36


def test_backported_fixes_on_random_release_lines():
    rng = random.Random(4)
    for _ in range(500):
        # Each older line has releases from before the next line, then late ones that may get the fix.
        days, truth, backports = [], [], []
        for line in range(rng.randint(1, 3)):
            early, late = rng.randint(1, 4), rng.randint(0, 3)
            days += [10 * line + n for n in range(early)] + [200 + n for n in range(late)]
            fix = rng.randint(0, late)
            backports += [len(truth) + early + fix] if fix < late else []
            truth += ["bad"] * (early + fix) + ["good"] * (late - fix)
        broken = rng.randint(1, 5)
        days += [100 + n for n in range(broken + 3)]
        truth += ["bad"] * broken + ["good"] * 3
        dates = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=day) for day in days]
        seen_at = rng.choice([index for index, verdict in enumerate(truth) if verdict == "bad"])
        found, _ = search(truth, seen_at, dates=dates)
        assert as_tuple(found) == (None, 0, len(truth) - 4, len(truth) - 3)
        assert found.backports == backports


@pytest.mark.parametrize("seen_at", [0, 1, 4, 5])
def test_a_backport_where_the_whole_older_line_is_younger_than_the_first_bad_release(seen_at):
    truth, days = ["bad", "bad", "good", "good", "bad", "bad", "good"], [20, 30, 60, 70, 10, 35, 40]
    dates = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=day) for day in days]
    found, _ = search(truth, seen_at, dates=dates)
    assert (*as_tuple(found), found.backports) == (None, 0, 5, 6, [2])


def test_lookahead_names_the_next_build_and_both_that_may_follow():
    history = History([None] * 9)
    assert edges.lookahead(
        lambda seen: edges.stretch_around(history, seen, 8), {0: "good", 8: "bad"}, ("good", "bad"), 3
    ) == [
        4,
        6,
        2,
    ]


def test_the_first_try_at_the_second_edge_is_known_to_be_certain():
    history, known = edges.History([None] * 21), {0: "good", 10: "bad", 20: "good"}
    chances = edges.chances(lambda verdicts: edges.stretch_around(history, verdicts, 10), known, ("good", "bad"))
    assert [index for index, chance in chances.items() if chance == 1] == [5, 15]
    assert list(chances.values())[:3] == [1, 0.5, 0.5]
