"""Splits a report into its title, its repository, and the text and code blocks of each post."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import groupby
from typing import Literal

from markdown_it import MarkdownIt

from firstbad.bug_reports import words
from firstbad.judging.noise import strip_colour
from firstbad.model.days import today

Section = Literal["expected", "actual", "environment"]

_ISO = r"(\d{4}-\d\d-\d\d)"
_HEADER_LINES = 60
_QUOTE_DEPTH = 3
_POST_START = re.compile(
    r"^([\w\[\]-]{1,50} commented"
    r"(?: (?:on )?[A-Z][a-z]{2} \d.{0,40}| .{1,20} ago.{0,20}| yesterday| last \w+)?"
    r"|[\w\[\]-]{1,50} · (?:description|comment|review) · [\d-]{10}"
    r"|(?<=\n\n)\[[A-Za-z][\w-]{2,38}(?:\[bot\])?\](?=\n\n[^\n=]{0,300}[a-z] [a-z])) {0,3}$",
    re.M,
)
_REPOSITORY = re.compile(r"[\w-]{1,39}(?: / |/(?=\S+ (?:· |Public)))([\w.-]{1,100})(?: Public| · .*)?")
_TAB_TITLE = re.compile(r"(.+) · (?:Issue|Pull Request) #\d+ · [\w-]+/([\w.-]+)(?: · GitHub)?")
_STATE = re.compile(r"\b(?:opened|closed|merged|wants to merge)\b", re.I)
_QUOTED = re.compile(r" {0,3}>(?!>>) ?")
_FENCE_AFTER_TEXT = re.compile(r"^([^`\n]*[^`\s>*+.-]|[^`\n]*[a-z]\.) {0,8}(```\w{0,12}) {0,3}$", re.M)
_PRE = re.compile(r"<pre\b[^<>]{0,200}>(?:<code\b[^<>]{0,200}>)?((?:(?!</?pre\b).)*+)</pre>", re.S)
_COMMENT = re.compile(r"<!--(?:(?!<!--|-->).)*+-->", re.S)
_LAYOUT_TAG = re.compile(r"</?(?:details|summary|p|b|em|strong|br|code)(?: open)? ?/?>")

# A single # is left out, since it also begins a comment in code that has no fence.
_HEADING = re.compile(r" {0,3}(?:#{2,6} +(.{1,80})|\*\*([^*\n]{1,80})\*\*:?) *")
_AUTHOR_MARK = "<!-- by "

_DATE_ON_GITHUB = re.compile(
    rf"<!-- filed {_ISO} -->| · description · {_ISO}"
    r"|\b(?:opened(?: this issue)?|commented)(?: on)? ([A-Z][a-z]{2} \d{1,2}, \d{4})"
)
# Only timestamps of logs count. A date elsewhere in a line may be the script's data.
_DATE_IN_LOG = re.compile(
    rf"(?m)(?:^(?:\([\w .=,:-]{{1,60}}\) )?\[?{_ISO} \d\d:\d\d:\d\d[,.]\d+\]?:?[ \t-]+(?:[A-Z]{{4,8}}|[IWEF])\b"
    rf"|(?:occurred at |session_){_ISO}_)"
)


def filing_date(text: str) -> date | None:
    """Return the day of the first post as GitHub shows it, or else the latest date in the report's logs."""
    if tracker := _DATE_ON_GITHUB.search(text):
        return _parse_date(tracker)
    return max(filter(None, map(_parse_date, _DATE_IN_LOG.finditer(text))), default=None)


def _parse_date(found: re.Match[str]) -> date | None:
    """Parse the date that a pattern matched. Return None if it is invalid or in the future."""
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
    """The content of a Markdown code fence, or the text between two fences."""

    text: str
    fenced: bool
    post: int  # 0 for the description, 1 for the first comment, and so on
    intro: str = ""  # the line of text just before a fence
    tag: str = ""  # the language that a fence names
    quoted: bool = False
    section: Section | None = None  # what the heading above its start says that it holds
    is_reporters: bool = True  # False for another person's comment


@dataclass(frozen=True)
class Document:
    title: str
    project: str | None
    blocks: list[Block]


