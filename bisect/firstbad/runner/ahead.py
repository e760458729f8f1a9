"""Installs and runs the builds that a search is likely to want next, while it waits for the present ones."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import NamedTuple

from firstbad import activity
from firstbad.model.cell import Cell
from firstbad.model.run import RunSpec
from firstbad.sandbox.machine import LoadMeter

_WORTH_PREPARING = 1.0  # seconds; a shorter run leaves no time to install anything meanwhile
_SLOW = 4.0  # seconds; once a build has taken this long, work ahead starts without waiting to see
_MOST_AHEAD = 3  # builds; more would only share the network
_POLL_SECONDS = 0.1


class LikelyRun(NamedTuple):
    spec: RunSpec
    run: Callable[[RunSpec], object] | None  # without it, only the environment is installed
    is_a_guess: bool  # False if it is nearly certain to be wanted


class _Started(NamedTuple):
    likely: LikelyRun
    future: Future[None]
    give_up: threading.Event


class WorkAhead:
    """Nothing waits for this work unless it is wanted, and only then are its errors raised."""

    def __init__(self, install: Callable[[RunSpec], None], is_allowed: bool) -> None:
        self._install = install
        self._is_allowed = is_allowed
        self._scheduler = activity.thread_pool(1)
        self._background = activity.thread_pool(2 * _MOST_AHEAD, background=True)
        self._foreground = activity.thread_pool(_MOST_AHEAD)  # at low priority, a run could starve until it timed out
        self._started: dict[Cell, _Started] = {}
        self._delay = _WORTH_PREPARING

    def close(self) -> None:
        for pool in (self._scheduler, self._background, self._foreground):
            pool.shutdown(cancel_futures=True)

    @contextmanager
    def during(self, now: Sequence[RunSpec], plan: Callable[[], list[LikelyRun]], at_once: int) -> Iterator[None]:
        """Work through what `plan` returns while the block runs `now`, if that takes long enough.

        `at_once` is the number of runs that the machine has room for. One installation always fits beside the block.
        """
        began, block_ended, cells = time.monotonic(), threading.Event(), {spec.cell for spec in now}
        room = min(max(at_once, len(cells) + 1), len(cells) + _MOST_AHEAD)
        if self._is_allowed:
            self._scheduler.submit(self._schedule, cells, plan, room, block_ended)
        try:
            yield
        finally:
            block_ended.set()
            if time.monotonic() - began > _SLOW:
                self._delay = _POLL_SECONDS

    def _schedule(
        self, now: set[Cell], plan: Callable[[], list[LikelyRun]], room: int, block_ended: threading.Event
    ) -> None:
        """Start each likely run once there is room for it. Plan again whenever one has ended, since it tells more."""
        begun: dict[Cell, LikelyRun] = {}
        upcoming: list[LikelyRun] | None = None
        delay, load = self._delay, LoadMeter()
        while not block_ended.wait(delay):
            if upcoming is None or any(each.future.done() for each in self._started.values()):
                upcoming = plan()
                self._give_up_except(now.union(each.spec.cell for each in upcoming[: room - len(now)]))
            likely = next((each for each in upcoming if each.spec.cell not in begun), None)
            may_guess = sum(each.is_a_guess and not each.run for each in begun.values()) < room - len(now)
            may_guess, load = may_guess and not load.was_busy(), LoadMeter()  # a guess gets only what is left over
            if likely and (may_guess or not likely.is_a_guess) and self._has_room(likely, now, room):
                give_up, pool = threading.Event(), self._foreground if likely.run else self._background
                self._started[likely.spec.cell] = _Started(likely, pool.submit(self._work, likely, give_up), give_up)
                begun[likely.spec.cell] = likely
            delay = _POLL_SECONDS

    def _give_up_except(self, wanted: set[Cell]) -> None:
        """Stop installing the builds that are no longer among the likeliest, and forget all work that has ended."""
        for cell, started in list(self._started.items()):
            is_useless = cell not in wanted and not started.likely.run
            if is_useless or started.future.done():
                started.give_up.set()
                del self._started[cell]

    def _has_room(self, likely: LikelyRun, now: set[Cell], room: int) -> bool:
        going_on = {cell: each.likely for cell, each in self._started.items() if not each.future.done()}
        if not likely.is_a_guess:
            certain = (cell for cell, each in going_on.items() if each.run or not each.is_a_guess)
            return len(now.union(certain) - {likely.spec.cell}) < room
        # An installation takes all the cores and all the network, which a guess must not take away from another.
        return len(now.union(going_on)) < room and activity.current().cost.is_only_running

    def _work(self, likely: LikelyRun, give_up: threading.Event) -> None:
        with activity.cancelled_also_by(give_up):
            (likely.run or self._install)(likely.spec)
