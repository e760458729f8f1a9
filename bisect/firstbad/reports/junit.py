"""A finding as JUnit XML, for CI systems."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal
from xml.etree import ElementTree

from firstbad.judging.unchecked import unchecked_entries
from firstbad.model.findings import (
    Discovery,
    Entry,
    Finding,
    HuntFinding,
    MatrixCell,
    MatrixFinding,
    QualifyFinding,
    Run,
    TriageFinding,
)
from firstbad.reports import terminal
from firstbad.reports.layout import hunt, matrix, parts, qualification
from firstbad.reports.text import disarmed, excerpt, one_line, printable

Result = Literal["passed", "failure", "error", "skipped"]

_OF_ISSUES: dict[str, Result] = {"regression": "failure", "still-broken": "failure", "fixed": "passed"}


@dataclass(frozen=True)
class _Case:
    name: str
    result: Result
    message: str = ""
    text: str = ""
    seconds: float = 0


def render(finding: Finding) -> str:
    cases = _cases(finding)
    hides_the_status = finding.exit_status and not any(case.result in ("failure", "error") for case in cases)
    if not cases or hides_the_status or not finding.complete:
        cases.append(_answer(finding))
    results = Counter(case.result for case in cases)
    totals = {
        "name": f"firstbad.{one_line(finding.command)}",
        "tests": str(len(cases)),
        "failures": str(results["failure"]),
        "errors": str(results["error"]),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, skipped=str(results["skipped"]))
    suite.extend(_element(case, totals["name"]) for case in cases)
    ElementTree.SubElement(suite, "system-out").text = printable(finding.summary)
    ElementTree.indent(root)
    # In ASCII, the declaration holds whichever encoding the caller writes with.
    body = disarmed(ElementTree.tostring(root, encoding="us-ascii").decode(), "&#91;", "&#58;")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _cases(finding: Finding) -> list[_Case]:
    """A case for each cell. Other commands expect some runs to fail, so their one case is the answer."""
    if isinstance(finding, QualifyFinding):
        unchecked = set(map(id, unchecked_entries(finding)))
        entries = qualification.entries(finding)
        return [_entry_case(finding, kind, entry, id(entry) in unchecked) for kind, entry in entries]
    if isinstance(finding, HuntFinding) and finding.regressions:
        return [_discovery_case(finding, kind, each) for kind, each in hunt.discoveries(finding)]
    if isinstance(finding, TriageFinding):
        return [_Case(each.source, _OF_ISSUES.get(each.status, "skipped"), each.summary) for each in finding.issues]
    if isinstance(finding, MatrixFinding):
        return [_cell_case(finding, cell) for cell in finding.cells]
    return []


def _answer(finding: Finding) -> _Case:
    results: dict[int, Result] = {0: "passed", 1: "failure"}
    return _Case(
        f"{finding.command} {finding.repro}",
        results.get(finding.exit_status, "error"),
        finding.summary or f"exit status {finding.exit_status}",
        terminal.render(finding, colour=False, width=120),
        sum(run.seconds for run in finding.runs),
    )


def _entry_case(finding: QualifyFinding, kind: str, entry: Entry, is_unchecked: bool) -> _Case:
    results: dict[str, Result] = {"regressions": "failure", "fixes": "passed", "passing": "passed"}
    first_bad = f"first bad build {entry.first_bad}" if entry.first_bad else ""
    why = "; ".join(filter(None, [entry.reason, str(entry.signature or ""), first_bad]))
    message = ": ".join(filter(None, [qualification.word(kind, entry), why]))
    run = _run(finding, entry.candidate)
    result: Result = "error" if is_unchecked else results.get(kind, "skipped")
    return _case(_name(entry.repro, entry.axes), result, message, run)


def _discovery_case(finding: HuntFinding, kind: str, found: Discovery) -> _Case:
    results: dict[str, Result] = {"regressions": "failure", "fixes": "passed", "announced": "skipped"}
    name = f"{one_line(str(found.signature), 120)}[{', '.join(found.factors)}]"
    message = "; ".join(filter(None, [str(found.signature), found.reason]))
    case = _case(name, results[kind], message, _run(finding, found.candidate))
    return replace(case, text=f"{case.text}\n\n{found.script}".strip())


def _cell_case(finding: MatrixFinding, cell: MatrixCell) -> _Case:
    results: dict[str, Result] = {"good": "passed", "bad": "failure"}
    result = results.get(parts.outcome_tone(cell.status), "skipped") if cell.group is None else "failure"
    run = _run(finding, cell.run)
    message = str(run.signature) if run and run.signature else matrix.reason(finding, cell)
    return _case(_name(finding.repro, cell.axes), result, message, run)


def _run(finding: Finding, index: int | None) -> Run | None:
    return next((finding.runs[each] for each in parts.evidence(finding, index)), None)


def _name(repro: str, axes: dict[str, str]) -> str:
    return f"{repro}[{parts.assignments(axes)}]" if axes else repro


def _case(name: str, result: Result, message: str, run: Run | None) -> _Case:
    if run is None or result not in ("failure", "error"):
        return _Case(name, result, message, seconds=run.seconds if run else 0)
    output = excerpt(run.traceback or run.log, lines=200, columns=1000, from_end=True)
    return _Case(name, result, message, f"{output}\n\n{run.repeat}".strip(), run.seconds)


def _element(case: _Case, classname: str) -> ElementTree.Element:
    name = one_line(case.name)
    element = ElementTree.Element("testcase", classname=classname, name=name, time=f"{case.seconds:.3f}")
    if case.result != "passed":
        result = ElementTree.SubElement(element, case.result, message=one_line(case.message, 1000))
        result.text = printable(case.text)
    elif case.text:
        ElementTree.SubElement(element, "system-out").text = printable(case.text)
    return element
