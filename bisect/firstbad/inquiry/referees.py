"""What tells, for blame, which side of a difference a cell belongs to."""

import math
from collections.abc import Callable
from typing import NamedTuple

from firstbad.inquiry.question import Question
from firstbad.inquiry.tester import Tester
from firstbad.model.cell import Cell
from firstbad.model.experiment import Trial
from firstbad.model.findings import Purpose, Verdict
from firstbad.model.repro import Repro

_DOUBT = 0.01  # that a flaky bug hides from every run of a cell


class Ruling(NamedTuple):
    like_new: bool | None  # None if it is like neither side
    trial: Trial


Referee = Callable[[Cell, Purpose], Ruling]


def by_verdict(
    repro: Repro, tester: Tester, question: Question, newer: Verdict, failure_rate: float | None = None
) -> Referee:
    """`newer` is the newer side's verdict. With a flaky bug, a cell is good only after enough passes."""
    passes = 1
    if failure_rate:
        passes = math.ceil(math.log(_DOUBT) / math.log(1 - min(max(failure_rate, 0.1), 0.9)))

    def rule_on(cell: Cell, purpose: Purpose) -> Ruling:
        trial = tester.test(repro.experiment(cell, may_repair=False), question, purpose)
        verdict = question.verdict(trial)
        for _ in range(passes - 1):
            if verdict == "good":
                verdict = question.verdict(tester.again(trial, purpose))
        return Ruling(None if verdict == "unknown" else verdict == newer, trial)

    return rule_on


def by_presence(repro: Repro, tester: Tester, question: Question) -> Referee:
    """A cell is like the older side once the bug is gone, even if it then fails in another way."""

    def rule_on(cell: Cell, purpose: Purpose) -> Ruling:
        trial = tester.test(repro.experiment(cell, may_repair=False), purpose=purpose)
        return Ruling(question.verdict(trial) == "bad" if trial.outcome.ran else None, trial)

    return rule_on
