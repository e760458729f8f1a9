"""`firstbad confirm`: is a bug that one build shows gone in another?"""

from functools import partial
from pathlib import Path
from typing import Literal

from firstbad.analysis.blame import CauseFinder, describe_cause, verdict_predicate
from firstbad.analysis.build_runs import BuildRuns, decisive_run, has_varied
from firstbad.analysis.criterion_text import describe_contrast
from firstbad.analysis.mixed_environments import MixedEnvironments, releases_between
from firstbad.analysis.no_answer import (
    MATCH_THE_REPORTER,
    CannotRunHere,
    NotAsDescribed,
    cannot_run_here,
    check_can_run,
    not_as_described,
)
from firstbad.analysis.port_checks import (
    PortCheck,
    check_port,
    describe_absence,
    describe_check,
    describe_doubtful_fix,
    describe_doubtful_return,
    last_with_same_port,
    mention_reporter_version,
)
from firstbad.analysis.prepare_script import load_readings, package_under_test, standalone_text, use_reading
from firstbad.analysis.reproduce import check_for_drift, describe_not_reproduced, reproduce_bug
from firstbad.analysis.stage import Stages
from firstbad.analysis.supplied_scripts import ScriptRefused
from firstbad.builds.finder import Finder
from firstbad.engine.request import Request, open_request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.build import Build
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.lock import describe_changes
from firstbad.model.options import Options
from firstbad.model.outcome import SetupFault, Signature
from firstbad.model.records import Cause, Verdict
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.model.sentences import as_sentence, join_first_few
from firstbad.output import parts
from firstbad.output.blocks import Report, Section, TableCell, facts, section
from firstbad.output.comment import advise_upgrade, advise_without_answer, comment_with_details, lead_section
from firstbad.output.finding import Finding
from firstbad.runner.setup_faults import describe_fault, remedy_for

Confirmed = Literal["fixed", "not-fixed", "not-reproduced", "inconclusive"]

_STATUS_BY_VERDICT: dict[Verdict, Confirmed] = {"good": "fixed", "bad": "not-fixed", "unknown": "inconclusive"}
_EXIT_STATUS: dict[Confirmed, int] = {"fixed": 0, "not-fixed": 1, "not-reproduced": 3, "inconclusive": 3}
_CHANGES_SHOWN = 5


class ConfirmFinding(Finding):
    command: Literal["confirm"] = "confirm"
    package: str
    status: Confirmed
    bad: str
    on: str
    signature: Signature | None = None
    decided_by: Cause | None = None  # if the bug shows only with the reporter's versions: the one that it needs
    doubtful: bool = False  # the script was ported differently for the two builds, and neither build ran both forms
    cause: Cause | None = None  # what removed the bug, if the two environments differ in more than the package
    script: str = ""  # the script's text, for the comment

    badge_words = ("Fixed", "Not fixed")

    def sections(self, width: int) -> list[Section]:
        bug = next((run for run in self.runs if run.verdict == "bad"), None)
        return [
            section(f"Runs of {self.package}", parts.runs_table(self)),
            _other_failure_section(self),
            section("Cause", *parts.cause_blocks("Gone with", self.cause)),
            section(
                "The bug",
                facts(("Failure", parts.signature_cell(self.signature))),
                parts.output_block(bug, f"On {parts.short_label(bug.build)}", detail=True) if bug else None,
            ),
        ]

    def badge(self) -> TableCell:
        if self.complete and self.exit_status > 1:
            return TableCell(self.status.replace("-", " ").capitalize(), "unknown")
        return super().badge()

    def comment(self) -> Report:
        fixed = self.on if self.status == "fixed" else None
        advice = advise_upgrade(self.package, fixed, self.cause) if fixed else ""
        advice = advise_without_answer(self) if self.exit_status > 1 else advice
        return comment_with_details(self, lead_section(advice, self.runs, [], None, self.cause, []), self.script, fixed)


def confirm(
    repro: str | Path, on: str = "nightly", options: Options | None = None, *, listener: Listener | None = None
) -> ConfirmFinding:
    """Show the bug on the build `options.bad`, then see whether the build `on` still has it."""
    with open_request(options, listener) as request:
        readings = load_readings(request, str(repro))
        settings = readings[0].settings
        spelling = settings.bad or settings.reported or ""
        if not spelling and not settings.is_from_report:
            raise InputError("confirm needs a build that shows the bug.", "Give it with --bad.")
        finder = request.finder(package_under_test(request, readings[0]))
        wanted = finder.find(on)
        finding = ConfirmFinding(
            package=finder.package, repro=readings[0].name, status="inconclusive", bad=spelling, on=wanted.label
        )
        criterion = BugCriterion.from_settings(settings)
        with request.deadline.enforce(finding):
            try:
                criterion = _confirm(request, finding, readings, wanted) or criterion
            except (CannotRunHere, NotAsDescribed, ScriptRefused) as no_answer:
                finding.summary, finding.notes = no_answer.summary, [no_answer.remedy]
        if not finding.complete:
            finding.status = "inconclusive"
        finding.exit_status = _EXIT_STATUS[finding.status]
        return request.finish(finding, [str(repro), "--on", on], criterion.verdict)


