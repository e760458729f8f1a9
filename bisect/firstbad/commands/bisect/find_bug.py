"""Finds a build that shows a bug which is not flaky, and makes that bug the one to search for."""

from collections.abc import Callable
from functools import partial

from firstbad.analysis.choose_bug import BugChooser, ComparisonBuilds
from firstbad.analysis.no_answer import NoAnswer, NotReproduced, cannot_run_here, not_on_bad
from firstbad.analysis.scope import Scope
from firstbad.analysis.stage import Stage
from firstbad.commands.bisect.flaky import never_showed
from firstbad.commands.bisect.setup_checks import setup_blocks_every_build
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.outputs import Comparer
from firstbad.model.python import parse_leniently
from firstbad.model.records import Verdict
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.model.sentences import count_noun
from firstbad.runner.setup_faults import is_raised_by_script
from firstbad.search import edges
from firstbad.search.edges import NEWER, OLDER, History, Verdicts
from firstbad.search.sampling import usual_bisection

# Once there is some answer, the search for a better one stops at this many builds.
_ENOUGH_BUILDS = 32
# In a range this short, every release after a failure is run, to be sure that it is the most recent.
_SHORT_RANGE = 24
_MOST_RUNS_BEFORE_REMOVAL = 8  # to look for a bug from before a name was removed, in a long range or with --quick


def check_good(stage: Stage, scope: Scope) -> None:
    """Run the --good build, if one was given, and raise NoAnswer unless it is good."""
    if scope.good is not None and stage.criterion.verdict(run := stage.run(scope.good)) != "good":
        what = "its output matches --expect" if run.passed else run.outcome
        raise NoAnswer(
            f"--good {run.build.label} is not good: {what}",
            "Give a --good build on which the script passes, or leave it out and firstbad will look for one.",
        )


def find_bug_on_bad(stage: Stage, scope: Scope, chooser: BugChooser, is_flaky: bool) -> int:
    """Take the bug from the --bad build, and return that build's index. Raises NoAnswer if it shows none."""
    assert scope.bad is not None
    bad = stage.by_build[scope.bad]
    criterion = chooser.from_bad_build(bad, lambda: scope.references(stage.by_build.__getitem__))
    if not criterion:
        raise never_showed(len(bad.runs)) if is_flaky and bad.first.outcome.is_informative else not_on_bad(bad.first)
    stage.judge_by(criterion)
    return scope.bad


def not_reproduced(stage: Stage) -> NoAnswer:
    """Make the error that says that no build showed a bug."""
    runs, package = list(stage.tested().values()), stage.builds[0].package
    if not any(run.outcome.ran for run in runs):
        return NotReproduced(
            f"No build of {package} could be tested: {runs[-1].outcome.reason}",
            "Check the script's requirements, --python and --range.",
        )
    passed = [run for run in runs if run.passed]
    if passed and (lacking := cannot_run_here(passed[-1])):
        return lacking
    builds = f"{count_noun(len(runs), 'build')} of {package}"
    if runs[0].spec.settings.expect:
        return NotReproduced(
            f"The bug was not reproduced: nothing matched --expect on {builds}.",
            "Compare the --expect pattern with the output of the runs listed, or widen --range.",
        )
    return NotReproduced(
        f"The bug was not reproduced: no failure was seen on {builds}.",
        "If the bug raises nothing, add an assert, --expect or --watch; if it comes and goes, pass --flaky.",
    )


