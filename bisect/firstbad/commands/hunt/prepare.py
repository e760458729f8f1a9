"""Readies the two environments of a hunt, and learns from the baseline what there is to try."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from firstbad.analysis.mixed_environments import held_equal, not_held_equal
from firstbad.analysis.prepare_script import portable
from firstbad.commands.hunt.compare import HANDED_ON, OBSERVED, PREMISE, ProgramComparer
from firstbad.commands.hunt.examples import Examples
from firstbad.commands.hunt.programs import Program, Programs
from firstbad.commands.hunt.sentences import of_other_changes
from firstbad.commands.hunt.sweep import Catch
from firstbad.engine.request import Request
from firstbad.envs.environment import Environment
from firstbad.envs.environments import Environments
from firstbad.judging.announcements import Notice, notice_of
from firstbad.judging.values import Tolerance
from firstbad.model.build import Build
from firstbad.model.errors import InputError, Unbuildable
from firstbad.model.lock import Lock
from firstbad.model.options import Settings
from firstbad.model.outcome import SCRIPT
from firstbad.model.profile import Profiles
from firstbad.model.repro import Repro
from firstbad.model.run import Run, RunSpec
from firstbad.model.script import Script
from firstbad.model.space import Space, Surveyed
from firstbad.repro import syntax
from firstbad.repro.exports import module_of
from firstbad.repro.imports import name_of
from firstbad.repro.loading import block_of
from firstbad.textfiles import decode

_TIMEOUT = 60.0
_RTOL, _ATOL = 1e-3, 1e-5  # a few steps of training magnify any change in the order of a sum


class Wheels:
    """`old` and `new` are runs of the baseline and the candidate."""

    def __init__(self, old: Run, new: Run, environments: Environments, profiles: Profiles) -> None:
        self._old = old
        self._new = new
        self._environments = environments
        self._profiles = profiles
        pins = {*old.ran_in.pins, *new.ran_in.pins}
        self._distributions = {name for name in pins if profiles.package_of(name) == old.build.package}

    @cached_property
    def changed(self) -> dict[str, tuple[str, str]]:
        """Both texts of each file that differs."""
        with self._installed(self._old) as before, self._installed(self._new) as after:
            files = before.changed_in(after, self._distributions)
        return {path: (decode(old), decode(new)) for path, (old, new) in files.items()}

    def examples(self, folder: str) -> Iterator[Program]:
        yield from Examples(self._sources(self._old), self._aliases).programs(folder)

    def notice_of(self, catch: Catch, baseline_log: str) -> Notice | None:
        program, failure = catch.divergence.program, catch.bad.failure
        if program.is_deprecated:
            return "deprecated"
        if notice := notice_of(failure, baseline_log, self.changed, program.text):
            return notice
        lines = [frame.line for frame in failure.frames if frame.file == SCRIPT]
        is_dropped = program.example and lines and self._new_examples.has_dropped(program, lines[0], self.changed)
        return "documented" if is_dropped else None

    @cached_property
    def _new_examples(self) -> Examples:
        return Examples(self._sources(self._new), self._aliases)

    @property
    def _aliases(self) -> Mapping[str, str]:
        return self._profiles.of("python").prelude.names

    def _sources(self, run: Run) -> dict[str, str]:
        with self._installed(run) as environment:
            files = environment.sources(self._distributions)
            return {str(file.relative_to(environment.site_packages)): decode(file.read_bytes()) for file in files}

    def _installed(self, run: Run) -> AbstractContextManager[Environment]:
        return self._environments.use(run.ran_in, run.spec.settings.installer, run.cell.label)


def main_module(environment: Environment, distributions: set[str]) -> str | None:
    """Of those that a package installs, the one with the most files."""
    tops = [Path(file.relative_to(environment.site_packages)).parts[0] for file in environment.sources(distributions)]
    public = [top for top in sorted(set(tops)) if module_of(top).isidentifier() and top not in ("test", "tests")]
    return module_of(max(public, key=tops.count)) if public else None


@dataclass(frozen=True)
class Ground:
    repro: Repro  # with the settings and requirements of every program
    old: Run
    new: Run
    programs: Programs
    arena: ProgramComparer
    wheels: Wheels


def prepare(request: Request, space: Space, baseline: Build, candidate: Build, may_warm: bool) -> Ground | Run:
    """Or else the run of the build that cannot be installed."""
    repro, given = _repro(request, space, baseline.package), request.loader.given
    planner = request.planner(repro)
    before, after = planner.together([planner.draft([build]) for build in (baseline, candidate)])
    spec = replace(repro.spec(before), port_rounds=0, may_end_early=False)
    try:
        _, lock = request.runner.expected_environment(spec)
        programs = Programs(space, _versions(request, lock))
        imports = programs.preload or _main_import(request, spec, lock)
    except Unbuildable:
        return request.runner.run(spec)
    plainest = programs.menu.complete({})
    text = _checked(programs.at(plainest).text) if plainest else "\n".join([*imports, ""])
    # A first cold run fills the cache of bytecode, and has the baseline's environment repaired if it must be.
    spec = replace(spec, settings=replace(spec.settings, timeout=given.timeout))
    old = request.runner.run(replace(spec, script=replace(repro.script, text=text)), purpose="control")
    if old.obstacle:
        return old
    new = request.runner.run(replace(old.spec, cell=held_equal(old, after), may_repair=False), purpose="control")
    if new.obstacle:
        return new
    if others := not_held_equal(old.ran_in, new.ran_in, baseline.package, request.profiles):
        request.note(of_other_changes(others))
    if programs.lacking:
        request.note(f"The space has no {programs.lacking} for {baseline} with these packages, so it was not used.")

    watching = repro.but(watch=[OBSERVED, PREMISE, HANDED_ON])
    on_old, on_new = (
        replace(watching.spec(side.cell, may_repair=False), warm=imports * may_warm, may_end_early=False)
        for side in (old, new)
    )
    on_old = replace(on_old, port_rounds=0)
    surveyed = _survey(request, space, on_old) if programs.factors else []
    tolerance = Tolerance(_RTOL if given.rtol is None else given.rtol, _ATOL if given.atol is None else given.atol)
    return Ground(
        repro,
        old,
        new,
        Programs(space, _versions(request, old.ran_in), surveyed),
        ProgramComparer(on_old, on_new, request.runner.run_and_forget, tolerance),
        Wheels(old, new, request.engine.environments, request.profiles),
    )


def _repro(request: Request, space: Space, package: str) -> Repro:
    given = request.loader.given
    requirements = [package, *space.requirements, *_frameworks(request, space, given)]
    repro = request.loader.read(
        Script("program.py", block_of({"dependencies": requirements}) + "pass\n", is_draft=True)
    )
    timeout = given.timeout if "timeout" in given.model_fields_set else _TIMEOUT
    # Forks share their hash seed, so the order of a set would look steady on each side, and differ between them.
    env = {"PYTHONHASHSEED": "0", **given.env}
    return portable(request, repro.but(seed=None, timeout=timeout, env=env))  # a hunt's seed chooses its programs


def _frameworks(request: Request, space: Space, given: Settings) -> list[str]:
    """Those that the user asked for, else the first that is not kept out."""
    package_of = request.profiles.package_of
    wanted, unwanted = {package_of(name_of(each)) for each in given.with_}, set(map(package_of, given.without))
    allowed = {name_of(each[0]): each for each in space.frameworks if each and name_of(each[0]) not in unwanted}
    chosen = [name for name in allowed if name in wanted] or list(allowed)[:1]
    return [requirement for name in chosen for requirement in allowed[name]]


def _versions(request: Request, lock: Lock) -> dict[str, str]:
    return {request.profiles.package_of(name): version for name, version in lock.versions.items()}


def _main_import(request: Request, spec: RunSpec, lock: Lock) -> tuple[str, ...]:
    cell = spec.cell
    own = {name for name in lock.pins if request.profiles.package_of(name) == cell.builds[0].package}
    with request.engine.environments.use(lock, spec.settings.installer, cell.label) as environment:
        module = main_module(environment, own)
    return (f"import {module}",) if module else ()


def _checked(text: str) -> str:
    if isinstance(error := syntax.parse(text), SyntaxError):
        raise InputError(
            f"The space's plainest program is not valid Python ({error.msg}: {(error.text or '').strip()!r}).",
            "Mend the template or that value's code.",
        )
    return text


def _survey(request: Request, space: Space, side: RunSpec) -> list[Surveyed]:
    if not space.survey:
        return []
    script, settings = replace(side.script, text=space.survey), replace(side.settings, watch=("found",))
    outcome = request.runner.run_and_forget(replace(side, script=script, settings=settings)).kept.outcome
    try:
        return TypeAdapter(list[Surveyed]).validate_json(str(outcome.values["found"].value))
    except (KeyError, ValidationError):
        why = outcome if outcome.status != "pass" else "its global `found` is no list of values in JSON"
        request.note(f"The space's survey of the baseline added no values: {why}.")
        return []
