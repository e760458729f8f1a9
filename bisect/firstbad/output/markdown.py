"""Renders a finding as GitHub-flavoured Markdown that fits in a comment."""

import html
import re
from dataclasses import dataclass

from tabulate import tabulate

from firstbad.model.redaction import redact_for_posting
from firstbad.model.sentences import count_noun
from firstbad.output.blocks import Block, Bullets, Code, Facts, Report, Section, Table, TableCell
from firstbad.output.finding import Finding
from firstbad.output.parts import build_report
from firstbad.output.text import escape_workflow_commands, excerpt, one_line

COMMENT_LIMIT = 65_536

_GRID_WIDTH = 160
_MARKUP = re.compile(r"[\\`*\[\]<>&~$#]|(?<![^\W_])_|_(?![^\W_])")
_WORD = re.compile(r"(?<![^ ])`(?P<quoted>[^` ][^`]*)`(?=[.,;]?(?: |$))|[^ ]+")
_LIST_MARKER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+]))")
# GitHub finds mentions, references, addresses and emoji after it has undone backslash escapes.
# Only a code span prevents that.
_AUTOLINKED = re.compile(r"@|://|www\.|#\d|\bgh-\d|:[\w+-]+:", re.IGNORECASE)


def render(finding: Finding) -> str:
    return render_report(finding.comment() or build_report(finding, width=_GRID_WIDTH))


def render_report(report: Report, room: int = COMMENT_LIMIT) -> str:
    """Render a report in at most `room` bytes. Shorten its tables and logs first, and drop sections only if need be."""
    for writer in (_Writer(2000, 60), _Writer(500, 60), _Writer(100, 40), _Writer(30, 20), _Writer(10, 10)):
        sections = [text for section in report.sections if (text := writer.render_section(section))]
        document = _join_document(report, sections)
        if _byte_size(document) <= room:
            return document
    room -= _byte_size(_join_document(report, []))
    return _join_document(report, _sections_that_fit(list(map(_safe_to_post, sections)), room))


def _join_document(report: Report, sections: list[str]) -> str:
    footer = f"{_code_span(one_line(report.title, 300))}: {_escape_text(report.footer, 300)}"
    return _safe_to_post("\n\n".join([f"**{_escape_text(report.summary)}**", *sections, "---", footer]) + "\n")


def _safe_to_post(text: str) -> str:
    """Remove private details and GitHub workflow commands from text that will be posted in public."""
    return escape_workflow_commands(redact_for_posting(text))


def _sections_that_fit(sections: list[str], room: int) -> list[str]:
    """Keep the sections that fit in `room` bytes. The last, which has the command to repeat, gets its room first."""
    *body, last = sections or [""]
    notice = "_Some sections are cut to fit. The HTML and JSON reports have them all._"
    room -= _byte_size(notice) + 2

    def fits(section: str) -> bool:
        nonlocal room
        needed = _byte_size(section) + 2
        if needed > room:
            return False
        room -= needed
        return True

    ending = [notice, last] if fits(last) else [notice]
    return [*filter(fits, body), *ending]


def _byte_size(text: str) -> int:
    return len(text.encode())  # GitHub may count either bytes or characters


@dataclass(frozen=True)
class _Writer:
    """Writes Markdown, cutting each table, list or script at `rows`, and each output or diff at `lines`."""

    rows: int
    lines: int

    def render_section(self, section: Section) -> str:
        body = "\n\n".join(filter(None, map(self.render_block, section.blocks)))
        if not body or not section.title:
            return body
        if section.folded:  # backslash escapes do not work inside HTML; the title is never untrusted text
            return f"<details><summary>{html.escape(section.title)}</summary>\n\n{body}\n\n</details>"
        return f"### {_escape_text(section.title, 300)}\n\n{body}"

    def render_block(self, block: Block) -> str:
        match block:
            case Bullets():
                items = "\n".join(f"- {_escape_text(item)}" for item in block.items[: self.rows])
                return items + _omission_notice(len(block.items) - self.rows, "item")
            case Facts():
                return "\n".join(f"- **{label}:** {_cell_text(cell, 1000)}" for label, cell in block.items)
            case Code():
                return self.render_code(block)
            case Table(page_only=False):
                return self.render_table(block)
        return ""

    def render_code(self, block: Code) -> str:
        is_for_copying = block.kind in ("command", "python") or (block.kind == "diff" and block.detail)
        lines, columns = (self.rows, 8000) if is_for_copying else (self.lines, 300)
        text = excerpt(block.text, lines=lines, columns=columns, from_end=block.kind == "output")
        fence = _backticks(text, 3)
        language = {"output": "text", "diff": "diff", "command": "sh", "python": "python"}[block.kind]
        caption = f"{_escape_text(block.caption, 300)}:\n\n" if block.caption else ""
        return f"{caption}{fence}{language}\n{text}\n{fence}"

    def render_table(self, block: Table) -> str:
        rows = [block.rows[index].cells for index in block.shown_rows(self.rows)]
        body = [[_table_cell_text(cell) for cell in cells] for cells in rows]
        headers = [_table_cell_text(TableCell(header)) for header in block.headers]
        text = tabulate(body, headers, tablefmt="github", disable_numparse=True)
        return text + _omission_notice(len(block.rows) - len(rows), "row")


def _omission_notice(number: int, noun: str) -> str:
    if number <= 0:
        return ""
    return f"\n\n_{count_noun(number, 'more ' + noun)} cut to fit. The HTML and JSON reports have them all._"


def _table_cell_text(cell: TableCell) -> str:
    return _cell_text(cell, 100 if cell.clip else 300).replace("|", "\\|")


def _cell_text(cell: TableCell, limit: int) -> str:
    text = _code_span(one_line(cell.text, limit)) if cell.code else _escape_text(cell.text, limit)
    return f"**{text}**" if text and cell.tone == "bad" else text


def _escape_text(text: str, limit: int = 2000) -> str:
    """Make `text` one line that GitHub shows literally, with no markup, mention or link."""
    return _LIST_MARKER.sub(r"\1\\", _WORD.sub(_escape_word, one_line(text, limit)))


def _escape_word(word: re.Match[str]) -> str:
    """Escape one word of Markdown. Text in backticks, and a word that GitHub would link, become code spans."""
    if word["quoted"]:
        return _code_span(word["quoted"])
    return _code_span(word[0]) if _AUTOLINKED.search(word[0]) else _MARKUP.sub(r"\\\g<0>", word[0])


def _code_span(text: str) -> str:
    if not text:
        return ""
    ticks = _backticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _backticks(text: str, least: int) -> str:
    """Return at least `least` backticks, and more than any run of them in `text`, so that `text` cannot close them."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
