"""The layout of a triage: one table."""

from typing import get_args

from firstbad.model.findings import IssueStatus, Triaged, TriageFinding
from firstbad.reports.blocks import Row, Section, TableCell, Tone, row, section, table
from firstbad.reports.layout import parts

_TONES: dict[str, Tone] = {"regression": "bad", "still-broken": "bad", "fixed": "fixed", "inconclusive": "muted"}


def sections(finding: TriageFinding) -> list[Section]:
    ordered = sorted(finding.issues, key=lambda each: get_args(IssueStatus).index(each.status))
    headers = ["Report", "Status", "First bad", "First fixed", "Duplicates", "Answer"]
    return [section("Reports", table(headers, (_row(finding, each) for each in ordered)))]


def _row(finding: TriageFinding, issue: Triaged) -> Row:
    tests = [index for index in parts.evidence(finding, *issue.runs) if finding.runs[index].purpose == "test"]
    return row(
        issue.source,
        TableCell(issue.status, _TONES.get(issue.status, "unknown"), runs=tuple(tests), hint=issue.title),
        issue.first_bad,
        issue.first_fixed,
        "" if issue.group is None else f"group {parts.letter(abs(issue.group))}",
        issue.summary,
        key=issue.status == "regression",
    )
