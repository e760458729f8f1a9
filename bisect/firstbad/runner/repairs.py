"""Proposes repairs for a cell that cannot be installed, or whose environment makes the script fail.

Repaired cells are yielded with the likeliest first. `Retries` runs them, and keeps one only if it helps.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import islice

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from firstbad.index.catalogue import Catalogue
from firstbad.model import tags
from firstbad.model.cell import Cell, Repair
from firstbad.model.days import today
from firstbad.model.errors import InstallProblem
from firstbad.model.lock import Lock
from firstbad.model.outcome import Signature
from firstbad.model.profile import CompatibilityRule, Profiles
from firstbad.model.python import STDLIB_MODULES
from firstbad.model.run import Run
from firstbad.repro.script_files import may_copy
from firstbad.runner.setup_faults import is_raised_by_library, requested_package

_DATE_SHIFTS = (timedelta(days=14), timedelta(days=-14), timedelta(days=30))
_TIME_TO_SUPPORT_NEW_PYTHON = timedelta(days=180)


class Repairs:
    def __init__(self, profiles: Profiles, catalogue: Catalogue) -> None:
        self._profiles = profiles
        self._catalogue = catalogue

    def for_unbuildable(self, cell: Cell, install_problem: InstallProblem) -> Iterator[Cell]:
        """Yield variants of a cell that may install: with a wheel for an sdist, another date or another Python."""
        own = {build.distribution for build in cell.builds}
        if install_problem.is_stalled:
            return
        if install_problem.sdist in own:  # a few days make no difference to its own setup.py, but the interpreter may
            yield from islice(_with_other_pythons(cell), 1)
            return
        if install_problem.sdist and install_problem.sdist not in cell.wheels_only:
            repair = f"took a wheel of {install_problem.sdist}, whose sdist does not build"
            yield cell.with_repair(repair, wheels_only=(*cell.wheels_only, install_problem.sdist))
        if cell.day_may_move and cell.as_of and (day := self._first_possible_day(cell)) > cell.as_of:
            yield cell.with_repair(
                f"took dependencies as of {day}, since a requirement did not exist before then", as_of=day
            )
        if not install_problem.wrong_python:
            yield from _with_nearby_dates(cell)
        yield from _with_other_pythons(cell)

    def for_failure(self, run: Run, is_unrelated_failure: bool) -> Iterator[Cell]:
        """Yield variants of the run's cell in which its failure may go away.

        Another date or Python could hide a real bug, so those are tried only for a failure that is not the bug.
        """
        cell, failure = run.cell, run.failure
        yield from _add_missing_file(run)
        yield from self._apply_compatibility_rules(cell, run.resolved_lock, failure)
        yield from self._add_missing_packages(run)
        yield from self._upgrade_dependency_for_python(run)
        if is_unrelated_failure and _dependency_fails_to_load(cell, failure):
            yield from _with_nearby_dates(cell)
        if is_unrelated_failure and _needs_another_python(failure):
            yield from _with_other_pythons(cell)

    def is_routine(self, run: Run) -> bool:
        """Whether a failure that a repair removed was only a matter of set-up, and so is unlikely to be the bug.

        All are, except the import of a dependency that the build did not declare and that no profile knows about.
        """
        known = {
            module for profile in self._profiles.for_installed(run.resolved_lock.pins) for module in profile.undeclared
        }
        module = _missing_module(run.failure)
        known |= set(run.cell.fallback_frameworks)
        return module is None or module in known or requested_package(run.failure) is not None

    def _add_missing_packages(self, run: Run) -> Iterator[Cell]:
        """Yield the cell with each package added whose absence may have caused the run's failure."""
        cell, failure = run.cell, run.failure
        if (frameworks := cell.fallback_frameworks) and _may_need_framework(frameworks, run):
            repair = f"added {', '.join(frameworks)}, as the script does not run without a framework"
            yield replace(cell, fallback_frameworks=()).with_repair(
                repair, requirements=(*cell.requirements, *frameworks)
            )
        if requested := requested_package(failure):
            package = str(_canonical_requirement(requested))
            yield from self._add_package(run, package, f"added {package}, which the error says to install")
        for package in map(self._package_for_module, run.outcome.guarded or ()):
            repair = f"added {package}, an optional package that the failing line uses"
            yield from self._add_package(run, package, repair)
        module = _missing_module(failure)
        if module and not module.startswith("_"):
            is_known = self._profiles.requirement_for_module(module) is not None
            if is_known or module not in STDLIB_MODULES:
                package = self._package_for_module(module)
                guess = "" if is_known or self.is_routine(run) else " (guessed from the import's name)"
                yield from self._add_package(
                    run, package, f"added {package}{guess}, which is imported but not declared"
                )

    def _package_for_module(self, module: str) -> str:
        known = self._profiles.requirement_for_module(module)
        return Requirement(known).name if known else canonicalize_name(module.strip("_"))

    def _add_package(self, run: Run, package: str, repair: Repair) -> Iterator[Cell]:
        """Yield the cell with `package` added, unless it is installed, excluded, a framework, or not on the index."""
        cell, wanted = run.cell, Requirement(package)
        profile = self._profiles.get(wanted.name)
        is_installed = package in cell.requirements if wanted.extras else wanted.name in run.resolved_lock.pins
        if is_installed or profile.is_framework or profile.name in cell.absent:
            return
        if not (releases := self._catalogue.matching(wanted.name, wanted.specifier, cell.as_of)):
            return
        # Insist on a wheel. If uv rejects that day's metadata, it goes back years, to an sdist that is slow to build.
        has_wheel = tags.minor_version(cell.python) in releases[-1].wheel_pythons and not wanted.extras
        yield cell.with_repair(
            repair,
            requirements=(*cell.requirements, package),
            wheels_only=(*cell.wheels_only, wanted.name) if has_wheel else cell.wheels_only,
        )

    def _first_possible_day(self, cell: Cell) -> date:
        """Return the first date on which the cell's builds and all its requirements existed."""
        days = [build.dependency_date for build in cell.builds if build.dependency_date]
        own = {build.package for build in cell.builds}
        for requirement in map(Requirement, cell.requirements):
            if requirement.name in own or requirement.url:
                continue
            releases = self._catalogue.matching(requirement.name, requirement.specifier, None)
            if first := min((release.uploaded for release in releases if release.uploaded), default=None):
                days.append(min(first.date() + timedelta(days=1), today()))
        return max(days, default=date.min)

    def _apply_compatibility_rules(self, cell: Cell, lock: Lock, failure: Signature) -> Iterator[Cell]:
        """Yield the cell with the constraints, packages and variables that the profiles prescribe for this failure."""
        package_of = self._profiles.package_name
        versions = {package_of(name): Version(pin.version) for name, pin in lock.pins.items() if not pin.url}
        chosen = {build.package for build in cell.builds} | set(lock.exempt) | cell.absent
        limits: list[str] = []
        added: list[str] = []
        env: dict[str, str] = {}
        for rule in (rule for profile in self._profiles.for_installed(lock.pins) for rule in profile.companions):
            is_installed = all(_is_satisfied(Requirement(condition), versions) for condition in rule.when)
            if not is_installed or not re.search(rule.symptom, str(failure)):
                continue
            broken = (each for each in map(Requirement, rule.limit) if not _is_satisfied(each, versions))
            limits += [str(each) for each in broken if each.name in versions and each.name not in chosen]
            added += [
                each
                for each in _requirements_to_add(rule, versions)
                if Requirement(each).name not in {*versions, *chosen}
            ]
            env |= {name: value for name, value in rule.env.items() if name not in dict(cell.env)}
        if changes := tuple(dict.fromkeys([*limits, *added, *(f"{name}={value}" for name, value in env.items())])):
            yield replace(cell, constraints=(*cell.constraints, *limits)).with_repair(
                f"made related packages compatible: {', '.join(changes)}",
                requirements=(*cell.requirements, *dict.fromkeys(added)),
                env=(*cell.env, *env.items()),
            )

    def _upgrade_dependency_for_python(self, run: Run) -> Iterator[Cell]:
        """Yield the cell with a newer release of the dependency that raised, if its release is older than the Python.

        That happens when --python is newer than the build.
        """
        cell, lock = run.cell, run.resolved_lock
        appeared = tags.python_release_date(tags.minor_version(cell.python))
        files = [frame.file for frame in run.failure.frames if not frame.file.startswith("<python>")]
        if not files or not cell.as_of or cell.as_of > appeared + _TIME_TO_SUPPORT_NEW_PYTHON:
            return
        name = self._package_for_module(files[-1].partition("/")[0].removesuffix(".py"))
        if name not in lock.pins or name in lock.exempt or lock.pins[name].url:  # the user chose the exempt versions
            return
        since = self._catalogue.matching(name, SpecifierSet(f">={lock.pins[name].version}"), None)
        older = [each for each in since if each.uploaded and each.uploaded.date() < appeared]
        later = [each for each in since if each not in older]
        if since and since[0] in older and later:
            pin = f"{name}=={later[0].version}"
            repair = f"took {pin}, as that day's release is older than Python {cell.python}"
            yield cell.with_repair(repair, requirements=(*cell.requirements, pin))


