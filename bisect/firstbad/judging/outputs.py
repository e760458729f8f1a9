"""Compares what two runs printed and watched, less whatever differs between two runs of one of them."""

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from firstbad.judging import values
from firstbad.judging.likeness import same_bug
from firstbad.judging.noise import plain, steady
from firstbad.judging.values import ArrayReader, Tolerance
from firstbad.model.findings import Difference
from firstbad.model.outcome import Leaf, Outcome

_NUMBER = re.compile(r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?")
_WARNING = re.compile(r"(?m)^\S.*?:\d+: (\w*Warning: .*)")
_DIFF_LINES = 60
_ALIGNED_LINES = 2000  # difflib is quadratic
_CLOCKS = re.compile(r"(?i)\b(timestamp|date|pid)$")


@dataclass
class Comparer:
    """`versions` are those of the builds compared: a script that prints its version has not changed thereby."""

    tolerance: Tolerance
    read: ArrayReader
    versions: Iterable[str] = ()
    noisy_values: set[str] = field(default_factory=set)
    noisy_lines: dict[str, re.Pattern[str]] = field(default_factory=dict)
    noisy_warnings: set[str] = field(default_factory=set)
    unordered: bool = False

    def __post_init__(self) -> None:
        known = "|".join(map(re.escape, sorted(self.versions, key=len, reverse=True))) or "(?!)"
        self._version = re.compile(rf"(?<![\w.])(?:{known})(?![\w.]*\w)")

    def learn(self, one: Outcome, again: Outcome) -> None:
        """Set aside what differs between two runs of the same thing."""
        exact = Tolerance(0, 0)
        for difference in values.compare(one.values, again.values, self.tolerance, self.read):
            self.noisy_values.add(difference.name)
        self.noisy_values |= {
            difference.name
            for difference in values.compare(_scalars(one), _scalars(again), exact, self.read)
            if _CLOCKS.search(difference.name)  # so large that a tolerance hides their drift for a while
        }
        self.noisy_warnings |= _warnings(one) ^ _warnings(again)
        first, second = self._lines(one), self._lines(again)
        if first != second and sorted(first) == sorted(second):
            self.unordered = True
            return
        for ours, theirs in _changed_blocks(first, second):
            pairs = zip(ours, theirs, strict=True) if len(ours) == len(theirs) else ((x, x) for x in ours + theirs)
            for line, other in pairs:
                self.noisy_lines.setdefault(*_template(line, other))

    def distrust(self, paths: Iterable[str]) -> None:
        """Set aside watched values that were seen to vary in some other way."""
        self.noisy_values.update(paths)

    def set_aside(self) -> list[str]:
        lines = [f"output like {line!r}" for line in self.noisy_lines]
        order = ["the order of output lines"] if self.unordered else []
        return [
            *sorted(self.noisy_values),
            *lines,
            *order,
            *(f"warning {each!r}" for each in self.noisy_warnings),
        ]

    def watched(self, left: Outcome, right: Outcome) -> list[Difference]:
        found = values.compare(left.values, right.values, self.tolerance, self.read)
        return [each for each in found if each.name not in self.noisy_values]

    def printed(self, left: Outcome, right: Outcome) -> list[Difference]:
        ours, theirs = self._steady_lines(left), self._steady_lines(right)
        if len(ours) == len(theirs) and all(map(self._same_line, ours, theirs)):
            return []
        start = next((n for n, pair in enumerate(zip(ours, theirs, strict=False)) if not self._same_line(*pair)), None)
        start = min(len(ours), len(theirs)) if start is None else start
        shown = [lines[max(start - 2, 0) :][:_ALIGNED_LINES] for lines in (ours, theirs)]
        diff = list(difflib.unified_diff(shown[0], shown[1], lineterm="", n=2))[2 : 2 + _DIFF_LINES]
        first = [lines[start][:200] if start < len(lines) else "" for lines in (ours, theirs)]
        return [Difference(name="output", left=first[0], right=first[1], detail="\n".join(diff))]

    def everything(self, left: Outcome, right: Outcome) -> Iterator[Difference]:
        if left.status != right.status:
            yield Difference(name="outcome", left=left.status, right=right.status)
        ours, theirs = left.signature, right.signature
        if not same_bug(ours, theirs) if ours and theirs else ours != theirs:
            yield Difference(name="signature", left=str(ours or "none"), right=str(theirs or "none"))
        yield from self.watched(left, right)
        yield from self.printed(left, right)
        one, other = _warnings(left) - self.noisy_warnings, _warnings(right) - self.noisy_warnings
        if one != other:
            only = ["; ".join(sorted(each))[:1000] or "none" for each in (one - other, other - one)]
            yield Difference(name="warnings", left=only[0], right=only[1])

    def _lines(self, outcome: Outcome) -> list[str]:
        return [steady(line[:2000].rstrip()) + line[2000:] for line in plain(outcome.stdout).splitlines()]

    def _steady_lines(self, outcome: Outcome) -> list[str]:
        patterns = list(self.noisy_lines.values())
        lines = [line for line in self._lines(outcome) if not any(each.fullmatch(line) for each in patterns)]
        return sorted(lines) if self.unordered else lines

    def _same_line(self, one: str, other: str) -> bool:
        if one == other:
            return True
        if self._is_version_line(one) and self._version.sub("", one) == self._version.sub("", other):
            return True
        if _NUMBER.sub("0", one) != _NUMBER.sub("0", other):
            return False
        pairs = zip(_NUMBER.findall(one), _NUMBER.findall(other), strict=True)
        return all(self.tolerance.admits(_number(left), _number(right)) for left, right in pairs)

    def _is_version_line(self, line: str) -> bool:
        """A version such as 1.0 could as well be a result, unless the line says what it is."""
        found = self._version.search(line)
        return bool(found and (found[0].count(".") > 1 or re.search(r"(?i)version|release|using|running", line)))


def _scalars(outcome: Outcome) -> dict[str, Leaf]:
    return {path: leaf for path, leaf in outcome.values.items() if leaf.kind == "scalar"}


def _number(text: str) -> float:
    return int(text) if re.fullmatch(r"-?\d{1,300}", text) else float(text)


def _warnings(outcome: Outcome) -> set[str]:
    lines = (line[:1000] for line in plain(outcome.log).splitlines() if "Warning: " in line)
    return {steady(found[1]) for found in map(_WARNING.match, lines) if found}


def _changed_blocks(first: list[str], second: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    if len(first) == len(second):
        yield from (([one], [other]) for one, other in zip(first, second, strict=True) if one != other)
        return
    matcher = difflib.SequenceMatcher(None, first[:_ALIGNED_LINES], second[:_ALIGNED_LINES], autojunk=False)
    yield from ((first[a:b], second[c:d]) for kind, a, b, c, d in matcher.get_opcodes() if kind != "equal")


def _template(line: str, other: str) -> tuple[str, re.Pattern[str]]:
    """A pattern for a noisy line: its steady words, with a wildcard for each word that varied."""
    ours, theirs = line.split(), other.split()
    if len(ours) != len(theirs) or line == other:
        theirs = [word if word in theirs and not re.search(r"\d", word) else "" for word in ours]
    words = [word if word == twin else "…" for word, twin in zip(ours, theirs, strict=True)]
    pattern = r"\s+".join(r"\S+" if word == "…" else re.escape(word) for word in words)
    return " ".join(words)[:200], re.compile(rf"\s*{pattern}")
