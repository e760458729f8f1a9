"""Finds what a name is called in another build, by following its renames and moves through the wheels between."""

import ast
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from firstbad.model.ports import NameRule
from firstbad.model.python import parse_leniently
from firstbad.model.records import MissingName
from firstbad.porting import notices
from firstbad.porting.wheel_api import Definition, WheelApi, find_by_rules

_MOST_SERIES = 80  # release series to search for a name, which may just be a typo
_MOST_FILES = 400  # to search for a definition
_MOST_MOVES = 6
_SHARED = 0.7  # the share of token triples that must match; a move often comes with small changes
_LONGEST_STUB = 40  # lines. In a longer class or module, a notice is about one of its parts


@dataclass(frozen=True)
class BuildApi:
    """One build in the package's history, with its API."""

    label: str
    series: object
    api: WheelApi


class Move(NamedTuple):
    new: str
    why: str


class History:
    """A package's builds, oldest first. `here` is the index of the build to port to."""

    def __init__(self, builds: Sequence[BuildApi], here: int, rules: Sequence[NameRule]) -> None:
        self._builds = builds
        self._here = here
        self._rules = rules

    def follow(self, name: str) -> Move | MissingName | None:
        """Return the name's replacement in the target build, or when it was removed or added. None if unknown."""
        start, original, reasons = self._nearest_with(name), name, []
        if start is None:
            return None
        target, step = self._builds[self._here].api, 1 if start < self._here else -1
        for _ in range(_MOST_MOVES):
            last = self._last_with(name, start, step)
            having, lacking = self._builds[last], self._builds[last + step]
            release = lacking.label if step > 0 else having.label
            move = next(self._successors(name, having.api, lacking.api), None)
            if not move:
                defined = self._builds[start].api.look_up(name).found if name == original else name.split(".")
                return MissingName(name=".".join(defined), kind="removed" if step > 0 else "not-yet", release=release)
            name, start = move.new, last + step
            reasons.append(f"{move.why} in {release}")
            arrived = name if target.look_up(name).is_there else find_by_rules(target, name, self._rules)
            if arrived:
                return Move(arrived, ", and ".join(reasons))
        return None

    def _has(self, index: int, name: str) -> bool:
        return self._builds[index].api.look_up(name).is_there

    def _nearest_with(self, name: str) -> int | None:
        """Return the index of the nearest build that has `name`, among the neighbours and each series' newest."""
        ends = {build.series: index for index, build in enumerate(self._builds)}.values()
        places = {*ends, self._here - 1, self._here + 1} & set(range(len(self._builds))) - {self._here}
        nearest_first = sorted(places, key=lambda index: (abs(index - self._here), index))
        return next((index for index in nearest_first[:_MOST_SERIES] if self._has(index, name)), None)

    def _last_with(self, name: str, start: int, step: int) -> int:
        """Going from the build `start` towards the target, return the index of the last one that has `name`."""
        between = range(start + step, self._here, step)
        return start + step * bisect_left(between, True, key=lambda index: not self._has(index, name))

    def _successors(self, name: str, having: WheelApi, lacking: WheelApi) -> Iterator[Move]:
        """Yield what `name`, which one build has, may be called in the next build, which lacks it."""
        found = having.look_up(name)
        if not found.definition:
            return
        for path, why in _new_places(found.definition, ".".join(found.found), having, lacking):
            new = ".".join([path, *found.rest])
            if lacking.look_up(new).is_there:
                yield Move(new, why)
        if by_profile := find_by_rules(lacking, name, self._rules):
            yield Move(by_profile, "renamed")


def _new_places(old: Definition, reached_as: str, having: WheelApi, lacking: WheelApi) -> Iterator[tuple[str, str]]:
    """Yield dotted names to which a definition may have moved, each with its reason, the most reliable first."""
    owner = reached_as.rpartition(".")[0]
    for successor in _replacements_in_notice(old, having):
        top = reached_as.partition(".")[0]
        for path in (successor, f"{top}.{successor}", f"{owner}.{successor.rpartition('.')[2]}"):
            yield path, "its deprecation notice names this replacement; changed"
    if old.path != reached_as:
        yield old.path, "no longer exported under that name"
    for sibling in _siblings(old, having):
        if any(each.rpartition(".")[2] == old.name for each in _replacements_in_notice(sibling, having)):
            yield f"{owner}.{sibling.name}", "a deprecation notice links the two names; renamed"
    added = [each for each in _siblings(old, lacking) if not having.look_up(each.path).is_there]
    renamed = [each for each in added if _differs_only_in_name(old.code, old.name, each.code, each.name)]
    if len(renamed) == 1:
        yield from (
            (path, "the same definition was renamed") for path in (f"{owner}.{renamed[0].name}", renamed[0].path)
        )
    for same_named in _new_with_same_name(old, having, lacking):
        if _is_similar_code(having.source_code(old), lacking.source_code(same_named)):
            yield same_named.path, "the same definition moved"
    yield from _moved_with_class(old, having, lacking)


