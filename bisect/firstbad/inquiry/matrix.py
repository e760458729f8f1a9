"""Runs one repro in the cells of a grid: all of them, or a covering set and what explains its failures."""

from collections.abc import Sequence
from statistics import mode

from firstbad.envs.planning import Planner
from firstbad.inquiry.choosing import of_matrix
from firstbad.inquiry.grid import Choice, Grid, shard_of
from firstbad.inquiry.question import Question
from firstbad.inquiry.tester import Tester
from firstbad.lab.workers import Workers
from firstbad.model.cell import Cell
from firstbad.model.experiment import Trial
from firstbad.model.repro import Repro
from firstbad.search import covering, factors
from firstbad.search.factors import Point


class Matrix:
    def __init__(self, repro: Repro, grid: Grid, planner: Planner, tester: Tester, workers: Workers) -> None:
        self.stated = Question.stated(repro.settings)
        self._repro = repro
        self._grid = grid
        self._planner = planner
        self._tester = tester
        self._workers = workers
        self._is_pairwise = repro.settings.cover == "pairwise"
        self._trials: dict[Point, Trial] = {}
        self._python: str | None = None  # the commonest among the first cells, which later ones keep to

    def first_cells(self, shard: str | None) -> Sequence[Cell]:
        if self._is_pairwise:
            return self._cells(covering.pairwise(self._grid.axes, self._is_possible))
        return shard_of(self._cells(self._grid.product()), shard)

    def run(self, shard: str | None) -> dict[Point, Trial]:
        self._run(self.first_cells(shard))
        while self._is_pairwise and (points := self._wanted()):
            self._run(self._cells([dict(zip(self._grid.axes, point, strict=True)) for point in points]))
        return self._trials

    def _cells(self, choices: list[Choice]) -> list[Cell]:
        drafts = [self._grid.draft(self._repro, choice) for choice in choices]
        cells = self._planner.together(drafts, self._python)
        if cells and not self._python:
            self._python = mode(cell.python for cell in cells)
        return cells

    def _is_possible(self, choice: Choice) -> bool:
        return self._planner.is_possible(self._grid.draft(self._repro, choice))

    def _run(self, cells: Sequence[Cell]) -> None:
        trials = self._workers.each(self._test, cells, self._workers.room_for(cells))
        for cell, trial in zip(cells, trials, strict=True):
            self._trials[tuple(value for _, value in cell.axes)] = trial

    def _test(self, cell: Cell) -> Trial:
        return self._tester.test(self._repro.experiment(cell), self.stated)

    def _wanted(self) -> list[Point]:
        question = self.stated
        if question.is_open:
            failing = ((trial.cell.builds, trial.outcome.signature) for trial in self._trials.values())
            question = of_matrix([(builds[0].label if builds else "", each) for builds, each in failing if each])
        verdicts = {point: question.verdict(trial) for point, trial in self._trials.items()}
        results = {point: verdict == "bad" for point, verdict in verdicts.items() if verdict != "unknown"}
        return factors.wanted(self._grid.axes, results, self._trials.keys())
