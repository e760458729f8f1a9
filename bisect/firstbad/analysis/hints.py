"""What is known before running, as weights for the search. Hints only order the probes; runs prove an edge."""

import ast
import builtins
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from itertools import pairwise
from typing import TypeVar

from firstbad import activity
from firstbad.index.archives import Peeker, Query, is_small
from firstbad.judging.changed_functions import functions_in, text_of
from firstbad.model.build import Build, File
from firstbad.model.outcome import Signature
from firstbad.model.python import STANDARD, parse_leniently
from firstbad.model.record import digest
from firstbad.search.edges import Answers, Verdicts, open_spans

_MOST_NAMES = 40
_LAYOUT = re.compile(rb"""[\s'",]+""")

T = TypeVar("T")
_NEW_SERIES = 4.0  # behaviour changes far more often in x.y.0 than in a patch
_CHANGED = (12.0, 6.0, 6.0, 3.0, 3.0)  # for each function of the traceback, innermost first
_REWRITTEN = 60.0  # for a keyword of the script whose every line changed
_BACKPORT = 20.0
_TOGETHER = timedelta(days=1)  # a fix and its backports often go out on one day, in any order
_LACKING = 0.05  # a factor, between two builds on which the script can hardly pass
_WIDEST = 64  # releases whose wheels are worth looking into at once


Place = tuple[str, str]  # a file, and the bare name of a function in it
_EVERYDAY = frozenset(name for each in (builtins, str, list, dict, set) for name in dir(each))


def names_used(script: str) -> dict[str, float]:
    """The names through which a script uses its packages, each with how telling it is.

    A short repro passes a keyword only if the bug needs it, while any script has to name classes and methods.
    """
    nodes = list(ast.walk(parse_leniently(script)))
    keywords = [node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg]
    others = [node.attr for node in nodes if isinstance(node, ast.Attribute)]
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] not in STANDARD:
            others += [alias.name for alias in node.names]
    names = [name for name in dict.fromkeys(keywords + others) if len(name) > 2 and name not in _EVERYDAY]
    return {name: 1.0 if name in keywords else 0.25 for name in names[:_MOST_NAMES]}


def mentions(sources: Mapping[str, bytes], names: Iterable[str]) -> list[set[int]]:
    """For each name, a checksum of every line that holds it, wherever the line stands and however it is laid out."""
    text = b"\n".join(sources.values()) + b"\n"
    return [{zlib.crc32(_LAYOUT.sub(b"", line)) for line in _lines_with(name.encode(), text)} for name in names]


def _lines_with(word: bytes, text: bytes) -> Iterator[bytes]:
    end = 0
    for found in re.finditer(word + rb"\b(?<!\w" + word + rb")", text):
        if found.start() >= end:
            end = text.index(b"\n", found.end())
            yield text[text.rfind(b"\n", 0, found.start()) + 1 : end]


def change(old: set[int], new: set[int]) -> float:
    """The share of a name's lines that came or went, toned down where there are only one or two."""
    return len(old ^ new) / (len(old | new) + 2)


def fingerprints(sources: Mapping[str, bytes], places: Sequence[Place]) -> list[str]:
    """A digest of the code at each place."""
    parsed = {file: functions_in(sources.get(file, b"")) for file in dict(places)}
    return [digest(text_of(parsed[file], sources.get(file, b""), function)) for file, function in places]


