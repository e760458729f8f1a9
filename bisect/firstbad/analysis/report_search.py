"""Looks for the bug that a report describes: finds a build that shows it, and the script that does."""

from collections.abc import Sequence
from typing import NamedTuple

from firstbad.analysis.no_answer import describe_behaviour, no_build_would_get_further, not_as_described
from firstbad.analysis.scope import Scope, likely_builds
from firstbad.analysis.stage import Stage, Stages
from firstbad.analysis.supplied_scripts import ScriptRefused, check_code
from firstbad.builds.finder import Finder
from firstbad.engine.request import Request
from firstbad.judging.agreement import DisagreementBug
from firstbad.judging.complaints import Match, ReportedBug
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.supplied import objection_to_run
from firstbad.judging.symptoms import WrongOutputBug
from firstbad.model.build import Build
from firstbad.model.errors import InputError
from firstbad.model.records import SuppliedScript, Verdict
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.search import edges

_MOST_BUILDS = 24  # for a report that gives no version and no day
_MOST_RIVALS = 3  # errors and outputs of one report among which the newest build chooses
# Further runs in search of a flaky bug: on the report's own build, and on each of the others.
_FLAKY_TRIES, _FLAKY_TRIES_NEARBY = 24, 6
_FLAKY_READINGS = 2  # only the likeliest scripts are repeated


class ReadingStage(NamedTuple):
    """One script made from a report, with the builds on which it is tested."""

    repro: Repro
    stages: Stages
    stage: Stage


class _Candidate(NamedTuple):
    """Something that one reading did on one build, and that the report complains of."""

    seen_at: int
    reading: ReadingStage
    match: Match
    run: Run

    @property
    def criterion(self) -> BugCriterion:
        match = self.match
        return BugCriterion(match.bug, "described", self.run, quote=match.quote, is_doubtful=not match.is_certain)

    @property
    def is_partial(self) -> bool:
        """Whether the run printed only some of what the report shows, so that another run may show more."""
        return isinstance(self.match.bug, WrongOutputBug) and not self.match.bug.is_whole


class ReportSearch:
    def __init__(self, request: Request, repros: Sequence[Repro], scope: Scope) -> None:
        self._readings = [_plan_reading(repro, Stages(request, repro), scope.title, scope.builds) for repro in repros]
        self._run_log = request.runner.log
        self._is_ruled_out = False  # the reported release speaks against what another could only suggest
        self.chosen = self._readings[0]
        self.match: Match | None = None

    def find(self, likely: Sequence[int], may_guess: bool) -> int:
        """Return the index of a build that shows the bug, trying `likely` if given. Raises NoAnswer if there is none.

        Afterwards `chosen` is the reading that shows it, and its stage judges runs by that bug. With `may_guess`, a
        report that shows no symptom is judged by all that its script prints.
        """
        check_code(self.chosen.repro)
        if self.chosen.repro.script.supplied:
            # What was mended before the report's release is another bug.
            likely, may_guess = [index for index in likely if index >= likely[0]], False
        try:
            found = self._find_among(likely) if likely else self._find_anywhere()
            found = found or (self._guess(likely) if may_guess and likely else None)
            if found:
                _check_supplied_run(found)
                self.match = found.match
                self.chosen, criterion = found.reading, found.criterion
                self.chosen.stage.judge_by(criterion)
                self.chosen.stage.by_build[found.seen_at].put_bad_first(criterion)
        finally:
            scripts = {reading.repro.script for reading in self._readings}
            self._run_log.mark_as_readings(scripts - {self.chosen.repro.script})
        if not found:
            raise not_as_described(
                self.chosen.stage.tested(), likely[0] if likely else None, self.chosen.repro.settings
            )
        return found.seen_at

    def _find_among(self, likely: Sequence[int]) -> _Candidate | None:
        """Return the first of these builds that shows the bug. If the bug may be flaky, try each several times."""
        tries, partial = list(likely), None
        if self.chosen.repro.settings.may_be_flaky:
            tries += tries[:1] * _FLAKY_TRIES + tries[1:] * _FLAKY_TRIES_NEARBY
        for number, index in enumerate(tries, 1):
            found = self._find_on(index)
            if found and not found.is_partial:
                return found
            partial = partial or found
            if (partial and number >= len(likely)) or self._is_pointless():
                break
        return partial

    def _is_pointless(self) -> bool:
        """Whether every reading fails on something that no other build would mend, such as a missing file."""
        return all(no_build_would_get_further(each.stage.tested().values()) for each in self._readings)

    def _find_anywhere(self) -> _Candidate | None:
        """Return a build that shows the bug, working back from the newest, or None once the budget is spent."""
        stage, partial = self.chosen.stage, None
        while len(tested := stage.tested()) < (self.chosen.repro.settings.budget or _MOST_BUILDS):
            ran: dict[int, Verdict] = {index: "good" if each.passed else "unknown" for index, each in tested.items()}
            index = edges.explore_backwards(stage.plain_history, ran)
            if index is None or self._is_pointless():
                break
            found = self._find_on(index)
            if found and not found.is_partial:
                return found
            partial = partial or found
        if partial or not self.chosen.repro.settings.may_be_flaky:
            return partial
        return self._find_among([index for index, run in reversed(stage.tested().items()) if run.passed])

    def _find_on(self, index: int) -> _Candidate | None:
        """Run the readings on one build until one does what the report complains of, and return the best."""
        found: list[_Candidate] = []
        is_a_repeat = bool(self._readings[0].stage.by_build[index].runs)
        for reading in self._readings[: _FLAKY_READINGS if is_a_repeat else None]:
            settings, build_runs = reading.repro.settings, reading.stage.by_build[index]
            described = ReportedBug.from_settings(settings)
            may_differ = settings.may_be_flaky and build_runs.runs and build_runs.first.passed
            run = build_runs.repeat() if may_differ else reading.stage.run(index)
            matches = described.matches(run.outcome)
            is_reported = run.build.label == settings.reported
            if not matches and is_reported:
                self._is_ruled_out |= described.is_met_in(run.outcome) or (run.passed and described.may_want_its_error)
            if self._is_ruled_out:
                may_be_the_remedy = described.may_want_its_error and not is_reported
                matches = [each for each in matches if not (each.is_an_absence or may_be_the_remedy)]
            own = [_Candidate(index, reading, each, run) for each in matches]
            found += [each for each in own if each.is_partial or not _is_known(each, found)]
            is_enough = len(found) >= _MOST_RIVALS or not described.has_rivals
            if is_enough and any(each.match.is_firm and not each.is_partial for each in found):
                break
            if not run.outcome.ran and len({each.repro.requirements for each in self._readings}) == 1:
                break
        return _best(found) if found else None

    def _guess(self, likely: Sequence[int]) -> _Candidate | None:
        """Follow every steady output of one reading, if the report shows no symptom.

        It is the one that runs on the most builds, and of those the one that prints the most.
        """
        tested = self.chosen.stage.tested()
        index = next((each for each in likely if each in tested and tested[each].outcome.ran), likely[0])
        printing = [each for each in self._readings if _printed_count(each, index)] or self._readings
        reading = max(printing, key=lambda each: (_count_passes(each), _printed_count(each, index)))
        described, build_runs = ReportedBug.from_settings(reading.repro.settings), reading.stage.by_build[index]
        if described.shows_a_symptom or not _printed_count(reading, index):
            return None
        match = described.guess(build_runs.first.outcome, build_runs.repeat().outcome)
        return _Candidate(index, reading, match, build_runs.first) if match else None


