"""Chooses the edits to try together: as much as is likely to go, and nothing that leaves a name undefined."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import libcst as cst
from libcst.metadata import Assignment, ImportAssignment, MetadataWrapper, ScopeProvider

from firstbad.commands.reduce.draft import Draft
from firstbad.commands.reduce.edits import Edit, Key

_LIKELY_TO_STAY = 0.7  # from this chance on, a piece goes only by itself, and what lies within it does not wait for it
_WORTH_OF_SPEED = 20  # of a smaller count, in words


class Use(NamedTuple):
    node: cst.CSTNode
    bindings: tuple[cst.CSTNode, ...]  # any one of them will do


def uses_in(draft: Draft) -> list[Use]:
    scopes = MetadataWrapper(draft.module, unsafe_skip_copy=True).resolve(ScopeProvider)
    order = {node: position for position, node in enumerate(scopes)}
    uses = []
    for scope in dict.fromkeys(filter(None, scopes.values())):
        for access in scope.accesses:
            own = [each for each in access.referents if isinstance(each, Assignment)]
            nodes = [each.as_name if isinstance(each, ImportAssignment) else each.node for each in own]
            if nodes and len(own) == len(access.referents):
                uses.append(Use(access.node, tuple(sorted(nodes, key=lambda node: order.get(node, 0)))))
    return sorted(uses, key=lambda use: order.get(use.node, 0))


class Grouper:
    """`chances` say of each edit that is still open how likely the bug is to need what it takes."""

    def __init__(self, chances: Mapping[Edit, float], uses: Sequence[Use], failed: Sequence[frozenset[Key]]) -> None:
        self._chances = chances
        self._failed = failed
        self._uses_of: dict[cst.CSTNode, list[Use]] = defaultdict(list)
        for use in uses:
            for binding in use.bindings:
                self._uses_of[binding].append(use)
        self._possible = _possible(list(chances), uses)
        self._takers: dict[cst.CSTNode, Edit] = {}  # the safest edit that takes each node
        for edit in sorted(self._possible, key=lambda edit: (-chances[edit], edit.size)):
            if chances[edit] < _LIKELY_TO_STAY:
                self._takers |= dict.fromkeys(edit.dropped, edit)

    def best(self) -> list[Edit]:
        """Empty once nothing is left to try."""
        alone = {edit: bundle for edit in self._possible if (bundle := self._with(edit, []))}
        group: list[Edit] = []
        for edit in sorted(self._outermost(list(alone)), key=lambda edit: self._cost(alone[edit])):
            larger = self._with(edit, group)
            if larger and self._promise(larger) > self._promise(group):
                group = larger
        return group

    def _outermost(self, edits: list[Edit]) -> list[Edit]:
        """What lies within a piece waits for the piece. A count does not, since it makes every later run shorter."""
        covered: set[cst.CSTNode] = set()
        for edit in edits:
            if self._chances[edit] < _LIKELY_TO_STAY:
                covered |= edit.dropped - {edit.node}
        first: dict[cst.CSTNode, Edit] = {}
        for edit in sorted(edits, key=lambda edit: self._chances[edit] >= _LIKELY_TO_STAY):
            first.setdefault(edit.node, edit)
        return [edit for edit in first.values() if edit.node not in covered or edit.kind == "count"]

    def _with(self, edit: Edit, group: list[Edit]) -> list[Edit] | None:
        """The group, the edit, and those that take the uses of what it defines. None where that cannot work."""
        group, pending = list(group), [edit]
        gone = {node for each in group for node in each.dropped}
        if edit.node in gone:
            return None
        while pending:
            added = pending.pop()
            if added in group:
                continue
            if any(added.node is each.node for each in group):
                return None
            group = [*(each for each in group if each.node not in added.dropped), added]
            gone |= added.dropped
            uses = (use for node in added.dropped for use in self._uses_of.get(node, ()))
            orphans = [use.node for use in uses if use.node not in gone and gone.issuperset(use.bindings)]
            if not all(node in self._takers for node in orphans):
                return None
            pending += sorted({self._takers[node] for node in orphans}, key=lambda each: each.key)
            pending = [each for each in pending if not gone >= each.dropped]
        keys = {each.key for each in group}
        return None if any(keys >= failed for failed in self._failed) else group

    def _odds(self, group: list[Edit]) -> float:
        return math.prod(1 - self._chances[edit] for edit in group)

    def _promise(self, group: list[Edit]) -> float:
        return _worth(group) * self._odds(group)

    def _cost(self, group: list[Edit]) -> float:
        return -math.log(max(self._odds(group), 1e-300)) / _worth(group)


def _worth(group: list[Edit]) -> int:
    return sum(_WORTH_OF_SPEED if edit.kind == "count" else edit.size for edit in group)


def _possible(edits: list[Edit], uses: Sequence[Use]) -> list[Edit]:
    """Less those that take the last definition of a name whose use no edit takes."""
    while True:
        gone = {node for edit in edits for node in edit.dropped}
        wanted = {use.bindings[-1] for use in uses if use.node not in gone and gone.issuperset(use.bindings)}
        if not wanted:
            return edits
        edits = [edit for edit in edits if wanted.isdisjoint(edit.dropped)]
