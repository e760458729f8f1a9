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
        self.sparse_choices = [
            (factor, value) for factor in sorted(self.sparse) for value in range(1, self.sizes[factor])
        ]
        self._idle = {factor for factor in self.sparse if _is_idle(factors[factor])}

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
        searched = [factor for factor in range(len(self.sizes)) if factor in fixed or factor not in self._idle]

        def options(factor: int) -> Iterable[int]:
            if factor in fixed:
                return [fixed[factor]]
            return dict.fromkeys([like[factor] if like else 0, *range(self.sizes[factor])])

        def rest(step: int, traits: Traits) -> dict[int, int] | None:
            if step == len(searched):
                return {}
            if (step, traits) in dead_ends:
                return None
            factor = searched[step]
            for value in options(factor):
                variant = self._fitting(factor, value, traits)
                if variant is not None:
                    tail = rest(step + 1, traits | self._factors[factor][value][variant].gives)
                    if tail is not None:
                        return {factor: value, **tail}
            dead_ends.add((step, traits))
            return None

        if (found := rest(0, frozenset())) is None:
            return None
        plain = tuple(found.get(factor, 0) for factor in range(len(self.sizes)))
        liked = {factor: like[factor] for factor in self._idle if like and like[factor] and factor not in fixed}
        found |= dict(self._fit_at(plain, liked.items()))
        return tuple(found.get(factor, 0) for factor in range(len(self.sizes)))

    def dense_in(self, point: Point) -> list[Choice]:
        return [(factor, point[factor]) for factor in self.dense]

    def sparse_in(self, point: Point) -> list[Choice]:
        """A sparse factor's plainest value is no choice at all."""
        return [(factor, value) for factor, value in enumerate(point) if value and factor in self.sparse]

    def sparse_for(self, point: Point) -> list[Choice]:
        return self._fit_at(point, self.sparse_choices)

    def combinations_in(self, point: Point, size: int) -> Iterable[Combination]:
        return combinations(self.dense_in(point), size)

    def _fit_at(self, point: Point, choices: Iterable[Choice]) -> list[Choice]:
        """Those that the earlier values of an allowed point admit."""
        before: list[Traits] = [frozenset()]
        for values, value, variant in zip(self._factors, point, self.variants(point) or (), strict=True):
            before.append(before[-1] | values[value][variant].gives)
        return [
            (factor, value) for factor, value in choices if self._fitting(factor, value, before[factor]) is not None
        ]

    def _fitting(self, factor: int, value: int, traits: Traits) -> int | None:
        variants = self._factors[factor][value]
        return next((index for index in reversed(range(len(variants))) if variants[index].fits(traits)), None)


def _is_idle(values: Sequence[Sequence[Variant]]) -> bool:
    """Whether no other factor's choice can depend on it. Such factors may be many, and need no search."""
    return Variant() in values[0] and not any(variant.gives for variants in values for variant in variants)
