"""Lays a checkout's Python files over a wheel, for a package whose real build takes an hour."""

import base64
import csv
import hashlib
import io
import re
import zipfile
from collections.abc import Iterable
from datetime import timedelta
from fnmatch import fnmatch
from functools import partial
from itertools import chain
from pathlib import Path

from firstbad.builds.trees import Tree
from firstbad.index.wheels import wheel_members
from firstbad.model.profile import Source

_PLAIN_FILE = 0o100644 << 16
_LONGEST_GAP = timedelta(days=365)  # the longest time from a release's branch point to a commit laid over it


def _path_in_wheel(path: str, source: Source) -> str | None:
    """Return where a file of the repository goes in the wheel, or None if it is not laid over the wheel."""
    folders = sorted(source.overlay, key=len, reverse=True)
    folder = next((each for each in folders if path.startswith(f"{each}/")), None)
    if folder is None or not path.endswith(".py") or "/tests/" in path:
        return None
    return source.overlay[folder] + path.removeprefix(folder)


def compiled_among(paths: Iterable[str], source: Source) -> list[str]:
    """Return those of the paths that are sources of compiled code."""
    return [path for path in paths if any(fnmatch(path, pattern) for pattern in source.compiled)]


def write(base: Path, target: Path, tree: Tree, base_commit: str | None, source: Source) -> None:
    """Write to `target` a copy of the wheel `base`, with the Python files of `tree` in it."""
    place = partial(_path_in_wheel, source=source)
    with zipfile.ZipFile(base) as wheel:
        own = wheel_members(wheel)
        kept = {name for name in own if any(fnmatch(name, pattern) for pattern in source.keep)}
        laid = {name: data for path, data in tree.files(place).items() if (name := place(path)) and name not in kept}
        replaced = {*laid, *map(place, _maybe_deleted(tree, base_commit, source))} - kept
        record = next(name for name in own if re.fullmatch(r"[^/]+\.dist-info/RECORD", name))
        staying = (entry for name, entry in own.items() if name not in replaced and name != record)
        copies = ((entry.filename, wheel.read(entry), entry.external_attr) for entry in staying)
        _write_wheel(target, chain(copies, ((name, laid[name], _PLAIN_FILE) for name in sorted(laid))), record)


def _maybe_deleted(tree: Tree, base_commit: str | None, source: Source) -> list[str]:
    """Return the repository's paths that may have been deleted since the base wheel was built.

    Only these may be dropped from the wheel, since it also holds generated modules that the repository never had.
    """
    if not tree.repository or not tree.head:
        return []
    if base_commit:
        return tree.changed_since(base_commit)
    since = tree.repository.committed_at[tree.head] - _LONGEST_GAP
    deletions = ["-z", "--format=", "--name-only", "--no-renames", "--diff-filter=D", f"--since={since.isoformat()}"]
    return tree.repository.names("log", *deletions, tree.head, "--", *source.overlay) + tree.changed_since(tree.head)


def _write_wheel(target: Path, files: Iterable[tuple[str, bytes, int]], record: str) -> None:
    """Write the files and their RECORD as a wheel. It is not compressed, since it is unpacked again at once."""
    table = io.StringIO()
    rows = csv.writer(table, lineterminator="\n")
    with zipfile.ZipFile(target, "w") as wheel:
        for name, data, attributes in files:
            wheel.writestr(_zip_entry(name, attributes), data)
            checksum = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            rows.writerow((name, f"sha256={checksum}", len(data)))
        rows.writerow((record, "", ""))
        wheel.writestr(_zip_entry(record, _PLAIN_FILE), table.getvalue())


def _zip_entry(name: str, attributes: int) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)  # its fixed time stamp gives equal overlays an equal hash
    entry.external_attr = attributes
    return entry
