"""Proposes one smaller script after another, and learns from whether each kept the bug."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

import libcst as cst
from libcst.metadata import Assignment, ImportAssignment, MetadataWrapper, ScopeProvider

from firstbad.commands.reduce.apply_edits import apply_edits
from firstbad.commands.reduce.chances import ExecutedLines, RemovalHistory, words_in, words_removed_by
from firstbad.commands.reduce.edits import Edit, Key, possible_edits, settings_among
from firstbad.commands.reduce.script_tree import ScriptTree, Statement
from firstbad.repro import syntax

_LIKELY_TO_STAY = 0.7  # an edit this likely to lose the bug is tried alone, and edits inside it do not wait for it
_GAIN_OF_A_LOWER_COUNT = 20  # lowering a repeat count is worth as much as removing this many words


class Proposal(NamedTuple):
    tree: ScriptTree
    edits: list[Edit]


@dataclass(frozen=True)
class EditLimits:
    """What must not be edited. Statements are given by their first lines."""

    protected: Set[int] = frozenset()
    keeps_loops: bool = False  # a flaky bug needs the repetitions in order to show

    def allow(self, edit: Edit, tree: ScriptTree, trace: ExecutedLines) -> bool:
        """Whether an edit spares the protected statements, those in the traceback, and any loops that must stay."""
        if self.keeps_loops and (edit.kind == "count" or (edit.kind == "unwrap" and isinstance(edit.node, cst.For))):
            return False
        if edit.site:
            return edit.site in tree.origins and tree.origins[edit.site].line not in self.protected
        lines = {
            tree.origins[node].line for node in edit.dropped if isinstance(node, Statement) and node in tree.origins
        }
        if edit.kind == "statement" and not lines.isdisjoint(trace.in_traceback):
            return False
        return self.protected.isdisjoint({*lines, tree.origins[edit.node].line})


class Proposer:
    """Holds the smallest accepted script, and proposes the next cut to it."""

    def __init__(self, tree: ScriptTree, trace: ExecutedLines, limits: EditLimits) -> None:
        self._trace = trace
        self._limits = limits
        self._history: RemovalHistory[Key] = RemovalHistory()
        self._static_errors = _static_errors(tree.text)
        self._continue_from(tree)

    def propose(self, retries_failures: bool = True) -> Proposal | None:
        """Return the next smaller script to try, or None once every remaining edit is known to lose the bug.

        With `retries_failures`, edits that failed get another try at the end, if later cuts may have made them safe.
        """
        while True:
            chances, failed = self._history.chances(self._categories), self._history.failures(self._categories)
            open_edits = {edit: chances[edit.key] for edit in self._edits if edit.key in chances}
            if group := EditChooser(open_edits, self._uses, failed).best_group():
                if proposal := self._make_proposal(group):
                    return proposal
                self._history.record_failure((edit.key for edit in group), may_change=True)
            elif not (retries_failures and self._history.retry_old_failures()):
                return None

    def without_each_setting(self) -> dict[str, Proposal]:
        """Return, by the text of each setting that is left, a proposal that removes only that setting."""
        settings = settings_among(self._edits, self.tree)
        proposals = ((text, self._make_proposal([edit])) for edit, text in settings.items())
        return {text: proposal for text, proposal in proposals if proposal}

    def accept(self, proposal: Proposal) -> None:
        self._history.record_success(self._categories[edit.key] for edit in proposal.edits)
        self._continue_from(proposal.tree)

    def reject(self, proposal: Proposal, new_error: str = "") -> None:
        """Record that a proposal lost the bug. The edits whose words appear in its `new_error` are suspected most."""
        error_words = words_in([new_error])
        suspects = (edit.key for edit in proposal.edits if words_removed_by(edit) & error_words)
        self._history.record_failure((edit.key for edit in proposal.edits), suspects, may_change=bool(new_error))

    def _continue_from(self, tree: ScriptTree) -> None:
        self.tree = tree
        self._edits = [edit for edit in possible_edits(tree) if self._limits.allow(edit, tree, self._trace)]
        self._categories = {edit.key: self._trace.categorize(edit, tree) for edit in self._edits}
        self._uses = _name_uses(tree)

    def _make_proposal(self, edits: list[Edit]) -> Proposal | None:
        """Apply edits. Return None if the result is empty, unchanged, invalid, or has a new undefined name."""
        tree = apply_edits(self.tree, edits)
        if not tree or not tree.module.body or tree.text == self.tree.text:
            return None
        return Proposal(tree, edits) if _static_errors(tree.text) <= self._static_errors else None


def _static_errors(code: str) -> frozenset[str]:
    """Return the undefined names in some code, or a marker if it does not compile."""
    tree = syntax.parse(code)
    if isinstance(tree, SyntaxError) or syntax.compile_error(code):
        return frozenset(["<syntax>"])
    names = syntax.names(tree)
    return frozenset() if names.star else names.undefined


class Use(NamedTuple):
    """A use of a name, and the assignments or imports that may define it."""

    node: cst.CSTNode
    bindings: tuple[cst.CSTNode, ...]  # any one of them will do


def _name_uses(tree: ScriptTree) -> list[Use]:
    """List the uses of the names that the script itself defines, in the order of the text."""
    scopes = MetadataWrapper(tree.module, unsafe_skip_copy=True).resolve(ScopeProvider)
    order = {node: position for position, node in enumerate(scopes)}
    uses = []
    for scope in dict.fromkeys(filter(None, scopes.values())):
        for access in scope.accesses:
            own = [each for each in access.referents if isinstance(each, Assignment)]
            nodes = [each.as_name if isinstance(each, ImportAssignment) else each.node for each in own]
            if nodes and len(own) == len(access.referents):
                uses.append(Use(access.node, tuple(sorted(nodes, key=lambda node: order.get(node, 0)))))
    return sorted(uses, key=lambda use: order.get(use.node, 0))


class EditChooser:
    """Chooses edits to try together: as much as is likely to work, and nothing that leaves a name undefined.

    `chances` gives each edit's chance of losing the bug. `failed` are the groups that have already lost it.
    """

    def __init__(self, chances: Mapping[Edit, float], uses: Sequence[Use], failed: Sequence[frozenset[Key]]) -> None:
        self._chances = chances
        self._failed = failed
        self._uses_by_binding: dict[cst.CSTNode, list[Use]] = defaultdict(list)
        for use in uses:
            for binding in use.bindings:
                self._uses_by_binding[binding].append(use)
        self._edits = _without_needed_definitions(list(chances), uses)
        self._remover: dict[cst.CSTNode, Edit] = {}  # the safest edit that removes each node
        for edit in sorted(self._edits, key=lambda edit: (-chances[edit], edit.size)):
            if chances[edit] < _LIKELY_TO_STAY:
                self._remover |= dict.fromkeys(edit.dropped, edit)

    def best_group(self) -> list[Edit]:
        """Return the group of edits with the best expected gain, or an empty list if nothing is left to try."""
        alone = {edit: needed for edit in self._edits if (needed := self._extend_group(edit, [], set()))}
        group: list[Edit] = []
        gone: set[cst.CSTNode] = set()
        for edit in sorted(self._outermost(list(alone)), key=lambda edit: self._risk_per_gain(alone[edit])):
            larger = self._extend_group(edit, group, gone)
            if larger and self._expected_gain(larger) > self._expected_gain(group):
                group, gone = larger, set[cst.CSTNode]().union(*(each.dropped for each in larger))
        return group

    def _outermost(self, edits: list[Edit]) -> list[Edit]:
        """Leave out the edits inside code that is likely to be removed. Lower counts stay, as they speed up runs."""
        covered: set[cst.CSTNode] = set()
        for edit in edits:
            if self._chances[edit] < _LIKELY_TO_STAY:
                covered |= edit.dropped - {edit.node}
        first: dict[cst.CSTNode, Edit] = {}
        for edit in sorted(edits, key=lambda edit: self._chances[edit] >= _LIKELY_TO_STAY):
            first.setdefault(edit.node, edit)
        return [edit for edit in first.values() if edit.node not in covered or edit.kind == "count"]

    def _extend_group(self, edit: Edit, group: list[Edit], gone: set[cst.CSTNode]) -> list[Edit] | None:
        """Add an edit to a group, with edits that remove the uses of what it defines. None if that cannot work.

        `gone` are the nodes that the group removes so far.
        """
        if edit.node in gone:
            return None
        group, gone, pending = list(group), gone.copy(), [edit]
        while pending:
            added = pending.pop()
            if added in group:
                continue
            if any(added.node is each.node for each in group):
                return None
            group = [*(each for each in group if each.node not in added.dropped), added]
            gone |= added.dropped
            uses = (use for node in added.dropped for use in self._uses_by_binding.get(node, ()))
            undefined = [use.node for use in uses if use.node not in gone and gone.issuperset(use.bindings)]
            if not all(node in self._remover for node in undefined):
                return None
            pending += sorted({self._remover[node] for node in undefined}, key=lambda each: each.key)
            pending = [each for each in pending if not gone >= each.dropped]
        keys = {each.key for each in group}
        return None if any(keys >= failed for failed in self._failed) else group

    def _success_chance(self, group: list[Edit]) -> float:
        return math.prod(1 - self._chances[edit] for edit in group)

    def _expected_gain(self, group: list[Edit]) -> float:
        return _gain(group) * self._success_chance(group)

    def _risk_per_gain(self, group: list[Edit]) -> float:
        return -math.log(max(self._success_chance(group), 1e-300)) / _gain(group)


def _gain(group: list[Edit]) -> int:
    """Return how many names, numbers and strings the edits remove, with a fixed bonus for each lower count."""
    return sum(_GAIN_OF_A_LOWER_COUNT if edit.kind == "count" else edit.size for edit in group)


def _without_needed_definitions(edits: list[Edit], uses: Sequence[Use]) -> list[Edit]:
    """Leave out the edits that would remove the last definition of a name whose use no edit can remove."""
    while True:
        gone = {node for edit in edits for node in edit.dropped}
        wanted = {use.bindings[-1] for use in uses if use.node not in gone and gone.issuperset(use.bindings)}
        if not wanted:
            return edits
        edits = [edit for edit in edits if wanted.isdisjoint(edit.dropped)]
