"""Restores tracebacks to the layout that Python prints, from the forms in which people paste them."""

import re
from collections.abc import Iterable, Iterator

from firstbad.judging.tracebacks import FRAME

HEADER = "Traceback (most recent call last):"
CHAIN_LINKS = (
    "During handling of the above exception, another exception occurred:",
    "The above exception was the direct cause of the following exception:",
)
ERROR_NAME = (
    r"(?:\w{1,60}\.){0,12}"
    r"(?:\w{0,80}(?:Error|Exception|Warning|Interrupt|Exit|StopIteration)|(?:exceptions|errors|exc)\.[A-Z]\w{0,80})"
)

_KNOWN_PREFIX = re.compile(
    r"\d{4}-\d\d-\d\dT[\d:.]{8,18}Z(?: |$)"
    r"|\((?:[\w.:]{1,80} )?pid=\d+[^()]{0,80}\)(?: |$)|\[rank\d+\]:(?: |$)"
)
_NAMED_ERROR = re.compile(rf"{ERROR_NAME}(?::|$)")
_MAY_BE_ERROR = re.compile(r"(?:[\w<>]{1,60}\.){0,12}_?[A-Z]\w*+(?:\([\w.]+\))?(?::|$)|(?:\w{1,60}\.){1,12}\w++: ")
_DIGITS = str.maketrans("123456789", "000000000")

_INLINE_FRAME = r'File "[^"]{1,500}", line \d+(?:, in [\w<>.]{1,200})?'
_BOUNDARY = re.compile("(" + "|".join([_INLINE_FRAME, *map(re.escape, (HEADER, *CHAIN_LINKS))]) + ")")
_INLINE_ERROR = re.compile(rf"(?<!\S)(?<!raise )(?<!except ){ERROR_NAME}(?:\(\w+\))?(?:: |:?$)")
_INLINE_OTHER_ERROR = re.compile(r"(?<!\S)(?:\w{1,60}\.){0,12}[A-Z]\w{1,80}: ")

_BOX_FRAME = re.compile(r"(?:(.+):(\d+))? ?in ?([\w<>.]+)")
_BOX_CODE = re.compile(r"([❱>] *)?\d+(?: |$)[│| ]*(.*)")

_IPYTHON_TOP = re.compile(r"([\w.()]{1,200}?) *Traceback \(most recent call last\)")
_IPYTHON_FRAMES = (
    re.compile(r"File (?P<file>.+?):(?P<line>\d+)(?:, in (?P<function>[\w<>.]+).*)?"),
    re.compile(r"(?:Cell|Input) (?P<file>In ?\[\d+\])(?:, line (?P<line>\d+))?(?:, in (?P<function>\w+)?.*)?"),
    re.compile(r"(?P<file><[\w -]+>|[^\s\d].*?\.(?:py[cx]?|pxi|ipynb|so)) in (?P<function>[\w.]+|<\w+>)?.*"),
)
_IPYTHON_ARROW = re.compile(r"-*> *(\d+) ?(.*)")


def restore_tracebacks(text: str) -> list[str]:
    """Return the lines of `text`, with every traceback among them in Python's standard layout."""
    lines = (_strip_log_prefix(line.replace("\xa0", " ").rstrip()) for line in text.split("\n"))
    unflattened = (part for line in _strip_margins(lines) for part in _unflatten(line))
    return list(_reindent(_convert_rich_and_ipython(unflattened)))


def _reindent(lines: Iterable[str]) -> Iterator[str]:
    """Restore the indentation that frames lose outside a fence, and remove any that the error line gained."""
    previous = ""
    for line in lines:
        follows_frame = FRAME.match(previous) is not None
        is_source = follows_frame and line[:1].strip() and line != HEADER and not _MAY_BE_ERROR.match(line)
        if _NAMED_ERROR.match(line.strip()) and (follows_frame or previous.startswith("    ")):
            line = line.strip()
        elif line.startswith("File ") and FRAME.match(line):
            line = f"  {line}"
        elif is_source or (previous.startswith("    ") and _is_a_mark(line)):
            line = f"    {line}"
        yield line
        previous = line


def _is_a_mark(line: str) -> bool:
    """Whether a line underlines the source above it, or stands for frames that were left out."""
    return bool(line) and (not line.strip("^~.[]") or line.startswith("[Previous line"))


def _strip_log_prefix(line: str) -> str:
    """Remove the timestamp, process id or rank that CI, Ray or Torch puts before a line of a log."""
    match = _KNOWN_PREFIX.match(line)
    return line[match.end() :] if match else line


