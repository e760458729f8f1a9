"""The layouts of findings about one thing: a run, a reduced script, an imported bug report, or the machine."""

from firstbad.model.findings import DoctorFinding, ImportFinding, ReduceFinding, Run, RunFinding
from firstbad.reports.blocks import Facts, Section, TableCell, Tone, bullets, code, facts, row, section, table
from firstbad.reports.layout import parts
from firstbad.reports.text import count, size


def run_sections(finding: RunFinding) -> list[Section]:
    if not finding.runs:
        return []
    # Any later test is of a build that was run to learn what the bug is.
    index = next((number for number, run in enumerate(finding.runs) if run.purpose == "test"), 0)
    run = finding.runs[index]
    values = (row(name, TableCell(parts.watched(value), code=True)) for name, value in run.values.items())
    return [
        section(f"{finding.package} {parts.short(run.build)}", run_facts(run, (index,))),
        section("Watched values", table(["Name", "Value"], values)),
        section("Traceback" if run.traceback else "End of the log", parts.output(run)),
    ]


def run_facts(run: Run, link: tuple[int, ...] = ()) -> Facts | None:
    took = f"{run.seconds:,.1f} s" + (f", {size(run.peak_memory)} at peak" if run.peak_memory else "")
    return facts(
        ("Outcome", TableCell(run.outcome, parts.outcome_tone(run.outcome), runs=link)),
        ("Verdict", run.verdict),
        ("Failure", parts.signature_cell(run.signature)),
        ("Reason", run.reason),
        ("Python", run.python),
        ("Dependencies as of", run.as_of),
        ("Variables", parts.assignments(run.env)),
        ("Yanked", "yes" if run.yanked else ""),
        ("Took", took + (" (from the store)" if run.cached else "")),
    )


def reduce_sections(finding: ReduceFinding) -> list[Section]:
    sizes = [
        f"{count(each.lines, 'line')}, {each.tokens:,} tokens" if each else ""
        for each in (finding.before, finding.after)
    ]
    needs = ((need.setting, run) for need in finding.needs for run in parts.evidence(finding, need.run))
    rows = (row(TableCell(setting, code=True), _instead(finding.runs[run], run)) for setting, run in needs)
    return [
        section("The reduced script", code(finding.script, "python")),
        section(
            "The reduction",
            facts(
                ("Failure", parts.signature_cell(finding.signature)),
                *zip(("Before", "After"), sizes, strict=True),
                ("Runs", f"{finding.tried:,}" + (f", of which {finding.warm:,} warm" if finding.warm else "")),
                ("Written to", TableCell(finding.output or "", code=True)),
            ),
        ),
        section("What the bug needs", table(["Setting", "Without it"], rows)),
        section("Runs", None if finding.script else parts.runs_table(finding)),
    ]


def _instead(run: Run, index: int) -> TableCell:
    if run.outcome == "timeout":
        return TableCell(f"still running {run.reason}", runs=(index,))
    return TableCell(str(run.signature or "passes"), code=bool(run.signature), runs=(index,), clip=True)


def import_sections(finding: ImportFinding) -> list[Section]:
    return [
        section(
            "From the report",
            facts(
                ("Package", finding.package),
                ("Python", finding.python),
                ("Failure", parts.signature_cell(finding.signature)),
                ("Script", TableCell(finding.script or "", code=True)),
            ),
            table(["Package", "Version"], (row(*pin) for pin in finding.versions.items())),
        ),
        section("Missing", bullets(finding.missing)),
        section("Runs", parts.runs_table(finding)),
    ]


def doctor_sections(finding: DoctorFinding) -> list[Section]:
    tones: dict[str, Tone] = {"ok": "good", "limited": "unknown", "broken": "bad"}
    rows = (row(each.subject, TableCell(each.status, tones[each.status]), each.detail) for each in finding.checks)
    return [
        section("Checks", table(["What", "State", "Detail"], rows)),
        section("Remedies", bullets([f"{each.subject}: {each.remedy}" for each in finding.checks if each.remedy])),
    ]
