"""Turns a cell into a trial: resolves it, takes a stored outcome or runs it, and repairs it if need be."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import takewhile
from typing import TypeVar

import psutil
from packaging.requirements import Requirement

from firstbad.envs import healing
from firstbad.envs.assembly import resolver_for
from firstbad.host.capacity import cores
from firstbad.host.files import sha256_of
from firstbad.judging.bugs import Bug
from firstbad.judging.likeness import same_bug
from firstbad.machine import Machine
from firstbad.model.cell import Cell
from firstbad.model.digest import digest
from firstbad.model.errors import Unbuildable
from firstbad.model.events import Event
from firstbad.model.findings import Purpose
from firstbad.model.lock import Lock
from firstbad.model.outcome import Leaf, Outcome
from firstbad.model.profile import failures_of
from firstbad.repro.loading import Repro
from firstbad.running.job import Executor, Job

_MOST_REPAIRS = 8
_WORTH_PREPARING = 1.0  # seconds; behind a shorter run there is nothing to hide

T = TypeVar("T")
R = TypeVar("R")


@dataclass(eq=False)
class Trial:
    """One run of one cell."""

    repro: Repro
    cell: Cell
    lock: Lock | None
    outcome: Outcome
    cached: bool = False
    purpose: Purpose = "test"
    unrepaired: "Trial | None" = None


class Lab:
    def __init__(self, machine: Machine, executor: Executor) -> None:
        self.machine = machine
        self.executor = executor
        self.resolver = resolver_for(machine.host, machine.profiles, machine.options.wheels_only, machine.note)
        self.trials: dict[Trial, None] = {}  # in order
        self._first: dict[object, Trial] = {}
        self._used: set[str] = set()  # stored outcomes that this command has counted
        self._turns: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._ahead = ThreadPoolExecutor(1, initializer=machine.host.activity.enter_background)

    def close(self) -> None:
        self.machine.cancel.set()
        self._ahead.shutdown(cancel_futures=True)
        self.executor.close()

    def test(
        self,
        repro: Repro,
        cell: Cell,
        bug: Bug | None = None,
        *,
        purpose: Purpose = "test",
        repair: bool = True,
    ) -> Trial:
        """The cell's first trial. Asking twice gives the same one."""
        attempts: list[Trial] = []
        repair = repair and repro.options.repair
        original = best = self._built(repro, cell, attempts, repair)
        while repair and not (bug and bug.verdict(best.outcome) == "bad"):
            tried = (self._built(repro, each, attempts) for each in self._cures(best, bug, attempts))
            if not (better := next((each for each in tried if _helps(best, each)), None)):
                break
            best, better.unrepaired = better, original
        for undone in [trial for trial in list(self.trials) if trial.unrepaired is best]:
            undone.purpose = "repair"  # it hid what has since turned out to be the bug
        for attempt in attempts:
            if attempt not in self.trials or len(attempts) > 1 or attempt.purpose == "repair":
                attempt.purpose = purpose if attempt is best else "repair"
            if attempt is best or attempt.outcome.ran:
                self.trials[attempt] = None
        return best

    def again(self, trial: Trial, purpose: Purpose = "repeat", *, timed: str = "", trace: bool = False) -> Trial:
        """One more sample: a stored one that this command has not counted yet, or a new run."""
        assert trial.lock
        job = self.job(trial.repro, trial.cell, trial.lock)
        traced = next((name for name in trial.lock.pins if self._is_subject(name, trial.cell)), None)
        job = job.model_copy(update={"timed": timed, "trace": traced if trace else None})
        repeat = self._sample(trial.repro, trial.cell, job, purpose)
        self.trials[repeat] = None
        return repeat

    def repaired_so_far(self, repro: Repro, cell: Cell) -> tuple[Cell, Lock]:
        """The cell with the repairs that need no new run: those that stored runs showed, or that let it resolve."""
        if self.is_stored(repro, cell):
            cell = self.test(repro, cell).cell
        try:
            return cell, self.resolver.lock(cell)
        except Unbuildable as error:
            for candidate in healing.for_unbuildable(self.machine, cell, error.message) if repro.options.repair else ():
                with suppress(Unbuildable):
                    return candidate, self.resolver.lock(candidate)
            raise

    def put_first(self, trials: Iterable[Trial]) -> None:
        """Order the finding's runs, which parallel work leaves to chance."""
        self.trials = dict.fromkeys(trials) | self.trials

    def is_stored(self, repro: Repro, cell: Cell) -> bool:
        lock = None if self.machine.options.fresh else self.resolver.stored(cell)
        job = lock and self.job(repro, cell, lock)
        return bool(job and (self._identity(repro, job) in self._first or self._recall(job)))

    def job(self, repro: Repro, cell: Cell, lock: Lock) -> Job:
        options, profiles = repro.options, self.machine.profiles.active(lock.pins)
        quiet = {name: value for each in profiles for name, value in each.env_for(repro.code).items()}
        files = {name: sha256(data).hexdigest() for name, data in repro.files.items()}
        return Job(
            label=cell.label,
            lock=lock,
            installer=options.installer,
            source=repro.source,
            code=digest(repro.code, files),
            files=repro.files,
            args=options.args,
            test=repro.test,
            env=quiet | dict(cell.env),
            home_files={name: text for each in profiles for name, text in each.home_files.items()},
            watch=options.watch,
            seed=options.seed,
            network=options.network,
            needs_private_network=any(each.needs_private_network for each in profiles),
            memory_gb=sum(each.memory_gb for each in profiles),
            failures=failures_of(self.machine.profiles.all()),  # a fork or a vendored copy has the same wrappers
            timeout=options.timeout,
            pass_after=options.pass_after,
            expect=options.expect,
            memory_limit=options.memory_limit,
            process_limit=options.process_limit,
        )

    def workers(self, cells: Iterable[Cell]) -> int:
        """How many of these can run at once."""
        options, profiles = self.machine.options, self.machine.profiles
        if options.jobs or options.cluster:
            return self.executor.slots
        kinds = {(cell.requirements, tuple(build.package for build in cell.builds)) for cell in cells}
        names = ([*(Requirement(each).name for each in wanted), *built] for wanted, built in kinds)
        appetite = max((sum(each.memory_gb for each in profiles.active(kind)) for kind in names), default=0)
        return max(1, min(cores(), int(psutil.virtual_memory().available / 2**30 / max(appetite, 0.5))))

    def each(self, work: Callable[[T], R], items: Sequence[T], workers: int, counted: bool = True) -> list[R]:
        """`work` on each item, several at a time."""

        def collect(results: Iterable[R]) -> list[R]:
            done = []
            for result in results:
                done.append(result)
                if counted:
                    self.machine.listener(Event("left", count=len(items) - len(done)))
            return done

        if workers <= 1 or len(items) <= 1:
            return collect(map(work, items))
        with ThreadPoolExecutor(workers) as pool:
            try:
                return collect(pool.map(work, items))
            except BaseException:
                self.machine.cancel.set()
                pool.shutdown(cancel_futures=True)
                raise

    @contextmanager
    def preparing(self, repro: Repro, upcoming: Sequence[Cell]) -> Iterator[None]:
        """While the block runs, if it takes long enough, build environments that may be wanted next."""
        over = threading.Event()

        def prepare() -> None:
            over.wait(_WORTH_PREPARING)
            for cell in upcoming:
                with suppress(Exception):  # if it is wanted, the same will go wrong in the open
                    if not over.is_set():
                        self.executor.prepare(self.job(repro, cell, self.resolver.lock(cell)))

        if upcoming and self.machine.options.jobs != 1:
            self._ahead.submit(prepare)
        try:
            yield
        finally:
            over.set()

    def _once(self, repro: Repro, cell: Cell) -> Trial:
        try:
            job = self.job(repro, cell, self.resolver.lock(cell))
        except Unbuildable as error:
            if (repro, cell) not in self._first:
                outcome = Outcome(status="unbuildable", reason=error.message)
                self._first[repro, cell] = self._announce(Trial(repro, cell, None, outcome, error.stored))
            return self._first[repro, cell]
        identity = self._identity(repro, job)
        with self._turns[identity]:
            if identity not in self._first:
                self._first[identity] = self._sample(repro, cell, job, "test")
            # Two commits or two cells of a matrix can come to one lock. Each is listed, and the run is made once.
            first = self._first[identity]
            if (first.cell.builds, first.cell.axes) == (cell.builds, cell.axes):
                return first
            twin = Trial(repro, cell, job.lock, first.outcome, cached=True)
            return self._first.setdefault((identity, cell.builds, cell.axes), twin)

    def _identity(self, repro: Repro, job: Job) -> str:
        return digest(repro.name, job.key, job.limits)

    def _sample(self, repro: Repro, cell: Cell, job: Job, purpose: Purpose) -> Trial:
        store = self.machine.cache.store
        if not self.machine.options.fresh and (stored := self._recall(job)):
            self._used.add(stored[0])
            return self._announce(Trial(repro, cell, job.lock, stored[1], True, purpose))
        try:
            outcome = self.executor.run(job)
        except Unbuildable as error:
            outcome = Outcome(status="unbuildable", reason=error.message)
            return self._announce(Trial(repro, cell, job.lock, outcome, error.stored, purpose))
        self._used.add(store.add_sample(job.key, outcome))
        if self.machine.options.fresh:  # what the user distrusted must not come back next time
            for name in set(store.samples(job.key)) - self._used:
                store.drop_sample(name)
        return self._announce(Trial(repro, cell, job.lock, outcome, False, purpose))

    def _recall(self, job: Job) -> tuple[str, Outcome] | None:
        cache = self.machine.cache
        for name in cache.store.samples(job.key):
            outcome = None if name in self._used else cache.store.get("outcomes", name, Outcome)
            if outcome and job.could_give(outcome) and all(map(self._has_blob, outcome.values.values())):
                return name, outcome
        return None

    def _has_blob(self, leaf: Leaf) -> bool:
        path = self.machine.cache.values / leaf.blob
        return leaf.kind != "array" or (path.is_file() and sha256_of(path) == leaf.blob)

    def _announce(self, trial: Trial) -> Trial:
        how = "stored" if trial.cached else f"{trial.outcome.seconds:.1f} s"
        self.machine.listener(Event("ran", f"{str(trial.outcome)[:160]} ({how})", trial.cell.label))
        return trial

    def _built(self, repro: Repro, cell: Cell, attempts: list[Trial], repair: bool = True) -> Trial:
        """The cell's trial; or, if it cannot be built, that of the first repair that can."""
        attempts.append(first := self._once(repro, cell))
        if not repair or first.outcome.status != "unbuildable":
            return first
        for candidate in healing.for_unbuildable(self.machine, cell, first.outcome.reason):
            if len(attempts) <= _MOST_REPAIRS:
                # With one sdist out of the way, another may be in it.
                trial = self._built(repro, candidate, attempts, repair=candidate.wheels_only != cell.wheels_only)
                if trial.outcome.status != "unbuildable":
                    return trial
        return first

    def _cures(self, trial: Trial, bug: Bug | None, attempts: list[Trial]) -> Iterator[Cell]:
        if trial.outcome.status == "fail" and trial.outcome.signature and trial.lock:
            cures = healing.for_failure(self.machine, trial.cell, trial.lock, trial.outcome.signature, bool(bug))
            yield from takewhile(lambda _: len(attempts) <= _MOST_REPAIRS, cures)

    def _is_subject(self, distribution: str, cell: Cell) -> bool:
        return bool(cell.builds) and self.machine.profiles.package_of(distribution) == cell.builds[0].package


def _helps(before: Trial, after: Trial) -> bool:
    old, new = before.outcome.signature, after.outcome.signature
    return after.outcome.status != "unbuildable" and not (old and new and same_bug(old, new))
