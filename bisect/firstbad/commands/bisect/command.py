"""`firstbad bisect`: finds where a bug was introduced, where it was fixed, and what caused it."""

from dataclasses import replace
from pathlib import Path

from firstbad import activity
from firstbad.analysis.blame import CauseFinder, verdict_predicate
from firstbad.analysis.mixed_environments import MixedEnvironments
from firstbad.analysis.no_answer import NoAnswer, NotAsDescribed, NotSeen, check_can_run, describe_runs_so_far
from firstbad.analysis.port_checks import describe_check
from firstbad.analysis.prepare_script import load_readings, package_under_test, standalone_text, use_reading
from firstbad.analysis.report_search import ReadingStage, ReportSearch, find_reported_bug
from firstbad.analysis.reproduce import check_for_drift, deciding_dependency, differs_from_reported_versions, second_try
from firstbad.analysis.scope import scope_to_search
from firstbad.builds.finder import Finder
from firstbad.commands.bisect.edges import (
    StageEdge,
    absence_beyond,
    both_edges,
    check_edge,
    check_edge_without_runs,
    edge_keys,
    edge_labels,
    other_failures,
    stage_record,
    stretch_record,
    without_false_edges,
)
from firstbad.commands.bisect.finding import BisectFinding
from firstbad.commands.bisect.flaky import repeat_edges
from firstbad.commands.bisect.headline import describe_criterion, describe_edges, describe_edges_so_far, headline
from firstbad.commands.bisect.origin import describe_other_package, find_compiler_stage
from firstbad.commands.bisect.patch.commits import check_repository
from firstbad.commands.bisect.patch.patch_file import check_patch_is_possible, write_patch
from firstbad.commands.bisect.patch.step import PatchStep
from firstbad.commands.bisect.refine import Refiner
from firstbad.commands.bisect.reported import (
    MAKE_IT_A_VERDICT,
    changes_at,
    check_is_a_bug,
    is_a_guess,
    is_certainly_seen,
    later_changes,
    merely_changes,
    needs_a_better_release,
)
from firstbad.commands.bisect.search import Bisection, SearchResult
from firstbad.commands.bisect.setup_checks import check_not_too_old
from firstbad.engine.request import Request, open_request
from firstbad.model.errors import InputError
from firstbad.model.events import Event, Listener
from firstbad.model.options import Options
from firstbad.model.records import Cause, Verdict
from firstbad.model.redaction import redact
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.repro.loading import without_block
from firstbad.search.edges import NEWER, OLDER, Edge, Stretch
from firstbad.textfiles.overwrites import preventing_overwrites, reserve_output


@preventing_overwrites()
def bisect(
    repro: str | Path,
    options: Options | None = None,
    *,
    patch: str | Path | None = None,
    listener: Listener | None = None,
) -> BisectFinding:
    """Find the first bad build of the package that `repro` uses, and the first fixed one.

    `repro` is a script, a notebook, or a bug report that holds some code. `patch` is a file to which the patch that
    takes the bug out of a bad release is written.
    """
    with open_request(options, listener) as request:
        if patch:
            reserve_output(Path(patch), "--patch")
        on_cluster = bool(options and options.cluster)
        readings = [_prepared(each, on_cluster) for each in load_readings(request, str(repro))]
        if patch:
            check_patch_is_possible(request.options, readings[0].settings)
        finding, reading = search(request, readings, wants_patch_file=bool(patch))
        if patch:
            write_patch(finding, Path(patch))
        words = [str(repro), *(["--patch", str(patch)] if patch else [])]
        return request.finish(finding, words, reading.stage.criterion.verdict)


