"""`firstbad bisect`: where a bug came, where it went, and what is to blame."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from firstbad.commands.arguments import adopt, load_readings, package_under_test, shareable
from firstbad.commands.as_reported import deciding_dependency, is_worth_a_try, second_try
from firstbad.commands.context import Context, open_context
from firstbad.commands.reported import sight, sighting_for
from firstbad.inquiry.bisection.account import edge_keys, edge_labels, other_failures, stage_of, stretch_of
from firstbad.inquiry.bisection.bisection import Bisection, Found
from firstbad.inquiry.bisection.bounds import Bound
from firstbad.inquiry.bisection.flaky import repeat_edges
from firstbad.inquiry.bisection.ported import absence_beyond, check_edge, check_other_edge, without_false_edges
from firstbad.inquiry.bisection.refine import Refiner
from firstbad.inquiry.bisection.reported import changes_at, is_certainly_seen, merely_changes
from firstbad.inquiry.bisection.setup import check_not_too_old
from firstbad.inquiry.blends import Blends
from firstbad.inquiry.line import Line, Lines
from firstbad.inquiry.no_answer import DeadEnd, NoAnswer, NotAsDescribed, NotOnBad, NotReproduced
from firstbad.inquiry.other_day import try_another_day
from firstbad.inquiry.referees import by_verdict
from firstbad.inquiry.report_sighting import Reading
from firstbad.inquiry.scope import scope_of
from firstbad.model.errors import InputError
from firstbad.model.events import Event, Listener
from firstbad.model.experiment import Trial
from firstbad.model.findings import BisectFinding, Cause, Verdict
from firstbad.model.options import Options
from firstbad.model.redaction import redact
from firstbad.model.repro import Repro
from firstbad.reports.text import as_sentence
from firstbad.reports.wording.bisection import describe_edges, describe_edges_so_far, headline, of_disagreement
from firstbad.reports.wording.changes import cause_of
from firstbad.reports.wording.no_answer import of_dead_end
from firstbad.reports.wording.question import of_question
from firstbad.repro.loading import without_block
from firstbad.search.edges import NEWER, OLDER
from firstbad.sources.finder import Finder


def bisect(repro: str | Path, options: Options | None = None, *, listener: Listener | None = None) -> BisectFinding:
    """Find the first bad build of the package that `repro` uses, and the first fixed one.

    `repro` is a script, a notebook, or a bug report that holds some code.
    """
    with open_context(options, listener) as context:
        on_cluster = bool(options and options.cluster)
        readings = [_prepared(each, on_cluster) for each in load_readings(context, str(repro))]
        finding, reading = search(context, readings)
        return context.finish(finding, [str(repro)], reading.line.question.verdict)


def search(context: Context, readings: list[Repro], newest_was_run: bool = False) -> tuple[BisectFinding, Reading]:
    """The finding, as yet without its runs, and the reading that it is about.

    `newest_was_run` is for a caller that has judged the newest release by itself.
    """
    finder = context.finder(package_under_test(context, readings[0]))
    if finder.has_repository:
        _ = finder.repository  # a wrong path should not wait for the releases to be searched
    work = _Work(context, readings, finder, newest_was_run)
    finding = work.finding
    with context.stoppable(finding, work.so_far):
        work.answer()
    loaded, lines, _line = work.reading
    adopt(context, loaded)
    finding.script = shareable(loaded)
    finding.script_text = redact(without_block(loaded.script.text).strip()) if loaded.script.written_lines else ""
    finding.other_failures = other_failures(lines.made)
    is_flaky = finding.failure_rate is not None or loaded.settings.flaky
    finding.stages = [stage_of(each, context.ledger.positions(), is_flaky) for each in lines.made]
    return finding, work.reading


class _Work:
    """Fills in the finding step by step, so that there is something to tell at any time."""

    def __init__(self, context: Context, readings: list[Repro], finder: Finder, newest_was_run: bool) -> None:
        self._context = context
        self._newest_was_run = newest_was_run
        self._answer = ""
        self._finder = finder
        self._scope = scope = scope_of(readings[0], finder, context.note)
        self._is_report = readings[0].settings.is_from_report
        self._readings = readings if self._is_report else readings[:1]
        self._sighting = sighting_for(context, self._readings, scope)
        self._bisection: Bisection | None = None
        self.finding = BisectFinding(package=finder.package, repro=readings[0].name)

    @property
    def reading(self) -> Reading:
        return self._sighting.chosen

    def answer(self) -> None:
        context, finding, scope = self._context, self.finding, self._scope
        try:
            found = self._search_both_worlds()
        except NoAnswer as nothing:
            self._record_dead_end(nothing.dead_end)
            return
        loaded, lines, line = self.reading
        _record_search(finding, found, line, loaded)
        came, went = _refine(context, finding, found, loaded, lines)
        finding.changes += changes_at(came, went)
        finding.merely_changed = merely_changes(went)
        _record_ports(context, finding, found, line, came, went)
        tells_of_newest = not self._newest_was_run
        self._answer = headline(finding, line, found, came, went, scope, tells_of_newest)
        if not context.effort.quick:
            _record_causes(context, finding, found, loaded, came, went)
        finding.summary = headline(finding, line, found, came, went, scope, tells_of_newest)

    def so_far(self) -> str:
        """Only edges that the runs have settled are recorded. That is an answer if the newer one is among them."""
        anchor, finding = self._bisection.anchor if self._bisection else None, self.finding
        loaded, _, line = self.reading
        if self._answer:
            finding.exit_status = 0 if finding.first_fixed else finding.exit_status
            return f"the cause was not found. {self._answer}"
        if anchor is None or not is_certainly_seen(line):
            return ""
        older, newer = line.known_edge(anchor, OLDER), line.known_edge(anchor, NEWER)
        came, went = (Bound(line, edge) if edge and edge.good is not None else None for edge in (older, newer))
        finding.bug = of_question(line.question, loaded.settings)
        finding.signature = line.specimens[anchor].first.outcome.signature
        finding.changes = list(changes_at(*filter(None, [came, went])))
        if came and came.good and not finding.first_bad:
            finding.last_good, finding.first_bad = came.good.label, came.bad.label
        if went and went.good and not finding.first_fixed:
            finding.last_bad, finding.first_fixed = went.bad.label, went.good.label
        if went:
            finding.merely_changed, finding.exit_status = merely_changes(went), 0
        bounds = {key: bound for key, bound in (("first_bad", came), ("first_fixed", went)) if bound}
        finding.untested = [build.label for bound in bounds.values() for build in bound.untested]
        finding.doubtful = [key for key, bound in bounds.items() if check_other_edge(bound)]
        scope = None if self._newest_was_run else self._scope
        return describe_edges_so_far(line, anchor, came, went, finding.doubtful, scope)

    def _record_dead_end(self, dead_end: DeadEnd) -> None:
        context, finding, (loaded, _, line) = self._context, self.finding, self.reading
        summary, remedy = of_dead_end(dead_end, loaded.settings)
        finding.summary, finding.exit_status = as_sentence(summary), 3
        finding.notes = [remedy] if remedy else []
        has_a_failure = isinstance(dead_end, NotAsDescribed) and loaded.settings.expect and not context.effort.quick
        if (isinstance(dead_end, NotOnBad | NotReproduced) or has_a_failure) and (passing := line.having("good")):
            likeliest = passing[-1] if self._scope.bad is None else self._scope.bad
            try_another_day(line.specimens[likeliest], line.question, context.tester, context.note)

    def _search_both_worlds(self) -> Found:
        """In that of each build's day, and then in the reporter's."""
        context, first = self._context, self._sighting
        try:
            return self._search()
        except NoAnswer as nothing:
            is_unseen = isinstance(nothing.dead_end, NotOnBad | NotReproduced | NotAsDescribed)
            if not is_unseen or not is_worth_a_try(first.chosen.repro, context.ledger.trials):
                raise
            self._sighting = sighting_for(context, [each.as_reported() for each in self._readings], self._scope)
            try:
                with second_try(context):
                    found = self._search()
            except NoAnswer:
                self._sighting = first
                raise nothing from None
        repro, _, line = self.reading
        if found.anchor is not None:
            self.finding.decided_by = deciding_dependency(context, repro, line.question, line.test(found.anchor))
        return found

    def _search(self) -> Found:
        context, scope, finder = self._context, self._scope, self._finder
        seen = sight(context, self._sighting, scope, finder) if self._is_report else None
        repro, _, line = self.reading
        chooser, comparers = context.chooser(repro), context.comparers(repro)
        bisection = Bisection(line, scope, repro.settings, context.effort, chooser, comparers, context.note)
        self._bisection = bisection
        found = bisection.search() if seen is None else bisection.search_from(seen)
        # Who asks for a nightly or a commit may well want the one in which a name came.
        is_finer = repro.settings.nightlies or line.builds[-1].is_nightly or finder.has_repository
        anchor = found.anchor
        if anchor is not None and not is_finer:
            check_not_too_old(line, found.window)
        if anchor is None or found.is_flaky:
            return found
        found = self._without_false_edges(found, anchor)
        if not context.effort.quick:
            edges = Bound(line, found.window.came), Bound(line, found.window.went)
            context.tell(Event("news", f"{describe_edges(line, found, *edges, scope)}. Checking that."))
        found = self._without_false_edges(bisection.look_inside(found), anchor)
        # A bug that seems to come and go may be flaky, so its edges are repeated even with --quick.
        if not context.effort.quick or found.others or repro.settings.may_be_flaky:
            bounds = [Bound(line, found.window.came), Bound(line, found.window.went)]
            crossed = [] if is_finer or context.effort.quick else _cross_checks(context, repro, bounds)
            if disagreement := next(filter(None, (repeat_edges(line, each, crossed) for each in found.windows)), None):
                why = of_disagreement(disagreement)
                context.note(f"The bug is flaky: {why}. The search went on as with --flaky.")
                context.tell(Event("news", f"{why}, so the search goes on as with --flaky."))
                return bisection.as_flaky(anchor)
        bisection.remark_on_surroundings(found)
        if found.window.came.good is None:
            try_another_day(line.specimens[anchor], line.question, context.tester, context.note)
        return found

    def _without_false_edges(self, found: Found, anchor: int) -> Found:
        context, windows = self._context, [found.window, *found.others]
        window, *others = without_false_edges(self.reading.line, anchor, windows, context.tester, context.note)
        return replace(found, window=window, others=others)


def _prepared(repro: Repro, on_cluster: bool) -> Repro:
    settings = repro.settings
    if settings.metric and settings.flaky:
        raise InputError("--metric and --flaky do not go together.", "--metric repeats its runs already.")
    if settings.metric and settings.metric not in ("time", "memory"):
        return repro.but(watch=[*settings.watch, settings.metric])
    if settings.metric == "time" and on_cluster:
        raise InputError("Times from different nodes cannot be compared.", "Leave out --cluster.")
    return repro.seeded_if_watched()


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


def _record_ports(context: Context, finding: BisectFinding, found: Found, line: Line, came: Bound, went: Bound) -> None:
    def doubtful_edges(came: Bound, went: Bound) -> list[str]:
        is_steady, keys = found.anchor is not None and not found.is_flaky, []
        for key, bound in (("first_bad", came), ("first_fixed", went)):
            if check := check_edge(bound, context.tester) if is_steady else check_other_edge(bound):
                context.note(check)
                keys += [key] if check.is_doubtful or check.at_fault else []
        return keys

    finding.doubtful = doubtful_edges(came, went)
    for stretch, window in zip(finding.stretches, found.windows, strict=True):
        is_main = window is found.window
        bounds = Bound(line, window.came), Bound(line, window.went)
        stretch.doubtful = list(finding.doubtful) if is_main else doubtful_edges(*bounds)
    arrival, removal = absence_beyond(came, OLDER), absence_beyond(went, NEWER)
    finding.arrives_in = arrival.release if arrival else None
    finding.removed_in = removal.release if removal else None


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

    if not found.meter:
        _cross_checks(context, repro, [came, went])
    of_break = cause_at(came) if came.is_closed else None
    of_fix = cause_at(went) if went.is_closed else None
    finding.cause = of_break if came.is_closed else of_fix
    finding.fix_cause = of_fix
    for bound, cause in ((came, of_break), (went, of_fix)):
        may_be_the_package = cause is None or cause.kind in ("package", "interaction")
        if bound.is_closed and may_be_the_package:
            finding.suspects += context.suspects().across(bound)


def _cross_checks(context: Context, repro: Repro, bounds: Sequence[Bound]) -> list[Trial]:
    """Side by side. Blame then asks for them one by one, which takes no further run."""
    blends = Blends(repro.requirements, context.profiles)
    cells = [cell for bound in bounds if bound.is_closed for cell in blends.crossed(*bound.trials())]
    return bounds[0].line.run_ahead([repro.experiment(cell, may_repair=False) for cell in cells])
