"""Makes any string safe to show. Each format adds its own quoting on top."""

import re

from firstbad.model.sentences import count_noun

# Colours, cursor moves, titles and links: complete sequences carry no text worth keeping.
_TERMINAL_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f"  # control characters, except tab and newline
    r"\u061c\u200e\u200f\u2028-\u202e\u2066-\u206f"  # bidi controls and line separators
    r"\u200b\u2060-\u2064\ufeff\ufff9-\ufffb\U000e0000-\U000e007f"  # invisible
    r"\ud800-\udfff\ufffe\uffff]"  # illegal in UTF-8 or XML
)
_COLONS_AT_LINE_START = re.compile(r"(?m)^([^\S\n]*):(?=:)")


def printable(text: str) -> str:
    """Remove terminal sequences from `text`, and write every other unprintable character as an escape."""
    text = _TERMINAL_SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str, limit: int | None = None) -> str:
    """Join `text` into one printable line of at most `limit` characters."""
    line = " ".join(printable(text).split())
    if limit is None or len(line) <= limit:
        return line
    return line[: max(limit - 3, 1)] + "..."


def excerpt(text: str, *, lines: int, columns: int, from_end: bool) -> str:
    """Keep the first or last `lines` lines of `text`, and add one that says how many were cut."""
    all_lines = printable(text).strip("\n").split("\n")
    kept = all_lines[-lines:] if from_end else all_lines[:lines]
    kept = [line if len(line) <= columns else line[:columns] + "..." for line in kept]
    if len(all_lines) > lines:
        kept.insert(0 if from_end else lines, f"[{count_noun(len(all_lines) - lines, 'line')} cut]")
    return "\n".join(kept)


def escape_workflow_commands(text: str, bracket: str = "\\[", colon: str = "\\:") -> str:
    """Escape `##[` anywhere and `::` at the start of a line, which GitHub Actions would run as commands in a log.

    `bracket` and `colon` are the escapes to use, since they depend on the output format.
    """
    return _COLONS_AT_LINE_START.sub(lambda found: found[1] + colon, text.replace("##[", f"##{bracket}"))
