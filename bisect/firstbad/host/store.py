"""The result store: one small checksummed file for each record.

A record appears by rename, so neither a kill nor a second command can leave half of one, and damage
to a file costs that record alone: it reads as absent and is made again.
"""

import hashlib
import os
import time
import uuid
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from firstbad.host.files import write_atomically

FORMAT = "v1"

T = TypeVar("T")


def write_record(path: Path, value: object) -> None:
    body = to_json(value, inf_nan_mode="constants")
    write_atomically(path, hashlib.sha256(body).hexdigest().encode() + b"\n" + body)


def read_record(path: Path, shape: type[T]) -> T | None:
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

    def samples(self, key: str) -> list[str]:
        """The names of the outcomes stored under `key`, oldest first; `get("outcomes", name)` reads one."""
        try:
            names = os.listdir(self.root / "outcomes" / key)
        except FileNotFoundError:
            return []
        return sorted(f"{key}/{name}" for name in names if not name.startswith("."))

    def add_sample(self, key: str, outcome: object) -> str:
        name = f"{key}/{time.time_ns()}-{uuid.uuid4().hex[:8]}"
        self.put("outcomes", name, outcome)
        return name

    def drop_sample(self, name: str) -> None:
        (self.root / "outcomes" / name).unlink(missing_ok=True)

    def every(self, kind: str) -> Iterator[Path]:
        return (path for path in (self.root / kind).rglob("[!.]*") if path.is_file())
