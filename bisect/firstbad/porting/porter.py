"""Ports a script to the build on which it has just failed."""

from firstbad.index.archives import Archives, NotStored
from firstbad.index.catalogue import Catalogue
from firstbad.model.profile import Profiles
from firstbad.model.records import Absence
from firstbad.model.run import Run
from firstbad.model.script import Script
from firstbad.porting.needs_port import calls_for_a_port, lacks_a_name


class Porter:
    def __init__(self, profiles: Profiles, catalogue: Catalogue, archives: Archives) -> None:
        self._profiles = profiles
        self._catalogue = catalogue
        self._archives = archives
        self._answers: dict[Run, Script | Absence | None] = {}

    def lacks_a_name(self, run: Run) -> bool:
        return lacks_a_name(run, self._profiles)

    def port(self, run: Run) -> Script | Absence | None:
        """The script to try next; else what the build lacks, if that is known."""
        if run not in self._answers:
            self._answers[run] = self._port(run) if calls_for_a_port(run, self._profiles) else None
        return self._answers[run]

    def _port(self, run: Run) -> Script | Absence | None:
        from libcst import ParserSyntaxError  # it and griffe take a while to load

        from firstbad.porting.round import Round
        from firstbad.porting.target import Target

        try:
            return Round(run, Target(run, self._profiles, self._catalogue, self._archives), self._profiles).port()
        except (NotStored, ParserSyntaxError, RecursionError):
            return None
