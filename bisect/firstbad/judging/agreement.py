"""Recognises a bug in which two ways of computing one thing disagree, whatever their values are."""

import ast
import math
import re
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from firstbad.judging import printing
from firstbad.model.outcome import Outcome, StatementOutput
from firstbad.model.python import parse_leniently
from firstbad.model.records import Verdict

_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)(?![A-Za-z_\d])", re.ASCII)
_MOST_OUTPUTS = 12
_ROUNDING = 2e-4  # as a share of the largest number; frameworks print four decimals


class Place(NamedTuple):
    """Where a value was printed: by which statement, and in which half of its output if it ran twice."""

    line: int
    half: int | None = None


@dataclass(frozen=True)
class DisagreementBug:
    """Some pair of outputs should agree. The bug is gone where one of the pairs that differed does."""

    pairs: tuple[tuple[Place, Place], ...]

    def verdict(self, outcome: Outcome) -> Verdict:
        values = _values(outcome)
        printed = [(values[one], values[other]) for one, other in self.pairs if one in values and other in values]
        if any(_agree(*pair) for pair in printed):
            return "good"
        return "bad" if len(printed) == len(self.pairs) else "unknown"


def find_disagreement(outcome: Outcome) -> DisagreementBug | None:
    """Return the pairs of outputs that have the same form and differ, if there are any."""
    values = _values(outcome)
    pairs = [
        (one, other)
        for one, other in combinations(values, 2)
        if (one.line == other.line and None not in (one.half, other.half)) or one.half is other.half is None
        if _form(values[one]) == _form(values[other]) and not _agree(values[one], values[other])
    ]
    return DisagreementBug(tuple(pairs)) if pairs else None


def _values(outcome: Outcome) -> dict[Place, str]:
    values: dict[Place, str] = {}
    for printed in outcome.printed[-_MOST_OUTPUTS:]:
        lines = _without_labels(printed).strip().splitlines()
        if lines and "version" not in printed.statement:
            values[Place(printed.line)] = "\n".join(lines)
        if lines and len(lines) % 2 == 0 and not _is_from_a_longer_loop(printed):
            middle = len(lines) // 2
            for half, part in enumerate([lines[:middle], lines[middle:]]):
                values[Place(printed.line, half)] = "\n".join(part).split(": ", 1)[-1]
    return values


def _is_from_a_longer_loop(printed: StatementOutput) -> bool:
    """Whether a statement printed one kind of line more than twice, so that its halves are not two results."""
    lines = printed.text.strip().splitlines()
    return len(lines) > 2 and len({_NUMBER.sub("", line) for line in lines}) == 1


def _without_labels(printed: StatementOutput) -> str:
    """Remove from an output the text that its `print` spells out, such as "eager:"."""
    text = printed.text
    for node in parse_leniently(printed.statement).body:
        arguments = node.value.args if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) else []
        for part in (part for each in arguments for part in getattr(each, "values", [each])):
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                text = text.replace(part.value, " ", 1)
    return text


def _form(value: str) -> int:
    return len(_NUMBER.findall(value))


def _agree(one: str, other: str) -> bool:
    """Whether two values are the same, but for rounding and for words beside their numbers such as `grad_fn`."""
    left, right = ([float(number) for number in _NUMBER.findall(each)] for each in (one, other))
    if not left or len(left) != len(right):
        return printing.normalise_value(one) == printing.normalise_value(other)
    scale = max((abs(each) for each in left + right if math.isfinite(each) and each % 1), default=0)
    return all(str(a) == str(b) or abs(a - b) <= _ROUNDING * scale for a, b in zip(left, right, strict=True))
