"""What the reader of a report needs to know of releases on the index."""

from collections.abc import Callable
from datetime import date
from functools import cache

from packaging.specifiers import SpecifierSet

from firstbad.analysis.scope import places_of, too_old
from firstbad.bug_reports.examples import Wheel
from firstbad.index.archives import Archives
from firstbad.index.catalogue import Catalogue
from firstbad.index.contents import Contents, Inside
from firstbad.model.build import Build, Release
from firstbad.model.errors import MachineError
from firstbad.repro.exports import Exports


class Insides:
    """`filed` is the day that the user gave, which counts for more than the report's own.

    `on_trouble` is told when a package's files cannot be read. Unless it raises, the reader does without them.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        contents: Contents,
        archives: Archives,
        filed: date | None,
        on_trouble: Callable[[str, MachineError], None],
    ) -> None:
        self._catalogue = catalogue
        self._contents = contents
        self._archives = archives
        self._filed = filed
        self._on_trouble = on_trouble
        self.of = cache(self._of)  # every reading of a report asks about the same releases
        self.wheel = cache(self._wheel)

    def exports(self, package: str, version: str | None, filed: date | None) -> Exports:
        inside = self.of(package, version, filed)
        return inside.exports if inside else {}

    def _of(self, package: str, version: str | None, filed: date | None) -> Inside | None:
        """Of the release that a report points to. None where that cannot be told."""
        try:
            release = self._release(package, version, filed)
            return self._contents.of(release) if release else Inside(modules=[], exports={})
        except MachineError as error:
            self._on_trouble(package, error)
            return None

    def _wheel(self, package: str, version: str | None, filed: date | None) -> Wheel | None:
        try:
            release = self._release(package, version, filed)
            archive = self._archives.of_release(release) if release else None
            return Wheel(archive.files, archive.text) if archive else None
        except MachineError as error:
            self._on_trouble(package, error)
            return None

    def _release(self, package: str, version: str | None, filed: date | None) -> Release | None:
        builds = [Build.of_release(package, each) for each in self._catalogue.matching(package, SpecifierSet(), None)]
        if not builds:
            return None
        builds = builds[len(too_old(builds)) :]
        return builds[next(iter(places_of(builds, version, self._filed or filed)), -1)].release
