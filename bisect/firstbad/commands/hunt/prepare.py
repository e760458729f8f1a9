"""Installs the two builds of a hunt, and learns from the baseline what there is to try."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from pydantic import TypeAdapter, ValidationError

from firstbad.analysis.mixed_environments import dependency_changes, in_environment_from
from firstbad.analysis.prepare_script import allow_porting
from firstbad.commands.hunt.compare import HANDED_ON, OBSERVED, PREMISE, BuildDifference, ProgramComparer
from firstbad.commands.hunt.examples import Examples
from firstbad.commands.hunt.programs import Program, Programs
from firstbad.engine.request import Request
from firstbad.judging.announcements import Notice, how_announced
from firstbad.judging.values import Tolerance
from firstbad.model.build import Build
from firstbad.model.errors import InputError, Unbuildable
from firstbad.model.lock import Lock, describe_changes
from firstbad.model.options import Settings
from firstbad.model.outcome import SCRIPT
from firstbad.model.repro import Repro
from firstbad.model.run import Run, RunSpec
from firstbad.model.script import Script
from firstbad.model.sentences import join_first_few
from firstbad.model.space import Space, SurveyedValue
from firstbad.repro import syntax
from firstbad.repro.exports import module_for_path
from firstbad.repro.imports import requirement_name
from firstbad.repro.loading import format_block
from firstbad.textfiles import decode

_TIMEOUT = 60.0
_CHANGES_SHOWN = 6
_RTOL, _ATOL = 1e-3, 1e-5  # a few steps of training magnify any change in the order of a sum


class PackageSources:
    """Reads the package's installed source files. `old` and `new` are runs of the baseline and the candidate."""

    def __init__(self, old: Run, new: Run, request: Request) -> None:
        self._old = old
        self._new = new
        self._use_environment = request.use_environment
        self._profiles = request.profiles
        pins = {*old.resolved_lock.pins, *new.resolved_lock.pins}
        self._distributions = {name for name in pins if self._profiles.package_name(name) == old.build.package}

    @cached_property
    def changed(self) -> dict[str, tuple[str, str]]:
        """The old and the new text of each file that differs between the builds, by its path."""
        with (
            self._use_environment(self._old.spec, self._old.resolved_lock) as before,
            self._use_environment(self._new.spec, self._new.resolved_lock) as after,
        ):
            files = before.changed_files(after, self._distributions)
        return {path: (decode(old), decode(new)) for path, (old, new) in files.items()}

    def examples(self, folder: str) -> Iterator[Program]:
        """Yield the baseline's docstring examples under `folder`. No file is read until the first is needed."""
        yield from Examples(self._read_sources(self._old), self._common_imports).programs(folder)

    def find_notice(self, difference: BuildDifference, bad: Run, baseline_log: str) -> Notice | None:
        """Return how the maintainers announced the failure in the run `bad`, or None if they did not."""
        program, failure = difference.program, bad.failure
        if program.is_deprecated:
            return "deprecated"
        if notice := how_announced(failure, baseline_log, self.changed, program.text):
            return notice
        lines = [frame.line for frame in failure.frames if frame.file == SCRIPT]
        is_dropped = program.example and lines and self._new_examples.has_lost_line(program, lines[0], self.changed)
        return "documented" if is_dropped else None

    @cached_property
    def _new_examples(self) -> Examples:
        return Examples(self._read_sources(self._new), self._common_imports)

    @property
    def _common_imports(self) -> Mapping[str, str]:
        return self._profiles.get("python").prelude.names

    def _read_sources(self, run: Run) -> dict[str, str]:
        with self._use_environment(run.spec, run.resolved_lock) as environment:
            files = environment.sources(self._distributions)
            return {str(file.relative_to(environment.site_packages)): decode(file.read_bytes()) for file in files}


@dataclass(frozen=True)
class HuntSetup:
    """What a hunt works with, once both builds are installed."""

    repro: Repro  # with the settings and requirements of every program
    old: Run  # the simplest program, on the baseline
    new: Run  # and on the candidate
    programs: Programs
    comparer: ProgramComparer
    sources: PackageSources


