"""Picks the search that suits the bug, and finds its two edges among the releases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from firstbad.analysis.build_runs import is_flaky
from firstbad.analysis.choose_bug import BugChooser
from firstbad.analysis.no_answer import NoAnswer
from firstbad.analysis.port_checks import last_with_same_port
from firstbad.analysis.scope import Scope
from firstbad.analysis.stage import Stage
from firstbad.commands.bisect import reported
from firstbad.commands.bisect.find_bug import BugFinder, check_good, find_bug_on_bad
from firstbad.commands.bisect.finding import Change, Effect
from firstbad.commands.bisect.flaky import FlakySearch
from firstbad.commands.bisect.setup_checks import blame_setup_if_likely, check_setup, may_have_missed_a_pass
from firstbad.commands.bisect.watched import WatchedSearch
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.repro import Repro
from firstbad.search import edges
from firstbad.search.edges import Stretch
from firstbad.search.sampling import (
    all_stretches,
    last_of_untested_series,
    middle_of_untested_row,
    next_sample,
    usual_bisection,
)

if TYPE_CHECKING:
    from firstbad.commands.bisect.metric import MetricSearch

_SAMPLES = 12  # runs inside the stretches, beyond those that find their edges
_QUICK_SAMPLES = 3
_SAMPLES_IN_A_ROUND = 6  # the same on every machine, so that the finding is too
_ENOUGH_FOR_A_REPORT = 12  # builds, after which only a series that has had no run is sampled
_NEWEST_TO_TRY = 3  # how many of the newest builds are tried, to find one that can be judged


@dataclass(frozen=True)
class SearchResult:
    """What a search found: the edges, and the details that its kind of search gives."""

    stretch: Stretch
    confidence: float = 1.0
    seen_at: int | None = None  # the build on which a failure, or a wrong output, was first seen
    failure_rate: float | None = None
    credible_span: Sequence[int] = ()
    changes: Sequence[Change] = ()
    effect: Effect | None = None
    metric_search: "MetricSearch | None" = None
    others: Sequence[Stretch] = ()  # further stretches of the same bug

    @property
    def stretches(self) -> list[Stretch]:
        """Every stretch of bad builds, oldest first."""
        return sorted([self.stretch, *self.others], key=lambda stretch: stretch.introduced.bad)

    @property
    def is_flaky(self) -> bool:
        return self.failure_rate is not None


class Bisection:
    def __init__(self, request: Request, repro: Repro, stage: Stage, scope: Scope) -> None:
        self.seen_at: int | None = None  # where a steady bug was seen, once it has been
        self._request = request
        self._repro = repro
        self._stage = stage
        self._scope = scope
        self._settings = repro.settings
        self._options = request.options
        self._note = request.note

    def search(self) -> SearchResult:
        """Choose the bug, and find where it starts and ends. Raises NoAnswer if that fails."""
        try:
            found = self._search()
        except NoAnswer as no_answer:
            raise blame_setup_if_likely(no_answer, self._stage) from None
        if self.seen_at is not None and not self._options.quick and may_have_missed_a_pass(self._stage):
            found = self.sample_inside(found)
        if found.seen_at is not None:
            check_setup(self._stage)
        return found

    def _search(self) -> SearchResult:
        """Search by a metric, for a flaky bug, by a watched value or by plain bisection, as the settings ask."""
        settings, stage = self._settings, self._stage
        if settings.metric:
            return self._by_metric(settings.metric)
        stage.judge_by(BugCriterion.from_settings(settings))
        if settings.flaky:
            return self.search_as_flaky(self._find_bug())
        check_good(stage, self._scope)
        if settings.watch and not stage.criterion.is_bug_known:
            stretch, changes = WatchedSearch(self._request, self._repro, stage).search(self._scope.bad)
            return SearchResult(stretch, changes=changes)
        stage.may_run_ahead, stage.keeps_wrong_guesses = True, not self._options.quick
        seen_at = self.seen_at = self._find_bug()
        stretch = stage.run_search(partial(edges.stretch_around, seen_at=seen_at), usual_bisection)
        if (contrast := stage.criterion.output_change) and stretch.introduced.good is not None:
            # Builds from before the bug print the other output too, so that is the right one.
            stage.judge_by(replace(stage.criterion, output_change=replace(contrast, is_right=True)))
        return SearchResult(stretch, seen_at=seen_at)

    def search_from(self, seen_at: int) -> SearchResult:
        """Find where a report's bug starts and ends, given a build on which it has been seen."""
        stage, settings = self._stage, self._settings
        if settings.may_be_flaky and is_flaky(stage.criterion, stage.by_build[seen_at], settings):
            found = self.search_as_flaky(seen_at)
        else:
            self.seen_at = seen_at
            check_good(stage, self._scope)
            stage.may_run_ahead = True
            found = SearchResult(reported.stretch_around(stage, seen_at, settings), seen_at=seen_at)
        profile = self._request.profiles.get(stage.builds[seen_at].package)
        reported.check_is_a_bug(stage, seen_at, found.stretch, settings, profile)
        return found

    def sample_inside(self, found: SearchResult) -> SearchResult:
        """Test the newest builds and some between the edges.

        A pass there splits the bad builds into several stretches.
        """
        stage, seen_at = self._stage, found.seen_at
        assert seen_at is not None
        search = partial(all_stretches, seen_at=seen_at)
        newest = range(stage.newest, seen_at, -1)[: 1 if stage.searches_outwards else _NEWEST_TO_TRY]
        for index in newest:  # the bug may have come back after its fix
            if stage.criterion.verdict(stage.run(index)) != "unknown":
                break
        stretches: list[Stretch] = stage.run_search(search)
        first, last = stretches[0].introduced.bad, stretches[0].fixed.bad
        is_ported_midway = stage.run(first).spec.script.text != stage.run(last).spec.script.text
        if is_ported_midway or stretches[0].fixed.good is None:
            for start in (first, seen_at):  # a port may bring back the error of a bug that was fixed before it
                last_with_same_port(stage, start)
            stretches = stage.run_search(search)
        left = _QUICK_SAMPLES if self._options.quick else _SAMPLES
        while samples := self._next_samples(stretches, min(left, _SAMPLES_IN_A_ROUND)):
            stage.run_all(samples)
            left = max(left - len(samples), 0)
            stretches = stage.run_search(search)
        return replace(found, stretch=stretches[0], others=stretches[1:])

    def _next_samples(self, stretches: list[Stretch], most: int) -> list[int]:
        """Choose up to `most` untested builds between bad ones. Each is assumed bad, so that all can run at once."""
        stage, samples = self._stage, list[int]()
        series, assumed = [build.series for build in stage.builds], stage.verdicts()
        if passes := [one for one in stage.passes_made_ahead() if any(one in each.span() for each in stretches)]:
            return passes  # these cost nothing more, and the answer so far is wrong without them
        middle = middle_of_untested_row(assumed, stretches)
        in_a_long_row = [middle] if most and middle is not None else []
        if self._options.quick:
            return in_a_long_row
        ends = last_of_untested_series(series, assumed, stretches)
        if stage.has_slow_runs and len(ends) <= most and all(map(self._has_both_ends, stretches)):
            return ends or in_a_long_row
        while len(samples) < most and (sample := next_sample(series, assumed, stretches)) is not None:
            is_enough = stage.searches_outwards and len(assumed) >= _ENOUGH_FOR_A_REPORT
            if is_enough and series[sample] in (series[index] for index in assumed):
                break
            assumed[sample] = "bad"
            samples.append(sample)
        return samples

    def _has_both_ends(self, stretch: Stretch) -> bool:
        """Whether no pass can be hiding among builds beyond the stretch that could not be judged."""
        starts = stretch.introduced.good is not None or stretch.introduced.bad == 0
        return starts and (stretch.fixed.good is not None or stretch.fixed.bad == self._stage.newest)

    def search_as_flaky(self, seen_at: int) -> SearchResult:
        """Find both edges with the statistical search for flaky bugs."""
        self.seen_at = None
        introduced, fixed = FlakySearch(self._stage, self._settings).both_edges(seen_at)
        confidence = round(introduced.probability * fixed.probability, 4)
        if confidence < self._settings.confidence:
            self._note("The budget of runs ran out, so the answer is a range of builds. Raise --budget to go on.")
        has_only_a_fix = introduced.edge.good is None and fixed.edge.good is not None
        main = fixed if has_only_a_fix else introduced
        return SearchResult(Stretch(introduced.edge, fixed.edge), confidence, seen_at, main.failure_rate, main.span)

    def note_runs_beyond_edges(self, found: SearchResult) -> None:
        """Add notes if the bug also shows outside its edges, or if the good builds may only have a backported fix."""
        builds, introduced = self._stage.builds, found.stretch.introduced
        spans = [stretch.span() for stretch in found.stretches]
        if outside := [index for index in self._stage.indexes_with("bad") if not any(index in span for span in spans)]:
            labels = ", ".join(builds[index].label for index in outside)
            self._note(f"The same bug also shows in {labels}; pass one as --bad to see where it starts and ends there.")
        broke = builds[introduced.bad].created_at
        if introduced.good is None or broke is None:
            return
        if all(build.created_at and build.created_at > broke for build in builds[: introduced.good + 1]):
            good, bad = builds[introduced.good].label, builds[introduced.bad].label
            self._note(
                f"{good} and all before it in range were uploaded after {bad}, "
                "so they may pass only by a backported fix. Widen --range to see."
            )

    def _by_metric(self, metric: str) -> SearchResult:
        from firstbad.commands.bisect.metric import MetricSearch  # it brings NumPy

        metric_search = MetricSearch(self._request, self._settings, self._stage, metric)
        stretch, effect = metric_search.search()
        return SearchResult(stretch, self._settings.confidence, effect=effect, metric_search=metric_search)

    def _find_bug(self) -> int:
        """Choose the bug to search for, and return the index of a build that shows it."""
        stage, scope, settings = self._stage, self._scope, self._settings
        if scope.bad is not None:
            return find_bug_on_bad(stage, scope, BugChooser(self._request, self._repro), settings.flaky)
        if settings.flaky:
            return FlakySearch(stage, settings).find_bug(stage.newest if scope.reported is None else scope.reported)
        if scope.reported is not None and self._options.hints:
            stage.run(scope.reported)
        return BugFinder(self._request, self._repro, stage).find()
