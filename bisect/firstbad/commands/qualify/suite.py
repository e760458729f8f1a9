"""Reads a project's [tool.firstbad.qualify] table, and collects the scripts and test files to run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, StringConstraints

from firstbad.commands.qualify.finding import Entry
from firstbad.model.checks import Axes, Requirements, Text
from firstbad.model.errors import InputError
from firstbad.model.options import Settings, StrictTable, validate
from firstbad.model.profile import Profiles
from firstbad.model.repro import Repro
from firstbad.model.script import EVERY_TEST
from firstbad.model.sentences import join_first_few
from firstbad.repro.loading import Loader, read_source
from firstbad.repro.projects import Project, find_project, read_toml

_NEVER_REPROS = ("conftest.py", "noxfile.py", "setup.py")
_TEST_FILES = ("test_*.py", "*_test.py", "test.py", "tests.py")
_LOOKS_LIKE_TESTS = re.compile(r"(?m)^\s*(?:(?:async )?def test|class Test|(?:import|from) .*(?:[Tt]est|\*))")
_SHOWN = 10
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


@dataclass(frozen=True)
class Collected:
    """The repros found under a suite's paths, and the files that could not be read."""

    repros: list[Repro]
    unreadable: dict[str, str]  # the reason, by path
    notes: list[str]

    @property
    def unreadable_tests(self) -> set[str]:
        """Return the unreadable files that seem to hold tests, as opposed to scripts or data."""
        return {name for name in self.unreadable if _looks_like_tests(Path(name))}


def collect(paths: Sequence[str | Path], package: str, loader: Loader, profiles: Profiles) -> Collected:
    """Load the repros under `paths`.

    A file that is named directly always runs, and is an error if it cannot be read. A file found in a folder is left
    out if it is a helper or does not use `package`.
    """
    loaded, named, unreadable = _load_all(paths, loader)
    helpers = _helper_files(loaded)
    found = [each for each in loaded if each in named or each.script.test or _real_path(each) not in helpers]
    tests = set(filter(None, (_tests_folder(each) for each in found if each.script.location)))
    fixtures = [each for each in found if each not in named and _is_test_fixture(each, tests)]
    repros = [each for each in found if each not in fixtures]
    chosen = [each for each in repros if each in named or _may_use(each, package, profiles)] or repros
    notes = [
        *_left_out_note(fixtures, "pytest would not collect them"),
        *_left_out_note([each for each in repros if each not in chosen], f"they do not use {package}"),
        *_notes_on_requirements(chosen, package, profiles),
    ]
    return Collected(chosen, unreadable, notes)


def _load_all(paths: Sequence[str | Path], loader: Loader) -> tuple[list[Repro], set[Repro], dict[str, str]]:
    """Return the repros that load, those of them that were named directly, and why each other file did not load."""
    loaded, named, unreadable = [], set(), {}
    for path, test, is_named in _list_files(paths):
        project = find_project(path)
        if not is_named and project and _is_in_norecursedirs(project):
            continue
        try:
            repro = loader.load(path, test or (EVERY_TEST if _is_pytest_file(path, project) else None))
        except InputError as error:
            if is_named:
                raise
            unreadable[str(path)] = error.message
            continue
        loaded.append(repro)
        if is_named:
            named.add(repro)
    return loaded, named, unreadable


def _left_out_note(repros: list[Repro], why: str) -> Iterator[str]:
    if names := [Path(each.name).name for each in repros]:
        yield f"Left out, since {why}: {join_first_few(names, _SHOWN)}."


def _notes_on_requirements(chosen: list[Repro], package: str, profiles: Profiles) -> Iterator[str]:
    if chosen and not any(
        each.requirements_on(package) or package in map(profiles.package_name, each.own_packages) for each in chosen
    ):
        yield f"No repro names {package}, so check that they reach it in some other way."
    if guessed := sorted({name for each in chosen for name in each.guessed}):
        yield f"Installed because an import has the same name, which is a guess: {', '.join(guessed)}."
    yield from (note for each in chosen for note in each.notes if note.startswith("Left behind"))


def _list_files(paths: Sequence[str | Path]) -> list[tuple[Path, str, bool]]:
    """List each file once, as (path, the test asked for with `::` or "", whether it was named directly)."""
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


def _scripts_in(folder: Path, is_private: bool = False) -> Iterator[Path]:
    """Yield the Python files below a folder. A leading underscore excludes scripts, but not pytest's files."""
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name in _NEVER_REPROS:
            continue
        is_kept_out = is_private or path.name.startswith("_")
        if not path.is_dir():
            if path.suffix == ".py" and (not is_kept_out or any(map(path.match, _TEST_FILES))):
                yield path
        elif not path.is_symlink() and not (path / "pyvenv.cfg").exists():
            yield from _scripts_in(path, is_kept_out)


def _is_in_norecursedirs(project: Project) -> bool:
    patterns = project.config.words("norecursedirs") if project.config else []
    return any(folder.match(pattern) for folder in project.folders[:-1] for pattern in patterns if pattern.strip("./"))


def _is_pytest_file(path: Path, project: Project | None) -> bool:
    """Whether a file should be run by pytest, judging by its name and its text.

    The name alone is not enough: pytest finds no tests in a plain script, and Python never calls a file's tests.
    """
    configured = project.config.words("python_files") if project and project.config else []
    if any(map(path.absolute().match, filter(None, configured))):
        return True
    source = read_source(path)
    if any(map(path.match, _TEST_FILES)):
        return bool(_LOOKS_LIKE_TESTS.search(source))
    tests = re.findall(r"(?m)^def (test_\w*)", source)
    return bool(tests) and "__main__" not in source and all(len(re.findall(rf"\b{t}\b", source)) == 1 for t in tests)


def _looks_like_tests(path: Path) -> bool:
    """Whether a file that cannot be parsed has tests, judging by its name and whatever text can be read."""
    try:
        return _is_pytest_file(path, find_project(path)) or bool(
            re.search(r"(?m)^class .*TestCase\b", read_source(path))
        )
    except InputError:
        return any(map(path.match, _TEST_FILES))


def _helper_files(repros: Sequence[Repro]) -> set[Path]:
    """Return the files that another repro imports, except those that import it back."""
    uses = {(_real_path(repro), file) for repro in repros for file in repro.imported}
    return {file for user, file in uses if (file, user) not in uses}


def _tests_folder(repro: Repro) -> Path | None:
    project = find_project(Path(repro.name))
    return project.tests if project else None


def _is_test_fixture(repro: Repro, tests: set[Path]) -> bool:
    """Whether this is a script with no PEP 723 block inside a tests folder, and so there for the tests to use."""
    is_plain = repro.script.test is None and "# /// script" not in repro.script.text
    return is_plain and any(map(_real_path(repro).is_relative_to, tests))


def _may_use(repro: Repro, package: str, profiles: Profiles) -> bool:
    """Whether a repro could use `package`.

    One that imports no package may still run its command or import it dynamically, and so may a project's own code.
    """
    named = set(map(profiles.package_name, repro.own_packages))
    return package in named or named <= {"pytest"} or repro.script.location is not None


def _real_path(repro: Repro) -> Path:
    return Path(repro.name).resolve()
