"""Decides what the bug is, where the settings do not say. docs/bisecting.md has the rules."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from firstbad.inquiry.question import Contrast, Question, Rule
from firstbad.inquiry.remarks import PassesOncePorted, PassesOnceRepaired, Remarks
from firstbad.inquiry.specimen import Specimen
from firstbad.inquiry.tester import Tester
from firstbad.judging.bugs import Behaviour, Bug, Departure, Failure
from firstbad.judging.likeness import Groups
from firstbad.judging.outputs import Comparer
from firstbad.judging.values import require_values
from firstbad.lab.repairs import Repairs
from firstbad.lab.setup_faults import is_raised_by_script
from firstbad.model.experiment import Trial
from firstbad.model.findings import Difference
from firstbad.model.options import Settings
from firstbad.model.outcome import Outcome
from firstbad.model.script import Script
from firstbad.model.signature import Signature

_FLAKY_TRIES = 60  # a bug that shows in one run of ten then slips by 0.2% of the time
_ASSERTS = re.compile(r"(?m)^[^#\n]*\bassert")
_PRINTS = re.compile(r"print|echo|stdout")

Comparers = Callable[[], Comparer]  # each has learnt no noise yet


@dataclass(frozen=True)
class References:
    """The builds whose output a bad build's is held against, in the order in which they are tried."""

    right: list[Specimen]  # named as good, or older than the bad one
    later: list[Specimen]


class Chooser:
    def __init__(self, settings: Settings, repairs: Repairs, comparers: Comparers, remark: Remarks) -> None:
        self._settings = settings
        self._repairs = repairs
        self._comparers = comparers
        self._remark = remark

    def of_bad_build(self, bad: Specimen, references: Callable[[], References]) -> Question | None:
        """The bug that a build said to be bad shows, if it shows one. `references` is called only at need."""
        stated = Question.stated(self._settings)
        trial = self._until_it_shows(bad, stated)
        if not stated.is_open:
            return stated.after_seeing(trial) if stated.verdict(trial) == "bad" else None
        if trial.outcome.signature:
            return None if trial.outcome.is_blocked else Question.of_failure(trial, "bad failure")
        if hidden := self.hidden_failure(bad):
            self.remark_on_port(bad)
            question = Question.of_failure(hidden, "bad failure")
            bad.start_over(question)
            return question
        if self._may_be_output(trial) and (by_output := self.of_output(bad, references(), "bad output")):
            return by_output
        self.remark_on_repair(bad)
        return None

    def hidden_failure(self, specimen: Specimen) -> Trial | None:
        """A forgotten dependency or a rename can be the bug. A routine slip of packaging must not pass for it."""
        trial = specimen.unrepaired
        if not trial or not trial.outcome.signature:
            return None
        if specimen.first.experiment.script.port:
            return trial
        return None if self._repairs.is_routine(trial) else trial

    def remark_on_port(self, specimen: Specimen) -> None:
        """For a build whose hidden failure is taken for the bug."""
        if specimen.first.experiment.script.port:
            self._remark(PassesOncePorted(specimen.first))

    def remark_on_repair(self, specimen: Specimen) -> None:
        """For a build on which no bug was found, since the routine slip may be what the user means after all."""
        if specimen.unrepaired:
            self._remark(PassesOnceRepaired(specimen.unrepaired))

    def of_output(self, bad: Specimen, references: References, rule: Rule) -> Question | None:
        """What `bad` prints, if the first reference that passes and prints otherwise does so steadily."""
        if _speaks_by_asserting(bad.first.experiment.script):
            return None
        for other in (*references.right, *references.later):
            comparer = self._comparers()
            if differences := _steady_differences(other, bad, comparer):
                bug = _printing(bad.first.outcome, other.first.outcome, comparer)
                return Question(bug, rule, bad.first, Contrast(differences[0], other in references.right))
        return None

    def of_departure(self, before: Trial, after: Trial, tester: Tester) -> Question | None:
        """How `after` differs from `before`, which may itself be a failure: a repro that no longer reaches its bug."""
        old, new = before.outcome, after.outcome
        stated = Question.stated(self._settings)
        bug: Bug
        if stated.bug and stated.verdict(before) != "bad":
            bug = stated.bug
        elif new.signature:
            bug = Failure(new.signature)
        elif before.passed and after.passed:
            require_values(self._settings.watch, [old, new])
            comparer = self._comparers()
            comparer.learn(old, tester.again(before).outcome)
            bug = differing_from(old, comparer.watched if self._settings.watch else comparer.printed)
        else:
            return None
        question = Question(Departure(bug, old.signature) if old.signature else bug, "departure", after)
        return question if (question.verdict(before), question.verdict(after)) == ("good", "bad") else None

    def _until_it_shows(self, bad: Specimen, question: Question) -> Trial:
        tries = min(self._settings.budget or _FLAKY_TRIES, _FLAKY_TRIES) if self._settings.flaky else 1
        trial = bad.test(question)
        while len(bad.trials) < tries and question.verdict(trial) != "bad" and bad.first.outcome.tells:
            trial = bad.again()
        return trial

    def _may_be_output(self, trial: Trial) -> bool:
        """Silence can be the bug, but it is not worth further builds where the script has nothing to say."""
        speaks = trial.outcome.stdout or "print" in trial.experiment.script.text
        return trial.passed and not self._settings.flaky and bool(speaks or self._settings.good)


def _speaks_by_asserting(script: Script) -> bool:
    """Such a script has said what counts. Whatever it outputs is its packages' logging, which every release changes."""
    return bool(_ASSERTS.search(script.code)) and not _PRINTS.search(script.code)


def _steady_differences(other: Specimen, bad: Specimen, comparer: Comparer) -> list[Difference]:
    before, after = other.test(Question()).outcome, bad.first.outcome
    if not other.first.passed or not comparer.printed(before, after):
        return []
    for specimen in (other, bad):
        comparer.learn(specimen.first.outcome, specimen.again().outcome)
    comparer.learn_while_in_doubt(before, [trial.outcome for trial in bad.trials], lambda: other.again().outcome)
    comparer.learn_while_in_doubt(after, [trial.outcome for trial in other.trials], lambda: bad.again().outcome)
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
    groups = Groups()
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


def of_matrix(failures: Sequence[tuple[str, Signature]]) -> Question:
    return Question(Failure(main_failure(failures)), "newest failure") if failures else Question()


def _order(label: str) -> Version:
    try:
        return Version(label)
    except InvalidVersion:
        return Version("9999")  # a nightly or a checkout
