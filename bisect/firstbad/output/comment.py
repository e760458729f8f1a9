"""Builds a comment for a bug's thread: the answer and what to do, then collapsed sections on how to repeat it."""

import re
import shlex
from collections.abc import Sequence

from firstbad.model.outcome import SetupFault
from firstbad.model.records import Cause, RunRecord, Suspect
from firstbad.output import parts
from firstbad.output.blocks import Block, Code, Report, Section, TableCell, code, facts, folded, row, section, table
from firstbad.output.finding import Finding
from firstbad.output.parts import build_report

_ADVICE_BY_FAULT = {
    "package": "Install {subject}.",
    "file": "Please make the script create its own data: it reads {subject}, which only you have.",
    "network": "Please put the data into the script: runs have no network.",
    "argument": "Please put the values of the command-line arguments into the script.",
    "variable": "Please set {subject} in the script.",
    "input": "Please put the typed input into the script.",
    "gpu": "Please say whether the bug also shows on the CPU: runs have no GPU.",
    "cluster": "Please make the script start its own cluster.",
    "compiler": "Nothing is missing from the report: the machine that ran it has no C++ compiler.",
    "typo": "Please add the missing {subject}, or fix its spelling.",
    "name": "Check the spelling of {subject}, and whether your version has it.",
}
_GENERAL_ADVICE = "Please check the versions of the other packages, and list them."
SCRIPT_NAME = "repro.py"
_MOST_ROWS = 8
_WIDTH = 160


def advise_upgrade(package: str, release: str | None, cause: Cause | None) -> str:
    """Advise an upgrade of the dependency or Python that fixed the bug, or else of the package itself."""
    if cause and cause.kind in ("dependency", "python") and cause.package and cause.version:
        return f"Upgrade {cause.package} to {cause.version}."
    return f"Upgrade {package} to {release}." if release else ""


def advise_downgrade(package: str, release: str | None, cause: Cause | None) -> str:
    """Advise staying on the last good version of whatever caused the bug."""
    if cause and cause.kind in ("dependency", "python") and cause.package and cause.last_good:
        package, release = cause.package, cause.last_good
    return f"Until there is a fix, use {package} {release}." if release else ""


def advise_on_setup(fault: SetupFault | None) -> str:
    """Tell the reporter how to fix a problem with the script's set-up, such as a missing file."""
    advice = _ADVICE_BY_FAULT.get(fault.kind, _GENERAL_ADVICE) if fault else _GENERAL_ADVICE
    subject = fault.subject if fault and fault.subject != "<path>" else ""
    return advice.format(subject=subject or "something")


def advise_without_answer(finding: Finding) -> str:
    """Advise on the set-up, if that is what stopped every failing run."""
    faults = [run.setup_fault for run in finding.runs if run.purpose == "test" and run.outcome == "fail"]
    return advise_on_setup(faults[0]) if faults and all(faults) else ""


def comment_with_details(finding: Finding, lead: Section, script: str, fixed: str | None) -> Report:
    """Make a comment that opens with `lead`, and holds the finding's own sections folded away."""
    full = build_report(finding, width=_WIDTH)
    command = finding.repeat.replace(shlex.quote(finding.repro), SCRIPT_NAME, 1) if script else finding.repeat
    rest = [each for each in full.sections if each.title not in ("To repeat", "Changes to the script")]
    *evidence, repeat = evidence_sections(finding, script, finding.runs, parts.rewrites_table(finding), command)
    sections = [
        lead,
        output_after_fix(script, finding.runs, fixed),
        *evidence,
        *map(_fold_without_output, rest),
        repeat,
    ]
    return comment_report(finding.command, finding, full.summary, sections)


def output_after_fix(script: str, runs: Sequence[RunRecord], fixed: str | None) -> Section:
    """Show the last line that the script printed on the fixed build.

    A pass means only that nothing was raised, so the output may reveal that something is still wrong.
    """
    logs = [run.log for run in runs if run.build == fixed and run.purpose == "test" and run.verdict == "good"]
    if not (logs and "print(" in script):
        return section("")
    last_line = logs[0].strip().rpartition("\n")[2][:_WIDTH]
    return section("", facts(("After the fix, its output ends with", TableCell(last_line, code=True))))


def comment_report(command: str, finding: Finding, summary: str, sections: list[Section]) -> Report:
    """Assemble a comment. It has no timestamp, so that the same answer always gives the same text."""
    footer = f"firstbad {finding.firstbad} ran each release with the Python and the dependencies of its own day"
    return Report(f"firstbad {command}", TableCell(""), summary, [each for each in sections if each.blocks], footer)


