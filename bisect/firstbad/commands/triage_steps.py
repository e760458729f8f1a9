"""The steps of one report's triage. Each has a context of its own, and stored runs carry over from one to the next."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from firstbad.commands import bisect, reduce
from firstbad.commands.arguments import adopt, package_under_test, readings_in, shareable
from firstbad.commands.bad_start import Start, start_on_bad
from firstbad.commands.carrying import portable
from firstbad.commands.context import Context, open_context
from firstbad.commands.from_report import ReportScripts
from firstbad.inquiry.bisection.reported import check_borne_out
from firstbad.inquiry.confirmation import decisive_trial, has_varied
from firstbad.inquiry.line import Line
from firstbad.inquiry.no_answer import NoAnswer
from firstbad.inquiry.ports import check_port
from firstbad.inquiry.question import Question
from firstbad.inquiry.standing import Standing, standing_of
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.experiment import Trial
from firstbad.model.findings import BisectFinding, Finding, Triaged
from firstbad.model.options import Options
from firstbad.model.repro import Repro
from firstbad.reports.text import as_sentence
from firstbad.reports.wording import triage as wording
from firstbad.reports.wording.described import is_mute
from firstbad.reports.wording.no_answer import of_dead_end
from firstbad.reports.wording.ports import of_doubtful_fix
from firstbad.search.edges import Edge, Window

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
    on_newest: list[Trial] = field(default_factory=list)  # the first look's trials of the newest release, if they count


def first_look(dossier: Dossier, options: Options, listener: Listener | None) -> None:
    """Does it happen where the report says, and on the newest release?"""
    entry, finding, question = dossier.entry, Finding(command="triage"), Question()
    with _opened(dossier, options, listener) as context:
        with context.stoppable(finding):
            if readings := _readings(context, dossier):
                finder = context.finder(package_under_test(context, readings[0]))
                newest = finder.find("latest")
                entry.package, entry.newest = finder.package, newest.label
                few = [each.but(budget=each.settings.budget or _BUILDS_TO_GUESS) for each in readings]
                start = start_on_bad(context, few, finder, [newest])
                entry.script, entry.rewrites = shareable(adopt(context, start.repro)), list(start.repro.script.rewrites)
                question, dossier.is_seen = (
                    start.question or Question.stated(start.repro.settings),
                    bool(start.question),
                )
                if start.question:
                    _on_newest(context, dossier, start, start.question)
                else:
                    _unseen(entry, start)
        if not finding.complete:
            entry.status, entry.summary = "inconclusive", wording.OUT_OF_TIME
        dossier.is_cut_short = not finding.complete
        dossier.evidence = [context.finish(finding, [], question.verdict)]


def find_edges(dossier: Dossier, options: Options, listener: Listener | None) -> None:
    """Search for the edges. If the time runs out, those that were found by then are kept."""
    entry = dossier.entry
    with _opened(dossier, options, listener) as context:
        readings = [each.but(flaky=True) if dossier.is_flaky else each for each in _readings(context, dossier)]
        found, (repro, _, line) = bisect.search(context, readings, newest_was_run=bool(dossier.on_newest))
        newest = context.finder(found.package).find("latest")
        found = context.finish(found, [], line.question.verdict)
    if not _adds_to(entry, found):
        return
    standing = standing_of(line.question, _trials_that_count(line, found, dossier.on_newest), newest)
    last_stretch = found.stretches[-1] if found.stretches else found
    is_return = len(found.stretches) > 1
    if "first_fixed" in last_stretch.doubtful or (is_return and "first_bad" in last_stretch.doubtful):
        standing = Standing("inconclusive", standing.bad)
    elif not found.complete and not dossier.on_newest:
        standing = Standing(entry.status, standing.bad)
    entry.status, entry.summary = standing.status, wording.of_search(found, standing)
    entry.passes_on, entry.was_announced = standing.passing.label if standing.passing else None, standing.was_announced
    for key in (*_EDGES, "signature", "cause", "fix_cause", "suspects"):
        setattr(entry, key, getattr(found, key))
    entry.script, entry.rewrites = shareable(repro), list(repro.script.rewrites)
    has_newest = newest in line.builds and line.specimens[line.builds.index(newest)].trials
    dossier.evidence = [found] if has_newest else [found, *dossier.evidence]


def _adds_to(entry: Triaged, found: BisectFinding) -> bool:
    """Whether a search has an answer, or was cut short with an edge that the entry lacks."""
    if found.complete:
        return found.exit_status == 0
    return any(getattr(found, key) not in (None, getattr(entry, key)) for key in _EDGES)


def _trials_that_count(line: Line, found: BisectFinding, on_newest: list[Trial]) -> list[Trial]:
    """Leave out the passes that prove nothing: few runs of a flaky bug, and those before a doubtful break."""
    trials = [*(trial for each in line.specimens for trial in each.trials), *on_newest]
    if found.failure_rate is not None:
        proven = {found.last_good, found.first_fixed}
        trials = [each for each in trials if line.question.verdict(each) == "bad" or each.build.label in proven]
    if "first_bad" in found.doubtful:
        earlier = set(takewhile(lambda build: build.label != found.first_bad, line.builds))
        trials = [each for each in trials if each.build not in earlier]
    return trials


def shrink(dossier: Dossier, options: Options, listener: Listener | None) -> None:
    entry = dossier.entry
    if not (good := entry.passes_on or entry.last_good):
        return  # only a build that passes can show that a cut has not made the failure correct behaviour
    with _opened(dossier, options, listener) as context:
        ends = {"bad": entry.last_bad, "good": good}
        readings = [each.but(**ends) for each in _readings(context, dossier)]
        found = reduce.shrink(context, readings, entry.source, None, may_warm=not options.cluster)
        if found.good and found.before and found.after and found.after.lines < found.before.lines:
            entry.reduced = found.script
            dossier.evidence.append(found)


@contextmanager
def _opened(dossier: Dossier, options: Options, listener: Listener | None) -> Iterator[Context]:
    with open_context(options, listener) as context:
        context.strangers[dossier.entry.source] = dossier.text
        yield context


def _readings(context: Context, dossier: Dossier) -> list[Repro]:
    """Empty where it has no script, and then the entry says what is missing."""
    entry, scripts = dossier.entry, ReportScripts(dossier.entry.source, context, for_saving=False)
    report = scripts.report
    entry.title, entry.is_bug_report = report.title, report.has_code or bool(report.signature)
    if not scripts.scripts:
        entry.status, entry.package, entry.missing = "needs-repro", report.package, scripts.finding.missing
        entry.summary, entry.signature = wording.of_no_script(entry.missing), report.signature
        return []
    readings = [portable(context, each) for each in readings_in(context, scripts)]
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
    trial, settings = start.bad.first, start.repro.settings
    fault = trial.outcome.setup_fault
    if not trial.outcome.ran:
        entry.status, entry.summary = (
            "inconclusive",
            as_sentence(f"{trial.build} cannot be tested: {trial.outcome.reason}"),
        )
    elif fault and fault.kind != "name":
        _blame_setup(entry, trial)
    else:
        entry.status = "needs-repro" if is_mute(settings) else "not-reproduced"
        entry.missing = [wording.SAY_WHAT_IS_WRONG] if is_mute(settings) else []
        entry.summary = wording.of_unseen_on(trial, settings)


def _on_newest(context: Context, dossier: Dossier, start: Start, question: Question) -> None:
    entry, (repro, bad, [newest]) = dossier.entry, start[:3]
    shown = bad.showing(question)[0]
    # A comment that says "fixed" is public, so the runs are repeated even with --quick.
    latest = decisive_trial(question, bad, newest, repro.settings, quick=False, remark=context.note)
    dossier.is_flaky = has_varied(question, bad) or has_varied(question, newest)
    standing = standing_of(question, [*bad.trials, *newest.trials], newest.build)
    entry.signature = shown.outcome.signature
    if shown.outcome.setup_fault and standing.status != "fixed":
        _blame_setup(entry, shown)
        return
    entry.status, entry.summary = standing.status, wording.of_standing(standing, latest, question)
    if newest.build in standing.bad and latest.experiment.script.text != shown.experiment.script.text:
        entry.status, entry.summary = "inconclusive", wording.describe_ported_failure(shown, latest)
    if standing.status == "fixed":
        entry.passes_on = newest.build.label
        check = check_port(latest, shown, question, context.tester)
        if check and (check.is_doubtful or check.at_fault):
            entry.status, entry.summary, entry.passes_on = "inconclusive", of_doubtful_fix(check), None
    dossier.on_newest = [] if entry.status == "inconclusive" else newest.trials
    if entry.status != "inconclusive" and repro.settings.is_from_report:
        line = context.lines(repro).make("", [bad, newest], question)
        went = Edge(0, 1) if standing.status == "fixed" else Edge(1, None)
        try:
            check_borne_out(line, 0, Window(Edge(0, None), went), repro.settings)
        except NoAnswer as nothing:
            entry.status, entry.passes_on = "inconclusive", None
            if standing.status == "fixed":
                entry.summary = as_sentence(of_dead_end(nothing.dead_end, repro.settings)[0])
            else:
                entry.summary = wording.of_unproven(standing)


def _blame_setup(entry: Triaged, trial: Trial) -> None:
    entry.status, entry.setup_fault, entry.signature = "setup", trial.outcome.setup_fault, trial.outcome.signature
    entry.summary = wording.of_setup(trial)
