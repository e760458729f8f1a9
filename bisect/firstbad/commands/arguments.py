"""From what the user named to a repro, the package under test and a cell."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from packaging.requirements import Requirement

from firstbad.commands.carrying import portable, without_gpus
from firstbad.commands.context import Context
from firstbad.inquiry.grid import split_side
from firstbad.model.cell import Cell
from firstbad.model.errors import InputError
from firstbad.model.redaction import redact
from firstbad.model.repro import Repro
from firstbad.repro.subject import subject_of

if TYPE_CHECKING:
    from firstbad.commands.from_report import ReportScripts

REPORT_SUFFIXES = (".txt", ".md", ".markdown", ".rst", ".json", ".html", ".log")


T = TypeVar("T")


def load_script(context: Context, path: str | Path) -> Repro:
    """A script, a notebook, or one test of a pytest file, given as FILE::TEST."""
    if str(path).lower().endswith(".ipynb"):
        return adopt(context, _readings_of(context, str(path))[0])
    file, is_pytest, test = str(path).partition("::")
    return _admit(context, context.loader.load(Path(file), test if is_pytest else None))


def load_readings(context: Context, source: str) -> list[Repro]:
    """A script; or each way to read a report, the likeliest first. `adopt` is for the one that is used."""
    if source != "-" and "://" not in source and not source.lower().endswith(REPORT_SUFFIXES):
        return [portable(context, replace(load_script(context, source), notes=()))]
    return [portable(context, each) for each in _readings_of(context, source)]


def shareable(repro: Repro) -> str:
    """The script's text, if it runs with no other file."""
    script = repro.script
    return "" if script.files or script.test is not None else redact(script.text)


def adopt(context: Context, reading: Repro) -> Repro:
    for note in reading.notes:
        context.note(note)
    return reading


def chosen_readings(readings: list[T], number: int | None) -> list[T]:
    if number and number > len(readings):
        raise InputError(f"There is no reading {number}.", f"Give --reading a number up to {len(readings)}.")
    return [readings[number - 1]] if number else readings


def _readings_of(context: Context, source: str) -> list[Repro]:
    from firstbad.commands.from_report import ReportScripts  # few commands need the reader

    return readings_in(context, ReportScripts(source, context, for_saving=False))


def readings_in(context: Context, report: "ReportScripts") -> list[Repro]:
    if not report.scripts:
        raise InputError(
            f"The report {report.finding.repro} has no runnable script. {' '.join(report.finding.missing)}",
            "Write one; `firstbad import` gives the rest of what the report says.",
        )
    for note in report.finding.notes:
        context.note(note)
    readings = []
    for script, notes in chosen_readings(report.scripts, context.interpretation.reading):
        repro = context.loader.read(script, report.folder)
        if not repro.settings.package and not report.folder:
            raise InputError(f"Which package {script.name} is about is not clear.", "Name it with --package.")
        readings.append(replace(_admit(context, repro), notes=tuple(notes)))
    return readings


def package_under_test(context: Context, repro: Repro) -> str:
    if subject := subject_of(repro, context.profiles):
        if len(repro.own) > 1 and not repro.settings.package:
            context.note(f"The package under test is taken to be {subject}; --package chooses another.")
        return subject
    found = f"needs {', '.join(repro.own)}" if repro.own else "needs no package"
    raise InputError(f"{repro.name} {found}, so which one to test is not clear.", "Name it with --package.")


def draft_of_side(context: Context, repro: Repro, side: str) -> Cell:
    """A side is a build, axis values, or both: "2.0.0,torch=absent,env.FRAMEWORK=tf"."""
    build, axes = split_side(side)
    if build:
        axes = {package_under_test(context, repro): [build], **axes}
    grid = context.grid(axes, repro.settings.pre)
    return grid.draft(repro, {name: values[-1] for name, values in grid.axes.items()})


def _admit(context: Context, repro: Repro) -> Repro:
    """Pass on what was assumed about `repro`, and refuse it if it needs a package that does not exist."""
    repro = adopt(context, without_gpus(context, repro))
    exempt = {subject_of(repro, context.profiles), *repro.settings.without}
    for requirement in map(Requirement, repro.requirements):
        if requirement.url or requirement.marker or requirement.name in exempt:
            continue
        if not context.catalogue.has(requirement.name):
            how = "imports" if requirement.name in repro.guessed else "needs"
            raise InputError(
                f"{repro.name} {how} {requirement.name}, and the index has no package of that name.",
                "List the right names under `dependencies` in a `# /// script` block, or check --index-url.",
            )
    return repro
