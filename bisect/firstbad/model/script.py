"""A script: its text, the files that it needs, and the map from its lines to those that the user wrote."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from firstbad.model.errors import InputError
from firstbad.model.needs import Need
from firstbad.model.options import Settings
from firstbad.model.record import digest
from firstbad.model.records import Rewrite

# What `Script.test` may be, besides the name of one test that pytest is to run.
LIST_TESTS = ""
EVERY_TEST = "*"
WITH_UNITTEST = "<unittest>"  # every test, with no need of pytest


@dataclass(frozen=True)
class Header:
    """The settings and requirements that a script declares itself."""

    settings: Settings = field(default_factory=Settings)
    requirements: tuple[str, ...] = ()


@dataclass(frozen=True)
class PackageLayout:
    """Says which of a run's files lie inside the package under test. Each path is relative to the project's root."""

    folders: tuple[tuple[str, str], ...]  # each folder of the package in the checkout, and its place in a wheel
    packages: tuple[str, ...]  # the folders around those files whose __init__.py must come from the build
    helpers: tuple[str, ...]  # the files that are used only if the build does not ship them

    @property
    def top_modules(self) -> set[str]:
        return {place.partition("/")[0] for _, place in self.folders}

    def place_in_wheel(self, path: str) -> str:
        """Return where a file or folder of the checkout would be in a wheel, or "" if it is outside the package."""
        around = [each for each in self.folders if f"{path}/".startswith(f"{each[0]}/")]
        folder, place = max(around, default=(path, ""))
        return place + path.removeprefix(folder)


@dataclass(frozen=True)
class ProjectLocation:
    """Says where a test file is in the copy of its project. Each path is relative to the project's root."""

    file: str
    start: str  # the folder in which pytest is started
    source: str  # the folder from which the project's code is imported
    package: PackageLayout | None = None  # only if some of the tests' code lies inside the package under test


@dataclass(frozen=True)
class Port:
    """Records how a script was rewritten to run on a build with a different API."""

    origin: "Script"
    build: str  # the label of that build
    rounds: int  # each round deals with one failure
    rewrites: tuple[Rewrite, ...]


@dataclass(frozen=True)
class Supplied:
    """Says of a bug report's script that someone else wrote it, so that it must be checked against the report."""

    source: str  # its path, or the comment that holds it
    text: str  # as they wrote it
    modules: frozenset[str]  # the top-level modules of the package under test
    arises_in_package: bool  # the report's traceback passes through those
    is_a_file: bool = True


@dataclass(frozen=True)
class Script:
    name: str  # the path as the user gave it
    text: str
    files: Mapping[str, bytes] = field(default_factory=dict, hash=False)  # modules and data, by relative path
    test: str | None = None  # None for a plain script
    location: ProjectLocation | None = None  # None for a script outside a project, which runs as repro.py
    header: Header = field(default_factory=Header, compare=False)
    is_control: bool = False  # a profile's known-good script, which is in no file of the user's
    is_draft: bool = False  # an intermediate script of a reduction, which is in no file either
    folder: Path | None = field(default=None, compare=False)  # where its files came from
    # For each line of a script that we changed, its number in what the user wrote; 0 for a line that we added.
    original_lines: tuple[int, ...] | None = None
    rewrites: tuple[Rewrite, ...] = field(default=(), compare=False)  # what we changed
    report_text: str = field(default="", compare=False)  # the text of its bug report
    reading: int | None = field(default=None, compare=False)  # its number, if its bug report gives several scripts
    needs: tuple[Need, ...] = field(default=(), compare=False)  # what it needs, or may need, and does not get
    supplied: Supplied | None = field(default=None, compare=False)
    port: Port | None = field(default=None, compare=False)
    selected: tuple[str, ...] = ()  # with EVERY_TEST: only the tests of these names are run

    @property
    def unported(self) -> "Script":
        """Return the script as it was before any port."""
        return self.port.origin if self.port else self

    @property
    def port_rewrites(self) -> tuple[Rewrite, ...]:
        return self.port.rewrites if self.port else ()

    @property
    def title(self) -> str:
        return f"{self.name}::{self.test}" if self.test else self.name

    @property
    def runs_all_tests(self) -> bool:
        """Whether it runs each test of a file."""
        return self.test in (EVERY_TEST, WITH_UNITTEST)

    @cached_property
    def code(self) -> str:
        """Return the text with its PEP 723 block blanked, so that a change of settings keeps stored outcomes valid."""
        lines = self.text.split("\n")
        for number in block_lines(lines, self.name):
            lines[number] = "#"
        return "\n".join(lines)

    @property
    def package_layout(self) -> PackageLayout | None:
        return self.location.package if self.location else None

    @cached_property
    def has_except(self) -> bool:
        return bool(re.search(r"(?m)^\s*except\b", self.text))

    @cached_property
    def content_hash(self) -> str:
        """Return a hash of the script's code, its files and its location in its project."""
        files = {name: sha256(data).hexdigest() for name, data in self.files.items()}
        if not self.location:
            return digest(self.code, files)
        return digest(self.code, files, [part for part in astuple(self.location) if part is not None])

    def original_line(self, number: int) -> int:
        """Return the number that a line of this script has in the user's file, or 0 if firstbad added the line."""
        if self.original_lines is None:
            return number
        return self.original_lines[number - 1] if 0 < number <= len(self.original_lines) else 0

    def with_text(self, text: str) -> "Script":
        """Return this script with another text. A line that replaces another keeps its original line number."""
        old, new = self.text.split("\n"), text.split("\n")
        numbers = [0] * len(new)
        edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        for _, old_start, old_end, new_start, new_end in edits:
            for was, now in zip(range(old_start, old_end), range(new_start, new_end), strict=False):
                numbers[now] = self.original_line(was + 1)
        return replace(self, text=text, original_lines=tuple(numbers))


def block_lines(lines: list[str], name: str) -> range:
    """Return the indexes of the lines between the markers of the PEP 723 block."""
    blocks = []
    opened = closed = None
    for number, line in enumerate([*map(str.rstrip, lines), ""]):
        is_comment = line == "#" or line.startswith("# ")
        if opened is not None and (not is_comment or line == "# /// script"):
            # PEP 723 says to ignore an unclosed block, but then its settings would silently not apply.
            if closed is None:
                raise InputError(
                    f"The `# /// script` block at line {opened + 1} of {name} is never closed.",
                    "Begin each of its lines with `# `, and end it with `# ///`.",
                )
            blocks.append(range(opened + 1, closed))
            opened = closed = None
        if line == "# /// script":
            opened = number
        elif line == "# ///" and opened is not None:
            closed = number
    if len(blocks) > 1:
        raise InputError(f"{name} has a second `# /// script` block at line {blocks[1].start}.", "Merge the two.")
    return blocks[0] if blocks else range(0)
