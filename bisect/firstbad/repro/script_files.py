"""Collects the files that are copied into a run with a script: the code that it imports, and the files it names."""

import ast
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad.model.errors import InputError
from firstbad.model.options import Settings
from firstbad.model.profile import Profiles
from firstbad.model.python import STDLIB_MODULES, parse_leniently
from firstbad.model.script import ProjectLocation, Script
from firstbad.model.sentences import join_first_few
from firstbad.repro.imports import modules_imported, requirement_name
from firstbad.repro.package_folders import PackageFolders
from firstbad.repro.projects import PROJECT_FILES
from firstbad.textfiles import read_bytes

_SHOWN = 10
_MOST_BYTES = 100 * 2**20
_MOST_FILES = 10_000
_LONGEST_NAME = 200
_NEVER_NEEDED = ("__pycache__", "node_modules")
_WRITING_FUNCTION = re.compile(r"\b(mkdir|makedirs|touch|write_text|write_bytes|save\w*|to_csv)$")

Reader = Callable[[Path], bytes]


def read_file(path: Path) -> bytes:
    return read_bytes(path, "file", _MOST_BYTES, unless_generated=True)


class FileCollector:
    """Collects files below `root`. `installed` names the modules that must come from the index, not from `root`.

    If `root` is a checkout of the package under test, `package` says which of that package's files are tests.
    """

    def __init__(
        self,
        root: Path,
        installed: Collection[str] = (),
        read: Reader = read_file,
        package: PackageFolders | None = None,
    ) -> None:
        self._package = package
        self.files: dict[str, bytes] = {}
        self.modules: dict[str, ast.Module] = {}  # the files that are imported, parsed
        self.named: list[str] = []
        self.too_large: list[str] = []
        self._root = root
        self._installed = installed
        self._read = read

    def add_patterns(self, patterns: Iterable[str], folder: Path) -> None:
        """Add the files that match the patterns of the `files` setting. Raise InputError if one matches nothing."""
        for pattern in patterns:
            found = [path for path in _glob(folder, pattern) if path.is_file() and _is_visible_in(path, folder)]
            if not found:
                raise InputError(
                    f"`files` names {pattern!r}, but the script's folder has no such file.",
                    "Give paths below the script's folder; hidden files and links out of it are refused.",
                )
            if not self._add_all(found):
                raise InputError("The files that `files` names exceed 100 MB.", "Name fewer or smaller ones.")

    def add_path(self, path: Path) -> bool:
        """Add a file, or everything in a folder. Return False if it is missing, hidden or too large."""
        if not _is_visible_in(path, self._root):
            return False
        is_added = self._add_all(_files_in(path, self._root) if path.is_dir() else [path])
        if not is_added:
            self.too_large.append(self._relative_name(path))
        return is_added

    def add_named(self, names: Iterable[str], folders: Sequence[Path], own: Path) -> None:
        """Add the files and folders in any of `folders` that `names` refer to, except the script `own` itself."""
        for path in (path for name in names for folder in folders for path in _paths_named(name, folder)):
            is_new = (
                self._relative_name(path) not in (*self.named, *self.too_large)
                and self._relative_name(path) not in self.files
            )
            if is_new and path != own and path.name not in self._installed and self.add_path(path):
                self.named.append(self._relative_name(path))

    def add_imports(self, tree: ast.Module, folder: Path, search: Sequence[Path], own: Path) -> None:
        """Add the local modules that `tree` imports, directly or indirectly, except the script `own` itself.

        Relative imports start at `folder`, and absolute ones at each folder in `search`.
        """
        pending = [(tree, folder)]
        while pending:
            tree, folder = pending.pop()
            for path in self._imported_files(tree, folder, search):
                if path != own and self._relative_name(path) not in self.modules and self._may_copy(path):
                    pending.append((self.add_module(path), path.parent))

    def add_module(self, path: Path) -> ast.Module:
        name = self._relative_name(path)
        self.files[name] = self._read(path)
        self.modules[name] = parse_leniently(self.files[name])
        return self.modules[name]

    def notes(self) -> Iterator[str]:
        if self.named:
            yield f"Copied with the script, since it names them: {join_first_few(self.named, _SHOWN)}."
        if self.too_large:
            yield f"Left behind, since a run takes at most 100 MB and 10,000 files: {', '.join(self.too_large)}."

    def _imported_files(self, tree: ast.Module, folder: Path, search: Sequence[Path]) -> Iterator[Path]:
        for module in modules_imported(tree, relative=True):
            dots = len(module) - len(module.lstrip("."))
            parts = module[dots:].split(".")
            if dots:
                yield from self._files_for_import(Path(os.path.normpath(folder / ("../" * (dots - 1)))), parts)
            elif self._package and (inside := self._package.locate(parts)):
                yield from self._files_for_import(*inside)
            elif parts[0] not in STDLIB_MODULES:
                yield from (path for base in search for path in self._files_for_absolute_import(base, parts))

    def _files_for_absolute_import(self, base: Path, parts: list[str]) -> list[Path]:
        """Return the files under `base` that importing the dotted name `parts` runs.

        If it is in a package, also add the whole package, which may read data files or import modules dynamically.
        """
        found = [] if parts[0] in self._installed else list(self._files_for_import(base, parts))
        is_new = found and self._relative_name(found[0]) not in self.files
        if is_new and found[0].parent != base and self._relative_name(base / parts[0]) not in self.too_large:
            self.add_path(base / parts[0])
        return found

    def _files_for_import(self, base: Path, parts: list[str]) -> Iterator[Path]:
        """Yield the files under `base` that importing the dotted name `parts` runs."""
        for part in parts:
            options = (base / part / "__init__.py", base / f"{part}.py")
            yield from [path for path in options if _is_visible_in(path, self._root)][:1]
            base /= part

    def _add_all(self, paths: Iterable[Path]) -> bool:
        """Add all these files, or none if they would exceed the limits. Return whether they were added."""
        new, size = [], sum(map(len, self.files.values()))
        for path in (path for path in paths if self._relative_name(path) not in self.files and self._may_copy(path)):
            new.append(path)
            size += path.stat().st_size
            if size > _MOST_BYTES or len(new) + len(self.files) > _MOST_FILES:
                return False
        self.files |= {self._relative_name(path): self._read(path) for path in new}
        return True

    def _may_copy(self, path: Path) -> bool:
        return not self._package or self._package.may_copy(path)

    def _relative_name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()


