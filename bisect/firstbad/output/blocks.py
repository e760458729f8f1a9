"""The parts of a report, independent of the output format. Their strings are raw, and each renderer escapes them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

CodeKind = Literal["output", "diff", "command", "python"]
Tone = Literal["", "good", "bad", "unknown", "fixed", "muted"]


@dataclass(frozen=True, slots=True)
class TableCell:
    text: str
    tone: Tone = ""  # a colour; it must add no meaning that `text` lacks
    code: bool = False
    runs: tuple[int, ...] = ()  # the evidence, as indexes into the finding's runs
    hint: str = ""  # more words, for formats that can hover and filter
    clip: bool = False  # where room is short, cut this rather than wrap it


@dataclass(frozen=True, slots=True)
class Row:
    cells: Sequence[TableCell]
    key: bool = False  # key rows are dropped last when the table is too long


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Row]
    grid: bool = False  # a heat map
    page_only: bool = False  # shown only in HTML, because it is too large for the other formats
    is_overview: bool = False  # it sums up other tables, so the page's filter leaves it alone

    def shown_rows(self, limit: int) -> list[int]:
        """Return the indexes, in order, of at most `limit` rows to show. Key rows are chosen first."""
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
class TimelinePoint:
    """One build on a timeline, or a range of builds that were not run."""

    label: str
    date: str = ""
    edge: str = ""
    verdict: TableCell | None = None  # None for builds that were not run


@dataclass(frozen=True)
class Timeline:
    """A row of builds, oldest first. Only HTML draws it, so a table must give the same facts."""

    stops: Sequence[TimelinePoint]


Block = Table | Bullets | Facts | Code | Timeline


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False  # collapsed, in a GitHub comment


@dataclass(frozen=True)
class Report:
    title: str
    status: TableCell
    summary: str
    sections: Sequence[Section]
    footer: str
    decision: TableCell | None = None  # go or no-go, for a finding that is meant to decide a release


# These builders give None for an empty block, and `section` drops it, so callers need not check for emptiness.


def section(title: str, *blocks: Block | None) -> Section:
    return Section(title, [block for block in blocks if block])


def folded(title: str, *blocks: Block | None) -> Section:
    """Build a section that starts collapsed in a GitHub comment."""
    return Section(title, [block for block in blocks if block], folded=True)


def bullets(items: Sequence[str]) -> Bullets | None:
    return Bullets(items) if items else None


def facts(*items: tuple[str, TableCell | str | None]) -> Facts | None:
    """Build a list of labelled values, leaving out the empty ones."""
    cells = [(label, _as_cell(value)) for label, value in items]
    filled = [(label, cell) for label, cell in cells if cell.text]
    return Facts(filled) if filled else None


def code(text: str, kind: CodeKind = "output", *, caption: str = "", detail: bool = False) -> Code | None:
    return Code(text, kind, caption, detail) if text.strip() else None


def row(*cells: TableCell | str | None, key: bool = False) -> Row:
    return Row([_as_cell(cell) for cell in cells], key)


def table(headers: Sequence[str], rows: Iterable[Row], *, is_overview: bool = False) -> Table | None:
    """Build a table without its empty columns. Return None if all are empty."""
    rows = list(rows)
    used = [column for column in range(len(headers)) if any(each.cells[column].text for each in rows)]
    if not used:
        return None
    narrowed = [Row([each.cells[column] for column in used], each.key) for each in rows]
    return Table([headers[column] for column in used], narrowed, is_overview=is_overview)


def _as_cell(value: TableCell | str | None) -> TableCell:
    return value if isinstance(value, TableCell) else TableCell(value or "")


JunitResult = Literal["passed", "failure", "error", "skipped"]


@dataclass(frozen=True)
class JunitCase:
    name: str
    result: JunitResult
    message: str = ""
    text: str = ""
    seconds: float = 0
