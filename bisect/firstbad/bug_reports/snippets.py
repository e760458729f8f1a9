"""Finds every piece of Python in a report, however it was pasted. A fence's language tag is not trusted."""

import ast
import re
import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise

from firstbad.bug_reports import transcripts, words
from firstbad.bug_reports.document import Block
from firstbad.bug_reports.echoing import with_print_calls
from firstbad.bug_reports.statements import PROMPT, Chunk, chunks, is_magic, unfenced_code
from firstbad.bug_reports.transcripts import PastedStatement
from firstbad.judging.tracebacks import FRAME
from firstbad.model.records import Rewrite
from firstbad.repro import syntax

_PYTHON_IN_SHELL = re.compile(
    r"""
    \b(?:python[\d.]{0,5}(?:\.exe)?|py)"?,?         # quotes and commas: a Dockerfile's list form
    (?:[ ]-[A-Za-z](?:[ ]?[\w:]{1,30})??){0,4}?     # other options
    [ ]{1,3}"?-c"?,?\s{0,9}(?:\\\n\s{0,20})?
    (?:"(?P<double>(?:[^"\\]|\\.){1,20000}+)"|'(?P<single>(?:[^']|'\\''|'"'"'){1,20000}+)')
    """,
    re.S | re.X,
)
_HERE_DOCUMENT = re.compile(r"""<<-? ?['"]?(\w{1,30})\b""")
_MOST_SNIPPETS = 200
FROM_PROSE = "The script has an expression from the report's text."
FROM_COMMAND = "The script is from a shell command."
_MOST_REWRITES = 50
_IMPORT = re.compile(r"^[ \t`]*+(?:import [\w.]++(?:$|[,;]| as | *#)|from [\w.]++ import )", re.M)
_COMMANDS = ("$ ", "pip ", "pip3 ", "conda ", "uv ", "python ", "python3 ")
_PLACEHOLDER = re.compile(r"^(?:<<|<[a-z ]+>|…|\.\.|\[\.\.\.|etc\b)|\b(?:your|code|here|omitted|snip)\b", re.I)
# Code in backticks, or a bare call.
_INLINE = re.compile(r"`([^`\n]{3,300})`|(?<= )([A-Za-z][\w.]{0,80}+\([^\s`]{1,200}+)(?= )")
_REPRS = frozenset({"array", "tensor", "dtype", "matrix", "masked_array", "Decimal", "Timestamp", "Array"})
_FROM_SESSION = "The script is from an interactive session: prompts and output were removed, and values are printed."
_TOTAL_SIZE = 3 * syntax.LONGEST_SCRIPT
_TYPOGRAPHY = str.maketrans({"\xa0": " ", "\u200b": "", "\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'"})


def _python_in_shell_commands(text: str) -> Iterator[str]:
    """Yield the code of each `python -c`, and of each here-document that goes to Python or to a `.py` file."""
    for match in _PYTHON_IN_SHELL.finditer(text):
        if match["double"]:
            yield re.sub(r'\\(["\\$`])|\\\n', r"\1", match["double"])
        else:
            yield shlex.split(f"'{match['single']}'")[0]
    lines = iter(text.split("\n"))
    for line in lines:
        if (start := _HERE_DOCUMENT.search(line)) and any(each in line for each in ("python", ".py", "uv run")):
            body: list[str] = []
            for row in lines:
                if row.removeprefix("> ").strip() == start[1]:
                    yield "\n".join(body)
                    break
                body.append(row.removeprefix("> "))


@dataclass(frozen=True, eq=False)
class Snippet:
    """One piece of Python code in a report."""

    source: str
    block: Block
    intro: str
    raw: str  # as it stands in the block
    edit: str = ""  # a sentence on how `source` was made from the report's text
    exchanges: tuple[PastedStatement, ...] = ()  # the statements and outputs, if it is a pasted session

    @property
    def post(self) -> int:
        return self.block.post

    def rewrites(self) -> list[Rewrite]:
        """Return the lines that were changed. A pasted session lists none, since `edit` covers all its lines."""
        written, ours = _tidy(self.raw).split("\n"), self.source.split("\n")
        if self.exchanges or len(written) != len(ours):
            return []
        changed = [(old, new) for old, new in zip(written, ours, strict=True) if old.strip() != new.strip()]
        return [Rewrite(old=old, new=new, why=_reason_for_change(old, new)) for old, new in changed[:_MOST_REWRITES]]

    def rewritten(self, source: str) -> "Snippet":
        return replace(self, source=source)

    @cached_property
    def tree(self) -> ast.Module:
        """The parsed source, which is empty if the source does not parse."""
        tree = syntax.parse(self.source)
        return tree if isinstance(tree, ast.Module) else ast.Module([], [])

    @cached_property
    def names(self) -> syntax.Names:
        return syntax.names(self.tree)


