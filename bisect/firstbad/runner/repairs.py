"""Which repairs are worth trying on a cell that cannot be built, or that fails for its environment's sake.

Each method yields repaired cells, likeliest first. The repairer tries them, and keeps one only if it helps.
"""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import islice

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from firstbad.index.catalogue import Catalogue
from firstbad.model import tags
from firstbad.model.cell import (
    AddedFramework,
    AddedOnRequest,
    AddedOptional,
    AddedPackage,
    BroughtFile,
    Cell,
    ChangedPython,
    MovedDay,
    NewerForPython,
    PairedCompanions,
    TookWheel,
    WaitedForRequirement,
)
from firstbad.model.days import today
from firstbad.model.errors import Obstacle
from firstbad.model.lock import Lock
from firstbad.model.outcome import Signature
from firstbad.model.profile import Companion, Profiles
from firstbad.model.python import STANDARD
from firstbad.model.run import Run
from firstbad.repro import beside
from firstbad.runner.setup_faults import is_raised_by_library, requested_package

_NEIGHBOURS = (timedelta(days=14), timedelta(days=-14), timedelta(days=30))
_CATCHING_UP = timedelta(days=180)  # after which a new Python is no excuse for a dependency


class Additions:
    def __init__(self, profiles: Profiles, catalogue: Catalogue) -> None:
        self._profiles = profiles
        self._catalogue = catalogue

    def for_failure(self, run: Run) -> Iterator[Cell]:
        failure = run.failure
        if (spares := run.cell.spares) and _may_lack(spares, run):
            yield run.cell.repaired(AddedFramework(spares), requirements=(*run.cell.requirements, *spares), spares=())
        if requested := requested_package(failure):
            yield from self._adding(run, AddedOnRequest(str(_canonical(requested))))
        for module in run.outcome.guarded or ():
            yield from self._adding(run, AddedOptional(self.package_of_module(module)))
        forgotten = missing_module(failure)
        if forgotten and not forgotten.startswith("_"):
            is_known = self._profiles.provider(forgotten) is not None
            if is_known or forgotten not in STANDARD:
                guessed = not is_known and not self.is_routine(run)
                yield from self._adding(run, AddedPackage(self.package_of_module(forgotten), guessed))

    def is_routine(self, run: Run) -> bool:
        """Whether its failure is anything but a dependency that the build forgot and that no profile knows of."""
        known = {module for profile in self._profiles.active(run.ran_in.pins) for module in profile.undeclared}
        module = missing_module(run.failure)
        known |= set(run.cell.spares)
        return module is None or module in known or requested_package(run.failure) is not None

    def package_of_module(self, module: str) -> str:
        known = self._profiles.provider(module)
        return Requirement(known).name if known else canonicalize_name(module.strip("_"))

    def _adding(self, run: Run, repair: AddedPackage | AddedOnRequest | AddedOptional) -> Iterator[Cell]:
        cell, wanted = run.cell, Requirement(repair.package)
        profile = self._profiles.of(wanted.name)
        is_there = repair.package in cell.requirements if wanted.extras else wanted.name in run.ran_in.pins
        if is_there or profile.is_framework or profile.name in cell.absent:
            return
        if not (releases := self._catalogue.matching(wanted.name, wanted.specifier, cell.as_of)):
            return
        # Where uv rejects the day's metadata, it would otherwise go back years, to an sdist that compiles for ages.
        has_wheel = tags.minor_of(cell.python) in releases[-1].wheel_pythons and not wanted.extras
        yield cell.repaired(
            repair,
            requirements=(*cell.requirements, repair.package),
            wheels_only=(*cell.wheels_only, wanted.name) if has_wheel else cell.wheels_only,
        )


def _may_lack(frameworks: tuple[str, ...], run: Run) -> bool:
    """A package that can do without a framework leaves None in its place."""
    said = " ".join([str(run.failure), *(run.outcome.guarded or ())]).lower()
    return "nonetype" in said or any(Requirement(each).name in said for each in frameworks)


def missing_module(failure: Signature) -> str | None:
    """A top-level module that installed code, not the script, could not import."""
    for link in (failure, *failure.related):
        found = re.match(r"No module named '(\w+)'", link.message)
        if found and is_raised_by_library(link) and found[1].lower() in failure.message.lower():
            return found[1]
    return None


def _canonical(text: str) -> Requirement:
    requirement = Requirement(text)
    requirement.name = canonicalize_name(requirement.name)
    return requirement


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

    def for_failure(self, run: Run, is_not_the_bug: bool) -> Iterator[Cell]:
        """Another day or Python could take away a bug too, so they need to know that this failure is none."""
        cell, failure = run.cell, run.failure
        yield from _with_file(run)
        yield from self._companions(cell, run.ran_in, failure)
        yield from self._additions.for_failure(run)
        yield from self._newer_for_python(run)
        if is_not_the_bug and _dependency_fails_to_load(cell, failure):
            yield from _neighbouring_days(cell)
        if is_not_the_bug and _needs_another_python(failure):
            yield from _other_pythons(cell)

    def is_routine(self, run: Run) -> bool:
        """Whether the failure, once repaired, is a matter of set-up: seldom anyone's bug."""
        return self._additions.is_routine(run)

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

    def _newer_for_python(self, run: Run) -> Iterator[Cell]:
        """The dependency that raised may be from before the interpreter, as under a --python newer than the build."""
        cell, lock = run.cell, run.ran_in
        appeared = tags.released(tags.minor_of(cell.python))
        raisers = [frame.file for frame in run.failure.frames if not frame.file.startswith("<python>")]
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


def _with_file(run: Run) -> Iterator[Cell]:
    """For a name that the script puts together, and so could not be read from its text."""
    cell, folder = run.cell, run.spec.script.folder
    fault = run.outcome.setup_fault
    if not fault or fault.kind != "file" or not folder:
        return
    # A signature has no paths, so the name of one in the working folder is taken from the log.
    for name in (fault.subject, *re.findall(r"'<run>/work/([^'\n]+)'", run.outcome.log)[-1:]):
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
