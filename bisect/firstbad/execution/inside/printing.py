"""Notes which line of the script each piece of output comes from."""

import sys
from types import FrameType
from typing import Any, List, Optional

MOST_CHARACTERS = 200000


def record(script: str) -> List[List[Any]]:
    """Start recording standard output. Return a list that fills with [line, text] as the file `script` prints."""
    writes: List[List[Any]] = []
    original, size = sys.stdout.write, 0

    def write(text: str) -> int:
        nonlocal size
        written = original(text)
        size += len(text)
        if size <= MOST_CHARACTERS:
            line = current_line(script)
            if not writes or writes[-1][0] != line:
                writes.append([line, ""])
            writes[-1][1] += text
        return written

    # Only the method is replaced, since some code checks the type of sys.stdout.
    sys.stdout.write = write  # type: ignore[method-assign]
    return writes


def current_line(script: str) -> int:
    frame: Optional[FrameType] = sys._getframe()
    while frame is not None and frame.f_code.co_filename != script:
        frame = frame.f_back
    return frame.f_lineno if frame is not None else 0
