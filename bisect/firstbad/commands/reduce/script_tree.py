"""A parsed script in which each node remembers its place in the original, however much has been cut since."""

import io
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from firstbad.commands.reduce.finding import ScriptSize

Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement

_DEEPEST = 120  # levels of the tree. libcst recurses, and it is better to fail at once than in mid-search
_LAYOUT = (tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


class OriginalPosition(NamedTuple):
    """Where a node stood in the original script."""

    serial: int
    line: int  # the first line of its statement, which identifies the statement in every smaller script


@dataclass(frozen=True, eq=False)
class ScriptTree:
    module: cst.Module
    origins: Mapping[cst.CSTNode, OriginalPosition]

    @classmethod
    def parse(cls, code: str) -> "ScriptTree":
        """Parse a script, and number its nodes. Raise RecursionError if it is nested too deeply."""
        wrapper = MetadataWrapper(cst.parse_module(code))
        positions = wrapper.resolve(PositionProvider)
        origins: dict[cst.CSTNode, OriginalPosition] = {}

        def number(node: cst.CSTNode, line: int, depth: int) -> None:
            if depth > _DEEPEST:
                raise RecursionError
            line = positions[node].start.line if isinstance(node, Statement) else line
            origins[node] = OriginalPosition(len(origins), line)
            for child in children(node):
                number(child, line, depth + 1)

        number(wrapper.module, line=0, depth=0)
        return cls(wrapper.module, origins)

    @cached_property
    def text(self) -> str:
        return self.module.code

    @cached_property
    def statement_lines(self) -> tuple[int, ...]:
        """For each line of the text, the original first line of the statement that it is part of, or 0."""
        positions = MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)
        lines = [0] * (self.text.count("\n") + 1)
        for node in walk(self.module):
            if isinstance(node, Statement) and node in self.origins:
                place: CodeRange = positions[node]
                for number in range(place.start.line, place.end.line + 1):
                    lines[number - 1] = self.origins[node].line
        return tuple(lines)

    def one_line_source(self, node: cst.CSTNode) -> str:
        return " ".join(self.module.code_for_node(node).split())


@lru_cache(maxsize=2**17)
def children(node: cst.CSTNode) -> Sequence[cst.CSTNode]:
    """Return a node's children. libcst builds and checks a copy of the node each time that it is asked for them."""
    return node.children


def walk(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """Yield a node and all its descendants, parents first."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending.extend(reversed(children(node)))


def script_size(code: str) -> ScriptSize:
    """Count the lines and tokens of some code, leaving out comments and blank lines."""
    tokens = [each for each in tokenize.generate_tokens(io.StringIO(code).readline) if each.type not in _LAYOUT]
    lines = {number for token in tokens for number in range(token.start[0], token.end[0] + 1)}
    return ScriptSize(lines=len(lines), tokens=len(tokens))
