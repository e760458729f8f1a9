"""`firstbad drift`: the script worked in one environment and not in another; which upgrade did it?"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from firstbad.judging import bugs
from firstbad.judging.bugs import Behaviour, Bug, Departure, Failure
from firstbad.model.cell import Cell
from firstbad.model.days import parse_day, today
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.findings import Cause, DriftFinding, Purpose
from firstbad.model.options import Options
from firstbad.repro import saved_env
from firstbad.repro.loading import Repro
from firstbad.workflows.bisection.watched import require_values
from firstbad.workflows.bisection.wording import culprit
from firstbad.workflows.blame import Blame, referee_for
from firstbad.workflows.lab import Trial
from firstbad.workflows.session import Session, open_session

_MOST_CAUSES = 5
_LATER_BUDGET = 8


def drift(
    repro: str | Path,
    good: str,
    bad: str = "today",
    options: Options | None = None,
    *,
    listener: Listener | None = None,
) -> DriftFinding:
    """`good` and `bad` are each a date, or a saved environment: pip freeze, requirements, uv.lock or pylock.toml."""
    with open_session(options, listener) as session:
        loaded = session.load(repro)
        loaded = loaded.seeded() if loaded.options.watch else loaded
        drafts = [_draft(session, loaded, each) for each in (good, bad)]
        cells = session.planner(loaded).together(drafts)
        # One interpreter for both, or it would be one more thing that changed.
        cells[1] = replace(cells[1], python=drafts[1].python or cells[0].python, other_pythons=())
        cells[0] = replace(cells[0], python=drafts[0].python or cells[1].python, other_pythons=())
        before, after = (_first_that_builds(session, loaded, cell) for cell in cells)
        finding = DriftFinding(repro=loaded.name, good=good, bad=bad, exit_status=3)
        bug = _explain(session, finding, before, after)
        return session.finish(finding, [str(repro), "--good", good, "--bad", bad], bug)


def _draft(session: Session, repro: Repro, text: str) -> Cell:
    planner = session.planner(repro)
    if not Path(text).exists() and re.fullmatch(r"[\d./-]+|today", text):
        try:
            day = parse_day(text)
        except ValueError as error:
            raise InputError(f"{text!r} is neither a file nor a date: {error}.") from None
        if day > today():
            raise InputError(f"{day} is in the future.", "Give a past date, or `today`.")
        return planner.draft([], label=f"the environment of {day}", as_of=day)
    saved = saved_env.read(Path(text))
    for note in saved.notes:
        session.note(note)
    listed = {canonicalize_name(Requirement(each).name) for each in saved.requirements}
    unlisted = [each for each in repro.requirements if Requirement(each).name not in listed]
    draft = planner.draft([], label=Path(text).name, python=repro.options.python or saved.python)
    return replace(draft, requirements=(*saved.requirements, *unlisted), as_of=None)


def _first_that_builds(session: Session, repro: Repro, cell: Cell) -> Trial:
    """No repairs here: a missing or broken dependency is the very thing sought."""
    for candidate, note in _fallbacks(repro, cell):
        trial = session.lab.test(repro, candidate, repair=False)
        if trial.outcome.status != "unbuildable":
            if note:
                session.note(note)
            return trial
    return session.lab.test(repro, cell, repair=False)


def _fallbacks(repro: Repro, cell: Cell) -> Iterator[tuple[Cell, str]]:
    yield cell, ""
    if cell.as_of is None:
        yield (
            replace(cell, complete=True),
            f"The pins in {cell.label} conflict, and were installed as they are.",
        )
        pins = tuple(re.sub(r"\[.*?\]", "", each, count=1) for each in cell.requirements if "==" in each)
        needed = replace(cell, requirements=repro.requirements, limits=pins)
        yield needed, f"Not all of {cell.label} can be installed here, so only what the script needs was."


def _explain(session: Session, finding: DriftFinding, before: Trial, after: Trial) -> Bug | None:
    for trial in (before, after):
        if not trial.outcome.ran or not trial.lock:
            finding.summary = f"The script cannot be run in {trial.cell.label}: {trial.outcome.reason.rstrip('.')}."
            return None
    assert before.lock
    assert after.lock
    finding.lock_changes, finding.signature = before.lock.changes_to(after.lock), after.outcome.signature
    bug = _departure(session, before, after)
    if not bug or not finding.lock_changes:
        how = "passes" if after.outcome.status == "pass" else f"fails ({after.outcome})"
        finding.summary = f"No drift was seen: the script {how} in {after.cell.label}, and {_likewise(before, after)}."
        return None
    if before.outcome.failed:
        session.note(f"The script fails in {before.cell.label} too ({before.outcome}); that counts as good here.")
    if not before.repro.options.quick:
        for trial in (before, after):
            if bug.verdict(session.lab.again(trial).outcome) != bug.verdict(trial.outcome):
                finding.summary = f"No cause can be named: the script is flaky in {trial.cell.label}."
                return bug
    causes, restored = _restore(session, finding, before, after)
    finding.cause, finding.exit_status = causes[0], 0
    finding.summary = _summary(causes, finding.constraints if restored else [])
    if not restored:
        finding.constraints = []
        session.note(f"To get the script back, install {before.cell.label}: `firstbad report --rebuild 0` prints how.")
    return bug


def _likewise(before: Trial, after: Trial) -> str:
    if before.outcome.status == after.outcome.status:
        return f"does the same in {before.cell.label}"
    return f"{'passes' if before.outcome.status == 'pass' else 'fails'} in --good {before.cell.label}"


def _departure(session: Session, before: Trial, after: Trial) -> Bug | None:
    """How `after` differs from `before`, which may itself be a failure: a repro that no longer reaches its bug."""
    options, old, new = before.repro.options, before.outcome, after.outcome
    bug = bugs.stated(options.expect, options.any_failure)
    if bug and bug.verdict(old) == "bad":
        bug = None
    if not bug and new.signature:
        bug = Failure(new.signature)
    if not bug and old.status == new.status == "pass":
        require_values(options.watch, [old, new])
        comparer = session.comparer(before.repro, [])
        comparer.learn(old, session.lab.again(before).outcome)
        differs = comparer.watched if options.watch else comparer.printed
        bug = Behaviour(lambda seen: bool(differs(old, seen)), lambda _: True)
    if bug and old.signature:
        bug = Departure(bug, old.signature)
    return bug if bug and (bug.verdict(old), bug.verdict(new)) == ("good", "bad") else None


def _restore(session: Session, finding: DriftFinding, before: Trial, after: Trial) -> tuple[list[Cause], bool]:
    """Name a cause and undo it; if another failure lies behind it, go on."""
    causes: list[Cause] = []
    current = after
    while len(causes) < _MOST_CAUSES and (bug := _departure(session, before, current)):
        if not causes:
            cause = Blame(session, referee_for(session, before.repro, bug, "bad")).narrow(before, current)
        elif not (cause := _next_cause(session, before, current, bug)).package:
            break
        causes.append(cause)
        constraint = _constraint(cause)
        if not constraint or constraint in finding.constraints:
            break
        finding.constraints.append(constraint)
        current = session.lab.test(before.repro, _constrained(after, finding.constraints), repair=False)
        if bug.verdict(current.outcome) == "good":
            return causes, True
        if current.outcome.failed:
            session.note(f"With {', '.join(finding.constraints)}, the script fails on: {current.outcome}")
    return causes, False


def _next_cause(session: Session, before: Trial, current: Trial, bug: Bug) -> Cause:
    """Yet more failures may lie behind this one, so at first it is enough that it goes away."""

    def shows(cell: Cell, purpose: Purpose) -> tuple[bool | None, Trial]:
        trial = session.lab.test(before.repro, cell, purpose=purpose, repair=False)
        return (bug.verdict(trial.outcome) == "bad" if trial.outcome.ran else None), trial

    strict = Blame(session, referee_for(session, before.repro, bug, "bad"), _LATER_BUDGET)
    return Blame(session, shows).follow_clue(before, current) or strict.narrow(before, current)


def _constraint(cause: Cause) -> str | None:
    if cause.package == "python" or not cause.last_good:
        return None
    try:
        operator = "<" if Version(cause.last_good) < Version(cause.version or "") else ">"
    except InvalidVersion:
        return f"{cause.package}=={cause.last_good}"
    return f"{cause.package}{operator}{cause.version}"


def _constrained(after: Trial, constraints: list[str]) -> Cell:
    """The bad environment with the constraints, and as little else changed as they allow."""
    assert after.lock
    cell, versions = after.cell, after.lock.versions
    requirements = cell.requirements if cell.as_of else tuple(versions)
    return replace(
        cell,
        label=f"{cell.label} with {', '.join(constraints)}",
        requirements=(*requirements, *(Requirement(each).name for each in constraints)),
        limits=tuple(constraints),
        preferences=() if cell.as_of else tuple(f"{name}=={version}" for name, version in versions.items()),
        complete=False,
    )


def _summary(causes: list[Cause], constraints: list[str]) -> str:
    first = causes[0]
    was = f" ({first.last_good} is good)" if first.last_good and first.version else ""
    together = f", together with {len(first.changes) - 1} more" if first.kind == "interaction" and first.package else ""
    behind = f", and behind it {' and '.join(map(culprit, causes[1:]))}" if causes[1:] else ""
    opening = f"The cause is {culprit(first)}{was}{together}{behind}"
    if not constraints:
        return f"{opening}; undoing that does not yet restore the script."
    return f"{opening}; {' '.join(constraints)} {'restores' if len(constraints) == 1 else 'restore'} the script."
