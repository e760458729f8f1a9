"""Runs the repro as __main__ and writes down how it ended."""

import faulthandler
import json
import os
import re
import signal
import sys
import time
import types
from importlib import import_module
from typing import Any, Callable, Dict, List, Optional

HERE = os.path.dirname(os.path.abspath(__file__))
WITH_UNITTEST = "<unittest>"  # as in the model, which cannot be imported here
SELF = sys.modules[__name__]  # on old Pythons our globals would die with the module that the script replaces
AFTER_THE_RUN: List[Callable[[], None]] = []  # called even if the process then exits at once
errors = import_module("_firstbad_errors")


def run_script(path: str, module: types.ModuleType, operands: List[str]) -> Dict[str, Any]:
    module.__file__ = path
    sys.modules["__main__"] = module
    try:
        with open(path, "rb") as script:
            code = compile(script.read(), path, "exec", dont_inherit=True)
        exec(code, module.__dict__)
    except SystemExit as system_exit:
        status = system_exit.code if isinstance(system_exit.code, (int, type(None))) else str(system_exit.code)
        frames = errors.describe(system_exit)["frames"]
        return {"exit": status, "exit_frames": frames, "operands": errors.operands(system_exit, path, operands)}
    except BaseException as error:
        return dict(errors.failure(error), operands=errors.operands(error, path, operands))
    return {}


def exit_at_once(text: str, wait_for_log: bool) -> None:
    """Print a traceback and exit at once with status 1, since shutting down Ray or TensorFlow takes seconds."""
    if wait_for_log:
        time.sleep(1)  # the cause of a wrapper exception may not have reached the log yet
    for stream, last in ((sys.__stdout__, ""), (sys.__stderr__, text)):
        try:
            if stream is not None:
                stream.write(last)
                stream.flush()
        except (OSError, ValueError):
            pass
    os._exit(1)


def main() -> Optional[object]:
    """Run the script or tests that job.json describes, write result.json, and return the argument for sys.exit."""
    with open(os.path.join(HERE, "job.json"), encoding="utf-8") as file:
        job = json.load(file)
    stack = os.open(os.path.join(HERE, "stack"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    faulthandler.enable(stack, all_threads=True)
    faulthandler.register(signal.SIGUSR2, stack, all_threads=True)
    if job["seed"] is not None:
        import_module("_firstbad_seeding").install(job["seed"])
    watcher = import_module("_firstbad_values") if job["watch"] else None  # now, before the script changes sys.path
    runners: Any = None if job["test"] is None else import_module("_firstbad_runners")
    path = job["path"]
    writes = import_module("_firstbad_printing").record(path) if job["by_line"] else []
    sys.argv = [path] + job["args"]
    sys.path[0] = os.getcwd()
    module, pid = types.ModuleType("__main__"), os.getpid()
    if job["test"] is None:
        result = run_script(path, module, job["operands"])
    elif job["test"] == WITH_UNITTEST:
        result = runners.with_unittest(path, module, lambda: run_script(path, module, []))
    else:
        result = runners.with_pytest(path, job["test"], job["selected"])
    if os.getpid() == pid:  # a forked child ends up here too
        result["writes"] = writes
        result["values"] = watcher.capture(job["watch"], module.__dict__, HERE) if watcher else {}
        with open(os.path.join(HERE, "result.json"), "w", encoding="utf-8") as file:
            json.dump(result, file)
        for call in AFTER_THE_RUN:
            call()
    if "raised" in result:
        line = "{type}: {message}".format(**result["raised"])
        exit_at_once(result["traceback"], any(re.search(wrapper, line) for wrapper in job["wrappers"]))
    return result.get("exit")


if __name__ == "__main__":
    sys.exit(main())  # type: ignore[arg-type]
