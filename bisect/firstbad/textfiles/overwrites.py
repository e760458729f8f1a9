"""Keeps a command's outputs from replacing its inputs, or each other.

Code that reads a user's file calls `record_input`, and code that will write one calls `reserve_output` before the work.
Whichever of the two comes second for one file ends the command.
"""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple, NoReturn

from firstbad.model.errors import InputError

_Inode = tuple[int, int]  # the device and the number, which every link to a file shares

_SAMPLE = 4096  # bytes, from each end of a file
_JSON_HTML_OR_JUNIT = re.compile(
    rb'\{\s+"schema": \d+,\s+"command": "'
    rb'|<\?xml [^>]+>\s+<testsuites name="firstbad\.'
    rb"|(?is:<!doctype html>.*<title>[^<]*firstbad )"
)
# A bug report that `hunt` wrote is not a finding, and has nothing after the version.
_MARKDOWN_FOOTER = re.compile(rb"\n---\n\n`+ ?firstbad \w[^\n]*`: firstbad \S* [^\n]+\n\Z")


class OverwriteRefused(Exception):
    """An output would overwrite an input or another output.

    It becomes an InputError only when the command ends, so that code which skips bad input files does not swallow it.
    """


class _Input(NamedTuple):
    path: Path
    unless_generated: bool


class _Output(NamedTuple):
    path: Path
    flag: str


class _Files:
    """The inputs and outputs of one command."""

    def __init__(self) -> None:
        self._inputs: dict[_Inode, _Input] = {}
        self._outputs: dict[Path, _Output] = {}  # by real path
        self._existing: dict[_Inode, _Output] = {}
        self._folders: dict[Path, _Output] = {}  # those that outputs need, by real path
        self._error = ""

    def add_input(self, path: Path, unless_generated: bool) -> None:
        """Record an input file, and fail if an output already names the same file."""
        if not (inode := _inode(path)):
            return
        if inode not in self._inputs or not unless_generated:
            self._inputs[inode] = _Input(path, unless_generated)
        if (output := self._existing.get(inode)) and inode == _inode(output.path):
            self._refuse_unless_generated(output, self._inputs[inode])

    def add_output(self, output: _Output, is_folder: bool) -> None:
        """Record an output, and fail if it clashes with an input or with another output."""
        if self._error:  # it arose in a background thread, whose errors are dropped
            raise OverwriteRefused(self._error)
        real, inode = Path(os.path.realpath(output.path)), _inode(output.path)
        if real in self._outputs and self._outputs[real].flag == output.flag and not is_folder:
            return
        if inode and inode in self._inputs:
            self._refuse_unless_generated(output, self._inputs[inode])
        folders = [real, *real.parents] if is_folder else list(real.parents)
        others = [*map(self._outputs.get, folders)]
        if not is_folder:
            others += [self._outputs.get(real), self._folders.get(real)]
        if inode and inode in self._existing and inode == _inode(self._existing[inode].path):
            others.append(self._existing[inode])
        if other := next(filter(None, others), None):
            self._refuse(f"{output.flag} ({output.path}) and {other.flag} ({other.path}) would overwrite each other.")
        self._folders |= dict.fromkeys(folders, output)
        if not is_folder:
            self._outputs[real] = output
        if inode:
            self._existing[inode] = output

    def _refuse_unless_generated(self, output: _Output, same_file: _Input) -> None:
        if not (same_file.unless_generated and is_generated(same_file.path)):
            what = "an input" if output.path == same_file.path else f"the input {same_file.path}"
            self._refuse(f"{output.flag} would overwrite {output.path}, which is {what}.")

    def _refuse(self, message: str) -> NoReturn:
        self._error = message
        raise OverwriteRefused(message)


_current: ContextVar[_Files | None] = ContextVar("files", default=None)


@contextmanager
def preventing_overwrites() -> Iterator[None]:
    """Keep track of inputs and outputs while one command runs. A nested block joins the outer one."""
    if _current.get():
        yield
        return
    token = _current.set(_Files())
    try:
        yield
    except OverwriteRefused as error:
        raise InputError(str(error), "Give the output another name.") from None
    finally:
        _current.reset(token)


def record_input(path: Path, *, unless_generated: bool = False) -> None:
    """Protect `path` from the command's outputs.

    `unless_generated` is for a file that is read only because its whole folder is. An earlier run's report may lie
    there, and the same command must be able to write it again.
    """
    if files := _current.get():
        files.add_input(path, unless_generated)


def reserve_output(path: Path, flag: str, *, is_folder: bool = False) -> None:
    """Announce that the option `flag` will write `path`. Devices and pipes, such as /dev/null, may be shared."""
    is_device = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    if (files := _current.get()) and not is_device:
        files.add_output(_Output(path, flag), is_folder)


def is_generated(path: Path) -> bool:
    """Whether the file is a finding that firstbad wrote, as JSON, Markdown, HTML or JUnit XML."""
    try:
        with path.open("rb") as file:
            start = file.read(_SAMPLE)
            file.seek(max(path.stat().st_size - _SAMPLE, 0))
            end = file.read()
    except OSError:
        return False
    return bool(_JSON_HTML_OR_JUNIT.match(start) or (start.startswith(b"**") and _MARKDOWN_FOOTER.search(end)))


def _inode(path: Path) -> _Inode | None:
    """Identify a regular file. Anything else gives None."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
