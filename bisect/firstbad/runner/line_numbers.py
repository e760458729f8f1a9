"""Ties what a run shows to the script's statements, and to the lines as the user wrote them."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence

from firstbad.model.outcome import SCRIPT, Printed, Signature
from firstbad.model.python import parse_leniently
from firstbad.model.script import Script

_OWN_FRAME = re.compile(r'File "<run>/work/repro\.py", line (\d{1,9})')


def signature(failure: Signature, script: Script) -> Signature:
    """Renumbered, so that two rewritings can show one bug."""
    renumbered = failure.model_copy(deep=True)
    for link in (renumbered, *renumbered.related):
        for frame in link.frames:
            if frame.file == SCRIPT:
                frame.line = script.written_line(frame.line)
    return renumbered


def traceback(text: str, script: Script) -> str:
    """A line that we added is in no file of the user's, and keeps its place in the script that ran."""

    def relocated(frame: re.Match[str]) -> str:
        line = script.written_line(int(frame[1]))
        return f'File "{script.name}", line {line}' if line else frame[0]

    return text if script.written_lines is None else _OWN_FRAME.sub(relocated, text)


def printed(writes: Sequence[tuple[int, str]], script: Script) -> list[Printed]:
    """Pythons disagree on which line of a long call is the current one, but not on its statement."""
    if not writes:
        return []
    if script.port:  # a report knows the statement as it was before the port
        lines = {script.unported.written_line(number): number for number in range(script.unported.text.count("\n") + 2)}
        writes = [(lines.get(script.written_line(line) or -1, 0), text) for line, text in writes]
        script = script.unported
    innermost: dict[int, ast.stmt] = {}
    for node in ast.walk(parse_leniently(script.text)):  # parents come first
        if isinstance(node, ast.stmt):
            innermost |= dict.fromkeys(range(node.lineno, (node.end_lineno or node.lineno) + 1), node)
    texts: dict[ast.stmt, str] = defaultdict(str)
    for line, text in writes:
        if line in innermost:
            texts[innermost[line]] += text
    return [Printed(ast.unparse(node), script.written_line(node.lineno), text) for node, text in texts.items()]
