"""Axes: their values spelt out, and a choice of values turned into a cell."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import TypeVar

from packaging.specifiers import InvalidSpecifier

from firstbad.engine.request import Request
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.checks import check_python
from firstbad.model.errors import InputError
from firstbad.model.options import Settings, validate
from firstbad.model.redaction import redact
from firstbad.model.repro import Repro
from firstbad.repro.imports import subject_of

MOST_CELLS = 20_000
_AXIS = r"[A-Za-z][\w.-]*="

T = TypeVar("T")
Choice = dict[str, str]  # a value for each axis


class Grid:
    def __init__(self, request: Request, axes: Mapping[str, Sequence[str]], pre: bool) -> None:
        self._pre = pre
        self._request = request
        self._profiles = request.profiles
        self._builds: dict[tuple[str, str], Build] = {}
        self.axes = {
            name: list(dict.fromkeys(each for value in values for each in self._expand(name, value)))
            for name, values in axes.items()
        }

    def product(self, rows: int = 1) -> list[Choice]:
        size = rows * math.prod(map(len, self.axes.values()))
        if size > MOST_CELLS:
            raise InputError(
                f"That makes {size:,} cells, and the limit is {MOST_CELLS:,}.",
                "Give fewer values, or use `matrix --cover pairwise`.",
            )
        return [dict(zip(self.axes, values, strict=True)) for values in itertools.product(*self.axes.values())]

    def draft(self, repro: Repro, choice: Mapping[str, str], first: Sequence[Build] = ()) -> Cell:
        """The cell lives in the day of the package under test, or else of its newest build."""
        variables = {name.removeprefix("env."): value for name, value in choice.items() if name.startswith("env.")}
        packages = {name: value for name, value in choice.items() if not name.startswith("env.") and name != "python"}
        cell = self._request.planner(repro).draft(
            [*first, *self._builds_of(choice, subject_of(repro, self._profiles))],
            label=", ".join([*map(str, first[:1]), *(f"{name} {value}" for name, value in choice.items())]),
            python=None if choice.get("python") == "era" else choice.get("python"),
            env=variables,
            absent=frozenset(self._package(name) for name, value in packages.items() if value == "absent"),
            axes=choice,
        )
        of_the_day = [name for name, value in packages.items() if value == "era"]
        requirements = [_unpinned(each) if _named(each) in of_the_day else each for each in cell.requirements]
        requirements += [name for name in of_the_day if not repro.required(name)]
        env = [(name, value) for name, value in cell.env if variables.get(name) != "absent"]
        return replace(cell, requirements=tuple(requirements), env=tuple(env))

    def _builds_of(self, choice: Mapping[str, str], subject: str | None) -> list[Build]:
        """That of the package under test, then the others from the newest on."""
        builds = [self._builds[pair] for pair in choice.items() if pair in self._builds]
        builds.sort(key=lambda build: build.world or date.min, reverse=True)
        return sorted(builds, key=lambda build: build.package != subject)

    def _package(self, name: str) -> str:
        return self._profiles.package_of(name)

    def _expand(self, name: str, value: str) -> list[str]:
        if name.startswith("env."):
            return [value]
        if name == "python":
            return [_python(value)]
        if value.lower() in ("absent", "era"):
            return [value.lower()]
        finder = self._request.finder(self._package(name))
        if found := re.fullmatch(r"(minors?\b:?)?\s*([<>=~!].*|[\d.]+\.\*|)", value):
            builds = self._matching(name, found[2], one_per_series=bool(found[1]))
        else:
            builds = [finder.find(value)]
        self._builds |= {(name, redact(build.spelling)): build for build in builds}
        return [redact(build.spelling) for build in builds]

    def _matching(self, name: str, specifier: str, one_per_series: bool) -> list[Build]:
        finder = self._request.finder(self._package(name))
        try:
            found = finder.within(f"=={specifier}" if specifier[:1].isdigit() else specifier, self._pre)
        except InvalidSpecifier:
            raise InputError(f"{specifier!r} is not a version specifier.", "Write it like '>=2.4,<2.9'.") from None
        if one_per_series:
            newest = {each.number.release[:2]: each for each in found if each.number and not each.yanked}
            found = list(newest.values())
        if not found:
            raise InputError(f"No release of {name} matches {specifier}.", "Widen that axis.")
        return found


def _named(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement, maxsplit=1)[0]


def _unpinned(requirement: str) -> str:
    return re.sub(r"(?<=[\w\]])[<>=!~][^;]*", "", requirement)


def _python(value: str) -> str:
    if value == "era":
        return value
    try:
        return check_python(value)
    except ValueError as error:
        raise InputError(f"The python axis cannot have {value!r}: {error}.") from None


def split_side(text: str) -> tuple[str | None, dict[str, list[str]]]:
    """The build and the axes of a text such as "2.0.0,torch=absent,env.FRAMEWORK=tf"."""
    parts = re.split(rf",(?={_AXIS})", text)
    build = None if re.match(_AXIS, parts[0]) else parts.pop(0)
    axes = {name: [value] for name, _, value in (part.partition("=") for part in parts)}
    return build, validate(Settings, {"axes": axes}, redact(text)).axes


def place_of(choice: Choice, axes: Mapping[str, list[str]]) -> list[int]:
    """Sorts cells in the order in which the axes list their values."""
    return [values.index(choice[name]) for name, values in axes.items() if choice.get(name) in values]


def shard_of(items: Sequence[T], shard: str | None) -> Sequence[T]:
    index, count = map(int, (shard or "1/1").split("/"))
    return items[index - 1 :: count]
