"""Ordered builds under test: the loop between a search, which only chooses, and the tester."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from firstbad.envs.planning import Planner
from firstbad.host.peeking import Peeker
from firstbad.inquiry.hints import Hints
from firstbad.inquiry.question import Question
from firstbad.inquiry.specimen import Specimen
from firstbad.inquiry.tester import Tester
from firstbad.lab.workers import Workers
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.events import Event, Listener
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.findings import Verdict
from firstbad.model.repro import Repro
from firstbad.search import edges
from firstbad.search.edges import Answers, Boundary, Edge, History, Verdicts

T = TypeVar("T")


class Line:
    def __init__(
        self,
        title: str,
        specimens: Sequence[Specimen],
        hints: Hints | None,
        workers: Workers,
        tester: Tester,
        tell: Listener,
    ) -> None:
        self.title = title
        self.specimens = specimens
        self.builds = [specimen.build for specimen in specimens]
        self.question = Question()
        self.gallops = False  # its searches work outwards from where the bug was seen
        self.may_guess = False  # whether a spare core runs the build that its searches may want next
        self._hints = hints
        self._workers = workers
        self._tester = tester
        self._tell = tell
        self._may_recall = hints is not None

    def __len__(self) -> int:
        return len(self.builds)

    @property
    def newest(self) -> int:
        return len(self) - 1

    def test(self, index: int) -> Trial:
        """The build's first trial. Unless there is one already, this installs the build and runs the script."""
        return self.specimens[index].test(self.question)

    def test_all(self, indexes: Sequence[int]) -> None:
        """Side by side where there is room. Their trials are then entered in order, which takes no further run."""
        if self._room() > 1:
            self.run_ahead([self.specimens[index].experiment for index in indexes])
        for index in indexes:
            self.test(index)

    def run_ahead(self, experiments: Sequence[Experiment]) -> list[Trial]:
        """Side by side, and off the record. Whoever then asks for one of these trials gets it with no further run."""
        return self._workers.each(self._test_aside, experiments, self._room(), counted=False)

    def again(self, indexes: Sequence[int], *, traced: bool = False) -> list[Trial]:
        """One more trial of each of these tested builds, side by side where there is room."""
        specimens = [self.specimens[index] for index in indexes]
        at_once = self._workers.room_for_more_like([each.first for each in specimens])
        trials = self._workers.each(lambda each: each.again(traced=traced), specimens, at_once, counted=False)
        self._tester.ledger.put_last(trials)
        return trials

    def tested(self) -> dict[int, Trial]:
        """The first trial of each build that has one, oldest first."""
        return {index: specimen.first for index, specimen in enumerate(self.specimens) if specimen.trials}

    def verdicts(self) -> dict[int, Verdict]:
        return {index: self.question.verdict(trial) for index, trial in self.tested().items()}

    def having(self, verdict: Verdict) -> list[int]:
        return [index for index, found in self.verdicts().items() if found == verdict]

    def count_runs(self) -> int:
        return sum(len(specimen.trials) for specimen in self.specimens)

    def judge_by(self, question: Question) -> None:
        """From now on, and for what has been tested. A build that was run repeatedly keeps its repairs."""
        self.question = question
        for specimen in self.specimens:
            if len(specimen.trials) == 1:
                specimen.start_over(question)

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

    def boundary_from(self, start: int, step: int, holds: Callable[[Trial], bool | None]) -> Boundary:
        """How far `holds`, which is true of the build `start`, stays true."""
        while True:
            answers = {index: holds(trial) for index, trial in self.tested().items()}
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
        failure = self.specimens[bad[-1]].first.outcome.signature if bad else None
        weights = self._hints.weights(self.verdicts(), sought, failure, self.gallops)
        return History([build.made for build in self.builds], weights, self._series)

    def _advance(self, wanted: list[int], sought: Answers) -> None:
        """Test the first of `wanted`, or as many as there is room for."""
        if self._recall_instead_of(wanted[0]):
            return
        slots = self._workers.slots
        self._tell(Event("left", count=self._runs_left(sought)))
        upcoming = [self.specimens[index].experiment for index in wanted[slots:]]
        has_spare_room = self.may_guess and bool(self._ran()) and self._room() > slots
        with self._workers.preparing(upcoming, self._test_aside if has_spare_room else None):
            self._workers.each(self.test, wanted[:slots], slots, counted=False)

    def _test_aside(self, experiment: Experiment) -> Trial:
        return self._tester.off_the_record().test(experiment, self.question)

    def _ran(self) -> list[Trial]:
        return [trial for trial in self.tested().values() if trial.outcome.ran]

    def _room(self) -> int:
        return self._workers.room_for_more_like(self._ran())

    def _recall_instead_of(self, wanted: int) -> bool:
        """Before the first new run, count whatever earlier commands found out about these builds."""
        if not self._may_recall or self.specimens[wanted].takes_no_run():
            return False
        self._may_recall = False
        stored = [each.test(self.question) for each in self.specimens if not each.trials and each.takes_no_run()]
        return bool(stored)

    def _runs_left(self, sought: Answers) -> int:
        spans = [high - low for low, high in edges.open_spans(sought)]
        return math.ceil(sum(map(math.log2, spans)) if spans else math.log2(len(self)) + 1)


class Lines:
    """Makes the lines of one repro. Without a `peeker` they use no hints."""

    def __init__(
        self, repro: Repro, planner: Planner, tester: Tester, workers: Workers, peeker: Peeker | None, tell: Listener
    ) -> None:
        self.made: list[Line] = []
        self._repro = repro
        self._planner = planner
        self._tester = tester
        self._workers = workers
        self._peeker = peeker
        self._tell = tell

    def specimens(self, builds: Sequence[Build], prefer_python: str | None = None) -> list[Specimen]:
        return [self.specimen(cell) for cell in self._planner.cells(builds, prefer_python)]

    def specimen(self, cell: Cell, trials: Iterable[Trial] = ()) -> Specimen:
        return Specimen(self._repro.experiment(cell), self._tester, trials)

    def make(self, title: str, specimens: Sequence[Specimen], question: Question) -> Line:
        builds = [specimen.build for specimen in specimens]
        hints = Hints(self._peeker, builds, self._repro.script.text) if self._peeker else None
        line = Line(title, specimens, hints, self._workers, self._tester, self._tell)
        line.question = question
        self.made.append(line)
        return line
