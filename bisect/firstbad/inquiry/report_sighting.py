"""Looks for a report's bug where the report stands, under each of its readings."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from firstbad.inquiry.ledger import Ledger
from firstbad.inquiry.line import Line, Lines
from firstbad.inquiry.no_answer import NoAnswer, NotAsDescribed
from firstbad.inquiry.question import Question
from firstbad.judging.symptoms import Described, Followed
from firstbad.model.build import Build
from firstbad.model.findings import Verdict
from firstbad.model.repro import Repro
from firstbad.search import edges

_MOST_BUILDS = 24  # for a report that gives no version and no day
# Further runs in search of a flaky bug: on the report's own build, and on each of the others.
_FLAKY_TRIES, _FLAKY_TRIES_NEARBY = 24, 6


class Reading(NamedTuple):
    repro: Repro
    lines: Lines
    line: Line


class ReportSighting:
    def __init__(
        self,
        repros: Sequence[Repro],
        title: str,
        builds: Sequence[Build],
        lines_of: Callable[[Repro], Lines],
        ledger: Ledger,
    ) -> None:
        self._readings = [_reading(repro, lines_of(repro), title, builds) for repro in repros]
        self._ledger = ledger
        self.chosen = self._readings[0]

    def find(self, places: Sequence[int]) -> int:
        """The build that shows the bug. `chosen` is then the reading, and its line judges by that bug."""
        try:
            anchor = self._at(places) if places else self._anywhere()
        finally:
            scripts = {reading.repro.script for reading in self._readings}
            self._ledger.set_aside_readings(scripts - {self.chosen.repro.script})
        if anchor is None:
            raise NoAnswer(NotAsDescribed(self.chosen.line.tested(), places[0] if places else None))
        return anchor

    def _at(self, places: Sequence[int]) -> int | None:
        tries = list(places)
        if self.chosen.repro.settings.may_be_flaky:
            tries += tries[:1] * _FLAKY_TRIES + tries[1:] * _FLAKY_TRIES_NEARBY
        return next((index for index in tries if self._shows_on(index)), None)

    def _anywhere(self) -> int | None:
        line = self.chosen.line
        while len(tested := line.tested()) < (self.chosen.repro.settings.budget or _MOST_BUILDS):
            ran: dict[int, Verdict] = {index: "good" if each.passed else "unknown" for index, each in tested.items()}
            index = edges.explore_backwards(line.plain_history, ran)
            if index is None:
                break
            if self._shows_on(index):
                return index
        if not self.chosen.repro.settings.may_be_flaky:
            return None
        return self._at([index for index, trial in reversed(line.tested().items()) if trial.passed])

    def _shows_on(self, index: int) -> bool:
        """Where a report quotes several outputs, the reading that prints most of them is the truest."""
        best: tuple[int, Reading, Question] | None = None
        for reading in self._readings:
            specimen, described = reading.line.specimens[index], Described.of(reading.repro.settings)
            may_differ = reading.repro.settings.may_be_flaky and specimen.trials and specimen.first.passed
            trial = specimen.again() if may_differ else reading.line.test(index)
            if bug := described.as_seen_in(trial.outcome):
                shown = len(bug.traces) if isinstance(bug, Followed) else len(described.symptoms)
                if not best or shown > best[0]:
                    best = shown, reading, Question(bug, "described", trial)
                if shown >= len(described.symptoms):
                    break
            if not trial.outcome.ran and len({each.repro.requirements for each in self._readings}) == 1:
                break
        if best:
            _, self.chosen, question = best
            self.chosen.line.judge_by(question)
            self.chosen.line.specimens[index].put_bad_first(question)
        return best is not None


def _reading(repro: Repro, lines: Lines, title: str, builds: Sequence[Build]) -> Reading:
    line = lines.make(title, lines.specimens(builds), Question())
    if repro.settings.is_from_report:
        line.question, line.gallops = Question.stated(repro.settings), True
    return Reading(repro, lines, line)
