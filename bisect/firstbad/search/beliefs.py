"""How likely a bug is to need each piece of a script, from the removals that were tried."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Generic, NamedTuple, TypeVar

K = TypeVar("K", bound=Hashable)

_WEIGHT_OF_A_PRIOR = 6  # in pieces
_SUSPICION = 4  # times as likely, for a piece that a removal's new error names
_SUREST = 0.97  # short of a run


class Sort(NamedTuple):
    """Pieces that are alike. What becomes of some changes what is expected of the rest."""

    name: str
    prior: float


class Beliefs(Generic[K]):
    """A removal fails if it takes any piece that is needed."""

    def __init__(self) -> None:
        self._failed: list[frozenset[K]] = []
        self._in_doubt: list[frozenset[K]] = []  # they broke the script, or blame is only inferred from them
        self._stale: list[frozenset[K]] = []  # of those, the ones since which the script has changed
        self._suspects: set[K] = set()
        self._gone: Counter[Sort] = Counter()

    def succeeded(self, sorts: Iterable[Sort]) -> None:
        self._gone.update(sorts)
        self._stale = list(self._in_doubt)

    def failed(self, pieces: Iterable[K], suspects: Iterable[K] = (), *, in_doubt: bool = False) -> None:
        self._failed.append(group := frozenset(pieces))
        self._in_doubt += [group] if in_doubt or len(group) > 1 else []
        self._suspects.update(suspects)

    def reconsider(self) -> bool:
        """Forget the failures that may no longer hold, if there are any. Their pieces stay under suspicion."""
        stale, self._stale = self._stale, []
        self._failed = [group for group in self._failed if group not in stale]
        self._in_doubt = [group for group in self._in_doubt if group not in stale]
        self._suspects.update(*stale)
        return bool(stale)

    def failures(self, present: Iterable[K]) -> list[frozenset[K]]:
        """Each holds a needed piece. Those that have gone since were not to blame."""
        pieces = frozenset(present)
        return sorted(filter(None, (group & pieces for group in self._failed)), key=len)

    def chances(self, sorts: Mapping[K, Sort]) -> dict[K, float]:
        """Of the pieces that are present, and not yet known to be needed."""
        failures = self.failures(sorts)
        needed = {piece for group in failures if len(group) == 1 for piece in group}
        stayed = Counter(sorts[piece] for piece in needed)
        chances = {}
        for piece, sort in sorts.items():
            if piece not in needed:
                seen = _WEIGHT_OF_A_PRIOR + stayed[sort] + self._gone[sort]
                chance = (sort.prior * _WEIGHT_OF_A_PRIOR + stayed[sort]) / seen
                chances[piece] = min(chance * (_SUSPICION if piece in self._suspects else 1), _SUREST)
        for group in failures:
            if group.isdisjoint(needed):
                of_failing = 1 - math.prod(1 - chances[piece] for piece in sorted(group, key=str))
                chances |= {piece: min(chances[piece] / of_failing, _SUREST) for piece in group}
        return chances
