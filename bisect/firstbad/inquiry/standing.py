"""Where a reported bug stands today, by the trials that have been made of it."""

from collections.abc import Iterable
from typing import NamedTuple

from packaging.version import Version

from firstbad.inquiry.question import Question
from firstbad.judging.announcements import was_warned_of
from firstbad.model.build import Build
from firstbad.model.experiment import Trial
from firstbad.model.findings import IssueStatus


class Standing(NamedTuple):
    status: IssueStatus
    bad: list[Build]  # oldest first
    passing: Build | None = None  # the oldest after the bug for a fix, and the newest before it for a regression
    was_announced: bool = False  # of a regression: `passing` warned that what now fails was deprecated


def standing_of(question: Question, trials: Iterable[Trial], newest: Build) -> Standing:
    """A build that has shown the bug once is bad, and an output that merely changed is no pass."""
    ordered = sorted(trials, key=lambda trial: _number(trial.build))
    bad = list(dict.fromkeys(trial.build for trial in ordered if question.verdict(trial) == "bad"))
    passing = [trial for trial in ordered if trial.build not in bad and question.is_right(trial)]
    if newest in bad and passing:
        on_newest = [trial.outcome for trial in ordered if trial.build == newest]
        was_announced = any(was_warned_of(each, passing[-1].outcome) for each in on_newest)
        return Standing("regression", bad, passing[-1].build, was_announced)
    if newest in bad:
        return Standing("still-broken", bad)
    later = [trial.build for trial in passing if bad and _number(trial.build) > _number(bad[-1])]
    return Standing("fixed", bad, later[0]) if later else Standing("inconclusive", bad)


def _number(build: Build) -> Version:
    return build.number or Version("0")
