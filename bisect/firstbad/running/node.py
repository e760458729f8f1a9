"""What a node of a Ray cluster does with a job. Nodes share no disk, so a task carries all that it needs."""

from dataclasses import dataclass
from typing import Any

from firstbad.envs.assembly import environments_for
from firstbad.host.addresses import Indexes
from firstbad.host.assembly import Host, open_host
from firstbad.host.files import write_atomically
from firstbad.model.errors import FirstbadError, MachineError, Unbuildable
from firstbad.model.lock import PLATFORM
from firstbad.model.options import HostOptions
from firstbad.model.outcome import Outcome
from firstbad.model.version import __version__
from firstbad.running.job import Job
from firstbad.running.local import LocalExecutor


@dataclass(frozen=True)
class Task:
    job: Job
    options: HostOptions
    wheels_only: bool
    indexes: Indexes
    wheels: dict[str, Any]  # by hash, references to the wheels that are on no index
    version: str = __version__


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    arrays: dict[str, bytes]


def run_on_node(task: Task) -> Answer | FirstbadError:
    """Our errors are returned, since Ray would wrap one that is raised."""
    try:
        if (task.version, task.job.lock.platform) != (__version__, PLATFORM):
            raise MachineError(f"It has firstbad {__version__} on {PLATFORM}.", "Make the nodes like the driver.")
        with (
            open_host(task.options, task.indexes, network=task.job.settings.network) as host,
            host.cache.using("commands"),
        ):
            _provide(host, task)
            environments = environments_for(host, task.wheels_only)
            executor = LocalExecutor(environments, host.sandbox, host.cache, host.indexes, host.activity, slots=1)
            outcome = executor.run(task.job)
            blobs = (leaf.blob for leaf in outcome.values.values() if leaf.blob)
            return Answer(outcome, {blob: (host.cache.values / blob).read_bytes() for blob in blobs})
    except FirstbadError as error:
        return error


def _provide(host: Host, task: Task) -> None:
    import ray  # only here, so that a driver without it gets the cluster's own advice

    try:
        host.interpreters.get(task.job.lock.python)
    except Unbuildable as error:  # the driver has it, so this says nothing about the build
        raise MachineError(error.message, "Install it on the nodes.") from None
    for wheel in task.job.lock.wheels:
        if not host.wheels.has(wheel):
            write_atomically(host.wheels.path(wheel), ray.get(task.wheels[wheel.sha256]))
