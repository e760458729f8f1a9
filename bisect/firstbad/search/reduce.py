"""Delta debugging: shrink a set of changes to the few that show a bug.

A binary search finds the shortest prefix that shows the bug. Its last change is needed, and the search
repeats on the changes before it, so finding k of n changes costs about k * log2(n) tests. A subset that
cannot be judged counts as not showing the bug. That can keep harmless changes that only resolve together, so a
last pass drops changes one at a time and then in groups.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def reduce(changes: Sequence[T], test: Callable[[frozenset[T]], bool | None]) -> list[T]:
    """Return a 1-minimal subset of `changes`, in their order, for which `test` is True.

    The full set is assumed to be True and the empty set False. `test` returns None for a subset that does not
    resolve or cannot be judged, and is never asked about a subset twice.
    """
    ordered = list(dict.fromkeys(changes))
    known: dict[frozenset[T], bool | None] = {frozenset(): False, frozenset(ordered): True}

    def ask(subset: Iterable[T]) -> bool | None:
        key = frozenset(subset)
        if key not in known:
            known[key] = test(key)
        return known[key]

    kept: list[T] = []
    while not ask(kept):
        last = _last_needed(ordered, kept, ask)
        kept, ordered = [ordered[last], *kept], ordered[:last]
    while smaller := next(filter(ask, _smaller_subsets(kept, ask)), None):
        kept = smaller
    return kept


def _last_needed(candidates: list[T], kept: list[T], ask: Callable[[list[T]], bool | None]) -> int:
    """Return the index of the candidate that ends the shortest prefix which, together with `kept`, shows the bug."""
    ends = range(len(candidates) - 1)
    return bisect_left(ends, True, key=lambda end: bool(ask(candidates[: end + 1] + kept)))


def _smaller_subsets(kept: list[T], ask: Callable[[list[T]], bool | None]) -> Iterator[list[T]]:
    """Yield `kept` without each change in turn, then without groups of changes that cannot be tested when dropped
    alone.
    """
    tied = []
    for change in kept:
        rest = [other for other in kept if other != change]
        yield rest
        if ask(rest) is None:
            tied.append(change)
    count = len(tied)
    for size in (count, count - 1, 2, count - 2):
        for group in combinations(tied, max(size, 2)):
            yield [change for change in kept if change not in group]
