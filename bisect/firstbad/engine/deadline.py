"""Lets a command that runs out of time, or is interrupted, still report what it has found."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from firstbad.model.errors import Cancelled, MachineError
from firstbad.model.sentences import as_sentence
from firstbad.output.finding import Finding

HOW_TO_RESUME = "Finished runs are stored; run the same command to resume."
NO_ANSWER = 3
MACHINE_FAILURE_NOTE = "Trouble with the machine left a build untested."  # begins a note


def machine_failure_note(finding: Finding) -> str | None:
    """Return the finding's note that a problem with the machine left a build untested, if it has one."""
    return next((note for note in finding.notes if note.startswith(MACHINE_FAILURE_NOTE)), None)


def status_for_no_answer(finding: Finding) -> int:
    """Return the exit status of a finding with no answer: 4 where the machine may be to blame, and otherwise 3."""
    return MachineError.exit_status if machine_failure_note(finding) else NO_ANSWER


class Interrupted(KeyboardInterrupt):
    """Raised after Ctrl-C. It carries the finding so far."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class Deadline:
    """Enforces --time-limit, counted from when this object is made. It sets `cancel` to stop the work in progress."""

    def __init__(self, time_limit: float | None, cancel: threading.Event) -> None:
        self.was_interrupted = False
        self._time_limit = time_limit
        self._started = time.monotonic()
        self._cancel = cancel

    @property
    def is_out_of_time(self) -> bool:
        return self.time_left() < 0

    def time_left(self) -> float:
        return math.inf if self._time_limit is None else self._time_limit - (time.monotonic() - self._started)

    @contextmanager
    def enforce(self, finding: Finding, so_far: Callable[[], str] = str) -> Iterator[None]:
        """Stop the block at the time limit or on Ctrl-C, and mark the finding as incomplete.

        `so_far` is then called to fill in what it can of the finding, and returns a few words for the summary.
        """
        timer = threading.Timer(min(self.time_left(), threading.TIMEOUT_MAX), self._cancel.set)
        if self._time_limit:
            timer.start()
        try:
            yield
        except (Cancelled, KeyboardInterrupt) as stop:
            self._cancel.set()
            self.was_interrupted = isinstance(stop, KeyboardInterrupt)
            why = "it was interrupted" if self.was_interrupted else f"--time-limit {self._time_limit:g} ran out"
            finding.complete, finding.exit_status = False, NO_ANSWER
            finding.summary = as_sentence(f"Incomplete, as {why}: {so_far() or 'there is no answer yet'}")
            finding.notes.insert(0, HOW_TO_RESUME)
        finally:
            timer.cancel()
