"""Proposes one smaller draft after another, and learns from what becomes of each."""

from collections.abc import Set
from dataclasses import dataclass
from typing import NamedTuple

import libcst as cst

from firstbad.commands.reduce.apply_edits import edited
from firstbad.commands.reduce.chances import Beliefs, Trace, words_in, words_of
from firstbad.commands.reduce.draft import Draft, Statement
from firstbad.commands.reduce.edits import Edit, Key, edits_of, settings_among
from firstbad.commands.reduce.grouping import Grouper, uses_in
from firstbad.repro import syntax


class Proposal(NamedTuple):
    draft: Draft
    edits: list[Edit]


@dataclass(frozen=True)
class Bounds:
    """What is not to be edited. Statements are named by their first lines."""

    frozen: Set[int] = frozenset()
    keeps_loops: bool = False  # a flaky bug needs its many chances

    def allow(self, edit: Edit, draft: Draft, trace: Trace) -> bool:
        if self.keeps_loops and (edit.kind == "count" or (edit.kind == "unwrap" and isinstance(edit.node, cst.For))):
            return False
        if edit.site:
            return edit.site in draft.origins and draft.origins[edit.site].line not in self.frozen
        lines = {
            draft.origins[node].line for node in edit.dropped if isinstance(node, Statement) and node in draft.origins
        }
        if edit.kind == "statement" and not lines.isdisjoint(trace.in_traceback):
            return False
        return self.frozen.isdisjoint({*lines, draft.origins[edit.node].line})


class Pruner:
    def __init__(self, draft: Draft, trace: Trace, bounds: Bounds) -> None:
        self._trace = trace
        self._bounds = bounds
        self._beliefs: Beliefs[Key] = Beliefs()
        self._faults = _faults(draft.text)
        self._go_on_from(draft)

    def propose(self) -> Proposal | None:
        """None once every edit that is left is known to lose the bug."""
        while True:
            chances = self._beliefs.chances(self._sorts)
            open_edits = {edit: chances[edit.key] for edit in self._edits if edit.key in chances}
            if not (group := Grouper(open_edits, self._uses, self._beliefs.failures(self._sorts)).best()):
                return None
            if proposal := self._proposal(group):
                return proposal
            self._beliefs.failed((edit.key for edit in group), in_doubt=True)

    def reconsider(self) -> bool:
        """Whether some edits get another chance, as what needed them may have gone since."""
        return self._beliefs.reconsider()

    def without_each_setting(self) -> dict[str, Proposal]:
        proposals = ((text, self._proposal([edit])) for edit, text in settings_among(self._edits, self.draft).items())
        return {text: proposal for text, proposal in proposals if proposal}

    def accept(self, proposal: Proposal) -> None:
        self._beliefs.succeeded(self._sorts[edit.key] for edit in proposal.edits)
        self._go_on_from(proposal.draft)

    def reject(self, proposal: Proposal, new_error: str = "") -> None:
        said = words_in([new_error])
        suspects = (edit.key for edit in proposal.edits if words_of(edit) & said)
        self._beliefs.failed((edit.key for edit in proposal.edits), suspects, in_doubt=bool(new_error))

    def _go_on_from(self, draft: Draft) -> None:
        self.draft = draft
        self._edits = [edit for edit in edits_of(draft) if self._bounds.allow(edit, draft, self._trace)]
        self._sorts = {edit.key: self._trace.sort_of(edit, draft) for edit in self._edits}
        self._uses = uses_in(draft)

    def _proposal(self, edits: list[Edit]) -> Proposal | None:
        """None for one that needs no run to be refused."""
        draft = edited(self.draft, edits)
        is_sound = draft and draft.module.body and draft.text != self.draft.text and _faults(draft.text) <= self._faults
        return Proposal(draft, edits) if draft and is_sound else None


def _faults(code: str) -> frozenset[str]:
    """Its undefined names, or that it does not compile."""
    tree = syntax.parse(code)
    if isinstance(tree, SyntaxError) or syntax.compile_error(code):
        return frozenset(["<syntax>"])
    names = syntax.names(tree)
    return frozenset() if names.star else names.undefined
