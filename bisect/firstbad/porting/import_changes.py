"""Rewrites a script's imports, and the names that go through them, for names that have moved."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import libcst as cst

from firstbad.model.records import Rewrite
from firstbad.porting.moves import Move, common_prefix_length
from firstbad.porting.uses import Binding, Use, Uses


class ImportRewriter(cst.CSTTransformer):
    """Applies `moves`, which maps each name that the build lacks to its replacement, or to None.

    `count_modules` says how many of a dotted name's leading parts are modules.
    """

    def __init__(self, uses: Uses, moves: Mapping[str, Move | None], count_modules: Callable[[str], int]) -> None:
        super().__init__()
        self.rewrites: list[Rewrite] = []
        self._uses = uses
        self._moves = moves
        self._count_modules = count_modules
        self._statements: dict[cst.CSTNode, list[str]] = defaultdict(list)  # to add after each import
        self._dropped: set[Binding] = set()
        self._replaced: dict[cst.CSTNode, str] = {}
        self._locals: dict[tuple[Binding, str], str] = {}
        for binding in uses.bindings:
            if not binding.is_optional:
                self._plan(binding, [use for use in uses.uses if use.binding is binding])

    def _plan(self, binding: Binding, uses: list[Use]) -> None:
        """Decide how one imported name, and each of its `uses`, must change."""
        move, origin = self._moves.get(binding.imported), binding.origin
        is_aliased = binding.origin == binding.imported
        if move:
            self._dropped.add(binding)
            self._statements[binding.statement] += self._import_statements(
                move.new, binding.local if is_aliased else None
            )
            self._record(binding.imported, move)
            origin = move.new if is_aliased else move.new.partition(".")[0]
        for use in uses:
            if (moved := self._moves.get(use.name)) and moved.new != origin + use.name.removeprefix(binding.origin):
                self._replaced[use.node] = self._new_expression(use, moved, origin)
            elif move and not is_aliased and origin != binding.origin:
                self._replaced[use.node] = origin + use.name.removeprefix(binding.origin)
        if not move and binding.imported in self._moves and self._can_drop(binding, uses):
            self._dropped.add(binding)
            if not is_aliased:
                self._statements[binding.statement].append(f"import {binding.local}")
            if not uses and is_aliased:
                self.rewrites.append(
                    Rewrite(old=binding.imported, why="this build lacks it, and the script never uses it")
                )

    def _can_drop(self, binding: Binding, uses: list[Use]) -> bool:
        """Whether a missing import can be dropped. It cannot if the script only imports, as that is the test."""
        if binding.origin != binding.imported:
            within = [use for use in self._uses.uses if use.name.startswith(f"{binding.imported}.")]
            return bool(within) and all(self._moves.get(use.name) for use in within)
        package = binding.imported.partition(".")[0]
        uses_package = any(use.name.partition(".")[0] == package for use in self._uses.uses)
        return binding.local != "*" and uses_package and all(use.node in self._replaced for use in uses)

    def _new_expression(self, use: Use, move: Move, origin: str) -> str:
        """Return the expression for a name's replacement, adding an import if the existing one does not reach it."""
        old, new = use.name.split("."), move.new.split(".")
        modules = self._count_modules(move.new)
        kept = common_prefix_length(old[:0:-1], new[:modules:-1])
        old_start, new_start = ".".join(old[: len(old) - kept]), ".".join(new[: len(new) - kept])
        self._record(old_start, Move(new_start, move.why))
        is_bound = use.binding in self._dropped or use.binding.imported not in self._moves
        if (
            is_bound
            and move.new.startswith(f"{origin}.")
            and origin.count(".") + 1 >= modules
            and "()" not in new_start
        ):
            return use.binding.local + move.new.removeprefix(origin)
        if (use.binding, new_start) not in self._locals:
            local = (old_start if "()" in new_start else new_start).rpartition(".")[2]
            while local in self._uses.words or local in self._locals.values():
                local += "_"
            self._locals[use.binding, new_start] = local
            self._statements[use.binding.statement] += self._import_statements(new_start, local)
        return ".".join([self._locals[use.binding, new_start], *new[len(new) - kept :]])

    def _import_statements(self, name: str, local: str | None) -> list[str]:
        """Return statements that import `name` as `local`, or under its own name if `local` is None."""
        if local is None:
            return [f"import {name}"]
        if local == "*":
            return [f"from {name} import *"]
        parts, modules = name.split("."), self._count_modules(name)
        if len(parts) > modules + 1 or "()" in name:
            first = parts[modules].removesuffix("()")
            return [f"from {'.'.join(parts[:modules])} import {first}", f"{local} = {'.'.join(parts[modules:])}"]
        module, _, last = name.rpartition(".")
        statement = f"from {module} import {last}" if module else f"import {last}"
        return [statement if last == local else f"{statement} as {local}"]

    def _record(self, old: str, move: Move) -> None:
        self.rewrites.append(Rewrite(old=old, new=move.new, why=move.why))

    def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode):  # type: ignore[no-untyped-def]
        if original_node in self._replaced:
            assert isinstance(original_node, cst.BaseExpression)
            expression = cst.parse_expression(self._replaced[original_node])
            return expression.with_changes(lpar=original_node.lpar, rpar=original_node.rpar)
        if isinstance(original_node, cst.Import | cst.ImportFrom):
            return self._rewrite_import(original_node)
        if isinstance(updated_node, cst.SimpleStatementLine) and self._is_changed(original_node):
            return _one_statement_per_line(updated_node)
        return updated_node

    def _is_changed(self, line: cst.CSTNode) -> bool:
        return any(self._statements.get(each) for each in line.children)

    def _rewrite_import(
        self, node: cst.Import | cst.ImportFrom
    ) -> cst.FlattenSentinel[cst.BaseSmallStatement] | cst.CSTNode:
        """Return an import statement without its dropped names, followed by the statements that replace them."""
        bindings = [each for each in self._uses.bindings if each.statement is node]
        kept = [each.alias for each in bindings if each not in self._dropped]
        added = [_parse_statement(text) for text in dict.fromkeys(self._statements.get(node, ()))]
        if len(kept) == len(bindings):
            return cst.FlattenSentinel([node, *added])
        if not kept:
            return cst.FlattenSentinel(added or [cst.Pass()])
        names = [cst.ImportAlias(alias.name, alias.asname) for alias in kept if alias]
        rest = cst.Import(names) if isinstance(node, cst.Import) else cst.ImportFrom(node.module, names)
        return cst.FlattenSentinel([rest, *added])


def _parse_statement(text: str) -> cst.BaseSmallStatement:
    return cst.ensure_type(cst.parse_statement(text), cst.SimpleStatementLine).body[0]


def _one_statement_per_line(line: cst.SimpleStatementLine) -> cst.FlattenSentinel[cst.SimpleStatementLine]:
    first, *others = (each.with_changes(semicolon=cst.MaybeSentinel.DEFAULT) for each in line.body)
    return cst.FlattenSentinel([line.with_changes(body=[first]), *(cst.SimpleStatementLine([each]) for each in others)])
