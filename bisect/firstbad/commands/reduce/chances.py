"""What one traced run says of each edit's chances."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import libcst as cst
import libcst.matchers as m

from firstbad.commands.reduce.draft import Draft, Statement, within
from firstbad.commands.reduce.edits import Edit

_WEIGHT_OF_A_PRIOR = 6  # in pieces
_SUSPICION = 4  # times as likely, for a piece that a removal's new error names
_SUREST = 0.97  # short of a run
_COMMONPLACE = {"true", "false", "none", "self", "the", "not", "has", "for", "init", "call", "module", "object"}


K = TypeVar("K", bound=Hashable)


class Sort(NamedTuple):
    """Pieces that are alike. What becomes of some changes what is expected of the rest."""

    name: str
    prior: float


class Beliefs(Generic[K]):
    """A removal fails if it takes any piece that is needed."""

    def __init__(self) -> None:
        self._failed: list[frozenset[K]] = []
        self._in_doubt: list[frozenset[K]] = []  # they broke the script, or blame is only inferred from them
        self._stale: list[frozenset[K]] = []  # of those, the ones since which the script has changed
        self._suspects: set[K] = set()
        self._gone: Counter[Sort] = Counter()

    def succeeded(self, sorts: Iterable[Sort]) -> None:
        self._gone.update(sorts)
        self._stale = list(self._in_doubt)

    def failed(self, pieces: Iterable[K], suspects: Iterable[K] = (), *, in_doubt: bool = False) -> None:
        self._failed.append(group := frozenset(pieces))
        self._in_doubt += [group] if in_doubt or len(group) > 1 else []
        self._suspects.update(suspects)

    def reconsider(self) -> bool:
        """Forget the failures that may no longer hold, if there are any. Their pieces stay under suspicion."""
        stale, self._stale = self._stale, []
        self._failed = [group for group in self._failed if group not in stale]
        self._in_doubt = [group for group in self._in_doubt if group not in stale]
        self._suspects.update(*stale)
        return bool(stale)

    def failures(self, present: Iterable[K]) -> list[frozenset[K]]:
        """Each holds a needed piece. Those that have gone since were not to blame."""
        pieces = frozenset(present)
        return sorted(filter(None, (group & pieces for group in self._failed)), key=len)

    def chances(self, sorts: Mapping[K, Sort]) -> dict[K, float]:
        """Of the pieces that are present, and not yet known to be needed."""
        failures = self.failures(sorts)
        needed = {piece for group in failures if len(group) == 1 for piece in group}
        stayed = Counter(sorts[piece] for piece in needed)
        chances = {}
        for piece, sort in sorts.items():
            if piece not in needed:
                seen = _WEIGHT_OF_A_PRIOR + stayed[sort] + self._gone[sort]
                chance = (sort.prior * _WEIGHT_OF_A_PRIOR + stayed[sort]) / seen
                chances[piece] = min(chance * (_SUSPICION if piece in self._suspects else 1), _SUREST)
        for group in failures:
            if group.isdisjoint(needed):
                of_failing = 1 - math.prod(1 - chances[piece] for piece in sorted(group, key=str))
                chances |= {piece: min(chances[piece] / of_failing, _SUREST) for piece in group}
        return chances


_NEVER_RAN = Sort("never ran", 0.005)
_DEFINITION = Sort("definition", 0.02)  # it stays anyhow for as long as its name is used
_TALK = Sort("talk", 0.02)
_ASSIGNMENT = Sort("assignment", 0.05)
_ACTION = Sort("action", 0.2)
_LAST = Sort("last to run", 0.8)
_SETTING = Sort("setting", 0.12)
_NAMED = Sort("named by the failure", 0.45)
_OPERAND = Sort("operand", 0.5)
_FRAME = Sort("frame", 0.2)
_COUNT = Sort("count", 0.15)

_SAYS = m.Call(m.Name("print") | m.Name("pprint") | m.Attribute(m.Name(m.MatchRegex(r"(?i)_?(log|logger|logging)"))))
_TALKS = m.SimpleStatementLine([m.Expr(_SAYS | m.SimpleString() | m.ConcatenatedString()) | m.Assert()])
_IMPORTS = m.SimpleStatementLine([m.Import() | m.ImportFrom()])
_NAMES = m.Name() | m.Tuple([m.ZeroOrMore(m.Element(m.Name()))])
_ASSIGNS = m.SimpleStatementLine([m.Assign([m.AssignTarget(_NAMES)]) | m.AnnAssign(m.Name())])


@dataclass(frozen=True)
class Trace:
    """Statements are named by their first lines."""

    ran: frozenset[int] | None = None  # None where that is not known
    in_traceback: frozenset[int] = frozenset()
    words: frozenset[str] = frozenset()  # of the failure

    def sort_of(self, edit: Edit, draft: Draft) -> Sort:
        if self._never_ran(edit.node, draft):
            return _NEVER_RAN
        if edit.kind == "count":
            return _COUNT
        if edit.kind == "statement":
            return self._of_statement(edit.node, draft)
        if edit.kind in ("unwrap", "turn", "inline", "peel"):
            is_wrong_branch = isinstance(edit.kept, cst.IndentedBlock) and self._never_ran(edit.kept.body[0], draft)
            return _LAST if is_wrong_branch else _FRAME
        if isinstance(edit.node, cst.Param):
            return _DEFINITION if edit.node.default else _OPERAND
        if isinstance(edit.node, cst.ImportAlias):
            return _DEFINITION
        if words_of(edit) & self.words:
            return _NAMED
        if isinstance(edit.node, cst.Arg) and (not edit.node.keyword or isinstance(edit.node.value, cst.Name)):
            return _SETTING if m.matches(edit.node.value, m.Name("True") | m.Name("False")) else _OPERAND
        return _OPERAND if isinstance(edit.node, cst.Decorator) else _SETTING

    def _never_ran(self, node: cst.CSTNode, draft: Draft) -> bool:
        if isinstance(node, cst.FunctionDef):
            statements = [each for each in within(node.body) if isinstance(each, Statement) and each in draft.origins]
            return bool(statements) and all(self._never_ran(each, draft) for each in statements)
        return self.ran is not None and node in draft.origins and draft.origins[node].line not in self.ran

    def _of_statement(self, node: cst.CSTNode, draft: Draft) -> Sort:
        if not self.in_traceback and self.ran and node is self._last_to_run(draft):
            return _LAST
        if isinstance(node, cst.FunctionDef | cst.ClassDef):
            is_method = node not in draft.module.body and isinstance(node, cst.FunctionDef)
            return _OPERAND if is_method else _ACTION if node.decorators else _DEFINITION
        if m.matches(node, _IMPORTS):
            return _DEFINITION
        if m.matches(node, _TALKS):
            return _TALK
        return _ASSIGNMENT if m.matches(node, _ASSIGNS) else _ACTION

    def _last_to_run(self, draft: Draft) -> cst.CSTNode | None:
        return next((each for each in reversed(draft.module.body) if not self._never_ran(each, draft)), None)


def words_in(texts: Iterable[str]) -> frozenset[str]:
    words = (word.strip("_").lower() for text in texts for word in re.findall(r"[A-Za-z_]\w{2,}", text))
    return frozenset(words) - _COMMONPLACE


def words_of(edit: Edit) -> frozenset[str]:
    return words_in(node.value for node in edit.dropped if isinstance(node, cst.Name | cst.SimpleString))