def lead_section(
    what_to_do: str,
    runs: Sequence[RunRecord],
    key: Sequence[str | None],
    cause: Cause | None,
    fix_cause: Cause | None,
    suspects: Sequence[Suspect],
) -> Section:
    """Build the top of a comment: what to do, a table of results, and the cause.

    The table shows the builds in `key`, or the first few that were tested if `key` names fewer than two of them.
    """
    repro = next((run.repro for run in runs if run.purpose == "test"), "")
    tests = {run.build: run for run in runs if run.purpose == "test" and run.repro == repro}
    # With a flaky bug, a bad build's first run may have passed.
    tests |= {
        run.build: run
        for run in runs
        if (run.purpose, run.verdict) == ("repeat", "bad") and run.build in tests and tests[run.build].verdict == "good"
    }
    key_runs = [tests[build] for build in dict.fromkeys(key) if build in tests]
    shown = key_runs if len(key_runs) > 1 else list(tests.values())[:_MOST_ROWS]
    rows = (
        row(parts.short_label(run.build), run.python, TableCell(run.verdict, run.verdict), parts.failure_cell(run))
        for run in shown
    )
    suspect = min(suspects, key=lambda each: each.edge != "fix", default=None)
    place = TableCell(f"{suspect.function} in {suspect.file}", code=True) if suspect else None
    return section(
        "",
        facts(("What to do", what_to_do)),
        table(["Release", "Python", "Result", "Failure"], rows),
        facts(
            ("Due to", _changes_outside_package(None if cause == fix_cause else cause)),
            ("Fixed by", _changes_outside_package(fix_cause)),
            (f"Likely place of the {suspect.edge}" if suspect else "", place),
        ),
    )


def _changes_outside_package(cause: Cause | None) -> str:
    """List the changes that make up a cause, unless the cause is the package under test itself."""
    return ", ".join(cause.changes) if cause and cause.kind != "package" else ""


def evidence_sections(
    finding: Finding, script: str, runs: Sequence[RunRecord], changes: Block | None, command: str
) -> list[Section]:
    """Build three collapsed sections: the script, its output, and how to repeat it.

    With no script to show, `command` is left out unless it is the finding's own, which needs no saved script.
    """
    ran = [run for run in runs if run.purpose == "test" and run.versions and run.outcome != "unbuildable"]
    shown = min(ran, key=lambda run: (run.verdict != "bad", run.port is not None), default=None)
    uv_can_repeat = shown and script and shown.port is None and not shown.wheels
    return [
        folded("The script", code(script, "python"), changes),
        folded("Its output", _log_or_traceback(shown) if shown else None),
        folded(
            "To repeat it",
            code(
                _uv_run_command(shown),
                "command",
                caption=f"With the script saved as {SCRIPT_NAME}, and every version as it ran",
            )
            if shown and uv_can_repeat
            else None,
            code(command if script or command == finding.repeat else "", "command", caption="The whole search"),
        ),
    ]


def _log_or_traceback(run: RunRecord) -> Block | None:
    """Show a run's log if it holds the error, or else its traceback.

    The log's line numbers match the script in the comment, whereas the traceback's match the user's own file.
    """
    is_in_log = "Traceback" in run.log and parts.error_line(run.log, run) is not None
    text = run.log if is_in_log or not run.traceback else run.traceback
    return code(parts.up_to_error(text, run), caption=f"On {parts.short_label(run.build)}")


def _fold_without_output(shown: Section) -> Section:
    """Collapse a section, and drop its traceback, which the comment already shows."""
    is_output = [isinstance(each, Code) and each.kind == "output" and each.detail for each in shown.blocks]
    blocks = [block for block, is_known in zip(shown.blocks, is_output, strict=True) if not is_known]
    return folded(re.sub(r"[^\w .,()-]", "", shown.title)[:80], *blocks)


def _uv_run_command(run: RunRecord) -> str:
    """Return a `uv run` command that repeats the run with the same Python, versions and variables."""
    variables = ["env", "--", *(f"{name}={value}" for name, value in run.env.items())] if run.env else []
    pins = ",".join(f"{name}=={version}" for name, version in run.versions.items())
    python = ".".join(run.python.split(".")[:2])
    return shlex.join(
        [
            *variables,
            "uv",
            "run",
            "--isolated",
            "--no-project",
            "--python",
            python,
            "--with",
            pins,
            "python",
            SCRIPT_NAME,
        ]
    )
