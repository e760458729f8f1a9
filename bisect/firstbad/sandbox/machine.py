"""Inspects this machine: its cores, its load, its library path, and why user namespaces may not work on it."""

import glob
import os
import re
import shutil
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

_CONTAINER_MARKS = (".dockerenv", "run/.containerenv")
# For each sysctl, the value that forbids user namespaces and a value that allows them.
_SYSCTLS = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}
LIBRARY_PATH = "LD_LIBRARY_PATH"
_BUSY_SHARE = 2 / 3  # of the cores' time
_THROTTLED_SHARE = 0.1  # of the wall time
_IDLE_INTERVAL = 2.0  # seconds between two looks at whether a run is working
_WORKING_SHARE = 0.4  # of one core; an idle Ray uses a few percent for its heartbeats

_DOCKER_OPTIONS = " ".join(f"--security-opt {each}=unconfined" for each in ("seccomp", "apparmor", "systempaths"))


def namespace_advice() -> str:
    """Return advice on how to make user namespaces work on this machine."""
    if sys.platform != "linux":
        return "Run firstbad on Linux, as in a virtual machine"
    settings = [f"{name}={allows}" for name, (forbids, allows) in _SYSCTLS.items() if _read_sysctl(name) == forbids]
    command = f"`sudo sysctl -w {' '.join(settings)}`"
    if any(Path("/", mark).exists() for mark in _CONTAINER_MARKS):
        on_host = f", and run {command} on its host" if settings else ""
        return f"Start the container with `{_DOCKER_OPTIONS}`{on_host}"
    if settings:
        return f"Allow user namespaces with {command}"
    if not shutil.which("bwrap"):
        return "Install bubblewrap, as with `sudo apt-get install bubblewrap`"
    return f"Remove the seccomp or security policy that forbids user namespaces here (in Docker: `{_DOCKER_OPTIONS}`)"


def _read_sysctl(name: str) -> str | None:
    try:
        return Path("/proc/sys", *name.split(".")).read_text().strip()
    except OSError:
        return None


def library_folders() -> list[Path]:
    """Return the folders in LD_LIBRARY_PATH that hold a library. A sandbox exposes these, so others are left out."""
    named = os.environ.get(LIBRARY_PATH, "").split(os.pathsep)
    return [Path(each) for each in named if os.path.isabs(each) and glob.glob("lib*.so*", root_dir=each)]


def library_variables(needed: bool = True) -> dict[str, str]:
    """Return LD_LIBRARY_PATH as a dict of environment variables, or an empty one if it is not `needed` or not set."""
    return {LIBRARY_PATH: os.pathsep.join(map(str, library_folders()))} if needed and library_folders() else {}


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


class StarvationMeter:
    """Measures how long a run's threads wait for a core, from samples taken at most once in `interval` seconds."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._sampled_at: float | None = None
        self._times: dict[str, tuple[float, float]] = {}
        self._elapsed = self._ran = self._waited = 0.0

    def sample(self, pids: Iterable[int]) -> None:
        """Add what these processes did since the last sample. The first sample only sets the starting point."""
        now = time.monotonic()
        if self._sampled_at is not None and now - self._sampled_at < self._interval:
            return
        times = _thread_times(pids)
        if self._sampled_at is not None:
            waits = []
            for thread, (ran, waited) in times.items():
                ran_before, waited_before = self._times.get(thread, (0, 0))
                self._ran += ran - ran_before
                waits.append(waited - waited_before)
            # The sum would be large even for a hung run, if it has hundreds of threads that poll, as Ray does.
            self._waited += max(waits, default=0)
            self._elapsed += now - self._sampled_at
        self._times |= times
        self._sampled_at = now

    def was_starved(self) -> bool:
        """Whether the run waited for a core most of the time, and not because it kept the cores busy itself."""
        return self._waited > self._elapsed / 2 and self._ran < self._elapsed * cores() / 2


class IdleMeter:
    """Measures how long a run has gone without working and without printing anything new."""

    def __init__(self) -> None:
        self._sampled_at = self._moved_at = time.monotonic()
        self._times: dict[str, tuple[float, float]] = {}
        self._printed = 0

    @property
    def seconds(self) -> float:
        return self._sampled_at - self._moved_at

    def sample(self, pids: Iterable[int], printed: int) -> None:
        """Look at what these processes did since the last sample. `printed` grows whenever the run says something."""
        now = time.monotonic()
        if now - self._sampled_at < _IDLE_INTERVAL:
            return
        times = _thread_times(pids)
        if printed != self._printed or not times or self._has_worked(times, now - self._sampled_at):
            self._moved_at = now
        self._sampled_at, self._times, self._printed = now, times, printed

    def _has_worked(self, times: dict[str, tuple[float, float]], elapsed: float) -> bool:
        """Whether the threads together used much of a core, or one of them would have if it had been given one."""
        all_ran = most_wanted = 0.0
        for thread, (ran, waited) in times.items():
            ran_before, waited_before = self._times.get(thread, (0, 0))
            all_ran += ran - ran_before
            most_wanted = max(most_wanted, ran - ran_before + waited - waited_before)
        return max(all_ran, most_wanted) > _WORKING_SHARE * elapsed


def _thread_times(pids: Iterable[int]) -> dict[str, tuple[float, float]]:
    """Return the seconds that each thread of these processes has run, and has waited to run. Only Linux has them."""
    times = {}
    for pid in pids:
        for path in glob.glob(f"/proc/{pid}/task/*/schedstat"):
            with suppress(OSError, ValueError):  # the thread may have ended
                ran, waited, _ = Path(path).read_text().split()
                times[path] = int(ran) / 1e9, int(waited) / 1e9
    return times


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
