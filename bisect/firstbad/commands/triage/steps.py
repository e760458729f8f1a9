"""The steps of one report's triage. Each is a request of its own, and stored runs carry over from one to the next."""

from dataclasses import dataclass, field
from itertools import takewhile

from firstbad.analysis.build_runs import decisive_run, has_varied
from firstbad.analysis.criterion_text import has_no_symptom
from firstbad.analysis.no_answer import CannotRunHere, NoAnswer, cannot_run_here, check_can_run
from firstbad.analysis.port_checks import check_port, describe_doubtful_fix
from firstbad.analysis.prepare_script import (
    allow_porting,
    package_under_test,
    readings_in,
    standalone_text,
    use_reading,
)
from firstbad.analysis.report_scripts import ReportScripts
from firstbad.analysis.reproduce import Reproduction, reproduce_bug
from firstbad.analysis.stage import Stage, Stages
from firstbad.analysis.supplied_scripts import ScriptRefused
from firstbad.analysis.untrusted import require_index_releases
from firstbad.commands.bisect import command as bisect
from firstbad.commands.bisect.finding import BisectFinding
from firstbad.commands.bisect.reported import check_is_a_bug
from firstbad.commands.reduce import command as reduce
from firstbad.commands.triage import status
from firstbad.commands.triage.finding import Triaged
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.records import IssueStatus
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.model.sentences import as_sentence
from firstbad.output.finding import Finding
from firstbad.search.edges import Edge, Stretch

_EDGES = ("last_good", "first_bad", "last_bad", "first_fixed")
_BUILDS_TO_GUESS = 6  # for a report that gives no version and no day


@dataclass
class ReportState:
    """What a triage knows about one report so far."""

    entry: Triaged
    text: str  # empty for a notebook, which is read from its file
    evidence: list[Finding] = field(default_factory=list)  # one for each step whose runs the entry rests on
    is_seen: bool = False  # some build showed the reported bug
    is_cut_short: bool = False  # the first check ran out of time
    is_flaky: bool = False  # the first check saw one build both pass and fail
    on_newest: list[Run] = field(default_factory=list)  # the first check's runs of the newest release, if they count


def first_check(request: Request, report: ReportState) -> None:
    """Run a report's script on the release that it names and on the newest, and set the report's status."""
    entry, finding, criterion = report.entry, Finding(command="triage"), BugCriterion()
    with request.deadline.enforce(finding):
        if (readings := _readings(request, report)) and _can_run(entry, readings):
            try:
                criterion = _reproduce_and_check(request, report, readings)
            except ScriptRefused as refused:
                entry.status, entry.summary = "inconclusive", refused.summary
    if not finding.complete:
        entry.status, entry.summary = "inconclusive", status.OUT_OF_TIME
    report.is_cut_short = not finding.complete
    report.evidence = [request.finish(finding, [], criterion.verdict)]


def _reproduce_and_check(request: Request, report: ReportState, readings: list[Repro]) -> BugCriterion:
    entry = report.entry
    finder = request.finder(package_under_test(request, readings[0]))
    newest = finder.find("latest")
    entry.package, entry.newest = finder.package, newest.label
    few = [each.with_settings(budget=each.settings.budget or _BUILDS_TO_GUESS) for each in readings]
    start = reproduce_bug(request, few, finder, [newest])
    entry.script, entry.rewrites = (
        standalone_text(use_reading(request, start.repro)),
        list(start.repro.script.rewrites),
    )
    criterion = start.criterion or BugCriterion.from_settings(start.repro.settings)
    report.is_seen, entry.supplied = bool(start.criterion), request.supplied
    if start.criterion:
        _check_newest(request, report, start, start.criterion)
    else:
        _record_not_seen(entry, start)
    return criterion


def find_edges(request: Request, report: ReportState) -> None:
    """Bisect a report's bug, and update its status. If the time runs out, the edges found by then are kept."""
    entry = report.entry
    readings = [each.with_settings(flaky=True) if report.is_flaky else each for each in _readings(request, report)]
    found, (repro, _, stage) = bisect.search(request, readings, newest_was_run=bool(report.on_newest))
    newest = request.finder(found.package).find("latest")
    found = request.finish(found, [], stage.criterion.verdict)
    if not _adds_to(entry, found):
        return
    bug = status.bug_status(stage.criterion, _runs_that_count(stage, found, report.on_newest), newest)
    last_stretch = found.stretches[-1] if found.stretches else found
    is_return = len(found.stretches) > 1
    if "first_fixed" in last_stretch.doubtful or (is_return and "first_bad" in last_stretch.doubtful):
        bug = status.BugStatus("inconclusive", bug.bad)
    elif not found.complete and not report.on_newest:
        bug = status.BugStatus(entry.status, bug.bad)
    entry.status, entry.summary = bug.status, status.describe_search(found, bug)
    entry.passes_on, entry.was_announced = bug.passing.label if bug.passing else None, bug.was_announced
    for key in (*_EDGES, "signature", "cause", "fix_cause", "patches", "missing_patches", "suspects"):
        setattr(entry, key, getattr(found, key))
    entry.script, entry.rewrites = standalone_text(repro), list(repro.script.rewrites)
    has_newest = newest in stage.builds and stage.by_build[stage.builds.index(newest)].runs
    report.evidence = [found] if has_newest else [found, *report.evidence]


def _adds_to(entry: Triaged, found: BisectFinding) -> bool:
    """Whether a search has an answer, or was cut short with an edge that the entry lacks."""
    if found.complete:
        return found.exit_status == 0
    return any(getattr(found, key) not in (None, getattr(entry, key)) for key in _EDGES)


