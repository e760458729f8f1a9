"""A state of the sources: one commit, or a working folder with its uncommitted edits."""

import hashlib
import io
import os
import shutil
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from firstbad.sources.git import Repository, git
from firstbad.store.records import digest

_NOT_SOURCE = {".git", ".nox", ".tox", ".venv", "venv", "__pycache__", "node_modules", ".firstbad"}


class Tree(Protocol):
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
        """Gives the folders outside `target` that a build of the copy must be able to read."""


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
        names = list(
            filter(wanted, self.repository.names("ls-tree", "-r", "-z", "--name-only", "--full-tree", self.head))
        )
        folders = sorted({name.partition("/")[0] for name in names})
        data = git(self.repository.path, "archive", self.head, *folders) if folders else None
        if not data:
            return {}
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            opened = ((each.name, archive.extractfile(each)) for each in archive if each.isfile() and wanted(each.name))
            return {name: file.read() for name, file in opened if file}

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
        if self.repository:
            listed = self.repository.names("ls-files", "-z", "--cached", "--others", "--exclude-standard")
            nested = [name for each in listed if _is_folder(self.folder / each) for name in self._below(each)]
            return sorted({name for name in (*listed, *nested) if not _is_folder(self.folder / name)})
        return sorted(self._below("."))

    def _below(self, start: str) -> list[str]:
        names = []
        for folder, folders, files in os.walk(self.folder / start):
            folders[:] = [name for name in folders if name not in _NOT_SOURCE]
            names += [Path(folder, name).relative_to(self.folder).as_posix() for name in files if name != ".git"]
        return names

    @cached_property
    def identity(self) -> str:
        paths = self.changed_since(self.head) if self.head else self.paths
        return digest(self.head, {path: hashlib.sha256(self.read(path) or b"").hexdigest() for path in paths})

    def read(self, path: str) -> bytes | None:
        return (self.folder / path).read_bytes() if (self.folder / path).is_file() else None

    def files(self, wanted: Callable[[str], object]) -> dict[str, bytes]:
        return {path: data for path in filter(wanted, self.paths) if (data := self.read(path)) is not None}

    def changed_since(self, commit: str) -> list[str]:
        # Unlike `git diff`, this never refreshes the index. It may name a file that was only touched.
        assert self.repository
        edited = self.repository.names("diff-index", "-z", "--name-only", commit)
        return sorted({*edited, *self.repository.names("ls-files", "-z", "--others", "--exclude-standard")})

    def copy_to(self, target: Path) -> list[Path]:
        """With its history where it has one, since many packages take their version from git."""
        borrowed = [self.repository.copy_to(self.head, target)] if self.repository and self.head else []
        for path in self.changed_since(self.head) if self.head else ():
            if not _is_folder(target / path):
                (target / path).unlink(missing_ok=True)
        for path in self.paths:
            if os.path.lexists(self.folder / path) and not os.path.lexists(target / path):
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self.folder / path, target / path, follow_symlinks=False)
        return borrowed


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
