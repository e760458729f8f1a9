"""Where each line of a script stands in the report that it was made of."""

import difflib
import re
from collections.abc import Sequence

_MARGIN = re.compile(r"[\s>]*+(?:In ?\[[\d ]*\]:|\.{3,}:?|%time(?:it)? )?")
_ECHO = re.compile(r"^(?:print|repr)+")


def line_numbers(script: str, written: Sequence[str]) -> tuple[int, ...]:
    """0 for a line that is not in `written`. Prompts, quoting and the printing of a value make no difference."""
    lines = script.split("\n")
    ours, theirs = _by_number(lines), _by_number(written)
    matcher = difflib.SequenceMatcher(None, list(ours.values()), list(theirs.values()))
    our_numbers, their_numbers = list(ours), list(theirs)
    found: dict[int, int] = {}
    for start, their_start, size in matcher.get_matching_blocks():
        found |= zip(our_numbers[start : start + size], their_numbers[their_start : their_start + size], strict=True)
    return tuple(found.get(number, 0) for number in range(1, len(lines) + 1))


def _by_number(lines: Sequence[str]) -> dict[int, str]:
    keys = (_ECHO.sub("", re.sub(r"\W+", "", _MARGIN.sub("", line[:300], 1))) for line in lines)
    return {number: key for number, key in enumerate(keys, 1) if key}
