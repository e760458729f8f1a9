"""Runs a suite's rows in a useful order, and keeps track of those that are not finished."""

from collections.abc import Iterator, Sequence

from firstbad.analysis.grid import Grid, axis_positions
from firstbad.commands.qualify.changed_code import score_by_changed_code
from firstbad.commands.qualify.compare import Row, RowComparer, RowComparison
from firstbad.commands.qualify.judge import judge_row
from firstbad.commands.qualify.shards import Durations
from firstbad.engine.request import Request
from firstbad.model.sentences import count_noun, join_first_few

_SHOWN = 5


class Schedule:
    def __init__(self, request: Request, comparer: RowComparer, grid: Grid, rows: Sequence[Row]) -> None:
        self.pairs: list[RowComparison] = []
        self._request = request
        self._comparer = comparer
        self._grid = grid
        self._rows = rows
        self._finished: set[int] = set()  # the ids of rows
        self._scores: dict[str, float] = {}

    def run(self, durations: Durations) -> None:
        """Judge every row. With a time limit, the files that are likeliest to execute changed code go first."""
        request, rows, options = self._request, self._rows, self._request.options
        if options.time_limit and len({row.repro.name for row in rows}) > 1 and not options.dependencies:
            self._scores = score_by_changed_code(request, self._comparer, rows)
        old = self._comparer.baseline
        at_once = request.workers.parallel_limit(self._grid.draft(row.repro, row.choice, [old]) for row in rows)
        cells = sorted({self._cell(row) for row in rows})
        # Few fork servers fit in memory, so only as many cells are worked on as keep the cores busy.
        cells_at_once = max(1, min(len(cells), at_once // 2))
        turns = {cell: number // cells_at_once for number, cell in enumerate(cells)}
        # With the long files first, no core is left to finish one of them alone. A time limit favours short ones.
        direction = 1 if options.time_limit else -1
        ordered = sorted(
            rows, key=lambda row: (-self._score(row), turns[self._cell(row)], direction * durations.seconds(row))
        )
        if options.time_limit:
            ordered.sort(key=self._is_stored, reverse=True)  # these cost no time
        self._comparer.share_cores(at_once, cells_at_once)
        request.workers.map_parallel(self._judge, ordered, at_once)

    def not_reached(self) -> list[Row]:
        return [row for row in self._rows if id(row) not in self._finished]

    def why_not_reached(self, row: Row) -> str:
        is_near_changes = self._score(row) > 0
        return "it was not finished" + (", and it may execute code that changed" if is_near_changes else "")

    def notes(self) -> Iterator[str]:
        """Yield what the reader should know about how the rows were run."""
        done = [row for row in self._rows if id(row) in self._finished]
        if any(self._scores.values()) and len(done) < len(self._rows):
            yield "The files that import or name the code that changed between the two builds were run first."
        if warm := {row.repro.name for row in done if row.repro.warm}:
            yield (
                f"{count_noun(len(warm), 'file')} ran in forks of a process that had made the slow imports. Each "
                "unexplained failure on the candidate was then run in a new process; --cold does that for all."
            )
        if any(row.repro.script.package_layout for row in done):
            yield from self._notes_on_package_tests()

    def _notes_on_package_tests(self) -> Iterator[str]:
        baseline, candidate = self._comparer.baseline, self._comparer.candidate
        yield (
            f"The tests live inside {baseline.package}. The checkout's copy of its code was left out of every run, "
            "and each run checked that the package was imported from the build."
        )
        old, new = (self._comparer.helpers_used[build] for build in (baseline, candidate))
        groups = {"neither build ships": old & new, f"{baseline} lacks": old - new, f"{candidate} lacks": new - old}
        for words, helpers in groups.items():
            if helpers:
                names = join_first_few(sorted(helpers), _SHOWN)
                yield f"These helpers, which {words}, came from the checkout: {names}."

    def _cell(self, row: Row) -> tuple[int, ...]:
        return tuple(axis_positions(row.choice, self._grid.axes))

    def _is_stored(self, row: Row) -> bool:
        """Whether the row has run on the baseline before, and so probably on the candidate too."""
        row = row.in_suite_environment()
        return self._request.runner.is_known(row.repro.spec(self._comparer.cells(row)[0]))

    def _score(self, row: Row) -> float:
        return self._scores.get(row.repro.name, 0.0)

    def _judge(self, row: Row) -> None:
        self.pairs.extend(judge_row(self._comparer, row))
        self._finished.add(id(row))
