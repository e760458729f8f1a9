"""Who is behind some failures, where each has many suspects and any guilty one is enough to cause it."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

Suspect = TypeVar("Suspect", bound=Hashable)

_UNEXPLAINED = 0.03  # the chance of a failure with no guilty suspect
_ROUNDS = 4


def chances_of_guilt(failures: Sequence[Sequence[Suspect]], prior: Callable[[Suspect], float]) -> dict[Suspect, float]:
    """By belief propagation: a failure weighs on a suspect as far as its other suspects do not explain it."""
    odds = {each: prior(each) / (1 - prior(each)) for suspects in failures for each in suspects}
    weights = [dict.fromkeys(suspects, 1.0) for suspects in failures]
    for _ in range(_ROUNDS):
        for weight in weights:
            odds_without = {each: odds[each] / weight[each] for each in weight}
            chance_of_no_cause = (1 - _UNEXPLAINED) / math.prod(1 + each for each in odds_without.values())
            for suspect, own in odds_without.items():
                weight[suspect] = 1 / (1 - chance_of_no_cause * (1 + own))
                odds[suspect] = own * weight[suspect]
    return {suspect: each / (1 + each) for suspect, each in odds.items()}