def _confirm(request: Request, finding: ConfirmFinding, readings: list[Repro], wanted: Build) -> BugCriterion | None:
    """Reproduce the bug, judge the wanted build by it, and return it. Raises if a run lacks what the bug needs."""
    check_can_run(readings, is_bad_given=bool(request.loader.given.bad))
    finder = request.finder(finding.package)
    loaded, bad, [candidate], shown, finding.decided_by = reproduce_bug(request, readings, finder, [wanted])
    finding.script, finding.bad = standalone_text(use_reading(request, loaded)), bad.build.label
    if shown:
        _judge_candidate(request, finding, loaded, shown, bad, candidate)
        finding.summary = mention_reporter_version(finding.summary, finding.decided_by)
        return shown
    if lacking := cannot_run_here(bad.first):
        raise lacking
    if loaded.settings.is_from_report and bad.first.outcome.failed:
        raise not_as_described({0: bad.first}, 0, loaded.settings)
    finding.status, finding.summary = "not-reproduced", describe_not_reproduced(bad.first)
    if bad.first.outcome.is_informative:
        finding.notes.append(MATCH_THE_REPORTER)
        check_for_drift(request, bad, BugCriterion.from_settings(readings[0].settings))
    return None


def _judge_candidate(
    request: Request,
    finding: ConfirmFinding,
    repro: Repro,
    criterion: BugCriterion,
    bad: BuildRuns,
    candidate: BuildRuns,
) -> None:
    """Run the candidate, and set the finding's status and summary by whether it still shows the bug of `bad`."""
    finding.signature = bad.showing(criterion)[0].outcome.signature
    run = decisive_run(criterion, bad, candidate, repro.settings, request.options.quick, request.note)
    finding.status = _STATUS_BY_VERDICT[criterion.verdict(run)]
    if finding.status == "fixed" and not criterion.is_right(run):
        finding.status = "inconclusive"  # an output that only changed may still be wrong
    if finding.status == "fixed" and (check := check_port(run, bad.showing(criterion)[0], criterion, request.runner)):
        request.note(describe_check(check))
        finding.doubtful = check.is_doubtful
        if check.at_fault or check.is_doubtful:
            finding.status, finding.summary = "inconclusive", describe_doubtful_fix(check)
            return
    if finding.status == "not-fixed" and (
        check := _check_if_port_restores_bug(request, repro, criterion, bad, candidate)
    ):
        request.note(describe_check(check))
        finding.status, finding.doubtful, finding.summary = "inconclusive", True, describe_doubtful_return(check)
        return
    if finding.status == "inconclusive" and (absence := candidate.absence):
        finding.summary = (
            f"Inconclusive: the bug shows on {bad.build}, and {describe_absence(absence)}, which is no fix."
        )
        return
    if finding.status == "fixed":
        _find_cause_of_fix(request, finding, repro, criterion, bad, candidate)
    finding.summary = _summarise_confirmation(finding.status, criterion, bad.build, run, finding.cause)
    if finding.status == "not-fixed" and (fault := _suspected_setup_fault(request, criterion, run)):
        finding.status, finding.summary = "inconclusive", f"Inconclusive: on both builds, {describe_fault(fault)}."
        request.note(remedy_for(fault))
    if finding.status == "fixed" and (newest := _newer_release(request.finder(finding.package), run.build)):
        finding.summary += f" The newest release, {newest.label}, was not run."
    if finding.status == "inconclusive" and run.passed and not criterion.other_error_in(run):
        request.note("Say what is right: with an assert, with --expect for the wrong output, or with --good.")


def _newer_release(finder: Finder, build: Build) -> Build | None:
    """Return the package's newest release, if it is newer than `build`."""
    newest = finder.find("latest") if build.parsed_version and finder.has_releases else None
    return (
        newest
        if newest and newest.parsed_version and build.parsed_version and newest.parsed_version > build.parsed_version
        else None
    )


