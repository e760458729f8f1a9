"""Follows a name from the nearest release that has it to a build that does not, one wheel after another."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from firstbad.model.ports import NameRule
from firstbad.model.records import Absence
from firstbad.porting import notices, sameness
from firstbad.porting.surface import Definition, Surface, as_in

_MOST_SERIES = 80  # to look into for a name that may only be misspelt
_MOST_FILES = 400  # to search for a definition
_MOST_MOVES = 6
_LONGEST_STUB = 40  # lines. In a longer class or module, a notice is about one of its parts


@dataclass(frozen=True)
class Stop:
    """A build in the package's history."""

    label: str
    series: object
    surface: Surface


class Move(NamedTuple):
    new: str
    why: str


class History:
    """`stops` are oldest first, and `here` is the place of the build to port to."""

    def __init__(self, stops: Sequence[Stop], here: int, rules: Sequence[NameRule]) -> None:
        self._stops = stops
        self._here = here
        self._rules = rules

    def follow(self, name: str) -> Move | Absence | None:
        """None for a name that no release has."""
        home, original, reasons = self._home_of(name), name, []
        if home is None:
            return None
        target, step = self._stops[self._here].surface, 1 if home < self._here else -1
        for _ in range(_MOST_MOVES):
            last = self._last_with(name, home, step)
            having, lacking = self._stops[last], self._stops[last + step]
            release = lacking.label if step > 0 else having.label
            move = next(self._successors(name, having.surface, lacking.surface), None)
            if not move:
                defined = self._stops[home].surface.look_up(name).found if name == original else name.split(".")
                return Absence(name=".".join(defined), kind="removed" if step > 0 else "not-yet", release=release)
            name, home = move.new, last + step
            reasons.append(f"{move.why} in {release}")
            if arrived := name if target.look_up(name).is_there else as_in(target, name, self._rules):
                return Move(arrived, ", and ".join(reasons))
        return None

    def _has(self, index: int, name: str) -> bool:
        return self._stops[index].surface.look_up(name).is_there

    def _home_of(self, name: str) -> int | None:
        """Only the newest build of each series is looked into, besides the neighbours."""
        ends = {stop.series: index for index, stop in enumerate(self._stops)}.values()
        places = {*ends, self._here - 1, self._here + 1} & set(range(len(self._stops))) - {self._here}
        nearest_first = sorted(places, key=lambda index: (abs(index - self._here), index))
        return next((index for index in nearest_first[:_MOST_SERIES] if self._has(index, name)), None)

    def _last_with(self, name: str, home: int, step: int) -> int:
        between = range(home + step, self._here, step)
        return home + step * bisect_left(between, True, key=lambda index: not self._has(index, name))

    def _successors(self, name: str, having: Surface, lacking: Surface) -> Iterator[Move]:
        found = having.look_up(name)
        if not found.definition:
            return
        for path, why in _new_places(found.definition, ".".join(found.found), having, lacking):
            new = ".".join([path, *found.rest])
            if lacking.look_up(new).is_there:
                yield Move(new, why)
        if by_profile := as_in(lacking, name, self._rules):
            yield Move(by_profile, "renamed")


def _new_places(old: Definition, reached_as: str, having: Surface, lacking: Surface) -> Iterator[tuple[str, str]]:
    owner = reached_as.rpartition(".")[0]
    for successor in _pointed_to(old, having):
        top = reached_as.partition(".")[0]
        for path in (successor, f"{top}.{successor}", f"{owner}.{successor.rpartition('.')[2]}"):
            yield path, "replaced, by its deprecation notice,"
    if old.path != reached_as:
        yield old.path, "no longer offered there"
    for sibling in _siblings(old, having):
        if any(each.rpartition(".")[2] == old.name for each in _pointed_to(sibling, having)):
            yield f"{owner}.{sibling.name}", "renamed, by its deprecation notice,"
    newcomers = [each for each in _siblings(old, lacking) if not having.look_up(each.path).is_there]
    twins = [each for each in newcomers if sameness.is_renamed(old.code, old.name, each.code, each.name)]
    if len(twins) == 1:
        yield from ((path, "the same definition was renamed") for path in (f"{owner}.{twins[0].name}", twins[0].path))
    for namesake in _new_namesakes(old, having, lacking):
        if sameness.is_moved(having.code_of(old), lacking.code_of(namesake)):
            yield namesake.path, "the same definition moved"
    yield from _with_its_class(old, having, lacking)


def _with_its_class(old: Definition, having: Surface, lacking: Surface) -> Iterator[tuple[str, str]]:
    path = old.path.rpartition(".")[0]
    owner = having.look_up(path).definition
    if owner and owner.kind == "class" and lacking.look_up(path).is_missing:
        yield from ((f"{new}.{old.name}", why) for new, why in _new_places(owner, path, having, lacking))


def _pointed_to(definition: Definition, surface: Surface) -> list[str]:
    code = surface.code_of(definition)
    if code.count("\n") > _LONGEST_STUB or (definition.kind == "class" and code.count("def ") > 1):
        code = re.split(r"(?m)^(?:class|def|async def) ", code)[0] if definition.kind != "module" else ""
    return notices.successors_in(code)


def _siblings(definition: Definition, surface: Surface) -> list[Definition]:
    owner = surface.look_up(definition.path.rpartition(".")[0])
    if definition.kind == "module" or not owner.definition or owner.rest:
        return []
    return [each for each in surface.definitions_in(owner.definition) if each.name != definition.name]


def _new_namesakes(old: Definition, having: Surface, lacking: Surface) -> Iterator[Definition]:
    """One that stood beside the old definition in the same wheel is something else."""
    before, after = having.archive.files, lacking.archive.files
    changed = {path: module for module, path in lacking.modules.items() if path and before.get(path) != after[path]}
    if old.kind == "module":
        paths = [module for module in changed.values() if module.rpartition(".")[2] == old.name]
    else:
        file = having.modules.get(old.path.rpartition(".")[0])
        if not file:  # it belongs to a class
            return
        likeliest = sorted(changed, key=lambda path: (path in before, -sameness.shared_start(path, file), path))
        pattern = rf"(?m)^(?:(?:class|def|async def) +{old.name}\b|{old.name} *[:=])"
        paths = [f"{changed[path]}.{old.name}" for path in lacking.archive.search(pattern, likeliest[:_MOST_FILES])]
    for path in paths:
        found, earlier = lacking.look_up(path).definition, having.look_up(path)
        was_there = earlier.is_there and earlier.definition and earlier.definition.path == path
        if found and found.kind == old.kind and not was_there:
            yield found
