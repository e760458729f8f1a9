"""A report's structure: its title, its repository, and the blocks of each post."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby

from markdown_it import MarkdownIt

from firstbad.model.days import today

_ISO = r"(\d{4}-\d\d-\d\d)"
_HEADER_LINES = 60
_QUOTE_DEPTH = 3
_POST_START = re.compile(
    r"^(?:[\w\[\]-]{1,50} commented"
    r"(?: (?:on )?[A-Z][a-z]{2} \d.{0,40}| .{1,20} ago.{0,20}| yesterday| last \w+)?"
    r"|[\w\[\]-]{1,50} · (?:description|comment|review) · [\d-]{10}"
    r"|(?<=\n\n)\[[A-Za-z][\w-]{2,38}(?:\[bot\])?\](?=\n\n[^\n=]{0,300}[a-z] [a-z])) {0,3}$",
    re.M,
)
_REPOSITORY = re.compile(r"[\w-]{1,39}(?: / |/(?=\S+ (?:· |Public)))([\w.-]{1,100})(?: Public| · .*)?")
_TAB_TITLE = re.compile(r"(.+) · (?:Issue|Pull Request) #\d+ · [\w-]+/([\w.-]+)(?: · GitHub)?")
_NUMBERED_TITLE = re.compile(r"(?:# )?(.+) #\d+")
_STATE = re.compile(r"\b(?:opened|closed|merged|wants to merge)\b", re.I)
_ANSI = re.compile(r"[\x1b␛\ufffd]\[[0-9;]{0,20}[mK]")
_QUOTED = re.compile(r" {0,3}>(?!>>) ?")
_GLUED_FENCE = re.compile(r"^([^`\n]*[^`\s>*+.-]|[^`\n]*[a-z]\.) {0,8}(```\w{0,12}) {0,3}$", re.M)
_PRE = re.compile(r"<pre\b[^<>]{0,200}>(?:<code\b[^<>]{0,200}>)?((?:(?!</?pre\b).)*+)</pre>", re.S)
_COMMENT = re.compile(r"<!--(?:(?!<!--|-->).)*+-->", re.S)
_LAYOUT_TAG = re.compile(r"</?(?:details|summary|p|b|em|strong|br|code)(?: open)? ?/?>")

_BY_TRACKER = re.compile(
    rf"<!-- filed {_ISO} -->| · description · {_ISO}"
    r"|\b(?:opened(?: this issue)?|commented)(?: on)? ([A-Z][a-z]{2} \d{1,2}, \d{4})"
)
# A date elsewhere in a line is as likely the script's data.
_IN_LOG = re.compile(
    rf"(?m)(?:^(?:\([\w .=,:-]{{1,60}}\) )?\[?{_ISO} \d\d:\d\d:\d\d[,.]\d+\]?:?[ \t-]+(?:[A-Z]{{4,8}}|[IWEF])\b"
    rf"|(?:occurred at |session_){_ISO}_)"
)


def filed(text: str) -> date | None:
    """By the tracker's word on the first post; else by the latest line of its logs."""
    if tracker := _BY_TRACKER.search(text):
        return _day(tracker)
    return max(filter(None, map(_day, _IN_LOG.finditer(text))), default=None)


def _day(found: re.Match[str]) -> date | None:
    text = next(filter(None, found.groups()))
    with suppress(ValueError):
        day = datetime.strptime(text, "%b %d, %Y" if "," in text else "%Y-%m-%d").date()
        return day if day <= today() else None
    return None


# Only fences are wanted, and the rules that decide where one may stand. Block quotes are undone by
# `_blocks` instead: markdown-it takes a pasted `>>>` session for one, and needs quadratic time for some.
_MARKDOWN = MarkdownIt("zero").enable(["fence", "list", "code"]).disable(["inline", "text_join"])


@dataclass(frozen=True)
class Block:
    """A fence's content, or everything between two fences."""

    text: str
    fenced: bool
    post: int
    """0 for the description, then one for each comment."""
    lead: str = ""
    """For a fence, the line that introduces it."""
    tag: str = ""
    quoted: bool = False


@dataclass(frozen=True)
class Document:
    title: str
    project: str | None
    blocks: list[Block]


def split(text: str) -> Document:
    first, *comments = _POST_START.split(_ANSI.sub("", text))
    title, project, description = _header(first)
    # On a page the description has an author's line too, and what stands before that is furniture.
    rest = description.strip()
    furniture = title and len(rest) < 400 and (not rest or _STATE.match(rest) or _is_state_line(rest))
    posts = comments if comments and (furniture or not first.strip()) else [description, *comments]
    blocks = [block for number, post in enumerate(posts) for block in _blocks(post, number)]
    return Document(title or _first_sentence(blocks), project, blocks)


def last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2].strip()[-300:]


def _is_state_line(text: str) -> bool:
    return text.startswith("Open") and bool(_STATE.search(text))


def _header(text: str) -> tuple[str, str | None, str]:
    """The title and the repository where the text begins with them, and what follows."""
    lines = text.lstrip("\n").split("\n", _HEADER_LINES)
    project = None
    for index, raw in enumerate(lines[:_HEADER_LINES]):
        line = raw.strip()[:500]
        if line.startswith(("```", "##")):
            break
        if match := _TAB_TITLE.fullmatch(line):
            return match[1], match[2], "\n".join(lines[index + 1 :])
        if not project and (match := _REPOSITORY.fullmatch(line)):
            project = match[1]
        elif index == 0 or project:
            numbered = _NUMBERED_TITLE.fullmatch(line)
            if numbered or line.startswith("# "):
                return numbered[1] if numbered else line[2:], project, "\n".join(lines[index + 1 :])
    return "", project, text


def _first_sentence(blocks: list[Block]) -> str:
    lines = (line.strip() for block in blocks if not block.fenced for line in block.text.split("\n"))
    return next((line[:150] for line in lines if line[:1].isalnum() or line.startswith("[")), "")


def _blocks(text: str, post: int, depth: int = 0) -> Iterator[Block]:
    text = _GLUED_FENCE.sub(r"\1\n\2", text)
    lines = text.split("\n")
    done = 0
    may_have_fences = "```" in text or "~~~" in text
    tokens = _MARKDOWN.parse(text) if may_have_fences else []
    for token in tokens:
        if token.type == "fence" and token.map:
            prose = "\n".join(lines[done : token.map[0]])
            yield from _prose_blocks(prose, post, depth)
            lead = last_line(_LAYOUT_TAG.sub("", _COMMENT.sub("", prose)))
            yield Block(token.content, True, post, lead, token.info.strip().lower(), depth > 0)
            done = token.map[1]
    yield from _prose_blocks("\n".join(lines[done:]), post, depth)


def _prose_blocks(text: str, post: int, depth: int) -> Iterator[Block]:
    lead = ""
    for index, part in enumerate(_PRE.split(_COMMENT.sub("", text))):
        if index % 2:
            code = html.unescape(part.rstrip().removesuffix("</code>"))
            yield Block(code, True, post, lead, quoted=depth > 0)
            continue
        part = _LAYOUT_TAG.sub("", part)
        lead = last_line(part)
        for quoted, group in groupby(part.split("\n"), lambda line: bool(_QUOTED.match(line))):
            if quoted and depth < _QUOTE_DEPTH:
                yield from _blocks("\n".join(_QUOTED.sub("", line, 1) for line in group), post, depth + 1)
            elif (prose := "\n".join(group)).strip():
                yield Block(prose, False, post, quoted=depth > 0)
