"""The ways to define a bug. Each gives an outcome its verdict; a different failure is "unknown"."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from firstbad.judging import places
from firstbad.judging.noise import strip_decoration
from firstbad.judging.same_bug import same_bug
from firstbad.judging.tracebacks import without_source
from firstbad.model.checks import expect_patterns
from firstbad.model.outcome import Outcome, Signature
from firstbad.model.records import Verdict


class Bug(Protocol):
    def verdict(self, outcome: Outcome) -> Verdict: ...


def good_if_passed(outcome: Outcome) -> Verdict:
    return "good" if outcome.status == "pass" else "unknown"


@dataclass(frozen=True)
class AnyFailure:
    def verdict(self, outcome: Outcome) -> Verdict:
        return "bad" if outcome.failed else good_if_passed(outcome)


@dataclass(frozen=True)
class FailureBug:
    """A bug that is one particular failure, known by its signature."""

    signature: Signature

    def verdict(self, outcome: Outcome) -> Verdict:
        """Return "bad" if the run failed in this way, even if only in a thread, a task or a child process."""
        seen = [outcome.signature] if outcome.signature else outcome.background_errors
        if any(same_bug(self.signature, each) for each in seen):
            return "bad"
        # A thread that died of another error near the bug's location may not have reached the bug.
        is_cut_off = any(
            places.raised_nearby(self.signature, each) for each in outcome.background_errors if each.frames
        )
        return "unknown" if is_cut_off else good_if_passed(outcome)


@dataclass(frozen=True)
class PatternBug:
    """A bug that is known by a pattern, as given with --expect, in the error or the output."""

    pattern: str
    or_any_failure: bool = False

    def verdict(self, outcome: Outcome) -> Verdict:
        if not outcome.ran:
            return "unknown"
        if outcome.matched == self.pattern or (self.or_any_failure and outcome.failed):
            return "bad"
        texts = [str(outcome.signature or ""), without_source(strip_decoration(outcome.log))]
        if any(re.search(pattern, text, re.M) for pattern in expect_patterns(self.pattern) for text in texts):
            return "bad"
        return good_if_passed(outcome)


@dataclass(frozen=True)
class BehaviourBug:
    """A bug that raises nothing. A passing run is bad or good according to which of two known runs it resembles."""

    like_bad: Callable[[Outcome], bool]
    like_good: Callable[[Outcome], bool]

    def verdict(self, outcome: Outcome) -> Verdict:
        if outcome.status != "pass":
            return "unknown"
        if self.like_bad(outcome):
            return "bad"
        return "good" if self.like_good(outcome) else "unknown"


@dataclass(frozen=True)
class BugBeyondBaseline:
    """Wraps `bug` for a script that already fails on the baseline. Failing in that same way counts as good."""

    bug: Bug
    baseline: Signature

    def verdict(self, outcome: Outcome) -> Verdict:
        if outcome.signature and same_bug(self.baseline, outcome.signature):
            return "good"
        return self.bug.verdict(outcome)
