"""Which of the files under a qualification's paths are repros, and which of those are files of tests."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from firstbad.model.errors import InputError
from firstbad.model.profile import Profiles
from firstbad.model.repro import Repro
from firstbad.model.script import EVERY_TEST
from firstbad.model.sentences import first_few
from firstbad.repro.loading import Loader, read_source
from firstbad.repro.projects import Project, project_of

_NEVER_REPROS = ("conftest.py", "noxfile.py", "setup.py")
_TEST_FILES = ("test_*.py", "*_test.py", "test.py", "tests.py")
_SIGN_OF_TESTS = re.compile(r"(?m)^\s*(?:(?:async )?def test|class Test|(?:import|from) .*(?:[Tt]est|\*))")
_SHOWN = 10


@dataclass(frozen=True)
class Contents:
    """What a suite's paths hold."""

    repros: list[Repro]
    unreadable: dict[str, str]  # path -> why
    notes: list[str]

    @property
    def unreadable_tests(self) -> set[str]:
        """The unreadable files that are files of tests, and not scripts or data."""
        return {name for name in self.unreadable if _looks_like_tests(Path(name))}


def collect(paths: Sequence[str | Path], package: str, loader: Loader, profiles: Profiles) -> Contents:
    """A file that is named itself always runs, or else ends the command. One in a folder may do neither."""
    loaded, named, unreadable = _load_all(paths, loader)
    helpers = _helpers(loaded)
    found = [each for each in loaded if each in named or each.script.test or _real(each) not in helpers]
    tests = set(filter(None, (_tests_folder(each) for each in found if each.script.place)))
    scenery = [each for each in found if each not in named and _is_scenery(each, tests)]
    repros = [each for each in found if each not in scenery]
    chosen = [each for each in repros if each in named or _may_use(each, package, profiles)] or repros
    notes = [
        *_left_out(scenery, "pytest would not collect them"),
        *_left_out([each for each in repros if each not in chosen], f"they do not use {package}"),
        *_on_requirements(chosen, package, profiles),
    ]
    return Contents(chosen, unreadable, notes)


def _load_all(paths: Sequence[str | Path], loader: Loader) -> tuple[list[Repro], set[Repro], dict[str, str]]:
    loaded, named, unreadable = [], set(), {}
    for path, test, is_named in _files(paths):
        project = project_of(path)
        if not is_named and project and _is_passed_over(project):
            continue
        try:
            repro = loader.load(path, test or (EVERY_TEST if _is_pytest(path, project) else None))
        except InputError as error:
            if is_named:
                raise
            unreadable[str(path)] = error.message
            continue
        loaded.append(repro)
        if is_named:
            named.add(repro)
    return loaded, named, unreadable


def _left_out(repros: list[Repro], why: str) -> Iterator[str]:
    if names := [Path(each.name).name for each in repros]:
        yield f"Left out, since {why}: {first_few(names, _SHOWN)}."


def _on_requirements(chosen: list[Repro], package: str, profiles: Profiles) -> Iterator[str]:
    if chosen and not any(each.required(package) or package in map(profiles.package_of, each.own) for each in chosen):
        yield f"No repro names {package}, so check that they reach it in some other way."
    if guessed := sorted({name for each in chosen for name in each.guessed}):
        yield f"Installed on a guess from an import's name: {', '.join(guessed)}."
    yield from (note for each in chosen for note in each.notes if note.startswith("Left behind"))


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


def _scripts_in(folder: Path, is_private: bool = False) -> Iterator[Path]:
    """A leading underscore keeps scripts out, but not tests, which pytest would collect there."""
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name in _NEVER_REPROS:
            continue
        is_kept_out = is_private or path.name.startswith("_")
        if not path.is_dir():
            if path.suffix == ".py" and (not is_kept_out or any(map(path.match, _TEST_FILES))):
                yield path
        elif not path.is_symlink() and not (path / "pyvenv.cfg").exists():
            yield from _scripts_in(path, is_kept_out)


def _is_passed_over(project: Project) -> bool:
    patterns = project.config.words("norecursedirs") if project.config else []
    return any(folder.match(pattern) for folder in project.folders[:-1] for pattern in patterns if pattern.strip("./"))


def _is_pytest(path: Path, project: Project | None) -> bool:
    """The name alone would mislead: a plain script has no tests to list, and tests that nothing calls always pass."""
    configured = project.config.words("python_files") if project and project.config else []
    if any(map(path.absolute().match, filter(None, configured))):
        return True
    source = read_source(path)
    if any(map(path.match, _TEST_FILES)):
        return bool(_SIGN_OF_TESTS.search(source))
    tests = re.findall(r"(?m)^def (test_\w*)", source)
    return bool(tests) and "__main__" not in source and all(len(re.findall(rf"\b{t}\b", source)) == 1 for t in tests)


def _looks_like_tests(path: Path) -> bool:
    """Whether a file that cannot be parsed has tests, judging by its name and whatever text can be read."""
    try:
        return _is_pytest(path, project_of(path)) or bool(re.search(r"(?m)^class .*TestCase\b", read_source(path)))
    except InputError:
        return any(map(path.match, _TEST_FILES))


def _helpers(repros: Sequence[Repro]) -> set[Path]:
    """The files that another imports, unless they import it in turn."""
    uses = {(_real(repro), file) for repro in repros for file in repro.imported}
    return {file for user, file in uses if (file, user) not in uses}


def _tests_folder(repro: Repro) -> Path | None:
    project = project_of(Path(repro.name))
    return project.tests if project else None


def _is_scenery(repro: Repro, tests: set[Path]) -> bool:
    """Among a project's tests, a script is something for them to use. A repro would have a block."""
    is_plain = repro.script.test is None and "# /// script" not in repro.script.text
    return is_plain and any(map(_real(repro).is_relative_to, tests))


def _may_use(repro: Repro, package: str, profiles: Profiles) -> bool:
    """One that names no package at all may still run its command, or import it by name. So may a project's code."""
    named = set(map(profiles.package_of, repro.own))
    return package in named or named <= {"pytest"} or repro.script.place is not None


def _real(repro: Repro) -> Path:
    return Path(repro.name).resolve()
