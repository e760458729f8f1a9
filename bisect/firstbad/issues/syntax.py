"""What can be learnt from a stranger's Python without running it."""

import ast
import builtins
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

LONGEST_SCRIPT = 200_000

_GIVEN = frozenset(dir(builtins)) - {"_"} | {
    *("__file__", "__builtins__", "__annotations__", "__class__", "__module__", "__qualname__"),
    *("exit", "quit", "help", "WindowsError"),
}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, *_COMPREHENSIONS)


def parse(source: str) -> ast.Module | SyntaxError:
    if len(source) > LONGEST_SCRIPT:
        return SyntaxError("too long to be a script")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("not readable as Python")


def parses(source: str) -> bool:
    return isinstance(parse(source), ast.Module)


def compile_error(source: str) -> str | None:
    """What the compiler refuses though the parser accepts it, such as `return` outside a function."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "<report>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error.msg
    except (ValueError, RecursionError, MemoryError):
        return "nested too deeply"
    return None


def dotted(node: ast.AST) -> str:
    """`a.b.c` for that expression or a call of it. Whatever is not a name is left empty."""
    parts = []
    node = node.func if isinstance(node, ast.Call) else node
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(parts)])


def imported_modules(tree: ast.Module) -> list[str]:
    """The top-level name of each import; an empty one for a relative import."""
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names.append("" if node.level else node.module or "")
    return list(dict.fromkeys(name.partition(".")[0] for name in names))


@dataclass(frozen=True)
class Names:
    bound: frozenset[str]
    undefined: frozenset[str]
    star: bool
    """Whether `import *` could supply the undefined names."""


@dataclass
class _Scope:
    parent: "_Scope | None" = None
    bound: set[str] = field(default_factory=set)

    def sees(self, name: str) -> bool:
        scope: _Scope | None = self
        while scope and name not in scope.bound:
            scope = scope.parent
        return scope is not None or name in _GIVEN


def names(tree: ast.Module) -> Names:
    """The names that a module binds, and those that it uses without binding them first."""
    module = _Scope()
    lazy_annotations = "__future__" in imported_modules(tree)
    undefined: set[str] = set()
    deferred: list[tuple[str, _Scope]] = []
    for statement in tree.body:
        nodes = list(_walk(statement, module, lazy_annotations))
        uses = [(node.id, scope) for node, scope in nodes if isinstance(node, ast.Name) and _is_use(node)]
        deferred += uses
        in_order = isinstance(statement, ast.Assign | ast.Expr)
        if in_order and not any(isinstance(node, ast.NamedExpr) for node, _ in nodes):
            undefined |= {name for name, scope in uses if scope is module and not module.sees(name)}
        for node, scope in nodes:
            (module if isinstance(node, ast.Global) else scope).bound.update(_bindings(node))
    undefined |= {name for name, scope in deferred if not scope.sees(name)}
    return Names(frozenset(module.bound - {"*"}), frozenset(undefined), "*" in module.bound)


def _is_use(node: ast.Name) -> bool:
    return not isinstance(node.ctx, ast.Store)


def _walk(root: ast.AST, module: _Scope, lazy_annotations: bool) -> Iterator[tuple[ast.AST, _Scope]]:
    # A stack, because a long chain of operators is deeper than the recursion limit.
    stack = [(root, module)]
    while stack:
        node, scope = stack.pop()
        yield node, scope
        inner = _Scope(scope) if isinstance(node, _SCOPES) else scope
        unevaluated = [getattr(node, key, None) for key in ("annotation", "returns") if lazy_annotations]
        stack += [(child, inner) for child in ast.iter_child_nodes(node) if child not in unevaluated]


def _bindings(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return [name]
        case ast.alias(name=name, asname=alias):
            return [alias or name.partition(".")[0]]
        case ast.Global(names=declared):
            return declared
        case ast.MatchMapping(rest=str(name)):
            return [name]
    # Definitions, exception handlers, match patterns and type parameters all call theirs `name`.
    own = getattr(node, "name", None)
    return [own] if isinstance(own, str) else []
