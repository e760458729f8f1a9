"""Tries program after program, and keeps count."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import islice

from firstbad.generating.program import Program
from firstbad.generating.programs import Programs
from firstbad.inquiry.hunting.arena import Arena, Divergence, Encounter, Status
from firstbad.inquiry.hunting.leads import Leads, cells_of
from firstbad.lab.workers import Workers
from firstbad.search.explorer import Explorer
from firstbad.search.menu import Choice, Point

# What is learnt from a batch steers the next. Its size is fixed, so that a hunt resumes whatever --jobs is.
_BATCH = 12


class Sweep:
    def __init__(
        self,
        arena: Arena,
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
