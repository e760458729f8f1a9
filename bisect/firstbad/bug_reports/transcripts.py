"""Turns a pasted `>>>` or IPython session into the script that was typed."""

import re
from dataclasses import dataclass, field

from firstbad.bug_reports.echoing import echo_last_value, with_print_calls
from firstbad.bug_reports.statements import PROMPT
from firstbad.bug_reports.traceback_layouts import ERROR_NAME

_CONTINUATION = re.compile(r"\s*+\.{3,}:?(?: |$)")
TIMING = re.compile(r"%(?:time|timeit)(?: -\w ?\d*)* +")
_OUT = re.compile(r"^\s*+Out ?\[\d*\]: ?")
_TYPING_MISTAKES = ("NameError", "SyntaxError", "IndentationError")
_RAISED = re.compile(rf"(?m)Traceback \(most recent call|^(?!\S*Warning\b){ERROR_NAME}(?::|$)")


@dataclass
class _Entry:
    typed: list[str]
    margin: str  # its prompt's indentation, which is removed from its output
    output: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PastedStatement:
    """One statement of a pasted session, with its output."""

    source: str  # as it stands in a script, where a value has to be printed
    output: str = ""
    comments: str = ""  # the comments around it

    @property
    def raised(self) -> bool:
        return any(shows_an_error(line.strip()) for line in self.output.split("\n"))


def shows_an_error(output: str) -> bool:
    return bool(_RAISED.search(output))


def is_for_the_prompt(typed: str) -> bool:
    """Whether a line is a command to IPython or to the prompt, and no Python."""
    asks_for_help = typed.endswith("?") and " " not in typed
    return typed.startswith(("!", "%", "?")) or asks_for_help or typed.removesuffix("()") in ("exit", "quit")


def exchanges(text: str) -> list[PastedStatement]:
    """Split a pasted session into statements and outputs, dropping magics and typing mistakes."""
    entries = _entries(text)
    found = []
    before: list[str] = []
    for entry in entries:
        last = entry is entries[-1]
        source = with_print_calls(TIMING.sub("", "\n".join(entry.typed).rstrip()))
        output_comments = [line for line in map(str.strip, entry.output) if line.startswith("# ")]
        output = [_OUT.sub("", line) for line in entry.output if line.strip() not in output_comments]
        mistyped = not last and any(line.lstrip().startswith(_TYPING_MISTAKES) for line in output)
        if source and not mistyped and not is_for_the_prompt(source):
            comments = [*before, source.partition("#")[2], *(output_comments if last else [])]
            script = echo_last_value(source, including_calls=last or bool(output))
            found.append(PastedStatement(script, "\n".join(output).strip(), " ".join(comments)))
        before = [source] if source.startswith("#") else output_comments
    return found


def _entries(text: str) -> list[_Entry]:
    """Group a session's lines by prompt, separating what was typed from what was printed."""
    entries: list[_Entry] = []
    for line in text.split("\n"):
        if prompt := PROMPT.match(line):
            typed = line[prompt.end() :]
            # Documentation often puts `>>>` before every line of a statement.
            if entries and not entries[-1].output and _continues_statement(entries[-1].typed[-1], typed):
                entries[-1].typed.append(typed)
            else:
                entries.append(_Entry([typed.lstrip()], margin=line.removesuffix(line.lstrip())))
        elif entries and line.strip():
            entry = entries[-1]
            if entry.output:
                entry.output.append(line.removeprefix(entry.margin))
            elif more := _CONTINUATION.match(line):
                entry.typed.append(line[more.end() :])
            elif _continues_statement(entry.typed[-1], line) and (
                len(entry.typed) > 1 or _ends_unfinished(entry.typed[0])
            ):
                entry.typed.append(line)
            else:
                entry.output.append(line.removeprefix(entry.margin))
    return entries


def _ends_unfinished(line: str) -> bool:
    return line.rstrip().endswith((":", "(", "[", "{", ",", "\\"))


def _continues_statement(previous: str, line: str) -> bool:
    return _ends_unfinished(previous) or line.startswith(("  ", "\t", ")", "]", "}")) or previous.startswith("@")
