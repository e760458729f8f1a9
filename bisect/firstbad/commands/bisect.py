"""`firstbad bisect`: where a bug came, where it went, and what is to blame."""

from pathlib import Path

from firstbad.commands.arguments import load_script_or_report, package_under_test
from firstbad.commands.context import Context, open_context
from firstbad.inquiry.bisection.account import edge_keys, edge_labels, other_failures, stage_of, stretch_of
from firstbad.inquiry.bisection.bisection import Bisection, Found
from firstbad.inquiry.bisection.bounds import Bound
from firstbad.inquiry.bisection.flaky import repeat_edges
from firstbad.inquiry.bisection.refine import Refiner
from firstbad.inquiry.bisection.setup import check_not_too_old
from firstbad.inquiry.line import Line, Lines
from firstbad.inquiry.no_answer import NoAnswer, NotOnBad, NotReproduced
from firstbad.inquiry.other_day import try_another_day
from firstbad.inquiry.question import Question
from firstbad.inquiry.referees import by_verdict
from firstbad.inquiry.scope import Scope, scope_of
from firstbad.model.errors import InputError
from firstbad.model.events import Event, Listener
from firstbad.model.findings import BisectFinding, Cause, Verdict
from firstbad.model.options import Options
from firstbad.model.repro import Repro
from firstbad.reports.text import as_sentence
from firstbad.reports.wording.bisection import headline, of_disagreement, of_edges, of_returns
from firstbad.reports.wording.changes import cause_of
from firstbad.reports.wording.no_answer import of_dead_end
from firstbad.reports.wording.question import of_question
from firstbad.sources.finder import Finder


def bisect(repro: str | Path, options: Options | None = None, *, listener: Listener | None = None) -> BisectFinding:
    """Find the first bad build of the package that `repro` uses, and the first fixed one.

    `repro` is a script, or a bug report that holds one.
    """
    with open_context(options, listener) as context:
        loaded = _prepared(load_script_or_report(context, str(repro)), on_cluster=bool(options and options.cluster))
        finder = context.finder(package_under_test(context, loaded))
        if finder.has_repository:
            _ = finder.repository  # a wrong path should not wait for the releases to be searched
        scope, lines = scope_of(loaded, finder, context.note), context.lines(loaded)
        line = lines.make(scope.title, lines.specimens(scope.builds), Question())
        finding = BisectFinding(package=finder.package, repro=loaded.name)
        try:
            found = _search(context, loaded, finder, line, scope)
        except NoAnswer as nothing:
            summary, remedy = of_dead_end(nothing.dead_end, loaded.settings)
            finding.summary, finding.exit_status = as_sentence(summary), 3
            finding.notes = [remedy] if remedy else []
            if isinstance(nothing.dead_end, NotOnBad | NotReproduced) and (passing := line.having("good")):
                likeliest = passing[-1] if scope.bad is None else scope.bad
                try_another_day(line.specimens[likeliest], line.question, context.tester, context.note)
        else:
            _record_search(finding, found, line, loaded)
            came, went = _refine(context, finding, found, loaded, lines)
            if not context.effort.quick:
                _record_causes(context, finding, found, loaded, came, went)
            finding.summary = headline(finding, came, went, scope.is_current, of_returns(line, found))
        finding.other_failures = other_failures(lines.made)
        finding.stages = [stage_of(each, context.ledger.positions()) for each in lines.made]
        return context.finish(finding, [str(repro)], line.question.verdict)


def _prepared(repro: Repro, on_cluster: bool) -> Repro:
    settings = repro.settings
    if settings.metric and settings.flaky:
        raise InputError("--metric and --flaky do not go together.", "--metric repeats its runs already.")
    if settings.metric and settings.metric not in ("time", "memory"):
        return repro.but(watch=[*settings.watch, settings.metric])
    if settings.metric == "time" and on_cluster:
        raise InputError("Times from different nodes cannot be compared.", "Leave out --cluster.")
    # A seed would freeze the very chance that a flaky search has to sample.
    return repro.seeded() if settings.watch and not settings.flaky else repro


