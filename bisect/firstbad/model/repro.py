"""A script with all that was settled about it: its requirements, and its settings under the command line's."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from firstbad.model.cell import Cell
from firstbad.model.options import Allowance, Settings
from firstbad.model.run import RunSettings, RunSpec
from firstbad.model.script import Script


@dataclass(frozen=True, eq=False)
class Repro:
    script: Script
    settings: Settings
    allowance: Allowance
    requirements: tuple[str, ...]
    requires_python: SpecifierSet
    notes: tuple[str, ...] = ()
    guessed: frozenset[str] = frozenset()  # requirements that are only an import's name
    own: tuple[str, ...] = ()  # the packages that the script itself asks for
    imported: frozenset[Path] = frozenset()  # the files around it that it imports
    spares: tuple[str, ...] = ()  # frameworks to install only where a run fails without them
    # Both are for the commands that follow one bug across builds. To a comparison, a rename is a difference.
    port_rounds: int = 0
    may_end_early: bool = False

    @property
    def name(self) -> str:
        return self.script.name

    def required(self, package: str) -> list[Requirement]:
        parsed = map(Requirement, self.requirements)
        return [each for each in parsed if canonicalize_name(each.name) == package]

    def but(self, **settings: Any) -> "Repro":
        return replace(self, settings=self.settings.model_copy(update=settings))

    def seeded(self) -> "Repro":
        return self.but(seed=self.settings.seed or 0)

    def seeded_if_watched(self) -> "Repro":
        """A seed would freeze the very chance that a flaky search has to sample."""
        return self.seeded() if self.settings.watch and not self.settings.flaky else self

    def as_reported(self) -> "Repro":
        """With the versions that its report lists, wherever it needs those packages."""
        return self.but(as_reported=True)

    def only_test(self, test: str) -> "Repro":
        return replace(self, script=replace(self.script, test=test))

    def spec(self, cell: Cell, *, may_repair: bool = True) -> RunSpec:
        settings = RunSettings.of(self.settings, self.allowance)
        symptoms = self.settings.symptoms
        may_catch_the_bug = self.script.has_except and bool(symptoms or self.settings.expect)
        by_line = may_catch_the_bug or any(symptom.kind == "output" for symptom in symptoms)
        return RunSpec(
            self.script,
            cell,
            settings,
            may_repair and self.settings.repair,
            by_line=by_line,
            port_rounds=self.port_rounds,
            may_end_early=self.may_end_early,
        )