def prepare(request: Request, space: Space, baseline: Build, candidate: Build, may_warm: bool) -> HuntSetup | Run:
    """Install both builds and run the simplest program on each. If one cannot be installed, return its run instead."""
    repro, given = _empty_repro(request, space, baseline.package), request.loader.given
    planner = request.planner(repro)
    before, after = planner.choose_pythons([planner.draft([build]) for build in (baseline, candidate)])
    spec = replace(repro.spec(before), port_rounds=0, may_end_early=False)
    try:
        _, lock = request.runner.expected_environment(spec)
        programs = Programs(space, _versions_by_package(request, lock))
        imports = programs.preload or _main_import(request, spec, lock)
    except Unbuildable:
        return request.runner.run(spec)
    simplest = programs.table.complete({})
    text = _require_valid_python(programs.at(simplest).text) if simplest else "\n".join([*imports, ""])
    # A first cold run fills the cache of bytecode, and has the baseline's environment repaired if it must be.
    spec = replace(spec, settings=replace(spec.settings, timeout=given.timeout))
    old = request.runner.run(replace(spec, script=replace(repro.script, text=text)), purpose="control")
    if old.install_problem:
        return old
    new = request.runner.run(
        replace(old.spec, cell=in_environment_from(old, after), may_repair=False), purpose="control"
    )
    if new.install_problem:
        return new
    if others := dependency_changes(old.resolved_lock, new.resolved_lock, baseline.package, request.profiles):
        listed = join_first_few(describe_changes(others), _CHANGES_SHOWN)
        request.note(f"The two builds' environments also differ in these, which may be the cause instead: {listed}.")
    if programs.empty_factor:
        request.note(
            f"The space was not used: no value of `{programs.empty_factor}` fits {baseline} with these packages."
        )

    watching = repro.with_settings(watch=[OBSERVED, PREMISE, HANDED_ON])
    on_old, on_new = (
        replace(watching.spec(side.cell, may_repair=False), warm=imports * may_warm, may_end_early=False)
        for side in (old, new)
    )
    on_old = replace(on_old, port_rounds=0)
    surveyed = _run_survey(request, space, on_old) if programs.factors else []
    tolerance = Tolerance(_RTOL if given.rtol is None else given.rtol, _ATOL if given.atol is None else given.atol)
    return HuntSetup(
        repro,
        old,
        new,
        Programs(space, _versions_by_package(request, old.resolved_lock), surveyed),
        ProgramComparer(on_old, on_new, request.runner, tolerance),
        PackageSources(old, new, request),
    )


def _empty_repro(request: Request, space: Space, package: str) -> Repro:
    """Return a repro with no code, but with the requirements and settings that all generated programs share."""
    given = request.loader.given
    requirements = [package, *space.requirements, *_framework_requirements(request, space, given)]
    repro = request.loader.read(
        Script("program.py", format_block({"dependencies": requirements}) + "pass\n", is_draft=True)
    )
    timeout = given.timeout if "timeout" in given.model_fields_set else _TIMEOUT
    # Forks share their hash seed, so the order of a set would look stable on each build, and differ between them.
    env = {"PYTHONHASHSEED": "0", **given.env}
    return allow_porting(
        request, repro.with_settings(seed=None, timeout=timeout, env=env)
    )  # a hunt's seed chooses its programs


def _framework_requirements(request: Request, space: Space, given: Settings) -> list[str]:
    """Return the requirements of the space's frameworks that --with names, or else of the first not in --without."""
    package_of = request.profiles.package_name
    wanted, unwanted = {package_of(requirement_name(each)) for each in given.with_}, set(map(package_of, given.without))
    allowed = {
        requirement_name(each[0]): each
        for each in space.frameworks
        if each and requirement_name(each[0]) not in unwanted
    }
    chosen = [name for name in allowed if name in wanted] or list(allowed)[:1]
    return [requirement for name in chosen for requirement in allowed[name]]


def _versions_by_package(request: Request, lock: Lock) -> dict[str, str]:
    return {request.profiles.package_name(name): version for name, version in lock.versions.items()}


def _main_import(request: Request, spec: RunSpec, lock: Lock) -> tuple[str, ...]:
    """Return the import of the package's top-level module that has the most files, if it has any."""
    own = {name for name in lock.pins if request.profiles.package_name(name) == spec.cell.builds[0].package}
    with request.use_environment(spec, lock) as environment:
        tops = [file.relative_to(environment.site_packages).parts[0] for file in environment.sources(own)]
    public = [top for top in sorted(set(tops)) if module_for_path(top).isidentifier() and top not in ("test", "tests")]
    return (f"import {module_for_path(max(public, key=tops.count))}",) if public else ()


def _require_valid_python(text: str) -> str:
    if isinstance(error := syntax.parse(text), SyntaxError):
        raise InputError(
            f"The space's simplest program is not valid Python ({error.msg}: {(error.text or '').strip()!r}).",
            "Fix the template, or the code of the factors' first values.",
        )
    return text


def _run_survey(request: Request, space: Space, side: RunSpec) -> list[SurveyedValue]:
    """Run the space's survey script on the baseline, and return the settings that it finds there."""
    if not space.survey:
        return []
    script, settings = replace(side.script, text=space.survey), replace(side.settings, watch=("found",))
    outcome = request.runner.run_and_forget(replace(side, script=script, settings=settings)).kept.outcome
    try:
        return TypeAdapter(list[SurveyedValue]).validate_json(str(outcome.values["found"].value))
    except (KeyError, ValidationError):
        why = outcome if outcome.status != "pass" else "its global `found` is not a JSON list of values"
        request.note(f"The space's survey script added no values on the baseline: {why}.")
        return []
