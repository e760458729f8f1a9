"""Progress on standard error: a live line on a terminal, plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from firstbad.model.events import Event, Listener
from firstbad.model.redaction import redact
from firstbad.model.sentences import count_noun, format_size
from firstbad.output.text import escape_workflow_commands, one_line

if TYPE_CHECKING:
    from rich.progress import Progress

_WORTH_SHOWING = 10**6  # bytes
_LONGEST_SILENCE = 60  # seconds, after which even an outcome that was shown before gets a line
_FIRST_LINE_AFTER, _BYTES_PER_LINE = 10 * 10**6, 250 * 10**6


def _safe_line(text: str) -> str:
    """Shorten `text` to one line, without credentials, control characters or GitHub workflow commands."""
    return escape_workflow_commands(one_line(redact(text), 400))


def _describe_runs_left(runs: int) -> str:
    return f"about {count_noun(runs, 'run')} left" if runs else ""


def _describe_download(size: int) -> str:
    return f"{format_size(size)} downloaded" if size >= _WORTH_SHOWING else ""


class PlainLines:
    """Logs progress as plain lines: large downloads, the first run's start, each outcome once, and announcements."""

    def __init__(self) -> None:
        self._runs_left = 0
        self._has_begun = False
        self._next_download_line = _FIRST_LINE_AFTER
        self._shown_outcomes: set[tuple[str, str]] = set()
        self._written_at = time.monotonic()

    def __call__(self, event: Event) -> None:
        line = f"{event.build}: {event.text}" if event.build else event.text
        if event.kind == "left":
            self._runs_left = event.count
        elif event.kind == "ran":
            self._runs_left = max(self._runs_left - 1, 0)
            outcome = event.build, event.text.rpartition(" (")[0]  # without the time that it took
            if outcome not in self._shown_outcomes or time.monotonic() - self._written_at > _LONGEST_SILENCE:
                self._shown_outcomes.add(outcome)
                self._write(f"{line}; {_describe_runs_left(self._runs_left)}" if self._runs_left else line)
        elif event.text == "installing" and event.downloaded_bytes >= self._next_download_line:
            self._next_download_line = event.downloaded_bytes + _BYTES_PER_LINE
            self._write(f"{line}; {_describe_download(event.downloaded_bytes)} so far")
        elif event.kind == "news" or (event.text == "running" and not self._has_begun):
            self._has_begun |= event.kind == "stage"
            self._write(line)

    def _write(self, line: str) -> None:
        self._written_at = time.monotonic()
        with suppress(OSError):  # a full disk or a closed pipe here is no reason to stop
            sys.stderr.write(_safe_line(line) + "\n")


class LiveLines:
    """Shows the builds in progress on one live line, and prints each finished run above it."""

    def __init__(self, progress: "Progress") -> None:
        self._progress = progress
        self._task = progress.add_task("starting")
        self._stages: dict[str, str] = {}
        self._runs_left = 0
        self._downloaded = 0
        self._lock = threading.Lock()

    def __call__(self, event: Event) -> None:
        with self._lock:
            if event.kind == "left":
                self._runs_left = event.count
            elif event.kind == "stage":
                self._stages[event.build] = event.text
                self._downloaded = max(self._downloaded, event.downloaded_bytes)
            else:
                self._stages.pop(event.build, None)
                self._runs_left = max(self._runs_left - (event.kind == "ran"), 0)
                line = _safe_line(f"{event.build}: {event.text}" if event.build else event.text)
                is_news = event.kind == "news"
                self._progress.console.print(
                    line, style="bold" if is_news else "dim", no_wrap=not is_news, overflow="ellipsis"
                )
            in_progress = [f"{build}: {stage}" for build, stage in self._stages.items()][-2:]
            totals = [_describe_download(self._downloaded), _describe_runs_left(self._runs_left)]
            self._progress.update(self._task, description=_safe_line(" · ".join(filter(None, in_progress + totals))))


@contextmanager
def showing_progress() -> Iterator[Listener]:
    """Yield a listener that shows progress on standard error, as a live line if that is a terminal."""
    if not sys.stderr.isatty():
        yield PlainLines()
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        yield LiveLines(progress)
    console.print()
