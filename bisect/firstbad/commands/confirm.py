"""`firstbad confirm`: is a bug that one build shows gone in another?"""

from pathlib import Path
from typing import Literal

from firstbad.commands.arguments import adopt, load_readings, package_under_test, shareable
from firstbad.commands.bad_start import start_on_bad
from firstbad.commands.context import Context, open_context
from firstbad.inquiry.bisection.ported import last_in_same_form
from firstbad.inquiry.blends import Blends
from firstbad.inquiry.confirmation import decisive_trial, has_varied
from firstbad.inquiry.holding import releases_between
from firstbad.inquiry.other_day import try_another_day
from firstbad.inquiry.port_check import PortCheck
from firstbad.inquiry.ports import check_port
from firstbad.inquiry.question import Question
from firstbad.inquiry.referees import by_verdict
from firstbad.inquiry.specimen import Specimen
from firstbad.model.build import Build
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.experiment import Trial
from firstbad.model.findings import ConfirmFinding, Verdict
from firstbad.model.options import Options
from firstbad.model.repro import Repro
from firstbad.model.setup_faults import SetupFault
from firstbad.reports.wording.builds import not_reproduced, of_confirmation, of_unchecked
from firstbad.reports.wording.changes import cause_of
from firstbad.reports.wording.notes import MATCH_THE_REPORTER
from firstbad.reports.wording.ports import as_reported, describe_doubtful_return, of_absence, of_doubtful_fix
from firstbad.reports.wording.setup_faults import lack_of, remedy_for
from firstbad.sources.finder import Finder

Confirmed = Literal["fixed", "not-fixed", "not-reproduced", "inconclusive"]

_BY_VERDICT: dict[Verdict, Confirmed] = {"good": "fixed", "bad": "not-fixed", "unknown": "inconclusive"}
_EXIT: dict[Confirmed, int] = {"fixed": 0, "not-fixed": 1, "not-reproduced": 3, "inconclusive": 3}


def confirm(
    repro: str | Path,
    on: str = "nightly",
    options: Options | None = None,
    *,
    listener: Listener | None = None,
) -> ConfirmFinding:
    """Show the bug on the build `options.bad`, then see whether the build `on` still has it."""
    with open_context(options, listener) as context:
        readings = load_readings(context, str(repro))
        settings = readings[0].settings
        spelling = settings.bad or settings.reported or ""
        if not spelling and not settings.is_from_report:
            raise InputError("confirm needs a build that shows the bug.", "Give it with --bad.")
        finder = context.finder(package_under_test(context, readings[0]))
        wanted = finder.find(on)
        finding = ConfirmFinding(
            package=finder.package, repro=readings[0].name, status="inconclusive", bad=spelling, on=wanted.label
        )
        question = Question.stated(settings)
        with context.stoppable(finding):
            loaded, bad, [candidate], shown, finding.decided_by = start_on_bad(context, readings, finder, [wanted])
            finding.script = shareable(adopt(context, loaded))
            finding.bad, question = bad.build.label, shown or question
            if shown:
                _compare(context, finding, loaded, shown, bad, candidate)
                finding.summary = as_reported(finding.summary, finding.decided_by)
            else:
                finding.status, finding.summary = "not-reproduced", not_reproduced(bad.first)
                if bad.first.outcome.tells:
                    finding.notes.append(MATCH_THE_REPORTER)
                    try_another_day(bad, question, context.tester, context.note)
        if not finding.complete:
            finding.status = "inconclusive"
        finding.exit_status = _EXIT[finding.status]
        return context.finish(finding, [str(repro), "--on", on], question.verdict)


