"""Holds what counts as the bug, and gives each run its verdict. Every command judges runs through this."""

import ast
import re
from dataclasses import dataclass, field, replace
from typing import Literal

from firstbad.judging import messages
from firstbad.judging.bugs import AnyFailure, Bug, FailureBug, PatternBug
from firstbad.judging.complaints import ReportedBug
from firstbad.judging.noise import strip_decoration
from firstbad.judging.symptoms import JudgedByOutput, WrongOutputBug
from firstbad.model.options import Settings
from firstbad.model.outcome import Outcome
from firstbad.model.python import parse_leniently
from firstbad.model.records import Difference, Rewrite, Verdict
from firstbad.model.run import Run
from firstbad.model.script import Script

_NAMES_AN_ERROR = re.compile(r"\b[A-Z]\w*(?:Error|Exception)\b")
_USES_STDERR = re.compile(r"stderr|traceback|\blog|warn")
_MOST_LINES = 200

ChosenBy = Literal[
    "open",  # no bug is chosen yet, so every failure counts, unless the set-up certainly caused it
    "stated",  # by --expect or --any-failure
    "described",  # by a bug report
    "bad failure",
    "bad output",
    "newest failure",
    "hidden failure",  # the newest build's failure before its repair
    "fixed failure",
    "failure before removal",  # the newest build only lacks a name that the script uses
    "seen failure",
    "changed output",
    "changed value",
    "shifted metric",
    "departure",  # a change from what the script did in a saved or past environment
]


@dataclass(frozen=True)
class OutputChange:
    """Records how the output of a bad build differs from that of a build that passes."""

    difference: Difference
    is_right: bool  # the other's output is known to be the right one, and not merely different


@dataclass(frozen=True, eq=False)
class BugCriterion:
    bug: Bug | None = None
    rule: ChosenBy = "open"  # how the bug was chosen
    shown_by: Run | None = None
    output_change: OutputChange | None = None
    distrusted: tuple[Rewrite, ...] = ()  # changes to the script that were seen to alter the verdict by themselves
    seen_in: Run | None = None  # for a stated bug, which has no `shown_by`: a run that is known to show it
    quote: str = ""  # for a described bug: the passage of the report that `shown_by` was matched with
    is_doubtful: bool = False  # for a described bug: the report may mean something else, if no build does better
    _verdicts: dict[Run, Verdict] = field(default_factory=dict, init=False, repr=False)  # a log takes long to search

    @classmethod
    def from_settings(cls, settings: Settings) -> "BugCriterion":
        """Return the criterion that the settings state. It has no bug yet if they name none."""
        if settings.is_from_report:
            return cls(ReportedBug.from_settings(settings), "described")
        if settings.expect:
            return cls(PatternBug(settings.expect, settings.any_failure), "stated")
        return cls(AnyFailure(), "stated") if settings.any_failure else cls()

    @classmethod
    def from_expect(cls, expect: str | None) -> "BugCriterion":
        """Return the criterion for a comparison, which uses --expect and ignores --any-failure."""
        return cls(PatternBug(expect), "stated") if expect else cls()

    @classmethod
    def for_suite(cls, expect: str | None) -> "BugCriterion":
        """Return the criterion for a suite, in which every failure is bad, and so is output that matches `expect`."""
        return cls(PatternBug(expect, or_any_failure=True), "stated") if expect else cls(AnyFailure(), "stated")

    @classmethod
    def from_failure(cls, run: Run, rule: ChosenBy) -> "BugCriterion":
        assert run.outcome.signature
        return cls(FailureBug(run.outcome.signature), rule, run)

    @property
    def is_bug_known(self) -> bool:
        """Whether it has been stated or decided which failure is the bug."""
        return self.bug is not None

    def verdict(self, run: Run) -> Verdict:
        if run not in self._verdicts:
            is_trusted = not any(each in self.distrusted for each in run.spec.script.port_rewrites)
            verdict = self.outcome_verdict(run.outcome) if is_trusted else "unknown"
            self._verdicts[run] = "unknown" if verdict == "good" and self.other_error_in(run) else verdict
        return self._verdicts[run]

    def is_right(self, run: Run) -> bool:
        """Whether the run is good, and not only because its output changed to some other one."""
        if self.verdict(run) != "good" or (self.output_change and not self.output_change.is_right):
            return False
        return not isinstance(self.bug, JudgedByOutput) or self.bug.is_right_in(run.outcome)

    def other_error_in(self, run: Run) -> str | None:
        """Return the error, if any, that the script caught and printed in place of the bug.

        Such a run exits with 0, but it is not good.
        """
        bad = self.shown_by or self.seen_in
        if not self.bug or isinstance(self.bug, AnyFailure) or (bad and bad.outcome.traceback):
            return None
        if isinstance(self.bug, WrongOutputBug) and self.bug.is_right_in(run.outcome):
            return None
        with_bug = _caught_errors(bad.outcome, bad.spec.script) if bad else []
        return _other_caught_error(_caught_errors(run.outcome, run.spec.script), with_bug)

    def with_example(self, run: Run) -> "BugCriterion":
        """Return this criterion with `run` as its example of the bug, if it needs one to compare caught errors with."""
        return self if self.shown_by or not run.spec.script.has_except else replace(self, seen_in=run)

    def known_bad_runs(self, script: Script) -> list[Run]:
        """Return the runs of `script`, ported or not, that are so far known to fail with the bug."""
        judged = [run for run, verdict in list(self._verdicts.items()) if verdict == "bad"] if self.is_bug_known else []
        runs = dict.fromkeys(filter(None, [self.shown_by, *judged]))
        return [each for each in runs if each.outcome.failed and each.spec.script.unported == script.unported]

    def outcome_verdict(self, outcome: Outcome) -> Verdict:
        if self.bug:
            return self.bug.verdict(outcome)
        return "unknown" if outcome.is_blocked_by_setup else AnyFailure().verdict(outcome)


