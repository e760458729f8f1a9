"""Which repairs are worth trying on a cell that cannot be built, or that fails for its environment's sake.

Each method yields repaired cells, likeliest first. The repairer tries them, and keeps one only if it helps.
"""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import islice

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from firstbad.host.index import Catalogue
from firstbad.lab.additions import Additions, missing_module
from firstbad.model import tags
from firstbad.model.cell import Cell
from firstbad.model.days import today
from firstbad.model.errors import Obstacle
from firstbad.model.experiment import Trial
from firstbad.model.lock import Lock
from firstbad.model.profile import Companion, Profiles
from firstbad.model.python import STANDARD
from firstbad.model.repairs import (
    BroughtFile,
    ChangedPython,
    MovedDay,
    NewerForPython,
    PairedCompanions,
    TookWheel,
    WaitedForRequirement,
)
from firstbad.model.signature import Signature
from firstbad.repro import beside

_NEIGHBOURS = (timedelta(days=14), timedelta(days=-14), timedelta(days=30))
_CATCHING_UP = timedelta(days=180)  # after which a new Python is no excuse for a dependency


class Repairs:
    def __init__(self, profiles: Profiles, catalogue: Catalogue) -> None:
        self._profiles = profiles
        self._catalogue = catalogue
        self._additions = Additions(profiles, catalogue)

    def for_unbuildable(self, cell: Cell, obstacle: Obstacle) -> Iterator[Cell]:
        own = {build.distribution for build in cell.builds}
        if obstacle.is_stalled:
            return
        if obstacle.sdist in own:  # a few days make no difference to its own setup.py, but the interpreter may
            yield from islice(_other_pythons(cell), 1)
            return
        if obstacle.sdist and obstacle.sdist not in cell.wheels_only:
            yield cell.repaired(TookWheel(obstacle.sdist), wheels_only=(*cell.wheels_only, obstacle.sdist))
        if cell.day_may_move and cell.as_of and (day := self._first_possible_day(cell)) > cell.as_of:
            yield cell.repaired(WaitedForRequirement(day), as_of=day)
        if not obstacle.wrong_python:
            yield from _neighbouring_days(cell)
        yield from _other_pythons(cell)

    def for_failure(self, trial: Trial, is_not_the_bug: bool) -> Iterator[Cell]:
        """Another day or Python could take away a bug too, so they need to know that this failure is none."""
        cell, failure = trial.cell, trial.failure
        yield from _with_file(trial)
        yield from self._companions(cell, trial.ran_in, failure)
        yield from self._additions.for_failure(trial)
        yield from self._newer_for_python(trial)
        if is_not_the_bug and _dependency_fails_to_load(cell, failure):
            yield from _neighbouring_days(cell)
        if is_not_the_bug and _needs_another_python(failure):
            yield from _other_pythons(cell)

    def is_routine(self, trial: Trial) -> bool:
        """Whether the failure, once repaired, is a matter of set-up: seldom anyone's bug."""
        return self._additions.is_routine(trial)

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

    def _newer_for_python(self, trial: Trial) -> Iterator[Cell]:
        """The dependency that raised may be from before the interpreter, as under a --python newer than the build."""
        cell, lock = trial.cell, trial.ran_in
        appeared = tags.released(tags.minor_of(cell.python))
        raisers = [frame.file for frame in trial.failure.frames if not frame.file.startswith("<python>")]
        if not raisers or not cell.as_of or cell.as_of > appeared + _CATCHING_UP:
            return
        name = self._additions.package_of_module(raisers[-1].partition("/")[0].removesuffix(".py"))
        if name not in lock.pins or name in lock.exempt or lock.pins[name].url:  # the exempt are the user's choice
            return
        since = self._catalogue.matching(name, SpecifierSet(f">={lock.pins[name].version}"), None)
        older = [each for each in since if each.uploaded and each.uploaded.date() < appeared]
        later = [each for each in since if each not in older]
        if since and since[0] in older and later:
            pin = f"{name}=={later[0].version}"
            yield cell.repaired(NewerForPython(pin, cell.python), requirements=(*cell.requirements, pin))


def _with_file(trial: Trial) -> Iterator[Cell]:
    """For a name that the script puts together, and so could not be read from its text."""
    cell, folder = trial.cell, trial.experiment.script.folder
    fault = trial.outcome.setup_fault
    if not fault or fault.kind != "file" or not folder:
        return
    # A signature has no paths, so the name of one in the working folder is taken from the log.
    for name in (fault.subject, *re.findall(r"'<run>/work/([^'\n]+)'", trial.outcome.log)[-1:]):
        if name not in cell.files and beside.may_bring(folder, name):
            yield cell.repaired(BroughtFile(name), files=(*cell.files, name))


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


def _dependency_fails_to_load(cell: Cell, failure: Signature) -> bool:
    """Whether it broke while a module of another package was being imported."""
    loading = [frame.file for frame in failure.frames if frame.function == "<module>" and frame.file[0] != "<"]
    own = tuple(build.package.replace("-", "_") for build in cell.builds)
    return bool(loading) and not loading[-1].lower().startswith(own) and not missing_module(failure)


def _needs_another_python(failure: Signature) -> bool:
    gone = re.match(r"No module named '(\w+)'|cannot import name \S+ from '(\w+)", failure.message)
    on_import = any(frame.function == "<module>" and frame.file[0] != "<" for frame in failure.frames)
    refused_by_python = on_import and failure.frames[-1].file.startswith("<python>")
    return failure.type == "SyntaxError" or refused_by_python or bool(gone and (gone[1] or gone[2]) in STANDARD)
