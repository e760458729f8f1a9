"""Applies a profile's rules for dotted names, forwards and backwards."""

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
from firstbad.repro.exports import module_of

_DEEPEST = 12  # imports of imports; beyond that they go in a circle
_PLAIN_BASES = {"object", "abc.ABC", "typing.Generic", "typing.Protocol"}
_COMPILED = re.compile(r"(?:\.[\w-]+)?\.so$")
_MOST_STEPS = 3


class Doubt(Enum):
    MISSING = "missing"
    UNREADABLE = "unreadable"  # compiled, made at run time, or from another package


@dataclass(frozen=True)
class Definition:
    path: str  # where it is defined
    kind: str  # module, class, function or attribute
    code: str
    node: griffe.Object | None = None  # none for a module, which is parsed only at need

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]


@dataclass(frozen=True)
class Lookup:
    """How far a dotted name leads."""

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


class Surface:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._parsed: dict[str, griffe.Module] = {}
        self._turn = threading.Lock()

    @cached_property
    def modules(self) -> dict[str, str]:
        """Each with its file. A folder with no `__init__.py` has none."""
        paths = sorted((path for path in self.archive.files if path.endswith((".py", ".so"))), key=lambda p: p[-2:])
        files = {module_of(_COMPILED.sub(".py", path)): path for path in reversed(paths)}
        folders = {name.rsplit(".", depth)[0] for name in files for depth in range(1, name.count(".") + 1)}
        return dict.fromkeys(folders, "") | files

    def look_up(self, dotted: str, *, any_case: bool = False, depth: int = 0) -> Lookup:
        """A part that ends in "()" is called."""
        top, *rest = dotted.split(".")
        if top not in self.modules or depth > _DEEPEST:
            return Lookup([], [top, *rest], None, 0, is_missing=False)
        found, modules, owner = [top], 1, self._module(top)
        while rest:
            name = rest[0].removesuffix("()")
            spelt = self._spelling(owner, name) if any_case else name
            member = self._member(owner, spelt, depth, is_last=len(rest) == 1)
            if member is Doubt.MISSING:
                return Lookup(found, rest, owner, modules, is_missing=True)
            if member is Doubt.UNREADABLE and owner.kind != "module":
                break
            found.append(spelt + rest.pop(0).removeprefix(name))
            if member is Doubt.UNREADABLE:
                return Lookup(found, rest, None, modules, is_missing=False)
            owner, modules = member, modules + (member.path == ".".join(found) and member.kind == "module")
        return Lookup(found, rest, owner, modules, is_missing=False)

    def definitions_in(self, owner: Definition) -> list[Definition]:
        """Those that a module or a class holds itself."""
        members = self._node(owner).members.values()
        return [self._definition(each) for each in members if isinstance(each, griffe.Object)]

    def _module(self, name: str) -> Definition:
        return Definition(name, "module", "")

    def code_of(self, definition: Definition) -> str:
        return self._text(definition.path) if definition.kind == "module" else definition.code

    def _text(self, module: str) -> str:
        return self.archive.text(self.modules[module]) if self.modules[module] else ""

    def _spelling(self, owner: Definition, name: str) -> str:
        """A name in lower case is taken for a module's first, as in `ppo.ppo` beside `ppo.PPO`."""
        if name.islower() and f"{owner.path}.{name}" in self.modules:
            return name
        alike = [each for each in self._node(owner).members if each.lower() == name.lower()]
        if alike:
            return name if name in alike else alike[0]
        return name.lower() if f"{owner.path}.{name.lower()}" in self.modules else name

    def _member(self, owner: Definition, name: str, depth: int, is_last: bool = True) -> Definition | Doubt:
        if owner.kind not in ("module", "class"):
            return Doubt.UNREADABLE
        inner = f"{owner.path}.{name}"
        if inner in self.modules and not is_last:
            return self._module(inner)
        member = self._node(owner).members.get(name)
        if isinstance(member, griffe.Object):
            return self._definition(member)
        if member and member.target_path != inner:
            target = self.look_up(member.target_path, depth=depth + 1)
            return target.definition if target.definition and not target.rest else Doubt.UNREADABLE
        if inner in self.modules:
            return self._module(inner)
        return self._inherited(owner, name, depth)

    def _inherited(self, owner: Definition, name: str, depth: int) -> Definition | Doubt:
        """From a class's bases, or through a module's `import *`."""
        node = self._node(owner)
        if isinstance(node, griffe.Class):
            parents = [getattr(base, "canonical_path", str(base)) for base in node.bases]
            is_open = "__getattr__" in node.members or name.startswith("__")
        else:
            parents = [each.wildcard for each in node.members.values() if isinstance(each, griffe.Alias)]
            text = self._text(owner.path)
            may_make_it = "__getattr__" in node.members and re.search(rf"\b{re.escape(name)}\b", text)
            is_open = bool(may_make_it) or self.modules[owner.path].endswith(".so") or name.startswith("__")
        for parent in (each for each in parents if each and each not in _PLAIN_BASES):
            found = self.look_up(f"{parent}.{name}", depth=depth + 1)
            if found.definition and not found.rest:
                return found.definition
            is_open = is_open or not found.is_missing
        return Doubt.UNREADABLE if is_open else Doubt.MISSING

    def _definition(self, node: griffe.Object) -> Definition:
        decorators = getattr(node, "decorators", [])
        first = min([node.lineno or 1, *(each.lineno for each in decorators)])
        lines = self._text(node.module.path).split("\n")[first - 1 : node.endlineno]
        return Definition(node.path, node.kind.value, textwrap.dedent("\n".join(lines)), node)

    def _node(self, definition: Definition) -> griffe.Object:
        with self._turn:
            if not definition.node and definition.path not in self._parsed:
                self._parsed[definition.path] = _visit(
                    definition.path, self.modules[definition.path], self._text(definition.path)
                )
        return definition.node or self._parsed[definition.path]


