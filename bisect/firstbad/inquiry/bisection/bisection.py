"""Picks the search that suits the bug, and finds its two edges on the first line of builds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from firstbad.inquiry.bisection import reported
from firstbad.inquiry.bisection.flaky import FlakySearch
from firstbad.inquiry.bisection.ported import last_in_same_form
from firstbad.inquiry.bisection.setup import check_setup, explained, may_have_missed_a_pass
from firstbad.inquiry.bisection.sighting import Sighting, check_good, sight_on_bad
from firstbad.inquiry.bisection.watched import WatchedSearch
from firstbad.inquiry.choosing import Chooser, Comparers
from firstbad.inquiry.confirmation import is_flaky
from firstbad.inquiry.line import Line
from firstbad.inquiry.no_answer import NoAnswer
from firstbad.inquiry.question import Question
from firstbad.inquiry.remarks import BudgetRanOut, MayBeBackports, Remarks, ShowsElsewhere
from firstbad.inquiry.scope import Scope
from firstbad.model.findings import Change, Effect
from firstbad.model.options import Effort, Settings
from firstbad.search import edges, stretches
from firstbad.search.edges import Window

if TYPE_CHECKING:
    from firstbad.inquiry.bisection.metric import Meter

_SAMPLES = 12  # runs inside the stretches, beyond those that find their edges
_QUICK_SAMPLES = 3
_LONG_HOLE = 7  # builds in a row with no run; --quick samples nothing shorter
_SAMPLES_IN_A_ROUND = 6  # the same on every machine, so that the finding is too
_ENOUGH_FOR_A_REPORT = 12  # builds, after which only a series that has had no run is sampled
_NEWEST = 3  # builds to try for one that can be judged


@dataclass(frozen=True)
class Found:
    """The edges, and whatever more the kind of search tells."""

    window: Window
    confidence: float = 1.0
    anchor: int | None = None  # the build on which a failure, or a wrong output, was first seen
    failure_rate: float | None = None
    credible_span: Sequence[int] = ()
    changes: Sequence[Change] = ()
    effect: Effect | None = None
    meter: "Meter | None" = None
    others: Sequence[Window] = ()  # further stretches of the same bug

    @property
    def windows(self) -> list[Window]:
        """Oldest first."""
        return sorted([self.window, *self.others], key=lambda window: window.came.bad)

    @property
    def is_flaky(self) -> bool:
        return self.failure_rate is not None


class Bisection:
    def __init__(
        self,
        line: Line,
        scope: Scope,
        settings: Settings,
        effort: Effort,
        chooser: Chooser,
        comparers: Comparers,
        remark: Remarks,
    ) -> None:
        self.anchor: int | None = None  # where a steady bug was seen, once it has been
        self._line = line
        self._scope = scope
        self._settings = settings
        self._effort = effort
        self._chooser = chooser
        self._comparers = comparers
        self._remark = remark

    def search(self) -> Found:
        """Raises NoAnswer where there are no edges."""
        try:
            found = self._search()
        except NoAnswer as nothing:
            raise NoAnswer(explained(nothing.dead_end, self._line)) from None
        if self.anchor is not None and not self._effort.quick and may_have_missed_a_pass(self._line):
            found = self.look_inside(found)
        if found.anchor is not None:
            check_setup(self._line)
        return found

    def _search(self) -> Found:
        settings, line = self._settings, self._line
        if settings.metric:
            return self._by_metric(settings.metric)
        line.judge_by(Question.stated(settings))
        if settings.flaky:
            return self.as_flaky(self._sight_flaky())
        check_good(line, self._scope)
        if settings.watch and line.question.is_open:
            return self._by_value()
        line.may_guess = not self._effort.quick  # a wrong guess is often of use later, as a sample
        anchor = self.anchor = self._sight_steady()
        window = line.follow(lambda history, verdicts: edges.window(history, verdicts, anchor))
        if (contrast := line.question.contrast) and window.came.good is not None:
            # Builds from before the bug print the other output too, so that is the right one.
            line.judge_by(replace(line.question, contrast=replace(contrast, is_right=True)))
        return Found(window, anchor=anchor)

    def search_from(self, anchor: int) -> Found:
        """For a report, whose bug the line judges by already."""
        line, settings = self._line, self._settings
        if settings.may_be_flaky and is_flaky(line.question, line.specimens[anchor], settings):
            found = self.as_flaky(anchor)
        else:
            self.anchor = anchor
            check_good(line, self._scope)
            found = Found(reported.window_around(line, anchor), anchor=anchor)
        reported.check_borne_out(line, anchor, found.window, settings)
        return found

    def look_inside(self, found: Found) -> Found:
        """Sample what is called bad. A pass there splits the stretch, and each part gets its edges."""
        line, anchor = self._line, found.anchor
        assert anchor is not None
        search = partial(stretches.stretches, anchor=anchor)
        newest = range(line.newest, anchor, -1)[: 1 if line.gallops else _NEWEST]
        for index in newest:  # "fixed" is of little use if the bug is back
            if line.question.verdict(line.test(index)) != "unknown":
                break
        windows: list[Window] = line.follow(search)
        if windows[0].went.good is None:
            last_in_same_form(line, anchor)
            windows = line.follow(search)
        left = _QUICK_SAMPLES if self._effort.quick else _SAMPLES
        while samples := self._next_samples(windows, min(left, _SAMPLES_IN_A_ROUND)):
            line.test_all(samples)
            left -= len(samples)
            windows = line.follow(search)
        return replace(found, window=windows[0], others=windows[1:])

    def _next_samples(self, windows: list[Window], most: int) -> list[int]:
        """Each is chosen as if those before it had been bad, so that they can run at once."""
        line, samples = self._line, list[int]()
        if self._effort.quick:
            sample = stretches.middle_of_long_hole(line.verdicts(), windows, _LONG_HOLE)
            return [sample] if most and sample is not None else []
        series, supposed = [build.series for build in line.builds], line.verdicts()
        while len(samples) < most and (sample := stretches.next_sample(series, supposed, windows)) is not None:
            is_enough = line.gallops and len(supposed) >= _ENOUGH_FOR_A_REPORT
            if is_enough and series[sample] in (series[index] for index in supposed):
                break
            supposed[sample] = "bad"
            samples.append(sample)
        return samples

    def as_flaky(self, anchor: int) -> Found:
        self.anchor = None
        came, went = FlakySearch(self._line, self._settings).both_edges(anchor)
        confidence = round(came.probability * went.probability, 4)
        if confidence < self._settings.confidence:
            self._remark(BudgetRanOut())
        has_only_a_fix = came.edge.good is None and went.edge.good is not None
        main = went if has_only_a_fix else came
        return Found(Window(came.edge, went.edge), confidence, anchor, main.failure_rate, main.span)

    def remark_on_surroundings(self, found: Found) -> None:
        """What the runs of a steady bug show beyond its edges."""
        builds, came = self._line.builds, found.window.came
        spans = [window.span() for window in found.windows]
        if outside := [index for index in self._line.having("bad") if not any(index in span for span in spans)]:
            self._remark(ShowsElsewhere([builds[index] for index in outside]))
        broke = builds[came.bad].made
        if came.good is None or broke is None:
            return
        if all(build.made and build.made > broke for build in builds[: came.good + 1]):
            self._remark(MayBeBackports(builds[came.good], builds[came.bad]))

    def _by_metric(self, metric: str) -> Found:
        from firstbad.inquiry.bisection.metric import Meter  # it brings NumPy

        meter = Meter(self._line, metric, self._settings, self._remark)
        window, effect = meter.search()
        return Found(window, self._settings.confidence, effect=effect, meter=meter)

    def _by_value(self) -> Found:
        search = WatchedSearch(self._line, self._settings.watch, self._comparers(), self._effort.quick, self._remark)
        window, changes = search.search(self._scope.bad)
        return Found(window, changes=changes)

    def _sight_steady(self) -> int:
        line, scope = self._line, self._scope
        if scope.bad is not None:
            return sight_on_bad(line, scope, self._chooser, is_flaky=False)
        if scope.reported is not None and self._effort.hints:
            line.test(scope.reported)
        return Sighting(line, self._settings, self._effort.quick, self._chooser, self._comparers, self._remark).find()

    def _sight_flaky(self) -> int:
        line, scope = self._line, self._scope
        if scope.bad is not None:
            return sight_on_bad(line, scope, self._chooser, is_flaky=True)
        return FlakySearch(line, self._settings).sight(line.newest if scope.reported is None else scope.reported)
