"""`firstbad diff`: compare what a script does on two builds."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from firstbad.analysis.prepare_script import cell_from_text, load_script
from firstbad.engine.request import Request, open_request
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.outputs import Comparer
from firstbad.judging.values import require_values
from firstbad.model.events import Listener
from firstbad.model.options import Options
from firstbad.model.outcome import Outcome, SetupFault
from firstbad.model.records import Difference, RunRecord
from firstbad.model.redaction import redact
from firstbad.model.run import Run, RunSpec
from firstbad.output import parts
from firstbad.output.blocks import Section, Table, TableCell, bullets, row, section, table
from firstbad.output.finding import Finding
from firstbad.runner.runner import Runner
from firstbad.runner.setup_faults import describe_fault, remedy_for

_MOST_DIFFERENCES = 200


class DiffFinding(Finding):
    command: Literal["diff"] = "diff"
    sides: list[str]  # the two builds; runs[0] and runs[1] are their runs
    same: bool | None = None  # None where a side could not be run, or nothing was left to compare
    differences: list[Difference] = []
    set_aside: list[str] = []  # what differed between two runs of the baseline
    lock_changes: dict[str, tuple[str | None, str | None]] = {}

    badge_words = ("Same", "Different")

    def sections(self, width: int) -> list[Section]:
        left, right, *_ = *self.sides, "left", "right"
        return [
            section("Side by side", _side_by_side_table(self.runs[:2], [left, right])),
            section("Differences", *parts.differences_blocks(self.differences, left, right)),
            section("Ignored, since it differs between two runs of the baseline", bullets(self.set_aside)),
            section("Lock changes", parts.lock_changes_table(self.lock_changes, left, right)),
        ]


def diff(
    repro: str | Path, left: str, right: str, options: Options | None = None, *, listener: Listener | None = None
) -> DiffFinding:
    """Compare two sides. Each is a build, axis values, or both: "2.0.0,torch=absent,env.FRAMEWORK=tf"."""
    with open_request(options, listener) as request:
        loaded = load_script(request, repro).seeded()
        cells = request.planner(loaded).choose_pythons(
            [cell_from_text(request, loaded, side) for side in (left, right)]
        )
        criterion = BugCriterion.from_expect(loaded.settings.expect)
        finding = DiffFinding(repro=loaded.name, sides=[redact(left), redact(right)], exit_status=3)
        with request.deadline.enforce(finding):
            one, other = _run_both(request.runner, [loaded.spec(cell) for cell in cells], criterion)
            _fill_in_comparison(request, finding, one, other, criterion, request.comparers(loaded)())
        return request.finish(finding, [str(repro), left, right], criterion.verdict)


def _run_both(runner: Runner, specs: Sequence[RunSpec], criterion: BugCriterion) -> tuple[Run, Run]:
    """Run the two sides. If they resolve to the same job, run it twice, since a run always equals itself."""
    left, right = (runner.run(each, criterion) for each in specs)
    if right.outcome is not left.outcome or not left.outcome.ran:
        return left, right
    if right is not left:
        runner.log.remove(right)
    return left, runner.repeat(right, "test")


def _fill_in_comparison(
    request: Request, finding: DiffFinding, one: Run, other: Run, criterion: BugCriterion, comparer: Comparer
) -> None:
    """Put the differences between two runs into `finding`, or the reason why they cannot be compared."""
    if one.lock and other.lock:
        finding.lock_changes = one.lock.changes_to(other.lock)
    if reason := _why_not_comparable(request.runner, comparer, one, other):
        finding.summary = f"No comparison: {reason}."
    elif fault := _blocking_setup_fault(one, other, criterion):
        finding.summary = f"No comparison: {describe_fault(fault)}."
        request.note(remedy_for(fault))
    else:
        differences = _stable_differences(request, comparer, one, other)
        finding.differences, finding.set_aside = differences[:_MOST_DIFFERENCES], comparer.describe_noise()
        finding.same, finding.exit_status = not differences, 1 if differences else 0
        finding.summary = _summarise_diff(one, other, differences, len(finding.set_aside))
        for note in _notes_on_uncompared_values(one.outcome, comparer):
            request.note(note)
        if finding.same and one.passed and comparer.has_nothing_to_compare(one.outcome):
            what = "watched value" if one.outcome.values else "line of output"
            finding.same, finding.exit_status = None, 3
            finding.summary = (
                f"No comparison: both pass, but no {what} is both comparable and the same from run to run."
            )
    request.runner.log.put_first([one, other])


def _stable_differences(request: Request, comparer: Comparer, left: Run, right: Run) -> list[Difference]:
    """Return the differences that remain when both sides are run again.

    The repeats are needed because a noisy value, such as a rounded timing, can agree in two runs by chance.
    """
    runner = request.runner
    found = list(comparer.all_differences(left.outcome, right.outcome))
    if not found or found[0].name in ("outcome", "signature") or request.options.quick:
        return found
    right_again = runner.repeat(right)
    comparer.learn_noise(left.outcome, runner.repeat(left).outcome)
    comparer.learn_more_noise(left.outcome, [right.outcome], lambda: runner.repeat(left).outcome)
    stable = {each.name for each in comparer.all_differences(left.outcome, right_again.outcome)}
    unstable = {each.name for each in found} - stable
    comparer.mark_noisy(unstable & {*left.outcome.values, *right.outcome.values})
    return [each for each in comparer.all_differences(left.outcome, right.outcome) if each.name in stable]


def _why_not_comparable(runner: Runner, comparer: Comparer, one: Run, other: Run) -> str | None:
    """Say why two runs cannot be compared, or return None. Repeat the baseline, so `comparer` learns its noise."""
    for run in (one, other):
        if not run.outcome.ran:
            return f"{run.cell.label} cannot be run ({run.outcome.reason})"
    if passed := [run.outcome for run in (one, other) if run.passed]:
        require_values(one.spec.settings.watch, passed)
    again = runner.repeat(one)
    comparer.learn_noise(one.outcome, again.outcome)
    if again.outcome.status != one.outcome.status:
        return f"the baseline is flaky ({one.outcome.status}, then {again.outcome.status})"
    return None


def _blocking_setup_fault(one: Run, other: Run, criterion: BugCriterion) -> SetupFault | None:
    """Return a set-up fault that makes the comparison meaningless: one that both runs have, or one that is certain."""
    faults = [run.outcome.setup_fault for run in (one, other)]
    if criterion.is_bug_known and "bad" in map(criterion.verdict, (one, other)):
        return None
    if faults[0] == faults[1]:
        return faults[0]
    return next((fault for fault in faults if fault and fault.is_certain), None)


def _notes_on_uncompared_values(baseline: Outcome, comparer: Comparer) -> Iterator[str]:
    if opaque := [path for path, leaf in baseline.values.items() if leaf.kind == "opaque"]:
        yield f"Not compared, as they cannot be turned into data: {', '.join(opaque[:10])}."
    if baseline.values and comparer.noisy_values >= set(baseline.values):
        yield "Every watched value differs from run to run, so none was compared. Try `bisect --metric`."


def _summarise_diff(left: Run, right: Run, differences: list[Difference], set_aside: int) -> str:
    sides = f"{left.cell.label} and {right.cell.label}".replace(", ", " with ")
    if differences:
        first = differences[0]
        more = f", and in {len(differences) - 1} more" if len(differences) > 1 else ""
        return f"{sides} differ in {first.name} ({first.left[:80]} against {first.right[:80]}){more}."
    how = "both pass" if left.passed else f"both fail with {left.outcome}"
    if left.outcome.values:
        how += ", and their watched values agree within tolerance"
    if set_aside:
        how += f" ({set_aside} set aside as noise)"
    return f"{sides} are the same: {how}."


def _side_by_side_table(runs: list[RunRecord], sides: list[str]) -> Table | None:
    if not runs:
        return None
    outcomes = [TableCell(run.outcome, parts.outcome_tone(run.outcome), runs=(n,)) for n, run in enumerate(runs)]
    rows = [row("Outcome", *outcomes), row("Python", *(run.python for run in runs))]
    if any(run.signature for run in runs):
        rows.append(row("Failure", *(parts.signature_cell(run.signature) for run in runs)))
    if any(run.reason for run in runs):
        rows.append(row("Reason", *(run.reason for run in runs)))
    for name in dict.fromkeys(name for run in runs for name in run.values):
        rows.append(row(TableCell(name, code=True), *(_watched_value_cell(run, name) for run in runs)))
    return table(["Side", *map(parts.short_label, sides[: len(runs)])], rows)


def _watched_value_cell(run: RunRecord, name: str) -> TableCell:
    if name not in run.values:
        return TableCell("not set")
    return TableCell(parts.format_watched_value(run.values[name]), code=True, clip=True)
