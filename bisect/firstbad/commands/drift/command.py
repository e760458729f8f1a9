"""`firstbad drift`: finds the upgrades that broke a script, and the constraints that undo them."""

import re
from dataclasses import replace
from datetime import date
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from firstbad.analysis.blame import CauseFinder, describe_cause, presence_predicate, verdict_predicate
from firstbad.analysis.choose_bug import BugChooser
from firstbad.analysis.prepare_script import load_script
from firstbad.commands.drift import saved_env
from firstbad.commands.drift.finding import DriftFinding
from firstbad.engine.request import Request, open_request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.cell import Cell
from firstbad.model.days import parse_day, today
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.options import Options
from firstbad.model.records import Cause
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.model.sentences import as_sentence

_MOST_CAUSES = 5
_RUNS_FOR_LATER_CAUSE = 8


class Drift:
    """The search for one script. It makes no repairs, since a missing or broken dependency may be the answer."""

    def __init__(self, request: Request, repro: Repro) -> None:
        self._request = request
        self._repro = repro
        self._runner = request.runner
        self._chooser = BugChooser(request, repro)
        self._note = request.note

    def explain(self, finding: DriftFinding, before: Run, after: Run) -> BugCriterion | None:
        """Fill in the finding from a run in each environment. Return what counts as the bug, if the two differ."""
        for run in (before, after):
            if not run.outcome.ran:
                finding.summary = as_sentence(f"The script cannot be run in {run.cell.label}: {run.outcome.reason}")
                return None
        finding.lock_changes, finding.signature = (
            before.resolved_lock.changes_to(after.resolved_lock),
            after.outcome.signature,
        )
        criterion = self._chooser.from_difference(before, after)
        if not criterion or not finding.lock_changes:
            finding.summary = _describe_no_drift(before, after)
            return None
        if before.outcome.failed:
            self._note(f"The script fails in {before.cell.label} too ({before.outcome}); that counts as good here.")
        for run in () if self._request.options.quick else (before, after):
            if criterion.verdict(self._runner.repeat(run)) != criterion.verdict(run):
                finding.summary = f"No cause can be named: the script is flaky in {run.cell.label}."
                return criterion
        causes, finding.constraints = self.find_causes(before, after)
        finding.cause, finding.exit_status = causes[0], 0
        if not finding.constraints:
            self._note(f"To restore the script, install {before.cell.label}: `firstbad report --rebuild 0` prints how.")
        finding.summary = _describe_drift(causes, finding.constraints)
        return criterion

    def run_in(self, cell: Cell) -> Run:
        """Run the script in a cell.

        If a saved environment cannot be resolved, install its pins without resolving them. If that fails too, install
        only what the script needs.
        """
        run = self._run(cell)
        if not run.install_problem or cell.as_of:
            return run
        if not (as_it_is := self._run(replace(cell, is_fully_pinned=True))).install_problem:
            self._note(f"The pins in {cell.label} conflict, and were installed as they are.")
            return as_it_is
        pins = tuple(re.sub(r"\[.*?\]", "", each, count=1) for each in cell.requirements if "==" in each)
        if not (
            in_part := self._run(replace(cell, requirements=self._repro.requirements, constraints=pins))
        ).install_problem:
            self._note(f"Not all of {cell.label} can be installed here, so only what the script needs was installed.")
            return in_part
        return run

    def find_causes(self, before: Run, after: Run) -> tuple[list[Cause], list[str]]:
        """Find a cause and undo it with a constraint, and repeat while that uncovers another failure.

        Return the causes and the constraints. The constraints are empty unless a run with them was good.
        """
        causes: list[Cause] = []
        constraints: list[str] = []
        current = after
        while len(causes) < _MOST_CAUSES and (criterion := self._chooser.from_difference(before, current)):
            strict = CauseFinder(
                self._request, self._repro, verdict_predicate(self._repro, self._runner, criterion, newer="bad")
            )
            if causes:
                # This failure may hide further ones, so first look for a change that merely makes it go away.
                lenient = CauseFinder(
                    self._request, self._repro, presence_predicate(self._repro, self._runner, criterion)
                )
                cause = lenient.blame_mentioned_package(before, current) or strict.narrow(
                    before, current, _RUNS_FOR_LATER_CAUSE
                )
                if not cause.package:
                    break
            else:
                cause = strict.narrow(before, current)
            causes.append(cause)
            constraint = constraint_against(cause)
            if not constraint or constraint in constraints:
                break
            constraints.append(constraint)
            current = self._run(_constrained_cell(after, constraints))
            if criterion.verdict(current) == "good":
                return causes, constraints
            if current.outcome.failed:
                self._note(f"With {', '.join(constraints)}, the script fails on: {current.outcome}")
        return causes, []

    def _run(self, cell: Cell) -> Run:
        return self._runner.run(self._repro.spec(cell, may_repair=False))


