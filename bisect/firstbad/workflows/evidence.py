"""Trials as a finding lists them, and the commands that repeat them."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import islice

from packaging.requirements import Requirement

from firstbad.judging.noise import uncoloured
from firstbad.machine import Machine
from firstbad.model.findings import Run, Verdict
from firstbad.model.options import Options
from firstbad.model.redaction import redact
from firstbad.workflows.lab import Trial

_LOG, _TRACEBACK, _VALUES = 6000, 12_000, 40
# These say how this machine goes about it, not what is asked.
_LOCAL = {"cache_dir", "cache_limit", "jobs", "fresh", "offline", "cluster", "sandbox"}
_FOR_ONE_RUN = {
    *("package", "expect", "with_", "without", "installer", "args", "files", "timeout", "pass_after", "seed"),
    *("watch", "index_url", "nightly_url", "commits", "base", "profile", "network"),
}
_FLAGS = {"with_": "with", "axes": "axis", "args": "arg", "files": "file"}


def run_of(machine: Machine, trial: Trial, verdict: Verdict) -> Run:
    cell, lock, outcome = trial.cell, trial.lock, trial.outcome
    pins = lock.pins if lock else {}
    asked = {build.distribution: build.release.version for build in cell.builds if build.release}
    return Run(
        build=cell.builds[0].label if cell.builds else cell.label,
        repro=name_of(trial),
        axes=dict(cell.axes),
        purpose=trial.purpose,
        versions=lock.versions if lock else asked,
        wheels={
            name: pin.wheel.origin if pin.wheel else pin.version for name, pin in pins.items() if pin.wheel or pin.url
        },
        python=lock.python if lock else cell.python,
        as_of=cell.as_of.isoformat() if cell.as_of else None,
        env=dict(cell.env),
        lock=lock.id if lock else None,
        installer=trial.repro.options.installer,
        yanked=any(build.yanked for build in cell.builds),
        repairs=list(cell.repairs),
        outcome=outcome.status,
        verdict=verdict,
        signature=outcome.signature,
        reason=outcome.reason,
        seconds=outcome.seconds,
        peak_memory=outcome.peak_memory,
        cached=trial.cached,
        values={path: leaf.summary() for path, leaf in islice(outcome.values.items(), _VALUES)},
        traceback=_end(outcome.traceback, _TRACEBACK),
        log=_end(outcome.log, _LOG),
        repeat=_repeat(machine, trial),
    )


def name_of(trial: Trial) -> str:
    return f"{trial.repro.name}::{trial.repro.test}" if trial.repro.test else trial.repro.name


def _end(text: str, length: int) -> str:
    tail = uncoloured(text[-2 * length :])
    return tail if len(text) <= length else "[...]\n" + tail[-length:].split("\n", 1)[-1]


def _repeat(machine: Machine, trial: Trial) -> str:
    cell, package_of = trial.cell, machine.profiles.package_of
    versions = trial.lock.versions if trial.lock else {}
    if cell.builds:
        package, spelling = cell.builds[0].package, cell.builds[0].spelling
    elif direct := [name for name in (Requirement(each).name for each in cell.requirements) if name in versions]:
        package, spelling = direct[0], versions[direct[0]]
    else:
        return ""
    # Only a cell that was steered, by a repair or towards another lock, needs its pins spelt out.
    steered = cell.preferences or cell.limits or cell.wheels_only or not cell.builds
    named = {build.package for build in cell.builds} | {package_of(Requirement(r).name) for r in cell.requirements}
    named -= set(map(package_of, trial.repro.own)) - {build.package for build in cell.builds}
    pins = [name for name in versions if package_of(name) != package and (steered or package_of(name) in named)]
    words = ["run", name_of(trial), "--package", package, "--on", spelling, "--python", cell.python]
    words += ["--as-of", cell.as_of.isoformat()] if cell.as_of else []
    words += [f"--with={name}=={versions[name]}" for name in pins]
    words += [f"--without={name}" for name in sorted(cell.absent)]
    words += [f"--env={name}={value}" for name, value in cell.env]
    return command_line(words, machine.options, _FOR_ONE_RUN - {"package", "without"})


def command_line(words: Sequence[str], options: Options, only: set[str] | None = None) -> str:
    given = {name: value for name, value in options.given().items() if name not in _LOCAL}
    flags = (word for name, value in given.items() if only is None or name in only for word in _flag(name, value))
    return shlex.join(map(redact, ["firstbad", *words, *flags]))


def _flag(name: str, value: object) -> Iterator[str]:
    flag = _FLAGS.get(name, name.replace("_", "-"))
    if isinstance(value, bool):
        if value != Options.model_fields[name].default:
            yield f"--{flag}" if value else f"--no-{flag}"
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from (f"--{flag}", f"{key}={','.join(each) if isinstance(each, list) else each}")
    elif value is not None:
        for each in value if isinstance(value, list) else [value]:
            text = f"{each:g}" if isinstance(each, float) else str(each)
            yield from [f"--{flag}={text}"] if text.startswith("-") else [f"--{flag}", text]
