"""Keeps twins out of one environment: distributions that install the same files, such as keras and keras-nightly."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from firstbad.builds.releases import Releases
from firstbad.builds.wheel_files import WheelFiles
from firstbad.index.catalogue import Catalogue
from firstbad.index.wheels import Wheels
from firstbad.model.build import Build, Wheel, is_pin, name_and_version
from firstbad.model.cell import Cell
from firstbad.model.lock import Pin
from firstbad.model.profile import Profiles
from firstbad.model.python import Interpreter


@dataclass
class ResolverInput:
    """What the resolver is asked for."""

    lines: list[str] = field(default_factory=list)
    wheels: dict[str, Wheel] = field(default_factory=dict)
    excluded: set[str] = field(default_factory=set)  # other distributions of a package that is there already
    exempt: set[str] = field(default_factory=set)  # from the cut-off
    contents: list[str | None] = field(default_factory=list)  # hashes, since an index may replace a file


class ResolverInputs:
    def __init__(
        self, profiles: Profiles, catalogue: Catalogue, wheels: Wheels, releases: Releases, wheel_files: WheelFiles
    ) -> None:
        self._profiles = profiles
        self._catalogue = catalogue
        self._wheels = wheels
        self._releases = releases
        self._wheel_files = wheel_files

    def takes_work(self, cell: Cell) -> bool:
        """Whether a wheel may have to be fetched or made before the cell's request is known."""
        if any(build.obtain for build in cell.builds) or any("@" in each for each in cell.requirements):
            return True
        return any(self._profiles.of(Requirement(each).name).cpu_index for each in cell.requirements)

    def absent_among(self, names: Iterable[str], cell: Cell) -> list[str]:
        return [name for name in names if self._profiles.package_of(name) in cell.absent]

    def of(self, cell: Cell, interpreter: Interpreter) -> ResolverInput:
        request, profiles = ResolverInput(), self._profiles
        builds = {build.package: build for build in cell.builds}
        extras: dict[str, set[str]] = {}
        requirements = list(map(Requirement, cell.requirements))
        # Where a package is asked for under two names, the more particular one stands for both.
        names = {
            profiles.package_of(each.name): each.name
            for each in requirements
            if profiles.package_of(each.name) != each.name
        }
        for requirement in requirements:
            package = profiles.package_of(requirement.name)
            stand_in = None if package in builds or package in names else self._stand_in(requirement, cell, interpreter)
            if stand_in and stand_in.obtain:
                builds[package] = stand_in
            if package in builds:
                extras.setdefault(package, set()).update(requirement.extras)
                continue
            if stand_in:
                requirement.name = stand_in.distribution
            else:
                requirement.name = names.get(package) or self._nightly_twin(requirement, cell) or requirement.name
            request.lines.append(str(requirement))
            # A plain `keras` leaves the choice open, since a TensorFlow nightly may require keras-nightly.
            is_open = requirement.name == package and not requirement.url and not is_pin(requirement.specifier)
            if not is_open or profiles.of(package).is_framework:
                request.excluded |= profiles.of(package).distributions - {requirement.name}
            if is_pin(requirement.specifier):
                request.exempt.add(canonicalize_name(requirement.name))
        request.exempt |= {canonicalize_name(Requirement(each).name) for each in cell.listed}
        for package, build in builds.items():
            self._add(request, build, extras.get(package, set()), interpreter)
        return request

    def _nightly_twin(self, requirement: Requirement, cell: Cell) -> str | None:
        """Return the distribution of nightlies to install for `requirement`, where a framework's nightly is tested.

        A release of tf-keras, for one, is made for the TensorFlow release of the same number.
        """
        profile = self._profiles.of(requirement.name)
        held = {Requirement(each).name for each in (*cell.preferences, *cell.limits, *cell.listed)}
        if profile.is_framework or requirement.url or is_pin(requirement.specifier) or profile.name in held:
            return None
        if not any(build.is_nightly and self._profiles.of(build.package).is_framework for build in cell.builds):
            return None
        for name in profile.nightly.distributions:
            nightlies = self._catalogue.matching(name, requirement.specifier, cell.as_of)
            releases = self._catalogue.matching(profile.name, requirement.specifier, cell.as_of)
            if nightlies and (not releases or nightlies[-1].number > releases[-1].number):
                return name
        return None

    def _stand_in(self, requirement: Requirement, cell: Cell, interpreter: Interpreter) -> Build | None:
        """A build to take a requirement's place: the wheel that it points to, or its CPU-only twin."""
        if requirement.marker:
            return None
        if requirement.url:
            is_wheel = re.search(r"\.whl($|[?#])", requirement.url)
            return self._wheel_files.build(requirement.name, requirement.url) if is_wheel else None
        profile = self._profiles.of(requirement.name)
        if requirement.name != profile.name or not (profile.cpu_distribution or profile.cpu_index):
            return None
        preferred = (each.split("==") for each in cell.preferences)
        versions = [version for name, version in preferred if name in profile.distributions]
        constraints = map(Requirement, (*cell.limits, *cell.listed))
        limits = [each.specifier for each in constraints if each.name in profile.distributions]
        specifier = SpecifierSet(",".join(map(str, [requirement.specifier, *limits])))
        candidates = self._catalogue.matching(profile.name, specifier, cell.as_of)
        usable = [release for release in candidates if interpreter.minor in release.pythons]
        usable = [release for release in usable if release.version in versions] or usable
        build = self._releases.lightest(profile.name, usable[-1]) if usable else None
        return build if build and (build.obtain or build.distribution != profile.name) else None

    def _add(self, request: ResolverInput, build: Build, extras: set[str], interpreter: Interpreter) -> None:
        suffix = f"[{','.join(sorted(extras))}]" if extras else ""
        name = build.distribution
        if build.obtain:
            wheel = build.obtain(interpreter)
            name = name_and_version(wheel.filename)[0]
            request.wheels[name] = wheel
            request.lines.append(f"{name}{suffix} @ {self._wheels.path(wheel).as_uri()}")
        elif build.release:
            request.lines.append(f"{name}{suffix}=={build.release.version}")
            request.contents += [file.sha256 for file in build.release.files if interpreter.minor in file.pythons]
        request.exempt.add(name)  # a wheel for a new Python can be weeks younger than its release
        request.excluded |= self._profiles.of(build.package).distributions - {name}


