"""Finds the upgrades between two environments that break a script, and the constraints that undo them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from firstbad.inquiry.blame import Blame
from firstbad.inquiry.choosing import Chooser
from firstbad.inquiry.culprits import Culprit
from firstbad.inquiry.question import Question
from firstbad.inquiry.referees import Referee, by_presence, by_verdict
from firstbad.inquiry.remarks import FailureBehind, OnlyNeededInstalled, PinsConflict, Remarks
from firstbad.inquiry.tester import Tester
from firstbad.model.cell import Cell
from firstbad.model.experiment import Trial
from firstbad.model.repro import Repro

_MOST_CAUSES = 5
_LATER_BUDGET = 8


@dataclass
class Restoration:
    culprits: list[Culprit] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    succeeded: bool = False  # a run under the constraints was good


class Drift:
    """It makes no repairs: a missing or broken dependency is the very thing sought."""

    def __init__(
        self, repro: Repro, tester: Tester, chooser: Chooser, blame_by: Callable[[Referee], Blame], remark: Remarks
    ) -> None:
        self._repro = repro
        self._tester = tester
        self._chooser = chooser
        self._blame_by = blame_by
        self._remark = remark

    def first_that_builds(self, cell: Cell) -> Trial:
        """A saved environment that cannot be resolved is installed as it is, or else only in part."""
        trial = self._test(cell)
        if not trial.obstacle or cell.as_of:
            return trial
        if not (as_it_is := self._test(replace(cell, complete=True))).obstacle:
            self._remark(PinsConflict(cell))
            return as_it_is
        pins = tuple(re.sub(r"\[.*?\]", "", each, count=1) for each in cell.requirements if "==" in each)
        if not (in_part := self._test(replace(cell, requirements=self._repro.requirements, limits=pins))).obstacle:
            self._remark(OnlyNeededInstalled(cell))
            return in_part
        return trial

    def question(self, before: Trial, after: Trial) -> Question | None:
        return self._chooser.of_departure(before, after, self._tester)

    def is_flaky(self, trial: Trial, question: Question) -> bool:
        return question.verdict(self._tester.again(trial)) != question.verdict(trial)

    def restore(self, before: Trial, after: Trial) -> Restoration:
        """Name a cause and undo it; if another failure lies behind it, go on."""
        found, current = Restoration(), after
        while len(found.culprits) < _MOST_CAUSES and (question := self.question(before, current)):
            strict = self._blame_by(by_verdict(self._repro, self._tester, question, newer="bad"))
            if found.culprits:
                # Yet more failures may lie behind this one, so at first it is enough that it goes away.
                lenient = self._blame_by(by_presence(self._repro, self._tester, question))
                culprit = lenient.follow_clue(before, current) or strict.narrow(before, current, _LATER_BUDGET)
                if not culprit.package:
                    break
            else:
                culprit = strict.narrow(before, current)
            found.culprits.append(culprit)
            constraint = _constraint(culprit)
            if not constraint or constraint in found.constraints:
                break
            found.constraints.append(constraint)
            current = self._test(_constrained(after, found.constraints))
            if question.verdict(current) == "good":
                return replace(found, succeeded=True)
            if current.outcome.failed:
                self._remark(FailureBehind(list(found.constraints), current.outcome))
        return found

    def _test(self, cell: Cell) -> Trial:
        return self._tester.test(self._repro.experiment(cell, may_repair=False))


def _constraint(culprit: Culprit) -> str | None:
    if culprit.package == "python" or not culprit.old:
        return None
    try:
        operator = "<" if Version(culprit.old) < Version(culprit.new or "") else ">"
    except InvalidVersion:
        return f"{culprit.package}=={culprit.old}"
    return f"{culprit.package}{operator}{culprit.new}"


def _constrained(after: Trial, constraints: list[str]) -> Cell:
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
