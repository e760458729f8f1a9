"""Checks that two runs differ because of their builds, and not because the script was ported differently."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from firstbad.analysis.blame import describe_cause
from firstbad.analysis.stage import Stage
from firstbad.judging.criterion import BugCriterion
from firstbad.model.records import Cause, MissingName, Rewrite
from firstbad.model.run import Run
from firstbad.model.sentences import join_first_few
from firstbad.runner.runner import Runner
from firstbad.search.edges import NEWER

_REWRITES_SHOWN = 3


class PortCheck(NamedTuple):
    """The result of checking a good and a bad run whose scripts were ported differently."""

    good: Run
    bad: Run
    cross_run: Run | None = None  # one run's script on the other's build, if that could be judged
    at_fault: tuple[Rewrite, ...] = ()  # the rewrites that change the verdict whatever the build

    @property
    def is_doubtful(self) -> bool:
        return self.cross_run is None

    @property
    def differences(self) -> tuple[Rewrite, ...]:
        return _rewrites_only_in(self.good, self.bad) + _rewrites_only_in(self.bad, self.good)


def _rewrites_only_in(one: Run, other: Run) -> tuple[Rewrite, ...]:
    """Return the rewrites that were made to the script of `one` and not to that of `other`."""
    theirs = {(each.old, each.new) for each in other.spec.script.port_rewrites}
    return tuple(each for each in one.spec.script.port_rewrites if (each.old, each.new) not in theirs)


def describe_absence(absence: MissingName) -> str:
    if absence.kind == "not-yet":
        return f"{absence.name} arrives in {absence.release}"
    return f"{absence.name} was removed in {absence.release}" if absence.release else f"{absence.name} was removed"


def describe_rewrites(rewrites: Iterable[Rewrite]) -> str:
    changes = [
        f"{each.old} -> {each.new}" if each.old and each.new else each.new or f"no {each.old}" for each in rewrites
    ]
    return join_first_few(changes, _REWRITES_SHOWN)


def describe_check(check: PortCheck) -> str:
    """Say whether the port may explain the difference between a good and a bad run, or was ruled out."""
    good, bad = check.good.build.short_label, check.bad.build.short_label
    if not check.cross_run:
        return (
            f"The script is ported differently for {bad} and {good} ({describe_rewrites(check.differences)}), "
            "and neither build runs the other's version of it. So the port may be what makes the difference."
        )
    if check.at_fault:
        return (
            f"On {check.cross_run.build}, the port alone changes the result ({describe_rewrites(check.at_fault)}). "
            "So runs with that rewrite are not counted."
        )
    return (
        f"The script is ported differently for {bad} and {good}, but {check.cross_run.build} gives one result for both."
    )


def describe_doubtful_fix(check: PortCheck) -> str:
    why = "and that alone hides the bug" if check.at_fault else "and neither build runs both versions of it"
    return (
        f"Inconclusive: the bug shows on {check.bad.build}; the script passes on {check.good.build}, "
        f"but it was ported differently ({describe_rewrites(check.differences)}), {why}."
    )


def describe_doubtful_return(check: PortCheck) -> str:
    return (
        f"Inconclusive: the script passes on {check.good.build}, and fails on {check.bad.build}, where it was ported "
        f"differently ({describe_rewrites(check.differences)}). That port may be the cause."
    )


def mention_reporter_version(summary: str, decided_by: Cause | None) -> str:
    """Add to a summary that the bug shows only with the reporter's version of a dependency, if that is so."""
    if not decided_by:
        return summary
    instead = f" in place of {decided_by.last_good}" if decided_by.last_good and decided_by.version else ""
    return f"{summary} The bug shows only with the reporter's {describe_cause(decided_by)}{instead}."


def last_with_same_port(stage: Stage, start: int) -> int:
    """Find the newest build for which the script is ported in the same way as for `start`.

    If the bug was fixed and a later port brings the error back, this is the build that passes.
    """
    text = stage.run(start).spec.script.text
    if all(run.spec.script.text == text for index, run in stage.tested().items() if index > start):
        return max(stage.tested())

    def has_same_script(run: Run) -> bool | None:
        return run.spec.script.text == text if run.outcome.is_informative else None

    return stage.boundary_from(start, NEWER, has_same_script).last


def check_port(good: Run, bad: Run, criterion: BugCriterion, runner: Runner) -> PortCheck | None:
    """Run each script on the other run's build, to see whether the port changes the verdict.

    Return None if both runs had the same script.
    """
    if good.spec.script.text == bad.spec.script.text:
        return None
    for guest, host in ((good, bad), (bad, good)):
        crossed = replace(host.spec, script=guest.spec.script, may_repair=False, port_rounds=0)
        cross_run = runner.run(crossed, criterion, "cross-check")
        verdict = criterion.verdict(cross_run)
        if verdict == criterion.verdict(host):
            return PortCheck(good, bad, cross_run)
        if verdict != "unknown":
            return PortCheck(good, bad, cross_run, _rewrites_only_in(good, bad) or _rewrites_only_in(bad, good))
    return PortCheck(good, bad)
