"""Chooses the next programs of a hunt: every value, every pair, and then triples. From half way through the pairs,
every other program is a crowd of sparse values, and after those one around what changed.

Each program is built around one combination that is still open, and takes in as many others as it can while it is
still likely to pass. One that fails covers nothing, since its first error hides whatever comes after.
"""

import math
import random
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from itertools import chain, combinations, product
from typing import NamedTuple

from firstbad.commands.hunt.invalid_choices import Doubts
from firstbad.commands.hunt.menu import Choice, Combination, Menu, Point
from firstbad.commands.hunt.setting_batches import Crowds

_TRIES = {1: 5, 2: 3, 3: 2}  # programs that are built around a combination of this size before it is ruled out
_WORTH = {1: 8.0, 2: 1.0, 3: 0.03}
_PAIRS_BEFORE_CROWDS = 0.5
_SLOWNESS = 5
_VALUES_WEIGHED = 10
_PASSES_KEPT = 300
_DRAWS_EACH, _MOST_DRAWS = 10, 200  # for each value that bears on the change
_DRAW_TRIES = 50


class Coverage(NamedTuple):
    pairs: int
    covered: int
    ruled_out: int


class Explorer:
    """`heat` says how much a value has to do with what changed. `share` picks this shard's part of a list."""

    def __init__(
        self,
        menu: Menu,
        seed: str,
        heat: Mapping[Choice, float],
        slow: Set[Choice],
        share: Callable[[Sequence[Combination]], Sequence[Combination]],
        is_endless: bool = False,
    ) -> None:
        self.passes: deque[Point] = deque(maxlen=_PASSES_KEPT)
        self._bases: deque[Point] = deque(maxlen=_PASSES_KEPT)  # the passes with no sparse value
        self._menu = menu
        self._random = random.Random(seed)
        self._heat = heat
        self._slow = slow
        self._doubts = Doubts(menu)
        self._tries: Counter[Combination] = Counter()
        self._seen: set[int] = set()
        self._draws_left = math.inf if is_endless else min(_DRAWS_EACH * len(heat), _MOST_DRAWS)
        singles, pairs, triples = (list(self._combinations(size)) for size in (1, 2, 3))
        self._pairs = share([each for each in pairs if menu.complete(dict(each))])
        sought = {choice for (choice,) in share(list(zip(menu.sparse_choices)))}
        self._crowds = Crowds(menu, sought, heat.keys(), self._random)
        # Every shard tries each value, or it would find out pair by pair that one never works.
        self._stages = [self._ordered(each) for each in (singles, self._pairs, share(triples))]
        self._open = {each for stage in self._stages for each in stage}

    def batch(self, size: int) -> list[Point]:
        """Empty once nothing is left. Each is to be recorded before the next batch is asked for."""
        self._review()
        claimed: set[Combination] = set()
        points: list[Point] = []
        stages = [stage for stage in self._stages if stage]
        is_last_stage = not any(self._stages[:-1])
        goals = (goal for stage in stages for goal in stage if goal not in claimed)
        aimed = filter(None, (self._aim_at(goal, claimed) for goal in goals))
        crowds = (
            iter(self._crowd, None) if len(self._stages[1]) <= (1 - _PAIRS_BEFORE_CROWDS) * len(self._pairs) else ()
        )
        others = chain(crowds, iter(self._draw, None) if is_last_stage else ())
        while len(points) < size:
            in_turn = chain(others, aimed) if len(points) % 2 else chain(aimed, others)
            if not (point := next(in_turn, None)):
                break
            points.append(point)
            self._seen.add(hash(point))
            claimed.update(each for length in _WORTH for each in self._menu.combinations_in(point, length))
        return points or (self.batch(size) if stages else [])

    def record(self, point: Point, has_passed: bool, named: Set[int] = frozenset()) -> None:
        """`named` are the factors that its error speaks of."""
        self._seen.add(hash(point))
        is_crowd = bool(self._menu.sparse_in(point))
        self.passes.extend([point] if has_passed else [])
        if is_crowd and has_passed:
            self._crowds.passed(point)
        elif is_crowd:
            self._crowds.failed(point, named & self._menu.sparse)
        elif has_passed:
            self._bases.append(point)
            self._doubts.passed(point)
        else:
            self._doubts.failed(point)

    def coverage(self) -> Coverage:
        covered = sum(pair in self._doubts.cleared for pair in self._pairs)
        return Coverage(len(self._pairs), covered, sum(map(self._doubts.is_hopeless, self._pairs)))

    def ruled_out(self) -> list[Combination]:
        """The smallest ones."""
        known = self._doubts.ruled_out
        return sorted(each for each in known if len(each) == 1 or (len(each) == 2 and known.isdisjoint(zip(each))))

    def _combinations(self, size: int) -> Iterator[Combination]:
        choices = [[(factor, value) for value in range(self._menu.sizes[factor])] for factor in self._menu.dense]
        return (each for group in combinations(choices, size) for each in product(*group))

    def _ordered(self, goals: Sequence[Combination]) -> list[Combination]:
        shuffled = self._random.sample(goals, len(goals))
        return sorted(shuffled, key=lambda goal: -sum(self._heat.get(choice, 0) for choice in goal))

    def _review(self) -> None:
        doubts = self._doubts
        spent = (goal for goal, tries in self._tries.items() if tries >= _TRIES[len(goal)])
        doubts.ruled_out.update(goal for goal in spent if goal not in doubts.cleared and goal in self._open)
        doubts.reconsider()
        self._crowds.reconsider()
        self._open -= doubts.cleared
        for stage in self._stages:
            stage[:] = [goal for goal in stage if goal in self._open and not doubts.is_hopeless(goal)]
            stage.sort(key=lambda goal: self._tries.get(goal, 0))

    def _crowd(self) -> Point | None:
        bases = [(base, self._cost(base)) for base in self._bases]
        return next(
            (point for point in iter(lambda: self._crowds.gather(bases), None) if hash(point) not in self._seen), None
        )

    def _cost(self, point: Point) -> float:
        return float(_SLOWNESS ** sum(point[factor] == value for factor, value in self._slow))

    def _aim_at(self, goal: Combination, claimed: Set[Combination]) -> Point | None:
        """The first try is bold, the second is the plainest program, and any further one is wary."""
        earlier, fixed = self._tries[goal], dict(goal)
        self._tries[goal] += 1
        like = self._random.choice(self._bases) if self._bases and earlier != 1 else None
        if not (point := self._menu.complete(fixed, like)):
            self._open.discard(goal)
            return None
        if earlier != 1:
            point = self._improved(point, fixed, claimed, boldness=0.2 if earlier else 1)
        return None if hash(point) in self._seen else point

    def _improved(self, point: Point, fixed: Mapping[int, int], claimed: Set[Combination], boldness: float) -> Point:
        def promise(point: Point) -> float:
            fresh = (each for size in _WORTH for each in self._menu.combinations_in(point, size))
            gain = sum(_WORTH[len(each)] for each in fresh if each in self._open and each not in claimed)
            novelty = 1e-9 if hash(point) in self._seen else 1
            return float((gain + _WORTH[3]) ** boldness * self._doubts.chance_of(point) * novelty / self._cost(point))

        for factor in self._random.sample(self._menu.dense, len(self._menu.dense)):
            size = self._menu.sizes[factor]
            # The plainest comes first, and so wins a tie.
            values = [0, point[factor], *self._random.sample(range(size), min(size, _VALUES_WEIGHED))]
            options = dict.fromkeys((*point[:factor], value, *point[factor + 1 :]) for value in values)
            if factor not in fixed:
                point = max((each for each in options if self._menu.variants(each)), key=promise)
        return point

    def _draw(self) -> Point | None:
        """A program that passed, with a value that bears on the change and one or two more at random."""
        varied = self._menu.dense
        for _ in range(_DRAW_TRIES if self._draws_left > 0 and self.passes and varied else 0):
            factors = self._random.choices(varied, k=2)
            fixed = {factor: self._random.randrange(self._menu.sizes[factor]) for factor in factors}
            if self._heat:
                fixed.update(self._random.choices(list(self._heat), list(self._heat.values())))
            point = self._menu.complete(fixed, self._random.choice(self.passes))
            if point and hash(point) not in self._seen and self._doubts.chance_of(point) > 0.2:
                self._draws_left -= 1
                return point
        return None
