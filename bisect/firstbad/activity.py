"""Lets the engine's long-lived services reach the request that they are working for.

One engine serves many requests, some at the same time. Each request has its own listener, its own cancellation and its
own trust, so those are kept in a context variable and not in the services. A thread that works for a request must be
started with `thread_pool` or `start_thread`, which pass the variable on.
"""

import contextvars
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from firstbad.model.events import Event, Listener, Note

# A search may have to wait for background work, which at niceness 19 would hardly move on a busy machine.
BACKGROUND_NICE = 5


@dataclass
class Activity:
    """The part of a request that the services need."""

    listener: Listener | None = None
    note: Note = lambda _: None
    network: bool = False  # whether code that builds an sdist may use the network
    fresh: bool = False  # whether to ignore what earlier commands stored
    cancel: threading.Event = field(default_factory=threading.Event)
    warned: set[str] = field(default_factory=set)


_current: contextvars.ContextVar[Activity] = contextvars.ContextVar("activity")
_is_background = contextvars.ContextVar("is_background", default=False)
_warning = threading.Lock()


@contextmanager
def working_for(activity: Activity) -> Iterator[None]:
    token = _current.set(activity)
    try:
        yield
    finally:
        _current.reset(token)


def current() -> Activity:
    """Return the activity of the current request. Outside a request, nobody listens and nothing is cancelled."""
    return _current.get(None) or Activity()


def in_background() -> bool:
    return _is_background.get()


def report_progress(event: Event) -> None:
    """Send progress to the request's listener. Background threads stay silent."""
    if (listener := current().listener) and not in_background():
        listener(event)


def warn(text: str) -> None:
    """Show a warning once in each request, also from a background thread."""
    activity = current()
    with _warning:
        if activity.listener and text not in activity.warned:
            activity.warned.add(text)
            activity.listener(Event("news", text))


def note(text: str) -> None:
    """Add a note to the request's finding."""
    current().note(text)


def thread_pool(size: int, *, background: bool = False) -> ThreadPoolExecutor:
    """Return a pool whose threads work for the current request. Background threads start processes at low priority."""
    inherited = contextvars.copy_context()

    def start() -> None:
        for variable, value in inherited.items():
            variable.set(value)
        if background:
            _is_background.set(True)

    return ThreadPoolExecutor(size, initializer=start)


def start_thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    """Start a daemon thread that works for the current request."""
    thread = threading.Thread(target=contextvars.copy_context().run, args=(work, *arguments), daemon=True)
    thread.start()
    return thread
