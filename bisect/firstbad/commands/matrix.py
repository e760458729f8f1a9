"""`firstbad matrix`: one repro in every cell of a grid, and which axes decide its outcome."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from firstbad.commands.arguments import load_script
from firstbad.commands.carrying import portable
from firstbad.commands.context import Context, open_context
from firstbad.inquiry.choosing import main_failure, of_matrix
from firstbad.inquiry.matrix import Matrix
from firstbad.judging.likeness import Groups
from firstbad.model.errors import InputError, Unbuildable
from firstbad.model.events import Listener
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.findings import MatrixCell, MatrixFinding, Run
from firstbad.model.options import Options
from firstbad.model.outcome import Outcome
from firstbad.reports.wording.factors import of_explanation
from firstbad.reports.wording.setup_faults import lack_of, remedy_for
from firstbad.search import factors


def matrix(
    repro: str | Path,
    options: Options | None = None,
    *,
    dry_run: bool = False,
    listener: Listener | None = None,
) -> MatrixFinding:
    """Run `repro` across `options.axes`, and those in its own settings."""
    with open_context(options, listener) as context:
        loaded, shard = portable(context, load_script(context, repro)), context.effort.shard
        if not loaded.settings.axes:
            raise InputError("A matrix needs at least one axis.", "Give one like --axis ray=2.4.0,2.5.1.")
        if shard and loaded.settings.cover == "pairwise":
            raise InputError(
                "A pairwise cover chooses cells as it goes, so it cannot be sharded.", "Drop one of the two."
            )
        grid = context.grid(loaded.settings.axes, loaded.settings.pre)
        cells = Matrix(loaded, grid, context.planner(loaded), context.tester, context.workers)
        finding = MatrixFinding(repro=loaded.name, axes=grid.axes, shard=shard)
        if dry_run:
            with context.stoppable(finding):
                _plan(context, finding, [loaded.experiment(cell) for cell in cells.first_cells(shard)])
            return context.finish(finding, [str(repro), "--dry-run"], cells.stated.verdict)
        with context.stoppable(finding, partial(_so_far, context, finding)):
            _record(context, finding, cells.run(shard))
        finding.bug = "" if cells.stated.is_open else "stated"
        return conclude(context.finish(finding, [str(repro)], cells.stated.verdict))


def conclude(finding: MatrixFinding) -> MatrixFinding:
    """Group the failures and explain the bug. It reads only the finding, so it serves merged shards too."""
    runs = [(cell, finding.runs[cell.run]) for cell in finding.cells if cell.run is not None]
    failures = [(run.build, run.signature) for _, run in runs if run.signature and run.verdict == "bad"]
    groups = Groups()
    if not finding.bug:  # a shard chose among its own failures, so the choice is made anew
        cells_runs = [run for _, run in runs]
        failures = [
            (run.build, run.signature) for run in cells_runs if run.signature and not _is_setup(run, cells_runs)
        ]
        question = of_matrix(failures)
        for run in finding.runs:
            verdict = question.verdict_of(Outcome(status=run.outcome, signature=run.signature))
            run.verdict = "unknown" if _is_setup(run, cells_runs) else verdict
    if failures:
        groups.add(main_failure(failures))
    for cell, run in runs:
        cell.group = groups.add(run.signature) if run.signature else None
    finding.groups = groups.signatures
    if not finding.complete:  # factors read off some of the cells would be a guess
        return finding
    judged = {tuple(cell.axes.values()): run.verdict == "bad" for cell, run in runs if run.verdict != "unknown"}
    explanation = factors.explain(finding.axes, judged)
    finding.factors, finding.exit_status = explanation.factors, 0 if judged else 3
    others = sum(run.signature is not None and run.verdict == "unknown" for _, run in runs)
    finding.summary = of_explanation(explanation, finding.axes, others)
    if not judged and (fault := next((run.setup_fault for _, run in runs if run.setup_fault), None)):
        finding.summary = f"No cell could be judged: {lack_of(fault)}."
        finding.notes = list(dict.fromkeys([*finding.notes, remedy_for(fault)]))
    return finding


def _so_far(context: Context, finding: MatrixFinding) -> str:
    tested = (trial for trial in context.ledger.trials if context.ledger.purpose(trial) == "test")
    trials = {tuple(dict(trial.cell.axes)[name] for name in finding.axes): trial for trial in tested}
    _record(context, finding, trials)
    return f"of the {len(trials)} cells that were run, {sum(trial.outcome.failed for trial in trials.values())} fail"


def _is_setup(run: Run, runs: list[Run]) -> bool:
    """A fault that is not certain can be the bug, if some cell gets past it."""
    fault = run.setup_fault
    ran = (each for each in runs if each.outcome not in ("unbuildable", "skip"))
    return fault is not None and (fault.is_certain or all(each.setup_fault == fault for each in ran))


def _record(context: Context, finding: MatrixFinding, trials: Mapping[tuple[str, ...], Trial]) -> None:
    context.ledger.put_first(trials.values())
    positions = context.ledger.positions()
    finding.cells = [
        MatrixCell(
            axes=dict(zip(finding.axes, values, strict=True)),
            status=trial.outcome.status if trial.lock else "impossible",
            reason=trial.outcome.reason,
            run=positions[trial],
        )
        for values, trial in trials.items()
    ]
    pythons = sorted({trial.cell.python for trial in trials.values() if trial.outcome.ran})
    if len(pythons) > 1 and "python" not in finding.axes:
        context.note(f"No one Python serves every cell, so it varies too: {', '.join(pythons)}.")


def _plan(context: Context, finding: MatrixFinding, experiments: list[Experiment]) -> None:
    for experiment in experiments:
        axes = dict(experiment.cell.axes)
        try:
            finding.downloads |= _downloads(context, experiment)
            finding.cells.append(MatrixCell(axes=axes, status="planned"))
        except Unbuildable as error:
            finding.cells.append(MatrixCell(axes=axes, status="impossible", reason=error.message))
    planned = sum(cell.status == "planned" for cell in finding.cells)
    megabytes = sum(size or 0 for size in finding.downloads.values()) / 2**20
    downloads = f"{len(finding.downloads)} downloads ({megabytes:,.0f} MB)"
    finding.summary = f"{planned} of {len(finding.cells)} cells would run, after {downloads}."


def _downloads(context: Context, experiment: Experiment) -> dict[str, int | None]:
    cell = experiment.cell
    context.resolver.check(cell)
    if not context.interpreters.at_hand(cell.python):
        return {f"python=={cell.python}, and its packages": None}
    if unlisted := [build for build in cell.builds if build.obtain]:
        return {f"{build}, and its dependencies": None for build in unlisted}
    _, lock = context.repairer.foresee(experiment)
    return context.environments.downloads(lock)
