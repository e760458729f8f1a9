"""Which repairs are worth trying on a cell that cannot be built, or that fails for its environment's sake.

Each method yields repaired cells, likeliest first. The repairer tries them, and keeps one only if it helps.
"""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from firstbad.host.index import Catalogue
from firstbad.model import tags
from firstbad.model.cell import Cell
from firstbad.model.days import today
from firstbad.model.errors import Obstacle
from firstbad.model.lock import Lock
from firstbad.model.profile import Companion, Profiles
from firstbad.model.python import STANDARD
from firstbad.model.repairs import (
    AddedOnRequest,
    AddedPackage,
    ChangedPython,
    MovedDay,
    PairedCompanions,
    TookWheel,
    WaitedForRequirement,
)
from firstbad.model.signature import SCRIPT, Signature

_NEIGHBOURS = (timedelta(days=14), timedelta(days=-14), timedelta(days=30))
_PIP_INSTALL = re.compile(r"""\bpip3? install (?:-U |--upgrade )?["']?([A-Za-z0-9]+(?:[-_.][A-Za-z0-9]+)*)""")


class Repairs:
    def __init__(self, profiles: Profiles, catalogue: Catalogue) -> None:
        self._profiles = profiles
        self._catalogue = catalogue

    def for_unbuildable(self, cell: Cell, obstacle: Obstacle) -> Iterator[Cell]:
        own = {build.distribution for build in cell.builds}
        if obstacle.sdist and obstacle.sdist not in (*cell.wheels_only, *own):
            yield cell.repaired(TookWheel(obstacle.sdist), wheels_only=(*cell.wheels_only, obstacle.sdist))
        if cell.day_may_move and cell.as_of and (day := self._first_possible_day(cell)) > cell.as_of:
            yield cell.repaired(WaitedForRequirement(day), as_of=day)
        if not obstacle.wrong_python:
            yield from _neighbouring_days(cell)
        yield from _other_pythons(cell)

    def for_failure(self, cell: Cell, lock: Lock, failure: Signature, bug_is_known: bool) -> Iterator[Cell]:
        yield from self._companions(cell, lock, failure)
        if requested := _requested_package(failure):
            yield from self._with_package(cell, lock, AddedOnRequest(requested))
        yield from self._missing_package(cell, lock, failure)
        if bug_is_known and _dependency_fails_to_load(cell, failure):
            yield from _neighbouring_days(cell)
        if bug_is_known and _needs_another_python(failure):
            yield from _other_pythons(cell)

    def is_routine(self, lock: Lock, failure: Signature) -> bool:
        """Whether this is a slip of packaging that the profiles know, or an optional package: seldom anyone's bug."""
        known = {module for profile in self._profiles.active(lock.pins) for module in profile.undeclared}
        module = _missing_module(failure)
        return module is None or module in known or _requested_package(failure) is not None

    def _first_possible_day(self, cell: Cell) -> date:
        days = [build.world for build in cell.builds if build.world]
        own = {build.package for build in cell.builds}
        for requirement in map(Requirement, cell.requirements):
            if requirement.name in own or requirement.url:
                continue
            releases = self._catalogue.matching(requirement.name, requirement.specifier, None)
            if first := min((release.uploaded for release in releases if release.uploaded), default=None):
                days.append(min(first.date() + timedelta(days=1), today()))
        return max(days, default=date.min)

    def _companions(self, cell: Cell, lock: Lock, failure: Signature) -> Iterator[Cell]:
        package_of = self._profiles.package_of
        versions = {package_of(name): Version(pin.version) for name, pin in lock.pins.items() if not pin.url}
        chosen = {build.package for build in cell.builds} | set(lock.exempt) | cell.absent
        limits: list[str] = []
        added: list[str] = []
        env: dict[str, str] = {}
        for rule in (rule for profile in self._profiles.active(lock.pins) for rule in profile.companions):
            is_installed = all(_holds(Requirement(condition), versions) for condition in rule.when)
            if not is_installed or not re.search(rule.symptom, str(failure)):
                continue
            broken = (each for each in map(Requirement, rule.limit) if not _holds(each, versions))
            limits += [str(each) for each in broken if each.name in versions and each.name not in chosen]
            added += [each for each in _additions(rule, versions) if Requirement(each).name not in {*versions, *chosen}]
            env |= {name: value for name, value in rule.env.items() if name not in dict(cell.env)}
        if changes := tuple(dict.fromkeys([*limits, *added, *(f"{name}={value}" for name, value in env.items())])):
            yield cell.repaired(
                PairedCompanions(changes),
                limits=(*cell.limits, *limits),
                requirements=(*cell.requirements, *dict.fromkeys(added)),
                env=(*cell.env, *env.items()),
            )

    def _missing_package(self, cell: Cell, lock: Lock, failure: Signature) -> Iterator[Cell]:
        module = _missing_module(failure)
        if not module or module.startswith("_"):
            return
        known = self._profiles.provider(module)
        if module in STANDARD and not known:
            return
        name = Requirement(known).name if known else canonicalize_name(module.strip("_"))
        guessed = not known and not self.is_routine(lock, failure)
        yield from self._with_package(cell, lock, AddedPackage(name, guessed))

    def _with_package(self, cell: Cell, lock: Lock, repair: AddedPackage | AddedOnRequest) -> Iterator[Cell]:
        name = repair.package
        profile = self._profiles.of(name)
        if profile.is_framework or profile.name in cell.absent:
            return
        if name in lock.pins or not (releases := self._catalogue.matching(name, SpecifierSet(), cell.as_of)):
            return
        # Where uv rejects the day's metadata, it would otherwise go back years, to an sdist that compiles for ages.
        has_wheel = tags.minor_of(cell.python) in releases[-1].wheel_pythons
        yield cell.repaired(
            repair,
            requirements=(*cell.requirements, name),
            wheels_only=(*cell.wheels_only, name) if has_wheel else cell.wheels_only,
        )


def _neighbouring_days(cell: Cell) -> Iterator[Cell]:
    if cell.day_may_move and cell.as_of:
        for day in (cell.as_of + step for step in _NEIGHBOURS if cell.as_of + step <= today()):
            yield cell.repaired(MovedDay(cell.as_of, day), as_of=day, day_may_move=False)


def _other_pythons(cell: Cell) -> Iterator[Cell]:
    for python in cell.other_pythons:
        yield cell.repaired(ChangedPython(cell.python, python), python=python, other_pythons=())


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
        if found and _raised_by_library(link) and found[1].lower() in failure.message.lower():
            return found[1]
    return None


def _requested_package(failure: Signature) -> str | None:
    """The package that installed code, not the script, tells the user to install."""
    for link in (failure, *failure.related):
        if (found := _PIP_INSTALL.search(link.message)) and _raised_by_library(link):
            return canonicalize_name(found[1])
    return None


def _raised_by_library(failure: Signature) -> bool:
    frames = [frame for frame in failure.frames if not frame.file.startswith("<python>")]
    return bool(frames) and frames[-1].file != SCRIPT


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
