"""Decides what the bug is, where the settings do not say. docs/bisecting.md has the rules."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from firstbad.analysis.build_runs import BuildRuns
from firstbad.analysis.port_checks import describe_rewrites
from firstbad.engine.request import Request
from firstbad.judging.bugs import Behaviour, Bug, Departure, Failure
from firstbad.judging.criterion import BugCriterion, Contrast, Rule
from firstbad.judging.outputs import Comparer
from firstbad.judging.same_bug import FailureGroups
from firstbad.judging.values import require_values
from firstbad.model.outcome import Outcome, Signature
from firstbad.model.records import Difference
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.model.script import Script
from firstbad.runner.setup_faults import is_raised_by_script

_FLAKY_TRIES = 60  # a bug that shows in one run of ten then slips by 0.2% of the time
_ASSERTS = re.compile(r"(?m)^[^#\n]*\bassert")
_PRINTS = re.compile(r"print|echo|stdout")

Comparers = Callable[[], Comparer]  # each has learnt no noise yet


@dataclass(frozen=True)
class References:
    """The builds whose output a bad build's is held against, in the order in which they are tried."""

    right: list[BuildRuns]  # named as good, or older than the bad one
    later: list[BuildRuns]


class BugChooser:
    def __init__(self, request: Request, repro: Repro) -> None:
        self._settings = repro.settings
        self._runner = request.runner
        self._comparers = request.comparers(repro)
        self._note = request.note

    def of_bad_build(self, bad: BuildRuns, references: Callable[[], References]) -> BugCriterion | None:
        """The bug that a build said to be bad shows, if it shows one. `references` is called only at need."""
        stated = BugCriterion.stated(self._settings)
        run = self._until_it_shows(bad, stated)
        if not stated.is_open:
            return stated.after_seeing(run) if stated.verdict(run) == "bad" else None
        if run.outcome.signature:
            return None if run.outcome.is_blocked else BugCriterion.of_failure(run, "bad failure")
        if hidden := self.hidden_failure(bad):
            self.remark_on_port(bad)
            criterion = BugCriterion.of_failure(hidden, "bad failure")
            bad.start_over(criterion)
            return criterion
        if self._may_be_output(run) and (by_output := self.of_output(bad, references(), "bad output")):
            return by_output
        self.remark_on_repair(bad)
        return None

    def hidden_failure(self, on_build: BuildRuns) -> Run | None:
        """A forgotten dependency or a rename can be the bug. A routine slip of packaging must not pass for it."""
        run = on_build.unrepaired
        if not run or not run.outcome.signature:
            return None
        if on_build.first.spec.script.port:
            return run
        return None if self._runner.repairs.is_routine(run) else run

    def remark_on_port(self, on_build: BuildRuns) -> None:
        """For a build whose hidden failure is taken for the bug."""
        if on_build.first.spec.script.port:
            rewrites = describe_rewrites(on_build.first.spec.script.ported_by)
            self._note(
                f"What fails is a name that has changed: {on_build.build} passes once the script is ported "
                f"({rewrites})."
            )

    def remark_on_repair(self, on_build: BuildRuns) -> None:
        """For a build on which no bug was found, since the routine slip may be what the user means after all."""
        if on_build.unrepaired:
            self._note(
                f"Until its environment was repaired, {on_build.build} failed with {on_build.unrepaired.outcome}. "
                "If that is the bug, pass --no-repair."
            )

    def of_output(self, bad: BuildRuns, references: References, rule: Rule) -> BugCriterion | None:
        """What `bad` prints, if the first reference that passes and prints otherwise does so steadily."""
        if _speaks_by_asserting(bad.first.spec.script):
            return None
        for other in (*references.right, *references.later):
            comparer = self._comparers()
            if differences := _steady_differences(other, bad, comparer):
                bug = _printing(bad.first.outcome, other.first.outcome, comparer)
                return BugCriterion(bug, rule, bad.first, Contrast(differences[0], other in references.right))
        return None

    def of_departure(self, before: Run, after: Run) -> BugCriterion | None:
        """How `after` differs from `before`, which may itself be a failure: a repro that no longer reaches its bug."""
        old, new = before.outcome, after.outcome
        stated = BugCriterion.stated(self._settings)
        bug: Bug
        if stated.bug and stated.verdict(before) != "bad":
            bug = stated.bug
        elif new.signature:
            bug = Failure(new.signature)
        elif before.passed and after.passed:
            require_values(self._settings.watch, [old, new])
            comparer = self._comparers()
            comparer.learn(old, self._runner.repeat(before).outcome)
            bug = differing_from(old, comparer.watched if self._settings.watch else comparer.printed)
        else:
            return None
        criterion = BugCriterion(Departure(bug, old.signature) if old.signature else bug, "departure", after)
        return criterion if (criterion.verdict(before), criterion.verdict(after)) == ("good", "bad") else None

    def _until_it_shows(self, bad: BuildRuns, criterion: BugCriterion) -> Run:
        tries = min(self._settings.budget or _FLAKY_TRIES, _FLAKY_TRIES) if self._settings.flaky else 1
        run = bad.run(criterion)
        while len(bad.runs) < tries and criterion.verdict(run) != "bad" and bad.first.outcome.tells:
            run = bad.repeat()
        return run

    def _may_be_output(self, run: Run) -> bool:
        """Silence can be the bug, but it is not worth further builds where the script has nothing to say."""
        speaks = run.outcome.stdout or "print" in run.spec.script.text
        return run.passed and not self._settings.flaky and bool(speaks or self._settings.good)


