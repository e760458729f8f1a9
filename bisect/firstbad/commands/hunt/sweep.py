"""Tries program after program, and keeps count."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from firstbad.commands.hunt.compare import Divergence, Encounter, ProgramComparer, Status
from firstbad.commands.hunt.explorer import Explorer
from firstbad.commands.hunt.menu import Choice, Point
from firstbad.commands.hunt.programs import Program, Programs
from firstbad.judging.announcements import Notice
from firstbad.model.build import Build
from firstbad.model.run import Run
from firstbad.runner.workers import Workers

_WITNESSES_KEPT = 12
_MOST_EXAMINATIONS = 3  # of one lead, each with another program
_MOST_CAUSES = 6  # that are told apart behind one check
# What is learnt from a batch steers the next. Its size is fixed, so that a hunt resumes whatever --jobs is.
_BATCH = 12


@dataclass
class Catch:
    """A difference that cold runs have borne out."""

    divergence: Divergence
    factors: list[Choice]
    bad: Run
    good: Run
    notice: Notice | None = None
    edge: Build | None = None  # the first build that is like the candidate
    unjudged_from: Build | None = None  # the first of the builds before that, where they cannot be judged
    reduced: str | None = None
    is_followed: bool = False

    @property
    def is_regression(self) -> bool:
        return not self.divergence.is_fix and not self.notice


@dataclass(eq=False)
class Lead:
    first: Divergence
    witnesses: list[Divergence] = field(default_factory=list)  # those not yet examined
    programs: int = 0
    cells: Counter[tuple[Choice, Choice]] = field(default_factory=Counter)
    examinations: int = 0
    catch: Catch | None = None

    @property
    def is_due(self) -> bool:
        return not self.catch and bool(self.witnesses) and self.examinations < _MOST_EXAMINATIONS

    def take_plainest(self) -> Divergence:
        """For an examination."""

        def bulk(witness: Divergence) -> tuple[bool, int]:
            return witness.program.is_slow, sum(map(bool, witness.program.point or ()))

        self.examinations += 1
        self.witnesses.sort(key=bulk)
        return self.witnesses.pop(0)

    def explains(self, divergence: Divergence) -> bool:
        point = divergence.program.point
        if not (self.catch and point and divergence.is_vague):
            return True
        return all(point[factor] == value for factor, value in self.catch.factors)


class Leads:
    def __init__(self) -> None:
        self.all: list[Lead] = []

    def add(self, divergence: Divergence) -> Lead:
        alike = [lead for lead in self.all if lead.first.is_like(divergence)]
        lead = next((each for each in alike if each.explains(divergence)), None)
        if not lead and len(alike) >= _MOST_CAUSES:
            lead = alike[0]
        elif not lead:
            self.all.append(lead := Lead(divergence))
        lead.programs += 1
        lead.cells.update(cells_of(divergence.program.point))
        if not lead.catch and len(lead.witnesses) < _WITNESSES_KEPT:
            lead.witnesses.append(divergence)
        return lead

    def settle(self, lead: Lead) -> None:
        """Now that its factors are known, the programs that lack them have another cause."""
        witnesses, lead.witnesses = lead.witnesses, []
        for stranger in (each for each in witnesses if not lead.explains(each)):
            lead.programs -= 1
            lead.cells.subtract(cells_of(stranger.program.point))
            self.add(stranger)

    def twin_of(self, lead: Lead) -> Lead | None:
        """An earlier lead that has turned out to be the same."""
        earlier = (each for each in self.all[: self.all.index(lead)] if each.first.is_like(lead.first))
        return next(
            (each for each in earlier if each.catch and lead.catch and each.catch.factors == lead.catch.factors), None
        )

    def merge_twins(self) -> None:
        for lead in list(self.all):
            if twin := self.twin_of(lead):
                twin.programs += lead.programs
                twin.cells += lead.cells
                self.all.remove(lead)

    @property
    def catches(self) -> list[Catch]:
        return [lead.catch for lead in self.all if lead.catch]


def cells_of(point: tuple[int, ...] | None) -> list[tuple[Choice, Choice]]:
    """Where a program counts in the heat map, which sets the first factor against each other."""
    choices = list(enumerate(point or ()))
    return [(choices[0], other) for other in choices[1:]]


class Sweep:
    def __init__(
        self,
        arena: ProgramComparer,
        programs: Programs,
        explorer: Explorer,
        examples: Iterator[Program],
        workers: Workers,
        budget: int | None,
    ) -> None:
        self.leads = Leads()
        self.counts: Counter[Status] = Counter()
        self.cells: Counter[tuple[Status, Choice, Choice]] = Counter()
        self.examples = 0
        self.incomparable = 0
        self.refusal = ""  # the baseline's first
        self.is_finished = False
        self._arena = arena
        self._programs = programs
        self._explorer = explorer
        self._passes_as_written: deque[Point] = deque(maxlen=explorer.passes.maxlen)
        self._examples = examples
        self._workers = workers
        self._budget = budget
        self._at_once = workers.room_for([arena.baseline.cell])

    def advance(self) -> None:
        batch = self._next_batch()
        self.is_finished = not batch
        met: dict[Program, Encounter] = {}
        slow_first = sorted(batch, key=lambda each: not each.is_slow)  # or one would leave the other cores waiting

        def meet(program: Program) -> None:
            met[program] = self._arena.meet(program)

        try:
            self._workers.each(meet, slow_first, self._at_once, counted=False)
        finally:  # what ran counts, even if the time ran out
            for program in batch:
                if program in met:
                    self._record(program, met[program])

    def free_of(self, divergence: Divergence) -> Sequence[Point]:
        """Programs to contrast it with. Few are tried, and one that passed only in a port would waste a try."""
        if divergence.is_fix or divergence.is_ported or divergence.is_changed_value:
            return self._explorer.passes
        return self._passes_as_written

    def _next_batch(self) -> list[Program]:
        size = _BATCH * -(-2 * self._at_once // _BATCH)
        if self._budget:
            size = min(size, self._budget - self.counts.total())
        if size <= 0:
            return []
        plainest = None if self.counts else self._programs.menu.complete({})
        points = [plainest] if plainest else self._explorer.batch(size)
        return list(map(self._programs.at, points)) or list(islice(self._examples, size))

    def _record(self, program: Program, encounter: Encounter) -> None:
        self.counts[encounter.status] += 1
        self.examples += bool(program.example)
        self.incomparable += encounter.is_incomparable
        self.refusal = self.refusal or encounter.refusal
        self.cells.update((encounter.status, *cell) for cell in cells_of(program.point))
        if program.point:
            named = self._programs.factors_named_in(encounter.refusal)
            self._explorer.record(program.point, encounter.status == "sound", named)
            if encounter.status == "sound" and not encounter.divergences:
                self._passes_as_written.append(program.point)
        for divergence in encounter.divergences:
            self.leads.add(divergence)
