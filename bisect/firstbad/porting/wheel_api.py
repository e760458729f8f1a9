"""Looks up dotted names in a wheel's source without importing it, and applies a profile's renames to them."""

import ast
import re
import textwrap
import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path

import griffe

from firstbad.index.archives import Archive
from firstbad.model.ports import NameRule
from firstbad.repro import syntax
from firstbad.repro.exports import module_for_path

_DEEPEST = 12  # imports of imports; beyond that they go in a circle
_PLAIN_BASES = {"object", "abc.ABC", "typing.Generic", "typing.Protocol"}
_COMPILED = re.compile(r"(?:\.[\w-]+)?\.so$")
_MOST_STEPS = 3


class NotFound(Enum):
    """Why a member could not be found."""

    MISSING = "missing"
    UNREADABLE = "unreadable"  # compiled, made at run time, or from another package


@dataclass(frozen=True)
class Definition:
    path: str  # where it is defined
    kind: str  # module, class, function or attribute
    code: str
    node: griffe.Object | None = None  # none for a module, which is parsed only when needed

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]


@dataclass(frozen=True)
class Lookup:
    """The result of looking up a dotted name: the leading parts that were found, and the rest."""

    found: list[str]  # its first parts, as the build spells them
    rest: list[str]
    definition: Definition | None  # of `found`; None where that cannot be read
    modules: int  # how many parts of `found` are modules
    is_missing: bool  # the first of `rest` is certainly not there

    @property
    def name(self) -> str:
        return ".".join([*self.found, *self.rest])

    @property
    def is_there(self) -> bool:
        return bool(self.found) and not self.is_missing


class WheelApi:
    """The modules, classes, functions and attributes that one wheel defines."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._parsed: dict[str, griffe.Module] = {}
        self._parse_lock = threading.Lock()

    @cached_property
    def modules(self) -> dict[str, str]:
        """The file of each module, or "" for a folder with no `__init__.py`."""
        paths = sorted((path for path in self.archive.files if path.endswith((".py", ".so"))), key=lambda p: p[-2:])
        files = {module_for_path(_COMPILED.sub(".py", path)): path for path in reversed(paths)}
        folders = {name.rsplit(".", depth)[0] for name in files for depth in range(1, name.count(".") + 1)}
        return dict.fromkeys(folders, "") | files

    def look_up(self, dotted: str, *, any_case: bool = False, depth: int = 0) -> Lookup:
        """Follow a dotted name as far as the source allows. A part may end in "()", for a call."""
        top, *rest = dotted.split(".")
        if top not in self.modules or depth > _DEEPEST:
            return Lookup([], [top, *rest], None, 0, is_missing=False)
        found, modules, owner = [top], 1, self._module(top)
        while rest:
            name = rest[0].removesuffix("()")
            actual = self._match_case(owner, name) if any_case else name
            member = self._member(owner, actual, depth, is_last=len(rest) == 1)
            if member is NotFound.MISSING:
                return Lookup(found, rest, owner, modules, is_missing=True)
            if member is NotFound.UNREADABLE and owner.kind != "module":
                break
            found.append(actual + rest.pop(0).removeprefix(name))
            if member is NotFound.UNREADABLE:
                return Lookup(found, rest, None, modules, is_missing=False)
            owner, modules = member, modules + (member.path == ".".join(found) and member.kind == "module")
        return Lookup(found, rest, owner, modules, is_missing=False)

    def definitions_in(self, owner: Definition) -> list[Definition]:
        """Return what a module or a class defines itself, without what it imports or inherits."""
        members = self._node(owner).members.values()
        return [self._definition(each) for each in members if isinstance(each, griffe.Object)]

    def _module(self, name: str) -> Definition:
        return Definition(name, "module", "")

    def source_code(self, definition: Definition) -> str:
        return self._text(definition.path) if definition.kind == "module" else definition.code

    def _text(self, module: str) -> str:
        return self.archive.text(self.modules[module]) if self.modules[module] else ""

    def _match_case(self, owner: Definition, name: str) -> str:
        """Return `name` in the case that the build uses. Lower case prefers a module: `ppo.ppo` to `ppo.PPO`."""
        if name.islower() and f"{owner.path}.{name}" in self.modules:
            return name
        alike = [each for each in self._node(owner).members if each.lower() == name.lower()]
        if alike:
            return name if name in alike else alike[0]
        return name.lower() if f"{owner.path}.{name.lower()}" in self.modules else name

    def _member(self, owner: Definition, name: str, depth: int, is_last: bool) -> Definition | NotFound:
        """Find `name` in a module or class, following imports and inheritance."""
        if owner.kind not in ("module", "class"):
            return NotFound.UNREADABLE
        inner = f"{owner.path}.{name}"
        if inner in self.modules and not is_last:
            return self._module(inner)
        member = self._node(owner).members.get(name)
        if isinstance(member, griffe.Object):
            return self._definition(member)
        if member and member.target_path != inner:
            target = self.look_up(member.target_path, depth=depth + 1)
            return target.definition if target.definition and not target.rest else NotFound.UNREADABLE
        if inner in self.modules:
            return self._module(inner)
        return self._inherited(owner, name, depth)

    def _inherited(self, owner: Definition, name: str, depth: int) -> Definition | NotFound:
        """Find `name` in a class's bases, or through a module's `import *`."""
        node = self._node(owner)
        if isinstance(node, griffe.Class):
            parents = [getattr(base, "canonical_path", str(base)) for base in node.bases]
            may_be_dynamic = "__getattr__" in node.members or name.startswith("__")
        else:
            parents = [each.wildcard for each in node.members.values() if isinstance(each, griffe.Alias)]
            text = self._text(owner.path)
            has_a_way = "__getattr__" in node.members or "__path__" in text  # the second adds submodules from elsewhere
            may_make_it = has_a_way and re.search(rf"\b{re.escape(name)}\b", text)
            may_be_dynamic = bool(may_make_it) or self.modules[owner.path].endswith(".so") or name.startswith("__")
        for parent in (each for each in parents if each and each not in _PLAIN_BASES):
            found = self.look_up(f"{parent}.{name}", depth=depth + 1)
            if found.definition and not found.rest:
                return found.definition
            may_be_dynamic = may_be_dynamic or not found.is_missing
        return NotFound.UNREADABLE if may_be_dynamic else NotFound.MISSING

    def _definition(self, node: griffe.Object) -> Definition:
        decorators = getattr(node, "decorators", [])
        first = min([node.lineno or 1, *(each.lineno for each in decorators)])
        lines = self._text(node.module.path).split("\n")[first - 1 : node.endlineno]
        return Definition(node.path, node.kind.value, textwrap.dedent("\n".join(lines)), node)

    def _node(self, definition: Definition) -> griffe.Object:
        """Return griffe's object for a definition, parsing a module on first use."""
        with self._parse_lock:
            if not definition.node and definition.path not in self._parsed:
                self._parsed[definition.path] = _parse_module(
                    definition.path, self.modules[definition.path], self._text(definition.path)
                )
        return definition.node or self._parsed[definition.path]


