"""Starts from a report: the builds on which to look for its bug, and the reading under which it shows."""

from collections.abc import Sequence
from typing import NamedTuple

from firstbad.analysis.no_answer import not_as_described
from firstbad.analysis.scope import Scope, places_of
from firstbad.analysis.stage import Stage, Stages
from firstbad.builds.finder import Finder
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.symptoms import Described, Followed
from firstbad.model.build import Build
from firstbad.model.errors import InputError
from firstbad.model.records import Verdict
from firstbad.model.repro import Repro
from firstbad.search import edges

_MOST_BUILDS = 24  # for a report that gives no version and no day
# Further runs in search of a flaky bug: on the report's own build, and on each of the others.
_FLAKY_TRIES, _FLAKY_TRIES_NEARBY = 24, 6


class ReadingStage(NamedTuple):
    repro: Repro
    stages: Stages
    stage: Stage


class ReportSearch:
    def __init__(self, request: Request, repros: Sequence[Repro], scope: Scope) -> None:
        self._readings = [_reading(repro, Stages(request, repro), scope.title, scope.builds) for repro in repros]
        self._run_log = request.runner.log
        self.chosen = self._readings[0]

    def find(self, places: Sequence[int]) -> int:
        """The build that shows the bug. `chosen` is then the reading, and its line judges by that bug."""
        try:
            anchor = self._at(places) if places else self._anywhere()
        finally:
            scripts = {reading.repro.script for reading in self._readings}
            self._run_log.set_aside_readings(scripts - {self.chosen.repro.script})
        if anchor is None:
            raise not_as_described(
                self.chosen.stage.tested(), places[0] if places else None, self.chosen.repro.settings
            )
        return anchor

    def _at(self, places: Sequence[int]) -> int | None:
        tries = list(places)
        if self.chosen.repro.settings.may_be_flaky:
            tries += tries[:1] * _FLAKY_TRIES + tries[1:] * _FLAKY_TRIES_NEARBY
        return next((index for index in tries if self._shows_on(index)), None)

    def _anywhere(self) -> int | None:
        stage = self.chosen.stage
        while len(tested := stage.tested()) < (self.chosen.repro.settings.budget or _MOST_BUILDS):
            ran: dict[int, Verdict] = {index: "good" if each.passed else "unknown" for index, each in tested.items()}
            index = edges.explore_backwards(stage.plain_history, ran)
            if index is None:
                break
            if self._shows_on(index):
                return index
        if not self.chosen.repro.settings.may_be_flaky:
            return None
        return self._at([index for index, run in reversed(stage.tested().items()) if run.passed])

    def _shows_on(self, index: int) -> bool:
        """Where a report quotes several outputs, the reading that prints most of them is the truest."""
        best: tuple[int, ReadingStage, BugCriterion] | None = None
        for reading in self._readings:
            on_build, described = reading.stage.by_build[index], Described.of(reading.repro.settings)
            may_differ = reading.repro.settings.may_be_flaky and on_build.runs and on_build.first.passed
            run = on_build.repeat() if may_differ else reading.stage.run(index)
            if bug := described.as_seen_in(run.outcome):
                shown = len(bug.traces) if isinstance(bug, Followed) else len(described.symptoms)
                if not best or shown > best[0]:
                    best = shown, reading, BugCriterion(bug, "described", run)
                if shown >= len(described.symptoms):
                    break
            if not run.outcome.ran and len({each.repro.requirements for each in self._readings}) == 1:
                break
        if best:
            _, self.chosen, criterion = best
            self.chosen.stage.judge_by(criterion)
            self.chosen.stage.by_build[index].put_bad_first(criterion)
        return best is not None


def _reading(repro: Repro, stages: Stages, title: str, builds: Sequence[Build]) -> ReadingStage:
    stage = stages.make(title, stages.plan(builds), BugCriterion())
    if repro.settings.is_from_report:
        stage.criterion, stage.gallops = BugCriterion.stated(repro.settings), True
    return ReadingStage(repro, stages, stage)


def sight(request: Request, sighting: ReportSearch, scope: Scope, finder: Finder) -> int:
    """The place of a build that shows the bug. Raises NoAnswer where there is none."""
    places = _places(request, sighting.chosen.repro, scope, finder)
    anchor = sighting.find(places)
    if places and anchor != places[0]:
        reported, seen = scope.builds[places[0]], scope.builds[anchor]
        request.note(f"The report points to {reported}, but the bug was first seen on {seen.label}.")
    return anchor


def _places(request: Request, repro: Repro, scope: Scope, finder: Finder) -> list[int]:
    settings = repro.settings
    stated, filed = settings.bad or settings.reported, settings.filed
    if scope.bad is not None:
        nearby = [] if request.loader.given.bad else places_of(scope.builds, stated, filed)
        return list(dict.fromkeys([scope.bad, *nearby]))
    if stated and stated.startswith("commit:") and finder.has_repository:
        try:
            made = finder.find(stated).made
            filed = made.date() if made else filed
        except InputError:
            request.note(f"The repository does not have the report's {stated}.")
    if not stated and scope.reported is not None:  # the script pins it, or there is only the day
        stated = scope.builds[scope.reported].label
    return places_of(scope.builds, stated, filed)
