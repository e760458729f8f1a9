"""What a release holds: its modules and its public names. They are read from its wheel, or else from its sdist."""

import io
import math
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from firstbad.cache.store import Store
from firstbad.index.wheels import Wheels, members
from firstbad.model.build import Release
from firstbad.model.record import Record, digest
from firstbad.repro.exports import Exports, exports_of, module_of

_LARGEST = 120 * 2**20
_LONGEST_MODULE = 2 * 2**20
_EXTENSION = re.compile(r"(?:\.[\w-]+)?\.so$")
_SDIST_ROOT = re.compile(r"^[^/]+/(?:src/|lib/)?")


class Inside(Record):
    modules: list[str]
    exports: Exports

    def provides(self, module: str) -> bool:
        return any(f"{each}.".startswith(f"{module}.") for each in self.modules)


class Contents:
    def __init__(self, wheels: Wheels, store: Store) -> None:
        self._wheels = wheels
        self._store = store

    def of(self, release: Release) -> Inside | None:
        """None where it has no file that can be read, or only a huge one."""
        file = min(release.wheels or release.files, key=lambda each: each.size or math.inf, default=None)
        if not file or (file.size or 0) > _LARGEST:
            return None
        key = digest(file.url, file.sha256)
        if known := self._store.get("contents", key, Inside):
            return known
        if not (kept := self._wheels.download(file.url, file.sha256)):
            return None
        try:
            sources = dict(_sources(self._wheels.path(kept)))
        except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError):
            return None
        inside = Inside(modules=sorted(map(module_of, sources)), exports=exports_of(sources))
        self._store.put("contents", key, inside)
        return inside


def _sources(path: Path) -> Iterator[tuple[str, str]]:
    """Each module by its path as installed. One that is compiled, or very long, has no text."""
    for name, data in _files(path):
        name = name if path.suffix == ".whl" else _SDIST_ROOT.sub("", name)
        yield _EXTENSION.sub(".py", name), data.decode("utf-8", "replace")


def _files(path: Path) -> Iterator[tuple[str, bytes]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for name, each in members(archive).items():
                if name.endswith((".py", ".so")):
                    yield name, archive.read(each) if _is_readable(name, each.file_size) else b""
        return
    with tarfile.open(path) as sdist:
        for entry in sdist:
            if entry.isfile() and _is_readable(entry.name, entry.size):
                yield entry.name, (sdist.extractfile(entry) or io.BytesIO()).read()


def _is_readable(name: str, size: int) -> bool:
    return name.endswith(".py") and size <= _LONGEST_MODULE
