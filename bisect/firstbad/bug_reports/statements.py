"""Separates Python from the prose and output around it, by pattern and in one pass."""

import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass

from firstbad.bug_reports import words
from firstbad.bug_reports.document import last_line
from firstbad.judging.printing import has_words
from firstbad.judging.tracebacks import FRAME

_TARGET = r"[A-Za-z_][\w.]*+"
_CODE = re.compile(
    rf"import {_TARGET}|from [\w.]++ import\b|(?:async )?def \w++ ?[(\[]|class \w++ ?[(:\[]|try:"
    r"|(?:if|while|(?:async )?with|(?:async )?for(?=.* in))\b.*[:(\[,\\]|(?:assert|del|raise|await|return) "
    rf"|\(?{_TARGET}(?:, ?\*?{_TARGET})*+,?\)?(?:: [^=]{{1,80}})? *+(?:[-+*/|&@%]|//|\*\*)?=(?!=)"
    rf"|{_TARGET}[(\[]|\.\.\.$|\"\"\"|'''"
)
_TOKEN = re.compile(r"""\"\"\"|'''|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|#.*""")
_ADJACENT_WORDS = re.compile(
    r"(?<!\w)(\w++|[)\]`])(?= ++([A-Za-z]\w*+)(?!\w|\"\"))|(?<=\w)([)\]`])(?= ++([A-Za-z]\w*+))"
)
_CLAUSE = re.compile(r"(?:else|finally) ?:|(?:elif|except)\b.*[:(\\]")
_DEFINITIONS = ("@", "async def ", "def ", "class ")
_NEVER_IN_BRACKETS = ("import ", "from ", "def ", "class ")
_CODE_REMNANT = re.compile(r"pass|<.{1,60}>|[)\]}]+,?|else:|[a-z_]\w*\.[\w.]*\w")
_SENTENCE = re.compile(r"(?!During handling|The above exception)[A-Z][a-z]*(?: [\w.,']+){3}")
PROMPT = re.compile(r"\s*+(?:>>>|In ?\[[\d ]*\]:)(?: |$)")


@dataclass(frozen=True)
class Chunk:
    """A top-level statement with all its lines, or one line of anything else."""

    lines: list[str]
    is_code: bool

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


class _Lexer:
    """Follows brackets and strings over lines. `tokenize` gives up at the first line of prose."""

    def __init__(self) -> None:
        self.depth = 0
        self.quote = ""
        self.continued = False

    def feed(self, line: str) -> str:
        """Read a line, and return it without its comment and with its strings emptied."""
        code, position = [], 0
        while position < len(line):
            if self.quote:
                end = line.find(self.quote, position)
                if end < 0:
                    break
                self.quote, position = "", end + 3
            token = _TOKEN.search(line, position)
            code.append(line[position : token.start() if token else None])
            if not token or token[0].startswith("#"):
                break
            code.append('""')
            self.quote, position = token[0] if token[0] in ('"""', "'''") else "", token.end()
        text = "".join(code).rstrip()
        self.depth = max(0, self.depth + sum(map(text.count, "([{")) - sum(map(text.count, ")]}")))
        self.continued = text.endswith("\\")
        return text


def looks_like_code(line: str) -> bool:
    text = line.replace("\xa0", " ").strip()[:500]
    if text.startswith("`") and (text.count("`") == 1 or text.startswith(("`import ", "`from "))):
        text = text[1:]
    if text.startswith("print ") and not text.endswith((".", ":")):  # Python 2
        text = f"print({text[6:]}"
    value = text.partition("=")[2].strip()
    is_a_pin = value[:1].isdigit() and value.count(".") > 1 and value.replace(".", "").isalnum()
    return bool(_CODE.match(text)) and not is_a_pin and not _has_prose(_Lexer().feed(text))


def is_magic(line: str) -> bool:
    """Whether a line is one of IPython's commands, such as `%time` or `!pip`."""
    return line.startswith(("%", "!")) and line.lstrip("%!")[:1].islower()


def is_prose(line: str) -> bool:
    """Whether a line reads as words, and not as a program's output."""
    text = line.strip()[:500]
    is_one_word = text.rstrip("!.").isalpha() and words.mentions(text, "wrong", "right", "fails", "gives")
    return has_words(text) or is_one_word or (text.endswith((":", "\uff1a")) and text[0].isalpha())


def _has_prose(code: str) -> bool:
    """Whether two words stand side by side with neither a keyword, which cannot happen in Python."""
    pairs = ([word for word in match.groups() if word] for match in _ADJACENT_WORDS.finditer(code))
    return any(not any(map(keyword.iskeyword, pair)) for pair in pairs)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def chunks(lines: list[str]) -> Iterator[Chunk]:
    """Group lines into top-level statements and single lines of anything else."""
    index = 0
    while index < len(lines):
        line = lines[index]
        is_code = looks_like_code(line) or _is_decorator(line) or line.strip() == "("
        end = _statement_end(lines, index) if is_code else index + 1
        yield Chunk(lines[index:end], is_code)
        index = end


