"""Chooses the next programs of a hunt, so as to cover every value, then every pair of values, then every triple.

Each program is built around one uncovered combination, and includes as many others as it can while it is still likely
to pass. One that fails covers nothing, since its first error hides whatever comes after.

Once half the pairs are done, every second program is one that passed, with extra settings added. When there are none of
those left, it is a random program with a value that relates to the changed code.
"""

import math
import random
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from itertools import chain, combinations, product

from firstbad.commands.hunt.factor_table import Choice, Combination, FactorTable, Point
from firstbad.commands.hunt.finding import Pairs
from firstbad.commands.hunt.invalid_choices import InvalidChoices
from firstbad.commands.hunt.setting_batches import SettingBatches

_TRIES = {1: 5, 2: 3, 3: 2}  # programs that are built around a combination of this size before it is ruled out
_WEIGHTS = {1: 8.0, 2: 1.0, 3: 0.03}  # the gain from covering a combination of this size
_PAIRS_BEFORE_SETTINGS = 0.5
_COST_OF_A_SLOW_VALUE = 5
_VALUES_SAMPLED = 10
_PASSES_KEPT = 300
_DRAWS_EACH, _MOST_DRAWS = 10, 200  # random programs: for each value with any relevance, and in all
_DRAW_TRIES = 50


