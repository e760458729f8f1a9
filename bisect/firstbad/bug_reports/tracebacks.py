"""Chooses the traceback of the failure that a report is about, and cuts it out of the text."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile

from firstbad.bug_reports.document import Block
from firstbad.bug_reports.traceback_layouts import ERROR_NAME, HEADER, restore_tracebacks
from firstbad.judging.tracebacks import FRAME, Chain, chains, error_line

_LONE_ERROR = re.compile(rf"(?:^|[`\s\"])(?!\S*Warning:)({ERROR_NAME}: [^`]+(?:`[^`]+`[^`]*)*+)")
_REMOTE = re.compile(r"\bray(?:::|_)[\w.:]{1,200}\(\) \(pid=")
_GROUP_HEADER = "+ Exception Group " + HEADER
_NOT_A_MESSAGE = re.compile(
    r"\s*+(?:>>>|In \[\d|\$ |\S{1,80}[$#%] |\"\"\"|'''|`|[-=_]{5}|\[?\d{4}-\d\d-\d\d|[IWEF]\d{4} |\(\S+\) "
    r"|Process finished|Exception ignored|During handling|The above exception|##|(?:INFO|WARNING|ERROR)\b)"
)
_LONGEST_MESSAGE = 300
_MOST_WRAPPERS = 20
_MOST_OMITTED_LINES = 10


@dataclass(frozen=True)
class _Trace:
    post: int
    error: str  # its last exception's line
    text: str = ""
    ignored: bool = False


def find_traceback(
    blocks: Sequence[Block], title: str, is_complained_of: Callable[[str], bool]
) -> tuple[str | None, list[str]]:
    """Return the traceback of the reported failure, if any, and notes on how it was chosen.

    `is_complained_of` tells from an error's line that it is neither a control nor what the reporter wanted.
    """
    restored = [(block, restore_tracebacks(block.text)) for block in blocks]
    traces = [
        trace
        for block, lines in restored
        for trace in (*_full_traces(block, lines), *_traces_without_frames(block, lines))
        if is_complained_of(trace.error)
    ]
    lines_alone = (each for block, lines in restored for each in _error_lines(block, lines))
    lone = next((each for each in lines_alone if is_complained_of(each.error)), None)
    if lone and not any(trace.post <= lone.post or lone.error[:60] in trace.error for trace in traces):
        return lone.error, ["The report gives the error's message but no traceback."]
    if not traces:
        return None, []
    best = min(traces, key=lambda trace: (trace.post, trace.ignored, not _is_in_title(trace, title)))
    notes = ["The traceback is from a comment."] if best.post else []
    if any(trace.error != best.error for trace in traces):
        notes.append(f"The report shows several errors. This one was used: {best.error[:150]}")
    return best.text, notes


def _is_in_title(trace: _Trace, title: str) -> bool:
    name, _, message = trace.error.partition(":")
    message = message.strip()[:30]
    return name.rpartition(".")[2] in title or (len(message) > 10 and message in title)


def _error_lines(block: Block, lines: list[str]) -> Iterator[_Trace]:
    """Yield the lines of the block that look like `SomeError: message`."""
    for line in lines:
        if ": " in line and (match := _LONE_ERROR.search(line.strip()[:1000])):
            message = match[1].partition(match[0][0])[0] if match[0][0] in '`"' else match[1]
            yield _Trace(block.post, message.strip())


def _full_traces(block: Block, lines: list[str]) -> Iterator[_Trace]:
    """Yield each traceback in the block, cut off from the prose around it."""
    found = [chain for chain in chains(lines) if not _ends_in_prose(chain, lines)]
    end = 0
    for place, chain in enumerate(found):
        if chain.first_frame < end:  # a member of a group, or a traceback that a message quotes
            continue
        last = _last_adjoining(found[place : place + _MOST_WRAPPERS])
        end = _traceback_end(lines, last.error_line, block.fenced)
        text = "\n".join([_heading(lines, chain.first_frame), *lines[chain.first_frame : end]])
        yield _Trace(block.post, lines[last.error_line].strip(" |"), text, chain.ignored)


def _traces_without_frames(block: Block, lines: list[str]) -> Iterator[_Trace]:
    """Yield the tracebacks whose frames the reporter left out, as doctests do."""
    for start in (index for index, line in enumerate(lines) if line == HEADER):
        following = lines[start + 1 : start + _MOST_OMITTED_LINES]
        omitted = list(
            takewhile(lambda line: line.startswith((" ", "...", "[...]")) and not FRAME.match(line), following)
        )
        last = next(iter(following[len(omitted) :]), "")
        if error_line(last):
            end = _traceback_end(lines, start + 1 + len(omitted), block.fenced)
            yield _Trace(block.post, last, "\n".join(lines[start:end]))


def _ends_in_prose(chain: Chain, lines: list[str]) -> bool:
    """Whether the supposed error is really prose, such as "Environment:", after a truncated traceback."""
    error = lines[chain.error_line].strip()
    follows_frames = lines[chain.error_line - 1].startswith((" ", "\t"))
    return not (follows_frames or re.match(ERROR_NAME, error) or re.match(r"\w+\.[\w.]+: ", error))


def _last_adjoining(found: list[Chain]) -> Chain:
    """Return the last of the tracebacks that directly follow the first, as Ray's remote ones follow its wrapper."""
    for wrapper, following in pairwise(found):
        if following.first_frame != wrapper.error_line + 1:
            return wrapper
    return found[-1]


def _heading(lines: list[str], first_frame: int) -> str:
    """Return a traceback's first line: its own for an exception group or a Ray task, else the standard one."""
    above = lines[first_frame - 1] if first_frame else ""
    return above if _GROUP_HEADER in above or _REMOTE.search(above) else HEADER


def _traceback_end(lines: list[str], last: int, fenced: bool) -> int:
    """Return the index of the line after a traceback whose error is on line `last`."""
    error, start = lines[last].strip(), last + 1
    if error.startswith("|"):
        rest = list(takewhile(lambda line: line.lstrip().startswith(("|", "+")), islice(lines, start, None)))
    else:
        rest = _further_message_lines(lines, start, fenced, open_ended=error.endswith(":"))
    return start + len(rest)


def _further_message_lines(lines: list[str], start: int, fenced: bool, open_ended: bool) -> list[str]:
    """Return the further lines of an error's message.

    A message is `open_ended` if its first line ends in a colon. TensorFlow's do, and give their reason far below.
    """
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
