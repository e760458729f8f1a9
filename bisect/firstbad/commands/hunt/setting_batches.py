"""Adds extra settings (the values of sparse factors), many at a time, to programs that passed without them.

Hundreds of settings have too many pairs to try one by one. A program takes as many as leave it an even chance to pass,
since that gives the most information. So batches start small, and grow as their settings prove harmless.
"""

import math
import random
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Sequence, Set
from itertools import combinations, dropwhile
from typing import NamedTuple, TypeVar

from firstbad.commands.hunt.factor_table import Choice, Combination, FactorTable, Point

_UNEXPLAINED = 0.03  # the chance of a failure that none of its suspects caused
_ROUNDS = 4
# The chance that a program fails for a sparse value that is new: alone, beside a dense value, or beside two of them.
_CHANCE_THAT_NEW_FAILS = {1: 0.05, 2: 0.002, 3: 0.0002}
_CHANCE_THAT_TWO_CLASH = 0.00005
_CHANCE_TO_INCLUDE = 0.75  # not 1, since one setting can switch off the code behind another
_EVEN_CHANCE, _SAFE = 0.5, 0.8
_WEIGHTS = {1: 8.0, 2: 1.0, 3: 0.0}
_TIMES_IF_RELEVANT = 4
_MOST_TRIES = 3  # batches that are built around one combination
_FAILURES_KEPT = 100
_BASES_COMPARED = 20


Suspect = TypeVar("Suspect", bound=Hashable)


def _chances_of_causing_failure(
    failures: Sequence[Sequence[Suspect]], prior: Callable[[Suspect], float]
) -> dict[Suspect, float]:
    """Estimate how likely each suspect is to cause failures, given the suspects of each failure that was seen.

    This is belief propagation: a failure counts against a suspect as far as its other suspects do not explain it.
    """
    odds = {each: prior(each) / (1 - prior(each)) for suspects in failures for each in suspects}
    weights = [dict.fromkeys(suspects, 1.0) for suspects in failures]
    for _ in range(_ROUNDS):
        for weight in weights:
            odds_without = {each: odds[each] / weight[each] for each in weight}
            chance_of_no_cause = (1 - _UNEXPLAINED) / math.prod(1 + each for each in odds_without.values())
            for suspect, own in odds_without.items():
                weight[suspect] = 1 / (1 - chance_of_no_cause * (1 + own))
                odds[suspect] = own * weight[suspect]
    return {suspect: each / (1 + each) for suspect, each in odds.items()}


class _Batch(NamedTuple):
    """A program with extra settings, the combinations that it was built to test, and how useful it is to run."""

    score: float
    goals: list[Combination]
    point: Point


