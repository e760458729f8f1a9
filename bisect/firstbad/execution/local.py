"""Runs jobs on this machine."""

import os
import threading
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace

from firstbad import activity
from firstbad.cache.folder import Cache
from firstbad.envs.environment import Environment
from firstbad.envs.environments import Environments
from firstbad.execution import ending as endings
from firstbad.execution.cold import ColdLauncher
from firstbad.execution.job import Job, PartsTouched
from firstbad.execution.missing_names import defines_missing_attribute, missing_optional_modules
from firstbad.execution.warm import ForkServerFailed, WarmLauncher
from firstbad.execution.workspace import Result
from firstbad.index.addresses import current_indexes
from firstbad.installers.errors import disk_is_full
from firstbad.model.errors import MachineError
from firstbad.model.events import Event
from firstbad.model.outcome import Outcome
from firstbad.model.record import digest
from firstbad.model.redaction import redact
from firstbad.sandbox.machine import IdleMeter, LoadMeter, StarvationMeter
from firstbad.sandbox.sandbox import Sandbox
from firstbad.sandbox.supervise import ResourceUsage, supervise

_ATTEMPTS = 3
_LISTING_SECONDS, _IMPORTS_TAKE = 2.0, 30.0  # how often, and for how long, a run's list of compiled modules is read
_STARVATION_SAMPLES = 50  # within a run's time-out; each reads a file for every thread


class Disturbed(Exception):
    """Something other than the script ended the run."""

    def __init__(self, why: str, outcome: Outcome | None = None) -> None:
        super().__init__(why)
        self.outcome = outcome  # what to record if it was the script's own doing after all


class RanOutOfTime(Disturbed):
    """The run, or a part that a package was waiting for, took too long. A busy machine can cause that."""


