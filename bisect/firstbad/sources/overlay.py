"""Lays a checkout's Python files over a wheel, for a package whose real build takes an hour."""

import base64
import csv
import hashlib
import io
import zipfile
from collections.abc import Iterable, Mapping
from fnmatch import fnmatch
from pathlib import Path

from firstbad.profiles import Source


def place_of(path: str, source: Source) -> str | None:
    """Where a file of the repository goes in the wheel, if it is laid over it at all."""
    folders = sorted(source.overlay, key=len, reverse=True)
    folder = next((each for each in folders if path.startswith(f"{each}/")), None)
    if folder is None or not path.endswith(".py") or "/tests/" in path:
        return None
    place = source.overlay[folder] + path.removeprefix(folder)
    return None if any(fnmatch(place, pattern) for pattern in source.keep) else place


def compiled_among(paths: Iterable[str], source: Source) -> list[str]:
    return [path for path in paths if any(fnmatch(path, pattern) for pattern in source.compiled)]


def write(base: Path, target: Path, files: Mapping[str, bytes], deleted: set[str]) -> None:
    """A copy of `base` with `files` in it. Not compressed, since it is unpacked again at once."""
    rows = []
    with zipfile.ZipFile(base) as old, zipfile.ZipFile(target, "w") as new:

        def add(name: str, data: bytes, mode: int = 0o100644 << 16) -> None:
            entry = zipfile.ZipInfo(name)  # its fixed time stamp gives equal overlays an equal hash
            entry.external_attr = mode
            new.writestr(entry, data)
            checksum = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            rows.append((name, f"sha256={checksum}", str(len(data))))

        record = next(name for name in old.namelist() if name.endswith(".dist-info/RECORD") and name.count("/") == 1)
        for entry in old.infolist():
            # Some wheels keep their modules under NAME.data/purelib/.
            place = entry.filename.partition(".data/purelib/")[2] or entry.filename
            if not entry.is_dir() and entry.filename != record and place not in files and place not in deleted:
                add(entry.filename, old.read(entry), entry.external_attr)
        for name in sorted(files):
            add(name, files[name])
        table = io.StringIO()
        csv.writer(table, lineterminator="\n").writerows([*rows, (record, "", "")])
        add(record, table.getvalue().encode())
