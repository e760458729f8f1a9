"""A bug can go and come back, so two bad builds prove nothing about those between them."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

from firstbad.search import edges
from firstbad.search.edges import History, Stretch, Verdicts

_MOST_STRETCHES = 8  # beyond that, a bug is more likely flaky


def all_stretches(history: History, verdicts: Verdicts, anchor: int) -> list[Stretch] | int:
    """The stretch around `anchor`, then those around the other bad builds; or the index to test next."""
    found: list[Stretch] = []
    newest_first = sorted((index for index in verdicts if verdicts[index] == "bad"), reverse=True)
    for bad in (anchor, *newest_first):
        if len(found) == _MOST_STRETCHES or any(bad in each.span() for each in found):
            continue
        stretch = edges.stretch_around(history, verdicts, bad)
        if isinstance(stretch, int):
            return stretch
        found.append(stretch)
    return found


def next_sample(series: Sequence[Hashable], verdicts: Verdicts, stretches: Sequence[Stretch]) -> int | None:
    """A build inside a stretch: the first of a series that has had no run, else the middle of the widest hole."""
    sampled = {series[index] for index in verdicts}
    unsampled: list[list[int]] = []
    holes: list[list[int]] = []
    for span in (stretch.span() for stretch in stretches):
        for low, high in pairwise(index for index in span if index in verdicts):
            hole = range(low + 1, high)
            firsts = (index for index in hole if series[index] != series[index - 1])
            unsampled.append([index for index in firsts if series[index] not in sampled])
            holes.append(list(hole))
    choices = max(unsampled, key=len, default=[]) or max(holes, key=len, default=[])
    choices = choices or max(_holes_beyond(verdicts, stretches), key=len, default=[])
    return choices[len(choices) // 2] if choices else None


def middle_of_long_hole(verdicts: Verdicts, stretches: Sequence[Stretch], least: int) -> int | None:
    """The middle of the longest row of builds inside a stretch that have had no run, if it has at least `least`."""
    tested = ([index for index in stretch.span() if index in verdicts] for stretch in stretches)
    hole = max((range(low + 1, high) for each in tested for low, high in pairwise(each)), key=len, default=range(0))
    return hole[len(hole) // 2] if len(hole) >= least else None


def _holes_beyond(verdicts: Verdicts, stretches: Sequence[Stretch]) -> Iterator[list[int]]:
    """Past an edge that no good build closes, a pass may hide among those that cannot be judged."""
    for low, high in pairwise(sorted(verdicts)):
        is_before = any(stretch.introduced.good is None and high <= stretch.introduced.bad for stretch in stretches)
        is_after = any(stretch.fixed.good is None and low >= stretch.fixed.bad for stretch in stretches)
        if is_before or is_after:
            yield list(range(low + 1, high))
