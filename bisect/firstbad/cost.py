"""Measures where a request's time goes, and how much it downloads."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Literal

from firstbad.model.records import Cost, StageSeconds

Stage = Literal["run", "install", "resolve"]
# Stages overlap. Each moment counts for the first of these that is going on, so they add up to no more than the total.
_PRECEDENCE: tuple[Stage, ...] = ("run", "install", "resolve")


class CostMeter:
    """Adds up the cost of one request. All of it also counts for `parent`, as a report's does for a whole triage."""

    def __init__(self, parent: "CostMeter | None" = None) -> None:
        self.downloaded_bytes = 0
        self._parent = parent
        self._started = self._counted_until = time.monotonic()
        self._in_progress: Counter[Stage] = Counter()
        self._seconds = dict.fromkeys(_PRECEDENCE, 0.0)
        self._lock = threading.Lock()

    def add_download(self, size: int) -> None:
        with self._lock:
            self.downloaded_bytes += size
        if self._parent:
            self._parent.add_download(size)

    @contextmanager
    def timing(self, stage: Stage) -> Iterator[None]:
        with self._parent.timing(stage) if self._parent else nullcontext():
            self._change(stage, 1)
            try:
                yield
            finally:
                self._change(stage, -1)

    @property
    def is_only_running(self) -> bool:
        """Whether a script is running, and no environment is being resolved or installed."""
        return set(+self._in_progress.copy()) == {"run"}

    def so_far(self) -> Cost:
        self._change("run", 0)
        stages = StageSeconds.model_validate({stage: round(seconds, 3) for stage, seconds in self._seconds.items()})
        seconds = round(time.monotonic() - self._started, 3)
        return Cost(seconds=seconds, downloaded_bytes=self.downloaded_bytes, stages=stages)

    def _change(self, stage: Stage, step: int) -> None:
        """Count the time since the last change, and then note that one piece of work has begun or ended."""
        with self._lock:
            now = time.monotonic()
            if current := next((each for each in _PRECEDENCE if self._in_progress[each]), None):
                self._seconds[current] += now - self._counted_until
            self._counted_until = now
            self._in_progress[stage] += step
