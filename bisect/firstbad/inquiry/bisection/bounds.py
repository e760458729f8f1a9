"""An edge, together with the line that it was found on."""

from dataclasses import dataclass

from firstbad.inquiry.line import Line
from firstbad.inquiry.specimen import Specimen
from firstbad.model.build import Build
from firstbad.model.experiment import Trial
from firstbad.search.edges import Edge


@dataclass(frozen=True)
class Bound:
    line: Line
    edge: Edge

    @property
    def is_closed(self) -> bool:
        """Whether a good build lies beyond it."""
        return self.edge.good is not None

    @property
    def is_break(self) -> bool:
        return self.edge.good is not None and self.edge.good < self.edge.bad

    @property
    def bad(self) -> Build:
        return self.line.builds[self.edge.bad]

    @property
    def good(self) -> Build | None:
        return None if self.edge.good is None else self.line.builds[self.edge.good]

    @property
    def untested(self) -> list[Build]:
        return [self.line.builds[index] for index in self.edge.span()]

    @property
    def ends(self) -> tuple[int, int]:
        """The older and the newer side of a closed edge."""
        assert self.edge.good is not None
        return min(self.edge.good, self.edge.bad), max(self.edge.good, self.edge.bad)

    @property
    def older(self) -> Specimen:
        return self.line.specimens[self.ends[0]]

    @property
    def newer(self) -> Specimen:
        return self.line.specimens[self.ends[1]]

    @property
    def builds(self) -> tuple[Build, Build]:
        return self.older.build, self.newer.build

    def trials(self) -> tuple[Trial, Trial]:
        """Of its two sides, which a search that ran out of budget may have yet to test."""
        older, newer = self.ends
        return self.line.test(older), self.line.test(newer)
