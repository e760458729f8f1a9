"""The steps of one report's triage. Each is a request of its own, and stored runs carry over from one to the next."""

from dataclasses import dataclass, field
from itertools import takewhile

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from firstbad.analysis.build_runs import decisive_run, has_varied
from firstbad.analysis.criterion_text import is_mute
from firstbad.analysis.no_answer import NoAnswer
from firstbad.analysis.port_checks import check_port, describe_doubtful_fix
from firstbad.analysis.prepare_script import adopt, package_under_test, portable, readings_in, shareable
from firstbad.analysis.report_scripts import ReportScripts
from firstbad.analysis.reproduce import Start, start_on_bad
from firstbad.analysis.stage import Stage, Stages
from firstbad.commands.bisect import command as bisect
from firstbad.commands.bisect.finding import BisectFinding
from firstbad.commands.bisect.reported import check_borne_out
from firstbad.commands.reduce import command as reduce
from firstbad.commands.triage.finding import Triaged
from firstbad.commands.triage.status import (
    OUT_OF_TIME,
    SAY_WHAT_IS_WRONG,
    BugStatus,
    describe_ported_failure,
    of_no_script,
    of_search,
    of_setup,
    of_standing,
    of_unproven,
    of_unseen_on,
    standing_of,
)
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.errors import InputError
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.model.sentences import as_sentence
from firstbad.output.finding import Finding
from firstbad.search.edges import Edge, Stretch

_EDGES = ("last_good", "first_bad", "last_bad", "first_fixed")
_BUILDS_TO_GUESS = 6  # for a report that gives no version and no day


@dataclass
class Dossier:
    entry: Triaged
    text: str  # empty for a notebook, which is read from its file
    evidence: list[Finding] = field(default_factory=list)  # one for each step whose runs the entry rests on
    is_seen: bool = False
    is_cut_short: bool = False
    is_flaky: bool = False  # the first look saw one build both pass and fail
    on_newest: list[Run] = field(default_factory=list)  # the first look's runs of the newest release, if they count


def first_look(request: Request, dossier: Dossier) -> None:
    """Does it happen where the report says, and on the newest release?"""
    entry, finding, criterion = dossier.entry, Finding(command="triage"), BugCriterion()
    with request.deadline.guarding(finding):
        if readings := _readings(request, dossier):
            finder = request.finder(package_under_test(request, readings[0]))
            newest = finder.find("latest")
            entry.package, entry.newest = finder.package, newest.label
            few = [each.but(budget=each.settings.budget or _BUILDS_TO_GUESS) for each in readings]
            start = start_on_bad(request, few, finder, [newest])
            entry.script, entry.rewrites = shareable(adopt(request, start.repro)), list(start.repro.script.rewrites)
            criterion, dossier.is_seen = (
                start.criterion or BugCriterion.stated(start.repro.settings),
                bool(start.criterion),
            )
            if start.criterion:
                _on_newest(request, dossier, start, start.criterion)
            else:
                _unseen(entry, start)
    if not finding.complete:
        entry.status, entry.summary = "inconclusive", OUT_OF_TIME
    dossier.is_cut_short = not finding.complete
    dossier.evidence = [request.finish(finding, [], criterion.verdict)]


def find_edges(request: Request, dossier: Dossier) -> None:
    """Search for the edges. If the time runs out, those that were found by then are kept."""
    entry = dossier.entry
    readings = [each.but(flaky=True) if dossier.is_flaky else each for each in _readings(request, dossier)]
    found, (repro, _, stage) = bisect.search(request, readings, newest_was_run=bool(dossier.on_newest))
    newest = request.finder(found.package).find("latest")
    found = request.finish(found, [], stage.criterion.verdict)
    if not _adds_to(entry, found):
        return
    standing = standing_of(stage.criterion, _runs_that_count(stage, found, dossier.on_newest), newest)
    last_stretch = found.stretches[-1] if found.stretches else found
    is_return = len(found.stretches) > 1
    if "first_fixed" in last_stretch.doubtful or (is_return and "first_bad" in last_stretch.doubtful):
        standing = BugStatus("inconclusive", standing.bad)
    elif not found.complete and not dossier.on_newest:
        standing = BugStatus(entry.status, standing.bad)
    entry.status, entry.summary = standing.status, of_search(found, standing)
    entry.passes_on, entry.was_announced = standing.passing.label if standing.passing else None, standing.was_announced
    for key in (*_EDGES, "signature", "cause", "fix_cause", "suspects"):
        setattr(entry, key, getattr(found, key))
    entry.script, entry.rewrites = shareable(repro), list(repro.script.rewrites)
    has_newest = newest in stage.builds and stage.by_build[stage.builds.index(newest)].runs
    dossier.evidence = [found] if has_newest else [found, *dossier.evidence]


def _adds_to(entry: Triaged, found: BisectFinding) -> bool:
    """Whether a search has an answer, or was cut short with an edge that the entry lacks."""
    if found.complete:
        return found.exit_status == 0
    return any(getattr(found, key) not in (None, getattr(entry, key)) for key in _EDGES)


