"""A list of names within a sentence."""

from collections.abc import Sequence


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def size(octets: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if octets >= scale:
            return f"{octets / scale:,.1f} {unit}"
    return f"{octets:.0f} B"


def as_sentence(text: str) -> str:
    """With one full stop, whether or not a quoted message brought its own."""
    return text.rstrip(".") + "."


def first_few(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
