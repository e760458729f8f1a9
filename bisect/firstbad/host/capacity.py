"""How much this machine can run at once, and how busy it is."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

_BUSY_SHARE = 2 / 3  # of the cores' time
_THROTTLED_SHARE = 0.1  # of the wall time


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def free_memory_gb() -> float:
    return psutil.virtual_memory().available / 2**30


class LoadMeter:
    """Measures the load on the cores that this process may use, from the moment at which it is made."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._idle = _idle_seconds()
        self._throttled = _throttled_seconds()

    def was_busy(self) -> bool:
        """Whether processes may have had to wait for a core, for the disk or for their container's CPU quota."""
        elapsed = time.monotonic() - self._started
        working = elapsed - (_idle_seconds() - self._idle)
        return working > _BUSY_SHARE * elapsed or _throttled_seconds() - self._throttled > _THROTTLED_SHARE * elapsed


def _idle_seconds() -> float:
    """Return how long our cores have been idle since boot, on average."""
    times = psutil.cpu_times(percpu=True)
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    ours = [each for number, each in enumerate(times) if number in allowed] or times
    return sum(each.idle for each in ours) / len(ours)


def _throttled_seconds() -> float:
    with suppress(OSError):
        if found := re.search(r"throttled_usec (\d+)", Path("/sys/fs/cgroup/cpu.stat").read_text()):
            return int(found[1]) / 1e6
    return 0
