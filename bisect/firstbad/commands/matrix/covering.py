"""Pairwise covering sets: a few cells in which every two values of different axes meet.

Cells are added greedily. Each starts from a pair not yet covered and takes, on the other axes, the values
that cover most further pairs. If that cell is impossible, the pair is tried in cells known to be possible
and then in its other completions: all of them where they are few, a fixed sample where they are many. So in
a huge product, a pair that only a tiny share of its cells allow can be missed.
"""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations, product

from firstbad.commands.matrix.factors import Point

Value = tuple[int, str]  # an axis, by position, and its value
Pair = tuple[Value, ...]

GREEDY_TRIES = 12
MAX_COMPLETIONS = 500


def pairwise(axes: Mapping[str, Sequence[str]], possible: Callable[[dict[str, str]], bool]) -> list[dict[str, str]]:
    """Return possible cells that cover every pair of values found in a possible cell.

    The answer depends only on the arguments. `possible` is called with complete cells, at most once for each.
    """
    values = [list(dict.fromkeys(axis)) for axis in axes.values()]
    if not all(values):
        return []

    def named(cell: Point) -> dict[str, str]:
        return dict(zip(axes, cell, strict=True))

    cells = _Cover(values, cache(lambda cell: possible(named(cell)))).build()
    cells.sort(key=lambda cell: [axis.index(value) for axis, value in zip(values, cell, strict=True)])
    return [named(cell) for cell in cells]


class _Cover:
    """Builds a covering set, one cell at a time."""

    def __init__(self, values: list[list[str]], possible: Callable[[Point], bool]) -> None:
        self.values = values
        self.possible = possible
        self.random = random.Random(0)
        self.cells: list[Point] = []
        choices = [[(axis, value) for value in options] for axis, options in enumerate(values)]
        # A dict, since the order of a set of strings differs from one process to the next.
        self.uncovered: dict[Pair, None] = {
            pair: None for group in combinations(choices, min(2, len(values))) for pair in product(*group)
        }

    def build(self) -> list[Point]:
        self._cover_pairs(self._candidates)
        # A pair that fitted no cell at first may fit one that was found later.
        while self._cover_pairs(self._chosen_cells_with):
            pass
        return _without_redundant(self.cells)

    def _cover_pairs(self, candidates: Callable[[Pair], Iterator[Point]]) -> bool:
        """For each uncovered pair, add the first of its candidate cells that is possible.

        Return whether any was added.
        """
        count = len(self.cells)
        for pair in list(self.uncovered):
            if pair not in self.uncovered:
                continue
            cell = next(filter(self.possible, candidates(pair)), None)
            if cell is not None:
                self.cells.append(cell)
                for covered in _pairs(cell):
                    self.uncovered.pop(covered, None)
        return len(self.cells) > count

    def _candidates(self, pair: Pair) -> Iterator[Point]:
        """Yield cells that contain `pair`, the most promising first."""
        yield from sorted(
            (self._greedy_cell(pair) for _ in range(GREEDY_TRIES)), key=self._count_new_pairs, reverse=True
        )
        yield from self._chosen_cells_with(pair)
        yield from sorted(self._completions(pair), key=self._count_new_pairs, reverse=True)

    def _greedy_cell(self, pair: Pair) -> Point:
        """Complete `pair` to a cell, taking on each other axis the value that covers the most new pairs."""
        chosen = dict(pair)
        free = [axis for axis in range(len(self.values)) if axis not in chosen]
        for axis in self.random.sample(free, len(free)):
            options = self.random.sample(self.values[axis], len(self.values[axis]))
            gains = [self._count_new_pairs_with((axis, value), chosen) for value in options]
            chosen[axis] = options[gains.index(max(gains))]
        return tuple(value for _, value in sorted(chosen.items()))

    def _chosen_cells_with(self, pair: Pair) -> Iterator[Point]:
        """Return the cells chosen so far, each changed to contain `pair`, those that cover the most new pairs first."""
        fixed = dict(pair)
        cells = [tuple(fixed.get(axis, value) for axis, value in enumerate(cell)) for cell in self.cells]
        return iter(sorted(cells, key=self._count_new_pairs, reverse=True))

    def _completions(self, pair: Pair) -> list[Point]:
        """Return every cell that contains `pair`, or a random sample if there are too many."""
        fixed = dict(pair)
        options = [[fixed[axis]] if axis in fixed else values for axis, values in enumerate(self.values)]
        if math.prod(map(len, options)) <= MAX_COMPLETIONS:
            return list(product(*options))
        return [tuple(map(self.random.choice, options)) for _ in range(MAX_COMPLETIONS)]

    def _count_new_pairs(self, cell: Point) -> int:
        return sum(pair in self.uncovered for pair in _pairs(cell))

    def _count_new_pairs_with(self, choice: Value, chosen: dict[int, str]) -> int:
        return sum(tuple(sorted((choice, other))) in self.uncovered for other in chosen.items())


def _pairs(cell: Point) -> Iterator[Pair]:
    """Return the pairs of values in a cell. With a single axis, its one value counts as a pair."""
    return combinations(enumerate(cell), min(2, len(cell)))


def _without_redundant(cells: list[Point]) -> list[Point]:
    """Drop each cell whose pairs are all covered by other cells."""
    counts = Counter(pair for cell in cells for pair in _pairs(cell))
    kept = []
    for cell in cells:
        if all(counts[pair] > 1 for pair in _pairs(cell)):
            counts.subtract(_pairs(cell))
        else:
            kept.append(cell)
    return kept
