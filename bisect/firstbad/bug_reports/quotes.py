"""The outputs that a report quotes, in sessions, blocks, comments and prose.

This errs on the side of too many: a quote counts only once a run has printed it.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from firstbad.bug_reports import prose
from firstbad.bug_reports.document import Block
from firstbad.bug_reports.echoing import echoed
from firstbad.bug_reports.prose import Mark
from firstbad.bug_reports.snippets import Snippet
from firstbad.bug_reports.transcripts import shows_an_error

_LONGEST = 20_000
_ASKS_A_VERSION = re.compile(r"__version__|\.version\b(?![.(])|show_versions|get_version\(")
_ORDINAL = re.compile(r"\bthe (first|second|third|last) (?:one|call|line|case|example|result|output)", re.I)
_PLACES = {"first": 0, "second": 1, "third": 2, "last": -1}


Piece = Snippet | Block


def in_order(blocks: list[Block], snippets: list[Snippet]) -> Iterator[Piece]:
    for block in blocks:
        own = [snippet for snippet in snippets if snippet.block is block]
        if not own:
            yield block
        elif block.fenced:
            yield from own
        else:
            yield from _around(block, own)


def _around(block: Block, snippets: list[Snippet]) -> Iterator[Piece]:
    """Code with no fence, and the prose before and after it."""
    done = 0
    for snippet in snippets:
        lines = snippet.raw.strip("\n").split("\n")
        start = end = max(done, block.text.find(lines[0], done))
        for line in lines:
            if (found := block.text.find(line, end)) >= 0:
                end = found + len(line)
        if before := block.text[done:start].strip():
            yield replace(block, text=before)
        yield snippet
        done = end
    if rest := block.text[done:].strip():
        yield replace(block, text=rest)


@dataclass(frozen=True)
class Quote:
    text: str
    snippet: Snippet  # the code that is said to print it
    statement: str = ""  # made to print, where the report ties the quote to one
    mark: Mark | None = None
    is_singled_out: bool = False  # the mark is of this statement, and not of its whole block


@dataclass(frozen=True)
class Versions:
    """Those of the package that a report calls bad and good. An output is marked by being labelled with one."""

    bad: str | None = None
    good: str | None = None

    def mark_of(self, lead: str) -> Mark | None:
        numbers = re.findall(r"\d+(?:\.\d+)+", lead)
        named = set(map(_short, numbers))
        is_bad, is_good = (_short(each or "") in named for each in (self.bad, self.good))
        is_good = is_good or any(_is_just_before(number, self.bad or "") for number in numbers)
        if is_bad == is_good:
            return None
        return "wrong" if is_bad else "wished"


def find(pieces: Sequence[Piece], versions: Versions) -> list[Quote]:
    places = [index for index, piece in enumerate(pieces) if isinstance(piece, Snippet)]
    quotes: list[Quote] = []
    for place, end in zip(places, [*places[1:], len(pieces)], strict=False):
        snippet = pieces[place]
        assert isinstance(snippet, Snippet)
        after = [piece for piece in pieces[place + 1 : end] if isinstance(piece, Block)]
        quotes += _of_snippet(snippet, after, end == len(pieces), versions)
    if places and isinstance(last := pieces[places[-1]], Snippet):
        opening = (piece.text for piece in pieces[: places[0]] if isinstance(piece, Block) and not piece.fenced)
        quotes += [Quote(text, last, mark=mark) for text, mark in prose.values_in("\n".join(opening))]
    return [each for each in quotes if 0 < len(each.text) <= _LONGEST and not _ASKS_A_VERSION.search(each.statement)]


def is_as_it_was(error: str, pieces: Sequence[Piece], versions: Versions) -> bool:
    """Whether an error stands only under the name of a good version, as what used to happen."""
    holders = [each for each in pieces if f"{error}:" in (each.raw if isinstance(each, Snippet) else each.text)]
    return bool(holders) and all(versions.mark_of(each.lead) == "wished" for each in holders)


def _of_snippet(snippet: Snippet, after: list[Block], is_last: bool, versions: Versions) -> list[Quote]:
    said = "\n".join(block.text for block in after if not block.fenced)
    by_version = versions.mark_of(snippet.lead)
    mark = by_version or prose.mark_of_lead(snippet.lead) or _afterword(after, is_last)
    own = list(_in_session(snippet) if snippet.exchanges else _in_comments(snippet))
    if (ordinal := _ORDINAL.search(said)) and len(own) > max(1, place := _PLACES[ordinal[1].lower()]):
        own[place] = replace(own[place], mark=own[place].mark or "wrong", is_singled_out=True)
    is_of_good_version = by_version == "wished"
    # "I expected this to work:" introduces code, and says nothing of its output.
    if mark == "wished" and not own and not is_of_good_version:
        mark = None
    blocks = [
        Quote(block.text.strip(), snippet, mark=_mark_of_block(block, mark, versions))
        for block in after
        if block.fenced and not shows_an_error(block.text) and not _lists_versions(block)
    ]
    in_prose = [
        Quote(text, snippet, mark="wished" if is_of_good_version else how) for text, how in prose.values_in(said)
    ]
    bare = _bare_output(snippet, after[0], versions) if after and not after[0].fenced else []
    return [replace(each, mark=each.mark or mark) for each in (*own, *bare)] + blocks + in_prose


def _lists_versions(block: Block) -> bool:
    return len(re.findall(r"(?m)^\s*[\w-]+(?::|==| ) *\d+\.\d+\.\d", block.text[:_LONGEST])) > 2


def _mark_of_block(block: Block, of_its_code: Mark | None, versions: Versions) -> Mark | None:
    if of_its_code == "right":
        return of_its_code
    return versions.mark_of(block.lead) or prose.mark_of_lead(block.lead) or of_its_code


def _afterword(after: list[Block], is_last: bool) -> Mark | None:
    """By the sentence that follows, unless that introduces what comes next."""
    block = next((each for each in after if not each.fenced), None)
    lines = [line for line in block.text.split("\n") if line.strip()] if block else []
    if not lines or lines[0].startswith(("#", "**")) or (len(lines) == 1 and not (is_last and block is after[-1])):
        return None
    return prose.mark_of(re.split(r"(?<=[.!?]) ", lines[0])[0])


def _in_session(snippet: Snippet) -> Iterator[Quote]:
    for exchange in snippet.exchanges:
        if exchange.output and not exchange.raised:
            mark = prose.mark_of(exchange.remarks)
            yield Quote(exchange.output, snippet, exchange.source, mark, is_singled_out=bool(mark))
            yield from _wishes(exchange.remarks, snippet, exchange.source)


def _in_comments(snippet: Snippet) -> Iterator[Quote]:
    lines = snippet.source.split("\n")
    for node in ast.walk(snippet.tree) if isinstance(snippet.tree, ast.Module) else ():
        if not isinstance(node, ast.Expr) or isinstance(node.value, ast.Constant):
            continue
        end = node.end_lineno or node.lineno
        beside = lines[end - 1].encode()[node.end_col_offset :].decode().partition("#")[2]
        below, upwards = _comments(lines[end:]), _comments(lines[: node.lineno - 1][::-1])
        above = upwards[:1]
        follows_output = node.lineno - len(upwards) > 1 and _is_output(above)
        statement = ast.unparse(node) if node.col_offset else echoed(ast.unparse(node))
        words = " ".join([beside, *([] if follows_output else above), *(below if _is_output(below) else [])])
        mark = prose.mark_of(words)
        outputs = [text for text in map(prose.as_output, [beside, *below]) if text]
        outputs += [text for text, how in prose.values_in(words) if how == "wrong"]
        texts = dict.fromkeys([*outputs, "\n".join(outputs[bool(prose.as_output(beside)) :])])
        yield from (Quote(text, snippet, statement, mark, is_singled_out=bool(mark)) for text in texts)
        yield from _wishes(words, snippet, statement)


def _wishes(words: str, snippet: Snippet, statement: str) -> Iterator[Quote]:
    return (Quote(text, snippet, statement, mark) for text, mark in prose.values_in(words) if mark == "wished")


def _comments(lines: list[str]) -> list[str]:
    return [line.strip()[1:].strip() for line in takewhile(lambda line: line.lstrip().startswith("#"), lines[:50])]


def _is_output(comments: list[str]) -> bool:
    return any(map(prose.as_output, comments))


def _bare_output(snippet: Snippet, block: Block, versions: Versions) -> list[Quote]:
    """With no fences, an output stands as a line among the prose."""
    if snippet.block.fenced:
        return []
    lines = [line for line in block.text.split("\n")[:12] if line.strip()]
    found = ((prose.as_output(line), lead) for lead, line in zip(["", *lines], lines, strict=False))
    return [
        Quote(text, snippet, mark=versions.mark_of(lead) or prose.mark_of_lead(lead)) for text, lead in found if text
    ]


def _is_just_before(number: str, bad: str) -> bool:
    """With another major version, it is more likely that of Python or of some other package."""
    one, other = ([int(part) for part in re.findall(r"\d+", each)[:3]] for each in (number, bad))
    return one[:1] == other[:1] and len(one) > 1 and one < other[: len(one)]


def _short(version: str) -> str:
    return re.sub(r"(?:\.0)+$", "", version)