def _reason_for_change(old: str, new: str) -> str:
    if new.startswith("# "):
        return "it is output, or a command"
    return "to see its value" if new.count("print(repr(") > old.count("print(repr(") else "to make it Python 3"


def find_snippets(blocks: list[Block]) -> list[Snippet]:
    """Return a report's snippets, up to a size that bounds later work. Block quotes come last: most are repeats."""
    ordered = sorted(blocks, key=lambda block: block.quoted)
    found: dict[tuple[int, str, str], Snippet] = {}
    size = 0
    for snippet in islice((each for block in ordered for each in _snippets_in_block(block)), _MOST_SNIPPETS):
        size += len(snippet.source)
        if size > _TOTAL_SIZE:
            break
        # The same code may be shown twice, under the names of two versions.
        is_repeat = snippet.block.quoted and any(
            each.source == snippet.source and each.post == snippet.post for each in found.values()
        )
        if not is_repeat:
            found.setdefault((snippet.post, snippet.raw, snippet.intro), snippet)
    # Code under "Versions" prints those, unless it is all the code that its post has.
    with_code = {each.post for each in found.values() if not _is_under_versions(each) and each.edit != FROM_PROSE}
    return [each for each in found.values() if not _is_under_versions(each) or each.post not in with_code]


def _is_under_versions(snippet: Snippet) -> bool:
    return snippet.block.fenced and snippet.block.section == "environment"


def _snippets_in_sentences(block: Block) -> Iterator[Snippet]:
    """Yield the expressions inside sentences, as in "`f(0)` returns `1`"."""
    for found in () if block.fenced else _INLINE.finditer(block.text):
        code = found[1] or found[2]
        snippet = Snippet(code, block, "", code, FROM_PROSE)
        is_a_value = words.mentions(block.text[: found.start()][-16:], "gives", "expected", "opposite")
        is_said_to_act = found[1] or words.mentions(block.text[found.end() :][:12], "gives", "raises", "fails")
        if is_said_to_act and not is_a_value and any(map(_does_work, ast.walk(snippet.tree))):
            yield snippet


def _does_work(node: ast.AST) -> bool:
    """Whether an expression computes something, unlike `f()`, which only names a function."""
    if isinstance(node, ast.Call):
        return bool(node.args or node.keywords)
    return isinstance(node, ast.Attribute) and isinstance(node.value, ast.Call)


def _snippets_in_block(block: Block) -> Iterator[Snippet]:
    """Yield a block's snippets: Python inside shell commands, ordinary code, and expressions in sentences."""
    embedded = list(islice(_python_in_shell_commands(block.text), _MOST_SNIPPETS))
    if block.fenced and _IMPORT.search(block.text) and syntax.parses(textwrap.dedent(block.text)):
        embedded = []
    for code in embedded:
        yield Snippet(_tidy(code), block, block.intro, code, FROM_COMMAND)
    if embedded and block.fenced:
        return
    pieces = [(block.text, block.intro)] if block.fenced else unfenced_code(block.text)
    read = (_parse_snippet(text, block, intro) for text, intro in pieces if len(text) <= syntax.LONGEST_SCRIPT)
    own = list(islice(filter(None, read), _MOST_SNIPPETS))
    inline = [
        each
        for each in islice(_snippets_in_sentences(block), _MOST_SNIPPETS)
        if not any(each.raw in other.raw for other in own)
    ]
    yield from sorted(own + inline, key=lambda each: block.text.find(each.raw.strip()[:80])) if inline else own


def _tidy(text: str) -> str:
    return textwrap.dedent(text).strip("\n").rstrip()


def _parse_snippet(raw: str, block: Block, intro: str) -> Snippet | None:
    """Make a snippet from a piece of text, or return None if it is output or prose."""
    text = _tidy(raw)
    exchanges: tuple[PastedStatement, ...] = ()
    if _is_session(text) and (PROMPT.match(text) or not syntax.parses(text)):  # `In [1]: x` parses
        exchanges = tuple(transcripts.exchanges(text.replace("\xa0", " ")))
        source, edit = "\n".join(each.source for each in exchanges), _FROM_SESSION
    else:
        source, edit = _as_python(text)
    tree = syntax.parse(source)
    has_import = bool(_IMPORT.search(source))
    if isinstance(tree, SyntaxError):
        is_code = has_import and not any(map(_is_of_a_traceback, source.split("\n"))) and not _is_diff(source)
    elif exchanges and tree.body:
        is_code = True
    elif not tree.body:
        is_code = block.tag.startswith("py")
    else:
        is_output = all(map(_could_be_output, tree.body)) or (
            _is_only_values(tree) and words.mentions(intro[-12:], "gives")
        )
        is_code = not is_output
    return Snippet(source, block, intro, raw, edit, exchanges) if is_code else None


