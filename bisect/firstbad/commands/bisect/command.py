"""`firstbad bisect`: where a bug came, where it went, and what is to blame."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from firstbad import activity
from firstbad.analysis.blame import Blame, by_verdict
from firstbad.analysis.criterion_text import describe_criterion
from firstbad.analysis.mixed_environments import MixedEnvironments
from firstbad.analysis.no_answer import (
    NoAnswer,
    NotAsDescribed,
    NotSeen,
)
from firstbad.analysis.port_checks import describe_check
from firstbad.analysis.prepare_script import adopt, load_readings, package_under_test, shareable
from firstbad.analysis.report_search import ReadingStage, ReportSearch, sight
from firstbad.analysis.reproduce import deciding_dependency, is_worth_a_try, second_try, try_another_day
from firstbad.analysis.scope import scope_of
from firstbad.analysis.stage import Stage, Stages
from firstbad.builds.finder import Finder
from firstbad.commands.bisect.edges import (
    StageEdge,
    absence_beyond,
    check_edge,
    check_other_edge,
    edge_keys,
    edge_labels,
    other_failures,
    stage_of,
    stretch_of,
    without_false_edges,
)
from firstbad.commands.bisect.finding import BisectFinding
from firstbad.commands.bisect.flaky import repeat_edges
from firstbad.commands.bisect.headline import describe_edges, describe_edges_so_far, headline, of_disagreement
from firstbad.commands.bisect.refine import Refiner
from firstbad.commands.bisect.reported import changes_at, is_certainly_seen, merely_changes
from firstbad.commands.bisect.search import Bisection, Found
from firstbad.commands.bisect.setup_checks import check_not_too_old
from firstbad.commands.bisect.suspects import Suspects
from firstbad.engine.request import Request, open_request
from firstbad.model.errors import InputError
from firstbad.model.events import Event, Listener
from firstbad.model.options import Options
from firstbad.model.records import Cause, Verdict
from firstbad.model.redaction import redact
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.repro.loading import without_block
from firstbad.search.edges import NEWER, OLDER


def bisect(repro: str | Path, options: Options | None = None, *, listener: Listener | None = None) -> BisectFinding:
    """Find the first bad build of the package that `repro` uses, and the first fixed one.

    `repro` is a script, a notebook, or a bug report that holds some code.
    """
    with open_request(options, listener) as request:
        on_cluster = bool(options and options.cluster)
        readings = [_prepared(each, on_cluster) for each in load_readings(request, str(repro))]
        finding, reading = search(request, readings)
        return request.finish(finding, [str(repro)], reading.stage.criterion.verdict)


def search(request: Request, readings: list[Repro], newest_was_run: bool = False) -> tuple[BisectFinding, ReadingStage]:
    """The finding, as yet without its runs, and the reading that it is about.

    `newest_was_run` is for a caller that has judged the newest release by itself.
    """
    finder = request.finder(package_under_test(request, readings[0]))
    if finder.has_repository:
        _ = finder.repository  # a wrong path should not wait for the releases to be searched
    work = _Work(request, readings, finder, newest_was_run)
    finding = work.finding
    with request.deadline.guarding(finding, work.so_far):
        work.answer()
    loaded, stages, _stage = work.reading
    adopt(request, loaded)
    finding.script = shareable(loaded)
    finding.script_text = redact(without_block(loaded.script.text).strip()) if loaded.script.written_lines else ""
    finding.other_failures = other_failures(stages.made)
    is_flaky = finding.failure_rate is not None or loaded.settings.flaky
    finding.stages = [stage_of(each, request.runner.log.positions(), is_flaky) for each in stages.made]
    return finding, work.reading


class _Work:
    """Fills in the finding step by step, so that there is something to tell at any time."""

    def __init__(self, request: Request, readings: list[Repro], finder: Finder, newest_was_run: bool) -> None:
        self._request = request
        self._newest_was_run = newest_was_run
        self._answer = ""
        self._finder = finder
        self._scope = scope = scope_of(readings[0], finder, request.note)
        self._is_report = readings[0].settings.is_from_report
        self._readings = readings if self._is_report else readings[:1]
        self._sighting = ReportSearch(request, self._readings, scope)
        self._bisection: Bisection | None = None
        self.finding = BisectFinding(package=finder.package, repro=readings[0].name)

    @property
    def reading(self) -> ReadingStage:
        return self._sighting.chosen

    def answer(self) -> None:
        request, finding, scope = self._request, self.finding, self._scope
        try:
            found = self._search_both_worlds()
        except NoAnswer as nothing:
            self._record_no_answer(nothing)
            return
        loaded, stages, stage = self.reading
        _record_search(finding, found, stage, loaded)
        introduced, fixed = _refine(request, finding, found, loaded, stages)
        finding.changes += changes_at(introduced, fixed)
        finding.merely_changed = merely_changes(fixed)
        _record_ports(request, finding, found, stage, introduced, fixed)
        tells_of_newest = not self._newest_was_run
        self._answer = headline(finding, stage, found, introduced, fixed, scope, tells_of_newest)
        if not request.options.quick:
            _record_causes(request, finding, found, loaded, introduced, fixed)
        finding.summary = headline(finding, stage, found, introduced, fixed, scope, tells_of_newest)

    def so_far(self) -> str:
        """Only edges that the runs have settled are recorded. That is an answer if the newer one is among them."""
        anchor, finding = self._bisection.anchor if self._bisection else None, self.finding
        loaded, _, stage = self.reading
        if self._answer:
            finding.exit_status = 0 if finding.first_fixed else finding.exit_status
            return f"the cause was not found. {self._answer}"
        if anchor is None or not is_certainly_seen(stage):
            return ""
        older, newer = stage.known_edge(anchor, OLDER), stage.known_edge(anchor, NEWER)
        introduced, fixed = (
            StageEdge(stage, edge) if edge and edge.good is not None else None for edge in (older, newer)
        )
        finding.bug = describe_criterion(stage.criterion, loaded.settings)
        finding.signature = stage.by_build[anchor].first.outcome.signature
        finding.changes = list(changes_at(*filter(None, [introduced, fixed])))
        if introduced and introduced.good and not finding.first_bad:
            finding.last_good, finding.first_bad = introduced.good.label, introduced.bad.label
        if fixed and fixed.good and not finding.first_fixed:
            finding.last_bad, finding.first_fixed = fixed.bad.label, fixed.good.label
        if fixed:
            finding.merely_changed, finding.exit_status = merely_changes(fixed), 0
        stage_edges = {
            key: stage_edge for key, stage_edge in (("first_bad", introduced), ("first_fixed", fixed)) if stage_edge
        }
        finding.untested = [build.label for stage_edge in stage_edges.values() for build in stage_edge.untested]
        finding.doubtful = [key for key, stage_edge in stage_edges.items() if check_other_edge(stage_edge)]
        scope = None if self._newest_was_run else self._scope
        return describe_edges_so_far(stage, anchor, introduced, fixed, finding.doubtful, scope)

    def _record_no_answer(self, no_answer: NoAnswer) -> None:
        request, finding, (loaded, _, stage) = self._request, self.finding, self.reading
        finding.summary, finding.exit_status = no_answer.summary, 3
        finding.notes = [no_answer.remedy] if no_answer.remedy else []
        may_be_drift = isinstance(no_answer, NotSeen)
        if isinstance(no_answer, NotAsDescribed):
            may_be_drift = bool(loaded.settings.expect) and not request.options.quick
        if may_be_drift and (passing := stage.having("good")):
            likeliest = passing[-1] if self._scope.bad is None else self._scope.bad
            try_another_day(request, stage.by_build[likeliest], stage.criterion)

    def _search_both_worlds(self) -> Found:
        """In that of each build's day, and then in the reporter's."""
        request, first = self._request, self._sighting
        try:
            return self._search()
        except NoAnswer as nothing:
            if not isinstance(nothing, NotSeen) or not is_worth_a_try(first.chosen.repro, request.runner.log.runs):
                raise
            self._sighting = ReportSearch(request, [each.as_reported() for each in self._readings], self._scope)
            try:
                with second_try(request):
                    found = self._search()
            except NoAnswer:
                self._sighting = first
                raise nothing from None
        repro, _, stage = self.reading
        if found.anchor is not None:
            self.finding.decided_by = deciding_dependency(request, repro, stage.criterion, stage.run(found.anchor))
        return found

    def _search(self) -> Found:
        request, scope, finder = self._request, self._scope, self._finder
        seen = sight(request, self._sighting, scope, finder) if self._is_report else None
        repro, _, stage = self.reading
        bisection = self._bisection = Bisection(request, repro, stage, scope)
        found = bisection.search() if seen is None else bisection.search_from(seen)
        # Who asks for a nightly or a commit may well want the one in which a name came.
        is_finer = repro.settings.nightlies or stage.builds[-1].is_nightly or finder.has_repository
        anchor = found.anchor
        if anchor is not None and not is_finer:
            check_not_too_old(stage, found.stretch)
        if anchor is None or found.is_flaky:
            return found
        found = self._without_false_edges(found, anchor)
        if not request.options.quick:
            edges = StageEdge(stage, found.stretch.introduced), StageEdge(stage, found.stretch.fixed)
            activity.tell(Event("news", f"{describe_edges(stage, found, *edges, scope)}. Checking that."))
        found = self._without_false_edges(bisection.look_inside(found), anchor)
        # A bug that seems to come and go may be flaky, so its edges are repeated even with --quick.
        if not request.options.quick or found.others or repro.settings.may_be_flaky:
            stage_edges = [StageEdge(stage, found.stretch.introduced), StageEdge(stage, found.stretch.fixed)]
            crossed = [] if is_finer or request.options.quick else _cross_checks(request, repro, stage_edges)
            if disagreement := next(
                filter(None, (repeat_edges(stage, each, crossed) for each in found.stretches)), None
            ):
                why = of_disagreement(disagreement)
                request.note(f"The bug is flaky: {why}. The search went on as with --flaky.")
                activity.tell(Event("news", f"{why}, so the search goes on as with --flaky."))
                return bisection.as_flaky(anchor)
        bisection.remark_on_surroundings(found)
        if found.stretch.introduced.good is None:
            try_another_day(request, stage.by_build[anchor], stage.criterion)
        return found

    def _without_false_edges(self, found: Found, anchor: int) -> Found:
        request, stretches = self._request, [found.stretch, *found.others]
        stretch, *others = without_false_edges(self.reading.stage, anchor, stretches, request.runner, request.note)
        return replace(found, stretch=stretch, others=others)


def _prepared(repro: Repro, on_cluster: bool) -> Repro:
    settings = repro.settings
    if settings.metric and settings.flaky:
        raise InputError("--metric and --flaky do not go together.", "--metric repeats its runs already.")
    if settings.metric and settings.metric not in ("time", "memory"):
        return repro.but(watch=[*settings.watch, settings.metric])
    if settings.metric == "time" and on_cluster:
        raise InputError("Times from different nodes cannot be compared.", "Leave out --cluster.")
    return repro.seeded_if_watched()


def _record_search(finding: BisectFinding, found: Found, stage: Stage, repro: Repro) -> None:
    finding.bug = describe_criterion(stage.criterion, repro.settings)
    if found.anchor is not None:
        finding.signature = stage.by_build[found.anchor].showing(stage.criterion)[0].outcome.signature
    finding.confidence, finding.failure_rate = found.confidence, found.failure_rate
    finding.credible_span = [stage.builds[index].label for index in found.credible_span]
    finding.backports = [stage.builds[index].label for index in found.stretch.backports]
    finding.stretches = [stretch_of(stage, stretch) for stretch in found.stretches]
    finding.changes, finding.effect = list(found.changes), found.effect


def _refine(
    request: Request, finding: BisectFinding, found: Found, repro: Repro, stages: Stages
) -> tuple[StageEdge, StageEdge]:
    """Records the edges, as finely as was asked for, and gives them."""
    coarse = StageEdge(stages.made[0], found.stretch.introduced), StageEdge(stages.made[0], found.stretch.fixed)
    introduced, fixed = coarse
    if not found.meter:
        finder = request.finder(finding.package)
        refiner = Refiner(repro.settings, found.is_flaky, finder, stages, activity.tell, request.note)
        introduced, fixed = refiner.refine(introduced), refiner.refine(fixed)
    if (introduced, fixed) != coarse:
        finding.releases = edge_labels(*coarse)
    for key, build in edge_keys(introduced, fixed).items():
        setattr(finding, key, build.label if build else None)
        if build and build.commit:
            finding.commits[key] = build.commit
    finding.untested = [build.label for build in introduced.untested + fixed.untested]
    return introduced, fixed


def _record_ports(
    request: Request, finding: BisectFinding, found: Found, stage: Stage, introduced: StageEdge, fixed: StageEdge
) -> None:
    def doubtful_edges(introduced: StageEdge, fixed: StageEdge) -> list[str]:
        is_steady, keys = found.anchor is not None and not found.is_flaky, []
        for key, stage_edge in (("first_bad", introduced), ("first_fixed", fixed)):
            if check := check_edge(stage_edge, request.runner) if is_steady else check_other_edge(stage_edge):
                request.note(describe_check(check))
                keys += [key] if check.is_doubtful or check.at_fault else []
        return keys

    finding.doubtful = doubtful_edges(introduced, fixed)
    for record, stretch in zip(finding.stretches, found.stretches, strict=True):
        is_main = stretch is found.stretch
        stage_edges = StageEdge(stage, stretch.introduced), StageEdge(stage, stretch.fixed)
        record.doubtful = list(finding.doubtful) if is_main else doubtful_edges(*stage_edges)
    arrival, removal = absence_beyond(introduced, OLDER), absence_beyond(fixed, NEWER)
    finding.arrives_in = arrival.release if arrival else None
    finding.removed_in = removal.release if removal else None


def _record_causes(
    request: Request, finding: BisectFinding, found: Found, repro: Repro, introduced: StageEdge, fixed: StageEdge
) -> None:
    def cause_at(stage_edge: StageEdge) -> Cause | None:
        old, new = stage_edge.runs()
        if found.meter:
            predicate = found.meter.predicate(request.runner, old, new)
        else:
            newer: Verdict = "bad" if stage_edge.is_break else "good"
            predicate = by_verdict(repro, request.runner, stage_edge.stage.criterion, newer, found.failure_rate)
        return Blame(request, repro, predicate).cross_check(old, new)

    if not found.meter:
        _cross_checks(request, repro, [introduced, fixed])
    of_break = cause_at(introduced) if introduced.is_closed else None
    of_fix = cause_at(fixed) if fixed.is_closed else None
    finding.cause = of_break if introduced.is_closed else of_fix
    finding.fix_cause = of_fix
    for stage_edge, cause in ((introduced, of_break), (fixed, of_fix)):
        may_be_the_package = cause is None or cause.kind in ("package", "interaction")
        if stage_edge.is_closed and may_be_the_package:
            finding.suspects += Suspects(
                request.engine.environments, request.engine.cache.store, request.profiles
            ).across(stage_edge)


def _cross_checks(request: Request, repro: Repro, stage_edges: Sequence[StageEdge]) -> list[Run]:
    """Side by side. Blame then asks for them one by one, which takes no further run."""
    mixer = MixedEnvironments(repro.requirements, request.profiles)
    cells = [cell for stage_edge in stage_edges if stage_edge.is_closed for cell in mixer.crossed(*stage_edge.runs())]
    return stage_edges[0].stage.run_ahead([repro.spec(cell, may_repair=False) for cell in cells])
