"""Cuts a report into the passages that may tell what its script did, or should have done.

Nothing here decides what the bug is. A passage counts only once a run has done what it shows.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile

from firstbad.bug_reports import words
from firstbad.bug_reports.document import Block, Section, section_after
from firstbad.bug_reports.echoing import echo_last_value
from firstbad.bug_reports.runnable import only_describes_the_machine
from firstbad.bug_reports.snippets import FROM_PROSE, Snippet
from firstbad.bug_reports.statements import is_prose, looks_like_code
from firstbad.bug_reports.traceback_layouts import restore_tracebacks
from firstbad.bug_reports.transcripts import shows_an_error
from firstbad.judging.tracebacks import FRAME, without_source
from firstbad.model.options import Role, Symptom
from firstbad.model.python import parse_leniently
from firstbad.model.redaction import redact

_LONGEST_OUTPUT, _LONGEST_SENTENCE = 10_000, 1000
_EMPTY_FIELD = "_No response_"  # as GitHub writes it
_LONGEST_LABEL = 40
_MOST_QUOTES = 200
_NAME_AND_VERSION = re.compile(r"[A-Za-z][\w.-]*(?:==|\s+)[\w.+-]+")  # such as "Python 3.8.5"

Piece = Snippet | Block


@dataclass(frozen=True)
class BadAndGoodVersions:
    """The versions of the package that a report calls bad and good."""

    bad: str | None = None
    good: str | None = None

    def role(self, intro: str) -> Role | None:
        """Call an output "wrong" if the line before it names the bad version, or "expected" if an older one."""
        named, bad, good = (_version_numbers(each or "") for each in (intro, self.bad, self.good))
        # A number with another major version is often that of another package.
        is_older = any(each[0] == other[0] and each < other[: len(each)] for each in named for other in bad)
        is_bad = any(each[: len(other)] == other for each in named - good for other in bad)
        is_good = bool(named & good) or is_older
        return None if is_bad == is_good else "wrong" if is_bad else "expected"


def _version_numbers(text: str) -> set[tuple[int, ...]]:
    found = [tuple(map(int, each.split("."))) for each in re.findall(r"\d{1,8}(?:\.\d{1,8}){1,2}", text)]
    return {each[:2] if each[2:] == (0,) else each for each in found}


@dataclass(frozen=True)
class Quote:
    """A passage of the report, with the snippet that it stands in or after."""

    symptom: Symptom
    snippet: Snippet | None


def find_quotes(
    blocks: Sequence[Block], snippets: Sequence[Snippet], versions: BadAndGoodVersions, comparisons: Sequence[Snippet]
) -> list[Quote]:
    """Return the passages of these blocks in order, each with what the report's structure and words say of it.

    `comparisons` are the snippets that only show what another package does.
    """
    pieces = list(_in_order(blocks, [each for each in snippets if each.edit != FROM_PROSE]))
    quotes: list[Quote] = []
    snippet, code_role = None, None
    for place, piece in enumerate(pieces):
        role = "right" if piece in comparisons else _stated_role(piece, pieces[place + 1 : place + 3], versions)
        follows_code = place > 0 and pieces[place - 1] is snippet
        if isinstance(piece, Snippet) and only_describes_the_machine(piece.tree):
            continue
        if isinstance(piece, Snippet):
            snippet, code_role = piece, _role_passed_on(piece, role, versions)
            found = _in_session(piece, role, code_role) if piece.exchanges else _in_comments(piece, code_role)
        elif piece.fenced:
            is_output = bool(role) or follows_code or words.mentions(piece.intro, "gives")
            found = _in_block(piece, "right" if code_role == "right" else role or code_role, is_output)
        else:
            is_output = follows_code and not (snippet and snippet.block.fenced)
            found = _in_prose(piece, code_role, is_output, versions)
            code_role = code_role if len(piece.text.strip().split("\n")) == 1 else None
        quotes += [Quote(each, snippet) for each in found if each.seen and not _is_a_name(each, snippets)]
    if not any(each.symptom.role in ("wrong", "shown") and _is_a_result(each.symptom) for each in quotes):
        quotes = list(map(_without_praise_of_an_error, quotes))
    return quotes[: _MOST_QUOTES // 2] + quotes[_MOST_QUOTES // 2 :][-_MOST_QUOTES // 2 :]


def _is_a_name(symptom: Symptom, snippets: Sequence[Snippet]) -> bool:
    """Whether a value in a sentence only refers to something in the code."""
    is_in_code = (symptom.seen in each.names.bound | each.names.undefined for each in snippets)
    return not symptom.statement and symptom.seen.isidentifier() and any(is_in_code)


def _is_a_result(symptom: Symptom) -> bool:
    return symptom.kind == "output" or shows_an_error(symptom.seen)


def _without_praise_of_an_error(found: Quote) -> Quote:
    """An error is a control only beside some other result. Otherwise the praise was of something else."""
    if found.symptom.role != "right" or not shows_an_error(found.symptom.seen):
        return found
    return replace(found, symptom=found.symptom.model_copy(update={"role": "shown"}))


def is_complained_of(quotes: Sequence[Quote], error: str) -> bool:
    """Whether an error's line is not one that the report shows only as a control, or as what it expected."""
    roles = {each.symptom.role for each in quotes if redact(error)[:80] in each.symptom.seen}
    return not roles or bool(roles & {"wrong", "shown"})


