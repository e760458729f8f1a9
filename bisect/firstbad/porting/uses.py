"""Finds the dotted names that a script imports and uses."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

import libcst as cst
from libcst.helpers import get_full_name_for_node
from libcst.metadata import ExpressionContext, ExpressionContextProvider, ImportAssignment, ScopeProvider

Import = cst.Import | cst.ImportFrom


@dataclass(frozen=True)
class Binding:
    """One name of an import statement."""

    statement: Import
    alias: cst.ImportAlias | None  # None for a star
    imported: str  # "a.b", for `import a.b`
    local: str  # the name that it binds: "a"
    origin: str  # the dotted name that `local` stands for: "a"
    is_optional: bool  # the script catches its failure


@dataclass(frozen=True)
class Use:
    """A whole chain of attributes that begins with an imported name."""

    node: cst.Name | cst.Attribute
    binding: Binding
    name: str


class Uses(cst.CSTVisitor):
    """The imports of a script and their uses. Their nodes belong to the tree `module`."""

    METADATA_DEPENDENCIES = (ScopeProvider, ExpressionContextProvider)

    def __init__(self, text: str) -> None:
        super().__init__()
        self.bindings: list[Binding] = []
        self.uses: list[Use] = []
        self.words: set[str] = set()  # every identifier
        self._chains: list[tuple[cst.Name | cst.Attribute, list[str], set[cst.CSTNode]]] = []
        self._in_try_import: set[cst.CSTNode] = set()
        self._inner: set[cst.CSTNode] = set()
        wrapper = cst.MetadataWrapper(cst.parse_module(text))
        self.module = wrapper.module
        wrapper.visit(self)
        for node, parts, statements in self._chains:  # a function may use what is imported below it
            bound = [each for each in self.bindings if each.local == parts[0] and each.statement in statements]
            if bound:
                self.uses.append(Use(node, bound[0], ".".join([bound[0].origin, *parts[1:]])))

    def full_name(self, node: cst.BaseExpression) -> str:
        """Return the full dotted name of an expression. An attribute of anything not imported gives ".name"."""
        imported = next((use.name for use in self.uses if use.node is node), None)
        if isinstance(node, cst.Attribute):
            return imported or f".{node.attr.value}"
        return imported or get_full_name_for_node(node) or ""

    def visit_Try(self, node: cst.Try) -> None:
        caught = [get_full_name_for_node(each.type) if each.type else None for each in node.handlers]
        if {None, "ImportError", "ModuleNotFoundError"} & set(caught):
            blocks = [node.body, *(each.body for each in node.handlers)]
            lines = [line for block in blocks for line in block.body if isinstance(line, cst.SimpleStatementLine)]
            self._in_try_import |= {statement for line in lines for statement in line.body}

    def visit_Import(self, node: cst.Import) -> bool:
        return self._record_import(node)

    def visit_ImportFrom(self, node: cst.ImportFrom) -> bool:
        return not node.relative and self._record_import(node)

    def visit_Attribute(self, node: cst.Attribute) -> None:
        self._record_chain(node)
        self._inner |= {node.value, node.attr}

    def visit_Name(self, node: cst.Name) -> None:
        self.words.add(node.value)
        self._record_chain(node)

    def _record_import(self, node: Import) -> bool:
        for alias, imported, local, origin in _imported_names(node):
            self.bindings.append(Binding(node, alias, imported, local, origin, node in self._in_try_import))
            self.words.add(local)
        return False

    def _record_chain(self, node: cst.Name | cst.Attribute) -> None:
        """Record a chain of attributes that is read, with the imports that may bind its first name."""
        context = self.get_metadata(ExpressionContextProvider, node, None)
        if context is ExpressionContext.STORE and isinstance(node, cst.Attribute):
            node = node.value  # type: ignore[assignment]  # what it assigns to need not exist
        elif context is not ExpressionContext.LOAD or node in self._inner:
            return
        parts = _dotted_parts(node)
        if parts and (scope := self.get_metadata(ScopeProvider, node, None)):
            # libcst knows `import a.b` under each of a and a.b.
            assignments = (each for each in scope[parts[0]] if isinstance(each, ImportAssignment))
            self._chains.append((node, parts, {each.node for each in assignments}))


def _dotted_parts(node: cst.BaseExpression) -> list[str]:
    if isinstance(node, cst.Attribute) and (start := _dotted_parts(node.value)):
        return [*start, node.attr.value]
    return [node.value] if isinstance(node, cst.Name) else []


def _imported_names(node: Import) -> Iterator[tuple[cst.ImportAlias | None, str, str, str]]:
    """Yield the `alias`, `imported`, `local` and `origin` of each Binding in an import statement."""
    module = get_full_name_for_node(node.module) if isinstance(node, cst.ImportFrom) and node.module else None
    if isinstance(node.names, cst.ImportStar):
        yield None, module or "", "*", module or ""
        return
    for alias in node.names:
        imported = ".".join(filter(None, [module, alias.evaluated_name]))
        if module or alias.evaluated_alias:
            yield alias, imported, alias.evaluated_alias or alias.evaluated_name, imported
        else:
            top = imported.partition(".")[0]
            yield alias, imported, top, top


def normalised_code(node: cst.CSTNode) -> str:
    """Return an expression's code on one line, with uniform quotes, for comparing."""
    code = cst.Module([]).code_for_node(node)
    return ast.unparse(ast.parse(f"({code})"))
