"""What is to blame for a difference, and on what grounds."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from firstbad.model.build import Build
from firstbad.model.lock import Changes


class NothingElseDiffers(NamedTuple):
    """The two locks differ only in the package under test."""


class CrossChecked(NamedTuple):
    """What each build did in the other's environment; None where it could not be judged."""

    build_suffices: bool | None
    world_suffices: bool | None
    forced: list[str]  # what the newer build's own requirements move


class TakesTheBuildToo(NamedTuple):
    build: Build


class TakesTogether(NamedTuple):
    packages: list[str]


class GivenUp(NamedTuple):
    """The search for a smaller set of changes ran out of budget."""


Grounds = NothingElseDiffers | CrossChecked | TakesTheBuildToo | TakesTogether | GivenUp


@dataclass(frozen=True)
class Culprit:
    kind: Literal["package", "dependency", "python", "interaction"]
    package: str | None
    old: str | None = None  # its version on each side; None where it is absent
    new: str | None = None
    changes: Changes = field(default_factory=dict)  # a smallest set that makes the difference
    grounds: Grounds | None = None
