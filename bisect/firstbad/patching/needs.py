"""Works out what a change cannot do without: a new helper, an import, a moved name, a caller that changed with it."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, lru_cache

from firstbad.model.outcome import Frame, Signature
from firstbad.patching.changes import Change, Changes
from firstbad.patching.definitions import parse_part, words_in

_MOST_NAMESAKES = 4  # a name that more changes define says nothing about which of them is meant
_DEFINES = re.compile(r"(?m)^[ \t]*(?:(?:async )?def|class) (\w+)|^[ \t]*(?:self\.)?(\w+)(?:: [^=\n]+)? = ")


class Needs:
    """Adds to a choice of changes those that they need.

    A need is certain if the code names something that only the other change defines or imports. It is likely if only
    the name of an attribute or of a called function fits, or if a failed run pointed to it.
    """

    def __init__(self, changes: Changes, ran: Iterable[Change] = ()) -> None:
        self._changes = changes
        self._ran = dict.fromkeys(ran)
        self._learnt: dict[Change, list[Change]] = defaultdict(list)
        self._certain = cache(lambda change: list(self._find_certain(change)))
        self._likely = cache(lambda change: list(self._find_likely(change)))

    def with_certain(self, chosen: Iterable[Change]) -> list[Change]:
        return _with_all(chosen, self._certain)

    def with_likely(self, chosen: Iterable[Change]) -> list[Change]:
        return _with_all(chosen, lambda each: [*self._certain(each), *self._likely(each), *self._learnt[each]])

    def lacks_an_attribute(self, applied: list[Change]) -> bool:
        """Whether some code reads a new attribute, and the hunk that sets it is left out."""
        names = (name for change in applied for name in self._new_attributes(change))
        return any(not any(_defines_attribute(each, name) for each in applied) for name in names)

    def guess_lacking(self, failure: Signature, applied: list[Change]) -> list[Change]:
        """Guess from a mixture's failure which changes it lacked: those to a name in the message, or to a frame."""
        named = _names_in(failure)
        frames = [frame for frame in reversed(failure.frames) if frame.file in self._changes.sources]
        by_name = [each for name in sorted(named) for each in self._defining(name, {frame.file for frame in frames})]
        by_name += [each for each in self._ran if each.names & named or each.removed_words & named]
        lacking = [each for each in dict.fromkeys(by_name) if each not in applied and not each.is_removal]
        in_traceback = (each for frame in frames for each in self._ran if _is_function_of(frame, each))
        return lacking[:_MOST_NAMESAKES] or [each for each in in_traceback if each not in applied][:1]

    def blame(self, failure: Signature, group: list[Change]) -> list[Change]:
        """Return those of a group that a failure points to.

        They need a new module that cannot be imported, or they drop the name that is missed, or it arose in them.
        """
        named, innermost = _names_in(failure), failure.frames[-1:]
        loading = {frame.file for frame in innermost if frame.function == "<module>"}
        if importers := [each for each in group if loading & self._new_files_for(each)]:
            return importers
        by_name = [each for each in group if named & (each.removed_words | each.added_words)]
        return by_name or [each for each in group if any(_is_function_of(frame, each) for frame in innermost)]

    def remember(self, lacking: list[Change], failure: Signature, newest: list[Change]) -> None:
        """Record that `lacking` mended this failure, which came with the `newest` changes."""
        named = _names_in(failure)
        at_fault = [each for each in newest if named & (each.added_words | each.removed_words | each.names)]
        in_traceback = [each for each in newest if any(_is_function_of(frame, each) for frame in failure.frames)]
        for change in at_fault or in_traceback or newest:
            self._learnt[change] += lacking

    def _new_files_for(self, change: Change) -> set[str]:
        return {each.file for each in self.with_likely([change]) if each.kind == "file" and each.is_addition}

    def _find_certain(self, change: Change) -> Iterator[Change]:
        if not change.file.endswith(".py"):
            return
        nodes = _walk(change.new)
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield from self._for_import(change.file, node)
        if change.kind == "file":
            yield from self._new_packages_around(change.file)
            return
        others = [each for each in self._changes.in_file(change.file) if each != change and not each.is_removal]
        if change.is_removal:  # its users must change too, or get the name from elsewhere
            yield from (each for each in others if each.names & change.names and each.owner == change.owner)
            yield from (each for each in others if each.removed_words & change.names and not change.owner)
        for name in sorted({node.id for node in nodes if isinstance(node, ast.Name)} & change.added_words):
            yield from self._for_global(change.file, name)
            if change.owner and change.kind != "function":
                yield from (each for each in others if each.owner == change.owner and _adds(each, name))
        for setters in self._new_attributes(change).values():
            yield from setters[:1]
        for name in sorted(change.removed_words):  # an attribute may have become a property
            if _sets_attribute(change.old, name):
                yield from (each for each in others if each.owner == change.owner and _adds(each, name))
        if any(isinstance(node, ast.arg | ast.AnnAssign) and node.annotation for node in nodes):
            yield from (each for each in self._for_global(change.file, "annotations") if "__future__" in each.new)

    def _new_attributes(self, change: Change) -> dict[str, list[Change]]:
        """Return the attributes of `self` that a change reads and its file lacks, with the changes that define each.

        Without those, the code would raise an AttributeError, which `hasattr` or a property can hide.
        """
        if change.kind != "function" or not change.owner:
            return {}
        read = set(re.findall(r"\b(?:self|cls)\.(\w+)", change.new)) & change.added_words
        bad = self._changes.sources[change.file][0] or ""
        in_class = [each for each in self._changes.in_file(change.file) if each.owner == change.owner]
        in_class.sort(key=lambda each: not (each.is_addition or "__init__" in each.names))
        found = {
            name: [each for each in in_class if _defines_attribute(each, name)]
            for name in sorted(read)
            if not re.search(rf"\b{name}\b", bad)
        }
        return {name: definers for name, definers in found.items() if definers}

    def _for_global(self, file: str, name: str) -> list[Change]:
        """Return the changes that give a module a name which it lacks in the bad build."""
        if file not in self._changes.sources or self._changes.bad_build_defines(file, name):
            return []
        in_module = (each for each in self._changes.in_file(file) if not each.owner and not each.is_removal)
        return [each for each in in_module if name in each.names or each.kind == "file"]

    def _for_import(self, file: str, node: ast.Import | ast.ImportFrom) -> Iterator[Change]:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from self._new_module(_path_of(alias.name.split("."), file))
            return
        package = file.split("/")[: -node.level] if node.level else []
        module = _path_of([*package, *(node.module.split(".") if node.module else [])], file)
        yield from self._new_module(module)
        for alias in node.names:
            yield from self._new_module(f"{module}/{alias.name}")
            for source in (f"{module}.py", f"{module}/__init__.py"):
                _, good = self._changes.sources.get(source, (None, None))
                if good and alias.name in good:  # this spares most files from being parsed
                    yield from self._for_global(source, alias.name)

    def _new_module(self, module: str) -> Iterator[Change]:
        files = [file for file in (f"{module}.py", f"{module}/__init__.py") if file in self._changes.sources]
        if all(self._changes.sources[file][0] is None for file in files):  # or a module merely became a package
            yield from map(self._changes.whole_file, files)

    def _new_packages_around(self, file: str) -> Iterator[Change]:
        parts = file.split("/")
        for depth in range(1, len(parts)):
            yield from self._new_module("/".join(parts[:depth]))

    def _find_likely(self, change: Change) -> Iterator[Change]:
        if change.kind == "file":
            return
        nodes = _walk(change.new)
        for name in sorted({node.attr for node in nodes if isinstance(node, ast.Attribute)} & change.added_words):
            yield from self._defining(name, {change.file})
        yield from (other for other in self._ran if _has_changed_with(other, change))

    def _defining(self, name: str, near: set[str]) -> list[Change]:
        """Return the changes that add an attribute of this name: those in `near` files or that ran, or else all."""
        found = [
            change
            for file in sorted({*self._files_that_add.get(name, ()), *near})
            for change in self._changes.in_file(file)
            if _defines_attribute(change, name)
        ]
        likeliest = [each for each in found if each.file in near or each in self._ran]
        found = likeliest or [each for each in found if each.kind != "file"]
        return found if len(found) <= _MOST_NAMESAKES else [each for each in found if each in self._ran]

    @cached_property
    def _files_that_add(self) -> dict[str, list[str]]:
        """The changed modules that seem to define each name only in the good build, among those that a run used."""
        files = defaultdict(list)
        for file in dict.fromkeys(each.file for each in self._ran):
            bad, good = (
                {"".join(each) for each in _DEFINES.findall(text or "")} for text in self._changes.sources[file]
            )
            for name in good - bad:
                files[name].append(file)
        return files


