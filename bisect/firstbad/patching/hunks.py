"""Splits a change into hunks, and puts some of them together again."""

import ast
import difflib
import keyword
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from firstbad.patching.changes import Change
from firstbad.patching.definitions import parse_part, plain_code, split_lines, words_in

_CHECK = re.compile(r"\s*(raise\b|assert\b|[\w.]*(warn|assert|check|validate|verify)\w*\()")
_HANDLER = re.compile(r"\s*(except\b|with [\w.]*(suppress|catch_warnings)\()")
_NO_WORK = re.compile(r"(try:|pass|continue|return( None)?)$|(\w*\.)*(warn\w*|debug|info)\(")
_MOST_HUNKS = 60


@dataclass(frozen=True)
class Hunk:
    change: Change
    start: int  # the lines of the change's old text that it replaces, as a slice
    end: int
    lines: tuple[str, ...]


def split_into_hunks(change: Change) -> list[Hunk]:
    """Return a change's hunks, without those that only touch comments, docstrings or formatting."""
    old, new = split_lines(change.old), split_lines(change.new)
    opcodes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    hunks = [Hunk(change, a, b, tuple(new[c:d])) for tag, a, b, c, d in opcodes if tag != "equal"]
    if not hunks or len(hunks) > _MOST_HUNKS or change.is_removal:
        return [Hunk(change, 0, len(old), tuple(new))]
    code = plain_code(change.new) if change.file.endswith(".py") else None
    for hunk in list(hunks) if code else ():
        rest = [each for each in hunks if each is not hunk]
        if rest and plain_code(_text_with(change, rest)) == code:
            hunks = rest
    return hunks


def join_hunks(hunks: Iterable[Hunk]) -> list[Change] | None:
    """Return the changes that make only these hunks, or None if that would give broken code."""
    by_change = defaultdict(list)
    for hunk in hunks:
        by_change[hunk.change].append(hunk)
    texts = {change: _text_with(change, own) for change, own in by_change.items()}
    if any(_is_broken(text, change) for change, text in texts.items()):
        return None
    return [replace(change, new=text) for change, text in texts.items()]


def replacements_for(chosen: list[Hunk], hunks: list[Hunk]) -> list[Hunk]:
    """If the chosen hunks only delete code, return the other hunks that seem to do that code's work now.

    Deleting what fails makes any script pass. For a deleted check, every other hunk of its function counts.
    """
    joined = join_hunks(chosen) or []
    others = [each for each in hunks if each not in chosen and any(each.change == one.change for one in chosen)]
    if only_deletes_checks(joined):
        return others
    sides = list(map(_removed_and_added, joined))
    if any(added for _, added in sides):
        return []
    deleted = words_in(" ".join(line for removed, _ in sides for line in removed)) - {"self", *keyword.kwlist}
    return [each for each in others if words_in("".join(each.lines)) & deleted]


def only_deletes_checks(changes: Iterable[Change]) -> bool:
    """Whether these changes remove a check or a warning, and put no real work in its place."""
    sides = [_removed_and_added(each) for each in changes if each.kind != "import"]
    removes_a_check = any(_CHECK.match(line) for removed, _ in sides for line in removed)
    return removes_a_check and all(_NO_WORK.match(line) for _, added in sides for line in added)


def only_catches_errors(changes: Iterable[Change]) -> bool:
    """Whether these changes catch an error, and do nothing about it."""
    added = [line for each in changes if each.kind != "import" for line in _removed_and_added(each)[1]]
    return any(map(_HANDLER.match, added)) and all(_HANDLER.match(line) or _NO_WORK.match(line) for line in added)


def _removed_and_added(change: Change) -> tuple[Counter[str], Counter[str]]:
    old, new = (Counter(map(str.strip, (plain_code(text) or "").splitlines())) for text in (change.old, change.new))
    return old - new, new - old


def _text_with(change: Change, hunks: list[Hunk]) -> str:
    lines = split_lines(change.old)
    for hunk in sorted(hunks, key=lambda each: each.start, reverse=True):
        lines[hunk.start : hunk.end] = hunk.lines
    return "".join(lines)


def _is_broken(text: str, change: Change) -> bool:
    """Whether a mixture of a change's two sides does not parse, or uses a variable that it no longer sets."""
    if text == change.new or not change.file.endswith(".py") or parse_part(change.new) is None:
        return False
    return parse_part(text) is None or bool(_unset_names(text) & _variables(change) - _never_set(change))


def _variables(change: Change) -> set[str]:
    return _names(change.old)[0] | _names(change.new)[0]


def _never_set(change: Change) -> set[str]:
    """Return the names that each side using them takes from outside."""
    return _unset_names(change.old) & _unset_names(change.new)


def _unset_names(text: str) -> set[str]:
    assigned, used = _names(text)
    return used - assigned


def _names(text: str) -> tuple[set[str], set[str]]:
    """Return the names that some code sets, and those that it reads."""
    assigned, used = set[str](), set[str]()
    for node in (node for statement in parse_part(text) or [] for node in ast.walk(statement)):
        if isinstance(node, ast.Name):
            (used if isinstance(node.ctx, ast.Load) else assigned).add(node.id)
        elif isinstance(node, ast.arg):
            assigned.add(node.arg)
        elif isinstance(node, ast.alias):
            assigned.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler) and node.name:
            assigned.add(node.name)
    return assigned, used