def _compare(
    context: Context, finding: ConfirmFinding, repro: Repro, question: Question, bad: Specimen, candidate: Specimen
) -> None:
    finding.signature = bad.showing(question)[0].outcome.signature
    trial = decisive_trial(question, bad, candidate, repro.settings, context.effort.quick, context.note)
    finding.status = _status(question, trial)
    if finding.status == "fixed" and (check := check_port(trial, bad.showing(question)[0], question, context.tester)):
        context.note(check)
        finding.doubtful = check.is_doubtful
        if check.at_fault or check.is_doubtful:
            finding.status, finding.summary = "inconclusive", of_doubtful_fix(check)
            return
    if finding.status == "not-fixed" and (check := _doubt_from_port(context, repro, question, bad, candidate)):
        context.note(check)
        finding.status, finding.doubtful, finding.summary = "inconclusive", True, describe_doubtful_return(check)
        return
    if finding.status == "inconclusive" and (absence := candidate.absence):
        finding.summary = f"Inconclusive: the bug shows on {bad.build}, and {of_absence(absence)}, which is no fix."
        return
    if finding.status == "fixed":
        _credit_the_fix(context, finding, repro, question, bad, candidate)
    finding.summary = of_confirmation(finding.status, question, bad.build, trial, finding.cause)
    if finding.status == "not-fixed" and (fault := _shared_fault(context, question, trial)):
        finding.status, finding.summary = "inconclusive", f"Inconclusive: on both builds, {lack_of(fault)}."
        context.note(remedy_for(fault))
    if finding.status == "fixed" and (newest := _newer_release(context.finder(finding.package), trial.build)):
        finding.summary += f" The newest release, {newest.label}, was not run."
    if finding.status == "inconclusive" and trial.passed and not question.other_error_in(trial):
        context.note("Say what is right: with an assert, with --expect for the wrong output, or with --good.")


def _newer_release(finder: Finder, build: Build) -> Build | None:
    """The package's newest release, if it is newer than `build`."""
    newest = finder.find("latest") if build.number and finder.has_releases else None
    return newest if newest and newest.number and build.number and newest.number > build.number else None


def _doubt_from_port(
    context: Context, repro: Repro, question: Question, bad: Specimen, candidate: Specimen
) -> PortCheck | None:
    """Check whether the bug was fixed in between, and only the candidate's port brings the error back."""
    old, new = bad.first, candidate.showing(question)[0]
    if old.experiment.script.text == new.experiment.script.text:
        return None
    lines, finder = context.lines(repro), context.finder(bad.build.package)
    releases = releases_between(old.ran_in, new.ran_in, finder, repro.settings.pre, context.profiles)
    between = lines.specimens(releases, old.cell.python) if releases else []
    line = lines.make("", [bad, *between, candidate], question)
    last = line.test(last_in_same_form(line, 0))
    check = check_port(last, new, question, context.tester) if question.verdict(last) == "good" else None
    return check if check and (check.is_doubtful or check.at_fault) else None


def _credit_the_fix(
    context: Context, finding: ConfirmFinding, repro: Repro, question: Question, bad: Specimen, candidate: Specimen
) -> None:
    """Each build ran in the world of its own day, so it may be a dependency that took the bug away."""
    old, new = bad.showing(question)[0], candidate.first
    if not (changes := Blends(repro.requirements, context.profiles).changes(old, new)):
        return
    is_flaky = repro.settings.flaky or has_varied(question, bad)
    if context.effort.quick or is_flaky:
        context.note(of_unchecked(changes))
        return
    culprit = context.blame(repro, by_verdict(repro, context.tester, question, newer="good")).cross_check(old, new)
    if not culprit:
        return
    finding.cause = cause_of(culprit)
    # A build that requires the newer dependency cannot be had with the bug, and that is a fix.
    still_has_it = any(each.build == new.build and question.verdict(each) == "bad" for each in context.ledger.trials)
    if still_has_it and culprit.kind != "interaction":
        finding.status = "not-fixed"


def _shared_fault(context: Context, question: Question, trial: Trial) -> SetupFault | None:
    """Unless the user stated the bug, or a repair has shown it to be a dependency that the build forgot."""
    is_forgotten = any(each.passed and each.cell.repairs for each in context.ledger.trials)
    is_stated = not question.shown_by or question.rule == "described"
    return None if is_stated or is_forgotten else trial.outcome.setup_fault


def _status(question: Question, trial: Trial) -> Confirmed:
    verdict = question.verdict(trial)
    if verdict == "good" and not question.is_right(trial):
        return "inconclusive"  # an output that merely changed is no fix
    return _BY_VERDICT[verdict]
