"""Finds the files that a report gives beside its script or its command, and writes them from within one script."""

import ast
import re
from collections import defaultdict
from collections.abc import Mapping

from firstbad.model.python import parse_leniently
from firstbad.repro import syntax

# A relative path with no `..` in it, so that a file stays in the run's folder.
_FILE_NAME = re.compile(
    r"(?<![\w/\\.~-])((?:\w[\w-]{0,60}/){0,4}\.?\w[\w-]{0,60}\.(?:py|ini|cfg|toml|ya?ml|json|csv|txt|rst|html))(?![\w(])",
    re.ASCII,
)
_LONGEST_LABEL = 80


def file_name(text: str, intro: str) -> str:
    """Return the name by which a block's first comment or the line before it calls it, or ""."""
    first = text.lstrip().partition("\n")[0]
    labels = [
        first if first.startswith(("#", "$ cat ")) and len(first) < _LONGEST_LABEL else "",
        intro[-_LONGEST_LABEL:],
    ]
    return next((names[-1] for label in labels if (names := _FILE_NAME.findall(label))), "")


def unnamed_modules(trees: Mapping[str, ast.Module]) -> dict[str, str]:
    """Name each block that holds all that another block takes from some module. `trees` has the blocks by their text.

    The block must only define things. A library's source that is quoted would have imports or leave some name out.
    """
    found: dict[str, str] = {}
    taken_by = {text: _names_taken_from_modules(tree) for text, tree in trees.items()}
    for text, tree in trees.items():
        defined = {getattr(node, "name", "") for node in tree.body} - {""}
        if not defined or any(isinstance(node, ast.Expr) for node in tree.body) or syntax.names(tree).undefined:
            continue
        for taken in (taken_by[other] for other in trees if other != text):
            found |= {f"{module}.py": text for module, names in taken.items() if names <= defined}
    return found


def _names_taken_from_modules(tree: ast.Module) -> dict[str, set[str]]:
    """Return the names that the code takes from each top-level module that it imports."""
    modules, taken = syntax.imported_modules(tree), defaultdict[str, set[str]](set)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in modules:
            taken[node.value.id].add(node.attr)
        elif isinstance(node, ast.ImportFrom) and node.module in modules:
            taken[node.module] |= {alias.name for alias in node.names}
    return taken


def imported_by(source: str, files: Mapping[str, str]) -> dict[str, str]:
    """Return those of the files that `source` imports, directly or through each other."""
    found: dict[str, str] = {}
    waiting = [source]
    while waiting:
        modules = syntax.imported_modules(parse_leniently(waiting.pop()))
        for path, text in files.items():
            if _top_module(path) in modules and path not in found and text not in source:
                found[path] = text
                waiting.append(text)
    return found


def _top_module(path: str) -> str:
    return path.partition("/")[0].removesuffix(".py")


def code_that_writes(files: Mapping[str, str]) -> str:
    lines = ["import importlib", "import pathlib", ""]
    for path, text in files.items():
        if "/" in path:
            lines.append(f"pathlib.Path({path!r}).parent.mkdir(parents=True, exist_ok=True)")
        literal = "\n".join(f"    {line!r}" for line in f"{text.rstrip()}\n".splitlines(keepends=True))
        lines.append(f'pathlib.Path({path!r}).write_text(\n{literal},\n    encoding="utf-8",\n)')
    return "\n".join([*lines, "importlib.invalidate_caches()"])


def outside_imports(source: str, files: Mapping[str, str]) -> str:
    """Return the imports in a script and in its files, less those by which they import each other."""
    own = {"", *map(_top_module, files)}
    trees = map(parse_leniently, [source, *(text for path, text in files.items() if path.endswith(".py"))])
    imports = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    return "".join(
        f"{ast.unparse(node)}\n" for node in imports if not own & {*syntax.imported_modules(ast.Module([node], []))}
    )
