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
from firstbad.model.records import MissingName
from firstbad.model.run import Run
from firstbad.porting.moves import BuildApi, History, Move
from firstbad.porting.needs_port import installed_versions
from firstbad.porting.wheel_api import WheelApi

_cached_api = lru_cache(maxsize=128)(WheelApi)


class TargetBuild:
    """The build on which a run failed, which its script is to be ported to."""

    def __init__(self, run: Run, profiles: Profiles, catalogue: Catalogue, archives: Archives) -> None:
        self._build = run.build
        self._pins = {profiles.package_name(name): pin for name, pin in run.resolved_lock.pins.items() if not pin.url}
        self._installed = installed_versions(run, profiles)
        self._catalogue = catalogue
        self._archives = archives

    @cached_property
    def versions(self) -> dict[str, Version]:
        """The installed versions. A nightly's number does not show its age, so it counts as the release before it."""
        versions = dict(self._installed)
        if not self._is_release and (earlier := self._other_releases[: self._position]):
            versions[self._build.package] = earlier[-1].parsed_version
        return versions

    @cached_property
    def api(self) -> WheelApi | None:
        """The names that the build defines, or None if it has no wheel."""
        pin, release = self._pins.get(self._build.package), self._build.release
        if pin and pin.wheel:
            return _cached_api(self._archives.for_wheel(pin.wheel))
        archive = self._archives.for_release(release) if release else None
        return _cached_api(archive) if archive else None

    def lacks(self, name: str) -> bool:
        return bool(self.api and self.api.look_up(name).is_missing)

    def find_replacement(self, name: str, rules: list[NameRule]) -> Move | MissingName | None:
        """Follow a name that the build lacks through the package's wheels, to its replacement or its removal."""
        assert self.api
        builds = [
            BuildApi(each.version, each.parsed_version.release[:2], self._release_api(each))
            for each in self._other_releases
        ]
        builds.insert(self._position, BuildApi(self._build.short_label, None, self.api))
        return History(builds, self._position, rules).follow(name)

    def count_modules(self, name: str) -> int:
        """Count the leading parts of a dotted name that are modules. For another package, assume all but the last."""
        modules = self.api.look_up(name).modules if self.api else 0
        return modules or max(1, name.count("."))

    @property
    def _is_release(self) -> bool:
        return self._build.release is not None and not self._build.is_nightly

    @cached_property
    def _other_releases(self) -> list[Release]:
        """The package's other releases that have a wheel, oldest first."""
        releases = self._catalogue.matching(self._build.package, SpecifierSet(), None)
        return [each for each in releases if each.wheels and each.parsed_version != self._build.parsed_version]

    @cached_property
    def _position(self) -> int:
        """The index at which this build belongs among the other releases."""
        number, made = self._build.parsed_version, self._build.created_at
        if number and self._is_release:
            return bisect_right(self._other_releases, number, key=lambda release: release.parsed_version)
        is_older = [not (made and each.uploaded) or each.uploaded <= made for each in self._other_releases]
        return max((index + 1 for index, older in enumerate(is_older) if older), default=0)

    def _release_api(self, release: Release) -> WheelApi:
        archive = self._archives.for_release(release)
        assert archive
        return _cached_api(archive)
