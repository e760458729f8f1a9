"""Turns a run spec into a job, by applying the profiles of the installed packages."""

import re
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from firstbad.execution.job import Job, WarmSetup
from firstbad.model.cell import Cell
from firstbad.model.lock import Lock
from firstbad.model.options import RunLimits, Settings
from firstbad.model.parts import EVERYTHING, PartChoice
from firstbad.model.profile import FailurePatterns, Profile, Profiles, merge_failure_patterns
from firstbad.model.run import RunSettings, RunSpec
from firstbad.model.script import Script
from firstbad.repro.script_files import with_files

_IDLE_SECONDS = 15.0
_WAIT = re.compile(r"(?:\bsleep\(|\btimeout\w*\s*=)\s*(\d{1,9}(?:\.\d+)?)?")
_UNKNOWN_WAIT = 10.0  # seconds, for a wait whose length the script computes


def job_for(spec: RunSpec, lock: Lock, profiles: Profiles, gpus: tuple[str, ...] = ()) -> Job:
    script, cell, active = spec.script, spec.cell, profiles.for_installed(lock.pins)
    code = _with_fixtures(script)
    profile_env = {name: value for each in active for name, value in each.env_for(code).items()}
    under_test = _distributions_under_test(cell, lock, profiles)
    return Job(
        label=spec.label,
        lock=lock,
        script=with_files(script, cell.files),
        settings=spec.settings,
        failures=_failure_patterns(script, profiles),
        env=profile_env | _cpu_count_variable(script.code, lock, active) | dict(cell.env),
        home_files={name: text for each in active for name, text in each.home_files.items()},
        timed=spec.timed,
        by_line=spec.by_line,
        trace=next(iter(under_test), None) if spec.traced else None,
        needs_private_network=any(each.needs_private_network for each in active),
        memory_gb=sum(each.memory_gb for each in active),
        under_test=under_test,
        milestone=spec.early_pass,
        idle_limit=_idle_limit(spec),
        progress_files=tuple(pattern for each in active for pattern in each.progress_files_for(script.code)),
        covered=spec.covered,
        operands=spec.operands,
        warm=_warm_setup(spec, lock, active) if spec.warm and not gpus else None,  # CUDA does not survive a fork
        parts=choose_parts(spec, lock, profiles),
        framework_modules=tuple(module for each in active if each.is_framework for module in each.imports),
        gpus=gpus,
    )


def _with_fixtures(script: Script) -> str:
    """Return the script's code, and that of the conftest files of a package's own tests, which start the package."""
    names = [name for name in script.files if name.endswith("conftest.py")] if script.package_layout else []
    return "\n".join([script.code, *(script.files[name].decode("utf-8", "replace") for name in names)])


def _failure_patterns(script: Script, profiles: Profiles) -> FailurePatterns:
    patterns = merge_failure_patterns(profiles.all())  # a fork or a vendored copy has the same wrappers
    if script.package_layout:  # a package's own tests make it log failures on purpose
        return patterns.model_copy(update={"fatal_lines": [], "distress_lines": []})
    return patterns


def choose_parts(spec: RunSpec, lock: Lock, profiles: Profiles) -> PartChoice:
    """Return the optional parts of the environment that a run may go without, as far as is known before it starts."""
    settings, script = spec.settings, spec.script
    optional = [part for each in profiles.for_installed(lock.pins) for part in each.optional_parts]
    if settings.full_install or settings.gpu or not optional:
        return EVERYTHING
    modules = (data.decode("utf-8", "replace") for name, data in script.files.items() if name.endswith(".py"))
    choice = PartChoice.for_code("\n".join([script.code, *(() if script.location else modules)]), optional)
    # Loading the real libraries takes time and memory, which may be what is being measured.
    return choice.with_all() if spec.timed or settings.memory_limit else choice


def control_spec(module: str, code: str, checked: RunSpec) -> RunSpec:
    """Return the run spec that runs a profile's known-good script in the cell of `checked`, with default settings."""
    defaults = RunSettings.from_options(Settings(), RunLimits())
    kept = {name: getattr(checked.settings, name) for name in ("installer", "timeout", "gpu", "full_install")}
    settings = replace(defaults, **kept)
    return RunSpec(Script(f"the control for {module}", code, is_control=True), checked.cell, settings)


def _idle_limit(spec: RunSpec) -> float | None:
    """Return how long a bug report's script may do nothing before it counts as hanging, or None for no limit.

    It is longer than any wait that the script asks for. There is none if the user raised --timeout, if the script may
    be waiting for the network or a GPU, or if the bug is that something times out.
    """
    symptoms, settings = spec.script.header.settings.symptoms, spec.settings
    if not symptoms or settings.timeout > Settings().timeout or settings.network or settings.gpu:
        return None
    if any(
        re.search(r"(?i)time[ds]? ?out|deadline", each.seen) for each in symptoms if each.kind in ("error", "title")
    ):
        return None
    waits = [float(seconds or _UNKNOWN_WAIT) for seconds in _WAIT.findall(spec.script.code)]
    return _IDLE_SECONDS + 2 * max(waits, default=0)


def _warm_setup(spec: RunSpec, lock: Lock, profiles: list[Profile]) -> WarmSetup:
    """Return what warm runs share: the spec's imports, and a profile's background service if the script can use it."""
    for profile in profiles if spec.script.test is None else ():  # tests start and stop services in their fixtures
        service, pin = profile.service, lock.pins.get(profile.name)
        is_excluded = service.unless and re.search(service.unless, spec.script.code)
        if service.start and pin and SpecifierSet(service.releases).contains(pin.version, True) and not is_excluded:
            return WarmSetup(spec.warm, service.start, tuple(service.env.items()))
    return WarmSetup(spec.warm)


def _cpu_count_variable(code: str, lock: Lock, profiles: list[Profile]) -> dict[str, str]:
    """Return the variable that raises Python's CPU count, if an installed release depends on that count."""
    for profile in profiles:
        pin = lock.pins.get(profile.name)
        releases = profile.counts_cpus
        if releases and pin and not pin.url and SpecifierSet(releases).contains(pin.version, True):
            return {"PYTHON_CPU_COUNT": str(profile.cpus_for(code))}
    return {}


def _distributions_under_test(cell: Cell, lock: Lock, profiles: Profiles) -> tuple[str, ...]:
    """Return the names of the distributions that the cell's builds were installed as."""
    return tuple(name for build in cell.builds for name in lock.pins if profiles.package_name(name) == build.package)
