"""Runs several specs in parallel, as many as the machine has room for."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from packaging.requirements import Requirement

from firstbad import activity
from firstbad.execution.job import Executor
from firstbad.model.cell import Cell
from firstbad.model.events import Event
from firstbad.model.options import Options, Settings
from firstbad.model.profile import Profiles
from firstbad.model.run import Run, RunSpec
from firstbad.runner.ahead import WorkAhead
from firstbad.runner.runner import Runner
from firstbad.sandbox.machine import cores, free_memory_gb

_LEAST_MEMORY_GB = 0.5
_WORST_SLOWDOWN = 4  # how many times slower a run may be when others share the machine

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    def __init__(self, runner: Runner, executor: Executor, options: Options, profiles: Profiles) -> None:
        self._executor = executor
        self._options = options
        self._profiles = profiles
        self._cancel = activity.current().cancel
        self.ahead = WorkAhead(runner.prepare, is_allowed=options.jobs != 1)

    def close(self) -> None:
        self._cancel.set()
        self.ahead.close()

    @property
    def slots(self) -> int:
        """Return how many builds a search tests in one round."""
        return self._executor.slots

    def parallel_limit(self, cells: Iterable[Cell]) -> int:
        """Return how many runs in these cells can go at once, given the cores and the free memory."""
        if self._options.jobs or self._options.cluster or self._options.gpu:
            return self.slots
        kinds = {(cell.requirements, tuple(build.package for build in cell.builds)) for cell in cells}
        memory_gb = max((self._expected_memory_gb(*kind) for kind in kinds), default=0)
        return max(1, min(cores(), int(free_memory_gb() / max(memory_gb, _LEAST_MEMORY_GB))))

    def parallel_limit_for_first_runs(self, spec: RunSpec) -> int:
        """Return how many runs like this can go at once, while nothing shows yet how close they come to time limits."""
        is_safe = not spec.settings.pass_after and spec.settings.timeout >= Settings().timeout
        return self.parallel_limit([spec.cell]) if is_safe else self.slots

    def parallel_limit_for_repeats(self, runs: Sequence[Run]) -> int:
        """Return how many more runs like these can go at once, without the slowdown changing a verdict."""
        is_safe = all(map(_has_time_to_spare, runs))
        return self.parallel_limit(run.cell for run in runs) if is_safe else self.slots

    def map_parallel(
        self, work: Callable[[T], R], items: Sequence[T], at_once: int, *, counted: bool = True
    ) -> list[R]:
        """Apply `work` to each item, `at_once` at a time. If `counted`, report how many are left as progress."""

        def collect(results: Iterable[R]) -> list[R]:
            done = []
            for result in results:
                done.append(result)
                if counted:
                    activity.report_progress(Event("left", count=len(items) - len(done)))
            return done

        if at_once <= 1 or len(items) <= 1:
            return collect(map(work, items))
        with activity.thread_pool(at_once) as pool:
            try:
                return collect(pool.map(work, items))
            except BaseException:
                self._cancel.set()
                pool.shutdown(cancel_futures=True)
                raise

    def _expected_memory_gb(self, requirements: Iterable[str], built: Iterable[str]) -> float:
        names = [*(Requirement(each).name for each in requirements), *built]
        return sum(profile.memory_gb for profile in self._profiles.for_installed(names))


def _has_time_to_spare(run: Run) -> bool:
    """Whether this run would have had the same outcome on a busy machine."""
    settings, outcome = run.spec.settings, run.outcome
    if settings.pass_after or outcome.ended_early:
        return False
    return outcome.status == "timeout" or outcome.seconds * _WORST_SLOWDOWN < settings.timeout
