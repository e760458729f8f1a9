import math
import random
from itertools import product
from typing import NamedTuple

import pytest

from firstbad.commands.matrix import factors
from firstbad.commands.matrix.covering import pairwise
from firstbad.commands.matrix.factors import next_cells
from firstbad.commands.matrix.sentences import describe_explanation

AXES = {
    "ray": ["2.4.0", "2.5.0", "2.6.3", "2.7.2", "2.10.0"],
    "torch": ["absent", "1.12.1"],
    "python": ["3.8", "3.9", "3.10"],
}


def full(axes, fails):
    return {cell: fails(*cell) for cell in product(*axes.values())}


def explore(axes, fails, possible=lambda *cell: True):
    cells = [tuple(cell.values()) for cell in pairwise(axes, lambda cell: possible(*cell.values()))]
    results, tried = {}, set()
    while cells:
        assert tried.isdisjoint(cells)
        tried.update(cells)
        results |= {cell: fails(*cell) for cell in cells if possible(*cell)}
        cells = next_cells(axes, results, tried)
    return results, tried


def plant(seed, count, most):
    """Random axes, and a condition that depends on each of up to `most` of them."""
    rng = random.Random(seed)
    axes = {f"axis{axis}": list("abcd"[: rng.randint(3, 4)]) for axis in range(count)}
    chosen = sorted(rng.sample(range(count), rng.randint(1, most)))
    sides = {axis: rng.sample(axes[f"axis{axis}"], rng.randint(1, 2)) for axis in chosen}
    combine = rng.choice([all, any, lambda hits: sum(hits) % 2 == 1])
    names = [f"axis{axis}" for axis in chosen]
    return axes, names, lambda *cell: combine(cell[axis] in side for axis, side in sides.items())


class Explanation(NamedTuple):
    factors: list
    irrelevant: list
    sentence: str


def explain(axes, results):
    found = factors.explain(axes, results)
    sentence = describe_explanation(found, axes).removeprefix("The script ").removesuffix(".")
    return Explanation(found.factors, [each.name for each in found.other_axes if each.irrelevant], sentence)


def masked_encoder(ray, torch, python):
    return ray in AXES["ray"][1:4] and torch == "absent"


def test_a_conjunction():
    assert explain(AXES, full(AXES, masked_encoder)) == Explanation(
        ["ray", "torch"],
        ["python"],
        "fails when ray is 2.5.0 to 2.7.2 and torch is absent; Python does not matter",
    )


@pytest.mark.parametrize(
    ("fails", "sentence"),
    [
        (
            lambda ray, torch, python: ray in ("2.4.0", "2.5.0", "2.10.0"),
            "fails when ray is 2.4.0, 2.5.0 or 2.10.0; torch and Python do not matter",
        ),
        (
            lambda ray, torch, python: ray == "2.4.0" or python == "3.10",
            "fails when ray is 2.4.0, or when Python is 3.10; torch does not matter",
        ),
        (lambda *cell: True, "fails in all 30 cells judged; ray, torch and Python do not matter"),
        (lambda *cell: False, "does not fail in any of the 30 cells judged"),
    ],
)
def test_sentences(fails, sentence):
    assert explain(AXES, full(AXES, fails)).sentence == sentence


def test_nothing_judged():
    assert explain(AXES, {}) == Explanation([], [], "No cell could be judged")
    assert next_cells(AXES, {}, set()) == []


@pytest.mark.parametrize("middle", [{}, {("2",): False}])
def test_a_range_never_spans_a_version_not_seen_to_fail(middle):
    results = {("1",): True, ("3",): True, ("4",): True, ("5",): False, **middle}
    assert explain({"env.LEVEL": list("13452")}, results).sentence == "fails when LEVEL is 1, 3 or 4"


def test_confounded_axes_are_not_factors():
    results = {("2.4.0", "1.12.1", "3.8"): False, ("2.5.0", "absent", "3.8"): True}
    assert explain(AXES, results) == Explanation(
        [],
        [],
        "fails when ray is 2.5.0 and torch is absent; the cells that were run do not separate ray and torch; "
        "Python was not varied",
    )


def test_an_axis_varied_only_among_passing_cells_is_not_cleared():
    results = {
        ("2.4.0", "absent", "3.8"): False,
        ("2.4.0", "absent", "3.9"): False,
        ("2.5.0", "absent", "3.8"): True,
    }
    explanation = explain(AXES, results)
    assert (explanation.factors, explanation.irrelevant) == (["ray"], [])
    assert "Python was not varied on its own" in explanation.sentence


def test_an_axis_is_cleared_only_for_the_values_seen_to_fail():
    results = full(AXES, masked_encoder)
    results = {cell: failed for cell, failed in results.items() if not (failed and cell[2] == "3.10")}
    assert explain(AXES, results).sentence.endswith("; Python does not matter among 3.8 and 3.9")


def test_a_full_product_gives_exactly_the_planted_axes():
    for seed in range(100):
        axes, planted, fails = plant(seed, count=4, most=4)
        results = full(axes, fails)
        explanation = explain(axes, results)
        assert explanation.factors == planted
        assert explanation.irrelevant == [name for name in axes if name not in planted]
        assert next_cells(axes, results, set(results)) == []


def test_a_covering_set_and_a_few_more_cells_say_what_the_full_product_does():
    for seed in range(60):
        axes, planted, fails = plant(seed, count=6, most=2)
        results, tried = explore(axes, fails)
        assert explain(axes, results).factors == planted
        assert explain(axes, results) == explain(axes, full(axes, fails))
        assert len(tried) < math.prod(map(len, axes.values())) / 15


def test_axes_that_can_only_move_together_end_the_search_unseparated():
    axes = {name: list("abc") for name in "uvwxyz"}
    results, tried = explore(axes, lambda u, *rest: u == "b", possible=lambda u, v, *rest: u == v)
    explanation = explain(axes, results)
    assert explanation.factors == []
    assert "do not separate u and v" in explanation.sentence
    assert len(tried) < 80


def test_ten_thousand_patternless_cells_give_a_short_sentence():
    rng = random.Random(0)
    axes = {name: list("abcdefghij") for name in "wxyz"}
    explanation = explain(axes, full(axes, lambda *cell: rng.random() < 0.5))
    assert explanation.factors == list(axes)
    assert explanation.sentence.endswith("other cells")
    assert len(explanation.sentence) < 500
