"""Finds the files of a qualification whose tests never ran. Such a file could hide a regression."""

from firstbad.model.findings import Entry, QualifyFinding


def unchecked_entries(finding: QualifyFinding) -> list[Entry]:
    """Return the entries that keep a qualification from passing because their tests never ran.

    A matrix may have cells that cannot be installed, so those count only if the file was checked in no other cell.
    """
    compared = [*finding.regressions, *finding.fixes, *finding.passing, *finding.flaky]
    compared += [entry for entry in (*finding.still_failing, *finding.known) if not entry.uncollected]
    checked_files = set(map(file_name, compared))
    return [
        entry
        for entry in (*finding.still_failing, *finding.untested)
        if entry.uncollected and not (file_name(entry) in checked_files and _could_not_be_installed(entry, finding))
    ]


def can_pass(finding: QualifyFinding) -> bool:
    """Whether something was checked, and no file of tests was left unchecked."""
    failures = (*finding.still_failing, *finding.known)
    has_checked = finding.passing or finding.fixes or any(not entry.uncollected for entry in failures)
    return bool(has_checked) and not unchecked_entries(finding)


def file_name(entry: Entry) -> str:
    return entry.repro.partition("::")[0]


def _could_not_be_installed(entry: Entry, finding: QualifyFinding) -> bool:
    indexes = (index for index in (entry.baseline, entry.candidate) if index is not None)
    return any(run.outcome == "unbuildable" for index in indexes for run in finding.runs[index : index + 1])
