"""The outputs that a report quotes, in sessions, blocks, comments and prose.

It is safe to find too many, because a quote counts only once a run has printed it.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from firstbad.bug_reports import prose
from firstbad.bug_reports.document import Block
from firstbad.bug_reports.echoing import echo_last_value
from firstbad.bug_reports.prose import Mark
from firstbad.bug_reports.snippets import Snippet
from firstbad.bug_reports.transcripts import shows_an_error

_LONGEST = 20_000
_ASKS_A_VERSION = re.compile(r"__version__|\.version\b(?![.(])|show_versions|get_version\(")
_ORDINAL = re.compile(r"\bthe (first|second|third|last) (?:one|call|line|case|example|result|output)", re.I)
_PLACES = {"first": 0, "second": 1, "third": 2, "last": -1}

Piece = Snippet | Block


def in_order(blocks: list[Block], snippets: list[Snippet]) -> Iterator[Piece]:
    """Yield a report's text blocks and code snippets in the order in which they were written."""
    for block in blocks:
        own = [snippet for snippet in snippets if snippet.block is block]
        if not own:
            yield block
        elif block.fenced:
            yield from own
        else:
            yield from _split_around_snippets(block, own)


def _split_around_snippets(block: Block, snippets: list[Snippet]) -> Iterator[Piece]:
    """Split an unfenced block into its snippets and the prose around them."""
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
class QuotedOutput:
    """An output that a report quotes."""

    text: str
    snippet: Snippet  # the code that is said to print it
    statement: str = ""  # the one that prints it, if the report says which
    mark: Mark | None = None
    is_singled_out: bool = False  # the mark applies to this statement, not to its whole block


@dataclass(frozen=True)
class BadAndGoodVersions:
    """The versions of the package that a report calls bad and good."""

    bad: str | None = None
    good: str | None = None

    def mark_by_version(self, intro: str) -> Mark | None:
        """Mark an output "wrong" if the line before it names the bad version, or "expected" if a good one."""
        numbers = re.findall(r"\d+(?:\.\d+)+", intro)
        named = set(map(_without_trailing_zeros, numbers))
        is_bad, is_good = (_without_trailing_zeros(each or "") in named for each in (self.bad, self.good))
        is_good = is_good or any(_is_older_in_same_major(number, self.bad or "") for number in numbers)
        if is_bad == is_good:
            return None
        return "wrong" if is_bad else "expected"


def find_quotes(pieces: Sequence[Piece], versions: BadAndGoodVersions) -> list[QuotedOutput]:
    """Return every output that the report quotes, each tied to the snippet that is said to print it."""
    places = [index for index, piece in enumerate(pieces) if isinstance(piece, Snippet)]
    quotes: list[QuotedOutput] = []
    for place, end in zip(places, [*places[1:], len(pieces)], strict=False):
        snippet = pieces[place]
        assert isinstance(snippet, Snippet)
        after = [piece for piece in pieces[place + 1 : end] if isinstance(piece, Block)]
        quotes += _quotes_for_snippet(snippet, after, end == len(pieces), versions)
    if places and isinstance(last := pieces[places[-1]], Snippet):
        opening = (piece.text for piece in pieces[: places[0]] if isinstance(piece, Block) and not piece.fenced)
        quotes += [QuotedOutput(text, last, mark=mark) for text, mark in prose.quoted_values("\n".join(opening))]
    return [each for each in quotes if 0 < len(each.text) <= _LONGEST and not _ASKS_A_VERSION.search(each.statement)]


def is_old_behaviour(error: str, pieces: Sequence[Piece], versions: BadAndGoodVersions) -> bool:
    """Whether the report shows `error` only under a good version, as what used to happen."""
    holders = [each for each in pieces if f"{error}:" in (each.raw if isinstance(each, Snippet) else each.text)]
    return bool(holders) and all(versions.mark_by_version(each.intro) == "expected" for each in holders)


def _quotes_for_snippet(
    snippet: Snippet, after: list[Block], is_last: bool, versions: BadAndGoodVersions
) -> list[QuotedOutput]:
    """Return the outputs quoted in a snippet and in the blocks between it and the next snippet."""
    text_after = "\n".join(block.text for block in after if not block.fenced)
    by_version = versions.mark_by_version(snippet.intro)
    mark = by_version or prose.mark_from_intro(snippet.intro) or _mark_from_next_sentence(after, is_last)
    own = list(_quotes_in_session(snippet) if snippet.exchanges else _quotes_in_comments(snippet))
    if (ordinal := _ORDINAL.search(text_after)) and len(own) > max(1, place := _PLACES[ordinal[1].lower()]):
        own[place] = replace(own[place], mark=own[place].mark or "wrong", is_singled_out=True)
    shows_good_version = by_version == "expected"
    # "I expected this to work:" introduces code, and says nothing of its output.
    if mark == "expected" and not own and not shows_good_version:
        mark = None
    blocks = [
        QuotedOutput(block.text.strip(), snippet, mark=_mark_for_block(block, mark, versions))
        for block in after
        if block.fenced and not shows_an_error(block.text) and not _lists_versions(block)
    ]
    in_prose = [
        QuotedOutput(text, snippet, mark="expected" if shows_good_version else how)
        for text, how in prose.quoted_values(text_after)
    ]
    bare = _unfenced_outputs(snippet, after[0], versions) if after and not after[0].fenced else []
    return [replace(each, mark=each.mark or mark) for each in (*own, *bare)] + blocks + in_prose


