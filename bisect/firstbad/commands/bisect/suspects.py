"""Lists the functions that changed across an edge, ranked by how likely each is to be the cause."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from firstbad.analysis.build_runs import BuildRuns
from firstbad.commands.bisect.edges import StageEdge
from firstbad.engine.request import Request
from firstbad.judging.bugs import Bug
from firstbad.judging.changed_functions import Calls, ChangedFunction, TracedCalls, find_changed_functions
from firstbad.judging.symptoms import WrongOutputBug
from firstbad.model.outcome import SCRIPT, Outcome, Signature
from firstbad.model.python import parse_leniently
from firstbad.model.record import Record, digest
from firstbad.model.records import Suspect
from firstbad.model.run import Run
from firstbad.model.script import Script
from firstbad.patching.moved_folder import MovedFolder, find_moved_folder

_MOST = 10
_DIFF_LINES = 30
_CONDITIONS = ("if", "elif", "and", "or", "except")
# What each sign adds to a function's score. docs/benchmarks.md says how these were chosen.
_IN_TRACEBACK = 1.0
_NEAR_THE_ERROR = 2.0  # in full for the function that raises it
_RAN_AT_FAULT = 1.3
_RAN_ON_BOTH = 1.0
_NAME_IN_TITLE = 1.5
_NAME_IN_REPORT = 0.7
_NAME_IN_SCRIPT = 0.7
_SHARES_WORDS = 0.5
_GOOD_SIDE_CHECKS_MORE = 0.6


class Clues(NamedTuple):
    """The texts in which a changed function's name may be mentioned."""

    script: str
    message: str = ""  # the failure's
    report: str = ""  # its first line is the title


class Ranking(Record):
    suspects: list[Suspect]  # the first few
    functions: list[tuple[str, str]]  # the file and name of each changed function that took part in a run, in order


def rank(edits: Iterable[ChangedFunction], clues: Clues) -> Ranking:
    """Rank changed functions as suspects. Those that took part in a run come first, and others only fill the list."""
    later = iter(edits)  # finding them is slow, and those in files that no run used come last
    edits = []
    for edit in later:
        edits.append(edit)
        if not edit.is_in_used_file:
            break
    ranked = _by_score([edit for edit in edits if edit.was_involved and edit.diff], clues)
    involved = [(edit.file, edit.name) for edit in ranked]
    if len(ranked) < _MOST:
        edits += later
        ranked += _by_score([edit for edit in edits if not edit.was_involved and edit.diff], clues)
    return Ranking(suspects=[_suspect(edit) for edit in ranked[:_MOST]], functions=involved)


def _by_score(edits: list[ChangedFunction], clues: Clues) -> list[ChangedFunction]:
    """Sort changed functions, most suspect first, by the traceback, what ran, and what the texts mention."""
    code = re.sub(r"(?m)^\s*(#|import |from ).*", "", clues.script) + f" {clues.message}"
    prose = re.sub(r'(?m)^\s*File ".*\n.*', "", clues.report)  # a traceback counts already
    mentions = [
        (_NAME_IN_TITLE, _stems(prose.partition("\n")[0])),
        (_NAME_IN_REPORT, _stems(prose)),
        (_NAME_IN_SCRIPT, _stems(code)),
    ]
    said = _words(f"{code} {prose}")
    stem_counts = Counter(stem for edit in edits for stem in _stems_in_name(edit))
    word_counts = Counter(word for edit in edits for word in _words_in_diff(edit))

    def rarity(shared: set[str], counts: Counter[str]) -> float:
        """Sum how rare these words are among the changed functions. A word that only one has counts 1."""
        return sum(math.log(1 + len(edits) / counts[word], 1 + len(edits)) for word in shared)

    def score(edit: ChangedFunction) -> float:
        stems, words = _stems_in_name(edit), _words_in_diff(edit)
        by_name = sum(weight * min(2, rarity(stems & named, stem_counts)) for weight, named in mentions)
        by_words = _SHARES_WORDS * min(2, 3 * rarity(words & said, word_counts) / math.sqrt(4 + len(words)))
        by_traceback = 0 if edit.depth is None else _IN_TRACEBACK + _NEAR_THE_ERROR * 2 / (2 + edit.depth)
        by_runs = _RAN_AT_FAULT * edit.ran_in_failing_statement + _RAN_ON_BOTH * (
            edit.ran_when_bad and edit.ran_when_good
        )
        checks_more = edit.bad is not None and any(edit.tokens[1][word] for word in _CONDITIONS)
        return by_name + by_words + by_traceback + by_runs + _GOOD_SIDE_CHECKS_MORE * checks_more + edit.loaded

    return sorted(edits, key=score, reverse=True)


def _suspect(edit: ChangedFunction) -> Suspect:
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
        edge="break" if edit.bad_is_new else "fix",
        reason=next((reason for reason, holds in reasons.items() if holds), "changed"),
        diff="\n".join(edit.diff[:_DIFF_LINES] + ([f"... {left_out} more lines"] if left_out > 0 else [])),
    )


def _words_in_diff(edit: ChangedFunction) -> set[str]:
    return _words(" ".join([*edit.tokens[0], *edit.tokens[1]]))


