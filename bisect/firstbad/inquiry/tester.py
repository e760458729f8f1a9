"""Has experiments run, and enters each trial in the ledger."""

from dataclasses import replace

from firstbad.inquiry.ledger import Ledger
from firstbad.inquiry.question import Question
from firstbad.lab.first_trials import FirstTrials
from firstbad.lab.lab import Lab
from firstbad.lab.repairer import Repairer
from firstbad.model.experiment import Experiment, Milestone, Trial
from firstbad.model.findings import Purpose


class Tester:
    def __init__(self, lab: Lab, first_trials: FirstTrials, repairer: Repairer, ledger: Ledger) -> None:
        self.ledger = ledger
        self._lab = lab
        self._first_trials = first_trials
        self._repairer = repairer

    def test(self, experiment: Experiment, question: Question | None = None, purpose: Purpose = "test") -> Trial:
        """The experiment's first trial, ported and repaired if it may be and does not show the question's bug."""
        question = question or Question()
        showing = question.showing(experiment.script)
        if experiment.may_end_early:
            experiment = replace(experiment, milestone=Milestone.past(each.outcome for each in showing))
        attempts = self._repairer.run(experiment, question.bug, showing)
        self.ledger.enter_attempts(attempts, purpose)
        return attempts.kept

    def again(self, trial: Trial, purpose: Purpose = "repeat", *, timed: str = "", traced: bool = False) -> Trial:
        """One more trial in the same environment."""
        repeat = self._lab.run(replace(trial.experiment, timed=timed, traced=traced), trial.ran_in)
        self.ledger.enter(repeat, purpose)
        return repeat

    def takes_no_run(self, experiment: Experiment) -> bool:
        return self._first_trials.takes_no_run(experiment)

    def off_the_record(self) -> "Tester":
        """For runs that are no evidence."""
        return Tester(self._lab, self._first_trials, self._repairer, Ledger())
