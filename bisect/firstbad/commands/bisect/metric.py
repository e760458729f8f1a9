"""Bisects a number that is never the same twice: time, memory, or a watched value such as reward."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from firstbad.analysis.blame import Predicate, SideResult
from firstbad.analysis.no_answer import NoAnswer
from firstbad.analysis.stage import Stage
from firstbad.commands.bisect.finding import Effect
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.values import require_values
from firstbad.model.cell import Cell
from firstbad.model.options import Settings
from firstbad.model.outcome import Outcome
from firstbad.model.record import digest
from firstbad.model.records import Purpose, Verdict
from firstbad.model.run import Run
from firstbad.search.edges import Edge, Stretch
from firstbad.search.shift import Shift, find_shift

UNITS = {"time": "s", "memory": "MB"}
_BUDGET = 200


def metric_value(outcome: Outcome, metric: str) -> float | None:
    """Return a run's time in seconds, peak memory in MB or watched number. None if it failed or has no such number."""
    if outcome.status != "pass":
        return None
    if metric in UNITS:
        return outcome.seconds if metric == "time" else outcome.peak_memory / 2**20
    return outcome.values[metric].number if metric in outcome.values else None


@dataclass(frozen=True)
class Threshold:
    """Calls a run good or bad by which value its number is nearer to. This is for display, and decides no edge."""

    metric: str
    good: float
    bad: float

    def verdict(self, outcome: Outcome) -> Verdict:
        value = metric_value(outcome, self.metric)
        if value is None:
            return "unknown"
        if math.isnan(value) and math.isnan(self.bad):
            return "bad"
        if math.isnan(value):
            return "good" if math.isnan(self.good) else "unknown"
        return "bad" if abs(value - self.bad) < abs(value - self.good) else "good"


class MetricSearch:
    """Finds the two builds between which a metric shifts."""

    def __init__(self, request: Request, settings: Settings, stage: Stage, metric: str) -> None:
        self._request = request
        self._settings = settings
        self._stage = stage
        self._metric = metric
        self._series = digest([build.label for build in stage.builds])
        self._change = 0.0  # across the edge

    def search(self) -> tuple[Stretch, Effect | None]:
        """Return the builds that are worse on the metric, and the size of the shift.

        Raises NoAnswer if there is none.
        """
        stage = self._stage
        shift = self._find_shift(len(stage), self._measure)
        if shift.before is None or shift.after is None or not shift.typical:
            raise self._no_shift(shift)
        if shift.kind == "partial":
            self._request.note(
                f"This edge explains only {shift.share or 0:.0%} of the change between the ends; the rest is gradual "
                "or lies at other edges. Narrow --range to find them."
            )
        before, after = shift.typical
        self._change = after - before
        if self._metric in UNITS and after < before:  # it got quicker or smaller, which is a fix
            threshold = Threshold(self._metric, good=after, bad=before)
            stretch = Stretch(Edge(min(stage.tested()), None), Edge(bad=shift.before, good=shift.after))
        else:
            threshold = Threshold(self._metric, good=before, bad=after)
            stretch = Stretch(Edge(bad=shift.after, good=shift.before), Edge(max(stage.tested()), None))
        stage.judge_by(BugCriterion(threshold, "shifted metric"))
        return stretch, self._effect_record(shift)

    def predicate(self, old: Run, new: Run) -> Predicate:
        """Make a predicate that says whether a cell behaves like `new`, by measuring it against `old`."""

        def which_side(cell: Cell, purpose: Purpose) -> SideResult:
            run = self._request.runner.run(replace(old.spec, cell=cell, may_repair=False), purpose=purpose)
            if not run.passed:
                return SideResult(None, run)
            if run in (old, new):
                return SideResult(run is new, run)
            return SideResult(self._shifts_as_much((old, run)), run)

        return which_side

    def _shifts_as_much(self, pair: tuple[Run, Run]) -> bool | None:
        """Whether the metric differs between two runs' environments about as much as it does across the edge."""
        series = digest(self._series, pair[1].resolved_lock.id)

        def measure(side: int) -> float | None:
            return metric_value(self._request.runner.repeat(pair[side], "measure", timed=series).outcome, self._metric)

        shift = self._find_shift(2, measure)
        if shift.kind == "none":
            return False
        if shift.before is None or not shift.typical:
            return None
        before, after = shift.typical
        return abs(after - before - self._change) < abs(self._change) / 2

    def _find_shift(self, size: int, measure: Callable[[int], float | None]) -> Shift:
        confidence, budget = self._settings.confidence, self._settings.budget or _BUDGET
        return find_shift(size, measure, ratio=self._metric in UNITS, confidence=confidence, budget=budget)

    def _measure(self, index: int) -> float | None:
        # The first run of a build fills caches, so it is no measurement.
        if metric_value(self._stage.run(index).outcome, self._metric) is None:
            return None
        return metric_value(self._stage.by_build[index].repeat("measure", timed=self._series).outcome, self._metric)

    def _effect_record(self, shift: Shift) -> Effect | None:
        if shift.effect is None or not shift.interval or not shift.typical:
            return None
        return Effect(
            metric=self._metric,
            unit=UNITS.get(self._metric, ""),
            before=shift.typical[0],
            after=shift.typical[1],
            scale="ratio" if self._metric in UNITS else "difference",
            size=shift.effect,
            low=shift.interval[0],
            high=shift.interval[1],
            p_value=shift.p_value,
        )

    def _no_shift(self, shift: Shift) -> NoAnswer:
        """Make the error that says why no shift of the metric was found."""
        passed = [run.outcome for run in self._stage.tested().values() if run.passed]
        if passed and self._metric not in UNITS:
            require_values([self._metric], passed)
        if shift.kind != "none" or not shift.ends:
            return NoAnswer(
                f"No two builds gave a number for {self._metric}.",
                "The script must pass, and a watched metric must be a single number.",
            )
        old, new = (self._stage.builds[index] for index in shift.ends)
        figures = f" ({shift.typical[0]:.3g} and {shift.typical[1]:.3g})" if shift.typical else ""
        return NoAnswer(f"{old} and {new} do not differ in {self._metric}{figures}.", "Try a wider --range.")
