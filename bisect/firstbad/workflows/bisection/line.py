"""An ordered row of builds under test: the loop between the pure search and the lab."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from firstbad.judging.bugs import AnyFailure, Bug
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.events import Event
from firstbad.model.findings import Purpose, Stage, Step, Verdict
from firstbad.repro.loading import Repro
from firstbad.search import edges
from firstbad.search.edges import History, Verdicts
from firstbad.workflows.bisection.hints import Hints
from firstbad.workflows.lab import Trial
from firstbad.workflows.session import Session

T = TypeVar("T")


class Line:
    def __init__(
        self,
        session: Session,
        repro: Repro,
        title: str,
        builds: Sequence[Build],
        cells: Sequence[Cell] | None = None,
    ) -> None:
        self.session = session
        self.repro = repro
        self.title = title
        self.builds = builds
        self.cells = cells or session.planner(repro).cells(builds)
        self.bug: Bug | None = None
        self.samples: dict[int, list[Trial]] = {}
        self.finer: list[Line] = []  # the searches made within its edges
        self._verdicts: dict[Trial, Verdict] = {}
        self._hints = Hints(session.machine, builds, repro.source) if repro.options.hints else None
        self._has_recalled = not repro.options.hints

    def __len__(self) -> int:
        return len(self.builds)

    def __getitem__(self, index: int) -> Trial:
        """The build's first trial, made now if need be."""
        if index not in self.samples:
            self.samples[index] = [self.session.lab.test(self.repro, self.cells[index], self.bug)]
        return self.samples[index][0]

    def again(self, index: int, purpose: Purpose = "repeat", *, timed: str = "", trace: bool = False) -> Trial:
        trial = self.session.lab.again(self[index], purpose, timed=timed, trace=trace)
        self.samples[index].append(trial)
        return trial

    def label(self, index: int | None) -> str | None:
        return None if index is None else self.builds[index].label

    def judge_by(self, bug: Bug) -> None:
        """Knowing the bug can undo a repair that hid it, or allow one that was not safe before."""
        self.bug = bug
        self._verdicts.clear()
        for index, trials in self.samples.items():
            first = self.session.lab.test(self.repro, self.cells[index], bug) if len(trials) == 1 else trials[0]
            trials[0] = first

    def verdict(self, trial: Trial) -> Verdict:
        if trial not in self._verdicts:
            self._verdicts[trial] = (self.bug or AnyFailure()).verdict(trial.outcome)
        return self._verdicts[trial]

    def verdicts(self) -> dict[int, Verdict]:
        return {index: self.verdict(trials[0]) for index, trials in self.samples.items()}

    def follow(self, ask: Callable[[History, Verdicts], T | int], verdicts: Callable[[], Verdicts] | None = None) -> T:
        """Test what `ask` names until it gives an answer."""
        while True:
            known = (verdicts or self.verdicts)()
            history = self._history(known)
            answer = ask(history, known)
            if not isinstance(answer, int):
                return answer
            if not self._recall_instead_of(answer):
                self._advance(lambda future, history=history: ask(history, future), known)  # type: ignore[misc]

    def _history(self, known: Verdicts) -> History:
        bad = [self[index] for index in sorted(known) if known[index] == "bad"]
        weights = self._hints.weights(known, bad[-1].outcome.signature if bad else None) if self._hints else None
        return History([build.made for build in self.builds], weights)

    def _recall_instead_of(self, wanted: int) -> bool:
        """Before the first new run, count whatever earlier commands found out about these builds."""
        lab = self.session.lab
        if self._has_recalled or lab.is_stored(self.repro, self.cells[wanted]):
            return False
        self._has_recalled = True
        untried = (index for index in range(len(self)) if index not in self.samples)
        stored = [self[index] for index in untried if lab.is_stored(self.repro, self.cells[index])]
        return bool(stored)

    def _advance(self, ask: Callable[[Verdicts], object], known: Verdicts) -> None:
        lab = self.session.lab
        slots = lab.executor.slots
        wanted = edges.lookahead(ask, known, slots + 2)
        self.session.machine.listener(Event("left", count=self._runs_left(known)))
        with lab.preparing(self.repro, [self.cells[index] for index in wanted[slots:]]):
            lab.each(self.__getitem__, wanted[:slots], slots, counted=False)

    def _runs_left(self, known: Verdicts) -> int:
        spans = [high - low for low, high in edges.open_spans(known)]
        return math.ceil(sum(map(math.log2, spans)) if spans else math.log2(len(self)) + 1)

    def stage(self, positions: dict[Trial, int]) -> Stage:
        steps = []
        for index, build in enumerate(self.builds):
            trials = self.samples.get(index, [])
            seen = {self.verdict(trial) for trial in trials}
            order: tuple[Verdict, ...] = ("bad", "good", "unknown")
            step = Step(
                build=build.label,
                date=build.made.date().isoformat() if build.made else None,
                yanked=build.yanked,
                verdict=next((verdict for verdict in order if verdict in seen), None),
                runs=[positions[trial] for trial in trials],
            )
            steps.append(step)
        return Stage(title=self.title, steps=steps)
