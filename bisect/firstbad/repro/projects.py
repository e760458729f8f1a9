"""Finds the project that a file of tests belongs to, much as pytest does."""

import configparser
import shlex
import tomllib
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from firstbad.model.errors import InputError
from firstbad.textfiles import read_text

_SIZE_LIMIT = 2**22
# pytest's configuration files, in the order in which it looks for them, and the section that each must have.
_SECTIONS = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
PROJECT_FILES = ("pyproject.toml", "setup.py")
TEST_FOLDERS = ("test", "tests", "testing")


@dataclass(frozen=True)
class PytestConfig:
    file: Path
    options: dict[str, Any]

    def words(self, option: str) -> list[str]:
        """Return an option's value as a list of words."""
        value = self.options.get(option, [])
        try:
            return list(map(str, value)) if isinstance(value, list) else shlex.split(str(value))
        except ValueError as error:
            raise InputError(f"In {self.file}: `{option}` cannot be read ({error}).", "Fix its quotes.") from None

    def folders(self, option: str) -> list[Path]:
        """Return the paths that an option lists, with globs expanded and absolute paths left out."""
        below = (word for word in self.words(option) if not Path(word).is_absolute())
        here = self.file.parent
        return [path.resolve() for word in below for path in (here.glob(word) if "*" in word else [here / word])]


def find_config(folder: Path) -> PytestConfig | None:
    for name, section in _SECTIONS.items():
        file = folder / name
        if file.is_file():
            options = _toml_options(file, section) if file.suffix == ".toml" else _ini_options(file, section)
            if options is not None or file.stem in ("pytest", ".pytest"):  # these count even when empty
                return PytestConfig(file, options or {})
    return None


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file, "project file", _SIZE_LIMIT))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file} is not valid TOML: {error}.", "Fix that line.") from None


def _toml_options(file: Path, section: str) -> dict[str, Any] | None:
    table: Any = read_toml(file)
    for key in section.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    if not isinstance(table, dict):
        return None
    return table["ini_options"] if isinstance(table.get("ini_options"), dict) else table


def _ini_options(file: Path, section: str) -> dict[str, Any] | None:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(read_text(file, "project file", _SIZE_LIMIT), file.name)
    except configparser.Error as error:
        raise InputError(f"{file} is not a valid INI file: {' '.join(str(error).split())}", "Fix that line.") from None
    return dict(parser[section]) if parser.has_section(section) else None


@dataclass(frozen=True)
class Project:
    """The project around the test file `file`."""

    file: Path
    root: Path  # every file that is copied into a run is below this folder
    home: Path | None  # the folder of its pyproject.toml or setup.py
    config: PytestConfig | None

    @cached_property
    def folders(self) -> list[Path]:
        """Return the folders from the test file's own up to the root."""
        return [folder for folder in self.file.parents if folder.is_relative_to(self.root)]

    @cached_property
    def tests(self) -> Path | None:
        """Return the outermost folder around the file that holds only tests, if there is one."""
        listed = self.config.folders("testpaths") if self.config else []
        found = [folder for folder in self.folders[:-1] if folder.name in TEST_FOLDERS or folder in listed]
        return found[-1] if found else None

    @cached_property
    def source(self) -> Path:
        """Return the folder from which the project's own code is imported."""
        home = self.home or self.root
        return home / "src" if (home / "src").is_dir() and not (home / "src" / "__init__.py").exists() else home


def find_project(path: Path, source: str = "") -> Project | None:
    """Find the project that a test file belongs to, or None if it stands alone. `source` is the file's text."""
    file = path.parent.resolve() / path.name
    folders = _folders_up_to_repository(file)
    config = next(filter(None, map(find_config, folders)), None)
    if config and _is_outside_tests(file, config):
        folders, config = folders[: max(1, folders.index(config.file.parent))], None
        if find_config(folders[0]):
            return None
    home = next((folder for folder in folders if any((folder / name).is_file() for name in PROJECT_FILES)), None)
    stated = [folder for folder in (home, config and config.file.parent) if folder]
    packages = takewhile(lambda folder: (folder / "__init__.py").is_file(), folders)
    roots = [*(stated or _implied_roots(folders)), *(package.parent for package in packages)]
    if not stated and Path.cwd() in folders[1:] and f"{file.relative_to(Path.cwd()).parts[0]}/" in source:
        roots.append(Path.cwd())  # the test opens its data by a path relative to the current folder
    return Project(file, min(roots, key=lambda root: len(root.parts)), home, config) if roots else None


def _folders_up_to_repository(file: Path) -> list[Path]:
    folders = list(file.parents)
    top = next((place for place, folder in enumerate(folders) if (folder / ".git").exists()), len(folders))
    return folders[: top + 1]


def _is_outside_tests(file: Path, config: PytestConfig) -> bool:
    """Whether the file is outside both `testpaths` and any tests folder.

    Such a file is a repro that was saved into some checkout, and needs neither its configuration nor its dependencies.
    """
    listed, way = config.folders("testpaths"), file.relative_to(config.file.parent).parts
    return bool(listed) and not any(map(file.is_relative_to, listed)) and not any(part in TEST_FOLDERS for part in way)


def _implied_roots(folders: list[Path]) -> list[Path]:
    """Guess the root of a project with no configuration: a folder with a conftest.py, or the one above `tests`."""
    above_tests = [folder.parent for folder in folders if folder.name in TEST_FOLDERS]
    return [folder for folder in folders if (folder / "conftest.py").is_file()] + above_tests[:1]
