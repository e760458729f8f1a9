"""The fork server. It imports the heavy packages once, then forks for each script and cleans up after it."""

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
import warnings
from contextlib import suppress
from importlib import import_module
from typing import Any, Dict, List, Set

SELF = sys.modules[__name__]  # as in the harness
SCRATCH = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
FOLDERS = ("work", "home", ".firstbad")
START = os.getcwd()
_SUBREAPER = 36

harness = import_module("_firstbad_harness")
seeding = import_module("_firstbad_seeding")
tracing = import_module("sitecustomize")


def children() -> Set[int]:
    with open(f"/proc/self/task/{os.getpid()}/children") as listing:
        return set(map(int, listing.read().split()))


def scratch_paths() -> Set[str]:
    """Return the paths directly inside the scratch folder and inside each of FOLDERS."""
    folders = [SCRATCH, *(os.path.join(SCRATCH, name) for name in FOLDERS)]
    return {os.path.join(folder, name) for folder in folders for name in os.listdir(folder)}


def preload(imports: List[List[str]]) -> None:
    for package, statement in imports:
        if importlib.util.find_spec(package):
            exec(statement, {})
    getattr(gc, "freeze", gc.collect)()  # or each fork's first collection would copy every page


def preload_for_tests(imports: List[List[str]]) -> None:
    """Preload, and keep the warnings for each run of pytest, whose configuration may make errors of them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        preload(imports)
    import_module("_firstbad_runners").IMPORT_WARNINGS.extend(caught)


class LateImports:
    """What tests import later of the frameworks and of preloaded dependencies, such as Torch's compiler.

    Once one file has imported them, the server does too, as one pytest process would keep them for all files.
    """

    def __init__(self, frameworks: List[str], under_test: List[str]) -> None:
        packages = {name.partition(".")[0] for name in (*sys.modules, *frameworks)}
        self._packages = packages - {*under_test, "pytest", "_pytest"}
        self._list = os.path.join(SCRATCH, ".firstbad", "late_imports")

    def write_at_exit(self) -> None:
        """In a fork: arrange to list the modules that it adds."""
        before = set(sys.modules)

        def write() -> None:
            names = [name for name in list(sys.modules) if name not in before]
            with suppress(OSError), open(self._list, "w", encoding="utf-8") as file:
                file.write("\n".join(names))

        harness.AFTER_THE_RUN.append(write)

    def load(self) -> None:
        """In the server: import what the last fork listed. A module is listed after those that it imported."""
        names: List[str] = []
        with suppress(OSError, ValueError), open(self._list, encoding="utf-8") as file:
            names = [name for name in file.read().split() if name.partition(".")[0] in self._packages]
        for name in reversed(names):
            with suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                import_module(name)
        if names:
            getattr(gc, "freeze", gc.collect)()


def start_service(code: str) -> None:
    """Run `code` in a fork that stays alive. The threads that it starts would be lost in a script's fork."""
    ready, signal_ready = os.pipe()
    if os.fork() == 0:
        try:
            os.setsid()
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            exec(code, {})
            os.write(signal_ready, b".")
            threading.Event().wait()
        finally:
            os._exit(1)
    os.close(signal_ready)
    if not os.read(ready, 1):
        sys.exit("the service did not start")
    os.close(ready)


def replace_files(inbox: str, keep: Set[str]) -> None:
    """Remove the last script's files, except the paths in `keep`, and copy in the next script's from `inbox`.

    The top folders are never removed, since a service's processes use them as their working folder.
    """
    for path in scratch_paths() - keep:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.remove(path)
    for folder, _, names in os.walk(inbox):
        target = os.path.join(SCRATCH, os.path.relpath(folder, inbox))
        os.makedirs(target, exist_ok=True)
        for name in names:
            shutil.copyfile(os.path.join(folder, name), os.path.join(target, name))


def run_script_and_exit(setup: Dict[str, Any]) -> None:
    """Run the script in this forked process, and exit as the interpreter would."""
    os.setpgid(0, 0)
    atexit._clear()  # an import's handler may wait for threads that no fork has, as pyarrow's does
    os.environ.update(setup["variables"])
    os.chdir(START)  # the last script's copy of this folder was removed
    importlib.invalidate_caches()
    tracing.join_tests_to_package()
    if setup["seed"] is None:
        seeding.reseed_randomly()
    tracing.start_tracing()
    status = harness.main()
    # Do what the interpreter does at exit, except for tearing down modules, which is slow.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    if isinstance(status, str):
        print(status, file=sys.stderr)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    os._exit(1 if isinstance(status, str) else status or 0)


def wait_for(script: int, channel: Any) -> int:
    """Wait for the script's process and return its exit code. Any message on `channel` means that it must stop."""
    while not select.select([channel], [], [], 0.005)[0]:
        pid, status = os.waitpid(script, os.WNOHANG)
        if pid:
            return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    os.kill(script, signal.SIGUSR2)  # makes it dump its stack
    time.sleep(0.1)
    return -signal.SIGKILL


def kill_children_except(keep: Set[int]) -> None:
    """Kill all descendants but those in `keep`. Orphans become our children, so this goes a generation at a time."""
    while children() - keep:
        for pid in children() - keep:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def main() -> None:
    os.set_inheritable(int(sys.argv[-1]), False)
    channel = os.fdopen(int(sys.argv[-1]), "r+b", buffering=0)
    ctypes.CDLL(None).prctl(_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    setup = json.loads(channel.readline())
    if setup["seed"] is not None:
        seeding.install(setup["seed"])
    if setup["for_tests"]:
        preload_for_tests(setup["imports"])
    else:
        preload(setup["imports"])
    if setup["service"]:
        start_service(setup["service"])
    processes = children()
    paths = {path for path in scratch_paths() if os.path.basename(os.path.dirname(path)) not in ("work", ".firstbad")}
    late = LateImports(setup["frameworks"], setup["under_test"])
    channel.write(b'{"code": 0}')
    for request in filter(None, map(json.loads, channel)):
        late.load()
        replace_files(request["inbox"], paths)
        script = os.fork()
        if script == 0:
            channel.close()
            try:
                if setup["for_tests"]:
                    late.write_at_exit()
                run_script_and_exit(setup)
            finally:
                os._exit(1)
        code = wait_for(script, channel)
        kill_children_except(processes)
        channel.write(json.dumps({"code": code}).encode())


if __name__ == "__main__":
    main()
