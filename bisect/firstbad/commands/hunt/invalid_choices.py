"""Learns which combinations of values make a program fail, from which programs passed and which did not.

A combination that was part of a passing program is not to blame. A failure is blamed in equal shares on its other
combinations, so each later pass narrows the blame for earlier failures, at no cost in runs.
"""

import math
from collections import Counter, deque

from firstbad.commands.hunt.factor_table import Combination, FactorTable, Point

_SIZES = (1, 2, 3)
_CHANCE_THAT_NEW_FAILS = {1: 0.1, 2: 0.02, 3: 0.0005}  # by the size of the combination
_SOLE_BLAME = 0.8  # less than 1, since the cause may be a larger combination
_FAILURES_KEPT = 400


class InvalidChoices:
    """Estimates how likely each combination of values is to pass, and rules out those that never do."""

    def __init__(self, table: FactorTable) -> None:
        self.in_passing: set[Combination] = set()  # those that some passing program had
        self.ruled_out: set[Combination] = set()
        self._table = table
        self._failures: deque[Point] = deque(maxlen=_FAILURES_KEPT)
        self._chance_from_failures: dict[Combination, float] = {}

    def record_pass(self, point: Point) -> None:
        combinations = self._all_combinations_in(point)
        self.in_passing.update(combinations)
        self.ruled_out.difference_update(combinations)

    def record_failure(self, point: Point) -> None:
        self._failures.append(point)

    def update_estimates(self) -> None:
        """Share out the blame for each failure again. Rule out a combination that is the only suspect in two."""
        self._chance_from_failures, alone = {}, Counter[Combination]()
        for point in list(self._failures):
            if not (suspects := self._suspects(point)):
                self._failures.remove(point)
            elif self.ruled_out.isdisjoint(suspects):
                for each in suspects:
                    self._chance_from_failures[each] = self._chance_from_failures.get(each, 1) * (
                        1 - _SOLE_BLAME / len(suspects)
                    )
                alone.update(suspects if len(suspects) == 1 else ())
        self.ruled_out.update(each for each, times in alone.items() if times > 1)

    def _combination_pass_chance(self, combination: Combination) -> float:
        if combination in self.in_passing:
            return 1
        if combination in self.ruled_out:
            return 1e-6  # not 0, so that one such combination still ranks above two
        return self._chance_from_failures.get(combination, 1) * (1 - _CHANCE_THAT_NEW_FAILS[len(combination)])

    def pass_chance(self, point: Point) -> float:
        """Estimate the chance that the program with these values passes."""
        return math.prod(
            self._combination_pass_chance(each)
            for each in self._all_combinations_in(point)
            if each not in self.in_passing
        )

    def cannot_pass(self, combination: Combination) -> bool:
        """Whether the combination, or any value or pair in it, is ruled out."""
        pairs = ((one, other) for one in combination for other in combination)
        return not self.ruled_out.isdisjoint([combination, *zip(combination), *pairs])

    def _suspects(self, point: Point) -> list[Combination]:
        """Return a failed program's values and pairs that no passing program had; failing those, such triples."""
        singles, pairs, triples = (
            [each for each in self._table.combinations_in(point, size) if each not in self.in_passing]
            for size in _SIZES
        )
        return singles + pairs or triples

    def _all_combinations_in(self, point: Point) -> list[Combination]:
        return [each for size in _SIZES for each in self._table.combinations_in(point, size)]
