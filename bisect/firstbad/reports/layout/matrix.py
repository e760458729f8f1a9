"""The layout of a matrix."""

from collections import Counter, defaultdict

from firstbad.model.findings import MatrixCell, MatrixFinding
from firstbad.reports.blocks import Facts, Row, Section, Table, TableCell, Tone, facts, row, section, table
from firstbad.reports.layout import parts
from firstbad.reports.text import count, size

_NOT_RUN = TableCell("not run", "muted")
_GUTTER = 4  # what a table adds to each column, at most


def sections(finding: MatrixFinding, width: int) -> list[Section]:
    return [
        section(f"Matrix (shard {finding.shard})" if finding.shard else "Matrix", _grid(finding, width)),
        section("Failures", _legend(finding), facts(("Decided by", ", ".join(finding.factors)))),
        section("Impossible cells", _reasons(finding, "impossible")),
        section("Cells without a result", _reasons(finding, "unbuildable", "skip")),
        section("Downloads", *_downloads(finding)),
    ]


def _grid(finding: MatrixFinding, width: int) -> Table | None:
    if not finding.cells:
        return None
    if finding.axes and _width(wide := _last_axis_across(finding)) <= width:
        return wide
    rows = [
        _row([cell.axes.get(name, "") for name in finding.axes], [_result(finding, cell)]) for cell in finding.cells
    ]
    return Table([*finding.axes, "Result"], rows, grid=True)


def _last_axis_across(finding: MatrixFinding) -> Table:
    *down, across = finding.axes
    lines: dict[tuple[str, ...], dict[str, TableCell]] = defaultdict(dict)
    for cell in finding.cells:
        labels = tuple(cell.axes.get(name, "") for name in down)
        lines[labels][cell.axes.get(across, "")] = _result(finding, cell)
    columns = dict.fromkeys([*finding.axes[across], *(value for line in lines.values() for value in line)])
    rows = [_row(list(labels), [line.get(value, _NOT_RUN) for value in columns]) for labels, line in lines.items()]
    return Table([*down, *(f"{across}={parts.short(value)}" for value in columns)], rows, grid=True)


def _row(labels: list[str], results: list[TableCell]) -> Row:
    return row(*map(parts.short, labels), *results, key=any(cell.tone == "bad" for cell in results))


def _width(grid: Table) -> int:
    return sum(
        max(len(header), *(len(each.cells[column].text) for each in grid.rows)) + _GUTTER
        for column, header in enumerate(grid.headers)
    )


def _result(finding: MatrixFinding, cell: MatrixCell) -> TableCell:
    runs = parts.evidence(finding, cell.run)
    text = cell.status if cell.group is None else f"{cell.status} {parts.letter(cell.group)}"
    signature = finding.runs[runs[0]].signature if runs else None
    return TableCell(text, _tone(cell), runs=runs, hint=str(signature or cell.reason))


def _tone(cell: MatrixCell) -> Tone:
    if cell.status in ("impossible", "planned"):
        return "muted"
    if cell.group is None:
        return parts.outcome_tone(cell.status)
    return "bad" if cell.group == 0 else "unknown"  # the first group is the bug


def _legend(finding: MatrixFinding) -> Table | None:
    sizes = Counter(cell.group for cell in finding.cells)
    examples = {cell.group: cell.run for cell in reversed(finding.cells)}
    rows = (
        row(
            TableCell(
                parts.letter(group),
                "unknown" if group else "bad",
                runs=parts.evidence(finding, examples.get(group)),
            ),
            f"{sizes[group]:,}",
            parts.signature_cell(signature),
        )
        for group, signature in enumerate(finding.groups)
    )
    return table(["Group", "Cells", "Failure"], rows)


def _reasons(finding: MatrixFinding, *statuses: str) -> Table | None:
    by_reason: dict[str, list[MatrixCell]] = defaultdict(list)
    for cell in finding.cells:
        if cell.status in statuses:
            by_reason[reason(finding, cell)].append(cell)
    rows = (row(f"{len(cells):,}", _in_common(cells), why) for why, cells in by_reason.items())
    return table(["Cells", "All with", "Reason"], rows)


def _in_common(cells: list[MatrixCell]) -> str:
    first = cells[0].axes
    shared = [name for name in first if all(cell.axes.get(name) == first[name] for cell in cells)]
    return parts.assignments({name: first[name] for name in shared})


def reason(finding: MatrixFinding, cell: MatrixCell) -> str:
    runs = parts.evidence(finding, cell.run)
    return cell.reason or (finding.runs[runs[0]].reason if runs else "") or cell.status


def _downloads(finding: MatrixFinding) -> tuple[Table | None, Facts | None]:
    if not finding.downloads:
        return None, None
    largest_first = sorted(finding.downloads.items(), key=lambda item: -(item[1] or 0))
    rows = (row(pin, "unknown" if octets is None else size(octets)) for pin, octets in largest_first)
    known = [octets for octets in finding.downloads.values() if octets is not None]
    total = f"{size(sum(known))} in {count(len(known), 'file')}"
    if unknown := len(finding.downloads) - len(known):
        total += f", and {unknown:,} of unknown size"
    return table(["Package", "Size"], rows), facts(("Total", total))
