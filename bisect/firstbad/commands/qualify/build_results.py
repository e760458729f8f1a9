"""Reads each test's result out of the runs of its file on one build."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest

from firstbad.model.outcome import SCRIPT, Outcome
from firstbad.model.run import Run
from firstbad.model.script import LIST_TESTS
from firstbad.repro.shipped import NOT_SHIPPED
from firstbad.runner.runner import Runner

NO_SUCH_TEST = "it has no such test"
# The reasons that are given for a skip which neither the file nor its project asked for.
_UNWANTED_SKIP = re.compile(
    r"pytest stopped before|pytest found no such test|the process ended before|the build was not tested"
)
_IN_SET_UP = re.compile(r"(?m), in (pytest_runtest_setup|setUp|asyncSetUp|setUpClass|setUpModule)$")
_MISSING_NAME = re.compile(
    r"cannot import name|No module named|has no attribute|does not have the attribute|unexpected keyword argument"
)
_TEST_TOOLS = ("<python>", "<frozen", "_pytest/", "pluggy/", "mock/")


def pair_test_names(old: Collection[str], new: Collection[str]) -> list[tuple[str, str]]:
    """Pair each test's name on the baseline with its name on the candidate.

    A parametrised id that holds a version or an address differs between the two, so it is matched by its position among
    its function's tests. A test that only one build has is paired with its own name.
    """
    pairs = [(name, name) for name in old if name in new]
    unmatched: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, (names, others) in enumerate([(old, new), (new, old)]):
        for name in (name for name in names if name not in others):
            unmatched[name.partition("[")[0]][side].append(name)
    for before, after in unmatched.values():
        pairs += [(one or other, other or one) for one, other in zip_longest(before, after, fillvalue="")]
    return pairs


class BuildResults:
    """The runs of one script on one build. A `test` argument selects one test's result; None selects the whole run."""

    def __init__(self, first: Run, runner: Runner) -> None:
        self.first_run = first = _with_reason_if_not_shipped(first)
        self._runner = runner.unlogged()
        self._runs = [first]

    @property
    def tests(self) -> Collection[str]:
        return self.first_run.outcome.cases or {}

    @property
    def ended(self) -> dict[str, Outcome]:
        """Return the outcome of each test that ran to its end, also if the file was cut short after it."""
        return self.first_run.outcome.cases or self.first_run.outcome.finished

    @property
    def was_cut_short(self) -> bool:
        return self.first_run.outcome.cases is None and self.first_run.outcome.status != "unbuildable"

    @property
    def was_stopped_in_a_test(self) -> bool:
        """Whether the run shows which test cut it short. A failure that was only seen in its log does not."""
        outcome = self.first_run.outcome
        return bool(set(outcome.tests) - set(self.ended)) and (bool(self.ended) or outcome.status != "fail")

    @cached_property
    def never_reached_tests(self) -> bool:
        """Whether this is a file of tests that was stopped before any of them was called.

        The cause may be its installation, an import, a conftest.py, pytest's configuration or a fixture.
        A file that has no tests, or is skipped or ignored on purpose, was not stopped.
        """
        script, outcome = self.first_run.spec.script, self.first_run.outcome
        if script.test is None:
            return False
        if outcome.cases:
            attempted = [case for case in outcome.cases.values() if case.ran]
            return bool(attempted) and all(_IN_SET_UP.search(case.traceback) for case in attempted)
        if outcome.status == "skip":
            return bool(_UNWANTED_SKIP.match(outcome.reason))
        if script.runs_all_tests:
            return outcome.failed or outcome.status == "unbuildable" or outcome.cases == {}
        if outcome.failed and not outcome.tests:  # the test may have crashed, or its file may never have loaded
            listing = replace(self.first_run.spec, script=replace(script, test=LIST_TESTS), warm=())
            return not self._runner.run(listing).outcome.tests
        return outcome.status == "unbuildable" or bool(_IN_SET_UP.search(outcome.traceback))

    def first(self, test: str | None) -> Run:
        return self._run_for_test(self.first_run, test)

    def shared_by(self, tests: Sequence[str]) -> Run:
        """Return one run that stands for several tests, which all passed or were all skipped for one reason."""
        run, cases = self.first_run, [self.ended[name] for name in tests]
        changes = {
            "seconds": round(sum(case.seconds for case in cases), 4),
            "reason": cases[0].reason or f"{len(cases):,} tests of the file passed",
            "isolation": run.outcome.isolation,
        }
        spec = replace(run.spec, script=replace(run.spec.script, selected=()))
        return replace(run, spec=spec, outcome=cases[0].model_copy(update=changes))

    def count_as_repeat(self, earlier: "BuildResults") -> None:
        """Take an earlier run of the whole file, which agreed with this one, as the first repeat."""
        self._runs[1:] = [earlier.first_run]

    def repeat(self, number: int, test: str | None) -> Run:
        """Return a test's result in repeat `number`, counted from 1. The tests of a file share its repeats."""
        runs = self._runner.repeat_until(self._runs, lambda _: False, most=number + 1)
        return self._run_for_test(runs[number], test)

    def repaired(self, test: str | None) -> Run:
        """Run the script again with repairs allowed, and return the test's result."""
        return self._run_for_test(self._runner.run(self.first_run.spec), test)

    def _run_for_test(self, run: Run, test: str | None) -> Run:
        """Return a copy of a file's run that holds only the outcome of `test`."""
        if test is None:
            return run
        file, cases = run.outcome, run.outcome.cases or run.outcome.finished
        outcome = file  # where no test has a result of its own, each gets that of the file
        if cases and (file.cases or test in cases):
            name = test if test in cases else dict(pair_test_names(self.tests, cases)).get(test, test)
            case = cases.get(name) or Outcome(status="skip", reason=NO_SUCH_TEST, versions=file.versions)
            outcome = case.model_copy(update={"isolation": file.isolation, "log": file.log if case.failed else ""})
        script = replace(run.spec.script, test=test, selected=())
        return replace(run, spec=replace(run.spec, script=script), outcome=outcome)


def _with_reason_if_not_shipped(run: Run) -> Run:
    if run.outcome.status == "skip" and run.outcome.stdout.strip() == NOT_SHIPPED:
        return replace(run, outcome=run.outcome.model_copy(update={"reason": NOT_SHIPPED}))
    return run


def needs_missing_name(run: Run) -> bool:
    """Whether a test failed where its own code, or a helper's, asked the package for a name that the build lacks."""
    failure, script, fault = run.outcome.signature, run.spec.script, run.outcome.setup_fault
    if script.test is None or not failure or (fault and fault.kind != "name") or run.outcome.has_attribute:
        return False
    if not _MISSING_NAME.search(failure.message) or failure.message.startswith("'NoneType'"):
        return False
    # A lazy module raises in its __getattr__, and pytest itself imports the packages around a test.
    frames = [
        each for each in failure.frames if not each.file.startswith(_TEST_TOOLS) and each.function != "__getattr__"
    ]
    stand_ins = (f"{each}/__init__.py" for each in (script.package_layout.packages if script.package_layout else ()))
    return bool(fault) or not frames or frames[-1].file in (SCRIPT, *script.files, *stand_ins)


def lacks_the_test(run: Run) -> bool:
    return run.outcome.reason in (NO_SUCH_TEST, NOT_SHIPPED)
