"""Looks in a bug report's passages for an error that a run raised or logged."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from firstbad.judging import messages
from firstbad.judging.noise import strip_decoration
from firstbad.judging.tracebacks import FRAME, without_source
from firstbad.model.options import Symptom
from firstbad.model.outcome import SCRIPT, Outcome, Signature

_ERROR_LINE = re.compile(r"(?m)^(?:E +)?((?:\w{1,60}\.){0,12}[A-Z]\w{0,80}(?:Error|Exception)(?::.*|$))")
_SLIPS = ("NameError", "SyntaxError", "IndentationError", "ImportError", "ModuleNotFoundError")
_ABOUT_A_NAME = ("KeyError", "AttributeError", "NameError", "ImportError", "ModuleNotFoundError")
_FEWEST_WORDS = 4  # of a message that is quoted without its type
_PATTERN_LENGTH = 90
_LONGEST_MESSAGE, _MOST_LINES = 400, 500


def find_message(failure: Signature, passages: Sequence[Symptom]) -> str | None:
    """Return the line of a passage that quotes this failure's message, after its type or by itself."""
    for link in (failure, *failure.related):
        for text in (each.seen for each in passages):
            for line, message in _messages_after(link.type, text):
                if message and _is_same_message(message, link):
                    return line
    start = _words(failure.message)[: 3 * _FEWEST_WORDS]
    lines = [line for each in passages for line in each.seen.split("\n")]
    lines += [" ".join(pair) for pair in pairwise(lines)]  # a long message may have been wrapped
    has_start = (line for line in lines if f" {' '.join(start)} " in f" {' '.join(_words(line))} ")
    return next(has_start, None) if len(start) >= _FEWEST_WORDS else None


def find_name(failure: Signature, passages: Sequence[Symptom]) -> str:
    """Return the longest line that names this failure's type."""
    return max(
        (line for each in passages for line in each.seen.split("\n") if failure.type in line), key=len, default=""
    )


def _messages_after(name: str, text: str) -> Iterator[tuple[str, str]]:
    """Yield each line in which `name` stands before a colon, with the places at which its message may end.

    A plain "Exception" stands for any type.
    """
    for found in re.finditer(rf"(?<![A-Za-z_])(?:{re.escape(name)}|Exception):\s*", text):
        rest = text[found.end() :][:_LONGEST_MESSAGE]
        first = rest.partition("\n")[0]
        line = text[text.rfind("\n", 0, found.start()) + 1 : found.end()] + first
        for message in dict.fromkeys([first, first.partition("`")[0], " ".join(rest.split("\n")[:3])]):
            yield line, message.strip()


def _is_same_message(quote: str, failure: Signature) -> bool:
    """Whether a quoted message is that of a failure. The reporter's data, platform or Python may change its words."""
    if failure.type in _ABOUT_A_NAME:
        names, ours = messages.quoted_names(quote), messages.quoted_names(failure.message)
        if names and ours and names[-1] != ours[-1]:
            return False
    return messages.is_rewording(quote, failure.message) and not messages.is_about_other_names(quote, failure.message)


def _words(text: str) -> list[str]:
    return re.findall(r"[A-Za-z_]+", text[: 5 * _LONGEST_MESSAGE])


def shown_error(text: str) -> str:
    """Return the last line of `text` that shows an error, or ""."""
    return "".join(_ERROR_LINE.findall(text)[-1:])


def is_scripts_own_check(failure: Signature) -> bool:
    """Whether a check in the script failed, directly or through a helper such as `assert_allclose`."""
    below_script = list(takewhile(lambda frame: frame.file != SCRIPT, reversed(failure.frames)))
    is_in_script = not below_script or any(word in below_script[-1].function.lower() for word in ("assert", "raises"))
    return failure.type in ("AssertionError", "Failed") and (is_in_script or "pytest" in below_script[0].file)


def is_a_slip(failure: Signature) -> bool:
    """Whether a failure is of the kind that a mistake in the script causes, or is only a test being skipped."""
    if failure.type in ("Skipped", "SkipTest"):
        return True
    return failure.type in _SLIPS and all(frame.file == SCRIPT for frame in failure.frames)


def arose_on_import(failure: Signature) -> bool:
    """Whether the script failed in one of its own import statements, as it does where packages do not fit together."""
    installed = [frame for frame in failure.frames if not frame.file.startswith("<")]
    return bool(installed) and installed[0].function == "<module>"


def logged_lines(outcome: Outcome) -> list[str]:
    """Return the distinct lines that a run wrote to standard error, but for the frames of tracebacks."""
    printed = set(strip_decoration(outcome.stdout).splitlines())
    lines = without_source(strip_decoration(outcome.log)).splitlines()
    return [line for line in dict.fromkeys(lines) if line not in printed and not FRAME.match(line)][-_MOST_LINES:]


def pattern_for(error: str) -> str | None:
    """Return a regular expression for the start of an error's message, which matches any numbers and paths."""
    name, _, message = error.partition(": ")
    start = re.split(r"<\w+>|0x…|['\"(]?[\w.~-]*[/\\]", message)[0]
    start = textwrap.shorten(start, _PATTERN_LENGTH, placeholder="").strip(" (")
    if len(start) < 3:
        return None
    literal = re.sub(r"\d+", r"\\d+", re.sub(r"[.^$*+?{}\[\]\\|()]", r"\\\g<0>", start))
    return literal if len(start) > 30 and start.count(" ") >= _FEWEST_WORDS - 1 else f"{name}.*{literal}"
