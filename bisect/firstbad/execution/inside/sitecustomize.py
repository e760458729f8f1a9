"""Loaded by every Python process of a run, Ray's workers included, to note what it compiles and executes."""

import os
import sys
from importlib.machinery import SourceFileLoader

HERE = os.path.dirname(os.path.abspath(__file__))


def append_line(name: str, line: str) -> None:
    # Opened each time, since a script may close descriptors that it does not know.
    try:
        with open(os.path.join(HERE, name), "ab", buffering=0) as file:
            file.write(os.fsencode(line + "\n"))
    except OSError:
        pass


def record_compilations() -> None:
    """List each module that gets compiled. A run cannot write bytecode, so the engine does it for later runs."""
    original = SourceFileLoader.source_to_code

    def source_to_code(loader: object, data: object, path: object, *more: object, **options: object) -> object:
        append_line("compiled", str(path))
        return original(loader, data, path, *more, **options)  # type: ignore[arg-type]

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment,method-assign]


def trace_calls() -> None:
    """List each installed function once for every script line that calls it. Calls during an import get line -1."""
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
            append_line("executed", f"{key[1]} {code.co_filename}:{code.co_firstlineno}:{code.co_name}")
        is_script = not is_installed and "/work/" in code.co_filename and frame.f_globals.get("__name__") == "__main__"
        return on_event if frame is importing or is_script else None

    def on_event(frame: FrameType, event: str, argument: object) -> object:
        nonlocal line, importing
        if frame is not importing:
            line = frame.f_lineno
        elif event == "return":
            importing = None
        return on_event

    threading.settrace(on_call)  # type: ignore[arg-type]
    sys.settrace(on_call)  # type: ignore[arg-type]


def trace_lines() -> None:
    """List each line of the script that runs, also in functions that are sent to another process."""
    import threading
    from types import FrameType

    script = os.path.join(os.path.dirname(HERE), "work", "repro.py")
    seen = set()

    def on_call(frame: FrameType, event: str, argument: object) -> object:
        return on_event if frame.f_code.co_filename == script else None

    def on_event(frame: FrameType, event: str, argument: object) -> object:
        if frame.f_lineno not in seen:
            seen.add(frame.f_lineno)
            append_line("lines", str(frame.f_lineno))
        return on_event

    threading.settrace(on_call)  # type: ignore[arg-type]
    sys.settrace(on_call)  # type: ignore[arg-type]


def start_tracing() -> None:
    """Start tracing calls or lines, if the engine created the file that they are listed in."""
    if os.path.exists(os.path.join(HERE, "executed")):
        trace_calls()
    elif os.path.exists(os.path.join(HERE, "lines")):
        trace_lines()


def override_cpu_count(count: int) -> None:
    """Make os.cpu_count return `count`, as Python 3.13 and later do for PYTHON_CPU_COUNT."""
    os.cpu_count = lambda: count


record_compilations()
if os.environ.get("PYTHON_CPU_COUNT", "").isdigit():
    override_cpu_count(int(os.environ["PYTHON_CPU_COUNT"]))
start_tracing()
