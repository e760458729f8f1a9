"""The summary of a matrix: when the script fails, and which axes do not matter."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import groupby

from packaging.version import InvalidVersion, Version

from firstbad.commands.matrix.factors import Axes, Condition, Explanation, OtherAxis


def describe_explanation(explanation: Explanation, axes: Axes, other_failures: int = 0) -> str:
    if not explanation.judged:
        return "No cell could be judged."
    sentence = f"The script {_describe_results(explanation, axes)}"
    if other_failures:
        sentence += f" ({other_failures} more {'cell fails' if other_failures == 1 else 'cells fail'} in another way)"
    return f"{sentence}."


def _describe_results(explanation: Explanation, axes: Axes) -> str:
    if not explanation.failing:
        return f"does not fail in {_cells_judged(explanation.judged, 'any of the')}"
    parts = [_describe_failures(explanation, axes)]
    if explanation.confounded:
        parts.append(f"the cells that were run do not separate {_join_words(map(_axis_label, explanation.confounded))}")
    return "; ".join([*parts, *_describe_other_axes(explanation.other_axes, axes)])


def _describe_failures(explanation: Explanation, axes: Axes) -> str:
    if not explanation.conditions:
        return f"fails in {_cells_judged(explanation.judged, 'all')}"
    clause = "fails when " + ", or when ".join(_describe_condition(each, axes) for each in explanation.conditions)
    if left := explanation.uncovered:
        clause += f", and in {left} other {'cell' if left == 1 else 'cells'}"
    return clause


def _describe_condition(condition: Condition, axes: Axes) -> str:
    return " and ".join(
        f"{_axis_label(name)} is {_join_words(_values_as_ranges(values, axes[name]), 'or')}"
        for name, values in condition.items()
    )


def _describe_other_axes(other_axes: list[OtherAxis], axes: Axes) -> Iterator[str]:
    by_phrases = defaultdict(list)
    for each in other_axes:
        by_phrases[_relevance_phrases(each, axes[each.name])].append(_axis_label(each.name))
    for (singular, plural), labels in by_phrases.items():
        yield f"{_join_words(labels)} {singular if len(labels) == 1 else plural}"


def _relevance_phrases(axis: OtherAxis, values: Sequence[str]) -> tuple[str, str]:
    """Say whether an axis matters, as the end of a sentence in the singular and in the plural."""
    if axis.irrelevant == axis.seen:
        return "does not matter", "do not matter"
    if axis.irrelevant:
        among = f"not matter among {_join_words(_values_as_ranges(axis.irrelevant, values))}"
        return f"does {among}", f"do {among}"
    if len(axis.seen) > 1:
        return "was not varied on its own", "were not varied on their own"
    return "was not varied", "were not varied"


def _cells_judged(judged: int, quantifier: str) -> str:
    return "the only cell judged" if judged == 1 else f"{quantifier} {judged} cells judged"


def _values_as_ranges(chosen: Set[str], values: Sequence[str]) -> list[str]:
    """List the `chosen` values, writing three or more versions that are neighbours among `values` as "A to B"."""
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


def _axis_label(name: str) -> str:
    return "Python" if name == "python" else name.removeprefix("env.")


def _join_words(words: Iterable[str], conjunction: str = "and") -> str:
    *rest, last = words
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last
