"""Loads the script or bug report that the user named, and makes it ready to run."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from packaging.requirements import Requirement

from firstbad.analysis.fit_to_machine import fit_to_machine
from firstbad.analysis.grid import Grid, split_side
from firstbad.analysis.quiet_faults import raising_variant
from firstbad.analysis.tests_from import named_from, open_tests, path_in
from firstbad.analysis.untrusted import require_index_releases
from firstbad.engine.request import Request
from firstbad.model.cell import Cell
from firstbad.model.errors import InputError
from firstbad.model.redaction import redact
from firstbad.model.repro import Repro
from firstbad.model.script import Script
from firstbad.repro import shipped
from firstbad.repro.imports import infer_package, requirement_name
from firstbad.repro.syntax import early_imports

if TYPE_CHECKING:
    from firstbad.analysis.report_scripts import ReportScripts

_PORT_ROUNDS = 8
REPORT_SUFFIXES = (".txt", ".md", ".markdown", ".rst", ".json", ".html", ".log")


T = TypeVar("T")


def allow_porting(request: Request, repro: Repro) -> Repro:
    """Allow the script to be ported and, where that is safe, to stop early. Commands that try many builds use this."""
    settings, asked = repro.settings, request.options.port_rounds
    rounds = (_PORT_ROUNDS if asked is None else asked) if request.options.rewrite else 0
    must_run_to_end = settings.may_be_flaky or settings.metric or settings.watch or settings.pass_after
    return replace(repro, port_rounds=rounds, may_end_early=not must_run_to_end and repro.script.test is None)


def load_script(request: Request, path: str | Path) -> Repro:
    """Load a script, a notebook, or one test of a pytest file, given as FILE::TEST."""
    if str(path).lower().endswith(".ipynb"):
        return use_reading(request, _load_report(request, str(path))[0])
    file, is_pytest, test = str(path).partition("::")
    if file.startswith(shipped.PREFIX):
        return _prepare_and_check(request, _load_example(request, shipped.path_in_wheel(file)))
    with open_tests(request) as root:
        repro = request.loader.load(path_in(root, file, request.options.tests_from), test if is_pytest else None)
    return _prepare_and_check(request, named_from(root, repro))


def _load_example(request: Request, path: str) -> Repro:
    """Load an example that a wheel ships. Without --package, the package is the one that the path starts with."""
    module = path.partition("/")[0]
    package = request.options.package or requirement_name(request.profiles.requirement_for_module(module) or module)
    return shipped.load_example(request.loader, request.profiles.get(package), path)


def load_readings(request: Request, source: str) -> list[Repro]:
    """Load a script, or one script for each way to read a bug report or a notebook, the likeliest first.

    Pass the one that is used to `use_reading`, so that its notes reach the finding.
    """
    if source != "-" and "://" not in source and not source.lower().endswith((*REPORT_SUFFIXES, ".ipynb")):
        if request.options.script:
            raise InputError(f"--script goes with a bug report, and {source} is a script.", "Give only one of them.")
        return [allow_porting(request, replace(load_script(request, source), notes=()))]
    return [allow_porting(request, each) for each in _load_report(request, source)]


def standalone_text(repro: Repro) -> str:
    """Return the script's text with secrets removed, or "" if it needs other files to run."""
    script = repro.script
    return "" if script.files or script.test is not None else redact(script.text)


def use_reading(request: Request, reading: Repro) -> Repro:
    """Add a repro's notes to the finding, and return the repro."""
    for note in reading.notes:
        request.note(note)
    return reading


def chosen_readings(readings: list[T], number: int | None) -> list[T]:
    """Return only the reading that --reading names, or all of them if it was not given."""
    if number and number > len(readings):
        raise InputError(f"There is no reading {number}.", f"Give --reading a number up to {len(readings)}.")
    return [readings[number - 1]] if number else readings


def _load_report(request: Request, source: str) -> list[Repro]:
    from firstbad.analysis.report_scripts import ReportScripts  # few commands need the reader

    return readings_in(request, ReportScripts(source, request, for_saving=False))


def readings_in(request: Request, report: "ReportScripts") -> list[Repro]:
    """Load each script that was made from a bug report. Raises if there is none."""
    if not report.scripts:
        raise InputError(
            f"The report {report.finding.repro} has no runnable script. {' '.join(report.finding.missing)}",
            "Write one, and give it with --script; `firstbad import` gives the rest of what the report says.",
        )
    for note in report.finding.notes:
        request.note(note)
    readings = []
    for script, notes in _scripts_to_try(request, report):
        repro = request.loader.read(script, report.folder)
        if not repro.settings.package and not report.folder:
            raise InputError(f"It is not clear which package {script.name} is about.", "Name it with --package.")
        readings.append(replace(_prepare_and_check(request, repro), notes=tuple(notes)))
    return readings


def _scripts_to_try(request: Request, report: "ReportScripts") -> list[tuple[Script, list[str]]]:
    """Return the report's scripts and notes, and one more if its bug raises an error only when it is told to.

    That one is tried first, but has the last number, so that --reading means the same as for `import`.
    """
    first, notes = report.scripts[0]
    profile = request.profiles.get(report.finding.package or "")
    variant = raising_variant(first, profile) if request.options.rewrite and not first.supplied else None
    if not variant:
        return chosen_readings(report.scripts, request.options.reading)
    scripts = [*report.scripts, (variant, notes)]
    numbered = [(replace(script, reading=number), notes) for number, (script, notes) in enumerate(scripts, 1)]
    *others, last = chosen_readings(numbered, request.options.reading)
    return [last, *others]


def package_under_test(request: Request, repro: Repro) -> str:
    if subject := infer_package(repro, request.profiles):
        if len(repro.own_packages) > 1 and not repro.settings.package:
            request.note(f"The package under test is taken to be {subject}; --package chooses another.")
        return subject
    found = f"needs {', '.join(repro.own_packages)}" if repro.own_packages else "needs no package"
    raise InputError(f"{repro.name} {found}, so it is not clear which one to test.", "Name it with --package.")


def cell_from_text(request: Request, repro: Repro, side: str) -> Cell:
    """Make the cell for a text that gives a build, axis values or both, such as "2.0.0,torch=absent"."""
    build, axes = split_side(side)
    if build:
        axes = {package_under_test(request, repro): [build], **axes}
    grid = Grid(request, axes, repro.settings.pre)
    return grid.draft(repro, {name: values[-1] for name, values in grid.axes.items()})


def _prepare_and_check(request: Request, repro: Repro) -> Repro:
    """Prepare a loaded repro: fit it to this machine, pass on its notes, and check that its packages exist."""
    repro = use_reading(request, fit_to_machine(request, repro))
    if request.served:
        require_index_releases(repro, may_add_any=False)
        repro = replace(repro, warm=early_imports(repro.script.text)) if request.served.may_warm else repro
    exempt = {infer_package(repro, request.profiles), *repro.settings.without}
    for requirement in map(Requirement, repro.requirements):
        if requirement.url or requirement.marker or requirement.name in exempt:
            continue
        if not request.engine.catalogue.has(requirement.name):
            how = "imports" if requirement.name in repro.guessed else "needs"
            raise InputError(
                f"{repro.name} {how} {requirement.name}, and the index has no package of that name.",
                "List the right names under `dependencies` in a `# /// script` block, or check --index-url.",
            )
    return repro
