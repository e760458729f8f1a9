"""The one way in which every command runs a script."""

import copy
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product

from firstbad import activity
from firstbad.envs.resolver import Resolver
from firstbad.execution.job import Executor, Job
from firstbad.judging import signatures
from firstbad.judging.criterion import BugCriterion
from firstbad.model.cell import Cell
from firstbad.model.errors import Unbuildable
from firstbad.model.events import Event
from firstbad.model.lock import Lock
from firstbad.model.outcome import Outcome
from firstbad.model.profile import Profiles
from firstbad.model.record import digest
from firstbad.model.records import Purpose
from firstbad.model.run import EarlyPassPoint, Run, RunSpec
from firstbad.model.script import Script
from firstbad.porting.porter import Porter
from firstbad.runner import line_numbers
from firstbad.runner.attempts import Attempts, Retries
from firstbad.runner.controls import Controls, skip_if_overlay_at_fault
from firstbad.runner.jobs import control_spec, job_for
from firstbad.runner.repairs import Repairs
from firstbad.runner.run_log import RunLog
from firstbad.runner.setup_faults import find_setup_fault
from firstbad.runner.stored import StoredOutcomes


class Runner:
    """Runs scripts for one request, and keeps the log of runs that its finding will list.

    `run` gives the first run of a spec, and asking for it twice makes one run. `repeat` gives a further one. Both take
    a stored outcome if there is one that this request has not used yet.
    """

    def __init__(
        self,
        resolver: Resolver,
        executor: Executor,
        stored: StoredOutcomes,
        profiles: Profiles,
        repairs: Repairs,
        new_porter: Callable[[], Porter],
        gpus: tuple[str, ...],
    ) -> None:
        self.log = RunLog()
        self.repairs = repairs
        self._resolver = resolver
        self._executor = executor
        self._stored = stored
        self._profiles = profiles
        self._new_porter = new_porter
        self._gpus = gpus
        self._control_outcomes: dict[str, Outcome] = {}  # by their jobs' keys
        self._forget_runs()

    def run(self, spec: RunSpec, criterion: BugCriterion | None = None, purpose: Purpose = "test") -> Run:
        """Run a spec. Unless it shows the criterion's bug, port and repair it as far as the spec allows."""
        criterion = criterion or BugCriterion()
        bad_runs = criterion.known_bad_runs(spec.script)
        if spec.may_end_early:
            spec = replace(spec, early_pass=EarlyPassPoint.from_failures(each.outcome for each in bad_runs))
        if ports := [each.spec.script.port for each in bad_runs if self._porter.lacks_a_name(each)]:
            # The missing name is the bug, so porting further than it took to reach the bug would hide it.
            rounds_needed = max(port.rounds if port else 0 for port in ports)
            spec = replace(spec, port_rounds=min(spec.port_rounds, rounds_needed))
        attempts = self._attempt(spec, criterion)
        self.log.add_attempts(attempts, purpose)
        return attempts.kept

    def repeat(self, run: Run, purpose: Purpose = "repeat", *, timed: str = "", traced: bool = False) -> Run:
        """Make one more run in the same environment."""
        repeated = self._new_run(replace(run.spec, timed=timed, traced=traced), run.resolved_lock)
        self.log.add(repeated, purpose)
        return repeated

    def repeat_until(
        self, runs: list[Run], is_enough: Callable[[list[Run]], bool], most: int, purpose: Purpose = "repeat"
    ) -> list[Run]:
        """Append repeats of `runs[0]` to `runs` until `is_enough(runs)` or there are `most` of them.

        Return the list.
        """
        while len(runs) < most and not is_enough(runs):
            runs.append(self.repeat(runs[0], purpose))
        return runs

    def unlogged(self) -> "Runner":
        """Return a runner that shares this one's runs, but has a log of its own which the finding does not list."""
        other = copy.copy(self)
        other.log = RunLog()
        return other

    def short_lived(self) -> "Runner":
        """Return a runner that shares this one's log, but whose other runs are forgotten when it is dropped."""
        other = copy.copy(self)
        other._first_runs, other._job_locks = {}, defaultdict(threading.Lock)
        return other

    def run_and_forget(self, spec: RunSpec) -> Attempts:
        """Run a spec as `run` does, but keep nothing, so that memory stays flat over any number of them."""
        other = copy.copy(self)
        other._forget_runs()
        return other._attempt(spec, BugCriterion())

    def is_known(self, spec: RunSpec) -> bool:
        """Whether `run` could answer from memory or from the store, with no new run."""
        lock = None if self._stored.fresh else self._resolver.stored_lock(spec.cell)
        job = self._job(spec, lock) if lock else None
        return job is not None and (_job_name(job) in self._first_runs or self._stored.has(job))

    def expected_environment(self, spec: RunSpec) -> tuple[Cell, Lock]:
        """Return the cell and the lock that a run would get, with the repairs that are known without a new run."""
        cell = self._attempt(spec, BugCriterion()).kept.cell if self.is_known(spec) else spec.cell
        try:
            return cell, self._resolver.lock(cell)
        except Unbuildable as error:
            for candidate in self.repairs.for_unbuildable(cell, error.install_problem) if spec.may_repair else ():
                with suppress(Unbuildable):
                    return candidate, self._resolver.lock(candidate)
            raise

    def prepare(self, spec: RunSpec) -> None:
        """Install the environment of a run that may be wanted soon."""
        self._executor.prepare(self._job(spec))

    def shell(self, spec: RunSpec, argv: list[str]) -> int:
        return self._executor.shell(self._job(spec), argv)

    def _forget_runs(self) -> None:
        self._first_runs: dict[str, list[Run]] = {}  # by their job's name
        self._unbuildable: dict[tuple[Script, Cell], Run] = {}
        self._job_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._porter = self._new_porter()
        self._controls = Controls(self._first_run, self._profiles)

    def _attempt(self, spec: RunSpec, criterion: BugCriterion) -> Attempts:
        return Retries(self._first_run, self._porter, self.repairs, self._controls).run(spec, criterion.bug)

    def _first_run(self, spec: RunSpec) -> Run:
        """Return the first run of a spec, making it only if no earlier call has."""
        try:
            job = self._job(spec)
        except Unbuildable as error:
            if (spec.script, spec.cell) not in self._unbuildable:
                self._unbuildable[spec.script, spec.cell] = _unbuildable_run(spec, None, error)
            return self._unbuildable[spec.script, spec.cell]
        name = _job_name(job)
        with self._job_locks[name]:
            if name not in self._first_runs or job.would_end_sooner(self._first_runs[name][0].outcome):
                self._first_runs[name] = [self._new_run(spec, job.lock)]
            return _run_for_cell(spec, job.lock, self._first_runs[name])

    def _new_run(self, spec: RunSpec, lock: Lock) -> Run:
        job = self._job(spec, lock)
        try:
            outcome, was_stored = self._outcome(job)
        except Unbuildable as error:
            return _unbuildable_run(spec, lock, error)
        for build, wheel in product(spec.cell.builds, lock.wheels):
            if overlay := build.inexact_overlays.get(wheel.sha256):
                outcome = skip_if_overlay_at_fault(
                    outcome, overlay, partial(self._control_outcome, build.package, spec, lock)
                )
        return _report_progress(Run(spec, lock, outcome, was_stored))

    def _outcome(self, job: Job) -> tuple[Outcome, bool]:
        """Return the job's next outcome, and whether it came from the store."""
        if stored := self._stored.take(job):
            return _with_details(stored, job), True
        outcome = self._executor.run(job)
        self._stored.add(job, outcome)
        return _with_details(outcome, job), False

    def _control_outcome(self, package: str, spec: RunSpec, lock: Lock) -> Outcome | None:
        """Run the package's simplest known-good script in this environment, once."""
        scripts = self._profiles.get(package).controls
        if not scripts:
            return None
        module = min(scripts, key=len)
        job = self._job(control_spec(module, scripts[module], spec), lock)
        if job.key not in self._control_outcomes:
            self._control_outcomes[job.key], _ = self._outcome(job)
        return self._control_outcomes[job.key]

    def _job(self, spec: RunSpec, lock: Lock | None = None) -> Job:
        """Return the job for a spec. Raise Unbuildable if no lock is given and the cell cannot be resolved."""
        lock = lock or self._resolver.lock(spec.cell, lambda start: self._executor.fetch_ahead(self._job(spec, start)))
        return job_for(spec, lock, self._profiles, self._gpus)


