"""Writes the command lines that repeat a finding, or one of its runs."""

import glob
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

from packaging.requirements import Requirement

from firstbad.model.cell import Cell
from firstbad.model.lock import Lock
from firstbad.model.options import BuildOptions, HostOptions, Options, RunLimits
from firstbad.model.redaction import redact
from firstbad.model.run import Run, RunSettings, RunSpec
from firstbad.model.script import Header

_FLAGS = {"with_": "with", "axes": "axis", "args": "arg", "files": "file"}


def command_line(words: Sequence[str], options: Mapping[str, object]) -> str:
    """Return a quoted firstbad command without credentials, and without the options that concern only this machine."""
    asked = {name: value for name, value in options.items() if name not in (*HostOptions.model_fields, "symptoms")}
    flags = (word for name, value in asked.items() for word in _option_to_flags(name, value))
    return shlex.join(map(redact, ["firstbad", *words, *flags]))


def run_command(run: Run, origins: BuildOptions, also: Mapping[str, object], calls_for_a_port: bool) -> str:
    """Return the `firstbad run` command that repeats a run, or "" if no options can express it.

    The flags describe the cell with its repairs already made, so the command turns further repairs off.
    """
    script, cell = run.spec.script, run.cell
    subject = _package_and_build(cell, run.lock)
    is_ported_for_other_build = script.port and script.port.build != run.build.label
    if run.spec.settings.replaced:
        return ""
    if not subject or cell.is_fully_pinned or script.is_control or script.is_draft or is_ported_for_other_build:
        return ""
    package, spelling = subject
    name = script.name if script.test is None else f"{script.name}::{script.test}"
    on = ",".join([spelling, *_axis_values(cell, script.header)])
    words = [
        "run",
        name,
        "--package",
        package,
        "--on",
        on,
        *_cell_flags(cell, run.lock, script.header),
        "--no-repair",
        *(["--reading", str(script.reading)] if script.reading else []),
        *(["--port-rounds", str(script.port.rounds if script.port else 0)] if calls_for_a_port else []),
        *(["--pass-after", f"{run.outcome.seconds:.0f}"] if run.outcome.ended_early else []),
    ]
    return command_line(words, _settings_not_in_script(run.spec) | origins.explicit_values() | dict(also))


def _cell_flags(cell: Cell, lock: Lock | None, header: Header) -> Iterator[str]:
    """Yield the flags that select the cell's Python, cut-off date, requirements and variables."""
    yield from ("--python", cell.python)
    if cell.as_of:
        yield from ("--as-of", cell.as_of.isoformat())
    elif not cell.builds or cell.builds[0].dependency_date:  # `run` would take the day of the build
        yield from ("--as-of", "today")
    # With no cut-off date, only the lock's own pins reproduce it.
    preferences = lock.pinned if lock and not cell.as_of else cell.preferences
    yield from (f"--with={each}" for each in dict.fromkeys(cell.requirements) if each not in header.requirements)
    yield from (f"--with={each}" for each in cell.forced_pins if not lock or Requirement(each).name in lock.pins)
    yield from (f"--without={each}" for each in sorted(cell.absent))
    yield from (f"--constraint={each}" for each in cell.constraints)
    yield from (f"--prefer={each}" for each in preferences)
    yield from (f"--only-binary={each}" for each in cell.wheels_only)
    yield from (f"--env={variable}={value}" for variable, value in cell.env)


def _package_and_build(cell: Cell, lock: Lock | None) -> tuple[str, str] | None:
    """Return the values for --package and --on. A cell with no build uses its first pinned requirement."""
    if cell.builds:
        return cell.builds[0].package, cell.builds[0].cli_name
    pins = lock.pins if lock else {}
    names = (Requirement(each).name for each in cell.requirements)
    return next(((name, pins[name].version) for name in names if name in pins and not pins[name].url), None)


def _axis_values(cell: Cell, header: Header) -> Iterator[str]:
    """Yield the parts of the cell that have no flag, in the form that --on takes after a build."""
    yield from (f"{build.package}={build.cli_name}" for build in cell.builds[1:])
    yield from (f"env.{name}=absent" for name in header.settings.env if name not in dict(cell.env))
    for axis, value in cell.axes:
        if value == "era" and axis != "python" and not axis.startswith("env."):
            yield f"{axis}=era"


def _settings_not_in_script(spec: RunSpec) -> dict[str, object]:
    """Return the settings of a run that differ from what the script's own settings would give."""
    own = spec.script.header.settings
    from_script = asdict(RunSettings.from_options(own, RunLimits()))
    extra = {name: value for name, value in asdict(spec.settings).items() if value != from_script[name]}
    if spec.cell.files:
        extra["files"] = [*spec.settings.files, *map(glob.escape, spec.cell.files)]
    if own.bad and not (spec.settings.expect or own.any_failure or own.symptoms):
        extra["bad"] = ""  # or `run` would test that build first, to learn what the bug is
    return extra


def _option_to_flags(name: str, value: object) -> Iterator[str]:
    flag = _FLAGS.get(name, name.replace("_", "-"))
    if isinstance(value, bool):
        if value != Options.model_fields[name].default:
            yield f"--{flag}" if value else f"--no-{flag}"
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from (f"--{flag}", f"{key}={','.join(each) if isinstance(each, list) else each}")
    elif value is not None:
        for each in value if isinstance(value, list | tuple) else [value]:
            text = repr(each).removesuffix(".0") if isinstance(each, float) else str(each)
            yield from [f"--{flag}={text}"] if text.startswith("-") else [f"--{flag}", text]