def _may_need_framework(frameworks: tuple[str, ...], run: Run) -> bool:
    """Whether the failure names one of the frameworks, or mentions the None that stands in for a missing one."""
    error_text = " ".join([str(run.failure), *(run.outcome.guarded or ())]).lower()
    return "nonetype" in error_text or any(Requirement(each).name in error_text for each in frameworks)


def _missing_module(failure: Signature) -> str | None:
    """Return the top-level module that installed code, not the script, could not import."""
    for link in (failure, *failure.related):
        found = re.match(r"No module named '(\w+)'", link.message)
        if found and is_raised_by_library(link) and found[1].lower() in failure.message.lower():
            return found[1]
    return None


def _canonical_requirement(text: str) -> Requirement:
    requirement = Requirement(text)
    requirement.name = canonicalize_name(requirement.name)
    return requirement


def _add_missing_file(run: Run) -> Iterator[Cell]:
    """Yield the cell with the file that the run could not find, if it is in the script's folder.

    This covers file names that the script computes, which cannot be read from its text.
    """
    cell, folder = run.cell, run.spec.script.folder
    fault = run.outcome.setup_fault
    if not fault or fault.kind != "file" or not folder:
        return
    # A signature has no paths, so the name of one in the working folder is taken from the log.
    for name in (fault.subject, *re.findall(r"'<run>/work/([^'\n]+)'", run.outcome.log)[-1:]):
        if name not in cell.files and may_copy(folder, name):
            yield cell.with_repair(f"copied {name} from the script's folder", files=(*cell.files, name))