def _is_of_a_traceback(line: str) -> bool:
    return "Traceback (most recent call last)" in line or bool(FRAME.search(line)) or line.startswith("-" * 20)


def _is_diff(text: str) -> bool:
    return any(line.startswith(("@@ ", "+++ ", "diff --git ")) for line in text.split("\n"))


def _is_only_values(tree: ast.Module) -> bool:
    return all(isinstance(node, ast.Expr) and syntax.dotted_name(node.value) != "print" for node in tree.body)


def _could_be_output(node: ast.stmt) -> bool:
    """Whether a statement may really be pasted output: `[1, 2]`, `numpy==1.26` and `KeyError: 'a'` all parse."""
    if isinstance(node, ast.AnnAssign):
        return node.value is None
    if not isinstance(node, ast.Expr):
        return False
    calls_a_method = any(isinstance(each, ast.Call) and "." in syntax.dotted_name(each) for each in ast.walk(node))
    return _is_repr(node) or not (calls_a_method or isinstance(node.value, ast.Call | ast.Subscript | ast.Await))


def _is_literal(node: ast.stmt) -> bool:
    """Whether a statement is a bare literal, other than a docstring or `...`."""
    if not isinstance(node, ast.Expr) or any(isinstance(each, ast.Name) for each in ast.walk(node)):
        return False
    is_text = isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
    return ast.unparse(node) != "..." and not (is_text and node.end_lineno != node.lineno)


def _is_repr(node: ast.stmt) -> bool:
    """Whether a statement looks like a printed value, such as `array([1, 2])`."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and syntax.dotted_name(node.value) in _REPRS


def _as_python(text: str) -> tuple[str, str]:
    """Make pasted text parse, if a safe edit can. Return the source, and a sentence on the edit or ""."""
    tree = syntax.parse(text)
    if isinstance(tree, ast.Module):
        has_repr = any(map(_is_repr, tree.body)) and _REPRS & syntax.names(tree).undefined
        has_value = any(isinstance(one, ast.Expr) and _is_literal(other) for one, other in pairwise(tree.body))
        if not has_repr and not has_value:
            return text, ""
    else:
        for fixed, what in (
            (with_print_calls(text), "The script's `print` statements were turned into calls."),
            (
                _tidy(text.translate(_TYPOGRAPHY)),
                "Typographic spaces or quotes in the script were replaced with ASCII ones.",
            ),
            ("\n".join(line.strip("`") for line in text.split("\n")), "Stray backticks were removed from the script."),
            (_without_later_margin(text), "The margin of all but the script's first line was removed."),
        ):
            if fixed != text and syntax.parses(fixed):
                return fixed, what
    fixed = _comment_out_output(with_print_calls(text))
    if syntax.parses(fixed) and _has_statements(fixed):
        return fixed, "Output and shell commands among the script's lines were commented out."
    return text, ""


def _without_later_margin(text: str) -> str:
    """Undo a paste in which every line but the first got a margin."""
    first, _, rest = text.partition("\n")
    return f"{first}\n{textwrap.dedent(rest)}"


def _has_statements(source: str) -> bool:
    return any(line.strip() and not line.lstrip().startswith("#") for line in source.split("\n"))


def _is_session(text: str) -> bool:
    """Whether the text is a pasted session. If an import precedes the first `>>>`, that only marks output."""
    lines = text.split("\n")
    first = next((index for index, line in enumerate(lines) if PROMPT.match(line)), None)
    return first is not None and not _IMPORT.search("\n".join(lines[:first]))


def _comment_out_output(text: str) -> str:
    """Comment out the output, tracebacks and shell commands that were pasted among lines of code."""
    kept: list[str] = []
    may_be_output = in_traceback = False
    for chunk in chunks(text.split("\n")):
        first = chunk.lines[0]
        if not first.strip() or first.startswith("#"):
            kept += chunk.lines
            continue
        in_traceback = (not chunk.is_code and _is_of_a_traceback(first)) or (
            in_traceback and (first[0] in " \t." or not chunk.is_code)
        )
        is_command = not chunk.is_code and (is_magic(first) or first.startswith(_COMMANDS))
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
        is_label = any(isinstance(node, ast.AnnAssign) and not node.value for node in tree.body)
        return is_label or any(_is_repr(node) or _is_literal(node) for node in tree.body)
    return not chunk.is_code and not _PLACEHOLDER.search(chunk.text.strip())
