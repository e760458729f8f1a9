"""An answer for a bug's thread: the answer and what to do, and folded away, all that it takes to repeat it."""

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise

from firstbad.model.findings import BisectFinding, Cause, ConfirmFinding, Finding, Run, Suspect, Triaged
from firstbad.reports.blocks import Block, Code, Report, Section, TableCell, code, facts, folded, row, section, table
from firstbad.reports.layout import advice, lay_out, parts

_NAME = "repro.py"
_MOST_ROWS = 8
_WIDTH = 160
_NEWS = {"fixed": "It has come back. ", "regression": "A new release has fixed it. "}
_NEWS["still-broken"] = _NEWS["regression"]


def of_issue(finding: Finding, issue: Triaged, was: str = "") -> Report:
    """`was` is its status before the last release changed that."""
    runs = [finding.runs[index] for index in parts.evidence(finding, *issue.runs)]
    key = [issue.last_good, issue.first_bad, issue.last_bad, issue.first_fixed, issue.passes_on, issue.newest]
    changes = parts.rewrites_table(Finding(command="", rewrites=issue.rewrites))
    is_proved = bool(issue.passes_on or issue.last_good)  # a saved finding may hold a script reduced with no good build
    sections = [
        _lead(advice.on_issue(issue), runs, key, issue.cause, issue.fix_cause, issue.suspects),
        _printed(issue.script, runs, issue.passes_on if issue.status == "fixed" else None),
        folded("A smaller script that shows the same", code(issue.reduced if is_proved else "", "python")),
        *_evidence(finding, issue.script, runs, changes, f"firstbad bisect {_NAME}"),
    ]
    return _report("triage", finding, _NEWS.get(was, "") + issue.summary, sections)


def of_finding(finding: Finding) -> Report:
    assert isinstance(finding, BisectFinding | ConfirmFinding)
    whole, what_to_do = lay_out(finding, width=_WIDTH), advice.on_finding(finding)
    if isinstance(finding, BisectFinding):
        key = [finding.last_good, finding.first_bad, finding.last_bad, _after_the_bug(finding)]
        lead = _lead(what_to_do, finding.runs, key, finding.cause, finding.fix_cause, finding.suspects)
        script, fixed = finding.script or finding.script_text, finding.first_fixed
    else:
        lead, script = _lead(what_to_do, finding.runs, [], None, finding.cause, []), finding.script
        fixed = finding.on if finding.status == "fixed" else None
    command = finding.repeat.replace(shlex.quote(finding.repro), _NAME, 1) if script else finding.repeat
    rest = [each for each in whole.sections if each.title not in ("To repeat", "Changes to the script")]
    *evidence, repeat = _evidence(finding, script, finding.runs, parts.rewrites_table(finding), command)
    sections = [lead, _printed(script, finding.runs, fixed), *evidence, *map(_fold, rest), repeat]
    return _report(finding.command, finding, whole.summary, sections)


def _after_the_bug(finding: BisectFinding) -> str | None:
    """The fix, or else the next build that was run: how it fails is for the reader to judge."""
    ran = [step.build for stage in finding.stages[:1] for step in stage.steps if step.verdict]
    return finding.first_fixed or dict(pairwise(ran)).get(finding.last_bad or "")


def _printed(script: str, runs: Sequence[Run], fixed: str | None) -> Section:
    """A pass says only that nothing was raised. What the script printed may show that all is not well."""
    logs = [run.log for run in runs if run.build == fixed and run.purpose == "test" and run.verdict == "good"]
    if not (logs and "print(" in script):
        return section("")
    last_line = logs[0].strip().rpartition("\n")[2][:_WIDTH]
    return section("", facts(("After the fix, its output ends with", TableCell(last_line, code=True))))


def _report(command: str, finding: Finding, summary: str, sections: list[Section]) -> Report:
    """With no time in it, so that the same answer is the same comment."""
    footer = f"firstbad {finding.firstbad} ran each release with the Python and the dependencies of its own day"
    return Report(f"firstbad {command}", TableCell(""), summary, [each for each in sections if each.blocks], footer)


