import random

import pytest

from firstbad.search.reduce import reduce


def reduce_and_count(size, test):
    asked = []

    def recorded(subset):
        assert subset not in asked
        assert 0 < len(subset) < size
        asked.append(subset)
        return test(subset)

    return reduce(range(size), recorded), len(asked)


def tied(groups, culprits):
    def test(subset):
        if any(subset & group and not group <= subset for group in groups):
            return None
        return culprits <= subset

    return test


@pytest.mark.parametrize("culprit", range(0, 64, 7))
def test_one_culprit_costs_a_binary_search(culprit):
    found, tests = reduce_and_count(64, tied([], {culprit}))
    assert found == [culprit]
    assert tests <= 7


def test_changes_that_fail_only_together_are_all_kept_in_order():
    found, tests = reduce_and_count(64, tied([], {50, 3, 21}))
    assert found == [3, 21, 50]
    assert tests <= 24


def test_a_culprit_keeps_what_it_needs_to_resolve():
    assert reduce_and_count(40, tied([{2, 17, 33}], {17}))[0] == [2, 17, 33]


@pytest.mark.parametrize("groups", [[{1, 30}], [{1, 5, 30}], [{1, 30}, {2, 29}, {3, 28}], [{0, 9, 20, 31}]])
def test_bystanders_that_resolve_only_together_are_dropped(groups):
    assert reduce_and_count(32, tied(groups, {15}))[0] == [15]


def test_nothing_to_reduce():
    assert reduce([], pytest.fail) == []
    assert reduce(["a", "a"], pytest.fail) == ["a"]


def test_the_whole_is_kept_when_no_part_can_be_judged():
    assert reduce_and_count(6, lambda subset: None)[0] == list(range(6))


def test_the_answer_is_one_minimal_whatever_the_test_says():
    for seed in range(300):
        size = 2 + seed % 12

        def test(subset, seed=seed, size=size):
            if len(subset) in (0, size):
                return bool(subset)
            return random.Random(f"{seed}{sorted(subset)}").choice([True, False, False, None])

        found = frozenset(reduce_and_count(size, test)[0])
        assert test(found)
        assert not any(test(found - {change}) for change in found)