class LocalExecutor:
    def __init__(self, environments: Environments, sandbox: Sandbox, cache: Cache, slots: int) -> None:
        self.slots = slots
        self._environments = environments
        self._sandbox = sandbox
        self._cache = cache
        self._cold = ColdLauncher(sandbox, cache)
        self._warm = WarmLauncher(self._cold, environments, sandbox, cache)
        self._fetchers: list[threading.Thread] = []

    def fetch_ahead(self, job: Job) -> None:
        def fetch() -> None:
            with suppress(Exception):  # if the files are needed, the error is raised again then
                self._environments.fetch_ahead(self._with_known_parts(job).environment)

        if job.parts.optional:
            self._fetchers = [*filter(threading.Thread.is_alive, self._fetchers), activity.start_thread(fetch)]

    def prepare(self, job: Job) -> None:
        with self._cache.using("processor"), self._environments.use(self._with_known_parts(job).environment):
            pass

    def run(self, job: Job) -> Outcome:
        """Run `job` and return its outcome. Retry if something other than the script ended the run.

        If every attempt ends the same way, the script is taken to be the cause. Otherwise raise MachineError.
        """
        disturbances: list[Disturbed] = []
        lock = self._cache.using_alone if job.timed else self._cache.using
        for _ in range(_ATTEMPTS):
            try:
                with lock("processor"):
                    return self._run_with_needed_parts(job)
            except Disturbed as disturbance:
                disturbances.append(disturbance)
                if isinstance(disturbance, RanOutOfTime):
                    lock = self._cache.using_alone  # our own parallel runs may be what kept the machine busy
        outcomes = [each.outcome for each in disturbances if each.outcome]
        if len(outcomes) == _ATTEMPTS and len({str(each.signature) for each in outcomes}) == 1:
            return outcomes[-1]
        raise MachineError(
            f"The run on {job.label} was disturbed {_ATTEMPTS} times: {disturbances[-1]}.",
            "Stop other heavy work on this machine, then run the same command to resume.",
        )

    def shell(self, job: Job, argv: list[str]) -> int:
        job = replace(job, parts=job.parts.with_all())  # a session cannot be repeated
        with (
            self._environments.use(job.environment) as environment,
            self._cold.prepared(job, environment) as (_, command),
        ):
            place = job.script.location
            start = f"pytest {os.path.relpath(place.file, place.start)}" if place else "python repro.py"
            activity.report_progress(Event("news", f"This is {job.label}. `{start}` runs the script."))
            prompt = {"PS1": f"({job.label}) $ ", "TERM": os.environ.get("TERM", "dumb")}
            command = replace(command, argv=argv, env=command.env | prompt, interactive=True)
            ending = supervise(self._sandbox, command, output=lambda *_: None, cancel=threading.Event())
        code = 1 if ending.code is None else ending.code
        return code if code >= 0 else 128 - code

    def close(self) -> None:
        self._warm.close()
        for thread in self._fetchers:  # their requests have ended, which cancels them
            thread.join()

    def _with_known_parts(self, job: Job) -> Job:
        """Add the optional parts that this script has needed before, on any build."""
        stored = (self._cache.store.get("needed-parts", key, list[str]) for key in _keys_for_parts(job))
        known = [name for names in stored for name in names or ()]
        return replace(job, parts=job.parts.with_needed(known)) if known else job

    def _run_with_needed_parts(self, job: Job) -> Outcome:
        """Run `job` until it touches no part that its environment lacks, installing each part that it does touch."""
        job = self._with_known_parts(job)
        while True:
            try:
                with self._environments.use(job.environment) as environment, self._holding_gpus(job):
                    return self._run_warm_or_cold(job, environment)
            except PartsTouched as touched:
                job = replace(job, parts=job.parts.with_needed(touched.names))
                for key in _keys_for_parts(job):
                    self._cache.store.put("needed-parts", key, sorted(job.parts.needed))
                names = " and ".join(sorted(touched.names))
                activity.report_progress(
                    Event("news", f"the script uses {names}, so it is run again in full", job.label)
                )

    def _holding_gpus(self, job: Job) -> AbstractContextManager[object]:
        """Wait until no other run, of any command, has the GPUs. Runs share them only under --jobs."""
        if not job.gpus:
            return nullcontext()
        return self._cache.using("gpus") if self.slots > 1 else self._cache.using_alone("gpus")

    def _run_warm_or_cold(self, job: Job, environment: Environment) -> Outcome:
        with activity.stage("run", "running", job.label):
            if job.warm:
                with suppress(ForkServerFailed):
                    return self._run(job, environment, self._warm)
            return self._run(job, environment, self._cold)

    def _run(self, job: Job, environment: Environment, launcher: ColdLauncher | WarmLauncher) -> Outcome:
        """Run `job` once and build its outcome. Raise Disturbed if the machine may have caused that outcome."""
        output, next_listing = endings.watch_output(job), _LISTING_SECONDS
        starvation = StarvationMeter((job.settings.pass_after or job.settings.timeout) / _STARVATION_SAMPLES)
        idle = IdleMeter()

        def check(usage: ResourceUsage) -> str | None:
            nonlocal next_listing
            starvation.sample(usage.pids)
            if job.idle_limit:
                idle.sample(usage.pids, output.new_chunks)
            if next_listing < usage.seconds < _IMPORTS_TAKE:  # so that the next environment need not wait for this run
                next_listing = usage.seconds + _LISTING_SECONDS
                self._environments.note_compiled(environment, workspace.read("compiled"))
            if watched.touched_parts():
                return "touched"
            return endings.reason_to_stop(job, output, usage, steps, idle.seconds)

        with launcher.launch(job, environment) as (workspace, run, watched):
            load = LoadMeter()
            steps = workspace.steps if job.progress_files else lambda: output.lines
            ending = run(output.add, check)
            was_busy = load.was_busy()
            if self._cache.is_full():
                raise disk_is_full()
            self._environments.note_compiled(environment, workspace.read("compiled"))
            if touched := watched.touched_parts(output.log.text()):
                raise PartsTouched(touched)
            if "machine fault" in output.seen or (ending.code is None and not ending.stopped):
                raise Disturbed(f"it was killed or starved ({output.log.text().strip()[-200:] or 'no output'})")
            output.close()
            result, log = workspace.result(), workspace.scrub(output.log.text())
            stored_log = current_indexes().conceal(log)
            status, signature, reason = endings.classify(job, ending, result, output, log, workspace.read("stack"))
            if endings.ran_out_of_space(job, signature):
                raise disk_is_full()
            calls = environment.called_functions(job.trace, workspace.read("executed")) if job.trace else {}
            cases = endings.test_outcomes(job, ending, result, output)
            so_far = workspace.result_so_far() if cases is None else Result()
            outcome = Outcome(
                status=status,
                signature=signature,
                reason=reason,
                seconds=round(ending.seconds, 4),
                peak_memory=ending.peak_memory,
                stdout=workspace.scrub(output.stdout.text()),
                left_out=output.stdout.checksum,
                log=stored_log,
                traceback=redact(result.traceback) if result else "",
                values=workspace.keep_arrays(result.values, self._cache.values) if result else {},
                lines=workspace.executed_lines() if job.covered else [],
                operands=result.operands if result else [],
                writes=result.writes if result else [],
                tests=result.tests if result else so_far.tests,
                cases=cases,
                finished=endings.finished_tests(job, so_far, output),
                helpers_used=result.helpers_used if result else [],
                skipped_on_import=bool(result and result.skipped_on_import),
                executed=sorted(set().union(*calls.values())) if job.trace else None,
                executed_by=calls,
                matched=job.settings.expect if "expect" in output.seen else None,
                limits=job.limits if ending.stopped or output.log.dropped else None,
                steps=steps(),
                ended_early=ending.stopped == "early pass",
                isolation=self._sandbox.kind,
                is_partial=watched.watch is not None,
                preambles=job.preambles_in(stored_log),
                has_attribute=defines_missing_attribute(signature, environment.sources(job.under_test)),
                guarded=missing_optional_modules(signature, log, environment.site_packages),
            )
        if endings.killed_from_outside(ending, result):
            raise Disturbed(f"it was killed by {signature or 'a signal'}", outcome)
        if ending.stopped in ("timeout", "pass after") and starvation.was_starved():
            raise RanOutOfTime("it spent most of its time waiting for a core")
        if message := job.internal_timeout_in(outcome):
            # A part that cannot start at all times out too, but it does so on an idle machine, and every time.
            if was_busy:
                raise RanOutOfTime(f'it timed out on a busy machine ("{message}")')
            raise RanOutOfTime(f'it timed out ("{message}")', outcome)
        return outcome


def _keys_for_parts(job: Job) -> list[str]:
    """Return the keys under which a job's needs are stored. Warm runs with the same imports share one environment."""
    return [job.script.content_hash, *([digest(job.warm.imports)] if job.warm else [])]