def _in_order(blocks: Sequence[Block], snippets: Sequence[Snippet]) -> Iterator[Piece]:
    """Yield a report's text blocks and code snippets in the order in which they were written."""
    for block in blocks:
        own, done = [snippet for snippet in snippets if snippet.block is block], 0
        if own and block.fenced:
            yield from own
            continue
        for snippet in own:
            lines = snippet.raw.strip("\n").split("\n")
            start = end = max(done, block.text.find(lines[0], done))
            for line in lines:
                if (found := block.text.find(line, end)) >= 0:
                    end = found + len(line)
            if block.text[done:start].strip():
                yield replace(block, text=block.text[done:start])
            yield snippet
            block, done = replace(block, section=section_after(block.text[done:start], block.section)), end
        if block.text[done:].strip():
            yield replace(block, text=block.text[done:])


def _stated_role(piece: Piece, following: Sequence[Piece], versions: BadAndGoodVersions) -> Role | None:
    """Return what the heading above a piece, the line before it, or else the sentence after it says of its output."""
    section = (piece.block if isinstance(piece, Snippet) else piece).section
    role = "expected" if section == "expected" else versions.role(piece.intro) or _role_from_intro(piece.intro)
    if role or section == "actual":
        return role or "wrong"
    if not following or isinstance(following[0], Snippet) or following[0].fenced:
        return None
    first, *rest = words.sentences(following[0].text.strip().partition("\n")[0]) or [""]
    introduces_the_next = len(following) > 1 and not rest and "\n" not in following[0].text.strip()
    return None if introduces_the_next or first.startswith(("#", "**")) else words.role_after(first)


def _role_from_intro(intro: str) -> Role | None:
    """Return what a line says of the block after it. A sentence that quotes its own values is about those."""
    is_about_values = not intro.endswith((":", "\uff1a")) and any(words.quoted_values(intro))
    role = None if is_about_values or intro.startswith("##") else words.role_before(intro)
    # A title or a whole sentence that says what should happen is followed by what does happen.
    is_a_label = intro.rstrip(" *").endswith((":", "\uff1a")) or len(intro.split()) < 4
    return None if role == "expected" and not is_a_label else role


def _role_passed_on(snippet: Snippet, role: Role | None, versions: BadAndGoodVersions) -> Role | None:
    """Return the role that a snippet gives to what follows it. "I expect this to work:" says nothing of its output."""
    is_of_output = snippet.block.section == "expected" or versions.role(snippet.intro)
    return role if role != "expected" or is_of_output else None


