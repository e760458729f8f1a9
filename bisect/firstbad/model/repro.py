"""A repro: a script with its requirements, and its settings as overridden by the command line."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from firstbad.model.cell import Cell
from firstbad.model.options import RunLimits, Settings
from firstbad.model.profile import Arrival
from firstbad.model.run import RunSettings, RunSpec
from firstbad.model.script import Script


@dataclass(frozen=True, eq=False)
class Repro:
    script: Script
    settings: Settings
    run_limits: RunLimits
    requirements: tuple[str, ...]
    requires_python: SpecifierSet
    notes: tuple[str, ...] = ()
    guessed: frozenset[str] = frozenset()  # requirements that were guessed from an import's name
    own_packages: tuple[str, ...] = ()  # the packages that the script itself asks for
    imported: frozenset[Path] = frozenset()  # the local files that it imports
    arrivals: tuple[Arrival, ...] = ()  # the parts of the package under test that it uses, and old releases lack
    is_inferred: bool = False  # its requirements were worked out from its code, and not listed by its author
    fallback_frameworks: tuple[str, ...] = ()  # frameworks to install only where a run fails without them
    # Only commands that follow one bug across builds set these two. In a comparison, a rename is a difference.
    port_rounds: int = 0
    may_end_early: bool = False
    warm: tuple[str, ...] = ()  # see `RunSpec.warm`

    @property
    def name(self) -> str:
        return self.script.name

    def requirements_on(self, package: str) -> list[Requirement]:
        """Return the repro's requirements on `package`."""
        parsed = map(Requirement, self.requirements)
        return [each for each in parsed if canonicalize_name(each.name) == package]

    def with_settings(self, **settings: Any) -> "Repro":
        return replace(self, settings=self.settings.model_copy(update=settings))

    def seeded(self) -> "Repro":
        """Return this repro with a random seed: its own, or else 0."""
        return self.with_settings(seed=self.settings.seed or 0)

    def seeded_if_watched(self) -> "Repro":
        """Set a seed if values are watched, unless the bug is flaky: a flaky search has to sample the randomness."""
        return self.seeded() if self.settings.watch and not self.settings.flaky else self

    def with_reported_versions(self) -> "Repro":
        """Return this repro, set to install the package versions that its bug report lists."""
        return self.with_settings(as_reported=True)

    def for_test(self, test: str) -> "Repro":
        return replace(self, script=replace(self.script, test=test, selected=()))

    def spec(self, cell: Cell, *, may_repair: bool = True) -> RunSpec:
        settings = RunSettings.from_options(self.settings, self.run_limits)
        symptoms = self.settings.symptoms
        may_catch_the_bug = self.script.has_except and bool(symptoms or self.settings.expect)
        by_line = may_catch_the_bug or any(symptom.kind in ("output", "title") for symptom in symptoms)
        return RunSpec(
            self.script,
            cell,
            settings,
            may_repair and self.settings.repair,
            by_line=by_line,
            port_rounds=self.port_rounds,
            may_end_early=self.may_end_early,
            warm=self.warm,
        )