def _check_supplied_run(found: _Candidate) -> None:
    """Raise ScriptRefused if a supplied script does by itself what the report describes."""
    repro, run = found.reading.repro, found.run
    if repro.script.supplied and (
        why := objection_to_run(repro.script, found.match, run.outcome, repro.settings.symptoms)
    ):
        raise ScriptRefused(why, f"On {run.build}, the script {describe_behaviour(run)}")


def _count_passes(reading: ReadingStage) -> int:
    return sum(run.passed for run in reading.stage.tested().values())


def _printed_count(reading: ReadingStage, index: int) -> int:
    build_runs = reading.stage.by_build[index]
    return len(build_runs.first.outcome.printed) if build_runs.runs and build_runs.first.passed else 0


def _is_known(candidate: _Candidate, found: Sequence[_Candidate]) -> bool:
    """Whether another reading has already shown the same thing."""
    kind, quote = type(candidate.match.bug), candidate.match.quote
    return any(type(each.match.bug) is kind and each.match.quote == quote and not each.is_partial for each in found)


def _best(found: list[_Candidate]) -> _Candidate:
    """Choose among the things that a report may complain of. Controls never change, so the newest build tells."""
    outputs = [each for each in found if isinstance(each.match.bug, WrongOutputBug)]
    fullest = max(outputs, key=lambda each: (each.match.is_firm, not each.is_partial, each.match.size), default=None)
    rivals = [each for each in found if each is fullest or each not in outputs]
    if any(each.match.is_firm for each in rivals):
        rivals = [each for each in rivals if each.match.is_firm or isinstance(each.match.bug, DisagreementBug)]
    if len(rivals) == 1:
        return rivals[0]
    newest = [each.reading.stage.run(each.reading.stage.newest) for each in rivals]
    mended = [each for each, run in zip(rivals, newest, strict=True) if each.criterion.is_right(run)]
    # If only some of the quoted output shows, its numbers depend on the machine.
    pairs = [each for each in rivals if isinstance(each.match.bug, DisagreementBug)]
    agreed = [each for each in pairs if each.match.is_certain or (fullest and fullest.is_partial)]
    changed = [each for each, run in zip(rivals, newest, strict=True) if each.criterion.verdict(run) == "good"]
    firm = [each for each in rivals if each.match.is_firm]
    if chosen := next(iter([each for each in mended if each is fullest] + mended + agreed + changed), None):
        return chosen
    chosen = (firm or rivals)[-1]  # a reporter leads up to the bug
    return chosen._replace(match=chosen.match._replace(is_certain=chosen.match.is_certain and len(firm) == 1))


def _plan_reading(repro: Repro, stages: Stages, title: str, builds: Sequence[Build]) -> ReadingStage:
    """Plan the builds on which to test one script, without running any."""
    stage = stages.make(title, stages.plan(builds), BugCriterion())
    if repro.settings.is_from_report:
        stage.criterion, stage.searches_outwards = BugCriterion.from_settings(repro.settings), True
    return ReadingStage(repro, stages, stage)


def find_reported_bug(
    request: Request, report_search: ReportSearch, scope: Scope, finder: Finder, may_guess: bool = True
) -> int:
    """Return the index of a build that shows the report's bug. Raises NoAnswer if there is none."""
    likely = _builds_to_try(request, report_search.chosen.repro, scope, finder)
    seen_at = report_search.find(likely, may_guess)
    if (match := report_search.match) and (supplied := report_search.chosen.repro.script.supplied):
        is_quoted = match.is_firm and match.quote
        request.supplied = SuppliedScript(source=supplied.source, match="quoted" if is_quoted else "related")
        request.note(request.supplied.describe())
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
