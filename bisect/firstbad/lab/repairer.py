"""Tries ports and repairs on an experiment for as long as they help."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from firstbad.envs.resolver import Resolver
from firstbad.judging.bugs import Bug
from firstbad.judging.likeness import same_bug
from firstbad.lab.controls import Controls
from firstbad.lab.first_trials import FirstTrials
from firstbad.lab.repairs import Repairs
from firstbad.model.cell import Cell
from firstbad.model.errors import Unbuildable
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.findings import Absence
from firstbad.model.lock import Lock
from firstbad.model.script import Script
from firstbad.porting.porter import Porter

_MOST_REPAIRS = 10


@dataclass(frozen=True)
class Attempts:
    kept: Trial
    # The last before the script was ported, else the first that had an environment. So it may be `kept` itself.
    unrepaired: Trial
    made: list[Trial]  # all of them, in order
    controls: list[Trial]
    absence: Absence | None = None  # for which `kept` fails


class Repairer:
    def __init__(
        self, first_trials: FirstTrials, porter: Porter, repairs: Repairs, controls: Controls, resolver: Resolver
    ) -> None:
        self._first_trials = first_trials
        self._porter = porter
        self._repairs = repairs
        self._controls = controls
        self._resolver = resolver

    def run(self, experiment: Experiment, bug: Bug | None, showing: Iterable[Trial] = ()) -> Attempts:
        """A trial that shows `bug` is never changed. `showing` are others that do."""
        if any(map(self._porter.lacks_a_name, showing)):  # a port would carry the script past that very bug
            experiment = replace(experiment, port_rounds=0)
        made: list[Trial] = []
        controls: list[Trial] = []
        kept = unrepaired = self._build(experiment, made, experiment.may_repair)
        while not _shows(bug, kept):
            # A trial may have been made for another experiment, which allowed more or less than this one.
            current = replace(experiment, script=kept.experiment.script, cell=kept.cell)
            better = self._port(kept, current, made)
            if better and not current.script.port:
                unrepaired = kept
            if not better and experiment.may_repair:
                better = self._repair(kept, current, made, controls, is_not_the_bug=bug is not None)
            if not better:
                break
            kept = better
        lacking = self._porter.port(kept) if _may_port(experiment, kept) and not _shows(bug, kept) else None
        absence, as_known = lacking if isinstance(lacking, Absence) else None, self._controls.as_known
        return Attempts(as_known(kept), as_known(unrepaired), list(map(as_known, made)), controls, absence)

    def foresee(self, experiment: Experiment) -> tuple[Cell, Lock]:
        """The cell with the repairs that need no new run: those that stored runs showed, or that let it resolve."""
        cell = experiment.cell
        if self._first_trials.takes_no_run(experiment):
            cell = self.run(experiment, None).kept.cell
        try:
            return cell, self._resolver.lock(cell)
        except Unbuildable as error:
            if experiment.may_repair:
                for candidate in self._repairs.for_unbuildable(cell, error.obstacle):
                    with suppress(Unbuildable):
                        return candidate, self._resolver.lock(candidate)
            raise

    def _build(self, experiment: Experiment, made: list[Trial], may_repair: bool) -> Trial:
        """The experiment's trial; or, if it has no environment, that of the first repair which has one."""
        first, cell = self._first_trials.of(experiment), experiment.cell
        made.append(first)
        if not may_repair or not first.obstacle:
            return first
        for candidate in self._repairs.for_unbuildable(cell, first.obstacle):
            if len(made) > _MOST_REPAIRS:
                break
            # With one sdist out of the way, another may be in it.
            trial = self._build(experiment.in_cell(candidate), made, candidate.wheels_only != cell.wheels_only)
            if not trial.obstacle:
                return trial
        return first

    def _port(self, trial: Trial, experiment: Experiment, made: list[Trial]) -> Trial | None:
        """The trial of the ported script, unless that fails as before."""
        script = self._porter.port(trial) if _may_port(experiment, trial) else None
        if not isinstance(script, Script):
            return None
        ported = self._build(replace(experiment, script=script), made, may_repair=False)
        return None if ported.outcome.signature and _is_same_error(trial, ported) else ported

    def _repair(
        self, trial: Trial, experiment: Experiment, made: list[Trial], controls: list[Trial], is_not_the_bug: bool
    ) -> Trial | None:
        better = self._improve(trial, experiment, made, is_not_the_bug)
        if not better and not is_not_the_bug and (control := self._controls.check(trial)):
            controls.append(control)
            if self._controls.as_known(trial).outcome.is_blocked:
                return self._improve(trial, experiment, made, is_not_the_bug=True)
        return better

    def _improve(self, trial: Trial, experiment: Experiment, made: list[Trial], is_not_the_bug: bool) -> Trial | None:
        """The first repair under which the trial's failure is gone."""
        failure = trial.outcome.signature
        if trial.outcome.status != "fail" or not failure:
            return None
        for candidate in self._repairs.for_failure(trial, is_not_the_bug):
            if len(made) > _MOST_REPAIRS:
                break
            repaired = self._build(experiment.in_cell(candidate), made, may_repair=True)
            if repaired.obstacle:
                continue
            persists = repaired.outcome.signature and same_bug(failure, repaired.outcome.signature)
            # Two missing files fail alike, though one may have been mended.
            is_next_file = candidate.files != trial.cell.files and repaired.outcome.log != trial.outcome.log
            if is_next_file or not persists:
                return repaired
            # A package that was added may itself need pairing before it loads.
            has_more = candidate.requirements != trial.cell.requirements
            if has_more and (paired := self._improve(repaired, experiment, made, is_not_the_bug)):
                return paired
        return None


def _shows(bug: Bug | None, trial: Trial) -> bool:
    return bug is not None and bug.verdict(trial.outcome) == "bad"


def _may_port(experiment: Experiment, trial: Trial) -> bool:
    port = trial.experiment.script.port
    return (port.rounds if port else 0) < experiment.port_rounds


def _is_same_error(one: Trial, other: Trial) -> bool:
    """Two names that are missing on one line are alike, as bugs go, but mending the first is progress."""
    return str(one.failure) == str(other.failure) and same_bug(one.failure, other.failure)
