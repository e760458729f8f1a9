"""Finds the root cause behind an exception and its wrappers, and makes its signature."""

import re
from collections.abc import Iterator, Sequence

from firstbad.judging import tracebacks
from firstbad.judging.noise import mask_varying, strip_decoration
from firstbad.judging.tracebacks import RaisedError
from firstbad.model.checks import without_suggestion
from firstbad.model.outcome import SCRIPT, Frame, Signature
from firstbad.model.profile import FailurePatterns

# Either `File "x.py", line 3, in call  *` or `x.py:3 call  *`.
_QUOTED_FRAME = re.compile(r'(?m)^ +(?:File "?)?([^"\n]+?\.py)(?:"?, line |:)(\d{1,9})(?:,? in)? (\S+)')
_BLANK_LINE = re.compile(r"(?m)^[ \t]+$")
_MOST_PREAMBLES = 50
_MOST_FRAMES = 40
_MOST_BACKGROUND_ERRORS = 20
_MESSAGE_LINES = 3
_MESSAGE_LENGTH = 400
_STACK_LINE = re.compile(r'(?m)^[ \t]*File "?[^\n]*, line \d+.*\n(?:[ \t]{4,}(?!File ).*\n)?')


def without_preambles(raised: RaisedError, preambles: Sequence[str]) -> RaisedError:
    """Strip the text that a framework puts before the real error message, as matched by `preambles`.

    A pattern may start with the exception's own type. Frames quoted in that text are added to the traceback, and a
    pattern's group `type` gives the real error's type.
    """
    for _ in range(_MOST_PREAMBLES):
        message = _BLANK_LINE.sub("", strip_decoration(raised.message)).lstrip()
        texts = (message, f"{raised.type}: {message}")
        found = next(filter(None, (re.match(pattern, text) for text in texts for pattern in preambles)), None)
        if not found:
            break
        quoted = _QUOTED_FRAME.findall(found[0])
        frames = [Frame(file=file, line=int(line), function=function) for file, line, function in quoted]
        behind = {
            "type": found.groupdict().get("type") or raised.type,
            "message": found.string[found.end() :],
            "frames": [*raised.frames, *frames],
        }
        raised = raised.model_copy(update=behind)
    return raised


def is_wrapper(raised: RaisedError | Signature, rules: FailurePatterns) -> bool:
    """Whether an exception only carries another one, as RayTaskError does."""
    line = f"{raised.type}: {raised.message.lstrip()[:200]}"
    quotes_another = "Traceback (most recent call last):" in raised.message
    return quotes_another or any(re.search(pattern, line) for pattern in rules.wrappers)


def signature_from_exception(raised: RaisedError, log: str, rules: FailurePatterns) -> Signature:
    """Return the signature of an exception's root cause.

    If a wrapper does not hold its cause, look for it in the log.
    """
    root = _root_cause(raised, rules)
    if is_wrapper(root, rules) and (logged := signature_from_log(log, rules)) and not is_wrapper(logged, rules):
        return logged
    return _signature_with_chain(root, raised, rules)


def signature_from_log(log: str, rules: FailurePatterns) -> Signature | None:
    """Return the failure that a log shows: the first after a line that announces trouble, or else the last."""
    announcements = (re.search(pattern, log) for pattern in rules.distress_lines + rules.fatal_lines)
    start = min((found.start() for found in announcements if found), default=len(log))
    candidates = [*tracebacks.parse(log[start:]), *reversed(tracebacks.parse(log[:start]))]
    return _first_root_cause(candidates, rules)


def background_errors_in(log: str, rules: FailurePatterns) -> list[Signature]:
    """Return the root causes of the exceptions in a log that ended a thread, a task or a child process."""
    if 'File "' not in log:
        return []
    chains = tracebacks.chains(strip_decoration(log).splitlines())
    return [signature_from_exception(chain.raised, "", rules) for chain in chains if chain.is_background_error][
        :_MOST_BACKGROUND_ERRORS
    ]


def signature_from_report(traceback: str, rules: FailurePatterns) -> Signature | None:
    """Return the signature of the traceback, or of the bare error line, that a bug report quotes."""
    return _first_root_cause(tracebacks.parse(traceback) or [*filter(None, [tracebacks.error_line(traceback)])], rules)


