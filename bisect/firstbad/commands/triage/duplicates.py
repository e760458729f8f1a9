"""Marks the reports of a triage that are about the same bug."""

from firstbad.commands.triage.finding import Triaged
from firstbad.judging import places
from firstbad.judging.same_bug import FailureGroups
from firstbad.model.records import Patch


def group_duplicates(entries: list[Triaged]) -> None:
    """Give the same group number to reports with one proved cause, or else with the same failure inside the package."""
    failures = _failure_numbers(entries)

    def are_duplicates(one: int, other: int) -> bool:
        if entries[one].package != entries[other].package:
            return False
        pairs = [(ours, theirs) for ours in entries[one].patches for theirs in entries[other].patches]
        if same_edge := [(ours, theirs) for ours, theirs in pairs if ours.edge == theirs.edge]:
            return any(_is_same_cause(*pair) for pair in same_edge)
        return one in failures and failures[one] == failures.get(other)

    groups: list[list[int]] = []
    for index in range(len(entries)):
        if group := next((each for each in groups if any(are_duplicates(index, other) for other in each)), None):
            group.append(index)
        else:
            groups.append([index])
    for number, group in enumerate(each for each in groups if len(each) > 1):
        for index in group:
            entries[index].group = number


def _is_same_cause(one: Patch, other: Patch) -> bool:
    """Whether two patches are the same, or are parts of what one commit did to one function."""
    has_same_commit = bool(one.commits) and one.commits[:1] == other.commits[:1]
    return one.diff == other.diff or (has_same_commit and bool(set(one.functions) & set(other.functions)))


def _failure_numbers(entries: list[Triaged]) -> dict[int, int]:
    """Number the reports' failures, by the report's index, so that equal ones share a number.

    Failures in the script itself and hangs are left out, since they look alike for unrelated bugs.
    """
    groups, numbers = FailureGroups(), {}
    for index, entry in enumerate(entries):
        failure = entry.signature
        if failure and failure.frames and failure.type != "Timeout" and not places.is_in_script(failure):
            inner = failure.model_copy(update={"frames": [each for each in failure.frames if each.file != "<repro>"]})
            numbers[index] = groups.add(inner)
    return numbers
