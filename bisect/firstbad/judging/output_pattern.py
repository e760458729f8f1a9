"""Learns which parts of a build's output are fixed and which vary between runs, and matches other output to that.

Only what was seen to vary is ignored, and only at its position, so that a timing line cannot hide a changed result.
"""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

_TOKEN = re.compile(
    r"(?:\d{4}-\d\d-\d\d[T _])?\d\d?:\d\d:\d\d(?:[.,]\d+)?"  # a clock's minutes change less often than its seconds
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|-?\w+(?:\.\d\w*)*(?:(?<=\de)[-+]\d+)?"
    r"|\S"
)
_ALIGNED_LINES = 2000  # difflib is quadratic
_WILDCARD = "…"
_WORD = "word"

LineKey = tuple[str, ...]  # identifies a line across runs: its words, plus a wildcard if it has other tokens
AreEquivalent = Callable[[str, str], bool]  # whether two lines, or two tokens, count as the same


@dataclass
class _Line:
    """One line of output, and the parts of it that vary between runs."""

    text: str
    varying_tokens: set[int] = field(default_factory=set)
    fixed_ends: tuple[int, int] | None = None  # if the number of tokens varies: how many are fixed at each end

    @property
    def is_noisy(self) -> bool:
        return bool(self.varying_tokens or self.fixed_ends)

    def learn(self, other: str) -> None:
        """Mark as varying the tokens that differ in `other`, which is the same line from another run."""
        if other == self.text:
            return
        ours, theirs = _TOKEN.findall(self.text), _TOKEN.findall(other)
        if len(ours) == len(theirs):
            self.varying_tokens |= {place for place, token in enumerate(ours) if token != theirs[place]}
            return
        words = list(takewhile(lambda token: not _has_digit(token), ours))  # a list's first numbers may agree by chance
        start = _common_prefix_length(words, theirs)
        end = _common_prefix_length(ours[start:][::-1], theirs[start:][::-1])
        self.fixed_ends = (
            (min(start, self.fixed_ends[0]), min(end, self.fixed_ends[1])) if self.fixed_ends else (start, end)
        )

    def matches(self, other: str, are_equivalent: AreEquivalent) -> bool:
        """Whether `other` equals this line, apart from the tokens that are known to vary."""
        if not self.is_noisy:
            return are_equivalent(self.text, other)
        ours, theirs = _TOKEN.findall(self.text), _TOKEN.findall(other)
        if self.fixed_ends:
            start, end = self.fixed_ends
            places = [*range(start), *range(-end, 0)]
        elif len(ours) == len(theirs):
            places = list(range(len(ours)))
        else:
            return False
        if len(theirs) < len(places):
            return False
        return all(
            place % len(ours) in self.varying_tokens or are_equivalent(ours[place], theirs[place]) for place in places
        )

    def template(self) -> str:
        """Return the line with "…" in place of the parts that vary."""
        tokens = list(_TOKEN.finditer(self.text))
        spans = [tokens[place].span() for place in self.varying_tokens]
        if self.fixed_ends:
            start, end = self.fixed_ends
            middle = tokens[start - 1].end() if start else 0, tokens[-end].start() if end else len(self.text)
            spans = [middle, *(span for span in spans if span[1] <= middle[0] or span[0] >= middle[1])]
        text = self.text
        for begin, stop in sorted(spans, reverse=True):
            text = text[:begin] + _WILDCARD + text[stop:]
        return text.strip()[:200]


class Mismatch(NamedTuple):
    """The first place where an output differs from the expected pattern."""

    ours: list[str]  # the lines of each, from a little before that place
    theirs: list[str]
    our_line: str
    their_line: str


