"""A finding as one HTML file that needs nothing else."""

import base64
import hashlib
import json
from dataclasses import replace
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from firstbad.model.findings import Finding
from firstbad.reports import evidence
from firstbad.reports.blocks import Block, Facts, Report, Table, TableCell, Timeline, section
from firstbad.reports.layout import lay_out
from firstbad.reports.layout.parts import runs_table
from firstbad.reports.text import disarmed, one_line, printable

_GRID_WIDTH = 10_000  # the page scrolls sideways
# Laying out cells is what makes a large page slow, so the rest of a table waits to be asked for.
_ROWS_AT_FIRST = 100


def render(finding: Finding) -> str:
    style, script = _asset("report.css"), _asset("report.js")
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    template = _environment().get_template("report.html.jinja")
    # With no "<" in it, nothing in the data can end its script element.
    data = json.dumps(evidence.pack(finding), separators=(",", ":")).replace("<", "\\u003c")
    page = template.render(
        report=_with_other_runs(lay_out(finding, width=_GRID_WIDTH), finding),
        rows_at_first=_ROWS_AT_FIRST,
        policy=Markup(policy),
        style=Markup(style),
        script=Markup(script),
        evidence=Markup(disarmed(data, "\\u005b")),
    )
    return disarmed(page, "&#91;", "&#58;")


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("firstbad.reports", "page"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(one_line=one_line, printable=printable, kind=lambda block: type(block).__name__)
    return environment


def _asset(name: str) -> str:
    return (files("firstbad.reports") / "page" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _with_other_runs(report: Report, finding: Finding) -> Report:
    """Adds the runs to which no cell leads, such as cross-checks, so that all the evidence is in reach."""
    blocks = [block for each in report.sections for block in each.blocks]
    linked = {index for block in blocks for cell in _cells(block) for index in cell.runs}
    others = runs_table(finding, (index for index in range(len(finding.runs)) if index not in linked))
    return replace(report, sections=[*report.sections, section("Other runs", others)]) if others else report


def _cells(block: Block) -> list[TableCell]:
    match block:
        case Table():
            return [cell for row in block.rows for cell in row.cells]
        case Facts():
            return [cell for _, cell in block.items]
        case Timeline():
            return [stop.verdict for stop in block.stops if stop.verdict]
    return []
