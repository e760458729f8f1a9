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
_SHARE = 300  # modules that make another process worth starting


def worth_keeping(paths: Iterable[str]) -> list[str]:
    return sorted(path for path in paths if path.endswith(".py") and ".." not in path and path[0] != "/")


def remember(cache: Cache, modules: list[str]) -> None:
    by_package = defaultdict(list)
    for module in modules:
        by_package[module.partition("/")[0]].append(module)
    for package, names in by_package.items():
        cache.store.put("imported", digest(package), sorted({*names, *_imported(cache, package)}))


def expected(cache: Cache, site_packages: Path) -> list[str]:
    """The modules that runs in other environments imported, for the packages in this one."""
    return [module for package in os.listdir(site_packages) for module in _imported(cache, package)]


def _imported(cache: Cache, package: str) -> list[str]:
    return cache.store.get("imported", digest(package), list[str]) or []


def provide(cache: Cache, interpreter: Interpreter, site_packages: Path, modules: list[str]) -> None:
    if not modules:
        return
    pool = cache.bytecode / f"3.{interpreter.minor}"
    count = 1 if activity.in_background() else min(cores(), len(modules) // _SHARE + 1)
    with cache.scratch() as scratch, ExitStack() as running:
        processes = []
        for share in range(count):
            listing = scratch / f"modules-{share}"
            listing.write_text("\n".join(modules[share::count]), "utf-8", "replace")
            argv: list[str | Path] = [interpreter.path, "-I", "-S", "-B", _PROGRAM, pool, site_packages, listing]
            quiet, apart = subprocess.DEVNULL, activity.in_background()
            process = subprocess.Popen(argv, stdout=quiet, stderr=quiet, start_new_session=apart)
            processes.append(running.enter_context(process))
            running.callback(process.kill)
            if apart:
                _step_back(process.pid)
        while any(process.poll() is None for process in processes):
            if activity.current().cancel.wait(0.01):
                raise Cancelled


def _step_back(pid: int) -> None:
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, activity.BACKGROUND_NICE)
        Path(f"/proc/{pid}/autogroup").write_text(
            str(activity.BACKGROUND_NICE)
        )  # Linux shares the CPU by session first
