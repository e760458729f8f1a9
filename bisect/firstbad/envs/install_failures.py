"""Remembers for a day which cells could not be resolved, and which locks could not be installed."""

import time

from firstbad import activity
from firstbad.cache.store import Store
from firstbad.installers.errors import parse_install_error
from firstbad.model.errors import Unbuildable
from firstbad.model.record import Record
from firstbad.sandbox.sandbox import Sandbox

_EXPIRY_SECONDS = 24 * 3600  # the machine may gain a compiler, or the index a file


class InstallFailure(Record):
    reason: str
    when: float
    isolation: str = ""  # the kind of sandbox, which may be what stopped a build

    def to_error(self, stored: bool) -> Unbuildable:
        return Unbuildable(self.reason, stored=stored, install_problem=parse_install_error(self.reason))


class InstallFailures:
    def __init__(self, store: Store, offline: bool, sandbox: Sandbox) -> None:
        self._store = store
        self._offline = offline
        self._sandbox = sandbox

    def recall(self, key: str) -> InstallFailure | None:
        """Return the failure stored under `key`, unless it is too old or happened in another kind of sandbox."""
        failure = self._store.get("refusals", _store_key(key), InstallFailure)
        if not failure or self._offline:
            return failure
        if failure.isolation != self._sandbox.kind:
            return None
        is_recent = time.time() - failure.when < _EXPIRY_SECONDS
        return failure if is_recent and not activity.current().fresh else None

    def record(self, key: str, error: Unbuildable) -> InstallFailure:
        failure = InstallFailure(reason=error.message, when=time.time(), isolation=self._sandbox.kind)
        self._store.put("refusals", _store_key(key), failure)
        return failure


def _store_key(key: str) -> str:
    """Return the key for a failure. It differs with --network, since a network may be all that a build lacked."""
    return f"{key}-with-network" if activity.current().network else key
