"""Runs the original script to learn what the bug is, which statements ran, and which must not be edited."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from firstbad.analysis.build_runs import BuildRuns
from firstbad.analysis.choose_bug import Comparers, differing_from
from firstbad.commands.reduce.chances import ExecutedLines, words_in
from firstbad.commands.reduce.checks import Checks
from firstbad.commands.reduce.proposals import EditLimits
from firstbad.commands.reduce.same_bug import (
    SameBug,
    SameFailure,
    SameHang,
    SameOutput,
    SameValues,
    SameVerdict,
    is_reworded,
    is_same_but_for_numbers,
    output_by_statement,
    script_lines_in,
    with_original_lines,
)
from firstbad.commands.reduce.script_tree import ScriptTree
from firstbad.judging.bugs import BehaviourBug, PatternBug
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.noise import mask_varying
from firstbad.judging.symptoms import WrongOutputBug
from firstbad.judging.values import require_values
from firstbad.model.build import Build
from firstbad.model.checks import expect_patterns
from firstbad.model.options import Settings
from firstbad.model.outcome import Outcome, Signature
from firstbad.model.run import Run, RunSpec
from firstbad.model.script import block_lines
from firstbad.runner import line_numbers
from firstbad.runner.run_log import RunLog
from firstbad.runner.runner import Runner

_STEPS_BACK = (3, 9, 27)
_FLAKY_SAMPLES, _MOST_FLAKY_SAMPLES = 12, 60
_MISS_CHANCE = 0.02  # the accepted chance that a flaky bug shows in none of the tries
_MOST_TRIES = 40


class BadAndGood(NamedTuple):
    """The bug, a run that shows it, and a run on the good build if there is one."""

    criterion: BugCriterion
    bad: Run
    good: Run | None


def find_bad_and_good(
    criterion: BugCriterion | None,
    bad: BuildRuns,
    named_good: Sequence[BuildRuns],
    settings: Settings,
    comparers: Comparers,
    run_log: RunLog,
) -> BadAndGood | None:
    """Run the script on the bad build and on the good one, if given. Return None if the bad build shows no bug."""
    good = next((each.run(criterion or BugCriterion()) for each in named_good), None)
    if settings.watch and good and good.passed and bad.first.passed and not settings.expect:
        criterion = _changed_value_criterion(bad, good, settings, comparers)
    if not criterion or not (showing := bad.showing(criterion)):
        return None
    if not good and criterion.output_change:  # a changed output was found against some good run, so use that one
        good = next(run for run in run_log.runs if criterion.verdict(run) == "good")
    return BadAndGood(criterion, showing[0], good)


def likely_good(builds: Sequence[Build], bad: Build) -> list[Build]:
    """Return the builds to try as the good one: the one before `bad`, the newest, then a few ever older ones."""
    place = builds.index(bad)
    places = [place - 1, len(builds) - 1, *(max(place - back, 0) for back in _STEPS_BACK)]
    return [builds[each] for each in dict.fromkeys(places) if each not in (place, -1)]


def _changed_value_criterion(bad: BuildRuns, good: Run, settings: Settings, comparers: Comparers) -> BugCriterion:
    """Define the bug as the watched values differing from the good run's, apart from those that vary anyway."""
    require_values(settings.watch, [bad.first.outcome, good.outcome])
    comparer = comparers()
    comparer.learn_noise(bad.first.outcome, bad.repeat().outcome)
    return BugCriterion(differing_from(good.outcome, comparer.value_differences), "changed value", bad.first)


@dataclass(frozen=True)
class BuildSpec:
    """A build, and how a script is run on it."""

    spec: RunSpec
    first: Run  # the run of the original script


@dataclass(frozen=True)
class Original:
    """The script to reduce, and all that the search needs to know about it and its bug."""

    tree: ScriptTree
    bug_test: SameBug
    trace: ExecutedLines
    limits: EditLimits
    bad: BuildSpec
    good: BuildSpec | None
    tries: int  # how many runs it takes to be nearly sure of seeing the bug; 1 unless it is flaky
    is_own_check: bool  # the bug shows in the script's own check or print statement

    @property
    def tries_to_show_twice(self) -> int:
        return self.tries * 3 // 2


