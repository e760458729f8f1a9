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
    except (OSError, NameError):  # `open` is gone while the interpreter shuts down
        pass


def record_compilations() -> None:
    """List each module that gets compiled. A run cannot write bytecode, so the engine does it for later runs."""
    original = SourceFileLoader.source_to_code

    def source_to_code(loader: object, data: object, path: object, *more: object, **options: object) -> object:
        append_line("compiled", str(path))
        return original(loader, data, path, *more, **options)  # type: ignore[arg-type]

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment,method-assign]


def trace_calls() -> None:
    """List each installed function once for every script line that calls it, and each imported module for line -1.

    Tracing pauses during imports, where it would double the time that a framework takes to load.
    """
    import threading
    from importlib.machinery import ModuleSpec
    from types import FrameType

    seen, loaded, line = {}, set(), 0

    class ResumingSpec(ModuleSpec):
        """Notices when its import ends. Wrapping the loader instead would add a frame to tracebacks."""

        def __setattr__(self, name: str, value: object) -> None:
            object.__setattr__(self, name, value)
            if name == "_initializing":
                object.__setattr__(self, "__class__", ModuleSpec)
                list_new_modules()
                sys.settrace(on_call)  # type: ignore[arg-type]

    def list_new_modules() -> None:
        for name, module in sys.modules.copy().items():
            if name not in loaded and issubclass(type(module), type(sys)):
                loaded.add(name)
                # A lazy module would load itself if it were asked for an attribute.
                file = object.__getattribute__(module, "__dict__").get("__file__")
                append_line("executed", f"-1 {file}:1:<module>")

    def on_call(frame: FrameType, event: str, argument: object) -> object:
        code = frame.f_code
        if "-packages" not in code.co_filename:
            return on_line if "/work/" in code.co_filename and frame.f_globals.get("__name__") == "__main__" else None
        spec = frame.f_globals.get("__spec__") if code.co_name == "<module>" else None
        if type(spec) is ModuleSpec and getattr(spec, "_initializing", False):
            spec.__class__ = ResumingSpec
            sys.settrace(None)
        elif (id(code), line) not in seen:
            seen[id(code), line] = code  # holding it keeps its id from being used again
            append_line("executed", f"{line} {code.co_filename}:{code.co_firstlineno}:{code.co_name}")
        return None

    def on_line(frame: FrameType, event: str, argument: object) -> object:
        nonlocal line
        line = frame.f_lineno
        return on_line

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


def join_tests_to_package() -> None:
    """Make the tests that live inside the package importable through it, if the run has any."""
    if os.path.exists(os.path.join(HERE, "package.json")):
        __import__("_firstbad_package_tests").install()


record_compilations()
join_tests_to_package()
if os.environ.get("PYTHON_CPU_COUNT", "").isdigit():
    override_cpu_count(int(os.environ["PYTHON_CPU_COUNT"]))
start_tracing()
