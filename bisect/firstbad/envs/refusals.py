"""Cells and locks that could not be made into environments, remembered for a while."""

import time

from firstbad import activity
from firstbad.cache.store import Store
from firstbad.installers.errors import obstacle_in
from firstbad.model.errors import Unbuildable
from firstbad.model.record import Record
from firstbad.sandbox.sandbox import Sandbox

_REFUSALS_LAST = 24 * 3600  # the machine may gain a compiler, or the index a file


class Refusal(Record):
    reason: str
    when: float
    isolation: str = ""  # the kind of sandbox, which may be what stopped a build

    def error(self, stored: bool) -> Unbuildable:
        return Unbuildable(self.reason, stored=stored, obstacle=obstacle_in(self.reason))


class Refusals:
    def __init__(self, store: Store, offline: bool, sandbox: Sandbox) -> None:
        self._store = store
        self._offline = offline
        self._sandbox = sandbox

    def recall(self, key: str) -> Refusal | None:
        refusal = self._store.get("refusals", _with_trust(key), Refusal)
        if not refusal or self._offline:
            return refusal
        if refusal.isolation != self._sandbox.kind:
            return None
        is_recent = time.time() - refusal.when < _REFUSALS_LAST
        return refusal if is_recent and not activity.current().fresh else None

    def record(self, key: str, error: Unbuildable) -> Refusal:
        refusal = Refusal(reason=error.message, when=time.time(), isolation=self._sandbox.kind)
        self._store.put("refusals", _with_trust(key), refusal)
        return refusal


def _with_trust(key: str) -> str:
    """Keep failures with and without a network apart, since that may be all that a build lacked."""
    return f"{key}-with-network" if activity.current().network else key