def _parse_module(name: str, file: str, text: str) -> griffe.Module:
    parent = None
    *packages, last = name.split(".")
    for package in packages:  # griffe needs them for relative imports
        parent = griffe.Module(package, filepath=Path(package, "__init__.py"), parent=parent)
    code = text if isinstance(syntax.parse(text, longest=len(text)), ast.Module) else ""
    with warnings.catch_warnings(action="ignore"), griffe.logger.disable():
        return griffe.visit(last, Path(file or "__init__.py"), code, parent=parent)


def rename_prefix(name: str, old: str, new: str) -> str | None:
    """Replace the prefix `old` of a dotted name with `new`, or return None. "{x}" matches part of a word."""
    pattern = re.sub(r"\\\{(\w+)\\\}", _regex_group, re.escape(old))
    found = re.match(rf"{pattern}(?=\.|$)", name)
    if not found:
        return None
    parts = {key.rstrip("0123456789"): value for key, value in found.groupdict().items()}
    if not set(re.findall(r"\{(\w+)\}", new)) <= set(parts):
        return None
    return new.format_map(parts) + name[found.end() :]


def _regex_group(placeholder: re.Match[str]) -> str:
    return rf"(?P<{placeholder[1]}{placeholder.start()}>\w+?)"  # the number lets a placeholder be used twice


def find_by_rules(api: WheelApi, name: str, rules: Sequence[NameRule]) -> str | None:
    """Return a name that the build has and that the fewest `rules` lead to from `name`, if there is one."""
    original = api.look_up(name)
    for candidate in _other_names(name, rules):
        found = api.look_up(candidate, any_case=True)
        # Any name seems to exist in a part of the build that cannot be read, so that alone is not enough.
        is_certain = found.definition is not None or len(found.found) > len(original.found) + 1
        # The look-up ignores case, so it could take a class for the module of the same name.
        is_same_kind = name.islower() == found.name.islower() or "()" in found.name
        if found.is_there and is_certain and is_same_kind:
            return found.name
    return None


def _other_names(name: str, rules: Sequence[NameRule]) -> Iterator[str]:
    """Yield the names that `rules`, applied forwards or backwards, lead to from `name`, nearest first."""
    steps = [(rule.old, rule.new) for rule in rules] + [(rule.new, rule.old) for rule in rules]
    seen, latest = {name}, [name]
    for _ in range(_MOST_STEPS):
        reached = (rename_prefix(each, old, new) for each in latest for old, new in steps)
        latest = [each for each in dict.fromkeys(reached) if each and each not in seen]
        seen.update(latest)
        yield from latest
