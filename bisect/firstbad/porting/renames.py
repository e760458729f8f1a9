"""Applies a profile's rules for dotted names, forwards and backwards."""

import re
from collections.abc import Iterator, Sequence

from firstbad.model.ports import NameRule
from firstbad.porting.surface import Surface

_MOST_STEPS = 3


def renamed(name: str, old: str, new: str) -> str | None:
    """`name` with `new` in place of its start, if that is `old`. A "{part}" in them stands for part of a word."""
    pattern = re.sub(r"\\\{(\w+)\\\}", _group_for, re.escape(old))
    found = re.match(rf"{pattern}(?=\.|$)", name)
    if not found:
        return None
    parts = {key.rstrip("0123456789"): value for key, value in found.groupdict().items()}
    if not set(re.findall(r"\{(\w+)\}", new)) <= set(parts):
        return None
    return new.format_map(parts) + name[found.end() :]


def _group_for(placeholder: re.Match[str]) -> str:
    return rf"(?P<{placeholder[1]}{placeholder.start()}>\w+?)"  # the number lets one stand twice


def as_in(surface: Surface, name: str, rules: Sequence[NameRule]) -> str | None:
    """The nearest form of `name` that the build has."""
    original = surface.look_up(name)
    for candidate in _forms(name, rules):
        found = surface.look_up(candidate, any_case=True)
        # Anything at all may seem to lie in a part of the build that cannot be read.
        is_certain = found.definition is not None or len(found.found) > len(original.found) + 1
        if found.is_there and is_certain and _is_of_a_kind(name, found.name):
            return found.name
    return None


def _is_of_a_kind(old: str, new: str) -> bool:
    """In any case, a class has the name of its module."""
    return old.islower() == new.islower() or "()" in new


def _forms(name: str, rules: Sequence[NameRule]) -> Iterator[str]:
    steps = [(rule.old, rule.new) for rule in rules] + [(rule.new, rule.old) for rule in rules]
    seen, latest = {name}, [name]
    for _ in range(_MOST_STEPS):
        reached = (renamed(each, old, new) for each in latest for old, new in steps)
        latest = [each for each in dict.fromkeys(reached) if each and each not in seen]
        seen.update(latest)
        yield from latest
