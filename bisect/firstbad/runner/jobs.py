"""Applies the profiles to a run spec."""

import re
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from firstbad.execution.job import Job, Warmth
from firstbad.model.cell import Cell
from firstbad.model.lock import Lock
from firstbad.model.options import Allowance, Settings
from firstbad.model.profile import Profile, Profiles, failures_of
from firstbad.model.run import RunSettings, RunSpec
from firstbad.model.script import Script
from firstbad.repro.beside import with_files


def job_for(spec: RunSpec, lock: Lock, profiles: Profiles) -> Job:
    script, cell, active = spec.script, spec.cell, profiles.active(lock.pins)
    quiet = {name: value for each in active for name, value in each.env_for(script.code).items()}
    under_test = _under_test(cell, lock, profiles)
    return Job(
        label=cell.label,
        lock=lock,
        script=with_files(script, cell.files),
        settings=spec.settings,
        failures=failures_of(profiles.all()),  # a fork or a vendored copy has the same wrappers
        env=quiet | _cpu_count(script.code, lock, active) | dict(cell.env),
        home_files={name: text for each in active for name, text in each.home_files.items()},
        timed=spec.timed,
        by_line=spec.by_line,
        trace=next(iter(under_test), None) if spec.traced else None,
        needs_private_network=any(each.needs_private_network for each in active),
        memory_gb=sum(each.memory_gb for each in active),
        under_test=under_test,
        milestone=spec.milestone,
        progress_files=tuple(pattern for each in active for pattern in each.progress_files),
        covered=spec.covered,
        operands=spec.operands,
        warm=_warmth(spec, lock, active) if spec.warm else None,
    )


def control_spec(module: str, code: str, checked: RunSpec) -> RunSpec:
    """Return the run spec that runs a profile's known-good script in the cell of `checked`, with default settings."""
    plain = RunSettings.of(Settings(), Allowance())
    settings = replace(plain, installer=checked.settings.installer, timeout=checked.settings.timeout)
    return RunSpec(Script(f"the control for {module}", code, is_control=True), checked.cell, settings)


def _warmth(spec: RunSpec, lock: Lock, profiles: list[Profile]) -> Warmth:
    for profile in profiles:
        service, pin = profile.service, lock.pins.get(profile.name)
        is_refused = service.unless and re.search(service.unless, spec.script.code)
        if service.start and pin and SpecifierSet(service.releases).contains(pin.version, True) and not is_refused:
            return Warmth(spec.warm, service.start, tuple(service.env.items()))
    return Warmth(spec.warm)


def _cpu_count(code: str, lock: Lock, profiles: list[Profile]) -> dict[str, str]:
    for profile in profiles:
        pin = lock.pins.get(profile.name)
        if (
            profile.counts_cpus
            and pin
            and not pin.url
            and SpecifierSet(profile.counts_cpus).contains(pin.version, True)
        ):
            return {"PYTHON_CPU_COUNT": str(profile.cpus_for(code))}
    return {}


def _under_test(cell: Cell, lock: Lock, profiles: Profiles) -> tuple[str, ...]:
    """The distributions that the cell's builds were installed as."""
    return tuple(name for build in cell.builds for name in lock.pins if profiles.package_of(name) == build.package)
