"""An edge, together with the line that it was found on."""

from dataclasses import dataclass

from firstbad.model.build import Build
from firstbad.search.edges import Edge
from firstbad.workflows.bisection.line import Line
from firstbad.workflows.lab import Trial


@dataclass(frozen=True)
class Bound:
    line: Line
    edge: Edge

    @property
    def is_closed(self) -> bool:
        return self.edge.good is not None

    @property
    def is_break(self) -> bool:
        return self.edge.good is not None and self.edge.good < self.edge.bad

    @property
    def ends(self) -> tuple[int, int]:
        """The older and the newer side of a closed edge."""
        assert self.edge.good is not None
        return min(self.edge.good, self.edge.bad), max(self.edge.good, self.edge.bad)

    @property
    def builds(self) -> tuple[Build, Build]:
        return self.line.builds[self.ends[0]], self.line.builds[self.ends[1]]

    @property
    def trials(self) -> tuple[Trial, Trial]:
        return self.line[self.ends[0]], self.line[self.ends[1]]

    @property
    def untested(self) -> list[str]:
        return [self.line.builds[index].label for index in self.edge.span()]
