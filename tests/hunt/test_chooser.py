"""The choice of a hunt's programs, with a function in place of the runs."""

import random
from itertools import combinations

import pytest

from firstbad.commands.hunt.chooser import ProgramChooser
from firstbad.commands.hunt.factor_table import FactorTable, Variant
from firstbad.commands.hunt.finding import Pairs

SIZES = [6, 3, 2, 5, 4, 4, 3]


def plain_table(sizes, sparse=()):
    return FactorTable([[[Variant()] for _ in range(size)] for size in sizes], sparse)


def explore(table, passes, seed=0, until=lambda chooser: False, relevance=None, share=lambda goals: goals):
    chooser, tried = ProgramChooser(table, str(seed), relevance or {}, set(), share), []
    while not until(chooser) and (batch := chooser.batch(12)):
        tried += batch
        for point in batch:
            chooser.record(point, passes(point))
    return chooser, tried


def has_settled_the_pairs(chooser):
    pairs = chooser.coverage()
    return pairs.total == pairs.covered + pairs.ruled_out


def test_pairs_come_first_and_take_few_programs():
    chooser, tried = explore(plain_table(SIZES), lambda _: True, until=has_settled_the_pairs)
    assert chooser.coverage() == Pairs(total=307, covered=307, ruled_out=0)
    assert len(tried) <= 48  # the two largest factors alone take 30


def test_in_the_end_every_triple_is_tried_and_no_program_twice():
    _, tried = explore(plain_table([3, 3, 2, 2, 2]), lambda _: True)
    assert len({each for point in tried for each in combinations(enumerate(point), 3)}) == 134
    assert len(set(tried)) == len(tried)


@pytest.mark.parametrize("seed", range(5))
def test_it_learns_which_pairs_are_invalid_and_covers_the_rest(seed):
    choices = [(factor, value) for factor, size in enumerate(SIZES) for value in range(1, size)]
    pairs = [pair for pair in combinations(choices, 2) if pair[0][0] != pair[1][0]]
    invalid = set(random.Random(seed).sample(pairs, 8))
    chooser, tried = explore(
        plain_table(SIZES),
        lambda point: invalid.isdisjoint(combinations(enumerate(point), 2)),
        seed,
        has_settled_the_pairs,
    )
    assert set(chooser.ruled_out()) == invalid
    assert len(tried) <= 144


def test_a_value_that_never_works_is_ruled_out_alone():
    chooser, _ = explore(plain_table(SIZES), lambda point: point[0] != 4, until=has_settled_the_pairs)
    assert chooser.ruled_out() == [((0, 4),)]


def test_only_allowed_programs_are_tried():
    wheels = frozenset(["wheels"])
    table = FactorTable(
        [[[Variant()], [Variant(gives=wheels)]], [[Variant(without=wheels)], [Variant(needs=wheels)], [Variant()]]]
    )
    chooser, tried = explore(table, lambda _: True)
    assert (sorted(tried), chooser.coverage().total) == ([(0, 0), (0, 2), (1, 1), (1, 2)], 4)


def test_each_sparse_value_is_tried_once_the_pairs_are_under_way():
    _, tried = explore(plain_table([4, 4, 3, 30], sparse=[3]), lambda _: True)
    assert {point[3] for point in tried} == set(range(30))
    assert not any(point[3] for point in tried[:12])


SETTINGS = range(3, 63)


def with_settings():
    return plain_table([4, 3, 3, *(2 for _ in SETTINGS)], SETTINGS)


def test_each_setting_meets_each_value_and_nearly_each_other_setting_in_few_programs():
    _, tried = explore(with_settings(), lambda _: True)
    batches = [[factor for factor in SETTINGS if point[factor]] for point in tried]
    met = {(each, dense, point[dense]) for point in tried for each in SETTINGS if point[each] for dense in range(3)}
    assert len(met) == 60 * (4 + 3 + 3)
    assert len({pair for batch in batches for pair in combinations(batch, 2)}) >= 0.95 * 60 * 59 / 2
    assert sum(map(bool, batches)) <= 30


@pytest.mark.parametrize("seed", [0, *(pytest.param(each, marks=pytest.mark.long) for each in (1, 2))])
def test_setting_batches_learn_which_settings_clash_and_cover_the_rest(seed):
    def passes(point):
        never, beside_a_value, together = point[5] or point[6], point[7] and point[0] == 2, point[8] and point[9]
        beside_two = point[10] and point[:2] == (1, 1)
        return not (never or beside_a_value or together or beside_two)

    _, tried = explore(with_settings(), passes, seed)
    passed = list(filter(passes, tried))
    met = {(each, dense, point[dense]) for point in passed for each in SETTINGS if point[each] for dense in range(3)}
    assert len(met) >= 58 * 10 - 1 - 5
    assert len(tried) - len(passed) <= 40


def test_a_setting_is_tried_only_where_it_fits():
    wheels = frozenset(["wheels"])
    table = FactorTable([[[Variant()], [Variant(gives=wheels)]], [[Variant()], [Variant(needs=wheels)]]], sparse=[1])
    assert sorted(explore(table, lambda _: True)[1]) == [(0, 0), (1, 0), (1, 1)]
    assert (table.complete({1: 1}), table.complete({0: 0}, like=(1, 1))) == ((1, 1), (0, 0))


def test_thousands_of_settings_can_be_completed():
    assert plain_table([2] * 3000, range(1, 3000)).complete({7: 1}, like=(1,) * 3000) == (1,) * 3000


def test_the_search_ends_around_what_changed():
    (_, unguided), (_, guided) = (
        explore(plain_table([4] * 5), lambda _: True, relevance=relevance) for relevance in ({}, {(2, 3): 1.0})
    )
    assert sum(point[2] == 3 for point in guided) > sum(point[2] == 3 for point in unguided)


def test_a_seed_decides_the_programs():
    one, again, other = (
        explore(plain_table(SIZES), lambda _: True, seed, has_settled_the_pairs)[1] for seed in (1, 1, 2)
    )
    assert one == again != other


def test_an_error_that_names_a_setting_spares_programs():
    refused = set(SETTINGS[::6])

    def failures_until_the_rest_have_passed(is_named):
        chooser, left, failures = ProgramChooser(with_settings(), "0", {}, set(), list), set(SETTINGS) - refused, 0
        while left:
            for point in chooser.batch(12):
                members = {factor for factor in SETTINGS if point[factor]}
                failing = members & refused
                chooser.record(point, not failing, {min(failing)} if failing and is_named else set())
                left, failures = left if failing else left - members, failures + bool(failing)
        return failures

    assert failures_until_the_rest_have_passed(True) < failures_until_the_rest_have_passed(False)
