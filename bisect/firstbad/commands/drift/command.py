"""`firstbad drift`: the script worked in one environment and not in another; which upgrade did it?"""

import re
from dataclasses import replace
from datetime import date
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad.analysis.blame import describe_cause
from firstbad.analysis.prepare_script import load_script
from firstbad.commands.drift import saved_env
from firstbad.commands.drift.finding import DriftFinding
from firstbad.commands.drift.search import Drift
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


def drift(
    repro: str | Path,
    good: str,
    bad: str = "today",
    options: Options | None = None,
    *,
    listener: Listener | None = None,
) -> DriftFinding:
    """`good` and `bad` are each a date, or a saved environment: pip freeze, requirements, a lock or environment.yml."""
    with open_request(options, listener) as request:
        loaded = load_script(request, repro)
        if loaded.settings.watch:
            loaded = loaded.seeded()
        search = Drift(request, loaded)
        finding = DriftFinding(repro=loaded.name, good=good, bad=bad, exit_status=3)
        criterion = BugCriterion()
        with request.deadline.guarding(finding):
            before, after = (search.first_that_builds(cell) for cell in _cells(request, loaded, good, bad))
            criterion = _explain(request, finding, search, before, after) or criterion
        return request.finish(finding, [str(repro), "--good", good, "--bad", bad], criterion.verdict)


def _cells(request: Request, repro: Repro, good: str, bad: str) -> tuple[Cell, Cell]:
    """On one interpreter unless each names its own, or that would be one more thing that changed."""
    old, new = _draft(request, repro, good), _draft(request, repro, bad)
    planned, _ = request.planner(repro).together([old, new])
    python = new.python or planned.python
    return replace(old, python=old.python or python), replace(new, python=python)


def _draft(request: Request, repro: Repro, text: str) -> Cell:
    planner = request.planner(repro)
    if not Path(text).exists() and re.fullmatch(r"[\d./-]+|today", text):
        day = _past_day(text)
        return planner.draft([], label=f"the environment of {day}", as_of=day)
    saved = saved_env.read(Path(text))
    request.take_packages_from(saved.sources)
    for note in saved.notes:
        request.note(note)
    listed = {canonicalize_name(Requirement(each).name) for each in saved.requirements}
    unlisted = [each for each in repro.requirements if Requirement(each).name not in listed]
    draft = planner.draft([], label=Path(text).name, python=repro.settings.python or saved.python)
    return replace(draft, requirements=(*saved.requirements, *unlisted), limits=saved.limits, as_of=None)


def _past_day(text: str) -> date:
    try:
        day = parse_day(text)
    except ValueError as error:
        raise InputError(f"{text!r} is neither a file nor a date: {error}.") from None
    if day > today():
        raise InputError(f"{day} is in the future.", "Give a past date, or `today`.")
    return day


def _explain(request: Request, finding: DriftFinding, search: Drift, before: Run, after: Run) -> BugCriterion | None:
    """Fills in the answer. Gives the criterion, where there was a drift to ask about."""
    for run in (before, after):
        if not run.outcome.ran:
            finding.summary = as_sentence(f"The script cannot be run in {run.cell.label}: {run.outcome.reason}")
            return None
    finding.lock_changes, finding.signature = before.ran_in.changes_to(after.ran_in), after.outcome.signature
    criterion = search.criterion(before, after)
    if not criterion or not finding.lock_changes:
        finding.summary = of_no_drift(before, after)
        return None
    if before.outcome.failed:
        request.note(f"The script fails in {before.cell.label} too ({before.outcome}); that counts as good here.")
    for run in (before, after):
        if not request.options.quick and search.is_flaky(run, criterion):
            finding.summary = f"No cause can be named: the script is flaky in {run.cell.label}."
            return criterion
    restoration = search.restore(before, after)
    causes = restoration.causes
    finding.cause, finding.exit_status = causes[0], 0
    if restoration.succeeded:
        finding.constraints = restoration.constraints
    else:
        request.note(f"To get the script back, install {before.cell.label}: `firstbad report --rebuild 0` prints how.")
    finding.summary = of_drift(causes, finding.constraints)
    return criterion


def of_no_drift(before: Run, after: Run) -> str:
    now = "passes" if after.passed else f"fails ({after.outcome})"
    if before.outcome.status == after.outcome.status:
        then = f"does the same in {before.cell.label}"
    else:
        then = f"{'passes' if before.passed else 'fails'} in --good {before.cell.label}"
    return f"No drift was seen: the script {now} in {after.cell.label}, and {then}."


def of_drift(causes: list[Cause], constraints: list[str]) -> str:
    first, *behind = causes
    opening = f"The cause is {describe_cause(first)}"
    if first.last_good and first.version:
        opening += f" ({first.last_good} is good)"
    if first.kind == "interaction" and first.package:
        opening += f", together with {len(first.changes) - 1} more"
    if behind:
        opening += f", and behind it {' and '.join(map(describe_cause, behind))}"
    if not constraints:
        return f"{opening}; undoing that does not yet restore the script."
    return f"{opening}; {' '.join(constraints)} {'restores' if len(constraints) == 1 else 'restore'} the script."
