"""Puts the changes across an edge in the order in which they are tried."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from firstbad.commands.bisect.suspects import Ranking
from firstbad.judging.changed_functions import Calls, TracedCalls
from firstbad.model.outcome import Signature
from firstbad.patching.changes import Change, Changes
from firstbad.patching.definitions import words_in

_MISSING_NAME_ERRORS = ("NameError", "ImportError", "ModuleNotFoundError", "AttributeError")
_BEFORE_STATEMENTS = 9  # functions that are tried before the statements that they use


class Candidates(NamedTuple):
    likeliest_first: list[Change]  # functions that ran, and statements whose names such functions use
    unlikely: list[Change]  # the other statements of those functions' modules
    ran: list[Change]  # the changes that took part in a run
    loaded: set[str]  # every changed module that a run imported


def order_candidates(
    changes: Changes, ranking: Ranking, traces: tuple[TracedCalls, TracedCalls], failure: Signature | None, script: str
) -> Candidates:
    """Order the changes: functions that ran, by their rank as suspects, and then statements that such code may use.

    `traces` are those of the bad build and the good one.
    """
    bad, good = traces
    frames = [frame for link in (failure, *failure.related) for frame in link.frames] if failure else []
    used = {*bad.outside_imports.files, *good.outside_imports.files, *(frame.file for frame in frames)}
    loaded = {*used, *bad.all_calls.files, *good.all_calls.files} & set(changes.sources)
    old_modules = [file for file in sorted(used & loaded) if changes.sources[file][0] is not None]
    good_files = {file: changes.good_file(file) for file in old_modules}
    in_used = [change for file in old_modules for change in changes.in_file(file)]

    def has_run(change: Change) -> bool:
        old_lines = range(change.start, change.end)
        in_traceback = any(frame.file == change.file and frame.line - 1 in old_lines for frame in frames)
        called = _has_call(bad.outside_imports, change.file, old_lines)
        return in_traceback or called or _has_call(good.outside_imports, good_files[change.file], change.good_lines)

    in_used = [each for each in in_used if not each.removes_a_global]
    ran = _by_rank(list(filter(has_run, in_used)), ranking, good_files)
    rest = [each for each in in_used if each.kind != "function" and not has_run(each)]
    missing = words_in(failure.message) if failure and failure.type in _MISSING_NAME_ERRORS else set()
    named = [each for each in (*ran, *rest) if each.names & missing and (each.is_addition or each.kind == "import")][:2]
    mentioned = set(_names_used(changes, bad, script))
    rest.sort(key=lambda each: (not each.names & mentioned, each.is_addition))
    likely = [each for each in rest if each.names & mentioned and each.kind != "import" and not each.is_removal]
    likeliest = dict.fromkeys([*ran[:1], *named, *ran[:_BEFORE_STATEMENTS], *likely, *ran])
    return Candidates(list(likeliest), [each for each in rest if each not in likeliest], ran, loaded)


def _has_call(calls: Calls, file: str, lines: range) -> bool:
    return any(line - 1 in lines for line in calls.files.get(file, ()))


def _by_rank(ran: list[Change], ranking: Ranking, good_files: Mapping[str, str]) -> list[Change]:
    """Sort changes by their places among the suspects. A new helper passes its place on to the changes that use it."""
    places: dict[tuple[str, str], int] = {}
    for place, (file, name) in enumerate(ranking.functions):
        owner, _, bare_name = name.rpartition(".")
        for key in (name, owner, f".{bare_name}"):  # a new class counts as its methods, and a class may be renamed
            places.setdefault((file, key), place)

    def own_place(change: Change) -> int:
        names = change.name, f".{change.name.rpartition('.')[2]}"
        keys = ((file, name) for name in names for file in (change.file, good_files[change.file]))
        return next((places[key] for key in keys if key in places), len(ranking.functions))

    helpers = [(each.name, own_place(each)) for each in ran if each.adds_a_helper]

    def order(change: Change) -> tuple[bool, int]:
        inherited = (place for name, place in helpers if name in change.added_words)
        return change.is_removal or change.adds_a_helper, min([own_place(change), *inherited])

    return sorted(ran, key=order)


def _names_used(changes: Changes, bad: TracedCalls, script: str) -> Iterator[str]:
    """Yield the words of the script, and those of the functions that ran on the bad build in changed modules."""
    yield from words_in(script)
    for file, starts in bad.outside_imports.files.items():
        lines = (changes.sources.get(file, ("", ""))[0] or "").split("\n")
        for start in set(starts):
            yield from words_in("\n".join(_function_at(lines, start - 1)))


def _function_at(lines: list[str], start: int) -> Iterator[str]:
    """Yield roughly the lines of the function that starts there: those up to the next `def` or `class`."""
    has_begun = False
    for line in lines[start:]:
        if line.lstrip().startswith(("def ", "async def ", "class ")):
            if has_begun:
                return
            has_begun = True
        yield line
