"""Renders a finding as one self-contained HTML file."""

import base64
import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from firstbad.model.records import RunRecord
from firstbad.output import parts, rebuild
from firstbad.output.blocks import Block, Facts, Report, Table, TableCell, Timeline, section
from firstbad.output.finding import Finding
from firstbad.output.parts import build_report, run_facts, runs_table
from firstbad.output.text import escape_workflow_commands, one_line, printable

_GRID_WIDTH = 10_000  # the page scrolls sideways
# Laying out cells is what makes a large page slow, so further rows stay hidden until the reader asks for them.
_ROWS_AT_FIRST = 100


_Piece = str | tuple[int, ...]


class _TextPool:
    """Numbers texts and stores each once, to keep the page small.

    A piece is a string, or the numbers of the pieces that make it up.
    """

    def __init__(self) -> None:
        self._numbers: dict[_Piece, int] = {}

    def add(self, piece: _Piece) -> int:
        """Store a piece if it is new, and return its number."""
        return self._numbers.setdefault(piece, len(self._numbers))

    def join(self, texts: Iterable[str]) -> int:
        """Store a text as its parts, which other texts can share, and return its number. Locks share most lines."""
        return self.add(tuple(map(self.add, texts)))

    def pieces(self) -> list[_Piece]:
        return [printable(piece) if isinstance(piece, str) else piece for piece in self._numbers]


def pack(finding: Finding) -> dict[str, object]:
    """Return the details of every run, in the compact form that the page's script reads."""
    pool = _TextPool()
    runs = [_pack_run(run, finding.repro, pool) for run in finding.runs]
    return {"runs": runs, "pool": pool.pieces()}


def _pack_run(run: RunRecord, repro: str, pool: _TextPool) -> dict[str, object]:
    run = run if run.repro else run.model_copy(update={"repro": repro})
    return {
        "name": one_line(f"{parts.short_label(run.build)}: {run.verdict}"),
        "title": one_line(f"{run.repro} on {parts.short_label(run.build)}".removeprefix(" on ")),
        "facts": [(pool.add(label), pool.add(text)) for label, text in _labelled_facts(run) if text],
        "texts": [(pool.add(title), number) for title, number in _long_texts(run, pool)],
    }


def _labelled_facts(run: RunRecord) -> list[tuple[str, str]]:
    shared = run_facts(run)
    return [
        ("Cell", parts.format_assignments(run.axes)),
        *((label, cell.text) for label, cell in (shared.items if shared else [])),
        ("Purpose", "" if run.purpose == "test" else run.purpose),
        ("Repairs", "; ".join(run.repairs)),
        ("Installer", run.installer),
    ]


def _long_texts(run: RunRecord, pool: _TextPool) -> list[tuple[str, int]]:
    """Add a run's traceback, log, lock and so on to `pool`. Return each one's title and number."""
    values = "\n".join(f"{name} = {parts.format_watched_value(value)}" for name, value in run.values.items())
    plain = {"Traceback": run.traceback, "Log": run.log, "Watched values": values, "Repeat": run.repeat}
    texts = [(title, pool.add(text)) for title, text in plain.items() if text]
    if run.versions:
        lines = (pool.join(_split_words(command)) for command in rebuild.commands(run))
        texts.append(("Lock", pool.join(_lock_line(run, name) for name in run.versions)))
        texts.append(("Rebuild without firstbad", pool.add(tuple(lines))))
    return texts


def _lock_line(run: RunRecord, name: str) -> str:
    origin = f"  # {run.wheels[name]}" if name in run.wheels else ""
    return f"{name}=={run.versions[name]}{origin}\n"


def _split_words(line: str) -> list[str]:
    """Split a line into words that keep their trailing space or newline, so that they join back into the line."""
    *words, last = line.split(" ")
    return [*(f"{word} " for word in words), f"{last}\n"]


def render(finding: Finding) -> str:
    folder = files("firstbad.output") / "page"
    style, script = ((folder / name).read_text(encoding="utf-8") for name in ("report.css", "report.js"))
    policy = (
        f"default-src 'none'; style-src '{_csp_hash(style)}'; script-src '{_csp_hash(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    template = _jinja_environment().get_template("report.html.jinja")
    # With no "<" in it, nothing in the data can end its script element.
    data = json.dumps(pack(finding), separators=(",", ":")).replace("<", "\\u003c")
    page = template.render(
        report=_with_other_runs(build_report(finding, width=_GRID_WIDTH), finding),
        rows_at_first=_ROWS_AT_FIRST,
        policy=Markup(policy),
        style=Markup(style),
        script=Markup(script),
        evidence=Markup(escape_workflow_commands(data, "\\u005b")),
    )
    return escape_workflow_commands(page, "&#91;", "&#58;")


def _jinja_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("firstbad.output", "page"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(one_line=one_line, printable=printable, kind=lambda block: type(block).__name__)
    return environment


def _csp_hash(text: str) -> str:
    """Return the hash by which a Content-Security-Policy allows this inline script or style."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _with_other_runs(report: Report, finding: Finding) -> Report:
    """Add a table of the runs that no cell links to, such as cross-checks, so that every run can be opened."""
    blocks = [block for each in report.sections for block in each.blocks]
    linked = {index for block in blocks for cell in _cells_in(block) for index in cell.runs}
    others = runs_table(finding, (index for index in range(len(finding.runs)) if index not in linked))
    return replace(report, sections=[*report.sections, section("Other runs", others)]) if others else report


def _cells_in(block: Block) -> list[TableCell]:
    match block:
        case Table():
            return [cell for row in block.rows for cell in row.cells]
        case Facts():
            return [cell for _, cell in block.items]
        case Timeline():
            return [stop.verdict for stop in block.stops if stop.verdict]
    return []
