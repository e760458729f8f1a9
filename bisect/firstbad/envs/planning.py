"""Chooses a cell for each build: a cut-off date for its dependencies, and a Python from the time of its release."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta

from packaging.requirements import Requirement

from firstbad.index.catalogue import Catalogue
from firstbad.installers.interpreters import Interpreters
from firstbad.model import tags
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.days import today
from firstbad.model.errors import InputError
from firstbad.model.events import Note
from firstbad.model.profile import Profiles
from firstbad.model.repro import Repro

_MIN_PYTHON_AGE = timedelta(days=365)  # the first wheels for a new Python are often broken, or lack their dependencies
_MAX_PYTHON_AGE = timedelta(days=5 * 365)


class Planner:
    def __init__(
        self, repro: Repro, profiles: Profiles, catalogue: Catalogue, interpreters: Interpreters, note: Note
    ) -> None:
        self._repro = repro
        self._profiles = profiles
        self._catalogue = catalogue
        self._interpreters = interpreters
        self._note = note

    def cells(self, builds: Sequence[Build], prefer: str | None = None) -> list[Cell]:
        """Return a cell for each build, using as few different Pythons as possible."""
        cells = self.choose_pythons([self.draft([build]) for build in builds], prefer)
        if any(build.created_at is None for build in builds) and not self._repro.settings.as_of:
            self._note(
                "The index gives no upload times, so dependencies are today's rather than those of each build's day."
            )
        return cells

    def cell(self, build: Build) -> Cell:
        return self.cells([build])[0]

    def draft(
        self,
        builds: Sequence[Build],
        *,
        label: str | None = None,
        python: str | None = None,
        as_of: date | None = None,
        env: Mapping[str, str] | None = None,
        absent: frozenset[str] = frozenset(),
        axes: Mapping[str, str] | None = None,
    ) -> Cell:
        """Return a cell for `builds` that has a Python only if the user chose one. `choose_pythons` sets the others."""
        settings = self._repro.settings
        chosen = python or settings.python or ""
        fixed_day = as_of or settings.as_of
        package_of = self._profiles.package_name
        absent = absent.union(map(package_of, settings.without)) - {build.package for build in builds}
        variables = {**settings.env, **(env or {})}
        requirements = self._requirements_with(variables, builds)
        return Cell(
            label=label or ", ".join(map(str, builds)),
            builds=tuple(builds),
            requirements=tuple(each for each in requirements if package_of(Requirement(each).name) not in absent),
            python=chosen and self._add_patch_number(chosen),
            is_python_given=bool(chosen),
            as_of=fixed_day or (builds[0].dependency_date if builds else today()),
            env=tuple(variables.items()),
            absent=absent,
            axes=tuple((axes or {}).items()),
            day_may_move=not fixed_day,
            fallback_frameworks=tuple(
                each for each in self._repro.fallback_frameworks if Requirement(each).name not in absent
            ),
            forced_pins=self._reported_pins(builds, absent),
            wheels_only=self._too_slow_to_build(builds) if settings.is_from_report else (),
        )

    def choose_pythons(self, drafts: Sequence[Cell], prefer: str | None = None) -> list[Cell]:
        """Give a Python to each cell that has none yet, using as few different ones as possible."""
        prefer = prefer or self._repro.settings.prefer_python
        favourite = tags.minor_version(prefer) if prefer else None
        suitable = {index: self._best_minors(cell, favourite) for index, cell in enumerate(drafts) if not cell.python}
        cells = list(drafts)
        while suitable:
            served = Counter(minor for minors in suitable.values() for minor in minors)
            best = max(served, key=lambda minor: (minor == favourite, served[minor], minor))
            for index in [index for index, minors in suitable.items() if best in minors]:
                del suitable[index]
                others = self._fallback_pythons(cells[index], best)
                cells[index] = replace(cells[index], python=self._add_patch_number(f"3.{best}"), other_pythons=others)
        return cells

    def is_possible(self, draft: Cell) -> bool:
        """Whether the index lists files of all the cell's builds for one and the same Python."""
        minors = self._supported_minors(draft)
        return tags.minor_version(draft.python) in minors if draft.python else bool(minors)

    def _requirements_with(self, variables: Mapping[str, str], builds: Sequence[Build]) -> list[str]:
        """Return the repro's requirements, with the backend that these variables choose in place of the default one."""
        repro = self._repro
        requirements = list(repro.requirements)
        names = {Requirement(each).name for each in requirements}
        for backends in filter(None, (profile.backends for profile in self._profiles.for_installed(names))):
            chosen = backends.chosen_by(repro.script.code, variables)
            if not chosen or not repro.is_inferred:
                continue
            wanted = {*repro.settings.with_, *(build.package for build in builds), *backends.packages[chosen]}
            for default in set(backends.packages[backends.default]) - wanted:
                if default in requirements and not re.search(
                    rf"(import|from) {re.escape(default)}\b", repro.script.code
                ):
                    requirements.remove(default)
            requirements += [each for each in backends.packages[chosen] if Requirement(each).name not in names]
        return requirements

    def _reported_pins(self, builds: Sequence[Build], absent: frozenset[str]) -> tuple[str, ...]:
        """Return the versions that the reporter listed, under --as-reported, except for tested and absent packages."""
        settings, package_of = self._repro.settings, self._profiles.package_name
        excluded = {*absent, *(build.package for build in builds)}
        pins = settings.reported_with if settings.as_reported else []
        return tuple(each for each in pins if package_of(Requirement(each).name) not in excluded)

    def _too_slow_to_build(self, builds: Sequence[Build]) -> tuple[str, ...]:
        """Return the packages that must not be built from source when the script comes from a bug report.

        A report gives no range, so its search meets old releases that would compile for many minutes and then fail.
        """
        listed = [name for profile in self._profiles.all() for name in profile.slow_to_build]
        for build in builds:
            if build.release and not build.release.wheel_pythons:
                newest = (self._catalogue.releases(build.distribution) or [build.release])[-1]
                listed += [build.distribution] if newest.is_compiled else []
        return tuple(dict.fromkeys(listed))

    def _supported_minors(self, cell: Cell) -> frozenset[int]:
        """Return the minor versions of Python that the script and all the cell's builds support."""
        minors = tags.minors_allowed_by(str(self._repro.requires_python))
        return minors.intersection(*(build.pythons for build in cell.builds))

    def _best_minors(self, cell: Cell, favourite: int | None) -> frozenset[int]:
        """Return the best minor versions of Python for a cell. A preference that would leave none is ignored."""
        minors = self._supported_minors(cell) or tags.minors_allowed_by(str(self._repro.requires_python))
        if not minors:
            oldest, newest = min(tags.testable_minors()), max(tags.testable_minors())
            raise InputError(
                f"No Python from 3.{oldest} to 3.{newest} satisfies {self._repro.requires_python}.",
                f"Correct requires-python in {self._repro.name}, or pass --python.",
            )
        for preferred in self._preferred_minors(cell, minors, favourite):
            minors = minors & preferred or minors
        return minors

    def _preferred_minors(
        self, cell: Cell, possible: frozenset[int], favourite: int | None
    ) -> Iterator[frozenset[int]]:
        """Yield sets of preferred minor versions of Python, the most important preference first."""
        day = cell.as_of or today()
        yield from (build.release.wheel_pythons for build in cell.builds if build.release)
        dependencies = list(self._dependency_minors(cell))
        yield from (frozenset().union(*releases) for releases in dependencies)
        yield frozenset(minor for minor in possible if tags.python_release_date(minor) <= day) or frozenset(
            {min(possible)}
        )
        yield from (releases[-1] for releases in dependencies)
        yield frozenset({favourite} if favourite else ())
        yield frozenset(
            minor for minor in possible if _MIN_PYTHON_AGE <= day - tags.python_release_date(minor) <= _MAX_PYTHON_AGE
        )
        yield self._installed_minors()

    def _dependency_minors(self, cell: Cell) -> Iterator[list[frozenset[int]]]:
        """For each requirement that is not under test, yield the Pythons that each of its recent releases supports."""
        own = {build.package for build in cell.builds}
        for requirement in map(Requirement, cell.requirements):
            if self._profiles.package_name(requirement.name) in own or requirement.url or requirement.marker:
                continue
            if releases := self._catalogue.matching(requirement.name, requirement.specifier, cell.as_of):
                yield [release.wheel_pythons or release.pythons for release in releases[-20:]]

    def _fallback_pythons(self, cell: Cell, chosen: int) -> tuple[str, ...]:
        others = self._supported_minors(cell) - {chosen}
        nearest = sorted(others & self._installed_minors() or others, key=lambda minor: (abs(minor - chosen), minor))
        return tuple(self._add_patch_number(f"3.{minor}") for minor in nearest[:2])

    def _add_patch_number(self, python: str) -> str:
        """Return `python`, adding a patch number if requires-python rules out the patch release that it would get."""
        wanted, minor = self._repro.requires_python, tags.minor_version(python)
        patches = tags.allowed_patch_versions(wanted, minor)
        if python.count(".") > 1 or not patches or not re.search(rf"\b3\.{minor}\.\d", str(wanted)):
            return python
        if usual := self._interpreters.find_local(python):
            if usual.version in wanted:
                return python
        elif patches[-1].endswith(".99"):  # the newest would be fetched
            return python
        installed = (each.version for each in self._interpreters.installed if each.minor == minor)
        named = [each for each in patches if each in re.findall(r"3\.\d+\.\d+", str(wanted))]
        return next(
            iter(wanted.filter(installed)), (named or [each for each in patches if not each.endswith(".99")])[-1]
        )

    def _installed_minors(self) -> frozenset[int]:
        return frozenset(interpreter.minor for interpreter in self._interpreters.installed)
