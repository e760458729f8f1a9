"""Removes the credentials in URLs from everything that is shown or stored."""

import re
from collections.abc import Iterable

# Greedy up to the last "@" of the authority: people leave an "@" in a password unescaped.
_USER_INFO = re.compile(r"(?<=://)[^/\s'\"`]*@")
_QUERY = re.compile(r"(https?://[^\s?'\"`]{1,2000})\?[^\s'\"`#]*")
_PATH = re.compile(r"https?://[^/]+/([^#]*)")
_WORDS = re.compile(r"(?:[-_.+~]?(?:[A-Z]?[a-z]{1,14}\d{0,3}|\d{1,4})(?![A-Za-z\d]))+")
_INDEX = re.compile(
    r"(?:index-url|default-index|--index|nightly-url|find-links)[ =]'?(https?://[^\s'\"`|]{1,2000})"
    r"|(https?://[^\s'\"`|]{1,2000}?)/\+?simple\b"
)
_COMMON = re.compile(r"\+?simple|pypi|python|api|repository|artifactory|packages?|root|whl|nightly|cpu|cu\d+|\*+")


def redact(text: str) -> str:
    """Remove the user, password and query from every URL in `text`. Signed links keep a token in the query."""
    return _QUERY.sub(r"\1", _USER_INFO.sub("", text))


def mask_tokens(text: str, indexes: Iterable[str]) -> str:
    """Hide whatever looks like a token in the paths of these indexes, as in https://host/TOKEN/simple/."""
    paths = (found[1] for url in indexes if (found := _PATH.match(redact(url))))
    for folder in {folder for path in paths for folder in path.split("/") if _looks_random(folder)}:
        text = text.replace(folder, "****")
    return text


def redact_for_posting(text: str) -> str:
    """Hide every part of an index URL's path that is not a well-known word, since a token may look like a word."""
    prefixes = {found[1] or found[2] for found in _INDEX.finditer(text)}
    for prefix in sorted(prefixes, key=len, reverse=True):
        scheme, _, host, *folders = prefix.rstrip("/").split("/")
        shown = (folder if _COMMON.fullmatch(folder) else "****" for folder in folders)
        text = text.replace(prefix.rstrip("/"), "/".join([scheme, "", host, *shown]))
    return text


def _looks_random(folder: str) -> bool:
    is_file = folder.endswith((".whl", ".tar.gz", ".zip", ".html"))
    return len(folder) >= 8 and not is_file and not _WORDS.fullmatch(folder)
