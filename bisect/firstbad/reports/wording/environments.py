"""The answers of `diff` and `drift`, which set two environments side by side."""

from firstbad.model.experiment import Trial
from firstbad.model.findings import Cause, Difference
from firstbad.reports.wording.changes import name_of


def of_diff(left: Trial, right: Trial, differences: list[Difference], set_aside: int) -> str:
    sides = f"{left.cell.label} and {right.cell.label}".replace(", ", " with ")
    if differences:
        first = differences[0]
        more = f", and in {len(differences) - 1} more" if len(differences) > 1 else ""
        return f"{sides} differ in {first.name} ({first.left[:80]} against {first.right[:80]}){more}."
    how = "both pass" if left.passed else f"both fail with {left.outcome}"
    if left.outcome.values:
        how += ", and their watched values agree within tolerance"
    if set_aside:
        how += f" ({set_aside} set aside as noise)"
    return f"{sides} are the same: {how}."


def of_no_drift(before: Trial, after: Trial) -> str:
    now = "passes" if after.passed else f"fails ({after.outcome})"
    if before.outcome.status == after.outcome.status:
        then = f"does the same in {before.cell.label}"
    else:
        then = f"{'passes' if before.passed else 'fails'} in --good {before.cell.label}"
    return f"No drift was seen: the script {now} in {after.cell.label}, and {then}."


def of_drift(causes: list[Cause], constraints: list[str]) -> str:
    first, *behind = causes
    opening = f"The cause is {name_of(first)}"
    if first.last_good and first.version:
        opening += f" ({first.last_good} is good)"
    if first.kind == "interaction" and first.package:
        opening += f", together with {len(first.changes) - 1} more"
    if behind:
        opening += f", and behind it {' and '.join(map(name_of, behind))}"
    if not constraints:
        return f"{opening}; undoing that does not yet restore the script."
    return f"{opening}; {' '.join(constraints)} {'restores' if len(constraints) == 1 else 'restore'} the script."
