"""What a node of a Ray cluster does with a job. Nodes share no disk, so a task carries all that it needs."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

from firstbad import activity
from firstbad.cache.files import write_atomically
from firstbad.engine.engine import Engine
from firstbad.execution.job import Job
from firstbad.index.addresses import Indexes, using_indexes
from firstbad.model.errors import FirstbadError, MachineError, Unbuildable
from firstbad.model.lock import PLATFORM
from firstbad.model.options import Options
from firstbad.model.outcome import Outcome
from firstbad.model.version import __version__


@dataclass(frozen=True)
class Task:
    job: Job
    options: Options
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
        work = activity.Activity(network=task.job.settings.network, fresh=task.options.fresh)
        with (
            activity.working_for(work),
            using_indexes(task.indexes),
            closing(Engine(task.options)) as engine,
            engine.serving(),
        ):
            engine.pages.learn_credentials()
            _provide(engine, task)
            outcome = engine.executor.run(task.job)
            blobs = (leaf.blob for leaf in outcome.values.values() if leaf.blob)
            return Answer(outcome, {blob: (engine.cache.values / blob).read_bytes() for blob in blobs})
    except FirstbadError as error:
        return error


def _provide(engine: Engine, task: Task) -> None:
    import ray  # only here, so that a driver without it gets the cluster's own advice

    try:
        engine.interpreters.get(task.job.lock.python)
    except Unbuildable as error:  # the driver has it, so this says nothing about the build
        raise MachineError(error.message, "Install it on the nodes.") from None
    for wheel in task.job.lock.wheels:
        if not engine.wheels.has(wheel):
            write_atomically(engine.wheels.path(wheel), ray.get(task.wheels[wheel.sha256]))