def _speaks_by_asserting(script: Script) -> bool:
    """Such a script has said what counts. Whatever it outputs is its packages' logging, which every release changes."""
    return bool(_ASSERTS.search(script.code)) and not _PRINTS.search(script.code)


def _steady_differences(other: BuildRuns, bad: BuildRuns, comparer: Comparer) -> list[Difference]:
    before, after = other.run(BugCriterion()).outcome, bad.first.outcome
    if not other.first.passed or not comparer.printed(before, after):
        return []
    for on_build in (other, bad):
        comparer.learn(on_build.first.outcome, on_build.repeat().outcome)
    comparer.learn_while_in_doubt(before, [run.outcome for run in bad.runs], lambda: other.repeat().outcome)
    comparer.learn_while_in_doubt(after, [run.outcome for run in other.runs], lambda: bad.repeat().outcome)
    return comparer.printed(before, after)


def _printing(bad: Outcome, good: Outcome, comparer: Comparer) -> Bug:
    def like_good(seen: Outcome) -> bool:
        return not comparer.printed(good, seen)

    # Where the bug is that the output varies, the good output is among those that a bad build might give.
    return Behaviour(like_bad=lambda seen: not comparer.printed(bad, seen) and not like_good(seen), like_good=like_good)


def differing_from(good: Outcome, differences: Callable[[Outcome, Outcome], list[Difference]]) -> Bug:
    return Behaviour(like_bad=lambda seen: bool(differences(good, seen)), like_good=lambda _: True)


def main_failure(failures: Sequence[tuple[str, Signature]]) -> Signature:
    """Of failures by their builds' labels, that of the newest build; the commonest, if it has several."""
    groups = FailureGroups()
    numbers = [groups.add(signature) for _, signature in failures]
    counts = Counter(numbers)
    # A build on which the script cannot even import says least about the bug.
    ranks = [
        (not _is_failed_import(signature), _order(label), counts[number])
        for (label, signature), number in zip(failures, numbers, strict=True)
    ]
    best = ranks.index(max(ranks))
    return failures[best][1]


def _is_failed_import(failure: Signature) -> bool:
    return failure.type in ("ImportError", "ModuleNotFoundError") and is_raised_by_script(failure)


def criterion_for_matrix(failures: Sequence[tuple[str, Signature]]) -> BugCriterion:
    return BugCriterion(Failure(main_failure(failures)), "newest failure") if failures else BugCriterion()


def _order(label: str) -> Version:
    try:
        return Version(label)
    except InvalidVersion:
        return Version("9999")  # a nightly or a checkout