def _caught_errors(outcome: Outcome, script: Script) -> list[str]:
    """Return the lines that the script's `except` clauses printed, and any other output lines that name an error."""
    if not script.has_except:
        return []
    handlers = [node for node in ast.walk(parse_leniently(script.text)) if isinstance(node, ast.ExceptHandler)]
    handler_lines = {line for node in handlers for line in range(node.lineno, (node.end_lineno or 0) + 1)}
    from_handlers = "".join(text for line, text in outcome.writes if line in handler_lines).splitlines()
    # Packages log errors of their own, so stderr is read only if a handler may write there.
    uses_stderr = any(_USES_STDERR.search(ast.unparse(node)) for node in handlers)
    output = strip_decoration(outcome.log if uses_stderr else outcome.stdout).splitlines()
    named = [line for line in output if _NAMES_AN_ERROR.search(line) or messages.MISSING_NAME.search(line)]
    return list(dict.fromkeys(line.strip() for line in (*from_handlers, *named) if line.strip()))[:_MOST_LINES]


def _other_caught_error(caught: list[str], caught_with_bug: list[str]) -> str | None:
    """Return the caught error, if any, which shows that a run without the bug failed in another way.

    That is a new error in place of one that the bad run caught, or a name that the build lacks. A new error by itself
    is not enough, since the fix may be that bad input now raises.
    """
    new = _errors_not_in(caught, caught_with_bug)
    if new and _errors_not_in(caught_with_bug, caught):
        return new[-1]
    return next(filter(messages.MISSING_NAME.search, new), None)


def _errors_not_in(lines: list[str], others: list[str]) -> list[str]:
    return [line for line in lines if not any(_is_same_error(line, other) for other in others)]


def _is_same_error(one: str, other: str) -> bool:
    same_types = _NAMES_AN_ERROR.findall(one) == _NAMES_AN_ERROR.findall(other)
    return same_types and messages.is_rewording(one, other)
