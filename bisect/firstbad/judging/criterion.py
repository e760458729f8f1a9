"""What the bug is, and so each run's verdict. Every command asks this, and none judges for itself."""

from dataclasses import dataclass, field, replace
from typing import Literal

from firstbad.judging.bugs import AnyFailure, Bug, Expected, Failure
from firstbad.judging.caught import caught_errors, other_caught_error
from firstbad.judging.symptoms import Described, Followed, JudgedByOutput
from firstbad.model.options import Settings
from firstbad.model.outcome import Outcome
from firstbad.model.records import Difference, Rewrite, Verdict
from firstbad.model.run import Run
from firstbad.model.script import Script

Rule = Literal[
    "open",  # no bug is chosen, so every failure counts that is not certainly one of set-up
    "stated",  # by --expect or --any-failure
    "described",  # by a report
    "bad failure",
    "bad output",
    "newest failure",
    "hidden failure",  # the newest build's, before its repair
    "fixed failure",
    "failure before removal",  # the newest build only lacks a name that the script uses
    "seen failure",
    "changed output",
    "changed value",
    "shifted metric",
    "departure",  # from what the script did in a saved or past environment
]


@dataclass(frozen=True)
class Contrast:
    """How the output of a bad build differs from that of another which passes."""

    difference: Difference
    is_right: bool  # the other's output is known to be the right one, and not merely different


@dataclass(frozen=True, eq=False)
class BugCriterion:
    bug: Bug | None = None
    rule: Rule = "open"  # by which the bug was chosen
    shown_by: Run | None = None
    contrast: Contrast | None = None
    distrusted: tuple[Rewrite, ...] = ()  # were seen to decide the verdict by themselves
    seen_in: Run | None = None  # for a stated bug, which has no `shown_by`: a run that is known to show it
    _verdicts: dict[Run, Verdict] = field(default_factory=dict, init=False, repr=False)  # a log takes long to search

    @classmethod
    def stated(cls, settings: Settings) -> "BugCriterion":
        """The criterion that the settings alone put. It is open if they name no bug."""
        if settings.is_from_report:
            return cls(Described.of(settings), "described")
        if settings.expect:
            return cls(Expected(settings.expect, settings.any_failure), "stated")
        return cls(AnyFailure(), "stated") if settings.any_failure else cls()

    @classmethod
    def expecting(cls, expect: str | None) -> "BugCriterion":
        """For a comparison, in which --any-failure has no part."""
        return cls(Expected(expect), "stated") if expect else cls()

    @classmethod
    def of_suite(cls, expect: str | None) -> "BugCriterion":
        """In a suite every failure counts, and so does output that a repro expects of its bug."""
        return cls(Expected(expect, or_any_failure=True), "stated") if expect else cls(AnyFailure(), "stated")

    @classmethod
    def of_failure(cls, run: Run, rule: Rule) -> "BugCriterion":
        assert run.outcome.signature
        return cls(Failure(run.outcome.signature), rule, run)

    @property
    def is_open(self) -> bool:
        return self.bug is None

    def verdict(self, run: Run) -> Verdict:
        if run not in self._verdicts:
            is_trusted = not any(each in self.distrusted for each in run.spec.script.ported_by)
            verdict = self.verdict_of(run.outcome) if is_trusted else "unknown"
            self._verdicts[run] = "unknown" if verdict == "good" and self.other_error_in(run) else verdict
        return self._verdicts[run]

    def is_right(self, run: Run) -> bool:
        """Whether the run is good, and not only because its output changed to some other one."""
        if self.verdict(run) != "good" or (self.contrast and not self.contrast.is_right):
            return False
        return not isinstance(self.bug, JudgedByOutput) or self.bug.is_right_in(run.outcome)

    def other_error_in(self, run: Run) -> str | None:
        """An error that the script caught and printed in place of the bug. Such a pass is another failure."""
        bad = self.shown_by or self.seen_in
        if not self.bug or isinstance(self.bug, AnyFailure) or (bad and bad.outcome.traceback):
            return None
        if isinstance(self.bug, Followed) and self.bug.is_right_in(run.outcome):
            return None
        with_bug = caught_errors(bad.outcome, bad.spec.script) if bad else []
        return other_caught_error(caught_errors(run.outcome, run.spec.script), with_bug)

    def after_seeing(self, run: Run) -> "BugCriterion":
        """This criterion, with a run that shows its bug."""
        return self if self.shown_by or not run.spec.script.has_except else replace(self, seen_in=run)

    def showing(self, script: Script) -> list[Run]:
        """The runs of `script`, in any port, that are so far known to fail with the bug."""
        judged = [] if self.is_open else [run for run, verdict in list(self._verdicts.items()) if verdict == "bad"]
        runs = dict.fromkeys(filter(None, [self.shown_by, *judged]))
        return [each for each in runs if each.outcome.failed and each.spec.script.unported == script.unported]

    def verdict_of(self, outcome: Outcome) -> Verdict:
        if self.bug:
            return self.bug.verdict(outcome)
        return "unknown" if outcome.is_blocked else AnyFailure().verdict(outcome)
