"""Bisects a number that is never the same twice: time, memory, or a watched value such as reward."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from firstbad.inquiry.line import Line
from firstbad.inquiry.no_answer import EndsAreAlike, NoAnswer, NoNumber
from firstbad.inquiry.question import Question
from firstbad.inquiry.referees import Referee, Ruling
from firstbad.inquiry.remarks import PartialShift, Remarks
from firstbad.inquiry.tester import Tester
from firstbad.judging.values import require_values
from firstbad.model.cell import Cell
from firstbad.model.digest import digest
from firstbad.model.experiment import Trial
from firstbad.model.findings import Effect, Purpose, Verdict
from firstbad.model.options import Settings
from firstbad.model.outcome import Outcome
from firstbad.search.edges import Edge, Window
from firstbad.search.shift import Shift, find_shift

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
        if math.isnan(value) and math.isnan(self.bad):
            return "bad"
        if math.isnan(value):
            return "good" if math.isnan(self.good) else "unknown"
        return "bad" if abs(value - self.bad) < abs(value - self.good) else "good"


class Meter:
    def __init__(self, line: Line, metric: str, settings: Settings, remark: Remarks) -> None:
        self._line = line
        self._metric = metric
        self._settings = settings
        self._remark = remark
        self._series = digest([build.label for build in line.builds])
        self._change = 0.0  # across the edge

    def search(self) -> tuple[Window, Effect | None]:
        line = self._line
        shift = self._find(len(line), self._measure)
        if shift.before is None or shift.after is None or not shift.typical:
            raise self._no_shift(shift)
        if shift.kind == "partial":
            self._remark(PartialShift(shift.share or 0))
        before, after = shift.typical
        self._change = after - before
        if self._metric in UNITS and after < before:  # it got quicker or smaller, which is a fix
            threshold = Threshold(self._metric, good=after, bad=before)
            window = Window(Edge(min(line.tested()), None), Edge(bad=shift.before, good=shift.after))
        else:
            threshold = Threshold(self._metric, good=before, bad=after)
            window = Window(Edge(bad=shift.after, good=shift.before), Edge(max(line.tested()), None))
        line.judge_by(Question(threshold, "shifted metric"))
        return window, self._effect(shift)

    def referee(self, tester: Tester, old: Trial, new: Trial) -> Referee:
        """Tells whether a cell behaves like `new`, by measuring it against `old`."""

        def rule_on(cell: Cell, purpose: Purpose) -> Ruling:
            trial = tester.test(replace(old.experiment, cell=cell, may_repair=False), purpose=purpose)
            if not trial.passed:
                return Ruling(None, trial)
            if trial in (old, new):
                return Ruling(trial is new, trial)
            return Ruling(self._shifts_as_much(tester, (old, trial)), trial)

        return rule_on

    def _shifts_as_much(self, tester: Tester, pair: tuple[Trial, Trial]) -> bool | None:
        series = digest(self._series, pair[1].ran_in.id)

        def measure(side: int) -> float | None:
            return reading(tester.again(pair[side], "measure", timed=series).outcome, self._metric)

        shift = self._find(2, measure)
        if shift.kind == "none":
            return False
        if shift.before is None or not shift.typical:
            return None
        before, after = shift.typical
        return abs(after - before - self._change) < abs(self._change) / 2

    def _find(self, size: int, measure: Callable[[int], float | None]) -> Shift:
        confidence, budget = self._settings.confidence, self._settings.budget or _BUDGET
        return find_shift(size, measure, ratio=self._metric in UNITS, confidence=confidence, budget=budget)

    def _measure(self, index: int) -> float | None:
        # The first run of a build fills caches, so it is no measurement.
        if reading(self._line.test(index).outcome, self._metric) is None:
            return None
        return reading(self._line.specimens[index].again("measure", timed=self._series).outcome, self._metric)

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
        passed = [trial.outcome for trial in self._line.tested().values() if trial.passed]
        if passed and self._metric not in UNITS:
            require_values([self._metric], passed)
        if shift.kind != "none" or not shift.ends:
            return NoAnswer(NoNumber())
        old, new = (self._line.builds[index] for index in shift.ends)
        return NoAnswer(EndsAreAlike(old, new, shift.typical))
