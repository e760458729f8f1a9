"""The tests within a run of a whole file, and which test of one run is which of another."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest

from firstbad.inquiry.tester import Tester
from firstbad.model.experiment import Trial
from firstbad.model.outcome import Outcome
from firstbad.model.script import LIST_TESTS

NO_SUCH_TEST = "it has no such test"
# The runners' reasons for a skip that neither the file nor its project asked for.
_UNWANTED_SKIP = re.compile(r"pytest stopped before|pytest found no such test|the process ended before")
_IN_SET_UP = re.compile(r"(?m), in (pytest_runtest_setup|setUp|asyncSetUp|setUpClass|setUpModule)$")


def paired(old: Collection[str], new: Collection[str]) -> list[tuple[str, str]]:
    """Each test's name on both sides. An id that holds a version or an address is known by its place in its function.

    A test that one side lacks has the other's name there.
    """
    pairs = [(name, name) for name in old if name in new]
    unmatched: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, (names, others) in enumerate([(old, new), (new, old)]):
        for name in (name for name in names if name not in others):
            unmatched[name.partition("[")[0]][side].append(name)
    for before, after in unmatched.values():
        pairs += [(one or other, other or one) for one, other in zip_longest(before, after, fillvalue="")]
    return pairs


class Side:
    """The runs of one script on one build. `test` picks a test out of each, or is None for the run as a whole."""

    def __init__(self, first: Trial, tester: Tester) -> None:
        self.whole = first
        self._tester = tester.off_the_record()
        self._repeats: list[Trial] = []

    @property
    def tests(self) -> Collection[str]:
        return self.whole.outcome.cases or {}

    @property
    def was_cut_short(self) -> bool:
        return self.whole.outcome.cases is None and self.whole.outcome.status != "unbuildable"

    @cached_property
    def never_reached_tests(self) -> bool:
        """Whether this is a file of tests that was stopped before any of them was called.

        The cause may be its installation, an import, a conftest.py, pytest's configuration or a fixture.
        A file that has no tests, or is skipped or ignored on purpose, was not stopped.
        """
        script, outcome = self.whole.experiment.script, self.whole.outcome
        if script.test is None:
            return False
        if outcome.cases:
            attempted = [case for case in outcome.cases.values() if case.ran]
            return bool(attempted) and all(_IN_SET_UP.search(case.traceback) for case in attempted)
        if outcome.status == "skip":
            return bool(_UNWANTED_SKIP.match(outcome.reason))
        if script.is_whole_file:
            return outcome.failed or outcome.status == "unbuildable" or outcome.cases == {}
        if outcome.failed and not outcome.tests:  # the test may have crashed, or its file may never have loaded
            listing = replace(self.whole.experiment, script=replace(script, test=LIST_TESTS))
            return not self._tester.test(listing).outcome.tests
        return outcome.status == "unbuildable" or bool(_IN_SET_UP.search(outcome.traceback))

    def first(self, test: str | None) -> Trial:
        return self._pick(self.whole, test)

    def repeat(self, number: int, test: str | None) -> Trial:
        while len(self._repeats) <= number:
            self._repeats.append(self._tester.again(self.whole))
        return self._pick(self._repeats[number], test)

    def repaired(self, test: str | None) -> Trial:
        return self._pick(self._tester.test(self.whole.experiment), test)

    def _pick(self, trial: Trial, test: str | None) -> Trial:
        if test is None:
            return trial
        whole, cases = trial.outcome, trial.outcome.cases
        outcome = whole  # what befell the file befell each of its tests
        if cases:
            name = test if test in cases else dict(paired(self.tests, cases)).get(test, test)
            case = cases.get(name) or Outcome(status="skip", reason=NO_SUCH_TEST, versions=whole.versions)
            outcome = case.model_copy(update={"isolation": whole.isolation, "log": whole.log if case.failed else ""})
        script = replace(trial.experiment.script, test=test)
        return replace(trial, experiment=replace(trial.experiment, script=script), outcome=outcome)
