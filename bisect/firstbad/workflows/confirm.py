"""`firstbad confirm`: is a bug that one build shows gone in another?"""

import math
from pathlib import Path
from typing import Literal

from firstbad.envs import healing
from firstbad.judging import bugs
from firstbad.judging.bugs import Bug, Failure
from firstbad.model.cell import Cell
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.findings import ConfirmFinding
from firstbad.model.options import Options
from firstbad.workflows import importing
from firstbad.workflows.lab import Trial
from firstbad.workflows.session import Session, open_session

Status = Literal["fixed", "not-fixed", "not-reproduced", "inconclusive"]

_EXIT: dict[Status, int] = {"fixed": 0, "not-fixed": 1, "not-reproduced": 3, "inconclusive": 3}
_FLAKY_TRIES = 30  # enough to see a bug that shows in one run of ten
_FLAKY_SAMPLES = 12


def confirm(
    repro: str | Path,
    on: str = "nightly",
    options: Options | None = None,
    *,
    listener: Listener | None = None,
) -> ConfirmFinding:
    """Show the bug on the build `options.bad`, then see whether the build `on` still has it."""
    with open_session(options, listener) as session:
        loaded = importing.load_script_or_report(session, str(repro))
        if not (bad := loaded.options.bad or loaded.options.reported):
            raise InputError("confirm needs a build that shows the bug.", "Give it with --bad.")
        finder = session.finder(session.package(loaded))
        builds = [finder.find(bad), finder.find(on)]
        before, after = session.planner(loaded).cells(builds)
        stated = bugs.stated(loaded.options.expect, loaded.options.any_failure)
        shown = _reproduce(session, session.lab.test(loaded, before, stated), stated)
        bug = stated or (Failure(shown.outcome.signature) if shown.outcome.signature else None)
        if bug and bug.verdict(shown.outcome) == "bad":
            status, summary = _compare(session, shown, after, bug)
        else:
            status, summary = "not-reproduced", _not_reproduced(session, shown)
        finding = ConfirmFinding(
            package=finder.package,
            repro=loaded.name,
            status=status,
            bad=builds[0].label,
            on=builds[1].label,
            signature=None if status == "not-reproduced" else shown.outcome.signature,
            summary=summary.rstrip(".") + ".",
            exit_status=_EXIT[status],
        )
        return session.finish(finding, [str(repro), "--on", on], bug)


def _reproduce(session: Session, first: Trial, stated: Bug | None) -> Trial:
    options, trial = first.repro.options, first
    for _ in range((options.budget or _FLAKY_TRIES) - 1 if options.flaky else 0):
        if (stated or bugs.AnyFailure()).verdict(trial.outcome) == "good":
            trial = session.lab.again(first)
    if stated or trial.outcome.failed or not (raw := first.unrepaired) or not raw.lock or not raw.outcome.signature:
        return trial
    # A forgotten dependency can be the bug. A routine slip of packaging must not pass for it, and then for its fix.
    return trial if healing.is_routine(session.machine, raw.lock, raw.outcome.signature) else raw


def _not_reproduced(session: Session, trial: Trial) -> str:
    build, outcome = trial.cell.builds[0], trial.outcome
    if not outcome.ran:
        return f"Not reproduced: {build} cannot be tested ({outcome.reason})"
    session.note(
        "Match the reporter's environment with --python, --with or --as-of; or pass --flaky if the bug comes and goes."
    )
    what = f"fails otherwise ({outcome})" if outcome.failed else "passes"
    return f"Not reproduced: on {build} the script {what}"


def _compare(session: Session, shown: Trial, cell: Cell, bug: Bug) -> tuple[Status, str]:
    old, new = shown.cell.builds[0], cell.builds[0]
    trial = first = session.lab.test(shown.repro, cell, bug)
    options = shown.repro.options
    if bug.verdict(first.outcome) == "good" and (options.flaky or not options.quick):
        for _ in range(_passes_needed(session, shown, bug) - 1):
            if bug.verdict(trial.outcome) == "good":
                trial = session.lab.again(first)
    verdict = bug.verdict(trial.outcome)
    if verdict == "good":
        return "fixed", f"Fixed: the bug shows on {old}, and the script passes on {new}"
    if verdict == "bad":
        return "not-fixed", f"Not fixed: the bug shows on {old}, and on {new} too"
    what = "fails in another way" if trial.outcome.failed else "cannot be judged"
    return "inconclusive", f"Inconclusive: the bug shows on {old}, but on {new} the script {what} ({trial.outcome})"


def _passes_needed(session: Session, shown: Trial, bug: Bug) -> int:
    """One pass proves little if the bug only shows now and then."""

    def shows() -> bool:
        return bug.verdict(session.lab.again(shown).outcome) == "bad"

    if not shown.repro.options.flaky and shows():
        return 2
    rate = (1 + sum(shows() for _ in range(_FLAKY_SAMPLES))) / (_FLAKY_SAMPLES + 3)
    # Twice the textbook count, since the rate is itself a rough estimate.
    needed = 2 * math.ceil(math.log(1 - shown.repro.options.confidence) / math.log(1 - rate))
    session.note(f"The bug is flaky, showing in about {rate:.0%} of runs, so a fix takes {needed} passes in a row.")
    return needed
