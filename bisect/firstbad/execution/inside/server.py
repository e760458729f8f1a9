"""Imports the heavy packages once, then forks for each script and clears up after it."""

import atexit
import ctypes
import gc
import importlib.util
import json
import os
import select
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from typing import Any, Dict, List, Set

SELF = sys.modules[__name__]  # as in the harness
SCRATCH = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
FOLDERS = ("work", "home", ".firstbad")
_SUBREAPER = 36

harness = import_module("_firstbad_harness")
seeding = import_module("_firstbad_seeding")
tracing = import_module("sitecustomize")


def children() -> Set[int]:
    with open(f"/proc/self/task/{os.getpid()}/children") as listing:
        return set(map(int, listing.read().split()))


def entries() -> Set[str]:
    folders = [SCRATCH, *(os.path.join(SCRATCH, name) for name in FOLDERS)]
    return {os.path.join(folder, name) for folder in folders for name in os.listdir(folder)}


def preload(imports: List[List[str]]) -> None:
    for package, statement in imports:
        if importlib.util.find_spec(package):
            exec(statement, {})
    getattr(gc, "freeze", gc.collect)()  # or each fork's first collection would copy every page


def start_service(code: str) -> None:
    """In a fork of its own, since the threads that it starts would not survive a script's."""
    ready, tell = os.pipe()
    if os.fork() == 0:
        try:
            os.setsid()
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            exec(code, {})
            os.write(tell, b".")
            threading.Event().wait()
        finally:
            os._exit(1)
    os.close(tell)
    if not os.read(ready, 1):
        sys.exit("the service did not start")
    os.close(ready)


def lay_out(inbox: str, ours: Set[str]) -> None:
    """The folders themselves stay, since a service's processes stand in them."""
    for path in entries() - ours:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.remove(path)
    for folder, _, names in os.walk(inbox):
        target = os.path.join(SCRATCH, os.path.relpath(folder, inbox))
        os.makedirs(target, exist_ok=True)
        for name in names:
            shutil.copyfile(os.path.join(folder, name), os.path.join(target, name))


def become_script(setup: Dict[str, Any]) -> None:
    os.setpgid(0, 0)
    atexit._clear()  # an import's handler may wait for threads that no fork has, as pyarrow's does
    os.environ.update(setup["variables"])
    importlib.invalidate_caches()
    if setup["seed"] is None:
        seeding.draw_afresh()
    tracing.trace_as_asked()
    said = harness.main()
    # All that an interpreter does as it ends, but for taking its modules apart, which is slow.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    if isinstance(said, str):
        print(said, file=sys.stderr)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    os._exit(1 if isinstance(said, str) else said or 0)


def wait_for(script: int, channel: Any) -> int:
    """Its exit code. Anything on the channel calls it off."""
    while not select.select([channel], [], [], 0.005)[0]:
        pid, status = os.waitpid(script, os.WNOHANG)
        if pid:
            return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    os.kill(script, signal.SIGUSR2)  # for its stack
    time.sleep(0.1)
    return -signal.SIGKILL


def end_all_but(ours: Set[int]) -> None:
    """Orphans come to us as their subreaper, one generation at a time."""
    while children() - ours:
        for pid in children() - ours:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def main() -> None:
    os.set_inheritable(int(sys.argv[-1]), False)
    channel = os.fdopen(int(sys.argv[-1]), "r+b", buffering=0)
    ctypes.CDLL(None).prctl(_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    setup = json.loads(channel.readline())
    if setup["seed"] is not None:
        seeding.install(setup["seed"])
    preload(setup["imports"])
    if setup["service"]:
        start_service(setup["service"])
    processes = children()
    paths = {path for path in entries() if os.path.basename(os.path.dirname(path)) not in ("work", ".firstbad")}
    channel.write(b'{"code": 0}')
    for request in filter(None, map(json.loads, channel)):
        lay_out(request["inbox"], paths)
        script = os.fork()
        if script == 0:
            channel.close()
            try:
                become_script(setup)
            finally:
                os._exit(1)
        code = wait_for(script, channel)
        end_all_but(processes)
        channel.write(json.dumps({"code": code}).encode())


if __name__ == "__main__":
    main()
