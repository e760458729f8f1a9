"""Stores records as JSON files with a checksum, and reads the stored bytes of watched arrays."""

import hashlib
import os
import time
import uuid
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from firstbad.cache.files import file_sha256, write_atomically
from firstbad.model.outcome import WatchedValue

if TYPE_CHECKING:
    from numpy.typing import NDArray

FORMAT = "v1"

T = TypeVar("T")
_SLICE = 2**18


def write_record(path: Path, value: object) -> None:
    body = to_json(value, inf_nan_mode="constants")
    write_atomically(path, hashlib.sha256(body).hexdigest().encode() + b"\n" + body)


def read_record(path: Path, shape: type[T]) -> T | None:
    """Return the value that `write_record` wrote, or None if it is missing, damaged or not of type `shape`."""
    try:
        checksum, _, body = path.read_bytes().partition(b"\n")
        if hashlib.sha256(body).hexdigest().encode() != checksum:
            return None
        value: T = _adapter(shape).validate_json(body)  # type: ignore[arg-type]
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        return None
    return value


@cache
def _adapter(shape: type) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root / FORMAT

    def get(self, kind: str, key: str, shape: type[T]) -> T | None:
        return read_record(self.root / kind / key, shape)

    def put(self, kind: str, key: str, value: object) -> None:
        write_record(self.root / kind / key, value)

    def outcome_names(self, key: str) -> list[str]:
        """Return the names of the outcomes stored under `key`, oldest first. `get("outcomes", name)` reads one."""
        try:
            names = os.listdir(self.root / "outcomes" / key)
        except FileNotFoundError:
            return []
        return sorted(f"{key}/{name}" for name in names if not name.startswith("."))

    def add_outcome(self, key: str, outcome: object) -> str:
        name = f"{key}/{time.time_ns()}-{uuid.uuid4().hex[:8]}"
        self.put("outcomes", name, outcome)
        return name

    def remove_outcome(self, name: str) -> None:
        (self.root / "outcomes" / name).unlink(missing_ok=True)

    def list_files(self, kind: str) -> Iterator[Path]:
        return (path for path in (self.root / kind).rglob("[!.]*") if path.is_file())


class Arrays:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def has(self, leaf: WatchedValue) -> bool:
        """Whether the array's bytes are stored and undamaged."""
        path = self._folder / leaf.blob
        return path.is_file() and file_sha256(path) == leaf.blob

    def slices(self, leaf: WatchedValue) -> Iterator["NDArray[Any]"]:
        """Yield the array's elements in flat chunks, so that a large one need not fit in memory."""
        import numpy as np

        with (self._folder / leaf.blob).open("rb") as file:
            while len(part := np.fromfile(file, np.dtype(leaf.dtype), _SLICE)):
                yield part
