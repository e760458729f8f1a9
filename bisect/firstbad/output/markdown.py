"""A finding as GitHub-flavoured Markdown, sized for a comment."""

import html
import re
from dataclasses import dataclass

from tabulate import tabulate

from firstbad.model.redaction import for_posting
from firstbad.model.sentences import count
from firstbad.output.blocks import Block, Bullets, Code, Facts, Report, Section, Table, TableCell
from firstbad.output.finding import Finding
from firstbad.output.parts import lay_out
from firstbad.output.text import disarmed, excerpt, one_line

COMMENT_LIMIT = 65_536

_GRID_WIDTH = 160
_MARKUP = re.compile(r"[\\`*\[\]<>&~$#]|(?<![^\W_])_|_(?![^\W_])")
_WORD = re.compile(r"(?<![^ ])`(?P<quoted>[^` ][^`]*)`(?=[.,;]?(?: |$))|[^ ]+")
_LIST_MARKER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+]))")
# GitHub finds mentions, references, addresses and emoji after it has undone backslash escapes.
# Only a code span keeps it from them.
_LIVE_WORD = re.compile(r"@|://|www\.|#\d|\bgh-\d|:[\w+-]+:", re.IGNORECASE)


def render(finding: Finding) -> str:
    return render_report(finding.comment() or lay_out(finding, width=_GRID_WIDTH))


def render_report(report: Report, room: int = COMMENT_LIMIT) -> str:
    for writer in (_Writer(2000, 60), _Writer(500, 60), _Writer(100, 40), _Writer(30, 20), _Writer(10, 10)):
        sections = [text for section in report.sections if (text := writer.section(section))]
        document = _document(report, sections)
        if _size(document) <= room:
            return document
    room -= _size(_document(report, []))
    return _document(report, _whole_sections(list(map(_publishable, sections)), room))


def _document(report: Report, sections: list[str]) -> str:
    footer = f"{_code_span(one_line(report.title, 300))}: {_plain(report.footer, 300)}"
    return _publishable("\n\n".join([f"**{_plain(report.summary)}**", *sections, "---", footer]) + "\n")


def _publishable(text: str) -> str:
    return disarmed(for_posting(text))


def _whole_sections(sections: list[str], room: int) -> list[str]:
    """The last resort: the sections that fit, always counting in the last, which repeats the command."""
    *body, last = sections or [""]
    notice = "_Some sections are cut to fit. The HTML and JSON reports have them all._"
    room -= _size(notice) + 2

    def fits(section: str) -> bool:
        nonlocal room
        needed = _size(section) + 2
        if needed > room:
            return False
        room -= needed
        return True

    ending = [notice, last] if fits(last) else [notice]
    return [*filter(fits, body), *ending]


def _size(text: str) -> int:
    return len(text.encode())  # GitHub may count either bytes or characters


@dataclass(frozen=True)
class _Writer:
    rows: int
    lines: int

    def section(self, section: Section) -> str:
        body = "\n\n".join(filter(None, map(self.block, section.blocks)))
        if not body or not section.title:
            return body
        if section.folded:  # within HTML no backslash escapes, and the title is never a finding's text
            return f"<details><summary>{html.escape(section.title)}</summary>\n\n{body}\n\n</details>"
        return f"### {_plain(section.title, 300)}\n\n{body}"

    def block(self, block: Block) -> str:
        match block:
            case Bullets():
                items = "\n".join(f"- {_plain(item)}" for item in block.items[: self.rows])
                return items + _cut(len(block.items) - self.rows, "item")
            case Facts():
                return "\n".join(f"- **{label}:** {_cell(cell, 1000)}" for label, cell in block.items)
            case Code():
                return self.code(block)
            case Table(page_only=False):
                return self.table(block)
        return ""

    def code(self, block: Code) -> str:
        lines, columns = (self.rows, 8000) if block.kind in ("command", "python") else (self.lines, 300)
        text = excerpt(block.text, lines=lines, columns=columns, from_end=block.kind == "output")
        fence = _backticks(text, 3)
        language = {"output": "text", "diff": "diff", "command": "sh", "python": "python"}[block.kind]
        caption = f"{_plain(block.caption, 300)}:\n\n" if block.caption else ""
        return f"{caption}{fence}{language}\n{text}\n{fence}"

    def table(self, block: Table) -> str:
        rows = [block.rows[index].cells for index in block.kept(self.rows)]
        body = [[_in_table(cell) for cell in cells] for cells in rows]
        headers = [_in_table(TableCell(header)) for header in block.headers]
        text = tabulate(body, headers, tablefmt="github", disable_numparse=True)
        return text + _cut(len(block.rows) - len(rows), "row")


def _cut(number: int, noun: str) -> str:
    if number <= 0:
        return ""
    return f"\n\n_{count(number, 'more ' + noun)} cut to fit. The HTML and JSON reports have them all._"


def _in_table(cell: TableCell) -> str:
    return _cell(cell, 100 if cell.clip else 300).replace("|", "\\|")


def _cell(cell: TableCell, limit: int) -> str:
    text = _code_span(one_line(cell.text, limit)) if cell.code else _plain(cell.text, limit)
    return f"**{text}**" if text and cell.tone == "bad" else text


def _plain(text: str, limit: int = 2000) -> str:
    return _LIST_MARKER.sub(r"\1\\", _WORD.sub(_inert, one_line(text, limit)))


def _inert(word: re.Match[str]) -> str:
    """What a sentence quotes in backticks stays a code span."""
    if word["quoted"]:
        return _code_span(word["quoted"])
    return _code_span(word[0]) if _LIVE_WORD.search(word[0]) else _MARKUP.sub(r"\\\g<0>", word[0])


def _code_span(text: str) -> str:
    if not text:
        return ""
    ticks = _backticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _backticks(text: str, least: int) -> str:
    """A delimiter that nothing in `text` can close."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
