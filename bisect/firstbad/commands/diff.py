"""`firstbad diff`: two builds, side by side."""

from collections.abc import Iterator
from pathlib import Path

from firstbad.commands.arguments import draft_of_side, load_script
from firstbad.commands.context import Context, open_context
from firstbad.inquiry.comparison import Comparison
from firstbad.inquiry.question import Question
from firstbad.judging.outputs import Comparer
from firstbad.judging.values import require_values
from firstbad.model.events import Listener
from firstbad.model.experiment import Trial
from firstbad.model.findings import DiffFinding
from firstbad.model.options import Options
from firstbad.model.outcome import Outcome
from firstbad.model.redaction import redact
from firstbad.model.setup_faults import SetupFault
from firstbad.reports.wording.environments import of_diff
from firstbad.reports.wording.setup_faults import lack_of, remedy_for

_MOST_DIFFERENCES = 200


def diff(
    repro: str | Path,
    left: str,
    right: str,
    options: Options | None = None,
    *,
    listener: Listener | None = None,
) -> DiffFinding:
    """Compare two sides. Each is a build, axis values, or both: "2.0.0,torch=absent,env.FRAMEWORK=tf"."""
    with open_context(options, listener) as context:
        loaded = load_script(context, repro).seeded()
        cells = context.planner(loaded).together([draft_of_side(context, loaded, side) for side in (left, right)])
        question = Question.expecting(loaded.settings.expect)
        comparer = context.comparers(loaded)()
        comparison = Comparison([loaded.experiment(cell) for cell in cells], question, context.tester, comparer)
        finding = DiffFinding(repro=loaded.name, sides=[redact(left), redact(right)], exit_status=3)
        with context.stoppable(finding):
            _compare(context, finding, comparison, question, comparer)
        return context.finish(finding, [str(repro), left, right], question.verdict)


def _compare(
    context: Context, finding: DiffFinding, comparison: Comparison, question: Question, comparer: Comparer
) -> None:
    one, other = comparison.run_sides()
    if one.lock and other.lock:
        finding.lock_changes = one.lock.changes_to(other.lock)
    if obstacle := _why_not(comparison, one, other):
        finding.summary = f"No comparison: {obstacle}."
    elif fault := _setup_fault(one, other, question):
        finding.summary = f"No comparison: {lack_of(fault)}."
        context.note(remedy_for(fault))
    else:
        differences = comparison.differences(one, other, context.effort.quick)
        finding.differences, finding.set_aside = differences[:_MOST_DIFFERENCES], comparer.set_aside()
        finding.same, finding.exit_status = not differences, 1 if differences else 0
        finding.summary = of_diff(one, other, differences, len(finding.set_aside))
        for note in _on_values(one.outcome, comparer):
            context.note(note)
        if finding.same and one.passed and comparer.leaves_nothing(one.outcome):
            what = "watched value" if one.outcome.values else "line of output"
            finding.same, finding.exit_status = None, 3
            finding.summary = f"No comparison: both pass, but no {what} is steady data."
    context.ledger.put_first([one, other])


def _why_not(comparison: Comparison, one: Trial, other: Trial) -> str | None:
    for trial in (one, other):
        if not trial.outcome.ran:
            return f"{trial.cell.label} cannot be run ({trial.outcome.reason})"
    if passed := [trial.outcome for trial in (one, other) if trial.passed]:
        require_values(one.experiment.settings.watch, passed)
    again = comparison.learn_noise(one)
    if again.outcome.status != one.outcome.status:
        return f"the baseline is flaky ({one.outcome.status}, then {again.outcome.status})"
    return None


def _setup_fault(one: Trial, other: Trial, question: Question) -> SetupFault | None:
    """One that is certain, or that both sides have. Two runs that it stopped agree on nothing."""
    faults = [trial.outcome.setup_fault for trial in (one, other)]
    if not question.is_open and "bad" in map(question.verdict, (one, other)):
        return None
    if faults[0] == faults[1]:
        return faults[0]
    return next((fault for fault in faults if fault and fault.is_certain), None)


def _on_values(baseline: Outcome, comparer: Comparer) -> Iterator[str]:
    if opaque := [path for path, leaf in baseline.values.items() if leaf.kind == "opaque"]:
        yield f"Not compared, as they cannot be turned into data: {', '.join(opaque[:10])}."
    if baseline.values and comparer.noisy_values >= set(baseline.values):
        yield "Every watched value differs from run to run, so none was compared. Try `bisect --metric`."