def possible_paths(tree: ast.Module) -> list[str]:
    """Return the string literals that could name a file to read, leaving out those that the script writes to."""
    nodes = list(ast.walk(tree))
    made = {
        text for node in nodes if isinstance(node, ast.Call) and _writes_a_file(node) for text in _string_literals(node)
    }
    return [text for text in dict.fromkeys(_string_literals(tree)) if text not in made]


def may_copy(folder: Path, name: str) -> bool:
    """Whether `name` is a file or folder in `folder` that may be copied into a run."""
    return "*" not in name and any(FileCollector(folder).add_path(path) for path in _paths_named(name, folder))


def with_files(script: Script, names: Sequence[str]) -> Script:
    """Return the script with these further files from its folder added."""
    if not names or not script.folder:
        return script
    collector = FileCollector(script.folder)
    for name in names:
        collector.add_path(script.folder / name)
    return replace(script, files={**script.files, **collector.files})


def _string_literals(tree: ast.AST) -> Iterator[str]:
    return (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str))


def _writes_a_file(call: ast.Call) -> bool:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    if name == "open":
        return any(re.fullmatch(r"[wx][bt+]*", text) for text in _string_literals(call))
    return bool(_WRITING_FUNCTION.match(name)) and not any(isinstance(each, ast.Call) for each in call.args)


def _paths_named(name: str, folder: Path) -> list[Path]:
    """Return the existing paths in `folder` that a string from the script names, as a path or a glob.

    A string needs a letter or digit, since a lone star is more likely decoration than a glob.
    """
    if len(name) > _LONGEST_NAME or not name.isprintable() or not re.search(r"\w", name):
        return []
    if "*" in name:
        return _glob(folder, name) if "**" not in name and " " not in name else []
    return [folder / name] if _stays_in_folder(name) and os.path.exists(folder / name) else []


