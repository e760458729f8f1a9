"""Lists the modules and public names of a release, from its wheel or else from its sdist."""

import io
import math
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from firstbad.cache.store import Store
from firstbad.index.wheels import Wheels, wheel_members
from firstbad.model.build import Release
from firstbad.model.record import Record, digest
from firstbad.repro.exports import Exports, find_exports, module_for_path

_LARGEST_DOWNLOAD = 120 * 2**20
_LONGEST_MODULE = 2 * 2**20
_EXTENSION = re.compile(r"(?:\.[\w-]+)?\.so$")
_SDIST_ROOT = re.compile(r"^[^/]+/(?:src/|lib/)?")


class ReleaseModules(Record):
    modules: list[str]
    exports: Exports

    def provides(self, module: str) -> bool:
        """Whether the release has this module or package."""
        return any(f"{each}.".startswith(f"{module}.") for each in self.modules)


class Contents:
    def __init__(self, wheels: Wheels, store: Store) -> None:
        self._wheels = wheels
        self._store = store

    def read(self, release: Release) -> ReleaseModules | None:
        """Return a release's modules and public names, or None if its smallest file is huge or unreadable."""
        file = min(release.wheels or release.files, key=lambda each: each.size or math.inf, default=None)
        if not file or (file.size or 0) > _LARGEST_DOWNLOAD:
            return None
        key = digest(file.url, file.sha256)
        if known := self._store.get("contents", key, ReleaseModules):
            return known
        if not (kept := self._wheels.download(file.url, file.sha256)):
            return None
        try:
            sources = dict(_module_sources(self._wheels.path(kept)))
        except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError):
            return None
        modules = ReleaseModules(modules=sorted(map(module_for_path, sources)), exports=find_exports(sources))
        self._store.put("contents", key, modules)
        return modules


def _module_sources(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the installed path and text of each module in an archive. A compiled or very long one has no text."""
    for name, data in _module_files(path):
        name = name if path.suffix == ".whl" else _SDIST_ROOT.sub("", name)
        yield _EXTENSION.sub(".py", name), data.decode("utf-8", "replace")


def _module_files(path: Path) -> Iterator[tuple[str, bytes]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for name, each in wheel_members(archive).items():
                if name.endswith((".py", ".so")):
                    yield name, archive.read(each) if _is_small_source(name, each.file_size) else b""
        return
    with tarfile.open(path) as sdist:
        for entry in sdist:
            if entry.isfile() and _is_small_source(entry.name, entry.size):
                yield entry.name, (sdist.extractfile(entry) or io.BytesIO()).read()


def _is_small_source(name: str, size: int) -> bool:
    return name.endswith(".py") and size <= _LONGEST_MODULE
