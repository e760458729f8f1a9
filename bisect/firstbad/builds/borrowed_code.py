"""Tells whether a failure involves the compiled or generated code that an overlay takes from its base wheel."""

import ast
import re
import zipfile
from collections.abc import Iterator
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from firstbad.builds.bases import BaseWheel
from firstbad.builds.overlay import compiled_among
from firstbad.builds.trees import CommitTree, Tree
from firstbad.index.wheels import wheel_members
from firstbad.model.outcome import SCRIPT, Frame, Signature
from firstbad.model.profile import Source
from firstbad.model.python import parse_leniently

# What Python raises where a caller and its callee disagree about names, arguments or results.
_INTERFACE_ERRORS = ("ImportError", "ModuleNotFoundError", "AttributeError", "TypeError", "ValueError", "KeyError")
_DOTTED_NAME = re.compile(r"[A-Za-z_]\w*(?:\.\w+)+")
_QUOTED_NAME = re.compile(r"""(?:^|["'])(\w+)(?:["']|$)""")
_MODULE_SUFFIX = re.compile(r"(/__init__)?(\.py|(\.[\w-]+)?\.(so|pyd))$")


class BorrowedCode:
    """The modules of an overlaid wheel that come from the base wheel, and not from the checkout."""

    def __init__(self, overlaid_wheel: Path, tree: Tree, base: BaseWheel, source: Source) -> None:
        self._wheel = overlaid_wheel
        self._tree = tree
        self._base = base
        self._source = source

    def is_involved_in(self, failure: Signature) -> bool:
        """Whether a failure, or an exception chained to it, involves code from the base wheel."""
        return any(map(self._is_involved_in_error, (failure, *failure.related)))

    def _is_involved_in_error(self, error: Signature) -> bool:
        """Whether one exception was raised in the base wheel's code, or by using that code in a way that it rejects."""
        ours = [each for each in error.frames if self._is_in_script_or_package(each.file)]
        if ours and self._is_borrowed_file(ours[-1].file):
            return True
        if error.type not in _INTERFACE_ERRORS:
            return False
        names = [*_DOTTED_NAME.findall(error.message), *(self._names_used_at(ours[-1]) if ours else ())]
        if missing := re.match(r"cannot import name '(\w+)' from '([\w.]+)'", error.message):
            names.append(f"{missing[2]}.{missing[1]}")
        quoted = set(_QUOTED_NAME.findall(error.message))
        return any(map(self._is_borrowed_name, names)) or bool(quoted and quoted & self._changed_words)

    @cached_property
    def _files(self) -> dict[str, str]:
        """Map the installed path of each module in the overlaid wheel to its name in the archive."""
        with zipfile.ZipFile(self._wheel) as wheel:
            return {path: entry.filename for path, entry in wheel_members(wheel).items() if _MODULE_SUFFIX.search(path)}

    @cached_property
    def _modules(self) -> dict[str, str]:
        """Map each module's name, with slashes in place of dots, to its installed path."""
        return {_MODULE_SUFFIX.sub("", path): path for path in self._files}

    @cached_property
    def _changed_words(self) -> set[str]:
        """Return the words that the sources of compiled code have gained or lost since the base wheel was built."""
        if not self._tree.repository or not self._base.commit:
            return set()
        is_differing = set(self._base.differing).__contains__
        old, new = (
            {word for data in tree.files(is_differing).values() for word in re.findall(rb"\w+", data)}
            for tree in (CommitTree(self._tree.repository, self._base.commit), self._tree)
        )
        return {word.decode() for word in old ^ new}

    def _is_in_script_or_package(self, path: str) -> bool:
        return path == SCRIPT or path in self._files or self._is_compiled_source(path)

    def _is_compiled_source(self, path: str) -> bool:
        """Whether a traceback's path is a source file of compiled code, as in Cython's frames."""
        return not path.endswith(".py") and bool(compiled_among([path], self._source))

    def _is_kept_from_base(self, path: str) -> bool:
        return any(fnmatch(path, pattern) for pattern in self._source.keep)

    def _is_in_checkout(self, path: str) -> bool:
        folders = ((folder, place) for folder, place in self._source.overlay.items() if path.startswith(f"{place}/"))
        return any(self._tree.read(folder + path.removeprefix(place)) is not None for folder, place in folders)

    def _is_borrowed_file(self, path: str) -> bool:
        """Whether the code in this file comes from the base wheel."""
        if path not in self._files:
            return self._is_compiled_source(path)
        return self._is_kept_from_base(path) or not self._is_in_checkout(path)

    def _is_borrowed_name(self, name: str) -> bool:
        """Whether a dotted name is in a module from the base wheel, or in one that only a real build would make."""
        path = name.replace(".", "/")
        while "/" in path and path not in self._modules:
            if self._is_kept_from_base(f"{path}.py") or self._is_in_checkout(f"{path}.pyx"):
                return True
            path = path.rpartition("/")[0]
        return path in self._modules and self._is_borrowed_file(self._modules[path])

    def _names_used_at(self, frame: Frame) -> Iterator[str]:
        """Yield the imported names that the frame's statement uses, each with its module in front."""
        if frame.file not in self._files:
            return
        with zipfile.ZipFile(self._wheel) as wheel:
            module = parse_leniently(wheel.read(self._files[frame.file]))
        imported = dict(_imports(module, package=frame.file.split("/")[:-1]))
        for node in _expressions_at(module, frame.line):
            if isinstance(node, ast.Name | ast.Attribute):
                first, dot, rest = ast.unparse(node).partition(".")
                if first in imported:
                    yield imported[first] + dot + rest


def _imports(module: ast.Module, package: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each name that an import binds, and the full name of what it stands for."""
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (top, top)
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) + 1 - node.level] if node.level else []
            for alias in node.names:
                yield alias.asname or alias.name, ".".join(filter(None, [*parents, node.module, alias.name]))


def _expressions_at(module: ast.Module, line: int) -> Iterator[ast.AST]:
    """Yield every part of the expressions that span this line."""
    for node in ast.walk(module):
        if isinstance(node, ast.expr) and node.lineno <= line <= (node.end_lineno or node.lineno):
            yield from ast.walk(node)
