"""The shape of what one build prints: the lines that it always prints, and the places where its runs differ.

Only what was seen to vary is left open, and only in its place. A timing on a line of its own must not hide a result.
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
_OPEN = "…"
_WORD = "word"

Skeleton = tuple[str, ...]  # what a line is known by from run to run: its words, and whether it has more
Alike = Callable[[str, str], bool]  # whether two lines, or two tokens, count as the same


@dataclass
class _Line:
    text: str
    open_tokens: set[int] = field(default_factory=set)
    ends: tuple[int, int] | None = None  # where the number of tokens varies: how many hold still at each end

    @property
    def is_noisy(self) -> bool:
        return bool(self.open_tokens or self.ends)

    def learn(self, other: str) -> None:
        if other == self.text:
            return
        ours, theirs = _TOKEN.findall(self.text), _TOKEN.findall(other)
        if len(ours) == len(theirs):
            self.open_tokens |= {place for place, token in enumerate(ours) if token != theirs[place]}
            return
        words = list(takewhile(lambda token: not _has_digit(token), ours))  # a list's first numbers may agree by chance
        start = _common_start(words, theirs)
        end = _common_start(ours[start:][::-1], theirs[start:][::-1])
        self.ends = (min(start, self.ends[0]), min(end, self.ends[1])) if self.ends else (start, end)

    def admits(self, other: str, alike: Alike) -> bool:
        if not self.is_noisy:
            return alike(self.text, other)
        ours, theirs = _TOKEN.findall(self.text), _TOKEN.findall(other)
        if self.ends:
            start, end = self.ends
            places = [*range(start), *range(-end, 0)]
        elif len(ours) == len(theirs):
            places = list(range(len(ours)))
        else:
            return False
        if len(theirs) < len(places):
            return False
        return all(place % len(ours) in self.open_tokens or alike(ours[place], theirs[place]) for place in places)

    def template(self) -> str:
        tokens = list(_TOKEN.finditer(self.text))
        spans = [tokens[place].span() for place in self.open_tokens]
        if self.ends:
            start, end = self.ends
            middle = tokens[start - 1].end() if start else 0, tokens[-end].start() if end else len(self.text)
            spans = [middle, *(span for span in spans if span[1] <= middle[0] or span[0] >= middle[1])]
        text = self.text
        for begin, stop in sorted(spans, reverse=True):
            text = text[:begin] + _OPEN + text[stop:]
        return text.strip()[:200]


class Mismatch(NamedTuple):
    """Where an output first leaves a shape."""

    ours: list[str]  # the lines of each, from a little before that place
    theirs: list[str]
    our_line: str
    their_line: str


class Shape:
    def __init__(self, lines: list[str], other_runs: Sequence[list[str]] = ()) -> None:
        self._is_unordered = any(_are_reordered(lines, run) for run in other_runs)
        self._roaming: set[Skeleton] = set()  # worded lines that come any number of times, anywhere
        for run in other_runs:
            self._roaming |= _roaming(self._arranged(lines), self._arranged(run))
        self._lines = [_Line(text) for text in self._arranged(lines)]
        # By the line that they come before: the forms of wordless lines that come any number of times there.
        self._stretches: dict[int, set[Skeleton]] = defaultdict(set)
        self._optional: set[int] = set()  # our own lines within such a stretch
        for run in other_runs:
            self._learn(self._arranged(run))

    @property
    def is_all_noise(self) -> bool:
        """Whether something was printed, and no word of it can be compared."""
        kept = (line.template() for place, line in enumerate(self._lines) if place not in self._optional)
        return bool(self.noise()) and not any(re.search(r"\w", each) for each in kept)

    def noise(self) -> list[str]:
        lines = [
            line.template() for place, line in enumerate(self._lines) if line.is_noisy and place not in self._optional
        ]
        lines += [" ".join(skeleton)[:200] for skeleton in sorted(self._roaming)]
        noise = [f"output like {line!r}" for line in dict.fromkeys(lines)]
        noise += [f"a varying number of output lines from line {place + 1}" for place in sorted(self._stretches)]
        return [*noise, "the order of output lines"] if self._is_unordered else noise

    def resembles_noise(self, text: str) -> bool:
        """Whether a line is of a kind with one that was seen to vary."""
        noisy = {_skeleton(line.text) for line in self._lines if line.is_noisy}
        return _skeleton(text) in noisy | self._roaming or any(_form(text) in each for each in self._stretches.values())

    def mismatch(self, lines: list[str], alike: Alike) -> Mismatch | None:
        theirs = self._arranged(lines)
        reached = {0}  # how many of their lines may have been matched by ours so far
        for place, line in enumerate(self._lines):
            reached = self._past_stretch(place, reached, theirs)
            if place in self._optional:
                continue
            onward = {count + 1 for count in reached if count < len(theirs) and line.admits(theirs[count], alike)}
            if not onward:
                return self._mismatch_at(place, theirs, max(reached), alike)
            reached = onward
        reached = self._past_stretch(len(self._lines), reached, theirs)
        return None if len(theirs) in reached else self._mismatch_at(len(self._lines), theirs, max(reached), alike)

    def _arranged(self, lines: list[str]) -> list[str]:
        if self._roaming:
            lines = [line for line in lines if _skeleton(line) not in self._roaming]
        return sorted(lines, key=lambda line: (_skeleton(line), line)) if self._is_unordered else lines

    def _learn(self, run: list[str]) -> None:
        for ours, theirs in _blocks([line.text for line in self._lines], run):
            if len(ours) == len(theirs):
                for place, other in zip(ours, theirs, strict=True):
                    self._lines[place].learn(run[other])
                continue
            texts = [*(self._lines[place].text for place in ours), *(run[place] for place in theirs)]
            forms, start = set(map(_form, texts)), ours.start
            following = texts[0]
            while start and self._leads_up_to(following, self._lines[start - 1], forms):
                start -= 1
                following = self._lines[start].text
            self._stretches[start] |= forms
            self._optional.update(range(start, ours.stop))

    @staticmethod
    def _leads_up_to(following: str, line: _Line, forms: set[Skeleton]) -> bool:
        """A loop's first rounds are there in both runs. They are known by being noisy too, or by counting."""
        counts = re.fullmatch(r"\d{1,9}", line.text) and following == str(int(line.text) + 1)
        return _form(line.text) in forms and bool(line.is_noisy or counts)

    def _past_stretch(self, place: int, reached: set[int], theirs: list[str]) -> set[int]:
        if place not in self._stretches:
            return reached
        onward = set(reached)
        for count in range(min(reached), len(theirs)):
            if count in onward and _form(theirs[count]) in self._stretches[place]:
                onward.add(count + 1)
        return onward

    def _mismatch_at(self, place: int, theirs: list[str], count: int, alike: Alike) -> Mismatch:
        context = min(place, count, 2)
        ours = self._lines[place - context :][:_ALIGNED_LINES]
        shown = theirs[count - context :][:_ALIGNED_LINES]
        for number, (line, other) in enumerate(zip(ours, shown, strict=False)):
            if line.admits(other, alike):  # noise would clutter the difference
                shown[number] = line.text
        our_line = self._lines[place].text if place < len(self._lines) else ""
        return Mismatch([line.text for line in ours], shown, our_line, theirs[count] if count < len(theirs) else "")