def statements_by_line(text: str, tree: ScriptTree) -> tuple[int, ...]:
    """Map each line of `text`, which is the tree's code plus a settings block, to its original statement, or 0."""
    lines, block = tree.statement_lines, block_lines(text.split("\n"), "the script")
    return (*lines[: block.start - 1], *[0] * (len(block) + 2), *lines[block.start - 1 :]) if block.start else lines


class OriginalAnalysis:
    """Learns from a few runs of the original script what a smaller script must keep."""

    def __init__(self, tree: ScriptTree, sides: BadAndGood, runner: Runner, comparers: Comparers) -> None:
        criterion, bad, good = sides
        self._tree = tree
        self._criterion = criterion
        self._bad = bad
        self._good = good
        self._runner = runner
        self._comparers = comparers
        self._checks = Checks(tree.text)
        self._lines = statements_by_line(bad.spec.script.text, tree)
        self._is_printed = isinstance(criterion.bug, WrongOutputBug) or not _has_failed(bad.outcome)
        script = replace(bad.spec.script, original_lines=None, port=None, is_draft=True)
        self._spec = RunSpec(script, bad.cell, bad.spec.settings, by_line=self._is_printed)
        self._protected: set[int] = set()
        self._is_own_check = False

    def run(self, is_flaky: bool) -> Original | None:
        """Run the script with line tracing, and more often if it is flaky. Return None if the bug never shows again."""
        traced = self._runner.run(replace(self._spec, covered=True))
        samples = self._flaky_samples() if is_flaky or not self._shows_bug(traced) else []
        if not (shown := next(filter(self._shows_bug, [traced, *samples]), None)):
            return None
        rate = sum(map(self._shows_bug, samples)) / (len(samples) + 1) if samples else 1
        is_flaky = is_flaky or not all(map(self._shows_bug, samples))
        tries = _tries_needed(rate) if is_flaky else 1
        seen = with_original_lines(shown, self._lines)
        bug_test = self._choose_bug_test(seen)
        bad, good = BuildSpec(self._spec, self._bad), self._good_build_spec()
        limits = EditLimits(self._protected, keeps_loops=is_flaky)
        return Original(self._tree, bug_test, _make_trace(seen), limits, bad, good, tries, self._is_own_check)

    def _flaky_samples(self) -> list[Run]:
        """Run the script often enough to estimate how often the bug shows, and for longer if it has not yet."""
        return self._runner.repeat_until(
            [self._runner.run(self._spec)],
            lambda runs: len(runs) >= _FLAKY_SAMPLES and any(map(self._shows_bug, runs)),
            _MOST_FLAKY_SAMPLES,
        )

    def _shows_bug(self, run: Run) -> bool:
        """Whether a run shows the bug. Its line numbers are first mapped to the user's file, as the criterion's are."""
        outcome, script = run.outcome, self._bad.spec.script
        signature = outcome.signature and line_numbers.renumber_signature(outcome.signature, script)
        as_given = {"signature": signature, "printed": line_numbers.group_by_statement(outcome.writes, script)}
        return self._criterion.outcome_verdict(outcome.model_copy(update=as_given)) == "bad"

    def _good_build_spec(self) -> BuildSpec | None:
        """Return how to run a script on the good build, with the porting and early end that the original had there."""
        if not self._good:
            return None
        given = self._good.spec
        rounds = given.port_rounds if given.script.port else 0
        milestone = given.early_pass if self._good.outcome.ended_early else None
        return BuildSpec(replace(self._spec, cell=given.cell, port_rounds=rounds, early_pass=milestone), self._good)

    def _choose_bug_test(self, seen: Outcome) -> SameBug:
        """Choose how to recognise this bug in a smaller script, and protect the statements that the test relies on."""
        if seen.signature and not self._is_printed:
            if seen.status == "timeout":
                return self._test_for_hang(seen.signature)
            return self._test_for_failure(seen.signature)
        bug = self._criterion.bug
        assert bug
        if self._criterion.rule == "changed value" and self._good:
            comparer = self._comparers()
            comparer.learn_noise(self._bad.outcome, seen)
            return SameValues(seen, self._good.outcome, comparer.value_differences)
        if (statement := self._statement_printing_bug(seen)) is None:
            return SameVerdict(bug)
        self._protect_check(statement)
        if isinstance(bug, PatternBug):
            return SameVerdict(bug)
        return SameOutput(statement, output_by_statement(seen)[statement], self._right_output.get(statement))

    def _test_for_hang(self, signature: Signature) -> SameBug:
        """Return the test for the same hang, and protect any `while` loop that the script hangs in."""
        loop = {line for statement in script_lines_in(signature) for line in self._checks.loop_around(statement)}
        self._protected |= loop
        return SameHang(signature, frozenset(loop))

    def _test_for_failure(self, signature: Signature) -> SameBug:
        """Return the test for the same error. If the script's own check raised it, protect that check."""
        statements = script_lines_in(signature)
        if statements and self._checks.is_check(statements[-1], signature.type):
            self._protect_check(statements[-1])
            if not self._good:  # without a good build, only the compared values show that it is the same bug
                return SameFailure(signature, operator.eq, self._stable_operands(statements[-1]))
        return SameFailure(signature, is_reworded if self._good else is_same_but_for_numbers, {})

    def _protect_check(self, statement: int) -> None:
        """Keep a check or print statement from being edited, with all that decides whether it is reached."""
        self._protected |= self._checks.controlling_lines(statement)
        self._is_own_check = True

    def _stable_operands(self, statement: int) -> dict[int, str]:
        """Run the script twice, and return the values that its check compared both times, by position."""
        if not (operands := self._checks.operands(statement)):
            return {}
        self._spec = replace(self._spec, operands=operands)
        first = self._runner.run(self._spec)
        pairs = zip(first.outcome.operands, self._runner.repeat(first).outcome.operands, strict=False)
        return {
            position: mask_varying(one)
            for position, (one, other) in enumerate(pairs)
            if mask_varying(one) == mask_varying(other)
        }

    def _statement_printing_bug(self, seen: Outcome) -> int | None:
        """Return the first line of the statement that prints the wrong output, or None if no one statement does."""
        bug, printed = self._criterion.bug, output_by_statement(seen)
        if isinstance(bug, WrongOutputBug):
            quoted = mask_varying(bug.statements[0].printed.text)
            return next((line for line in reversed(printed) if printed[line] == quoted), None)
        if isinstance(bug, PatternBug):
            patterns = expect_patterns(bug.pattern)
            return next(
                (line for line in printed if any(re.search(each, printed[line], re.M) for each in patterns)), None
            )
        if not isinstance(bug, BehaviourBug) or not self._good:
            return None
        again = output_by_statement(with_original_lines(self._runner.run(self._spec), self._lines))
        return next(
            (line for line in printed if again.get(line) == printed[line] != self._right_output.get(line)), None
        )

    @cached_property
    def _right_output(self) -> dict[int, str]:
        """What each statement of the original script prints on the good build."""
        side = self._good_build_spec()
        return output_by_statement(with_original_lines(self._runner.run(side.spec), self._lines)) if side else {}


def _tries_needed(rate: float) -> int:
    """Return how many runs make it very unlikely that a bug which shows at this rate is missed."""
    rate = min(max(rate, 0.01), 0.9)
    return min(math.ceil(math.log(_MISS_CHANCE) / math.log(1 - rate)), _MOST_TRIES)


def _has_failed(outcome: Outcome) -> bool:
    """Whether the run really failed, rather than only printing the output that marks the bug."""
    return bool(outcome.signature and not (outcome.signature.type == "Output" and outcome.matched))


def _make_trace(seen: Outcome) -> ExecutedLines:
    ran = frozenset(seen.lines) or None
    if not (failure := seen.signature):
        return ExecutedLines(ran)
    inner = [frame for frame in failure.frames if frame.line not in script_lines_in(failure)]
    words = words_in([failure.message, *(frame.function for frame in inner)])
    return ExecutedLines(ran, frozenset(script_lines_in(failure)), words)
