"""A qualification's suite: its files, and what a project's pyproject.toml says about it."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, StringConstraints

from firstbad.model.checks import Axes, Requirements, Text
from firstbad.model.errors import InputError
from firstbad.model.findings import Entry
from firstbad.model.options import Settings, Strict, validate
from firstbad.model.profile import Profiles
from firstbad.model.repro import Repro
from firstbad.repro.loading import Loader, read_source
from firstbad.textfiles import read_text

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

_TABLE = "[tool.firstbad.qualify]"
_NEVER_REPROS = ("conftest.py", "noxfile.py", "setup.py")
_SIGN_OF_TESTS = re.compile(r"(?m)^\s*(?:(?:async )?def test|class Test|(?:import|from) .*(?:[Tt]est|\*))")


class Known(Strict):
    """A failure that the project knows of. It is shown, and does not fail the qualification."""

    repro: Words  # the end of a path, FILE::TEST, or a glob of either
    reason: Words
    axes: Axes = {}

    def covers(self, entry: Entry) -> bool:
        # A bracket belongs to a test's parameters, so it is no part of the glob.
        pattern = "*/" + self.repro.removeprefix("./").lstrip("/").replace("[", "[[]")
        named = any(fnmatchcase(f"/{entry.repro}", pattern + rest) for rest in ("", "::*", "[[]*"))
        return named and all(entry.axes.get(axis) in values for axis, values in self.axes.items())


class Suite(Strict):
    """The [tool.firstbad.qualify] table."""

    format: Literal[1] = 1
    paths: Annotated[list[Words], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)] = []
    package: str | None = None
    baseline: Text | None = None
    candidate: Text | None = None
    with_: Requirements = []
    axes: Axes = {}
    known: list[Known] = []

    def settings(self) -> Settings:
        """What it says that an option could say too."""
        return validate(Settings, self.model_dump(include={"package", "with_", "axes"}, exclude_defaults=True), _TABLE)


def read_suite(path: Path) -> Suite:
    if not path.is_file():
        return Suite()
    try:
        tools = tomllib.loads(read_text(path, "project file", 2**22)).get("tool")
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.", "Mend that line.") from None
    ours = tools.get("firstbad", {}) if isinstance(tools, dict) else {}
    if not isinstance(ours, dict) or not isinstance(ours.get("qualify", {}), dict):
        raise InputError(f"In {path}: firstbad's settings are not a table.", f"Put them under {_TABLE}.")
    if unknown := sorted(set(ours) - {"qualify"}):
        raise InputError(f"In {path}: [tool.firstbad] has no `{unknown[0]}`.", f"Put it under {_TABLE}.")
    return validate(Suite, ours.get("qualify", {}), f"{_TABLE} of {path}")


@dataclass(frozen=True)
class Contents:
    """What a suite's paths hold."""

    repros: list[Repro]
    unreadable: dict[str, str]  # path -> why
    notes: list[str]


def collect(paths: Sequence[str | Path], package: str, loader: Loader, profiles: Profiles) -> Contents:
    """A file that is named itself always runs, or else ends the command. One in a folder may do neither."""
    loaded, named, unreadable = [], set(), {}
    for path, test, is_named in _files(paths):
        try:
            repro = _load(path, test, loader)
        except InputError as error:
            if is_named:
                raise
            unreadable[str(path)] = error.message
            continue
        loaded.append(repro)
        if is_named:
            named.add(repro)
    helpers = _helpers(loaded)
    repros = [each for each in loaded if each in named or each.script.test is not None or each.name not in helpers]
    chosen = [each for each in repros if each in named or _may_use(each, package, profiles)] or repros
    return Contents(chosen, unreadable, list(_notes(repros, chosen, package, profiles)))


def _notes(repros: list[Repro], chosen: list[Repro], package: str, profiles: Profiles) -> Iterator[str]:
    if left_out := [Path(each.name).name for each in repros if each not in chosen]:
        yield f"Left out, since they do not use {package}: {', '.join(left_out)}."
    if chosen and not any(package in map(profiles.package_of, each.own) for each in chosen):
        yield f"No repro names {package}, so check that they reach it in some other way."
    if guessed := sorted({name for each in chosen for name in each.guessed}):
        yield f"Installed on a guess from an import's name: {', '.join(guessed)}."


def _files(paths: Sequence[str | Path]) -> list[tuple[Path, str, bool]]:
    """Each file once, with the test that was asked for, if any, and whether it was named itself."""
    found: dict[tuple[Path, str], tuple[Path, str, bool]] = {}
    for name, _, test in (str(each).partition("::") for each in paths):
        path = Path(name)
        if not path.exists():
            raise InputError(f"There is no file or folder at {path}.", "Check the path.")
        if test or not path.is_dir():
            found[path.resolve(), test] = path, test, True
        else:
            found = {(file.resolve(), ""): (file, "", False) for file in _scripts_in(path)} | found
    return sorted(each for (real, test), each in found.items() if not test or (real, "") not in found)


def _scripts_in(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith((".", "_")) or path.name in _NEVER_REPROS:
            continue
        if not path.is_dir():
            if path.suffix == ".py":
                yield path
        elif not path.is_symlink() and not (path / "pyvenv.cfg").exists():
            yield from _scripts_in(path)


def _load(path: Path, test: str, loader: Loader) -> Repro:
    return loader.load(path, test) if test or _is_pytest(path) else loader.load(path)


def _is_pytest(path: Path) -> bool:
    """The name alone would mislead: a plain script has no tests to list, and tests that nothing calls always pass."""
    source = read_source(path)
    if path.name.startswith("test_") or path.stem.endswith("_test"):
        return bool(_SIGN_OF_TESTS.search(source))
    tests = re.findall(r"(?m)^def (test_\w*)", source)
    return bool(tests) and "__main__" not in source and all(len(re.findall(rf"\b{t}\b", source)) == 1 for t in tests)


def _helpers(repros: Sequence[Repro]) -> set[str]:
    """The files that travel with another."""
    pairs = ((repro.name, str(Path(repro.name).parent / name)) for repro in repros for name in repro.script.files)
    carried = {(owner, file) for owner, file in pairs if owner != file}
    return {file for owner, file in carried if (file, owner) not in carried}


def _may_use(repro: Repro, package: str, profiles: Profiles) -> bool:
    """One that names no package at all may still run its command, or import it by name."""
    named = set(map(profiles.package_of, repro.own))
    return package in named or named <= {"pytest"}
