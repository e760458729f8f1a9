"""Whether a run shows what a report describes, and how that bug is then followed across builds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from firstbad.judging import messages, printing
from firstbad.judging.bugs import Bug, Expected, Failure, good_if_passed
from firstbad.judging.noise import plain
from firstbad.judging.tracebacks import without_source
from firstbad.model.checks import patterns_of
from firstbad.model.options import Settings, Symptom
from firstbad.model.outcome import SCRIPT, Outcome, Printed, Signature
from firstbad.model.records import Verdict

_WARNING_START = 60  # characters that identify one; the rest often names versions and remedies
_SLIPS = ("NameError", "SyntaxError", "IndentationError", "ImportError", "ModuleNotFoundError")


@dataclass(frozen=True)
class Described:
    """The bug as a report tells it, before any run has shown it."""

    symptoms: Sequence[Symptom]
    expect: str | None = None

    @classmethod
    def of(cls, settings: Settings) -> "Described":
        """An `expect` overrules the symptoms that it does not describe."""
        patterns = patterns_of(settings.expect) if settings.expect else [""]
        kept = [each for each in settings.symptoms if any(re.search(pattern, each.seen) for pattern in patterns)]
        return cls(kept, settings.expect)

    def verdict(self, outcome: Outcome) -> Verdict:
        if self.as_seen_in(outcome):
            return "bad"
        wishes = [each.expected for each in self.symptoms if each.expected and each.kind == "output"]
        is_as_wished = any(printing.is_quoted(wish, each.text) for wish in wishes for each in outcome.printed)
        return "good" if outcome.status == "pass" and (is_as_wished or not wishes) else "unknown"

    def as_seen_in(self, outcome: Outcome) -> Bug | None:
        """The bug to follow, if `outcome` shows it."""
        if failure := self._failure_in(outcome):
            expected = next((each.expected for each in self.symptoms if each.expected), "")
            return FailureInPlaceOfOutput(failure, expected, outcome.stdout) if expected else failure
        outputs = [each for each in self.symptoms if each.kind == "output"]
        traces = {trace.printed: trace for symptom in outputs for trace in _traces(symptom, outcome)}
        return Followed(list(traces.values())) if traces else None

    def _failure_in(self, outcome: Outcome) -> Bug | None:
        stated: list[Bug] = [Expected(self.expect)] if self.expect else []
        failure = outcome.signature
        if failure and any(_is_failure_of(symptom, outcome, failure) for symptom in self.symptoms):
            return Either([Failure(failure), *stated])
        warnings = (Warned(each.seen) for each in self.symptoms if each.kind == "warning")
        return next((bug for bug in (*stated, *warnings) if bug.verdict(outcome) == "bad"), None)


@dataclass(frozen=True)
class Either:
    bugs: Sequence[Bug]

    def verdict(self, outcome: Outcome) -> Verdict:
        verdicts = [bug.verdict(outcome) for bug in self.bugs]
        return "bad" if "bad" in verdicts else verdicts[0]


@dataclass(frozen=True)
class Warned:
    warning: str  # as "Category: message"

    def verdict(self, outcome: Outcome) -> Verdict:
        category, _, message = self.warning.partition(":")
        start = _without_numbers(message)[:_WARNING_START]
        log = without_source(plain(outcome.log))
        logged = (_without_numbers(each[:1000]) for each in log.split(f"{category.rpartition('.')[2]}:")[1:])
        if any(each.startswith(start) for each in logged):
            return "bad"
        return good_if_passed(outcome)


@dataclass(frozen=True)
class Trace:
    """A statement, with what it printed on a build that has the bug."""

    printed: Printed
    symptom: Symptom

    def value_in(self, outcome: Outcome) -> str | None:
        return next((each.text for each in outcome.printed if each[:2] == self.printed[:2]), None)

    def has_changed_in(self, outcome: Outcome) -> bool:
        value = self.value_in(outcome)
        if value is None:
            return self._is_refused_in(outcome)
        return self._form(value) != self._form(self.printed.text)

    def is_right_in(self, outcome: Outcome) -> bool:
        value, expected = self.value_in(outcome), self.symptom.expected
        if value is None:
            return self._is_refused_in(outcome)
        return self.has_changed_in(outcome) and printing.is_quoted(expected, value, self._form)

    @property
    def _form(self) -> printing.Form:
        return _form_for(self.printed.text, self.symptom)

    def _is_refused_in(self, outcome: Outcome) -> bool:
        """Whether the statement raised, as the report says that it should."""
        if not self.symptom.should_raise or not outcome.signature or outcome.setup_fault:
            return False
        return any(frame.file == SCRIPT and frame.line == self.printed.line for frame in outcome.signature.frames)


@dataclass(frozen=True)
class Followed:
    """A wrong output. What the script does after these statements has no bearing."""

    traces: Sequence[Trace]
    is_strict: bool = False  # only the expected output is good, and not every other

    @property
    def has_wish(self) -> bool:
        return any(each.symptom.expected or each.symptom.should_raise for each in self.traces)

    @property
    def is_quoted(self) -> bool:
        """Whether the report gives the output that it saw, and not only the one that it wanted."""
        return any(each.symptom.seen for each in self.traces)

    def is_right_in(self, outcome: Outcome) -> bool:
        return any(each.is_right_in(outcome) for each in self.traces)

    def verdict(self, outcome: Outcome) -> Verdict:
        if any(each.has_changed_in(outcome) for each in self.traces):
            return "good" if self.is_right_in(outcome) or not self.is_strict else "unknown"
        return "bad" if all(each.value_in(outcome) is not None for each in self.traces) else "unknown"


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


# With these bugs, a build can be without the bug and still not do what the report asks for.
JudgedByOutput = Followed | FailureInPlaceOfOutput


def _form_for(wrong: str, symptom: Symptom) -> printing.Form:
    return printing.with_every_space if symptom.spaces_count else printing.form_that_tells(wrong, symptom.expected)


def _traces(symptom: Symptom, outcome: Outcome) -> list[Trace]:
    candidates = [each for each in outcome.printed if symptom.statement in ("", each.statement) and each.text.strip()]
    form = _form_for(symptom.seen, symptom)
    if not symptom.seen:
        is_wanting = candidates and symptom.expected and not printing.is_quoted(symptom.expected, candidates[-1].text)
        found = candidates[-1:] if is_wanting else []
    elif whole := [each for each in candidates if printing.is_quoted(symptom.seen, each.text, form)]:
        found = whole[-1:]
    elif form is printing.as_value and printing.has_lines(outcome.stdout, symptom.seen):
        # The quote spans several statements, or is a part of what one of them printed.
        within = [each for each in candidates if printing.has_lines(symptom.seen, each.text)]
        found = within or [each for each in candidates if printing.has_lines(each.text, symptom.seen)]
    else:
        found = []
    return [Trace(each, symptom) for each in found if not _names_a_version(each.text, outcome)]


def _names_a_version(text: str, outcome: Outcome) -> bool:
    """Such output changes with every release."""
    return any(word.count(".") > 1 and word in outcome.versions.values() for word in re.findall(r"\d[\w.]*\w", text))


def _is_failure_of(symptom: Symptom, outcome: Outcome, failure: Signature) -> bool:
    if symptom.kind != "error":
        return (symptom.kind, outcome.status) in (("hang", "timeout"), ("crash", "crash"))
    if outcome.status != "fail" or outcome.is_blocked:
        return False
    if symptom.from_script and not _is_check_of_script(failure):
        return False
    name, _, message = (part.strip() for part in symptom.seen.partition(":"))
    name = name.rpartition(".")[2]
    if not message:  # so little is known that whatever looks like set-up must be taken for that
        is_slip = failure.type in _SLIPS and name != failure.type
        return name in ("", failure.type) and not outcome.setup_fault and not is_slip
    return any(link.type == name and _says(message, link) for link in (failure, *failure.related))


def _is_check_of_script(failure: Signature) -> bool:
    """Whether the script raised it, by itself or through a helper such as `assert_allclose` or `assertEqual`."""
    below_script = list(takewhile(lambda frame: frame.file != SCRIPT, reversed(failure.frames)))
    return not below_script or any("assert" in frame.function.lower() for frame in below_script)


def _says(quote: str, failure: Signature) -> bool:
    """The reporter's data, platform or Python may have worded it a little differently."""
    if failure.type in ("KeyError", "AttributeError", "NameError", "ImportError", "ModuleNotFoundError"):
        names, ours = messages.quoted_names(quote), messages.quoted_names(failure.message)
        if names and ours and names[-1] != ours[-1]:
            return False
    return messages.is_rewording(quote, failure.message) and not messages.is_about_other_names(quote, failure.message)


def _without_numbers(text: str) -> str:
    return re.sub(r"[\d\s`]+", "", text)