def _in_session(snippet: Snippet, role: Role | None, role_of_errors: Role | None) -> Iterator[Symptom]:
    for exchange in snippet.exchanges:
        statement = last_statement(exchange.source)
        if exchange.raised:
            own = _role_of_error(snippet, exchange.comments, role_of_errors)
            yield quote("output", _without_frames(exchange.output), own, statement)
        else:
            yield quote("output", exchange.output, words.role_after(exchange.comments) or role, statement)
        yield from (each for each in quotes_in_line(exchange.comments, None, statement) if each.role == "expected")


def _role_of_error(snippet: Snippet, comments: str, role: Role | None) -> Role | None:
    """Return the role of an error in a session. Words of failure only describe it, but praise makes it a control."""
    if words.ratings_in(comments)[-1:] == ["good"]:
        return "right"
    return "expected" if words.wants_an_error(snippet.intro) and not words.mentions(snippet.intro, "turn") else role


def _in_comments(snippet: Snippet, role: Role | None) -> Iterator[Symptom]:
    """Yield the comments beside and below each of a snippet's expressions, and any error that a comment shows."""
    lines = snippet.source.split("\n")
    for node in ast.walk(snippet.tree):
        if not isinstance(node, ast.Expr) or isinstance(node.value, ast.Constant):
            continue
        end = node.end_lineno or node.lineno
        beside = lines[end - 1].encode()[node.end_col_offset :].decode().partition("#")[2].strip()
        below, above = _leading_comments(lines[end:]), _leading_comments(lines[: node.lineno - 1][::-1])
        # Words between two statements belong to the second, unless they follow the first one's output.
        if all(map(is_prose, below)) and "".join(lines[end + len(below) :][:1]).strip():
            below = []
        if _is_disabled_code(below):
            below = []
        if not all(map(is_prose, above)):
            above = []
        statement = ast.unparse(node) if node.col_offset else echo_last_value(ast.unparse(node))
        own = words.role_after(" ".join([*above[:1], beside, *below])) or role
        for comment in (beside, *below):
            yield from quotes_in_line(comment, own, statement)
        if len(output := [each for each in below if not is_prose(each)]) > 1:
            yield quote("output", "\n".join(output), own, statement)
    comments = "\n".join(line.partition("# ")[2] for line in lines if "# " in line)
    if shows_an_error(comments):
        yield quote("text", _without_frames(comments), role)


def _is_disabled_code(comments: list[str]) -> bool:
    """Whether comments are code that was turned off. One line such as `x = 1` may well be output."""
    return len(comments) > 1 and all(map(looks_like_code, comments)) and any(map(_calls_a_method, comments))


def _calls_a_method(line: str) -> bool:
    return "." in line.partition("(")[0] and "(" in line


def _leading_comments(lines: list[str]) -> list[str]:
    return [line.strip()[1:].strip() for line in takewhile(lambda line: line.lstrip().startswith("#"), lines[:50])]


def _in_block(block: Block, role: Role | None, is_output: bool) -> Iterator[Symptom]:
    has_error = shows_an_error(block.text)
    if has_error and role == "expected" and block.section != "expected" and not _asks_for_an_error(block.intro):
        role = None
    if has_error or not _is_background(block.text, block.section):
        lines = (_without_frames(block.text) if has_error else block.text).split("\n")
        output = [line for line in lines if not line.startswith("$ ")]
        follows_a_command = len(output) < len(lines)
        yield quote("output" if is_output or follows_a_command else "text", "\n".join(output), role)


def _is_background(text: str, section: Section | None) -> bool:
    """Whether some lines describe the reporter's environment."""
    lines = text.strip().split("\n")[:10]
    listing = [line for line in lines if _version_numbers(line) and not line.lstrip().startswith(("[", "("))]
    if all(line in listing and _NAME_AND_VERSION.fullmatch(line.strip()) for line in lines):
        return True
    is_labelled = any(words.mentions(line[:40], "environment") for line in listing)
    return (
        section == "environment"
        or (is_labelled and len(lines) > 1)
        or sum(each.count(".") == 2 for each in listing) > 2
    )


