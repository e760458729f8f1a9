"""Ordered builds under test: the loop between a search, which only chooses, and the runner."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from firstbad import activity
from firstbad.analysis.build_runs import BuildRuns
from firstbad.analysis.hints import Hints
from firstbad.engine.request import Request
from firstbad.index.archives import Peeker
from firstbad.judging.criterion import BugCriterion
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.events import Event
from firstbad.model.records import Verdict
from firstbad.model.repro import Repro
from firstbad.model.run import Run, RunSpec
from firstbad.search import edges
from firstbad.search.edges import Answers, Boundary, Edge, History, Verdicts

T = TypeVar("T")


class Stage:
    def __init__(self, request: Request, title: str, by_build: Sequence[BuildRuns], hints: Hints | None) -> None:
        self.title = title
        self.by_build = by_build
        self.builds = [on_build.build for on_build in by_build]
        self.criterion = BugCriterion()
        self.gallops = False  # its searches work outwards from where the bug was seen
        self.may_guess = False  # whether a spare core runs the build that its searches may want next
        self._hints = hints
        self._workers = request.workers
        self._runner = request.runner
        self._may_recall = hints is not None

    def __len__(self) -> int:
        return len(self.builds)

    @property
    def newest(self) -> int:
        return len(self) - 1

    def run(self, index: int) -> Run:
        """The build's first run. Unless there is one already, this installs the build and runs the script."""
        return self.by_build[index].run(self.criterion)

    def run_all(self, indexes: Sequence[int]) -> None:
        """Side by side where there is room. Their runs are then entered in order, which takes no further run."""
        if self._room() > 1:
            self.run_ahead([self.by_build[index].spec for index in indexes])
        for index in indexes:
            self.run(index)

    def run_ahead(self, specs: Sequence[RunSpec]) -> list[Run]:
        """Side by side, and off the record. Whoever then asks for one of these runs gets it with no further run."""
        return self._workers.each(self._run_unlogged, specs, self._room(), counted=False)

    def repeat(self, indexes: Sequence[int], *, traced: bool = False) -> list[Run]:
        """One more run of each of these tested builds, side by side where there is room."""
        by_build = [self.by_build[index] for index in indexes]
        at_once = self._workers.room_for_more_like([each.first for each in by_build])
        runs = self._workers.each(lambda each: each.repeat(traced=traced), by_build, at_once, counted=False)
        self._runner.log.put_last(runs)
        return runs

    def tested(self) -> dict[int, Run]:
        """The first run of each build that has one, oldest first."""
        return {index: on_build.first for index, on_build in enumerate(self.by_build) if on_build.runs}

    def verdicts(self) -> dict[int, Verdict]:
        return {index: self.criterion.verdict(run) for index, run in self.tested().items()}

    def having(self, verdict: Verdict) -> list[int]:
        return [index for index, found in self.verdicts().items() if found == verdict]

    def count_runs(self) -> int:
        return sum(len(on_build.runs) for on_build in self.by_build)

    def judge_by(self, criterion: BugCriterion) -> None:
        """From now on, and for what has been tested. A build that was run repeatedly keeps its repairs."""
        self.criterion = criterion
        for on_build in self.by_build:
            if len(on_build.runs) == 1:
                on_build.start_over(criterion)

    def follow(self, search: Callable[[History, Verdicts], T | int]) -> T:
        """Test the builds that `search` names, until it gives an answer instead."""
        guesses: tuple[Verdict, ...] = ("good", "bad")
        while True:
            verdicts = self.verdicts()
            sought = edges.badness(verdicts)
            ask = partial(search, self._history(sought))
            if not isinstance(answer := ask(verdicts), int):
                return answer
            self._advance(edges.lookahead(ask, verdicts, guesses, self._horizon), sought)

    def edge_from(self, bad: int, step: int) -> Edge:
        return self.follow(lambda history, verdicts: edges.nearest_edge(history, verdicts, bad, step))

    def known_edge(self, bad: int, step: int) -> Edge | None:
        """The edge, if the runs so far have settled it."""
        found = edges.follow(self.plain_history, self.verdicts(), bad, step, [])
        return None if isinstance(found, int) else found

    def boundary_from(self, start: int, step: int, holds: Callable[[Run], bool | None]) -> Boundary:
        """How far `holds`, which is true of the build `start`, stays true."""
        while True:
            answers = {index: holds(run) for index, run in self.tested().items()}
            ask = partial(edges.boundary, self._history(answers), start=start, step=step)
            if not isinstance(answer := ask(answers), int):
                return answer
            self._advance(edges.lookahead(ask, answers, (False, True), self._horizon), answers)

    @property
    def _horizon(self) -> int:
        """The builds of one round, and two more to be made ready meanwhile."""
        return self._workers.slots + 2

    @property
    def plain_history(self) -> History:
        """With no hints."""
        return History([build.made for build in self.builds], series=self._series)

    @property
    def _series(self) -> list[tuple[int, ...] | None] | None:
        return [build.series for build in self.builds] if self.gallops else None

    def _history(self, sought: Answers) -> History:
        if not self._hints:
            return self.plain_history
        bad = self.having("bad")
        failure = self.by_build[bad[-1]].first.outcome.signature if bad else None
        weights = self._hints.weights(self.verdicts(), sought, failure, self.gallops)
        return History([build.made for build in self.builds], weights, self._series)

    def _advance(self, wanted: list[int], sought: Answers) -> None:
        """Test the first of `wanted`, or as many as there is room for."""
        if self._recall_instead_of(wanted[0]):
            return
        slots = self._workers.slots
        activity.tell(Event("left", count=self._runs_left(sought)))
        upcoming = [self.by_build[index].spec for index in wanted[slots:]]
        has_spare_room = self.may_guess and bool(self._ran()) and self._room() > slots
        with self._workers.preparing(upcoming, self._run_unlogged if has_spare_room else None):
            self._workers.each(self.run, wanted[:slots], slots, counted=False)

    def _run_unlogged(self, spec: RunSpec) -> Run:
        return self._runner.unlogged().run(spec, self.criterion)

    def _ran(self) -> list[Run]:
        return [run for run in self.tested().values() if run.outcome.ran]

    def _room(self) -> int:
        return self._workers.room_for_more_like(self._ran())

    def _recall_instead_of(self, wanted: int) -> bool:
        """Before the first new run, count whatever earlier commands found out about these builds."""
        if not self._may_recall or self.by_build[wanted].takes_no_run():
            return False
        self._may_recall = False
        stored = [each.run(self.criterion) for each in self.by_build if not each.runs and each.takes_no_run()]
        return bool(stored)

    def _runs_left(self, sought: Answers) -> int:
        spans = [high - low for low, high in edges.open_spans(sought)]
        return math.ceil(sum(map(math.log2, spans)) if spans else math.log2(len(self)) + 1)


class Stages:
    """Makes the stages of one repro, and remembers them for the finding."""

    def __init__(self, request: Request, repro: Repro) -> None:
        self.made: list[Stage] = []
        self._request = request
        self._repro = repro
        self._planner = request.planner(repro)

    def plan(self, builds: Sequence[Build], prefer_python: str | None = None) -> list[BuildRuns]:
        """Choose a cell for each build. Nothing is run yet."""
        return [self.for_cell(cell) for cell in self._planner.cells(builds, prefer_python)]

    def for_cell(self, cell: Cell, runs: Iterable[Run] = ()) -> BuildRuns:
        return BuildRuns(self._repro.spec(cell), self._request.runner, runs)

    def make(self, title: str, by_build: Sequence[BuildRuns], criterion: BugCriterion) -> Stage:
        engine, hints = self._request.engine, None
        if self._request.options.hints:
            builds = [on_build.build for on_build in by_build]
            hints = Hints(Peeker(engine.http, engine.cache.store), builds, self._repro.script.text)
        stage = Stage(self._request, title, by_build, hints)
        stage.criterion = criterion
        self.made.append(stage)
        return stage
