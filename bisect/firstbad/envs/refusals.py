"""Cells and locks that could not be made into environments, remembered for a while."""

import time

from firstbad.host.complaints import obstacle_in
from firstbad.host.sandbox import Sandbox
from firstbad.host.store import Store
from firstbad.model.errors import Unbuildable
from firstbad.model.record import Record

_REFUSALS_LAST = 24 * 3600  # the machine may gain a compiler, or the index a file


class Refusal(Record):
    reason: str
    when: float
    isolation: str = ""  # the kind of sandbox, which may be what stopped a build

    def error(self, stored: bool) -> Unbuildable:
        return Unbuildable(self.reason, stored=stored, obstacle=obstacle_in(self.reason))


class Refusals:
    def __init__(self, store: Store, fresh: bool, offline: bool, network: bool, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._store = store
        self._fresh = fresh
        self._offline = offline
        self._suffix = "-with-network" if network else ""  # which may be all that a build lacked

    def recall(self, key: str) -> Refusal | None:
        refusal = self._store.get("refusals", key + self._suffix, Refusal)
        if not refusal or self._offline:
            return refusal
        if refusal.isolation != self._sandbox.kind:
            return None
        is_recent = time.time() - refusal.when < _REFUSALS_LAST
        return refusal if is_recent and not self._fresh else None

    def record(self, key: str, error: Unbuildable) -> Refusal:
        refusal = Refusal(reason=error.message, when=time.time(), isolation=self._sandbox.kind)
        self._store.put("refusals", key + self._suffix, refusal)
        return refusal