def search(
    request: Request, readings: list[Repro], newest_was_run: bool = False, wants_patch_file: bool = False
) -> tuple[BisectFinding, ReadingStage]:
    """Run a bisection. Return its finding, still without the runs, and the script and builds that it is about.

    Pass `newest_was_run` if the caller has already judged the newest release, so that the headline leaves it out.
    With `wants_patch_file`, the patch is tried on every bad release that was run, and not only on a few.
    """
    finder = request.finder(package_under_test(request, readings[0]))
    if finder.has_repository:
        _ = finder.repository  # report a wrong path now, and not after the releases are searched
    check_repository(request)
    command = _BisectCommand(request, readings, finder, newest_was_run)
    finding = command.finding
    with request.deadline.enforce(finding, command.so_far):
        command.answer(wants_patch_file)
    loaded, stages, _ = command.reading
    use_reading(request, loaded)
    finding.script = standalone_text(loaded)
    finding.script_text = redact(without_block(loaded.script.text).strip()) if loaded.script.original_lines else ""
    finding.other_failures = other_failures(stages.made)
    is_flaky = finding.failure_rate is not None or loaded.settings.flaky
    finding.stages = [stage_record(each, request.runner.log.positions(), is_flaky) for each in stages.made]
    return finding, command.reading


class _BisectCommand:
    """Fills in the finding step by step, so that there is something to report whenever the command is stopped."""

    def __init__(self, request: Request, readings: list[Repro], finder: Finder, newest_was_run: bool) -> None:
        self._request = request
        self._newest_was_run = newest_was_run
        self._answer = ""
        self._unfinished = "the cause was not found"  # what to say if the command is stopped once it has an answer
        self._finder = finder
        self._scope = scope = scope_to_search(readings[0], finder, request.note)
        self._is_report = readings[0].settings.is_from_report
        self._readings = readings if self._is_report else readings[:1]
        self._report_search = ReportSearch(request, self._readings, scope)
        self._bisection: Bisection | None = None
        self.finding = BisectFinding(package=finder.package, repro=readings[0].name)

    @property
    def reading(self) -> ReadingStage:
        return self._report_search.chosen

    def answer(self, wants_patch_file: bool) -> None:
        """Search for the edges, narrow them down, find their causes, and write all that into the finding."""
        request, finding, scope = self._request, self.finding, self._scope
        try:
            check_can_run(self._readings, is_bad_given=bool(request.loader.given.bad))
            found = self._search_with_fallback()
        except NoAnswer as no_answer:
            self._record_no_answer(no_answer)
            return
        stage = self.reading.stage
        self._record_search(found)
        introduced, fixed = self._refine(found)
        finding.changes += changes_at(introduced, fixed)
        finding.changes += later_changes(fixed)
        finding.merely_changed = merely_changes(fixed)
        if finding.merely_changed and self._is_report:
            request.note(MAKE_IT_A_VERDICT)
        self._record_ports(found, introduced, fixed)
        mention_newest = not self._newest_was_run
        self._answer = headline(finding, stage, found, introduced, fixed, scope, mention_newest)
        self._record_origin(found, fixed)
        if not request.options.quick:
            patch_step = self._record_causes(found, introduced, fixed)
            self._answer = headline(finding, stage, found, introduced, fixed, scope, mention_newest)
            self._unfinished = "the search for the patch did not end"
            if not found.metric_search:
                bad_runs = (stage.by_build[index].showing(stage.criterion) for index in found.stretch.span())
                patch_step.find_patches([runs[0] for runs in bad_runs if runs], try_all=wants_patch_file)
        finding.summary = self._answer

    def so_far(self) -> str:
        """Record the edges that are settled when the search is stopped, and return a summary of them.

        The exit status is 0 if the fix is among them.
        """
        seen_at, finding = self._bisection.seen_at if self._bisection else None, self.finding
        loaded, _, stage = self.reading
        if self._answer:
            finding.exit_status = 0 if finding.first_fixed else finding.exit_status
            return f"{self._unfinished}. {self._answer}"
        if seen_at is None:
            return describe_runs_so_far(stage.tested().values()) if self._is_report else ""
        if not is_certainly_seen(stage):
            return ""
        older, newer = stage.known_edge(seen_at, OLDER), stage.known_edge(seen_at, NEWER)
        if self._is_report and newer and newer.good is not None:
            try:
                stretch = Stretch(older or Edge(seen_at, None), newer)
                check_is_a_bug(stage, seen_at, stretch, loaded.settings, self._request.profiles.get(finding.package))
            except NoAnswer as no_answer:
                return no_answer.summary[0].lower() + no_answer.summary[1:]
        introduced, fixed = (
            StageEdge(stage, edge) if edge and edge.good is not None else None for edge in (older, newer)
        )
        if (is_a_guess(stage) and not fixed) or (needs_a_better_release(stage, seen_at) and not (introduced or fixed)):
            return describe_runs_so_far([stage.run(seen_at)])
        finding.bug, finding.quote = describe_criterion(stage.criterion, loaded.settings), stage.criterion.quote
        finding.signature = stage.by_build[seen_at].first.outcome.signature
        finding.changes = list(changes_at(*filter(None, [introduced, fixed])))
        if introduced and introduced.good and not finding.first_bad:
            finding.last_good, finding.first_bad = introduced.good.label, introduced.bad.label
        if fixed and fixed.good and not finding.first_fixed:
            finding.last_bad, finding.first_fixed = fixed.bad.label, fixed.good.label
        if fixed:
            finding.merely_changed, finding.exit_status = merely_changes(fixed), 0
        stage_edges = {key: edge for key, edge in (("first_bad", introduced), ("first_fixed", fixed)) if edge}
        finding.untested = [build.label for stage_edge in stage_edges.values() for build in stage_edge.untested]
        finding.doubtful = [key for key, stage_edge in stage_edges.items() if check_edge_without_runs(stage_edge)]
        scope = None if self._newest_was_run else self._scope
        return describe_edges_so_far(stage, seen_at, introduced, fixed, finding.doubtful, scope)

    def _record_no_answer(self, no_answer: NoAnswer) -> None:
        """Record why there is no answer. If the bug was not seen, check whether today's dependencies bring it out."""
        request, finding, (loaded, _, stage) = self._request, self.finding, self.reading
        finding.summary, finding.exit_status = no_answer.summary, 3
        finding.notes = [no_answer.remedy] if no_answer.remedy else []
        may_be_drift = isinstance(no_answer, NotSeen)
        if isinstance(no_answer, NotAsDescribed):
            may_be_drift = bool(loaded.settings.expect) and not request.options.quick
        if may_be_drift and (passing := stage.indexes_with("good")):
            likeliest = passing[-1] if self._scope.bad is None else self._scope.bad
            check_for_drift(request, stage.by_build[likeliest], stage.criterion)

    def _search_with_fallback(self) -> SearchResult:
        """Search with each release's own dependencies. If the bug does not show, retry with the reporter's versions."""
        request, first = self._request, self._report_search
        try:
            return self._search()
        except NoAnswer as no_answer:
            if not isinstance(no_answer, NotSeen) or not differs_from_reported_versions(
                first.chosen.repro, request.runner.log.runs
            ):
                raise
            self._report_search = ReportSearch(
                request, [each.with_reported_versions() for each in self._readings], self._scope
            )
            try:
                with second_try(request):
                    found = self._search()
            except NoAnswer:
                self._report_search = first
                raise no_answer from None
        repro, _, stage = self.reading
        if found.seen_at is not None:
            self.finding.decided_by = deciding_dependency(request, repro, stage.criterion, stage.run(found.seen_at))
        return found

    def _search(self) -> SearchResult:
        """Find the bug and its edges among the releases, and check the edges. Search again if the bug proves flaky."""
        request, scope, finder = self._request, self._scope, self._finder
        seen = find_reported_bug(request, self._report_search, scope, finder) if self._is_report else None
        repro, _, stage = self.reading
        bisection = self._bisection = Bisection(request, repro, stage, scope)
        found = bisection.search() if seen is None else bisection.search_from(seen)
        # With nightlies or commits, the user may want the build that added an API, so skip the "too old" check.
        goes_below_releases = repro.settings.nightlies or stage.builds[-1].is_nightly or finder.has_repository
        seen_at = found.seen_at
        if seen_at is not None and not goes_below_releases:
            check_not_too_old(stage, found.stretch)
        if seen_at is None or found.is_flaky:
            return found
        found = self._without_false_edges(found, seen_at)
        if not request.options.quick:
            edges = both_edges(stage, found.stretch)
            activity.report_progress(Event("news", f"{describe_edges(stage, found, *edges, scope)}. Checking that."))
        found = self._without_false_edges(bisection.sample_inside(found), seen_at)
        # A bug that seems to come and go may be flaky, so its edges are repeated even with --quick.
        if not request.options.quick or found.others or repro.settings.may_be_flaky:
            crossed = (
                []
                if goes_below_releases or request.options.quick
                else self._cross_check(*both_edges(stage, found.stretch))
            )
            for stretch in found.stretches:
                if why := repeat_edges(stage, stretch, crossed):
                    request.note(f"The bug is flaky: {why}. The search went on as with --flaky.")
                    activity.report_progress(Event("news", f"{why}, so the search goes on as with --flaky."))
                    return bisection.search_as_flaky(seen_at)
        bisection.note_runs_beyond_edges(found)
        if found.stretch.introduced.good is None:
            check_for_drift(request, stage.by_build[seen_at], stage.criterion)
        return found

    def _without_false_edges(self, found: SearchResult, seen_at: int) -> SearchResult:
        """Drop the edges that porting the script caused, and search again for the real ones."""
        stretches = [found.stretch, *found.others]
        stretch, *others = without_false_edges(self._request, self.reading.stage, seen_at, stretches)
        return replace(found, stretch=stretch, others=others)

    def _record_search(self, found: SearchResult) -> None:
        finding, (repro, _, stage) = self.finding, self.reading
        finding.bug, finding.quote = describe_criterion(stage.criterion, repro.settings), stage.criterion.quote
        if found.seen_at is not None:
            finding.signature = stage.by_build[found.seen_at].showing(stage.criterion)[0].outcome.signature
        finding.confidence, finding.failure_rate = found.confidence, found.failure_rate
        finding.credible_span = [stage.builds[index].label for index in found.credible_span]
        finding.backports = [stage.builds[index].label for index in found.stretch.backports]
        finding.stretches = [stretch_record(stage, stretch) for stretch in found.stretches]
        finding.changes, finding.effect = list(found.changes), found.effect

    def _refine(self, found: SearchResult) -> tuple[StageEdge, StageEdge]:
        """Narrow both edges to nightlies or commits if that was asked for. Record them, and return them."""
        finding, (repro, stages, stage) = self.finding, self.reading
        introduced, fixed = among_releases = both_edges(stage, found.stretch)
        if not found.metric_search:
            refiner = Refiner(self._request, repro.settings, stages, finding.package, found.is_flaky)
            introduced, fixed = refiner.refine(introduced), refiner.refine(fixed)
        if (introduced, fixed) != among_releases:
            finding.releases = edge_labels(*among_releases)
        for key, build in edge_keys(introduced, fixed).items():
            setattr(finding, key, build.label if build else None)
            if build and build.commit:
                finding.commits[key] = build.commit
        finding.untested = [build.label for build in introduced.untested + fixed.untested]
        return introduced, fixed

    def _record_ports(self, found: SearchResult, introduced: StageEdge, fixed: StageEdge) -> None:
        """Record the edges that porting the script may explain, and the releases that add or remove what it uses."""
        finding = self.finding
        finding.doubtful = self._doubtful_edges(found, introduced, fixed)
        for record, stretch in zip(finding.stretches, found.stretches, strict=True):
            edges = both_edges(self.reading.stage, stretch)
            is_main = stretch is found.stretch
            record.doubtful = list(finding.doubtful) if is_main else self._doubtful_edges(found, *edges)
        arrival, removal = absence_beyond(introduced, OLDER), absence_beyond(fixed, NEWER)
        finding.arrives_in = arrival.release if arrival else None
        finding.removed_in = removal.release if removal else None

    def _doubtful_edges(self, found: SearchResult, introduced: StageEdge, fixed: StageEdge) -> list[str]:
        """Return "first_bad", "first_fixed" or both, for the edges that porting the script may explain."""
        is_steady, keys = found.seen_at is not None and not found.is_flaky, []
        for key, edge in (("first_bad", introduced), ("first_fixed", fixed)):
            if check := check_edge(edge, self._request.runner) if is_steady else check_edge_without_runs(edge):
                self._request.note(describe_check(check))
                keys += [key] if check.is_doubtful or check.at_fault else []
        return keys

    def _record_origin(self, found: SearchResult, fixed: StageEdge) -> None:
        """Record where within a framework the bug arises, going by the last bad build."""
        if found.seen_at is None or found.is_flaky:
            return
        request, bad = self._request, fixed.stage.run(fixed.edge.bad)
        if note := describe_other_package(bad, request.profiles):
            request.note(note)
        if not request.options.quick:
            self.finding.compiler_stage = find_compiler_stage(request, bad, fixed.stage.criterion)

    def _record_causes(self, found: SearchResult, introduced: StageEdge, fixed: StageEdge) -> PatchStep:
        """Find and record the cause of each edge, with the suspect functions. Return the step that finds patches."""
        finding = self.finding
        crossed = [] if found.metric_search else self._cross_check(introduced, fixed)
        break_cause = self._find_cause(found, introduced) if introduced.is_closed else None
        fix_cause = self._find_cause(found, fixed) if fixed.is_closed else None
        finding.cause, finding.fix_cause = break_cause if introduced.is_closed else fix_cause, fix_cause
        patch_step = PatchStep(self._request, finding, crossed)
        for edge, cause in ((introduced, break_cause), (fixed, fix_cause)):
            if edge.is_closed:
                patch_step.add_edge(edge, cause)
        return patch_step

    def _find_cause(self, found: SearchResult, edge: StageEdge) -> Cause | None:
        """Find whether the package, a dependency or Python makes the difference across an edge."""
        request, repro, (old, new) = self._request, self.reading.repro, edge.runs()
        if found.metric_search:
            predicate = found.metric_search.predicate(old, new)
        else:
            newer: Verdict = "bad" if edge.is_break else "good"
            predicate = verdict_predicate(repro, request.runner, edge.stage.criterion, newer, found.failure_rate)
        return CauseFinder(request, repro, predicate).cross_check(old, new)

    def _cross_check(self, *edges: StageEdge) -> list[Run]:
        """Run the two builds of each edge in each other's environments, in parallel, for `_find_cause` to reuse."""
        repro = self.reading.repro
        mixer = MixedEnvironments(repro.requirements, self._request.profiles)
        specs = [
            # A trace of the bad build can spare it a repeat.
            replace(repro.spec(cell, may_repair=False), traced=edge.stage.has_slow_runs and cell.builds[0] == edge.bad)
            for edge in edges
            if edge.is_closed
            for cell in mixer.crossed(*edge.runs())
        ]
        return edges[0].stage.run_ahead(specs)


def _prepared(repro: Repro, on_cluster: bool) -> Repro:
    """Check that the settings can be used together, and watch the value that --metric names."""
    settings = repro.settings
    if settings.metric and settings.flaky:
        raise InputError("--metric and --flaky cannot be used together.", "--metric repeats its runs already.")
    if settings.metric and settings.metric not in ("time", "memory"):
        return repro.with_settings(watch=[*settings.watch, settings.metric])
    if settings.metric == "time" and on_cluster:
        raise InputError("Times from different nodes cannot be compared.", "Leave out --cluster.")
    return repro.seeded_if_watched()