class BugFinder:
    """Looks for the bug in a range where no build is known to be bad."""

    def __init__(self, request: Request, repro: Repro, stage: Stage) -> None:
        self._stage = stage
        self._budget = repro.settings.budget or len(stage)
        self._is_thorough = len(stage) <= _SHORT_RANGE and not request.options.quick
        self._chooser = BugChooser(request, repro)
        self._comparers = request.comparers(repro)
        self._note = request.note

    def find(self) -> int:
        """Return the index of a build that shows the bug. Raises NoAnswer if there is none."""
        return self._find_stated() if self._stage.criterion.is_bug_known else self._find_unstated()

    def _find_stated(self) -> int:
        """Find a build that shows the bug which the user described, as with --expect."""
        stage = self._stage
        stage.run(stage.newest)
        self._explore(until=lambda verdicts: "bad" in verdicts.values())
        if not (bad := stage.indexes_with("bad")):
            raise not_reproduced(stage)
        return self._choose(bad[-1], stage.criterion.with_example(stage.run(bad[-1])))

    def _find_unstated(self) -> int:
        """Choose a bug when the user described none, and return a build that shows it.

        In order: the newest build's failure, the latest failure that was fixed, or a change of output. Until one is
        chosen, every failure counts as bad.
        """
        stage = self._stage
        newest = self._newest_that_runs()
        build_runs = stage.by_build[newest]
        earlier = _failure_before_removal(stage, newest, self._is_thorough) if _lacks_a_name(build_runs.first) else None
        if earlier is not None:
            return self._choose(earlier, BugCriterion.from_failure(stage.run(earlier), "failure before removal"))
        if build_runs.first.outcome.signature:
            return self._choose(newest, BugCriterion.from_failure(build_runs.first, "newest failure"))
        self._look_for_a_fixed_failure(newest)
        fixed = max(stage.indexes_with("bad"), default=None)
        hidden = self._chooser.hidden_failure(build_runs)
        if hidden and (fixed is None or self._prefer_repaired_failure(fixed)):
            self._chooser.note_port(build_runs)
            return self._choose(newest, BugCriterion.from_failure(hidden, "hidden failure"))
        if fixed is not None:
            if not all(each.runs for each in stage.by_build[fixed:newest]):
                self._note(
                    "Not every later build was run, so a more recent, short-lived bug could have been missed. "
                    "If this one is not yours, say which is with --expect or --bad."
                )
            return self._choose(fixed, BugCriterion.from_failure(stage.by_build[fixed].first, "fixed failure"))
        oldest = stage.by_build[stage.indexes_with("good")[0]]
        if by_output := self._chooser.from_output(build_runs, ComparisonBuilds([oldest], []), "changed output"):
            return self._choose(newest, by_output)
        self._chooser.note_repair(build_runs)
        raise not_reproduced(stage)

    def _choose(self, index: int, criterion: BugCriterion) -> int:
        """Make `criterion` the bug to search for, and return `index`."""
        self._stage.judge_by(criterion)
        return index

    def _explore(self, until: Callable[[Verdicts], bool]) -> None:
        """Test builds all over the range until `until` is true of their verdicts, or the budget is spent."""

        def search(history: History, verdicts: Verdicts) -> int | None:
            is_done = until(verdicts) or len(verdicts) >= self._budget or setup_blocks_every_build(self._stage)
            return None if is_done else edges.explore(history, verdicts)

        self._stage.run_search(search, usual_bisection)

    def _newest_that_runs(self) -> int:
        """Return the index of the newest build on which the script can be run."""
        stage = self._stage
        self._explore(until=lambda verdicts: stage.newest in verdicts and set(verdicts.values()) != {"unknown"})
        ran = [index for index, run in stage.tested().items() if run.outcome.is_informative]
        if not ran:
            raise not_reproduced(stage)
        # A build that does not run gives None and not False, since builds after it may still run.
        return stage.boundary_from(ran[-1], NEWER, lambda run: run.outcome.is_informative or None).last

    def _look_for_a_fixed_failure(self, newest: int) -> None:
        """Test older builds in search of the most recent failure that a later build fixed.

        The search goes on after a failure with no pass before it, since the script may only be too new for that build.
        """
        comparer = self._comparers()

        def search(history: History, verdicts: Verdicts, is_thorough: bool) -> int | None:
            latest = max((index for index, verdict in verdicts.items() if verdict == "bad"), default=0)
            probe = _closer_to_the_fix(history, verdicts, latest)
            has_enough = self._has_enough(verdicts, newest, comparer) and not is_thorough
            if probe is not None or has_enough or len(verdicts) >= self._budget:
                return probe
            probe = self._older_build_to_try(history, latest)
            return edges.explore(history, verdicts, latest) if probe is None else probe

        stage = self._stage
        stage.run_search(partial(search, is_thorough=False), usual_bisection)
        if self._is_thorough:
            # Each later build is wanted unless another of them fails, so they need not wait for each other.
            tested, latest = stage.tested(), max(stage.indexes_with("bad"), default=newest)
            later = [index for index in range(latest, newest) if index not in tested]
            if stage.has_slow_runs and _has_a_regression(stage.verdicts()):
                self._try_first_of_each_series(later)
                return
            stage.run_all(later[: max(self._budget - len(tested), 0)])
            stage.run_search(partial(search, is_thorough=True))

    def _try_first_of_each_series(self, later: list[int]) -> None:
        """Test those of these builds that begin a release series, which is where short-lived bugs mostly come."""
        builds = self._stage.builds
        firsts = [index for index in later if builds[index].series != builds[index - 1].series]

        def search(history: History, verdicts: Verdicts) -> int | None:
            return None if len(verdicts) >= self._budget else next((one for one in firsts if one not in verdicts), None)

        def whole(history: History, verdicts: Verdicts) -> object:
            return usual_bisection(history, {**verdicts, **dict.fromkeys(firsts, "good")})  # as they nearly always are

        self._stage.run_search(search, lambda *known: search(*known) or whole(*known))

    def _has_enough(self, verdicts: Verdicts, newest: int, comparer: Comparer) -> bool:
        """Whether to stop looking: a failure has a pass before it, or many runs found any failure or changed output."""
        oldest_pass = min(index for index, verdict in verdicts.items() if verdict == "good")
        failed = [index for index, verdict in verdicts.items() if verdict == "bad"]
        if _has_a_regression(verdicts):
            return True
        if len(verdicts) < _ENOUGH_BUILDS:
            return False
        tested = self._stage.tested()  # `verdicts` may hold guesses, for builds that were not run
        return bool(
            failed
            or comparer.output_differences(tested.get(oldest_pass, tested[newest]).outcome, tested[newest].outcome)
        )

    def _older_build_to_try(self, history: History, latest: int) -> int | None:
        """Choose an older build to test, since a pass there would show that the failure on `latest` is a regression.

        That would spare running every later build. Return None if no build is worth testing.
        """
        tested = self._stage.tested()
        if latest not in tested or not tested[latest].outcome.signature:
            return None
        candidate = BugCriterion.from_failure(tested[latest], "fixed failure")
        verdicts = {index: candidate.verdict(run) for index, run in tested.items()}
        probe = edges.nearest_edge(history, verdicts, latest, OLDER)
        # Builds before a different failure are usually too old for the script.
        others = [index for index, verdict in verdicts.items() if index < latest and verdict == "unknown"]
        return probe if isinstance(probe, int) and probe > max(others, default=-1) else None

    def _prefer_repaired_failure(self, fixed: int) -> bool:
        """Whether the newest build's repaired failure is the bug, rather than the older failure at `fixed`.

        True if some build passes without repair and no build before `fixed` passes.
        """
        passing = self._stage.indexes_with("good")
        return fixed < passing[0] and any(not self._stage.by_build[index].unrepaired for index in passing)


