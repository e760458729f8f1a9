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
MAX_FACTORS = 3  # the most that are inferred without proof, or mapped out by further cells
MAX_WALKS = 4
MAX_COMPARED = 50


@dataclass(frozen=True)
class Bystander:
    """An axis that takes no part in the conditions."""

    name: str
    seen: set[str]  # its values in the cells judged
    cleared: set[str]  # those that were shown to make no difference


@dataclass(frozen=True)
class Explanation:
    """What the cells run show."""

    judged: int
    failing: int
    factors: list[str] = field(default_factory=list)
    confounded: list[str] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)  # a cell that meets any one of them fails
    uncovered: int = 0  # failing cells that meet none
    bystanders: list[Bystander] = field(default_factory=list)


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
        bystanders=[
            Bystander(name, seen[axis], _interchangeable(failing, axis))
            for axis, name in enumerate(names)
            if axis not in involved
        ],
    )


def wanted(axes: Axes, results: Results, tried: Set[Point]) -> list[Point]:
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
    return _to_clear_bystanders(values, proven, results, done) or _to_map_factors(values, proven, results, done)


def _deciding_axes(varied: list[int], results: Results) -> tuple[list[int], list[int]]:
    """The axes in every smallest set that decides the outcome, and those in only some."""
    proven = _proven_axes(varied, results)
    others = [axis for axis in varied if axis not in proven]
    for count in range(MAX_FACTORS + 1):
        ways = [set(more) for more in combinations(others, count) if _decides([*proven, *more], results)]
        if ways:
            common = set.intersection(*ways)
            return sorted({*proven, *common}), sorted(set.union(*ways) - common)
    return proven, others


def _proven_axes(candidates: Iterable[int], results: Results) -> list[int]:
    failing = [cell for cell, failed in results.items() if failed]
    passing = [cell for cell, failed in results.items() if not failed]
    return [
        axis
        for axis in candidates
        if not {_put(cell, axis, "") for cell in failing}.isdisjoint(_put(cell, axis, "") for cell in passing)
    ]


def _decides(axes: list[int], results: Results) -> bool:
    seen: dict[Point, bool] = {}
    return all(seen.setdefault(_project(cell, axes), failed) == failed for cell, failed in results.items())


def _interchangeable(failing: list[Point], axis: int) -> set[str]:
    """The values of `axis` in failing cells that differ from another failing cell in that axis alone."""
    groups = defaultdict(list)
    for cell in failing:
        groups[_put(cell, axis, "")].append(cell[axis])
    return {value for group in groups.values() if len(group) > 1 for value in group}


def _unexplained_pairs(proven: list[int], results: Results) -> list[tuple[Point, Point]]:
    """The closest few pairs of a failing and a passing cell that agree on every proven axis."""
    groups: dict[Point, dict[bool, list[Point]]] = defaultdict(lambda: {True: [], False: []})
    for cell, failed in sorted(results.items()):
        groups[_project(cell, proven)][failed].append(cell)
    pairs = [
        pair for group in groups.values() for pair in product(group[True][:MAX_COMPARED], group[False][:MAX_COMPARED])
    ]
    return sorted(pairs, key=lambda pair: len(_differing(*pair)))[:MAX_WALKS]


def _next_between(failing: Point, passing: Point, results: Results, done: Set[Point]) -> Point | None:
    """Bisect the axes in which two cells differ, and return the first cell on the way that is untried."""
    differing = _differing(failing, passing)
    if len(differing) == 1:
        return None
    # The single steps are ways around a midpoint that is impossible.
    for moved in [differing[: len(differing) // 2], *([axis] for axis in differing)]:
        for start, end in ((failing, passing), (passing, failing)):
            cell = tuple(end[axis] if axis in moved else value for axis, value in enumerate(start))
            if cell not in done:
                return cell
            if cell in results:
                closer = (cell, passing) if results[cell] else (failing, cell)
                return _next_between(*closer, results, done)
    return None


def _to_clear_bystanders(
    values: list[Sequence[str]], proven: list[int], results: Results, done: Set[Point]
) -> list[Point]:
    """Failing cells with one unproven axis changed, to each value not yet shown to make no difference."""
    failing = sorted(cell for cell, failed in results.items() if failed)
    cells: list[Point] = []
    for axis in (axis for axis in range(len(values)) if axis not in proven):
        cleared = _interchangeable(failing, axis)
        bases = [cell for cell in failing if not cleared or cell[axis] in cleared][:MAX_WALKS]
        for value in values[axis]:
            if value not in cleared and (cleared or value != bases[0][axis]):
                changed = (_put(base, axis, value) for base in bases)
                cells += islice((cell for cell in changed if cell not in done), 1)
    return list(dict.fromkeys(cells))


def _to_map_factors(values: list[Sequence[str]], proven: list[int], results: Results, done: Set[Point]) -> list[Point]:
    """A cell for each untried combination of the factors that is one step from a failing one."""
    if len(proven) > MAX_FACTORS:
        return []
    seen = {_project(cell, proven) for cell in done}
    failing = sorted(cell for cell, failed in results.items() if failed)
    lines = {(axis, _project(_put(cell, axis, ""), proven)): cell for cell in failing for axis in proven}
    steps = (_put(cell, axis, value) for (axis, _), cell in lines.items() for value in values[axis])
    return [cell for key, cell in {_project(step, proven): step for step in steps}.items() if key not in seen]


def _conditions(
    axes: Axes, involved: list[int], failing: list[Point], seen: list[set[str]]
) -> tuple[list[Condition], int]:
    """The first few conditions, and how many failing cells they leave out."""
    names = [list(axes)[axis] for axis in involved]
    points = [_project(cell, involved) for cell in failing]
    boxes = list(islice(_boxes(set(points), [axes[name] for name in names]), MAX_CONDITIONS))
    conditions = [
        {name: side for name, axis, side in zip(names, involved, box, strict=True) if side != seen[axis]}
        for box in boxes
    ]
    covered = {point for box in boxes for point in product(*box)}
    return conditions, sum(point not in covered for point in points)


def _boxes(failing: set[Point], values: list[Sequence[str]]) -> Iterator[list[set[str]]]:
    """Cover `failing` with boxes that lie inside it, each grown as far as it goes along each axis in turn."""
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


def _project(cell: Point, axes: list[int]) -> Point:
    return tuple([cell[axis] for axis in axes])


def _put(cell: Point, axis: int, value: str) -> Point:
    return (*cell[:axis], value, *cell[axis + 1 :])


def _differing(one: Point, other: Point) -> list[int]:
    return [axis for axis, value in enumerate(one) if value != other[axis]]
