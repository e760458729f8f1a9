"""What the reader of a report needs to know of releases on the index."""

from datetime import date
from functools import cache

from packaging.specifiers import SpecifierSet

from firstbad.host.contents import Contents, Inside
from firstbad.host.index import Catalogue
from firstbad.inquiry.origin import places_of, too_old
from firstbad.model.build import Build
from firstbad.model.errors import MachineError
from firstbad.model.events import Note
from firstbad.repro.exports import Exports


class Insides:
    """`filed` is the day that the user gave, which counts for more than the report's own."""

    def __init__(self, catalogue: Catalogue, contents: Contents, filed: date | None, note: Note) -> None:
        self._catalogue = catalogue
        self._contents = contents
        self._filed = filed
        self._note = note
        self.of = cache(self._of)  # every reading of a report asks about the same releases

    def exports(self, package: str, version: str | None, filed: date | None) -> Exports:
        inside = self.of(package, version, filed)
        return inside.exports if inside else {}

    def _of(self, package: str, version: str | None, filed: date | None) -> Inside | None:
        """Of the release that a report points to. None where that cannot be told."""
        try:
            builds = [
                Build.of_release(package, each) for each in self._catalogue.matching(package, SpecifierSet(), None)
            ]
            if not builds:
                return Inside(modules=[], exports={})
            builds = builds[len(too_old(builds)) :]
            release = builds[next(iter(places_of(builds, version, self._filed or filed)), -1)].release
            return self._contents.of(release) if release else None
        except MachineError as error:  # `import` is of use with no index too
            self._note(f"The files of {package} could not be read: {error.message}")
            return None
