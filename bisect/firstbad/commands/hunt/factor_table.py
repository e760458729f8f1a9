"""The factors of a space as numbers, and which of their values can go together.

A value can give traits to a program, and can require or exclude traits that the values of earlier factors give. A
sparse factor is an extra setting that most programs leave at its default. The others are called dense.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

Point = tuple[int, ...]  # one program: the index of the value of each factor
Choice = tuple[int, int]  # a factor and its value
Combination = tuple[Choice, ...]  # in the order of the factors
Traits = frozenset[str]


class Variant(NamedTuple):
    """One way to write a value: the traits that it requires, those that it excludes, and those that it gives."""

    needs: Traits = frozenset()
    without: Traits = frozenset()
    gives: Traits = frozenset()

    def fits(self, traits: Traits) -> bool:
        """Whether this variant can be used in a program that has these traits."""
        return self.needs <= traits and self.without.isdisjoint(traits)


class FactorTable:
    """Says which points are allowed. `factors` holds each value's variants; a factor's first value is its default."""

    def __init__(self, factors: Sequence[Sequence[Sequence[Variant]]], sparse: Iterable[int] = ()) -> None:
        self._factors = factors
        self.sizes = [len(values) for values in factors]
        self.sparse = frozenset(sparse)
        self.dense = [factor for factor, size in enumerate(self.sizes) if size > 1 and factor not in self.sparse]
        self.sparse_choices = [
            (factor, value) for factor in sorted(self.sparse) for value in range(1, self.sizes[factor])
        ]
        self._independent = {factor for factor in self.sparse if _is_independent(factors[factor])}

    def variants(self, point: Point) -> list[int] | None:
        """Return the index of the variant that applies for each value of a point, or None if it is not allowed."""
        traits: Traits = frozenset()
        chosen = []
        for factor, value in enumerate(point):
            if (variant := self._fitting_variant(factor, value, traits)) is None:
                return None
            chosen.append(variant)
            traits |= self._factors[factor][value][variant].gives
        return chosen

    def complete(self, fixed: Mapping[int, int], like: Point | None = None) -> Point | None:
        """Return an allowed point with the `fixed` values, if any. The rest come from `like`, or else are defaults."""
        unsolvable: set[tuple[int, Traits]] = set()
        searched = [factor for factor in range(len(self.sizes)) if factor in fixed or factor not in self._independent]

        def values_to_try(factor: int) -> Iterable[int]:
            if factor in fixed:
                return [fixed[factor]]
            return dict.fromkeys([like[factor] if like else 0, *range(self.sizes[factor])])

        def search_from(step: int, traits: Traits) -> dict[int, int] | None:
            if step == len(searched):
                return {}
            if (step, traits) in unsolvable:
                return None
            factor = searched[step]
            for value in values_to_try(factor):
                variant = self._fitting_variant(factor, value, traits)
                if variant is not None:
                    tail = search_from(step + 1, traits | self._factors[factor][value][variant].gives)
                    if tail is not None:
                        return {factor: value, **tail}
            unsolvable.add((step, traits))
            return None

        if (found := search_from(0, frozenset())) is None:
            return None
        with_defaults = tuple(found.get(factor, 0) for factor in range(len(self.sizes)))
        copied = {factor: like[factor] for factor in self._independent if like and like[factor] and factor not in fixed}
        found |= dict(self._allowed_choices(with_defaults, copied.items()))
        return tuple(found.get(factor, 0) for factor in range(len(self.sizes)))

    def dense_values(self, point: Point) -> list[Choice]:
        """Return a point's values for the factors that are neither extra settings nor limited to one value."""
        return [(factor, point[factor]) for factor in self.dense]

    def settings_in(self, point: Point) -> list[Choice]:
        """Return the extra settings that a point changes from their defaults."""
        return [(factor, value) for factor, value in enumerate(point) if value and factor in self.sparse]

    def settings_allowed_in(self, point: Point) -> list[Choice]:
        """Return the values of extra settings that could be added to a point."""
        return self._allowed_choices(point, self.sparse_choices)

    def combinations_in(self, point: Point, size: int) -> Iterable[Combination]:
        return combinations(self.dense_values(point), size)

    def _allowed_choices(self, point: Point, choices: Iterable[Choice]) -> list[Choice]:
        """Keep the choices that are compatible with the values that `point` has for the factors before them."""
        before: list[Traits] = [frozenset()]
        for values, value, variant in zip(self._factors, point, self.variants(point) or (), strict=True):
            before.append(before[-1] | values[value][variant].gives)
        return [
            (factor, value)
            for factor, value in choices
            if self._fitting_variant(factor, value, before[factor]) is not None
        ]

    def _fitting_variant(self, factor: int, value: int, traits: Traits) -> int | None:
        """Return the index of the last variant of a value that fits these traits, or None."""
        variants = self._factors[factor][value]
        return next((index for index in reversed(range(len(variants))) if variants[index].fits(traits)), None)


def _is_independent(values: Sequence[Sequence[Variant]]) -> bool:
    """Whether a factor's default always fits and no value gives a trait, so that a search can skip the factor."""
    return Variant() in values[0] and not any(variant.gives for variants in values for variant in variants)
