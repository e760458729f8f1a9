"""A script on its way down. Each of its nodes remembers where it stood at first."""

import io
import tokenize
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from firstbad.commands.reduce.finding import ScriptSize

Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement

_DEEPEST = 120  # levels of the tree. libcst recurses, and a refusal now is better than a failure in mid-search
_LAYOUT = (tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


class Origin(NamedTuple):
    serial: int
    line: int  # the first of its statement, which thus names the statement in every draft


@dataclass(frozen=True, eq=False)
class Draft:
    module: cst.Module
    origins: Mapping[cst.CSTNode, Origin]

    @classmethod
    def of(cls, code: str) -> "Draft":
        wrapper = MetadataWrapper(cst.parse_module(code))
        positions = wrapper.resolve(PositionProvider)
        origins: dict[cst.CSTNode, Origin] = {}

        def number(node: cst.CSTNode, line: int, depth: int) -> None:
            if depth > _DEEPEST:
                raise RecursionError
            line = positions[node].start.line if isinstance(node, Statement) else line
            origins[node] = Origin(len(origins), line)
            for child in node.children:
                number(child, line, depth + 1)

        number(wrapper.module, line=0, depth=0)
        return cls(wrapper.module, origins)

    @cached_property
    def text(self) -> str:
        return self.module.code

    @cached_property
    def statement_lines(self) -> tuple[int, ...]:
        """For each line of the text, the statement that it belongs to; 0 for none."""
        positions = MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)
        lines = [0] * (self.text.count("\n") + 1)
        for node in within(self.module):
            if isinstance(node, Statement) and node in self.origins:
                place: CodeRange = positions[node]
                for number in range(place.start.line, place.end.line + 1):
                    lines[number - 1] = self.origins[node].line
        return tuple(lines)

    def source_of(self, node: cst.CSTNode) -> str:
        """On one line."""
        return " ".join(self.module.code_for_node(node).split())


def within(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """The node and all below it, parents first."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending.extend(reversed(node.children))


def size_of(code: str) -> ScriptSize:
    """Comments and blank lines do not count."""
    tokens = [each for each in tokenize.generate_tokens(io.StringIO(code).readline) if each.type not in _LAYOUT]
    lines = {number for token in tokens for number in range(token.start[0], token.end[0] + 1)}
    return ScriptSize(lines=len(lines), tokens=len(tokens))
