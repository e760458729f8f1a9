"""Reads one state of the sources: a commit, or a working folder with its uncommitted edits."""

import hashlib
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from firstbad.builds.git import Repository, git
from firstbad.model.record import digest

_NOT_SOURCE = {".git", ".nox", ".tox", ".venv", "venv", "__pycache__", "node_modules", ".firstbad"}


class Tree(Protocol):
    """One state of a package's sources. Two trees with the same `identity` have the same contents."""

    @property
    def repository(self) -> Repository | None: ...

    @property
    def head(self) -> str | None: ...

    @property
    def identity(self) -> str: ...

    def read(self, path: str) -> bytes | None: ...

    def files(self, wanted: Callable[[str], object]) -> dict[str, bytes]: ...

    def changed_since(self, commit: str) -> list[str]: ...

    def copy_to(self, target: Path) -> list[Path]:
        """Copy the sources to `target`. Return the folders outside it that a build of the copy must be able to read."""


@dataclass(frozen=True)
class CommitTree:
    repository: Repository
    head: str

    @property
    def identity(self) -> str:
        return self.head

    def read(self, path: str) -> bytes | None:
        return git(self.repository.path, "show", f"{self.head}:{path}")

    def files(self, wanted: Callable[[str], object]) -> dict[str, bytes]:
        # Not `git archive`, which rewrites and leaves out files as .gitattributes tells it.
        entries = (each.split(maxsplit=3) for each in self.repository.names("ls-tree", "-rz", "--full-tree", self.head))
        blobs = {path: blob for mode, _, blob, path in entries if mode.startswith("100") and wanted(path)}
        return dict(zip(blobs, self.repository.blobs(list(blobs.values())), strict=True))

    def changed_since(self, commit: str) -> list[str]:
        return self.repository.names("diff-tree", "-r", "-z", "--name-only", commit, self.head)

    def copy_to(self, target: Path) -> list[Path]:
        return [self.repository.copy_to(self.head, target)]


class WorkingTree:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        candidate = Repository(folder)
        is_top = (folder / ".git").exists()
        self.head = (is_top and candidate.text("rev-parse", "--verify", "--quiet", "HEAD")) or None
        self.repository = candidate if self.head else None

    @cached_property
    def paths(self) -> list[str]:
        if not self.repository:
            return sorted(self._files_below("."))
        return self._expand_submodules(
            self.repository.names("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        )

    @cached_property
    def _edited_paths(self) -> list[str]:
        """Return the paths that differ from HEAD, or all paths if there is no repository.

        It uses `git status`, since `git diff` writes to the index and `diff-index` lists files that were only touched.
        """
        if not self.repository:
            return self.paths
        entries = self.repository.names("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return self._expand_submodules([entry[3:] for entry in entries])

    def _expand_submodules(self, names: list[str]) -> list[str]:
        """Replace each submodule, which git lists as one entry, by the files in it."""
        nested = (self._files_below(name) if _is_folder(self.folder / name) else [name] for name in names)
        return sorted({name for each in nested for name in each})

    def _files_below(self, start: str) -> list[str]:
        names = []
        for folder, folders, files in os.walk(self.folder / start):
            folders[:] = [name for name in folders if name not in _NOT_SOURCE]
            names += [Path(folder, name).relative_to(self.folder).as_posix() for name in files if name != ".git"]
        return names

    @cached_property
    def identity(self) -> str:
        contents = ((path, self.read(path)) for path in self._edited_paths)
        return digest(
            self.head, {path: data is not None and hashlib.sha256(data).hexdigest() for path, data in contents}
        )

    def read(self, path: str) -> bytes | None:
        return (self.folder / path).read_bytes() if (self.folder / path).is_file() else None

    def files(self, wanted: Callable[[str], object]) -> dict[str, bytes]:
        return {path: data for path in filter(wanted, self.paths) if (data := self.read(path)) is not None}

    def changed_since(self, commit: str) -> list[str]:
        assert self.repository
        assert self.head
        return sorted({*CommitTree(self.repository, self.head).changed_since(commit), *self._edited_paths})

    def copy_to(self, target: Path) -> list[Path]:
        """Copy the folder to `target`, with any git history, since many packages take their version from git."""
        borrowed = [self.repository.copy_to(self.head, target)] if self.repository and self.head else []
        for path in self._edited_paths:
            if not _is_folder(target / path):
                (target / path).unlink(missing_ok=True)
        for path in self.paths:
            if os.path.lexists(self.folder / path) and not os.path.lexists(target / path):
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self.folder / path, target / path, follow_symlinks=False)
        return borrowed


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
