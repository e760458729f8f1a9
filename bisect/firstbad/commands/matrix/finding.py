"""The result of `matrix`, and how it is shown."""

from collections import Counter, defaultdict
from typing import Literal

from firstbad.model.outcome import Signature, Status
from firstbad.model.record import Record
from firstbad.model.sentences import count_noun, format_size
from firstbad.output import parts
from firstbad.output.blocks import (
    Facts,
    JunitCase,
    JunitResult,
    Row,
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
from firstbad.output.parts import case_name, junit_case, outcome_tone, run_at

_COLUMN_PADDING = 4  # the most characters that a table adds to each column
_NOT_RUN = TableCell("not run", "muted")


class MatrixCell(Record):
    axes: dict[str, str]
    status: Status | Literal["impossible", "planned"]
    reason: str = ""
    run: int | None = None  # index into the finding's runs
    group: int | None = None  # index into the finding's groups


class MatrixFinding(Finding):
    command: Literal["matrix"] = "matrix"
    axes: dict[str, list[str]]
    cells: list[MatrixCell] = []  # those run, planned or impossible; a covering set leaves others out
    groups: list[Signature] = []  # the distinct failures, the bug first
    bug: str = ""  # "stated" where --expect or --any-failure says what the bug is
    factors: list[str] = []
    downloads: dict[str, int | None] = {}  # for a dry run: "name==version" -> bytes
    shard: str | None = None

    def sections(self, width: int) -> list[Section]:
        return [
            section(f"Matrix (shard {self.shard})" if self.shard else "Matrix", _results_grid(self, width)),
            section("Failures", _failures_table(self), facts(("Decided by", ", ".join(self.factors)))),
            section("Impossible cells", _reasons_table(self, "impossible")),
            section("Cells without a result", _reasons_table(self, "unbuildable", "skip")),
            section("Downloads", *_download_blocks(self)),
        ]

    def badge(self) -> TableCell:
        failing = sum(cell.group is not None for cell in self.cells)
        if failing and self.complete and self.exit_status <= 1:
            return TableCell(f"{failing:,} of {count_noun(len(self.cells), 'cell')} failed", "bad")
        return super().badge()

    def junit_cases(self) -> list[JunitCase]:
        return [_junit_case(self, cell) for cell in self.cells]


def _results_grid(finding: MatrixFinding, width: int) -> Table | None:
    """Build the table of results: the wide form if it fits in `width` characters, or else a row for each cell."""
    if not finding.cells:
        return None
    if finding.axes and _width(wide := _wide_grid(finding)) <= width:
        return wide
    rows = [
        _grid_row([cell.axes.get(name, "") for name in finding.axes], [_result_cell(finding, cell)])
        for cell in finding.cells
    ]
    return Table([*finding.axes, "Result"], rows, grid=True)


def _wide_grid(finding: MatrixFinding) -> Table:
    """Build a table with a column for each value of the last axis, and a row for each combination of the others."""
    *down, across = finding.axes
    lines: dict[tuple[str, ...], dict[str, TableCell]] = defaultdict(dict)
    for cell in finding.cells:
        labels = tuple(cell.axes.get(name, "") for name in down)
        lines[labels][cell.axes.get(across, "")] = _result_cell(finding, cell)
    columns = dict.fromkeys([*finding.axes[across], *(value for line in lines.values() for value in line)])
    rows = [_grid_row(list(labels), [line.get(value, _NOT_RUN) for value in columns]) for labels, line in lines.items()]
    return Table([*down, *(f"{across}={parts.short_label(value)}" for value in columns)], rows, grid=True)


def _grid_row(labels: list[str], results: list[TableCell]) -> Row:
    return row(*map(parts.short_label, labels), *results, key=any(cell.tone == "bad" for cell in results))


def _width(grid: Table) -> int:
    return sum(
        max(len(header), *(len(each.cells[column].text) for each in grid.rows)) + _COLUMN_PADDING
        for column, header in enumerate(grid.headers)
    )


def _result_cell(finding: MatrixFinding, cell: MatrixCell) -> TableCell:
    runs = parts.existing_runs(finding, cell.run)
    text = cell.status if cell.group is None else f"{cell.status} {parts.group_letter(cell.group)}"
    signature = finding.runs[runs[0]].signature if runs else None
    return TableCell(text, _tone(cell), runs=runs, hint=str(signature or cell.reason))


def _tone(cell: MatrixCell) -> Tone:
    if cell.status in ("impossible", "planned"):
        return "muted"
    if cell.group is None:
        return outcome_tone(cell.status)
    return "bad" if cell.group == 0 else "unknown"  # the first group is the bug


def _failures_table(finding: MatrixFinding) -> Table | None:
    sizes = Counter(cell.group for cell in finding.cells)
    examples = {cell.group: cell.run for cell in reversed(finding.cells)}
    rows = (
        row(
            TableCell(
                parts.group_letter(group),
                "unknown" if group else "bad",
                runs=parts.existing_runs(finding, examples.get(group)),
            ),
            f"{sizes[group]:,}",
            parts.signature_cell(signature),
        )
        for group, signature in enumerate(finding.groups)
    )
    return table(["Group", "Cells", "Failure"], rows)


def _reasons_table(finding: MatrixFinding, *statuses: str) -> Table | None:
    by_reason: dict[str, list[MatrixCell]] = defaultdict(list)
    for cell in finding.cells:
        if cell.status in statuses:
            by_reason[_cell_reason(finding, cell)].append(cell)
    rows = (row(f"{len(cells):,}", _shared_values(cells), why) for why, cells in by_reason.items())
    return table(["Cells", "All with", "Reason"], rows)


def _shared_values(cells: list[MatrixCell]) -> str:
    first = cells[0].axes
    shared = [name for name in first if all(cell.axes.get(name) == first[name] for cell in cells)]
    return parts.format_assignments({name: first[name] for name in shared})


def _cell_reason(finding: MatrixFinding, cell: MatrixCell) -> str:
    run = run_at(finding, cell.run)
    return cell.reason or (run.reason if run else "") or cell.status


def _download_blocks(finding: MatrixFinding) -> tuple[Table | None, Facts | None]:
    if not finding.downloads:
        return None, None
    largest_first = sorted(finding.downloads.items(), key=lambda item: -(item[1] or 0))
    rows = (row(pin, "unknown" if byte_count is None else format_size(byte_count)) for pin, byte_count in largest_first)
    known = [byte_count for byte_count in finding.downloads.values() if byte_count is not None]
    total = f"{format_size(sum(known))} in {count_noun(len(known), 'file')}"
    if unknown := len(finding.downloads) - len(known):
        total += f", and {unknown:,} of unknown size"
    return table(["Package", "Size"], rows), facts(("Total", total))


def _junit_case(finding: MatrixFinding, cell: MatrixCell) -> JunitCase:
    results: dict[str, JunitResult] = {"good": "passed", "bad": "failure"}
    result = results.get(outcome_tone(cell.status), "skipped") if cell.group is None else "failure"
    run = run_at(finding, cell.run)
    message = str(run.signature) if run and run.signature else _cell_reason(finding, cell)
    return junit_case(case_name(finding.repro, cell.axes), result, message, run)
