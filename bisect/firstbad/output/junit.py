"""Renders a finding as JUnit XML, for CI systems."""

from collections import Counter
from xml.etree import ElementTree

from firstbad.output import terminal
from firstbad.output.blocks import JunitCase, JunitResult
from firstbad.output.finding import Finding
from firstbad.output.text import escape_workflow_commands, one_line, printable


def render(finding: Finding) -> str:
    cases = finding.junit_cases()
    no_case_shows_failure = finding.exit_status and not any(case.result in ("failure", "error") for case in cases)
    if not cases or no_case_shows_failure or not finding.complete:
        cases.append(_overall_case(finding))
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
    suite.append(_properties_element(finding))
    suite.extend(_testcase_element(case, totals["name"]) for case in cases)
    ElementTree.SubElement(suite, "system-out").text = printable(finding.summary)
    ElementTree.indent(root)
    # In ASCII, the declaration holds whichever encoding the caller writes with.
    body = escape_workflow_commands(ElementTree.tostring(root, encoding="us-ascii").decode(), "&#91;", "&#58;")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _properties_element(finding: Finding) -> ElementTree.Element:
    cost = finding.cost
    values: list[tuple[str, object]] = [
        ("cost.seconds", cost.seconds),
        ("cost.downloaded_bytes", cost.downloaded_bytes),
    ]
    values += [(f"cost.stages.{stage}", seconds) for stage, seconds in cost.stages]
    values += [("decision", decision.text)] if (decision := finding.decision()) else []
    element = ElementTree.Element("properties")
    for name, value in (*values, *(("gpu", each) for each in finding.gpus)):
        ElementTree.SubElement(element, "property", name=name, value=one_line(str(value)))
    return element


def _overall_case(finding: Finding) -> JunitCase:
    """Return one test case that stands for the whole finding, and passes only if its exit status is 0."""
    results: dict[int, JunitResult] = {0: "passed", 1: "failure"}
    return JunitCase(
        f"{finding.command} {finding.repro}",
        results.get(finding.exit_status, "error"),
        finding.summary or f"exit status {finding.exit_status}",
        terminal.render(finding, colour=False, width=120),
        sum(run.seconds for run in finding.runs),
    )


def _testcase_element(case: JunitCase, classname: str) -> ElementTree.Element:
    name = one_line(case.name)
    element = ElementTree.Element("testcase", classname=classname, name=name, time=f"{case.seconds:.3f}")
    if case.result != "passed":
        result = ElementTree.SubElement(element, case.result, message=one_line(case.message, 1000))
        result.text = printable(case.text)
    elif case.text:
        ElementTree.SubElement(element, "system-out").text = printable(case.text)
    return element