def _stems_in_name(edit: ChangedFunction) -> set[str]:
    return _stems(f"{edit.name} {edit.file.rpartition('/')[2].removesuffix('.py')}")


def _words(text: str) -> set[str]:
    return {word.lower().strip("_") for word in re.findall(r"[A-Za-z_]\w{2,}", text)}


def _stems(text: str) -> set[str]:
    """Split names into lower-case words, so that `_eval_col_insert` matches "insert" and `LatexPrinter` "latex"."""
    return {part.lower().removesuffix("s") for part in re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])", text)}


def find_suspects(request: Request, stage_edge: StageEdge, cross_checks: Sequence[Run] = ()) -> Ranking:
    """Return the ranked functions that differ between the two builds of an edge, from the store if possible."""
    old, new = stage_edge.runs()
    script, store, failure = new.spec.script, request.engine.cache.store, _failure(stage_edge)
    at_fault = _lines_at_fault(script, failure, stage_edge.stage.criterion.bug)
    ran = [each and (each.executed, each.executed_by) for each in _traced_outcomes(stage_edge, cross_checks)]
    bad, good = (new, old) if stage_edge.is_break else (old, new)
    locks = {"bad": bad.resolved_lock.id, "good": good.resolved_lock.id}
    key = digest(locks, stage_edge.is_break, script.code, script.report_text, failure, ran, sorted(at_fault))
    found = store.get("rankings", key, Ranking)
    if found is None:
        files = _changed_files(request, bad, good)
        moved = find_moved_folder(files)
        sides = traced_calls(stage_edge, cross_checks, moved)
        edits = find_changed_functions(moved.pair(files, b""), stage_edge.is_break, failure, *sides)
        found = rank(edits, Clues(script.code, failure.message if failure else "", script.report_text))
        store.put("rankings", key, found)
    return found


def traced_calls(
    stage_edge: StageEdge, cross_checks: Sequence[Run], moved: MovedFolder
) -> tuple[TracedCalls, TracedCalls]:
    """Return the functions that ran on the bad build of an edge, and those on the good one, by the bad one's paths."""
    at_fault = _lines_at_fault(stage_edge.newer.first.spec.script, _failure(stage_edge), stage_edge.stage.criterion.bug)
    bad, good = _traced_outcomes(stage_edge, cross_checks)
    return _calls(bad, at_fault, MovedFolder()), _calls(good, at_fault, moved)


def _failure(stage_edge: StageEdge) -> Signature | None:
    shown = stage_edge.stage.by_build[stage_edge.edge.bad].showing(stage_edge.stage.criterion)
    return shown[0].outcome.signature if shown else None


def _traced_outcomes(stage_edge: StageEdge, cross_checks: Sequence[Run]) -> list[Outcome | None]:
    good, bad = (stage_edge.older, stage_edge.newer) if stage_edge.is_break else (stage_edge.newer, stage_edge.older)
    return [_traced_outcome(bad, cross_checks), _traced_outcome(good, ())]


def _changed_files(request: Request, bad: Run, good: Run) -> dict[str, tuple[bytes, bytes]]:
    """Return the bad and the good content of each of the package's files that differs between two runs' builds."""
    names = request.profiles.get(bad.build.package).distributions
    with (
        request.use_environment(bad.spec, bad.resolved_lock) as ours,
        request.use_environment(good.spec, good.resolved_lock) as theirs,
    ):
        return ours.changed_files(theirs, names)


def _traced_outcome(build_runs: BuildRuns, cross_checks: Sequence[Run]) -> Outcome | None:
    """Return the outcome of a run of this build that recorded which functions it called, if there is one."""
    runs = [*build_runs.runs, *(run for run in cross_checks if run.build == build_runs.build)]
    return next((run.outcome for run in runs if run.outcome.executed), None)


def _calls(outcome: Outcome | None, at_fault: set[int], moved: MovedFolder) -> TracedCalls:
    """Group the functions that a run called: all, those outside imports, and those from the lines `at_fault`."""
    executed = outcome.executed or [] if outcome else []
    by_line = outcome.executed_by if outcome and outcome.executed_by else {0: executed}  # an older store has no lines
    by_line = {line: list(map(moved.as_in_bad, entries)) for line, entries in by_line.items()}
    return TracedCalls(
        all_calls=Calls(map(moved.as_in_bad, executed)),
        outside_imports=Calls(entry for line, entries in by_line.items() if line >= 0 for entry in entries),
        in_failing_statement=Calls(entry for line in at_fault for entry in by_line.get(line, ())),
    )


def _lines_at_fault(script: Script, failure: Signature | None, bug: Bug | None) -> set[int]:
    """Return the line numbers of the script's statements that raise the error or print the wrong output."""
    written = {frame.line for frame in failure.frames if frame.file == SCRIPT} if failure else set()
    if isinstance(bug, WrongOutputBug):
        written = {trace.printed.line for trace in bug.statements}
    spans = (range(node.lineno, (node.end_lineno or 0) + 1) for node in parse_leniently(script.text).body)
    return {line for span in spans if (written - {0}).intersection(map(script.original_line, span)) for line in span}