class Hints:
    def __init__(self, peeker: Peeker, builds: Sequence[Build], script: str) -> None:
        self._peeker = peeker
        self._builds = builds
        self._names = names_used(script)
        self._places: list[Place] = []
        self._mentions: dict[int, list[set[int]]] = {}
        self._prints: dict[int, list[str]] = {}
        self._prior = [_NEW_SERIES if old.series != new.series else 1.0 for old, new in pairwise(builds)]

    def weights(self, verdicts: Verdicts, sought: Answers, bug: Signature | None, gallops: bool) -> list[float]:
        """For `History`. `sought` says which builds have whatever the search in hand is looking for.

        Until the source says otherwise, the bug is as likely to be older than the range as not.
        """
        if bug and not set(places := self._places_in(bug)) & set(self._places):  # a frame more or less adds little
            self._places, self._prints = places, {}
        self._look_into(self._in_criterion(sought, gallops))
        weights = [sum(self._prior) + 1, *(self._weight(index, prior) for index, prior in enumerate(self._prior, 1))]
        for index in self._backports(verdicts):
            weights[index] += _BACKPORT
        lacking = self._lacking_a_name(verdicts)
        return [each * (_LACKING if {max(at - 1, 0), at} <= lacking else 1) for at, each in enumerate(weights)]

    def _in_criterion(self, sought: Answers, gallops: bool) -> set[int]:
        """The builds among which an edge hides, where they are neither too few to need a hint nor too many to read."""
        last = len(self._builds) - 1
        if gallops:  # its strides need no hint
            spans = open_spans(sought)
        else:
            spans = open_spans({0: False, last: False, **sought}) if any(sought.values()) else [(0, last)]
        return {index for low, high in spans if 2 < high - low <= _WIDEST for index in range(low, high + 1)}

    def _backports(self, verdicts: Verdicts) -> Iterator[int]:
        """Each older line's first release after a fix that was seen."""
        made = [build.made for build in self._builds]
        for fix in (index for index in verdicts if (verdicts.get(index - 1), verdicts[index]) == ("bad", "good")):
            for index, (old, new) in enumerate(pairwise(made[:fix]), 1):
                if old and new and (fixed := made[fix]) and old < fixed - _TOGETHER <= new:
                    yield index

    def _lacking_a_name(self, verdicts: Verdicts) -> set[int]:
        """The builds that are without some name of the script which every passing build has."""
        read = {index: lines for index, lines in self._mentions.items() if lines}
        passing = [lines for index, lines in read.items() if verdicts.get(index) == "good"]
        needed = [name for name, found in enumerate(zip(*passing, strict=True)) if all(found)]
        return {index for index, lines in read.items() if not all(lines[name] for name in needed)}

    def _places_in(self, bug: Signature) -> list[Place]:
        own = self._builds[0].package.replace("-", "_")
        frames = (frame for frame in reversed(bug.frames) if frame.file.lower().startswith(own))
        return list(dict.fromkeys((frame.file, frame.function) for frame in frames))[: len(_CHANGED)]

    def _weight(self, index: int, prior: float) -> float:
        prints = zip(_CHANGED, self._prints.get(index - 1, ()), self._prints.get(index, ()), strict=False)
        lines = zip(
            self._names.values(), self._mentions.get(index - 1, ()), self._mentions.get(index, ()), strict=False
        )
        by_traceback = 1 + sum(weight for weight, old, new in prints if old != new)
        # The root lets one changed line count, though never for as much as a rewrite.
        by_names = _REWRITTEN * math.sqrt(sum(weight * change(old, new) for weight, old, new in lines))
        return prior * by_traceback + by_names

    def _look_into(self, indices: set[int]) -> None:
        names, places = list(self._names), self._places
        wheels = {index: file for index in indices if (file := _smallest_wheel(self._builds[index]))}
        if places:
            code = Query(places, list[str], dict(places).__contains__, partial(fingerprints, places=places))
            self._prints |= self._ask(code, {at: file for at, file in wheels.items() if at not in self._prints})
        if names:
            lines = Query(names, list[set[int]], _is_python, partial(mentions, names=names))
            unread = {at: file for at, file in wheels.items() if at not in self._mentions and is_small(file)}
            self._mentions |= self._ask(lines, unread)

    def _ask(self, query: Query[T], wheels: dict[int, File]) -> dict[int, list[T]]:
        with activity.thread_pool(8) as pool:
            answers = pool.map(lambda file: self._peeker.ask(file, query), wheels.values())
            return dict(zip(wheels, answers, strict=True))


def _is_python(path: str) -> bool:
    return path.endswith(".py")


def _smallest_wheel(build: Build) -> File | None:
    wheels = build.release.wheels if build.release else []
    return min(wheels, key=lambda file: file.size or math.inf, default=None)
