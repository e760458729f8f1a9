"""Runs a file's tests with pytest or unittest, and notes how each one ended."""

import json
import os
import sys
import traceback
import warnings
from fnmatch import fnmatch
from importlib import import_module
from typing import Any, Callable, Dict, Generator, List, Optional

Result = Dict[str, Any]
failure: Callable[[BaseException], Result] = import_module("_firstbad_errors").failure
package_tests = import_module("_firstbad_package_tests")

LIST_TESTS, EVERY_TEST = "", "*"  # as in the model, which cannot be imported here
SKIP = 125
_USAGE_ERROR, _NO_TESTS = 4, 5
_STOPPED = "pytest stopped before its tests had run"
IMPORT_WARNINGS: List[warnings.WarningMessage] = []  # those of the imports that a fork server made before this run
_JOURNAL = os.path.join(os.path.dirname(os.path.abspath(__file__)), "finished")
_open, _dumps = open, json.dumps  # a fixture may have replaced these while its test is reported


def skipped(reason: str, on_import: bool = False) -> Result:
    return {"exit": SKIP, "reason": reason[:500], "skipped_on_import": on_import}


class Cases:
    """The result of each test. Among a test's phases and subtests, a failure outranks a pass, and a pass a skip."""

    def __init__(self) -> None:
        self.results: Dict[str, Result] = {}

    def add(self, name: str, result: Result) -> None:
        self.results[name] = max(self.results.get(name, result), result, key=_severity)

    def overall(self) -> Result:
        return max(self.results.values(), key=_severity)


def _severity(result: Result) -> int:
    if "raised" in result:
        return 3
    return 2 if result.get("exit") != SKIP else int(result["skipped_on_import"])


class PytestPlugin:
    def __init__(self, path: str, runs_all_tests: bool, selected: List[str]) -> None:
        self.before_tests: Optional[Result] = None  # what kept the file from being collected
        self.tests: List[str] = []
        self.cases = Cases()
        self.seconds: Dict[str, float] = {}
        self._path = path
        self._runs_all_tests = runs_all_tests
        self._selected = set(selected)
        self._pid = os.getpid()
        self._errors: Dict[str, BaseException] = {}  # the latest exception of each test

    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        """Record the error of a conftest.py that fails to load. Pytest's exit status would only say "usage error"."""
        outcome = yield
        if outcome.excinfo:
            error = outcome.excinfo[1]
            self.before_tests = failure(error.__cause__ or error.__context__ or error)

    def pytest_configure(self, config: Any) -> None:
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = False  # or the tests that were lost would go unreported
        config.option.dist = "no"  # exceptions in xdist's workers would not reach this plugin

    def pytest_collection(self, session: Any) -> Optional[bool]:
        if self._runs_all_tests and _is_ignored(self._path, session.config):
            self.before_tests = skipped("pytest is configured to ignore the file")
        else:
            try:
                _warn_again(IMPORT_WARNINGS)
                return None
            except Warning as error:
                self.before_tests = failure(error)
        session.items = []
        return True

    def pytest_collection_modifyitems(self, items: List[Any]) -> None:
        if self._selected:
            items[:] = [item for item in items if _test_name(item.nodeid) in self._selected]

    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if not report.passed:
            caught = getattr(getattr(report, "call", None), "excinfo", None)
            result = _result_from_report(report, caught.value if caught else None)
            self.before_tests = max(self.before_tests or result, result, key=_severity)

    def pytest_collection_finish(self, session: Any) -> None:
        self.tests = [_test_name(item.nodeid) for item in session.items]
        self._add_to_journal({"tests": self.tests})

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        name = _test_name(nodeid)
        if name in self.cases.results:
            self._add_to_journal({"cases": {name: dict(self.cases.results[name], seconds=self.seconds[name])}})

    def _add_to_journal(self, result: Result) -> None:
        """Write down a part of the result at once, so that it outlasts a crash or a time-out."""
        if self._runs_all_tests and os.getpid() == self._pid:
            with _open(_JOURNAL, "a", encoding="utf-8") as file:
                file.write(_dumps(result) + "\n")

    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        yield
        if call.excinfo:
            self._errors[item.nodeid] = call.excinfo.value

    def pytest_runtest_logreport(self, report: Any) -> None:
        name, error = _test_name(report.nodeid), self._errors.pop(report.nodeid, None)
        self.seconds[name] = self.seconds.get(name, 0) + getattr(report, "duration", 0)
        if report.failed or report.skipped:
            self.cases.add(name, _result_from_report(report, error))
        elif report.passed and report.when == "call":
            self.cases.add(name, {})

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        """Record a subtest's exception, which pytest passes only to this hook, after the subtest's report."""
        known = self.cases.results.get(_test_name(node.nodeid), {})
        if known.get("lacks_exception"):
            self.cases.results[_test_name(node.nodeid)] = failure(call.excinfo.value)


def _warn_again(caught: List[warnings.WarningMessage]) -> None:
    """Repeat warnings under the filters that are now in force, each as from the module that first gave it."""
    modules = {package_tests.file_of(module): name for name, module in sys.modules.copy().items()}
    for each in caught:
        module = modules.get(each.filename, "<unknown>")
        warnings.warn_explicit(each.message, each.category, each.filename, each.lineno, module)


def _test_name(node_id: str) -> str:
    return node_id.partition("::")[2]


