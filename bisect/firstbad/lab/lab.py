"""The one way to run an experiment."""

from functools import partial
from itertools import product

from firstbad.envs.resolver import Resolver
from firstbad.judging import signatures
from firstbad.lab import as_written
from firstbad.lab.jobs import control_experiment, job_for
from firstbad.lab.misfits import skip_if_misfit
from firstbad.lab.samples import Samples
from firstbad.lab.setup_faults import fault_in
from firstbad.model.errors import Unbuildable
from firstbad.model.events import Event, Listener
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.lock import Lock
from firstbad.model.outcome import Outcome
from firstbad.model.profile import Profiles
from firstbad.running.job import Executor, Job


class Lab:
    def __init__(
        self, resolver: Resolver, executor: Executor, samples: Samples, profiles: Profiles, tell: Listener
    ) -> None:
        self._resolver = resolver
        self._executor = executor
        self._samples = samples
        self._profiles = profiles
        self._tell = tell
        self._controls: dict[str, Outcome] = {}  # by their jobs' keys

    def run(self, experiment: Experiment, lock: Lock | None = None) -> Trial:
        """A trial that this command has not had yet: a stored one, or else a new run.

        `lock` is the cell's, where the caller has it already.
        """
        try:
            job = self.job(experiment, lock)
        except Unbuildable as error:
            return self.refuse(experiment, error)
        if stored := self._samples.take(job):
            return self._announce(Trial(experiment, job.lock, self._judged(stored, experiment, job), cached=True))
        try:
            outcome = self._executor.run(job)
        except Unbuildable as error:
            return self.refuse(experiment, error, job.lock)
        self._samples.add(job, outcome)
        return self._announce(Trial(experiment, job.lock, self._judged(outcome, experiment, job)))

    def refuse(self, experiment: Experiment, error: Unbuildable, lock: Lock | None = None) -> Trial:
        """The trial of an experiment that has no environment."""
        outcome = Outcome(status="unbuildable", reason=error.message)
        return self._announce(Trial(experiment, lock, outcome, error.stored, error.obstacle))

    def job(self, experiment: Experiment, lock: Lock | None = None) -> Job:
        """Raises Unbuildable where the cell has no solution."""
        return job_for(experiment, lock or self._resolver.lock(experiment.cell), self._profiles)

    def stored_job(self, experiment: Experiment) -> Job | None:
        """The job, if stored outcomes count and its lock can be had with no work."""
        lock = None if self._samples.fresh else self._resolver.stored(experiment.cell)
        return self.job(experiment, lock) if lock else None

    def has_stored(self, job: Job) -> bool:
        return self._samples.has(job)

    def prepare(self, experiment: Experiment) -> None:
        self._executor.prepare(self.job(experiment))

    def shell(self, experiment: Experiment, argv: list[str]) -> int:
        return self._executor.shell(self.job(experiment), argv)

    def _judged(self, outcome: Outcome, experiment: Experiment, job: Job) -> Outcome:
        outcome = _for_judging(outcome, job)
        for build, wheel in product(experiment.cell.builds, job.lock.wheels):
            if overlay := build.inexact_overlays.get(wheel.sha256):
                run_control = partial(self._run_control, build.package, experiment, job.lock)
                outcome = skip_if_misfit(outcome, overlay, run_control)
        return outcome

    def _run_control(self, package: str, experiment: Experiment, lock: Lock) -> Outcome | None:
        """Run the package's simplest known-good script in this environment, once."""
        scripts = self._profiles.of(package).controls
        if not scripts:
            return None
        module = min(scripts, key=len)
        job = self.job(control_experiment(module, scripts[module], experiment), lock)
        if job.key not in self._controls:
            if not (outcome := self._samples.take(job)):
                outcome = self._executor.run(job)
                self._samples.add(job, outcome)
            self._controls[job.key] = _for_judging(outcome, job)
        return self._controls[job.key]

    def _announce(self, trial: Trial) -> Trial:
        how = "stored" if trial.cached else f"{trial.outcome.seconds:.1f} s"
        self._tell(Event("ran", f"{str(trial.outcome)[:160]} ({how})", trial.cell.label))
        return trial


def _for_judging(outcome: Outcome, job: Job) -> Outcome:
    """With what the store does not keep."""
    versions = job.lock.versions | {"python": job.lock.python}
    signature = as_written.signature(outcome.signature, job.script) if outcome.signature else None
    strays = signatures.strays_in(outcome.log, job.failures) if outcome.status == "pass" else []
    strays = [as_written.signature(stray, job.script) for stray in strays]
    reason = outcome.reason or (f"a thread, task or child process died of {strays[0]}" if strays else "")
    fault = fault_in(outcome, job.script)
    cases = outcome.cases and {name: _for_judging(case, job) for name, case in outcome.cases.items()}
    added = {
        "versions": versions,
        "signature": signature,
        "traceback": as_written.traceback(outcome.traceback, job.script),
        "printed": as_written.printed(outcome.writes, job.script),
        "strays": strays,
        "reason": reason,
        "setup_fault": fault,
        "cases": cases,
    }
    return outcome.model_copy(update=added)
