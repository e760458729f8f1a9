"""Finds the errors that a script caught and printed. Such a run exits with 0, though it may not have worked."""

import ast
import re

from firstbad.judging import messages
from firstbad.judging.noise import plain
from firstbad.model.outcome import Outcome
from firstbad.model.python import parse_leniently
from firstbad.model.script import Script

_MISSING_NAME = re.compile(
    r"cannot import name|No module named|has no attribute|unexpected keyword argument|positional argument"
)
_NAMES_AN_ERROR = re.compile(r"\b[A-Z]\w*(?:Error|Exception)\b")
_USES_STDERR = re.compile(r"stderr|traceback|\blog|warn")
_MOST_LINES = 200


def caught_errors(outcome: Outcome, script: Script) -> list[str]:
    """The lines that the script's `except` clauses printed, and any others that name an error."""
    if not script.has_except:
        return []
    handlers = [node for node in ast.walk(parse_leniently(script.text)) if isinstance(node, ast.ExceptHandler)]
    handler_lines = {line for node in handlers for line in range(node.lineno, (node.end_lineno or 0) + 1)}
    from_handlers = "".join(text for line, text in outcome.writes if line in handler_lines).splitlines()
    # Packages log errors of their own, so stderr is read only if a handler may write there.
    uses_stderr = any(_USES_STDERR.search(ast.unparse(node)) for node in handlers)
    output = plain(outcome.log if uses_stderr else outcome.stdout).splitlines()
    named = [line for line in output if _NAMES_AN_ERROR.search(line) or _MISSING_NAME.search(line)]
    return list(dict.fromkeys(line.strip() for line in (*from_handlers, *named) if line.strip()))[:_MOST_LINES]


def other_caught_error(caught: list[str], caught_with_bug: list[str]) -> str | None:
    """The error, if any, which shows that a run without the bug failed in another way.

    That is a new error in place of one that the bad run caught, or a name that the build lacks. A new error by itself
    is not enough, since the fix may be that bad input now raises.
    """
    new = _unmatched(caught, caught_with_bug)
    if new and _unmatched(caught_with_bug, caught):
        return new[-1]
    return next(filter(_MISSING_NAME.search, new), None)


def _unmatched(lines: list[str], others: list[str]) -> list[str]:
    return [line for line in lines if not any(_is_same_error(line, other) for other in others)]


def _is_same_error(one: str, other: str) -> bool:
    same_types = _NAMES_AN_ERROR.findall(one) == _NAMES_AN_ERROR.findall(other)
    return same_types and messages.is_rewording(one, other)
