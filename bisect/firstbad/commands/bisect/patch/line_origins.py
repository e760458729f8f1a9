"""Traces a patch's lines back through a repository's history, to the commits that made them.

Code is compared in a standard format, one definition at a time. So a commit that only reformats it, or moves it within
its file or to another, is passed over. Unlike `git blame`, this also finds the commit that removed a line.
"""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from firstbad.builds.history import FileEdit, History
from firstbad.judging.changed_functions import Function, functions_in
from firstbad.model.records import Commit
from firstbad.patching.changes import Change
from firstbad.patching.definitions import plain_code

_WEIGHT_OF_HELPERS, _WEIGHT_OF_REWORDING = 0.3, 0.2  # beside 1 for the lines of a definition that was there before
_LEAST_LIKENESS = 0.75  # of a line and its earlier wording
_LONGEST_LINE = 200
_MOST_FILES_IN_A_MOVE = 40


@dataclass
class _Trace:
    """The lines of one change whose commits are still to be found, going back from the newer build."""

    name: str  # the qualified name of the definition; "" stands for the whole file
    is_python: bool
    added: Counter[str]
    removed: Counter[str]
    at_start: Counter[str]  # all its lines in the older build
    weight: float  # of each line


def commits_that_made(
    history: History, changes: list[Change], is_undone: bool, renamed: Mapping[str, str]
) -> list[Commit]:
    """Return the commits that made these changes, the one with most of the lines first.

    With `is_undone`, the changes lead from the newer build to the older one. `renamed` gives the path that a file
    has on their other side.
    """
    credit: dict[str, float] = {}
    commits: dict[str, Commit] = {}
    for change in [each for each in changes if each.kind != "import"] or changes:
        trace = _start_trace(change, is_undone)
        paths = history.paths_for(change.file) + history.paths_for(renamed.get(change.file, change.file))
        found = list(_follow(history, trace, paths)) or _reorderings(history, change, paths)
        for commit, weight in found:
            commits[commit.sha] = commit
            credit[commit.sha] = credit.get(commit.sha, 0) + weight
    return [commits[sha] for sha in sorted(credit, key=lambda sha: -credit[sha])]


def _start_trace(change: Change, is_undone: bool) -> _Trace:
    is_python = change.file.endswith(".py")
    texts = (change.new, change.old) if is_undone else (change.old, change.new)
    old, new = (_count_lines(plain_code(text) or "" if is_python else text) for text in texts)
    added, removed = new - old, old - new
    weight = (1 if change.old and change.new else _WEIGHT_OF_HELPERS) / max(1, added.total() + removed.total())
    name = change.name if change.kind == "function" or (change.owner and change.kind != "class") else ""
    return _Trace(name, is_python, added, removed, old, weight)


def _follow(history: History, trace: _Trace, paths: list[str]) -> Iterator[tuple[Commit, float]]:
    """Yield each commit that made some of the lines, newest first, with the weight of those lines."""
    edits, seen = history.edits(paths), set(paths)
    while edits and (trace.added or trace.removed):
        edit = edits.pop(0)
        before, after = _lines_around(history.sides(edit), trace)
        if after and not before and (moved := _moved_from(history, edit, trace, after)):
            path, before = moved
            if path not in seen:
                seen.add(path)
                edits = history.newest_first([*edits, *history.edits([path], before=edit.commit)])
        elif before and not after and _moved_away(history, edit, trace):
            continue
        if weight := _credit(trace, after - before, before - after):
            yield edit.commit, weight


def _reorderings(history: History, change: Change, paths: list[str]) -> list[tuple[Commit, float]]:
    """Return the newest commit that moved one of a change's lines within its function, which counting lines misses."""
    if change.kind != "function":
        return []
    old, new = (plain_code(text) or "" for text in (change.old, change.new))
    lines = _displaced_lines(old, new) | _displaced_lines(new, old)  # of two swapped lines, either may seem to move
    for edit in history.edits(paths):
        before, after = (_functions(source).get(change.name) for source in history.sides(edit))
        if before and after and lines & _displaced_lines(before.text, after.text):
            return [(edit.commit, 1.0)]
    return []


