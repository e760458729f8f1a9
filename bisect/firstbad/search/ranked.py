"""Finds the few changes that are enough for some effect, in a list that has the likeliest first.

`test` says whether a list of changes is enough. It returns None if they cannot be judged, which happens when a change
is taken without another that it depends on.
"""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
Test = Callable[[list[T]], bool | None]
_GROWTH = 3


class GrowingSearch(Generic[T]):
    """Adds ever larger groups of changes until they are enough. A group that cannot be judged is split.

    `blame` may name the changes of such a group that spoiled its test, which spares the splitting.
    """

    def __init__(self, test: Test[T], blame: Callable[[list[T]], list[T]] = lambda _: []) -> None:
        self.harmless: list[T] = []  # together they can be judged, and are not enough
        self.set_aside: list[T] = []  # each of these spoiled the test
        self._test = test
        self._blame = blame

    def add(self, changes: Sequence[T]) -> list[T] | None:
        """Try these changes on top of the earlier ones. Return a smallest list that is enough, if there is one."""
        groups = self._groups(list(changes))
        while groups:
            group = groups.pop(0)
            is_enough = self._test(self.harmless + group)
            if is_enough:
                return shrink(self.harmless + group, self._test, len(self.harmless))
            if is_enough is False:
                self.harmless += group
            elif len(group) == 1:
                self.set_aside += group
            elif len(blamed := self._blame(group)) == 1:
                self.set_aside += blamed
                groups.insert(0, [each for each in group if each is not blamed[0]])
            else:
                groups[:0] = [group[: len(group) // 2], group[len(group) // 2 :]]
        return None

    def retry_set_aside(self) -> list[T] | None:
        """Try the changes that were set aside again, since what they depend on may have been added later."""
        for group in [self.set_aside, *([each] for each in self.set_aside)]:
            if group and self._test(group + self.harmless):
                return shrink(group + self.harmless, self._test)
        return None

    def _groups(self, changes: list[T]) -> list[list[T]]:
        groups, count = [], len(self.harmless) + len(self.set_aside)
        while changes:
            size = max(1, count * (_GROWTH - 1))
            groups.append(changes[:size])
            changes, count = changes[size:], count + size
        return groups


def shrink(changes: list[T], test: Test[T], too_few: int = 0) -> list[T]:
    """Return a part of `changes` that is enough, and from which no one change can be left out.

    All of them are known to be enough, and the first `too_few` are known not to be.
    """
    kept: list[T] = []
    while changes:
        count = _shortest_start(changes, kept, test, too_few)
        kept, changes, too_few = [changes[count - 1], *kept], changes[: count - 1], 0
        if changes and test(kept):
            break
    for change in kept[1:]:  # the first was found last, and so is known to be needed
        rest = [each for each in kept if each is not change]
        if test(rest):
            kept = rest
    return kept


def _shortest_start(changes: list[T], kept: list[T], test: Test[T], too_few: int) -> int:
    """Return how many of the first `changes` it takes to be enough, together with `kept`."""
    enough = len(changes)
    while enough - too_few > 1:
        # Early changes are likelier, so the middle is taken on a logarithmic scale.
        middle = round(((too_few + 1) * (enough + 1)) ** 0.5) - 1
        middle = min(max(middle, too_few + 1), enough - 1)
        if test(changes[:middle] + kept):
            enough = middle
        else:
            too_few = middle
    return enough