def _is_decorator(line: str) -> bool:
    return bool(re.match(rf"\s*+@{_TARGET}(?:\(|\s*+$|\s++#)", line))


def _statement_end(lines: list[str], start: int) -> int:
    """Return the index of the line after the statement that begins at `start`."""
    lexer, margin = _Lexer(), _indent(lines[start])
    has_body = lexer.feed(lines[start]).endswith(":")
    decorating = _is_decorator(lines[start])
    end = start + 1
    for index in range(start + 1, len(lines)):
        line, text = lines[index], lines[index].strip()
        outside = _indent(line) <= margin
        if not lexer.quote:
            if not text or (outside and text.startswith("#")):
                continue
            if not lexer.depth and not lines[index - 1].strip() and _SENTENCE.match(text) and _has_prose(text[:500]):
                break
            if lexer.depth or lexer.continued:
                # An unclosed bracket must not swallow the rest of the report.
                if outside and (text.startswith(_NEVER_IN_BRACKETS) or _has_prose(_Lexer().feed(text[:500]))):
                    break
            elif outside and decorating and text.startswith(_DEFINITIONS):
                decorating = text.startswith("@")
            elif not has_body or (outside and not _CLAUSE.match(text)):
                break
        has_body = lexer.feed(line).endswith(":") or has_body
        end = index + 1
    return end


def unfenced_code(text: str) -> Iterator[tuple[str, str]]:
    """Yield each piece of code or pasted session in `text`, with the line that introduces it."""
    lines = list(_without_traceback_source(text.split("\n")))
    start = 0
    for index, line in enumerate(lines):
        if index >= start and PROMPT.match(line):
            yield from _code_pieces(lines[start:index])
            intro = last_line("\n".join(lines[start:index]))
            start = _session_end(lines, index)
            yield "\n".join(lines[index:start]), intro
    yield from _code_pieces(lines[start:])


def _without_traceback_source(lines: list[str]) -> Iterator[str]:
    """Drop the source line under each traceback frame, so that it is not taken for the reporter's code."""
    under_frame = False
    for line in lines:
        is_frame = bool(FRAME.search(line))
        if not under_frame or is_frame or not (line.startswith(" ") or looks_like_code(line)):
            yield line
        under_frame = is_frame


def _session_end(lines: list[str], start: int) -> int:
    """Return where a pasted session ends: after a blank line with no prompt next, or at a sentence."""
    for index in range(start + 1, len(lines)):
        before, line = lines[index - 1], lines[index]
        if not before.strip() and line.strip() and not PROMPT.match(line):
            return index
        if _SENTENCE.match(line) and not PROMPT.match(before):
            return index
    return len(lines)


def _code_pieces(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each unbroken piece of code among `lines`, with the line that introduces it."""
    code_lines: list[str] = []
    pending: list[str] = []  # blank lines, comments and magics since the last statement
    intro = ""
    for chunk in (*chunks(lines), Chunk(["."], False)):
        first = chunk.lines[0].strip()
        if chunk.is_code or (code_lines and _continues_code(chunk.lines[0], code_lines, pending)):
            if not code_lines:
                intro = last_line("\n".join(pending).rpartition("\n\n")[0]) or intro
            code_lines += (pending if code_lines else _adjoining_comments(pending)) + chunk.lines
            pending = []
        elif not first or is_magic(first) or (first.startswith("#") and not _is_heading(first, pending, code_lines)):
            pending.append(chunk.lines[0])
        else:
            if code_lines:
                yield "\n".join(code_lines + _adjoining_comments(pending[::-1])[::-1]), intro
            code_lines, pending, intro = [], [], first[-300:]


def _continues_code(line: str, code_lines: list[str], pending: list[str]) -> bool:
    """Whether a line that starts no statement still belongs to the code. Cut there, it might look complete."""
    text = line.strip()
    if text.startswith("#"):
        return False
    is_indented_under = not pending and _indent(line) > _indent(code_lines[0]) and not text.startswith("File ")
    return bool(text) and (is_indented_under or bool(_CODE_REMNANT.fullmatch(text)))


def _is_heading(line: str, pending: list[str], code_lines: list[str]) -> bool:
    """Whether a line such as `## Versions` is a Markdown heading. Directly under code, it is a comment."""
    return line.startswith("##") and not line.endswith("#") and (not code_lines or bool(pending))


def _adjoining_comments(pending: list[str]) -> list[str]:
    """Return the comment lines after the last blank one."""
    blank = max((index for index, line in enumerate(pending) if not line.strip()), default=-1)
    return pending[blank + 1 :]
