"""`firstbad run` and `firstbad shell`: run a script, or open a shell, in one build's environment."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from firstbad.analysis.criterion_text import describe_contrast
from firstbad.analysis.grid import split_side
from firstbad.analysis.port_checks import describe_absence
from firstbad.analysis.prepare_script import cell_from_text, load_readings, load_script, package_under_test, use_reading
from firstbad.analysis.reproduce import criterion_from_bad_build, reproduce_bug
from firstbad.analysis.stage import Stages
from firstbad.analysis.supplied_scripts import ScriptRefused
from firstbad.engine.deadline import NO_ANSWER
from firstbad.engine.request import Request, open_request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.cell import Cell
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.options import Options
from firstbad.model.records import MissingName
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.model.sentences import as_sentence
from firstbad.output.blocks import Section, TableCell, row, section, table
from firstbad.output.finding import Finding
from firstbad.output.parts import format_watched_value, output_block, run_facts, short_label
from firstbad.runner.setup_faults import describe_fault, remedy_for

_GIT_BISECT_STATUS = {"good": 0, "bad": 1, "unknown": 125}


class RunFinding(Finding):
    command: Literal["run"] = "run"
    package: str

    badge_words = ("Good", "Bad")

    def sections(self, width: int) -> list[Section]:
        if not self.runs:
            return []
        # Any later test ran on the --bad or --good build, to learn what the bug is.
        index = next((number for number, run in enumerate(self.runs) if run.purpose == "test"), 0)
        run = self.runs[index]
        values = (row(name, TableCell(format_watched_value(value), code=True)) for name, value in run.values.items())
        return [
            section(f"{self.package} {short_label(run.build)}", run_facts(run, (index,))),
            section("Watched values", table(["Name", "Value"], values)),
            section("Traceback" if run.traceback else "End of the log", output_block(run)),
        ]


def run(repro: str | Path, on: str, options: Options | None = None, *, listener: Listener | None = None) -> RunFinding:
    """Run `repro` on one build. The finding's `exit_status` is 0, 1 or 125, as `git bisect run` expects."""
    with open_request(options, listener) as request:
        readings = load_readings(request, str(repro))
        finding = RunFinding(package=package_under_test(request, readings[0]), repro=readings[0].name)
        criterion = BugCriterion.from_settings(readings[0].settings)
        with request.deadline.enforce(finding):
            try:
                criterion = _run_and_judge(request, finding, readings, on)
            except ScriptRefused as refused:
                finding.summary, finding.notes, finding.exit_status = refused.summary, [refused.remedy], NO_ANSWER
        if not finding.complete:
            finding.exit_status = _GIT_BISECT_STATUS["unknown"]
        return request.finish(finding, [str(repro), "--on", on], criterion.verdict)


def _run_and_judge(request: Request, finding: RunFinding, readings: list[Repro], on: str) -> BugCriterion:
    run, criterion = (_run_supplied if readings[0].script.supplied else _run_until_bug_shows)(request, readings, on)
    request.runner.log.put_first([run])
    if not criterion.is_bug_known and (fault := run.outcome.setup_fault) and not fault.is_certain:
        request.note(f"This may not be a bug: {describe_fault(fault)}. {remedy_for(fault)}")
    finding.summary = _summarise_run(run, criterion, request.runner.log.absence(run))
    finding.exit_status = _GIT_BISECT_STATUS[criterion.verdict(run)]
    return criterion


def _run_supplied(request: Request, readings: list[Repro], on: str) -> tuple[Run, BugCriterion]:
    """Check that a supplied script shows the bug on the report's release, and then run it on the build `on`."""
    python = readings[0].settings.python or readings[0].settings.prefer_python
    # The options that pin an environment are meant for the build `on`.
    as_reported = [each.with_settings(python=None, prefer_python=python, as_of=None, repair=True) for each in readings]
    start = reproduce_bug(request, as_reported, request.finder(package_under_test(request, readings[0])), [])
    assert start.criterion
    repro = use_reading(request, next(each for each in readings if each.script is start.repro.script))
    repro = repro.with_settings(as_reported=start.repro.settings.as_reported)
    return request.runner.run(repro.spec(_plan_cell(request, repro, on)), start.criterion), start.criterion


