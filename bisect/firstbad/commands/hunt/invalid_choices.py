"""Learns which combinations keep a program from passing, from nothing but the programs that did and did not.

A combination that was part of a passing program is cleared. A failure is blamed in equal shares on its combinations
that are not, so each later pass sharpens the blame for earlier failures, at no cost in runs.
"""

import math
from collections import Counter, deque

from firstbad.commands.hunt.menu import Combination, Menu, Point

_SIZES = (1, 2, 3)
_UNTRIED = {1: 0.1, 2: 0.02, 3: 0.0005}  # the chance that a new combination of this size fails
_SOLE_BLAME = 0.8  # never all of it: the cause may be a larger combination
_FAILURES_KEPT = 400


class Doubts:
    def __init__(self, menu: Menu) -> None:
        self.cleared: set[Combination] = set()
        self.ruled_out: set[Combination] = set()
        self._menu = menu
        self._failures: deque[Point] = deque(maxlen=_FAILURES_KEPT)
        self._trust: dict[Combination, float] = {}

    def passed(self, point: Point) -> None:
        combinations = self._all_in(point)
        self.cleared.update(combinations)
        self.ruled_out.difference_update(combinations)

    def failed(self, point: Point) -> None:
        self._failures.append(point)

    def reconsider(self) -> None:
        """Share out the blame anew. What is the only suspect in two programs is ruled out."""
        self._trust, alone = {}, Counter[Combination]()
        for point in list(self._failures):
            if not (suspects := self._suspects(point)):
                self._failures.remove(point)
            elif self.ruled_out.isdisjoint(suspects):
                for each in suspects:
                    self._trust[each] = self._trust.get(each, 1) * (1 - _SOLE_BLAME / len(suspects))
                alone.update(suspects if len(suspects) == 1 else ())
        self.ruled_out.update(each for each, times in alone.items() if times > 1)

    def trust_in(self, combination: Combination) -> float:
        if combination in self.cleared:
            return 1
        if combination in self.ruled_out:
            return 1e-6  # not 0, so that one such combination still ranks above two
        return self._trust.get(combination, 1) * (1 - _UNTRIED[len(combination)])

    def chance_of(self, point: Point) -> float:
        """That it passes."""
        return math.prod(self.trust_in(each) for each in self._all_in(point) if each not in self.cleared)

    def is_hopeless(self, combination: Combination) -> bool:
        pairs = ((one, other) for one in combination for other in combination)
        return not self.ruled_out.isdisjoint([combination, *zip(combination), *pairs])

    def _suspects(self, point: Point) -> list[Combination]:
        """Triples only where nothing smaller is left."""
        singles, pairs, triples = (
            [each for each in self._menu.combinations_in(point, size) if each not in self.cleared] for size in _SIZES
        )
        return singles + pairs or triples

    def _all_in(self, point: Point) -> list[Combination]:
        return [each for size in _SIZES for each in self._menu.combinations_in(point, size)]
