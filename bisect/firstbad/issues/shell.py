"""The Python inside shell commands and Dockerfiles."""

import re
from collections.abc import Iterator

_COMMAND = re.compile(
    r"""
    \b(?:python[\d.]{0,5}(?:\.exe)?|py)"?,?         # quotes and commas: a Dockerfile's list form
    (?:[ ]-[A-Za-z](?:[ ]?[\w:]{1,30})??){0,4}?     # other options
    [ ]{1,3}"?-c"?,?\s{0,9}(?:\\\n\s{0,20})?
    (?:"(?P<double>(?:[^"\\]|\\.){1,20000}+)"|'(?P<single>(?:[^']|'\\''|'"'"'){1,20000}+)')
    """,
    re.S | re.X,
)
_HERE_DOCUMENT = re.compile(r"""<<-? ?['"]?(\w{1,30})\b""")
_TAKES_PYTHON = re.compile(r"\bpython[\d.]*\b|\.py\b|\buv run\b")


def embedded_python(text: str) -> Iterator[str]:
    """The argument of each `python -c`, and each here-document that goes to Python or to a `.py` file."""
    for match in _COMMAND.finditer(text):
        if match["double"]:
            yield re.sub(r'\\(["\\$`])|\\\n', r"\1", match["double"])
        else:
            yield re.sub(r"""'\\''|'"'"'""", "'", match["single"])
    lines = iter(text.split("\n"))
    for line in lines:
        if (start := _HERE_DOCUMENT.search(line)) and _TAKES_PYTHON.search(line):
            body: list[str] = []
            for row in lines:
                if row.removeprefix("> ").strip() == start[1]:
                    yield "\n".join(body)
                    break
                body.append(row.removeprefix("> "))