def _glob(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(pattern)) if pattern.strip("./") and _stays_in_folder(pattern) else []


def _stays_in_folder(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _files_in(folder: Path, root: Path) -> Iterator[Path]:
    """Yield the files below `folder`, except hidden ones, caches and virtual environments."""
    for parent, folders, files in os.walk(folder):
        is_environment = "pyvenv.cfg" in files
        folders[:] = [] if is_environment else sorted(each for each in folders if _may_enter(each))
        paths = [] if is_environment else [Path(parent, name) for name in sorted(files)]
        yield from (path for path in paths if _is_visible_in(path, root) and path.is_file())


def _may_enter(name: str) -> bool:
    return not name.startswith(".") and name not in _NEVER_NEEDED


def _is_visible_in(path: Path, folder: Path) -> bool:
    """Whether an untrusted script may be given this path: it is readable, not hidden, and really below `folder`."""
    real, root = Path(os.path.realpath(path)), folder.resolve()
    if not (os.path.isfile(real) or os.path.isdir(real)) or not os.access(real, os.R_OK) or root not in real.parents:
        return False
    return not any(part.startswith(".") for part in (*real.relative_to(root).parts, path.name))


@dataclass(frozen=True)
class CollectedFiles:
    """The files that go into a run with a script, and what they show about its dependencies."""

    files: dict[str, bytes] = field(default_factory=dict)
    trees: list[ast.Module] = field(default_factory=list)  # the code whose imports have to be installed
    local: set[str] = field(default_factory=set)  # the top-level modules among the files
    notes: list[str] = field(default_factory=list)
    imported: frozenset[Path] = frozenset()
    # The remaining fields are set only for a test in a project.
    place: ProjectLocation | None = None
    declared: list[str] = field(default_factory=list)  # the requirements that the project states
    is_all_declared: bool = False  # the project lists everything, so no package is guessed from an import
    requires_python: str = ""
    is_in_package: bool = False  # the test lives inside the package under test


def installed_modules(trees: Iterable[ast.Module], folder: Path, wanted: Iterable[str], profiles: Profiles) -> set[str]:
    """Return the imported modules that must come from the index, even if `folder` holds a checkout of them."""
    tops = {module.partition(".")[0] for tree in trees for module in modules_imported(tree)}
    names = set(map(requirement_name, wanted))
    if not names and any((folder / name).exists() for name in PROJECT_FILES):
        return {top for top in tops if (folder / top).is_dir()}  # no package is named, so assume the project itself
    providers = {
        top: Requirement(known).name if (known := profiles.requirement_for_module(top)) else top for top in tops
    }
    return {top for top in tops if canonicalize_name(providers[top]) in names}


def gather_for_script(tree: ast.Module, path: Path, settings: Settings, installed: set[str]) -> CollectedFiles:
    """Collect the files for a script that is not a project's test."""
    folder, collector = path.parent, FileCollector(path.parent, installed)
    collector.add_patterns(settings.files, folder)
    collector.add_imports(tree, folder, [folder], path)
    helpers = [module for name, module in collector.modules.items() if "/" not in name]
    names = [text for module in (tree, *helpers) for text in possible_paths(module)]
    words = (word.rpartition("=")[2] for word in (*settings.args, *settings.env.values()))
    collector.add_named([*names, *words], [folder], path)
    local = {name.split("/")[0].removesuffix(".py") for name in collector.files if name.endswith(".py")}
    packaged = [without_definitions(module) for name, module in collector.modules.items() if "/" in name]
    imported = frozenset(folder.resolve() / name for name in collector.modules)
    return CollectedFiles(collector.files, [*helpers, *packaged], local, list(collector.notes()), imported)


def without_definitions(module: ast.Module) -> ast.Module:
    """Drop a module's functions and classes. What it imports only inside them is seldom needed, and often large."""
    definitions = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    return ast.Module([node for node in module.body if not isinstance(node, definitions)], [])


def only_certain_imports(module: ast.Module) -> ast.Module:
    """Keep the imports that always run. A framework's own tests import many packages that are only sometimes used."""
    return ast.Module([node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)], [])
