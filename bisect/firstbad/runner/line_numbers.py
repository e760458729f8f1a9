"""Maps the line numbers in a run's results back to the user's own file, and its output to statements."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations

from firstbad.model.outcome import SCRIPT, Signature, StatementOutput
from firstbad.model.python import parse_leniently
from firstbad.model.script import Script

_OWN_FRAME = re.compile(r'File "<run>/work/repro\.py", line (\d{1,9})')
_ABOUT_THE_BUILD = re.compile(r"(?i)version|hasattr")
# Besides the first two, these are what a name or an argument raises once it is gone.
_ANY_ERROR = re.compile(r"\b(BaseException|Exception|(Import|ModuleNotFound|Attribute|Name|Type)Error)\b")


def renumber_signature(failure: Signature, script: Script) -> Signature:
    """Return the failure with the line numbers of the user's file, so that rewritten scripts can be compared."""
    renumbered = failure.model_copy(deep=True)
    for link in (renumbered, *renumbered.related):
        for frame in link.frames:
            if frame.file == SCRIPT:
                frame.line = script.original_line(frame.line)
    return renumbered


def renumber_traceback(text: str, script: Script) -> str:
    """Return a traceback with the name and line numbers of the user's file. Lines that firstbad added are unchanged."""

    def relocated(frame: re.Match[str]) -> str:
        line = script.original_line(int(frame[1]))
        name = script.supplied.source if script.supplied and script.supplied.is_a_file else script.name
        return f'File "{name}", line {line}' if line else frame[0]

    return text if script.original_lines is None else _OWN_FRAME.sub(relocated, text)


def group_by_statement(writes: Sequence[tuple[int, str]], script: Script) -> list[StatementOutput]:
    """Group the pieces of output by the statement that printed them.

    Python versions disagree on which line of a long call is the current one, but they agree on the statement.
    """
    if not writes:
        return []
    if script.port:  # a bug report quotes the statement as it was before the port
        lines = {
            script.unported.original_line(number): number for number in range(script.unported.text.count("\n") + 2)
        }
        writes = [(lines.get(script.original_line(line) or -1, 0), text) for line, text in writes]
        script = script.unported
    innermost: dict[int, ast.stmt] = {}
    alternatives: dict[ast.stmt, tuple[int, ...]] = {}
    for node in ast.walk(parse_leniently(script.text)):  # parents come first
        if isinstance(node, ast.stmt):
            innermost |= dict.fromkeys(range(node.lineno, (node.end_lineno or node.lineno) + 1), node)
        for one, other in permutations(_branches(node), 2):
            other_lines = tuple(script.original_line(each.lineno) for each in other)
            alternatives |= {each: alternatives.get(each, ()) + other_lines for each in one}
    texts: dict[ast.stmt, str] = defaultdict(str)
    for line, text in writes:
        if line in innermost:
            texts[innermost[line]] += text
    return [
        StatementOutput(ast.unparse(node), script.original_line(node.lineno), text, alternatives.get(node, ()))
        for node, text in texts.items()
    ]


def _branches(node: ast.AST) -> list[list[ast.stmt]]:
    """Return the blocks between which an `if` or a `try` chooses by what the package did.

    A branch that is taken for another reason, such as the version or just any error, says nothing about a bug.
    """
    if isinstance(node, ast.If) and not _ABOUT_THE_BUILD.search(ast.unparse(node.test)):
        is_elif = len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If)
        return [node.body, *(_branches(node.orelse[0]) if is_elif else [node.orelse])]
    if isinstance(node, ast.Try):
        named = [each.body for each in node.handlers if each.type and not _ANY_ERROR.search(ast.unparse(each.type))]
        return [(node.orelse or node.body)[-1:], *named]  # only the last statement shows that nothing was raised
    return []
