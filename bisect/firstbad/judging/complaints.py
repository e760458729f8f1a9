"""Asks of each thing that a run did whether its bug report complains of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from firstbad.judging import agreement, messages, quoted_errors, quoted_outputs
from firstbad.judging.bugs import Bug, FailureBug, PatternBug
from firstbad.judging.symptoms import (
    AnyOfBugs,
    CrashBug,
    FailureInPlaceOfOutput,
    LoggedLineBug,
    MissingErrorBug,
    MissingWarningBug,
    WrongOutputBug,
)
from firstbad.model.checks import expect_patterns
from firstbad.model.options import Settings, Symptom
from firstbad.model.outcome import Outcome
from firstbad.model.records import Verdict

_WARNING = re.compile(r"\b[A-Z]\w{0,60}Warning: [^\n`]{3,300}")
_FEWEST_TITLE_WORDS = 2


class Match(NamedTuple):
    """Something that a run did, and that the report complains of."""

    bug: Bug  # recognises it on other builds
    quote: str  # the passage of the report, or "" if the script's own check failed
    is_certain: bool = True  # False if the run did only a part of what the report shows, or the report shows nothing
    is_an_absence: bool = False  # the run only failed to do what the report asks for
    size: int = 1  # how many of the script's outputs it covers

    @property
    def is_firm(self) -> bool:
        """Whether the report shows what the run did, or the script's own check failed."""
        return not self.is_an_absence and (self.is_certain or bool(self.quote))


