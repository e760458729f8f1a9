"""The parts of a report, in no format. Their strings are raw: making them safe is each renderer's job."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

CodeKind = Literal["output", "diff", "command", "python"]
Tone = Literal["", "good", "bad", "unknown", "fixed", "muted"]


@dataclass(frozen=True, slots=True)
class TableCell:
    text: str
    tone: Tone = ""  # only ever repeats what `text` says
    code: bool = False
    runs: tuple[int, ...] = ()  # the evidence, as indexes into the finding's runs
    hint: str = ""  # more words, for formats that can hover and filter
    clip: bool = False  # where room is short, cut this rather than wrap it


@dataclass(frozen=True, slots=True)
class Row:
    cells: Sequence[TableCell]
    key: bool = False  # the last to go when the table is cut


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Row]
    grid: bool = False  # a heat map
    page_only: bool = False  # too large for anything but HTML

    def kept(self, limit: int) -> list[int]:
        """The indexes, in order, of the rows to show where there is room for `limit`."""
        return sorted(sorted(range(len(self.rows)), key=lambda index: not self.rows[index].key)[:limit])


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    items: Sequence[tuple[str, TableCell]]


@dataclass(frozen=True)
class Code:
    text: str
    kind: CodeKind = "output"
    caption: str = ""
    detail: bool = False  # left out of the terminal


@dataclass(frozen=True)
class Stop:
    label: str
    date: str = ""
    edge: str = ""
    verdict: TableCell | None = None  # None for builds that were not run


@dataclass(frozen=True)
class Timeline:
    """Drawn in HTML only; a table beside it gives the same facts."""

    stops: Sequence[Stop]


Block = Table | Bullets | Facts | Code | Timeline


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False  # in a comment


@dataclass(frozen=True)
class Report:
    title: str
    status: TableCell
    summary: str
    sections: Sequence[Section]
    footer: str


# These builders give None for an empty block, and `section` drops it: layouts need no conditions.


def section(title: str, *blocks: Block | None) -> Section:
    return Section(title, [block for block in blocks if block])


def folded(title: str, *blocks: Block | None) -> Section:
    return Section(title, [block for block in blocks if block], folded=True)


def bullets(items: Sequence[str]) -> Bullets | None:
    return Bullets(items) if items else None


def facts(*items: tuple[str, TableCell | str | None]) -> Facts | None:
    cells = [(label, _cell(value)) for label, value in items]
    filled = [(label, cell) for label, cell in cells if cell.text]
    return Facts(filled) if filled else None


def code(
    text: str,
    kind: CodeKind = "output",
    *,
    caption: str = "",
    detail: bool = False,
) -> Code | None:
    return Code(text, kind, caption, detail) if text.strip() else None


def row(*cells: TableCell | str | None, key: bool = False) -> Row:
    return Row([_cell(cell) for cell in cells], key)


def table(headers: Sequence[str], rows: Iterable[Row]) -> Table | None:
    """A table less its empty columns."""
    rows = list(rows)
    used = [column for column in range(len(headers)) if any(each.cells[column].text for each in rows)]
    if not used:
        return None
    narrowed = [Row([each.cells[column] for column in used], each.key) for each in rows]
    return Table([headers[column] for column in used], narrowed)


def _cell(value: TableCell | str | None) -> TableCell:
    return value if isinstance(value, TableCell) else TableCell(value or "")


JunitResult = Literal["passed", "failure", "error", "skipped"]


@dataclass(frozen=True)
class JunitCase:
    name: str
    result: JunitResult
    message: str = ""
    text: str = ""
    seconds: float = 0
