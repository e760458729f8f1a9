"""A qualification's suite: its files, and what a project's pyproject.toml says about it."""

import tomllib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from firstbad.errors import InputError
from firstbad.findings import Entry
from firstbad.options import Axes, Requirements, Strict, Text, validate
from firstbad.repro.text import read_text


class Known(Strict):
    """A failure that the project knows of. It is shown, and does not fail the qualification."""

    repro: str  # a path, FILE::TEST, or a glob of either
    reason: Annotated[str, Field(min_length=1)]
    axes: Axes = {}

    def covers(self, entry: Entry) -> bool:
        names = [entry.repro, entry.repro.partition("::")[0]]
        named = any(
            name == self.repro or fnmatch(name, self.repro) or fnmatch(name, f"*/{self.repro}") for name in names
        )
        return named and all(entry.axes.get(axis) in values for axis, values in self.axes.items())


class Suite(Strict):
    """The [tool.firstbad.qualify] table."""

    format: Literal[1] = 1
    paths: list[str] = []
    package: str | None = None
    baseline: Text | None = None
    candidate: Text | None = None
    with_: Requirements = []
    axes: Axes = {}
    known: list[Known] = []


def read_suite(path: Path) -> Suite:
    if not path.is_file():
        return Suite()
    try:
        table = tomllib.loads(read_text(path, "project file", 2**22))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.", "Mend that line.") from None
    ours = table.get("tool", {}).get("firstbad", {})
    if unknown := sorted(set(ours) - {"qualify"}):
        raise InputError(f"In {path}: [tool.firstbad] has no `{unknown[0]}`.", "Put it under [tool.firstbad.qualify].")
    return validate(Suite, ours.get("qualify", {}), f"[tool.firstbad.qualify] of {path}")


def is_pytest(path: Path) -> bool:
    return path.name.startswith("test_") or path.stem.endswith("_test")


def scripts_in(paths: Sequence[str | Path]) -> Iterator[Path]:
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"There is no file or folder at {path}.", "Check the path.")
        if path.is_file():
            yield path
        for file in sorted(path.rglob("*.py")):
            hidden = any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
            if not hidden and file.name not in ("conftest.py", "noxfile.py", "setup.py"):
                yield file
