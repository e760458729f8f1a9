"""What a command reports while it works. The engine emits events; the caller decides how they look."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Event:
    """One progress update.

    - `stage`: work on `build` has reached the step named by `text`.
    - `ran`: `build` has an outcome, described by `text`.
    - `left`: about `count` runs remain.
    - `news`: `text` is worth a line of its own, such as the edges once they are known.
    """

    kind: Literal["stage", "ran", "left", "news"]
    text: str = ""
    build: str = ""
    count: int = 0
    downloaded_bytes: int = 0  # with `stage`: how much the command has downloaded so far


Listener = Callable[[Event], None]
Note = Callable[[str], None]  # takes something that the finding must tell its reader
