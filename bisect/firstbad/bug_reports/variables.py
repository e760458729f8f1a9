"""Finds the environment variables that a report says to set for its script."""

import re
from collections.abc import Iterable

from firstbad.bug_reports.document import Block
from firstbad.bug_reports.words import mentions, overall_rating

# Only short, plain values, since a path or a token belongs to the reporter's machine.
_ASSIGNMENT = re.compile(
    r"""(?<![\w$.-])([A-Z][A-Z\d]{0,30}(?:_[A-Z\d]{1,30}){1,8})=["']?(\w{1,16})(?![\w/:-]|\.\w)""", re.ASCII
)
_IN_A_COMMAND = re.compile(r"^\W{0,4}(?:export |(?:\w+=\S+ +){1,8}[a-z])")
_NOT_FOR_THE_SCRIPT = re.compile(r"VISIBLE_DEVICES|^LD_|TOKEN|SECRET|PASSW|_KEY|ADDRESS")
_LONGEST_LINE = 1000


def stated_variables(blocks: Iterable[Block]) -> dict[str, str]:
    """Return the variables that commands or sentences set, except where a sentence says that this helps."""
    found: dict[str, str] = {}
    for block in blocks:
        for line in (each[:_LONGEST_LINE] for each in block.text.split("\n") if "=" in each):
            is_stated = _IN_A_COMMAND.match(line) or (not block.fenced and mentions(line.replace("`", ""), "variable"))
            if is_stated and overall_rating(block.intro if block.fenced else line) != "good":
                found |= {
                    name: value for name, value in _ASSIGNMENT.findall(line) if not _NOT_FOR_THE_SCRIPT.search(name)
                }
    return found
