"""`firstbad run` and `firstbad shell`: one build."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from firstbad.commands.arguments import adopt, draft_of_side, load_readings, load_script, package_under_test
from firstbad.commands.context import Context, open_context
from firstbad.inquiry.bad_build import question_of
from firstbad.inquiry.grid import split_side
from firstbad.inquiry.question import Question
from firstbad.model.cell import Cell
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.experiment import Trial
from firstbad.model.findings import RunFinding
from firstbad.model.options import Options
from firstbad.model.repro import Repro
from firstbad.reports.wording.builds import of_run
from firstbad.reports.wording.setup_faults import lack_of, remedy_for

_GIT_BISECT = {"good": 0, "bad": 1, "unknown": 125}


def run(repro: str | Path, on: str, options: Options | None = None, *, listener: Listener | None = None) -> RunFinding:
    """Run `repro` on one build. The finding's `exit_status` is 0, 1 or 125, as `git bisect run` wants."""
    with open_context(options, listener) as context:
        readings = load_readings(context, str(repro))
        finding = RunFinding(package=package_under_test(context, readings[0]), repro=readings[0].name)
        question = Question.stated(readings[0].settings)
        with context.stoppable(finding):
            trial, question = _telling_trial(context, readings, on)
            context.ledger.put_first([trial])
            if question.is_open and (fault := trial.outcome.setup_fault) and not fault.is_certain:
                context.note(f"This may be no bug: {lack_of(fault)}. {remedy_for(fault)}")
            finding.summary = of_run(trial, question, context.ledger.absence(trial))
            finding.exit_status = _GIT_BISECT[question.verdict(trial)]
        if not finding.complete:
            finding.exit_status = _GIT_BISECT["unknown"]
        return context.finish(finding, [str(repro), "--on", on], question.verdict)


def _telling_trial(context: Context, readings: list[Repro], on: str) -> tuple[Trial, Question]:
    """That of the first reading which shows the bug; else that of the likeliest."""
    tried: list[tuple[Repro, Trial, Question]] = []
    for reading in readings:
        cell = _cell(context, reading, on)
        question = _question(context, reading, cell)
        tried.append((reading, context.tester.test(reading.experiment(cell), question), question))
        if is_bad := question.verdict(tried[-1][1]) == "bad":
            break
    chosen, trial, question = tried.pop(-1 if is_bad else 0)
    context.ledger.set_aside_readings({reading.script for reading, _, _ in tried} - {chosen.script})
    adopt(context, chosen)
    return trial, question


def shell(
    repro: str | Path, on: str, command: Sequence[str], options: Options, *, listener: Listener | None = None
) -> int:
    """Start a shell, or `command`, in the sandbox that a run would get. Gives its exit status."""
    with open_context(options, listener) as context:
        loaded = load_script(context, repro)
        experiment = loaded.experiment(_cell(context, loaded, on))
        cell, _ = context.repairer.foresee(experiment)
        return context.lab.shell(experiment.in_cell(cell), list(command) or _interactive_shell())


def _cell(context: Context, repro: Repro, on: str) -> Cell:
    """`on` is a build, which axis values may follow."""
    planner = context.planner(repro)
    build, axes = split_side(on)
    if build and axes:
        [cell] = planner.together([draft_of_side(context, repro, on)])
    else:
        cell = planner.cell(context.finder(package_under_test(context, repro)).find(on))
    steering = context.steering
    return replace(
        cell,
        limits=tuple(steering.constraint),
        preferences=tuple(steering.prefer),
        wheels_only=tuple(steering.only_binary) or cell.wheels_only,
    )


def _question(context: Context, repro: Repro, cell: Cell) -> Question:
    stated, bad = Question.stated(repro.settings), repro.settings.bad
    if not stated.is_open or not bad:
        return stated
    finder, lines = context.finder(cell.builds[0].package), context.lines(repro)
    [specimen] = lines.specimens([finder.find(bad)])
    if question := question_of(specimen, repro, finder, lines, context.chooser(repro)):
        return question
    if context.loader.given.bad:
        raise InputError(f"The script does not fail on --bad {bad}.", "Give a build that shows the bug.")
    context.note(f"The script names {bad} as bad, but shows no bug there; so every failure counts.")
    return stated


def _interactive_shell() -> list[str]:
    bash = shutil.which("bash", path="/usr/bin:/bin")
    return [bash, "--norc"] if bash else ["/bin/sh"]
