"""`firstbad diff`: two builds, side by side."""

import re
from pathlib import Path

from firstbad.judging.bugs import stated
from firstbad.judging.outputs import Comparer
from firstbad.model.cell import Cell
from firstbad.model.events import Listener
from firstbad.model.findings import Difference, DiffFinding
from firstbad.model.options import Options, Settings, validate
from firstbad.model.redaction import redact
from firstbad.repro.loading import Repro
from firstbad.workflows.axes import Grid
from firstbad.workflows.bisection.watched import require_values
from firstbad.workflows.lab import Lab, Trial
from firstbad.workflows.session import Session, open_session

_AXIS = r"[A-Za-z][\w.-]*="
_MOST = 200


def diff(
    repro: str | Path,
    left: str,
    right: str,
    options: Options | None = None,
    *,
    listener: Listener | None = None,
) -> DiffFinding:
    """Compare two sides. Each is a build, axis values, or both: "2.0.0,torch=absent,env.FRAMEWORK=tf"."""
    with open_session(options, listener) as session:
        loaded = session.load(repro).seeded()
        lab, bug = session.lab, stated(loaded.options.expect, False)
        cells = session.planner(loaded).together([_side(session, loaded, each) for each in (left, right)])
        one, other = (lab.test(loaded, cell, bug) for cell in cells)
        if other.outcome is one.outcome and one.outcome.ran:
            twin, other = other, lab.again(other, "test")
            if twin is not one:
                del lab.trials[twin]
        finding = DiffFinding(repro=loaded.name, sides=[redact(left), redact(right)])
        if one.lock and other.lock:
            finding.lock_changes = one.lock.changes_to(other.lock)
        if unjudged := [trial for trial in (one, other) if not trial.outcome.ran]:
            finding.summary = f"No comparison: {unjudged[0].cell.label} cannot be run ({unjudged[0].outcome.reason})."
            finding.exit_status = 3
        else:
            _compare(session, finding, one, other)
        lab.put_first([one, other])
        return session.finish(finding, [str(repro), left, right], bug)


def _side(session: Session, repro: Repro, text: str) -> Cell:
    parts = re.split(rf",(?={_AXIS})", text)
    build = None if re.match(_AXIS, parts[0]) else parts.pop(0)
    axes = validate(
        Settings,
        {"axes": {name: [value] for name, _, value in (p.partition("=") for p in parts)}},
        redact(text),
    ).axes
    grid = Grid(session, {session.package(repro): [build], **axes} if build else axes)
    return grid.draft(repro, {name: values[-1] for name, values in grid.axes.items()})


def _compare(session: Session, finding: DiffFinding, one: Trial, other: Trial) -> None:
    repro = one.repro
    if passed := [trial.outcome for trial in (one, other) if trial.outcome.status == "pass"]:
        require_values(repro.options.watch, passed)
    comparer = session.comparer(repro, [build.label for trial in (one, other) for build in trial.cell.builds])
    again = session.lab.again(one).outcome
    if again.status != one.outcome.status:
        finding.summary = f"No comparison: the baseline is flaky ({one.outcome.status}, then {again.status})."
        finding.exit_status = 3
        return
    comparer.learn(one.outcome, again)
    differences = _lasting(session.lab, comparer, one, other)
    finding.differences, finding.set_aside = differences[:_MOST], comparer.set_aside()
    finding.same, finding.exit_status = not differences, int(bool(differences))
    finding.summary = _summary(one, other, differences, len(finding.set_aside))
    if opaque := [path for path, leaf in one.outcome.values.items() if leaf.kind == "opaque"]:
        session.note(f"Not compared, as they cannot be turned into data: {', '.join(opaque[:10])}.")
    if one.outcome.values and comparer.noisy_values >= set(one.outcome.values):
        session.note("Every watched value differs from run to run, so none was compared. Try `bisect --metric`.")


def _lasting(lab: Lab, comparer: Comparer, one: Trial, other: Trial) -> list[Difference]:
    """Coarse noise, such as a rounded timing, can agree in two runs by chance; so look once more."""
    found = list(comparer.everything(one.outcome, other.outcome))
    if not found or found[0].name in ("outcome", "signature") or one.repro.options.quick:
        return found
    other_again = lab.again(other).outcome
    comparer.learn(one.outcome, lab.again(one).outcome)
    still = {each.name for each in comparer.everything(one.outcome, other_again)}
    comparer.noisy_values |= {each.name for each in found if each.name not in still} & {
        *one.outcome.values,
        *other.outcome.values,
    }
    return [each for each in comparer.everything(one.outcome, other.outcome) if each.name in still]


def _summary(one: Trial, other: Trial, differences: list[Difference], set_aside: int) -> str:
    sides = f"{one.cell.label} and {other.cell.label}".replace(", ", " with ")
    if not differences:
        how = "both pass" if one.outcome.status == "pass" else f"both fail with {one.outcome}"
        values = ", and their watched values agree within tolerance" if one.outcome.values else ""
        return f"{sides} are the same: {how}{values}{f' ({set_aside} set aside as noise)' if set_aside else ''}."
    first = differences[0]
    more = f", and in {len(differences) - 1} more" if len(differences) > 1 else ""
    return f"{sides} differ in {first.name} ({first.left[:80]} against {first.right[:80]}){more}."
