"""The build that a script is ported to: its versions, its names, and its place in the package's history."""

from bisect import bisect_right
from functools import cached_property, lru_cache

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from firstbad.index.archives import Archives
from firstbad.index.catalogue import Catalogue
from firstbad.model.build import Release
from firstbad.model.ports import NameRule
from firstbad.model.profile import Profiles
from firstbad.model.records import Absence
from firstbad.model.run import Run
from firstbad.porting.moves import History, Move, Stop
from firstbad.porting.needs_port import versions_in
from firstbad.porting.surface import Surface, as_in

_surface_of = lru_cache(maxsize=128)(Surface)


class Target:
    def __init__(self, run: Run, profiles: Profiles, catalogue: Catalogue, archives: Archives) -> None:
        self._build = run.build
        self._pins = {profiles.package_of(name): pin for name, pin in run.ran_in.pins.items() if not pin.url}
        self._installed = versions_in(run, profiles)
        self._catalogue = catalogue
        self._archives = archives

    @cached_property
    def versions(self) -> dict[str, Version]:
        """A nightly's own version says nothing of its age, so it counts as the newest release before it."""
        versions = dict(self._installed)
        if not self._is_release and (earlier := self._releases[: self._place]):
            versions[self._build.package] = earlier[-1].number
        return versions

    @cached_property
    def surface(self) -> Surface | None:
        """None for a build that has no wheel."""
        pin, release = self._pins.get(self._build.package), self._build.release
        if pin and pin.wheel:
            return _surface_of(self._archives.of_wheel(pin.wheel))
        archive = self._archives.of_release(release) if release else None
        return _surface_of(archive) if archive else None

    def lacks(self, name: str) -> bool:
        return bool(self.surface and self.surface.look_up(name).is_missing)

    def by_profile(self, name: str, rules: list[NameRule]) -> Move | None:
        new = as_in(self.surface, name, rules) if self.surface else None
        return Move(new, "renamed") if new else None

    def by_history(self, name: str, rules: list[NameRule]) -> Move | Absence | None:
        assert self.surface
        stops = [Stop(each.version, each.number.release[:2], self._surface(each)) for each in self._releases]
        stops.insert(self._place, Stop(self._build.short_label, None, self.surface))
        return History(stops, self._place, rules).follow(name)

    def modules_in(self, name: str) -> int:
        """Of another package's name, all but the last part are taken for modules."""
        modules = self.surface.look_up(name).modules if self.surface else 0
        return modules or max(1, name.count("."))

    @property
    def _is_release(self) -> bool:
        return self._build.release is not None and not self._build.is_nightly

    @cached_property
    def _releases(self) -> list[Release]:
        """The others that have a wheel."""
        releases = self._catalogue.matching(self._build.package, SpecifierSet(), None)
        return [each for each in releases if each.wheels and each.number != self._build.number]

    @cached_property
    def _place(self) -> int:
        number, made = self._build.number, self._build.made
        if number and self._is_release:
            return bisect_right(self._releases, number, key=lambda release: release.number)
        is_older = [not (made and each.uploaded) or each.uploaded <= made for each in self._releases]
        return max((index + 1 for index, older in enumerate(is_older) if older), default=0)

    def _surface(self, release: Release) -> Surface:
        archive = self._archives.of_release(release)
        assert archive
        return _surface_of(archive)
