"""A build: one installable state of a package."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from packaging.version import Version

from firstbad.model import tags
from firstbad.model.days import today
from firstbad.model.findings import Commit
from firstbad.model.python import Interpreter
from firstbad.model.release import Release, Wheel
from firstbad.model.signature import Signature


@dataclass(frozen=True)
class InexactOverlay:
    """Python files that are laid over a wheel whose compiled code is not known to match them."""

    base: str  # that wheel's file name
    involves_base: Callable[[Signature], bool]  # whether a failure touches code that only that wheel supplies


@dataclass(frozen=True)
class Build:
    package: str
    label: str  # as findings name it: a version, a full commit hash, a file's name
    spelling: str  # as a user would ask for it again
    distribution: str  # the name that it installs under
    made: datetime | None = field(default=None, compare=False)
    release: Release | None = field(default=None, compare=False)
    # How to get a wheel, where the resolver cannot simply take `release` from the index.
    obtain: Callable[[Interpreter], Wheel] | None = field(default=None, compare=False)
    pythons: frozenset[int] = field(default_factory=lambda: frozenset(tags.minors()), compare=False)
    commit: Commit | None = field(default=None, compare=False)
    # Filled by `obtain`, with the hash of each wheel that it makes in that way.
    inexact_overlays: dict[str, InexactOverlay] = field(default_factory=dict, compare=False)

    @classmethod
    def of_release(cls, package: str, release: Release, distribution: str | None = None) -> "Build":
        name = distribution or package
        return cls(package, release.version, release.version, name, release.uploaded, release, None, release.pythons)

    @property
    def number(self) -> Version | None:
        return self.release.number if self.release else None

    @property
    def series(self) -> tuple[int, ...] | None:
        """The major and minor version."""
        return self.number.release[:2] if self.number else None

    @property
    def is_nightly(self) -> bool:
        """Whether its version is that of a development release."""
        return bool(self.number and self.number.is_devrelease)

    @property
    def is_commit(self) -> bool:
        return self.spelling.startswith("commit:")

    @property
    def yanked(self) -> bool:
        return bool(self.release and self.release.yanked)

    @property
    def world(self) -> date | None:
        """The day whose dependencies it gets: the one after its first upload."""
        return min(self.made.date() + timedelta(days=1), today()) if self.made else None

    @property
    def short_label(self) -> str:
        return self.label[:10] if self.is_commit else self.label

    def __str__(self) -> str:
        return f"{self.package} {self.short_label}"
