"""Writes a patch as a unified diff, and applies it to the files of another build."""

import difflib
from collections.abc import Iterator

from firstbad.patching.definitions import split_lines

_CONTEXT, _MOST_FUZZ = 3, 2


def unified_diff(file: str, old: str | None, new: str | None) -> str:
    """Return the diff of one file, for `patch -p1`. A side is None where the file does not exist."""
    source, target = ("/dev/null" if text is None else f"{side}/{file}" for side, text in (("a", old), ("b", new)))
    lines = difflib.unified_diff(split_lines(old or ""), split_lines(new or ""), source, target, n=_CONTEXT)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


class DoesNotApply(Exception):
    """A diff does not fit a file."""


def apply_elsewhere(old: str | None, new: str | None, other: str | None) -> str | None:
    """Apply the diff from `old` to `new` to another version of the file, or raise DoesNotApply.

    This gives what `patch` would, except that a hunk which fits in several places does not apply.
    """
    if old == other:
        return new
    if old is None or new is None or other is None:
        raise DoesNotApply
    lines, pieces, done = split_lines(other), [], 0
    for before, after, leading, trailing in _hunks(split_lines(old), split_lines(new)):
        start = _find_hunk(lines, before, leading, trailing) + leading
        if start < done:
            raise DoesNotApply
        pieces += [*lines[done:start], *after[leading : len(after) - trailing]]
        done = start + len(before) - leading - trailing
    return "".join([*pieces, *lines[done:]])


def _find_hunk(lines: list[str], hunk: list[str], leading: int, trailing: int) -> int:
    """Return where a hunk's old lines start. If they are not found, its outer lines of context are ignored."""
    context = max(leading, trailing)
    for fuzz in range(min(_MOST_FUZZ, context) + 1):
        at_start, at_end = fuzz + leading - context, fuzz + trailing - context  # how many lines to ignore
        first, last = max(at_start, 0), len(hunk) - max(at_end, 0)
        starts = range(len(lines) - len(hunk) + 1)
        # `patch` takes a short context to mean the start or the end of the file.
        starts = starts[:1] if at_start < 0 else starts[-1:] if at_end < 0 else starts
        found = [start for start in starts if lines[start + first : start + last] == hunk[first:last]]
        if len(found) == 1:
            return found[0]
        if found:
            break
    raise DoesNotApply


def _hunks(old: list[str], new: list[str]) -> Iterator[tuple[list[str], list[str], int, int]]:
    """Yield each hunk's old and new lines, and how many lines of context it has before and after."""
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        first, last = group[0], group[-1]
        leading, trailing = (end - start if tag == "equal" else 0 for tag, start, end, _, _ in (first, last))
        yield old[first[1] : last[2]], new[first[3] : last[4]], leading, trailing
