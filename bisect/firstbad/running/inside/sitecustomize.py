"""Loaded by every Python process of a run, Ray's workers included, to note what it compiles and executes."""

import os
import sys
from importlib.machinery import SourceFileLoader

HERE = os.path.dirname(os.path.abspath(__file__))


def note(name: str, line: str) -> None:
    # Opened each time, since a script may close descriptors that it does not know.
    try:
        with open(os.path.join(HERE, name), "ab", buffering=0) as file:
            file.write(os.fsencode(line + "\n"))
    except OSError:
        pass


def note_compilations() -> None:
    """The run cannot write bytecode; the engine compiles these files for the runs that follow."""
    original = SourceFileLoader.source_to_code

    def source_to_code(loader: object, data: object, path: object, *more: object, **options: object) -> object:
        note("compiled", str(path))
        return original(loader, data, path, *more, **options)  # type: ignore[arg-type]

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment,method-assign]


def note_calls() -> None:
    import threading
    from types import FrameType

    seen = {}

    def trace(frame: FrameType, event: str, argument: object) -> None:
        code = frame.f_code
        if id(code) not in seen:
            seen[id(code)] = code  # holding it keeps its id from being used again
            if "-packages" in code.co_filename:
                note("executed", f"{code.co_filename}:{code.co_firstlineno}:{code.co_name}")

    threading.settrace(trace)
    sys.settrace(trace)


note_compilations()
if os.path.exists(os.path.join(HERE, "executed")):
    note_calls()