def _has_digit(token: str) -> bool:
    return any(map(str.isdigit, token))


def _is_word(token: str) -> bool:
    return token.isidentifier() and not _has_digit(token)


def _skeleton(line: str) -> Skeleton:
    tokens = _TOKEN.findall(line)
    words = tuple(filter(_is_word, tokens))
    if not words:
        return _form(line)
    return words if len(words) == len(tokens) else (*words, _OPEN)


def _form(line: str) -> Skeleton:
    """The kinds of token in a line, however many there are of each."""
    kinds = {_WORD if _is_word(token) else _OPEN for token in _TOKEN.findall(line)}
    return tuple(sorted(kinds))


def _common_start(one: Sequence[object], other: Sequence[object]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def _are_reordered(first: list[str], second: list[str]) -> bool:
    if first == second or len(first) != len(second):
        return False
    ours, theirs = list(map(_skeleton, first)), list(map(_skeleton, second))
    return sorted(first) == sorted(second) or (ours != theirs and sorted(ours) == sorted(theirs))


def _roaming(first: list[str], second: list[str]) -> set[Skeleton]:
    """Of the lines that one run has and the other lacks, those with a word to know them by, and more than that."""
    found = set()
    for ours, theirs in _blocks(first, second):
        if len(ours) != len(theirs):
            found |= {*(_skeleton(first[place]) for place in ours), *(_skeleton(second[place]) for place in theirs)}
    return {skeleton for skeleton in found if len(skeleton) > 1 and any(map(str.isidentifier, skeleton))}


def _blocks(first: list[str], second: list[str]) -> Iterator[tuple[range, range]]:
    """Stretches of two runs that answer to each other. Where the two are equally long, so do their lines."""
    end = _common_start(first[::-1], second[::-1])
    ours, theirs = (list(map(_skeleton, run[: len(run) - end])) for run in (first, second))
    start = _common_start(ours, theirs)
    yield range(start), range(start)
    if max(len(ours), len(theirs)) - start > _ALIGNED_LINES:
        yield range(start, len(ours)), range(start, len(theirs))
        return
    matcher = difflib.SequenceMatcher(None, ours[start:], theirs[start:], autojunk=False)
    for _, our_start, our_end, their_start, their_end in matcher.get_opcodes():
        yield range(start + our_start, start + our_end), range(start + their_start, start + their_end)
