"""Which of a program's choices a difference depends on, and the plainest program that shows it."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache

from firstbad.generating.programs import Programs
from firstbad.inquiry.hunting.arena import Arena, Divergence
from firstbad.search.menu import Choice, Point
from firstbad.search.reduce import reduce

_MOST_CONTRASTS = 3


def isolate(
    seen: Divergence, others: Iterable[Point], arena: Arena, programs: Programs, passes: Iterable[Point]
) -> tuple[Divergence, list[Choice]] | None:
    """None if it does not show a second time. `others` are programs that showed it too, and `passes` did not."""

    @cache
    def shown_at(point: Point | None) -> Divergence | None:
        return arena.look_for(seen, programs.at(point)) if point else None

    def needed(source: Point, fixed: Mapping[int, int], like: Point | None) -> dict[int, int]:
        """The fewest of the values of `source` that bring the difference into a program like another."""

        def point_with(choices: Iterable[Choice]) -> Point | None:
            return programs.menu.complete({**fixed, **dict(choices)}, like)

        start = point_with([])
        assert start
        differing = [(factor, value) for factor, value in enumerate(source) if value != start[factor]]
        return dict(_fewest(differing, lambda choices: bool(shown_at(point_with(choices)))))

    def deciding(values: Mapping[int, int], fixed: Mapping[int, int], like: Point) -> dict[int, int]:
        """Those without which the program passes. Another may be needed only to get past an earlier error."""

        def passes_without(factor: int) -> bool:
            rest = {other: value for other, value in values.items() if other != factor}
            point = programs.menu.complete({**fixed, **rest}, like)
            return bool(point and arena.is_clear_of(seen, programs.at(point)))

        return {factor: value for factor, value in values.items() if passes_without(factor)}

    point = seen.program.point
    assert point
    shared = dict(set(enumerate(point)).intersection(*map(enumerate, others)))
    if (simpler := programs.menu.complete(shared)) and simpler != point and shown_at(simpler):
        point = simpler
    factors = needed(point, {}, None)
    plainest = programs.menu.complete(factors)
    if not plainest or not (divergence := shown_at(plainest)):
        return None
    # A plain value can be needed too. That shows only beside a program that has the rest, and passes.
    contrasts = list(passes)
    for _ in range(_MOST_CONTRASTS):
        contrasts = [each for each in contrasts if factors.items() <= set(enumerate(each))]
        if not contrasts:
            break
        nearest = min(contrasts, key=lambda each: sum(a != b for a, b in zip(each, plainest, strict=True)))
        contrasts.remove(nearest)
        factors |= deciding(needed(plainest, factors, nearest), factors, nearest)
    return divergence, sorted(factors.items())


def _fewest(choices: list[Choice], shows: Callable[[Iterable[Choice]], bool]) -> list[Choice]:
    return [] if shows([]) else reduce(choices, shows)
