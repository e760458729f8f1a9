import random
from itertools import combinations, product

import pytest

from firstbad.commands.matrix.covering import pairwise


def grid(*sizes):
    return {f"axis{axis}": [str(value) for value in range(size)] for axis, size in enumerate(sizes)}


def pairs(cells):
    return {pair for cell in cells for pair in combinations(cell.items(), 2)}


def anything(cell):
    return True


@pytest.mark.parametrize(("sizes", "most"), [((3,) * 4, 11), ((2,) * 10, 10), ((10, 4, 3, 2), 42)])
def test_the_set_is_small(sizes, most):
    cells = pairwise(grid(*sizes), anything)
    assert len(pairs(cells)) == sum(a * b for a, b in combinations(sizes, 2))
    assert len(cells) <= most


def test_every_possible_pair_is_covered_by_possible_cells():
    for seed in range(60):
        rng = random.Random(seed)
        axes = grid(*(rng.randint(1, 4) for _ in range(rng.randint(2, 5))))
        share = rng.choice([0.05, 0.3, 0.9])
        whole = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
        allowed = [cell for cell in whole if rng.random() < share]
        cells = pairwise(axes, allowed.__contains__)
        assert all(cell in allowed for cell in cells)
        assert pairs(cells) == pairs(allowed)


def test_a_huge_product_is_not_enumerated_and_no_cell_is_asked_about_twice():
    asked = []

    def possible(cell):
        asked.append(tuple(cell.values()))
        return cell["axis0"] == cell["axis1"]

    cells = pairwise(grid(*[4] * 12), possible)
    assert len(pairs(cells)) == 66 * 16 - 12
    assert len(cells) < 50
    assert len(set(asked)) == len(asked) < 10_000


def test_the_same_axes_give_the_same_cells():
    assert pairwise(grid(4, 3, 3, 2), anything) == pairwise(grid(4, 3, 3, 2), anything)


def test_fewer_than_two_axes():
    assert pairwise({"a": ["1", "2", "3"]}, lambda cell: cell["a"] != "2") == [{"a": "1"}, {"a": "3"}]
    assert pairwise({}, anything) == [{}]
    assert pairwise(grid(2, 0, 2), anything) == []
