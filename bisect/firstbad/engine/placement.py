"""Chooses a cluster's node for each job, weighing an idle node against the cost of a second installation."""

from collections import Counter
from collections.abc import Mapping

_MOST_QUEUED = 4  # how many jobs may wait for a busy node before their environment is installed on an idle one


class NodeChooser:
    """Chooses a node for each job, weighing an idle node against the cost of installing the environment again."""

    def __init__(self) -> None:
        self._load: Counter[str] = Counter()
        self._queued: Counter[str] = Counter()

    def take(self, lock: str, holders: set[str], cpus: Mapping[str, int]) -> str:
        """Choose a node among `cpus`, and count the job against it until `release`.

        `holders` have the lock's environment.
        """

        def busyness(node: str) -> float:
            return self._load[node] / cpus[node]

        idlest = min(sorted(cpus), key=busyness)
        node = min(sorted(holders.intersection(cpus)), key=busyness, default=idlest)
        if busyness(node) >= 1 > busyness(idlest):
            self._queued[lock] += 1
            if self._queued[lock] > _MOST_QUEUED:
                node, self._queued[lock] = idlest, 0
        self._load[node] += 1
        return node

    def release(self, node: str) -> None:
        self._load[node] -= 1
