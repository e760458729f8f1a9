"""Looks at the script as it was given: what ran, what the bug is, and what may not be touched."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from firstbad.analysis.build_runs import BuildRuns
from firstbad.analysis.choose_bug import Comparers, differing_from
from firstbad.commands.reduce.chances import Trace, words_in
from firstbad.commands.reduce.checks import Checks
from firstbad.commands.reduce.draft import Draft
from firstbad.commands.reduce.proposals import Bounds
from firstbad.commands.reduce.same_bug import (
    SameBug,
    SameFailure,
    SameHang,
    SameOutput,
    SameValues,
    SameVerdict,
    by_statement,
    is_alike_but_for_numbers,
    is_reworded,
    printed_by,
    statements_in,
)
from firstbad.judging.bugs import Behaviour, Expected
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.noise import steady
from firstbad.judging.symptoms import Followed
from firstbad.judging.values import require_values
from firstbad.model.build import Build
from firstbad.model.checks import patterns_of
from firstbad.model.options import Settings
from firstbad.model.outcome import Outcome, Signature
from firstbad.model.run import Run, RunSpec
from firstbad.model.script import block_lines
from firstbad.runner import line_numbers
from firstbad.runner.run_log import RunLog
from firstbad.runner.runner import Runner

_STEPS_BACK = (3, 9, 27)
_FLAKY_SAMPLES, _MOST_FLAKY_SAMPLES = 12, 60
_DOUBT = 0.02  # that a flaky bug hides from every try
_MOST_TRIES = 40


class Opposites(NamedTuple):
    criterion: BugCriterion
    bad: Run
    good: Run | None


def opposites(
    criterion: BugCriterion | None,
    bad: BuildRuns,
    named_good: Sequence[BuildRuns],
    settings: Settings,
    comparers: Comparers,
    run_log: RunLog,
) -> Opposites | None:
    """None where the bad build shows no bug."""
    good = next((each.run(criterion or BugCriterion()) for each in named_good), None)
    if settings.watch and good and good.passed and bad.first.passed and not settings.expect:
        criterion = _of_values(bad, good, settings, comparers)
    if not criterion or not (showing := bad.showing(criterion)):
        return None
    if not good and criterion.contrast:  # an output is wrong only beside another, which the chooser has found
        good = next(run for run in run_log.runs if criterion.verdict(run) == "good")
    return Opposites(criterion, showing[0], good)


def likely_good(builds: Sequence[Build], bad: Build) -> list[Build]:
    """The one before, the newest, and a few ever older ones."""
    place = builds.index(bad)
    places = [place - 1, len(builds) - 1, *(max(place - back, 0) for back in _STEPS_BACK)]
    return [builds[each] for each in dict.fromkeys(places) if each not in (place, -1)]


def _of_values(bad: BuildRuns, good: Run, settings: Settings, comparers: Comparers) -> BugCriterion:
    require_values(settings.watch, [bad.first.outcome, good.outcome])
    comparer = comparers()
    comparer.learn(bad.first.outcome, bad.repeat().outcome)
    return BugCriterion(differing_from(good.outcome, comparer.watched), "changed value", bad.first)


@dataclass(frozen=True)
class Side:
    """A build, and how a script is run on it."""

    spec: RunSpec
    first: Run  # of the script as it was given


@dataclass(frozen=True)
class Subject:
    draft: Draft
    essence: SameBug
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
        self, draft: Draft, criterion: BugCriterion, bad: Run, good: Run | None, runner: Runner, comparers: Comparers
    ) -> None:
        self._draft = draft
        self._criterion = criterion
        self._bad = bad
        self._good = good
        self._runner = runner
        self._comparers = comparers
        self._checks = Checks(draft.text)
        self._lines = lines_of(bad.spec.script.text, draft)
        self._is_printed = isinstance(criterion.bug, Followed) or not _has_failed(bad.outcome)
        script = replace(bad.spec.script, written_lines=None, port=None, is_draft=True)
        self._spec = RunSpec(script, bad.cell, bad.spec.settings, by_line=self._is_printed)
        self._frozen: set[int] = set()
        self._is_own_check = False

    def subject(self, is_flaky: bool) -> Subject | None:
        """None if the bug never shows again."""
        traced = self._runner.run(replace(self._spec, covered=True))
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
        bad, good = Side(self._spec, self._bad), self._good_side()
        bounds = Bounds(self._frozen, keeps_loops=is_flaky)
        return Subject(self._draft, kept, _trace(seen), bounds, bad, good, tries, self._is_own_check)

    def _flaky_samples(self) -> list[Run]:
        samples = [self._runner.run(self._spec)]
        while len(samples) < (_FLAKY_SAMPLES if any(map(self._shows, samples)) else _MOST_FLAKY_SAMPLES):
            samples.append(self._runner.repeat(samples[0]))
        return samples

    def _shows(self, run: Run) -> bool:
        """The criterion knows the script's lines by their numbers in what the user wrote."""
        outcome, script = run.outcome, self._bad.spec.script
        signature = outcome.signature and line_numbers.signature(outcome.signature, script)
        as_given = {"signature": signature, "printed": line_numbers.printed(outcome.writes, script)}
        return self._criterion.verdict_of(outcome.model_copy(update=as_given)) == "bad"

    def _good_side(self) -> Side | None:
        if not self._good:
            return None
        given = self._good.spec
        rounds = given.port_rounds if given.script.port else 0
        milestone = given.milestone if self._good.outcome.ended_early else None
        return Side(replace(self._spec, cell=given.cell, port_rounds=rounds, milestone=milestone), self._good)

    def _essence(self, seen: Outcome) -> SameBug:
        if seen.signature and not self._is_printed:
            return self._hang(seen.signature) if seen.status == "timeout" else self._failure(seen.signature)
        bug = self._criterion.bug
        assert bug
        if self._criterion.rule == "changed value" and self._good:
            comparer = self._comparers()
            comparer.learn(self._bad.outcome, seen)
            return SameValues(seen, self._good.outcome, comparer.watched)
        if (statement := self._witness(seen)) is None:
            return SameVerdict(bug)
        self._protect(statement)
        if isinstance(bug, Expected):
            return SameVerdict(bug)
        return SameOutput(statement, printed_by(seen)[statement], self._right_output.get(statement))

    def _hang(self, signature: Signature) -> SameBug:
        loop = {line for statement in statements_in(signature) for line in self._checks.loop_around(statement)}
        self._frozen |= loop
        return SameHang(signature, frozenset(loop))

    def _failure(self, signature: Signature) -> SameBug:
        statements = statements_in(signature)
        if statements and self._checks.is_check(statements[-1], signature.type):
            self._protect(statements[-1])
            if not self._good:  # nothing else would tell a wrong value from a check that has lost its set-up
                return SameFailure(signature, operator.eq, self._steady_operands(statements[-1]))
        return SameFailure(signature, is_reworded if self._good else is_alike_but_for_numbers, {})

    def _protect(self, statement: int) -> None:
        self._frozen |= self._checks.guarding(statement)
        self._is_own_check = True

    def _steady_operands(self, statement: int) -> dict[int, str]:
        if not (operands := self._checks.operands(statement)):
            return {}
        self._spec = replace(self._spec, operands=operands)
        first = self._runner.run(self._spec)
        pairs = zip(first.outcome.operands, self._runner.repeat(first).outcome.operands, strict=False)
        return {position: steady(one) for position, (one, other) in enumerate(pairs) if steady(one) == steady(other)}

    def _witness(self, seen: Outcome) -> int | None:
        """The statement that prints the bug."""
        bug, printed = self._criterion.bug, printed_by(seen)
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
        again = printed_by(by_statement(self._runner.run(self._spec), self._lines))
        return next(
            (line for line in printed if again.get(line) == printed[line] != self._right_output.get(line)), None
        )

    @cached_property
    def _right_output(self) -> dict[int, str]:
        side = self._good_side()
        return printed_by(by_statement(self._runner.run(side.spec), self._lines)) if side else {}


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
