"""Bisects a watched value: every place in the range where it changes."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from firstbad.inquiry.bisection.sighting import not_reproduced
from firstbad.inquiry.choosing import differing_from
from firstbad.inquiry.line import Line
from firstbad.inquiry.no_answer import NoAnswer, NoBuildPasses, ValueIsSteady
from firstbad.inquiry.question import Question
from firstbad.inquiry.remarks import Remarks, SetAside
from firstbad.judging.outputs import Comparer
from firstbad.judging.values import require_values
from firstbad.model.experiment import Trial
from firstbad.model.findings import Change, Difference
from firstbad.model.outcome import Outcome
from firstbad.search import edges
from firstbad.search.edges import NEWER, OLDER, Edge, History, Verdicts, Window

_SHOWN = 20


class ValueStep(NamedTuple):
    """Two builds with different values, and none between them that has one."""

    old: int
    new: int


class WatchedSearch:
    def __init__(self, line: Line, names: Sequence[str], comparer: Comparer, quick: bool, remark: Remarks) -> None:
        self._line = line
        self._names = names
        self._comparer = comparer
        self._quick = quick
        self._remark = remark

    def search(self, bad: int | None) -> tuple[Window, list[Change]]:
        """The window is that of the value on `bad` if it is given, else of the first departure from the oldest."""
        line = self._line
        if bad is not None:
            line.test(bad)
        first = self._baseline()

        def until_it_varies(history: History, verdicts: Verdicts) -> int | None:
            varies = any(self._differences(first, index) for index in self._passing())
            return None if varies else edges.explore(history, verdicts)

        line.follow(until_it_varies)
        steps = self._steps(first)
        if noise := self._comparer.set_aside():
            self._remark(SetAside(noise[:_SHOWN]))
        if not steps:
            raise NoAnswer(ValueIsSteady(len(self._passing())))
        changes = [self._change(step) for step in steps]
        return self._window(steps, bad), changes

    def _passing(self) -> list[int]:
        return [index for index, trial in self._line.tested().items() if trial.passed]

    def _outcome(self, index: int) -> Outcome:
        return self._line.specimens[index].first.outcome

    def _differences(self, old: int, new: int) -> list[Difference]:
        return self._comparer.watched(self._outcome(old), self._outcome(new))

    def _learn_noise(self, index: int) -> None:
        self._comparer.learn(self._outcome(index), self._line.specimens[index].again().outcome)

    def _baseline(self) -> int:
        """The oldest build that passes, run twice to learn what varies by itself."""
        line = self._line
        line.test(0)
        newest = line.test(line.newest)
        line.follow(lambda history, verdicts: None if "good" in verdicts.values() else edges.explore(history, verdicts))
        if not self._passing():
            raise NoAnswer(NoBuildPasses(newest)) if newest.outcome.ran else not_reproduced(line)
        # A build that fails says nothing about those before it, so the answer is never False.
        first = line.boundary_from(self._passing()[0], OLDER, lambda trial: trial.passed or None).last
        require_values(self._names, [self._outcome(index) for index in self._passing()])
        self._learn_noise(first)
        return first

    def _steps(self, start: int) -> list[ValueStep]:
        steps: list[ValueStep] = []
        while True:
            found = self._line.boundary_from(start, NEWER, partial(self._has_value_of, start))
            if found.beyond is None:
                return steps
            noise_before = len(self._comparer.noisy_values)
            if not self._quick:  # a later build may be noisy where the baseline was not
                self._learn_noise(found.beyond)
            if len(self._comparer.noisy_values) == noise_before:
                steps.append(ValueStep(found.last, found.beyond))
                start = found.beyond

    def _has_value_of(self, index: int, trial: Trial) -> bool | None:
        return not self._comparer.watched(self._outcome(index), trial.outcome) if trial.passed else None

    def _change(self, step: ValueStep) -> Change:
        old, new = (self._line.builds[index].label for index in step)
        return Change(before=old, after=new, differences=self._differences(*step)[:_SHOWN])

    def _window(self, steps: list[ValueStep], bad: int | None) -> Window:
        leading = [step for step in steps if bad is not None and step.new <= bad]
        if bad is not None and not leading:  # it has the oldest value, so what is sought is its fix
            self._take_as_good(steps[0].new)
            return Window(Edge(self._passing()[0], None), Edge(bad=steps[0].old, good=steps[0].new))
        came = leading[-1] if leading else steps[0]
        self._take_as_good(came.old)
        good = self._line.having("good")
        back = next((step for step in steps if step.old >= came.new and step.new in good), None)
        went = Edge(bad=back.old, good=back.new) if back else Edge(self._passing()[-1], None)
        return Window(Edge(bad=came.new, good=came.old), went)

    def _take_as_good(self, index: int) -> None:
        self._line.judge_by(Question(differing_from(self._outcome(index), self._comparer.watched), "changed value"))
