"""Finds the functions that differ between two builds, and records whether each ran or is in the traceback."""

import ast
import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from firstbad.model.outcome import Signature
from firstbad.model.python import parse_leniently

MODULE = "<module>"
_MOST_FILES = 200

_Definition = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Function:
    """A function or method; or the statements of a module or class that lie outside its functions."""

    name: str  # qualified, as Class.method
    nodes: tuple[ast.stmt, ...]
    is_body: bool = False

    @cached_property
    def text(self) -> str:
        """Return the code in a standard format, without comments, docstrings or annotations."""
        try:
            return ast.unparse(_StripCosmetics().visit(ast.Module(list(self.nodes), [])))
        except RecursionError:  # as for a generated sum of hundreds of terms
            return "..."

    def source_lines(self, lines: list[bytes]) -> list[list[bytes]]:
        """Return this function's part of its module's `lines`, which is far quicker to compare than `text`."""
        return [lines[_first_line(node) - 1 : node.end_lineno] for node in self.nodes]

    def contains_line(self, line: int) -> bool:
        return any(_first_line(node) <= line <= (node.end_lineno or 0) for node in self.nodes)


def functions_in(source: bytes) -> dict[str, Function]:
    found: dict[str, Function] = {}
    for function in _collect_functions(parse_leniently(source).body, ""):
        earlier = found.get(function.name)  # a property's setter, an overload, or a branch for another platform
        found[function.name] = Function(function.name, earlier.nodes + function.nodes) if earlier else function
    return found


def code_for_frame(functions: dict[str, Function], source: bytes, bare_name: str) -> list[str]:
    """Return the code of each function that a traceback frame named `bare_name` may be in.

    That is a function of that name, or one that it is nested in.
    """
    lines = [number for number, line in enumerate(source.splitlines(), 1) if f"def {bare_name}(".encode() in line]
    return [each.text for each in functions.values() if each.name == bare_name or any(map(each.contains_line, lines))]


def _collect_functions(body: list[ast.stmt], owner: str) -> Iterator[Function]:
    rest = []
    for node in body:
        if isinstance(node, _Definition):
            yield Function(owner + node.name, (node,))
        elif isinstance(node, ast.ClassDef):
            yield from _collect_functions([*_decorators_and_bases(node), *node.body], f"{owner}{node.name}.")
        else:
            rest.append(node)
    if rest:
        yield Function(owner.removesuffix(".") or MODULE, tuple(rest), is_body=True)


def _decorators_and_bases(node: ast.ClassDef) -> list[ast.stmt]:
    """Return a class's decorators and bases as statements, so that they can be compared as part of its body."""
    return [ast.copy_location(ast.Expr(each), each) for each in (*node.decorator_list, *node.bases)]


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


