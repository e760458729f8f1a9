"""Which axes of a matrix decide whether a cell fails, and which further cells would tell.

Two cells that differ in one axis and in outcome prove that the axis matters. Where the proven axes do not
account for every result, the fewest further axes that do are added; if there are several ways to do that,
the axes in doubt are called confounded and are not factors. The conditions cover the failures with boxes (a
set of values for each factor) that hold only combinations which were seen to fail.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import combinations, islice, product

Axes = Mapping[str, Sequence[str]]
Point = tuple[str, ...]  # a cell, as its value on each axis
Results = Mapping[Point, bool]
Condition = dict[str, set[str]]  # the values that each of some axes may have

MAX_CONDITIONS = 4
MAX_FACTORS = 3  # the most axes that are inferred without proof, or whose combinations are explored
MAX_STARTING_POINTS = 4
MAX_COMPARED = 50


@dataclass(frozen=True)
class OtherAxis:
    """An axis that appears in none of the conditions for failing."""

    name: str
    seen: set[str]  # its values in the cells judged
    irrelevant: set[str]  # those that were shown to make no difference


@dataclass(frozen=True)
class Explanation:
    """The conditions under which a cell fails, as far as the cells that were run show them."""

    judged: int
    failing: int
    factors: list[str] = field(default_factory=list)
    confounded: list[str] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)  # a cell that meets any one of them fails
    uncovered: int = 0  # the number of failing cells that meet no condition
    other_axes: list[OtherAxis] = field(default_factory=list)


def explain(axes: Axes, results: Results) -> Explanation:
    """Explain `results`, whose keys are values in axis order and whose True means "shows the failure"."""
    failing = [cell for cell, failed in results.items() if failed]
    if not failing:
        return Explanation(len(results), 0)
    names = list(axes)
    seen = [{cell[axis] for cell in results} for axis in range(len(names))]
    factors, confounded = _deciding_axes([axis for axis, values in enumerate(seen) if len(values) > 1], results)
    involved = sorted(factors + confounded)
    conditions, uncovered = _conditions(axes, involved, failing, seen) if involved else ([], 0)
    return Explanation(
        judged=len(results),
        failing=len(failing),
        factors=[names[axis] for axis in factors],
        confounded=[names[axis] for axis in confounded],
        conditions=conditions,
        uncovered=uncovered,
        other_axes=[
            OtherAxis(name, seen[axis], _irrelevant_values(failing, axis))
            for axis, name in enumerate(names)
            if axis not in involved
        ],
    )


def next_cells(axes: Axes, results: Results, tried: Set[Point]) -> list[Point]:
    """Return the next few cells needed to explain the failures, or none once they are explained.

    Run them, add them to `tried` even if they are impossible, and ask again.
    """
    if len(set(results.values())) < 2:
        return []
    values = list(axes.values())
    done = {*tried, *results}
    proven = _proven_axes(range(len(values)), results)
    for failing, passing in _unexplained_pairs(proven, results):
        if cell := _next_between(failing, passing, results, done):
            return [cell]
    return _cells_to_rule_out_axes(values, proven, results, done) or _cells_to_map_factors(
        values, proven, results, done
    )


def _deciding_axes(varied: list[int], results: Results) -> tuple[list[int], list[int]]:
    """Find the smallest sets of axes that decide the outcome.

    Return the axes in all of them, and those in only some.
    """
    proven = _proven_axes(varied, results)
    others = [axis for axis in varied if axis not in proven]
    for count in range(MAX_FACTORS + 1):
        ways = [set(more) for more in combinations(others, count) if _decides([*proven, *more], results)]
        if ways:
            common = set.intersection(*ways)
            return sorted({*proven, *common}), sorted(set.union(*ways) - common)
    return proven, others


def _proven_axes(candidates: Iterable[int], results: Results) -> list[int]:
    """Return the axes for which a failing and a passing cell differ in that axis alone."""
    failing = [cell for cell, failed in results.items() if failed]
    passing = [cell for cell, failed in results.items() if not failed]
    return [
        axis
        for axis in candidates
        if not {_with_value(cell, axis, "") for cell in failing}.isdisjoint(
            _with_value(cell, axis, "") for cell in passing
        )
    ]


def _decides(axes: list[int], results: Results) -> bool:
    """Whether cells that agree on these axes always have the same result."""
    seen: dict[Point, bool] = {}
    return all(seen.setdefault(_values_on(cell, axes), failed) == failed for cell, failed in results.items())


def _irrelevant_values(failing: list[Point], axis: int) -> set[str]:
    """Return the values of `axis` in failing cells that differ from another failing cell in that axis alone."""
    groups = defaultdict(list)
    for cell in failing:
        groups[_with_value(cell, axis, "")].append(cell[axis])
    return {value for group in groups.values() if len(group) > 1 for value in group}


def _unexplained_pairs(proven: list[int], results: Results) -> list[tuple[Point, Point]]:
    """Return the few closest pairs of a failing and a passing cell that agree on every proven axis."""
    groups: dict[Point, dict[bool, list[Point]]] = defaultdict(lambda: {True: [], False: []})
    for cell, failed in sorted(results.items()):
        groups[_values_on(cell, proven)][failed].append(cell)
    pairs = [
        pair for group in groups.values() for pair in product(group[True][:MAX_COMPARED], group[False][:MAX_COMPARED])
    ]
    return sorted(pairs, key=lambda pair: len(_differing_axes(*pair)))[:MAX_STARTING_POINTS]


def _next_between(failing: Point, passing: Point, results: Results, done: Set[Point]) -> Point | None:
    """Bisect the axes in which two cells differ, and return the first cell on the way that is untried."""
    differing = _differing_axes(failing, passing)
    if len(differing) == 1:
        return None
    # If the midpoint is an impossible cell, change one axis at a time instead.
    for moved in [differing[: len(differing) // 2], *([axis] for axis in differing)]:
        for start, end in ((failing, passing), (passing, failing)):
            cell = tuple(end[axis] if axis in moved else value for axis, value in enumerate(start))
            if cell not in done:
                return cell
            if cell in results:
                closer = (cell, passing) if results[cell] else (failing, cell)
                return _next_between(*closer, results, done)
    return None


def _cells_to_rule_out_axes(
    values: list[Sequence[str]], proven: list[int], results: Results, done: Set[Point]
) -> list[Point]:
    """Return cells that test whether the unproven axes matter.

    Each is a failing cell with one such axis changed, to a value that is not yet known to make no difference.
    """
    failing = sorted(cell for cell, failed in results.items() if failed)
    cells: list[Point] = []
    for axis in (axis for axis in range(len(values)) if axis not in proven):
        irrelevant = _irrelevant_values(failing, axis)
        bases = [cell for cell in failing if not irrelevant or cell[axis] in irrelevant][:MAX_STARTING_POINTS]
        for value in values[axis]:
            if value not in irrelevant and (irrelevant or value != bases[0][axis]):
                changed = (_with_value(base, axis, value) for base in bases)
                cells += islice((cell for cell in changed if cell not in done), 1)
    return list(dict.fromkeys(cells))


def _cells_to_map_factors(
    values: list[Sequence[str]], proven: list[int], results: Results, done: Set[Point]
) -> list[Point]:
    """Return a cell for each untried combination of the proven axes that differs from a failing cell in one value."""
    if len(proven) > MAX_FACTORS:
        return []
    seen = {_values_on(cell, proven) for cell in done}
    failing = sorted(cell for cell, failed in results.items() if failed)
    lines = {(axis, _values_on(_with_value(cell, axis, ""), proven)): cell for cell in failing for axis in proven}
    steps = (_with_value(cell, axis, value) for (axis, _), cell in lines.items() for value in values[axis])
    return [cell for key, cell in {_values_on(step, proven): step for step in steps}.items() if key not in seen]


def _conditions(
    axes: Axes, involved: list[int], failing: list[Point], seen: list[set[str]]
) -> tuple[list[Condition], int]:
    """Return the first few conditions for failing, and the number of failing cells that meet none of them."""
    names = [list(axes)[axis] for axis in involved]
    points = [_values_on(cell, involved) for cell in failing]
    boxes = list(islice(_boxes(set(points), [axes[name] for name in names]), MAX_CONDITIONS))
    conditions = [
        {name: side for name, axis, side in zip(names, involved, box, strict=True) if side != seen[axis]}
        for box in boxes
    ]
    covered = {point for box in boxes for point in product(*box)}
    return conditions, sum(point not in covered for point in points)


def _boxes(failing: set[Point], values: list[Sequence[str]]) -> Iterator[list[set[str]]]:
    """Yield boxes (a set of values for each axis) that together cover `failing` and hold only failing cells.

    Each starts as one cell and is grown as far as possible along each axis in turn.
    """
    ranks = [{value: rank for rank, value in enumerate(options)} for options in values]
    covered: set[Point] = set()
    for point in sorted(failing, key=lambda point: [ranks[axis][v] for axis, v in enumerate(point)]):
        if point in covered:
            continue
        box = [{value} for value in point]
        for axis, options in enumerate(values):
            box[axis] = {v for v in options if failing.issuperset(product(*box[:axis], [v], *box[axis + 1 :]))}
        covered.update(product(*box))
        yield box


def _values_on(cell: Point, axes: list[int]) -> Point:
    return tuple([cell[axis] for axis in axes])


def _with_value(cell: Point, axis: int, value: str) -> Point:
    return (*cell[:axis], value, *cell[axis + 1 :])


def _differing_axes(one: Point, other: Point) -> list[int]:
    return [axis for axis, value in enumerate(one) if value != other[axis]]
