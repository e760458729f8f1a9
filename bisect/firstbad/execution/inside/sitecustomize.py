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
    """Each function once for every statement of the script that calls it; as of line -1 if an import does."""
    import threading
    from types import FrameType

    seen = {}
    line, importing = 0, None

    def on_call(frame: FrameType, event: str, argument: object) -> object:
        nonlocal importing
        code = frame.f_code
        is_installed = "-packages" in code.co_filename
        if is_installed and importing is None and code.co_name == "<module>":
            importing = frame
        key = id(code), -1 if importing else line
        if is_installed and key not in seen:
            seen[key] = code  # holding it keeps its id from being used again
            note("executed", f"{key[1]} {code.co_filename}:{code.co_firstlineno}:{code.co_name}")
        is_script = not is_installed and "/work/" in code.co_filename and frame.f_globals.get("__name__") == "__main__"
        return within if frame is importing or is_script else None

    def within(frame: FrameType, event: str, argument: object) -> object:
        nonlocal line, importing
        if frame is not importing:
            line = frame.f_lineno
        elif event == "return":
            importing = None
        return within

    threading.settrace(on_call)  # type: ignore[arg-type]
    sys.settrace(on_call)  # type: ignore[arg-type]


def note_lines() -> None:
    """Those of the script. A function that is sent to another process keeps the name of its file."""
    import threading
    from types import FrameType

    script = os.path.join(os.path.dirname(HERE), "work", "repro.py")
    seen = set()

    def on_call(frame: FrameType, event: str, argument: object) -> object:
        return within if frame.f_code.co_filename == script else None

    def within(frame: FrameType, event: str, argument: object) -> object:
        if frame.f_lineno not in seen:
            seen.add(frame.f_lineno)
            note("lines", str(frame.f_lineno))
        return within

    threading.settrace(on_call)  # type: ignore[arg-type]
    sys.settrace(on_call)  # type: ignore[arg-type]


def trace_as_asked() -> None:
    if os.path.exists(os.path.join(HERE, "executed")):
        note_calls()
    elif os.path.exists(os.path.join(HERE, "lines")):
        note_lines()


def count_cpus_as_told(count: int) -> None:
    """Python does so itself from 3.13 on."""
    os.cpu_count = lambda: count


note_compilations()
if os.environ.get("PYTHON_CPU_COUNT", "").isdigit():
    count_cpus_as_told(int(os.environ["PYTHON_CPU_COUNT"]))
trace_as_asked()
