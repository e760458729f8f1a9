"""Finds the traceback of the failure that a report is about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from firstbad.issues.document import Block, Document
from firstbad.issues.layouts import CHAIN_LINKS, ERROR_NAME, HEADER, restore

_FRAME = re.compile(r'\s*+File "[^"]+", line \d+(?:, in .+)?')
_ERROR = re.compile(r"(?:(?:[\w<>]{1,60}\.){0,12}_?[A-Z]\w*+(?:\([\w.]+\))?(?::|$)|(?:\w{1,60}\.){1,12}\w++: |error: )")
_NAMED_ERROR = re.compile(rf"{ERROR_NAME}(?::|$)")
_LONE_ERROR = re.compile(rf"(?:^(?:E +|# *)?|`)(?!\S*Warning:)({ERROR_NAME}: [^`]+(?:`[^`]+`[^`]*)*+)")
_REMOTE = re.compile(r"\bray(?:::|_)[\w.:]{1,200}\(\) \(pid=")
_GROUP_HEADER = "+ Exception Group " + HEADER
_NOT_A_MESSAGE = re.compile(
    r"\s*+(?:>>>|In \[\d|\$ |\S{1,80}[$#%] |\"\"\"|'''|`|[-=_]{5}|\[?\d{4}-\d\d-\d\d|[IWEF]\d{4} |\(\S+\) "
    r"|Process finished|Exception ignored|During handling|The above exception|##|(?:INFO|WARNING|ERROR)\b)"
)
_LONGEST_MESSAGE = 300


@dataclass
class _Trace:
    post: int
    ignored: bool
    lines: list[str] = field(default_factory=list)
    error: str = ""


def find(document: Document) -> tuple[str | None, list[str]]:
    """The failure's traceback, and notes on how it was chosen."""
    restored = [(block, restore(block.text)) for block in document.blocks]
    traces = [trace for block, lines in restored for trace in _traces(block, lines) if trace.error]
    lone = next(filter(None, (_lone_error(block, lines) for block, lines in restored)), None)
    # A commenter's traceback is often of another bug, so the reporter's last line counts for more.
    if lone and not any(trace.post <= lone.post or lone.error[:60] in trace.error for trace in traces):
        return lone.error, ["The report gives the error's message but no traceback."]
    if not traces:
        return None, []
    best = min(traces, key=lambda trace: (trace.post, trace.ignored, not _is_in_title(trace, document.title)))
    notes = ["The traceback is from a comment."] if best.post else []
    if any(trace.error != best.error for trace in traces):
        notes.append(f"The report shows several errors. This one was taken: {best.error[:150]}")
    return "\n".join(best.lines).rstrip(), notes


def _is_in_title(trace: _Trace, title: str) -> bool:
    name, _, message = trace.error.partition(":")
    message = message.strip()[:30]
    return name.rpartition(".")[2] in title or (len(message) > 10 and message in title)


def _lone_error(block: Block, lines: list[str]) -> _Trace | None:
    for line in lines:
        if ": " in line and (match := _LONE_ERROR.search(line.strip()[:1000])):
            message = match[1].partition("`")[0] if match[0].startswith("`") else match[1]
            return _Trace(block.post, False, error=message.strip())
    return None


def _traces(block: Block, lines: list[str]) -> Iterator[_Trace]:
    index = 0
    while index < len(lines):
        if _starts_trace(lines, index):
            trace = _Trace(block.post, ignored=index > 0 and "Exception ignored" in lines[index - 1])
            index = _read_chain(lines, index, trace, block.fenced)
            yield trace
        else:
            index += 1


def _starts_trace(lines: list[str], index: int) -> bool:
    line = lines[index]
    return line.strip() in (HEADER, _GROUP_HEADER) or bool(_FRAME.fullmatch(line) or _REMOTE.search(line))


def _next_filled(lines: list[str], index: int) -> int:
    while index < len(lines) and not lines[index]:
        index += 1
    return index


