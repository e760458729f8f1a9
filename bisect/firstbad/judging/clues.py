"""What a release's source says about a script, in digests that can be compared between releases."""

import ast
import builtins
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

from firstbad.judging.functions import functions_in, text_of
from firstbad.model.digest import digest
from firstbad.model.python import STANDARD, parse_leniently

Place = tuple[str, str]  # a file, and the bare name of a function in it

_MOST_NAMES = 40
_EVERYDAY = frozenset(name for each in (builtins, str, list, dict, set) for name in dir(each))
_LAYOUT = re.compile(rb"""[\s'",]+""")


def names_used(script: str) -> dict[str, float]:
    """The names through which a script uses its packages, each with how telling it is.

    A short repro passes a keyword only if the bug needs it, while any script has to name classes and methods.
    """
    nodes = list(ast.walk(parse_leniently(script)))
    keywords = [node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg]
    others = [node.attr for node in nodes if isinstance(node, ast.Attribute)]
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] not in STANDARD:
            others += [alias.name for alias in node.names]
    names = [name for name in dict.fromkeys(keywords + others) if len(name) > 2 and name not in _EVERYDAY]
    return {name: 1.0 if name in keywords else 0.25 for name in names[:_MOST_NAMES]}


def mentions(sources: Mapping[str, bytes], names: Iterable[str]) -> list[set[int]]:
    """For each name, a checksum of every line that holds it, wherever the line stands and however it is laid out."""
    text = b"\n".join(sources.values()) + b"\n"
    return [{zlib.crc32(_LAYOUT.sub(b"", line)) for line in _lines_with(name.encode(), text)} for name in names]


def _lines_with(word: bytes, text: bytes) -> Iterator[bytes]:
    end = 0
    for found in re.finditer(word + rb"\b(?<!\w" + word + rb")", text):
        if found.start() >= end:
            end = text.index(b"\n", found.end())
            yield text[text.rfind(b"\n", 0, found.start()) + 1 : end]


def change(old: set[int], new: set[int]) -> float:
    """The share of a name's lines that came or went, toned down where there are only one or two."""
    return len(old ^ new) / (len(old | new) + 2)


def fingerprints(sources: Mapping[str, bytes], places: Sequence[Place]) -> list[str]:
    """A digest of the code at each place."""
    parsed = {file: functions_in(sources.get(file, b"")) for file in dict(places)}
    return [digest(text_of(parsed[file], sources.get(file, b""), function)) for file, function in places]
