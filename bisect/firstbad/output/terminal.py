"""Renders a finding for the terminal. A stored answer must print at once, so import nothing heavy here."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from tabulate import tabulate

from firstbad.model.sentences import count_noun
from firstbad.output.blocks import Block, Bullets, Code, Facts, Section, Table, TableCell
from firstbad.output.finding import Finding
from firstbad.output.parts import build_report
from firstbad.output.text import escape_workflow_commands, excerpt, one_line, printable

_STYLES = {"bold": 1, "muted": 2, "bad": 31, "good": 32, "unknown": 33, "fixed": 36}
_MAX_ROWS = 60
_MAX_LINES = 30
_MAX_CELL_LENGTH = 300
_NARROWEST_COLUMN = 8


def render(finding: Finding, *, colour: bool, width: int) -> str:
    screen = _Screen(colour, max(width, 20))
    report = build_report(finding, width=screen.width)
    summary = screen.styled(screen.wrap(report.summary), "bold")
    return escape_workflow_commands(
        "\n\n".join(filter(None, [summary, *map(screen.render_section, report.sections)])) + "\n"
    )


@dataclass(frozen=True)
class _Screen:
    colour: bool
    width: int

    def render_section(self, section: Section) -> str:
        body = "\n\n".join(filter(None, map(self.render_block, section.blocks)))
        return f"{self.styled(self.wrap(section.title), 'bold')}\n{body}" if body else ""

    def render_block(self, block: Block) -> str:
        match block:
            case Bullets():
                items = [self.wrap(item, "- ") for item in block.items[:_MAX_ROWS]]
                return "\n".join(items + self.omission_notice(len(block.items) - _MAX_ROWS, "item"))
            case Facts():
                return self.render_facts(block)
            case Code(detail=False):
                return self.render_code(block)
            case Table(page_only=False):
                return self.render_table(block)
        return ""

    def render_facts(self, block: Facts) -> str:
        indent = max(len(label) for label, _ in block.items) + 2
        return "\n".join(self.wrap(cell.text, f"{label}:".ljust(indent)) for label, cell in block.items)

    def render_code(self, block: Code) -> str:
        if block.kind in ("command", "python"):  # neither wrapped nor cut, so that it can be pasted
            return textwrap.indent(printable(block.text).strip("\n"), "  ")
        text = excerpt(block.text, lines=_MAX_LINES, columns=_MAX_CELL_LENGTH, from_end=block.kind == "output")
        tones = {"+": "good", "-": "bad"} if block.kind == "diff" else {}
        # The bar at the start of each line keeps a script's output from being mistaken for firstbad's.
        lines = [f"| {self.styled(line, tones.get(line[:1], ''))}".rstrip() for line in text.split("\n")]
        return "\n".join([self.wrap(f"{block.caption}:"), *lines] if block.caption else lines)

    def render_table(self, block: Table) -> str:
        rows = [block.rows[index].cells for index in block.shown_rows(_MAX_ROWS)]
        headers = [TableCell(header) for header in block.headers]
        widths = _column_widths([headers, *rows], self.width)
        body = [[self.render_cell(*pair) for pair in zip(cells, widths, strict=True)] for cells in rows]
        # tabulate pads each header by two, which `_column_widths` has allowed for.
        titles = [self.render_cell(cell, width - 2) for cell, width in zip(headers, widths, strict=True)]
        text = tabulate(body, titles, tablefmt="simple", disable_numparse=True)
        return "\n".join([text, *self.omission_notice(len(block.rows) - len(rows), "row")])

    def render_cell(self, cell: TableCell, width: int) -> str:
        text = one_line(cell.text, width if cell.clip else _MAX_CELL_LENGTH)
        return self.styled("\n".join(textwrap.wrap(text, width, break_on_hyphens=False)), cell.tone)

    def omission_notice(self, number: int, noun: str) -> list[str]:
        """Return a line that says how many rows or items were left out, if any were."""
        if number <= 0:
            return []
        return [self.wrap(f"... and {count_noun(number, 'more ' + noun)}, in the HTML and JSON reports.")]

    def wrap(self, text: str, prefix: str = "") -> str:
        return textwrap.fill(
            one_line(text, 2000),
            self.width,
            initial_indent=prefix,
            subsequent_indent=" " * len(prefix),
            break_long_words=False,
            break_on_hyphens=False,
        )

    def styled(self, text: str, style: str) -> str:
        """Wrap each line in the ANSI codes for `style`, if colour is on."""
        if not (self.colour and style and text):
            return text
        return "\n".join(f"\x1b[{_STYLES[style]}m{line}\x1b[0m" for line in text.split("\n"))


def _column_widths(rows: Sequence[Sequence[TableCell]], room: int) -> list[int]:
    """Choose column widths for `rows`, whose first is the header. Narrow the widest until they fit in `room`."""
    widths = [
        max(
            len(one_line(header.text, _MAX_CELL_LENGTH)) + 2,
            3,
            *(len(one_line(cell.text, _MAX_CELL_LENGTH)) for cell in cells),
        )
        for header, *cells in zip(*rows, strict=True)
    ]
    room -= 2 * (len(widths) - 1)
    while sum(widths) > room and max(widths) > _NARROWEST_COLUMN:
        widths[widths.index(max(widths))] -= 1
    return widths
