"""`firstbad matrix`: one repro in every cell of a grid, and which axes decide its outcome."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from packaging.version import InvalidVersion, Version

from firstbad.judging import bugs
from firstbad.judging.bugs import Bug, Failure
from firstbad.judging.likeness import Groups, same_bug
from firstbad.model.cell import Cell
from firstbad.model.errors import InputError, Unbuildable
from firstbad.model.events import Listener
from firstbad.model.findings import MatrixCell, MatrixFinding, Run
from firstbad.model.options import Options
from firstbad.model.signature import Signature
from firstbad.repro.loading import Repro
from firstbad.search import covering, factors
from firstbad.workflows.axes import Grid, shard_of
from firstbad.workflows.lab import Trial
from firstbad.workflows.session import Session, open_session

Choice = dict[str, str]


def matrix(
    repro: str | Path,
    options: Options | None = None,
    *,
    dry_run: bool = False,
    listener: Listener | None = None,
) -> MatrixFinding:
    """Run `repro` across `options.axes`, and those in its own settings."""
    with open_session(options, listener) as session:
        loaded = session.load(repro)
        if not loaded.options.axes:
            raise InputError("A matrix needs at least one axis.", "Give one like --axis ray=2.4.0,2.5.1.")
        if loaded.options.shard and loaded.options.cover == "pairwise":
            raise InputError(
                "A pairwise cover chooses cells as it goes, so it cannot be sharded.", "Drop one of the two."
            )
        table = Table(session, loaded)
        finding = MatrixFinding(repro=loaded.name, axes=table.grid.axes, shard=loaded.options.shard)
        if dry_run:
            table.plan(finding)
            session.lab.trials.clear()
            return session.finish(finding, [str(repro), "--dry-run"])
        table.fill(finding)
        return conclude(session.finish(finding, [str(repro)], table.stated))


class Table:
    def __init__(self, session: Session, repro: Repro) -> None:
        self.session = session
        self.repro = repro
        self.grid = Grid(session, repro.options.axes)
        self.stated = bugs.stated(repro.options.expect, repro.options.any_failure)
        self.trials: dict[tuple[str, ...], Trial] = {}
        self._python: str | None = None

    def plan(self, finding: MatrixFinding) -> None:
        for cell in self._first_cells():
            try:
                finding.downloads |= self._downloads(cell)
                finding.cells.append(MatrixCell(axes=dict(cell.axes), status="planned"))
            except Unbuildable as error:
                finding.cells.append(MatrixCell(axes=dict(cell.axes), status="impossible", reason=error.message))
        planned = sum(cell.status == "planned" for cell in finding.cells)
        megabytes = sum(size or 0 for size in finding.downloads.values()) / 2**20
        downloads = f"{len(finding.downloads)} downloads ({megabytes:,.0f} MB)"
        finding.summary = f"{planned} of {len(finding.cells)} cells would run, after {downloads}."

    def fill(self, finding: MatrixFinding) -> None:
        self._run(self._first_cells())
        while self.repro.options.cover == "pairwise" and (more := self._wanted()):
            self._run(self._cells([dict(zip(self.grid.axes, values, strict=True)) for values in more]))
        self.session.lab.put_first(self.trials.values())
        positions = self.session.positions()
        finding.bug = "stated" if self.stated else ""
        for values, trial in self.trials.items():
            finding.cells.append(
                MatrixCell(
                    axes=dict(zip(self.grid.axes, values, strict=True)),
                    status=trial.outcome.status if trial.lock else "impossible",
                    reason=trial.outcome.reason,
                    run=positions[trial],
                )
            )
        pythons = sorted({trial.cell.python for trial in self.trials.values() if trial.outcome.ran})
        if len(pythons) > 1 and "python" not in self.grid.axes:
            self.session.note(f"No one Python serves every cell, so it varies too: {', '.join(pythons)}.")

    def _first_cells(self) -> Sequence[Cell]:
        if self.repro.options.cover == "pairwise":
            return self._cells(covering.pairwise(self.grid.axes, self._is_possible))
        return shard_of(self._cells(self.grid.product()), self.repro.options.shard)

    def _cells(self, choices: list[Choice]) -> list[Cell]:
        drafts = [self.grid.draft(self.repro, choice) for choice in choices]
        cells = self.session.planner(self.repro).together(drafts, self._python)
        self._python = self._python or next(iter(Counter(cell.python for cell in cells).most_common(1)), [None])[0]
        return cells

    def _is_possible(self, choice: Choice) -> bool:
        return self.session.planner(self.repro).is_possible(self.grid.draft(self.repro, choice))

    def _run(self, cells: Sequence[Cell]) -> None:
        lab = self.session.lab
        trials = lab.each(lambda cell: lab.test(self.repro, cell, self.stated), cells, lab.workers(cells))
        self.trials |= {
            tuple(value for _, value in cell.axes): trial for cell, trial in zip(cells, trials, strict=True)
        }

    def _wanted(self) -> list[tuple[str, ...]]:
        failures = [trial for trial in self.trials.values() if trial.outcome.signature]
        bug: Bug | None = self.stated
        if not bug and failures:
            builds = [trial.cell.builds[0].label if trial.cell.builds else "" for trial in failures]
            bug = Failure(
                _main_failure([trial.outcome.signature for trial in failures if trial.outcome.signature], builds)
            )
        verdicts = {values: bug.verdict(trial.outcome) for values, trial in self.trials.items()} if bug else {}
        results = {values: verdict == "bad" for values, verdict in verdicts.items() if verdict != "unknown"}
        return factors.wanted(self.grid.axes, results, self.trials.keys())

    def _downloads(self, cell: Cell) -> dict[str, int | None]:
        machine, resolver = self.session.machine, self.session.lab.resolver
        resolver.check(cell)
        if not machine.interpreters.at_hand(cell.python):
            return {f"python=={cell.python}, and its packages": None}
        if unlisted := [build for build in cell.builds if build.obtain]:
            return {f"{build}, and its dependencies": None for build in unlisted}
        return machine.environments.downloads(self.session.lab.repaired_so_far(self.repro, cell)[1])


def conclude(finding: MatrixFinding) -> MatrixFinding:
    """Group the failures and explain the bug. It reads only the finding, so it serves merged shards too."""
    runs = [(cell, finding.runs[cell.run]) for cell in finding.cells if cell.run is not None]
    failing = [run for _, run in runs if run.signature and (run.verdict == "bad" or not finding.bug)]
    groups = Groups()
    if failing:
        main = _main_failure([run.signature for run in failing if run.signature], [run.build for run in failing])
        groups.add(main)
        for run in finding.runs if not finding.bug else ():
            if run.signature:
                run.verdict = "bad" if same_bug(main, run.signature) else "unknown"
    for cell, run in runs:
        cell.group = groups.add(run.signature) if run.signature else None
    finding.groups = groups.signatures
    judged = {tuple(cell.axes.values()): run.verdict == "bad" for cell, run in runs if run.verdict != "unknown"}
    explanation = factors.explain(finding.axes, judged)
    finding.factors, finding.exit_status = explanation.factors, 0 if judged else 3
    finding.summary = f"The script {explanation.sentence}{_others(runs)}." if judged else "No cell could be judged."
    return finding


def _others(runs: list[tuple[MatrixCell, Run]]) -> str:
    count = sum(bool(run.signature) and run.verdict == "unknown" for _, run in runs)
    return f" ({count} more {'cell fails' if count == 1 else 'cells fail'} in another way)" if count else ""


def _main_failure(signatures: list[Signature], builds: list[str]) -> Signature:
    """That of the newest build that fails; the commonest, if it has several."""
    groups = Groups()
    numbers = [groups.add(signature) for signature in signatures]
    counts = Counter(numbers)
    best = max(range(len(numbers)), key=lambda index: (_order(builds[index]), counts[numbers[index]]))
    return signatures[best]


def _order(label: str) -> Version:
    try:
        return Version(label)
    except InvalidVersion:
        return Version("9999")  # a nightly or a checkout
