"""Lists the changes that turn a bad build's files into a good build's, and applies any choice of them."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from firstbad.judging.changed_functions import MODULE, changes_only_version
from firstbad.model.python import parse_leniently
from firstbad.patching.definitions import (
    Definition,
    Kind,
    definitions_in,
    distinct_lines,
    is_stand_in,
    likest,
    match_definitions,
    plain_code,
    renamed_classes,
    single_imports,
    split_lines,
    words_in,
)

Sources = Mapping[str, tuple[str | None, str | None]]  # a file's text in the bad build and in the good one


@dataclass(frozen=True)
class Change:
    """Replaces, adds or removes one definition in a file of the bad build, or replaces the whole file."""

    file: str
    kind: Kind
    owner: str  # the class that it is in, or "" for the module
    names: frozenset[str]  # those that the definition defines
    start: int  # the lines of the bad file that it replaces, as a slice
    end: int
    old: str
    new: str
    good_lines: range = range(0)  # where the good file has it, counted from 0
    is_removal: bool = False

    @property
    def name(self) -> str:
        """The qualified name of the function or class; for a statement, that of the class or module around it."""
        if self.kind in ("function", "class") and self.names:
            return ".".join(filter(None, [self.owner, min(self.names)]))
        return self.owner or MODULE

    @property
    def is_addition(self) -> bool:
        return not self.old

    @property
    def removes_a_global(self) -> bool:
        """Whether it removes a plain function, class or value from a module, which by itself cures nothing."""
        is_plain = self.kind != "import" and bool(self.names) and not self.old.lstrip().startswith("@")
        return self.is_removal and not self.owner and is_plain

    @property
    def adds_a_helper(self) -> bool:
        """Whether it adds a plain function or class to a module, which does nothing until other code uses it."""
        is_plain = self.kind in ("function", "class") and not self.new.lstrip().startswith("@")
        return self.is_addition and not self.owner and is_plain

    @cached_property
    def added_words(self) -> set[str]:
        return words_in(self.new) - words_in(self.old)

    @cached_property
    def removed_words(self) -> set[str]:
        return words_in(self.old) - words_in(self.new)


class Changes:
    """The changes between two builds. A file is parsed only when it is asked about, since that is slow."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._by_file: dict[str, list[Change]] = {}
        self._bad_names: dict[str, set[str]] = {}

    def reversed(self) -> "Changes":
        """Return the changes that turn the good build into the bad one."""
        return Changes({file: (good, bad) for file, (bad, good) in self.sources.items()})

    def whole_file(self, file: str) -> Change:
        bad, good = self.sources[file]
        old, new = bad or "", good or ""
        lines = range(new.count("\n") + 1)
        return Change(file, "file", "", frozenset(), 0, len(split_lines(old)), old, new, lines, good is None)

    def whole_files(self) -> list[Change]:
        """Return the changes that together give exactly the good build's files."""
        return list(map(self.whole_file, self.sources))

    def good_file(self, file: str) -> str:
        """Return where the good build has the code of this file. That is another path if the module was renamed."""
        bad, good = self.sources.get(file, (None, None))
        if not bad or not file.endswith(".py") or not is_stand_in(good or "", bad):
            return file
        return likest(bad, self._new_files) or file

    def in_file(self, file: str) -> list[Change]:
        """Return the changes to a file's definitions. A file that is new, or is not Python, is one change."""
        if file not in self._by_file:
            self._by_file[file] = self._compare(file)
        return self._by_file[file]

    def bad_build_defines(self, file: str, name: str) -> bool:
        """Whether the bad build has this global name in a changed file."""
        self.in_file(file)
        return name in self._bad_names.get(file, ())

    def apply(self, changes: Iterable[Change]) -> dict[str, str | None]:
        """Return the text of each file that these changes alter, or None if they remove it."""
        by_file = defaultdict(list)
        for change in changes:
            by_file[change.file].append(change)
        return {file: _apply(self.sources[file][0] or "", by_file[file]) for file in sorted(by_file)}

    @cached_property
    def _new_files(self) -> dict[str, set[str]]:
        """The lines of each module that only the good build has."""
        new = {file: good for file, (bad, good) in self.sources.items() if bad is None and file.endswith(".py")}
        return {file: distinct_lines(text or "") for file, text in new.items()}

    def _compare(self, file: str) -> list[Change]:
        if file not in self.sources:
            return []
        bad, good = self.sources[file][0], self.sources[self.good_file(file)][1]
        if good is None:
            return []
        # Python counts a lone carriage return as a line's end, and `patch` does not.
        if not bad or not file.endswith(".py") or re.search(r"\r(?!\n)", bad + good):
            return [self.whole_file(file)]
        lines = split_lines(bad), split_lines(good)
        ours, theirs = (definitions_in(parse_leniently("".join(each)).body, each) for each in lines)
        self._bad_names[file] = {name for each in ours for name in each.names}
        if not ours or not theirs:  # it is empty, or does not parse on our Python
            return [self.whole_file(file)]
        return list(_Scope(file, "", lines, ours, theirs).changes())


