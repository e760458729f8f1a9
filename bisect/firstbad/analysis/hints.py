"""Guesses where a bug changed from the releases' source. Hints only order the tests, and only runs prove an edge."""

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
from firstbad.index.archives import Query, WheelInspector, is_small
from firstbad.judging.changed_functions import code_for_frame, functions_in
from firstbad.model.build import Build, File
from firstbad.model.outcome import Signature
from firstbad.model.python import STDLIB_MODULES, parse_leniently
from firstbad.model.record import digest
from firstbad.search.edges import Answers, Verdicts, open_spans

_MOST_NAMES = 40
_LAYOUT = re.compile(rb"""[\s'",]+""")

_NEW_SERIES_WEIGHT = 4.0  # behaviour changes far more often in x.y.0 than in a patch
_CHANGED_FUNCTION_WEIGHTS = (12.0, 6.0, 6.0, 3.0, 3.0)  # for each function of the traceback, innermost first
_REWRITTEN_WEIGHT = 60.0  # for a keyword of the script whose every line changed
_BACKPORT_WEIGHT = 20.0
_BACKPORT_SLACK = timedelta(days=1)  # a fix and its backports often go out on one day, in any order
_LACKING_FACTOR = 0.05  # multiplies the weight between two builds that both lack a name that the script uses
_MOST_WHEELS = 64  # the most releases whose wheels are read at once

T = TypeVar("T")
Function = tuple[str, str]  # a file, and the bare name of a function in it
_BUILTIN_NAMES = frozenset(name for each in (builtins, str, list, dict, set) for name in dir(each))


def names_used(script: str) -> dict[str, float]:
    """Return the keywords, attributes and imported names that a script uses, each with a weight.

    Keywords weigh most, since a short repro passes one only if the bug needs it.
    """
    nodes = list(ast.walk(parse_leniently(script)))
    keywords = [node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg]
    others = [node.attr for node in nodes if isinstance(node, ast.Attribute)]
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] not in STDLIB_MODULES:
            others += [alias.name for alias in node.names]
    names = [name for name in dict.fromkeys(keywords + others) if len(name) > 2 and name not in _BUILTIN_NAMES]
    return {name: 1.0 if name in keywords else 0.25 for name in names[:_MOST_NAMES]}


def mentions(sources: Mapping[str, bytes], names: Iterable[str]) -> list[set[int]]:
    """For each name, return checksums of the source lines that contain it, ignoring spacing, quotes and commas."""
    text = b"\n".join(sources.values()) + b"\n"
    return [{zlib.crc32(_LAYOUT.sub(b"", line)) for line in _lines_with(name.encode(), text)} for name in names]


def _lines_with(word: bytes, text: bytes) -> Iterator[bytes]:
    end = 0
    for found in re.finditer(word + rb"\b(?<!\w" + word + rb")", text):
        if found.start() >= end:
            end = text.index(b"\n", found.end())
            yield text[text.rfind(b"\n", 0, found.start()) + 1 : end]


def changed_share(old: set[int], new: set[int]) -> float:
    """Return the share of lines that were added or removed, reduced where there are only one or two lines."""
    return len(old ^ new) / (len(old | new) + 2)


def fingerprints(sources: Mapping[str, bytes], functions: Sequence[Function]) -> list[str]:
    """Return a digest of the source of each function, given as its file and its name."""
    parsed = {file: functions_in(sources.get(file, b"")) for file in dict(functions)}
    return [digest(code_for_frame(parsed[file], sources.get(file, b""), function)) for file, function in functions]


