"""Lays a finding out as blocks, once for every format."""

from firstbad.model import findings
from firstbad.reports.blocks import Report, Section, TableCell, bullets, code, section
from firstbad.reports.layout import bisection, hunt, matrix, pairs, qualification, single, triage
from firstbad.reports.layout.parts import rewrites_table, runs_table
from firstbad.reports.text import count


def lay_out(finding: findings.Finding, *, width: int) -> Report:
    """`width` is the room for a grid, in characters."""
    sections = [
        *_body(finding, width),
        section("Repairs", bullets(finding.repairs)),
        section(
            "Changes to the script",
            rewrites_table(finding),
            code(getattr(finding, "script_text", ""), detail=True, caption="The script that ran"),
        ),
        section("Notes", bullets(finding.notes)),
        section("To repeat", code(finding.repeat, "command")),
    ]
    return Report(
        title=f"firstbad {finding.command} {finding.repro}".strip(),
        status=_status(finding),
        summary=finding.summary or _status(finding).text,
        sections=[each for each in sections if each.blocks],
        footer=_footer(finding),
    )


def _body(finding: findings.Finding, width: int) -> list[Section]:
    match finding:
        case findings.BisectFinding():
            return bisection.sections(finding)
        case findings.MatrixFinding():
            return matrix.sections(finding, width)
        case findings.QualifyFinding():
            return qualification.sections(finding)
        case findings.HuntFinding():
            return hunt.sections(finding)
        case findings.TriageFinding():
            return triage.sections(finding)
        case findings.TrackerFinding():
            return []
        case findings.DiffFinding():
            return pairs.diff_sections(finding)
        case findings.ConfirmFinding():
            return pairs.confirm_sections(finding)
        case findings.DriftFinding():
            return pairs.drift_sections(finding)
        case findings.RunFinding():
            return single.run_sections(finding)
        case findings.ReduceFinding():
            return single.reduce_sections(finding)
        case findings.ImportFinding():
            return single.import_sections(finding)
        case findings.DoctorFinding():
            return single.doctor_sections(finding)
    return [section("Runs", runs_table(finding))]


def _status(finding: findings.Finding) -> TableCell:
    """The answer in a word or two."""
    match finding:
        case findings.HuntFinding(exit_status=1):
            return TableCell("Regression", "bad")
        case _ if not finding.complete:
            return TableCell("Incomplete", "unknown")
        case findings.ConfirmFinding(status=status) if finding.exit_status > 1:
            return TableCell(status.replace("-", " ").capitalize(), "unknown")
        case findings.DoctorFinding():
            return TableCell("Not ready", "bad") if finding.exit_status else TableCell("Ready", "good")
        case _ if finding.exit_status > 1:
            return TableCell("No answer", "unknown")
        case findings.BisectFinding(merely_changed=True):
            return TableCell("Change found")
        case findings.BisectFinding(first_fixed=str()):
            return TableCell("Fix found", "fixed")
        case findings.BisectFinding(first_bad=str()):
            return TableCell("Break found", "bad")
        case findings.MatrixFinding(cells=cells) if failing := sum(cell.group is not None for cell in cells):
            return TableCell(f"{failing:,} of {count(len(cells), 'cell')} failed", "bad")
    words = {
        "confirm": ("Fixed", "Not fixed"),
        "diff": ("Same", "Different"),
        "hunt": ("No regression", "Regression"),
        "qualify": ("No regression", "Regression"),
        "reduce": ("Reduced", "Failed"),
        "run": ("Good", "Bad"),
    }.get(finding.command)
    if words is None:
        return TableCell("Failed", "bad") if finding.exit_status else TableCell("Answered")
    return TableCell(words[1], "bad") if finding.exit_status else TableCell(words[0], "good")


def _footer(finding: findings.Finding) -> str:
    stored = sum(run.cached for run in finding.runs)
    runs = count(len(finding.runs), "run") + (f" ({stored:,} from the store)" if stored else "")
    parts = [
        f"firstbad {finding.firstbad}".strip(),
        runs if finding.runs else "",
        f"isolation: {finding.isolation}" if finding.isolation else "",
        finding.created,
    ]
    return ", ".join(filter(None, parts))
