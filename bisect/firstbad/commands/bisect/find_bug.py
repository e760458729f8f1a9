"""Finds a build that shows a steady bug, and sets the line to judge by that bug."""

from collections.abc import Callable
from functools import partial

from firstbad.analysis.choose_bug import BugChooser, References
from firstbad.analysis.no_answer import (
    NoAnswer,
    NotReproduced,
    not_on_bad,
)
from firstbad.analysis.scope import Scope
from firstbad.analysis.stage import Stage
from firstbad.commands.bisect.flaky import never_showed
from firstbad.commands.bisect.removal import failure_before_removal, lacks_a_name
from firstbad.commands.bisect.setup_checks import is_hopeless
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.outputs import Comparer
from firstbad.model.repro import Repro
from firstbad.model.sentences import count
from firstbad.search import edges
from firstbad.search.edges import NEWER, OLDER, History, Verdicts

# With some answer in hand, this many runs are spent on looking for a better one.
_PATIENCE = 32
# In a range this short, every release after a failure is run, to be sure that it is the most recent.
_SHORT_RANGE = 24


def check_good(stage: Stage, scope: Scope) -> None:
    if scope.good is not None and stage.criterion.verdict(run := stage.run(scope.good)) != "good":
        what = "its output matches --expect" if run.passed else run.outcome
        raise NoAnswer(
            f"--good {run.build.label} is not good: {what}",
            "Give a --good build on which the script passes, or leave it out to have one found.",
        )


def sight_on_bad(stage: Stage, scope: Scope, chooser: BugChooser, is_flaky: bool) -> int:
    assert scope.bad is not None
    bad = stage.by_build[scope.bad]
    criterion = chooser.of_bad_build(bad, lambda: scope.references(stage.by_build.__getitem__))
    if not criterion:
        raise never_showed(len(bad.runs)) if is_flaky and bad.first.outcome.tells else not_on_bad(bad.first)
    stage.judge_by(criterion)
    return scope.bad


def not_reproduced(stage: Stage) -> NotReproduced:
    runs, package = list(stage.tested().values()), stage.builds[0].package
    if not any(run.outcome.ran for run in runs):
        return NotReproduced(
            f"No build of {package} could be tested: {runs[-1].outcome.reason}",
            "Check the script's requirements, --python and --range.",
        )
    builds = f"{count(len(runs), 'build')} of {package}"
    if runs[0].spec.settings.expect:
        return NotReproduced(
            f"The bug was not reproduced: nothing matched --expect on {builds}.",
            "Check the pattern against the runs listed, or widen --range.",
        )
    return NotReproduced(
        f"The bug was not reproduced: no failure was seen on {builds}.",
        "If the bug raises nothing, add an assert, --expect or --watch; if it comes and goes, pass --flaky.",
    )


