"""Keeps compiled modules between runs and environments. Without it, most of an RLlib run is compilation.

A run may not write bytecode itself, or one script could plant code for the next. It only lists what it
had to compile. Compiling whole environments would cost far more, since few of their modules are ever used.
"""

import os
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from firstbad import activity
from firstbad.cache.folder import Cache
from firstbad.model.errors import Cancelled
from firstbad.model.python import Interpreter
from firstbad.model.record import digest
from firstbad.sandbox.machine import cores

_PROGRAM = Path(__file__).with_name("precompile.py")
_MODULES_PER_PROCESS = 300


def valid_modules(paths: Iterable[str]) -> list[str]:
    """Return those of `paths` that are Python files inside site-packages. A run wrote them, so they are untrusted."""
    return sorted(path for path in paths if path.endswith(".py") and ".." not in path and path[0] != "/")


def record_imports(cache: Cache, modules: list[str]) -> None:
    """Record that a run imported `modules`, so that later environments get them precompiled."""
    by_package = defaultdict(list)
    for module in modules:
        by_package[module.partition("/")[0]].append(module)
    for package, names in by_package.items():
        cache.store.put("imported", digest(package), sorted({*names, *_recorded_imports(cache, package)}))


def likely_imports(cache: Cache, site_packages: Path) -> list[str]:
    """Return the modules that earlier runs imported from the packages in `site_packages`."""
    return [module for package in os.listdir(site_packages) for module in _recorded_imports(cache, package)]


def _recorded_imports(cache: Cache, package: str) -> list[str]:
    return cache.store.get("imported", digest(package), list[str]) or []


def precompile(cache: Cache, interpreter: Interpreter, site_packages: Path, modules: list[str]) -> None:
    """Write bytecode for `modules` into an environment, using several processes if there are many."""
    if not modules:
        return
    pool = cache.bytecode / f"3.{interpreter.minor}"
    count = 1 if activity.in_background() else min(cores(), len(modules) // _MODULES_PER_PROCESS + 1)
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
