"""A matrix's answer: which of its axes matter."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import groupby

from packaging.version import InvalidVersion, Version

from firstbad.commands.matrix.factors import Axes, Bystander, Condition, Explanation


def of_explanation(explanation: Explanation, axes: Axes, other_failures: int = 0) -> str:
    if not explanation.judged:
        return "No cell could be judged."
    sentence = f"The script {_clause(explanation, axes)}"
    if other_failures:
        sentence += f" ({other_failures} more {'cell fails' if other_failures == 1 else 'cells fail'} in another way)"
    return f"{sentence}."


def _clause(explanation: Explanation, axes: Axes) -> str:
    if not explanation.failing:
        return f"does not fail in {_cells(explanation.judged, 'any of the')}"
    parts = [_when(explanation, axes)]
    if explanation.confounded:
        parts.append(f"the cells run do not separate {_listed(map(_label, explanation.confounded))}")
    return "; ".join([*parts, *_on_bystanders(explanation.bystanders, axes)])


def _when(explanation: Explanation, axes: Axes) -> str:
    if not explanation.conditions:
        return f"fails in {_cells(explanation.judged, 'all')}"
    clause = "fails when " + ", or when ".join(_condition(each, axes) for each in explanation.conditions)
    if left := explanation.uncovered:
        clause += f", and in {left} other {'cell' if left == 1 else 'cells'}"
    return clause


def _condition(condition: Condition, axes: Axes) -> str:
    return " and ".join(
        f"{_label(name)} is {_listed(_ranges(values, axes[name]), 'or')}" for name, values in condition.items()
    )


def _on_bystanders(bystanders: list[Bystander], axes: Axes) -> Iterator[str]:
    by_verbs = defaultdict(list)
    for each in bystanders:
        by_verbs[_verbs(each, axes[each.name])].append(_label(each.name))
    for (singular, plural), labels in by_verbs.items():
        yield f"{_listed(labels)} {singular if len(labels) == 1 else plural}"


def _verbs(bystander: Bystander, values: Sequence[str]) -> tuple[str, str]:
    if bystander.cleared == bystander.seen:
        return "does not matter", "do not matter"
    if bystander.cleared:
        among = f"not matter among {_listed(_ranges(bystander.cleared, values))}"
        return f"does {among}", f"do {among}"
    if len(bystander.seen) > 1:
        return "was not varied on its own", "were not varied on their own"
    return "was not varied", "were not varied"


def _cells(judged: int, quantifier: str) -> str:
    return "the only cell judged" if judged == 1 else f"{quantifier} {judged} cells judged"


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


def _label(name: str) -> str:
    return "Python" if name == "python" else name.removeprefix("env.")


def _listed(words: Iterable[str], conjunction: str = "and") -> str:
    *rest, last = words
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last
