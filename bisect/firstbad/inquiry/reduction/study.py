"""Looks at the script as it was given: what ran, what the bug is, and what may not be touched."""

import math
import operator
import re
from dataclasses import dataclass, replace
from functools import cached_property

from firstbad.inquiry.choosing import Comparers
from firstbad.inquiry.question import Question
from firstbad.inquiry.reduction import essence
from firstbad.inquiry.reduction.essence import Essence, by_statement, printed_by, statements_in
from firstbad.inquiry.tester import Tester
from firstbad.judging.bugs import Behaviour, Expected
from firstbad.judging.noise import steady
from firstbad.judging.symptoms import Followed
from firstbad.lab import as_written
from firstbad.model.expectations import patterns_of
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.outcome import Outcome
from firstbad.model.script import block_lines
from firstbad.model.signature import Signature
from firstbad.shrinking.checks import Checks
from firstbad.shrinking.draft import Draft
from firstbad.shrinking.priors import Trace, words_in
from firstbad.shrinking.pruner import Bounds

_FLAKY_SAMPLES, _MOST_FLAKY_SAMPLES = 12, 60
_DOUBT = 0.02  # that a flaky bug hides from every try
_MOST_TRIES = 40


@dataclass(frozen=True)
class Side:
    """A build, and how a script is run on it."""

    experiment: Experiment
    first: Trial  # of the script as it was given


@dataclass(frozen=True)
class Subject:
    draft: Draft
    essence: Essence
    trace: Trace
    bounds: Bounds
    bad: Side
    good: Side | None
    tries: int  # in which the bug is all but sure to show; 1 unless it is flaky
    is_own_check: bool  # the script itself decides what is wrong

    @property
    def tries_to_show_twice(self) -> int:
        return self.tries * 3 // 2


def lines_of(text: str, draft: Draft) -> tuple[int, ...]:
    """The statement of each line of `text`, which is the draft's with a settings block."""
    lines, block = draft.statement_lines, block_lines(text.split("\n"), "the script")
    return (*lines[: block.start - 1], *[0] * (len(block) + 2), *lines[block.start - 1 :]) if block.start else lines


