"""Estimates which files of a suite execute the code that changed between two builds, so that they can run first.

Nothing has run yet, so the estimate is made from the text: which changed modules a file imports, directly or through
the package's other modules, and which changed functions and classes it names. It only sets the order.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from firstbad.analysis.mixed_environments import in_environment_from
from firstbad.commands.qualify.compare import Row, RowComparer
from firstbad.engine.request import Request
from firstbad.envs.likely_imports import imports_in
from firstbad.judging.changed_functions import MODULE, changes_only_version, functions_in
from firstbad.model.errors import Unbuildable
from firstbad.model.outcome import Outcome
from firstbad.model.python import parse_leniently
from firstbad.model.run import Run
from firstbad.model.script import Script
from firstbad.patching.definitions import names_defined, words_in
from firstbad.repro.exports import module_for_path
from firstbad.repro.shipped import PREFIX

_DEEPEST = 3  # imports between a file and a changed module


def score_by_changed_code(request: Request, comparer: RowComparer, rows: Sequence[Row]) -> dict[str, float]:
    """Return a score for each file's name. The higher it is, the likelier the file executes changed code."""
    row = rows[0].in_suite_environment()
    try:
        planned = comparer.cells(row)
        cell, old_lock = request.runner.expected_environment(row.repro.spec(planned[0]))
        old = row.repro.spec(cell)
        new = row.repro.spec(in_environment_from(Run(old, old_lock, Outcome(status="skip")), planned[1]))
        _, new_lock = request.runner.expected_environment(new)
        with request.use_environment(old, old_lock) as before, request.use_environment(new, new_lock) as after:
            changed = before.changed_files(after, {spec.cell.builds[0].distribution for spec in (old, new)})
            scripts = {each.repro.name: each.repro.script for each in rows}
            return ChangedCode(changed, after.site_packages).scores(scripts)
    except Unbuildable:
        return {}


class ChangedCode:
    """`changed` has the old and new source of each file that differs, and `installed` is the candidate's folder."""

    def __init__(self, changed: Mapping[str, tuple[bytes, bytes]], installed: Path) -> None:
        self._installed = installed
        self._names = {
            module_for_path(file): names for file, sides in changed.items() if (names := _changed_names(*sides))
        }
        self._tops = {module.partition(".")[0] for module in self._names}
        self._source = cache(self._read)
        self._imports = cache(lambda module: self._modules_in(*self._source(module)))
        self._words = cache(lambda module: words_in(self._source(module)[0]))

    def scores(self, scripts: Mapping[str, Script]) -> dict[str, float]:
        """Score each script by its links to the changes. A link that many scripts have counts for less."""
        links = {name: self._links(script) for name, script in scripts.items()}
        totals: Counter[str] = Counter(link for each in links.values() for link in each)
        return {name: sum(weight / totals[link] for link, weight in each.items()) for name, each in links.items()}

    def _links(self, script: Script) -> dict[str, float]:
        """Return the changed modules and names that a script reaches, each weighted by how directly it does."""
        own = module_for_path(_path_in_wheel(script))
        text = self._source(own)[0] if script.name.startswith(PREFIX) else script.text
        package, _, name = own.rpartition(".")
        subject = name.removeprefix("test_").removesuffix("_test")  # the module that the file is named after
        nearby = {own, f"{package}.{subject}", f"{package.rpartition('.')[0]}.{subject}"}
        words, changed_names = words_in(text), set().union(*self._names.values())
        links = dict.fromkeys(words & changed_names, 1.0)
        seen: set[str] = set()
        modules = self._modules_in(text, package) | {each for each in nearby if self._source(each)[0]}
        for depth in range(_DEEPEST):
            weight = 0.25**depth
            links = dict.fromkeys(modules & self._names.keys(), weight) | links
            # A module that the script names may call a changed function. A package's __init__.py names them all.
            for module in (each for each in modules if each != self._source(each)[1]):
                links = dict.fromkeys(self._words(module) & changed_names, weight / 4) | links
            seen |= modules
            modules = set().union(*map(self._imports, modules)) - seen
        return links

    def _modules_in(self, text: str, package: str) -> set[str]:
        names = (name for name in imports_in(text, package) if name.partition(".")[0] in self._tops)
        return {name for name in names if name in self._names or self._source(name)[0]}

    def _read(self, module: str) -> tuple[str, str]:
        """Return a module's source on the candidate and its package. Both are empty if there is no such module."""
        stem = module.replace(".", "/")
        for file, package in ((f"{stem}/__init__.py", module), (f"{stem}.py", module.rpartition(".")[0])):
            if all(map(str.isidentifier, module.split("."))) and (self._installed / file).is_file():
                return (self._installed / file).read_text("utf-8", "replace"), package
        return "", ""


def _changed_names(old: bytes, new: bytes) -> set[str]:
    """Return the names of the functions, classes and globals that differ, other than in comments or the version."""
    before, after = functions_in(old), functions_in(new)
    old_lines, new_lines = old.splitlines(), new.splitlines()
    names = set()
    for name in before | after:
        one, other = before.get(name), after.get(name)
        if one and other and one.source_lines(old_lines) == other.source_lines(new_lines):
            continue
        texts = [side.text.splitlines() if side else [] for side in (one, other)]
        if texts[0] != texts[1] and not changes_only_version(*texts):
            names |= set(name.split("."))
            names |= set(_globals_in(set(texts[0]) ^ set(texts[1]))) if name == MODULE else set()
    return {name for name in names if not name.startswith("__")}


def _globals_in(lines: set[str]) -> Iterator[str]:
    return (name for line in lines for name in names_defined(parse_leniently(line).body))


def _path_in_wheel(script: Script) -> str:
    """Return where a shipped example or a test inside the package is installed, or would be. It is "" for others."""
    if script.name.startswith(PREFIX):
        return script.name.removeprefix(PREFIX)
    if script.location and script.location.package:
        return script.location.package.place_in_wheel(script.location.file)
    return ""
