"""Ever longer steps away from a build, for a search that should stay near it for as long as it can."""

from collections.abc import Hashable, Sequence

_GROWTH = {1: 2, -1: 3}  # a fix tends to follow its report closely, whereas the bug may be years older


def stride(series: Sequence[Hashable], start: int, furthest: int, step: int) -> int:
    """The build to try beyond `furthest`, which is not at the end: the neighbour, then first builds of series.

    Behaviour changes most where a series begins, and one series may have thirty patch releases.
    """
    if furthest == start:
        return start + step
    end = len(series) - 1 if step > 0 else 0
    outwards = range(start + step, end + step, step)
    firsts = [index for index in outwards if index and series[index] != series[index - 1]]
    passed = sum((furthest - index) * step >= 0 for index in firsts)
    wanted = max(1, passed * _GROWTH[step])
    if wanted <= len(firsts):
        return firsts[wanted - 1]
    distance = abs(furthest - start) * _GROWTH[step]
    return start + step * min(distance, abs(end - start))