def _lists_versions(block: Block) -> bool:
    return (
        block.section == "environment"
        or len(re.findall(r"(?m)^\s*[\w-]+(?::|==| ) *\d+\.\d+\.\d", block.text[:_LONGEST])) > 2
    )


def _mark_for_block(block: Block, snippet_mark: Mark | None, versions: BadAndGoodVersions) -> Mark | None:
    """Mark a block of output by the line before it, or else as the snippet that printed it is marked."""
    if snippet_mark == "right":
        return snippet_mark
    if block.section == "expected":
        return "expected"
    return versions.mark_by_version(block.intro) or prose.mark_from_intro(block.intro) or snippet_mark


def _mark_from_next_sentence(after: list[Block], is_last: bool) -> Mark | None:
    """Mark a snippet's output by the sentence after it, unless that sentence introduces the next block."""
    block = next((each for each in after if not each.fenced), None)
    lines = [line for line in block.text.split("\n") if line.strip()] if block else []
    if not lines or lines[0].startswith(("#", "**")) or (len(lines) == 1 and not (is_last and block is after[-1])):
        return None
    return prose.mark_from_words(re.split(r"(?<=[.!?]) ", lines[0])[0])


def _quotes_in_session(snippet: Snippet) -> Iterator[QuotedOutput]:
    for exchange in snippet.exchanges:
        if exchange.output and not exchange.raised:
            mark = prose.mark_from_words(exchange.comments)
            yield QuotedOutput(exchange.output, snippet, exchange.source, mark, is_singled_out=bool(mark))
            yield from _expected_outputs(exchange.comments, snippet, exchange.source)


def _quotes_in_comments(snippet: Snippet) -> Iterator[QuotedOutput]:
    """Yield the outputs that comments give beside, above or below a snippet's expressions."""
    lines = snippet.source.split("\n")
    for node in ast.walk(snippet.tree):
        if not isinstance(node, ast.Expr) or isinstance(node.value, ast.Constant):
            continue
        end = node.end_lineno or node.lineno
        beside = lines[end - 1].encode()[node.end_col_offset :].decode().partition("#")[2]
        below, upwards = _leading_comments(lines[end:]), _leading_comments(lines[: node.lineno - 1][::-1])
        above = upwards[:1]
        follows_output = node.lineno - len(upwards) > 1 and _has_output(above)
        statement = ast.unparse(node) if node.col_offset else echo_last_value(ast.unparse(node))
        words = " ".join([beside, *([] if follows_output else above), *(below if _has_output(below) else [])])
        mark = prose.mark_from_words(words)
        outputs = [text for text in map(prose.as_output, [beside, *below]) if text]
        outputs += [text.strip() for text in (beside, *below) if _begins_as_printed(text.strip(), node)]
        outputs += [text for text, how in prose.quoted_values(words) if how == "wrong"]
        texts = dict.fromkeys([*outputs, "\n".join(outputs[bool(prose.as_output(beside)) :])])
        yield from (QuotedOutput(text, snippet, statement, mark, is_singled_out=bool(mark)) for text in texts)
        yield from _expected_outputs(words, snippet, statement)


def _begins_as_printed(comment: str, statement: ast.Expr) -> bool:
    """Whether a comment begins with the label that a `print` prints, which makes it output though it reads as words."""
    match statement.value:
        case ast.Call(ast.Name("print"), [ast.Constant(str(label)), _, *_]) | ast.Call(
            ast.Name("print"), [ast.JoinedStr([ast.Constant(str(label)), _, *_])]
        ):
            return len(label.strip()) > 2 and comment.startswith(label.strip())
    return False


def _expected_outputs(words: str, snippet: Snippet, statement: str) -> Iterator[QuotedOutput]:
    return (
        QuotedOutput(text, snippet, statement, mark) for text, mark in prose.quoted_values(words) if mark == "expected"
    )


def _leading_comments(lines: list[str]) -> list[str]:
    return [line.strip()[1:].strip() for line in takewhile(lambda line: line.lstrip().startswith("#"), lines[:50])]


def _has_output(comments: list[str]) -> bool:
    return any(map(prose.as_output, comments))


def _unfenced_outputs(snippet: Snippet, block: Block, versions: BadAndGoodVersions) -> list[QuotedOutput]:
    """Return the lines after an unfenced snippet that look like its output."""
    if snippet.block.fenced:
        return []
    lines = [line for line in block.text.split("\n")[:12] if line.strip()]
    found = ((prose.as_output(line), intro) for intro, line in zip(["", *lines], lines, strict=False))
    return [
        QuotedOutput(text, snippet, mark=versions.mark_by_version(intro) or prose.mark_from_intro(intro))
        for text, intro in found
        if text
    ]


def _is_older_in_same_major(number: str, bad: str) -> bool:
    """Whether `number` is older than `bad` with the same major version. Other majors are often other packages."""
    one, other = ([int(part) for part in re.findall(r"\d+", each)[:3]] for each in (number, bad))
    return one[:1] == other[:1] and len(one) > 1 and one < other[: len(one)]


def _without_trailing_zeros(version: str) -> str:
    return re.sub(r"(?:\.0)+$", "", version)
