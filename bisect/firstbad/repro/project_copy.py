"""The part of a project that one of its test files needs, for pytest to run it as it would there."""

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
from firstbad.model.script import Place
from firstbad.repro.beside import Belongings, Reader, strings_in
from firstbad.repro.gathering import Gathered, installed_modules, notes_on, on_import
from firstbad.repro.imports import name_of
from firstbad.repro.projects import Project, read_toml

_FOR_TESTS = ("test", "tests", "testing")


class Metadata(BaseModel):
    name: str = ""
    version: str = "0"
    requires_python: str = Field(default="", alias="requires-python")
    dependencies: list[str] | None = None
    extras: dict[str, list[str]] = Field(default={}, alias="optional-dependencies")
    entry_points: dict[str, dict[str, str]] = Field(default={}, alias="entry-points")
    groups: dict[str, list[str | dict[str, str]]] = {}

    @property
    def lists_test_needs(self) -> bool:
        return any(name in self.extras or name in self.groups for name in _FOR_TESTS)

    def for_itself(self) -> list[str]:
        return list(self._expand(self.dependencies or (), set()))

    def for_tests(self) -> list[str]:
        """Without a list for the tests, pytest's plugins from any list: the configuration may need them."""
        if self.lists_test_needs:
            return list(self._lists(_FOR_TESTS, set()))
        return [each for each in self._lists([*self.extras, *self.groups], set()) if each.lower().startswith("pytest")]

    def dist_info(self) -> dict[str, bytes]:
        """The files by which the project's code finds its own version and entry points."""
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

    def _lists(self, names: Iterable[str], seen: set[str]) -> Iterator[str]:
        for name in names:
            if name not in seen:
                seen.add(name)
                yield from self._expand([*self.extras.get(name, ()), *self.groups.get(name, ())], seen)

    def _expand(self, entries: Iterable[str | dict[str, str]], seen: set[str]) -> Iterator[str]:
        for entry in entries:
            if isinstance(entry, dict):
                yield from self._lists(entry.values(), seen)  # {include-group = NAME}
            elif canonicalize_name((requirement := Requirement(entry)).name) == canonicalize_name(self.name):
                yield from self._lists(sorted(requirement.extras), seen)
            else:
                yield entry


def read_metadata(folder: Path) -> Metadata:
    file = folder / "pyproject.toml"
    tables = read_toml(file) if file.is_file() else {}
    try:
        metadata = Metadata.model_validate({**tables.get("project", {}), "groups": tables.get("dependency-groups", {})})
        metadata.for_itself(), metadata.for_tests()
    except (ValidationError, InvalidRequirement, TypeError) as error:
        problem = " ".join(str(error).splitlines()[:2])
        raise InputError(f"The project's dependencies in {file} cannot be read: {problem}", "Mend them.") from None
    return metadata


class ProjectCopy:
    """`wanted` are the requirements that the user or the file named."""

    def __init__(self, project: Project, settings: Settings, wanted: Sequence[str], profiles: Profiles) -> None:
        self._project = project
        self._settings = settings
        self._wanted = wanted
        self._profiles = profiles
        self._metadata = read_metadata(project.home) if project.home else Metadata()
        names = set(map(name_of, wanted))
        # The project is either what is being tested, and so comes from the index, or a user of that.
        self._is_subject = not names or canonicalize_name(self._metadata.name) in names
        self._source = project.root if self._is_subject else project.source

    def gather(self, tree: ast.Module, read: Reader) -> Gathered:
        project, metadata, search = self._project, self._metadata, self._import_folders()
        conftests = self._on_the_way("conftest.py")
        trees = [tree, *(parse_leniently(read(path)) for path in conftests)]
        installed = installed_modules(trees, project.home or project.root, self._wanted, self._profiles)
        belongings = Belongings(project.root, installed, read)
        belongings.add_patterns(self._settings.files, project.file.parent)
        packages = [path for path in self._on_the_way("__init__.py") if path.parent.name not in installed]
        for path in (*conftests, *packages):
            belongings.add_imports(belongings.add_module(path), path.parent, search, project.file)
        belongings.add_imports(tree, project.file.parent, search, project.file)
        for path in self._taken_whole():
            belongings.add_path(path)
        if project.config and project.config.file.name.startswith(".") and not project.config.file.is_symlink():
            belongings.files[self._name(project.config.file)] = read(project.config.file)  # the only hidden file taken
        helpers = {name: module for name, module in belongings.modules.items() if self._is_test_code(name)}
        names = [text for module in (tree, *helpers.values()) for text in strings_in(module)]
        belongings.add_named(names, [project.file.parent, self._start(), project.root], project.file)
        own_code = [on_import(module) for name, module in belongings.modules.items() if name not in helpers]
        return Gathered(
            files=belongings.files | self._dist_info(),
            trees=[*helpers.values(), *(own_code if metadata.dependencies is None else ())],
            local=self._top_modules(belongings, search) - installed,
            notes=list(notes_on(belongings)),
            imported=frozenset(project.root / name for name in belongings.modules),
            place=Place(self._name(project.file), self._name(self._start()), self._name(self._source)),
            declared=[*(() if self._is_subject else metadata.for_itself()), *metadata.for_tests()],
            is_all_declared=metadata.lists_test_needs and metadata.dependencies is not None and not self._is_subject,
            requires_python="" if self._is_subject else metadata.requires_python,
        )

    def _on_the_way(self, name: str) -> list[Path]:
        paths = (folder / name for folder in self._project.folders)
        return [path for path in paths if path.is_file() and not path.is_symlink()]

    def _import_folders(self) -> list[Path]:
        project = self._project
        plain = [folder for folder in project.folders if not (folder / "__init__.py").exists()]
        listed = project.config.folders("pythonpath") if project.config else []
        below = [each for each in listed if each.is_relative_to(project.root) and each != project.source]
        return list(dict.fromkeys([*plain, *below, self._source]))

    def _taken_whole(self) -> list[Path]:
        """Tests find their data in ways that no reading of them shows."""
        project, module = self._project, canonicalize_name(self._metadata.name).replace("-", "_")
        own_folder = (
            [] if (project.file.parent / "__init__.py").exists() and self._is_subject else [project.file.parent]
        )
        paths = [project.tests] if project.tests else own_folder
        if project.config:
            paths.append(project.config.file)
        if project.source != (project.home or project.root) and not self._is_subject:
            paths.append(project.source)
        elif module and not self._is_subject:
            paths += [project.source / module, project.source / f"{module}.py"]
        return paths

    def _is_test_code(self, name: str) -> bool:
        path = self._project.root / name
        if path.name == "conftest.py":
            return True
        tests = self._project.tests
        return path.is_relative_to(tests) if tests else path.parent == self._project.file.parent

    def _start(self) -> Path:
        """Where the user is. The paths of `files` are relative to the test, and so are those that it opens."""
        if self._settings.files:
            return self._project.file.parent
        return Path.cwd() if Path.cwd() in self._project.folders else self._project.root

    def _dist_info(self) -> dict[str, bytes]:
        files = {} if self._is_subject else self._metadata.dist_info()
        return {self._name(self._source / name): data for name, data in files.items()}

    def _top_modules(self, belongings: Belongings, search: list[Path]) -> set[str]:
        """A test named after a package is no stand-in for it, so only what an import reached counts."""
        paths = [self._project.root / name for name in belongings.modules]
        below = (path.relative_to(folder) for path in paths for folder in search if path.is_relative_to(folder))
        return {path.parts[0].removesuffix(".py") for path in below}

    def _name(self, path: Path) -> str:
        return path.relative_to(self._project.root).as_posix()
