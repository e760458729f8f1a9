"""The evidence of one command: which trials its finding lists, for what purpose and in what order."""

from collections.abc import Container, Iterable

from firstbad.inquiry.remarks import Remark
from firstbad.lab.repairer import Attempts
from firstbad.model.experiment import Trial
from firstbad.model.findings import Absence, Purpose
from firstbad.model.script import Script


class Ledger:
    def __init__(self) -> None:
        self._purposes: dict[Trial, Purpose] = {}  # in the finding's order
        self._unrepaired: dict[Trial, Trial] = {}
        self._absences: dict[Trial, Absence] = {}
        self._notes: list[str | Remark] = []

    @property
    def trials(self) -> list[Trial]:
        return list(self._purposes)

    @property
    def notes(self) -> list[str | Remark]:
        return list(self._notes)

    def purpose(self, trial: Trial) -> Purpose:
        return self._purposes[trial]

    def positions(self) -> dict[Trial, int]:
        """Where each trial stands among the finding's runs."""
        return {trial: position for position, trial in enumerate(self._purposes)}

    def unrepaired(self, trial: Trial) -> Trial | None:
        """The failing trial that this one is a repair of."""
        return self._unrepaired.get(trial)

    def absence(self, trial: Trial) -> Absence | None:
        return self._absences.get(trial)

    def note(self, note: str | Remark) -> None:
        self._notes.append(note)

    def enter(self, trial: Trial, purpose: Purpose) -> None:
        self._purposes[trial] = purpose

    def enter_attempts(self, attempts: Attempts, purpose: Purpose) -> None:
        """The trial that was kept, and as steps on the way those others that ran."""
        kept = attempts.kept
        if attempts.absence:
            self._absences[kept] = attempts.absence
        for repaired, unrepaired in list(self._unrepaired.items()):
            if unrepaired is kept:
                self.enter(repaired, "repair")  # it hid what has since turned out to be the bug
        if kept is not attempts.unrepaired:
            self._unrepaired[kept] = attempts.unrepaired
        if attempts.made == [kept] and self._purposes.get(kept, "repair") != "repair":
            return  # a trial that serves a second time keeps its first purpose
        if attempts.made == [kept] and purpose == "cross-check" and kept in self._unrepaired.values():
            return  # nor does a build's unported trial become another, for being asked for again
        for trial in attempts.made:
            if trial is kept:
                self.enter(trial, purpose)
            elif trial.outcome.ran or trial in self._purposes:
                self.enter(trial, "repair")
        for control in attempts.controls:
            self.enter(control, "control")

    def set_aside_readings(self, scripts: Container[Script]) -> None:
        """These are other ways to read a report, and their trials only helped to choose one."""
        self._purposes |= {trial: "reading" for trial in self._purposes if trial.experiment.script.unported in scripts}

    def demote(self, trials: Iterable[Trial]) -> None:
        self._purposes |= {trial: "cross-check" for trial in trials if self._purposes.get(trial) == "test"}

    def withdraw(self, trial: Trial) -> None:
        del self._purposes[trial]

    def put_last(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self._purposes[trial] = self._purposes.pop(trial)

    def put_first(self, trials: Iterable[Trial]) -> None:
        """Order the finding's runs, which parallel work leaves to chance."""
        self._purposes = {trial: self._purposes[trial] for trial in trials} | self._purposes
