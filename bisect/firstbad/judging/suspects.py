"""Ranks the functions that changed across an edge by how close they are to the failure."""

import difflib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from firstbad.judging.functions import Function, functions_in
from firstbad.model.findings import Suspect
from firstbad.model.signature import Signature

_MOST = 10
_MOST_FILES = 200
_DIFF_LINES = 30

Calls = list[tuple[int, str]]  # the first line and the name of each function that ran


@dataclass(frozen=True)
class Edit:
    file: str
    name: str
    diff: list[str]
    depth: int | None  # frames between it and the error, if it is in the traceback
    ran_when_bad: bool
    ran_when_good: bool
    loaded: bool  # its module was imported

    @property
    def words(self) -> set[str]:
        return _words(" ".join([self.name, *(line for line in self.diff if line[0] in "+-")]))


def rank(
    changed: Mapping[str, tuple[bytes, bytes]],
    bad_is_new: bool,
    failure: Signature | None,
    executed: Sequence[Iterable[str]],
    script: str,
) -> list[Suspect]:
    """`changed` has each differing file's old and new source; `executed`, what ran on the old and the new side."""
    old_ran, new_ran = map(_by_file, executed)
    frames = [*(frame for link in failure.related for frame in link.frames), *failure.frames] if failure else []
    stack = [(frame.file, frame.line) for frame in reversed(frames) if frame.file[0] != "<"]
    # Compiled modules leave no trace, so with nothing to go by every changed file is a candidate.
    touched = [file for file in changed if file in {*old_ran, *new_ran, *dict(stack)}] or list(changed)[:_MOST_FILES]
    edits = [
        edit
        for file in touched
        for edit in _edits(file, changed[file], bad_is_new, stack, (old_ran[file], new_ran[file]))
    ]
    rarity = Counter(word for edit in edits for word in edit.words)
    clues = _words(f"{_without_comments(script)} {failure.message if failure else ''}")

    def score(edit: Edit) -> float:
        """Being in the traceback counts most, then having run, then sharing rare words with the script."""
        shared = sum(math.log(1 + len(edits) / rarity[word]) for word in edit.words & clues)
        affinity = shared / math.sqrt(4 + len(edit.words))
        place = 0.0 if edit.depth is None else 5 + 12 / (2 + edit.depth)
        return max(place, 3 * (edit.ran_when_bad or edit.ran_when_good)) + edit.loaded + min(affinity, 3)

    return [_suspect(edit, bad_is_new) for edit in sorted(edits, key=lambda edit: -score(edit))[:_MOST]]


def _by_file(executed: Iterable[str]) -> defaultdict[str, Calls]:
    ran = defaultdict(list)
    for found in filter(None, (re.fullmatch(r"(.+):(\d{1,9}):(.+)", entry) for entry in executed)):
        ran[found[1]].append((int(found[2]), found[3]))
    return ran


def _edits(
    file: str, sources: tuple[bytes, bytes], bad_is_new: bool, stack: list[tuple[str, int]], ran: tuple[Calls, Calls]
) -> Iterator[Edit]:
    sides = [functions_in(source) for source in sources]
    if any(source.strip() and not functions for functions, source in zip(sides, sources, strict=True)):
        return
    good_functions, bad_functions = sides if bad_is_new else sides[::-1]
    good_calls, bad_calls = ran if bad_is_new else ran[::-1]
    for name in sides[0] | sides[1]:
        before, after = (side[name].text.splitlines() if name in side else [] for side in sides)
        if before != after and not _is_bookkeeping(before, after):
            diff = list(difflib.unified_diff(before, after, lineterm="", n=1))[2:]
            bad, good = bad_functions.get(name), good_functions.get(name)
            depths = (depth for depth, (where, line) in enumerate(stack) if bad and where == file and bad.spans(line))
            called = _was_called(bad, bad_calls), _was_called(good, good_calls)
            yield Edit(file, name, diff, next(depths, None), *called, loaded=any(ran))


def _was_called(function: Function | None, ran: Calls) -> bool:
    return bool(function and not function.is_body and any(function.spans(line) for line, name in ran if name[0] != "<"))


def _is_bookkeeping(before: list[str], after: list[str]) -> bool:
    """Every release changes its own version number."""
    lines = set(before) ^ set(after)
    return bool(lines) and all(re.match(r"(?i)_*(version|commit)\w* ?[=:]", line) for line in lines)


def _suspect(edit: Edit, bad_is_new: bool) -> Suspect:
    reasons = {
        "raises the error": edit.depth == 0,
        "in the traceback": edit.depth is not None,
        "ran in the failing run": edit.ran_when_bad,
        "ran in the passing run": edit.ran_when_good,
        "its module was imported": edit.loaded,
    }
    left_out = len(edit.diff) - _DIFF_LINES
    return Suspect(
        file=edit.file,
        function=edit.name,
        edge="break" if bad_is_new else "fix",
        reason=next((reason for reason, holds in reasons.items() if holds), "changed"),
        diff="\n".join(edit.diff[:_DIFF_LINES] + ([f"... {left_out} more lines"] if left_out > 0 else [])),
    )


def _without_comments(script: str) -> str:
    return re.sub(r"(?m)^\s*(#|import |from ).*", "", script)


def _words(text: str) -> set[str]:
    return {word.lower().strip("_") for word in re.findall(r"[A-Za-z_]\w{2,}", text)}
