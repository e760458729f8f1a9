"""Splits a module or a class into its definitions: functions, classes, imports and other statements."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, TypeVar

from firstbad.judging.changed_functions import Function
from firstbad.model.python import parse_leniently

Kind = Literal["function", "class", "import", "statement", "file"]
T = TypeVar("T")
_LEAST_LIKENESS = 0.4  # the share of their words or lines that two versions of one thing have in common
_LONGEST_STAND_IN = 0.25  # as a share of the original's length


def split_lines(text: str) -> list[str]:
    """Split a text into lines with their ends. Unlike `str.splitlines`, this does not split at a form feed."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def words_in(text: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", text))


def parse_part(text: str) -> list[ast.stmt] | None:
    """Parse some lines of a module, which may be indented or be only a class's header. Return None if invalid."""
    is_indented = bool(re.match(r"(?:\s*(?:#.*)?\n)*[ \t]", text))
    for ending in ("", f"\n{' ' * 99}pass"):
        body = parse_leniently(("if 1:\n" if is_indented else "") + text + ending).body
        if body:
            return body[0].body + body[1:] if is_indented and isinstance(body[0], ast.If) else body
    return None if re.search(r"(?m)^\s*[^#\s]", text) else []


@lru_cache(maxsize=4096)
def plain_code(text: str) -> str | None:
    """Return code in a standard format, without comments, docstrings or annotations. Return None if it is invalid."""
    nodes = parse_part(text)
    return None if nodes is None else Function("", tuple(nodes)).text


@dataclass(frozen=True, eq=False)
class Definition:
    """One statement of a module or class, or several that share a line."""

    nodes: tuple[ast.stmt, ...]
    start: int  # its lines, as a slice
    end: int
    text: str

    @cached_property
    def kind(self) -> Kind:
        node = self.nodes[0]
        if len(self.nodes) > 1:
            return "statement"
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            return "function"
        if isinstance(node, ast.ClassDef):
            return "class"
        return "import" if isinstance(node, ast.Import | ast.ImportFrom) else "statement"

    @cached_property
    def names(self) -> frozenset[str]:
        """The names that it defines."""
        return frozenset(names_defined(self.nodes))

    @cached_property
    def words(self) -> set[str]:
        return words_in(self.text)

    @property
    def indent(self) -> str:
        return self.text[: len(self.text) - len(self.text.lstrip(" \t"))]


def definitions_in(body: list[ast.stmt], lines: list[str]) -> list[Definition]:
    found: list[Definition] = []
    for node in body:
        start = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
        nodes, end = (node,), node.end_lineno or start + 1
        if found and start < found[-1].end:
            earlier = found.pop()
            found.append(Definition((*earlier.nodes, node), earlier.start, end, "".join(lines[earlier.start : end])))
        else:
            found.append(Definition(nodes, start, end, "".join(lines[start:end])))
    return found


def names_defined(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """Yield the names that these statements define in the module or class that holds them."""
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif not isinstance(node, ast.expr) or isinstance(node, ast.Tuple | ast.List | ast.Starred):
            yield from names_defined(ast.iter_child_nodes(node))


def single_imports(definition: Definition) -> dict[str, str]:
    """Split an import statement into one for each name. Return the name that each defines, by its code."""
    node = definition.nodes[0]
    assert isinstance(node, ast.Import | ast.ImportFrom)
    start = f"from {'.' * node.level}{node.module or ''} " if isinstance(node, ast.ImportFrom) else ""
    return {f"{start}import {ast.unparse(alias)}": next(names_defined([alias])) for alias in node.names}


def match_definitions(ours: list[Definition], theirs: list[Definition]) -> dict[Definition, Definition]:
    """Return our version of each of their definitions that has one. Imports are left out."""
    by_names: dict[frozenset[str], tuple[list[Definition], list[Definition]]] = defaultdict(lambda: ([], []))
    for side, definitions in enumerate((ours, theirs)):
        for each in definitions:
            if each.kind != "import":
                by_names[each.names][side].append(each)
    pairs: dict[Definition, Definition] = {}
    for names, (left, right) in by_names.items():
        pairs |= {right[0]: left[0]} if names and len(left) == len(right) == 1 else _match_by_text(left, right)
    # An `if` or a `try` may define other names than before.
    matched = {*pairs, *pairs.values()}
    blocks = ([each for each in side if each not in matched and _is_block(each)] for side in (ours, theirs))
    return pairs | _match_by_text(*blocks)


def renamed_classes(
    ours: list[Definition], theirs: list[Definition], pairs: Mapping[Definition, Definition]
) -> dict[Definition, Definition]:
    """Return our version of each class that they have under a new name. `pairs` are the definitions that match."""
    new = {each: distinct_lines(each.text) for each in theirs if each.kind == "class" and each not in pairs}
    left_in_place = {our: their.text for their, our in pairs.items()}
    gone = (each for each in ours if each.kind == "class" and is_stand_in(left_in_place.get(each, ""), each.text))
    return {found: each for each in gone if (found := likest(each.text, new))}


def is_stand_in(text: str, original: str) -> bool:
    """Whether so little is left of a module or class that its code may have moved."""
    return len(text) <= len(original) * _LONGEST_STAND_IN


def distinct_lines(text: str) -> set[str]:
    return {line.strip() for line in text.splitlines()} - {""}


def likest(text: str, lines_of: Mapping[T, set[str]]) -> T | None:
    """Return the candidate that shares most of its lines with a text, if it shares enough to be a version of it."""
    ours = distinct_lines(text)
    shared = {each: len(ours & lines) / max(len(ours), len(lines), 1) for each, lines in lines_of.items()}
    return max((each for each in shared if shared[each] >= _LEAST_LIKENESS), key=shared.__getitem__, default=None)


def _is_block(definition: Definition) -> bool:
    return isinstance(definition.nodes[0], ast.If | ast.Try | ast.With | ast.For)


def _match_by_text(ours: list[Definition], theirs: list[Definition]) -> dict[Definition, Definition]:
    """Pair the definitions that have the same text, and then those that are most alike."""
    by_text, pairs = defaultdict(list), {}
    for each in ours:
        by_text[each.text].append(each)
    for each in theirs:
        if by_text[each.text]:
            pairs[each] = by_text[each.text].pop(0)
    left = [each for same in by_text.values() for each in same]
    candidates = [(_likeness(one, other), one, other) for other in theirs if other not in pairs for one in left]
    taken = set()
    for likeness, one, other in sorted(candidates, key=lambda each: -each[0]):
        if likeness >= _LEAST_LIKENESS and one not in taken and other not in pairs:
            pairs[other] = one
            taken.add(one)
    return pairs


def _likeness(one: Definition, other: Definition) -> float:
    """Return the share of words in common, plus one for the same first line, which tells overloads apart."""
    same_start = one.text.partition("\n")[0] == other.text.partition("\n")[0]
    return same_start + len(one.words & other.words) / max(1, len(one.words | other.words))