def _moved_with_class(old: Definition, having: WheelApi, lacking: WheelApi) -> Iterator[tuple[str, str]]:
    """Yield new names for a method or attribute whose whole class has moved."""
    path = old.path.rpartition(".")[0]
    owner = having.look_up(path).definition
    if owner and owner.kind == "class" and lacking.look_up(path).is_missing:
        yield from ((f"{new}.{old.name}", why) for new, why in _new_places(owner, path, having, lacking))


def _replacements_in_notice(definition: Definition, api: WheelApi) -> list[str]:
    """Return the names that a definition's deprecation notice says to use instead."""
    code = api.source_code(definition)
    if code.count("\n") > _LONGEST_STUB or (definition.kind == "class" and code.count("def ") > 1):
        code = re.split(r"(?m)^(?:class|def|async def) ", code)[0] if definition.kind != "module" else ""
    return notices.replacements_in_source(code)


def _siblings(definition: Definition, api: WheelApi) -> list[Definition]:
    """Return the other definitions in the same module or class."""
    owner = api.look_up(definition.path.rpartition(".")[0])
    if definition.kind == "module" or not owner.definition or owner.rest:
        return []
    return [each for each in api.definitions_in(owner.definition) if each.name != definition.name]


def _new_with_same_name(old: Definition, having: WheelApi, lacking: WheelApi) -> Iterator[Definition]:
    """Yield definitions with the same name and kind that are new in `lacking`. One in both builds is unrelated."""
    before, after = having.archive.files, lacking.archive.files
    changed = {path: module for module, path in lacking.modules.items() if path and before.get(path) != after[path]}
    if old.kind == "module":
        paths = [module for module in changed.values() if module.rpartition(".")[2] == old.name]
    else:
        file = having.modules.get(old.path.rpartition(".")[0])
        if not file:  # it belongs to a class
            return
        likeliest = sorted(changed, key=lambda path: (path in before, -common_prefix_length(path, file), path))
        pattern = rf"(?m)^(?:(?:class|def|async def) +{old.name}\b|{old.name} *[:=])"
        paths = [f"{changed[path]}.{old.name}" for path in lacking.archive.search(pattern, likeliest[:_MOST_FILES])]
    for path in paths:
        found, earlier = lacking.look_up(path).definition, having.look_up(path)
        was_there = earlier.is_there and earlier.definition and earlier.definition.path == path
        if found and found.kind == old.kind and not was_there:
            yield found


def _is_similar_code(one: str, other: str) -> bool:
    """Whether two pieces of code are similar enough to be one definition that has moved."""
    ours, theirs = _triples(_tokens(one)), _triples(_tokens(other))
    return bool(ours and theirs) and 2 * (ours & theirs).total() >= _SHARED * (ours.total() + theirs.total())


def _differs_only_in_name(one: str, old_name: str, other: str, new_name: str) -> bool:
    """Whether two functions or classes differ only in name. Stubs and constants match by chance, so never count."""
    ours = [new_name if token == old_name else token for token in _tokens(one)]
    does_something = "def" in ours and ours[-1] not in ("pass", ".", "NotImplementedError", "None", ":")
    return does_something and ours == _tokens(other)


def common_prefix_length(one: Sequence[str], other: Sequence[str]) -> int:
    """Return the length of the prefix that two sequences share."""
    return len(list(takewhile(bool, map(eq, one, other))))


def _tokens(code: str) -> list[str]:
    """Return the code's tokens, without comments, docstrings, annotations and layout."""
    tree = parse_leniently(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.returns = None
        has_body = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
        if has_body and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
    return re.findall(r"\w+|\S", ast.unparse(tree))


def _triples(tokens: list[str]) -> Counter[tuple[str, ...]]:
    return Counter(zip(tokens, tokens[1:], tokens[2:], strict=False))
