"""Decides which of the files around a script go with it."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad.model.options import Settings
from firstbad.model.profile import Profiles
from firstbad.model.script import Place
from firstbad.model.sentences import first_few
from firstbad.repro.beside import Belongings, strings_in
from firstbad.repro.imports import modules_imported, name_of
from firstbad.repro.projects import PROJECT_FILES

_SHOWN = 10


@dataclass(frozen=True)
class Gathered:
    files: dict[str, bytes] = field(default_factory=dict)
    trees: list[ast.Module] = field(default_factory=list)  # the code whose imports have to be installed
    local: set[str] = field(default_factory=set)  # the top-level modules among the files
    notes: list[str] = field(default_factory=list)
    imported: frozenset[Path] = frozenset()
    # The rest is for a test in a project.
    place: Place | None = None
    declared: list[str] = field(default_factory=list)  # the requirements that the project states
    is_all_declared: bool = False  # so that nothing need be guessed
    requires_python: str = ""


def installed_modules(trees: Iterable[ast.Module], folder: Path, wanted: Iterable[str], profiles: Profiles) -> set[str]:
    """The imports that come from the index, even where a checkout of them lies beside the script."""
    tops = {module.partition(".")[0] for tree in trees for module in modules_imported(tree)}
    names = set(map(name_of, wanted))
    if not names and any((folder / name).exists() for name in PROJECT_FILES):
        return {top for top in tops if (folder / top).is_dir()}  # with nothing named, the project is what is meant
    providers = {top: Requirement(known).name if (known := profiles.provider(top)) else top for top in tops}
    return {top for top in tops if canonicalize_name(providers[top]) in names}


def for_script(tree: ast.Module, path: Path, settings: Settings, installed: set[str]) -> Gathered:
    folder, belongings = path.parent, Belongings(path.parent, installed)
    belongings.add_patterns(settings.files, folder)
    belongings.add_imports(tree, folder, [folder], path)
    helpers = [module for name, module in belongings.modules.items() if "/" not in name]
    names = [text for module in (tree, *helpers) for text in strings_in(module)]
    words = (word.rpartition("=")[2] for word in (*settings.args, *settings.env.values()))
    belongings.add_named([*names, *words], [folder], path)
    local = {name.split("/")[0].removesuffix(".py") for name in belongings.files if name.endswith(".py")}
    packaged = [on_import(module) for name, module in belongings.modules.items() if "/" in name]
    imported = frozenset(folder.resolve() / name for name in belongings.modules)
    return Gathered(belongings.files, [*helpers, *packaged], local, list(notes_on(belongings)), imported)


def on_import(module: ast.Module) -> ast.Module:
    """Less its functions. What a package imports only in there is seldom needed, and often heavy."""
    definitions = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    return ast.Module([node for node in module.body if not isinstance(node, definitions)], [])


def notes_on(belongings: Belongings) -> Iterator[str]:
    if named := belongings.named:
        yield f"Brought along, since the script names them: {first_few(named, _SHOWN)}."
    if belongings.too_large:
        yield f"Left behind, as a script's files may come to 100 MB or 10,000: {', '.join(belongings.too_large)}."
