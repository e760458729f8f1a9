"""The layout of a qualification."""

from collections import defaultdict
from collections.abc import Iterator

from firstbad.model.findings import Entry, QualifyFinding
from firstbad.reports.blocks import Block, Section, Table, TableCell, Tone, facts, row, section, table
from firstbad.reports.layout import parts

# The finding's key -> the heading of its list, and the word and tone of each entry.
_KINDS: dict[str, tuple[str, str, Tone]] = {
    "regressions": ("Regressions", "regression", "bad"),
    "fixes": ("Fixes", "fixed", "fixed"),
    "still_failing": ("Still failing", "still failing", "unknown"),
    "flaky": ("Flaky", "flaky", "unknown"),
    "known": ("Known failures", "known", "muted"),
    "untested": ("Untested", "untested", "muted"),
    "passing": ("Passing", "pass", "good"),
}
_TRACEBACKS = 5


def sections(finding: QualifyFinding) -> list[Section]:
    lists = [kind for kind in _KINDS if kind not in ("regressions", "passing")]
    return [
        _totals(finding),
        section("Regressions", *_regressions(finding)),
        section("Every repro, by cell", _heat_map(finding)),
        *(section(_KINDS[kind][0], _list(finding, kind)) for kind in lists),
    ]


def entries(finding: QualifyFinding) -> Iterator[tuple[str, Entry]]:
    """Every entry, with the key of the list that holds it."""
    return ((kind, entry) for kind in _KINDS for entry in getattr(finding, kind))


def word(kind: str, entry: Entry) -> str:
    return "fails differently" if kind == "still_failing" and entry.changed else _KINDS[kind][1]


def _totals(finding: QualifyFinding) -> Section:
    title = f"Baseline {finding.package} {finding.baseline}, candidate {finding.candidate}"
    sizes = [(len(getattr(finding, kind)), tone) for kind, (_, _, tone) in _KINDS.items()]
    totals = row(*(TableCell(f"{size:,}", tone if size else "") for size, tone in sizes))
    return section(
        parts.short(title),
        table([heading for heading, _, _ in _KINDS.values()], [totals]),
        facts(("Shard", finding.shard)),
    )


def _result(finding: QualifyFinding, kind: str, entry: Entry) -> TableCell:
    runs = parts.evidence(finding, entry.candidate, entry.baseline)
    return TableCell(word(kind, entry), _KINDS[kind][2], runs=runs, hint=str(entry.signature or entry.reason))


def _regressions(finding: QualifyFinding) -> list[Block | None]:
    by_failure: dict[int | str, list[Entry]] = defaultdict(list)
    for entry in finding.regressions:
        by_failure[str(entry.signature) if entry.group is None else entry.group].append(entry)
    groups = {parts.letter(number): group for number, group in enumerate(by_failure.values())}
    legend = (
        row(name, f"{len(group):,}", parts.signature_cell(group[0].signature), group[0].reason)
        for name, group in groups.items()
    )
    members = (
        row(
            name,
            entry.repro,
            parts.assignments(entry.axes),
            _result(finding, "regressions", entry),
            parts.short(entry.first_bad or ""),
            key=entry is group[0],
        )
        for name, group in groups.items()
        for entry in group
    )
    tracebacks = (
        parts.output(finding.runs[index], f"Traceback of group {name}, from {group[0].repro}", detail=True)
        for name, group in list(groups.items())[:_TRACEBACKS]
        for index in parts.evidence(finding, group[0].candidate)
    )
    return [
        table(["Group", "Cases", "Failure", "Reason"], legend),
        table(["Group", "Repro", "Cell", "Result", "First bad"], members),
        *tracebacks,
    ]


def _list(finding: QualifyFinding, kind: str) -> Table | None:
    rows = (
        row(
            entry.repro,
            parts.assignments(entry.axes),
            _result(finding, kind, entry),
            parts.signature_cell(entry.signature),
            entry.reason,
            key=entry.changed,
        )
        for entry in getattr(finding, kind)
    )
    return table(["Repro", "Cell", "Result", "Was" if kind == "fixes" else "Failure", "Reason"], rows)


def _heat_map(finding: QualifyFinding) -> Table | None:
    lines: dict[str, dict[str, TableCell]] = defaultdict(dict)
    places: dict[str, list[int]] = {}
    for kind, entry in entries(finding):
        column = parts.assignments(entry.axes) or "Result"
        lines[entry.repro][column] = _result(finding, kind, entry)
        places[column] = _place(finding, entry)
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


def _place(finding: QualifyFinding, entry: Entry) -> list[int]:
    """Sorts cells in the order in which the axes list their values."""
    return [
        values.index(entry.axes[name]) if entry.axes.get(name) in values else len(values)
        for name, values in finding.axes.items()
    ]