def _path_of(module: list[str], importer: str) -> str:
    """Return the path, without a suffix, of the module with these parts in its name that the file `importer` imports.

    A package may keep its code in a folder with a longer name, as TensorFlow 2.0 does in tensorflow_core.
    """
    folder = importer.partition("/")[0]
    is_forwarded = "/" in importer and bool(module) and folder.startswith(f"{module[0]}_")
    return "/".join([folder, *module[1:]] if is_forwarded else module)


def _names_in(failure: Signature) -> set[str]:
    """Return the last name that an error's message quotes, and the functions that it mentions."""
    return {*re.findall(r"'(?:[\w.]+\.)?(\w+)'", failure.message)[-1:], *re.findall(r"(\w+)\(\)", failure.message)}


def _is_function_of(frame: Frame, change: Change) -> bool:
    return frame.file == change.file and frame.function in change.names


def _with_all(chosen: Iterable[Change], needs_of: Callable[[Change], list[Change]]) -> list[Change]:
    found = list(dict.fromkeys(chosen))
    seen = set(map(_place, found))  # a change that is cut down to some of its hunks stands for the whole
    for change in found:
        for needed in needs_of(change):
            if _place(needed) not in seen:
                seen.add(_place(needed))
                found.append(needed)
    return found


def _place(change: Change) -> object:
    return (change.file, change.start, change.end) if change.old else change


