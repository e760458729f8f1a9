"""Connects a search, which only chooses the next build, to the runner that tests it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from firstbad import activity
from firstbad.analysis.build_runs import BuildRuns
from firstbad.analysis.hints import Hints
from firstbad.engine.request import Request
from firstbad.index.archives import WheelInspector
from firstbad.judging.criterion import BugCriterion
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.events import Event
from firstbad.model.records import Verdict
from firstbad.model.repro import Repro
from firstbad.model.run import Run, RunSpec
from firstbad.runner.ahead import LikelyRun
from firstbad.search import edges
from firstbad.search.edges import Answers, Boundary, Edge, History, Verdicts

T = TypeVar("T")
_SLOW_RUN = 2.0  # seconds
_WORTH_INSTALLING, _NEARLY_CERTAIN = 0.5, 0.75  # chances that a search will ask for a build


class Stage:
    """The ordered builds of one search, such as the releases or the commits between two, with their runs."""

    def __init__(self, request: Request, title: str, by_build: Sequence[BuildRuns], hints: Hints | None) -> None:
        self.title = title
        self.by_build = by_build
        self.builds = [build_runs.build for build_runs in by_build]
        self.criterion = BugCriterion()
        self.searches_outwards = False  # in growing strides, from where the bug was seen
        self.may_run_ahead = False  # whether spare cores run the builds that are nearly certain to be wanted
        self.keeps_wrong_guesses = False  # whether any run may serve as a sample later, so that more are run ahead
        self._hints = hints
        self._made_ahead: dict[int, Run] = {}  # by index; the finding lists only those that are asked for
        self._workers = request.workers
        self._runner = request.runner
        self._may_load_stored = hints is not None

    def __len__(self) -> int:
        return len(self.builds)

    @property
    def newest(self) -> int:
        return len(self) - 1

    def run(self, index: int) -> Run:
        """Return a build's first run. If there is none yet, install the build and run the script."""
        return self.by_build[index].run(self.criterion)

    def run_all(self, indexes: Sequence[int]) -> None:
        """Run these builds, in parallel if the machine has room, and log their runs in the given order."""
        if self._most_at_once() > 1:
            self.run_ahead([self.by_build[index].spec for index in indexes])
        for index in indexes:
            self.run(index)

    def run_ahead(self, specs: Sequence[RunSpec]) -> list[Run]:
        """Run these specs in parallel without logging them. Asking for one of them later reuses its run."""
        return self._workers.map_parallel(self._run_unlogged, specs, self._most_at_once(), counted=False)

    def repeat(self, indexes: Sequence[int], *, traced: bool = False) -> list[Run]:
        """Run each of these builds once more, in parallel if the machine has room."""
        by_build = [self.by_build[index] for index in indexes]
        at_once = self._workers.parallel_limit_for_repeats([each.first for each in by_build])
        runs = self._workers.map_parallel(lambda each: each.repeat(traced=traced), by_build, at_once, counted=False)
        self._runner.log.put_last(runs)
        return runs

    def tested(self) -> dict[int, Run]:
        """Return the first run of each build that has one, by index, oldest first."""
        return {index: build_runs.first for index, build_runs in enumerate(self.by_build) if build_runs.runs}

    def verdicts(self) -> dict[int, Verdict]:
        return {index: self.criterion.verdict(run) for index, run in self.tested().items()}

    def indexes_with(self, verdict: Verdict) -> list[int]:
        return [index for index, found in self.verdicts().items() if found == verdict]

    def count_runs(self) -> int:
        return sum(len(build_runs.runs) for build_runs in self.by_build)

    def passes_made_ahead(self) -> list[int]:
        """Return the builds that were good in a run made ahead, which no search has asked for."""
        made = self._made_ahead.copy().items()
        return [index for index, run in made if not self.by_build[index].runs and self.criterion.verdict(run) == "good"]

    @property
    def has_slow_runs(self) -> bool:
        """Whether even the quickest run took so long that those of little value are better left out."""
        return min((run.outcome.seconds for run in self._ran()), default=0) >= _SLOW_RUN

    def judge_by(self, criterion: BugCriterion) -> None:
        """Judge all runs by this criterion from now on. Builds with a single run have their repairs chosen again."""
        self.criterion = criterion
        for build_runs in self.by_build:
            if len(build_runs.runs) == 1:
                build_runs.start_over(criterion)

    def run_search(
        self, search: Callable[[History, Verdicts], T | int], whole: Callable[[History, Verdicts], object] | None = None
    ) -> T:
        """Test each build whose index `search` returns, until it returns something else. Return that.

        If other searches will follow, `whole` roughly stands for them all, and predicts the builds to prepare.
        """
        guesses: tuple[Verdict, ...] = ("good", "bad")
        while True:
            verdicts = self.verdicts()
            sought = edges.badness(verdicts)
            history = self._history(sought)
            ask = partial(search, history)
            if not isinstance(answer := ask(verdicts), int):
                return answer
            wanted = edges.lookahead(ask, verdicts, guesses, self._workers.slots)
            predict = partial(
                self._chances, partial(whole or search, history), verdicts, guesses, self.criterion.verdict
            )
            self._test_next(wanted, predict, sought)

    def edge_from(self, bad: int, step: int) -> Edge:
        """Test builds until it is known where the bad ones end, going from `bad` in the direction of `step`."""
        return self.run_search(lambda history, verdicts: edges.nearest_edge(history, verdicts, bad, step))

    def known_edge(self, bad: int, step: int) -> Edge | None:
        """Return where the bad builds end, from `bad` in the direction of `step`, if the runs so far settle it."""
        found = edges.edge_past_backports(self.plain_history, self.verdicts(), bad, step, [])
        return None if isinstance(found, int) else found

    def boundary_from(self, start: int, step: int, holds: Callable[[Run], bool | None]) -> Boundary:
        """Test builds from `start` in the direction of `step`, to find how far `holds` stays true of their runs."""
        while True:
            answers = {index: holds(run) for index, run in self.tested().items()}
            ask = partial(edges.boundary, self._history(answers), start=start, step=step)
            if not isinstance(answer := ask(answers), int):
                return answer
            wanted = edges.lookahead(ask, answers, (False, True), self._workers.slots)
            self._test_next(wanted, partial(self._chances, ask, answers, (False, True), holds), answers)

    @property
    def plain_history(self) -> History:
        """The builds' dates, with no hints about where a change is likely."""
        return History([build.created_at for build in self.builds], None, self._series, self._lacking_a_name())

    @property
    def _series(self) -> list[tuple[int, ...] | None] | None:
        return [build.series for build in self.builds] if self.searches_outwards else None

    def _lacking_a_name(self) -> set[int]:
        """Return the builds on which the script fails for want of a name or a keyword, even after any port."""
        faults = {index: run.outcome.setup_fault for index, run in self.tested().items()}
        return {index for index, fault in faults.items() if fault and fault.kind == "name"}

    def _history(self, sought: Answers) -> History:
        """Return the builds' dates, with hints about where a change is likely unless those are turned off."""
        if not self._hints:
            return self.plain_history
        bad = self.indexes_with("bad")
        failure = self.by_build[bad[-1]].first.outcome.signature if bad else None
        weights = self._hints.weights(self.verdicts(), sought, failure, self.searches_outwards)
        return History([build.created_at for build in self.builds], weights, self._series, self._lacking_a_name())

    def _chances(
        self,
        ask: Callable[[Mapping[int, T]], object],
        known: Mapping[int, T],
        guesses: Sequence[T],
        judge: Callable[[Run], T],
    ) -> dict[int, float]:
        """Estimate how likely a search is to ask for each build, in the light of the runs that were made ahead."""
        made_ahead = {index: judge(run) for index, run in self._made_ahead.copy().items()}
        return edges.chances(ask, {**made_ahead, **known}, guesses)

    def _test_next(self, wanted: list[int], chances: Callable[[], dict[int, float]], sought: Answers) -> None:
        """Test the `wanted` builds at once. Meanwhile, work on those that have good `chances` of being wanted later."""
        if self._load_stored_runs(wanted[0]):
            return
        activity.report_progress(Event("left", count=self._runs_left(sought)))
        now = [self.by_build[index].spec for index in wanted]
        at_once = self._most_at_once() if self._ran() else self._workers.parallel_limit_for_first_runs(now[0])
        may_run = self.may_run_ahead and at_once > self._workers.slots
        # Where a bug's edges lie is guessed from its failure, so nothing is certain until that has been seen.
        least_if_certain = _NEARLY_CERTAIN if any(sought.values()) else math.inf

        def plan() -> list[LikelyRun]:
            upcoming = []
            for index, chance in chances().items():
                if chance >= _WORTH_INSTALLING and index not in wanted:
                    is_a_guess = chance < least_if_certain
                    is_worth_running = may_run and (self.keeps_wrong_guesses or not is_a_guess)
                    run = partial(self._run_early, index) if is_worth_running else None
                    upcoming.append(LikelyRun(self.by_build[index].spec, run, is_a_guess))
            return sorted(upcoming, key=lambda each: each.is_a_guess)

        with self._workers.ahead.during(now, plan, at_once):
            self._workers.map_parallel(self.run, wanted, len(wanted), counted=False)

    def _run_early(self, index: int, spec: RunSpec) -> None:
        self._made_ahead[index] = self._run_unlogged(spec)

    def _run_unlogged(self, spec: RunSpec) -> Run:
        return self._runner.unlogged().run(spec, self.criterion)

    def _ran(self) -> list[Run]:
        return [run for run in self.tested().values() if run.outcome.ran]

    def _most_at_once(self) -> int:
        """Return how many runs like those so far the machine can hold at once."""
        return self._workers.parallel_limit_for_repeats(self._ran())

    def _load_stored_runs(self, wanted: int) -> bool:
        """Before the first new run, load every stored run of these builds. Return whether there were any."""
        if not self._may_load_stored or self.by_build[wanted].is_stored():
            return False
        self._may_load_stored = False
        stored = [each.run(self.criterion) for each in self.by_build if not each.runs and each.is_stored()]
        return bool(stored)

    def _runs_left(self, sought: Answers) -> int:
        """Estimate how many more runs the search needs, for the progress display."""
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
            builds = [build_runs.build for build_runs in by_build]
            hints = Hints(WheelInspector(engine.http, engine.cache.store), builds, self._repro.script.text)
        stage = Stage(self._request, title, by_build, hints)
        stage.criterion = criterion
        self.made.append(stage)
        return stage
