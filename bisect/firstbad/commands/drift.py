"""`firstbad drift`: the script worked in one environment and not in another; which upgrade did it?"""

import re
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad.commands.arguments import load_script
from firstbad.commands.context import Context, open_context
from firstbad.inquiry.drift import Drift
from firstbad.inquiry.question import Question
from firstbad.model.cell import Cell
from firstbad.model.days import parse_day, today
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.experiment import Trial
from firstbad.model.findings import DriftFinding
from firstbad.model.options import Options
from firstbad.model.repro import Repro
from firstbad.reports.text import as_sentence
from firstbad.reports.wording.changes import cause_of
from firstbad.reports.wording.environments import of_drift, of_no_drift
from firstbad.repro import saved_env


def drift(
    repro: str | Path,
    good: str,
    bad: str = "today",
    options: Options | None = None,
    *,
    listener: Listener | None = None,
) -> DriftFinding:
    """`good` and `bad` are each a date, or a saved environment: pip freeze, requirements, a lock or environment.yml."""
    with open_context(options, listener) as context:
        loaded = load_script(context, repro)
        if loaded.settings.watch:
            loaded = loaded.seeded()
        search = Drift(loaded, context.tester, context.chooser(loaded), partial(context.blame, loaded), context.note)
        finding = DriftFinding(repro=loaded.name, good=good, bad=bad, exit_status=3)
        question = Question()
        with context.stoppable(finding):
            before, after = (search.first_that_builds(cell) for cell in _cells(context, loaded, good, bad))
            question = _explain(context, finding, search, before, after) or question
        return context.finish(finding, [str(repro), "--good", good, "--bad", bad], question.verdict)


def _cells(context: Context, repro: Repro, good: str, bad: str) -> tuple[Cell, Cell]:
    """On one interpreter unless each names its own, or that would be one more thing that changed."""
    old, new = _draft(context, repro, good), _draft(context, repro, bad)
    planned, _ = context.planner(repro).together([old, new])
    python = new.python or planned.python
    return replace(old, python=old.python or python), replace(new, python=python)


def _draft(context: Context, repro: Repro, text: str) -> Cell:
    planner = context.planner(repro)
    if not Path(text).exists() and re.fullmatch(r"[\d./-]+|today", text):
        day = _past_day(text)
        return planner.draft([], label=f"the environment of {day}", as_of=day)
    saved = saved_env.read(Path(text))
    context.take_packages_from(saved.sources)
    for note in saved.notes:
        context.note(note)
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


def _explain(context: Context, finding: DriftFinding, search: Drift, before: Trial, after: Trial) -> Question | None:
    """Fills in the answer. Gives the question, where there was a drift to ask about."""
    for trial in (before, after):
        if not trial.outcome.ran:
            finding.summary = as_sentence(f"The script cannot be run in {trial.cell.label}: {trial.outcome.reason}")
            return None
    finding.lock_changes, finding.signature = before.ran_in.changes_to(after.ran_in), after.outcome.signature
    question = search.question(before, after)
    if not question or not finding.lock_changes:
        finding.summary = of_no_drift(before, after)
        return None
    if before.outcome.failed:
        context.note(f"The script fails in {before.cell.label} too ({before.outcome}); that counts as good here.")
    for trial in (before, after):
        if not context.effort.quick and search.is_flaky(trial, question):
            finding.summary = f"No cause can be named: the script is flaky in {trial.cell.label}."
            return question
    restoration = search.restore(before, after)
    causes = [cause_of(culprit) for culprit in restoration.culprits]
    finding.cause, finding.exit_status = causes[0], 0
    if restoration.succeeded:
        finding.constraints = restoration.constraints
    else:
        context.note(f"To get the script back, install {before.cell.label}: `firstbad report --rebuild 0` prints how.")
    finding.summary = of_drift(causes, finding.constraints)
    return question
