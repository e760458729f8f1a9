"""Bisects a watched value, finding every place in the range where it changes."""

from functools import partial
from typing import NamedTuple

from firstbad.analysis.choose_bug import differing_from
from firstbad.analysis.no_answer import NoAnswer
from firstbad.analysis.stage import Stage
from firstbad.commands.bisect.find_bug import not_reproduced
from firstbad.commands.bisect.finding import Change
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.values import require_values
from firstbad.model.outcome import Outcome
from firstbad.model.records import Difference
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.search import edges
from firstbad.search.edges import NEWER, OLDER, Edge, History, Stretch, Verdicts

_SHOWN = 20


class ValueStep(NamedTuple):
    """Two builds with different values, between which no build gave a value."""

    old: int
    new: int


class WatchedSearch:
    def __init__(self, request: Request, repro: Repro, stage: Stage) -> None:
        self._request = request
        self._stage = stage
        self._names = repro.settings.watch
        self._comparer = request.comparers(repro)()

    def search(self, bad: int | None) -> tuple[Stretch, list[Change]]:
        """Return the stretch of bad builds, and every change of the watched values.

        The bad value is that of the build `bad` if it is given, and else the first that differs from the oldest
        build's.
        """
        stage = self._stage
        if bad is not None:
            stage.run(bad)
        first = self._baseline()

        def until_it_varies(history: History, verdicts: Verdicts) -> int | None:
            varies = any(self._differences(first, index) for index in self._passing())
            return None if varies else edges.explore(history, verdicts)

        stage.run_search(until_it_varies)
        steps = self._steps(first)
        if noise := self._comparer.describe_noise():
            self._request.note(f"Ignored, as it differs between two runs of one build: {', '.join(noise[:_SHOWN])}.")
        if not steps:
            raise NoAnswer(
                f"{', '.join(self._names)} is the same, within tolerance, "
                f"on all {len(self._passing())} builds that could be compared.",
                "Tighten --rtol and --atol, or widen --range.",
            )
        changes = [self._change(step) for step in steps]
        return self._stretch(steps, bad), changes

    def _passing(self) -> list[int]:
        return [index for index, run in self._stage.tested().items() if run.passed]

    def _outcome(self, index: int) -> Outcome:
        return self._stage.by_build[index].first.outcome

    def _differences(self, old: int, new: int) -> list[Difference]:
        return self._comparer.value_differences(self._outcome(old), self._outcome(new))

    def _learn_noise(self, index: int) -> None:
        """Run a build again, and ignore from now on whatever differs between its two runs."""
        self._comparer.learn_noise(self._outcome(index), self._stage.by_build[index].repeat().outcome)

    def _baseline(self) -> int:
        """Return the oldest build that passes, after running it twice to learn which values vary by themselves."""
        stage = self._stage
        stage.run(0)
        newest = stage.run(stage.newest)
        stage.run_search(
            lambda history, verdicts: None if "good" in verdicts.values() else edges.explore(history, verdicts)
        )
        if not self._passing():
            if not newest.outcome.ran:
                raise not_reproduced(stage)
            raise NoAnswer(f"No build passes, so no value can be compared: {newest.outcome}")
        # A failing build gives None and not False, since builds before it may still pass.
        first = stage.boundary_from(self._passing()[0], OLDER, lambda run: run.passed or None).last
        require_values(self._names, [self._outcome(index) for index in self._passing()])
        self._learn_noise(first)
        return first

    def _steps(self, start: int) -> list[ValueStep]:
        """Find every place after the build `start` where the watched values change."""
        steps: list[ValueStep] = []
        while True:
            found = self._stage.boundary_from(start, NEWER, partial(self._has_same_values, start))
            if found.beyond is None:
                return steps
            noise_before = len(self._comparer.noisy_values)
            if not self._request.options.quick:  # a later build may be noisy where the baseline was not
                self._learn_noise(found.beyond)
            if len(self._comparer.noisy_values) == noise_before:
                steps.append(ValueStep(found.last, found.beyond))
                start = found.beyond

    def _has_same_values(self, index: int, run: Run) -> bool | None:
        """Whether `run` has the same watched values as the build at `index`, or None if it did not pass."""
        return not self._comparer.value_differences(self._outcome(index), run.outcome) if run.passed else None

    def _change(self, step: ValueStep) -> Change:
        old, new = (self._stage.builds[index].label for index in step)
        return Change(before=old, after=new, differences=self._differences(*step)[:_SHOWN])

    def _stretch(self, steps: list[ValueStep], bad: int | None) -> Stretch:
        """Choose which change of value is the break and which is the fix, and judge runs accordingly."""
        leading = [step for step in steps if bad is not None and step.new <= bad]
        if bad is not None and not leading:  # it has the oldest value, so what is sought is its fix
            self._take_as_good(steps[0].new)
            return Stretch(Edge(self._passing()[0], None), Edge(bad=steps[0].old, good=steps[0].new))
        introduced = leading[-1] if leading else steps[0]
        self._take_as_good(introduced.old)
        good = self._stage.indexes_with("good")
        back = next((step for step in steps if step.old >= introduced.new and step.new in good), None)
        fixed = Edge(bad=back.old, good=back.new) if back else Edge(self._passing()[-1], None)
        return Stretch(Edge(bad=introduced.new, good=introduced.old), fixed)

    def _take_as_good(self, index: int) -> None:
        """From now on, call a run bad if its watched values differ from this build's."""
        bug = differing_from(self._outcome(index), self._comparer.value_differences)
        self._stage.judge_by(BugCriterion(bug, "changed value"))
