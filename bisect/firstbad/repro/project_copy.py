"""Collects the part of a project that one of its test files needs, so that pytest runs it as it would there."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import BaseModel, Field, ValidationError

from firstbad.model.errors import InputError
from firstbad.model.options import Settings
from firstbad.model.profile import Profiles
from firstbad.model.python import parse_leniently
from firstbad.model.script import ProjectLocation
from firstbad.repro.imports import requirement_name
from firstbad.repro.package_folders import PackageFolders, find_package_folders
from firstbad.repro.projects import Project, read_toml
from firstbad.repro.script_files import (
    CollectedFiles,
    FileCollector,
    Reader,
    installed_modules,
    only_certain_imports,
    possible_paths,
    without_definitions,
)

_TEST_LIST_NAMES = ("test", "tests", "testing")


class Metadata(BaseModel):
    """The [project] table and the dependency groups of a pyproject.toml."""

    name: str = ""
    version: str = "0"
    requires_python: str = Field(default="", alias="requires-python")
    dependencies: list[str] | None = None
    extras: dict[str, list[str]] = Field(default={}, alias="optional-dependencies")
    entry_points: dict[str, dict[str, str]] = Field(default={}, alias="entry-points")
    groups: dict[str, list[str | dict[str, str]]] = {}

    @property
    def lists_test_needs(self) -> bool:
        return any(name in self.extras or name in self.groups for name in _TEST_LIST_NAMES)

    def runtime_requirements(self) -> list[str]:
        return list(self._expand(self.dependencies or (), set()))

    def test_requirements(self) -> list[str]:
        """Return the project's test requirements, or else every pytest plugin that it lists, for its configuration."""
        if self.lists_test_needs:
            return list(self._requirements_in(_TEST_LIST_NAMES, set()))
        return [
            each
            for each in self._requirements_in([*self.extras, *self.groups], set())
            if each.lower().startswith("pytest")
        ]

    def dist_info(self) -> dict[str, bytes]:
        """Return the .dist-info files from which the project's code reads its own version and entry points."""
        if not self.name:
            return {}
        folder = f"{canonicalize_name(self.name).replace('-', '_').replace('/', '_')}.dist-info"
        sections = (
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
            for group, entries in self.entry_points.items()
        )
        return {
            f"{folder}/METADATA": f"Metadata-Version: 2.1\nName: {self.name}\nVersion: {self.version}\n".encode(),
            f"{folder}/entry_points.txt": "".join(sections).encode(),
        }

    def _requirements_in(self, names: Iterable[str], seen: set[str]) -> Iterator[str]:
        """Yield the requirements of the extras and groups with these names, except those in `seen`."""
        for name in names:
            if name not in seen:
                seen.add(name)
                yield from self._expand([*self.extras.get(name, ()), *self.groups.get(name, ())], seen)

    def _expand(self, entries: Iterable[str | dict[str, str]], seen: set[str]) -> Iterator[str]:
        """Yield these requirements, replacing included groups and the project's own extras by their contents."""
        for entry in entries:
            if isinstance(entry, dict):
                yield from self._requirements_in(entry.values(), seen)  # {include-group = NAME}
            elif canonicalize_name((requirement := Requirement(entry)).name) == canonicalize_name(self.name):
                yield from self._requirements_in(sorted(requirement.extras), seen)
            else:
                yield entry


def read_metadata(folder: Path) -> Metadata:
    file = folder / "pyproject.toml"
    tables = read_toml(file) if file.is_file() else {}
    try:
        metadata = Metadata.model_validate({**tables.get("project", {}), "groups": tables.get("dependency-groups", {})})
        metadata.runtime_requirements(), metadata.test_requirements()
    except (ValidationError, InvalidRequirement, TypeError) as error:
        problem = " ".join(str(error).splitlines()[:2])
        raise InputError(
            f"The project's dependencies in {file} cannot be read: {problem}", "Fix them in that file."
        ) from None
    return metadata


