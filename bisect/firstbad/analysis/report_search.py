"""Looks for the bug that a report describes: finds a build that shows it, and the script that does."""

from collections.abc import Sequence
from typing import NamedTuple

from firstbad.analysis.no_answer import not_as_described
from firstbad.analysis.scope import Scope, likely_builds
from firstbad.analysis.stage import Stage, Stages
from firstbad.builds.finder import Finder
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.symptoms import ReportedBug, WrongOutputBug
from firstbad.model.build import Build
from firstbad.model.errors import InputError
from firstbad.model.records import Verdict
from firstbad.model.repro import Repro
from firstbad.search import edges

_MOST_BUILDS = 24  # for a report that gives no version and no day
# Further runs in search of a flaky bug: on the report's own build, and on each of the others.
_FLAKY_TRIES, _FLAKY_TRIES_NEARBY = 24, 6


class ReadingStage(NamedTuple):
    """One script made from a report, with the builds on which it is tested."""

    repro: Repro
    stages: Stages
    stage: Stage


class ReportSearch:
    def __init__(self, request: Request, repros: Sequence[Repro], scope: Scope) -> None:
        self._readings = [_plan_reading(repro, Stages(request, repro), scope.title, scope.builds) for repro in repros]
        self._run_log = request.runner.log
        self.chosen = self._readings[0]

    def find(self, likely: Sequence[int]) -> int:
        """Return the index of a build that shows the bug, trying `likely` if given. Raises NoAnswer if there is none.

        Afterwards `chosen` is the reading that shows it, and its stage judges runs by that bug.
        """
        try:
            seen_at = self._find_among(likely) if likely else self._find_anywhere()
        finally:
            scripts = {reading.repro.script for reading in self._readings}
            self._run_log.mark_as_readings(scripts - {self.chosen.repro.script})
        if seen_at is None:
            raise not_as_described(
                self.chosen.stage.tested(), likely[0] if likely else None, self.chosen.repro.settings
            )
        return seen_at

    def _find_among(self, likely: Sequence[int]) -> int | None:
        """Return the first of these builds that shows the bug. If the bug may be flaky, try each several times."""
        tries = list(likely)
        if self.chosen.repro.settings.may_be_flaky:
            tries += tries[:1] * _FLAKY_TRIES + tries[1:] * _FLAKY_TRIES_NEARBY
        return next((index for index in tries if self._shows_on(index)), None)

    def _find_anywhere(self) -> int | None:
        """Return a build that shows the bug, working back from the newest, or None once the budget is spent."""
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
        return self._find_among([index for index, run in reversed(stage.tested().items()) if run.passed])

    def _shows_on(self, index: int) -> bool:
        """Whether any reading shows the bug on this build. If so, choose the one that shows most of its symptoms."""
        best: tuple[int, ReadingStage, BugCriterion] | None = None
        for reading in self._readings:
            build_runs, described = reading.stage.by_build[index], ReportedBug.from_settings(reading.repro.settings)
            may_differ = reading.repro.settings.may_be_flaky and build_runs.runs and build_runs.first.passed
            run = build_runs.repeat() if may_differ else reading.stage.run(index)
            if bug := described.find_in(run.outcome):
                shown = len(bug.statements) if isinstance(bug, WrongOutputBug) else len(described.symptoms)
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


def _plan_reading(repro: Repro, stages: Stages, title: str, builds: Sequence[Build]) -> ReadingStage:
    """Plan the builds on which to test one script, without running any."""
    stage = stages.make(title, stages.plan(builds), BugCriterion())
    if repro.settings.is_from_report:
        stage.criterion, stage.searches_outwards = BugCriterion.from_settings(repro.settings), True
    return ReadingStage(repro, stages, stage)


def find_reported_bug(request: Request, report_search: ReportSearch, scope: Scope, finder: Finder) -> int:
    """Return the index of a build that shows the report's bug. Raises NoAnswer if there is none."""
    likely = _builds_to_try(request, report_search.chosen.repro, scope, finder)
    seen_at = report_search.find(likely)
    if likely and seen_at != likely[0]:
        reported, seen = scope.builds[likely[0]], scope.builds[seen_at]
        request.note(f"The report points to {reported}, but the bug was first seen on {seen.label}.")
    return seen_at


def _builds_to_try(request: Request, repro: Repro, scope: Scope, finder: Finder) -> list[int]:
    """Return the indexes of the builds that the report or --bad points to, the likeliest first."""
    settings = repro.settings
    stated, filed = settings.bad or settings.reported, settings.filed
    if scope.bad is not None:
        nearby = [] if request.loader.given.bad else likely_builds(scope.builds, stated, filed)
        return list(dict.fromkeys([scope.bad, *nearby]))
    if stated and stated.startswith("commit:") and finder.has_repository:
        try:
            made = finder.find(stated).created_at
            filed = made.date() if made else filed
        except InputError:
            request.note(f"The repository does not have the report's {stated}.")
    if not stated and scope.reported is not None:  # from a pin in the script, or from the report's date
        stated = scope.builds[scope.reported].label
    return likely_builds(scope.builds, stated, filed)
