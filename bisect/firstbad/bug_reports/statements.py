"""Tells Python from the prose and output around it, by its looks and in one pass."""

import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass

from firstbad.bug_reports.document import last_line

_TARGET = r"[A-Za-z_][\w.]*+"
_CODE = re.compile(
    rf"import {_TARGET}|from [\w.]++ import\b|(?:async )?def \w++ ?[(\[]|class \w++ ?[(:\[]|try:"
    r"|(?:if|while|(?:async )?with|(?:async )?for(?=.* in))\b.*[:(\[,\\]|(?:assert|del|raise|await|return) "
    rf"|\(?{_TARGET}(?:, ?\*?{_TARGET})*+,?\)?(?:: [^=]{{1,80}})? *+(?:[-+*/|&@%]|//|\*\*)?=(?!=)"
    rf"|{_TARGET}[(\[]|\.\.\.$|\"\"\"|'''"
)
_TOKEN = re.compile(r"""\"\"\"|'''|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|#.*""")
_NEIGHBOURS = re.compile(r"(?<!\w)(\w++|[)\]`])(?= ++([A-Za-z]\w*+)(?!\w|\"\"))|(?<=\w)([)\]`])(?= ++([A-Za-z]\w*+))")
_CLAUSE = re.compile(r"(?:else|finally) ?:|(?:elif|except)\b.*[:(\\]")
_DEFINITION = re.compile(r"@|(?:async )?def |class ")
_NEVER_IN_BRACKETS = re.compile(r"import \w|from \S+ import |def |class ")
_STRAY_CODE = re.compile(r"pass|<.{1,60}>|[)\]}]+,?|else:|[a-z_]\w*\.[\w.]*\w")
_FRAME = re.compile(r'File "[^"]+", line \d')
_SENTENCE = re.compile(r"(?!During handling|The above exception)[A-Z][a-z]*(?: [\w.,']+){3}")
_MAGIC = re.compile(r"[!%]{1,2}[a-z]")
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
        """Take in a line, and return it without its comment and with its strings emptied."""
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
    if re.match(r"print [\w\"'[]", text):  # Python 2
        text = f"print({text[6:]}"
    return bool(_CODE.match(text)) and not _has_prose(_Lexer().feed(text))


def _has_prose(code: str) -> bool:
    pairs = ([word for word in match.groups() if word] for match in _NEIGHBOURS.finditer(code))
    return any(not any(map(keyword.iskeyword, pair)) for pair in pairs)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def chunks(lines: list[str]) -> Iterator[Chunk]:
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
            if lexer.depth or lexer.continued:
                # An unclosed bracket must not swallow the rest of the report.
                if outside and (_NEVER_IN_BRACKETS.match(text) or _has_prose(_Lexer().feed(text[:500]))):
                    break
            elif outside and decorating and _DEFINITION.match(text):
                decorating = text.startswith("@")
            elif not has_body or (outside and not _CLAUSE.match(text)):
                break
        has_body = lexer.feed(line).endswith(":") or has_body
        end = index + 1
    return end


def unfenced_code(text: str) -> Iterator[tuple[str, str]]:
    """Each stretch of code or of a session in `text`, with the line that introduces it."""
    lines = list(_without_frames(text.split("\n")))
    start = 0
    for index, line in enumerate(lines):
        if index >= start and PROMPT.match(line):
            yield from _scripts(lines[start:index])
            lead = last_line("\n".join(lines[start:index]))
            start = _session_end(lines, index)
            yield "\n".join(lines[index:start]), lead
    yield from _scripts(lines[start:])


def _without_frames(lines: list[str]) -> Iterator[str]:
    """A traceback quotes a line of source under each frame, and that is not the reporter's code."""
    under_frame = False
    for line in lines:
        is_frame = bool(_FRAME.search(line)) and not PROMPT.match(line)
        if not under_frame or is_frame or not (line.startswith(" ") or looks_like_code(line)):
            yield line
        under_frame = is_frame


def _session_end(lines: list[str], start: int) -> int:
    """At the first blank line that no prompt follows, or at a sentence that follows an output."""
    for index in range(start + 1, len(lines)):
        before, line = lines[index - 1], lines[index]
        if not before.strip() and line.strip() and not PROMPT.match(line):
            return index
        if _SENTENCE.match(line) and not PROMPT.match(before):
            return index
    return len(lines)


def _scripts(lines: list[str]) -> Iterator[tuple[str, str]]:
    run: list[str] = []
    gap: list[str] = []
    lead = ""
    for chunk in (*chunks(lines), Chunk(["."], False)):
        first = chunk.lines[0].strip()
        if chunk.is_code or (run and _continues(chunk.lines[0], run, gap)):
            if not run:
                lead = last_line("\n".join(gap).rpartition("\n\n")[0]) or lead
            run += (gap if run else _adjoining_comments(gap)) + chunk.lines
            gap = []
        elif not first or _MAGIC.match(first) or (first.startswith("#") and not _is_heading(first, gap, run)):
            gap.append(chunk.lines[0])
        else:
            if run:
                yield "\n".join(run + _adjoining_comments(gap[::-1])[::-1]), lead
            run, gap, lead = [], [], first[-300:]


def _continues(line: str, run: list[str], gap: list[str]) -> bool:
    """Whether a line that begins no statement belongs to the code, which if cut there might pass as whole."""
    text = line.strip()
    if text.startswith("#"):
        return False
    stranded = not gap and _indent(line) > _indent(run[0]) and not text.startswith("File ")
    return bool(text) and (stranded or bool(_STRAY_CODE.fullmatch(text)))


def _is_heading(line: str, gap: list[str], run: list[str]) -> bool:
    """`## Versions` is a heading and `# set up` a comment, unless the first sits right against code."""
    return bool(re.match(r"#{2,6} [^#]*$", line)) and (not run or bool(gap))


def _adjoining_comments(gap: list[str]) -> list[str]:
    blank = max((index for index, line in enumerate(gap) if not line.strip()), default=-1)
    return gap[blank + 1 :]
