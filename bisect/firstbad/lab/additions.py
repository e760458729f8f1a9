"""The repairs that add a package, for a failure that shows one to be missing."""

import re
from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad.host.index import Catalogue
from firstbad.lab.setup_faults import is_raised_by_library, requested_package
from firstbad.model import tags
from firstbad.model.cell import Cell
from firstbad.model.experiment import Trial
from firstbad.model.profile import Profiles
from firstbad.model.python import STANDARD
from firstbad.model.repairs import AddedFramework, AddedOnRequest, AddedOptional, AddedPackage
from firstbad.model.signature import Signature


class Additions:
    def __init__(self, profiles: Profiles, catalogue: Catalogue) -> None:
        self._profiles = profiles
        self._catalogue = catalogue

    def for_failure(self, trial: Trial) -> Iterator[Cell]:
        failure = trial.failure
        if (spares := trial.cell.spares) and _may_lack(spares, trial):
            yield trial.cell.repaired(
                AddedFramework(spares), requirements=(*trial.cell.requirements, *spares), spares=()
            )
        if requested := requested_package(failure):
            yield from self._adding(trial, AddedOnRequest(str(_canonical(requested))))
        for module in trial.outcome.guarded or ():
            yield from self._adding(trial, AddedOptional(self.package_of_module(module)))
        forgotten = missing_module(failure)
        if forgotten and not forgotten.startswith("_"):
            is_known = self._profiles.provider(forgotten) is not None
            if is_known or forgotten not in STANDARD:
                guessed = not is_known and not self.is_routine(trial)
                yield from self._adding(trial, AddedPackage(self.package_of_module(forgotten), guessed))

    def is_routine(self, trial: Trial) -> bool:
        """Whether its failure is anything but a dependency that the build forgot and that no profile knows of."""
        known = {module for profile in self._profiles.active(trial.ran_in.pins) for module in profile.undeclared}
        module = missing_module(trial.failure)
        known |= set(trial.cell.spares)
        return module is None or module in known or requested_package(trial.failure) is not None

    def package_of_module(self, module: str) -> str:
        known = self._profiles.provider(module)
        return Requirement(known).name if known else canonicalize_name(module.strip("_"))

    def _adding(self, trial: Trial, repair: AddedPackage | AddedOnRequest | AddedOptional) -> Iterator[Cell]:
        cell, wanted = trial.cell, Requirement(repair.package)
        profile = self._profiles.of(wanted.name)
        is_there = repair.package in cell.requirements if wanted.extras else wanted.name in trial.ran_in.pins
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


def _may_lack(frameworks: tuple[str, ...], trial: Trial) -> bool:
    """A package that can do without a framework leaves None in its place."""
    said = " ".join([str(trial.failure), *(trial.outcome.guarded or ())]).lower()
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