class SettingBatches:
    """Builds programs that try each `wanted` setting with each dense value, the `relevant` settings first."""

    def __init__(self, table: FactorTable, wanted: Set[Choice], relevant: Set[Choice], rng: random.Random) -> None:
        self._table = table
        self._wanted = wanted
        self._relevant = relevant
        self._random = rng
        self._in_passing: set[Combination] = set()
        self._claimed: set[Combination] = set()  # covered by batches that have not run yet
        self._failures: deque[tuple[Point, Set[int]]] = deque(maxlen=_FAILURES_KEPT)
        self._tries: Counter[Combination] = Counter()
        self._blame: dict[Combination, float] = {}

    def record_pass(self, point: Point) -> None:
        self._in_passing.update(self._untested_in(point))

    def record_failure(self, point: Point, named: Set[int]) -> None:
        """Record a failed program. If its error `named` some of its factors, only those are suspected."""
        self._failures.append((point, named))

    def update_estimates(self) -> None:
        """Share out the blame for the recorded failures again, before the next programs are chosen."""
        self._claimed.clear()
        suspects = [self._named_suspects(*failure) for failure in self._failures]
        self._blame = _chances_of_causing_failure(suspects, self._prior_failure_chance)

    def best_program(self, bases: Sequence[tuple[Point, float]]) -> Point | None:
        """Add settings to the best of these passing programs, each given with its cost. None if nothing is new."""
        batches = []
        for base, cost in self._random.sample(bases, len(bases)):
            if batch := self._batch_for(base, cost):
                batches.append(batch)
            if len(batches) == _BASES_COMPARED:
                break
        if not batches:
            return None
        _, goals, point = max(batches)
        self._tries.update(goals)
        self._claimed.update(self._untested_in(point))
        return point

    def _batch_for(self, base: Point, cost: float) -> _Batch | None:
        """Add settings to `base`: the most useful untested one, then some known to pass, then more untested ones."""
        dense, allowed = self._table.dense_values(base), self._table.settings_allowed_in(base)
        untested = {each: self._not_yet_passed(_with_dense_values([each], dense)) for each in allowed}
        pass_chance = {each: self._chance_that_all_pass(untested[each]) for each in untested}
        gain = {each: self._coverage_gain(each, untested[each]) for each in untested}
        new = [each for each in untested if gain[each]]
        self._random.shuffle(new)
        new.sort(key=lambda each: (1 - pass_chance[each]) / gain[each])
        new = list(dropwhile(lambda each: not self._table.variants(_with_value(base, each)), new))
        if not new:
            return None
        known = [each for each in untested if all(len(part) == 3 for part in untested[each])]
        self._random.shuffle(known)

        point, settings, chance = _with_value(base, new[0]), [new[0]], pass_chance[new[0]]
        floors = [(each, _SAFE * chance) for each in known] + [(each, _EVEN_CHANCE) for each in new[1:]]
        for choice, floor in floors:
            if point[choice[0]] or self._random.random() > _CHANCE_TO_INCLUDE:
                continue
            neighbours = self._not_yet_passed(_sorted_pair(choice, setting) for setting in settings)
            after = chance * pass_chance[choice] * self._chance_that_all_pass(neighbours)
            if after >= floor and self._table.variants(larger := _with_value(point, choice)):
                point, chance = larger, after
                settings.append(choice)
        return _Batch(chance * sum(gain[each] for each in settings) / cost, untested[settings[0]], point)

    def _coverage_gain(self, choice: Choice, untested: Sequence[Combination]) -> float:
        """Weigh the untested combinations that a setting would cover. It is 0 if unwanted here, or tried too often."""
        if choice not in self._wanted or any(self._tries[each] >= _MOST_TRIES for each in untested):
            return 0
        wanted = (each for each in untested if each not in self._claimed)
        return sum(_WEIGHTS[len(each)] for each in wanted) * (_TIMES_IF_RELEVANT if choice in self._relevant else 1)

    def _named_suspects(self, point: Point, named: Set[int]) -> list[Combination]:
        """Return a failed program's untested combinations that have a factor named in its error, or else all."""
        suspects = self._untested_in(point)
        return [each for each in suspects if any(factor in named for factor, _ in each)] or suspects

    def _untested_in(self, point: Point) -> list[Combination]:
        """Return the combinations with an extra setting that this program has, and no passing program had."""
        settings, dense = self._table.settings_in(point), self._table.dense_values(point)
        return self._not_yet_passed([*_with_dense_values(settings, dense), *combinations(settings, 2)])

    def _not_yet_passed(self, candidates: Iterable[Combination]) -> list[Combination]:
        return [each for each in candidates if each not in self._in_passing]

    def _chance_that_all_pass(self, untested: Iterable[Combination]) -> float:
        return math.prod(1 - (self._blame.get(each) or self._prior_failure_chance(each)) for each in untested)

    def _prior_failure_chance(self, combination: Combination) -> float:
        """Return the assumed chance that a combination fails, before any program with it has run."""
        is_two_settings = len(combination) == 2 and combination[1][0] in self._table.sparse
        return _CHANCE_THAT_TWO_CLASH if is_two_settings else _CHANCE_THAT_NEW_FAILS[len(combination)]


def _with_dense_values(settings: Sequence[Choice], dense: Sequence[Choice]) -> list[Combination]:
    """Combine each setting with none, one and two of the dense values, in every way."""
    dense_groups = [each for size in range(3) for each in combinations(dense, size)]
    return [(setting, *each) for setting in settings for each in dense_groups]


def _sorted_pair(one: Choice, other: Choice) -> Combination:
    return (one, other) if one < other else (other, one)


def _with_value(point: Point, choice: Choice) -> Point:
    factor, value = choice
    return *point[:factor], value, *point[factor + 1 :]
