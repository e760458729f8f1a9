"""Makes sure that it is the build, and not the port, that turns the verdict between two runs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from firstbad.analysis.blame import describe_cause
from firstbad.analysis.stage import Stage
from firstbad.judging.criterion import BugCriterion
from firstbad.model.records import Absence, Cause, Rewrite
from firstbad.model.run import Run
from firstbad.model.sentences import first_few
from firstbad.runner.runner import Runner
from firstbad.search.edges import NEWER

_REWRITES_SHOWN = 3


class PortCheck(NamedTuple):
    """Of a good and a bad run whose scripts differ."""

    good: Run
    bad: Run
    witness: Run | None = None  # one's script on the other's build, where that could be judged
    at_fault: tuple[Rewrite, ...] = ()  # the witness got the verdict of its script, and not that of its build

    @property
    def is_doubtful(self) -> bool:
        return self.witness is None

    @property
    def differences(self) -> tuple[Rewrite, ...]:
        return only_in(self.good, self.bad) + only_in(self.bad, self.good)


def only_in(one: Run, other: Run) -> tuple[Rewrite, ...]:
    theirs = {(each.old, each.new) for each in other.spec.script.ported_by}
    return tuple(each for each in one.spec.script.ported_by if (each.old, each.new) not in theirs)


def describe_absence(absence: Absence) -> str:
    if absence.kind == "not-yet":
        return f"{absence.name} arrives in {absence.release}"
    return f"{absence.name} was removed in {absence.release}" if absence.release else f"{absence.name} was removed"


def describe_rewrites(rewrites: Iterable[Rewrite]) -> str:
    changes = [
        f"{each.old} -> {each.new}" if each.old and each.new else each.new or f"no {each.old}" for each in rewrites
    ]
    return first_few(changes, _REWRITES_SHOWN)


def describe_check(check: PortCheck) -> str:
    good, bad = check.good.build.short_label, check.bad.build.short_label
    if not check.witness:
        return (
            f"The script is ported differently for {bad} and {good} ({describe_rewrites(check.differences)}), "
            "and neither build runs the other's form. So the port may be what makes the difference."
        )
    if check.at_fault:
        return (
            f"On {check.witness.build}, the port alone turns the verdict ({describe_rewrites(check.at_fault)}). "
            "So no run with that rewrite counts."
        )
    return f"The port changes between {bad} and {good}, but {check.witness.build} gives one verdict for both forms."


def describe_doubtful_fix(check: PortCheck) -> str:
    why = "which alone takes the bug away" if check.at_fault else "and neither build runs both forms"
    return (
        f"Inconclusive: the bug shows on {check.bad.build}; the script passes on {check.good.build}, "
        f"but in another form ({describe_rewrites(check.differences)}), {why}."
    )


def describe_doubtful_return(check: PortCheck) -> str:
    return (
        f"Inconclusive: the script passes on {check.good.build}, and fails on {check.bad.build} in another form "
        f"({describe_rewrites(check.differences)}). That port may be the cause."
    )


def doubt_on(what: str) -> str:
    return f"{what} is doubtful, as the port changes there too"


def as_reported(summary: str, decided_by: Cause | None) -> str:
    if not decided_by:
        return summary
    instead = f" in place of {decided_by.last_good}" if decided_by.last_good and decided_by.version else ""
    return f"{summary} The bug shows only with the reporter's {describe_cause(decided_by)}{instead}."


def last_in_same_form(stage: Stage, start: int) -> int:
    """Find the newest build that runs the same form of the script as `start`.

    If the bug was fixed and a later port brings the error back, this is the build that passes.
    """
    text = stage.run(start).spec.script.text
    if all(run.spec.script.text == text for index, run in stage.tested().items() if index > start):
        return max(stage.tested())

    def has_same_form(run: Run) -> bool | None:
        return run.spec.script.text == text if run.outcome.tells else None

    return stage.boundary_from(start, NEWER, has_same_form).last


def check_port(good: Run, bad: Run, criterion: BugCriterion, runner: Runner) -> PortCheck | None:
    """None where both ran the same text."""
    if good.spec.script.text == bad.spec.script.text:
        return None
    for guest, host in ((good, bad), (bad, good)):
        crossed = replace(host.spec, script=guest.spec.script, may_repair=False, port_rounds=0)
        witness = runner.run(crossed, criterion, "cross-check")
        verdict = criterion.verdict(witness)
        if verdict == criterion.verdict(host):
            return PortCheck(good, bad, witness)
        if verdict != "unknown":
            return PortCheck(good, bad, witness, only_in(good, bad) or only_in(bad, good))
    return PortCheck(good, bad)
