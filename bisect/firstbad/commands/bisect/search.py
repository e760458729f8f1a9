"""Picks the search that suits the bug, and finds its two edges on the first line of builds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from firstbad.analysis.build_runs import is_flaky
from firstbad.analysis.choose_bug import BugChooser
from firstbad.analysis.no_answer import (
    NoAnswer,
)
from firstbad.analysis.port_checks import last_in_same_form
from firstbad.analysis.scope import Scope
from firstbad.analysis.stage import Stage
from firstbad.commands.bisect import reported
from firstbad.commands.bisect.find_bug import BugFinder, check_good, sight_on_bad
from firstbad.commands.bisect.finding import Change, Effect
from firstbad.commands.bisect.flaky import FlakySearch
from firstbad.commands.bisect.setup_checks import check_setup, explained, may_have_missed_a_pass
from firstbad.commands.bisect.watched import WatchedSearch
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.repro import Repro
from firstbad.search import edges
from firstbad.search.edges import Stretch
from firstbad.search.sampling import all_stretches, middle_of_long_hole, next_sample

if TYPE_CHECKING:
    from firstbad.commands.bisect.metric import Meter

_SAMPLES = 12  # runs inside the stretches, beyond those that find their edges
_QUICK_SAMPLES = 3
_LONG_HOLE = 7  # builds in a row with no run; --quick samples nothing shorter
_SAMPLES_IN_A_ROUND = 6  # the same on every machine, so that the finding is too
_ENOUGH_FOR_A_REPORT = 12  # builds, after which only a series that has had no run is sampled
_NEWEST = 3  # builds to try for one that can be judged


@dataclass(frozen=True)
class Found:
    """The edges, and whatever more the kind of search tells."""

    stretch: Stretch
    confidence: float = 1.0
    anchor: int | None = None  # the build on which a failure, or a wrong output, was first seen
    failure_rate: float | None = None
    credible_span: Sequence[int] = ()
    changes: Sequence[Change] = ()
    effect: Effect | None = None
    meter: "Meter | None" = None
    others: Sequence[Stretch] = ()  # further stretches of the same bug

    @property
    def stretches(self) -> list[Stretch]:
        """Oldest first."""
        return sorted([self.stretch, *self.others], key=lambda stretch: stretch.introduced.bad)

    @property
    def is_flaky(self) -> bool:
        return self.failure_rate is not None


class Bisection:
    def __init__(self, request: Request, repro: Repro, stage: Stage, scope: Scope) -> None:
        self.anchor: int | None = None  # where a steady bug was seen, once it has been
        self._request = request
        self._repro = repro
        self._stage = stage
        self._scope = scope
        self._settings = repro.settings
        self._options = request.options
        self._note = request.note

    def search(self) -> Found:
        """Raises NoAnswer where there are no edges."""
        try:
            found = self._search()
        except NoAnswer as nothing:
            raise explained(nothing, self._stage) from None
        if self.anchor is not None and not self._options.quick and may_have_missed_a_pass(self._stage):
            found = self.look_inside(found)
        if found.anchor is not None:
            check_setup(self._stage)
        return found

    def _search(self) -> Found:
        settings, stage = self._settings, self._stage
        if settings.metric:
            return self._by_metric(settings.metric)
        stage.judge_by(BugCriterion.stated(settings))
        if settings.flaky:
            return self.as_flaky(self._sight_flaky())
        check_good(stage, self._scope)
        if settings.watch and stage.criterion.is_open:
            return self._by_value()
        stage.may_guess = not self._options.quick  # a wrong guess is often of use later, as a sample
        anchor = self.anchor = self._sight_steady()
        stretch = stage.follow(lambda history, verdicts: edges.stretch_around(history, verdicts, anchor))
        if (contrast := stage.criterion.contrast) and stretch.introduced.good is not None:
            # Builds from before the bug print the other output too, so that is the right one.
            stage.judge_by(replace(stage.criterion, contrast=replace(contrast, is_right=True)))
        return Found(stretch, anchor=anchor)

    def search_from(self, anchor: int) -> Found:
        """For a report, whose bug the line judges by already."""
        stage, settings = self._stage, self._settings
        if settings.may_be_flaky and is_flaky(stage.criterion, stage.by_build[anchor], settings):
            found = self.as_flaky(anchor)
        else:
            self.anchor = anchor
            check_good(stage, self._scope)
            found = Found(reported.stretch_around(stage, anchor), anchor=anchor)
        reported.check_borne_out(stage, anchor, found.stretch, settings)
        return found

    def look_inside(self, found: Found) -> Found:
        """Sample what is called bad. A pass there splits the stretch, and each part gets its edges."""
        stage, anchor = self._stage, found.anchor
        assert anchor is not None
        search = partial(all_stretches, anchor=anchor)
        newest = range(stage.newest, anchor, -1)[: 1 if stage.gallops else _NEWEST]
        for index in newest:  # "fixed" is of little use if the bug is back
            if stage.criterion.verdict(stage.run(index)) != "unknown":
                break
        stretches: list[Stretch] = stage.follow(search)
        if stretches[0].fixed.good is None:
            last_in_same_form(stage, anchor)
            stretches = stage.follow(search)
        left = _QUICK_SAMPLES if self._options.quick else _SAMPLES
        while samples := self._next_samples(stretches, min(left, _SAMPLES_IN_A_ROUND)):
            stage.run_all(samples)
            left -= len(samples)
            stretches = stage.follow(search)
        return replace(found, stretch=stretches[0], others=stretches[1:])

    def _next_samples(self, stretches: list[Stretch], most: int) -> list[int]:
        """Each is chosen as if those before it had been bad, so that they can run at once."""
        stage, samples = self._stage, list[int]()
        if self._options.quick:
            sample = middle_of_long_hole(stage.verdicts(), stretches, _LONG_HOLE)
            return [sample] if most and sample is not None else []
        series, supposed = [build.series for build in stage.builds], stage.verdicts()
        while len(samples) < most and (sample := next_sample(series, supposed, stretches)) is not None:
            is_enough = stage.gallops and len(supposed) >= _ENOUGH_FOR_A_REPORT
            if is_enough and series[sample] in (series[index] for index in supposed):
                break
            supposed[sample] = "bad"
            samples.append(sample)
        return samples

    def as_flaky(self, anchor: int) -> Found:
        self.anchor = None
        introduced, fixed = FlakySearch(self._stage, self._settings).both_edges(anchor)
        confidence = round(introduced.probability * fixed.probability, 4)
        if confidence < self._settings.confidence:
            self._note("The budget ran out first, so the answer is the credible span. Raise --budget to go on.")
        has_only_a_fix = introduced.edge.good is None and fixed.edge.good is not None
        main = fixed if has_only_a_fix else introduced
        return Found(Stretch(introduced.edge, fixed.edge), confidence, anchor, main.failure_rate, main.span)

    def remark_on_surroundings(self, found: Found) -> None:
        """What the runs of a steady bug show beyond its edges."""
        builds, introduced = self._stage.builds, found.stretch.introduced
        spans = [stretch.span() for stretch in found.stretches]
        if outside := [index for index in self._stage.having("bad") if not any(index in span for span in spans)]:
            labels = ", ".join(builds[index].label for index in outside)
            self._note(f"The same bug also shows in {labels}; pass one as --bad for its edges.")
        broke = builds[introduced.bad].made
        if introduced.good is None or broke is None:
            return
        if all(build.made and build.made > broke for build in builds[: introduced.good + 1]):
            good, bad = builds[introduced.good].label, builds[introduced.bad].label
            self._note(
                f"{good} and all before it in range were uploaded after {bad}, "
                "so they may pass only by a backported fix. Widen --range to see."
            )

    def _by_metric(self, metric: str) -> Found:
        from firstbad.commands.bisect.metric import Meter  # it brings NumPy

        meter = Meter(self._stage, metric, self._settings, self._note)
        stretch, effect = meter.search()
        return Found(stretch, self._settings.confidence, effect=effect, meter=meter)

    def _by_value(self) -> Found:
        search = WatchedSearch(
            self._stage, self._settings.watch, self._request.comparers(self._repro)(), self._options.quick, self._note
        )
        stretch, changes = search.search(self._scope.bad)
        return Found(stretch, changes=changes)

    def _sight_steady(self) -> int:
        stage, scope = self._stage, self._scope
        if scope.bad is not None:
            return sight_on_bad(stage, scope, BugChooser(self._request, self._repro), is_flaky=False)
        if scope.reported is not None and self._options.hints:
            stage.run(scope.reported)
        return BugFinder(self._request, self._repro, stage).find()

    def _sight_flaky(self) -> int:
        stage, scope = self._stage, self._scope
        if scope.bad is not None:
            return sight_on_bad(stage, scope, BugChooser(self._request, self._repro), is_flaky=True)
        return FlakySearch(stage, self._settings).sight(stage.newest if scope.reported is None else scope.reported)
