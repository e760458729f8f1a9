"""Reads exceptions out of text, for failures that happened in another process or in a bug report.

The parser keys on frame lines rather than on "Traceback (most recent call last)", since Ray replaces
that line with a header of its own.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from firstbad.judging.noise import strip_decoration
from firstbad.model.outcome import Frame
from firstbad.model.record import Record

FRAME = re.compile(r'(\s*)File "([^"]+)", line (\d{1,9})(?:, in (.+))?\s*$')
_EXCEPTION = re.compile(r"(?:[A-Za-z_][\w<>]*\.)*([A-Za-z_]\w*)(\([\w.()]+\))?(?::\s?(.*)|\s*)$")
_GROUP_MARGIN = re.compile(r"^ *[|+] ")
_CAUSE = "The above exception was the direct cause"
_CONTEXT = "During handling of the above exception"
_IGNORED = ("Exception ignored", "Error in atexit", "--- Logging error", "Original stack trace")
_BACKGROUND_HEADER = re.compile(
    r"Exception in (thread|callback) |(Task|Future) exception was never retrieved|Process \S+:$"
)
_OWN_CODE = re.compile(r"<run>/work/repro\.py|-packages/")  # where a module's own `except` may have printed it
_MESSAGE_CONTINUES = re.compile(r"(:|found\.)\s*$|^Exception encountered when")
_DETAIL_LINES = 400  # TensorFlow puts a whole stack between an error's name and its reason
_LONGEST_LINE = 4000
_DEEPEST = 50  # links of one chain


class RaisedError(Record):
    """An exception as it was raised, before it is unwrapped or normalised."""

    type: str
    message: str = ""
    frames: list[Frame] = []
    cause: "RaisedError | None" = None  # raise ... from cause
    context: "RaisedError | None" = None  # raised while handling this one


@dataclass(frozen=True)
class Chain:
    """An exception with those that led to it, and its position among the lines of the text."""

    raised: RaisedError
    first_frame: int
    error_line: int  # the line of the outermost exception
    lines_before: tuple[str, ...]  # the few lines before its first frame

    @property
    def ignored(self) -> bool:
        """Whether Python printed the exception and went on, as it does for one in a destructor."""
        return any(line.startswith(_IGNORED) for line in self.lines_before)

    @property
    def is_background_error(self) -> bool:
        """Whether the exception was uncaught, but ended only a thread, a task or a child process."""
        first = self.raised.frames[0]
        began_a_program = first.function in ("<module>", "_run_module_as_main") and not _OWN_CODE.search(first.file)
        return began_a_program or any(map(_BACKGROUND_HEADER.match, self.lines_before))


def parse(text: str) -> list[RaisedError]:
    """Return the outermost exception of each chain in `text`, in order. Those that Python ignored are left out."""
    return [chain.raised for chain in chains(strip_decoration(text).splitlines()) if not chain.ignored]


def chains(lines: list[str]) -> list[Chain]:
    """Parse the tracebacks in `lines`, and join those that Python printed as the cause or context of the next."""
    found: list[Chain] = []
    depth = 0
    for alone in _parse_exceptions([_GROUP_MARGIN.sub("", line[:_LONGEST_LINE]) for line in lines]):
        link = next((line for line in alone.lines_before if line.startswith((_CAUSE, _CONTEXT))), None)
        if link and found and depth < _DEEPEST:
            depth += 1
            earlier = found.pop()
            setattr(alone.raised, "cause" if link.startswith(_CAUSE) else "context", earlier.raised)
            found.append(replace(earlier, raised=alone.raised, error_line=alone.error_line))
        else:
            depth = 0
            found.append(alone)
    return found


def _parse_exceptions(lines: list[str]) -> Iterator[Chain]:
    """Yield each traceback in `lines` separately, without joining causes to the exceptions that they led to."""
    frames: list[Frame] = []
    before: list[str] = []
    indent = floor = first = last = 0
    for number, line in enumerate(lines):
        if frame := FRAME.match(line):
            if not frames:
                before = [text.strip() for text in lines[max(floor, number - 4) : number]]
                indent, first = len(frame[1]), number
            last = number
            frames.append(Frame(file=frame[2], line=int(frame[3]), function=(frame[4] or "").strip()))
        elif frames and line.strip() and len(line) - len(line.lstrip()) < max(indent, 1):
            found = _EXCEPTION.match(line.strip())
            if found and _names_a_class(found[1], line):
                message = _full_message(found[3] or "", lines[number + 1 : number + _DETAIL_LINES])
                raised = RaisedError(type=found[1] + (found[2] or ""), message=message, frames=frames)
                yield Chain(raised, first, number, tuple(before))
                frames, floor = [], number + 1
            elif line.lstrip().startswith("Traceback") or _ends_traceback(lines, number):
                frames = []
    # A pasted Ray traceback is often cut before its last line, but its header has the type.
    header = re.search(r"RayTaskError\((\w+)\)", "".join(lines[max(floor - 1, 0) : floor]))
    if frames and header:
        yield Chain(RaisedError(type=header[1], frames=frames), first, last, tuple(before))


def error_line(text: str) -> RaisedError | None:
    """Parse the last line that looks like an exception. This is for bug reports that quote no frames."""
    found = (_EXCEPTION.match(line.strip()[:_LONGEST_LINE]) for line in reversed(strip_decoration(text).splitlines()))
    return next(
        (
            RaisedError(type=each[1], message=each[3] or "")
            for each in found
            if each and _names_a_class(each[1], each[0])
        ),
        None,
    )


def _names_a_class(name: str, line: str) -> bool:
    """Whether `name`, at the start of `line`, looks like an exception class and not a label such as "ERROR"."""
    dotted = "." in line.split(":")[0]
    is_label = name.isupper() or name in ("Node", "Warning", "Note")
    return not is_label and (dotted or name.lstrip("_")[:1].isupper())


def _ends_traceback(lines: list[str], number: int) -> bool:
    """Whether the unindented line `number` ends a traceback, and is not another process's output within it."""
    following = lines[number + 1 : number + 3]
    return not any(line.startswith(" ") or _EXCEPTION.match(line) for line in following if line)


def _full_message(first: str, following: list[str]) -> str:
    """Return an error's message: its first line, and also the following lines if the first says that more follows.

    Nothing marks the end of a message in a log.
    """
    if not _MESSAGE_CONTINUES.search(first):
        return first
    detail = []
    for line in following:
        if line.startswith(("Traceback", _CAUSE, _CONTEXT)):
            break
        detail.append(line)
    return "\n".join([first, *detail])


def without_source(text: str) -> str:
    """Remove the source lines that tracebacks quote. They can hold the text of an error that was never raised."""
    kept = []
    quoting = -1
    for line in text.split("\n"):
        if 0 <= quoting < len(line) - len(line.lstrip()):
            continue
        frame = FRAME.match(line) if 'File "' in line else None
        quoting = len(frame[1]) if frame else -1
        kept.append(line)
    return "\n".join(kept)
