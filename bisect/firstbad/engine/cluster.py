"""Runs jobs as tasks on an existing Ray cluster.

The Ray under test cannot connect to the one that schedules it: its sandbox has another network, another /tmp
and none of the worker's variables.
"""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from firstbad import activity
from firstbad.cache.files import write_atomically
from firstbad.cache.folder import Cache
from firstbad.engine.node import Answer, Task, run_on_node
from firstbad.engine.placement import NodeChooser
from firstbad.execution.job import Executor, Job
from firstbad.index.addresses import current_indexes
from firstbad.index.wheels import Wheels
from firstbad.model.errors import Cancelled, FirstbadError, InputError, MachineError
from firstbad.model.events import Event
from firstbad.model.options import Options
from firstbad.model.outcome import Outcome

_ATTEMPTS = 4
_NODE_OPTIONS = ("sandbox", "fresh", "offline", "cache_limit", "wheels_only")


# Under `uv run`, Ray would otherwise upload the working folder and start its workers with uv. It reads this on import.
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
try:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise InputError("--cluster needs Ray.", "Install firstbad with its `cluster` extra.") from None


@dataclass(frozen=True)
class Node:
    cpus: int
    memory: int


class ClusterExecutor:
    def __init__(self, options: Options, cache: Cache, wheels: Wheels, local: Executor) -> None:
        self._jobs = options.jobs
        self._node_options = Options.model_construct(**{name: getattr(options, name) for name in _NODE_OPTIONS})
        self._cache = cache
        self._wheels = wheels
        self._local = local
        self._owns_connection = not ray.is_initialized()
        if self._owns_connection:
            _connect(options.cluster or "")
        self._remote = ray.remote(num_cpus=1, max_retries=0)(run_on_node)
        self._lock = threading.Lock()
        self._placement = NodeChooser()
        self._failed_nodes: set[str] = set()
        self._timing_node = ""
        self._shared: dict[str, Any] = {}  # by hash, references to wheels in Ray's object store

    @property
    def slots(self) -> int:
        return self._jobs or max(1, sum(node.cpus for node in _live_nodes().values()))

    def fetch_ahead(self, job: Job) -> None:
        """Do nothing, since the node that will run the job is not chosen yet."""

    def prepare(self, job: Job) -> None:
        """Do nothing. On a cluster, idle workers already run the builds that may come next."""

    def run(self, job: Job) -> Outcome:
        """Run the job on a node. If that node fails, try again on another."""
        for _ in range(_ATTEMPTS):
            with self._reserve_node(job) as (name, node):
                activity.report_progress(Event("stage", f"running on node {name[:8]}", job.label))
                answer = self._wait_for_result(self._submit(job, name, node))
            if isinstance(answer, Answer):
                for blob, data in answer.arrays.items():
                    write_atomically(self._cache.values / blob, data)
                return answer.outcome
            if not isinstance(answer, MachineError):
                raise answer
            self._failed_nodes.add(name)
            error = MachineError(f"Node {name[:8]} could not run {job.label}. {answer.message}", answer.hint)
            activity.report_progress(Event("news", error.message))
        raise error

    def shell(self, job: Job, argv: list[str]) -> int:
        """Open the shell on this machine, since that is where the terminal is."""
        return self._local.shell(job, argv)

    def close(self) -> None:
        if self._owns_connection:
            ray.shutdown()

    @contextmanager
    def _reserve_node(self, job: Job) -> Iterator[tuple[str, Node]]:
        """Choose a node for the job, preferring one that has its environment, and count it as busy during the block."""
        nodes, store = _live_nodes(), self._cache.store
        with self._lock:
            holders = set(store.get("holders", job.lock.id, list[str]) or ()).intersection(nodes)
            cpus = {name: nodes[name].cpus for name in self._eligible_nodes(job, nodes)}
            name = self._placement.take(job.lock.id, holders, cpus)
            store.put("holders", job.lock.id, sorted({*holders, name}))
        try:
            yield name, nodes[name]
        finally:
            with self._lock:
                self._placement.release(name)

    def _eligible_nodes(self, job: Job, nodes: dict[str, Node]) -> list[str]:
        # Ray lists a dead node as alive until its health checks give up.
        names = [name for name in nodes if name not in self._failed_nodes] or list(nodes)
        if not names:
            raise MachineError("The cluster has no node with a CPU.", "Add one, then run the same command to resume.")
        if not job.timed:
            return names
        self._timing_node = self._timing_node or min(names)  # times from two machines cannot be compared
        if self._timing_node not in names:
            raise MachineError("The node that timed the earlier runs is gone.", "Run the command again with --fresh.")
        return [self._timing_node]

    def _submit(self, job: Job, name: str, node: Node) -> Any:
        with self._lock:
            for wheel in job.lock.wheels:
                if wheel.sha256 not in self._shared:
                    self._shared[wheel.sha256] = ray.put(self._wheels.path(wheel).read_bytes())
            wheels = {wheel.sha256: self._shared[wheel.sha256] for wheel in job.lock.wheels}
        # By CPUs alone, a large node would start more copies of Ray or TensorFlow than it can hold.
        placed = self._remote.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(name, soft=False),
            memory=min(int(job.memory_gb * 2**30), node.memory) or None,
        )
        return placed.remote(Task(job, self._node_options, current_indexes(), wheels))

    def _wait_for_result(self, reference: Any) -> Answer | FirstbadError:
        try:
            while not ray.wait([reference], timeout=0.2)[0]:
                if activity.current().cancel.is_set():
                    ray.cancel(reference, force=True)
                    raise Cancelled
            answer: Answer | FirstbadError = ray.get(reference)
        except ray.exceptions.RayError as error:
            return MachineError(_summarise_error(error), "Check that the nodes are up and have firstbad, then resume.")
        return answer


def _summarise_error(error: Exception) -> str:
    """Return one sentence of a Ray error, whose message may be a paragraph or a traceback."""
    cause = getattr(error, "cause", None) or error
    sentence = str(cause).strip().rpartition("\n")[2].partition(". ")[0]
    return f"{type(cause).__name__}: {sentence.rstrip('.')}."


def _live_nodes() -> dict[str, Node]:
    alive = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    return {
        name: Node(int(has["CPU"]), int(has.get("memory", 0))) for name, has in alive.items() if has.get("CPU", 0) >= 1
    }


def _connect(address: str) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    on_termination = signal.getsignal(signal.SIGTERM)
    try:
        if address != "auto":  # Ray itself would go on trying for minutes
            socket.create_connection(_host_and_port(address), timeout=10).close()
        with redirect_stdout(sys.stderr):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        raise MachineError(
            f"Cannot join the Ray cluster at {address}: {str(error).rstrip('.')}.",
            "Check that it is running, and that this machine has its token and the same versions of Ray and Python.",
        ) from None
    if on_termination is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_termination)  # Ray's own handler would change our exit status


def _host_and_port(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"//{address}")
        if parts.scheme in ("", "ray") and parts.hostname and parts.port:
            return parts.hostname, parts.port
    raise InputError(f"{address!r} is not a valid address for --cluster.", "Give HOST:PORT, ray://HOST:PORT or `auto`.")
