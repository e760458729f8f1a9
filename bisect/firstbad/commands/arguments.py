"""From what the user named to a repro, the package under test and a cell."""

from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from firstbad.commands.context import Context
from firstbad.inquiry.grid import split_side
from firstbad.model.cell import Cell
from firstbad.model.errors import InputError
from firstbad.model.redaction import redact
from firstbad.model.repro import Repro
from firstbad.repro.subject import subject_of

_REPORT_SUFFIXES = (".txt", ".md", ".markdown", ".rst", ".json", ".html", ".log")


def load_script(context: Context, path: str | Path) -> Repro:
    """A script, or one test of a pytest file, given as FILE::TEST."""
    file, is_pytest, test = str(path).partition("::")
    return _admit(context, context.loader.load(Path(file), test if is_pytest else None))


def load_script_or_report(context: Context, source: str) -> Repro:
    if source != "-" and "://" not in source and not source.lower().endswith(_REPORT_SUFFIXES):
        return load_script(context, source)
    from firstbad.commands.from_report import read_report  # few commands need the reader

    finding, script = read_report(source, context.loader, context.profiles)
    if script is None:
        raise InputError(
            f"The report {redact(source)} has no runnable script. {' '.join(finding.missing)}",
            "Write one; `firstbad import` gives the rest of what the report says.",
        )
    for note in finding.notes:
        context.note(note)
    return _admit(context, context.loader.read(replace(script, name=redact(source))))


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
    for note in repro.notes:
        context.note(note)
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
