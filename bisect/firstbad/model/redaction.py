"""Keeps the credentials of an address out of everything that is shown or stored."""

import re

# Greedy up to the last "@" of the authority: people leave an "@" in a password unescaped.
_USER_INFO = re.compile(r"(?<=://)[^/\s'\"`]*@")
_QUERY = re.compile(r"(https?://[^\s?'\"`]{1,2000})\?[^\s'\"`#]*")


def redact(text: str) -> str:
    """`text` with every address stripped of its user, password and query (signed links keep a token there)."""
    return _QUERY.sub(r"\1", _USER_INFO.sub("", text))
