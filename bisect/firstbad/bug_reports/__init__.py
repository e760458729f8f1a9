"""Loads bug reports and notebooks, from a file, standard input or GitHub. None of their code is run here."""

import re
import sys
from pathlib import Path

from firstbad.bug_reports import github
from firstbad.bug_reports.reader import BugReport, GetExports, GetWheel, parse
from firstbad.bug_reports.thread import SIZE_LIMIT, too_large_error, unpack_json
from firstbad.model.errors import InputError
from firstbad.model.profile import Profiles
from firstbad.textfiles import decode, read_text
from firstbad.textfiles.overwrites import record_input

__all__ = ["BugReport", "is_notebook", "load", "parse", "read"]

_ADDRESS = re.compile(r"[a-z][a-z0-9+]*://", re.I)


def is_notebook(source: str) -> bool:
    return source.lower().endswith(".ipynb") and "://" not in source


def read(
    source: str,
    profiles: Profiles,
    package: str | None,
    get_exports: GetExports | None,
    get_wheel: GetWheel | None = None,
    text: str | None = None,
) -> BugReport:
    """Load and parse the report or notebook at `source`. Pass `text` if it has been loaded already."""
    if is_notebook(source):
        from firstbad.bug_reports import notebook  # nbformat takes a while to load

        return notebook.read(Path(source), profiles, package)
    return parse(text or load(source), profiles, package, get_exports, get_wheel)


def load(source: str) -> str:
    """Return the text of the report at `source`: a path, `-`, or the URL of an issue or pull request."""
    address = source.strip()
    if _ADDRESS.match(address):
        return github.fetch(address)
    if address.lower().startswith(("github.com/", "www.github.com/", "api.github.com/")) and not Path(source).exists():
        return github.fetch(f"https://{address}")
    text = _read_standard_input() if source == "-" else read_text(Path(source), "report", SIZE_LIMIT)
    if not text.strip():
        raise InputError("The report is empty.", "Give the text of a bug report, or its URL on GitHub.")
    if text.lstrip()[:14].lower().startswith(("<!doctype html", "<html")):
        raise InputError("The report is an HTML page.", "Give the issue's URL, or copy the page's text.")
    return unpack_json(text)


def _read_standard_input() -> str:
    record_input(Path("/dev/stdin"))  # which may be redirected from a file
    data = sys.stdin.buffer.read(SIZE_LIMIT + 1) if sys.stdin else b""
    if len(data) > SIZE_LIMIT:
        raise too_large_error()
    text = decode(data)
    if "\0" in text:
        raise InputError("The report on standard input is not text.", "Send it as UTF-8 text.")
    return text
