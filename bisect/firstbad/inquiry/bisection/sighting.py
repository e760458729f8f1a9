"""Finds a build that shows a steady bug, and sets the line to judge by that bug."""

from collections.abc import Callable
from functools import partial

from firstbad.inquiry.bisection.removal import failure_before_removal, lacks_a_name
from firstbad.inquiry.bisection.setup import is_hopeless
from firstbad.inquiry.choosing import Chooser, Comparers, References
from firstbad.inquiry.line import Line
from firstbad.inquiry.no_answer import GoodIsNotGood, NeverShowed, NoAnswer, NotOnBad, NotReproduced
from firstbad.inquiry.question import Question
from firstbad.inquiry.remarks import LaterBuildsNotRun, Remarks
from firstbad.inquiry.scope import Scope
from firstbad.judging.outputs import Comparer
from firstbad.model.options import Settings
from firstbad.search import edges
from firstbad.search.edges import NEWER, OLDER, History, Verdicts

# With some answer in hand, this many runs are spent on looking for a better one.
_PATIENCE = 32
# In a range this short, every release after a failure is run, to be sure that it is the most recent.
_SHORT_RANGE = 24


def check_good(line: Line, scope: Scope) -> None:
    if scope.good is not None and line.question.verdict(trial := line.test(scope.good)) != "good":
        raise NoAnswer(GoodIsNotGood(trial))


def sight_on_bad(line: Line, scope: Scope, chooser: Chooser, is_flaky: bool) -> int:
    assert scope.bad is not None
    bad = line.specimens[scope.bad]
    question = chooser.of_bad_build(bad, lambda: scope.references(line.specimens.__getitem__))
    if not question:
        raise NoAnswer(NeverShowed(len(bad.trials)) if is_flaky and bad.first.outcome.tells else NotOnBad(bad.first))
    line.judge_by(question)
    return scope.bad


def not_reproduced(line: Line) -> NoAnswer:
    return NoAnswer(NotReproduced(list(line.tested().values())))


class Sighting:
    """For a range in which no build is known to be bad."""

    def __init__(
        self, line: Line, settings: Settings, quick: bool, chooser: Chooser, comparers: Comparers, remark: Remarks
    ) -> None:
        self._line = line
        self._budget = settings.budget or len(line)
        self._is_thorough = len(line) <= _SHORT_RANGE and not quick
        self._chooser = chooser
        self._comparers = comparers
        self._remark = remark

    def find(self) -> int:
        return self._find_unstated() if self._line.question.is_open else self._find_stated()

    def _find_stated(self) -> int:
        line = self._line
        line.test(line.newest)
        self._explore(until=lambda verdicts: "bad" in verdicts.values())
        if not (bad := line.having("bad")):
            raise not_reproduced(line)
        return self._take(bad[-1], line.question.after_seeing(line.test(bad[-1])))

    def _find_unstated(self) -> int:
        """While the question is open, the line calls every failure bad."""
        line = self._line
        newest = self._newest_that_runs()
        specimen = line.specimens[newest]
        if (
            lacks_a_name(specimen.first)
            and (earlier := failure_before_removal(line, newest, self._is_thorough)) is not None
        ):
            return self._take(earlier, Question.of_failure(line.test(earlier), "failure before removal"))
        if specimen.first.outcome.signature:
            return self._take(newest, Question.of_failure(specimen.first, "newest failure"))
        self._look_for_a_fixed_failure(newest)
        fixed = max(line.having("bad"), default=None)
        hidden = self._chooser.hidden_failure(specimen)
        if hidden and (fixed is None or self._repair_is_the_news(fixed)):
            self._chooser.remark_on_port(specimen)
            return self._take(newest, Question.of_failure(hidden, "hidden failure"))
        if fixed is not None:
            if not all(each.trials for each in line.specimens[fixed:newest]):
                self._remark(LaterBuildsNotRun())
            return self._take(fixed, Question.of_failure(line.specimens[fixed].first, "fixed failure"))
        oldest = line.specimens[line.having("good")[0]]
        if by_output := self._chooser.of_output(specimen, References([oldest], []), "changed output"):
            return self._take(newest, by_output)
        self._chooser.remark_on_repair(specimen)
        raise not_reproduced(line)

    def _take(self, index: int, question: Question) -> int:
        self._line.judge_by(question)
        return index

    def _explore(self, until: Callable[[Verdicts], bool]) -> None:
        def search(history: History, verdicts: Verdicts) -> int | None:
            is_done = until(verdicts) or len(verdicts) >= self._budget or is_hopeless(self._line)
            return None if is_done else edges.explore(history, verdicts)

        self._line.follow(search)

    def _newest_that_runs(self) -> int:
        line = self._line
        self._explore(until=lambda verdicts: line.newest in verdicts and set(verdicts.values()) != {"unknown"})
        ran = [index for index, trial in line.tested().items() if trial.outcome.tells]
        if not ran:
            raise not_reproduced(line)
        # A build that does not run says nothing about those after it, so the answer is never False.
        return line.boundary_from(ran[-1], NEWER, lambda trial: trial.outcome.tells or None).last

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

        line = self._line
        line.follow(partial(search, is_thorough=False))
        if self._is_thorough:
            # Each later build is wanted unless another of them fails, so they need not wait for each other.
            tested, latest = line.tested(), max(line.having("bad"), default=newest)
            later = [index for index in range(latest, newest) if index not in tested]
            line.test_all(later[: max(self._budget - len(tested), 0)])
            line.follow(partial(search, is_thorough=True))

    def _has_enough(self, verdicts: Verdicts, newest: int, comparer: Comparer) -> bool:
        """A failure with a pass before it; or, once patience is spent, any failure or a change of output."""
        oldest_pass = min(index for index, verdict in verdicts.items() if verdict == "good")
        failed = [index for index, verdict in verdicts.items() if verdict == "bad"]
        if failed and max(failed) > oldest_pass:
            return True
        if len(verdicts) < _PATIENCE:
            return False
        tested = self._line.tested()  # `verdicts` may hold guesses, for builds that were not run
        return bool(failed or comparer.printed(tested.get(oldest_pass, tested[newest]).outcome, tested[newest].outcome))

    def _pass_before(self, history: History, latest: int) -> int | None:
        """A build that may show the failure on `latest` to be a regression, and so spare running all later ones."""
        tested = self._line.tested()
        if latest not in tested or not tested[latest].outcome.signature:
            return None
        candidate = Question.of_failure(tested[latest], "fixed failure")
        verdicts = {index: candidate.verdict(trial) for index, trial in tested.items()}
        probe = edges.nearest_edge(history, verdicts, latest, OLDER)
        # Beyond another failure lie, as a rule, only builds that are too old for the script.
        others = [index for index, verdict in verdicts.items() if index < latest and verdict == "unknown"]
        return probe if isinstance(probe, int) and probe > max(others, default=-1) else None

    def _repair_is_the_news(self, fixed: int) -> bool:
        """So it is if some build passes with no repair, and the rival failure has no pass before it."""
        passing = self._line.having("good")
        return fixed < passing[0] and any(not self._line.specimens[index].unrepaired for index in passing)


def _closer_to_the_fix(history: History, verdicts: Verdicts, latest: int) -> int | None:
    """The failure that a later build fixed is the one just before the passes begin."""
    if verdicts.get(latest) != "bad":
        return None
    probe = edges.nearest_edge(history, verdicts, latest, NEWER)
    return probe if isinstance(probe, int) else None
