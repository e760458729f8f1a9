"""Text files as people save them."""

import codecs
from pathlib import Path

from firstbad.model.errors import InputError

# UTF-32's little-endian mark begins with UTF-16's, so it goes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes, fallback: str = "cp1252") -> str:
    """The text in `data`, with no byte-order mark and with Unix line ends."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding:
        text = data.decode(encoding, "replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode(fallback, "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, what: str, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise InputError(f"There is no {what} at {path}.", "Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.", "Give a readable file.") from None
    if len(data) > limit:
        raise InputError(f"The {what} {path} is larger than {limit // 2**20 or 1} MB.", "Cut it down.")
    return data


def read_text(path: Path, what: str, limit: int) -> str:
    text = decode(read_bytes(path, what, limit))
    if "\0" in text:
        raise InputError(f"The {what} {path} is not a text file.", "Save it as UTF-8 text.")
    return text
