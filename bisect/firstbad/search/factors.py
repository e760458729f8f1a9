"""Which axes of a matrix decide whether a cell fails, and which further cells would tell.

Two cells that differ in one axis and in outcome prove that the axis matters. Where the proven axes do not
account for every result, the fewest further axes that do are added; if there are several ways to do that,
the axes in doubt are called confounded and are not factors. The sentence covers the failures with boxes (a
set of values for each factor) that hold only combinations which were seen to fail.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import combinations, groupby, islice, product

from packaging.version import InvalidVersion, Version

Axes = Mapping[str, Sequence[str]]
Cell = tuple[str, ...]
Results = Mapping[Cell, bool]

MAX_CLAUSES = 4
MAX_FACTORS = 3  # the most that are inferred without proof, or mapped out by further cells
MAX_WALKS = 4
MAX_COMPARED = 50


@dataclass(frozen=True)
class Explanation:
    """What the cells run show. An axis in neither list is one that they leave open."""

    factors: list[str]
    irrelevant: list[str]
    sentence: str


def explain(axes: Axes, results: Results) -> Explanation:
    """Explain `results`, whose keys are values in axis order and whose True means "shows the failure"."""
    failing = [cell for cell, failed in results.items() if failed]
    if not results:
        return Explanation([], [], "no cell could be judged")
    if not failing:
        return Explanation([], [], f"does not fail in {_cells_run(results, 'any of the')}")
    names = list(axes)
    varied = [axis for axis in range(len(names)) if len({cell[axis] for cell in results}) > 1]
    factors, confounded = _deciding_axes(varied, results)
    involved = sorted(factors + confounded)
    swapped = {axis: _interchangeable(failing, axis) for axis in range(len(names)) if axis not in involved}
    parts = [_condition(axes, involved, results) if involved else f"fails in {_cells_run(results, 'all')}"]
    if confounded:
        parts.append(f"the cells run do not separate {_listed(_label(names[a]) for a in confounded)}")
    parts += _remarks(axes, swapped, varied, results)
    irrelevant = [names[axis] for axis, values in swapped.items() if values]
    return Explanation([names[axis] for axis in factors], irrelevant, "; ".join(parts))


def wanted(axes: Axes, results: Results, tried: Set[Cell]) -> list[Cell]:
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
    seen: dict[Cell, bool] = {}
    return all(seen.setdefault(_project(cell, axes), failed) == failed for cell, failed in results.items())


def _interchangeable(failing: list[Cell], axis: int) -> set[str]:
    """The values of `axis` in failing cells that differ from another failing cell in that axis alone."""
    groups = defaultdict(list)
    for cell in failing:
        groups[_put(cell, axis, "")].append(cell[axis])
    return {value for group in groups.values() if len(group) > 1 for value in group}


def _unexplained_pairs(proven: list[int], results: Results) -> list[tuple[Cell, Cell]]:
    """The closest few pairs of a failing and a passing cell that agree on every proven axis."""
    groups: dict[Cell, dict[bool, list[Cell]]] = defaultdict(lambda: {True: [], False: []})
    for cell, failed in sorted(results.items()):
        groups[_project(cell, proven)][failed].append(cell)
    pairs = [
        pair for group in groups.values() for pair in product(group[True][:MAX_COMPARED], group[False][:MAX_COMPARED])
    ]
    return sorted(pairs, key=lambda pair: len(_differing(*pair)))[:MAX_WALKS]


def _next_between(failing: Cell, passing: Cell, results: Results, done: Set[Cell]) -> Cell | None:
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
    values: list[Sequence[str]], proven: list[int], results: Results, done: Set[Cell]
) -> list[Cell]:
    """Failing cells with one unproven axis changed, to each value not yet shown to make no difference."""
    failing = sorted(cell for cell, failed in results.items() if failed)
    cells: list[Cell] = []
    for axis in (axis for axis in range(len(values)) if axis not in proven):
        cleared = _interchangeable(failing, axis)
        bases = [cell for cell in failing if not cleared or cell[axis] in cleared][:MAX_WALKS]
        for value in values[axis]:
            if value not in cleared and (cleared or value != bases[0][axis]):
                changed = (_put(base, axis, value) for base in bases)
                cells += islice((cell for cell in changed if cell not in done), 1)
    return list(dict.fromkeys(cells))


def _to_map_factors(values: list[Sequence[str]], proven: list[int], results: Results, done: Set[Cell]) -> list[Cell]:
    """A cell for each untried combination of the factors that is one step from a failing one."""
    if len(proven) > MAX_FACTORS:
        return []
    seen = {_project(cell, proven) for cell in done}
    failing = sorted(cell for cell, failed in results.items() if failed)
    lines = {(axis, _project(_put(cell, axis, ""), proven)): cell for cell in failing for axis in proven}
    steps = (_put(cell, axis, value) for (axis, _), cell in lines.items() for value in values[axis])
    return [cell for key, cell in {_project(step, proven): step for step in steps}.items() if key not in seen]


def _condition(axes: Axes, involved: list[int], results: Results) -> str:
    names = [list(axes)[axis] for axis in involved]
    failing = [_project(cell, involved) for cell, failed in results.items() if failed]
    seen = [{cell[axis] for cell in results} for axis in involved]
    boxes = list(islice(_boxes(set(failing), [axes[name] for name in names]), MAX_CLAUSES))
    clauses = [
        " and ".join(
            f"{_label(name)} is {_listed(_ranges(side, axes[name]), 'or')}"
            for name, side, whole in zip(names, box, seen, strict=True)
            if side != whole
        )
        for box in boxes
    ]
    covered = {point for box in boxes for point in product(*box)}
    left = sum(point not in covered for point in failing)
    rest = f", and in {left} other {'cell' if left == 1 else 'cells'}" if left else ""
    return f"fails when {', or when '.join(clauses)}{rest}"


def _boxes(failing: set[Cell], values: list[Sequence[str]]) -> Iterator[list[set[str]]]:
    """Cover `failing` with boxes that lie inside it, each grown as far as it goes along each axis in turn."""
    ranks = [{value: rank for rank, value in enumerate(options)} for options in values]
    covered: set[Cell] = set()
    for point in sorted(failing, key=lambda point: [ranks[axis][v] for axis, v in enumerate(point)]):
        if point in covered:
            continue
        box = [{value} for value in point]
        for axis, options in enumerate(values):
            box[axis] = {v for v in options if failing.issuperset(product(*box[:axis], [v], *box[axis + 1 :]))}
        covered.update(product(*box))
        yield box


def _remarks(axes: Axes, swapped: dict[int, set[str]], varied: list[int], results: Results) -> list[str]:
    """What can be said of the axes that take no part in the condition."""
    groups = defaultdict(list)
    for axis, values in swapped.items():
        name = list(axes)[axis]
        if values == {cell[axis] for cell in results}:
            verbs = "does not matter", "do not matter"
        elif values:
            among = f"not matter among {_listed(_ranges(values, axes[name]))}"
            verbs = f"does {among}", f"do {among}"
        elif axis in varied:
            verbs = "was not varied on its own", "were not varied on their own"
        else:
            verbs = "was not varied", "were not varied"
        groups[verbs].append(_label(name))
    return [f"{_listed(labels)} {verbs[len(labels) > 1]}" for verbs, labels in groups.items()]


def _ranges(chosen: Set[str], values: Sequence[str]) -> list[str]:
    """Spell `chosen`, with three or more versions that are neighbours among `values` as "A to B"."""
    versions = sorted(filter(_is_version, values), key=Version)
    words = []
    for is_chosen, group in groupby(versions, key=chosen.__contains__):
        if is_chosen:
            run = list(group)
            words += [f"{run[0]} to {run[-1]}"] if len(run) >= 3 else run
    return words + [value or "empty" for value in values if value in chosen and value not in versions]


def _is_version(value: str) -> bool:
    try:
        Version(value)
    except InvalidVersion:
        return False
    return True


def _cells_run(results: Results, quantifier: str) -> str:
    return "the only cell judged" if len(results) == 1 else f"{quantifier} {len(results)} cells judged"


def _label(name: str) -> str:
    return "Python" if name == "python" else name.removeprefix("env.")


def _listed(words: Iterable[str], conjunction: str = "and") -> str:
    *rest, last = words
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def _project(cell: Cell, axes: list[int]) -> Cell:
    return tuple([cell[axis] for axis in axes])


def _put(cell: Cell, axis: int, value: str) -> Cell:
    return (*cell[:axis], value, *cell[axis + 1 :])


def _differing(one: Cell, other: Cell) -> list[int]:
    return [axis for axis, value in enumerate(one) if value != other[axis]]