def _lead(
    what_to_do: str,
    runs: Sequence[Run],
    key: Sequence[str | None],
    cause: Cause | None,
    fix_cause: Cause | None,
    suspects: Sequence[Suspect],
) -> Section:
    tests = {run.build: run for run in runs if run.purpose == "test" and run.repro == _repro_of(runs)}
    # With a flaky bug, a bad build's first run may have passed.
    tests |= {
        run.build: run
        for run in runs
        if (run.purpose, run.verdict) == ("repeat", "bad") and run.build in tests and tests[run.build].verdict == "good"
    }
    on_edges = [tests[build] for build in dict.fromkeys(key) if build in tests]
    shown = on_edges if len(on_edges) > 1 else list(tests.values())[:_MOST_ROWS]
    rows = (
        row(parts.short(run.build), run.python, TableCell(run.verdict, run.verdict), parts.failure_cell(run))
        for run in shown
    )
    suspect = min(suspects, key=lambda each: each.edge != "fix", default=None)
    place = TableCell(f"{suspect.function} in {suspect.file}", code=True) if suspect else None
    return section(
        "",
        facts(("What to do", what_to_do)),
        table(["Release", "Python", "Result", "Failure"], rows),
        facts(
            ("Due to", _other_than_the_package(None if cause == fix_cause else cause)),
            ("Fixed by", _other_than_the_package(fix_cause)),
            (f"Likely place of the {suspect.edge}" if suspect else "", place),
        ),
    )


def _repro_of(runs: Sequence[Run]) -> str:
    return next((run.repro for run in runs if run.purpose == "test"), "")


def _other_than_the_package(cause: Cause | None) -> str:
    return ", ".join(cause.changes) if cause and cause.kind != "package" else ""


def _evidence(finding: Finding, script: str, runs: Sequence[Run], changes: Block | None, command: str) -> list[Section]:
    """The last is how to repeat it."""
    ran = [run for run in runs if run.purpose == "test" and run.versions and run.outcome != "unbuildable"]
    shown = min(ran, key=lambda run: (run.verdict != "bad", run.port is not None), default=None)
    is_alone = shown and script and shown.port is None and not shown.wheels
    return [
        folded("The script", code(script, "python"), changes),
        folded("Its output", _output(shown) if shown else None),
        folded(
            "To repeat it",
            code(_with_uv(shown), "command", caption=f"With the script saved as {_NAME}, and every version as it ran")
            if shown and is_alone
            else None,
            code(command if script or finding.command != "triage" else "", "command", caption="The whole search"),
        ),
    ]


def _output(run: Run) -> Block | None:
    """The log's lines are those of the script shown, whereas the traceback's are those of the user's own file."""
    is_in_log = "Traceback" in run.log and parts.error_line(run.log, run) is not None
    text = run.log if is_in_log or not run.traceback else run.traceback
    return code(parts.up_to_error(text, run), caption=f"On {parts.short(run.build)}")


def _fold(shown: Section) -> Section:
    """Less its traceback, which the comment has already."""
    is_output = [isinstance(each, Code) and each.kind == "output" and each.detail for each in shown.blocks]
    blocks = [block for block, is_known in zip(shown.blocks, is_output, strict=True) if not is_known]
    return folded(re.sub(r"[^\w .,()-]", "", shown.title)[:80], *blocks)


def _with_uv(run: Run) -> str:
    variables = ["env", "--", *(f"{name}={value}" for name, value in run.env.items())] if run.env else []
    pins = ",".join(f"{name}=={version}" for name, version in run.versions.items())
    python = ".".join(run.python.split(".")[:2])
    return shlex.join(
        [*variables, "uv", "run", "--isolated", "--no-project", "--python", python, "--with", pins, "python", _NAME]
    )
