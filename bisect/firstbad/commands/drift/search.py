"""Finds the upgrades between two environments that break a script, and the constraints that undo them."""

import re
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from firstbad.analysis.blame import Blame, by_presence, by_verdict
from firstbad.analysis.choose_bug import BugChooser
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.cell import Cell
from firstbad.model.records import Cause
from firstbad.model.repro import Repro
from firstbad.model.run import Run

_MOST_CAUSES = 5
_LATER_BUDGET = 8


@dataclass
class Restoration:
    causes: list[Cause] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    succeeded: bool = False  # a run under the constraints was good


class Drift:
    """It makes no repairs: a missing or broken dependency is the very thing sought."""

    def __init__(self, request: Request, repro: Repro) -> None:
        self._request = request
        self._repro = repro
        self._runner = request.runner
        self._chooser = BugChooser(request, repro)
        self._note = request.note

    def first_that_builds(self, cell: Cell) -> Run:
        """A saved environment that cannot be resolved is installed as it is, or else only in part."""
        run = self._test(cell)
        if not run.obstacle or cell.as_of:
            return run
        if not (as_it_is := self._test(replace(cell, complete=True))).obstacle:
            self._note(f"The pins in {cell.label} conflict, and were installed as they are.")
            return as_it_is
        pins = tuple(re.sub(r"\[.*?\]", "", each, count=1) for each in cell.requirements if "==" in each)
        if not (in_part := self._test(replace(cell, requirements=self._repro.requirements, limits=pins))).obstacle:
            self._note(f"Not all of {cell.label} can be installed here, so only what the script needs was.")
            return in_part
        return run

    def criterion(self, before: Run, after: Run) -> BugCriterion | None:
        return self._chooser.of_departure(before, after)

    def is_flaky(self, run: Run, criterion: BugCriterion) -> bool:
        return criterion.verdict(self._runner.repeat(run)) != criterion.verdict(run)

    def restore(self, before: Run, after: Run) -> Restoration:
        """Name a cause and undo it; if another failure lies behind it, go on."""
        found, current = Restoration(), after
        while len(found.causes) < _MOST_CAUSES and (criterion := self.criterion(before, current)):
            strict = Blame(self._request, self._repro, by_verdict(self._repro, self._runner, criterion, newer="bad"))
            if found.causes:
                # Yet more failures may lie behind this one, so at first it is enough that it goes away.
                lenient = Blame(self._request, self._repro, by_presence(self._repro, self._runner, criterion))
                cause = lenient.follow_clue(before, current) or strict.narrow(before, current, _LATER_BUDGET)
                if not cause.package:
                    break
            else:
                cause = strict.narrow(before, current)
            found.causes.append(cause)
            constraint = _constraint(cause)
            if not constraint or constraint in found.constraints:
                break
            found.constraints.append(constraint)
            current = self._test(_constrained(after, found.constraints))
            if criterion.verdict(current) == "good":
                return replace(found, succeeded=True)
            if current.outcome.failed:
                self._note(f"With {', '.join(found.constraints)}, the script fails on: {current.outcome}")
        return found

    def _test(self, cell: Cell) -> Run:
        return self._runner.run(self._repro.spec(cell, may_repair=False))


def _constraint(cause: Cause) -> str | None:
    if cause.package == "python" or not cause.last_good:
        return None
    try:
        operator = "<" if Version(cause.last_good) < Version(cause.version or "") else ">"
    except InvalidVersion:
        return f"{cause.package}=={cause.last_good}"
    return f"{cause.package}{operator}{cause.version}"


def _constrained(after: Run, constraints: list[str]) -> Cell:
    """The bad environment with the constraints, and as little else changed as they allow."""
    cell, lock = after.cell, after.ran_in
    if not cell.as_of:  # a saved environment, whose pins become preferences
        cell = replace(cell, requirements=tuple(lock.versions), preferences=lock.pinned)
    return replace(
        cell,
        label=f"{cell.label} with {', '.join(constraints)}",
        requirements=(*cell.requirements, *(Requirement(each).name for each in constraints)),
        limits=tuple(constraints),
        complete=False,
    )
