"""Collects the scripts and test files under a suite's paths."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from firstbad.commands.qualify.finding import Entry
from firstbad.model.errors import InputError
from firstbad.model.profile import Profiles
from firstbad.model.repro import Repro
from firstbad.model.script import EVERY_TEST
from firstbad.model.sentences import join_first_few
from firstbad.repro.loading import Loader, read_source
from firstbad.repro.package_folders import find_package_folders
from firstbad.repro.projects import Project, find_project

_NEVER_REPROS = ("conftest.py", "noxfile.py", "setup.py")
_TEST_FILES = ("test_*.py", "*_test.py", "test.py", "tests.py")
_LOOKS_LIKE_TESTS = re.compile(r"(?m)^\s*(?:(?:async )?def test|class Test|(?:import|from) .*(?:[Tt]est|\*))")
_SHOWN = 10


class _File(NamedTuple):
    path: Path
    test: str  # the one asked for with `::`, or ""
    is_named: bool  # it was given directly, and not found in a folder


@dataclass(frozen=True)
class Collected:
    """The repros found under a suite's paths, and the files that could not be read."""

    repros: list[Repro]
    unreadable: list[Entry]  # those that seem to hold tests, as opposed to scripts or data, are `uncollected`
    notes: list[str]


def collect(paths: Sequence[str | Path], package: str, loader: Loader, profiles: Profiles) -> Collected:
    """Load the repros under `paths`.

    A file that is named directly always runs, and is an error if it cannot be read. A file found in a folder is left
    out if it is a helper or does not use `package`.
    """
    loaded, named, unreadable = _load_all(_without_own_code(_list_files(paths), package, profiles), loader)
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
    entries = [
        Entry(repro=name, reason=why, uncollected=_looks_like_tests(Path(name))) for name, why in unreadable.items()
    ]
    return Collected(chosen, entries, notes)


def _without_own_code(files: list[_File], package: str, profiles: Profiles) -> list[_File]:
    """If there are tests inside a checkout of the package, leave out the package's other files, which are its code."""
    one_in_each_folder = {each.path.parent: each.path for each in files}
    projects = {folder: find_project(path) for folder, path in one_in_each_folder.items()}
    in_package = {
        folder
        for folder, project in projects.items()
        if project and find_package_folders(project, [package], profiles).holds_the_file
    }
    inside = {each for each in files if not each.is_named and each.path.parent in in_package}
    tests = {each for each in inside if _is_named_as_tests(each.path, projects[each.path.parent])}
    return [each for each in files if not tests or each in tests or each not in inside]


def _is_named_as_tests(path: Path, project: Project | None) -> bool:
    """Whether pytest would collect a file that has tests."""
    return (any(map(path.match, _TEST_FILES)) or _is_configured_as_tests(path, project)) and _looks_like_tests(path)


def _load_all(files: list[_File], loader: Loader) -> tuple[list[Repro], set[Repro], dict[str, str]]:
    """Return the repros that load, those of them that were named directly, and why each other file did not load."""
    loaded, named, unreadable = [], set(), {}
    for path, test, is_named in files:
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


def _list_files(paths: Sequence[str | Path]) -> list[_File]:
    """List each file once."""
    found: dict[tuple[Path, str], _File] = {}
    for name, _, test in (str(each).partition("::") for each in paths):
        path = Path(name)
        if not path.exists():
            raise InputError(f"There is no file or folder at {path}.", "Check the path.")
        if test or not path.is_dir():
            found[path.resolve(), test] = _File(path, test, True)
        else:
            found = {(file.resolve(), ""): _File(file, "", False) for file in _scripts_in(path)} | found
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
    if _is_configured_as_tests(path, project):
        return True
    source = read_source(path)
    if any(map(path.match, _TEST_FILES)):
        return bool(_LOOKS_LIKE_TESTS.search(source))
    tests = re.findall(r"(?m)^def (test_\w*)", source)
    return bool(tests) and "__main__" not in source and all(len(re.findall(rf"\b{t}\b", source)) == 1 for t in tests)


def _is_configured_as_tests(path: Path, project: Project | None) -> bool:
    configured = project.config.words("python_files") if project and project.config else []
    return any(map(path.absolute().match, filter(None, configured)))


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