def _search(context: Context, repro: Repro, finder: Finder, line: Line, scope: Scope) -> Found:
    chooser, comparers = context.chooser(repro), context.comparers(repro)
    bisection = Bisection(line, scope, repro.settings, context.effort, chooser, comparers, context.note)
    found = bisection.search()
    # Who asks for a nightly or a commit may well want the one in which a name came.
    is_finer = repro.settings.nightlies or line.builds[-1].is_nightly or finder.has_repository
    anchor = found.anchor
    if anchor is not None and not is_finer:
        check_not_too_old(line, found.window)
    if anchor is None or found.is_flaky:
        return found
    if not context.effort.quick:
        so_far = of_edges(Bound(line, found.window.came), Bound(line, found.window.went), scope.is_current)
        context.tell(Event("news", f"{so_far}. Checking that."))
        found = bisection.look_inside(found)
        if disagreement := next(filter(None, (repeat_edges(line, each) for each in found.windows)), None):
            why = of_disagreement(disagreement)
            context.note(f"The bug is flaky: {why}. The search went on as with --flaky.")
            context.tell(Event("news", f"{why}, so the search goes on as with --flaky."))
            return bisection.as_flaky(anchor)
    bisection.remark_on_surroundings(found)
    if found.window.came.good is None:
        try_another_day(line.specimens[anchor], line.question, context.tester, context.note)
    return found


def _record_search(finding: BisectFinding, found: Found, line: Line, repro: Repro) -> None:
    finding.bug = of_question(line.question, repro.settings)
    if found.anchor is not None:
        finding.signature = line.specimens[found.anchor].showing(line.question)[0].outcome.signature
    finding.confidence, finding.failure_rate = found.confidence, found.failure_rate
    finding.credible_span = [line.builds[index].label for index in found.credible_span]
    finding.backports = [line.builds[index].label for index in found.window.backports]
    finding.stretches = [stretch_of(line, window) for window in found.windows]
    finding.changes, finding.effect = list(found.changes), found.effect


def _refine(context: Context, finding: BisectFinding, found: Found, repro: Repro, lines: Lines) -> tuple[Bound, Bound]:
    """Records the edges, as finely as was asked for, and gives them."""
    coarse = Bound(lines.made[0], found.window.came), Bound(lines.made[0], found.window.went)
    came, went = coarse
    if not found.meter:
        finder = context.finder(finding.package)
        refiner = Refiner(repro.settings, found.is_flaky, finder, lines, context.tell, context.note)
        came, went = refiner.refine(came), refiner.refine(went)
    if (came, went) != coarse:
        finding.releases = edge_labels(*coarse)
    for key, build in edge_keys(came, went).items():
        setattr(finding, key, build.label if build else None)
        if build and build.commit:
            finding.commits[key] = build.commit
    finding.untested = [build.label for build in came.untested + went.untested]
    return came, went


def _record_causes(
    context: Context, finding: BisectFinding, found: Found, repro: Repro, came: Bound, went: Bound
) -> None:
    def cause_at(bound: Bound) -> Cause | None:
        old, new = bound.trials()
        if found.meter:
            referee = found.meter.referee(context.tester, old, new)
        else:
            newer: Verdict = "bad" if bound.is_break else "good"
            referee = by_verdict(repro, context.tester, bound.line.question, newer, found.failure_rate)
        culprit = context.blame(repro, referee).cross_check(old, new)
        return cause_of(culprit) if culprit else None

    of_break = cause_at(came) if came.is_closed else None
    of_fix = cause_at(went) if went.is_closed else None
    finding.cause = of_break if came.is_closed else of_fix
    finding.fix_cause = of_fix
    for bound, cause in ((came, of_break), (went, of_fix)):
        may_be_the_package = cause is None or cause.kind in ("package", "interaction")
        if bound.is_closed and may_be_the_package:
            finding.suspects += context.suspects().across(bound)
