"""Bisects a number that is never the same twice: time, memory, or a watched value such as reward."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from firstbad.model.cell import Cell
from firstbad.model.digest import digest
from firstbad.model.findings import Effect, Purpose, Verdict
from firstbad.model.outcome import Outcome
from firstbad.search.edges import Edge, Window
from firstbad.search.shift import Shift, find_shift
from firstbad.workflows.bisection.identify import NoAnswer
from firstbad.workflows.bisection.line import Line
from firstbad.workflows.bisection.watched import require_values
from firstbad.workflows.blame import Referee
from firstbad.workflows.lab import Trial

UNITS = {"time": "s", "memory": "MB"}
_BUDGET = 200


def reading(outcome: Outcome, metric: str) -> float | None:
    if outcome.status != "pass":
        return None
    if metric in UNITS:
        return outcome.seconds if metric == "time" else outcome.peak_memory / 2**20
    return outcome.values[metric].number if metric in outcome.values else None


@dataclass(frozen=True)
class Threshold:
    """Labels single runs for the report, by the side that they are nearer to. The edge does not rest on it."""

    metric: str
    good: float
    bad: float

    def verdict(self, outcome: Outcome) -> Verdict:
        value = reading(outcome, self.metric)
        if value is None:
            return "unknown"
        if math.isnan(value):
            return "bad" if math.isnan(self.bad) else "good" if math.isnan(self.good) else "unknown"
        return "bad" if abs(value - self.bad) < abs(value - self.good) else "good"


class Meter:
    def __init__(self, line: Line, metric: str) -> None:
        self._line = line
        self._metric = metric
        self._series = digest([build.label for build in line.builds])
        self._change = 0.0  # across the edge

    def search(self) -> tuple[Window, Effect | None]:
        line, metric = self._line, self._metric
        shift = self._find(len(line), self._measure)
        if shift.before is None or shift.after is None or not shift.typical:
            raise self._no_shift(shift)
        if shift.kind == "partial":
            line.session.note(
                f"This edge explains only {shift.share or 0:.0%} of the change between the ends; the rest is gradual "
                "or lies at other edges. Narrow --range to find them."
            )
        before, after = shift.typical
        self._change = after - before
        improves = metric in UNITS and after < before
        line.judge_by(Threshold(metric, *((after, before) if improves else (before, after))))
        if improves:
            return Window(Edge(min(line.samples), None), Edge(shift.before, shift.after)), self._effect(shift)
        return Window(Edge(shift.after, shift.before), Edge(max(line.samples), None)), self._effect(shift)

    def referee(self, old: Trial, new: Trial) -> Referee:
        """Tells whether a cell behaves like `new`, by measuring it against `old`."""
        lab = self._line.session.lab

        def like_new(cell: Cell, purpose: Purpose) -> tuple[bool | None, Trial]:
            trial = lab.test(old.repro, cell, purpose=purpose, repair=False)
            if trial in (old, new) or trial.outcome.status != "pass":
                return (trial is new if trial.outcome.status == "pass" else None), trial
            series = digest(self._series, trial.lock and trial.lock.id)
            found = self._find(
                2,
                lambda i: reading(lab.again((old, trial)[i], "measure", timed=series).outcome, self._metric),
            )
            if found.before is None or not found.typical:
                return (False if found.kind == "none" else None), trial
            return abs(found.typical[1] - found.typical[0] - self._change) < abs(self._change) / 2, trial

        return like_new

    def _find(self, size: int, measure: Callable[[int], float | None]) -> Shift:
        options = self._line.repro.options
        budget = options.budget or _BUDGET
        return find_shift(size, measure, ratio=self._metric in UNITS, confidence=options.confidence, budget=budget)

    def _measure(self, index: int) -> float | None:
        # The first run of a build fills caches, so it is no measurement.
        if reading(self._line[index].outcome, self._metric) is None:
            return None
        return reading(self._line.again(index, "measure", timed=self._series).outcome, self._metric)

    def _effect(self, shift: Shift) -> Effect | None:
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
        line = self._line
        passed = [line[index].outcome for index in line.samples if line[index].outcome.status == "pass"]
        if passed and self._metric not in UNITS:
            require_values([self._metric], passed)
        if shift.kind != "none" or not shift.ends:
            return NoAnswer(
                f"No two builds gave a number for {self._metric}.",
                "The script must pass, and a watched metric must be a single number.",
            )
        ends = " and ".join(str(line.builds[index]) for index in shift.ends)
        figures = " ({:.3g} and {:.3g})".format(*shift.typical) if shift.typical else ""
        return NoAnswer(f"The ends, {ends}, do not differ in {self._metric}{figures}.", "Try another --range.")
