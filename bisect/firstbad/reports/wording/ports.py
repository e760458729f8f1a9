"""Ports, their checks, and what no port could supply."""

from collections.abc import Iterable

from firstbad.inquiry.port_check import PortCheck
from firstbad.model.findings import Absence, Cause, Rewrite
from firstbad.model.listing import first_few
from firstbad.reports.wording.changes import name_of

_REWRITES_SHOWN = 3


def of_absence(absence: Absence) -> str:
    if absence.kind == "not-yet":
        return f"{absence.name} arrives in {absence.release}"
    return f"{absence.name} was removed in {absence.release}" if absence.release else f"{absence.name} was removed"


def of_rewrites(rewrites: Iterable[Rewrite]) -> str:
    changes = [
        f"{each.old} -> {each.new}" if each.old and each.new else each.new or f"no {each.old}" for each in rewrites
    ]
    return first_few(changes, _REWRITES_SHOWN)


def of_check(check: PortCheck) -> str:
    good, bad = check.good.build.short_label, check.bad.build.short_label
    if not check.witness:
        return (
            f"The script is ported differently for {bad} and {good} ({of_rewrites(check.differences)}), and neither "
            "build runs the other's form. So the port may be what makes the difference."
        )
    if check.at_fault:
        return (
            f"On {check.witness.build}, the port alone turns the verdict ({of_rewrites(check.at_fault)}). "
            "So no run with that rewrite counts."
        )
    return f"The port changes between {bad} and {good}, but {check.witness.build} gives one verdict for both forms."


def of_doubtful_fix(check: PortCheck) -> str:
    why = "which alone takes the bug away" if check.at_fault else "and neither build runs both forms"
    return (
        f"Inconclusive: the bug shows on {check.bad.build}; the script passes on {check.good.build}, "
        f"but in another form ({of_rewrites(check.differences)}), {why}."
    )


def describe_doubtful_return(check: PortCheck) -> str:
    return (
        f"Inconclusive: the script passes on {check.good.build}, and fails on {check.bad.build} in another form "
        f"({of_rewrites(check.differences)}). That port may be the cause."
    )


def doubt_on(what: str) -> str:
    return f"{what} is doubtful, as the port changes there too"


def as_reported(summary: str, decided_by: Cause | None) -> str:
    if not decided_by:
        return summary
    instead = f" in place of {decided_by.last_good}" if decided_by.last_good and decided_by.version else ""
    return f"{summary} The bug shows only with the reporter's {name_of(decided_by)}{instead}."