class Study:
    def __init__(
        self, draft: Draft, question: Question, bad: Trial, good: Trial | None, tester: Tester, comparers: Comparers
    ) -> None:
        self._draft = draft
        self._question = question
        self._bad = bad
        self._good = good
        self._tester = tester
        self._comparers = comparers
        self._checks = Checks(draft.text)
        self._lines = lines_of(bad.experiment.script.text, draft)
        self._is_printed = isinstance(question.bug, Followed) or not _has_failed(bad.outcome)
        script = replace(bad.experiment.script, written_lines=None, port=None, is_draft=True)
        self._experiment = Experiment(script, bad.cell, bad.experiment.settings, by_line=self._is_printed)
        self._frozen: set[int] = set()
        self._is_own_check = False

    def subject(self, is_flaky: bool) -> Subject | None:
        """None if the bug never shows again."""
        traced = self._tester.test(replace(self._experiment, covered=True))
        samples = self._flaky_samples() if is_flaky or not self._shows(traced) else []
        if not (shown := next(filter(self._shows, [traced, *samples]), None)):
            return None
        rate = sum(map(self._shows, samples)) / (len(samples) + 1) if samples else 1
        is_flaky = is_flaky or not all(map(self._shows, samples))
        tries = (
            min(math.ceil(math.log(_DOUBT) / math.log(1 - min(max(rate, 0.01), 0.9))), _MOST_TRIES) if is_flaky else 1
        )
        seen = by_statement(shown, self._lines)
        kept = self._essence(seen)
        bad, good = Side(self._experiment, self._bad), self._good_side()
        bounds = Bounds(self._frozen, keeps_loops=is_flaky)
        return Subject(self._draft, kept, _trace(seen), bounds, bad, good, tries, self._is_own_check)

    def _flaky_samples(self) -> list[Trial]:
        samples = [self._tester.test(self._experiment)]
        while len(samples) < (_FLAKY_SAMPLES if any(map(self._shows, samples)) else _MOST_FLAKY_SAMPLES):
            samples.append(self._tester.again(samples[0]))
        return samples

    def _shows(self, trial: Trial) -> bool:
        """The question knows the script's lines by their numbers in what the user wrote."""
        outcome, script = trial.outcome, self._bad.experiment.script
        signature = outcome.signature and as_written.signature(outcome.signature, script)
        as_given = {"signature": signature, "printed": as_written.printed(outcome.writes, script)}
        return self._question.verdict_of(outcome.model_copy(update=as_given)) == "bad"

    def _good_side(self) -> Side | None:
        if not self._good:
            return None
        given = self._good.experiment
        rounds = given.port_rounds if given.script.port else 0
        milestone = given.milestone if self._good.outcome.ended_early else None
        return Side(replace(self._experiment, cell=given.cell, port_rounds=rounds, milestone=milestone), self._good)

    def _essence(self, seen: Outcome) -> Essence:
        if seen.signature and not self._is_printed:
            return self._hang(seen.signature) if seen.status == "timeout" else self._failure(seen.signature)
        bug = self._question.bug
        assert bug
        if self._question.rule == "changed value" and self._good:
            comparer = self._comparers()
            comparer.learn(self._bad.outcome, seen)
            return essence.SameValues(seen, self._good.outcome, comparer.watched)
        if (statement := self._witness(seen)) is None:
            return essence.SameVerdict(bug)
        self._protect(statement)
        if isinstance(bug, Expected):
            return essence.SameVerdict(bug)
        return essence.SameOutput(statement, printed_by(seen)[statement], self._right_output.get(statement))

    def _hang(self, signature: Signature) -> Essence:
        loop = {line for statement in statements_in(signature) for line in self._checks.loop_around(statement)}
        self._frozen |= loop
        return essence.SameHang(signature, frozenset(loop))

    def _failure(self, signature: Signature) -> Essence:
        statements = statements_in(signature)
        if statements and self._checks.is_check(statements[-1], signature.type):
            self._protect(statements[-1])
            if not self._good:  # nothing else would tell a wrong value from a check that has lost its set-up
                return essence.SameFailure(signature, operator.eq, self._steady_operands(statements[-1]))
        return essence.SameFailure(
            signature, essence.is_reworded if self._good else essence.is_alike_but_for_numbers, {}
        )

    def _protect(self, statement: int) -> None:
        self._frozen |= self._checks.guarding(statement)
        self._is_own_check = True

    def _steady_operands(self, statement: int) -> dict[int, str]:
        if not (operands := self._checks.operands(statement)):
            return {}
        self._experiment = replace(self._experiment, operands=operands)
        first = self._tester.test(self._experiment)
        pairs = zip(first.outcome.operands, self._tester.again(first).outcome.operands, strict=False)
        return {position: steady(one) for position, (one, other) in enumerate(pairs) if steady(one) == steady(other)}

    def _witness(self, seen: Outcome) -> int | None:
        """The statement that prints the bug."""
        bug, printed = self._question.bug, printed_by(seen)
        if isinstance(bug, Followed):
            quoted = steady(bug.traces[0].printed.text)
            return next((line for line in reversed(printed) if printed[line] == quoted), None)
        if isinstance(bug, Expected):
            patterns = patterns_of(bug.pattern)
            return next(
                (line for line in printed if any(re.search(each, printed[line], re.M) for each in patterns)), None
            )
        if not isinstance(bug, Behaviour) or not self._good:
            return None
        again = printed_by(by_statement(self._tester.test(self._experiment), self._lines))
        return next(
            (line for line in printed if again.get(line) == printed[line] != self._right_output.get(line)), None
        )

    @cached_property
    def _right_output(self) -> dict[int, str]:
        side = self._good_side()
        return printed_by(by_statement(self._tester.test(side.experiment), self._lines)) if side else {}


def _has_failed(outcome: Outcome) -> bool:
    """Otherwise than by printing what was expected of the bug."""
    return bool(outcome.signature and not (outcome.signature.type == "Output" and outcome.matched))


def _trace(seen: Outcome) -> Trace:
    ran = frozenset(seen.lines) or None
    if not (failure := seen.signature):
        return Trace(ran)
    inner = [frame for frame in failure.frames if frame.line not in statements_in(failure)]
    words = words_in([failure.message, *(frame.function for frame in inner)])
    return Trace(ran, frozenset(statements_in(failure)), words)
