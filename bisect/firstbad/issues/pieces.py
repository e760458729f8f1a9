"""A post as a row of code, other blocks and prose."""

from collections.abc import Iterator
from dataclasses import replace

from firstbad.issues.document import Block
from firstbad.issues.snippets import Snippet

Piece = Snippet | Block


def in_order(blocks: list[Block], snippets: list[Snippet]) -> Iterator[Piece]:
    for block in blocks:
        own = [snippet for snippet in snippets if snippet.block is block]
        if not own:
            yield block
        elif block.fenced:
            yield from own
        else:
            yield from _around(block, own)


def _around(block: Block, snippets: list[Snippet]) -> Iterator[Piece]:
    """Code with no fence, and the prose before and after it."""
    done = 0
    for snippet in snippets:
        lines = snippet.raw.strip("\n").split("\n")
        start = end = max(done, block.text.find(lines[0], done))
        for line in lines:
            if (found := block.text.find(line, end)) >= 0:
                end = found + len(line)
        if before := block.text[done:start].strip():
            yield replace(block, text=before)
        yield snippet
        done = end
    if rest := block.text[done:].strip():
        yield replace(block, text=rest)
