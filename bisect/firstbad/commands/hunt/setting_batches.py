"""Adds the values of sparse factors, many at a time, to programs that have passed without them.

Hundreds of settings have too many pairs to aim at one by one. A crowd takes in as many as leave it an even chance to
pass, which tells the most. So crowds start small, and grow as their members prove harmless.
"""

import math
import random
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Sequence, Set
from itertools import combinations, dropwhile
from typing import NamedTuple, TypeVar

from firstbad.commands.hunt.menu import Choice, Combination, Menu, Point

_UNEXPLAINED = 0.03  # the chance of a failure with no guilty suspect
_ROUNDS = 4
# The chance that a program fails for a sparse value that is new: alone, beside a dense value, or beside two of them.
_UNTRIED = {1: 0.05, 2: 0.002, 3: 0.0002}
_BESIDE_SPARSE = 0.00005
_PRESENCE = 0.75  # not all, since one setting can switch off the code behind another
_EVEN_CHANCE, _SAFE = 0.5, 0.8
_WORTH = {1: 8.0, 2: 1.0, 3: 0.0}
_TIMES_IF_HOT = 4
_MOST_TRIES = 3  # crowds that are built around one combination
_FAILURES_KEPT = 100
_BASES_WEIGHED = 20


Suspect = TypeVar("Suspect", bound=Hashable)


def chances_of_guilt(failures: Sequence[Sequence[Suspect]], prior: Callable[[Suspect], float]) -> dict[Suspect, float]:
    """By belief propagation: a failure weighs on a suspect as far as its other suspects do not explain it."""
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


class _Crowd(NamedTuple):
    promise: float
    aim: list[Combination]
    point: Point


class Crowds:
    """`sought` are the sparse values that are to meet each dense value, the `hot` ones first."""

    def __init__(self, menu: Menu, sought: Set[Choice], hot: Set[Choice], dice: random.Random) -> None:
        self._menu = menu
        self._sought = sought
        self._hot = hot
        self._dice = dice
        self._cleared: set[Combination] = set()
        self._claimed: set[Combination] = set()  # by crowds that have not run yet
        self._failures: deque[tuple[Point, Set[int]]] = deque(maxlen=_FAILURES_KEPT)
        self._tries: Counter[Combination] = Counter()
        self._guilt: dict[Combination, float] = {}

    def passed(self, point: Point) -> None:
        self._cleared.update(self._suspects(point))

    def failed(self, point: Point, named: Set[int]) -> None:
        """Where the error has `named` some of its factors, only those are suspected."""
        self._failures.append((point, named))

    def reconsider(self) -> None:
        self._claimed.clear()
        self._guilt = chances_of_guilt([self._accused(*failure) for failure in self._failures], self._prior)

    def gather(self, bases: Sequence[tuple[Point, float]]) -> Point | None:
        """A crowd on one of these programs, each given with its cost. None if they have nothing new to meet."""
        crowds = []
        for base, cost in self._dice.sample(bases, len(bases)):
            if crowd := self._on(base, cost):
                crowds.append(crowd)
            if len(crowds) == _BASES_WEIGHED:
                break
        if not crowds:
            return None
        _, aim, point = max(crowds)
        self._tries.update(aim)
        self._claimed.update(self._suspects(point))
        return point

    def _on(self, base: Point, cost: float) -> _Crowd | None:
        """The most promising newcomer, then old company for it, then more newcomers."""
        dense = self._menu.dense_in(base)
        fresh = {each: self._uncleared(_meetings([each], dense)) for each in self._menu.sparse_for(base)}
        trust = {each: self._trust_in(fresh[each]) for each in fresh}
        gain = {each: self._gain(each, fresh[each]) for each in fresh}
        new = [each for each in fresh if gain[each]]
        self._dice.shuffle(new)
        new.sort(key=lambda each: (1 - trust[each]) / gain[each])
        new = list(dropwhile(lambda each: not self._menu.variants(_with(base, each)), new))
        if not new:
            return None
        known = [each for each in fresh if all(len(part) == 3 for part in fresh[each])]
        self._dice.shuffle(known)

        point, members, chance = _with(base, new[0]), [new[0]], trust[new[0]]
        floors = [(each, _SAFE * chance) for each in known] + [(each, _EVEN_CHANCE) for each in new[1:]]
        for choice, floor in floors:
            if point[choice[0]] or self._dice.random() > _PRESENCE:
                continue
            neighbours = self._uncleared(_pair(choice, member) for member in members)
            after = chance * trust[choice] * self._trust_in(neighbours)
            if after >= floor and self._menu.variants(larger := _with(point, choice)):
                point, chance = larger, after
                members.append(choice)
        return _Crowd(chance * sum(gain[each] for each in members) / cost, fresh[members[0]], point)

    def _gain(self, choice: Choice, fresh: Sequence[Combination]) -> float:
        if choice not in self._sought or any(self._tries[each] >= _MOST_TRIES for each in fresh):
            return 0
        wanted = (each for each in fresh if each not in self._claimed)
        return sum(_WORTH[len(each)] for each in wanted) * (_TIMES_IF_HOT if choice in self._hot else 1)

    def _accused(self, point: Point, named: Set[int]) -> list[Combination]:
        suspects = self._suspects(point)
        return [each for each in suspects if any(factor in named for factor, _ in each)] or suspects

    def _suspects(self, point: Point) -> list[Combination]:
        members = self._menu.sparse_in(point)
        return self._uncleared([*_meetings(members, self._menu.dense_in(point)), *combinations(members, 2)])

    def _uncleared(self, candidates: Iterable[Combination]) -> list[Combination]:
        return [each for each in candidates if each not in self._cleared]

    def _trust_in(self, fresh: Iterable[Combination]) -> float:
        return math.prod(1 - (self._guilt.get(each) or self._prior(each)) for each in fresh)

    def _prior(self, combination: Combination) -> float:
        is_of_two_sparse = len(combination) == 2 and combination[1][0] in self._menu.sparse
        return _BESIDE_SPARSE if is_of_two_sparse else _UNTRIED[len(combination)]


def _meetings(members: Sequence[Choice], dense: Sequence[Choice]) -> list[Combination]:
    company = [each for size in range(3) for each in combinations(dense, size)]
    return [(member, *each) for member in members for each in company]


def _pair(one: Choice, other: Choice) -> Combination:
    return (one, other) if one < other else (other, one)


def _with(point: Point, choice: Choice) -> Point:
    factor, value = choice
    return *point[:factor], value, *point[factor + 1 :]
