from corpus import load, score


def test_real_failures_are_never_merged_and_seldom_split():
    one_bug, splits, two_bugs, merges = score(load())
    assert min(one_bug, two_bugs) >= 150
    assert merges == 0
    assert splits <= one_bug / 10