class ProgramChooser:
    """Chooses programs, and learns from their results.

    `relevance` says how much a value has to do with the changed code. `share` picks this shard's part of a list.
    """

    def __init__(
        self,
        table: FactorTable,
        seed: str,
        relevance: Mapping[Choice, float],
        slow: Set[Choice],
        share: Callable[[Sequence[Combination]], Sequence[Combination]],
        is_endless: bool = False,
    ) -> None:
        self.passes: deque[Point] = deque(maxlen=_PASSES_KEPT)
        self._bases: deque[Point] = deque(maxlen=_PASSES_KEPT)  # the passing programs with no extra settings
        self._table = table
        self._random = random.Random(seed)
        self._relevance = relevance
        self._slow = slow
        self._invalid = InvalidChoices(table)
        self._tries: Counter[Combination] = Counter()
        self._seen: set[int] = set()
        self._draws_left = math.inf if is_endless else min(_DRAWS_EACH * len(relevance), _MOST_DRAWS)
        singles, pairs, triples = (list(self._all_combinations(size)) for size in (1, 2, 3))
        self._pairs = share([each for each in pairs if table.complete(dict(each))])
        wanted_settings = {choice for (choice,) in share(list(zip(table.sparse_choices)))}
        self._settings = SettingBatches(table, wanted_settings, relevance.keys(), self._random)
        # Every shard tries each value, or it would find out pair by pair that one never works.
        self._goals_by_size = [self._most_relevant_first(each) for each in (singles, self._pairs, share(triples))]
        self._uncovered = {each for same_size in self._goals_by_size for each in same_size}

    def batch(self, size: int) -> list[Point]:
        """Return up to `size` new programs, or none once all is covered. Record their results before asking again."""
        self._update_goals()
        claimed: set[Combination] = set()
        points: list[Point] = []
        pending = [same_size for same_size in self._goals_by_size if same_size]
        are_pairs_done = not any(self._goals_by_size[:-1])
        goals = (goal for same_size in pending for goal in same_size if goal not in claimed)
        aimed = filter(None, (self._program_covering(goal, claimed) for goal in goals))
        adds_settings = len(self._goals_by_size[1]) <= (1 - _PAIRS_BEFORE_SETTINGS) * len(self._pairs)
        with_settings = iter(self._next_with_settings, None) if adds_settings else ()
        others = chain(with_settings, iter(self._random_program, None) if are_pairs_done else ())
        while len(points) < size:
            in_turn = chain(others, aimed) if len(points) % 2 else chain(aimed, others)
            if not (point := next(in_turn, None)):
                break
            points.append(point)
            self._seen.add(hash(point))
            claimed.update(each for length in _WEIGHTS for each in self._table.combinations_in(point, length))
        return points or (self.batch(size) if pending else [])

    def record(self, point: Point, has_passed: bool, named: Set[int] = frozenset()) -> None:
        """Record whether a program passed on both builds. `named` are the factors that its error mentions."""
        self._seen.add(hash(point))
        has_settings = bool(self._table.settings_in(point))
        self.passes.extend([point] if has_passed else [])
        if has_settings and has_passed:
            self._settings.record_pass(point)
        elif has_settings:
            self._settings.record_failure(point, named & self._table.sparse)
        elif has_passed:
            self._bases.append(point)
            self._invalid.record_pass(point)
        else:
            self._invalid.record_failure(point)

    def coverage(self) -> Pairs:
        covered = sum(pair in self._invalid.in_passing for pair in self._pairs)
        ruled_out = sum(map(self._invalid.cannot_pass, self._pairs))
        return Pairs(total=len(self._pairs), covered=covered, ruled_out=ruled_out)

    def ruled_out(self) -> list[Combination]:
        """Return the values that never pass, and the pairs that never pass although neither value is ruled out."""
        known = self._invalid.ruled_out
        return sorted(each for each in known if len(each) == 1 or (len(each) == 2 and known.isdisjoint(zip(each))))

    def _all_combinations(self, size: int) -> Iterator[Combination]:
        choices = [[(factor, value) for value in range(self._table.sizes[factor])] for factor in self._table.dense]
        return (each for group in combinations(choices, size) for each in product(*group))

    def _most_relevant_first(self, goals: Sequence[Combination]) -> list[Combination]:
        shuffled = self._random.sample(goals, len(goals))
        return sorted(shuffled, key=lambda goal: -sum(self._relevance.get(choice, 0) for choice in goal))

    def _update_goals(self) -> None:
        """Drop the combinations that are now covered or ruled out, and put the least tried of the rest first."""
        invalid = self._invalid
        exhausted = {goal for goal, tries in self._tries.items() if tries >= _TRIES[len(goal)]}
        invalid.ruled_out |= (exhausted & self._uncovered) - invalid.in_passing
        invalid.update_estimates()
        self._settings.update_estimates()
        self._uncovered -= invalid.in_passing
        for goals in self._goals_by_size:
            goals[:] = [goal for goal in goals if goal in self._uncovered and not invalid.cannot_pass(goal)]
            goals.sort(key=lambda goal: self._tries.get(goal, 0))

    def _next_with_settings(self) -> Point | None:
        """Return an untried program that adds extra settings to one that passed, or None if there is none."""
        bases = [(base, self._relative_run_time(base)) for base in self._bases]
        while point := self._settings.best_program(bases):
            if hash(point) not in self._seen:
                return point
        return None

    def _relative_run_time(self, point: Point) -> float:
        return float(_COST_OF_A_SLOW_VALUE ** sum(point[factor] == value for factor, value in self._slow))

    def _program_covering(self, goal: Combination, claimed: Set[Combination]) -> Point | None:
        """Return an untried program that has the combination `goal`. `claimed` is what this batch covers already.

        The first try covers as much else as it can, the second is the simplest program, and later ones favour passing.
        """
        earlier, fixed = self._tries[goal], dict(goal)
        self._tries[goal] += 1
        like = self._random.choice(self._bases) if self._bases and earlier != 1 else None
        if not (point := self._table.complete(fixed, like)):
            self._uncovered.discard(goal)
            return None
        if earlier != 1:
            point = self._with_best_values(point, fixed, claimed, gain_exponent=0.2 if earlier else 1)
        return None if hash(point) in self._seen else point

    def _with_best_values(
        self, point: Point, fixed: Mapping[int, int], claimed: Set[Combination], gain_exponent: float
    ) -> Point:
        """Give each factor that is not `fixed` the value that best trades new coverage against failing and time."""

        def score(point: Point) -> float:
            fresh = (each for size in _WEIGHTS for each in self._table.combinations_in(point, size))
            gain = sum(_WEIGHTS[len(each)] for each in fresh if each in self._uncovered and each not in claimed)
            novelty = 1e-9 if hash(point) in self._seen else 1
            chance, run_time = self._invalid.pass_chance(point), self._relative_run_time(point)
            return float((gain + _WEIGHTS[3]) ** gain_exponent * chance * novelty / run_time)

        for factor in self._random.sample(self._table.dense, len(self._table.dense)):
            size = self._table.sizes[factor]
            # The default value comes first, and so wins a tie.
            values = [0, point[factor], *self._random.sample(range(size), min(size, _VALUES_SAMPLED))]
            options = dict.fromkeys((*point[:factor], value, *point[factor + 1 :]) for value in values)
            if factor not in fixed:
                point = max((each for each in options if self._table.variants(each)), key=score)
        return point

    def _random_program(self) -> Point | None:
        """Vary a program that passed: one value that relates to the changed code, and one or two more at random."""
        varied = self._table.dense
        for _ in range(_DRAW_TRIES if self._draws_left > 0 and self.passes and varied else 0):
            factors = self._random.choices(varied, k=2)
            fixed = {factor: self._random.randrange(self._table.sizes[factor]) for factor in factors}
            if self._relevance:
                fixed.update(self._random.choices(list(self._relevance), list(self._relevance.values())))
            point = self._table.complete(fixed, self._random.choice(self.passes))
            if point and hash(point) not in self._seen and self._invalid.pass_chance(point) > 0.2:
                self._draws_left -= 1
                return point
        return None
