"""The result of `qualify`, and how it is shown."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from firstbad.model.build import MISFIT_REASON
from firstbad.model.outcome import Signature
from firstbad.model.record import Record
from firstbad.output import parts
from firstbad.output.blocks import (
    Block,
    JunitCase,
    JunitResult,
    Section,
    Table,
    TableCell,
    Tone,
    facts,
    row,
    section,
    table,
)
from firstbad.output.finding import Finding
from firstbad.output.parts import case_name, junit_case, run_at

# The finding's key -> the heading of its list, and the word and tone of each entry.
_KINDS: dict[str, tuple[str, str, Tone]] = {
    "regressions": ("Regressions", "regression", "bad"),
    "fixes": ("Fixes", "fixed", "fixed"),
    "new_tests": ("New tests", "new", "good"),
    "still_failing": ("Still failing", "still failing", "unknown"),
    "flaky": ("Flaky", "flaky", "unknown"),
    "known": ("Known failures", "known", "muted"),
    "untested": ("Untested", "untested", "muted"),
    "not_reached": ("Not reached", "not reached", "muted"),
    "passing": ("Passing", "pass", "good"),
}
_SELDOM = ("new_tests", "not_reached")  # these are counted only if there are any
_TRACEBACKS = 5


class Entry(Record):
    """One repro, or one pytest test, in one cell of a qualification."""

    repro: str
    axes: dict[str, str] = {}
    baseline: int | None = None  # index into the finding's runs
    candidate: int | None = None
    signature: Signature | None = None  # the candidate's failure; the baseline's for a fix
    changed: bool = False  # both sides fail, in different ways
    uncollected: bool = False  # its file of tests was stopped before any of them was called
    reason: str = ""
    group: int | None = None  # regressions with one signature share a number
    first_bad: str | None = None
    # Its time on the candidate. The tests of a large file that pass or are skipped alike share one run on each build.
    seconds: float | None = None


class QualifyFinding(Finding):
    command: Literal["qualify"] = "qualify"
    package: str
    baseline: str
    candidate: str
    axes: dict[str, list[str]] = {}
    regressions: list[Entry] = []
    fixes: list[Entry] = []
    still_failing: list[Entry] = []
    untested: list[Entry] = []
    flaky: list[Entry] = []
    known: list[Entry] = []  # failures that the project lists, with its reason
    new_tests: list[Entry] = []  # they pass on the candidate, and the baseline lacks them or a name that they need
    not_reached: list[Entry] = []  # the files that were not finished when the time ran out; they have no runs
    passing: list[Entry] = []
    shard: str | None = None
    shard_plan: str | None = None  # a hash of how the files were divided, on which all shards must agree

    badge_words = ("No regression", "Regression")

    def sections(self, width: int) -> list[Section]:
        lists = [kind for kind in _KINDS if kind not in ("regressions", "passing")]
        return [
            _totals_section(self),
            section("Regressions", *_regression_blocks(self)),
            section("Every repro, by cell", _results_grid(self)),
            *(section(_KINDS[kind][0], _entries_table(self, kind)) for kind in lists),
        ]

    def junit_cases(self) -> list[JunitCase]:
        unchecked = set(map(id, [*unchecked_entries(self), *misfit_entries(self)]))
        return [_junit_case(self, kind, entry, id(entry) in unchecked) for kind, entry in _all_entries(self)]


def unchecked_entries(finding: QualifyFinding) -> list[Entry]:
    """Return the entries that keep a qualification from passing because their tests never ran.

    A matrix may have cells that cannot be installed, so those count only if the file was checked in no other cell.
    """
    compared = [*finding.regressions, *finding.fixes, *finding.passing, *finding.flaky]
    compared += [entry for entry in (*finding.still_failing, *finding.known) if not entry.uncollected]
    checked_files = set(map(file_name, compared))
    return [
        entry
        for entry in (*finding.still_failing, *finding.untested)
        if entry.uncollected and not (file_name(entry) in checked_files and _could_not_be_installed(entry, finding))
    ]


def misfit_entries(finding: QualifyFinding) -> list[Entry]:
    """Return the entries that were skipped because one side is a checkout that may not fit its base wheel.

    Each could hide a regression. Those that fail on the baseline or pass on the candidate could not, and are left out.
    """
    found = []
    for entry in finding.untested:
        old, new = run_at(finding, entry.baseline), run_at(finding, entry.candidate)
        if not old or not new or old.verdict == "bad" or new.verdict == "good":
            continue
        if old.reason.startswith(MISFIT_REASON) or new.reason.startswith(MISFIT_REASON):
            found.append(entry)
    return found


def can_pass(finding: QualifyFinding) -> bool:
    """Whether something was checked, and nothing that could hide a regression was left unchecked."""
    failures = (*finding.still_failing, *finding.known)
    has_checked = finding.passing or finding.fixes or any(not entry.uncollected for entry in failures)
    return bool(has_checked) and not unchecked_entries(finding) and not misfit_entries(finding)


def file_name(entry: Entry) -> str:
    return entry.repro.partition("::")[0]


def _could_not_be_installed(entry: Entry, finding: QualifyFinding) -> bool:
    runs = (run_at(finding, entry.baseline), run_at(finding, entry.candidate))
    return any(run and run.outcome == "unbuildable" for run in runs)


def _all_entries(finding: QualifyFinding) -> Iterator[tuple[str, Entry]]:
    """Yield every entry, with the key of the list that holds it."""
    return ((kind, entry) for kind in _KINDS for entry in getattr(finding, kind))


def _result_word(kind: str, entry: Entry) -> str:
    return "fails differently" if kind == "still_failing" and entry.changed else _KINDS[kind][1]


def _totals_section(finding: QualifyFinding) -> Section:
    title = f"Baseline {finding.package} {finding.baseline}, candidate {finding.candidate}"
    shown = {kind: each for kind, each in _KINDS.items() if kind not in _SELDOM or getattr(finding, kind)}
    sizes = [(len(getattr(finding, kind)), tone) for kind, (_, _, tone) in shown.items()]
    totals = row(*(TableCell(f"{size:,}", tone if size else "") for size, tone in sizes))
    return section(
        parts.short_label(title),
        table([heading for heading, _, _ in shown.values()], [totals]),
        facts(("Shard", finding.shard)),
    )


def _result_cell(finding: QualifyFinding, kind: str, entry: Entry) -> TableCell:
    runs = parts.existing_runs(finding, entry.candidate, entry.baseline)
    return TableCell(_result_word(kind, entry), _KINDS[kind][2], runs=runs, hint=str(entry.signature or entry.reason))


def _regression_blocks(finding: QualifyFinding) -> list[Block | None]:
    by_failure: dict[int | str, list[Entry]] = defaultdict(list)
    for entry in finding.regressions:
        by_failure[str(entry.signature) if entry.group is None else entry.group].append(entry)
    groups = {parts.group_letter(number): group for number, group in enumerate(by_failure.values())}
    legend = (
        row(name, f"{len(group):,}", parts.signature_cell(group[0].signature), group[0].reason)
        for name, group in groups.items()
    )
    members = (
        row(
            name,
            entry.repro,
            parts.format_assignments(entry.axes),
            _result_cell(finding, "regressions", entry),
            parts.short_label(entry.first_bad or ""),
            key=entry is group[0],
        )
        for name, group in groups.items()
        for entry in group
    )
    tracebacks = (
        parts.output_block(finding.runs[index], f"Traceback of group {name}, from {group[0].repro}", detail=True)
        for name, group in list(groups.items())[:_TRACEBACKS]
        for index in parts.existing_runs(finding, group[0].candidate)
    )
    return [
        table(["Group", "Cases", "Failure", "Reason"], legend),
        table(["Group", "Repro", "Cell", "Result", "First bad"], members),
        *tracebacks,
    ]


def _entries_table(finding: QualifyFinding, kind: str) -> Table | None:
    rows = (
        row(
            entry.repro,
            parts.format_assignments(entry.axes),
            _result_cell(finding, kind, entry),
            parts.signature_cell(entry.signature),
            entry.reason,
            key=entry.changed,
        )
        for entry in getattr(finding, kind)
    )
    return table(["Repro", "Cell", "Result", "Was" if kind == "fixes" else "Failure", "Reason"], rows)


def _results_grid(finding: QualifyFinding) -> Table | None:
    """Build the table with a row for each repro and a column for each cell. Only the HTML page shows it."""
    lines: dict[str, dict[str, TableCell]] = defaultdict(dict)
    places: dict[str, list[int]] = {}
    for kind, entry in _all_entries(finding):
        column = parts.format_assignments(entry.axes) or "Result"
        lines[entry.repro][column] = _result_cell(finding, kind, entry)
        places[column] = _column_order(finding, entry)
    columns = sorted(places, key=places.__getitem__)
    rows = [
        row(
            repro,
            *(line.get(column, TableCell("not run", "muted")) for column in columns),
            key=any(cell.tone == "bad" for cell in line.values()),
        )
        for repro, line in sorted(lines.items())
    ]
    return Table(["Repro", *columns], rows, grid=True, page_only=True) if rows else None


def _column_order(finding: QualifyFinding, entry: Entry) -> list[int]:
    """Return a key that sorts cells in the order in which the axes list their values."""
    return [
        values.index(entry.axes[name]) if entry.axes.get(name) in values else len(values)
        for name, values in finding.axes.items()
    ]


def _junit_case(finding: QualifyFinding, kind: str, entry: Entry, is_unchecked: bool) -> JunitCase:
    results: dict[str, JunitResult] = dict.fromkeys(("fixes", "new_tests", "passing"), "passed")
    results |= {"regressions": "failure", "not_reached": "error"}
    first_bad = f"first bad build {entry.first_bad}" if entry.first_bad else ""
    why = "; ".join(filter(None, [entry.reason, str(entry.signature or ""), first_bad]))
    message = ": ".join(filter(None, [_result_word(kind, entry), why]))
    run = run_at(finding, entry.candidate)
    result: JunitResult = "error" if is_unchecked else results.get(kind, "skipped")
    case = junit_case(case_name(entry.repro, entry.axes), result, message, run)
    return case if entry.seconds is None else replace(case, seconds=entry.seconds)
