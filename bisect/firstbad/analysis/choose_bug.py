"""Decides what the bug is, where the settings do not say. docs/bisecting.md has the rules."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from firstbad.analysis.build_runs import BuildRuns
from firstbad.analysis.port_checks import describe_rewrites
from firstbad.engine.request import Request
from firstbad.judging.bugs import BehaviourBug, Bug, BugBeyondBaseline, FailureBug
from firstbad.judging.criterion import BugCriterion, ChosenBy, OutputChange
from firstbad.judging.outputs import Comparer
from firstbad.judging.same_bug import FailureGroups
from firstbad.judging.values import require_values
from firstbad.model.outcome import Outcome, Signature
from firstbad.model.records import Difference
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.model.script import Script
from firstbad.runner.setup_faults import is_raised_by_script

_FLAKY_TRIES = 60  # a bug that shows in one run of ten is then missed 0.2% of the time
_ASSERTS = re.compile(r"(?m)^[^#\n]*\bassert")
_PRINTS = re.compile(r"print|echo|stdout")

Comparers = Callable[[], Comparer]  # makes a comparer that has learnt no noise yet


@dataclass(frozen=True)
class ComparisonBuilds:
    """The builds whose output a bad build's is compared with, in the order in which they are tried."""

    right: list[BuildRuns]  # named as good, or older than the bad one
    later: list[BuildRuns]


class BugChooser:
    def __init__(self, request: Request, repro: Repro) -> None:
        self._settings = repro.settings
        self._runner = request.runner
        self._comparers = request.comparers(repro)
        self._note = request.note

    def from_bad_build(self, bad: BuildRuns, references: Callable[[], ComparisonBuilds]) -> BugCriterion | None:
        """Run a build that is said to be bad, and return a criterion for the bug that it shows, if any.

        The bug is its failure, or else its output. `references` is called only if outputs must be compared.
        """
        stated = BugCriterion.from_settings(self._settings)
        run = self._run_until_bad(bad, stated)
        if stated.is_bug_known:
            return stated.with_example(run) if stated.verdict(run) == "bad" else None
        if run.outcome.signature:
            return None if run.outcome.is_blocked_by_setup else BugCriterion.from_failure(run, "bad failure")
        if hidden := self.hidden_failure(bad):
            self.note_port(bad)
            criterion = BugCriterion.from_failure(hidden, "bad failure")
            bad.start_over(criterion)
            return criterion
        if self._may_be_wrong_output(run) and (by_output := self.from_output(bad, references(), "bad output")):
            return by_output
        self.note_repair(bad)
        return None

    def hidden_failure(self, build_runs: BuildRuns) -> Run | None:
        """Return the failed run that a repair or a port hid, since a missing dependency or a rename can be the bug.

        A routine packaging mistake does not count.
        """
        run = build_runs.unrepaired
        if not run or not run.outcome.signature:
            return None
        if build_runs.first.spec.script.port:
            return run
        return None if self._runner.repairs.is_routine(run) else run

    def note_port(self, build_runs: BuildRuns) -> None:
        """Note that the build passes once the script is ported, if it does."""
        if build_runs.first.spec.script.port:
            rewrites = describe_rewrites(build_runs.first.spec.script.port_rewrites)
            self._note(
                f"The failure comes from a name that has changed: {build_runs.build} passes once the script is ported "
                f"({rewrites})."
            )

    def note_repair(self, build_runs: BuildRuns) -> None:
        """Note that the build failed before its environment was repaired, in case that is the user's bug."""
        if build_runs.unrepaired:
            self._note(
                f"Until its environment was repaired, {build_runs.build} failed with {build_runs.unrepaired.outcome}. "
                "If that is the bug, pass --no-repair."
            )

    def from_output(self, bad: BuildRuns, references: ComparisonBuilds, rule: ChosenBy) -> BugCriterion | None:
        """Make the output of `bad` the bug, if a reference build passes and reliably prints something else."""
        if _only_asserts(bad.first.spec.script):
            return None
        for other in (*references.right, *references.later):
            comparer = self._comparers()
            if differences := _steady_differences(other, bad, comparer):
                bug = _wrong_output_bug(bad.first.outcome, other.first.outcome, comparer)
                return BugCriterion(bug, rule, bad.first, OutputChange(differences[0], other in references.right))
        return None

    def from_difference(self, before: Run, after: Run) -> BugCriterion | None:
        """Return a criterion for how `after` differs from `before`, or None if it does not.

        `before` may itself be a failure, as with a repro that no longer gets as far as its bug.
        """
        old, new = before.outcome, after.outcome
        stated = BugCriterion.from_settings(self._settings)
        bug: Bug
        if stated.bug and stated.verdict(before) != "bad":
            bug = stated.bug
        elif new.signature:
            bug = FailureBug(new.signature)
        elif before.passed and after.passed:
            require_values(self._settings.watch, [old, new])
            comparer = self._comparers()
            comparer.learn_noise(old, self._runner.repeat(before).outcome)
            bug = differing_from(
                old, comparer.value_differences if self._settings.watch else comparer.output_differences
            )
        else:
            return None
        criterion = BugCriterion(BugBeyondBaseline(bug, old.signature) if old.signature else bug, "departure", after)
        return criterion if (criterion.verdict(before), criterion.verdict(after)) == ("good", "bad") else None

    def _run_until_bad(self, bad: BuildRuns, criterion: BugCriterion) -> Run:
        """Run the build once or, with --flaky, until it shows the bug. Return the last run."""
        tries = min(self._settings.budget or _FLAKY_TRIES, _FLAKY_TRIES) if self._settings.flaky else 1
        run = bad.run(criterion)
        while len(bad.runs) < tries and criterion.verdict(run) != "bad" and bad.first.outcome.is_informative:
            run = bad.repeat()
        return run

    def _may_be_wrong_output(self, run: Run) -> bool:
        """Whether the bug could be in this run's output. Printing nothing can be a bug if the script has a `print`."""
        may_print = run.outcome.stdout or "print" in run.spec.script.text
        return run.passed and not self._settings.flaky and bool(may_print or self._settings.good)


