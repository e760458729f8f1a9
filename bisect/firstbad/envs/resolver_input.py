"""Turns a cell into the requirements that uv resolves.

It also keeps out duplicates: distributions that install the same files, such as keras and keras-nightly.
"""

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
from firstbad.model.build import Build, Wheel, is_pin, parse_wheel_name
from firstbad.model.cell import Cell
from firstbad.model.lock import Pin
from firstbad.model.profile import Profiles
from firstbad.model.python import Interpreter


@dataclass
class ResolverInput:
    """The requirement lines and options that uv is given for one cell."""

    lines: list[str] = field(default_factory=list)
    wheels: dict[str, Wheel] = field(default_factory=dict)
    excluded: set[str] = field(default_factory=set)  # duplicates of a package that is already required
    exempt: set[str] = field(default_factory=set)  # packages to which the cut-off date does not apply
    contents: list[str | None] = field(default_factory=list)  # file hashes, since an index may replace a file


class ResolverInputs:
    def __init__(
        self, profiles: Profiles, catalogue: Catalogue, wheels: Wheels, releases: Releases, wheel_files: WheelFiles
    ) -> None:
        self._profiles = profiles
        self._catalogue = catalogue
        self._wheels = wheels
        self._releases = releases
        self._wheel_files = wheel_files

    def may_need_wheels(self, cell: Cell) -> bool:
        """Whether a wheel may have to be downloaded or built before the cell can be resolved."""
        if any(build.get_wheel for build in cell.builds) or any("@" in each for each in cell.requirements):
            return True
        return any(self._profiles.get(Requirement(each).name).cpu_index for each in cell.requirements)

    def for_cell(self, cell: Cell, interpreter: Interpreter) -> ResolverInput:
        wanted, profiles = ResolverInput(), self._profiles
        builds = {build.package: build for build in cell.builds}
        extras: dict[str, set[str]] = {}
        requirements = list(map(Requirement, cell.requirements))
        # If a package is required under two names, the more specific one is used for both.
        names = {
            profiles.package_name(each.name): each.name
            for each in requirements
            if profiles.package_name(each.name) != each.name
        }
        for requirement in requirements:
            package = profiles.package_name(requirement.name)
            requirement.extras |= profiles.extras_for(package)
            substitute = (
                None if package in builds or package in names else self._substitute(requirement, cell, interpreter)
            )
            if substitute and substitute.get_wheel:
                builds[package] = substitute
            if package in builds:
                extras.setdefault(package, set()).update(requirement.extras)
                continue
            if substitute:
                requirement.name = substitute.distribution
            else:
                requirement.name = names.get(package) or self._matching_nightly(requirement, cell) or requirement.name
            wanted.lines.append(str(requirement))
            # A plain `keras` leaves the choice open, since a TensorFlow nightly may require keras-nightly.
            is_unpinned = requirement.name == package and not requirement.url and not is_pin(requirement.specifier)
            if not is_unpinned or profiles.get(package).is_framework:
                wanted.excluded |= profiles.get(package).distributions - {requirement.name}
            if is_pin(requirement.specifier):
                wanted.exempt.add(canonicalize_name(requirement.name))
        wanted.exempt |= {canonicalize_name(Requirement(each).name) for each in cell.forced_pins}
        for package, build in builds.items():
            self._add_build(wanted, build, extras.get(package, profiles.extras_for(package)), interpreter)
        return wanted

    def _matching_nightly(self, requirement: Requirement, cell: Cell) -> str | None:
        """Return the nightly distribution to install for `requirement`, if the cell tests a framework's nightly.

        A release of tf-keras, for example, only works with the TensorFlow release of the same number.
        """
        profile = self._profiles.get(requirement.name)
        constrained = {Requirement(each).name for each in (*cell.preferences, *cell.constraints, *cell.forced_pins)}
        if profile.is_framework or requirement.url or is_pin(requirement.specifier) or profile.name in constrained:
            return None
        if not any(build.is_nightly and self._profiles.get(build.package).is_framework for build in cell.builds):
            return None
        for name in profile.nightly.distributions:
            nightlies = self._catalogue.matching(name, requirement.specifier, cell.as_of)
            releases = self._catalogue.matching(profile.name, requirement.specifier, cell.as_of)
            if nightlies and (not releases or nightlies[-1].parsed_version > releases[-1].parsed_version):
                return name
        return None

    def _substitute(self, requirement: Requirement, cell: Cell, interpreter: Interpreter) -> Build | None:
        """Return a build to install for `requirement`: the wheel at its URL, or its CPU-only variant."""
        if requirement.marker:
            return None
        if requirement.url:
            is_wheel = re.search(r"\.whl($|[?#])", requirement.url)
            return self._wheel_files.build(requirement.name, requirement.url) if is_wheel else None
        profile = self._profiles.get(requirement.name)
        if requirement.name != profile.name or not (profile.cpu_distribution or profile.cpu_index):
            return None
        preferred = (each.split("==") for each in cell.preferences)
        versions = [version for name, version in preferred if name in profile.distributions]
        constraints = map(Requirement, (*cell.constraints, *cell.forced_pins))
        limits = [each.specifier for each in constraints if each.name in profile.distributions]
        specifier = SpecifierSet(",".join(map(str, [requirement.specifier, *limits])))
        candidates = self._catalogue.matching(profile.name, specifier, cell.as_of)
        usable = [release for release in candidates if interpreter.minor in release.pythons]
        usable = [release for release in usable if release.version in versions] or usable
        build = self._releases.smallest_variant(profile.name, usable[-1]) if usable else None
        return build if build and (build.get_wheel or build.distribution != profile.name) else None

    def _add_build(self, wanted: ResolverInput, build: Build, extras: set[str], interpreter: Interpreter) -> None:
        suffix = f"[{','.join(sorted(extras))}]" if extras else ""
        name = build.distribution
        if build.get_wheel:
            wheel = build.get_wheel(interpreter)
            name = parse_wheel_name(wheel.filename)[0]
            wanted.wheels[name] = wheel
            wanted.lines.append(f"{name}{suffix} @ {self._wheels.path(wheel).as_uri()}")
        elif build.release:
            wanted.lines.append(f"{name}{suffix}=={build.release.version}")
            wanted.contents += [file.sha256 for file in build.release.files if interpreter.minor in file.pythons]
        wanted.exempt.add(name)  # a wheel for a new Python can be weeks younger than its release
        wanted.excluded |= self._profiles.get(build.package).distributions - {name}