def split(text: str) -> Document:
    """Split a report's text into its title, its repository and its blocks."""
    first, *later = _POST_START.split(strip_colour(text.replace("␛[", "\x1b[").replace("\ufffd[", "\x1b[")))
    authors, comments = [line.split()[0].strip("[]") for line in later[::2]], later[1::2]
    title, project, description = _split_header(first)
    # In text copied from a web page, the description has an author line too. Only the page's header precedes it.
    rest = description.strip()
    is_page_header = (
        title
        and len(rest) < 400
        and (not rest or _STATE.match(rest) or (rest.startswith("Open") and _STATE.search(rest)))
    )
    posts = comments
    if not comments or not (is_page_header or not first.strip()):
        posts, authors = [description, *comments], [description.partition(_AUTHOR_MARK)[2].partition(" ")[0], *authors]
    blocks = [
        replace(block, is_reporters=authors[number] == authors[0])
        for number, post in enumerate(posts)
        for block in _blocks(post, number)
    ]
    return Document(title or _first_sentence(blocks), project, blocks)


def last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2].strip()[-300:]


def _introduction(prose: str) -> str:
    """Return the line before a fence. A label of one word, such as "contents:", keeps a file's name above it."""
    earlier, _, last = prose.rstrip().rpartition("\n")
    is_a_label = last.endswith(":") and last[:-1].isalpha() and earlier.endswith(".py")
    return f"{last_line(earlier)} {last}" if is_a_label else last_line(prose)


def _split_header(text: str) -> tuple[str, str | None, str]:
    """Return the title and repository at the start of `text`, if any, and the text after them."""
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
            title, _, number = line.removeprefix("# ").rpartition(" #")
            if (title and number.isdigit()) or line.startswith("# "):
                return title if number.isdigit() and title else line[2:], project, "\n".join(lines[index + 1 :])
    return "", project, text


def _first_sentence(blocks: list[Block]) -> str:
    lines = (line.strip() for block in blocks if not block.fenced for line in block.text.split("\n"))
    return next((line[:150] for line in lines if line[:1].isalnum() or line.startswith(tuple("[`'\""))), "")


def _blocks(text: str, post: int, depth: int = 0) -> Iterator[Block]:
    """Split one post into fenced and unfenced blocks. `depth` counts the block quotes around `text`."""
    text = _FENCE_AFTER_TEXT.sub(r"\1\n\2", text)
    lines = text.split("\n")
    done, section = 0, None
    may_have_fences = "```" in text or "~~~" in text
    tokens = _MARKDOWN.parse(text) if may_have_fences else []
    for token in tokens:
        if token.type == "fence" and token.map:
            prose = "\n".join(lines[done : token.map[0]])
            yield from _prose_blocks(prose, post, depth, section)
            intro = _introduction(_LAYOUT_TAG.sub("", _COMMENT.sub("", prose)))
            section = section_after(_COMMENT.sub("", prose), section)
            yield Block(token.content, True, post, intro, token.info.strip().lower(), depth > 0, section)
            done = token.map[1]
    yield from _prose_blocks("\n".join(lines[done:]), post, depth, section)


def section_after(prose: str, section: Section | None) -> Section | None:
    """Return the kind of section in which some prose ends, given the one in which it begins."""
    for line in prose.split("\n"):
        if heading := _HEADING.fullmatch(line):
            section = _section_under(heading[1] or heading[2])
        elif section == "expected" and words.mentions(line[:1000], "turn"):
            section = None  # people go on from what they expected to what they got, with no new heading
    return section


def _section_under(heading: str) -> Section | None:
    is_expected, is_actual = words.mentions(heading, "expected"), words.mentions(heading, "turn", "fails")
    if is_expected != is_actual:
        return "expected" if is_expected else "actual"
    return "environment" if words.mentions(heading, "environment") and len(heading.split()) < 5 else None


def _prose_blocks(text: str, post: int, depth: int, section: Section | None) -> Iterator[Block]:
    """Split text that has no fences at its `<pre>` elements and block quotes."""
    intro = ""
    for index, part in enumerate(_PRE.split(_COMMENT.sub("", text))):
        if index % 2:
            code = html.unescape(part.rstrip().removesuffix("</code>"))
            yield Block(code, True, post, intro, quoted=depth > 0, section=section)
            continue
        part = _LAYOUT_TAG.sub("", part)
        intro = last_line(part)
        for quoted, group in groupby(part.split("\n"), lambda line: bool(_QUOTED.match(line))):
            if quoted and depth < _QUOTE_DEPTH:
                yield from _blocks("\n".join(_QUOTED.sub("", line, 1) for line in group), post, depth + 1)
            elif (prose := "\n".join(group)).strip():
                yield Block(prose, False, post, quoted=depth > 0, section=section)
                section = section_after(prose, section)
