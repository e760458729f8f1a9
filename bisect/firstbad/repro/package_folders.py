"""Tells the tests inside a checkout's copy of the package under test from the package's own code."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from firstbad.model.profile import Profiles
from firstbad.model.script import PackageLayout
from firstbad.repro.projects import Project, read_toml

_CODE = (".py", ".pyc", ".so", ".pyd")
_BESIDE_THE_CODE = re.compile(r"test|^(docs?|examples?|benchmarks?|scripts|tools)$")
_ABOUT_TESTS = re.compile(r"(?:^|_)(?:test(?:s|ing|utils?|cases?|lib|helpers?)?|fixtures)(?:_|$)")


class PackageFolders:
    """The folders of a checkout that hold the package under test, seen from one of its test files.

    A conftest.py and everything in a folder of tests always come from the checkout. A module that is only named as a
    test's helper, such as `testing`, may be part of what the package ships. It comes from the checkout only if the
    build lacks it. No other code is taken.
    """

    def __init__(self, project: Project, places: dict[Path, str]) -> None:
        self._project = project
        self._places = places  # each folder, and its place in a wheel
        self.holds_the_file = self.holds(project.file)

    def holds(self, path: Path) -> bool:
        return self._folder_of(path) is not None

    def may_copy(self, path: Path) -> bool:
        """Whether a file may be copied into a run, which all may but the package's own code."""
        if path.suffix not in _CODE or not self.holds(path):
            return True
        return self._is_test_code(path) or self._is_helper(path)

    def locate(self, parts: Sequence[str]) -> tuple[Path, list[str]] | None:
        """Return the checkout's folder for an import of this dotted name, and the rest of the name."""
        for folder, place in sorted(self._places.items(), key=lambda item: -len(item[1])):
            start = place.split("/")
            if list(parts[: len(start)]) == start:
                return folder, list(parts[len(start) :])
        return None

    def layout(self, names: Collection[str]) -> PackageLayout | None:
        """Describe those of a run's files that are code inside the package, or return None if there are none."""
        root = self._project.root
        paths = {self._project.file, *(root / name for name in names if name.endswith(".py"))}
        inside = sorted(filter(self.holds, paths))
        if not inside:
            return None
        around = {folder for path in inside for folder in self._packages_around(path)}
        return PackageLayout(
            folders=tuple((_name(folder, root), place) for folder, place in self._places.items()),
            packages=tuple(sorted(_name(each, root) for each in around if each / "__init__.py" not in paths)),
            helpers=tuple(_name(path, root) for path in inside if not self._is_test_code(path)),
        )

    def _folder_of(self, path: Path) -> Path | None:
        return max((folder for folder in self._places if path.is_relative_to(folder)), default=None)

    def _parts_in_package(self, path: Path) -> tuple[str, ...]:
        return path.with_suffix("").relative_to(self._folder_of(path) or path.parent).parts

    def _is_test_code(self, path: Path) -> bool:
        if path == self._project.file or path.name == "conftest.py":
            return True
        folders = self._parts_in_package(path)[:-1]
        # A folder called `test` may be shipped for the package's users, as Django's is, unless this file is in one too.
        is_in_test = self.holds_the_file and "test" in self._parts_in_package(self._project.file)[:-1]
        return "tests" in folders or (is_in_test and "test" in folders)

    def _is_helper(self, path: Path) -> bool:
        """Whether a module is named as a helper. Tests outside the package use only those that the build ships."""
        return self.holds_the_file and any(map(_ABOUT_TESTS.search, self._parts_in_package(path)))

    def _packages_around(self, path: Path) -> Iterator[Path]:
        """Yield the packages that hold a file, unless they have another name in a wheel, which pytest cannot know."""
        top = self._folder_of(path)
        if top and self._places[top] == top.name:
            yield from (each for each in path.parents if each.is_relative_to(top) and (each / "__init__.py").is_file())


def find_package_folders(project: Project, packages: Iterable[str], profiles: Profiles) -> PackageFolders:
    """Find the folders of a checkout that hold these packages, from their profiles or else by their names."""
    places: dict[Path, str] = {}
    names = list(map(profiles.package_name, packages))
    for package in names:
        stated = {project.root / folder: place for folder, place in profiles.get(package).source.overlay.items()}
        places |= {folder: place for folder, place in stated.items() if _is_real_folder(folder)}
        places |= {folder: folder.name for folder in _folders_named_for(package, project, profiles)}
    if not places and (folder := _only_package_in(project)) and _project_name(project) in names:
        places[folder] = folder.name  # it is imported by another name than the one that it is installed by
    return PackageFolders(project, places)


def _only_package_in(project: Project) -> Path | None:
    """Return the project's one top-level package, apart from tests and the like, if the test file is in it."""
    packages = (path.parent for path in project.source.glob("*/__init__.py"))
    found = [each for each in packages if not _BESIDE_THE_CODE.search(each.name)]
    return found[0] if len(found) == 1 and project.file.is_relative_to(found[0]) else None


def _project_name(project: Project) -> str:
    file = (project.home or project.root) / "pyproject.toml"
    table = read_toml(file).get("project") if file.is_file() else None
    return canonicalize_name(str(table.get("name", ""))) if isinstance(table, dict) else ""


def _folders_named_for(package: str, project: Project, profiles: Profiles) -> Iterator[Path]:
    home = project.home or project.root
    for parent in dict.fromkeys([project.source, home, home / "lib"]):
        for folder in sorted(parent.iterdir()) if _is_real_folder(parent) else ():
            provider = profiles.requirement_for_module(folder.name) or folder.name
            is_named = canonicalize_name(provider.partition("[")[0]) == package
            if is_named and _is_real_folder(folder) and (folder / "__init__.py").is_file():
                yield folder


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _name(path: Path, root: Path) -> str:
    return path.relative_to(root).as_posix()