@dataclass(frozen=True)
class ReportedBug:
    """A bug as its report describes it, before any run has shown it."""

    symptoms: Sequence[Symptom]
    expect: str | None = None

    @classmethod
    def from_settings(cls, settings: Settings) -> "ReportedBug":
        """Return the bug that the settings' symptoms describe.

        An `expect` keeps only the symptoms that match it, unless it merely restates the report's error.
        """
        symptoms, expect = settings.symptoms, settings.expect
        restated = (quoted_errors.pattern_for(each.seen) for each in symptoms if each.kind == "error")
        if expect and expect not in restated:
            symptoms = [each for each in symptoms if any(re.search(one, each.seen) for one in expect_patterns(expect))]
        return cls([part for each in symptoms for part in _as_passages(each)], expect)

    def verdict(self, outcome: Outcome) -> Verdict:
        if self.matches(outcome):
            return "bad"
        is_plain_pass = outcome.status == "pass" and not self._outputs.expects_an_output
        return "good" if is_plain_pass or self.is_met_in(outcome) else "unknown"

    def is_met_in(self, outcome: Outcome) -> bool:
        """Whether a run raises, warns or prints as the report expects."""
        if self._missing and self._missing.bug.verdict(outcome) == "good":
            return True
        return outcome.status == "pass" and self._outputs.is_expected_in(outcome)

    def matches(self, outcome: Outcome) -> list[Match]:
        """Return what the run did that the report complains of. There are two if later builds must decide."""
        if match := self._failure(outcome) or self._logged_error(outcome):
            expected = self._outputs.expected_in_place_of_an_error()
            return (
                [match._replace(bug=FailureInPlaceOfOutput(match.bug, expected, outcome.stdout))]
                if expected
                else [match]
            )
        if self._named("error", with_message=True) and not self._outputs.may_be_the_bug_beside_an_error:
            return []  # in a report of an error, other outputs only show the steps that led to it
        found = [self._disagreement(outcome), self._logged_line(outcome) or self._wrong_output(outcome)]
        return list(filter(None, found)) or list(
            filter(None, [self._unnamed_failure(outcome) or self._absence(outcome)])
        )

    def guess(self, outcome: Outcome, again: Outcome) -> Match | None:
        """For a report that shows no symptom, follow every output that two runs of one build agree on."""
        statements = self._outputs.steady(outcome, again)
        return Match(WrongOutputBug(statements, is_a_guess=True), "", is_certain=False) if statements else None

    @property
    def shows_a_symptom(self) -> bool:
        """Whether the report says how its bug shows, so that a run which does not do that lacks the bug."""
        failures = (each for each in self.symptoms if each.kind in ("error", "hang", "crash") and each.role == "wrong")
        return bool(self.expect) or any(failures) or self._outputs.has_an_output

    @property
    def quotes_a_symptom(self) -> bool:
        return any(each.seen for each in self._named("error")) or self._outputs.has_an_output

    @property
    def is_only_a_failure(self) -> bool:
        """Whether the report names an error or a crash, and calls no output wrong."""
        named = [each for each in self._named("error") if each.seen and not each.seen.startswith("AssertionError")]
        return bool(named or self._named("crash")) and not self._outputs.may_be_the_bug_beside_an_error

    @property
    def may_want_its_error(self) -> bool:
        """Whether no words say if the report's error is what the reporter got, or what they wanted."""
        return any(each.role == "shown" for each in self._named("error", with_message=True))

    @property
    def has_rivals(self) -> bool:
        """Whether the report shows an error and also another result that may be the bug, the error being a control."""
        errors = {quoted_errors.shown_error(each.seen)[:40] for each in self._complaints if each.kind == "output"}
        return len(errors - {""}) > 1 or (any(errors) and self._outputs.may_be_the_bug_beside_an_error)

    def _named(self, kind: str, with_message: bool = False) -> list[Symptom]:
        of_kind = (each for each in self.symptoms if each.kind == kind and each.role != "right")
        return [each for each in of_kind if ": " in each.seen or not with_message]

    @cached_property
    def _outputs(self) -> quoted_outputs.QuotedOutputs:
        return quoted_outputs.QuotedOutputs(self.symptoms)

    @cached_property
    def _complaints(self) -> list[Symptom]:
        return [each for each in self.symptoms if each.role in ("wrong", "shown") and each.seen][::-1]

    def _failure(self, outcome: Outcome) -> Match | None:
        """Match the error, hang or crash that ended the run."""
        failure = outcome.signature
        if not failure or outcome.is_blocked_by_setup:
            return None
        bug: Bug = AnyOfBugs([FailureBug(failure), *([PatternBug(self.expect)] if self.expect else [])])
        if outcome.status != "fail":
            named = self._named("hang" if outcome.status == "timeout" else "crash")
            bug = CrashBug(failure, bug) if failure.type == "Signal" else bug
            return Match(bug, named[0].seen) if named else None
        if quote := quoted_errors.find_message(failure, self._complaints):
            return Match(bug, quote)
        if quoted_errors.find_message(failure, [each for each in self.symptoms if each.role in ("right", "expected")]):
            return None
        errors = [each for each in self._named("error") if each.seen]
        if quoted_errors.is_scripts_own_check(failure):
            is_another = any(not each.seen.startswith(failure.type) for each in self._named("error", with_message=True))
            is_meant = any(each.role == "right" and each.kind == "error" for each in self.symptoms)
            return None if is_another or is_meant else Match(bug, "")
        if self._named("error", with_message=True) or outcome.setup_fault:
            return None
        named = [each for each in errors if each.seen.rpartition(".")[2] == failure.type and not each.from_script]
        return Match(bug, quoted_errors.find_name(failure, self._complaints)) if named else None

    def _logged_error(self, outcome: Outcome) -> Match | None:
        """Match an error that the run only logged, as Ray does with those of its workers."""
        if self.expect and PatternBug(self.expect).verdict(outcome) == "bad":
            return Match(PatternBug(self.expect), next((each.seen for each in self._named("error")), ""))
        for error in outcome.background_errors:
            if quote := quoted_errors.find_message(error, self._complaints):
                return Match(FailureBug(error), quote)
        return None

    def _unnamed_failure(self, outcome: Outcome) -> Match | None:
        """Match an error that the report does not quote, if it says that something fails and shows nothing else."""
        failure, errors = outcome.signature, self._named("error")
        if outcome.status != "fail" or not failure or outcome.setup_fault or quoted_errors.is_a_slip(failure):
            return None
        if (
            quoted_errors.is_scripts_own_check(failure)
            or not errors
            or any(each.seen for each in errors)
            or self._outputs.has_a_wrong_output
        ):
            return None
        if quoted_errors.arose_on_import(failure) and not any("import" in each.seen.lower() for each in self.symptoms):
            return None
        if quoted_errors.find_message(failure, self.symptoms):  # so it is a control, or expected
            return None
        return Match(FailureBug(failure), "", is_certain=False)

    def _logged_line(self, outcome: Outcome) -> Match | None:
        """Match a line of the log, if it is a warning and the report speaks of one, or if the title repeats it."""
        title = messages.distinctive_words(" ".join(each.seen for each in self._named("title")))
        is_of_a_warning = bool(self._named("warning"))
        for line in quoted_errors.logged_lines(outcome):
            warning = _WARNING.search(line) if is_of_a_warning else None
            is_logged_as_one = is_of_a_warning and "WARNING" in line
            enough = 1 if is_logged_as_one else max(_FEWEST_TITLE_WORDS, len(title) / 3)
            if warning or len(messages.distinctive_words(line) & title) >= enough:
                bug = LoggedLineBug(warning[0] if warning else line)
                if quote := next((each.seen for each in self._complaints if bug.is_in(each.seen)), None):
                    return Match(bug, quote, is_certain=bool(warning))
        return None

    def _wrong_output(self, outcome: Outcome) -> Match | None:
        statements, is_whole = self._outputs.complained_of(outcome)
        if not statements:
            return None
        is_wrong = is_whole and self._outputs.wants_something_else(statements, outcome)
        bug = WrongOutputBug(statements, is_whole=is_whole, is_known_to_be_wrong=is_wrong)
        return Match(bug, statements[-1].quote, is_whole, size=len(statements))

    def _disagreement(self, outcome: Outcome) -> Match | None:
        # Words such as "same" turn up in passing in reports of errors.
        is_of_an_error = any(each.role == "wrong" for each in self._named("error"))
        said = [each for each in self._named("disagreement") if each.role == "wrong" or not is_of_an_error]
        bug = agreement.find_disagreement(outcome) if said else None
        return Match(bug, said[0].seen, said[0].role == "wrong" and len(bug.pairs) == 1, True) if bug else None

    def _absence(self, outcome: Outcome) -> Match | None:
        """Match a run that does not raise, warn or print as the report expects, if the report shows nothing else."""
        if self._missing and self._missing.bug.verdict(outcome) == "bad":
            return self._missing
        if statements := self._outputs.unexpected(outcome):
            return Match(WrongOutputBug(statements, is_quoted=False), statements[-1].quote, False, is_an_absence=True)
        return None

    @cached_property
    def _missing(self) -> Match | None:
        """The bug of a report that asks for a warning or an error which it does not get."""
        expected = [each.seen for each in self.symptoms if each.role == "expected"]
        if self._named("error", with_message=True):
            return None
        if warning := next(filter(None, map(_WARNING.search, expected)), None):
            return Match(MissingWarningBug(LoggedLineBug(warning[0])), warning[0], is_an_absence=True)
        quote = next(filter(None, map(quoted_errors.shown_error, expected)), "")
        if quote or any(each.should_raise for each in self.symptoms):
            return Match(MissingErrorBug(quote.partition(":")[0].rpartition(".")[2]), quote, is_an_absence=True)
        return None


def _as_passages(symptom: Symptom) -> Iterator[Symptom]:
    """Yield a symptom, and the output that it expects as a passage of its own."""
    yield symptom
    if symptom.expected:
        yield Symptom(kind="output", seen=symptom.expected, role="expected", statement=symptom.statement)
