"""What a smaller script has to keep. It runs on the same build, so far less may change than between releases."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from firstbad.judging import messages, places
from firstbad.judging.bugs import Bug
from firstbad.judging.noise import steady
from firstbad.judging.same_bug import same_bug
from firstbad.model.outcome import SCRIPT, Frame, Outcome, Signature
from firstbad.model.records import Difference
from firstbad.model.run import Run
from firstbad.runner import line_numbers


class SameBug(Protocol):
    """The outcomes are those of `by_statement`."""

    def shows_in(self, outcome: Outcome) -> bool:
        """On the bad build."""

    def is_absent_from(self, outcome: Outcome) -> bool:
        """On the good one."""


def by_statement(run: Run, lines: Sequence[int]) -> Outcome:
    """Its outcome, in which each line of the script has the number of its statement in the first draft."""
    outcome, script = run.outcome, replace(run.spec.script, written_lines=tuple(lines), port=None)
    renumbered = {
        "signature": outcome.signature and line_numbers.signature(outcome.signature, script),
        "printed": [each._replace(line=script.written_line(each.line)) for each in outcome.printed],
        "lines": [script.written_line(number) for number in outcome.lines],
    }
    return outcome.model_copy(update=renumbered)


def statements_in(failure: Signature) -> list[int]:
    return [frame.line for frame in failure.frames if frame.file == SCRIPT]


@dataclass(frozen=True)
class SameFailure:
    signature: Signature
    wording: Callable[[str, str], bool]
    operands: Mapping[int, str]  # by position, the values that a failing check has to go on comparing

    def shows_in(self, outcome: Outcome) -> bool:
        ours, theirs = self.signature, outcome.signature
        if not theirs or theirs.type != ours.type or not same_bug(ours, theirs):
            return False
        values = dict(enumerate(map(steady, outcome.operands)))
        return (
            _is_in_place(ours, theirs)
            and self.wording(ours.message, theirs.message)
            and self.operands.items() <= values.items()
        )

    def is_absent_from(self, outcome: Outcome) -> bool:
        return outcome.status == "pass" and not any(same_bug(self.signature, each) for each in outcome.strays)


def _is_in_place(one: Signature, other: Signature) -> bool:
    if one.type == "RecursionError":  # where the stack runs out depends on how deep it began
        return places.near(one, other)
    return list(map(_place, one.frames[-1:])) == list(map(_place, other.frames[-1:]))


def _place(frame: Frame) -> tuple[str, int]:
    """Not its function: a statement of the script may have moved out of one."""
    return frame.file, frame.line


def is_alike_but_for_numbers(message: str, other: str) -> bool:
    return re.sub(r"_?\d+", "", message) == re.sub(r"_?\d+", "", other)


def is_reworded(message: str, other: str) -> bool:
    return is_alike_but_for_numbers(message, other) or messages.is_rewording(message, other)


@dataclass(frozen=True)
class SameHang:
    """A stack is caught anywhere in a loop, so only the call that never returns is compared."""

    signature: Signature
    loop: frozenset[int]  # the statements of a `while` loop of the script's own, if it is caught in one

    def shows_in(self, outcome: Outcome) -> bool:
        if outcome.status != "timeout" or not outcome.signature:
            return False
        if self.loop:
            return not self.loop.isdisjoint(statements_in(outcome.signature))
        return _way_out(self.signature.frames) == _way_out(outcome.signature.frames)

    def is_absent_from(self, outcome: Outcome) -> bool:
        return outcome.status == "pass"


def _way_out(frames: Sequence[Frame]) -> list[object]:
    """The script's innermost statement, and the function that it calls."""
    last = max((depth for depth, frame in enumerate(frames) if frame.file == SCRIPT), default=0)
    return [frame.line if frame.file == SCRIPT else (frame.file, frame.function) for frame in frames[last : last + 2]]


@dataclass(frozen=True)
class SameOutput:
    """Of one statement. Whatever else the script prints may go."""

    statement: int
    wrong: str
    right: str | None  # where there is a good build

    def shows_in(self, outcome: Outcome) -> bool:
        return printed_by(outcome).get(self.statement) == self.wrong

    def is_absent_from(self, outcome: Outcome) -> bool:
        return printed_by(outcome).get(self.statement) == self.right


def printed_by(outcome: Outcome) -> dict[int, str]:
    return {each.line: steady(each.text) for each in outcome.printed}


@dataclass(frozen=True)
class SameValues:
    wrong: Outcome
    right: Outcome
    differences: Callable[[Outcome, Outcome], list[Difference]]

    def shows_in(self, outcome: Outcome) -> bool:
        return outcome.status == "pass" and not self.differences(self.wrong, outcome)

    def is_absent_from(self, outcome: Outcome) -> bool:
        return outcome.status == "pass" and not self.differences(self.right, outcome)


@dataclass(frozen=True)
class SameVerdict:
    """For a bug that is only somewhere in the log, as a warning is."""

    bug: Bug

    def shows_in(self, outcome: Outcome) -> bool:
        return self.bug.verdict(outcome) == "bad"

    def is_absent_from(self, outcome: Outcome) -> bool:
        return self.bug.verdict(outcome) == "good"
