"""`firstbad matrix`: one repro in every cell of a grid, and which axes decide its outcome."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import mode

from firstbad.analysis.choose_bug import criterion_for_matrix, main_failure
from firstbad.analysis.grid import Choice, Grid, items_in_shard
from firstbad.analysis.prepare_script import allow_porting, load_script
from firstbad.commands.matrix import covering, factors
from firstbad.commands.matrix.factors import Point
from firstbad.commands.matrix.finding import MatrixCell, MatrixFinding
from firstbad.commands.matrix.sentences import describe_explanation
from firstbad.engine.request import Request, open_request
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.same_bug import FailureGroups
from firstbad.model.cell import Cell
from firstbad.model.errors import InputError, Unbuildable
from firstbad.model.events import Listener
from firstbad.model.options import Options
from firstbad.model.outcome import Outcome
from firstbad.model.records import RunRecord
from firstbad.model.repro import Repro
from firstbad.model.run import Run, RunSpec
from firstbad.runner.setup_faults import describe_fault, remedy_for


class Matrix:
    """Chooses the cells of a matrix and runs the repro in them."""

    def __init__(self, request: Request, repro: Repro, grid: Grid) -> None:
        self.stated = BugCriterion.from_settings(repro.settings)
        self._request = request
        self._repro = repro
        self._grid = grid
        self._planner = request.planner(repro)
        self._is_pairwise = repro.settings.cover == "pairwise"
        self._runs: dict[Point, Run] = {}
        self._python: str | None = None  # the most common one among the first cells; later cells use it too

    def first_cells(self) -> Sequence[Cell]:
        """Return the cells to start with: a pairwise covering set, or else all the cells of this shard."""
        if self._is_pairwise:
            return self._plan_cells(covering.pairwise(self._grid.axes, self._is_possible))
        return items_in_shard(self._plan_cells(self._grid.product()), self._request.options.shard)

    def run(self) -> dict[Point, Run]:
        """Run the first cells. For a pairwise cover, add further cells until the failures are explained."""
        self._run_cells(self.first_cells())
        while self._is_pairwise and (points := self._next_points()):
            self._run_cells(self._plan_cells([dict(zip(self._grid.axes, point, strict=True)) for point in points]))
        return self._runs

    def _plan_cells(self, choices: list[Choice]) -> list[Cell]:
        drafts = [self._grid.draft(self._repro, choice) for choice in choices]
        cells = self._planner.choose_pythons(drafts, self._python)
        if cells and not self._python:
            self._python = mode(cell.python for cell in cells)
        return cells

    def _is_possible(self, choice: Choice) -> bool:
        return self._planner.is_possible(self._grid.draft(self._repro, choice))

    def _run_cells(self, cells: Sequence[Cell]) -> None:
        runner, workers = self._request.runner, self._request.workers
        runs = workers.map_parallel(
            lambda cell: runner.run(self._repro.spec(cell), self.stated), cells, workers.parallel_limit(cells)
        )
        for cell, run in zip(cells, runs, strict=True):
            self._runs[tuple(value for _, value in cell.axes)] = run

    def _next_points(self) -> list[Point]:
        """Return the axis values of the cells that would best explain the failures seen so far."""
        criterion = self.stated
        if not criterion.is_bug_known:
            failing = ((run.cell.builds, run.outcome.signature) for run in self._runs.values())
            criterion = criterion_for_matrix(
                [(builds[0].label if builds else "", each) for builds, each in failing if each]
            )
        verdicts = {point: criterion.verdict(run) for point, run in self._runs.items()}
        results = {point: verdict == "bad" for point, verdict in verdicts.items() if verdict != "unknown"}
        return factors.next_cells(self._grid.axes, results, self._runs.keys())


def matrix(
    repro: str | Path,
    options: Options | None = None,
    *,
    dry_run: bool = False,
    listener: Listener | None = None,
) -> MatrixFinding:
    """Run `repro` across `options.axes`, and those in its own settings."""
    with open_request(options, listener) as request:
        loaded, shard = allow_porting(request, load_script(request, repro)), request.options.shard
        if not loaded.settings.axes:
            raise InputError("A matrix needs at least one axis.", "Give one like --axis ray=2.4.0,2.5.1.")
        if shard and loaded.settings.cover == "pairwise":
            raise InputError(
                "--cover pairwise chooses cells from earlier results, so it cannot be used with --shard.",
                "Remove one of the two.",
            )
        grid = Grid(request, loaded.settings.axes, loaded.settings.pre)
        cells = Matrix(request, loaded, grid)
        finding = MatrixFinding(repro=loaded.name, axes=grid.axes, shard=shard)
        if dry_run:
            with request.deadline.enforce(finding):
                _fill_dry_run(request, finding, [loaded.spec(cell) for cell in cells.first_cells()])
            return request.finish(finding, [str(repro), "--dry-run"], cells.stated.verdict)
        with request.deadline.enforce(finding, partial(_record_progress, request, finding)):
            _add_cells(request, finding, cells.run())
        finding.bug = "stated" if cells.stated.is_bug_known else ""
        return conclude(request.finish(finding, [str(repro)], cells.stated.verdict))


def conclude(finding: MatrixFinding) -> MatrixFinding:
    """Group the failures, find the axes that decide the bug, and write the summary. It also works on merged shards."""
    runs = [(cell, finding.runs[cell.run]) for cell in finding.cells if cell.run is not None]
    failures = [(run.build, run.signature) for _, run in runs if run.signature and run.verdict == "bad"]
    groups = FailureGroups()
    if not finding.bug:  # choose the bug from all cells, since each shard saw only its own failures
        cell_runs = [run for _, run in runs]
        failures = [
            (run.build, run.signature) for run in cell_runs if run.signature and not _is_setup_failure(run, cell_runs)
        ]
        criterion = criterion_for_matrix(failures)
        for run in finding.runs:
            verdict = criterion.outcome_verdict(Outcome(status=run.outcome, signature=run.signature))
            run.verdict = "unknown" if _is_setup_failure(run, cell_runs) else verdict
    if failures:
        groups.add(main_failure(failures))
    for cell, run in runs:
        cell.group = groups.add(run.signature) if run.signature else None
    finding.groups = groups.signatures
    if not finding.complete:  # with only some cells run, naming factors would be a guess
        return finding
    judged = {tuple(cell.axes.values()): run.verdict == "bad" for cell, run in runs if run.verdict != "unknown"}
    explanation = factors.explain(finding.axes, judged)
    finding.factors, finding.exit_status = explanation.factors, 0 if judged else 3
    others = sum(run.signature is not None and run.verdict == "unknown" for _, run in runs)
    finding.summary = describe_explanation(explanation, finding.axes, others)
    if not judged and (fault := next((run.setup_fault for _, run in runs if run.setup_fault), None)):
        finding.summary = f"No cell could be judged: {describe_fault(fault)}."
        finding.notes = list(dict.fromkeys([*finding.notes, remedy_for(fault)]))
    return finding


def _record_progress(request: Request, finding: MatrixFinding) -> str:
    """Add the cells that were run before an interruption to the finding, and say how many of them fail."""
    tested = (run for run in request.runner.log.runs if request.runner.log.purpose(run) == "test")
    runs = {tuple(dict(run.cell.axes)[name] for name in finding.axes): run for run in tested}
    _add_cells(request, finding, runs)
    return f"of the {len(runs)} cells that were run, {sum(run.outcome.failed for run in runs.values())} fail"


def _is_setup_failure(run: RunRecord, runs: list[RunRecord]) -> bool:
    """Whether a run failed on its set-up, and not on the bug: the fault is certain, or every cell that ran has it."""
    fault = run.setup_fault
    ran = (each for each in runs if each.outcome not in ("unbuildable", "skip"))
    return fault is not None and (fault.is_certain or all(each.setup_fault == fault for each in ran))


def _add_cells(request: Request, finding: MatrixFinding, runs: Mapping[Point, Run]) -> None:
    request.runner.log.put_first(runs.values())
    positions = request.runner.log.positions()
    finding.cells = [
        MatrixCell(
            axes=dict(zip(finding.axes, values, strict=True)),
            status=run.outcome.status if run.lock else "impossible",
            reason=run.outcome.reason,
            run=positions[run],
        )
        for values, run in runs.items()
    ]
    pythons = sorted({run.cell.python for run in runs.values() if run.outcome.ran})
    if len(pythons) > 1 and "python" not in finding.axes:
        request.note(f"No single Python version works for every cell, so it varies too: {', '.join(pythons)}.")


def _fill_dry_run(request: Request, finding: MatrixFinding, specs: list[RunSpec]) -> None:
    """Add to the finding the cells that would run and what they would download."""
    for spec in specs:
        axes = dict(spec.cell.axes)
        try:
            finding.downloads |= _downloads_needed(request, spec)
            finding.cells.append(MatrixCell(axes=axes, status="planned"))
        except Unbuildable as error:
            finding.cells.append(MatrixCell(axes=axes, status="impossible", reason=error.message))
    planned = sum(cell.status == "planned" for cell in finding.cells)
    megabytes = sum(size or 0 for size in finding.downloads.values()) / 2**20
    downloads = f"{len(finding.downloads)} downloads ({megabytes:,.0f} MB)"
    finding.summary = f"{planned} of {len(finding.cells)} cells would run, after {downloads}."


def _downloads_needed(request: Request, spec: RunSpec) -> dict[str, int | None]:
    """Return what a run would download, with each size in bytes where it is known."""
    cell = spec.cell
    request.engine.resolver.check_python_support(cell)
    if not request.engine.interpreters.find_local(cell.python):
        return {f"python=={cell.python}, and its packages": None}
    if unlisted := [build for build in cell.builds if build.get_wheel]:
        return {f"{build}, and its dependencies": None for build in unlisted}
    _, lock = request.runner.expected_environment(spec)
    return request.engine.environments.downloads(lock)