def _only_asserts(script: Script) -> bool:
    """Whether the script asserts and never prints. Its output is then only logging, which every release changes."""
    return bool(_ASSERTS.search(script.code)) and not _PRINTS.search(script.code)


def _steady_differences(other: BuildRuns, bad: BuildRuns, comparer: Comparer) -> list[Difference]:
    """Return how the output of `bad` differs from that of `other`, leaving out what varies between repeats."""
    before, after = other.run(BugCriterion()).outcome, bad.first.outcome
    if not other.first.passed or not comparer.output_differences(before, after):
        return []
    for build_runs in (other, bad):
        comparer.learn_noise(build_runs.first.outcome, build_runs.repeat().outcome)
    comparer.learn_more_noise(before, [run.outcome for run in bad.runs], lambda: other.repeat().outcome)
    comparer.learn_more_noise(after, [run.outcome for run in other.runs], lambda: bad.repeat().outcome)
    return comparer.output_differences(before, after)


def _wrong_output_bug(bad: Outcome, good: Outcome, comparer: Comparer) -> Bug:
    """Return a bug that a run has if it prints what `bad` printed, and not what `good` printed."""

    def like_good(seen: Outcome) -> bool:
        return not comparer.output_differences(good, seen)

    # Where the bug is that the output varies, the good output is among those that a bad build might give.
    return BehaviourBug(
        like_bad=lambda seen: not comparer.output_differences(bad, seen) and not like_good(seen), like_good=like_good
    )


def differing_from(good: Outcome, differences: Callable[[Outcome, Outcome], list[Difference]]) -> Bug:
    """Return a bug that a run has if it differs at all from the outcome `good`."""
    return BehaviourBug(like_bad=lambda seen: bool(differences(good, seen)), like_good=lambda _: True)


def main_failure(failures: Sequence[tuple[str, Signature]]) -> Signature:
    """Choose the failure of the newest build, or its commonest if it has several.

    Each is paired with a build's label.
    """
    groups = FailureGroups()
    numbers = [groups.add(signature) for _, signature in failures]
    counts = Counter(numbers)
    # A failed import ranks last, since the script never got as far as the bug.
    ranks = [
        (not _is_failed_import(signature), _version_for_sorting(label), counts[number])
        for (label, signature), number in zip(failures, numbers, strict=True)
    ]
    best = ranks.index(max(ranks))
    return failures[best][1]


def _is_failed_import(failure: Signature) -> bool:
    return failure.type in ("ImportError", "ModuleNotFoundError") and is_raised_by_script(failure)


def criterion_for_matrix(failures: Sequence[tuple[str, Signature]]) -> BugCriterion:
    return BugCriterion(FailureBug(main_failure(failures)), "newest failure") if failures else BugCriterion()


def _version_for_sorting(label: str) -> Version:
    try:
        return Version(label)
    except InvalidVersion:
        return Version("9999")  # a nightly or a checkout