def _runs_that_count(stage: Stage, found: BisectFinding, on_newest: list[Run]) -> list[Run]:
    """Return the runs that may decide a status.

    This leaves out the unproven passes of a flaky bug, and all runs before a break that a port may explain.
    """
    runs = [*(run for each in stage.by_build for run in each.runs), *on_newest]
    if found.failure_rate is not None:
        proven = {found.last_good, found.first_fixed}
        runs = [each for each in runs if stage.criterion.verdict(each) == "bad" or each.build.label in proven]
    if "first_bad" in found.doubtful:
        earlier = set(takewhile(lambda build: build.label != found.first_bad, stage.builds))
        runs = [each for each in runs if each.build not in earlier]
    return runs


def shrink(request: Request, report: ReportState) -> None:
    """Reduce the report's script, and keep the result if it is shorter and proved to show the same bug."""
    entry = report.entry
    if not (good := entry.passes_on or entry.last_good):
        return  # without a passing build, a smaller script might fail only because it is now wrong
    ends = {"bad": entry.last_bad, "good": good}
    readings = [each.with_settings(**ends) for each in _readings(request, report)]
    found = reduce.shrink(request, readings, entry.source, None, may_warm=not request.options.cluster)
    if found.good and found.before and found.after and found.after.lines < found.before.lines:
        entry.reduced = found.script
        report.evidence.append(found)


def _readings(request: Request, report: ReportState) -> list[Repro]:
    """Return the scripts made from a report. If there is none, record in its entry what is missing."""
    scripts = ReportScripts(report.entry.source, request, for_saving=False)
    entry, parsed = report.entry, scripts.report
    entry.title, entry.is_bug_report = parsed.title, parsed.has_code or bool(parsed.signature)
    if not scripts.scripts:
        entry.status, entry.package, entry.missing = "needs-repro", parsed.package, scripts.finding.missing
        entry.summary = " ".join(["There is no script that can be run.", *entry.missing])
        entry.signature = parsed.signature
        return []
    readings = [allow_porting(request, each) for each in readings_in(request, scripts)]
    for reading in readings:
        require_index_releases(reading, may_add_any=True)
    return readings


def _can_run(entry: Triaged, readings: list[Repro]) -> bool:
    """Whether a run here could show the bug. If not, record why in the report's entry."""
    try:
        check_can_run(readings, is_bad_given=False)
    except CannotRunHere as lacking:
        entry.status, entry.summary, entry.package = "inconclusive", lacking.summary, readings[0].settings.package
        return False
    return True


def _record_not_seen(entry: Triaged, start: Reproduction) -> None:
    """Set the status of a report whose bug did not show."""
    run, settings = start.bad.first, start.repro.settings
    fault = run.outcome.setup_fault
    if not run.outcome.ran:
        entry.status = "inconclusive"
        entry.summary = as_sentence(f"{run.build} cannot be tested: {run.outcome.reason}")
    elif fault and fault.kind != "name":
        _record_setup_fault(entry, run)
    else:
        is_evidence = run.passed and not cannot_run_here(run)
        status_if_described: IssueStatus = "not-reproduced" if is_evidence else "inconclusive"
        entry.status = "needs-repro" if has_no_symptom(settings) else status_if_described
        entry.missing = [status.NO_SYMPTOM_GIVEN] if has_no_symptom(settings) else []
        entry.summary = status.describe_not_seen(run, settings)


def _check_newest(request: Request, report: ReportState, start: Reproduction, criterion: BugCriterion) -> None:
    """Run the newest release for a report whose bug was reproduced, and set the report's status from that."""
    entry, (repro, bad, [newest]) = report.entry, start[:3]
    shown = bad.showing(criterion)[0]
    # A comment that says "fixed" is public, so the runs are repeated even with --quick.
    latest = decisive_run(criterion, bad, newest, repro.settings, quick=False, note=request.note)
    report.is_flaky = has_varied(criterion, bad) or has_varied(criterion, newest)
    bug = status.bug_status(criterion, [*bad.runs, *newest.runs], newest.build)
    entry.signature = shown.outcome.signature
    if shown.outcome.setup_fault and bug.status != "fixed":
        _record_setup_fault(entry, shown)
        return
    entry.status, entry.summary = bug.status, status.describe_status(bug, latest, criterion)
    if newest.build in bug.bad and latest.spec.script.text != shown.spec.script.text:
        entry.status, entry.summary = "inconclusive", status.describe_ported_failure(shown, latest)
    if bug.status == "fixed":
        entry.passes_on = newest.build.label
        check = check_port(latest, shown, criterion, request.runner)
        if check and (check.is_doubtful or check.at_fault):
            entry.status, entry.summary, entry.passes_on = "inconclusive", describe_doubtful_fix(check), None
    report.on_newest = [] if entry.status == "inconclusive" else newest.runs
    if entry.status != "inconclusive" and repro.settings.is_from_report:
        stage = Stages(request, repro).make("", [bad, newest], criterion)
        fixed = Edge(0, 1) if bug.status == "fixed" else Edge(1, None)
        try:
            check_is_a_bug(
                stage, 0, Stretch(Edge(0, None), fixed), repro.settings, request.profiles.get(bad.build.package)
            )
        except NoAnswer as no_answer:
            entry.status, entry.passes_on = "inconclusive", None
            entry.summary = no_answer.summary if bug.status == "fixed" else status.describe_maybe_intended(bug)


def _record_setup_fault(entry: Triaged, run: Run) -> None:
    entry.status, entry.setup_fault, entry.signature = "setup", run.outcome.setup_fault, run.outcome.signature
    entry.summary = status.describe_setup_fault(run)
