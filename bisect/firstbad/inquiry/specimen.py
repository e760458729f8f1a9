"""One build in its cell, with the trials that have been made of it."""

from collections.abc import Iterable

from firstbad.inquiry.question import Question
from firstbad.inquiry.tester import Tester
from firstbad.model.build import Build
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.findings import Absence, Purpose


class Specimen:
    def __init__(self, experiment: Experiment, tester: Tester, trials: Iterable[Trial] = ()) -> None:
        self.experiment = experiment
        self.trials = list(trials)
        self._tester = tester

    @property
    def build(self) -> Build:
        return self.experiment.cell.builds[0]

    @property
    def first(self) -> Trial:
        """Of one that has been tested."""
        return self.trials[0]

    @property
    def unrepaired(self) -> Trial | None:
        """How it failed before a repair, if it needed one."""
        return self._tester.ledger.unrepaired(self.first)

    @property
    def absence(self) -> Absence | None:
        """What the script uses and the build lacks, if it was tested and that stopped it."""
        return self._tester.ledger.absence(self.first) if self.trials else None

    def takes_no_run(self) -> bool:
        return self._tester.takes_no_run(self.experiment)

    def test(self, question: Question) -> Trial:
        """Its first trial. Unless there is one already, this installs the build and runs the script."""
        if not self.trials:
            self.start_over(question)
        return self.first

    def again(self, purpose: Purpose = "repeat", *, timed: str = "", traced: bool = False) -> Trial:
        self.trials.append(self._tester.again(self.first, purpose, timed=timed, traced=traced))
        return self.trials[-1]

    def start_over(self, question: Question) -> None:
        """Knowing the bug can undo a repair that hid it, or allow one that was not safe before."""
        self.trials = [self._tester.test(self.experiment, question)]

    def put_bad_first(self, question: Question) -> None:
        """Make a trial that shows the bug the first one, since searches judge a build by that."""
        self.trials.sort(key=lambda trial: question.verdict(trial) != "bad")

    def showing(self, question: Question) -> list[Trial]:
        """Its trials that show the bug."""
        return [trial for trial in self.trials if question.verdict(trial) == "bad"]
