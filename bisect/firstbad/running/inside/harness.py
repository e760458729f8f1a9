"""Runs the repro as __main__ and writes down how it ended."""

import faulthandler
import json
import os
import re
import signal
import sys
import time
import traceback
import types
from importlib import import_module
from typing import Any, Dict, Generator, List, Optional

HERE = os.path.dirname(os.path.abspath(__file__))
EVERY_TEST, WITH_UNITTEST = "*", "<unittest>"  # as in the model, which cannot be imported here
SELF = sys.modules[__name__]  # on old Pythons our globals would die with the module that the script replaces


def describe(error: BaseException, depth: int = 0) -> Dict[str, Any]:
    try:
        message = str(error)
    except Exception:
        message = "<unprintable>"
    frames = [
        {"file": frame.f_code.co_filename, "line": line or 0, "function": frame.f_code.co_name}
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(HERE) and "__unittest" not in frame.f_globals
    ]
    described: Dict[str, Any] = {"type": type(error).__name__, "message": message[:200000], "frames": frames}
    members = getattr(error, "exceptions", None) if "ExceptionGroup" in type(error).__name__ else None
    cause = members[0] if members else error.__cause__
    if depth < 20 and cause is not None:
        described["cause"] = describe(cause, depth + 1)
    elif depth < 20 and error.__context__ is not None and not error.__suppress_context__:
        described["context"] = describe(error.__context__, depth + 1)
    return described


def failure(error: BaseException) -> Dict[str, Any]:
    trace = error.__traceback__
    while trace is not None and trace.tb_frame.f_code.co_filename.startswith(HERE):
        trace = trace.tb_next
    text = "".join(traceback.format_exception(type(error), error, trace))
    return {"raised": describe(error), "traceback": text[-200000:]}


def run_script(path: str, module: types.ModuleType) -> Dict[str, Any]:
    module.__file__ = path
    sys.modules["__main__"] = module
    try:
        with open(path, "rb") as script:
            code = compile(script.read(), path, "exec", dont_inherit=True)
        exec(code, module.__dict__)
    except SystemExit as request:
        said = request.code if isinstance(request.code, (int, type(None))) else str(request.code)
        return {"exit": said, "exit_frames": describe(request)["frames"]}
    except BaseException as error:
        return failure(error)
    return {}


class PytestPlugin:
    def __init__(self) -> None:
        self.result: Dict[str, Any] = {}
        self.tests: List[str] = []
        self.some_passed = False

    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        """Pytest reports a conftest.py that fails to load only by the status that a missing test has too."""
        outcome = yield
        if outcome.excinfo:
            error = outcome.excinfo[1]
            self.result = failure(error.__cause__ or error.__context__ or error)

    def pytest_collection_finish(self, session: Any) -> None:
        self.tests = [item.nodeid.partition("::")[2] for item in session.items]

    def pytest_exception_interact(self, call: Any) -> None:
        error = call.excinfo.value
        if type(error).__name__ == "CollectError":
            error = error.__cause__ or error.__context__ or error
        if "raised" not in self.result:  # a failure outweighs a skip before it
            self.result = failure(error)

    def pytest_collectreport(self, report: Any) -> None:
        self.pytest_runtest_logreport(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.skipped:
            self.result = self.result or {"exit": 125}
        elif report.passed and getattr(report, "when", "") == "call":
            self.some_passed = True


def run_test(path: str, test: str) -> Dict[str, Any]:
    import pytest

    pytest.hookimpl(hookwrapper=True)(PytestPlugin.pytest_load_initial_conftests)
    plugin = PytestPlugin()
    target = {"": [path, "--collect-only"], EVERY_TEST: [path]}.get(test, [path + "::" + test])
    status = int(pytest.main(["-q", "-s", "-p", "no:cacheprovider", *target], plugins=[plugin]))
    if test == EVERY_TEST and plugin.some_passed and "raised" not in plugin.result:
        return {"exit": status, "tests": plugin.tests}  # whatever was skipped beside them
    absent = status in (4, 5)
    return dict(plugin.result or {"exit": 125 if absent else status}, tests=plugin.tests)


def run_with_unittest(path: str, module: types.ModuleType) -> Dict[str, Any]:
    """As a script, which may start its tests itself. Its exit status would say only that some test failed."""
    import unittest

    results: List[Any] = []
    errors: List[BaseException] = []

    def keeping_errors(method: Any) -> Any:
        def add(result: Any, *arguments: Any) -> Any:
            if arguments[-1]:  # the three parts of an exception; None for a subtest that passed
                errors.append(arguments[-1][1])
            return method(result, *arguments)

        return add

    def start(result: Any) -> None:
        results.append(result)

    for name in ("addError", "addFailure", "addSubTest"):
        setattr(unittest.TestResult, name, keeping_errors(getattr(unittest.TestResult, name)))
    unittest.TestResult.startTestRun = start  # type: ignore[method-assign,assignment]
    ended = run_script(path, module)
    if not ended and not results:
        unittest.main(module, argv=[path], exit=False)
    if errors:
        return failure(errors[0])
    if results and all(result.testsRun <= len(result.skipped) for result in results):
        return {"exit": 125}
    return ended


def leave_early(text: str, linger: bool) -> None:
    """The verdict is certain, and shutting down Ray or TensorFlow takes seconds."""
    if linger:
        time.sleep(1)  # a wrapper's cause may still be on its way to the log
    for stream, last in ((sys.__stdout__, ""), (sys.__stderr__, text)):
        try:
            if stream is not None:
                stream.write(last)
                stream.flush()
        except (OSError, ValueError):
            pass
    os._exit(1)


def main() -> Optional[object]:
    with open(os.path.join(HERE, "job.json"), encoding="utf-8") as file:
        job = json.load(file)
    stack = os.open(os.path.join(HERE, "stack"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    faulthandler.enable(stack, all_threads=False)
    faulthandler.register(signal.SIGUSR2, stack, all_threads=True)
    if job["seed"] is not None:
        import_module("_firstbad_seeding").install(job["seed"])
    watcher = import_module("_firstbad_values") if job["watch"] else None  # now, before the script changes sys.path
    path = os.path.abspath("repro.py")
    sys.argv = [path] + job["args"]
    sys.path[0] = os.path.dirname(path)
    module, pid = types.ModuleType("__main__"), os.getpid()
    if job["test"] is None:
        result = run_script(path, module)
    elif job["test"] == WITH_UNITTEST:
        result = run_with_unittest(path, module)
    else:
        result = run_test(path, job["test"])
    if os.getpid() == pid:  # a forked child ends up here too
        result["values"] = watcher.capture(job["watch"], module.__dict__, HERE) if watcher else {}
        with open(os.path.join(HERE, "result.json"), "w", encoding="utf-8") as file:
            json.dump(result, file)
    if "raised" in result:
        line = "{type}: {message}".format(**result["raised"])
        leave_early(result["traceback"], any(re.search(wrapper, line) for wrapper in job["wrappers"]))
    return result.get("exit")


if __name__ == "__main__":
    sys.exit(main())  # type: ignore[arg-type]
