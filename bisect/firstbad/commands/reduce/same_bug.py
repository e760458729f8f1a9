"""Tests for whether a smaller script still shows the original bug.

Both scripts run on the same build, so these tests are stricter than those that compare two releases.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from firstbad.judging import messages, places
from firstbad.judging.bugs import Bug
from firstbad.judging.noise import mask_varying
from firstbad.judging.same_bug import same_bug
from firstbad.model.outcome import SCRIPT, Frame, Outcome, Signature
from firstbad.model.records import Difference
from firstbad.model.run import Run
from firstbad.runner import line_numbers


class SameBug(Protocol):
    """A test for the original bug. It takes outcomes whose line numbers are those of the original script."""

    def shows_in(self, outcome: Outcome) -> bool:
        """Whether an outcome on the bad build shows the original bug."""

    def is_absent_from(self, outcome: Outcome) -> bool:
        """Whether an outcome on the good build is free of the bug."""


def with_original_lines(run: Run, lines: Sequence[int]) -> Outcome:
    """Return a run's outcome, with each line number changed to that of its statement in the original script."""
    outcome, script = run.outcome, replace(run.spec.script, original_lines=tuple(lines), port=None)
    renumbered = {
        "signature": outcome.signature and line_numbers.renumber_signature(outcome.signature, script),
        "printed": [each._replace(line=script.original_line(each.line)) for each in outcome.printed],
        "lines": [script.original_line(number) for number in outcome.lines],
    }
    return outcome.model_copy(update=renumbered)


def script_lines_in(failure: Signature) -> list[int]:
    """Return the script's own line numbers in a failure's traceback, outermost first."""
    return [frame.line for frame in failure.frames if frame.file == SCRIPT]


@dataclass(frozen=True)
class SameFailure:
    """The bug is an error of the same type, raised at the same place, with a similar message."""

    signature: Signature
    wording: Callable[[str, str], bool]
    operands: Mapping[int, str]  # by position, the values that a failing check has to go on comparing

    def shows_in(self, outcome: Outcome) -> bool:
        ours, theirs = self.signature, outcome.signature
        if not theirs or theirs.type != ours.type or not same_bug(ours, theirs):
            return False
        values = dict(enumerate(map(mask_varying, outcome.operands)))
        return (
            _raised_at_same_place(ours, theirs)
            and self.wording(ours.message, theirs.message)
            and self.operands.items() <= values.items()
        )

    def is_absent_from(self, outcome: Outcome) -> bool:
        return outcome.status == "pass" and not any(
            same_bug(self.signature, each) for each in outcome.background_errors
        )


def _raised_at_same_place(one: Signature, other: Signature) -> bool:
    if one.type == "RecursionError":  # where the stack runs out depends on how deep it began
        return places.raised_nearby(one, other)
    return list(map(_file_and_line, one.frames[-1:])) == list(map(_file_and_line, other.frames[-1:]))


def _file_and_line(frame: Frame) -> tuple[str, int]:
    """Locate a frame without its function's name, since inlining may have moved a statement out of a function."""
    return frame.file, frame.line


def is_same_but_for_numbers(message: str, other: str) -> bool:
    return re.sub(r"_?\d+", "", message) == re.sub(r"_?\d+", "", other)


def is_reworded(message: str, other: str) -> bool:
    return is_same_but_for_numbers(message, other) or messages.is_rewording(message, other)


@dataclass(frozen=True)
class SameHang:
    """The bug is a hang in the same call or loop. The rest of the stack is ignored, since it varies with timing."""

    signature: Signature
    loop: frozenset[int]  # the statements of a `while` loop of the script's own, if it hangs in one

    def shows_in(self, outcome: Outcome) -> bool:
        if outcome.status != "timeout" or not outcome.signature:
            return False
        if self.loop:
            return not self.loop.isdisjoint(script_lines_in(outcome.signature))
        return _last_call_from_script(self.signature.frames) == _last_call_from_script(outcome.signature.frames)

    def is_absent_from(self, outcome: Outcome) -> bool:
        return outcome.status == "pass"


def _last_call_from_script(frames: Sequence[Frame]) -> list[object]:
    """Return the line of the script's innermost statement in a stack, and the function that it calls."""
    last = max((depth for depth, frame in enumerate(frames) if frame.file == SCRIPT), default=0)
    return [frame.line if frame.file == SCRIPT else (frame.file, frame.function) for frame in frames[last : last + 2]]


@dataclass(frozen=True)
class SameOutput:
    """The bug is the same wrong output from one statement. Whatever else the script prints may be cut."""

    statement: int
    wrong: str
    right: str | None  # where there is a good build

    def shows_in(self, outcome: Outcome) -> bool:
        return output_by_statement(outcome).get(self.statement) == self.wrong

    def is_absent_from(self, outcome: Outcome) -> bool:
        return output_by_statement(outcome).get(self.statement) == self.right


def output_by_statement(outcome: Outcome) -> dict[int, str]:
    return {each.line: mask_varying(each.text) for each in outcome.printed}


@dataclass(frozen=True)
class SameValues:
    """The bug is that the watched variables have the same wrong values."""

    wrong: Outcome
    right: Outcome
    differences: Callable[[Outcome, Outcome], list[Difference]]

    def shows_in(self, outcome: Outcome) -> bool:
        return outcome.status == "pass" and not self.differences(self.wrong, outcome)

    def is_absent_from(self, outcome: Outcome) -> bool:
        return outcome.status == "pass" and not self.differences(self.right, outcome)


@dataclass(frozen=True)
class SameVerdict:
    """The bug is whatever the criterion calls bad. This is for one that is only in the log, such as a warning."""

    bug: Bug

    def shows_in(self, outcome: Outcome) -> bool:
        return self.bug.verdict(outcome) == "bad"

    def is_absent_from(self, outcome: Outcome) -> bool:
        return self.bug.verdict(outcome) == "good"
