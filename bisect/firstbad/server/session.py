"""What the server keeps for its client: the warm engine, the reports and findings so far, and the calls in progress."""

import asyncio
import itertools
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

from firstbad.analysis.untrusted import is_a_release
from firstbad.engine.engine import Engine
from firstbad.engine.request import Served, serving
from firstbad.model.errors import InputError
from firstbad.model.events import Event, Listener
from firstbad.model.options import Options, validate
from firstbad.output.finding import Finding

T = TypeVar("T")
_CALLS_AT_ONCE = 4


@dataclass(frozen=True)
class KnownReport:
    path: Path
    package: str | None
    filed: date | None


class Session:
    def __init__(self, engine: Engine, options: Options, roots: Sequence[Path], scratch: Path) -> None:
        self.reports: dict[str, KnownReport] = {}
        self.findings: dict[str, Finding] = {}
        self._engine = engine
        self._options = options
        self._roots = roots
        self._scratch = scratch
        self._numbers = itertools.count(1)
        self._running: set[threading.Event] = set()
        # These threads last as long as the server, since a fork server ends with the thread that started it.
        self._pool = ThreadPoolExecutor(_CALLS_AT_ONCE)

    def close(self) -> None:
        """Cancel the calls in progress, and wait until their processes have ended."""
        for cancel in self._running.copy():
            cancel.set()
        self._pool.shutdown(cancel_futures=True)

    async def call(
        self, work: Callable[[Listener], T], tell: Callable[[int, str], Awaitable[None]], may_warm: bool = False
    ) -> T:
        """Do some work on the shared engine, and `tell` its progress. If the call is cancelled, so is the work."""
        loop, cancel, steps = asyncio.get_running_loop(), threading.Event(), itertools.count(1)

        async def report(text: str) -> None:
            await tell(next(steps), text)

        def listener(event: Event) -> None:
            # The other kinds of event may quote a script's output.
            if event.kind == "stage" and not cancel.is_set():
                asyncio.run_coroutine_threadsafe(report(f"{event.build}: {event.text}"), loop)

        def in_thread() -> T:
            with serving(Served(self._engine, cancel, may_warm)):
                return work(listener)

        self._running.add(cancel)
        try:
            return await loop.run_in_executor(self._pool, in_thread)
        except BaseException:
            cancel.set()
            raise
        finally:
            self._running.discard(cancel)

    def options(self, **given: Any) -> Options:
        """Return the server's own options, with those of a call's arguments that are set."""
        own = {name: value for name, value in given.items() if value not in (None, "", [])}
        return validate(Options, self._options.explicit_values() | own, "the arguments")

    def new_name(self, kind: str) -> str:
        return f"{kind}-{next(self._numbers)}"

    def save(self, name: str, text: str) -> Path:
        """Write a text into a folder of its own, so that no other file passes for one of its modules."""
        folder = self._scratch / self.new_name("input")
        folder.mkdir()
        (folder / name).write_text(text, "utf-8", "replace")
        return folder / name

    def readable(self, given: str) -> Path:
        """Return a path that a tool was given, with its links followed, if it is in one of the server's folders."""
        try:
            path = Path(self._roots[0] if self._roots else "", given).resolve()
        except (ValueError, RuntimeError):
            raise InputError(f"{given!r} is not a path.") from None
        if not any(path.is_relative_to(root) for root in self._roots):
            folders = ", ".join(map(str, self._roots)) or "none"
            raise InputError(f"{given} is outside the folders that this server may read ({folders}).")
        return path

    def build(self, given: str) -> str:
        """Return a build that a tool was given: a release, the nightly, or a checkout or a wheel in the folders."""
        if is_a_release(given) or given == "nightly":
            return given
        path = self.readable(given)
        if not path.exists() or any(mark in str(path) for mark in ",="):  # those would begin an axis
            raise InputError(f"{given!r} is not a build.", "Give a version, `latest`, `nightly`, or a checkout's path.")
        return str(path)

    def report(self, name: str) -> KnownReport:
        if name not in self.reports:
            raise InputError(f"There is no report {name!r}.", "Give the `report` that read_report returned.")
        return self.reports[name]
