"""Keeps compiled modules between runs and environments. Without it, most of an RLlib run is compilation.

A run may not write bytecode itself, or one script could plant code for the next. It only lists what it
had to compile. Compiling whole environments would cost far more, since few of their modules are ever used.
"""

import os
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from itertools import accumulate
from pathlib import Path

from firstbad import activity
from firstbad.cache.folder import Cache
from firstbad.envs.likely_imports import follow_imports
from firstbad.model.errors import Cancelled
from firstbad.model.python import Interpreter
from firstbad.model.record import digest
from firstbad.sandbox.machine import cores

_PROGRAM = Path(__file__).with_name("precompile.py")
_MODULES_PER_PROCESS = 300
_WORTH_COMPILING = 10_000  # bytes of source


def valid_modules(paths: Iterable[str]) -> list[str]:
    """Return those of `paths` that are Python files inside site-packages. A run wrote them, so they are untrusted."""
    return sorted(path for path in paths if path.endswith(".py") and ".." not in path and path[0] != "/")


def record_imports(cache: Cache, modules: list[str]) -> None:
    """Record that a run imported `modules`, so that later environments get them precompiled."""
    by_package = defaultdict(list)
    for module in modules:
        by_package[module.partition("/")[0]].append(module)
    for package, names in by_package.items():
        if not (known := set(_recorded_imports(cache, package))).issuperset(names):
            cache.store.put("imported", digest(package), sorted(known.union(names)))


def predict_imports(cache: Cache, site_packages: Path, imported: Iterable[str]) -> None:
    """Record what importing these modules is likely to load, for packages that no run has imported yet.

    The first run would otherwise compile all that on one core, and it would be compiled again for the second.
    """
    unseen = [name for name in imported if not _recorded_imports(cache, name.partition(".")[0])]
    record_imports(cache, follow_imports(site_packages, unseen))


def is_worth_compiling(site_packages: Path, modules: list[str]) -> bool:
    """Whether compiling these modules takes longer than starting a process to do it."""
    sizes = accumulate(os.path.getsize(f"{site_packages}/{module}") for module in modules)
    return any(total >= _WORTH_COMPILING for total in sizes)


def uncompiled_imports(cache: Cache, interpreter: Interpreter, site_packages: Path) -> list[str]:
    """Return the modules in `site_packages` that earlier runs imported, in any environment, and that lack bytecode."""
    packages = (name for name in os.listdir(site_packages) if not name.endswith("-info"))
    return [
        module
        for package in sorted(packages)
        for module in _recorded_imports(cache, package)
        if not os.path.exists(compiled_path(interpreter, site_packages, module))
        and os.path.exists(f"{site_packages}/{module}")
    ]


def compiled_path(interpreter: Interpreter, site_packages: Path, module: str) -> str:
    folder, _, name = f"{site_packages}/{module}".rpartition("/")
    return f"{folder}/__pycache__/{name.removesuffix('.py')}.cpython-3{interpreter.minor}.pyc"


def _recorded_imports(cache: Cache, package: str) -> list[str]:
    return cache.store.get("imported", digest(package), list[str]) or []


def precompile(cache: Cache, interpreter: Interpreter, site_packages: Path, modules: list[str]) -> None:
    """Write bytecode for `modules` into an environment, using several processes if there are many."""
    if not modules:
        return
    pool = cache.bytecode / f"3.{interpreter.minor}"
    count = min(cores(), len(modules) // _MODULES_PER_PROCESS + 1)
    with cache.scratch() as scratch, ExitStack() as running:
        processes = []
        for share in range(count):
            listing = scratch / f"modules-{share}"
            listing.write_text("\n".join(modules[share::count]), "utf-8", "replace")
            argv: list[str | Path] = [interpreter.path, "-I", "-S", "-B", _PROGRAM, pool, site_packages, listing]
            quiet, in_background = subprocess.DEVNULL, activity.in_background()
            process = subprocess.Popen(argv, stdout=quiet, stderr=quiet, start_new_session=in_background)
            processes.append(running.enter_context(process))
            running.callback(process.kill)
            if in_background:
                _lower_priority(process.pid)
        while any(process.poll() is None for process in processes):
            if activity.current().cancel.wait(0.01):
                raise Cancelled


def _lower_priority(pid: int) -> None:
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, activity.BACKGROUND_NICE)
        # Linux divides the CPU between sessions first, so the session needs the same niceness.
        Path(f"/proc/{pid}/autogroup").write_text(str(activity.BACKGROUND_NICE))