def _read_chain(lines: list[str], index: int, trace: _Trace, fenced: bool) -> int:
    """Add the exceptions that are chained from `index` on to `trace`, and return where they end."""
    while True:
        if lines[index].strip() == _GROUP_HEADER:
            index = _read_group(lines, index, trace)
        else:
            index = _read_exception(lines, index, trace, fenced)
        link = _next_filled(lines, index)
        following = _next_filled(lines, link + 1)
        if following >= len(lines) or lines[link].strip() not in CHAIN_LINKS:
            return index
        if not (_starts_trace(lines, following) or _ERROR.match(lines[following])):
            return index
        trace.lines += ["", lines[link].strip(), ""]
        index = following


def _read_group(lines: list[str], index: int, trace: _Trace) -> int:
    rows = (lines[row] for row in range(index, len(lines)))
    group = list(takewhile(lambda line: line.lstrip().startswith(("|", "+")), rows))
    trace.lines += group
    trace.error = next((row for line in group if "Group: " in (row := line.lstrip(" |"))), trace.error)
    return index + len(group)


def _read_exception(lines: list[str], index: int, trace: _Trace, fenced: bool) -> int:
    if _FRAME.fullmatch(lines[index]):
        trace.lines.append(HEADER)
    elif _starts_trace(lines, index):
        trace.lines.append(lines[index].strip())
        if _ERROR.match(lines[index]):
            trace.error = lines[index]
        index += 1
    while True:
        index = _read_frames(lines, index, trace)
        error = _next_filled(lines, index)
        if error == len(lines) or not _is_error(lines[error].strip(), after_gap=error > index):
            return index
        trace.error = lines[error].strip()
        message = _message(lines, error + 1, fenced, open_ended=trace.error.endswith(":"))
        trace.lines += [trace.error, *message]
        index = error + 1 + len(message)
        # Ray puts the remote frames, and their error, right after the line of its own wrapper.
        if index == len(lines) or not _FRAME.fullmatch(lines[index]):
            return index


def _is_error(line: str, after_gap: bool) -> bool:
    if line.startswith(HEADER) or not _ERROR.match(line):
        return False
    # Past a blank line, "Environment:" is far likelier than an exception of that name.
    return not after_gap or bool(re.match(ERROR_NAME, line) or re.match(r"\w+\.[\w.]+: ", line))


def _read_frames(lines: list[str], index: int, trace: _Trace) -> int:
    """Frames, indented afresh: pasted outside a fence they lose their indentation or gain blank lines."""
    has_source = True
    while (row := _next_filled(lines, index)) < len(lines):
        line, text = lines[row], lines[row].strip()
        indented = line.startswith(("  ", "\t"))
        if _FRAME.fullmatch(line):
            trace.lines.append(f"  {text}")
            has_source = False
        elif row > index or _NAMED_ERROR.match(text) or (not indented and _ERROR.match(text)):
            break
        elif text.startswith(("[Previous line", "...", "[...]")) or not text.strip("^~"):
            trace.lines.append(line if indented else f"    {text}")
        elif text != HEADER and (indented or not has_source):
            trace.lines.append(line if line.startswith("    ") and has_source else f"    {text}")
            has_source = True
        else:
            break
        index = row + 1
    return index


def _message(lines: list[str], start: int, fenced: bool, open_ended: bool) -> list[str]:
    """The rest of a message. One that begins with a colon, as TensorFlow's do, has its reason far below."""
    message: list[str] = []
    for index in range(start, min(start + _LONGEST_MESSAGE, len(lines))):
        line = lines[index]
        if _NOT_A_MESSAGE.match(line) or line.strip() == HEADER:
            break
        if not open_ended and (not line or _starts_trace(lines, index) or not (fenced or line[0] in " \t[")):
            break
        message.append(line)
    if open_ended and not fenced:
        # With no fence to end it, it runs to TensorFlow's closing "[[node]]" or else to a blank line.
        closing = next((index + 1 for index, line in enumerate(message) if "[[" in line), None)
        message = message[:closing] if closing else list(takewhile(bool, message))
    while message and not message[-1]:
        message.pop()
    return message