def _displaced_lines(old: str, new: str) -> set[str]:
    """Return the lines that a diff of two texts would add or remove."""
    before, after = ([line.strip() for line in text.splitlines()] for text in (old, new))
    edits = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    changed = (before[a:b] + after[c:d] for kind, a, b, c, d in edits if kind != "equal")
    return {line for lines in changed for line in lines if line}


def _credit(trace: _Trace, added: Counter[str], removed: Counter[str]) -> float:
    """Cross off the lines that a commit made, and return their weight. A line that it only reworded is traced on."""
    weight = 0.0
    later_lines = [line for line in removed if line not in trace.at_start]
    for line in list((trace.added & added).elements()):
        trace.added -= Counter([line])
        if earlier := difflib.get_close_matches(line, later_lines, 1, _LEAST_LIKENESS):
            trace.added[earlier[0]] += 1
        weight += _WEIGHT_OF_REWORDING if earlier else 1
    gone = trace.removed & removed
    trace.removed -= gone
    return (weight + gone.total()) * trace.weight


def _moved_from(
    history: History, edit: FileEdit, trace: _Trace, lines: Counter[str]
) -> tuple[str, Counter[str]] | None:
    """Return the file that lost this definition in the commit that added it here, with the lines that it had."""
    for other, sources in _other_edits(history, edit, trace):
        before, after = _lines_around(sources, trace)
        if before and not after and (before & lines).total() * 2 >= lines.total():
            return other.path, before
    return None


def _moved_away(history: History, edit: FileEdit, trace: _Trace) -> bool:
    """Whether the commit that removed this definition added it to another file."""
    sides = (_lines_around(sources, trace) for _, sources in _other_edits(history, edit, trace))
    return bool(trace.added) and any(after and not before for before, after in sides)


def _other_edits(history: History, edit: FileEdit, trace: _Trace) -> Iterator[tuple[FileEdit, tuple[bytes, bytes]]]:
    """Yield the commit's other files that may hold the definition, those with the likest names first."""
    suffix = edit.path.rpartition(".")[2]
    others = [each for each in history.edits_of(edit.commit) if each.path != edit.path and each.path.endswith(suffix)]
    others.sort(key=lambda each: -difflib.SequenceMatcher(None, each.path[::-1], edit.path[::-1]).ratio())
    others = others[:_MOST_FILES_IN_A_MOVE]
    history.fetch(others)
    name = trace.name.rpartition(".")[2].encode()
    for other in others:
        sources = history.sides(other)
        if sources[0].count(name) != sources[1].count(name) if name else not all(sources):
            yield other, sources


def _lines_around(sources: tuple[bytes, bytes], trace: _Trace) -> tuple[Counter[str], Counter[str]]:
    """Return the lines of the traced definition before an edit and after it."""
    if not trace.name:
        texts = (source.decode("utf-8", "replace") for source in sources)
        before, after = (_count_lines(plain_code(text) or "" if trace.is_python else text) for text in texts)
        return before, after
    old, new = map(_functions, sources)
    if trace.name in old and trace.name in new:
        return _count_lines(old[trace.name].text), _count_lines(new[trace.name].text)
    # Its class may have another name here, so all functions of its own name are compared.
    ending = "." + trace.name.rpartition(".")[2]
    namesakes = ([each.text for name, each in side.items() if f".{name}".endswith(ending)] for side in (old, new))
    before, after = (_count_lines("\n".join(texts)) for texts in namesakes)
    return before - after, after - before


@lru_cache(maxsize=8)
def _functions(source: bytes) -> dict[str, Function]:
    return functions_in(source)


def _count_lines(text: str) -> Counter[str]:
    """Count the lines of some code. The standard format puts a whole table on one line, so long ones are split."""
    lines = map(str.strip, text.splitlines())
    pieces = (re.split(r", |[\[\]{}]", line) if len(line) > _LONGEST_LINE else [line] for line in lines)
    return Counter(piece for each in pieces for piece in each if piece)
