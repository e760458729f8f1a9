"""Ports a script to the build on which it has just failed."""

from firstbad.host.archives import Archives, NotStored
from firstbad.host.index import Catalogue
from firstbad.model.experiment import Trial
from firstbad.model.findings import Absence
from firstbad.model.profile import Profiles
from firstbad.model.script import Script
from firstbad.porting.calls_for import calls_for_a_port, lacks_a_name


class Porter:
    def __init__(self, profiles: Profiles, catalogue: Catalogue, archives: Archives) -> None:
        self._profiles = profiles
        self._catalogue = catalogue
        self._archives = archives
        self._answers: dict[Trial, Script | Absence | None] = {}

    def lacks_a_name(self, trial: Trial) -> bool:
        return lacks_a_name(trial, self._profiles)

    def is_called_for(self, trial: Trial) -> bool:
        return calls_for_a_port(trial, self._profiles)

    def port(self, trial: Trial) -> Script | Absence | None:
        """The script to try next; else what the build lacks, if that is known."""
        if trial not in self._answers:
            self._answers[trial] = self._port(trial) if self.is_called_for(trial) else None
        return self._answers[trial]

    def _port(self, trial: Trial) -> Script | Absence | None:
        from libcst import ParserSyntaxError  # it and griffe take a while to load

        from firstbad.porting.round import Round
        from firstbad.porting.target import Target

        try:
            return Round(trial, Target(trial, self._profiles, self._catalogue, self._archives), self._profiles).port()
        except (NotStored, ParserSyntaxError, RecursionError):
            return None