def find_twins(names: Iterable[str], profiles: Profiles) -> list[str]:
    """Return the distributions of the first package that is among `names` more than once, or an empty list."""
    by_package: dict[str, list[str]] = defaultdict(list)
    for name in names:
        by_package[profiles.package_of(name)].append(name)
    return next((group for group in by_package.values() if len(group) > 1), [])


def keep_one_twin(
    twins: list[str], pins: Mapping[str, Pin], request: ResolverInput, cell: Cell, profiles: Profiles
) -> ResolverInput:
    """Return a request in which one of `twins` stands in for the others.

    A nightly is kept before a release, since whatever requires it needs its newer code. The exception is a release
    that the cell restricts to versions which the nightly does not have.
    """
    profile = profiles.of(twins[0])
    ranking = [*profile.nightly.distributions, profile.cpu_distribution, profile.name]
    kept = min(twins, key=ranking.index)
    for limit in map(Requirement, (*request.lines, *cell.limits)):
        name = canonicalize_name(limit.name)
        if name in twins and not pins[kept].url and not limit.specifier.contains(pins[kept].version, prereleases=True):
            kept = name
            break
    dropped = set(twins) - {kept}
    lines = [line for line in request.lines if canonicalize_name(Requirement(line).name) not in dropped]
    # It is asked for by name, in case only a dropped twin required it.
    return replace(request, lines=[*lines, kept], excluded=request.excluded | dropped)
