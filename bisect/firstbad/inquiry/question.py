"""What the bug is, and so each trial's verdict. Every command asks this, and none judges for itself."""

from dataclasses import dataclass, field
from typing import Literal

from firstbad.judging.bugs import AnyFailure, Bug, Expected, Failure
from firstbad.judging.symptoms import Described
from firstbad.model.experiment import Trial
from firstbad.model.findings import Difference, Rewrite, Verdict
from firstbad.model.options import Settings
from firstbad.model.outcome import Outcome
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
class Question:
    bug: Bug | None = None
    rule: Rule = "open"  # by which the bug was chosen
    shown_by: Trial | None = None
    contrast: Contrast | None = None
    distrusted: tuple[Rewrite, ...] = ()  # were seen to decide the verdict by themselves
    _verdicts: dict[Trial, Verdict] = field(default_factory=dict, init=False, repr=False)  # a log takes long to search

    @classmethod
    def stated(cls, settings: Settings) -> "Question":
        """The question that the settings alone put. It is open if they name no bug."""
        if settings.is_from_report:
            return cls(Described.of(settings), "described")
        if settings.expect:
            return cls(Expected(settings.expect, settings.any_failure), "stated")
        return cls(AnyFailure(), "stated") if settings.any_failure else cls()

    @classmethod
    def expecting(cls, expect: str | None) -> "Question":
        """For a comparison, in which --any-failure has no part."""
        return cls(Expected(expect), "stated") if expect else cls()

    @classmethod
    def of_suite(cls, expect: str | None) -> "Question":
        """In a suite every failure counts, and so does output that a repro expects of its bug."""
        return cls(Expected(expect, or_any_failure=True), "stated") if expect else cls(AnyFailure(), "stated")

    @classmethod
    def of_failure(cls, trial: Trial, rule: Rule) -> "Question":
        assert trial.outcome.signature
        return cls(Failure(trial.outcome.signature), rule, trial)

    @property
    def is_open(self) -> bool:
        return self.bug is None

    def verdict(self, trial: Trial) -> Verdict:
        if trial not in self._verdicts:
            is_trusted = not any(each in self.distrusted for each in trial.experiment.script.ported_by)
            self._verdicts[trial] = self.verdict_of(trial.outcome) if is_trusted else "unknown"
        return self._verdicts[trial]

    def showing(self, script: Script) -> list[Trial]:
        """The trials of `script`, in any port, that are so far known to fail with the bug."""
        judged = [] if self.is_open else [trial for trial, verdict in list(self._verdicts.items()) if verdict == "bad"]
        trials = dict.fromkeys(filter(None, [self.shown_by, *judged]))
        return [each for each in trials if each.outcome.failed and each.experiment.script.unported == script.unported]

    def verdict_of(self, outcome: Outcome) -> Verdict:
        if self.bug:
            return self.bug.verdict(outcome)
        return "unknown" if outcome.is_blocked else AnyFailure().verdict(outcome)
