"""Writes, measures and removes files safely while other commands do the same."""

import hashlib
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

_NEVER_SPARSE = 2**24  # bytes; a smaller file counts in full, since a file system may not report its blocks at once


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remove(path: Path) -> None:
    """Remove a file or tree, also one whose folders a script made unreadable, or nested too deeply for a path."""
    if not path.is_dir() or path.is_symlink():
        path.unlink(missing_ok=True)
        return
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        _flatten(path)
        shutil.rmtree(path, ignore_errors=True)


def _flatten(top: Path) -> None:
    """Make every folder below `top` accessible, and move it directly under `top`."""
    with suppress(OSError):
        top.chmod(stat.S_IRWXU)
        pending = [top]
        while pending:
            for child in list(pending.pop().iterdir()):
                if not child.is_symlink() and child.is_dir():
                    child.chmod(stat.S_IRWXU)
                    pending.append(child.rename(top / uuid.uuid4().hex))


def walk(folder: Path | str) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the path and stat of every file and link below `folder`, skipping those that vanish meanwhile."""
    pending = [os.fspath(folder)]
    while pending:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                try:
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    else:
                        yield entry.path, entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue


def remove_files(folder: Path, unwanted: Callable[[os.stat_result], bool]) -> None:
    for path, status in walk(folder):
        if unwanted(status):
            Path(path).unlink(missing_ok=True)


def disk_size(*folders: Path) -> int:
    """Return the total bytes in `folders`, counting a hard-linked file once, and not the holes in a sparse one."""
    stats = (status for folder in folders for _, status in walk(folder))
    return sum({each.st_ino: min(each.st_size, max(each.st_blocks * 512, _NEVER_SPARSE)) for each in stats}.values())
