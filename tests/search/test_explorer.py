"""The choice of a hunt's programs, against made-up truths."""

import random
from itertools import combinations

import pytest

from firstbad.commands.hunt.explorer import Explorer
from firstbad.commands.hunt.menu import Menu, Variant

SIZES = [6, 3, 2, 5, 4, 4, 3]


def plain_menu(sizes, sparse=()):
    return Menu([[[Variant()] for _ in range(size)] for size in sizes], sparse)


def explore(menu, passes, seed=0, until=lambda explorer: False, heat=None, share=lambda goals: goals):
    explorer, tried = Explorer(menu, str(seed), heat or {}, set(), share), []
    while not until(explorer) and (batch := explorer.batch(12)):
        tried += batch
        for point in batch:
            explorer.record(point, passes(point))
    return explorer, tried


def has_settled_the_pairs(explorer):
    pairs, covered, ruled_out = explorer.coverage()
    return pairs == covered + ruled_out


def test_pairs_come_first_and_take_few_programs():
    explorer, tried = explore(plain_menu(SIZES), lambda _: True, until=has_settled_the_pairs)
    assert explorer.coverage() == (307, 307, 0)
    assert len(tried) <= 48  # the two largest factors alone take 30


def test_in_the_end_every_triple_is_tried_and_no_program_twice():
    _, tried = explore(plain_menu([3, 3, 2, 2, 2]), lambda _: True)
    assert len({each for point in tried for each in combinations(enumerate(point), 3)}) == 134
    assert len(set(tried)) == len(tried)


@pytest.mark.parametrize("seed", range(5))
def test_it_learns_which_pairs_are_invalid_and_covers_the_rest(seed):
    choices = [(factor, value) for factor, size in enumerate(SIZES) for value in range(1, size)]
    pairs = [pair for pair in combinations(choices, 2) if pair[0][0] != pair[1][0]]
    invalid = set(random.Random(seed).sample(pairs, 8))
    explorer, tried = explore(
        plain_menu(SIZES),
        lambda point: invalid.isdisjoint(combinations(enumerate(point), 2)),
        seed,
        has_settled_the_pairs,
    )
    assert set(explorer.ruled_out()) == invalid
    assert len(tried) <= 144


def test_a_value_that_never_works_is_ruled_out_alone():
    explorer, _ = explore(plain_menu(SIZES), lambda point: point[0] != 4, until=has_settled_the_pairs)
    assert explorer.ruled_out() == [((0, 4),)]


def test_only_allowed_programs_are_tried():
    wheels = frozenset(["wheels"])
    menu = Menu(
        [[[Variant()], [Variant(gives=wheels)]], [[Variant(without=wheels)], [Variant(needs=wheels)], [Variant()]]]
    )
    explorer, tried = explore(menu, lambda _: True)
    assert (sorted(tried), explorer.coverage().pairs) == ([(0, 0), (0, 2), (1, 1), (1, 2)], 4)


def test_each_sparse_value_is_tried_once_the_pairs_are_under_way():
    _, tried = explore(plain_menu([4, 4, 3, 30], sparse=[3]), lambda _: True)
    assert {point[3] for point in tried} == set(range(30))
    assert not any(point[3] for point in tried[:12])


SETTINGS = range(3, 63)


def with_settings():
    return plain_menu([4, 3, 3, *(2 for _ in SETTINGS)], SETTINGS)


def test_each_setting_meets_each_value_and_nearly_each_other_setting_in_few_programs():
    _, tried = explore(with_settings(), lambda _: True)
    crowds = [[factor for factor in SETTINGS if point[factor]] for point in tried]
    met = {(each, dense, point[dense]) for point in tried for each in SETTINGS if point[each] for dense in range(3)}
    assert len(met) == 60 * (4 + 3 + 3)
    assert len({pair for crowd in crowds for pair in combinations(crowd, 2)}) >= 0.95 * 60 * 59 / 2
    assert sum(map(bool, crowds)) <= 30


@pytest.mark.parametrize("seed", [0, *(pytest.param(each, marks=pytest.mark.long) for each in (1, 2))])
def test_crowds_learn_which_settings_clash_and_cover_the_rest(seed):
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
    menu = Menu([[[Variant()], [Variant(gives=wheels)]], [[Variant()], [Variant(needs=wheels)]]], sparse=[1])
    assert sorted(explore(menu, lambda _: True)[1]) == [(0, 0), (1, 0), (1, 1)]
    assert (menu.complete({1: 1}), menu.complete({0: 0}, like=(1, 1))) == ((1, 1), (0, 0))


def test_thousands_of_settings_can_be_completed():
    assert plain_menu([2] * 3000, range(1, 3000)).complete({7: 1}, like=(1,) * 3000) == (1,) * 3000


def test_the_search_ends_around_what_changed():
    (_, cold), (_, hot) = (explore(plain_menu([4] * 5), lambda _: True, heat=heat) for heat in ({}, {(2, 3): 1.0}))
    assert sum(point[2] == 3 for point in hot) > sum(point[2] == 3 for point in cold)


def test_a_seed_decides_the_programs():
    one, again, other = (
        explore(plain_menu(SIZES), lambda _: True, seed, has_settled_the_pairs)[1] for seed in (1, 1, 2)
    )
    assert one == again != other


def test_an_error_that_names_a_setting_spares_programs():
    refused = set(SETTINGS[::6])

    def failures_until_the_rest_have_passed(is_named):
        explorer, left, failures = Explorer(with_settings(), "0", {}, set(), list), set(SETTINGS) - refused, 0
        while left:
            for point in explorer.batch(12):
                members = {factor for factor in SETTINGS if point[factor]}
                guilty = members & refused
                explorer.record(point, not guilty, {min(guilty)} if guilty and is_named else set())
                left, failures = left if guilty else left - members, failures + bool(guilty)
        return failures

    assert failures_until_the_rest_have_passed(True) < failures_until_the_rest_have_passed(False)
