"""A finding for the screen. A stored answer must print at once, so import nothing heavy here."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from tabulate import tabulate

from firstbad.model.sentences import count
from firstbad.output.blocks import Block, Bullets, Code, Facts, Section, Table, TableCell
from firstbad.output.finding import Finding
from firstbad.output.parts import lay_out
from firstbad.output.text import disarmed, excerpt, one_line, printable

_STYLES = {"bold": 1, "muted": 2, "bad": 31, "good": 32, "unknown": 33, "fixed": 36}
_ROWS = 60
_LINES = 30
_CELL = 300
_NARROWEST_COLUMN = 8


def render(finding: Finding, *, colour: bool, width: int) -> str:
    screen = _Screen(colour, max(width, 20))
    report = lay_out(finding, width=screen.width)
    summary = screen.paint(screen.fill(report.summary), "bold")
    return disarmed("\n\n".join(filter(None, [summary, *map(screen.section, report.sections)])) + "\n")


@dataclass(frozen=True)
class _Screen:
    colour: bool
    width: int

    def section(self, section: Section) -> str:
        body = "\n\n".join(filter(None, map(self.block, section.blocks)))
        return f"{self.paint(self.fill(section.title), 'bold')}\n{body}" if body else ""

    def block(self, block: Block) -> str:
        match block:
            case Bullets():
                items = [self.fill(item, "- ") for item in block.items[:_ROWS]]
                return "\n".join(items + self.more(len(block.items) - _ROWS, "item"))
            case Facts():
                return self.facts(block)
            case Code(detail=False):
                return self.code(block)
            case Table(page_only=False):
                return self.table(block)
        return ""

    def facts(self, block: Facts) -> str:
        indent = max(len(label) for label, _ in block.items) + 2
        return "\n".join(self.fill(cell.text, f"{label}:".ljust(indent)) for label, cell in block.items)

    def code(self, block: Code) -> str:
        if block.kind in ("command", "python"):  # neither wrapped nor cut, so that it can be pasted
            return textwrap.indent(printable(block.text).strip("\n"), "  ")
        text = excerpt(block.text, lines=_LINES, columns=_CELL, from_end=block.kind == "output")
        tones = {"+": "good", "-": "bad"} if block.kind == "diff" else {}
        # The bar keeps a repro's output from passing for ours.
        lines = [f"| {self.paint(line, tones.get(line[:1], ''))}".rstrip() for line in text.split("\n")]
        return "\n".join([self.fill(f"{block.caption}:"), *lines] if block.caption else lines)

    def table(self, block: Table) -> str:
        rows = [block.rows[index].cells for index in block.kept(_ROWS)]
        headers = [TableCell(header) for header in block.headers]
        widths = _fit([headers, *rows], self.width)
        body = [[self.cell(*pair) for pair in zip(cells, widths, strict=True)] for cells in rows]
        # tabulate pads each header by two, which `_fit` has allowed for.
        titles = [self.cell(cell, width - 2) for cell, width in zip(headers, widths, strict=True)]
        text = tabulate(body, titles, tablefmt="simple", disable_numparse=True)
        return "\n".join([text, *self.more(len(block.rows) - len(rows), "row")])

    def cell(self, cell: TableCell, width: int) -> str:
        text = one_line(cell.text, width if cell.clip else _CELL)
        return self.paint("\n".join(textwrap.wrap(text, width, break_on_hyphens=False)), cell.tone)

    def more(self, number: int, noun: str) -> list[str]:
        if number <= 0:
            return []
        return [self.fill(f"... and {count(number, 'more ' + noun)}, in the HTML and JSON reports.")]

    def fill(self, text: str, lead: str = "") -> str:
        return textwrap.fill(
            one_line(text, 2000),
            self.width,
            initial_indent=lead,
            subsequent_indent=" " * len(lead),
            break_long_words=False,
            break_on_hyphens=False,
        )

    def paint(self, text: str, style: str) -> str:
        if not (self.colour and style and text):
            return text
        return "\n".join(f"\x1b[{_STYLES[style]}m{line}\x1b[0m" for line in text.split("\n"))


def _fit(rows: Sequence[Sequence[TableCell]], room: int) -> list[int]:
    """Column widths for `rows`, headers first. The widest column gives way until the table fits."""
    widths = [
        max(len(one_line(header.text, _CELL)) + 2, 3, *(len(one_line(cell.text, _CELL)) for cell in cells))
        for header, *cells in zip(*rows, strict=True)
    ]
    room -= 2 * (len(widths) - 1)
    while sum(widths) > room and max(widths) > _NARROWEST_COLUMN:
        widths[widths.index(max(widths))] -= 1
    return widths