class OutputPattern:
    def __init__(self, lines: list[str], other_runs: Sequence[list[str]] = ()) -> None:
        self._is_unordered = any(_are_reordered(lines, run) for run in other_runs)
        self._floating: set[LineKey] = set()  # lines with words that appear any number of times, anywhere
        for run in other_runs:
            self._floating |= _floating_line_keys(self._comparable_lines(lines), self._comparable_lines(run))
        self._lines = [_Line(text) for text in self._comparable_lines(lines)]
        # By position: the token kinds of the lines without words that appear any number of times there.
        self._repeats: dict[int, set[LineKey]] = defaultdict(set)
        self._optional: set[int] = set()  # the positions of our own lines that are such repeats
        for run in other_runs:
            self._learn(self._comparable_lines(run))

    @property
    def is_all_noise(self) -> bool:
        """Whether something was printed, and no word of it can be compared."""
        kept = (line.template() for place, line in enumerate(self._lines) if place not in self._optional)
        return bool(self.noise()) and not any(re.search(r"\w", each) for each in kept)

    def noise(self) -> list[str]:
        """Describe each way in which the output varies between runs."""
        lines = [
            line.template() for place, line in enumerate(self._lines) if line.is_noisy and place not in self._optional
        ]
        lines += [" ".join(key)[:200] for key in sorted(self._floating)]
        noise = [f"output like {line!r}" for line in dict.fromkeys(lines)]
        noise += [f"a varying number of output lines from line {place + 1}" for place in sorted(self._repeats)]
        return [*noise, "the order of output lines"] if self._is_unordered else noise

    def resembles_noise(self, text: str) -> bool:
        """Whether a line looks like one that was seen to vary."""
        noisy = {_line_key(line.text) for line in self._lines if line.is_noisy}
        return _line_key(text) in noisy | self._floating or any(
            _token_kinds(text) in each for each in self._repeats.values()
        )

    def mismatch(self, lines: list[str], are_equivalent: AreEquivalent) -> Mismatch | None:
        """Return where `lines` first differ from this pattern, or None if they match it."""
        theirs = self._comparable_lines(lines)
        reached = {0}  # how many of their lines may have been matched by ours so far
        for place, line in enumerate(self._lines):
            reached = self._skip_repeats(place, reached, theirs)
            if place in self._optional:
                continue
            onward = {
                count + 1 for count in reached if count < len(theirs) and line.matches(theirs[count], are_equivalent)
            }
            if not onward:
                return self._mismatch_at(place, theirs, max(reached), are_equivalent)
            reached = onward
        reached = self._skip_repeats(len(self._lines), reached, theirs)
        return (
            None
            if len(theirs) in reached
            else self._mismatch_at(len(self._lines), theirs, max(reached), are_equivalent)
        )

    def _comparable_lines(self, lines: list[str]) -> list[str]:
        """Drop the lines that can appear anywhere, and sort the rest if their order varies."""
        if self._floating:
            lines = [line for line in lines if _line_key(line) not in self._floating]
        return sorted(lines, key=lambda line: (_line_key(line), line)) if self._is_unordered else lines

    def _learn(self, run: list[str]) -> None:
        """Record what differs in the output of another run of the same build."""
        for ours, theirs in _aligned_blocks([line.text for line in self._lines], run):
            if len(ours) == len(theirs):
                for place, other in zip(ours, theirs, strict=True):
                    self._lines[place].learn(run[other])
                continue
            texts = [*(self._lines[place].text for place in ours), *(run[place] for place in theirs)]
            kinds_seen, start = set(map(_token_kinds, texts)), ours.start
            following = texts[0]
            while start and self._is_earlier_iteration(following, self._lines[start - 1], kinds_seen):
                start -= 1
                following = self._lines[start].text
            self._repeats[start] |= kinds_seen
            self._optional.update(range(start, ours.stop))

    @staticmethod
    def _is_earlier_iteration(following: str, line: _Line, kinds_seen: set[LineKey]) -> bool:
        """Whether `line` was printed by the same variable-length loop as the line that follows it.

        A loop's first iterations appear in both runs. They are recognised because they vary too, or because they count
        up.
        """
        counts = re.fullmatch(r"\d{1,9}", line.text) and following == str(int(line.text) + 1)
        return _token_kinds(line.text) in kinds_seen and bool(line.is_noisy or counts)

    def _skip_repeats(self, place: int, reached: set[int], theirs: list[str]) -> set[int]:
        """Extend `reached`, the possible positions in `theirs`, past any lines that may repeat at `place`."""
        if place not in self._repeats:
            return reached
        onward = set(reached)
        for count in range(min(reached), len(theirs)):
            if count in onward and _token_kinds(theirs[count]) in self._repeats[place]:
                onward.add(count + 1)
        return onward

    def _mismatch_at(self, place: int, theirs: list[str], count: int, are_equivalent: AreEquivalent) -> Mismatch:
        context = min(place, count, 2)
        ours = self._lines[place - context :][:_ALIGNED_LINES]
        shown = theirs[count - context :][:_ALIGNED_LINES]
        for number, (line, other) in enumerate(zip(ours, shown, strict=False)):
            if line.matches(other, are_equivalent):  # noise would clutter the difference
                shown[number] = line.text
        our_line = self._lines[place].text if place < len(self._lines) else ""
        return Mismatch([line.text for line in ours], shown, our_line, theirs[count] if count < len(theirs) else "")


def _has_digit(token: str) -> bool:
    return any(map(str.isdigit, token))


def _is_word(token: str) -> bool:
    return token.isidentifier() and not _has_digit(token)


def _line_key(line: str) -> LineKey:
    """Return what identifies a line across runs: its words, without its numbers and punctuation."""
    tokens = _TOKEN.findall(line)
    words = tuple(filter(_is_word, tokens))
    if not words:
        return _token_kinds(line)
    return words if len(words) == len(tokens) else (*words, _WILDCARD)


def _token_kinds(line: str) -> LineKey:
    """Return the kinds of token in a line (words, others or both), however many there are of each."""
    kinds = {_WORD if _is_word(token) else _WILDCARD for token in _TOKEN.findall(line)}
    return tuple(sorted(kinds))


def _common_prefix_length(one: Sequence[object], other: Sequence[object]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def _are_reordered(first: list[str], second: list[str]) -> bool:
    if first == second or len(first) != len(second):
        return False
    ours, theirs = list(map(_line_key, first)), list(map(_line_key, second))
    return sorted(first) == sorted(second) or (ours != theirs and sorted(ours) == sorted(theirs))


def _floating_line_keys(first: list[str], second: list[str]) -> set[LineKey]:
    """Return the keys of the lines that only one of two runs printed, if they have a word and something more."""
    found = set()
    for ours, theirs in _aligned_blocks(first, second):
        if len(ours) != len(theirs):
            found |= {*(_line_key(first[place]) for place in ours), *(_line_key(second[place]) for place in theirs)}
    return {key for key in found if len(key) > 1 and any(map(str.isidentifier, key))}


def _aligned_blocks(first: list[str], second: list[str]) -> Iterator[tuple[range, range]]:
    """Yield the ranges of lines that correspond in two runs. In ranges of equal length, the lines pair up."""
    end = _common_prefix_length(first[::-1], second[::-1])
    ours, theirs = (list(map(_line_key, run[: len(run) - end])) for run in (first, second))
    start = _common_prefix_length(ours, theirs)
    yield range(start), range(start)
    if max(len(ours), len(theirs)) - start > _ALIGNED_LINES:
        yield range(start, len(ours)), range(start, len(theirs))
        return
    matcher = difflib.SequenceMatcher(None, ours[start:], theirs[start:], autojunk=False)
    for _, our_start, our_end, their_start, their_end in matcher.get_opcodes():
        yield range(start + our_start, start + our_end), range(start + their_start, start + their_end)
