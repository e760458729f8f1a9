"""What counts as the bug, and so what verdict an outcome gets. Another failure is never good or bad."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from firstbad.judging import places
from firstbad.judging.noise import plain
from firstbad.judging.same_bug import same_bug
from firstbad.judging.tracebacks import without_source
from firstbad.model.checks import patterns_of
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
class Failure:
    signature: Signature

    def verdict(self, outcome: Outcome) -> Verdict:
        """An error that has only moved into a thread, a task or a child process is still there."""
        seen = [outcome.signature] if outcome.signature else outcome.strays
        if any(same_bug(self.signature, each) for each in seen):
            return "bad"
        # A thread that died otherwise in the very code of the bug may not have got as far.
        is_cut_off = any(places.near(self.signature, each) for each in outcome.strays if each.frames)
        return "unknown" if is_cut_off else good_if_passed(outcome)


@dataclass(frozen=True)
class Expected:
    pattern: str
    or_any_failure: bool = False

    def verdict(self, outcome: Outcome) -> Verdict:
        if not outcome.ran:
            return "unknown"
        if outcome.matched == self.pattern or (self.or_any_failure and outcome.failed):
            return "bad"
        texts = [str(outcome.signature or ""), without_source(plain(outcome.log))]
        if any(re.search(pattern, text, re.M) for pattern in patterns_of(self.pattern) for text in texts):
            return "bad"
        return good_if_passed(outcome)


@dataclass(frozen=True)
class Behaviour:
    """A bug that raises nothing: a pass is bad or good by which of two passes it resembles."""

    like_bad: Callable[[Outcome], bool]
    like_good: Callable[[Outcome], bool]

    def verdict(self, outcome: Outcome) -> Verdict:
        if outcome.status != "pass":
            return "unknown"
        if self.like_bad(outcome):
            return "bad"
        return "good" if self.like_good(outcome) else "unknown"


@dataclass(frozen=True)
class Departure:
    """`bug`, for a script whose baseline is itself a failure: failing as it always did is good."""

    bug: Bug
    baseline: Signature

    def verdict(self, outcome: Outcome) -> Verdict:
        if outcome.signature and same_bug(self.baseline, outcome.signature):
            return "good"
        return self.bug.verdict(outcome)
