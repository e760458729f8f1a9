"""Estimates how likely each edit is to lose the bug, from a trace of the original script and from earlier edits."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import libcst as cst
import libcst.matchers as m

from firstbad.commands.reduce.edits import Edit
from firstbad.commands.reduce.script_tree import ScriptTree, Statement, walk

_WEIGHT_OF_A_PRIOR = 6  # it counts as much as this many tried edits
_TIMES_IF_SUSPECT = 4  # times as likely, for an edit whose words appear in a new error
_HIGHEST_CHANCE = 0.97  # only a run makes it certain
_COMMON_WORDS = {"true", "false", "none", "self", "the", "not", "has", "for", "init", "call", "module", "object"}


K = TypeVar("K", bound=Hashable)


class Category(NamedTuple):
    """A class of similar edits, with the initial chance that one loses the bug. Each result updates the whole class."""

    name: str
    prior: float


class RemovalHistory(Generic[K]):
    """Remembers which groups of edits lost the bug. A group does so if any one edit removes something needed."""

    def __init__(self) -> None:
        self._failed: list[frozenset[K]] = []
        self._may_change: list[frozenset[K]] = []  # they broke the script, or were several edits at once
        self._stale: list[frozenset[K]] = []  # those of them that failed before the script last changed
        self._suspects: set[K] = set()
        self._removed: Counter[Category] = Counter()

    def record_success(self, categories: Iterable[Category]) -> None:
        self._removed.update(categories)
        self._stale = list(self._may_change)

    def record_failure(self, edits: Iterable[K], suspects: Iterable[K] = (), *, may_change: bool = False) -> None:
        """Record that these edits together lost the bug. With `may_change`, they could work after other cuts."""
        self._failed.append(group := frozenset(edits))
        self._may_change += [group] if may_change or len(group) > 1 else []
        self._suspects.update(suspects)

    def retry_old_failures(self) -> bool:
        """Forget the failures that later cuts may have cured, but keep their edits suspect. Return whether any were."""
        stale, self._stale = self._stale, []
        self._failed = [group for group in self._failed if group not in stale]
        self._may_change = [group for group in self._may_change if group not in stale]
        self._suspects.update(*stale)
        return bool(stale)

    def failures(self, present: Iterable[K]) -> list[frozenset[K]]:
        """Return the groups that lost the bug, smallest first, keeping only the edits that are still `present`."""
        edits = frozenset(present)
        return sorted(filter(None, (group & edits for group in self._failed)), key=len)

    def chances(self, categories: Mapping[K, Category]) -> dict[K, float]:
        """Return the chance that each edit loses the bug, leaving out the edits that are known to lose it."""
        failures = self.failures(categories)
        needed = {edit for group in failures if len(group) == 1 for edit in group}
        kept = Counter(categories[edit] for edit in needed)
        chances = {}
        for edit, category in categories.items():
            if edit not in needed:
                seen = _WEIGHT_OF_A_PRIOR + kept[category] + self._removed[category]
                chance = (category.prior * _WEIGHT_OF_A_PRIOR + kept[category]) / seen
                chances[edit] = min(chance * (_TIMES_IF_SUSPECT if edit in self._suspects else 1), _HIGHEST_CHANCE)
        for group in failures:
            if group.isdisjoint(needed):
                failure_chance = 1 - math.prod(1 - chances[edit] for edit in sorted(group, key=str))
                chances |= {edit: min(chances[edit] / failure_chance, _HIGHEST_CHANCE) for edit in group}
        return chances


_NEVER_RAN = Category("never ran", 0.005)
_DEFINITION = Category("definition", 0.02)  # low, since it is kept anyway while its name is used
_PRINT_OR_ASSERT = Category("print or assert", 0.02)
_ASSIGNMENT = Category("assignment", 0.05)
_ACTION = Category("action", 0.2)
_LAST_TO_RUN = Category("last to run", 0.8)
_SETTING = Category("setting", 0.12)
_NAMED_IN_FAILURE = Category("named by the failure", 0.45)
_OPERAND = Category("operand", 0.5)
_WRAPPER = Category("wrapper", 0.2)
_COUNT = Category("count", 0.15)

_PRINT_CALL = m.Call(
    m.Name("print") | m.Name("pprint") | m.Attribute(m.Name(m.MatchRegex(r"(?i)_?(log|logger|logging)")))
)
_PRINTS_OR_ASSERTS = m.SimpleStatementLine(
    [m.Expr(_PRINT_CALL | m.SimpleString() | m.ConcatenatedString()) | m.Assert()]
)
_IMPORTS = m.SimpleStatementLine([m.Import() | m.ImportFrom()])
_NAMES = m.Name() | m.Tuple([m.ZeroOrMore(m.Element(m.Name()))])
_ASSIGNS = m.SimpleStatementLine([m.Assign([m.AssignTarget(_NAMES)]) | m.AnnAssign(m.Name())])


@dataclass(frozen=True)
class ExecutedLines:
    """What one run of the original script executed, and where it failed. Statements are given by their first lines."""

    ran: frozenset[int] | None = None  # None if that is not known
    in_traceback: frozenset[int] = frozenset()
    words: frozenset[str] = frozenset()  # from the failure's message and function names

    def categorize(self, edit: Edit, tree: ScriptTree) -> Category:
        """Return the category of an edit, which gives its initial chance of losing the bug."""
        if self._never_ran(edit.node, tree):
            return _NEVER_RAN
        if edit.kind == "count":
            return _COUNT
        if edit.kind == "statement":
            return self._categorize_statement(edit.node, tree)
        if edit.kind in ("unwrap", "turn", "inline", "peel"):
            is_wrong_branch = isinstance(edit.kept, cst.IndentedBlock) and self._never_ran(edit.kept.body[0], tree)
            return _LAST_TO_RUN if is_wrong_branch else _WRAPPER
        if isinstance(edit.node, cst.Param):
            return _DEFINITION if edit.node.default else _OPERAND
        if isinstance(edit.node, cst.ImportAlias):
            return _DEFINITION
        if words_removed_by(edit) & self.words:
            return _NAMED_IN_FAILURE
        if isinstance(edit.node, cst.Arg) and (not edit.node.keyword or isinstance(edit.node.value, cst.Name)):
            return _SETTING if m.matches(edit.node.value, m.Name("True") | m.Name("False")) else _OPERAND
        return _OPERAND if isinstance(edit.node, cst.Decorator) else _SETTING

    def _never_ran(self, node: cst.CSTNode, tree: ScriptTree) -> bool:
        if isinstance(node, cst.FunctionDef):
            statements = [each for each in walk(node.body) if isinstance(each, Statement) and each in tree.origins]
            return bool(statements) and all(self._never_ran(each, tree) for each in statements)
        return self.ran is not None and node in tree.origins and tree.origins[node].line not in self.ran

    def _categorize_statement(self, node: cst.CSTNode, tree: ScriptTree) -> Category:
        if not self.in_traceback and self.ran and node is self._last_to_run(tree):
            return _LAST_TO_RUN
        if isinstance(node, cst.FunctionDef | cst.ClassDef):
            is_method = node not in tree.module.body and isinstance(node, cst.FunctionDef)
            return _OPERAND if is_method else _ACTION if node.decorators else _DEFINITION
        if m.matches(node, _IMPORTS):
            return _DEFINITION
        if m.matches(node, _PRINTS_OR_ASSERTS):
            return _PRINT_OR_ASSERT
        return _ASSIGNMENT if m.matches(node, _ASSIGNS) else _ACTION

    def _last_to_run(self, tree: ScriptTree) -> cst.CSTNode | None:
        """Return the last top-level statement that the original script reached."""
        return next((each for each in reversed(tree.module.body) if not self._never_ran(each, tree)), None)


def words_in(texts: Iterable[str]) -> frozenset[str]:
    """Return the identifiers in some texts, in lower case, without the very short and very common ones."""
    words = (word.strip("_").lower() for text in texts for word in re.findall(r"[A-Za-z_]\w{2,}", text))
    return frozenset(words) - _COMMON_WORDS


def words_removed_by(edit: Edit) -> frozenset[str]:
    return words_in(node.value for node in edit.dropped if isinstance(node, cst.Name | cst.SimpleString))
