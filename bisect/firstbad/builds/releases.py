"""Turns the releases on the index into builds."""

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

    def all_builds(self, package: str) -> list[Build]:
        """Return a build for each release, oldest first, including pre-releases and yanked ones."""
        releases = self._catalogue.releases(package)
        if not releases:
            raise InputError(
                f"The index has no package named {package}.",
                "Check its spelling (a package's name can differ from its import's), and --index-url.",
            )
        return [self.smallest_variant(package, release) for release in releases]

    def with_wheels(self, package: str) -> list[Build]:
        """Return the releases that have wheels, oldest first, without substituting CPU-only variants."""
        listed = self._catalogue.releases(package) or []
        return [Build.from_release(package, release) for release in listed if release.wheel_pythons]

    def smallest_variant(self, package: str, release: Release) -> Build:
        """Return the build for a release, using its CPU-only variant if there is one for the same Python versions."""
        profile = self._profiles.get(package)
        plain = Build.from_release(package, release)
        cpu_releases: list[Release] | None = None
        if profile.cpu_distribution:
            cpu_releases = self._catalogue.releases(profile.cpu_distribution, plain.dependency_date)
        elif profile.cpu_index:
            cpu_releases = self._catalogue.for_index(profile.cpu_index).releases(package, plain.dependency_date)
        # One version can be listed several times: as 2.3.0 for macOS, and as 2.3.0+cpu for Linux.
        same = [each for each in cpu_releases or () if each.version.partition("+")[0] == release.version]
        usable = [each for each in same if each.pythons and each.pythons >= release.pythons]
        cpu_release = min(usable, key=lambda each: each.parsed_version.local != "cpu", default=None)
        if not cpu_release:
            return plain
        if profile.cpu_distribution:
            return replace(plain, distribution=profile.cpu_distribution, release=cpu_release)
        # Keep the plain version, which tags and ranges use: 2.1.0+cpu would sort above 2.1.0.
        renamed = Release(
            version=release.version, uploaded=release.uploaded, yanked=release.yanked, files=cpu_release.files
        )
        return self.downloaded(package, renamed)

    def downloaded(self, package: str, release: Release) -> Build:
        """Return a build that downloads the release's wheel directly.

        This keeps a separate index out of the resolution, where its copies of other packages could shadow the real
        ones.
        """

        def obtain(interpreter: Interpreter) -> Wheel:
            if not (file := release.wheel(interpreter.minor)):
                raise Unbuildable(f"{package} {release.version} has no wheel for Python 3.{interpreter.minor}.")
            wheel = self._wheels.download(file.url, file.sha256, absent=(403, 404, 410))
            if not wheel:
                raise Unbuildable(f"{package} {release.version} is listed, but its wheel is gone.")
            return wheel

        return replace(Build.from_release(package, release), get_wheel=obtain, pythons=release.wheel_pythons)