class _Scope:
    """A module or a class, as the bad build and the good one have it."""

    def __init__(
        self, file: str, owner: str, lines: tuple[list[str], list[str]], bad: list[Definition], good: list[Definition]
    ) -> None:
        self._file, self._owner, self._lines = file, owner, lines
        self._bad, self._good = bad, good
        self._indent = bad[0].indent

    def changes(self) -> Iterator[Change]:
        pairs = match_definitions(self._bad, self._good)
        imported = {code: each for each in self._bad if each.kind == "import" for code in single_imports(each)}
        renamed = renamed_classes(self._bad, self._good, pairs)
        place = self._first_place()  # where the bad file gets what the good one adds
        for good in self._good:
            if good.kind == "import":
                for code, name in single_imports(good).items():
                    if code in imported:
                        place = max(place, imported[code].end)
                    else:
                        yield self._addition(good, place, f"{self._indent}{code}\n", frozenset([name]))
            elif good in pairs:
                place = pairs[good].end
                if pairs[good] not in renamed.values():
                    yield from self._compare(pairs[good], good)
            elif plain_code(good.text):
                yield self._addition(good, place, self._indented(good), good.names)
        for good, bad in renamed.items():
            yield from self._compare_renamed(bad, good)
        yield from self._removals({*pairs.values(), *renamed.values()})

    def _first_place(self) -> int:
        """Return the first line at which something may be added: after the docstring and `__future__` imports."""
        place = self._bad[0].start
        for each in self._bad:
            if not isinstance(each.nodes[0], ast.Expr) and "__future__" not in each.text.partition("\n")[0]:
                break
            place = each.end
        return place

    def _compare(self, bad: Definition, good: Definition) -> Iterator[Change]:
        if bad.text == good.text:
            return
        if members := self._members(bad, good):
            ours, theirs = members
            headers = self._lines[0][bad.start : ours[0].start], self._lines[1][good.start : theirs[0].start]
            old, new = "".join(headers[0]), _reindent("".join(headers[1]), good.indent, self._indent)
            if plain_code(old) != plain_code(new):
                where = range(good.start, theirs[0].start)
                yield Change(self._file, "class", self._owner, good.names, bad.start, ours[0].start, old, new, where)
            owner = ".".join(filter(None, [self._owner, min(bad.names)]))
            yield from _Scope(self._file, owner, self._lines, ours, theirs).changes()
            return
        new, where = self._indented(good), range(good.start, good.end)
        before, after = plain_code(bad.text) or "", plain_code(new) or ""
        if before != after and not changes_only_version(before.splitlines(), after.splitlines()):
            yield Change(self._file, good.kind, self._owner, good.names, bad.start, bad.end, bad.text, new, where)

    def _compare_renamed(self, bad: Definition, good: Definition) -> Iterator[Change]:
        """Yield the changes to the members of a class that the good build renamed. It keeps its name and bases."""
        for change in self._compare(bad, good):
            new = re.sub(rf"\b{min(good.names)}\b", min(bad.names), change.new)
            if change.start != bad.start and new != change.old:
                yield replace(change, new=new)

    def _members(self, bad: Definition, good: Definition) -> list[list[Definition]] | None:
        """Return the members of a class on both sides, or None unless it is a class with its body on its own lines."""
        members = []
        for definition, lines in zip((bad, good), self._lines, strict=True):
            node = definition.nodes[0]
            if not isinstance(node, ast.ClassDef) or lines[node.body[0].lineno - 1][: node.body[0].col_offset].strip():
                return None
            members.append(definitions_in(node.body, lines))
        return members

    def _addition(self, good: Definition, place: int, text: str, names: frozenset[str]) -> Change:
        if "__future__" in text.partition("\n")[0]:
            place = self._first_place()
        else:  # it must come after any other definition of its name, in order to count
            place = max([place, *(each.end for each in self._bad if each.names & names - {"*"})])
        if good.kind in ("function", "class"):
            text = ("\n" if self._owner else "\n\n") + text
        return Change(self._file, good.kind, self._owner, names, place, place, "", text, range(good.start, good.end))

    def _removals(self, matched: set[Definition]) -> Iterator[Change]:
        still_imported = {code for each in self._good if each.kind == "import" for code in single_imports(each)}
        for bad in self._bad:
            names, rest = bad.names, ""
            if bad.kind == "import":
                imports = single_imports(bad)
                if not (names := frozenset(name for code, name in imports.items() if code not in still_imported)):
                    continue
                rest = "".join(f"{self._indent}{code}\n" for code in imports if code in still_imported)
            elif bad in matched or not plain_code(bad.text):
                continue
            yield Change(self._file, bad.kind, self._owner, names, bad.start, bad.end, bad.text, rest, is_removal=True)

    def _indented(self, good: Definition) -> str:
        return _reindent(good.text, good.indent, self._indent)


def _reindent(text: str, indent: str, wanted: str) -> str:
    return text if indent == wanted else re.sub(f"(?m)^{indent}(?=.)", wanted, text)


def _apply(text: str, changes: list[Change]) -> str | None:
    if whole := next((each for each in changes if each.kind == "file"), None):
        return None if whole.is_removal else whole.new or "\n"  # a diff cannot create an empty file
    lines, pieces, done = split_lines(text), [], 0
    for change in sorted(changes, key=lambda each: (each.start, each.end, each.good_lines.start, each.new)):
        pieces += ["".join(lines[done : change.start]), change.new]
        done = max(done, change.end)
    pieces = [each for each in [*pieces, "".join(lines[done:])] if each]
    return "".join([*(each if each.endswith("\n") else f"{each}\n" for each in pieces[:-1]), *pieces[-1:]])
