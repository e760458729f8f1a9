"""`qualify --dependencies`: makes the environment in which a build's dependencies have moved forward."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date

from packaging.version import Version

from firstbad.commands.qualify.results import Qualification, Upgrade
from firstbad.engine.request import Request
from firstbad.model import tags
from firstbad.model.build import Build, Release, releases_available_on
from firstbad.model.cell import Cell
from firstbad.model.days import today
from firstbad.model.errors import InputError, Unbuildable
from firstbad.model.lock import Lock
from firstbad.model.run import Run

# These run the tests and are no dependencies of the package, so they stay as they are.
_TEST_TOOLS = re.compile(r"pytest(-.*)?|pluggy|iniconfig")


class Upgrades:
    def __init__(self, request: Request, target: str) -> None:
        self._request = request
        self._target = target
        self._day = today() if target in ("newest", "pre", "nightly") else date.fromisoformat(target)
        self._cells: dict[Cell, Cell] = {}  # the moved cell for each of the baseline's
        self._upgrades: dict[tuple[str, str, str], Upgrade] = {}

    def environment_for(self, old: Run, planned: Cell) -> Cell:
        """Return the cell of the run `old` with its dependencies moved. `planned` is that cell before any repair."""
        if not old.lock:
            return planned
        if old.cell.as_of and old.cell.as_of > self._day:
            raise InputError(
                f"{old.build} starts with the dependencies of {old.cell.as_of}, which is after {self._day}.",
                "Give --dependencies a later date, or --as-of an earlier one.",
            )
        if old.cell not in self._cells:
            self._cells[old.cell] = self._move(old.cell, old.lock, planned)
        return self._cells[old.cell]

    def record(self, finding: Qualification) -> None:
        finding.dependencies = self._target
        finding.upgrades = [self._upgrades[key] for key in sorted(self._upgrades)]
        if self._cells and all(each.old == each.new for each in finding.upgrades):
            self._request.note("No dependency moved. To start from older ones, give --as-of DATE.")

    def _move(self, old: Cell, old_lock: Lock, planned: Cell) -> Cell:
        held = tuple(pin for pin in old_lock.pinned if _TEST_TOOLS.fullmatch(pin.partition("==")[0]))
        cell = replace(
            old,
            label=f"{old.label}, dependencies moved",
            as_of=self._day,
            preferences=held,
            constraints=planned.constraints,  # a repair's bound would hide the break that it mends
            other_pythons=(),
            day_may_move=False,
        )
        with suppress(Unbuildable):  # its run will give the reason
            lock = self._request.engine.resolver.lock(cell)
            if self._target in ("pre", "nightly"):
                # uv takes a pre-release that is preferred, and falls back to a release if a requirement rules it out.
                cell = replace(cell, preferences=(*held, *self._pre_releases(cell, lock)))
            if self._target == "nightly":
                cell = self._with_nightlies(cell, lock)
            self._list_upgrades(cell, old_lock, self._request.engine.resolver.lock(cell))
        return cell

    def _dependencies(self, cell: Cell, lock: Lock) -> dict[str, Version]:
        """Return the version of each locked package that may move."""
        fixed = {build.package for build in cell.builds}
        return {
            name: Version(pin.version)
            for name, pin in lock.pins.items()
            if not (pin.url or _TEST_TOOLS.fullmatch(name) or self._request.profiles.package_name(name) in fixed)
        }

    def _newest(self, name: str) -> Release | None:
        """Return the newest version that the target asks for, whatever the requirements say."""
        releases = releases_available_on(self._day, self._request.engine.catalogue.releases(name, self._day) or [])
        return next((each for each in reversed(releases) if each.files and self._is_wanted(each.parsed_version)), None)

    def _is_wanted(self, version: Version) -> bool:
        if version.is_devrelease:
            return self._target == "nightly"
        return not version.is_prerelease or self._target in ("pre", "nightly")

    def _pre_releases(self, cell: Cell, lock: Lock) -> Iterator[str]:
        for name, version in self._dependencies(cell, lock).items():
            newest = self._newest(name)
            if newest and newest.parsed_version.is_prerelease and newest.parsed_version > version:
                yield f"{name}=={newest.version}"

    def _with_nightlies(self, cell: Cell, lock: Lock) -> Cell:
        """Add the nightlies that have an index or a name of their own, each only if the cell still resolves."""
        for name, version in self._dependencies(cell, lock).items():
            for nightly in newer_nightlies(self._request, name, version, cell.python)[-1:]:
                with_nightly = replace(cell, builds=(*cell.builds, nightly))
                try:
                    self._request.engine.resolver.lock(with_nightly)
                except Unbuildable as error:
                    self._request.note(f"The nightly {nightly} was left out. {error.message}")
                else:
                    cell = with_nightly
        return cell

    def _list_upgrades(self, cell: Cell, old: Lock, new: Lock) -> None:
        held_back = {}
        for name, version in self._dependencies(cell, new).items():
            if (newest := self._newest(name)) and newest.parsed_version > version:
                held_back[name] = newest.version
        for name in {*old.changes_to(new), *held_back}:
            before, after = old.versions.get(name), new.versions.get(name)
            upgrade = Upgrade(package=name, old=before, new=after, held_back_from=held_back.get(name))
            self._upgrades[name, str(before), str(after)] = upgrade


def newer_nightlies(request: Request, name: str, version: Version, python: str) -> list[Build]:
    """List a dependency's nightlies after `version`, oldest first, if they have an index or a name of their own."""
    package = request.profiles.package_name(name)
    source = request.profiles.get(package).nightly
    if not (source.distributions or source.index or source.bucket or request.options.nightly_url):
        return []
    return [
        each
        for each in request.finder(package).nightlies.builds
        if tags.minor_version(python) in each.pythons and not each.yanked
        if not each.parsed_version or each.parsed_version > version
    ]
