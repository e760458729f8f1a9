"""The kinds of bug that a report can describe. Each recognises on other builds what one run showed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from firstbad.judging import messages, printing
from firstbad.judging.bugs import Bug, good_if_passed
from firstbad.judging.noise import strip_decoration
from firstbad.judging.tracebacks import without_source
from firstbad.model.options import Symptom
from firstbad.model.outcome import SCRIPT, Outcome, Signature, StatementOutput
from firstbad.model.records import Verdict

_LINE_START = 60  # how many characters identify a line of a log; the rest often names versions and remedies
_OF_A_CHANGED_API = ("ImportError", "ModuleNotFoundError", "AttributeError", "NameError")
_LOG_PREFIX = re.compile(r"^.{0,200}\.(?:py|cc|h):\d+(?:\]| --|:) *(?:\[[^]]*\] *)*")


@dataclass(frozen=True)
class AnyOfBugs:
    """A bug that is present if any of several is. Otherwise the first one gives the verdict."""

    bugs: Sequence[Bug]

    def verdict(self, outcome: Outcome) -> Verdict:
        verdicts = [bug.verdict(outcome) for bug in self.bugs]
        return "bad" if "bad" in verdicts else verdicts[0]


@dataclass(frozen=True)
class LoggedLineBug:
    """A bug that is a warning or another line in the log."""

    line: str

    def is_in(self, text: str) -> bool:
        start = _without_numbers(_LOG_PREFIX.sub("", self.line))[:_LINE_START]
        return bool(start) and start in _without_numbers(text)

    def verdict(self, outcome: Outcome) -> Verdict:
        return "bad" if self.is_in(without_source(strip_decoration(outcome.log))) else good_if_passed(outcome)


@dataclass(frozen=True)
class MissingWarningBug:
    """A bug in which the script runs without a warning that it should give."""

    warning: LoggedLineBug

    def verdict(self, outcome: Outcome) -> Verdict:
        if outcome.status != "pass":
            return "unknown"
        return "good" if self.warning.verdict(outcome) == "bad" else "bad"


@dataclass(frozen=True)
class MissingErrorBug:
    """A bug in which the script runs to its end, though it should raise an error."""

    error: str = ""  # the type, if the report gives it

    def verdict(self, outcome: Outcome) -> Verdict:
        if outcome.status == "pass":
            return "bad"
        failure = outcome.signature
        if outcome.status != "fail" or not failure or outcome.setup_fault:
            return "unknown"
        # An error that the script's own line raises, as for a name or an argument that is gone, is no check.
        is_a_check = (
            bool(failure.frames) and failure.frames[-1].file != SCRIPT and failure.type not in _OF_A_CHANGED_API
        )
        return "good" if failure.type == self.error or (is_a_check and not self.error) else "unknown"


@dataclass(frozen=True)
class CrashBug:
    """A bug that kills the interpreter. The usual fix is a check that raises an error in its place."""

    signature: Signature
    failure: Bug  # recognises the crash itself

    def verdict(self, outcome: Outcome) -> Verdict:
        verdict = self.failure.verdict(outcome)
        return "good" if verdict == "unknown" and self.raises_instead(outcome) else verdict

    def raises_instead(self, outcome: Outcome) -> bool:
        """Whether the package raised an error at the script's line that crashed."""
        if not outcome.signature or outcome.status != "fail" or MissingErrorBug().verdict(outcome) != "good":
            return False
        if outcome.signature.type == "SystemExit" or messages.MISSING_NAME.search(outcome.signature.message):
            return False
        crashed, raised = _script_lines(self.signature), _script_lines(outcome.signature)
        return bool(crashed) and crashed[-1:] == raised[-1:]


def _script_lines(failure: Signature) -> list[int]:
    return [frame.line for frame in failure.frames if frame.file == SCRIPT]


