"""Chooses builds to test between two bad ones, since a bug can be fixed and come back."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

from firstbad.search import edges
from firstbad.search.edges import History, Stretch, Verdicts

_LONG_ROW = 7  # builds in a row with no run
_MOST_STRETCHES = 8  # a bug with more is probably flaky


def all_stretches(history: History, verdicts: Verdicts, seen_at: int) -> list[Stretch] | int:
    """Return every stretch of bad builds, starting with the one around `seen_at`, or else the index to test next."""
    found: list[Stretch] = []
    newest_first = sorted((index for index in verdicts if verdicts[index] == "bad"), reverse=True)
    for bad in (seen_at, *newest_first):
        if len(found) == _MOST_STRETCHES or any(bad in each.span() for each in found):
            continue
        stretch = edges.stretch_around(history, verdicts, bad)
        if isinstance(stretch, int):
            return stretch
        found.append(stretch)
    return found


def usual_bisection(history: History, verdicts: Verdicts) -> int | None:
    """Look for any failure, then for the edges of the latest, and then sample between them.

    It serves to predict a real bisection, which mostly tests the same builds.
    """
    if not (bad := [index for index, verdict in verdicts.items() if verdict == "bad"]):
        return edges.explore(history, verdicts)
    stretch = edges.stretch_around(history, verdicts, max(bad))
    return stretch if isinstance(stretch, int) else middle_of_untested_row(verdicts, [stretch])


def next_sample(series: Sequence[Hashable], verdicts: Verdicts, stretches: Sequence[Stretch]) -> int | None:
    """Choose an untested build between bad ones.

    It is the first of a release series that has had no run, or else the middle of the longest row of untested builds.
    """
    sampled = {series[index] for index in verdicts}
    unsampled: list[list[int]] = []
    untested_rows: list[list[int]] = []
    for span in (stretch.span() for stretch in stretches):
        for low, high in pairwise(index for index in span if index in verdicts):
            untested = range(low + 1, high)
            firsts = (index for index in untested if series[index] != series[index - 1])
            unsampled.append([index for index in firsts if series[index] not in sampled])
            untested_rows.append(list(untested))
    choices = max(unsampled, key=len, default=[]) or max(untested_rows, key=len, default=[])
    choices = choices or max(_untested_beyond_edges(verdicts, stretches), key=len, default=[])
    return choices[len(choices) // 2] if choices else None


def last_of_untested_series(series: Sequence[Hashable], verdicts: Verdicts, stretches: Sequence[Stretch]) -> list[int]:
    """Return the untested builds between bad ones that end a release series. A fix within it would still show there."""
    inside = (index for stretch in stretches for index in stretch.span() if index not in verdicts)
    return [index for index in inside if series[index] != series[index + 1]]


def middle_of_untested_row(verdicts: Verdicts, stretches: Sequence[Stretch]) -> int | None:
    """Return the middle of the longest row of untested builds between bad ones, if that row is long."""
    tested = ([index for index in stretch.span() if index in verdicts] for stretch in stretches)
    untested = max((range(low + 1, high) for each in tested for low, high in pairwise(each)), key=len, default=range(0))
    return untested[len(untested) // 2] if len(untested) >= _LONG_ROW else None


def _untested_beyond_edges(verdicts: Verdicts, stretches: Sequence[Stretch]) -> Iterator[list[int]]:
    """Yield the rows of untested builds beyond an edge that has no good side, since one of them may pass."""
    for low, high in pairwise(sorted(verdicts)):
        is_before = any(stretch.introduced.good is None and high <= stretch.introduced.bad for stretch in stretches)
        is_after = any(stretch.fixed.good is None and low >= stretch.fixed.bad for stretch in stretches)
        if is_before or is_after:
            yield list(range(low + 1, high))
