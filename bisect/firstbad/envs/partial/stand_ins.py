"""Works out which names a stand-in for a library must export, without downloading the library.

Two things state them. The binaries that are linked to it list what they need, and the headers in its wheel declare what
a script might look up with ctypes.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from firstbad.envs.partial import elf

_BINARY = re.compile(r"\.so(\.[\d.]+)?$|(^|/)bin/[^/.]+$")


class NeedsRealLibrary(Exception):
    """Some binary reads a variable of the library. Unlike a call, that could not be noticed in a stand-in."""


class StandIn(NamedTuple):
    path: str  # in site-packages
    headers: list[Path]  # those of its wheel
    marker: Path  # the file that it opens when it is called

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def prefix(self) -> str:
        """What its functions' names begin with, such as "cublas" for libcublas.so.12."""
        return re.split(r"[-_.]", self.name.removeprefix("lib"))[0]


def build_stand_ins(stand_ins: list[StandIn], installed: Iterable[str]) -> dict[str, bytes]:
    """Return the content of each stand-in by its path. `installed` are the paths of the environment's real files."""
    names = {each.name for each in stand_ins}
    imports = {each for path in installed if _BINARY.search(path) for each in elf.read_imports(path, names)}
    return {each.path: _build(each, imports) for each in stand_ins}


def _build(stand_in: StandIn, imports: set[elf.Import]) -> bytes:
    name, prefix = stand_in.name, stand_in.prefix
    needed = [each for each in imports if each.library == name or (not each.library and each.name.startswith(prefix))]
    if any(each.is_data for each in needed):
        raise NeedsRealLibrary
    declaration = re.compile(rf"({re.escape(prefix)}\w+)\s*\(".encode())
    declared = {found.decode() for header in stand_in.headers for found in declaration.findall(header.read_bytes())}
    versions = {each.version for each in needed if each.version}
    return elf.build_stand_in(name, declared | {each.name for each in needed}, versions, stand_in.marker)
