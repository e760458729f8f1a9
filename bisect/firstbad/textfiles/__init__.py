"""Reads users' text files, in whatever encoding they were saved."""

from pathlib import Path

from bs4 import UnicodeDammit

from firstbad.model.errors import InputError
from firstbad.textfiles.overwrites import record_input


def decode(data: bytes, declared: str = "utf-8") -> str:
    """Decode `data` to text with Unix line ends. `declared` is the encoding that a script's header names."""
    if not data:  # for which the library would log a warning
        return ""
    text = UnicodeDammit(data, user_encodings=["utf-8", declared, "cp1252"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, what: str, limit: int, *, unless_generated: bool = False) -> bytes:
    """Read a user's file, and protect it from the command's outputs as `record_input` does."""
    record_input(path, unless_generated=unless_generated)
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise InputError(f"There is no {what} at {path}.", "Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.", "Give a readable file.") from None
    if len(data) > limit:
        raise InputError(f"The {what} {path} is larger than {limit // 2**20 or 1} MB.", "Give a smaller file.")
    return data


def read_text(path: Path, what: str, limit: int) -> str:
    text = decode(read_bytes(path, what, limit))
    if "\0" in text:
        raise InputError(f"The {what} {path} is not a text file.", "Save it as UTF-8 text.")
    return text
