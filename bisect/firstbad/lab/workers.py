"""Work that goes on side by side: several experiments at once, and environments made ahead of need."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

from packaging.requirements import Requirement

from firstbad.host.activity import Activity
from firstbad.host.capacity import cores, free_memory_gb
from firstbad.lab.lab import Lab
from firstbad.model.cell import Cell
from firstbad.model.events import Event
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.options import HostOptions
from firstbad.model.profile import Profiles
from firstbad.running.job import Executor
from firstbad.textfiles.overwrites import thread_initializer

_WORTH_PREPARING = 1.0  # seconds; behind a shorter run there is nothing to hide
_LEAST_APPETITE = 0.5  # GB
_WORST_SLOWDOWN = 4  # of a run that has others beside it

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    def __init__(
        self, lab: Lab, executor: Executor, options: HostOptions, profiles: Profiles, activity: Activity
    ) -> None:
        self._lab = lab
        self._executor = executor
        self._options = options
        self._profiles = profiles
        self._activity = activity
        self._ahead = ThreadPoolExecutor(1, initializer=activity.enter_background)
        # Not in the background, where a run could starve until it timed out.
        self._spare = ThreadPoolExecutor(1, initializer=thread_initializer())

    def close(self) -> None:
        self._activity.cancel.set()
        self._ahead.shutdown(cancel_futures=True)
        self._spare.shutdown(cancel_futures=True)

    @property
    def slots(self) -> int:
        """How many builds a search tests in one round."""
        return self._executor.slots

    def room_for(self, cells: Iterable[Cell]) -> int:
        """How many of these can run at once."""
        if self._options.jobs or self._options.cluster:
            return self.slots
        kinds = {(cell.requirements, tuple(build.package for build in cell.builds)) for cell in cells}
        appetite = max((self._appetite(*kind) for kind in kinds), default=0)
        return max(1, min(cores(), int(free_memory_gb() / max(appetite, _LEAST_APPETITE))))

    def room_for_more_like(self, trials: Sequence[Trial]) -> int:
        """Sharing the machine slows a run down, which must not be what decides its verdict."""
        is_safe = all(map(_has_time_to_spare, trials))
        return self.room_for(trial.cell for trial in trials) if is_safe else self.slots

    def each(self, work: Callable[[T], R], items: Sequence[T], at_once: int, *, counted: bool = True) -> list[R]:
        """`work` on each item. If it is `counted`, the listener hears how many are left."""

        def collect(results: Iterable[R]) -> list[R]:
            done = []
            for result in results:
                done.append(result)
                if counted:
                    self._activity.tell(Event("left", count=len(items) - len(done)))
            return done

        if at_once <= 1 or len(items) <= 1:
            return collect(map(work, items))
        with ThreadPoolExecutor(at_once, initializer=thread_initializer()) as pool:
            try:
                return collect(pool.map(work, items))
            except BaseException:
                self._activity.cancel.set()
                pool.shutdown(cancel_futures=True)
                raise

    @contextmanager
    def preparing(
        self, upcoming: Sequence[Experiment], run: Callable[[Experiment], object] | None = None
    ) -> Iterator[None]:
        """While the block runs, if it takes long enough, make environments that may be wanted next.

        Given `run`, the first of them is run as well. Nothing waits for that run unless it is wanted.
        """
        over = threading.Event()

        def meanwhile(work: Callable[[Experiment], object], experiments: Sequence[Experiment]) -> None:
            over.wait(_WORTH_PREPARING)
            for experiment in experiments:
                with suppress(Exception):  # if it is wanted, the same will go wrong in the open
                    if not over.is_set():
                        work(experiment)

        if upcoming and self._options.jobs != 1:
            self._ahead.submit(meanwhile, self._lab.prepare, upcoming)
            if run:
                self._spare.submit(meanwhile, run, upcoming[:1])
        try:
            yield
        finally:
            over.set()

    def _appetite(self, requirements: Iterable[str], built: Iterable[str]) -> float:
        names = [*(Requirement(each).name for each in requirements), *built]
        return sum(profile.memory_gb for profile in self._profiles.active(names))


def _has_time_to_spare(trial: Trial) -> bool:
    settings, outcome = trial.experiment.settings, trial.outcome
    if settings.pass_after or outcome.ended_early:
        return False
    return outcome.status == "timeout" or outcome.seconds * _WORST_SLOWDOWN < settings.timeout
