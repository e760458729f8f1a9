"""The one policy for trouble on the network that may pass."""

import os
import threading
from collections.abc import Callable
from typing import TypeVar

from firstbad.model.errors import Cancelled, FirstbadError

_PAUSES = (0.2, 1.0, 3.0)

T = TypeVar("T")


class Retry(Exception):
    """An attempt failed. `error` ends the command if no later one succeeds; `pause` is what the server asked for."""

    def __init__(self, error: FirstbadError, pause: float = 0) -> None:
        super().__init__(error, pause)
        self.error = error
        self.pause = pause


def with_retries(attempt: Callable[[], T], cancel: threading.Event, longest_pause: float) -> T:
    """Call `attempt` until it no longer raises Retry. A server that asks for more than `longest_pause` ends that."""
    pauses = iter(_pauses())
    while True:
        try:
            return attempt()
        except Retry as retry:
            pause = next(pauses, None)
            if pause is None or retry.pause > longest_pause:
                raise retry.error from None
            if cancel.wait(max(pause, retry.pause)):
                raise Cancelled from None


def _pauses() -> list[float]:
    """One before each retry. uv reads the same variable."""
    text = os.environ.get("UV_HTTP_RETRIES", "")
    count = int(text) if text.isdecimal() else len(_PAUSES)
    return [_PAUSES[min(retry, len(_PAUSES) - 1)] for retry in range(count)]