def _strip_margins(lines: Iterable[str]) -> Iterator[str]:
    """Remove any prefix from a traceback's header, and from following lines that share it apart from digits."""
    margin = ""
    for line in lines:
        if margin and line[: len(margin)].translate(_DIGITS).rstrip() == margin.rstrip():
            line = line[len(margin) :]
        elif line.endswith(HEADER) and len(line) < 300 and not _is_exception_group_line(line):
            margin, line = line.removesuffix(HEADER).translate(_DIGITS), HEADER
        elif line:
            margin = ""
        yield line


def _is_exception_group_line(line: str) -> bool:
    return "Exception Group" in line or (line.startswith("    ") and line.lstrip().startswith("|"))


def _unflatten(line: str) -> Iterator[str]:
    """Split a traceback that was pasted as one long line back into its lines."""
    before, *pieces = _BOUNDARY.split(line)
    is_single_item = len(pieces) < 3 and not (pieces and pieces[1].strip())
    if is_single_item or not any(piece.startswith("File") for piece in pieces[::2]) or pieces[1].startswith(" in "):
        yield line
        return
    if before.strip():
        yield before.strip()
    for index in range(0, len(pieces), 2):
        mark, after = pieces[index], pieces[index + 1].strip()
        if mark.startswith("File"):
            last = index + 2 == len(pieces) or pieces[index + 2] in CHAIN_LINKS
            yield f"  {mark}"
            yield from _source_and_error(after, last)
        elif mark in CHAIN_LINKS:
            yield from ("", mark, after)
        else:
            yield from filter(None, (mark, after))


def _source_and_error(text: str, last: bool) -> Iterator[str]:
    """Split the text after a frame into its source line and, if there is one, the error line."""
    error = _INLINE_ERROR.search(text) or (_INLINE_OTHER_ERROR.search(text) if last else None)
    cut = error.start() if error else len(text)
    if source := text[:cut].rstrip(" ^~"):
        yield f"    {source}"
    if error:
        yield text[cut:]


def _convert_rich_and_ipython(lines: Iterator[str]) -> Iterator[str]:
    """Convert tracebacks that Rich or IPython printed to Python's standard layout."""
    for line in lines:
        if "Traceback (most" not in line:
            yield line
        elif line.lstrip().startswith(("╭─", "┌─", "+--")):
            yield from _convert_rich(lines)
        elif match := _IPYTHON_TOP.fullmatch(line.strip()[:300]):
            yield from _convert_ipython(lines, match[1])
        else:
            yield line


def _frame(file: str, line: str | None, function: str | None) -> str:
    return f'  File "{file}", line {line or 0}, in {function or "<module>"}'


def _convert_rich(lines: Iterator[str]) -> Iterator[str]:
    """Convert the rows of Rich's traceback panel, in which a long path wraps over several rows."""
    yield HEADER
    pending = ""
    for line in lines:
        row = line.strip()
        if row and row[0] not in "│|":
            if row[0] not in "╰└+":
                yield line
            return
        row = row[1:-1].strip()
        if not row or row[0] in "╭│╰┌└" or len(pending) + len(row) > 600:
            pending = ""
        elif not pending and (code := _BOX_CODE.fullmatch(row)):
            if code[1]:
                yield f"    {code[2]}"
        elif frame := _BOX_FRAME.fullmatch(pending := pending + row):
            yield _frame(frame[1] or "<unknown>", frame[2], frame[3])
            pending = ""


def _convert_ipython(lines: Iterator[str], error: str) -> Iterator[str]:
    """Convert an IPython traceback, in which an arrow in each excerpt marks the line and its number."""
    yield HEADER
    frame: dict[str, str | None] = {}
    for line in lines:
        row = line.strip()[:600]
        found = next(filter(None, (pattern.fullmatch(row) for pattern in _IPYTHON_FRAMES)), None)
        arrow = _IPYTHON_ARROW.fullmatch(row)
        ended = row.partition(":")[0] == error
        if frame and (found or arrow or ended):
            function = (frame["function"] or "").rpartition(".")[2]
            yield _frame(frame["file"] or "", arrow[1] if arrow else frame.get("line"), function)
            if arrow:
                yield f"    {arrow[2].strip()}"
            frame = {}
        if ended:
            yield line.strip()
            return
        if found and not arrow:
            frame = found.groupdict()
