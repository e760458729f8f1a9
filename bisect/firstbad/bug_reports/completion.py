"""Adds the imports and definitions that a report's code uses but leaves out."""

import ast
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from firstbad.model.profile import Profiles, UsualImports
from firstbad.model.python import STDLIB_MODULES
from firstbad.model.records import Rewrite
from firstbad.repro import syntax
from firstbad.repro.exports import Exports

# Modules of the standard library whose names are also common names of variables.
_COMMON_WORDS = frozenset({"array", "code", "cmd", "email", "queue", "select", "signal", "site", "test", "token"})


class _Use(NamedTuple):
    attributes: set[str]  # those that the code looks up on the name
    is_called: bool
    beside: set[str]  # the other names in the code


class Completer:
    """Finds code for undefined names. `exports` may download the package, so it is called only when needed."""

    def __init__(self, package: str | None, profiles: Profiles, exports: Callable[[], Exports]) -> None:
        self._package = package
        self._profiles = profiles
        self._read_exports = exports
        self.prelude = profiles.get(package).prelude if package else UsualImports()

    def define_missing_names(self, tree: ast.Module) -> list[Rewrite]:
        """Return an import or a definition for each undefined name whose meaning is known."""
        names = syntax.names(tree)
        found = (self._define(name, _find_use(name, tree), names.star) for name in sorted(names.undefined))
        return [each for each in found if each]

    def can_define_all(self, names: Iterable[str], trees: Iterable[ast.Module]) -> bool:
        joined = ast.Module([statement for tree in trees for statement in tree.body], [])
        return all(self._define(name, _find_use(name, joined), has_star_import=False) for name in names)

    def setup_for(self, source: str) -> Rewrite | None:
        """Return the set-up code from the package's profile, unless `source` already does that set-up."""
        setup, unless = self.prelude.setup.strip(), self.prelude.unless
        if not setup or (unless and re.search(unless, source)):
            return None
        return Rewrite(new=setup, why=f"the set-up that {self._package} needs")

    def _define(self, name: str, use: _Use, has_star_import: bool) -> Rewrite | None:
        if code := _definition_in(self.prelude, name):
            return Rewrite(new=code, why=f"`{name}` as users of {self._package} usually define it")
        usual = _definition_in(self._profiles.get("python").prelude, name)
        if usual and usual.startswith("import "):
            return Rewrite(new=usual, why=f"the usual meaning of `{name}`")
        if use.attributes and self.is_module(name):
            return Rewrite(new=f"import {name}", why=f"`{name}` is a module")
        if not has_star_import and (code := self._import_from_package(name, use)):
            return Rewrite(new=code, why=f"`{name}` is a public name of {self._package}")
        if code := next(filter(None, (_definition_in(self.prelude, name, each) for each in use.attributes)), None):
            return Rewrite(new=code, why=f"a stand-in for the reporter's `{name}`")
        return Rewrite(new=usual, why=f"the usual meaning of `{name}`") if usual and not has_star_import else None

    def is_module(self, name: str) -> bool:
        """Whether `name` is the package, or a module of the standard library or of a profile."""
        is_standard = name in STDLIB_MODULES and name not in _COMMON_WORDS
        return (
            is_standard
            or name == (self._package or "").replace("-", "_")
            or bool(self._profiles.requirement_for_module(name))
        )

    def _import_from_package(self, name: str, use: _Use) -> str | None:
        """Return an import of `name` from a module that the code uses, or else the shallowest that has it."""
        exports = self._exports
        if name in exports and use.attributes:
            return f"import {name}"
        modules_with_attribute = (module for module in exports if use.attributes.intersection(exports[module]))
        origins = [module.rpartition(".")[0] for module in modules_with_attribute if module.endswith(f".{name}")]
        if not origins:
            # Submodules of any package have words such as `data` and `model`, so those count only at the top.
            is_distinctive = use.is_called or (len(name) > 2 and name[0].isupper())
            modules_with_name = (module for module in exports if name in exports[module])
            at_the_top = [module for module in exports if "." not in module and f"{module}.{name}" not in exports]
            origins = [module for module in modules_with_name if is_distinctive or module in at_the_top]
        in_use = [module for module in origins if "." in module and module.rpartition(".")[2] in use.beside]
        origin = min(in_use or origins, key=lambda module: (module.count("."), len(module)), default=None)
        return f"from {origin} import {name}" if origin else None

    @cached_property
    def _exports(self) -> Exports:
        return self._read_exports() if self._package else {}


def _definition_in(prelude: UsualImports, name: str, attribute: str = "") -> str | None:
    used = f"{name}.{attribute}" if attribute else name
    found = (code for pattern, code in prelude.names.items() if re.fullmatch(pattern, used))
    return next((code.replace("{name}", name) for code in found), None)


def _find_use(name: str, tree: ast.Module) -> _Use:
    nodes = list(ast.walk(tree))
    lookups = (node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name))
    return _Use(
        {node.attr for node in lookups if syntax.dotted_name(node.value) == name},
        is_called=any(isinstance(node, ast.Call) and syntax.dotted_name(node) == name for node in nodes),
        beside={node.id for node in nodes if isinstance(node, ast.Name)},
    )
