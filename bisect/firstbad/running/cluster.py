"""Runs jobs as tasks on an existing Ray cluster. Nodes share no disk, so a task carries all that it needs.

The Ray under test cannot meet the one that schedules it: its sandbox has another network, another /tmp
and none of the worker's variables.
"""

import logging
import os
import socket
import sys
import threading
from collections import Counter, defaultdict
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from firstbad import __version__
from firstbad.envs.lock import PLATFORM
from firstbad.errors import FirstbadError, InputError, MachineError, Unbuildable
from firstbad.events import Event
from firstbad.machine import Machine
from firstbad.options import Options
from firstbad.running.job import Job, Outcome
from firstbad.running.local import LocalExecutor
from firstbad.running.supervise import Cancelled
from firstbad.sources.addresses import Indexes
from firstbad.store.records import write_atomically

try:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise InputError("--cluster needs Ray.", "Install firstbad with its `cluster` extra.") from None

_ATTEMPTS = 4
_FOR_NODES = {"offline", "fresh", "wheels_only", "sandbox", "cache_limit"}


@dataclass(frozen=True)
class Task:
    job: Job
    options: Options
    indexes: Indexes
    version: str = __version__


def run_on_node(task: Task, wheels: dict[str, Any]) -> tuple[Outcome, dict[str, bytes]] | FirstbadError:
    """`wheels` are references to the wheels that are on no index. Gives the outcome and its arrays."""
    try:
        if (task.version, task.job.lock.platform) != (__version__, PLATFORM):
            raise MachineError(f"A node has firstbad {__version__} on {PLATFORM}.", "Make the nodes like the driver.")
        machine = Machine(task.options, indexes=task.indexes)
        with machine.cache.using("commands"):
            _interpreter_for(machine, task.job)
            for wheel in (pin.wheel for pin in task.job.lock.pins.values() if pin.wheel):
                if not machine.wheels.has(wheel):
                    write_atomically(machine.wheels.path(wheel), ray.get(wheels[wheel.sha256]))
            outcome = LocalExecutor(machine).run(task.job)
            blobs = (leaf.blob for leaf in outcome.values.values() if leaf.blob)
            return outcome, {blob: (machine.cache.values / blob).read_bytes() for blob in blobs}
    except FirstbadError as error:
        return error


def _interpreter_for(machine: Machine, job: Job) -> None:
    try:
        machine.interpreters.get(job.lock.python)
    except Unbuildable as error:  # the driver has it, so this says nothing about the build
        raise MachineError(f"On a node: {error.message}", "Install it there.") from None


class ClusterExecutor:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._owns_connection = not ray.is_initialized()
        if self._owns_connection:
            _connect(machine.options.cluster or "")
        self._remote = ray.remote(num_cpus=1, max_retries=0)(run_on_node)
        self._options = Options(
            **{name: value for name, value in machine.options.given().items() if name in _FOR_NODES}
        )
        self._lock = threading.Lock()
        self._load: Counter[str] = Counter()
        self._holders: dict[str, set[str]] = defaultdict(set)
        self._lost: set[str] = set()
        self._wheels: dict[str, Any] = {}

    @property
    def slots(self) -> int:
        return self._machine.options.jobs or max(1, sum(self._nodes().values()))

    def prepare(self, job: Job) -> None:
        """Spare workers run the builds that may come next, so there is nothing to prepare."""

    def run(self, job: Job) -> Outcome:
        why: Exception | None = None
        for _ in range(_ATTEMPTS):
            node = self._place(job)
            self._machine.listener(Event("stage", f"running on node {node[:8]}", job.label))
            try:
                answer = self._await(self._submit(job, node))
            except ray.exceptions.RayError as error:
                self._lost.add(node)
                why = error
                continue
            finally:
                with self._lock:
                    self._load[node] -= 1
            if isinstance(answer, FirstbadError):
                raise answer
            for blob, data in answer[1].items():
                write_atomically(self._machine.cache.values / blob, data)
            return answer[0]
        raise MachineError(
            f"The cluster could not run {job.label}: {str(why).strip().splitlines()[-1]}",
            "Check that every node has firstbad installed, then give the same command to resume.",
        )

    def close(self) -> None:
        if self._owns_connection:
            ray.shutdown()

    def _nodes(self) -> dict[str, int]:
        alive = (node for node in ray.nodes() if node["Alive"])
        return {node["NodeID"]: cpus for node in alive if (cpus := int(node["Resources"].get("CPU", 0)))}

    def _place(self, job: Job) -> str:
        """On a node that has the lock's environment, unless all of those have a long queue."""
        nodes, store = self._nodes(), self._machine.cache.store
        nodes = {node: cpus for node, cpus in nodes.items() if node not in self._lost} or nodes
        if not nodes:
            raise MachineError("The cluster has no node with a CPU.", "Add one, then resume.")
        with self._lock:
            holders = self._holders[job.lock.id]
            holders.update(store.get("holders", job.lock.id, list[str]) or ())
            ready = [node for node in nodes if node in holders and self._load[node] < 2 * nodes[node]]
            node = min(ready or nodes, key=lambda each: (self._load[each] / nodes[each], each))
            holders.add(node)
            store.put("holders", job.lock.id, sorted(holders.intersection(nodes)))
            self._load[node] += 1
        return node

    def _submit(self, job: Job, node: str) -> Any:
        wheels = [pin.wheel for pin in job.lock.pins.values() if pin.wheel]
        with self._lock:
            for wheel in wheels:
                if wheel.sha256 not in self._wheels:
                    self._wheels[wheel.sha256] = ray.put(self._machine.wheels.path(wheel).read_bytes())
        placed = self._remote.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False))
        task = Task(job, self._options, self._machine.indexes)
        return placed.remote(task, {wheel.sha256: self._wheels[wheel.sha256] for wheel in wheels})

    def _await(self, reference: Any) -> tuple[Outcome, dict[str, bytes]] | FirstbadError:
        while not ray.wait([reference], timeout=0.2)[0]:
            if self._machine.cancel.is_set():
                ray.cancel(reference, force=True)
                raise Cancelled
        answer: tuple[Outcome, dict[str, bytes]] | FirstbadError = ray.get(reference)
        return answer


def _connect(address: str) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        if address != "auto":  # Ray itself would go on trying for minutes
            parts = urlsplit(address if "://" in address else f"//{address}")
            socket.create_connection((parts.hostname, parts.port or 6379), timeout=10).close()
        with redirect_stdout(sys.stderr):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise MachineError(f"Cannot join the Ray cluster at {address}: {error}", "Check that it is running.") from None
