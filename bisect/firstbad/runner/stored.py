"""Reuses stored outcomes. Each counts as one run, so a request is given each of them only once."""

import threading

from firstbad.cache.store import Arrays, Store
from firstbad.execution.job import Job
from firstbad.model.outcome import Outcome
from firstbad.sandbox.sandbox import Sandbox


class StoredOutcomes:
    def __init__(self, store: Store, arrays: Arrays, sandbox: Sandbox, fresh: bool) -> None:
        self.fresh = fresh  # whether to ignore what is stored, as with --fresh
        self._store = store
        self._arrays = arrays
        self._sandbox = sandbox
        self._used: set[str] = set()
        self._lock = threading.Lock()

    def has(self, job: Job) -> bool:
        return self._next_unused(job) is not None

    def take(self, job: Job) -> Outcome | None:
        """Return a stored outcome of the job that this request has not used yet, and mark it as used."""
        with self._lock:
            if not (found := self._next_unused(job)):
                return None
            name, outcome = found
            self._used.add(name)
        return outcome

    def add(self, job: Job, outcome: Outcome) -> None:
        """Store a new outcome, unless it is a time-out that may not happen again."""
        if job.internal_timeout_in(outcome):
            return
        with self._lock:
            self._used.add(self._store.add_outcome(job.key, outcome))
            if self.fresh:  # outcomes that --fresh ignored must not come back next time
                for name in set(self._store.outcome_names(job.key)) - self._used:
                    self._store.remove_outcome(name)

    def _next_unused(self, job: Job) -> tuple[str, Outcome] | None:
        if self.fresh:
            return None
        for name in self._store.outcome_names(job.key):
            outcome = None if name in self._used else self._store.get("outcomes", name, Outcome)
            if (
                outcome
                and job.could_give(outcome)
                and self._has_all_arrays(outcome)
                and self._has_same_sandbox(outcome)
            ):
                return name, outcome
        return None

    def _has_same_sandbox(self, outcome: Outcome) -> bool:
        """Whether the outcome came from the kind of sandbox in use.

        A script can silently catch what a sandbox denies.
        """
        return outcome.isolation == self._sandbox.kind

    def _has_all_arrays(self, outcome: Outcome) -> bool:
        return all(self._arrays.has(leaf) for leaf in outcome.values.values() if leaf.kind == "array")
