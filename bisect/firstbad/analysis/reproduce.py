"""Reproduces a bug on one build, for the commands that start from there."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from firstbad.analysis.blame import CauseFinder, verdict_predicate
from firstbad.analysis.build_runs import BuildRuns
from firstbad.analysis.choose_bug import BugChooser, ComparisonBuilds
from firstbad.analysis.no_answer import NoAnswer, not_as_described, not_on_bad
from firstbad.analysis.report_search import ReportSearch, find_reported_bug
from firstbad.analysis.scope import scope_around, scope_to_search
from firstbad.analysis.stage import Stages
from firstbad.analysis.supplied_scripts import ScriptRefused
from firstbad.builds.finder import Finder
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.build import Build
from firstbad.model.days import today
from firstbad.model.records import Cause
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.model.sentences import as_sentence
from firstbad.runner.ahead import LikelyRun


def criterion_from_bad_build(request: Request, repro: Repro, bad: BuildRuns) -> BugCriterion | None:
    """Run the bad build, and choose the bug as a bisection with the same --bad would. None if it shows no bug."""

    def references() -> ComparisonBuilds:
        finder, stages = request.finder(bad.build.package), Stages(request, repro)
        good = finder.find(repro.settings.good) if repro.settings.good else None
        scope = scope_around(repro, finder, good, bad.build)
        python = bad.spec.cell.python
        return scope.references(lambda index: stages.plan([scope.builds[index]], python)[0])

    return BugChooser(request, repro).from_bad_build(bad, references)


def check_for_drift(request: Request, build_runs: BuildRuns, criterion: BugCriterion) -> None:
    """Run a build with the dependencies of another date, and suggest `firstbad drift` if the result changes.

    A build that passes with those of its release day gets today's. One that fails with later ones gets those of its
    release day.
    """
    first, own_day = build_runs.first, build_runs.build.dependency_date
    verdict, day = criterion.verdict(first), first.cell.as_of
    if not day or not own_day:
        return
    if verdict == "good" and day < today() and build_runs.spec.cell.day_may_move:
        other_day = today()
    elif verdict == "bad" and day > own_day and not build_runs.spec.cell.day_may_move:
        other_day = own_day
    else:
        return
    cell = replace(first.cell, label=f"{first.cell.label} as of {other_day}", as_of=other_day)
    other = request.runner.run(replace(first.spec, cell=cell, may_repair=False), criterion, "cross-check")
    if {verdict, criterion.verdict(other)} == {"good", "bad"}:
        good_day, bad_day = sorted([day, other_day])
        request.note(_describe_drift(first.spec.script.title, build_runs.build, good_day, bad_day))


def _describe_drift(script: str, build: Build, good_day: date, bad_day: date) -> str:
    words = ["firstbad", "drift", script, "--good", str(good_day), "--bad", str(bad_day)]
    if build.parsed_version:
        words += ["--with", f"{build.distribution}=={build.parsed_version}"]
    return (
        f"{build} passes with the dependencies of {good_day}, and fails with those of {bad_day}. "
        f"To find the one to blame: {shlex.join(words)}"
    )


def differs_from_reported_versions(repro: Repro, runs: Sequence[Run]) -> bool:
    """Whether some run had another version of a package than the report lists, so that using those may help."""
    listed = dict(each.split("==") for each in repro.settings.reported_with)
    installed = (pair for run in runs if run.lock for pair in run.lock.versions.items())
    return not repro.settings.as_reported and any(listed.get(name, had) != had for name, had in installed)


@contextmanager
def second_try(request: Request) -> Iterator[None]:
    """Wrap a second search. The runs of whichever search is discarded are relabelled as cross-checks.

    The second is discarded if it raises NoAnswer, and else the first. This leaves each build with one verdict.
    """
    run_log, earlier = request.runner.log, request.runner.log.runs
    try:
        yield
    except NoAnswer:
        run_log.mark_as_cross_checks(set(run_log.runs) - set(earlier))
        raise
    run_log.mark_as_cross_checks(earlier)


def deciding_dependency(request: Request, repro: Repro, criterion: BugCriterion, bad: Run) -> Cause | None:
    """Find which of the reporter's versions the bug needs, given a run `bad` that shows it with all of them.

    Return None unless the same build is good without them.
    """
    request.note(
        f"With the dependencies of its own day, {bad.build} does not show the bug. "
        "So the versions that the report lists were used, as with --as-reported."
    )
    predicate = verdict_predicate(repro, request.runner, criterion, newer="bad")
    is_bad, without_them = predicate(replace(bad.cell, forced_pins=()), "cross-check")
    return CauseFinder(request, repro, predicate).narrow(without_them, bad) if is_bad is False else None


def describe_not_reproduced(run: Run) -> str:
    if not run.outcome.ran:
        return as_sentence(f"Not reproduced: {run.build} cannot be tested ({run.outcome.reason})")
    what = "passes" if run.passed else f"fails in another way ({run.outcome})"
    return f"Not reproduced: on {run.build} the script {what}."


class Reproduction(NamedTuple):
    """The result of trying to reproduce a bug on one build."""

    repro: Repro
    bad: BuildRuns
    others: list[BuildRuns]  # other builds that the caller asked for, planned but not yet run
    criterion: BugCriterion | None  # None where `bad` shows no bug
    decided_by: Cause | None = None  # the reporter's version of a dependency, if the bug shows only with it


def reproduce_bug(request: Request, readings: list[Repro], finder: Finder, others: Sequence[Build]) -> Reproduction:
    """Try to reproduce the bug. Raises ScriptRefused if a script that was supplied for it does not show it."""
    found = _reproduce(request, readings, finder, others)
    if found.repro.script.supplied and not found.criterion:
        not_seen = not_as_described({0: found.bad.first}, 0, found.repro.settings)
        raise ScriptRefused(f"it does not show the report's bug. {not_seen.summary}".rstrip("."))
    return found


def _reproduce(request: Request, readings: list[Repro], finder: Finder, others: Sequence[Build]) -> Reproduction:
    """Reproduce the bug with the dependencies of the build's release day, or else with the reporter's versions."""
    start_from = _from_report if readings[0].settings.is_from_report else _from_script
    first = start_from(request, readings, finder, others)
    if first.criterion or not differs_from_reported_versions(first.repro, request.runner.log.runs):
        return first
    with suppress(NoAnswer):
        with second_try(request):
            second = start_from(request, [each.with_reported_versions() for each in readings], finder, others)
            if not second.criterion:
                raise not_on_bad(second.bad.first)
        return second._replace(
            decided_by=deciding_dependency(request, second.repro, second.criterion, second.bad.first)
        )
    return first


def _from_script(request: Request, readings: list[Repro], finder: Finder, others: Sequence[Build]) -> Reproduction:
    """Try to reproduce a plain script's bug on the build that its settings name."""
    repro, stages = readings[0], Stages(request, readings[0])
    bad, *planned = stages.plan([finder.find(repro.settings.bad or repro.settings.reported or ""), *others])
    at_once = request.workers.parallel_limit_for_first_runs(bad.spec)
    run = request.runner.unlogged().run if at_once > 1 else None
    upcoming = [LikelyRun(each.spec, run, is_a_guess=False) for each in planned]
    with request.workers.ahead.during([bad.spec], lambda: upcoming, at_once):
        return Reproduction(repro, bad, planned, criterion_from_bad_build(request, repro, bad))


def _from_report(request: Request, readings: list[Repro], finder: Finder, others: Sequence[Build]) -> Reproduction:
    """Try to reproduce a report's bug on the builds that it points to."""
    scope = scope_to_search(readings[0], finder, request.note)
    report_search = ReportSearch(request, readings, scope)
    try:
        index, is_seen = find_reported_bug(request, report_search, scope, finder, may_guess=False), True
    except NoAnswer as no_answer:
        if isinstance(no_answer, ScriptRefused):
            raise
        tested = report_search.chosen.stage.tested()
        index, is_seen = scope.reported if scope.reported in tested else max(tested), False
    repro, stages, stage = report_search.chosen
    bad = stage.by_build[index]
    planned = stages.plan(others, bad.spec.cell.python) if others else []
    return Reproduction(repro, bad, planned, stage.criterion if is_seen else None)