def _has_a_regression(verdicts: Verdicts) -> bool:
    """Whether some build fails that has a passing one before it."""
    in_order = [verdicts[index] for index in sorted(verdicts)]
    return "good" in in_order and "bad" in in_order[in_order.index("good") :]


def _closer_to_the_fix(history: History, verdicts: Verdicts, latest: int) -> int | None:
    """Return the next build to test between the failing build `latest` and its fix, or None if there is none."""
    if verdicts.get(latest) != "bad":
        return None
    probe = edges.nearest_edge(history, verdicts, latest, NEWER)
    return probe if isinstance(probe, int) else None


def _lacks_a_name(run: Run) -> bool:
    """Whether the script failed on a module or a name that its build does not have."""
    fault = run.outcome.setup_fault
    return bool(fault and (fault.kind == "name" or (fault.kind == "package" and is_raised_by_script(run.failure))))


def _failure_before_removal(stage: Stage, newest: int, is_thorough: bool) -> int | None:
    """Find an older build that has the name which the newest lacks, and still fails. None means that the removal is the
    bug.

    The answer is the last build with the name, if it fails. If it passes, and the removal kept part of the script from
    running, the answer is the latest failing build that has a passing one before it.
    """
    last = _last_with_the_name(stage, newest)
    if last is None or _is_real_failure(stage.run(last)):
        return last
    if _failed_at_its_end(stage.run(newest)):
        return None
    history = History([build.created_at for build in stage.builds[: last + 1]])
    for _ in range(len(stage) if is_thorough else _MOST_RUNS_BEFORE_REMOVAL):
        if _latest_regression(stage, last) is not None:
            break
        verdicts = {index: _verdict_on_any_failure(run) for index, run in stage.tested().items() if index <= last}
        if (probe := edges.explore(history, verdicts)) is None:
            break
        stage.run(probe)
    return _latest_regression(stage, last)


def _last_with_the_name(stage: Stage, start: int) -> int | None:
    """Return the newest build before `start` that lacks no name which the script uses.

    Several may have been removed.
    """
    removal = BugCriterion.from_failure(stage.run(start), "newest failure")
    last = stage.boundary_from(start, OLDER, lambda run: _shows(removal, run)).beyond
    return _last_with_the_name(stage, last) if last is not None and _lacks_a_name(stage.run(last)) else last


def _shows(criterion: BugCriterion, run: Run) -> bool | None:
    """Whether a run shows the criterion's bug, or None if the run says nothing about its build."""
    return criterion.verdict(run) == "bad" if run.outcome.is_informative else None


def _latest_regression(stage: Stage, last: int) -> int | None:
    """Return the newest tested build before `last` that really fails and has a passing build before it."""
    tested = stage.tested()
    first_pass = min((index for index, run in tested.items() if run.passed), default=last)
    failed = (index for index, run in tested.items() if first_pass < index < last and _is_real_failure(run))
    return max(failed, default=None)


def _is_real_failure(run: Run) -> bool:
    """Whether the run failed for a reason other than its set-up."""
    return run.outcome.signature is not None and run.outcome.setup_fault is None


def _verdict_on_any_failure(run: Run) -> Verdict:
    return "good" if run.passed else "bad" if _is_real_failure(run) else "unknown"


def _failed_at_its_end(run: Run) -> bool:
    """Whether the failure is in the script's last statement, so that the missing name may be the script's point."""
    script = run.spec.script.unported
    body = parse_leniently(script.text).body
    lines = [frame.line for frame in run.failure.frames if frame.function == "<module>"]
    return bool(body and lines) and lines[0] >= script.original_line(body[-1].lineno)