@dataclass(frozen=True)
class WrongStatement:
    """A statement of the script, with the wrong output that it printed on a build that has the bug."""

    printed: StatementOutput
    quote: str  # the passage of the report that speaks of it
    expected: tuple[Symptom, ...]  # the passages that may show what it should print
    should_raise: bool
    normalise: printing.Normaliser

    def output_in(self, outcome: Outcome) -> str | None:
        """Return what this statement printed in another run, or another branch in its place, or else None."""
        own = [each.text for each in outcome.printed if each[:2] == self.printed[:2]]
        in_its_place = [each.text for each in outcome.printed if each.line in self.printed.alternatives]
        return "".join(own[:1] or in_its_place) or None

    def is_last(self, outcome: Outcome) -> bool:
        return outcome.printed[-1:] == [self.printed]

    def has_changed_in(self, outcome: Outcome) -> bool:
        """Whether the statement printed something else in this run, or raised as the report says that it should."""
        value = self.output_in(outcome)
        if value is None:
            return self._raises_as_expected_in(outcome)
        return self.normalise(value) != self.normalise(self.printed.text)

    def is_right_in(self, outcome: Outcome) -> bool:
        """Whether the statement did in this run what the report expects."""
        value = self.output_in(outcome)
        if value is None:
            return self._raises_as_expected_in(outcome)
        return self._likeness(value) > self._likeness(self.printed.text)

    @property
    def lacks_its_expected_output(self) -> bool:
        is_given = any(each.statement and each.kind == "output" for each in self.expected)
        return is_given and not self._likeness(self.printed.text)

    def is_as_expected(self, value: str) -> bool:
        return self._likeness(value) == printing.EXACT

    def _likeness(self, value: str) -> int:
        return max((printing.likeness(each, value, self.normalise) for each in self.expected), default=0)

    def _raises_as_expected_in(self, outcome: Outcome) -> bool:
        """Whether the statement raised, as the report says that it should."""
        if not self.should_raise or not outcome.signature or outcome.setup_fault:
            return False
        return any(frame.file == SCRIPT and frame.line == self.printed.line for frame in outcome.signature.frames)


@dataclass(frozen=True)
class WrongOutputBug:
    """A bug in which some statements print the wrong output. What the script does after them is ignored."""

    statements: Sequence[WrongStatement]
    is_strict: bool = False  # only the expected output is good, and not every other
    is_quoted: bool = True  # the report gives the output that it saw, and not only the one that it wanted
    is_whole: bool = True  # the run printed all that the report shows, so these statements are not mere controls
    is_known_to_be_wrong: bool = False  # the report leaves no doubt of that, even if no release does better
    is_a_guess: bool = False  # nothing in the report tells which output is wrong, so all are followed

    @property
    def may_be_expected(self) -> bool:
        """Whether some passage of the report may show what should happen instead."""
        return any(each.expected or each.should_raise for each in self.statements)

    def is_right_in(self, outcome: Outcome) -> bool:
        return any(each.is_right_in(outcome) for each in self.statements)

    def verdict(self, outcome: Outcome) -> Verdict:
        if any(each.has_changed_in(outcome) for each in self.statements):
            return "good" if self.is_right_in(outcome) or not self.is_strict else "unknown"
        return "bad" if all(each.output_in(outcome) is not None for each in self.statements) else "unknown"


@dataclass(frozen=True)
class FailureInPlaceOfOutput:
    """A failure, where the report also says what the script should print."""

    failure: Bug
    expected: str
    printed_with_bug: str
    is_strict: bool = False  # only the expected output is good, and not every pass

    def new_output(self, outcome: Outcome) -> str:
        """The lines that this run printed and the bad run did not."""
        old = set(self.printed_with_bug.splitlines())
        return "\n".join(line for line in outcome.stdout.splitlines() if line not in old).strip()

    def is_right_in(self, outcome: Outcome) -> bool:
        """Whether the failure is gone, and the script printed either the expected value or nothing to compare."""
        if self.failure.verdict(outcome) != "good":
            return False
        return not self.new_output(outcome) or printing.has_value(outcome.stdout, self.expected)

    def verdict(self, outcome: Outcome) -> Verdict:
        verdict = self.failure.verdict(outcome)
        return "unknown" if verdict == "good" and self.is_strict and not self.is_right_in(outcome) else verdict


# With these kinds of bug, a build can be free of the bug and still not do what the report asks for.
JudgedByOutput = WrongOutputBug | FailureInPlaceOfOutput


def _without_numbers(text: str) -> str:
    return re.sub(r"0x[0-9a-f]+|[\d\s`]+", "", text)
