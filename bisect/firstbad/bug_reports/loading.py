"""The text of a report, from a file, standard input or GitHub."""

import re
import sys
from pathlib import Path

from firstbad.bug_reports import github
from firstbad.bug_reports.thread import SIZE_LIMIT, too_large, unpack_json
from firstbad.model.errors import InputError
from firstbad.textfiles import decode, read_text
from firstbad.textfiles.overwrites import record_input

_ADDRESS = re.compile(r"[a-z][a-z0-9+]*://", re.I)
_BARE_ADDRESS = re.compile(r"(?:www\.|api\.)?github\.com/", re.I)
_WEB_PAGE = re.compile(r"\s*+<(?:!doctype html|html)\b", re.I)


def load(source: str) -> str:
    """The text of the report at `source`: a path, `-`, or the address of an issue or pull request."""
    address = source.strip()
    if _ADDRESS.match(address):
        return github.fetch(address)
    if _BARE_ADDRESS.match(address) and not Path(source).exists():
        return github.fetch(f"https://{address}")
    text = _standard_input() if source == "-" else read_text(Path(source), "report", SIZE_LIMIT)
    if not text.strip():
        raise InputError("The report is empty.", "Give the text of a bug report, or its address on GitHub.")
    if _WEB_PAGE.match(text):
        raise InputError("The report is a page of HTML.", "Give the issue's address, or copy the page's text.")
    return unpack_json(text)


def _standard_input() -> str:
    record_input(Path("/dev/stdin"))  # which may be redirected from a file
    data = sys.stdin.buffer.read(SIZE_LIMIT + 1) if sys.stdin else b""
    if len(data) > SIZE_LIMIT:
        raise too_large()
    text = decode(data)
    if "\0" in text:
        raise InputError("The report on standard input is not text.", "Send it as UTF-8 text.")
    return text