def _result_from_report(report: Any, error: Optional[BaseException]) -> Result:
    if report.skipped and hasattr(report, "wasxfail"):
        return skipped("the test is expected to fail")
    if report.skipped:
        message = str(report.longrepr[-1]) if isinstance(report.longrepr, tuple) else ""
        why = message.replace("Skipped", "", 1).strip(": ")
        return skipped("the test was skipped" + (": " + why if why else ""), _is_import_skip(error))
    if error is None:  # as for a strict xfail that passed
        return {"raised": {"type": "Failed", "message": str(report.longrepr)}, "lacks_exception": True}
    if type(error).__name__ == "CollectError":
        return failure(error.__cause__ or error.__context__ or error)
    return failure(error)


def _is_import_skip(error: Optional[BaseException]) -> bool:
    if error is None or "has __version__" in str(error):  # importorskip's `minversion`
        return False
    functions = [frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)]
    return "importorskip" in functions or isinstance(error.__context__, ImportError)


def _is_ignored(path: str, config: Any) -> bool:
    """Whether pytest's settings ignore the file at `path`. Pytest itself never ignores a file that it is given."""
    sources = [(os.getcwd(), config.getoption("ignore", None), config.getoption("ignore_glob", None))]
    for plugin in config.pluginmanager.get_plugins():
        if os.path.basename(getattr(plugin, "__file__", None) or "") == "conftest.py":
            lists = [getattr(plugin, name, None) for name in ("collect_ignore", "collect_ignore_glob")]
            sources.append((os.path.dirname(plugin.__file__), lists[0], lists[1]))
    for folder, paths, patterns in sources:
        if any((path + "/").startswith(os.path.abspath(os.path.join(folder, str(each))) + "/") for each in paths or ()):
            return True
        if any(fnmatch(path, os.path.join(folder, str(each))) for each in patterns or ()):
            return True
    return False


def with_pytest(path: str, test: str, selected: List[str]) -> Result:
    """Run pytest. If the tests live inside the package, check that the package itself came from the build."""
    result = _run_pytest(path, test, selected)
    elsewhere = package_tests.imported_from_elsewhere()
    if elsewhere:
        return dict(skipped("the build was not tested, since the package was imported from " + elsewhere), cases={})
    return dict(result, helpers_used=package_tests.helpers_used())


def _run_pytest(path: str, test: str, selected: List[str]) -> Result:
    """Run one test or all tests of a file with pytest, or only list them, and return the result."""
    import pytest

    for hook in ("load_initial_conftests", "make_collect_report", "runtest_makereport"):
        pytest.hookimpl(hookwrapper=True, tryfirst=True)(getattr(PytestPlugin, "pytest_" + hook))
    plugin = PytestPlugin(path, test == EVERY_TEST, selected)
    target = {LIST_TESTS: [path, "--collect-only"], EVERY_TEST: [path]}.get(test, [path + "::" + test])
    try:
        status = int(pytest.main(["-q", "-s", *target], plugins=[plugin]))
    except pytest.skip.Exception as error:  # in a conftest.py
        return dict(skipped(str(error), _is_import_skip(error)), cases={})
    results, tests = plugin.cases.results, plugin.tests
    if not results and (plugin.before_tests or not tests or test == LIST_TESTS):
        ended = skipped(_STOPPED) if status == 0 and test != LIST_TESTS else _result_from_status(status)
        return dict(plugin.before_tests or ended, tests=tests, cases={})
    if not results.keys() >= set(tests):  # as after pytest.exit
        failed = next((each for each in results.values() if "raised" in each), None)
        return dict(failed or skipped(_STOPPED), tests=tests)
    cases = {name: dict(each, seconds=plugin.seconds[name]) for name, each in results.items()}
    return dict(plugin.cases.overall(), tests=tests, cases=cases)


def _result_from_status(status: int) -> Result:
    """Return the result for pytest's exit status when it ran no test."""
    if status == _USAGE_ERROR:
        return skipped("pytest found no such test, or refused its configuration; --with adds a plugin that it lacks")
    return skipped("pytest found no test") if status == _NO_TESTS else {"exit": status}


def with_unittest(path: str, module: Any, run_script: Callable[[], Result]) -> Result:
    """Run a unittest file as a script, start its tests unless it does so itself, and return each test's result."""
    import unittest

    cases, runs = Cases(), []

    def record_calls_to(name: str, to_result: Callable[[Any], Result]) -> None:
        method = getattr(unittest.TestResult, name)

        def add(result: Any, test: Any, *arguments: Any) -> Any:
            case = getattr(test, "test_case", test)  # a subtest counts for its test
            cases.add("::".join(case.id().split(".")[-2:]), to_result(arguments[-1] if arguments else None))
            return method(result, test, *arguments)

        setattr(unittest.TestResult, name, add)

    for name in ("addSuccess", "addError", "addFailure", "addSubTest"):
        record_calls_to(name, lambda caught: failure(caught[1]) if caught else {})
    record_calls_to("addSkip", lambda why: skipped(f"the test was skipped: {why}"))
    record_calls_to("addExpectedFailure", lambda _: skipped("the test is expected to fail"))
    unittest.TestResult.startTestRun = lambda result: runs.append(result)  # type: ignore[method-assign,assignment]
    ended = run_script()
    if not ended and not runs:
        unittest.main(module, argv=[path], exit=False)
    if not cases.results:
        return dict(_without_unittest_cases(ended, bool(runs)), cases={})
    overall = cases.overall()
    if "raised" in ended and "raised" not in overall:
        return ended
    return dict(overall or ended, cases=cases.results)


def _without_unittest_cases(ended: Result, has_started: bool) -> Result:
    """Return the result of a unittest file in which no test ran. That is never a pass."""
    if "raised" in ended:
        is_skip = ended["raised"]["type"] == "SkipTest"
        return skipped("the test was skipped: " + ended["raised"]["message"]) if is_skip else ended
    if has_started:
        return skipped("unittest found no test")
    return ended if ended.get("exit") else skipped("the process ended before its tests had")
