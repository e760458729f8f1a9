"""Factors whose values may be combined only in some ways: a value can need, or shun, traits that earlier ones give."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

Point = tuple[int, ...]  # the value of each factor
Choice = tuple[int, int]  # a factor and its value
Combination = tuple[Choice, ...]  # in the order of the factors
Traits = frozenset[str]


class Variant(NamedTuple):
    needs: Traits = frozenset()
    without: Traits = frozenset()
    gives: Traits = frozenset()

    def fits(self, traits: Traits) -> bool:
        return self.needs <= traits and self.without.isdisjoint(traits)


class Menu:
    """`factors` hold the variants of each value. The first value of a factor is its plainest."""

    def __init__(self, factors: Sequence[Sequence[Sequence[Variant]]], sparse: Iterable[int] = ()) -> None:
        self._factors = factors
        self.sizes = [len(values) for values in factors]
        self.sparse = frozenset(sparse)
        self.dense = [factor for factor, size in enumerate(self.sizes) if size > 1 and factor not in self.sparse]

    def variants(self, point: Point) -> list[int] | None:
        """Which variant of each value applies. None for a point that is not allowed."""
        traits: Traits = frozenset()
        chosen = []
        for factor, value in enumerate(point):
            if (variant := self._fitting(factor, value, traits)) is None:
                return None
            chosen.append(variant)
            traits |= self._factors[factor][value][variant].gives
        return chosen

    def complete(self, fixed: Mapping[int, int], like: Point | None = None) -> Point | None:
        """An allowed point with these values. Its others are those of `like` where they can be, else the plainest."""
        dead_ends: set[tuple[int, Traits]] = set()

        def rest(factor: int, traits: Traits) -> Point | None:
            if factor == len(self.sizes):
                return ()
            if (factor, traits) in dead_ends:
                return None
            free = dict.fromkeys([like[factor] if like else 0, *range(self.sizes[factor])])
            for value in [fixed[factor]] if factor in fixed else free:
                variant = self._fitting(factor, value, traits)
                if variant is not None:
                    tail = rest(factor + 1, traits | self._factors[factor][value][variant].gives)
                    if tail is not None:
                        return value, *tail
            dead_ends.add((factor, traits))
            return None

        return rest(0, frozenset())

    def combinations_in(self, point: Point, size: int) -> Iterable[Combination]:
        """A sparse factor's value stands only alone, and its plainest is no choice at all."""
        dense = [(factor, point[factor]) for factor in self.dense]
        if size > 1:
            return combinations(dense, size)
        return [(choice,) for choice in (*dense, *((each, point[each]) for each in self.sparse if point[each]))]

    def _fitting(self, factor: int, value: int, traits: Traits) -> int | None:
        variants = self._factors[factor][value]
        return next((index for index in reversed(range(len(variants))) if variants[index].fits(traits)), None)