def _with_nearby_dates(cell: Cell) -> Iterator[Cell]:
    if cell.day_may_move and cell.as_of:
        for day in (cell.as_of + step for step in _DATE_SHIFTS if cell.as_of + step <= today()):
            yield cell.with_repair(
                f"took dependencies as of {day} instead of {cell.as_of}", as_of=day, day_may_move=False
            )


def _with_other_pythons(cell: Cell) -> Iterator[Cell]:
    for python in cell.other_pythons:
        yield cell.with_repair(f"used Python {python} instead of {cell.python}", python=python, other_pythons=())


def _is_satisfied(requirement: Requirement, versions: dict[str, Version]) -> bool:
    version = versions.get(requirement.name)
    return version is not None and requirement.specifier.contains(version.base_version)


def _requirements_to_add(rule: CompatibilityRule, versions: dict[str, Version]) -> list[str]:
    """Return the rule's `add` list, with "{series}" replaced by the major.minor version of its first package."""
    version = versions[Requirement(rule.when[0]).name]
    return [each.replace("{series}", f"{version.major}.{version.minor}") for each in rule.add]


def _dependency_fails_to_load(cell: Cell, failure: Signature) -> bool:
    """Whether the failure happened during the import of a package other than those under test."""
    loading = [frame.file for frame in failure.frames if frame.function == "<module>" and frame.file[0] != "<"]
    own = tuple(build.package.replace("-", "_") for build in cell.builds)
    return bool(loading) and not loading[-1].lower().startswith(own) and not _missing_module(failure)


def _needs_another_python(failure: Signature) -> bool:
    """Whether the failure suggests the wrong Python: a syntax error, or a failed import of the standard library."""
    gone = re.match(r"No module named '(\w+)'|cannot import name \S+ from '(\w+)", failure.message)
    on_import = any(frame.function == "<module>" and frame.file[0] != "<" for frame in failure.frames)
    raised_by_stdlib = on_import and failure.frames[-1].file.startswith("<python>")
    return failure.type == "SyntaxError" or raised_by_stdlib or bool(gone and (gone[1] or gone[2]) in STDLIB_MODULES)