def _check_if_port_restores_bug(
    request: Request, repro: Repro, criterion: BugCriterion, bad: BuildRuns, candidate: BuildRuns
) -> PortCheck | None:
    """Check whether the bug was fixed in between, and came back only because the script was ported to the candidate."""
    old, new = bad.first, candidate.showing(criterion)[0]
    if old.spec.script.text == new.spec.script.text:
        return None
    stages, finder = Stages(request, repro), request.finder(bad.build.package)
    releases = releases_between(old.resolved_lock, new.resolved_lock, finder, repro.settings.pre, request.profiles)
    between = stages.plan(releases, old.cell.python) if releases else []
    stage = stages.make("", [bad, *between, candidate], criterion)
    last = stage.run(last_with_same_port(stage, 0))
    check = check_port(last, new, criterion, request.runner) if criterion.verdict(last) == "good" else None
    return check if check and (check.is_doubtful or check.at_fault) else None


def _find_cause_of_fix(
    request: Request,
    finding: ConfirmFinding,
    repro: Repro,
    criterion: BugCriterion,
    bad: BuildRuns,
    candidate: BuildRuns,
) -> None:
    """Find out whether the package or a dependency removed the bug, since each build has dependencies of its own date.

    If the candidate still shows the bug with the older dependencies, the status becomes "not-fixed".
    """
    old, new = bad.showing(criterion)[0], candidate.first
    mixer = MixedEnvironments(repro.requirements, request.profiles)
    if not (changes := mixer.changes(old, new)):
        return
    is_flaky = repro.settings.flaky or has_varied(criterion, bad)
    if request.options.quick or is_flaky:
        listed = join_first_few(describe_changes(changes), _CHANGES_SHOWN)
        request.note(f"The fix was not cross-checked, and may lie in what else changed: {listed}.")
        return
    if (at_once := request.workers.parallel_limit_for_repeats([old, new])) > 1:  # the cross-check reuses these runs
        specs = [repro.spec(cell, may_repair=False) for cell in mixer.crossed(old, new)]
        request.workers.map_parallel(
            partial(request.runner.unlogged().run, criterion=criterion), specs, at_once, counted=False
        )
    cause = CauseFinder(request, repro, verdict_predicate(repro, request.runner, criterion, newer="good")).cross_check(
        old, new
    )
    if not cause:
        return
    finding.cause = cause
    # If the build requires the newer dependency, nobody can install it with the bug, so it counts as fixed.
    still_has_it = any(each.build == new.build and criterion.verdict(each) == "bad" for each in request.runner.log.runs)
    if still_has_it and cause.kind != "interaction":
        finding.status = "not-fixed"


def _suspected_setup_fault(request: Request, criterion: BugCriterion, run: Run) -> SetupFault | None:
    """Return the run's set-up fault, if that may be all that both builds fail on.

    Return None if the user or the report stated the bug, or a repair showed it to be an undeclared dependency.
    """
    is_undeclared_dependency = any(each.passed and each.cell.repairs for each in request.runner.log.runs)
    is_stated = not criterion.shown_by or criterion.rule == "described"
    return None if is_stated or is_undeclared_dependency else run.outcome.setup_fault


def _summarise_confirmation(status: str, criterion: BugCriterion, bad: Build, run: Run, cause: Cause | None) -> str:
    shown = f"the bug shows on {bad}"
    if criterion.output_change:
        shown += f" (it prints {describe_contrast(criterion.output_change)})"
    if cause and cause.kind != "package":
        if status == "fixed":
            return f"Fixed with the help of {describe_cause(cause)}: {shown}, and the script passes on {run.build}."
        return (
            f"Not fixed in {bad.package}: {shown}, and {run.build} passes only thanks to {describe_cause(cause)}. "
            "In the older environment it has the bug too."
        )
    if status == "fixed":
        return f"Fixed: {shown}, and the script passes on {run.build}."
    if status == "not-fixed":
        where = f", where {run.outcome.reason}" if run.outcome.background_errors else ""
        return as_sentence(f"Not fixed: {shown}, and on {run.build} too{where}")
    if run.passed and (error := criterion.other_error_in(run)):
        return f"Inconclusive: {shown}, but on {run.build} the script fails in another way ({error})."
    if run.passed:
        return f"Inconclusive: {shown}; on {run.build} the output changed, but nothing says that it is right."
    what = "fails in another way" if run.outcome.failed else "cannot be judged"
    return f"Inconclusive: {shown}, but on {run.build} the script {what} ({run.outcome})."


def _other_failure_section(finding: ConfirmFinding) -> Section:
    """Show the unrelated failure that kept the command from an answer, if there was one."""
    unjudged = [run for run in finding.runs if run.verdict == "unknown"]
    if finding.status in ("fixed", "not-fixed") or not unjudged:
        return section("")
    run = unjudged[-1]
    return section(
        f"What happened instead on {parts.short_label(run.build)}",
        facts(("Failure", parts.signature_cell(run.signature)), ("Reason", run.reason)),
        parts.output_block(run),
    )
