"""Runs that are forked from a process which has made their imports already. They guide a search, and prove nothing."""

import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from firstbad import activity
from firstbad.cache.files import remove
from firstbad.cache.folder import Cache
from firstbad.envs.environment import Environment
from firstbad.envs.environments import Environments
from firstbad.execution.cold import ColdStarts, Launch
from firstbad.execution.ending import memory_limit
from firstbad.execution.job import Job
from firstbad.model.record import digest
from firstbad.sandbox.resident import Lost, Resident, resident
from firstbad.sandbox.sandbox import Sandbox
from firstbad.sandbox.supervise import Check, Ending, Reader, Usage

_SLOWEST_START = 120.0  # seconds


@dataclass(frozen=True)
class _Server:
    key: str
    resident: Resident
    scratch: Path
    inbox: Path  # which it can only read
    closers: ExitStack


class WarmStarts:
    """A server runs one script at a time, so jobs that come side by side get one each."""

    def __init__(self, cold: ColdStarts, environments: Environments, sandbox: Sandbox, cache: Cache) -> None:
        self._cold = cold
        self._environments = environments
        self._sandbox = sandbox
        self._cache = cache
        self._idle: list[_Server] = []  # the least recently used first
        self._hopeless: set[str] = set()
        self._lock = threading.Lock()

    @contextmanager
    def launch(self, job: Job, environment: Environment) -> Iterator[Launch]:
        """Raises Lost where the job has to run cold."""
        server = self._take(_key(job)) or self._start(job)

        def run(output: Reader, check: Check) -> Ending:
            return server.resident.ask({"inbox": str(server.inbox)}, output, activity.current().cancel, check)

        try:
            remove(server.inbox)
            yield Launch(self._cold.workspace(server.scratch, job, environment, server.inbox), run)
        except BaseException:
            server.closers.close()
            raise
        with self._lock:
            self._idle.append(server)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().closers.close()

    def _take(self, key: str) -> _Server | None:
        """Each may hold gigabytes, so only those of two kinds stay: one for each side of a comparison."""
        with self._lock:
            if key in self._hopeless:
                raise Lost
            if fitting := next((each for each in self._idle if each.key == key), None):
                self._idle.remove(fitting)
            else:
                latest = next((each.key for each in reversed(self._idle)), None)
                for stale in [each for each in self._idle if each.key != latest]:
                    self._idle.remove(stale)
                    stale.closers.close()
            return fitting

    def _start(self, job: Job) -> _Server:
        with ExitStack() as closers:
            environment = closers.enter_context(self._environments.use(job.lock, job.settings.installer, job.label))
            shelf = closers.enter_context(self._cache.scratch())
            untraced = replace(job, trace=None, covered=False)
            workspace, command = closers.enter_context(self._cold.prepared(untraced, environment))
            view = replace(command.view, readable=[*command.view.readable, shelf])
            command = replace(command, argv=[command.argv[0], str(workspace.server)], view=view)
            server = closers.enter_context(resident(self._sandbox, command))

            def check(usage: Usage) -> str | None:
                return "limit" if usage.seconds > _SLOWEST_START or usage.memory > memory_limit(job) else None

            try:
                if server.ask(_setup(job), lambda *_: None, activity.current().cancel, check).stopped:
                    raise Lost
            except Lost:
                self._hopeless.add(_key(job))
                raise
            return _Server(_key(job), server, view.scratch, shelf / "inbox", closers.pop_all())


def _setup(job: Job) -> dict[str, object]:
    assert job.warm
    beside = {re.split(r"[./]", name)[0] for name in job.script.files}
    imports = [(re.split(r"[ .]", statement)[1], statement) for statement in job.warm.imports]
    installed = [(package, statement) for package, statement in imports if package not in beside]
    service = {"service": job.warm.service, "variables": dict(job.warm.variables)}
    return {"imports": installed, "seed": job.settings.seed, **service}


def _key(job: Job) -> str:
    """All that is settled when a server starts."""
    settings = job.settings
    limits = settings.network, settings.process_limit
    return digest(job.lock.id, settings.installer, limits, job.env, job.home_files, _setup(job))
