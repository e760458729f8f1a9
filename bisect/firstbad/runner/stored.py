"""Stored outcomes. Each counts as one run, so a command is handed each of them once."""

import threading

from firstbad.cache.store import Arrays, Store
from firstbad.execution.job import Job
from firstbad.model.outcome import Outcome
from firstbad.sandbox.sandbox import Sandbox


class StoredOutcomes:
    def __init__(self, store: Store, arrays: Arrays, sandbox: Sandbox, fresh: bool) -> None:
        self.fresh = fresh  # the user distrusts what is stored
        self._store = store
        self._arrays = arrays
        self._sandbox = sandbox
        self._counted: set[str] = set()
        self._counting = threading.Lock()

    def has(self, job: Job) -> bool:
        return self._next(job) is not None

    def take(self, job: Job) -> Outcome | None:
        with self._counting:
            if not (found := self._next(job)):
                return None
            name, outcome = found
            self._counted.add(name)
        return outcome

    def add(self, job: Job, outcome: Outcome) -> None:
        if outcome.was_starved or job.internal_timeout_in(outcome):
            return
        with self._counting:
            self._counted.add(self._store.add_sample(job.key, outcome))
            if self.fresh:  # what the user distrusted must not come back next time
                for name in set(self._store.samples(job.key)) - self._counted:
                    self._store.drop_sample(name)

    def _next(self, job: Job) -> tuple[str, Outcome] | None:
        if self.fresh:
            return None
        for name in self._store.samples(job.key):
            outcome = None if name in self._counted else self._store.get("outcomes", name, Outcome)
            if outcome and job.could_give(outcome) and self._is_whole(outcome) and self._has_same_sandbox(outcome):
                return name, outcome
        return None

    def _has_same_sandbox(self, outcome: Outcome) -> bool:
        """A script can catch what a sandbox refuses and leave no sign of it, so no outcome answers for another kind."""
        return outcome.isolation == self._sandbox.kind

    def _is_whole(self, outcome: Outcome) -> bool:
        return all(self._arrays.has(leaf) for leaf in outcome.values.values() if leaf.kind == "array")
