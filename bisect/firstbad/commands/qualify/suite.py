"""Reads a project's [tool.firstbad.qualify] table."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, StringConstraints

from firstbad.commands.qualify.finding import Entry
from firstbad.model.checks import Axes, Requirements, Text
from firstbad.model.errors import InputError
from firstbad.model.options import Settings, StrictTable, validate
from firstbad.repro.projects import read_toml

NonEmptyText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

_TABLE = "[tool.firstbad.qualify]"


class KnownFailure(StrictTable):
    """A failure that the project has listed as known. It is shown, and does not fail the qualification."""

    repro: NonEmptyText  # the end of a path, FILE::TEST, or a glob of either
    reason: NonEmptyText
    axes: Axes = {}

    def covers(self, entry: Entry) -> bool:
        # A bracket belongs to a test's parameters, so it is escaped in the glob.
        pattern = "*/" + self.repro.removeprefix("./").lstrip("/").replace("[", "[[]")
        named = any(fnmatchcase(f"/{entry.repro}", pattern + rest) for rest in ("", "::*", "[[]*"))
        return named and all(entry.axes.get(axis) in values for axis, values in self.axes.items())


class Suite(StrictTable):
    """The [tool.firstbad.qualify] table."""

    format: Literal[1] = 1
    paths: Annotated[
        list[NonEmptyText], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
    ] = []
    package: str | None = None
    baseline: Text | None = None
    candidate: Text | None = None
    with_: Requirements = []
    axes: Axes = {}
    known: list[KnownFailure] = []

    def settings(self) -> Settings:
        """Return the values of the table that command-line options can also set."""
        return validate(Settings, self.model_dump(include={"package", "with_", "axes"}, exclude_defaults=True), _TABLE)


def read_suite(path: Path) -> Suite:
    if not path.is_file():
        return Suite()
    tools = read_toml(path).get("tool")
    ours = tools.get("firstbad", {}) if isinstance(tools, dict) else {}
    if not isinstance(ours, dict) or not isinstance(ours.get("qualify", {}), dict):
        raise InputError(f"In {path}: firstbad's settings are not a table.", f"Put them under {_TABLE}.")
    if unknown := sorted(set(ours) - {"qualify"}):
        raise InputError(f"In {path}: [tool.firstbad] has no `{unknown[0]}`.", f"Put it under {_TABLE}.")
    return validate(Suite, ours.get("qualify", {}), f"{_TABLE} of {path}")
