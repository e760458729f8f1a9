"""Runs a job on a node of a Ray cluster. Nodes share no disk, so a task carries everything that it needs."""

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
    """Run the task's job on this node. A FirstbadError is returned and not raised, since Ray would wrap it."""
    try:
        if (task.version, task.job.lock.platform) != (__version__, PLATFORM):
            hint = "Use the same platform and version of firstbad on every node as on this machine."
            raise MachineError(f"It has firstbad {__version__} on {PLATFORM}.", hint)
        work = activity.Activity(network=task.job.settings.network, fresh=task.options.fresh)
        with (
            activity.working_for(work),
            using_indexes(task.indexes),
            closing(Engine(task.options)) as engine,
            engine.serving(),
        ):
            engine.pages.learn_credentials()
            _fetch_python_and_wheels(engine, task)
            outcome = engine.executor.run(task.job)
            blobs = (leaf.blob for leaf in outcome.values.values() if leaf.blob)
            return Answer(outcome, {blob: (engine.cache.values / blob).read_bytes() for blob in blobs})
    except FirstbadError as error:
        return error


def _fetch_python_and_wheels(engine: Engine, task: Task) -> None:
    import ray  # imported late, so that a missing Ray is reported by cluster.py with its remedy

    try:
        engine.interpreters.get(task.job.lock.python)
    except Unbuildable as error:  # the machine that sent the job has this Python, so the build is not to blame
        raise MachineError(error.message, "Install it on the nodes.") from None
    for wheel in task.job.lock.wheels:
        if not engine.wheels.has(wheel):
            write_atomically(engine.wheels.path(wheel), ray.get(task.wheels[wheel.sha256]))
