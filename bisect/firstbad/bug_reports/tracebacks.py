"""Chooses the traceback of the failure that a report is about, and cuts it out of the text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile

from firstbad.bug_reports.document import Block, Document
from firstbad.bug_reports.traceback_layouts import ERROR_NAME, HEADER, restore
from firstbad.judging.tracebacks import FRAME, Chain, chains, error_line

_LONE_ERROR = re.compile(rf"(?:^(?:E +|# *)?|`)(?!\S*Warning:)({ERROR_NAME}: [^`]+(?:`[^`]+`[^`]*)*+)")
_REMOTE = re.compile(r"\bray(?:::|_)[\w.:]{1,200}\(\) \(pid=")
_GROUP_HEADER = "+ Exception Group " + HEADER
_NOT_A_MESSAGE = re.compile(
    r"\s*+(?:>>>|In \[\d|\$ |\S{1,80}[$#%] |\"\"\"|'''|`|[-=_]{5}|\[?\d{4}-\d\d-\d\d|[IWEF]\d{4} |\(\S+\) "
    r"|Process finished|Exception ignored|During handling|The above exception|##|(?:INFO|WARNING|ERROR)\b)"
)
_LONGEST_MESSAGE = 300
_MOST_WRAPPERS = 20
_LONGEST_ELISION = 10


@dataclass(frozen=True)
class _Trace:
    post: int
    error: str  # its last exception's line
    text: str = ""
    ignored: bool = False


def find(document: Document) -> tuple[str | None, list[str]]:
    """The failure's traceback, and notes on how it was chosen."""
    restored = [(block, restore(block.text)) for block in document.blocks]
    traces = [trace for block, lines in restored for trace in (*_traces(block, lines), *_elided(block, lines))]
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
    return best.text, notes


def _is_in_title(trace: _Trace, title: str) -> bool:
    name, _, message = trace.error.partition(":")
    message = message.strip()[:30]
    return name.rpartition(".")[2] in title or (len(message) > 10 and message in title)


def _lone_error(block: Block, lines: list[str]) -> _Trace | None:
    for line in lines:
        if ": " in line and (match := _LONE_ERROR.search(line.strip()[:1000])):
            message = match[1].partition("`")[0] if match[0].startswith("`") else match[1]
            return _Trace(block.post, message.strip())
    return None


def _traces(block: Block, lines: list[str]) -> Iterator[_Trace]:
    """The parser says where the exceptions are. What is left to settle is where the prose around them begins."""
    found = [chain for chain in chains(lines) if not _runs_into_prose(chain, lines)]
    end = 0
    for place, chain in enumerate(found):
        if chain.first_frame < end:  # a member of a group, or a traceback that a message quotes
            continue
        last = _through_remote_frames(found[place : place + _MOST_WRAPPERS])
        end = _end(lines, last.error_line, block.fenced)
        text = "\n".join([_heading(lines, chain.first_frame), *lines[chain.first_frame : end]])
        yield _Trace(block.post, lines[last.error_line].strip(" |"), text, chain.ignored)


def _elided(block: Block, lines: list[str]) -> Iterator[_Trace]:
    """Tracebacks whose frames the reporter left out, as doctests do."""
    for start in (index for index, line in enumerate(lines) if line == HEADER):
        following = lines[start + 1 : start + _LONGEST_ELISION]
        gap = list(takewhile(lambda line: line.startswith((" ", "...", "[...]")) and not FRAME.match(line), following))
        last = next(iter(following[len(gap) :]), "")
        if error_line(last):
            end = _end(lines, start + 1 + len(gap), block.fenced)
            yield _Trace(block.post, last, "\n".join(lines[start:end]))


def _runs_into_prose(chain: Chain, lines: list[str]) -> bool:
    """After a traceback that was cut short, "Environment:" is far likelier than an exception of that name."""
    error = lines[chain.error_line].strip()
    follows_frames = lines[chain.error_line - 1].startswith((" ", "\t"))
    return not (follows_frames or re.match(ERROR_NAME, error) or re.match(r"\w+\.[\w.]+: ", error))


def _through_remote_frames(found: list[Chain]) -> Chain:
    """Ray puts the remote frames, and their error, right after the line of its own wrapper."""
    for wrapper, following in pairwise(found):
        if following.first_frame != wrapper.error_line + 1:
            return wrapper
    return found[-1]


def _heading(lines: list[str], first_frame: int) -> str:
    above = lines[first_frame - 1] if first_frame else ""
    return above if _GROUP_HEADER in above or _REMOTE.search(above) else HEADER


def _end(lines: list[str], last: int, fenced: bool) -> int:
    error, start = lines[last].strip(), last + 1
    if error.startswith("|"):
        rest = list(takewhile(lambda line: line.lstrip().startswith(("|", "+")), islice(lines, start, None)))
    else:
        rest = _message(lines, start, fenced, open_ended=error.endswith(":"))
    return start + len(rest)


def _message(lines: list[str], start: int, fenced: bool, open_ended: bool) -> list[str]:
    """The rest of a message. One that begins with a colon, as TensorFlow's do, has its reason far below."""
    message: list[str] = []
    for index in range(start, min(start + _LONGEST_MESSAGE, len(lines))):
        line = lines[index]
        if _NOT_A_MESSAGE.match(line) or line.strip() == HEADER:
            break
        if not open_ended and (
            not line or FRAME.match(line) or _REMOTE.search(line) or not (fenced or line[0] in " \t[")
        ):
            break
        message.append(line)
    if open_ended and not fenced:
        # With no fence to end it, it runs to TensorFlow's closing "[[node]]" or else to a blank line.
        closing = next((index + 1 for index, line in enumerate(message) if "[[" in line), None)
        message = message[:closing] if closing else list(takewhile(bool, message))
    while message and not message[-1]:
        message.pop()
    return message