def _job_name(job: Job) -> str:
    return digest(job.script.name, job.key, job.limits)


def _run_for_cell(spec: RunSpec, lock: Lock, runs_of_job: list[Run]) -> Run:
    """Return a separate Run for each cell, though two commits or two matrix cells may share one job and outcome."""
    for run in runs_of_job:
        if (run.cell.builds, run.cell.axes) == (spec.cell.builds, spec.cell.axes):
            return run
    runs_of_job.append(replace(runs_of_job[0], spec=spec, lock=lock, cached=True))
    return runs_of_job[-1]


def _unbuildable_run(spec: RunSpec, lock: Lock | None, error: Unbuildable) -> Run:
    outcome = Outcome(status="unbuildable", reason=error.message)
    return _report_progress(Run(spec, lock, outcome, error.stored, error.install_problem))


def _report_progress(run: Run) -> Run:
    how = "stored" if run.cached else f"{run.outcome.seconds:.1f} s"
    activity.report_progress(Event("ran", f"{str(run.outcome)[:160]} ({how})", run.spec.label))
    return run


def _with_details(outcome: Outcome, job: Job) -> Outcome:
    """Add what the store does not keep, and give line numbers as they are in the user's file."""
    script = job.script
    errors = signatures.background_errors_in(outcome.log, job.failures) if outcome.status == "pass" else []
    errors = [line_numbers.renumber_signature(error, script) for error in errors]
    details = {
        "versions": job.lock.versions | {"python": job.lock.python},
        "signature": line_numbers.renumber_signature(outcome.signature, script) if outcome.signature else None,
        "traceback": line_numbers.renumber_traceback(outcome.traceback, script),
        "printed": line_numbers.group_by_statement(outcome.writes, script),
        "reason": outcome.reason or (f"a thread, task or child process died of {errors[0]}" if errors else ""),
        "setup_fault": find_setup_fault(outcome, script, job.failures.lacks),
        "cases": outcome.cases and {name: _with_details(case, job) for name, case in outcome.cases.items()},
        "finished": {name: _with_details(case, job) for name, case in outcome.finished.items()},
    }
    detailed = outcome.model_copy(update=details)
    detailed.background_errors = errors
    return detailed