def _visit(name: str, file: str, text: str) -> griffe.Module:
    parent = None
    *packages, last = name.split(".")
    for package in packages:  # griffe needs them for relative imports
        parent = griffe.Module(package, filepath=Path(package, "__init__.py"), parent=parent)
    code = text if isinstance(syntax.parse(text, longest=len(text)), ast.Module) else ""
    with warnings.catch_warnings(action="ignore"), griffe.logger.disable():
        return griffe.visit(last, Path(file or "__init__.py"), code, parent=parent)


def renamed(name: str, old: str, new: str) -> str | None:
    """`name` with `new` in place of its start, if that is `old`. A "{part}" in them stands for part of a word."""
    pattern = re.sub(r"\\\{(\w+)\\\}", _group_for, re.escape(old))
    found = re.match(rf"{pattern}(?=\.|$)", name)
    if not found:
        return None
    parts = {key.rstrip("0123456789"): value for key, value in found.groupdict().items()}
    if not set(re.findall(r"\{(\w+)\}", new)) <= set(parts):
        return None
    return new.format_map(parts) + name[found.end() :]


def _group_for(placeholder: re.Match[str]) -> str:
    return rf"(?P<{placeholder[1]}{placeholder.start()}>\w+?)"  # the number lets one stand twice


def as_in(surface: Surface, name: str, rules: Sequence[NameRule]) -> str | None:
    """The nearest form of `name` that the build has."""
    original = surface.look_up(name)
    for candidate in _forms(name, rules):
        found = surface.look_up(candidate, any_case=True)
        # Anything at all may seem to lie in a part of the build that cannot be read.
        is_certain = found.definition is not None or len(found.found) > len(original.found) + 1
        if found.is_there and is_certain and _is_of_a_kind(name, found.name):
            return found.name
    return None


def _is_of_a_kind(old: str, new: str) -> bool:
    """In any case, a class has the name of its module."""
    return old.islower() == new.islower() or "()" in new


def _forms(name: str, rules: Sequence[NameRule]) -> Iterator[str]:
    steps = [(rule.old, rule.new) for rule in rules] + [(rule.new, rule.old) for rule in rules]
    seen, latest = {name}, [name]
    for _ in range(_MOST_STEPS):
        reached = (renamed(each, old, new) for each in latest for old, new in steps)
        latest = [each for each in dict.fromkeys(reached) if each and each not in seen]
        seen.update(latest)
        yield from latest
