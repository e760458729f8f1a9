"""Records which runs a command's finding lists, with their purposes and their order."""

from collections.abc import Container, Iterable

from firstbad.model.records import MissingName, Purpose
from firstbad.model.run import Run
from firstbad.model.script import Script
from firstbad.runner.attempts import Attempts


class RunLog:
    def __init__(self) -> None:
        self._purposes: dict[Run, Purpose] = {}  # in the finding's order
        self._unrepaired: dict[Run, Run] = {}
        self._absences: dict[Run, MissingName] = {}
        self._notes: list[str] = []

    @property
    def runs(self) -> list[Run]:
        return list(self._purposes)

    @property
    def notes(self) -> list[str]:
        return list(self._notes)

    def purpose(self, run: Run) -> Purpose:
        return self._purposes[run]

    def positions(self) -> dict[Run, int]:
        """Return the index of each run in the finding's list of runs."""
        return {run: position for position, run in enumerate(self._purposes)}

    def unrepaired(self, run: Run) -> Run | None:
        """Return the failing run that `run` is a repair or port of, if any."""
        return self._unrepaired.get(run)

    def absence(self, run: Run) -> MissingName | None:
        """Return the name that the run's build lacks and that made the script fail, if any."""
        return self._absences.get(run)

    def note(self, note: str) -> None:
        self._notes.append(note)

    def add(self, run: Run, purpose: Purpose) -> None:
        self._purposes[run] = purpose

    def add_attempts(self, attempts: Attempts, purpose: Purpose) -> None:
        """Log the run that counts under `purpose`, and the other attempts and controls as supporting runs."""
        kept = attempts.kept
        if attempts.absence:
            self._absences[kept] = attempts.absence
        for repaired, unrepaired in list(self._unrepaired.items()):
            if unrepaired is kept:
                self.add(repaired, "repair")  # the repair hid what has since turned out to be the bug
        if kept is not attempts.unrepaired:
            self._unrepaired[kept] = attempts.unrepaired
        if attempts.all_runs == [kept] and self._purposes.get(kept, "repair") != "repair":
            return  # a run that serves a second time keeps its first purpose
        if attempts.all_runs == [kept] and purpose == "cross-check" and kept in self._unrepaired.values():
            return  # an unported run also keeps its purpose when a cross-check asks for it
        for run in attempts.all_runs:
            if run is kept:
                self.add(run, purpose)
            elif run.outcome.ran or run in self._purposes:
                self.add(run, "repair")
        for control in attempts.controls:
            self.add(control, "control")

    def mark_as_readings(self, scripts: Container[Script]) -> None:
        """Mark the runs of `scripts` as having only helped to choose among the scripts that a bug report gives."""
        self._purposes |= {run: "reading" for run in self._purposes if run.spec.script.unported in scripts}

    def mark_as_cross_checks(self, runs: Iterable[Run]) -> None:
        """Change the purpose of these runs from "test" to "cross-check"."""
        self._purposes |= {run: "cross-check" for run in runs if self._purposes.get(run) == "test"}

    def remove(self, run: Run) -> None:
        del self._purposes[run]

    def put_last(self, runs: Iterable[Run]) -> None:
        for run in runs:
            self._purposes[run] = self._purposes.pop(run)

    def put_first(self, runs: Iterable[Run]) -> None:
        """Move these runs to the front, in this order. Parallel work logs them in no fixed order."""
        self._purposes = {run: self._purposes[run] for run in runs} | self._purposes
