"""Ports a script to the build on which it has just failed."""

from firstbad.index.archives import Archives, NotStored
from firstbad.index.catalogue import Catalogue
from firstbad.model.profile import Profiles
from firstbad.model.records import MissingName
from firstbad.model.run import Run
from firstbad.model.script import Script
from firstbad.porting.needs_port import calls_for_a_port, lacks_a_name


class Porter:
    """Ports scripts that have failed, and remembers the result for each run."""

    def __init__(self, profiles: Profiles, catalogue: Catalogue, archives: Archives) -> None:
        self._profiles = profiles
        self._catalogue = catalogue
        self._archives = archives
        self._answers: dict[Run, Script | MissingName | None] = {}

    def lacks_a_name(self, run: Run) -> bool:
        return lacks_a_name(run, self._profiles)

    def port(self, run: Run) -> Script | MissingName | None:
        """Return the rewritten script to try next, or else the name that the build lacks, or else None."""
        if run not in self._answers:
            self._answers[run] = self._port(run) if calls_for_a_port(run, self._profiles) else None
        return self._answers[run]

    def _port(self, run: Run) -> Script | MissingName | None:
        from libcst import ParserSyntaxError  # it and griffe take a while to load

        from firstbad.porting.rewriter import ScriptRewriter
        from firstbad.porting.target import TargetBuild

        try:
            target = TargetBuild(run, self._profiles, self._catalogue, self._archives)
            return ScriptRewriter(run, target, self._profiles).port()
        except (NotStored, ParserSyntaxError, RecursionError):
            return None
