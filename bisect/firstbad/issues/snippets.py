"""Every piece of Python in a report, whatever it was wrapped in. A fence's tag is not trusted."""

import ast
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from firstbad.issues import shell, transcripts
from firstbad.issues.document import Block
from firstbad.issues.statements import PROMPT, Chunk, chunks, unfenced_code
from firstbad.repro import syntax

MOST_SNIPPETS = 200
_TOTAL_SIZE = 3 * syntax.LONGEST_SCRIPT

_IMPORT = re.compile(r"^[ \t`]*+(?:import [\w.]++(?:$|[,;]| as | *#)|from [\w.]++ import )", re.M)
_TRACEBACK = re.compile(r"Traceback \(most recent call last\)|File \"[^\"]+\", line \d|^-{20,}$")
_COMMAND = re.compile(r"[!%]{1,2}[a-z]|\$ |(?:pip3?|conda|uv|python[\d.]*) [-\w]")
_PLACEHOLDER = re.compile(r"^(?:<<|<[a-z ]+>|…|\.\.|\[\.\.\.|etc\b)|\b(?:your|code|here|omitted|snip)\b", re.I)
_OUTPUT_LEAD = re.compile(r"\b(?:outputs?|prints|results?|returns|logs?)\W*$", re.I)
_REPRS = frozenset({"array", "tensor", "dtype", "matrix", "masked_array", "Decimal", "Timestamp", "Array"})
_TYPOGRAPHY = str.maketrans({"\xa0": " ", "\u200b": "", "\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'"})


@dataclass(frozen=True, eq=False)
class Snippet:
    source: str
    tree: ast.Module | SyntaxError
    post: int
    lead: str
    edit: str = ""
    """What was done to the report's text to get `source`, as a sentence."""

    @cached_property
    def names(self) -> syntax.Names:
        return syntax.names(self.tree if isinstance(self.tree, ast.Module) else ast.Module([], []))


def find(blocks: list[Block]) -> list[Snippet]:
    """The first snippets, up to a size that bounds all later work. Quotations come last: most are repeats."""
    ordered = sorted(blocks, key=lambda block: block.quoted)
    found: dict[tuple[int, str], Snippet] = {}
    size = 0
    for snippet in islice((each for block in ordered for each in _in_block(block)), MOST_SNIPPETS):
        size += len(snippet.source)
        if size > _TOTAL_SIZE:
            break
        found.setdefault((snippet.post, snippet.source), snippet)
    return list(found.values())


def _in_block(block: Block) -> Iterator[Snippet]:
    embedded = list(islice(shell.embedded_python(block.text), MOST_SNIPPETS))
    if block.fenced and _IMPORT.search(block.text) and syntax.parses(textwrap.dedent(block.text)):
        embedded = []
    for code in embedded:
        source = _tidy(code)
        yield Snippet(source, syntax.parse(source), block.post, block.lead, "The script is from a shell command.")
    if embedded and block.fenced:
        return
    stretches = [(block.text, block.lead)] if block.fenced else unfenced_code(block.text)
    for text, lead in stretches:
        if len(text) <= syntax.LONGEST_SCRIPT and (snippet := _read(_tidy(text), block, lead)):
            yield snippet


def _tidy(text: str) -> str:
    return textwrap.dedent(text).strip("\n").rstrip()


def _read(text: str, block: Block, lead: str) -> Snippet | None:
    source, edit = _as_python(text)
    tree = syntax.parse(source)
    has_import = bool(_IMPORT.search(source))
    if isinstance(tree, SyntaxError):
        is_code = has_import and not _TRACEBACK.search(source) and not _is_diff(source)
    elif not tree.body:
        is_code = block.tag.startswith("py")
    else:
        is_output = all(map(_could_be_output, tree.body)) or bool(_OUTPUT_LEAD.search(lead) and _is_one_value(tree))
        is_code = not is_output
    return Snippet(source, tree, block.post, lead, edit) if is_code else None


def _is_diff(text: str) -> bool:
    return bool(re.search(r"^(?:@@ |\+\+\+ |diff --git )", text, re.M))


def _is_one_value(tree: ast.Module) -> bool:
    return all(isinstance(node, ast.Expr) and syntax.dotted(node.value) != "print" for node in tree.body)


def _could_be_output(node: ast.stmt) -> bool:
    """`[1, 2]`, `numpy==1.26` and `KeyError: 'a'` all parse."""
    if isinstance(node, ast.AnnAssign):
        return node.value is None
    if not isinstance(node, ast.Expr):
        return False
    return not isinstance(node.value, ast.Call | ast.Subscript | ast.Await) or _is_repr(node)


def _is_repr(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and syntax.dotted(node.value) in _REPRS


def _as_python(text: str) -> tuple[str, str]:
    """`text` as source that parses, where a safe edit gets there, and a sentence on that edit."""
    tree = syntax.parse(text)
    if isinstance(tree, ast.Module):
        if not any(map(_is_repr, tree.body)) or not _REPRS & syntax.names(tree).undefined:
            return text, ""
    elif _is_session(text):
        script = transcripts.to_script(text.replace("\xa0", " "))
        return (
            script,
            "The script is from an interactive session: prompts and output are gone, and values print.",
        )
    else:
        for mended, what in (
            (
                _tidy(text.translate(_TYPOGRAPHY)),
                "Typographic spaces or quotes in the script were made plain.",
            ),
            (
                re.sub(r"^`++|(?<!`)`++$", "", text, flags=re.M),
                "Stray backticks were removed from the script.",
            ),
        ):
            if mended != text and syntax.parses(mended):
                return mended, what
    mended = _without_output(text)
    if syntax.parses(mended) and _has_statements(mended):
        return mended, "Output and shell commands among the script's lines were made comments."
    return text, ""


def _has_statements(source: str) -> bool:
    return any(line.strip() and not line.lstrip().startswith("#") for line in source.split("\n"))


def _is_session(text: str) -> bool:
    """Some people write `>>>` before a script's output. Then the imports stand before the first one."""
    lines = text.split("\n")
    first = next((index for index, line in enumerate(lines) if PROMPT.match(line)), None)
    return first is not None and not _IMPORT.search("\n".join(lines[:first]))


def _without_output(text: str) -> str:
    kept: list[str] = []
    may_be_output = in_traceback = False
    for chunk in chunks(text.split("\n")):
        first = chunk.lines[0]
        if not first.strip() or first.startswith("#"):
            kept += chunk.lines
            continue
        in_traceback = (not chunk.is_code and bool(_TRACEBACK.search(first))) or (
            in_traceback and (first[0] in " \t." or not chunk.is_code)
        )
        is_command = not chunk.is_code and bool(_COMMAND.match(first))
        if in_traceback or is_command or (may_be_output and _is_output(chunk)):
            kept += [f"# {line}".rstrip() for line in chunk.lines]
            may_be_output = may_be_output or in_traceback
        else:
            kept += chunk.lines
            may_be_output = "print(" in chunk.text or _ends_in_expression(chunk)
    return "\n".join(kept)


def _ends_in_expression(chunk: Chunk) -> bool:
    tree = syntax.parse(chunk.text)
    return isinstance(tree, ast.Module) and any(isinstance(node, ast.Expr) for node in tree.body[-1:])


def _is_output(chunk: Chunk) -> bool:
    tree = syntax.parse(chunk.text)
    if isinstance(tree, ast.Module):
        return any(_is_repr(node) or (isinstance(node, ast.AnnAssign) and not node.value) for node in tree.body)
    return not chunk.is_code and not _PLACEHOLDER.search(chunk.text.strip())
