"""`firstbad run` and `firstbad shell`: one build."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from firstbad.analysis.criterion_text import describe_contrast
from firstbad.analysis.grid import split_side
from firstbad.analysis.port_checks import describe_absence
from firstbad.analysis.prepare_script import adopt, draft_of_side, load_readings, load_script, package_under_test
from firstbad.analysis.reproduce import criterion_from_bad_build
from firstbad.analysis.stage import Stages
from firstbad.engine.request import Request, open_request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.cell import Cell
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.options import Options
from firstbad.model.records import Absence
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.model.sentences import as_sentence
from firstbad.output.blocks import Section, TableCell, row, section, table
from firstbad.output.finding import Finding
from firstbad.output.parts import output, run_facts, short, watched
from firstbad.runner.setup_faults import describe_fault, remedy_for

_GIT_BISECT = {"good": 0, "bad": 1, "unknown": 125}


class RunFinding(Finding):
    command: Literal["run"] = "run"
    package: str

    badge_words = ("Good", "Bad")

    def sections(self, width: int) -> list[Section]:
        if not self.runs:
            return []
        # Any later test is of a build that was run to learn what the bug is.
        index = next((number for number, run in enumerate(self.runs) if run.purpose == "test"), 0)
        run = self.runs[index]
        values = (row(name, TableCell(watched(value), code=True)) for name, value in run.values.items())
        return [
            section(f"{self.package} {short(run.build)}", run_facts(run, (index,))),
            section("Watched values", table(["Name", "Value"], values)),
            section("Traceback" if run.traceback else "End of the log", output(run)),
        ]


def run(repro: str | Path, on: str, options: Options | None = None, *, listener: Listener | None = None) -> RunFinding:
    """Run `repro` on one build. The finding's `exit_status` is 0, 1 or 125, as `git bisect run` wants."""
    with open_request(options, listener) as request:
        readings = load_readings(request, str(repro))
        finding = RunFinding(package=package_under_test(request, readings[0]), repro=readings[0].name)
        criterion = BugCriterion.stated(readings[0].settings)
        with request.deadline.guarding(finding):
            run, criterion = _telling_run(request, readings, on)
            request.runner.log.put_first([run])
            if criterion.is_open and (fault := run.outcome.setup_fault) and not fault.is_certain:
                request.note(f"This may be no bug: {describe_fault(fault)}. {remedy_for(fault)}")
            finding.summary = of_run(run, criterion, request.runner.log.absence(run))
            finding.exit_status = _GIT_BISECT[criterion.verdict(run)]
        if not finding.complete:
            finding.exit_status = _GIT_BISECT["unknown"]
        return request.finish(finding, [str(repro), "--on", on], criterion.verdict)


def _telling_run(request: Request, readings: list[Repro], on: str) -> tuple[Run, BugCriterion]:
    """That of the first reading which shows the bug; else that of the likeliest."""
    tried: list[tuple[Repro, Run, BugCriterion]] = []
    for reading in readings:
        cell = _cell(request, reading, on)
        criterion = _criterion(request, reading, cell)
        tried.append((reading, request.runner.run(reading.spec(cell), criterion), criterion))
        if is_bad := criterion.verdict(tried[-1][1]) == "bad":
            break
    chosen, run, criterion = tried.pop(-1 if is_bad else 0)
    request.runner.log.set_aside_readings({reading.script for reading, _, _ in tried} - {chosen.script})
    adopt(request, chosen)
    return run, criterion


def shell(
    repro: str | Path, on: str, command: Sequence[str], options: Options, *, listener: Listener | None = None
) -> int:
    """Start a shell, or `command`, in the sandbox that a run would get. Gives its exit status."""
    with open_request(options, listener) as request:
        loaded = load_script(request, repro)
        spec = loaded.spec(_cell(request, loaded, on))
        cell, _ = request.runner.expected_environment(spec)
        return request.runner.shell(spec.in_cell(cell), list(command) or _interactive_shell())


def _cell(request: Request, repro: Repro, on: str) -> Cell:
    """`on` is a build, which axis values may follow."""
    planner = request.planner(repro)
    build, axes = split_side(on)
    if build and axes:
        [cell] = planner.together([draft_of_side(request, repro, on)])
    else:
        cell = planner.cell(request.finder(package_under_test(request, repro)).find(on))
    steering = request.options
    return replace(
        cell,
        limits=tuple(steering.constraint),
        preferences=tuple(steering.prefer),
        wheels_only=tuple(steering.only_binary) or cell.wheels_only,
    )


def _criterion(request: Request, repro: Repro, cell: Cell) -> BugCriterion:
    stated, bad = BugCriterion.stated(repro.settings), repro.settings.bad
    if not stated.is_open or not bad:
        return stated
    finder, stages = request.finder(cell.builds[0].package), Stages(request, repro)
    [on_build] = stages.plan([finder.find(bad)])
    if criterion := criterion_from_bad_build(request, repro, on_build):
        return criterion
    if request.loader.given.bad:
        raise InputError(f"The script does not fail on --bad {bad}.", "Give a build that shows the bug.")
    request.note(f"The script names {bad} as bad, but shows no bug there; so every failure counts.")
    return stated


def _interactive_shell() -> list[str]:
    bash = shutil.which("bash", path="/usr/bin:/bin")
    return [bash, "--norc"] if bash else ["/bin/sh"]


def of_run(run: Run, criterion: BugCriterion, absence: Absence | None) -> str:
    verdict, outcome = criterion.verdict(run), run.outcome
    if verdict == "good":
        told = "passes"
    elif absence:
        told = f"cannot run: {describe_absence(absence)}"
    elif verdict == "unknown" and run.passed and (error := criterion.other_error_in(run)):
        told = f"cannot be judged: it caught and printed another error ({error})"
    elif verdict == "unknown":
        told = f"cannot be judged: {'its output is neither the wrong one nor the right one' if run.passed else outcome}"
    elif outcome.failed:
        told = f"fails: {outcome}"
    elif criterion.contrast:
        told = f"shows the bug: it prints {describe_contrast(criterion.contrast)}"
    elif criterion.rule == "described":
        told = "does what the report describes"
    elif criterion.rule != "stated":
        told = f"shows the bug: {outcome.reason}"
    else:
        told = "shows the bug: its output matches --expect"
    script = "ported script" if run.spec.script.port else "script"
    return as_sentence(f"On {run.cell.label}, the {script} {told}")
