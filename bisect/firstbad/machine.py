"""This machine's services, which everything that does I/O shares for the length of a command."""

import os
import threading
from functools import cached_property

from firstbad.host import sandbox
from firstbad.host.addresses import Indexes, configured_indexes, normalise
from firstbad.host.cache import Cache
from firstbad.host.http import Http
from firstbad.host.index import Catalogue
from firstbad.host.interpreters import Interpreters
from firstbad.host.wheels import Wheels
from firstbad.model.events import Event, Listener
from firstbad.model.options import Options
from firstbad.profiles import load_profiles


class Machine:
    def __init__(self, options: Options, listener: Listener | None = None, indexes: Indexes | None = None) -> None:
        self.options = options
        self.cancel = threading.Event()
        self.background = threading.local()  # `active` is set on the thread that prepares builds ahead
        self.notes: dict[str, None] = {}
        self._listener = listener
        self.profiles = load_profiles(options.profile)
        self.cache = Cache(options.cache_dir)
        self.indexes = indexes or configured_indexes(options.index_url)
        self.http = Http(options.offline, self.cancel)
        self.catalogue = Catalogue(self.indexes, self.http, self.cache.store)
        self._catalogues: dict[str, Catalogue] = {}
        self.wheels = Wheels(self.cache, self.http)
        self.interpreters = Interpreters(self.cache, options.offline, self.listener)

    @cached_property
    def sandbox(self) -> sandbox.Sandbox:
        return sandbox.choose(self.options.sandbox)

    def catalogue_at(self, url: str) -> Catalogue:
        """Another index. Those served from object stores answer 403 for what they lack."""
        if url not in self._catalogues:
            indexes = Indexes((normalise(url, "a profile or --nightly-url"),))
            self._catalogues[url] = Catalogue(indexes, self.http, self.cache.store, absent=(403, 404, 410))
        return self._catalogues[url]

    @property
    def in_background(self) -> bool:
        return getattr(self.background, "active", False)

    def listener(self, event: Event) -> None:
        if self._listener and not self.in_background:
            self._listener(event)

    def note(self, text: str) -> None:
        """Something that the finding must tell its reader."""
        self.notes[text] = None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
