"""Reads the two builds of an edge, for the functions that changed."""

from firstbad.envs.environments import Environments
from firstbad.host.store import Store
from firstbad.inquiry.bisection.bounds import Bound
from firstbad.inquiry.specimen import Specimen
from firstbad.judging.bugs import Bug
from firstbad.judging.edits import Calls, Traced, edits_in
from firstbad.judging.suspects import Clues, rank
from firstbad.judging.symptoms import Followed
from firstbad.model.digest import digest
from firstbad.model.experiment import Trial
from firstbad.model.findings import Suspect
from firstbad.model.outcome import Outcome
from firstbad.model.profile import Profiles
from firstbad.model.python import parse_leniently
from firstbad.model.script import Script
from firstbad.model.signature import SCRIPT, Signature


class Suspects:
    def __init__(self, environments: Environments, store: Store, profiles: Profiles) -> None:
        self._environments = environments
        self._store = store
        self._profiles = profiles

    def across(self, bound: Bound) -> list[Suspect]:
        old, new = bound.trials()
        line, script = bound.line, new.experiment.script
        good, bad = (bound.older, bound.newer) if bound.is_break else (bound.newer, bound.older)
        shown = bad.showing(line.question)
        failure = shown[0].outcome.signature if shown else None
        at_fault = _lines_at_fault(script, failure, line.question.bug)
        traces = [_traced_outcome(bad), _traced_outcome(good)]
        ran = [each and (each.executed, each.executed_by) for each in traces]
        key = digest([old.ran_in.id, new.ran_in.id], script.code, script.prose, failure, ran, sorted(at_fault))
        found = self._store.get("suspects", key, list[Suspect])
        if found is None:
            sides = (_calls(outcome, at_fault) for outcome in traces)
            edits = edits_in(self._changed_files(old, new), bound.is_break, failure, *sides)
            found = rank(edits, Clues(script.code, failure.message if failure else "", script.prose))
            self._store.put("suspects", key, found)
        return found

    def _changed_files(self, old: Trial, new: Trial) -> dict[str, tuple[bytes, bytes]]:
        installer, names = new.experiment.settings.installer, self._profiles.of(new.build.package).distributions
        with (
            self._environments.use(old.ran_in, installer, str(old.build)) as before,
            self._environments.use(new.ran_in, installer, str(new.build)) as after,
        ):
            return before.changed_in(after, names)


def _traced_outcome(specimen: Specimen) -> Outcome | None:
    return next((trial.outcome for trial in specimen.trials if trial.outcome.executed), None)


def _calls(outcome: Outcome | None, at_fault: set[int]) -> Traced:
    executed = outcome.executed or [] if outcome else []
    by_line = outcome.executed_by if outcome and outcome.executed_by else {0: executed}  # an older store has no lines
    return Traced(
        at_all=Calls(executed),
        in_use=Calls(entry for line, entries in by_line.items() if line >= 0 for entry in entries),
        at_fault=Calls(entry for line in at_fault for entry in by_line.get(line, ())),
    )


def _lines_at_fault(script: Script, failure: Signature | None, bug: Bug | None) -> set[int]:
    """Every line of the script's statements that raise the error or print the wrong output."""
    written = {frame.line for frame in failure.frames if frame.file == SCRIPT} if failure else set()
    if isinstance(bug, Followed):
        written = {trace.printed.line for trace in bug.traces}
    spans = (range(node.lineno, (node.end_lineno or 0) + 1) for node in parse_leniently(script.text).body)
    return {line for span in spans if (written - {0}).intersection(map(script.written_line, span)) for line in span}
