"""Repairs for a cell that cannot be built, or that fails for its environment's sake rather than the bug's.

Each function yields candidates, likeliest first. The caller bounds how many are tried, keeps one only
if it helps, and lists it in the finding.
"""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from firstbad.machine import Machine
from firstbad.model.cell import Cell
from firstbad.model.days import today
from firstbad.model.lock import Lock
from firstbad.model.profile import Companion
from firstbad.model.python import STANDARD
from firstbad.model.signature import SCRIPT, Signature
from firstbad.model.tags import minor_of

_NEIGHBOURS = (timedelta(days=14), timedelta(days=-14), timedelta(days=30))


def for_unbuildable(machine: Machine, cell: Cell, reason: str) -> Iterator[Cell]:
    culprit = re.search(r"Failed to (?:download and )?build `([\w.-]+)", reason)
    own = {build.distribution for build in cell.builds}
    if culprit and (name := canonicalize_name(culprit[1])) not in (*cell.wheels_only, *own):
        yield cell.repaired(
            f"took a wheel of {name}, whose sdist does not build", wheels_only=(*cell.wheels_only, name)
        )
    if cell.day_may_move and cell.as_of and (day := _first_possible_day(machine, cell)) > cell.as_of:
        yield cell.repaired(f"took dependencies as of {day}, since a requirement is that new", as_of=day)
    if "does not support Python" not in reason:
        yield from _neighbouring_days(cell)
    yield from _other_pythons(cell)


def for_failure(machine: Machine, cell: Cell, lock: Lock, failure: Signature, bug_is_known: bool) -> Iterator[Cell]:
    yield from _companions(machine, cell, lock)
    yield from _missing_package(machine, cell, lock, failure)
    if bug_is_known and _dependency_fails_to_load(cell, failure):
        yield from _neighbouring_days(cell)
    if bug_is_known and _needs_another_python(failure):
        yield from _other_pythons(cell)


def is_routine(machine: Machine, lock: Lock, failure: Signature) -> bool:
    """Whether the profiles know this kind of failure as a slip of packaging, which is seldom anyone's bug."""
    known = {module for profile in machine.profiles.active(lock.pins) for module in profile.undeclared}
    module = _missing_module(failure)
    return module is None or module in known


def _neighbouring_days(cell: Cell) -> Iterator[Cell]:
    if cell.day_may_move and cell.as_of:
        for day in (cell.as_of + step for step in _NEIGHBOURS if cell.as_of + step <= today()):
            yield cell.repaired(f"took dependencies as of {day} instead of {cell.as_of}", as_of=day, day_may_move=False)


def _other_pythons(cell: Cell) -> Iterator[Cell]:
    for python in cell.other_pythons:
        yield cell.repaired(f"used Python {python} instead of {cell.python}", python=python, other_pythons=())


def _first_possible_day(machine: Machine, cell: Cell) -> date:
    days = [build.world for build in cell.builds]
    own = {build.package for build in cell.builds}
    for requirement in map(Requirement, cell.requirements):
        if requirement.name not in own and not requirement.url:
            releases = machine.catalogue.matching(requirement.name, requirement.specifier, None)
            first = min((release.uploaded for release in releases if release.uploaded), default=None)
            days.append(min(first.date() + timedelta(days=1), today()) if first else None)
    return max(filter(None, days), default=date.min)


def _companions(machine: Machine, cell: Cell, lock: Lock) -> Iterator[Cell]:
    package_of = machine.profiles.package_of
    versions = {package_of(name): Version(pin.version) for name, pin in lock.pins.items() if not pin.url}
    chosen = {build.package for build in cell.builds} | set(lock.exempt) | cell.absent
    limits: list[str] = []
    added: list[str] = []
    env: dict[str, str] = {}
    for rule in (rule for profile in machine.profiles.active(lock.pins) for rule in profile.companions):
        if all(_holds(Requirement(condition), versions) for condition in rule.when):
            broken = (each for each in map(Requirement, rule.limit) if not _holds(each, versions))
            limits += [str(each) for each in broken if each.name in versions and each.name not in chosen]
            added += [each for each in _additions(rule, versions) if Requirement(each).name not in {*versions, *chosen}]
            env |= {name: value for name, value in rule.env.items() if name not in dict(cell.env)}
    if changes := list(dict.fromkeys([*limits, *added, *(f"{name}={value}" for name, value in env.items())])):
        yield cell.repaired(
            f"paired its companions: {', '.join(changes)}",
            limits=(*cell.limits, *limits),
            requirements=(*cell.requirements, *dict.fromkeys(added)),
            env=(*cell.env, *env.items()),
        )


def _holds(requirement: Requirement, versions: dict[str, Version]) -> bool:
    version = versions.get(requirement.name)
    return version is not None and requirement.specifier.contains(version.base_version)


def _additions(rule: Companion, versions: dict[str, Version]) -> list[str]:
    leader = versions[Requirement(rule.when[0]).name]
    return [each.replace("{series}", f"{leader.major}.{leader.minor}") for each in rule.add]


def _missing_module(failure: Signature) -> str | None:
    """A top-level module that installed code, not the script, could not import."""
    for link in (failure, *failure.related):
        found = re.match(r"No module named '(\w+)'", link.message)
        frames = [frame for frame in link.frames if not frame.file.startswith("<python>")]
        by_library = frames and frames[-1].file != SCRIPT
        if found and by_library and found[1].lower() in failure.message.lower():
            return found[1]
    return None


def _missing_package(machine: Machine, cell: Cell, lock: Lock, failure: Signature) -> Iterator[Cell]:
    module = _missing_module(failure)
    if not module or module.startswith("_"):
        return
    known = machine.profiles.provider(module)
    name = Requirement(known).name if known else canonicalize_name(module.strip("_"))
    profile = machine.profiles.of(name)
    if (module in STANDARD and not known) or profile.is_framework or profile.name in cell.absent:
        return
    releases = [] if name in lock.pins else machine.catalogue.matching(name, SpecifierSet(), cell.as_of)
    if releases:
        guess = "" if known or is_routine(machine, lock, failure) else " (guessed from the import's name)"
        # Where uv rejects the day's metadata, it would otherwise go back years, to an sdist that compiles for ages.
        has_wheel = minor_of(cell.python) in releases[-1].wheel_pythons
        yield cell.repaired(
            f"added {name}{guess}, which is imported but not declared",
            requirements=(*cell.requirements, name),
            wheels_only=(*cell.wheels_only, name) if has_wheel else cell.wheels_only,
        )


def _dependency_fails_to_load(cell: Cell, failure: Signature) -> bool:
    """Whether it broke while a module of another package was being imported."""
    loading = [frame.file for frame in failure.frames if frame.function == "<module>" and frame.file[0] != "<"]
    own = tuple(build.package.replace("-", "_") for build in cell.builds)
    return bool(loading) and not loading[-1].lower().startswith(own) and not _missing_module(failure)


def _needs_another_python(failure: Signature) -> bool:
    gone = re.match(r"No module named '(\w+)'|cannot import name \S+ from '(\w+)", failure.message)
    on_import = any(frame.function == "<module>" and frame.file[0] != "<" for frame in failure.frames)
    refused_by_python = on_import and failure.frames[-1].file.startswith("<python>")
    return failure.type == "SyntaxError" or refused_by_python or bool(gone and (gone[1] or gone[2]) in STANDARD)