def _runs_that_count(stage: Stage, found: BisectFinding, on_newest: list[Run]) -> list[Run]:
    """Leave out the passes that prove nothing: few runs of a flaky bug, and those before a doubtful break."""
    runs = [*(run for each in stage.by_build for run in each.runs), *on_newest]
    if found.failure_rate is not None:
        proven = {found.last_good, found.first_fixed}
        runs = [each for each in runs if stage.criterion.verdict(each) == "bad" or each.build.label in proven]
    if "first_bad" in found.doubtful:
        earlier = set(takewhile(lambda build: build.label != found.first_bad, stage.builds))
        runs = [each for each in runs if each.build not in earlier]
    return runs


def shrink(request: Request, dossier: Dossier) -> None:
    entry = dossier.entry
    if not (good := entry.passes_on or entry.last_good):
        return  # only a build that passes can show that a cut has not made the failure correct behaviour
    ends = {"bad": entry.last_bad, "good": good}
    readings = [each.but(**ends) for each in _readings(request, dossier)]
    found = reduce.shrink(request, readings, entry.source, None, may_warm=not request.options.cluster)
    if found.good and found.before and found.after and found.after.lines < found.before.lines:
        entry.reduced = found.script
        dossier.evidence.append(found)


def _readings(request: Request, dossier: Dossier) -> list[Repro]:
    """Empty where it has no script, and then the entry says what is missing."""
    entry, scripts = dossier.entry, ReportScripts(dossier.entry.source, request, for_saving=False)
    report = scripts.report
    entry.title, entry.is_bug_report = report.title, report.has_code or bool(report.signature)
    if not scripts.scripts:
        entry.status, entry.package, entry.missing = "needs-repro", report.package, scripts.finding.missing
        entry.summary, entry.signature = of_no_script(entry.missing), report.signature
        return []
    readings = [portable(request, each) for each in readings_in(request, scripts)]
    for reading in readings:
        _check_only_index(reading)
    return readings


def _check_only_index(repro: Repro) -> None:
    own = repro.script.header
    # For a report, `reported` only says where to start.
    builds = [own.settings.good, own.settings.bad, None if repro.settings.is_from_report else own.settings.reported]
    elsewhere = [each for each in builds if each and not _is_release(each)]
    elsewhere += [Requirement(each).name for each in own.requirements if Requirement(each).url]
    if elsewhere or own.settings.nightlies:
        what = elsewhere[0] if elsewhere else "nightlies"
        raise InputError(
            f"The script asks for {what}, which is not on the index.", "Only the index's packages are run."
        )


def _is_release(spelling: str) -> bool:
    try:
        return bool(Version(spelling))
    except InvalidVersion:
        return spelling in ("latest", "previous")


def _unseen(entry: Triaged, start: Start) -> None:
    run, settings = start.bad.first, start.repro.settings
    fault = run.outcome.setup_fault
    if not run.outcome.ran:
        entry.status, entry.summary = (
            "inconclusive",
            as_sentence(f"{run.build} cannot be tested: {run.outcome.reason}"),
        )
    elif fault and fault.kind != "name":
        _blame_setup(entry, run)
    else:
        entry.status = "needs-repro" if is_mute(settings) else "not-reproduced"
        entry.missing = [SAY_WHAT_IS_WRONG] if is_mute(settings) else []
        entry.summary = of_unseen_on(run, settings)


def _on_newest(request: Request, dossier: Dossier, start: Start, criterion: BugCriterion) -> None:
    entry, (repro, bad, [newest]) = dossier.entry, start[:3]
    shown = bad.showing(criterion)[0]
    # A comment that says "fixed" is public, so the runs are repeated even with --quick.
    latest = decisive_run(criterion, bad, newest, repro.settings, quick=False, note=request.note)
    dossier.is_flaky = has_varied(criterion, bad) or has_varied(criterion, newest)
    standing = standing_of(criterion, [*bad.runs, *newest.runs], newest.build)
    entry.signature = shown.outcome.signature
    if shown.outcome.setup_fault and standing.status != "fixed":
        _blame_setup(entry, shown)
        return
    entry.status, entry.summary = standing.status, of_standing(standing, latest, criterion)
    if newest.build in standing.bad and latest.spec.script.text != shown.spec.script.text:
        entry.status, entry.summary = "inconclusive", describe_ported_failure(shown, latest)
    if standing.status == "fixed":
        entry.passes_on = newest.build.label
        check = check_port(latest, shown, criterion, request.runner)
        if check and (check.is_doubtful or check.at_fault):
            entry.status, entry.summary, entry.passes_on = "inconclusive", describe_doubtful_fix(check), None
    dossier.on_newest = [] if entry.status == "inconclusive" else newest.runs
    if entry.status != "inconclusive" and repro.settings.is_from_report:
        stage = Stages(request, repro).make("", [bad, newest], criterion)
        fixed = Edge(0, 1) if standing.status == "fixed" else Edge(1, None)
        try:
            check_borne_out(stage, 0, Stretch(Edge(0, None), fixed), repro.settings)
        except NoAnswer as nothing:
            entry.status, entry.passes_on = "inconclusive", None
            if standing.status == "fixed":
                entry.summary = nothing.summary
            else:
                entry.summary = of_unproven(standing)


def _blame_setup(entry: Triaged, run: Run) -> None:
    entry.status, entry.setup_fault, entry.signature = "setup", run.outcome.setup_fault, run.outcome.signature
    entry.summary = of_setup(run)