class ProjectCopy:
    """Collects a project's files for one test file. `wanted` are the requirements that the user or the file named."""

    def __init__(self, project: Project, settings: Settings, wanted: Sequence[str], profiles: Profiles) -> None:
        self._project = project
        self._settings = settings
        self._wanted = wanted
        self._profiles = profiles
        self._metadata = read_metadata(project.home) if project.home else Metadata()
        names = set(map(requirement_name, wanted))
        # Either the project is the package under test, and comes from the index, or it uses that package and is copied.
        self._is_under_test = not names or canonicalize_name(self._metadata.name) in names
        self._source = project.root if self._is_under_test else project.source

    def gather(self, tree: ast.Module, read: Reader) -> CollectedFiles:
        """Collect the files and the requirements that the test file needs. `tree` is its parsed source."""
        project, metadata, search = self._project, self._metadata, self._import_folders()
        conftests = self._files_up_to_root("conftest.py")
        trees = [tree, *(parse_leniently(read(path)) for path in conftests)]
        installed = installed_modules(trees, project.home or project.root, self._wanted, self._profiles)
        # With no package named, the project's own is taken to be the one under test.
        under_test = [requirement_name(each) for each in self._wanted] or sorted(installed)
        package = find_package_folders(project, under_test, self._profiles)
        collector = FileCollector(project.root, installed, read, package)
        collector.add_patterns(self._settings.files, project.file.parent)
        packages = [path for path in self._files_up_to_root("__init__.py") if path.parent.name not in installed]
        for path in (*conftests, *filter(package.may_copy, packages)):
            collector.add_imports(collector.add_module(path), path.parent, search, project.file)
        collector.add_imports(tree, project.file.parent, search, project.file)
        for path in self._paths_to_copy_whole(package):
            collector.add_path(path)
        if project.config and project.config.file.name.startswith(".") and not project.config.file.is_symlink():
            collector.files[self._relative_name(project.config.file)] = read(
                project.config.file
            )  # the only hidden file taken
        helpers = {name: module for name, module in collector.modules.items() if self._is_test_code(name)}
        names = [text for module in (tree, *helpers.values()) for text in possible_paths(module)]
        collector.add_named(names, [project.file.parent, self._working_folder(), project.root], project.file)
        layout = package.layout(collector.files)
        others = [name for name in collector.modules if name not in helpers]
        in_package = [name for name in others if package.holds(project.root / name)]
        own_code = [without_definitions(collector.modules[name]) for name in others if name not in in_package]
        helpers |= {name: only_certain_imports(collector.modules[name]) for name in in_package}
        return CollectedFiles(
            files=collector.files | self._dist_info(),
            trees=[*helpers.values(), *(own_code if metadata.dependencies is None else ())],
            local=self._top_modules(collector, search) - installed,
            notes=list(collector.notes()),
            imported=frozenset(project.root / name for name in collector.modules),
            place=ProjectLocation(
                self._relative_name(project.file),
                self._relative_name(self._working_folder()),
                self._relative_name(self._source),
                layout,
            ),
            declared=[*(() if self._is_under_test else metadata.runtime_requirements()), *metadata.test_requirements()],
            is_all_declared=metadata.lists_test_needs and metadata.dependencies is not None and not self._is_under_test,
            requires_python="" if self._is_under_test else metadata.requires_python,
            is_in_package=package.holds_the_file,
        )

    def _files_up_to_root(self, name: str) -> list[Path]:
        """Return each file called `name` in the folders from the test file's up to the project's root."""
        paths = (folder / name for folder in self._project.folders)
        return [path for path in paths if path.is_file() and not path.is_symlink()]

    def _import_folders(self) -> list[Path]:
        """Return the folders that would be on sys.path when pytest runs the file."""
        project = self._project
        plain = [folder for folder in project.folders if not (folder / "__init__.py").exists()]
        listed = project.config.folders("pythonpath") if project.config else []
        below = [each for each in listed if each.is_relative_to(project.root) and each != project.source]
        return list(dict.fromkeys([*plain, *below, self._source]))

    def _paths_to_copy_whole(self, package: PackageFolders) -> list[Path]:
        """Return the tests folder, pytest's configuration and, unless it is under test, the project's own code.

        They are copied whole, since reading a test does not reveal every file that it opens.
        """
        project, module = self._project, canonicalize_name(self._metadata.name).replace("-", "_")
        is_in_package = (project.file.parent / "__init__.py").exists() and self._is_under_test
        own_folder = [] if is_in_package or package.holds_the_file else [project.file.parent]
        paths = [project.tests] if project.tests else own_folder
        if project.config:
            paths.append(project.config.file)
        if project.source != (project.home or project.root) and not self._is_under_test:
            paths.append(project.source)
        elif module and not self._is_under_test:
            paths += [project.source / module, project.source / f"{module}.py"]
        return paths

    def _is_test_code(self, name: str) -> bool:
        path = self._project.root / name
        if path.name == "conftest.py":
            return True
        tests = self._project.tests
        return path.is_relative_to(tests) if tests else path.parent == self._project.file.parent

    def _working_folder(self) -> Path:
        """Return the folder that the test runs in: the current one if it is above the test, or else the root.

        With the `files` setting it is the test's own folder, since those paths are relative to the test.
        """
        if self._settings.files:
            return self._project.file.parent
        return Path.cwd() if Path.cwd() in self._project.folders else self._project.root

    def _dist_info(self) -> dict[str, bytes]:
        files = {} if self._is_under_test else self._metadata.dist_info()
        return {self._relative_name(self._source / name): data for name, data in files.items()}

    def _top_modules(self, collector: FileCollector, search: list[Path]) -> set[str]:
        """Return the top-level names of the imported local modules. A test named after a package is not among them."""
        paths = [self._project.root / name for name in collector.modules]
        below = (path.relative_to(folder) for path in paths for folder in search if path.is_relative_to(folder))
        return {path.parts[0].removesuffix(".py") for path in below}

    def _relative_name(self, path: Path) -> str:
        return path.relative_to(self._project.root).as_posix()
