"""The reader of bug reports, with the built-in profiles."""

import ast

from firstbad import bug_reports as issues
from firstbad.judging.complaints import ReportedBug
from firstbad.model.outcome import Outcome, StatementOutput
from firstbad.profiles import load_profiles

PROFILES = load_profiles()


def parse(text, package=None, exports=None):
    """`exports` are the package's public names, by module."""
    return issues.parse(text, PROFILES, package, lambda *_: exports or {})


def script_of(report):
    return report.readings[0].source if report.readings else None


def notes_of(report):
    return report.notes + (report.readings[0].notes if report.readings else [])


def outputs_in(text, *roles):
    """The outputs that a report quotes, each with what it says of it."""
    symptoms = parse(text).readings[0].symptoms
    return [(each.seen, each.role) for each in symptoms if each.kind == "output" and (not roles or each.role in roles)]


def failures_in(text):
    kinds = ("error", "hang", "crash", "warning")
    return [(each.kind, each.seen) for each in parse(text).readings[0].symptoms if each.kind in kinds]


def followed(text, *outputs):
    """Match a report with a run whose statements print these. Return each wrong output, with those expected of it."""
    reading = parse(text).readings[0]
    statements = [ast.unparse(node) for node in ast.parse(reading.source).body if "print(" in ast.unparse(node)]
    printed = [
        StatementOutput(code, line, f"{output}\n")
        for line, (code, output) in enumerate(zip(statements, outputs, strict=True))
    ]
    outcome = Outcome(status="pass", stdout="".join(each.text for each in printed), printed=printed)
    return [
        (
            each.printed.text.rstrip("\n"),
            *dict.fromkeys(quote.seen for quote in each.expected if quote.kind == "output"),
        )
        for match in ReportedBug(reading.symptoms).matches(outcome)
        for each in match.bug.statements
    ]