class Hints:
    def __init__(self, peeker: WheelInspector, builds: Sequence[Build], script: str) -> None:
        self._peeker = peeker
        self._builds = builds
        self._names = names_used(script)
        self._functions: list[Function] = []
        self._mentions: dict[int, list[set[int]]] = {}
        self._fingerprints: dict[int, list[str]] = {}
        self._prior = [_NEW_SERIES_WEIGHT if old.series != new.series else 1.0 for old, new in pairwise(builds)]

    def weights(self, verdicts: Verdicts, sought: Answers, bug: Signature | None, outwards: bool) -> list[float]:
        """Return how likely a change is just before each build. `sought` says which builds have what is searched for.

        The first weight is for a bug older than the range, which starts out as likely as all the others together.
        """
        if bug and not set(functions := self._functions_in_traceback(bug)) & set(
            self._functions
        ):  # a frame more or less adds little
            self._functions, self._fingerprints = functions, {}
        self._read_wheels(self._worth_reading(sought, outwards))
        weights = [sum(self._prior) + 1, *(self._weight(index, prior) for index, prior in enumerate(self._prior, 1))]
        for index in self._backports(verdicts):
            weights[index] += _BACKPORT_WEIGHT
        lacking = self._lacking_a_name(verdicts)
        return [each * (_LACKING_FACTOR if {max(at - 1, 0), at} <= lacking else 1) for at, each in enumerate(weights)]

    def _worth_reading(self, sought: Answers, outwards: bool) -> set[int]:
        """Return the builds whose source is worth reading: those around an edge, unless they are very few or many."""
        last = len(self._builds) - 1
        if outwards:  # a search in growing strides needs no hint until it has passed the edge
            spans = open_spans(sought)
        else:
            spans = open_spans({0: False, last: False, **sought}) if any(sought.values()) else [(0, last)]
        return {index for low, high in spans if 2 < high - low <= _MOST_WHEELS for index in range(low, high + 1)}

    def _backports(self, verdicts: Verdicts) -> Iterator[int]:
        """Yield the builds that may hold a backport: each older series' first release after a fix that was seen."""
        made = [build.created_at for build in self._builds]
        for fix in (index for index in verdicts if (verdicts.get(index - 1), verdicts[index]) == ("bad", "good")):
            for index, (old, new) in enumerate(pairwise(made[:fix]), 1):
                if old and new and (fixed := made[fix]) and old < fixed - _BACKPORT_SLACK <= new:
                    yield index

    def _lacking_a_name(self, verdicts: Verdicts) -> set[int]:
        """Return the builds that lack a name which the script uses and every passing build has."""
        read = {index: lines for index, lines in self._mentions.items() if lines}
        passing = [lines for index, lines in read.items() if verdicts.get(index) == "good"]
        needed = [name for name, found in enumerate(zip(*passing, strict=True)) if all(found)]
        return {index for index, lines in read.items() if not all(lines[name] for name in needed)}

    def _functions_in_traceback(self, bug: Signature) -> list[Function]:
        """Return the package's own functions in a failure's traceback, innermost first."""
        own = self._builds[0].package.replace("-", "_")
        frames = (frame for frame in reversed(bug.frames) if frame.file.lower().startswith(own))
        return list(dict.fromkeys((frame.file, frame.function) for frame in frames))[: len(_CHANGED_FUNCTION_WEIGHTS)]

    def _weight(self, index: int, prior: float) -> float:
        """Return how likely a change is just before this build, from how much relevant source it changed."""
        digests = zip(
            _CHANGED_FUNCTION_WEIGHTS,
            self._fingerprints.get(index - 1, ()),
            self._fingerprints.get(index, ()),
            strict=False,
        )
        lines = zip(
            self._names.values(), self._mentions.get(index - 1, ()), self._mentions.get(index, ()), strict=False
        )
        by_traceback = 1 + sum(weight for weight, old, new in digests if old != new)
        # The square root lets one changed line count, though never for as much as a rewrite.
        by_names = _REWRITTEN_WEIGHT * math.sqrt(sum(weight * changed_share(old, new) for weight, old, new in lines))
        return prior * by_traceback + by_names

    def _read_wheels(self, indices: set[int]) -> None:
        """Read from these builds' wheels the traceback's functions, and the lines with the script's names."""
        names, functions = list(self._names), self._functions
        wheels = {index: file for index in indices if (file := _smallest_wheel(self._builds[index]))}
        if functions:
            code = Query(functions, list[str], dict(functions).__contains__, partial(fingerprints, functions=functions))
            self._fingerprints |= self._query_wheels(
                code, {at: file for at, file in wheels.items() if at not in self._fingerprints}
            )
        if names:
            lines = Query(names, list[set[int]], _is_python, partial(mentions, names=names))
            unread = {at: file for at, file in wheels.items() if at not in self._mentions and is_small(file)}
            self._mentions |= self._query_wheels(lines, unread)

    def _query_wheels(self, query: Query[T], wheels: dict[int, File]) -> dict[int, list[T]]:
        """Run a query on several wheels at once, and return the answers by build."""
        with activity.thread_pool(8) as pool:
            answers = pool.map(lambda file: self._peeker.run_query(file, query), wheels.values())
            return dict(zip(wheels, answers, strict=True))


def _is_python(path: str) -> bool:
    return path.endswith(".py")


def _smallest_wheel(build: Build) -> File | None:
    wheels = build.release.wheels if build.release else []
    return min(wheels, key=lambda file: file.size or math.inf, default=None)
