"""Forks runs from a server process that has already made their imports. Such warm runs only guide a search."""

import json
import re
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from firstbad import activity
from firstbad.cache.files import remove
from firstbad.cache.folder import Cache
from firstbad.envs.environment import Environment
from firstbad.envs.environments import Environments
from firstbad.execution.cold import ColdLauncher, Launch
from firstbad.execution.ending import memory_limit
from firstbad.execution.job import Job, PartsTouched
from firstbad.model.record import Record, digest
from firstbad.sandbox.machine import free_memory_gb
from firstbad.sandbox.sandbox import Sandbox
from firstbad.sandbox.supervise import Check, Ending, Reader, ResourceUsage, RunningSandbox, start

_START_TIMEOUT = 120.0  # seconds, unless a run may take longer
_REPLY_TIMEOUT = 10.0  # seconds to wait for the exit code of a script that was stopped
_MOST_KEYS, _FEWEST_KEYS, _PLENTY_GB = 8, 2, 8


class ForkServerFailed(Exception):
    """The fork server did not start, died, or sent an invalid reply."""


class _Reply(Record):
    code: int


@dataclass(frozen=True)
class _Server:
    """A running fork server. It reads lines of JSON and replies to each with an exit code. `null` stops a script."""

    key: str
    environment: Environment
    started: RunningSandbox
    channel: socket.socket
    scratch: Path
    inbox: Path  # where the next script's files are put; the server can only read it
    closers: ExitStack

    def call(self, message: Mapping[str, object], output: Reader, check: Check) -> Ending:
        """Send `message` and watch the server until it replies. `check` sees only usage above the idle server's."""
        idle = self.started.usage()

        def check_script(usage: ResourceUsage) -> str | None:
            return check(replace(usage, memory=usage.memory - idle.memory, processes=usage.processes - idle.processes))

        try:
            self.channel.sendall(json.dumps(message).encode() + b"\n")
            seen = self.started.watch(output, activity.current().cancel, check_script, self.channel.fileno())
            if seen.stopped:
                self.channel.sendall(b"null\n")
            reply = _Reply.model_validate_json(self.channel.recv(4096))
        except (OSError, ValidationError):
            raise ForkServerFailed from None
        self.started.drain(output)
        code = None if seen.stopped else reply.code
        return replace(seen, code=code, peak_memory=max(seen.peak_memory - idle.memory, 0))


class WarmLauncher:
    """Starts runs from fork servers. A server runs one script at a time, so parallel jobs get one each."""

    def __init__(self, cold: ColdLauncher, environments: Environments, sandbox: Sandbox, cache: Cache) -> None:
        self._cold = cold
        self._environments = environments
        self._sandbox = sandbox
        self._cache = cache
        self._idle: list[_Server] = []  # the least recently used first
        self._failed_keys: set[str] = set()
        self._lock = threading.Lock()

    @contextmanager
    def launch(self, job: Job, environment: Environment) -> Iterator[Launch]:
        """Prepare a warm run of `job`. Raise ForkServerFailed if it has to run cold."""
        server = self._take(_server_key(job)) or self._start(job)
        run = partial(server.call, {"inbox": str(server.inbox)})
        try:
            remove(server.inbox)
            yield Launch(self._cold.workspace(server.scratch, job, environment, server.inbox), run, server.environment)
        except BaseException:
            server.closers.close()
            raise
        with self._lock:
            self._idle.append(server)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().closers.close()

    def _take(self, key: str) -> _Server | None:
        """Take an idle server for `key`. If there is none, stop the idle servers of the least recently used keys.

        A server may hold gigabytes, so when memory is short only two keys keep theirs: one for each side of a
        comparison.
        """
        with self._lock:
            if key in self._failed_keys:
                raise ForkServerFailed
            if fitting := next((each for each in self._idle if each.key == key), None):
                self._idle.remove(fitting)
            else:
                most = _MOST_KEYS if free_memory_gb() > _PLENTY_GB else _FEWEST_KEYS
                kept = list(dict.fromkeys(each.key for each in reversed(self._idle)))[: most - 1]
                for stale in [each for each in self._idle if each.key not in kept]:
                    self._idle.remove(stale)
                    stale.closers.close()
            return fitting

    def _start(self, job: Job) -> _Server:
        """Start a fork server for `job`, and wait until it has made the job's imports."""

        def check(usage: ResourceUsage) -> str | None:
            is_late = usage.seconds > max(_START_TIMEOUT, job.settings.timeout)
            return "limit" if is_late or usage.memory > memory_limit(job) else None

        with ExitStack() as closers:
            environment = closers.enter_context(self._environments.use(job.environment))
            shared = closers.enter_context(self._cache.scratch())
            untraced = replace(job, trace=None, covered=False)
            workspace, command = closers.enter_context(self._cold.prepared(untraced, environment))
            view = replace(command.view, readable=[*command.view.readable, shared])
            ours, theirs = socket.socketpair()
            closers.enter_context(ours).settimeout(_REPLY_TIMEOUT)
            with theirs:
                argv = [command.argv[0], str(workspace.server), str(theirs.fileno())]
                command = replace(command, argv=argv, view=view, handles=[theirs.fileno()])
                started = closers.enter_context(start(self._sandbox, command))
            server = _Server(_server_key(job), environment, started, ours, view.scratch, shared / "inbox", closers)
            try:
                under_test = [re.split(r"[./]", file)[0] for file in environment.top_modules(job.under_test)]
                setup = _setup_message(job) | {"frameworks": job.framework_modules, "under_test": under_test}
                if server.call(setup, lambda *_: None, check).stopped:
                    raise ForkServerFailed
            except ForkServerFailed:
                if touched := environment.touched_parts():
                    raise PartsTouched(touched) from None
                self._failed_keys.add(server.key)
                raise
            return replace(server, closers=closers.pop_all())


def _setup_message(job: Job) -> dict[str, object]:
    """Return the first message for a fork server: what to import, the seed, and any service to start."""
    assert job.warm
    local_modules = {re.split(r"[./]", name)[0] for name in job.script.files}
    if layout := job.script.package_layout:
        local_modules -= layout.top_modules
    imports = [(re.split(r"[ .]", statement)[1], statement) for statement in job.warm.imports]
    installed = [(package, statement) for package, statement in imports if package not in local_modules]
    service = {"service": job.warm.service, "variables": dict(job.warm.variables)}
    return {"imports": installed, "seed": job.settings.seed, "for_tests": job.script.test is not None, **service}


def _server_key(job: Job) -> str:
    """Return a hash of all that is fixed when a fork server starts. Jobs with the same hash can share one."""
    settings = job.settings
    limits = settings.network, settings.process_limit
    parts = [each.name for each in job.parts.optional if each.name not in job.parts.needed]
    place = job.script.location
    folders = place and (place.start, place.source)
    return digest(job.lock.id, settings.installer, limits, job.env, job.home_files, _setup_message(job), parts, folders)
