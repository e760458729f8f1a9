"""Decides which runs it takes to judge a script, or each test of a file.

A file is run once on each build, if possible in a fork of a process that has already imported the package. Such a warm
run is trusted only where the candidate passes, or lacks a name or a package. Other failures are taken from cold runs.
"""

from collections import defaultdict
from collections.abc import Sequence

from firstbad.commands.qualify.build_results import BuildResults, needs_missing_name, pair_test_names
from firstbad.commands.qualify.compare import Row, RowComparer, RowComparison
from firstbad.model.run import Run
from firstbad.model.script import EVERY_TEST, LIST_TESTS

Names = tuple[str, str]  # a test's name on the baseline and on the candidate

_MANY_TESTS = 100  # in a larger file, the tests that changed are repeated without the others
_MOST_CUTS = 20  # crashes and time-outs in one file, after which each of its other tests runs alone
_MANY_ALIKE = 20  # this many tests with the same result share one run in the finding


def judge_row(comparer: RowComparer, row: Row) -> list[RowComparison]:
    """Run a row on both builds. Return a comparison for each test, or one if it has no tests that can be listed."""
    judge = _RowJudge(comparer.for_one_row())
    row = judge.choose_environment(row)
    return judge.judge_file(row) if row.repro.script.runs_all_tests else [judge.judge_script(row)]


