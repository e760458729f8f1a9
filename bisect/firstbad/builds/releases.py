"""Releases on the index, as builds."""

from dataclasses import replace

from firstbad.index.catalogue import Catalogue
from firstbad.index.wheels import Wheels
from firstbad.model.build import Build, Release, Wheel
from firstbad.model.errors import InputError, Unbuildable
from firstbad.model.profile import Profiles
from firstbad.model.python import Interpreter


class Releases:
    def __init__(self, catalogue: Catalogue, wheels: Wheels, profiles: Profiles) -> None:
        self._catalogue = catalogue
        self._wheels = wheels
        self._profiles = profiles

    def exist(self, package: str) -> bool:
        return self._catalogue.has(package)

    def of(self, package: str) -> list[Build]:
        """Oldest first, pre-releases and yanked ones included."""
        releases = self._catalogue.releases(package)
        if not releases:
            raise InputError(
                f"The index has no package named {package}.",
                "Check its spelling (a package's name can differ from its import's), and --index-url.",
            )
        return [self.lightest(package, release) for release in releases]

    def with_wheels(self, package: str) -> list[Build]:
        """Oldest first, and never a CPU-only twin."""
        listed = self._catalogue.releases(package) or []
        return [Build.of_release(package, release) for release in listed if release.wheel_pythons]

    def lightest(self, package: str, release: Release) -> Build:
        """`release`, as its CPU-only twin if it has one for the same Pythons."""
        profile = self._profiles.of(package)
        plain = Build.of_release(package, release)
        twins: list[Release] | None = None
        if profile.cpu_distribution:
            twins = self._catalogue.releases(profile.cpu_distribution, plain.world)
        elif profile.cpu_index:
            twins = self._catalogue.at(profile.cpu_index).releases(package, plain.world)
        # One version can be listed several times: as 2.3.0 for macOS, and as 2.3.0+cpu for Linux.
        same = [each for each in twins or () if each.version.partition("+")[0] == release.version]
        usable = [each for each in same if each.pythons and each.pythons >= release.pythons]
        twin = min(usable, key=lambda each: each.number.local != "cpu", default=None)
        if not twin:
            return plain
        if profile.cpu_distribution:
            return replace(plain, distribution=profile.cpu_distribution, release=twin)
        # Under the plain version, which tags and ranges know: 2.1.0+cpu is above 2.1.0.
        renamed = Release(version=release.version, uploaded=release.uploaded, yanked=release.yanked, files=twin.files)
        return self.downloaded(package, renamed)

    def downloaded(self, package: str, release: Release) -> Build:
        """A release of another index. Only its wheel is taken, lest that index's copies shadow real dependencies."""

        def obtain(interpreter: Interpreter) -> Wheel:
            if not (file := release.wheel(interpreter.minor)):
                raise Unbuildable(f"{package} {release.version} has no wheel for Python 3.{interpreter.minor}.")
            wheel = self._wheels.download(file.url, file.sha256, absent=(403, 404, 410))
            if not wheel:
                raise Unbuildable(f"{package} {release.version} is listed, but its wheel is gone.")
            return wheel

        return replace(Build.of_release(package, release), obtain=obtain, pythons=release.wheel_pythons)
