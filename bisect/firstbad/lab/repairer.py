"""Tries repairs on an experiment for as long as they help."""

from contextlib import suppress
from dataclasses import dataclass

from firstbad.envs.resolver import Resolver
from firstbad.judging.bugs import Bug
from firstbad.judging.likeness import same_bug
from firstbad.lab.controls import Controls
from firstbad.lab.first_trials import FirstTrials
from firstbad.lab.repairs import Repairs
from firstbad.model.cell import Cell
from firstbad.model.errors import Unbuildable
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.lock import Lock

_MOST_REPAIRS = 8


@dataclass(frozen=True)
class Attempts:
    kept: Trial
    unrepaired: Trial  # the first that had an environment; `kept` itself if no failure was repaired
    made: list[Trial]  # all of them, in order
    controls: list[Trial]


class Repairer:
    def __init__(self, first_trials: FirstTrials, repairs: Repairs, controls: Controls, resolver: Resolver) -> None:
        self._first_trials = first_trials
        self._repairs = repairs
        self._controls = controls
        self._resolver = resolver

    def run(self, experiment: Experiment, bug: Bug | None) -> Attempts:
        """A trial that shows `bug` is never repaired."""
        made: list[Trial] = []
        controls: list[Trial] = []
        kept = unrepaired = self._build(experiment, made, experiment.may_repair)
        while experiment.may_repair and not (bug and bug.verdict(kept.outcome) == "bad"):
            better = self._improve(kept, made, is_not_the_bug=bug is not None)
            if not better and not bug and (control := self._controls.check(kept)):
                controls.append(control)
                if self._controls.as_known(kept).outcome.is_blocked:
                    better = self._improve(kept, made, is_not_the_bug=True)
            if not better:
                break
            kept = better
        as_known = self._controls.as_known
        return Attempts(as_known(kept), as_known(unrepaired), list(map(as_known, made)), controls)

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

    def _improve(self, trial: Trial, made: list[Trial], is_not_the_bug: bool) -> Trial | None:
        """The first repair under which the trial's failure is gone."""
        failure = trial.outcome.signature
        if trial.outcome.status != "fail" or not failure:
            return None
        for candidate in self._repairs.for_failure(trial, is_not_the_bug):
            if len(made) > _MOST_REPAIRS:
                break
            repaired = self._build(trial.experiment.in_cell(candidate), made, may_repair=True)
            if repaired.obstacle:
                continue
            persists = repaired.outcome.signature and same_bug(failure, repaired.outcome.signature)
            # Two missing files fail alike, though one may have been mended.
            is_next_file = candidate.files != trial.cell.files and repaired.outcome.log != trial.outcome.log
            if is_next_file or not persists:
                return repaired
            # A package that was added may itself need pairing before it loads.
            has_more = candidate.requirements != trial.cell.requirements
            if has_more and (paired := self._improve(repaired, made, is_not_the_bug)):
                return paired
        return None