class _RowJudge:
    def __init__(self, comparer: RowComparer) -> None:
        self._comparer = comparer
        self._cuts = 0

    def choose_environment(self, row: Row) -> Row:
        """Add the requirements that the file's suite shares, unless they cannot be installed."""
        if not row.suite_requirements:
            return row
        shared = row.in_suite_environment()
        old, _ = self._comparer.run_both(shared)
        return row if old.first_run.outcome.status == "unbuildable" else shared

    def judge_script(self, row: Row) -> RowComparison:
        if row.repro.warm:
            old, new = self._comparer.run_both(row)
            if not self._needs_cold_runs(row, old.first_run, new.first_run):
                return self._comparer.compare(row.cold(), old, new)
        return self._comparer.compare_alone(row)

    def judge_file(self, file: Row, may_narrow: bool = True) -> list[RowComparison]:
        """Judge each test of a file, or of the part of it that the row selects."""
        if file.repro.settings.expect:  # the file's output does not show which test printed the match
            return self._judge_each_alone(file)
        old, new = self._comparer.run_both(file)
        if old.was_cut_short or new.was_cut_short:
            return self._judge_after_cut(file, old, new)
        names = pair_test_names(old.tests, new.tests)
        if not names:
            is_doubtful = file.repro.warm and self._needs_cold_runs(file, old.first_run, new.first_run)
            return self.judge_file(file.cold()) if is_doubtful else [self._comparer.compare(file.cold(), old, new)]
        lacking = self._tests_that_lack_a_package(file, old, names)
        names = _without(names, [each for group in lacking for each in group])
        doubtful = self._doubtful_tests(file, old, new, names) if may_narrow else []
        confirmed = self._confirm(file, old, new, doubtful) if doubtful else []
        if confirmed is None and file.repro.warm:
            return self.judge_file(file.cold(), may_narrow=False)
        others = _without(names, doubtful) if confirmed else names
        repaired = [pair for group in lacking for pair in self._judge_some(file, group)]
        return [*(confirmed or ()), *self._compare_tests(file, old, new, others), *repaired]

    def _needs_cold_runs(self, row: Row, old: Run, new: Run) -> bool:
        """Whether two warm results leave a doubt: they differ, or one is a failure that the fork may have caused."""
        is_unexplained = any(run.outcome.failed and not _lacks_something(run) for run in (old, new))
        return is_unexplained or self._comparer.needs_repeats(row, self._comparer.classify(row, old, new))

    def _doubtful_tests(self, file: Row, old: BuildResults, new: BuildResults, names: Sequence[Names]) -> list[Names]:
        """Return the tests to run again by themselves: for a cold run, or because repeating the whole file is slow."""
        comparer, script = self._comparer, file.repro.script
        if not file.repro.warm and (script.test != EVERY_TEST or len(names) <= _MANY_TESTS):
            return []
        doubtful = []
        for each in names:
            row, runs = file.for_test(each[1]), (old.first(each[0]), new.first(each[1]))
            needs_repeats = comparer.needs_repeats(row, comparer.classify(row, *runs))
            if needs_repeats or (file.repro.warm and self._needs_cold_runs(row, *runs)):
                doubtful.append(each)
        return doubtful

    def _confirm(
        self, file: Row, old: BuildResults, new: BuildResults, tests: Sequence[Names]
    ) -> list[RowComparison] | None:
        """Compare these tests in runs without the rest of their file. Return None if any then ends otherwise.

        The runs are cold, unless all the tests pass on the candidate, so that none can be or hide a regression.
        """
        if not (old.tests and new.tests):
            return None
        part = file.for_tests([name for names in tests for name in names])
        all_pass = all(_status(new, name) == "pass" for _, name in tests)
        again = self._comparer.run_both(part if all_pass else part.cold())
        for first, second, names in zip((old, new), again, zip(*tests, strict=True), strict=True):
            if second.was_cut_short or any(_status(first, name) != _status(second, name) for name in names):
                return None
            second.count_as_repeat(first)
        return self._compare_tests(file, *again, tests)

    def _tests_that_lack_a_package(self, file: Row, old: BuildResults, names: Sequence[Names]) -> list[list[Names]]:
        """Group the tests that a repair could help by the package that they lack on the baseline.

        Only the first failure of a run is repaired, so each group needs a run of its own.
        """
        groups: dict[str, list[Names]] = defaultdict(list)
        for each in names if file.repro.script.test == EVERY_TEST else ():
            fault = old.ended[each[0]].setup_fault if each[0] in old.ended else None
            if fault and fault.kind == "package":
                groups[fault.subject].append(each)
        smaller = (group for group in groups.values() if len(group) < len(names))
        return [group for group in smaller if self._comparer.may_add_a_package(old.first(group[0][0]))]

    def _compare_tests(
        self, file: Row, old: BuildResults, new: BuildResults, names: Sequence[Names]
    ) -> list[RowComparison]:
        """Compare tests within their file's runs."""
        alike: dict[tuple[str, str], list[str]] = defaultdict(list)
        for name in (each[1] for each in names if _ends_alike(old, new, each)):
            case = new.ended[name]
            if case.status == "skip" or not self._comparer.needs_repeats(file.for_test(name), "passing"):
                alike[case.status, case.reason].append(name)
        groups = [tests for tests in alike.values() if len(tests) >= _MANY_ALIKE]
        single = _without(names, [(name, name) for tests in groups for name in tests])
        return [
            *(self._comparer.compare_alike(file, old, new, tests) for tests in groups),
            *(self._comparer.compare(file.for_test(each[1]), old, new, each) for each in single),
        ]

    def _judge_after_cut(self, file: Row, old: BuildResults, new: BuildResults) -> list[RowComparison]:
        """Judge a file that crashed or ran out of time. The test that was running goes alone, and the rest together."""
        listed = old.first_run.outcome.tests
        stopped_in_a_test = all(side.was_stopped_in_a_test for side in (old, new) if side.was_cut_short)
        self._cuts += 1
        if listed != new.first_run.outcome.tests or not stopped_in_a_test or self._cuts > _MOST_CUTS:
            return self.judge_file(file.cold()) if file.repro.warm else self._judge_each_alone(file)
        names = [(name, name) for name in listed]
        done = [each for each in names if _ends_alike(old, new, each)]
        unfinished = ([each for each in names if each[0] not in side.ended] for side in (old, new))
        running = list(dict.fromkeys(each for tests in unfinished for each in tests[:1]))
        return [
            *self._compare_tests(file, old, new, done),
            *(pair for each in running for pair in self._judge_some(file, [each])),
            *self._judge_some(file, _without(names, [*done, *running])),
        ]

    def _judge_some(self, file: Row, tests: Sequence[Names]) -> list[RowComparison]:
        """Judge some of a file's tests in cold runs of their own."""
        if len(tests) > 1 and all(old == new for old, new in tests):
            return self.judge_file(file.for_tests([name for name, _ in tests]).cold())
        return [self._comparer.compare_alone(file.for_test(new), old) for old, new in tests]

    def _judge_each_alone(self, file: Row) -> list[RowComparison]:
        """Run each test of a file in a process of its own, so that one test's crash does not hide the others."""
        script = file.repro.script
        if script.test != EVERY_TEST:
            return [self._comparer.compare_alone(file)]
        listings = [script.selected] * 2
        if not script.selected:
            listings = [
                tuple(side.first_run.outcome.tests) for side in self._comparer.run_both(file.for_test(LIST_TESTS))
            ]
        pairs = [self._comparer.compare_alone(file.for_test(new), old) for old, new in pair_test_names(*listings)]
        return pairs or [self._comparer.compare_alone(file)]


def _without(names: Sequence[Names], others: Sequence[Names]) -> list[Names]:
    unwanted = set(others)
    return [each for each in names if each not in unwanted]


def _status(side: BuildResults, test: str) -> str | None:
    return side.ended[test].status if test in side.ended else None


def _ends_alike(old: BuildResults, new: BuildResults, names: Names) -> bool:
    """Whether a test has one name, and passes on both builds or is skipped on both for the same reason."""
    before, after = old.ended.get(names[0]), new.ended.get(names[1])
    if names[0] != names[1] or not before or not after or before.failed:
        return False
    return (before.status, before.reason) == (after.status, after.reason)


def _lacks_something(run: Run) -> bool:
    """Whether a run failed for want of a name, a package or the network, which no fork can cause."""
    fault = run.outcome.setup_fault
    return needs_missing_name(run) or (fault is not None and (fault.kind == "package" or fault.is_certain))
