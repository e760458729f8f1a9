"""Makes a suite of the examples that the baseline's and the candidate's wheels ship."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from firstbad.analysis.grid import Choice
from firstbad.commands.qualify.compare import Row, RowComparer
from firstbad.commands.qualify.results import Entry
from firstbad.engine.request import Request
from firstbad.index.archives import Archive
from firstbad.model.cell import Cell
from firstbad.model.errors import InputError, Unbuildable
from firstbad.model.profile import Profile
from firstbad.repro.shipped import PREFIX, chosen_framework, folders_to_search, load_example, path_in_wheel, rules_for


class ShippedExamples:
    def __init__(self, request: Request, comparer: RowComparer, profile: Profile) -> None:
        self._request = request
        self._comparer = comparer
        self._profile = profile
        self._examples = profile.examples

    def collect(self, names: Sequence[str], choices: Sequence[Choice]) -> tuple[list[Row], list[Entry]]:
        """Return a row for each example in each cell whose framework it can use, and those that cannot run here."""
        rows: list[Row] = []
        skipped = []
        for path, text in sorted(self._find_all(names, choices[0]).items()):
            rules = rules_for(self._examples, path, text)
            if why := next((rule.skip for rule in rules if rule.skip), ""):
                skipped.append(Entry(repro=PREFIX + path, reason=why))
            else:
                rows += filter(None, (self._row(path, text, choice) for choice in choices))
        return rows, skipped

    def _row(self, path: str, text: str, choice: Choice) -> Row | None:
        variable = self._examples.variable
        value = choice.get(f"env.{variable}", self._request.options.env.get(variable))
        framework = chosen_framework(self._examples, value)
        if text and not re.search(framework.matches, text):
            return None
        repro = load_example(self._request.loader, self._profile, path, value, text)
        preload = [*framework.preload, *self._examples.preload] or [f"import {path.partition('/')[0]}"]
        return Row(replace(repro, warm=tuple(preload)), choice)

    def _find_all(self, names: Sequence[str], choice: Choice) -> dict[str, str]:
        """Return the text of each example of either build. One that has moved keeps its path in the baseline."""
        wanted = [path for name in names for path in self._paths_for(name)]
        any_row = self._row(wanted[0], "", choice)
        assert any_row
        old, new = map(self._archive, self._comparer.cells(any_row))
        found = dict(self._examples_in(old, wanted))
        moved = {path: target for path in found if (target := self._new_place(path, new))}
        for path, target in moved.items():
            self._request.note(f"The example {path} has moved to {target}.")
        for path, text in self._examples_in(new, wanted):
            if path not in moved.values():
                found[path] = f"{found.get(path, '')}\n{text}"
        if not found:
            raise InputError(
                f"The wheels of {self._profile.name} have no example at {', '.join(wanted)}.",
                f"Give {PREFIX} with a folder, file or glob in the wheel. An example runs code as `__main__`.",
            )
        return found

    def _paths_for(self, name: str) -> list[str]:
        if path := path_in_wheel(name):
            return [path]
        if not self._examples.folders:
            raise InputError(
                f"firstbad does not know where the wheel of {self._profile.name} keeps its examples.",
                f"Give their folder, as in {PREFIX}{self._profile.name}/examples.",
            )
        return self._examples.folders

    def _archive(self, cell: Cell) -> Archive | None:
        """Return the wheel of a cell's build. If it has none or cannot be installed, its runs will say so."""
        build, archives = cell.builds[0], self._request.archives
        if build.release and not build.get_wheel:
            return archives.for_release(build.release)
        with suppress(Unbuildable):
            pin = self._request.engine.resolver.lock(cell).pins[build.distribution]
            return archives.for_wheel(pin.wheel) if pin.wheel else None
        return None

    def _examples_in(self, wheel: Archive | None, wanted: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Yield the path and text of each example that is one of `wanted`, lies in one, or matches one as a glob."""
        if wheel is None:
            return
        for path in (each for each in wheel.files if each.endswith(".py")):
            is_inside = any(fnmatchcase(path, each) or fnmatchcase(path, f"{each}/*") for each in wanted)
            if path in wanted or (is_inside and re.search(self._examples.runnable, wheel.text(path))):
                yield path, wheel.text(path)

    def _new_place(self, path: str, wheel: Archive | None) -> str | None:
        """Return where an example has moved to, as its script will find it: the only other file of that name."""
        if wheel is None or path in wheel.files:
            return None
        folders, name = folders_to_search(path, self._examples), PurePosixPath(path).name
        found = [each for each in wheel.files if any(fnmatchcase(each, f"{folder}*/{name}") for folder in folders)]
        return found[0] if len(found) == 1 else None
