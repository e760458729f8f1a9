"""Starts a run in a new sandbox of its own. Every claim in a finding rests on such cold runs."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from firstbad import activity
from firstbad.cache.files import remove
from firstbad.cache.folder import Cache
from firstbad.envs.environment import Environment
from firstbad.execution.job import Job
from firstbad.execution.patched_environment import patched_environment
from firstbad.execution.workspace import Workspace
from firstbad.model.errors import MachineError
from firstbad.sandbox import gpus, machine
from firstbad.sandbox.sandbox import AllowedAccess, Command, Sandbox
from firstbad.sandbox.supervise import Check, Ending, Reader, supervise

_THREADS_PER_PROCESS = 32


class Launch(NamedTuple):
    """A job that is ready to run, and where it will leave its results."""

    workspace: Workspace
    run: Callable[[Reader, Check], Ending]
    environment: Environment  # for a warm run, as its fork server has watched it from the start


class ColdLauncher:
    def __init__(self, sandbox: Sandbox, cache: Cache) -> None:
        self._sandbox = sandbox
        self._cache = cache

    @contextmanager
    def launch(self, job: Job, environment: Environment) -> Iterator[Launch]:
        """Prepare a cold run of `job`. Its scratch folder is removed when the block ends."""

        def run(output: Reader, check: Check) -> Ending:
            cancel = activity.current().cancel
            return supervise(self._sandbox, command, output=output, cancel=cancel, check=check, dump_stack=True)

        with self.prepared(job, environment) as (workspace, command):
            yield Launch(workspace, run, environment)

    @contextmanager
    def prepared(self, job: Job, environment: Environment) -> Iterator[tuple[Workspace, Command]]:
        """Yield a new workspace with the job's files in it, and the command that runs the job there."""
        self._check_network(job)
        devices = gpus.device_files() if job.gpus else []
        # In a container, the driver's libraries may be found only through LD_LIBRARY_PATH.
        variables = machine.library_variables(environment.interpreter.needs_libraries or bool(job.gpus))
        variables |= gpus.variables() if job.gpus else {}
        with self._scratch() as scratch, patched_environment(self._cache, environment, job.settings.replaced) as used:
            readable = [environment.path, used.path, environment.interpreter.prefix]
            workspace = self.workspace(scratch, job, environment, patched=used)
            command = Command(
                [str(used.python), str(workspace.harness)],
                AllowedAccess(
                    scratch, readable, hidden=[self._cache.root], network=job.settings.network, devices=devices
                ),
                workspace.folder,
                variables | workspace.variables(used.path),
                threads=job.settings.process_limit * _THREADS_PER_PROCESS,
            )
            yield workspace, command

    def workspace(
        self,
        scratch: Path,
        job: Job,
        environment: Environment,
        inbox: Path | None = None,
        patched: Environment | None = None,
    ) -> Workspace:
        """Create the job's workspace and write its files, into `inbox` if that is given and else into `scratch`."""
        placeholders = {environment.interpreter.prefix / "lib": "<python>/lib"}
        for path in (environment.path, (patched or environment).path):
            # TensorFlow's messages omit the prefix that a path shares with the script's path, which is in /tmp.
            placeholders |= {path: "<env>", Path("/", *path.parts[2:]): "<env>"}
        workspace = Workspace(scratch, self._sandbox.inside(scratch), job, placeholders)
        workspace.fill(environment.top_modules(job.under_test) if job.script.files else set(), inbox)
        return workspace

    def _check_network(self, job: Job) -> None:
        """Raise MachineError if the job needs a private network and the sandbox cannot give it one."""
        sandbox = self._sandbox
        if job.needs_private_network and not sandbox.has_namespaces and sandbox.wanted != "none":
            raise MachineError(
                "Ray needs a network of its own, or it opens ports and probes yours, and that takes user namespaces.",
                "Leave out --sandbox."
                if sandbox.wanted == "landlock" and Sandbox("auto").has_namespaces
                else f"{machine.namespace_advice()}; or pass --sandbox none to run it with no protection.",
            )

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        if self._sandbox.has_namespaces:
            with self._cache.scratch() as scratch:
                yield scratch
            return
        # With no mount to shorten it, the real path must leave room for Ray's socket names.
        scratch = Path(tempfile.mkdtemp(prefix="fb", dir="/tmp")).resolve()
        try:
            yield scratch
        finally:
            remove(scratch)
