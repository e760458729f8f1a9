"""The result of a triage, shown as one table or as a comment on each report."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any, Literal, get_args

from firstbad.model.outcome import SetupFault, Signature
from firstbad.model.record import Record
from firstbad.model.records import Cause, IssueStatus, MissingPatch, Patch, Rewrite, SuppliedScript, Suspect
from firstbad.model.redaction import redact
from firstbad.output import parts
from firstbad.output.blocks import (
    JunitCase,
    JunitResult,
    Report,
    Row,
    Section,
    TableCell,
    Tone,
    code,
    folded,
    row,
    section,
    table,
)
from firstbad.output.comment import (
    SCRIPT_NAME,
    advise_downgrade,
    advise_on_setup,
    advise_upgrade,
    comment_report,
    evidence_sections,
    lead_section,
    output_after_fix,
)
from firstbad.output.finding import Finding
from firstbad.output.formats import render
from firstbad.output.patches import describe_briefly, patch_sections, patch_to_hand_over, with_patch_in_lead

_TONES: dict[str, Tone] = {"regression": "bad", "still-broken": "bad", "fixed": "fixed", "inconclusive": "muted"}
_ASK_FOR_SCRIPT = (
    "Please add a short script that runs by itself, with the full error or the wrong output, and the version."
)
_ASK_FOR_DETAILS = "Please compare the script and the versions below with yours, and add what differs."
_OPENING_BY_OLD_STATUS = {"fixed": "It has come back. "} | dict.fromkeys(
    ("regression", "still-broken"), "A new release has fixed it. "
)
_JUNIT_RESULTS: dict[str, JunitResult] = {"regression": "failure", "still-broken": "failure", "fixed": "passed"}


class Triaged(Record):
    """One report of a triage."""

    source: str
    status: IssueStatus = "inconclusive"
    summary: str = ""
    title: str = ""
    number: int | None = None  # in its tracker
    package: str | None = None
    newest: str | None = None  # the package's newest release
    last_good: str | None = None
    first_bad: str | None = None
    last_bad: str | None = None
    first_fixed: str | None = None
    passes_on: str | None = None  # the oldest passing release after a fixed bug, or the newest before a regression
    was_announced: bool = False  # for a regression: `passes_on` warns that what now fails is deprecated
    signature: Signature | None = None
    cause: Cause | None = None
    fix_cause: Cause | None = None
    patches: list[Patch] = []
    missing_patches: list[MissingPatch] = []
    suspects: list[Suspect] = []
    setup_fault: SetupFault | None = None
    missing: list[str] = []  # what the report lacks
    is_bug_report: bool = False  # it has code or a traceback
    trouble: str | None = None  # the problem with the machine or the index that kept the report from being answered
    script: str = ""  # the text, with its settings block
    supplied: SuppliedScript | None = None
    rewrites: list[Rewrite] = []  # the changes that turned the report's code into `script`
    reduced: str = ""  # a smaller script that shows the same bug
    group: int | None = None  # likely duplicates share a number
    runs: list[int] = []  # indexes into the finding's runs


class TriageFinding(Finding):
    command: Literal["triage"] = "triage"
    issues: list[Triaged] = []

    def sections(self, width: int) -> list[Section]:
        ordered = sorted(self.issues, key=lambda each: get_args(IssueStatus).index(each.status))
        headers = ["Report", "Status", "First bad", "First fixed", "Duplicates", "Proved cause", "Answer"]
        reports = section("Reports", table(headers, (_row(self, each) for each in ordered)))
        if len(ordered) == 1:
            return [reports, *patch_sections(self, ordered[0].patches, ordered[0].missing_patches, None)]
        diffs = (
            code(patch.diff, "diff", caption=f"For {issue.source}, on {patch.applies_to}", detail=True)
            for issue in ordered
            if (patch := patch_to_hand_over(issue.patches))
        )
        return [reports, section("Patches, each tried only against its report's script", *diffs)]

    def comment(self) -> Report | None:
        return issue_comment(self, self.issues[0]) if len(self.issues) == 1 else None

    def junit_cases(self) -> list[JunitCase]:
        return [
            JunitCase(
                each.source,
                _JUNIT_RESULTS.get(each.status, "skipped"),
                each.summary,
                "".join(patch.diff for patch in each.patches),
            )
            for each in self.issues
        ]

    def comment_files(self) -> dict[str, str]:
        names = comment_names([each.source for each in self.issues])
        alone = (self.model_copy(update={"issues": [each]}) for each in self.issues)
        return dict(zip(names, map(render, alone), strict=True))

    @classmethod
    def expected_comment_names(cls, arguments: Mapping[str, Any]) -> list[str]:
        from firstbad.commands.triage.sources import find_reports  # loading a saved finding need not import this

        return comment_names(list(map(redact, find_reports(arguments.get("sources", ())).sources)))


def _row(finding: TriageFinding, issue: Triaged) -> Row:
    tests = [index for index in parts.existing_runs(finding, *issue.runs) if finding.runs[index].purpose == "test"]
    return row(
        issue.source,
        TableCell(issue.status, _TONES.get(issue.status, "unknown"), runs=tuple(tests), hint=issue.title),
        issue.first_bad,
        issue.first_fixed,
        "" if issue.group is None else f"group {parts.group_letter(abs(issue.group))}",
        describe_briefly(patch) if (patch := patch_to_hand_over(issue.patches)) else "",
        issue.summary,
        key=issue.status == "regression",
    )


def _advice(issue: Triaged) -> str:
    """Return what the reporter should do next, given the report's status."""
    package = issue.package or "the package"
    match issue.status:
        case "fixed":
            return advise_upgrade(package, issue.passes_on, issue.fix_cause)
        case "regression" if issue.was_announced:
            return f"Run the script on {package} {issue.passes_on}, and follow its deprecation warning."
        case "regression":
            return advise_downgrade(package, issue.passes_on, issue.cause)
        case "still-broken":
            return "Upgrading will not help. This needs a fix."
        case "setup":
            return advise_on_setup(issue.setup_fault)
        case "needs-repro":
            return _ASK_FOR_SCRIPT
        case "not-reproduced":
            return _ASK_FOR_DETAILS
    return ""


