"""Keeps twins out of one environment: distributions that install the same files, such as keras and keras-nightly."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad.envs.request import Request
from firstbad.model.cell import Cell
from firstbad.model.lock import Pin
from firstbad.model.profile import Profiles


def find_twins(names: Iterable[str], profiles: Profiles) -> list[str]:
    """Return the distributions of the first package that is among `names` more than once, or an empty list."""
    by_package: dict[str, list[str]] = defaultdict(list)
    for name in names:
        by_package[profiles.package_of(name)].append(name)
    return next((group for group in by_package.values() if len(group) > 1), [])


def keep_one_twin(
    twins: list[str], pins: Mapping[str, Pin], request: Request, cell: Cell, profiles: Profiles
) -> Request:
    """Return a request in which one of `twins` stands in for the others.

    A nightly is kept before a release, since whatever requires it needs its newer code. The exception is a release
    that the cell restricts to versions which the nightly does not have.
    """
    profile = profiles.of(twins[0])
    ranking = [*profile.nightly.distributions, profile.cpu_distribution, profile.name]
    kept = min(twins, key=ranking.index)
    for limit in map(Requirement, (*request.lines, *cell.limits)):
        name = canonicalize_name(limit.name)
        if name in twins and not pins[kept].url and not limit.specifier.contains(pins[kept].version, prereleases=True):
            kept = name
            break
    dropped = set(twins) - {kept}
    lines = [line for line in request.lines if canonicalize_name(Requirement(line).name) not in dropped]
    # It is asked for by name, in case only a dropped twin required it.
    return replace(request, lines=[*lines, kept], excluded=request.excluded | dropped)
