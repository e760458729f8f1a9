"""The sign test's arithmetic: how often a fair coin falls one way."""

import math


def chance_of_at_least(heads: int, tosses: int) -> float:
    ways = sum(math.comb(tosses, count) for count in range(heads, tosses + 1))
    return ways / (1 << tosses)


def quantile(share: float, tosses: int) -> int:
    """The fewest heads such that `share` of all series of tosses have no more."""
    return next(heads for heads in range(tosses + 1) if 1 - chance_of_at_least(heads + 1, tosses) >= share)
