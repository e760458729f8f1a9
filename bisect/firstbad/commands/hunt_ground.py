"""Readies the two environments of a hunt, and learns from the baseline what there is to try."""

from dataclasses import dataclass, replace

from pydantic import TypeAdapter, ValidationError

from firstbad.commands.carrying import portable
from firstbad.commands.context import Context
from firstbad.generating.programs import Programs
from firstbad.inquiry.holding import held_equal, not_held_equal
from firstbad.inquiry.hunting.arena import HANDED_ON, OBSERVED, PREMISE, Arena
from firstbad.inquiry.hunting.wheels import Wheels, main_module
from firstbad.judging.values import Tolerance
from firstbad.model.build import Build
from firstbad.model.errors import InputError, Unbuildable
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.lock import Lock
from firstbad.model.options import Settings
from firstbad.model.repro import Repro
from firstbad.model.script import Script
from firstbad.model.space import Space, Surveyed
from firstbad.reports.wording.hunt import of_other_changes
from firstbad.repro import syntax
from firstbad.repro.imports import name_of
from firstbad.repro.loading import block_of

_TIMEOUT = 60.0
_RTOL, _ATOL = 1e-3, 1e-5  # a few steps of training magnify any change in the order of a sum


@dataclass(frozen=True)
class Ground:
    repro: Repro  # with the settings and requirements of every program
    old: Trial
    new: Trial
    programs: Programs
    arena: Arena
    wheels: Wheels


def prepare(context: Context, space: Space, baseline: Build, candidate: Build, may_warm: bool) -> Ground | Trial:
    """Or else the trial of the build that cannot be installed."""
    repro, given = _repro(context, space, baseline.package), context.loader.given
    planner = context.planner(repro)
    before, after = planner.together([planner.draft([build]) for build in (baseline, candidate)])
    experiment = replace(repro.experiment(before), port_rounds=0, may_end_early=False)
    try:
        _, lock = context.repairer.foresee(experiment)
        programs = Programs(space, _versions(context, lock))
        imports = programs.preload or _main_import(context, experiment, lock)
    except Unbuildable:
        return context.tester.test(experiment)
    plainest = programs.menu.complete({})
    text = _checked(programs.at(plainest).text) if plainest else "\n".join([*imports, ""])
    # A first cold run fills the cache of bytecode, and has the baseline's environment repaired if it must be.
    experiment = replace(experiment, settings=replace(experiment.settings, timeout=given.timeout))
    old = context.tester.test(replace(experiment, script=replace(repro.script, text=text)), purpose="control")
    if old.obstacle:
        return old
    new = context.tester.test(replace(old.experiment, cell=held_equal(old, after), may_repair=False), purpose="control")
    if new.obstacle:
        return new
    if others := not_held_equal(old.ran_in, new.ran_in, baseline.package, context.profiles):
        context.note(of_other_changes(others))
    if programs.lacking:
        context.note(f"The space has no {programs.lacking} for {baseline} with these packages, so it was not used.")

    watching = repro.but(watch=[OBSERVED, PREMISE, HANDED_ON])
    on_old, on_new = (
        replace(watching.experiment(side.cell, may_repair=False), warm=imports * may_warm, may_end_early=False)
        for side in (old, new)
    )
    on_old = replace(on_old, port_rounds=0)
    surveyed = _survey(context, space, on_old) if programs.factors else []
    tolerance = Tolerance(_RTOL if given.rtol is None else given.rtol, _ATOL if given.atol is None else given.atol)
    return Ground(
        repro,
        old,
        new,
        Programs(space, _versions(context, old.ran_in), surveyed),
        Arena(on_old, on_new, context.attempt, tolerance),
        Wheels(old, new, context.environments, context.profiles),
    )


def _repro(context: Context, space: Space, package: str) -> Repro:
    given = context.loader.given
    requirements = [package, *space.requirements, *_frameworks(context, space, given)]
    repro = context.loader.read(
        Script("program.py", block_of({"dependencies": requirements}) + "pass\n", is_draft=True)
    )
    timeout = given.timeout if "timeout" in given.model_fields_set else _TIMEOUT
    # Forks share their hash seed, so the order of a set would look steady on each side, and differ between them.
    env = {"PYTHONHASHSEED": "0", **given.env}
    return portable(context, repro.but(seed=None, timeout=timeout, env=env))  # a hunt's seed chooses its programs


def _frameworks(context: Context, space: Space, given: Settings) -> list[str]:
    """Those that the user asked for, else the first that is not kept out."""
    package_of = context.profiles.package_of
    wanted, unwanted = {package_of(name_of(each)) for each in given.with_}, set(map(package_of, given.without))
    allowed = {name_of(each[0]): each for each in space.frameworks if each and name_of(each[0]) not in unwanted}
    chosen = [name for name in allowed if name in wanted] or list(allowed)[:1]
    return [requirement for name in chosen for requirement in allowed[name]]


def _versions(context: Context, lock: Lock) -> dict[str, str]:
    return {context.profiles.package_of(name): version for name, version in lock.versions.items()}


def _main_import(context: Context, experiment: Experiment, lock: Lock) -> tuple[str, ...]:
    cell = experiment.cell
    own = {name for name in lock.pins if context.profiles.package_of(name) == cell.builds[0].package}
    with context.environments.use(lock, experiment.settings.installer, cell.label) as environment:
        module = main_module(environment, own)
    return (f"import {module}",) if module else ()


def _checked(text: str) -> str:
    if isinstance(error := syntax.parse(text), SyntaxError):
        raise InputError(
            f"The space's plainest program is not valid Python ({error.msg}: {(error.text or '').strip()!r}).",
            "Mend the template or that value's code.",
        )
    return text


def _survey(context: Context, space: Space, side: Experiment) -> list[Surveyed]:
    if not space.survey:
        return []
    script, settings = replace(side.script, text=space.survey), replace(side.settings, watch=("found",))
    outcome = context.attempt(replace(side, script=script, settings=settings)).kept.outcome
    try:
        return TypeAdapter(list[Surveyed]).validate_json(str(outcome.values["found"].value))
    except (KeyError, ValidationError):
        why = outcome if outcome.status != "pass" else "its global `found` is no list of values in JSON"
        context.note(f"The space's survey of the baseline added no values: {why}.")
        return []
