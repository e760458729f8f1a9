"""Finds the dependencies that break one test, the first bad version of each, and the bounds that keep those out."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from firstbad.analysis.stage import Stages
from firstbad.commands.drift.command import Drift, constraint_against
from firstbad.commands.qualify.results import RegressionCause
from firstbad.commands.qualify.upgrades import newer_nightlies
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.profile import Profiles
from firstbad.model.records import Cause
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.search.edges import OLDER
from firstbad.search.reduce import reduce


def with_bounds(cell: Cell, bounds: Sequence[str], profiles: Profiles) -> Cell:
    """Return the cell with these bounds as constraints, and without the nightlies of the packages that they name."""
    bounded = {profiles.package_name(Requirement(each).name) for each in bounds}
    return replace(
        cell,
        label=f"{cell.label} with {', '.join(bounds)}",
        builds=tuple(build for build in cell.builds if build.package not in bounded),
        constraints=(*cell.constraints, *bounds),
    )


class BoundSearch:
    """The search for one test, which passes in the run `old` and fails in `new`, where its dependencies have moved."""

    def __init__(self, request: Request, repro: Repro, old: Run, new: Run) -> None:
        self._request = request
        self._repro = repro
        self._old, self._new = old, new
        self._criterion = BugCriterion.for_suite(repro.settings.expect)

    def find(self) -> tuple[RegressionCause, Run | None]:
        """Return what was found, and the run that passes with the bounds if there is one."""
        causes: list[Cause] = []
        failing = self._with_only([], self._new.cell)
        if self._criterion.verdict(failing) != "good":
            causes, constraints = Drift(self._request, self._repro).find_causes(self._old, failing)
            if not constraints:
                return RegressionCause(dependencies=causes, explanation="No bound was seen to make it pass."), None
        run = self._run_with_bounds(causes) if causes else self._new
        while self._criterion.verdict(run) == "bad" and self._nightlies_in(run.cell):
            causes.append(self._blame_nightly(run))
            run = self._run_with_bounds(causes)
        is_good = self._criterion.verdict(run) == "good"
        if not (is_good and self._criterion.verdict(self._request.runner.repeat(run)) == "good"):
            why = f"It does not pass every time with {' '.join(_bounds_for(causes))}."
            return RegressionCause(dependencies=causes, explanation=why), None
        return RegressionCause(dependencies=_earliest_of_each(causes), bounds=_bounds_for(causes)), run

    def _blame_nightly(self, failing: Run) -> Cause:
        """Find a dependency whose nightly is needed for the failure, and bisect its nightlies."""
        needed = reduce(
            self._nightlies_in(failing.cell),
            lambda chosen: self._criterion.verdict(self._with_only(chosen, failing.cell)) == "bad",
        )
        *others, newest = needed
        released, bad = self._with_only(others, failing.cell), self._with_only(needed, failing.cell)
        version = self._version_in(released, newest.package) or "0"
        nightlies = newer_nightlies(self._request, newest.package, Version(version), failing.cell.python)
        stages = Stages(self._request, self._repro.with_settings(repair=False))
        earlier = [
            stages.for_cell(replace(released.cell, builds=(*released.cell.builds, each))) for each in nightlies[:-1]
        ]
        by_build = [stages.for_cell(released.cell, [released]), *earlier, stages.for_cell(bad.cell, [bad])]
        criterion = BugCriterion.from_failure(bad, "bad failure") if bad.outcome.signature else self._criterion
        stage = stages.make("", by_build, criterion)
        edge = stage.edge_from(stage.newest, OLDER)
        good, first_bad = (self._version_in(stage.run(index), newest.package) for index in (edge.good or 0, edge.bad))
        remarks = [f"It also needs the nightly {each}." for each in others]
        remarks += ["The nightlies between the two could not be judged."] if edge.span() else []
        return Cause(
            kind="interaction" if others else "dependency",
            package=newest.package,
            version=first_bad,
            last_good=good or version,
            explanation=" ".join(remarks),
        )

    def _version_in(self, run: Run, package: str) -> str | None:
        """Return a package's version in a run, under whichever name it is installed, and with no part after a `+`."""
        versions = run.lock.versions.items() if run.lock else ()
        found = (version for name, version in versions if self._request.profiles.package_name(name) == package)
        return next((Version(version).public for version in found), None)

    def _nightlies_in(self, cell: Cell) -> list[Build]:
        return [build for build in cell.builds if build not in self._old.cell.builds]

    def _with_only(self, nightlies: Collection[Build], cell: Cell) -> Run:
        """Run the test in `cell`, with only these of its nightlies."""
        kept = (build for build in cell.builds if build in self._old.cell.builds or build in nightlies)
        return self._run(replace(cell, builds=tuple(kept)))

    def _run_with_bounds(self, causes: Sequence[Cause]) -> Run:
        return self._run(with_bounds(self._new.cell, _bounds_for(causes), self._request.profiles))

    def _run(self, cell: Cell) -> Run:
        return self._request.runner.run(self._repro.spec(cell, may_repair=False), self._criterion, "cross-check")


def _earliest_of_each(causes: Sequence[Cause]) -> list[Cause]:
    """Keep one cause for each package. A later one was found under the bound of the one before, so it is earlier."""
    return list({cause.package: cause for cause in causes}.values())


def _bounds_for(causes: Sequence[Cause]) -> list[str]:
    return list(filter(None, map(constraint_against, _earliest_of_each(causes))))
