"""Maps the line numbers in a run's results back to the user's own file, and its output to statements."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence

from firstbad.model.outcome import SCRIPT, Signature, StatementOutput
from firstbad.model.python import parse_leniently
from firstbad.model.script import Script

_OWN_FRAME = re.compile(r'File "<run>/work/repro\.py", line (\d{1,9})')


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
    for node in ast.walk(parse_leniently(script.text)):  # parents come first
        if isinstance(node, ast.stmt):
            innermost |= dict.fromkeys(range(node.lineno, (node.end_lineno or node.lineno) + 1), node)
    texts: dict[ast.stmt, str] = defaultdict(str)
    for line, text in writes:
        if line in innermost:
            texts[innermost[line]] += text
    return [StatementOutput(ast.unparse(node), script.original_line(node.lineno), text) for node, text in texts.items()]
