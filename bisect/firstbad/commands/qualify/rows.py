"""Turns a suite's paths into the rows to run, and lets the rows share environments and imports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from firstbad.analysis.grid import Grid
from firstbad.analysis.tests_from import named_from, open_tests, path_in
from firstbad.commands.qualify.collect import Collected, collect
from firstbad.commands.qualify.compare import Row, RowComparer
from firstbad.commands.qualify.examples import ShippedExamples
from firstbad.commands.qualify.results import Entry
from firstbad.engine.request import Request
from firstbad.model.repro import Repro
from firstbad.repro.imports import requirement_name
from firstbad.repro.shared_imports import shared_imports
from firstbad.repro.shipped import PREFIX

_WORTH_SHARING = 3  # files with the same imports
_COMMON = 0.1  # the share of a package's test files that must need a requirement for all of them to get it


@dataclass
class SuiteRows:
    rows: list[Row] = field(default_factory=list)
    unrunnable: list[Entry] = field(default_factory=list)  # files that cannot be read, and examples that cannot run
    notes: list[str] = field(default_factory=list)


def find_rows(
    request: Request, comparer: RowComparer, package: str, paths: Sequence[str | Path], grid: Grid
) -> SuiteRows:
    """Return each file of the suite once for every cell. Every shard finds the same rows."""
    shipped = [str(each) for each in paths if str(each).startswith(PREFIX)]
    found = SuiteRows()
    if on_disk := [each for each in paths if str(each) not in shipped]:
        collected = _collect(request, package, on_disk)
        common, choices = _common_requirements(request, collected.repros), grid.product(len(collected.repros))
        for repro in collected.repros:
            warm = replace(repro, warm=shared_imports(repro.script, package, request.profiles))
            found.rows += [Row(warm, choice, common if repro.script.package_layout else ()) for choice in choices]
        found.unrunnable, found.notes = collected.unreadable, collected.notes
    if shipped:
        examples = ShippedExamples(request, comparer, request.profiles.get(package))
        rows, skipped = examples.collect(shipped, grid.product())
        found.rows += rows
        found.unrunnable += skipped
    found.rows = _cold_unless_shared(request, found.rows)
    return found


def _collect(request: Request, package: str, paths: Sequence[str | Path]) -> Collected:
    """Load the files at these paths, which are on the disk or in what --tests-from names."""
    with open_tests(request) as root:
        parts = (str(each).partition("::") for each in paths)
        real = [f"{path_in(root, file, request.options.tests_from)}{mark}{test}" for file, mark, test in parts]
        collected = collect(real, package, request.loader, request.profiles)
    for entry in collected.unreadable if root else ():
        entry.repro, entry.reason = (text.replace(f"{root}/", "") for text in (entry.repro, entry.reason))
    return replace(collected, repros=[named_from(root, each) for each in collected.repros])


def _common_requirements(request: Request, repros: Sequence[Repro]) -> tuple[str, ...]:
    """Return what many of a package's own test files need. A framework goes only to the files that ask for it."""
    profiles, own = request.profiles, [each for each in repros if each.script.package_layout]
    backends = [profile.backends.packages.values() for profile in profiles.all() if profile.backends]
    frameworks = {requirement_name(each) for lists in backends for packages in lists for each in packages}
    frameworks |= {profile.name for profile in profiles.all() if profile.is_framework}
    counts = Counter(each for repro in own for each in repro.requirements)
    common = (each for each, count in counts.items() if count >= _COMMON * len(own))
    return tuple(sorted(each for each in common if not requirement_name(each).startswith(tuple(frameworks))))


def _cold_unless_shared(request: Request, rows: list[Row]) -> list[Row]:
    """Leave a row warm only if enough other files make the same imports to pay for a process that holds them."""
    options = request.options
    files = Counter(imports for imports, _ in {(row.repro.warm, row.repro.name) for row in rows})
    may_warm = not (options.cold or options.cluster or options.gpu)
    return [
        row
        if may_warm and files[row.repro.warm] >= _WORTH_SHARING and not row.repro.settings.expect
        else replace(row, repro=replace(row.repro, warm=()))
        for row in rows
    ]
