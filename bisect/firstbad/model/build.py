"""A build: one installable state of a package."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from firstbad.model import tags
from firstbad.model.days import end_of, today
from firstbad.model.errors import InputError
from firstbad.model.outcome import Signature
from firstbad.model.python import Interpreter
from firstbad.model.record import Record
from firstbad.model.records import Commit


@dataclass(frozen=True)
class File:
    filename: str
    url: str
    sha256: str | None = None
    size: int | None = None
    requires_python: str | None = None
    uploaded: datetime | None = None  # a wheel for a new Python can be weeks younger than its release

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")

    @property
    def pythons(self) -> frozenset[int]:
        return tags.served_by(self.filename) & tags.allowed_by(self.requires_python)


class Release(Record):
    version: str
    uploaded: datetime | None = None  # its first file's time, whatever the platform
    yanked: bool = False
    files: list[File] = []  # those for this platform

    @cached_property
    def number(self) -> Version:
        return Version(self.version)

    @cached_property
    def pythons(self) -> frozenset[int]:
        return frozenset(minor for file in self.files for minor in file.pythons)

    @cached_property
    def wheel_pythons(self) -> frozenset[int]:
        return frozenset(minor for file in self.files if file.is_wheel for minor in file.pythons)

    @property
    def wheels(self) -> list[File]:
        """Those that some Python can install, the preferred one first."""
        return [file for file in reversed(self.files) if file.is_wheel and file.pythons]

    @property
    def is_compiled(self) -> bool:
        return bool(self.wheels) and not any(file.filename.endswith("-any.whl") for file in self.wheels)

    def wheel(self, minor: int | None = None) -> File | None:
        return next((file for file in self.wheels if minor is None or minor in file.pythons), None)


@dataclass(frozen=True)
class Wheel:
    filename: str
    sha256: str
    origin: str  # where a person could get it


def as_on(day: date | None, releases: list[Release]) -> list[Release]:
    """Those that a resolver could take on that day, each with the files that it had."""
    if not day:
        return [release for release in releases if not release.yanked]
    end = end_of(day)
    there = [release for release in releases if not release.uploaded or release.uploaded < end]
    standing = [each for each in there if not each.yanked or (day < today() and _may_have_stood(each, there))]
    return [_until(end, release) for release in standing]


def _may_have_stood(yanked: Release, releases: list[Release]) -> bool:
    """No index tells when a release was yanked. One that the numbering went on below was given up by then."""
    if not yanked.uploaded:
        return False
    later = [each for each in releases if each.uploaded and each.uploaded > yanked.uploaded and not each.yanked]
    return not later or any(each.number > yanked.number for each in later)


def _until(end: datetime, release: Release) -> Release:
    files = [file for file in release.files if not file.uploaded or file.uploaded < end]
    if len(files) == len(release.files):
        return release
    return Release(version=release.version, uploaded=release.uploaded, yanked=release.yanked, files=files)


def name_and_version(filename: str) -> tuple[str, str]:
    try:
        name, version, _, _ = parse_wheel_filename(filename)
    except InvalidWheelFilename:
        raise InputError(
            f"{filename} is not a wheel's name.",
            "Keep its original name, such as ray-2.5.1-cp39-cp39-any.whl.",
        ) from None
    return name, str(version)


def is_pin(specifier: SpecifierSet) -> bool:
    return any(each.operator in ("==", "===") and not each.version.endswith("*") for each in specifier)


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
