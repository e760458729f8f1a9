"""The differences seen so far, grouped. However many programs show one, only a few of them are kept."""

from collections import Counter
from dataclasses import dataclass, field

from firstbad.inquiry.hunting.arena import Divergence
from firstbad.judging.announcements import Notice
from firstbad.model.build import Build
from firstbad.model.experiment import Trial
from firstbad.search.menu import Choice

_WITNESSES_KEPT = 12
_MOST_EXAMINATIONS = 3  # of one lead, each with another program
_MOST_CAUSES = 6  # that are told apart behind one check


@dataclass
class Catch:
    """A difference that cold runs have borne out."""

    divergence: Divergence
    factors: list[Choice]
    bad: Trial
    good: Trial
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