def find_duplicates(names: Iterable[str], profiles: Profiles) -> list[str]:
    """Return the distributions of the first package that is among `names` more than once, or an empty list."""
    by_package: dict[str, list[str]] = defaultdict(list)
    for name in names:
        by_package[profiles.package_name(name)].append(name)
    return next((group for group in by_package.values() if len(group) > 1), [])


def keep_one_duplicate(
    duplicates: list[str], pins: Mapping[str, Pin], wanted: ResolverInput, cell: Cell, profiles: Profiles
) -> ResolverInput:
    """Return a resolver input that keeps one of `duplicates` and excludes the others.

    A nightly is preferred to a release, since whatever requires it needs its newer code. The exception is a release
    that the cell restricts to versions which the nightly does not have.
    """
    profile = profiles.get(duplicates[0])
    ranking = [*profile.nightly.distributions, profile.cpu_distribution, profile.name]
    kept = min(duplicates, key=ranking.index)
    for limit in map(Requirement, (*wanted.lines, *cell.constraints)):
        name = canonicalize_name(limit.name)
        if (
            name in duplicates
            and not pins[kept].url
            and not limit.specifier.contains(pins[kept].version, prereleases=True)
        ):
            kept = name
            break
    dropped = set(duplicates) - {kept}
    lines = [line for line in wanted.lines if canonicalize_name(Requirement(line).name) not in dropped]
    # The kept one is required by name, in case only a dropped duplicate required it.
    return replace(wanted, lines=[*lines, kept], excluded=wanted.excluded | dropped)