def constraint_against(cause: Cause) -> str | None:
    """Return a requirement that excludes the bad version, or None if no requirement can undo the cause."""
    if cause.package == "python" or not cause.last_good:
        return None
    try:
        operator = "<" if Version(cause.last_good) < Version(cause.version or "") else ">"
    except InvalidVersion:
        return f"{cause.package}=={cause.last_good}"
    return f"{cause.package}{operator}{str(cause.version).partition('+')[0]}"  # a bound cannot name a variant


def _constrained_cell(after: Run, constraints: list[str]) -> Cell:
    """Return the bad environment with the constraints added, and as little else changed as they allow."""
    cell, lock = after.cell, after.resolved_lock
    if not cell.as_of:  # it is a saved environment, so loosen its pins to preferences
        cell = replace(cell, requirements=tuple(lock.versions), preferences=lock.pinned)
    return replace(
        cell,
        label=f"{cell.label} with {', '.join(constraints)}",
        requirements=(*cell.requirements, *(Requirement(each).name for each in constraints)),
        constraints=tuple(constraints),
        is_fully_pinned=False,
    )


def drift(
    repro: str | Path,
    good: str,
    bad: str = "today",
    options: Options | None = None,
    *,
    listener: Listener | None = None,
) -> DriftFinding:
    """Find the upgrade that breaks `repro` between the environments `good` and `bad`.

    Each is a date, or the path of a saved environment: pip freeze, requirements, a lock or environment.yml.
    """
    with open_request(options, listener) as request:
        loaded = load_script(request, repro)
        if loaded.settings.watch:
            loaded = loaded.seeded()
        search = Drift(request, loaded)
        finding = DriftFinding(repro=loaded.name, good=good, bad=bad, exit_status=3)
        criterion = BugCriterion()
        with request.deadline.enforce(finding):
            before, after = (search.run_in(cell) for cell in _plan_cells(request, loaded, good, bad))
            criterion = search.explain(finding, before, after) or criterion
        return request.finish(finding, [str(repro), "--good", good, "--bad", bad], criterion.verdict)


def _plan_cells(request: Request, repro: Repro, good: str, bad: str) -> tuple[Cell, Cell]:
    """Return the good and the bad cell. They share one Python unless each names its own, so that less differs."""
    old, new = _draft_cell(request, repro, good), _draft_cell(request, repro, bad)
    planned, _ = request.planner(repro).choose_pythons([old, new])
    python = new.python or planned.python
    return replace(old, python=old.python or python), replace(new, python=python)


def _draft_cell(request: Request, repro: Repro, text: str) -> Cell:
    """Turn the value of --good or --bad, a date or a saved environment, into a cell."""
    planner = request.planner(repro)
    if not Path(text).exists() and re.fullmatch(r"[\d./-]+|today", text):
        day = _parse_past_day(text)
        return planner.draft([], label=f"the environment of {day}", as_of=day)
    saved = saved_env.read(Path(text))
    request.take_packages_from(saved.sources)
    for note in saved.notes:
        request.note(note)
    listed = {canonicalize_name(Requirement(each).name) for each in saved.requirements}
    unlisted = [each for each in repro.requirements if Requirement(each).name not in listed]
    draft = planner.draft([], label=Path(text).name, python=repro.settings.python or saved.python)
    return replace(draft, requirements=(*saved.requirements, *unlisted), constraints=saved.limits, as_of=None)


def _parse_past_day(text: str) -> date:
    try:
        day = parse_day(text)
    except ValueError as error:
        raise InputError(f"{text!r} is neither a file nor a date: {error}.") from None
    if day > today():
        raise InputError(f"{day} is in the future.", "Give a past date, or `today`.")
    return day


def _describe_no_drift(before: Run, after: Run) -> str:
    now = "passes" if after.passed else f"fails ({after.outcome})"
    if before.outcome.status == after.outcome.status:
        then = f"does the same in {before.cell.label}"
    else:
        then = f"{'passes' if before.passed else 'fails'} in --good {before.cell.label}"
    return f"No drift was seen: the script {now} in {after.cell.label}, and {then}."


def _describe_drift(causes: list[Cause], constraints: list[str]) -> str:
    first, *hidden = causes
    opening = f"The cause is {describe_cause(first)}"
    if first.last_good and first.version:
        opening += f" ({first.last_good} is good)"
    if first.kind == "interaction" and first.package:
        opening += f", together with {len(first.changes) - 1} more"
    if hidden:
        opening += f", followed by {' and '.join(map(describe_cause, hidden))}"
    if not constraints:
        return f"{opening}; the script still fails if only that is undone."
    return f"{opening}; {' '.join(constraints)} {'restores' if len(constraints) == 1 else 'restore'} the script."
