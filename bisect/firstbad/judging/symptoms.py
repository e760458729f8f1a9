"""Decides whether a run shows what a bug report describes, and then recognises that bug on other builds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from firstbad.judging import messages, printing
from firstbad.judging.bugs import Bug, FailureBug, PatternBug, good_if_passed
from firstbad.judging.noise import strip_decoration
from firstbad.judging.tracebacks import without_source
from firstbad.model.checks import expect_patterns
from firstbad.model.options import Settings, Symptom
from firstbad.model.outcome import SCRIPT, Outcome, Signature, StatementOutput
from firstbad.model.records import Verdict

_WARNING_START = 60  # how many characters identify a warning; the rest often names versions and remedies
_SCRIPT_MISTAKES = ("NameError", "SyntaxError", "IndentationError", "ImportError", "ModuleNotFoundError")


@dataclass(frozen=True)
class ReportedBug:
    """A bug as its report describes it, before any run has shown it."""

    symptoms: Sequence[Symptom]
    expect: str | None = None

    @classmethod
    def from_settings(cls, settings: Settings) -> "ReportedBug":
        """Return the bug that the settings' symptoms describe.

        With `expect`, only the symptoms that match it are kept.
        """
        patterns = expect_patterns(settings.expect) if settings.expect else [""]
        kept = [each for each in settings.symptoms if any(re.search(pattern, each.seen) for pattern in patterns)]
        return cls(kept, settings.expect)

    def verdict(self, outcome: Outcome) -> Verdict:
        if self.find_in(outcome):
            return "bad"
        expected_outputs = [each.expected for each in self.symptoms if each.expected and each.kind == "output"]
        is_as_expected = any(
            printing.matches_quote(expected, each.text) for expected in expected_outputs for each in outcome.printed
        )
        return "good" if outcome.status == "pass" and (is_as_expected or not expected_outputs) else "unknown"

    def find_in(self, outcome: Outcome) -> Bug | None:
        """If `outcome` shows the reported bug, return a precise definition of it to test other builds with."""
        if failure := self._failure_in(outcome):
            expected = next((each.expected for each in self.symptoms if each.expected), "")
            return FailureInPlaceOfOutput(failure, expected, outcome.stdout) if expected else failure
        outputs = [each for each in self.symptoms if each.kind == "output"]
        traces = {trace.printed: trace for symptom in outputs for trace in _statements_showing(symptom, outcome)}
        return WrongOutputBug(list(traces.values())) if traces else None

    def _failure_in(self, outcome: Outcome) -> Bug | None:
        """Return the reported error, hang, crash or warning that `outcome` shows, if any."""
        stated: list[Bug] = [PatternBug(self.expect)] if self.expect else []
        failure = outcome.signature
        if failure and any(_failure_matches(symptom, outcome, failure) for symptom in self.symptoms):
            return AnyOfBugs([FailureBug(failure), *stated])
        warnings = (ReportedWarning(each.seen) for each in self.symptoms if each.kind == "warning")
        return next((bug for bug in (*stated, *warnings) if bug.verdict(outcome) == "bad"), None)


@dataclass(frozen=True)
class AnyOfBugs:
    """A bug that is present if any of several is. Otherwise the first one gives the verdict."""

    bugs: Sequence[Bug]

    def verdict(self, outcome: Outcome) -> Verdict:
        verdicts = [bug.verdict(outcome) for bug in self.bugs]
        return "bad" if "bad" in verdicts else verdicts[0]


@dataclass(frozen=True)
class ReportedWarning:
    warning: str  # as "Category: message"

    def verdict(self, outcome: Outcome) -> Verdict:
        category, _, message = self.warning.partition(":")
        start = _without_numbers(message)[:_WARNING_START]
        log = without_source(strip_decoration(outcome.log))
        logged = (_without_numbers(each[:1000]) for each in log.split(f"{category.rpartition('.')[2]}:")[1:])
        if any(each.startswith(start) for each in logged):
            return "bad"
        return good_if_passed(outcome)


@dataclass(frozen=True)
class WrongStatement:
    """A statement of the script, with the wrong output that it printed on a build that has the bug."""

    printed: StatementOutput
    symptom: Symptom

    def output_in(self, outcome: Outcome) -> str | None:
        """Return what this statement printed in another run, or None if it printed nothing."""
        return next((each.text for each in outcome.printed if each[:2] == self.printed[:2]), None)

    def has_changed_in(self, outcome: Outcome) -> bool:
        """Whether the statement printed something else in this run, or raised as the report says that it should."""
        value = self.output_in(outcome)
        if value is None:
            return self._raises_as_expected_in(outcome)
        return self._normalise(value) != self._normalise(self.printed.text)

    def is_right_in(self, outcome: Outcome) -> bool:
        """Whether the statement did in this run what the report expects."""
        value, expected = self.output_in(outcome), self.symptom.expected
        if value is None:
            return self._raises_as_expected_in(outcome)
        return self.has_changed_in(outcome) and printing.matches_quote(expected, value, self._normalise)

    @property
    def _normalise(self) -> printing.Normaliser:
        return _normaliser_for(self.printed.text, self.symptom)

    def _raises_as_expected_in(self, outcome: Outcome) -> bool:
        """Whether the statement raised, as the report says that it should."""
        if not self.symptom.should_raise or not outcome.signature or outcome.setup_fault:
            return False
        return any(frame.file == SCRIPT and frame.line == self.printed.line for frame in outcome.signature.frames)


@dataclass(frozen=True)
class WrongOutputBug:
    """A bug in which some statements print the wrong output. What the script does after them is ignored."""

    statements: Sequence[WrongStatement]
    is_strict: bool = False  # only the expected output is good, and not every other

    @property
    def has_expected_output(self) -> bool:
        """Whether the report says what should happen instead."""
        return any(each.symptom.expected or each.symptom.should_raise for each in self.statements)

    @property
    def is_quoted(self) -> bool:
        """Whether the report gives the output that it saw, and not only the one that it wanted."""
        return any(each.symptom.seen for each in self.statements)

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


def _normaliser_for(wrong: str, symptom: Symptom) -> printing.Normaliser:
    if symptom.spaces_count:
        return printing.normalise_keeping_spaces
    return printing.choose_normaliser(wrong, symptom.expected)


def _statements_showing(symptom: Symptom, outcome: Outcome) -> list[WrongStatement]:
    """Return the statements of a run that printed the wrong output that `symptom` describes."""
    candidates = [each for each in outcome.printed if symptom.statement in ("", each.statement) and each.text.strip()]
    normalise = _normaliser_for(symptom.seen, symptom)
    if not symptom.seen:
        is_unexpected = (
            candidates and symptom.expected and not printing.matches_quote(symptom.expected, candidates[-1].text)
        )
        found = candidates[-1:] if is_unexpected else []
    elif exact := [each for each in candidates if printing.matches_quote(symptom.seen, each.text, normalise)]:
        found = exact[-1:]
    elif normalise is printing.normalise_value and printing.has_lines(outcome.stdout, symptom.seen):
        # The quote spans several statements, or is a part of what one of them printed.
        within = [each for each in candidates if printing.has_lines(symptom.seen, each.text)]
        found = within or [each for each in candidates if printing.has_lines(each.text, symptom.seen)]
    else:
        found = []
    return [WrongStatement(each, symptom) for each in found if not _names_a_version(each.text, outcome)]


def _names_a_version(text: str, outcome: Outcome) -> bool:
    """Whether the text holds the version of an installed package. Such output changes with every release."""
    return any(word.count(".") > 1 and word in outcome.versions.values() for word in re.findall(r"\d[\w.]*\w", text))


def _failure_matches(symptom: Symptom, outcome: Outcome, failure: Signature) -> bool:
    """Whether a run's failure is the error, hang or crash that `symptom` describes."""
    if symptom.kind != "error":
        return (symptom.kind, outcome.status) in (("hang", "timeout"), ("crash", "crash"))
    if outcome.status != "fail" or outcome.is_blocked_by_setup:
        return False
    if symptom.from_script and not _is_scripts_own_check(failure):
        return False
    name, _, message = (part.strip() for part in symptom.seen.partition(":"))
    name = name.rpartition(".")[2]
    if not message:  # with no message to match, anything that looks like a set-up fault is taken as one
        is_mistake = failure.type in _SCRIPT_MISTAKES and name != failure.type
        return name in ("", failure.type) and not outcome.setup_fault and not is_mistake
    return any(link.type == name and _quote_matches(message, link) for link in (failure, *failure.related))


def _is_scripts_own_check(failure: Signature) -> bool:
    """Whether the script raised the failure, directly or through a helper such as `assert_allclose`."""
    below_script = list(takewhile(lambda frame: frame.file != SCRIPT, reversed(failure.frames)))
    return not below_script or any("assert" in frame.function.lower() for frame in below_script)


def _quote_matches(quote: str, failure: Signature) -> bool:
    """Whether a quoted error message matches a failure.

    The reporter's data, platform or Python may change its wording.
    """
    if failure.type in ("KeyError", "AttributeError", "NameError", "ImportError", "ModuleNotFoundError"):
        names, ours = messages.quoted_names(quote), messages.quoted_names(failure.message)
        if names and ours and names[-1] != ours[-1]:
            return False
    return messages.is_rewording(quote, failure.message) and not messages.is_about_other_names(quote, failure.message)


def _without_numbers(text: str) -> str:
    return re.sub(r"[\d\s`]+", "", text)
