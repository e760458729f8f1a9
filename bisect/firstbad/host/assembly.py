"""Puts the host's services together. Only code that assembles others sees the whole; the rest takes its parts."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from firstbad.host.activity import Activity
from firstbad.host.addresses import Indexes
from firstbad.host.cache import Cache
from firstbad.host.http import Http
from firstbad.host.index import Catalogue
from firstbad.host.interpreters import Interpreters
from firstbad.host.pages import Pages
from firstbad.host.sandbox import Sandbox
from firstbad.host.tools import Tools
from firstbad.host.wheels import Wheels
from firstbad.model.events import Listener
from firstbad.model.options import HostOptions


@dataclass(frozen=True)
class Host:
    options: HostOptions
    activity: Activity
    cache: Cache
    indexes: Indexes
    http: Http
    catalogue: Catalogue
    wheels: Wheels
    interpreters: Interpreters
    sandbox: Sandbox
    tools: Tools


@contextmanager
def open_host(
    options: HostOptions, indexes: Indexes, listener: Listener | None = None, network: bool = False
) -> Iterator[Host]:
    """`network` is for the code that builds an sdist."""
    activity, cache = Activity(listener), Cache(options.cache_dir)
    sandbox = Sandbox(options.sandbox, activity.warn)
    cache.sweep()
    with closing(Http(options.offline, activity.cancel)) as http:
        pages = Pages(indexes, http, cache.store, activity.warn)
        catalogue, wheels = Catalogue(pages, cache.store), Wheels(cache, http)
        interpreters = Interpreters(cache, options.offline, activity.tell)
        tools = Tools(cache, pages, http, catalogue, wheels, sandbox, activity, options.offline, network)
        yield Host(options, activity, cache, indexes, http, catalogue, wheels, interpreters, sandbox, tools)
