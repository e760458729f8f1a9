"""The layouts of findings that compare two sides: diff, confirm and drift."""

from firstbad.model.findings import ConfirmFinding, DiffFinding, DriftFinding, Run
from firstbad.reports.blocks import Section, Table, TableCell, bullets, code, facts, row, section, table
from firstbad.reports.layout import parts


def diff_sections(finding: DiffFinding) -> list[Section]:
    left, right, *_ = *finding.sides, "left", "right"
    return [
        section("Side by side", _side_by_side(finding.runs[:2], [left, right])),
        section("Differences", *parts.differences_blocks(finding.differences, left, right)),
        section("Set aside, as the baseline differs from itself", bullets(finding.set_aside)),
        section("Lock changes", parts.lock_changes_table(finding.lock_changes, left, right)),
    ]


def _side_by_side(runs: list[Run], sides: list[str]) -> Table | None:
    if not runs:
        return None
    outcomes = [TableCell(run.outcome, parts.outcome_tone(run.outcome), runs=(n,)) for n, run in enumerate(runs)]
    rows = [row("Outcome", *outcomes), row("Python", *(run.python for run in runs))]
    if any(run.signature for run in runs):
        rows.append(row("Failure", *(parts.signature_cell(run.signature) for run in runs)))
    if any(run.reason for run in runs):
        rows.append(row("Reason", *(run.reason for run in runs)))
    for name in dict.fromkeys(name for run in runs for name in run.values):
        rows.append(row(TableCell(name, code=True), *(_value(run, name) for run in runs)))
    return table(["Side", *map(parts.short, sides[: len(runs)])], rows)


def _value(run: Run, name: str) -> TableCell:
    if name not in run.values:
        return TableCell("not set")
    return TableCell(parts.watched(run.values[name]), code=True, clip=True)


def confirm_sections(finding: ConfirmFinding) -> list[Section]:
    bug = next((run for run in finding.runs if run.verdict == "bad"), None)
    return [
        section(f"Runs of {finding.package}", parts.runs_table(finding)),
        _obstacle(finding),
        section("Cause", *parts.cause_blocks("Gone with", finding.cause)),
        section(
            "The bug",
            facts(("Failure", parts.signature_cell(finding.signature))),
            parts.output(bug, f"On {parts.short(bug.build)}", detail=True) if bug else None,
        ),
    ]


def _obstacle(finding: ConfirmFinding) -> Section:
    """The other failure, where one kept the command from an answer."""
    unjudged = [run for run in finding.runs if run.verdict == "unknown"]
    if finding.status in ("fixed", "not-fixed") or not unjudged:
        return section("")
    run = unjudged[-1]
    return section(
        f"What happened instead on {parts.short(run.build)}",
        facts(("Failure", parts.signature_cell(run.signature)), ("Reason", run.reason)),
        parts.output(run),
    )


def drift_sections(finding: DriftFinding) -> list[Section]:
    return [
        section(
            "Cause",
            facts(("Failure", parts.signature_cell(finding.signature))),
            *parts.cause_blocks("Due to", finding.cause),
        ),
        section("Constraints that restore the script", code("\n".join(finding.constraints), "command")),
        section("Lock changes", parts.lock_changes_table(finding.lock_changes, finding.good, finding.bad)),
        section("Runs", parts.runs_table(finding)),
    ]
