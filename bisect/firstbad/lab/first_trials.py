"""The first trial of each experiment. Asking twice gives the same one, and makes one run."""

import threading
from collections import defaultdict
from dataclasses import replace

from firstbad.lab.lab import Lab
from firstbad.model.cell import Cell
from firstbad.model.digest import digest
from firstbad.model.errors import Unbuildable
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.lock import Lock
from firstbad.model.script import Script
from firstbad.running.job import Job


class FirstTrials:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._refused: dict[tuple[Script, Cell], Trial] = {}
        self._by_job: dict[str, list[Trial]] = {}
        self._turns: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def of(self, experiment: Experiment) -> Trial:
        try:
            job = self._lab.job(experiment)
        except Unbuildable as error:
            return self._refusal(experiment, error)
        name = _name_of(job)
        with self._turns[name]:
            if name not in self._by_job or job.would_end_sooner(self._by_job[name][0].outcome):
                self._by_job[name] = [self._lab.run(experiment, job.lock)]
            return _own_trial(experiment, job.lock, self._by_job[name])

    def takes_no_run(self, experiment: Experiment) -> bool:
        job = self._lab.stored_job(experiment)
        return job is not None and (_name_of(job) in self._by_job or self._lab.has_stored(job))

    def _refusal(self, experiment: Experiment, error: Unbuildable) -> Trial:
        key = experiment.script, experiment.cell
        if key not in self._refused:
            self._refused[key] = self._lab.refuse(experiment, error)
        return self._refused[key]


def _name_of(job: Job) -> str:
    return digest(job.script.name, job.key, job.limits)


def _own_trial(experiment: Experiment, lock: Lock, of_one_job: list[Trial]) -> Trial:
    """Two commits, or two cells of a matrix, can come to one job. Each gets a trial, and they share the outcome."""
    cell = experiment.cell
    for trial in of_one_job:
        if (trial.cell.builds, trial.cell.axes) == (cell.builds, cell.axes):
            return trial
    of_one_job.append(replace(of_one_job[0], experiment=experiment, lock=lock, cached=True))
    return of_one_job[-1]
