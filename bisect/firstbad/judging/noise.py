"""Removes from a text whatever varies between two runs of the same script."""

import re

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[@-Z\\^_])")
_WORKER_PREFIX = re.compile(r"(?m)^\((?:[\w.:<>-]+ )?pid=\d+[^()\n]*\) ?")
_VARYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\b0x[0-9a-fA-F]{6,}\b", "0x…"),
        (r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b(?=\d*[a-f])[0-9a-f]{16,}\b", "<id>"),
        (r"\b\d{4}-\d\d-\d\d[T _]\d\d[:-]\d\d[:-]\d\d(?:[.,]\d+)?Z?", "<time>"),
        (r"(?i)\b(pid|process|thread|tid|port)([ =:#]{1,3})\d+", r"\1\2<n>"),
        (r"\b(\d{1,3}(?:\.\d{1,3}){3}|localhost):\d{2,5}\b", "<address>"),
        (r"(?<![\w>.:/])(?:<\w+>)?/[^\s'\"()]*?/(?:site|dist)-packages/", ""),
        (r"\.cpython-\d+\w*-[\w-]+\.so\b", ".so"),
        (r"(?<![\w>.:/])(?:/tmp|/var/tmp|/home|/Users|<run>|<python>|<env>)/[^\s'\"(),:]*", "<path>"),
    )
]


def strip_colour(text: str) -> str:
    return _ESCAPES.sub("", text)


def strip_decoration(text: str) -> str:
    """Remove colour codes, and the prefix that Ray puts on a worker's lines."""
    return _WORKER_PREFIX.sub("", strip_colour(text))


def mask_varying(text: str) -> str:
    """Replace addresses, ids, times and paths with placeholders."""
    for pattern, replacement in _VARYING:
        text = pattern.sub(replacement, text)
    return text