def _asks_for_an_error(intro: str) -> bool:
    """Whether the line before an expected error means that error, unlike "I expected this to work:"."""
    return not words.mentions(intro, "right", "negation") or words.mentions(intro, "raises", "refuses")


def _in_prose(block: Block, role: Role | None, is_output: bool, versions: BadAndGoodVersions) -> Iterator[Symptom]:
    """Yield the sentences of some text, and the lines between them that are output."""
    section, intro = block.section, ""
    lines = [line for line in _without_frames(block.text).split("\n") if line.strip() not in ("", _EMPTY_FIELD)]
    for are_words, group in groupby(lines, lambda line: is_prose(line) or line.lstrip().startswith(("##", "**"))):
        if not are_words:
            said = "expected" if section == "expected" else versions.role(intro) or words.role_before(intro)
            text = "\n".join(group)
            if shows_an_error(text) or not _is_background(text, section):
                kind_is_known = is_output or section in ("expected", "actual") or text.startswith("`")
                yield quote("output" if kind_is_known else "text", text.strip("` \n"), said or role)
            continue
        for line in group:
            section = section_after(line, section)
            # A form that was copied from a web page has labels in place of headings.
            is_expected = section == "expected" or (
                len(intro) < _LONGEST_LABEL and words.role_before(intro) == "expected"
            )
            if not line.lstrip().startswith("##") and (section != "environment" or shows_an_error(line)):
                for sentence in words.sentences(line[: 5 * _LONGEST_SENTENCE]):
                    is_asked_for = is_expected and not words.mentions(sentence, "turn")
                    yield from quotes_in_line(
                        sentence, "expected" if is_asked_for else None, is_sentence=True, of_code=role
                    )
            intro = line if _introduces(line) else ""
            is_output = words.mentions(intro[-20:], "gives") or (intro.endswith(":") and bool(versions.role(intro)))


def _introduces(line: str) -> bool:
    """Whether a line leads up to the next, as a label or an unfinished sentence does."""
    text = line.rstrip(" *")
    is_unfinished = len(text) < _LONGEST_LABEL or words.mentions(text[-20:], "gives")
    return text.endswith((":", "\uff1a")) or (is_unfinished and not text.endswith((".", "\u3002", "?", "!")))


def quotes_in_line(
    line: str, role: Role | None, statement: str = "", *, is_sentence: bool = False, of_code: Role | None = None
) -> Iterator[Symptom]:
    """Yield a sentence or a comment, and the values that it quotes. `of_code` is the role of the code before it."""
    if not is_sentence and not is_prose(line) and not (" = " in line and looks_like_code(line)):
        label, colon, value = line.partition(": ")
        is_expected = colon and words.role_before(label) == "expected"
        yield quote("output", value if is_expected else line, "expected" if is_expected else role, statement)
        return
    for value, said in words.quoted_values(line):
        own = role or of_code if said == "shown" or of_code == "expected" else said
        yield quote("output", value, own, statement)
    is_expected = "expected" in (role, words.role_before(line))
    yield quote("text", line, "expected" if is_expected else role if statement else None, statement)


def quote(kind: str, text: str, role: Role | None, statement: str = "") -> Symptom:
    longest = _LONGEST_OUTPUT if "\n" in text or kind == "output" else _LONGEST_SENTENCE
    shortened = text if len(text) <= longest else f"{text[: longest // 2]}\n...\n{text[-longest // 2 :]}"
    fields = {"kind": kind, "seen": redact(shortened.strip()), "role": role or "shown", "statement": statement}
    return Symptom.model_validate(fields)


def _without_frames(text: str) -> str:
    """Reduce the tracebacks in a text to their errors."""
    if "Traceback" not in text and 'File "' not in text:
        return text
    lines = without_source("\n".join(restore_tracebacks(text))).split("\n")
    return "\n".join(line for line in lines if not FRAME.match(line))


def last_statement(source: str) -> str:
    """Return the last statement in the form that a run records, or "" if it has a body that does the printing."""
    body = parse_leniently(source).body
    return ast.unparse(body[-1]) if body and not hasattr(body[-1], "body") else ""
