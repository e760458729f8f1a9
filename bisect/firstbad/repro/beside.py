"""What lies beside a script and travels with it: the code that it imports, and the files that it names."""

import ast
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from firstbad.model.errors import InputError
from firstbad.model.python import STANDARD, parse_leniently
from firstbad.model.script import Script
from firstbad.repro.imports import modules_imported
from firstbad.textfiles import read_bytes

_MOST_BYTES = 100 * 2**20
_MOST_FILES = 10_000
_LONGEST_NAME = 200
_NEVER_NEEDED = ("__pycache__", "node_modules")
_MAKES_A_PATH = re.compile(r"\b(mkdir|makedirs|touch|write_text|write_bytes|save\w*|to_csv)$")

Reader = Callable[[Path], bytes]


def read_file(path: Path) -> bytes:
    return read_bytes(path, "file", _MOST_BYTES, unless_generated=True)


class Belongings:
    """Gathers files below `root`. `installed` are names that a folder there must not take from a package."""

    def __init__(self, root: Path, installed: Collection[str] = (), read: Reader = read_file) -> None:
        self.files: dict[str, bytes] = {}
        self.modules: dict[str, ast.Module] = {}  # those that an import reaches
        self.named: list[str] = []
        self.too_large: list[str] = []
        self._root = root
        self._installed = installed
        self._read = read

    def add_patterns(self, patterns: Iterable[str], folder: Path) -> None:
        """What the setting `files` asks for."""
        for pattern in patterns:
            found = [path for path in _matches(folder, pattern) if path.is_file() and _lies_openly_in(path, folder)]
            if not found:
                raise InputError(
                    f"`files` names {pattern!r}, but no such file lies beside the script.",
                    "Give paths below the script's folder; hidden files and links out of it are refused.",
                )
            if not self._add(found):
                raise InputError("The files that `files` names exceed 100 MB.", "Name fewer or smaller ones.")

    def add_path(self, path: Path) -> bool:
        """A file, or all that is in a folder. Gives whether it was there to take."""
        if not _lies_openly_in(path, self._root):
            return False
        is_added = self._add(_files_in(path, self._root) if path.is_dir() else [path])
        if not is_added:
            self.too_large.append(self._name(path))
        return is_added

    def add_named(self, names: Iterable[str], folders: Sequence[Path], own: Path) -> None:
        """The files and folders that `names` may stand for, in any of `folders`, less the script itself."""
        for path in (path for name in names for folder in folders for path in _named_by(name, folder)):
            is_new = self._name(path) not in (*self.named, *self.too_large) and self._name(path) not in self.files
            if is_new and path != own and path.name not in self._installed and self.add_path(path):
                self.named.append(self._name(path))

    def add_imports(self, tree: ast.Module, folder: Path, search: Sequence[Path], own: Path) -> None:
        """What a module in `folder` imports from the folders `search`, directly or through each other."""
        pending = [(tree, folder)]
        while pending:
            tree, folder = pending.pop()
            for path in self._imported_by(tree, folder, search):
                if path != own and self._name(path) not in self.modules:
                    pending.append((self.add_module(path), path.parent))

    def add_module(self, path: Path) -> ast.Module:
        name = self._name(path)
        self.files[name] = self._read(path)
        self.modules[name] = parse_leniently(self.files[name])
        return self.modules[name]

    def _imported_by(self, tree: ast.Module, folder: Path, search: Sequence[Path]) -> Iterator[Path]:
        for module in modules_imported(tree, relative=True):
            dots = len(module) - len(module.lstrip("."))
            parts = module[dots:].split(".")
            if dots:
                yield from self._along(Path(os.path.normpath(folder / ("../" * (dots - 1)))), parts)
            elif parts[0] not in STANDARD:
                yield from (path for base in search for path in self._from_top(base, parts))

    def _from_top(self, base: Path, parts: list[str]) -> list[Path]:
        """A package comes whole, for its data and for what it imports by name."""
        found = [] if parts[0] in self._installed else list(self._along(base, parts))
        is_new = found and self._name(found[0]) not in self.files
        if is_new and found[0].parent != base and self._name(base / parts[0]) not in self.too_large:
            self.add_path(base / parts[0])
        return found

    def _along(self, base: Path, parts: list[str]) -> Iterator[Path]:
        """The files that importing a dotted name runs."""
        for part in parts:
            options = (base / part / "__init__.py", base / f"{part}.py")
            yield from [path for path in options if _lies_openly_in(path, self._root)][:1]
            base /= part

    def _add(self, paths: Iterable[Path]) -> bool:
        """All of them, or none if they would go beyond the limits."""
        new, size = [], sum(map(len, self.files.values()))
        for path in (path for path in paths if self._name(path) not in self.files):
            new.append(path)
            size += path.stat().st_size
            if size > _MOST_BYTES or len(new) + len(self.files) > _MOST_FILES:
                return False
        self.files |= {self._name(path): self._read(path) for path in new}
        return True

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()


def strings_in(tree: ast.Module) -> list[str]:
    """Those that may name something to be read. What the script makes itself would only be in its way."""
    nodes = list(ast.walk(tree))
    made = {text for node in nodes if isinstance(node, ast.Call) and _writes(node) for text in _strings(node)}
    return [text for text in dict.fromkeys(_strings(tree)) if text not in made]


def may_bring(folder: Path, name: str) -> bool:
    return "*" not in name and any(Belongings(folder).add_path(path) for path in _named_by(name, folder))


def with_files(script: Script, names: Sequence[str]) -> Script:
    if not names or not script.folder:
        return script
    belongings = Belongings(script.folder)
    for name in names:
        belongings.add_path(script.folder / name)
    return replace(script, files={**script.files, **belongings.files})


def _strings(tree: ast.AST) -> Iterator[str]:
    return (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str))


def _writes(call: ast.Call) -> bool:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    if name == "open":
        return any(re.fullmatch(r"[wx][bt+]*", text) for text in _strings(call))
    return bool(_MAKES_A_PATH.match(name)) and not any(isinstance(each, ast.Call) for each in call.args)


def _named_by(name: str, folder: Path) -> list[Path]:
    """A pattern needs a letter, since a lone star is more likely an ornament."""
    if len(name) > _LONGEST_NAME or not name.isprintable() or not re.search(r"\w", name):
        return []
    if "*" in name:
        return _matches(folder, name) if "**" not in name and " " not in name else []
    return [folder / name] if _stays_below(name) and os.path.exists(folder / name) else []


def _matches(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(pattern)) if pattern.strip("./") and _stays_below(pattern) else []


def _stays_below(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _files_in(folder: Path, root: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        is_environment = "pyvenv.cfg" in files
        folders[:] = [] if is_environment else sorted(each for each in folders if _may_enter(each))
        paths = [] if is_environment else [Path(parent, name) for name in sorted(files)]
        yield from (path for path in paths if _lies_openly_in(path, root) and path.is_file())


def _may_enter(name: str) -> bool:
    return not name.startswith(".") and name not in _NEVER_NEEDED


def _lies_openly_in(path: Path, folder: Path) -> bool:
    """Whether a stranger's script may have this: it is below `folder`, and neither hidden nor linked in."""
    real, root = Path(os.path.realpath(path)), folder.resolve()
    if not (os.path.isfile(real) or os.path.isdir(real)) or not os.access(real, os.R_OK) or root not in real.parents:
        return False
    return not any(part.startswith(".") for part in (*real.relative_to(root).parts, path.name))