def _first_root_cause(candidates: list[RaisedError], rules: FailurePatterns) -> Signature | None:
    """Return the signature of the first exception whose root cause is known, or else that of the first exception."""
    for raised in candidates:
        root = _root_cause(raised, rules)
        if not is_wrapper(root, rules):
            return _signature_with_chain(root, raised, rules)
    return _signature_with_chain(candidates[0], candidates[0], rules) if candidates else None


def _root_cause(raised: RaisedError, rules: FailurePatterns, depth: int = 0) -> RaisedError:
    """Follow wrappers and `raise ... from` down to the exception that started the failure."""
    raised = without_preambles(raised, rules.preambles)
    if is_wrapper(raised, rules):
        embedded = tracebacks.parse(raised.message) if depth < 20 else []
        inner = [*embedded, *filter(None, [raised.cause, raised.context])]
        roots = (_root_cause(each, rules, depth + 1) for each in inner)
        return next((root for root in roots if not is_wrapper(root, rules)), raised)
    inner_one = raised.cause or raised.context
    if inner_one is None:
        return raised
    root = _root_cause(inner_one, rules, depth + 1)
    if is_wrapper(root, rules):
        return raised
    if root.type == raised.type and root.message.strip() == raised.message.strip():
        return root  # raised again further up; the first has the frames that matter
    if _elaborates(raised, root):
        return raised
    # What was merely being handled, such as the ImportError before a fallback, is no cause.
    return root if raised.cause else raised


def _elaborates(outer: RaisedError, inner: RaisedError) -> bool:
    """Whether `outer` is the same error in more words, as when a lookup's bare key gets a sentence."""
    key = inner.message.strip().strip("'\"")
    return key in outer.message and (outer.type == inner.type or inner.type == "KeyError")


def _chain(raised: RaisedError | None) -> Iterator[RaisedError]:
    while raised:
        yield raised
        raised = raised.cause or raised.context


def _signature_with_chain(root: RaisedError, outermost: RaisedError, rules: FailurePatterns) -> Signature:
    """Return the signature of `root`, with the other exceptions of its chain listed as related."""
    signature = _signature_without_chain(root, rules)
    handled = list(_chain(root))
    for link in (*handled, *_chain(outermost)):
        other = _signature_without_chain(without_preambles(link, rules.preambles), rules)
        other.is_consequence = not any(link is each for each in handled)
        if not is_wrapper(link, rules) and str(other) not in map(str, [signature, *signature.related]):
            signature.related.append(other)
    # A cause's traceback stops where it was caught, but the script's line tells two bugs apart.
    if not any(frame.file == SCRIPT for frame in signature.frames):
        signature.frames[:0] = [frame for frame in map(_with_relative_path, outermost.frames) if frame.file == SCRIPT]
    return signature


def _signature_without_chain(raised: RaisedError, rules: FailurePatterns) -> Signature:
    frames = [_with_relative_path(frame) for frame in raised.frames if not frame.file.startswith("<frozen")]
    if len(frames) > _MOST_FRAMES:
        frames = frames[:1] + frames[1 - _MOST_FRAMES :]
    return Signature(type=raised.type, message=normalise(raised.message, rules), frames=frames)


def normalise(message: str, rules: FailurePatterns) -> str:
    """Return the start of an error message on one line, without the parts that vary between runs."""
    text = _STACK_LINE.sub("", strip_decoration(message[:200_000]) + "\n")
    for pattern in rules.noise:
        text = re.sub(pattern, "", text)
    paragraph = text.strip().split("\n\n")[0]
    lines = [line[: 2 * _MESSAGE_LENGTH] for line in paragraph.splitlines() if line.strip()]
    start = without_suggestion(" ".join(lines[:_MESSAGE_LINES]))
    return " ".join(mask_varying(start).split())[:_MESSAGE_LENGTH]


def _with_relative_path(frame: Frame) -> Frame:
    path = frame.file.replace("\\", "/")
    if path == "<run>/work/repro.py":
        path = SCRIPT
    elif inside := re.search(r".*/(?:site|dist)-packages/(.+)|^<run>/work/(.+)", path):
        path = inside[1] or inside[2]
    elif standard := re.search(r"/lib/python3\.\d+/(.+)", path):
        path = f"<python>/{standard[1]}"
    return Frame(file=path, line=frame.line, function=frame.function)