def _walk(text: str) -> list[ast.AST]:
    return [node for statement in parse_part(text) or [] for node in ast.walk(statement)]


def _adds(change: Change, name: str) -> bool:
    return change.is_addition and name in change.names


def _sets_attribute(text: str, name: str) -> bool:
    return bool(re.search(rf"(?m)^[^#\n=(]*\bself\.{name}\b[^=\n(\[]* = ", text))


def _defines_attribute(change: Change, name: str) -> bool:
    return _adds(change, name) or (name in change.added_words and _sets_attribute(change.new, name))


@lru_cache(maxsize=4096)
def _parameters(text: str) -> list[str]:
    """Return a function's parameters in order, each with a "=" after it if it has a default."""
    node = next(iter(parse_part(text) or []), None)
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return []
    arguments = node.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + [*arguments.defaults, *arguments.kw_defaults]
    named = zip([*positional, *arguments.kwonlyargs], defaults, strict=True)
    return [each.arg + ("=" if default else "") for each, default in named]


def _has_changed_with(other: Change, change: Change) -> bool:
    """Whether `change` calls `other` with new arguments, or `other` is a caller that `change` would break."""
    if _has_other_parameters(other) and _calls_differently(change, other):
        return True
    if change.is_removal:
        return bool(other.removed_words & change.names)
    return _has_other_parameters(change) and _breaks_callers(change) and _calls_differently(other, change)


def _has_other_parameters(change: Change) -> bool:
    is_rewritten = change.kind == "function" and bool(change.old and change.new)
    return is_rewritten and _parameters(change.old) != _parameters(change.new)


def _breaks_callers(change: Change) -> bool:
    """Whether a function's parameters changed by more than optional ones at the end."""
    old, new = _parameters(change.old), _parameters(change.new)
    return new[: len(old)] != old or not all(each.endswith("=") for each in new[len(old) :])


def _calls_differently(caller: Change, function: Change) -> bool:
    """Whether `caller` has a call of this function that it did not have in the bad build."""
    name = function.owner.rpartition(".")[2] if "__init__" in function.names else min(function.names)
    if name not in caller.new or name not in words_in(caller.new):
        return False

    def calls(text: str) -> set[str]:
        nodes = (node for node in _walk(text) if isinstance(node, ast.Call))
        return {ast.unparse(node) for node in nodes if ast.unparse(node.func).rpartition(".")[2] == name}

    return bool(calls(caller.new) - calls(caller.old))
