"""Expands the values of each axis, and turns a choice of values into a cell."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import TypeVar

from packaging.specifiers import InvalidSpecifier

from firstbad.builds.finder import Finder
from firstbad.engine.request import Request
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.checks import check_python
from firstbad.model.errors import InputError
from firstbad.model.options import Settings, validate
from firstbad.model.redaction import redact
from firstbad.model.repro import Repro
from firstbad.repro.imports import infer_package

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
        """Return every combination of the axes' values. Raises if `rows` times that many is over the limit."""
        size = rows * math.prod(map(len, self.axes.values()))
        if size > MOST_CELLS:
            raise InputError(
                f"That makes {size:,} cells, and the limit is {MOST_CELLS:,}.",
                "Give fewer values, or use `matrix --cover pairwise`.",
            )
        return [dict(zip(self.axes, values, strict=True)) for values in itertools.product(*self.axes.values())]

    def draft(self, repro: Repro, choice: Mapping[str, str], first: Sequence[Build] = ()) -> Cell:
        """Make the cell for one choice of axis values, with the builds in `first` ahead of those chosen.

        Its dependencies are those of the release day of the package under test, or else of its newest build.
        """
        variables = {name.removeprefix("env."): value for name, value in choice.items() if name.startswith("env.")}
        packages = {name: value for name, value in choice.items() if not name.startswith("env.") and name != "python"}
        cell = self._request.planner(repro).draft(
            [*first, *self._chosen_builds(choice, infer_package(repro, self._profiles))],
            label=", ".join([*map(str, first[:1]), *(f"{name} {value}" for name, value in choice.items())]),
            python=None if choice.get("python") == "era" else choice.get("python"),
            env=variables,
            absent=frozenset(
                self._profiles.package_name(name) for name, value in packages.items() if value == "absent"
            ),
            axes=choice,
        )
        unpinned = [name for name, value in packages.items() if value == "era"]
        requirements = [_unpinned(each) if _requirement_name(each) in unpinned else each for each in cell.requirements]
        requirements += [name for name in unpinned if not repro.requirements_on(name)]
        env = [(name, value) for name, value in cell.env if variables.get(name) != "absent"]
        return replace(cell, requirements=tuple(requirements), env=tuple(env))

    def _chosen_builds(self, choice: Mapping[str, str], subject: str | None) -> list[Build]:
        """Return the chosen builds: that of the package `subject` first, then the others, newest first."""
        builds = [self._builds[pair] for pair in choice.items() if pair in self._builds]
        builds.sort(key=lambda build: build.dependency_date or date.min, reverse=True)
        return sorted(builds, key=lambda build: build.package != subject)

    def _expand(self, name: str, value: str) -> list[str]:
        """Turn one value of an axis, such as ">=2.4" or "minors", into the single values that it stands for."""
        if name.startswith("env."):
            return [value]
        if name == "python":
            return [_checked_python(value)]
        if value.lower() in ("absent", "era"):
            return [value.lower()]
        finder = self._request.finder(self._profiles.package_name(name))
        if found := re.fullmatch(r"(minors?\b:?)?\s*([<>=~!].*|[\d.]+\.\*|)", value):
            builds = self._matching(finder, name, found[2], one_per_series=bool(found[1]))
        else:
            builds = [finder.find(value)]
        self._builds |= {(name, redact(build.cli_name)): build for build in builds}
        return [redact(build.cli_name) for build in builds]

    def _matching(self, finder: Finder, name: str, specifier: str, one_per_series: bool) -> list[Build]:
        """Return the package's releases that match a specifier, or only the newest of each x.y series."""
        try:
            found = finder.within(f"=={specifier}" if specifier[:1].isdigit() else specifier, self._pre)
        except InvalidSpecifier:
            raise InputError(f"{specifier!r} is not a version specifier.", "Write it like '>=2.4,<2.9'.") from None
        if one_per_series:
            newest = {
                each.parsed_version.release[:2]: each for each in found if each.parsed_version and not each.yanked
            }
            found = list(newest.values())
        if not found:
            raise InputError(f"No release of {name} matches {specifier}.", "Widen that axis.")
        return found


def _requirement_name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement, maxsplit=1)[0]


def _unpinned(requirement: str) -> str:
    return re.sub(r"(?<=[\w\]])[<>=!~][^;]*", "", requirement)


def _checked_python(value: str) -> str:
    if value == "era":
        return value
    try:
        return check_python(value)
    except ValueError as error:
        raise InputError(f"The python axis cannot have {value!r}: {error}.") from None


def split_side(text: str) -> tuple[str | None, dict[str, list[str]]]:
    """Split a text such as "2.0.0,torch=absent,env.FRAMEWORK=tf" into its build and its axis values."""
    parts = re.split(rf",(?={_AXIS})", text)
    build = None if re.match(_AXIS, parts[0]) else parts.pop(0)
    axes = {name: [value] for name, _, value in (part.partition("=") for part in parts)}
    return build, validate(Settings, {"axes": axes}, redact(text)).axes


def axis_positions(choice: Choice, axes: Mapping[str, list[str]]) -> list[int]:
    """Return the position of each chosen value on its axis, as a key for sorting cells."""
    return [values.index(choice[name]) for name, values in axes.items() if choice.get(name) in values]


def items_in_shard(items: Sequence[T], shard: str | None) -> Sequence[T]:
    """Return the items that belong to a shard such as "2/5", or all of them if there is none."""
    index, count = map(int, (shard or "1/1").split("/"))
    return items[index - 1 :: count]