class BugFinder:
    """For a range in which no build is known to be bad."""

    def __init__(self, request: Request, repro: Repro, stage: Stage) -> None:
        self._stage = stage
        self._budget = repro.settings.budget or len(stage)
        self._is_thorough = len(stage) <= _SHORT_RANGE and not request.options.quick
        self._chooser = BugChooser(request, repro)
        self._comparers = request.comparers(repro)
        self._note = request.note

    def find(self) -> int:
        return self._find_unstated() if self._stage.criterion.is_open else self._find_stated()

    def _find_stated(self) -> int:
        stage = self._stage
        stage.run(stage.newest)
        self._explore(until=lambda verdicts: "bad" in verdicts.values())
        if not (bad := stage.having("bad")):
            raise not_reproduced(stage)
        return self._take(bad[-1], stage.criterion.after_seeing(stage.run(bad[-1])))

    def _find_unstated(self) -> int:
        """While the question is open, the line calls every failure bad."""
        stage = self._stage
        newest = self._newest_that_runs()
        on_build = stage.by_build[newest]
        if (
            lacks_a_name(on_build.first)
            and (earlier := failure_before_removal(stage, newest, self._is_thorough)) is not None
        ):
            return self._take(earlier, BugCriterion.of_failure(stage.run(earlier), "failure before removal"))
        if on_build.first.outcome.signature:
            return self._take(newest, BugCriterion.of_failure(on_build.first, "newest failure"))
        self._look_for_a_fixed_failure(newest)
        fixed = max(stage.having("bad"), default=None)
        hidden = self._chooser.hidden_failure(on_build)
        if hidden and (fixed is None or self._repair_is_the_news(fixed)):
            self._chooser.remark_on_port(on_build)
            return self._take(newest, BugCriterion.of_failure(hidden, "hidden failure"))
        if fixed is not None:
            if not all(each.runs for each in stage.by_build[fixed:newest]):
                self._note(
                    "Not every later build was run, so a more recent, short-lived bug could have been missed. "
                    "If this one is not yours, say which is with --expect or --bad."
                )
            return self._take(fixed, BugCriterion.of_failure(stage.by_build[fixed].first, "fixed failure"))
        oldest = stage.by_build[stage.having("good")[0]]
        if by_output := self._chooser.of_output(on_build, References([oldest], []), "changed output"):
            return self._take(newest, by_output)
        self._chooser.remark_on_repair(on_build)
        raise not_reproduced(stage)

    def _take(self, index: int, criterion: BugCriterion) -> int:
        self._stage.judge_by(criterion)
        return index

    def _explore(self, until: Callable[[Verdicts], bool]) -> None:
        def search(history: History, verdicts: Verdicts) -> int | None:
            is_done = until(verdicts) or len(verdicts) >= self._budget or is_hopeless(self._stage)
            return None if is_done else edges.explore(history, verdicts)

        self._stage.follow(search)

    def _newest_that_runs(self) -> int:
        stage = self._stage
        self._explore(until=lambda verdicts: stage.newest in verdicts and set(verdicts.values()) != {"unknown"})
        ran = [index for index, run in stage.tested().items() if run.outcome.tells]
        if not ran:
            raise not_reproduced(stage)
        # A build that does not run says nothing about those after it, so the answer is never False.
        return stage.boundary_from(ran[-1], NEWER, lambda run: run.outcome.tells or None).last

    def _look_for_a_fixed_failure(self, newest: int) -> None:
        """One with no pass before it is often only the script being too new for the build, so the search goes on."""
        comparer = self._comparers()

        def search(history: History, verdicts: Verdicts, is_thorough: bool) -> int | None:
            latest = max((index for index, verdict in verdicts.items() if verdict == "bad"), default=0)
            probe = _closer_to_the_fix(history, verdicts, latest)
            has_enough = self._has_enough(verdicts, newest, comparer) and not is_thorough
            if probe is not None or has_enough or len(verdicts) >= self._budget:
                return probe
            probe = self._pass_before(history, latest)
            return edges.explore(history, verdicts, latest) if probe is None else probe

        stage = self._stage
        stage.follow(partial(search, is_thorough=False))
        if self._is_thorough:
            # Each later build is wanted unless another of them fails, so they need not wait for each other.
            tested, latest = stage.tested(), max(stage.having("bad"), default=newest)
            later = [index for index in range(latest, newest) if index not in tested]
            stage.run_all(later[: max(self._budget - len(tested), 0)])
            stage.follow(partial(search, is_thorough=True))

    def _has_enough(self, verdicts: Verdicts, newest: int, comparer: Comparer) -> bool:
        """A failure with a pass before it; or, once patience is spent, any failure or a change of output."""
        oldest_pass = min(index for index, verdict in verdicts.items() if verdict == "good")
        failed = [index for index, verdict in verdicts.items() if verdict == "bad"]
        if failed and max(failed) > oldest_pass:
            return True
        if len(verdicts) < _PATIENCE:
            return False
        tested = self._stage.tested()  # `verdicts` may hold guesses, for builds that were not run
        return bool(failed or comparer.printed(tested.get(oldest_pass, tested[newest]).outcome, tested[newest].outcome))

    def _pass_before(self, history: History, latest: int) -> int | None:
        """A build that may show the failure on `latest` to be a regression, and so spare running all later ones."""
        tested = self._stage.tested()
        if latest not in tested or not tested[latest].outcome.signature:
            return None
        candidate = BugCriterion.of_failure(tested[latest], "fixed failure")
        verdicts = {index: candidate.verdict(run) for index, run in tested.items()}
        probe = edges.nearest_edge(history, verdicts, latest, OLDER)
        # Beyond another failure lie, as a rule, only builds that are too old for the script.
        others = [index for index, verdict in verdicts.items() if index < latest and verdict == "unknown"]
        return probe if isinstance(probe, int) and probe > max(others, default=-1) else None

    def _repair_is_the_news(self, fixed: int) -> bool:
        """So it is if some build passes with no repair, and the rival failure has no pass before it."""
        passing = self._stage.having("good")
        return fixed < passing[0] and any(not self._stage.by_build[index].unrepaired for index in passing)


def _closer_to_the_fix(history: History, verdicts: Verdicts, latest: int) -> int | None:
    """The failure that a later build fixed is the one just before the passes begin."""
    if verdicts.get(latest) != "bad":
        return None
    probe = edges.nearest_edge(history, verdicts, latest, NEWER)
    return probe if isinstance(probe, int) else None