def _run_until_bug_shows(request: Request, readings: list[Repro], on: str) -> tuple[Run, BugCriterion]:
    """Run each reading of a report on the build `on`. Return the first run that shows the bug, or else the first."""
    tried: list[tuple[Repro, Run, BugCriterion]] = []
    for reading in readings:
        cell = _plan_cell(request, reading, on)
        criterion = _choose_criterion(request, reading, cell)
        tried.append((reading, request.runner.run(reading.spec(cell), criterion), criterion))
        if is_bad := criterion.verdict(tried[-1][1]) == "bad":
            break
    chosen, run, criterion = tried.pop(-1 if is_bad else 0)
    request.runner.log.mark_as_readings({reading.script for reading, _, _ in tried} - {chosen.script})
    use_reading(request, chosen)
    return run, criterion


def shell(
    repro: str | Path, on: str, command: Sequence[str], options: Options, *, listener: Listener | None = None
) -> int:
    """Start a shell, or `command`, in the sandbox that a run would get. Return its exit status."""
    with open_request(options, listener) as request:
        loaded = load_script(request, repro)
        spec = loaded.spec(_plan_cell(request, loaded, on))
        cell, _ = request.runner.expected_environment(spec)
        bash = shutil.which("bash", path="/usr/bin:/bin")
        interactive = [bash, "--norc"] if bash else ["/bin/sh"]
        return request.runner.shell(spec.with_cell(cell), list(command) or interactive)


def _plan_cell(request: Request, repro: Repro, on: str) -> Cell:
    """Plan the environment for `on`: a build, optionally followed by axis values, as in "2.0,torch=absent"."""
    planner = request.planner(repro)
    build, axes = split_side(on)
    if build and axes:
        [cell] = planner.choose_pythons([cell_from_text(request, repro, on)])
    else:
        cell = planner.cell(request.finder(package_under_test(request, repro)).find(on))
    return replace(
        cell,
        constraints=tuple(request.options.constraint),
        preferences=tuple(request.options.prefer),
        wheels_only=tuple(request.options.only_binary) or cell.wheels_only,
    )


def _choose_criterion(request: Request, repro: Repro, cell: Cell) -> BugCriterion:
    """Decide what counts as the bug: what the settings state, or else what the script does on the --bad build."""
    stated, bad = BugCriterion.from_settings(repro.settings), repro.settings.bad
    if stated.is_bug_known or not bad:
        return stated
    finder, stages = request.finder(cell.builds[0].package), Stages(request, repro)
    [on_build] = stages.plan([finder.find(bad)])
    if criterion := criterion_from_bad_build(request, repro, on_build):
        return criterion
    if request.loader.given.bad:
        raise InputError(f"The script does not fail on --bad {bad}.", "Give a build that shows the bug.")
    request.note(f"The script names {bad} as bad, but shows no bug there; so every failure counts.")
    return stated


def _summarise_run(run: Run, criterion: BugCriterion, absence: MissingName | None) -> str:
    verdict, outcome = criterion.verdict(run), run.outcome
    if verdict == "good":
        result = "passes"
    elif absence:
        result = f"cannot run: {describe_absence(absence)}"
    elif verdict == "unknown" and run.passed and (error := criterion.other_error_in(run)):
        result = f"cannot be judged: it caught and printed another error ({error})"
    elif verdict == "unknown":
        result = (
            f"cannot be judged: {'its output is neither the wrong one nor the right one' if run.passed else outcome}"
        )
    elif outcome.failed:
        result = f"fails: {outcome}"
    elif criterion.output_change:
        result = f"shows the bug: it prints {describe_contrast(criterion.output_change)}"
    elif criterion.rule == "described":
        result = "does what the report describes"
    elif criterion.rule != "stated":
        result = f"shows the bug: {outcome.reason}"
    else:
        result = "shows the bug: its output matches --expect"
    script = "ported script" if run.spec.script.port else "script"
    return as_sentence(f"On {run.cell.label}, the {script} {result}")
