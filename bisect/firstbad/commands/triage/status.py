"""Decides a bug report's status from its runs, and puts that into words."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, get_args

from packaging.version import Version

from firstbad.analysis.no_answer import not_as_described
from firstbad.analysis.port_checks import PortCheck, describe_rewrites
from firstbad.commands.bisect.finding import BisectFinding
from firstbad.commands.triage.finding import TriageFinding
from firstbad.judging.announcements import was_deprecation_logged
from firstbad.judging.criterion import BugCriterion
from firstbad.model.build import Build
from firstbad.model.options import Settings
from firstbad.model.records import IssueStatus
from firstbad.model.run import Run
from firstbad.model.sentences import as_sentence, count_noun
from firstbad.runner.setup_faults import describe_fault

OUT_OF_TIME = "The time ran out before there was an answer."
NO_SYMPTOM_GIVEN = "The report does not show the error, or the wrong output."


class BugStatus(NamedTuple):
    status: IssueStatus
    bad: list[Build]  # oldest first
    passing: Build | None = None  # the oldest after the bug for a fix, and the newest before it for a regression
    was_announced: bool = False  # for a regression: `passing` warned that what now fails was deprecated


def bug_status(criterion: BugCriterion, runs: Iterable[Run], newest: Build) -> BugStatus:
    """Decide from the runs whether a bug is a regression, still broken, fixed or inconclusive.

    A build that showed the bug even once is bad. An output that only changed does not count as a pass.
    """
    ordered = sorted(runs, key=lambda run: _number(run.build))
    bad = list(dict.fromkeys(run.build for run in ordered if criterion.verdict(run) == "bad"))
    passing = [run for run in ordered if run.build not in bad and criterion.is_right(run)]
    if newest in bad and passing:
        on_newest = [run.outcome for run in ordered if run.build == newest]
        was_announced = any(was_deprecation_logged(each, passing[-1].outcome) for each in on_newest)
        return BugStatus("regression", bad, passing[-1].build, was_announced)
    if newest in bad:
        return BugStatus("still-broken", bad)
    later = [run.build for run in passing if bad and _number(run.build) > _number(bad[-1])]
    return BugStatus("fixed", bad, later[0]) if later else BugStatus("inconclusive", bad)


def _number(build: Build) -> Version:
    return build.parsed_version or Version("0")


def describe_triage(finding: TriageFinding) -> str:
    if len(finding.issues) == 1:
        return finding.issues[0].summary
    counts = Counter(each.status for each in finding.issues)
    listed = ", ".join(f"{counts[status]} {status}" for status in get_args(IssueStatus) if counts[status])
    return f"{count_noun(len(finding.issues), 'report')}: {listed}." + (
        "" if finding.complete else " The time ran out."
    )


def describe_not_seen(run: Run, settings: Settings) -> str:
    """Say that this run did not show the reported bug, and what it did instead."""
    return not_as_described({0: run}, 0, settings).summary.replace(f" on 1 build of {run.build.package}", "")


def describe_setup_fault(run: Run) -> str:
    assert run.outcome.setup_fault
    return as_sentence(f"On {run.build}, {describe_fault(run.outcome.setup_fault)}. It fails with {run.outcome}")


def describe_status(bug: BugStatus, on_newest: Run, criterion: BugCriterion) -> str:
    """Say where the bug was seen, and what the script does on the newest release."""
    seen, newest = f"The bug shows on {bug.bad[0]}", f"{on_newest.build.label}, the newest release"
    if bug.status == "fixed":
        return f"{seen}, and is gone in {newest}."
    if bug.status != "inconclusive":
        return f"{seen}, the newest release." if bug.bad[0] == on_newest.build else f"{seen}, and still on {newest}."
    if on_newest.passed and (error := criterion.other_error_in(on_newest)):
        return as_sentence(f"{seen}. In {newest}, the script fails in another way: {error}")
    if on_newest.passed:
        return f"{seen}. In {newest}, the output has changed, but nothing says that it is right."
    return as_sentence(f"{seen}. In {newest}, the script cannot be judged: {on_newest.outcome}")


def describe_ported_failure(shown: Run, on_newest: Run) -> str:
    rewrites = describe_rewrites(PortCheck(shown, on_newest).differences)
    return (
        f"The bug shows on {shown.build}. In {on_newest.build.label}, the newest release, the script fails in the "
        f"same way, but it had to be ported ({rewrites}), and that may be the cause."
    )


def describe_maybe_intended(bug: BugStatus) -> str:
    """Say that the reported behaviour may be intended. Only tested releases are named, and no range."""
    seen = " and ".join(each.label for each in bug.bad)
    return (
        f"The script behaves as reported on {bug.bad[0].package} {seen}. "
        "No tested release gave a better result, so this may be intended behaviour."
    )


def describe_search(found: BisectFinding, bug: BugStatus) -> str:
    """Return a bisection's summary, with what the runs of the newest release add to it."""
    sentences = [found.summary]
    if bug.status in ("regression", "still-broken") and (found.first_fixed or not found.complete):
        again = "again " if found.first_fixed else ""
        sentences.append(f"It shows {again}on {bug.bad[-1].label}, the newest release.")
    if bug.status == "fixed" and not found.complete and not found.first_fixed and bug.passing:
        sentences.append(f"It is gone in {bug.passing.label}.")
    if bug.was_announced and bug.passing:
        sentences.append(f"This may be intended: {bug.passing.label} warns that the script uses a deprecated API.")
    return " ".join(sentences)
