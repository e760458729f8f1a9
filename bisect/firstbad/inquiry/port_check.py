"""What came of running one build's port on another build."""

from typing import NamedTuple

from firstbad.model.experiment import Trial
from firstbad.model.findings import Rewrite


class PortCheck(NamedTuple):
    """Of a good and a bad trial whose scripts differ."""

    good: Trial
    bad: Trial
    witness: Trial | None = None  # one's script on the other's build, where that could be judged
    at_fault: tuple[Rewrite, ...] = ()  # the witness got the verdict of its script, and not that of its build

    @property
    def is_doubtful(self) -> bool:
        return self.witness is None

    @property
    def differences(self) -> tuple[Rewrite, ...]:
        return only_in(self.good, self.bad) + only_in(self.bad, self.good)


def only_in(one: Trial, other: Trial) -> tuple[Rewrite, ...]:
    theirs = {(each.old, each.new) for each in other.experiment.script.ported_by}
    return tuple(each for each in one.experiment.script.ported_by if (each.old, each.new) not in theirs)
