"""Searches that work outwards from a report's release."""

from hypothesis import given, settings
from hypothesis import strategies as st

from firstbad.search import edges
from firstbad.search.edges import Edge, History


def search(series, truth, seen_at):
    history, verdicts = History([None] * len(series), series=series), {seen_at: "bad"}
    while isinstance(answer := edges.stretch_around(history, verdicts, seen_at), int):
        assert answer not in verdicts
        verdicts[answer] = truth[answer]
    return answer, list(verdicts)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=20), st.data())
def test_both_edges_are_found_from_anywhere(sizes, data):
    series = [number for number, size in enumerate(sizes) for _ in range(size)]
    first, seen_at, last = sorted(data.draw(st.integers(0, len(series) - 1)) for _ in range(3))
    truth = ["bad" if first <= index <= last else "good" for index in range(len(series))]
    found, _ = search(series, truth, seen_at)
    assert found.introduced == Edge(first, first - 1 if first else None)
    assert found.fixed == Edge(last, last + 1 if last + 1 < len(series) else None)


def test_a_short_lived_bug_takes_three_builds_and_the_fix_comes_first():
    truth = ["good"] * 200
    truth[150] = "bad"
    assert search([index // 5 for index in range(200)], truth, 150)[1] == [150, 151, 149]


def test_a_fix_is_looked_for_short_of_where_the_script_stops_running():
    truth = ["good", "bad", "bad", "bad", "good", *["unknown"] * 60]
    found, tried = search(list(range(65)), truth, 1)
    assert (found.fixed, max(tried)) == (Edge(3, 4), 5)


def test_the_search_stops_at_a_wall_of_builds_that_are_too_old():
    truth = ["unknown"] * 490 + ["bad"] * 9 + ["good"]
    found, tried = search([index // 2 for index in range(500)], truth, 498)
    assert found.introduced == Edge(490, None)
    assert min(tried) > 400
