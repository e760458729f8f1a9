"""Formats counts, sizes and lists for use in sentences."""

from collections.abc import Sequence


def count_noun(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, such as "1 run" or "1,200 runs"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def format_size(byte_count: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if byte_count >= scale:
            return f"{byte_count / scale:,.1f} {unit}"
    return f"{byte_count:.0f} B"


def as_sentence(text: str) -> str:
    """End the text with exactly one full stop."""
    return text.rstrip(".") + "."


def join_first_few(names: Sequence[str], most: int) -> str:
    """Join at most `most` names with commas, and say how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
