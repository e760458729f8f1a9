"""Lets the engine's long-lived services reach the request that they are working for.

One engine serves many requests, some at the same time. Each request has its own listener, its own cancellation and its
own trust, so those are kept in a context variable and not in the services. A thread that works for a request must be
started with `thread_pool` or `start_thread`, which pass the variable on.
"""

import contextvars
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace

from firstbad.cost import CostMeter, Stage
from firstbad.model.events import Event, Listener, Note

# A search may have to wait for background work, which at niceness 19 would hardly move on a busy machine.
BACKGROUND_NICE = 5
_PROGRESS_SECONDS = 0.5


@dataclass
class Activity:
    """The part of a request that the services need."""

    listener: Listener | None = None
    note: Note = lambda _: None
    network: bool = False  # whether code that builds an sdist may use the network
    fresh: bool = False  # whether to ignore what earlier commands stored
    cancel: threading.Event = field(default_factory=threading.Event)
    cost: CostMeter = field(default_factory=CostMeter)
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


class _EitherEvent(threading.Event):
    """An event that also counts as set once `other` is. A wait notices that only when it times out."""

    def __init__(self, own: threading.Event, other: threading.Event) -> None:
        super().__init__()
        self._own, self._other = own, other

    def set(self) -> None:
        self._own.set()

    def is_set(self) -> bool:
        return self._own.is_set() or self._other.is_set()

    def wait(self, timeout: float | None = None) -> bool:
        return self._other.is_set() or self._own.wait(timeout) or self._other.is_set()


def cancelled_also_by(event: threading.Event) -> AbstractContextManager[None]:
    """Let `event` cancel the work in the block, and only that."""
    return working_for(replace(current(), cancel=_EitherEvent(current().cancel, event)))


def current() -> Activity:
    """Return the activity of the current request. Outside a request, nobody listens and nothing is cancelled."""
    return _current.get(None) or Activity()


def in_background() -> bool:
    return _is_background.get()


def report_progress(event: Event) -> None:
    """Send progress to the request's listener. Background threads stay silent."""
    if (listener := current().listener) and not in_background():
        listener(event)


@contextmanager
def stage(kind: Stage, text: str, build: str) -> Iterator[None]:
    """Time the block for the request's cost, and show `text` as progress, with the bytes downloaded so far."""
    cost, ended = current().cost, threading.Event()

    def show_downloads(shown: int) -> None:
        while not ended.wait(_PROGRESS_SECONDS):
            if cost.downloaded_bytes > shown:
                shown = cost.downloaded_bytes
                report_progress(Event("stage", text, build, downloaded_bytes=shown))

    report_progress(Event("stage", text, build, downloaded_bytes=cost.downloaded_bytes))
    showing = start_thread(show_downloads, cost.downloaded_bytes) if kind == "install" else None
    try:
        with cost.timing(kind):
            yield
    finally:
        ended.set()
        if showing:
            showing.join()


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
