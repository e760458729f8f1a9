"""The tables of a qualification's report, apart from those that group its regressions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from firstbad.commands.qualify.results import PASSES, Entry, Qualification, misfit_entries, unchecked_entries
from firstbad.model.sentences import count_noun, join_first_few
from firstbad.output import parts
from firstbad.output.blocks import (
    Block,
    Row,
    Section,
    Table,
    TableCell,
    Tone,
    bullets,
    facts,
    folded,
    row,
    section,
    table,
)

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
_MOST_EXAMPLES = 2
_SHORT_TABLE = 20  # rows; a longer table is cut if it stands before the regressions, and otherwise starts folded

Results = list[tuple[str, Entry]]  # entries, each with the key of its list


def result_word(kind: str, entry: Entry) -> str:
    if entry.since == "new":
        return "new regression"
    if entry.since == "mended":
        return "mended"
    return "fails differently" if kind == "still_failing" and entry.changed else _KINDS[kind][1]


def result_cell(finding: Qualification, kind: str, entry: Entry) -> TableCell:
    runs = parts.existing_runs(finding, entry.candidate, entry.baseline)
    tone = "fixed" if entry.since == "mended" else _KINDS[kind][2]
    return TableCell(result_word(kind, entry), tone, runs=runs, hint=str(entry.signature or entry.reason))


def totals_section(finding: Qualification) -> Section:
    candidate = "in this checkout" if finding.candidate == "." else finding.candidate
    title = f"Baseline {finding.package} {finding.baseline}, candidate {candidate}"
    if finding.dependencies:
        title = f"{finding.package} {candidate}, before and after moving to {finding.describe_dependencies()}"
    shown = {kind: each for kind, each in _KINDS.items() if kind not in _SELDOM or getattr(finding, kind)}
    sizes = [(len(getattr(finding, kind)), tone) for kind, (_, _, tone) in shown.items()]
    totals = row(*(TableCell(f"{size:,}", tone if size else "") for size, tone in sizes))
    return section(
        parts.short_label(title),
        facts(("Decision", finding.decision()), ("Shard", finding.shard)),
        table([heading for heading, _, _ in shown.values()], [totals], is_overview=True),
    )


def since_sections(finding: Qualification) -> list[Section]:
    """Build the sections on what is new and what is mended since an earlier qualification."""
    if not (since := finding.since):
        return []
    earlier = parts.short_label(since.candidate)
    new = [entry for entry in finding.regressions if entry.since == "new"]
    unsettled = [] if finding.shard else since.unsettled  # another shard may have run them
    return [
        section(f"New since {earlier}", *_first_entries(finding, "regressions", new)),
        section(f"Mended since {earlier}", *_first_entries(finding, "passing", finding.mended())),
        section(
            f"Regressions of {earlier} that were not seen to be mended",
            _entries_table(finding, "untested", unsettled, "Was"),
        ),
    ]


def _first_entries(finding: Qualification, kind: str, entries: list[Entry]) -> list[Block | None]:
    shown = _entries_table(finding, kind, entries[:_SHORT_TABLE], "Failure" if kind == "regressions" else "Was")
    left_out = len(entries) - _SHORT_TABLE
    return [shown, bullets([f"And {left_out:,} more, in the HTML and JSON reports."] if left_out > 0 else [])]


def list_section(finding: Qualification, kind: str) -> Section:
    entries = getattr(finding, kind)
    make_section = folded if len(entries) > _SHORT_TABLE else section
    heading = "Was" if kind == "fixes" else "Failure"
    return make_section(_KINDS[kind][0], _entries_table(finding, kind, entries, heading))


def _entries_table(finding: Qualification, kind: str, entries: Iterable[Entry], failure_heading: str) -> Table | None:
    rows = (
        row(
            entry.repro,
            parts.format_assignments(entry.axes),
            result_cell(finding, kind, entry),
            parts.signature_cell(entry.signature),
            entry.reason,
            key=entry.changed,
        )
        for entry in entries
    )
    return table(["Repro", "Cell", "Result", failure_heading, "Reason"], rows)


def axes_grid(finding: Qualification) -> Table | None:
    """Sum up each cell. Pythons are the columns, and each choice of the other axes has a row for each build."""
    if not finding.axes:
        return None
    across = "python" if "python" in finding.axes else list(finding.axes)[-1]
    down = [name for name in finding.axes if name != across]
    lines: dict[tuple[str, ...], dict[str, Results]] = defaultdict(lambda: defaultdict(list))
    in_cells = (each for each in finding.entries() if each[1].axes.keys() >= finding.axes.keys())
    for kind, entry in sorted(in_cells, key=lambda each: _axis_order(finding, each[1].axes)):
        lines[tuple(entry.axes[name] for name in down)][entry.axes[across]].append((kind, entry))
    columns = finding.axes[across]
    old, new = parts.short_label(finding.baseline), parts.short_label(finding.candidate)
    new += f" with {finding.describe_dependencies()}" if finding.dependencies else ""
    rows: list[Row] = []
    for values, line in lines.items():
        rows.append(row(old, *values, *(_baseline_summary(finding, line[column]) for column in columns)))
        rows.append(row(new, *values, *(_candidate_summary(finding, line[column]) for column in columns), key=True))
    return table([finding.package, *down, *(f"{across} {column}" for column in columns)], rows, is_overview=True)


def _baseline_summary(finding: Qualification, results: Results) -> TableCell:
    runs = (parts.run_at(finding, entry.baseline) for kind, entry in results if kind != "passing")
    passed = sum(kind == "passing" for kind, _ in results) + sum(bool(run and run.verdict == "good") for run in runs)
    return TableCell(f"{passed:,} of {len(results):,} pass" if results else "not run")


def _candidate_summary(finding: Qualification, results: Results) -> TableCell:
    counts = Counter(kind for kind, _ in results)
    hint = ", ".join(f"{count:,} {_KINDS[kind][0].lower()}" for kind, count in counts.items())
    if counts["regressions"]:
        first = next(entry for kind, entry in results if kind == "regressions")
        runs = parts.existing_runs(finding, first.candidate, first.baseline)
        return TableCell(count_noun(counts["regressions"], "regression"), "bad", runs=runs, hint=hint)
    if passed := sum(counts[kind] for kind in PASSES):
        tone: Tone = "unknown" if counts["not_reached"] else "good"
        return TableCell(f"{passed:,} of {len(results):,} pass", tone, hint=hint)
    return TableCell("nothing passes" if len(results) > counts["not_reached"] else "not run", "unknown", hint=hint)


def not_tested_blocks(finding: Qualification) -> list[Block | None]:
    """Sum up, by reason, the rows that say nothing about the candidate. Those that forbid a go come first."""
    blocking = set(map(id, [*unchecked_entries(finding), *misfit_entries(finding), *finding.not_reached]))
    by_reason: dict[tuple[bool, str], list[Entry]] = defaultdict(list)
    for why, entry in _entries_without_an_answer(finding):
        by_reason[id(entry) in blocking, why].append(entry)
    ordered = sorted(by_reason.items(), key=lambda item: (not item[0][0], -len(item[1])))
    rows = (
        row(
            f"{len(entries):,}",
            TableCell(why, clip=True),
            join_first_few(list(dict.fromkeys(entry.repro for entry in entries)), _MOST_EXAMPLES),
            TableCell("could hide a regression", "unknown") if is_blocking else "",
            key=is_blocking,
        )
        for (is_blocking, why), entries in ordered
    )
    return [table(["Cases", "Why", "Repros", "Risk"], rows), bullets(list(_other_gaps(finding)))]


def _entries_without_an_answer(finding: Qualification) -> Iterator[tuple[str, Entry]]:
    yield from ((entry.reason or "no reason was recorded", entry) for entry in finding.untested)
    yield from (("not reached before the qualification was stopped", entry) for entry in finding.not_reached)
    for entry in finding.still_failing:
        yield "stopped before any test ran" if entry.uncollected else "fails on the baseline too", entry
    yield from (("both passes and fails", entry) for entry in finding.flaky)
    yield from ((f"known: {entry.reason}", entry) for entry in finding.known)


def _other_gaps(finding: Qualification) -> Iterator[str]:
    if not finding.complete and not finding.not_reached:
        yield "The qualification was stopped before its end."
    if finding.shard:
        yield f"The rows of every shard but {finding.shard}."
    if held := [f"{each.package} {each.held_back_from}" for each in finding.upgrades if each.held_back_from]:
        yield f"Newer versions that the requirements or the Python rule out: {', '.join(dict.fromkeys(held))}."


def upgrades_table(finding: Qualification) -> Table | None:
    moved = dict.fromkeys((each.package, each.old, each.new) for each in finding.upgrades if each.old != each.new)
    return table(["Package", "From", "To"], (row(name, old or "absent", new or "absent") for name, old, new in moved))


def repros_grid(finding: Qualification) -> Table | None:
    """Build the table with a row for each repro and a column for each cell. Only the HTML page shows it."""
    lines: dict[str, dict[str, TableCell]] = defaultdict(dict)
    cells: dict[str, Mapping[str, str]] = {}
    for kind, entry in finding.entries():
        column = parts.format_assignments(entry.axes) or "Result"
        lines[entry.repro][column] = result_cell(finding, kind, entry)
        cells[column] = entry.axes
    columns = sorted(cells, key=lambda column: _axis_order(finding, cells[column]))
    rows = [
        row(
            repro,
            *(line.get(column, TableCell("not run", "muted")) for column in columns),
            key=any(cell.tone == "bad" for cell in line.values()),
        )
        for repro, line in sorted(lines.items())
    ]
    return Table(["Repro", *columns], rows, grid=True, page_only=True) if rows else None


def _axis_order(finding: Qualification, cell: Mapping[str, str]) -> list[int]:
    """Return a key that sorts cells in the order in which the axes list their values."""
    return [
        values.index(cell[name]) if cell.get(name) in values else len(values) for name, values in finding.axes.items()
    ]
