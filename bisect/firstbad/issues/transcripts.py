"""Turns a pasted `>>>` or IPython session into the script that was typed."""

import ast
import re
from dataclasses import dataclass, field

from firstbad.issues.statements import PROMPT
from firstbad.repro import syntax

_CONTINUATION = re.compile(r"\s*+\.{3,}:?(?: |$)")
_NOT_PYTHON = re.compile(r"[!%?]|(?:exit|quit)(?:\(\))?$|[\w.]+\?\??$")
_TIMING = re.compile(r"%(?:time|timeit)(?: -\w ?\d*)* +")
_TYPING_MISTAKE = re.compile(r"(?:NameError|SyntaxError|IndentationError)\b")


@dataclass
class _Entry:
    typed: list[str]
    output: list[str] = field(default_factory=list)


def to_script(text: str) -> str:
    entries = _entries(text)
    statements = []
    for entry in entries:
        last = entry is entries[-1]
        source = _TIMING.sub("", "\n".join(entry.typed).rstrip())
        mistyped = not last and any(map(_TYPING_MISTAKE.match, entry.output))
        if source and not mistyped and not _NOT_PYTHON.match(source):
            statements.append(_echo(source, expected=last or bool(entry.output)))
    return "\n".join(statements)


def _entries(text: str) -> list[_Entry]:
    entries: list[_Entry] = []
    for line in text.split("\n"):
        if prompt := PROMPT.match(line):
            typed = line[prompt.end() :]
            # Documentation often puts `>>>` before every line of a statement.
            if entries and not entries[-1].output and _goes_on(entries[-1].typed[-1], typed):
                entries[-1].typed.append(typed)
            else:
                entries.append(_Entry([typed.lstrip()]))
        elif entries and line.strip():
            entry = entries[-1]
            if entry.output:
                entry.output.append(line.strip())
            elif more := _CONTINUATION.match(line):
                entry.typed.append(line[more.end() :])
            elif _goes_on(entry.typed[-1], line) and (len(entry.typed) > 1 or _is_open(entry.typed[0])):
                entry.typed.append(line)
            else:
                entry.output.append(line.strip())
    return entries


def _is_open(line: str) -> bool:
    return line.rstrip().endswith((":", "(", "[", "{", ",", "\\"))


def _goes_on(previous: str, line: str) -> bool:
    return _is_open(previous) or line.startswith(("  ", "\t", ")", "]", "}")) or previous.startswith("@")


def _echo(source: str, expected: bool) -> str:
    """Make a closing expression print, as at the prompt. A call that showed nothing is left alone."""
    tree = syntax.parse(source)
    if isinstance(tree, SyntaxError) or not tree.body or not isinstance(last := tree.body[-1], ast.Expr):
        return source
    value = last.value
    if isinstance(value, ast.Call) and (not expected or syntax.dotted(value).endswith("print")):
        return source
    if isinstance(value, ast.Constant) or source.endswith(";"):
        return source
    # Columns count UTF-8 bytes.
    lines = source.encode().split(b"\n")
    start = sum(len(line) + 1 for line in lines[: last.lineno - 1]) + last.col_offset
    end = sum(len(line) + 1 for line in lines[: (last.end_lineno or 1) - 1]) + (last.end_col_offset or 0)
    data = source.encode()
    expression = b"(%b)" % data[start:end] if isinstance(value, ast.Tuple) else data[start:end]
    return (b"%bprint(repr(%b))%b" % (data[:start], expression, data[end:])).decode()