def issue_comment(finding: Finding, issue: Triaged, was: str = "") -> Report:
    """Lay out the comment to post on one report. `was` is its earlier status, if a new release changed that."""
    runs = [finding.runs[index] for index in parts.existing_runs(finding, *issue.runs)]
    key = [issue.last_good, issue.first_bad, issue.last_bad, issue.first_fixed, issue.passes_on, issue.newest]
    changes = parts.rewrites_table(Finding(command="", rewrites=issue.rewrites))
    is_proved = bool(issue.passes_on or issue.last_good)  # a saved finding may hold a script reduced with no good build
    advice = f"{_advice(issue)} {issue.supplied.describe() if issue.supplied else ''}".strip()
    lead = lead_section(advice, runs, key, issue.cause, issue.fix_cause, issue.suspects)
    patches = patch_sections(finding, issue.patches, [], None)
    sections = [
        with_patch_in_lead(lead, issue.patches, issue.missing_patches),
        output_after_fix(issue.script, runs, issue.passes_on if issue.status == "fixed" else None),
        folded("A smaller script that shows the same", code(issue.reduced if is_proved else "", "python")),
        *(folded(each.title, *each.blocks) for each in patches),
        *evidence_sections(finding, issue.script, runs, changes, f"firstbad bisect {SCRIPT_NAME}"),
    ]
    return comment_report("triage", finding, _OPENING_BY_OLD_STATUS.get(was, "") + issue.summary, sections)


def comment_names(sources: list[str]) -> list[str]:
    """Return a file name, without a suffix, for the comment on each report. No two are the same."""
    stems = [re.sub(r"[^\w.-]+", "_", PurePosixPath(each).stem[:100]).lstrip(".-") or "report" for each in sources]
    counts = Counter(stems)
    taken, names = set(stems), []
    for place, stem in enumerate(stems, 1):
        name = stem
        while counts[stem] > 1 and name in taken:
            name += f"_{place}"
        taken.add(name)
        names.append(name)
    return names