class _StripCosmetics(ast.NodeTransformer):
    """Drops what cannot change behaviour: docstrings, a function's annotations, and u"" prefixes."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        node.kind = None
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_FunctionDef(self, node: _Definition) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    visit_AsyncFunctionDef = visit_FunctionDef


class Calls:
    """The functions that ran, parsed from entries of the form "file:first line:name"."""

    def __init__(self, executed: Iterable[str] = ()) -> None:
        self.files: dict[str, list[int]] = defaultdict(list)
        for found in filter(None, (re.fullmatch(r"(.+):(\d{1,9}):(.+)", entry) for entry in executed)):
            lines = self.files[found[1]]
            lines += [] if found[3].startswith("<") else [int(found[2])]

    def has(self, file: str, function: Function | None) -> bool:
        """Whether this function of `file` ran."""
        return bool(function and not function.is_body and any(map(function.contains_line, self.files.get(file, ()))))


@dataclass(frozen=True)
class TracedCalls:
    """The functions that ran on one build, either the good one or the bad one."""

    all_calls: Calls
    outside_imports: Calls  # called other than during an import
    in_failing_statement: Calls  # called by the statement that shows the bug


@dataclass(frozen=True)
class ChangedFunction:
    """A function that may differ between the good and the bad build. The slow comparison is made only on demand."""

    file: str
    name: str
    bad: Function | None
    good: Function | None
    bad_is_new: bool
    depth: int | None  # frames between it and the error, if it is in the traceback
    ran_when_bad: bool
    ran_when_good: bool
    ran_in_failing_statement: bool
    loaded: bool  # its module was imported
    is_in_used_file: bool  # some function of its module ran outside an import, or is in the traceback

    @property
    def was_involved(self) -> bool:
        """Whether the function is in the traceback, or ran on either build."""
        return self.depth is not None or self.ran_when_bad or self.ran_when_good

    @cached_property
    def diff(self) -> list[str]:
        """Return a unified diff of the function, which is empty if nothing changed but the version number."""
        old, new = (self.good, self.bad) if self.bad_is_new else (self.bad, self.good)
        before, after = (side.text.splitlines() if side else [] for side in (old, new))
        if changes_only_version(before, after):
            return []
        return list(difflib.unified_diff(before, after, lineterm="", n=1))[2:]

    @cached_property
    def tokens(self) -> tuple[Counter[str], Counter[str]]:
        """Return the names and keywords that only the bad build has, and those that only the good build has."""
        bad, good = (Counter(re.findall(r"\w+", side.text if side else "")) for side in (self.bad, self.good))
        return bad - good, good - bad


def find_changed_functions(
    changed: Mapping[str, tuple[bytes, bytes]],
    bad_is_new: bool,
    failure: Signature | None,
    bad: TracedCalls,
    good: TracedCalls,
) -> Iterator[ChangedFunction]:
    """Yield the functions whose source differs, in the files that the runs loaded. Those that they used come first.

    `changed` has the bad and the good source of each file that differs.
    """
    frames = [*(frame for link in failure.related for frame in link.frames), *failure.frames] if failure else []
    stack = [(frame.file, frame.line) for frame in reversed(frames) if frame.file[0] != "<"]
    loaded = {*bad.all_calls.files, *good.all_calls.files}
    used = {*bad.outside_imports.files, *good.outside_imports.files, *dict(stack)}
    # Compiled modules are not traced. If no changed file was seen to load, every one is a candidate.
    touched = [file for file in changed if file in used or file in loaded] or list(changed)
    ordered = sorted(touched, key=lambda file: file not in used)
    for file in ordered[: max(_MOST_FILES, len(used))]:
        sides = [functions_in(source) for source in changed[file]]
        if any(source.strip() and not functions for functions, source in zip(sides, changed[file], strict=True)):
            continue  # it does not parse on our Python
        bad_functions, good_functions = sides
        bad_lines, good_lines = (source.splitlines() for source in changed[file])
        for name in bad_functions | good_functions:
            wrong, right = bad_functions.get(name), good_functions.get(name)
            if wrong and right and wrong.source_lines(bad_lines) == right.source_lines(good_lines):
                continue
            depths = (
                depth
                for depth, (where, line) in enumerate(stack)
                if wrong and where == file and wrong.contains_line(line)
            )
            yield ChangedFunction(
                file,
                name,
                wrong,
                right,
                bad_is_new,
                next(depths, None),
                ran_when_bad=bad.outside_imports.has(file, wrong),
                ran_when_good=good.outside_imports.has(file, right),
                ran_in_failing_statement=bad.in_failing_statement.has(file, wrong)
                or good.in_failing_statement.has(file, right),
                loaded=file in loaded,
                is_in_used_file=file in used,
            )


def changes_only_version(before: list[str], after: list[str]) -> bool:
    """Whether every changed line only sets a version number or a commit hash, as happens in each release."""
    lines = set(before) ^ set(after)
    return bool(lines) and all(re.match(r"(?i)_*(version|commit)\w* ?[=:]", line) for line in lines)
