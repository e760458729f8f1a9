"""A build: one installable state of a package."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from firstbad.model import tags
from firstbad.model.days import end_of_day, today
from firstbad.model.errors import InputError
from firstbad.model.outcome import Signature
from firstbad.model.python import Interpreter
from firstbad.model.record import Record
from firstbad.model.records import Commit

# How a run's reason starts when it is skipped because a checkout does not fit the wheel under it.
MISFIT_REASON = "its Python files may not fit"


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
        """Return the minor versions of Python 3 that can install this file."""
        return tags.minors_for_file(self.filename) & tags.minors_allowed_by(self.requires_python)


class Release(Record):
    version: str
    uploaded: datetime | None = None  # when its first file was uploaded, for any platform
    yanked: bool = False
    files: list[File] = []  # only the files for this platform

    @cached_property
    def parsed_version(self) -> Version:
        return Version(self.version)

    @cached_property
    def pythons(self) -> frozenset[int]:
        return frozenset(minor for file in self.files for minor in file.pythons)

    @cached_property
    def wheel_pythons(self) -> frozenset[int]:
        return frozenset(minor for file in self.files if file.is_wheel for minor in file.pythons)

    @property
    def wheels(self) -> list[File]:
        """Return the wheels that some Python can install, the preferred one first."""
        return [file for file in reversed(self.files) if file.is_wheel and file.pythons]

    @property
    def is_compiled(self) -> bool:
        return bool(self.wheels) and not any(file.filename.endswith("-any.whl") for file in self.wheels)

    def wheel(self, minor: int | None = None) -> File | None:
        """Return the preferred wheel for Python 3.`minor`, or for any Python if none is given."""
        return next((file for file in self.wheels if minor is None or minor in file.pythons), None)


@dataclass(frozen=True)
class Wheel:
    filename: str
    sha256: str
    origin: str  # where a user could download it


def releases_available_on(day: date | None, releases: list[Release]) -> list[Release]:
    """Return the releases that a resolver could have chosen on `day`, each with only the files that it had then."""
    if not day:
        return [release for release in releases if not release.yanked]
    end = end_of_day(day)
    uploaded = [release for release in releases if not release.uploaded or release.uploaded < end]
    available = [
        each for each in uploaded if not each.yanked or (day < today() and _may_have_been_available(each, uploaded))
    ]
    return [_with_files_before(end, release) for release in available]


def _may_have_been_available(yanked: Release, releases: list[Release]) -> bool:
    """Whether a release that is yanked now may not have been yanked yet when `releases` were all that existed.

    No index says when a release was yanked. If every later upload has a lower version, it must have been yanked by
    then.
    """
    if not yanked.uploaded:
        return False
    later = [each for each in releases if each.uploaded and each.uploaded > yanked.uploaded and not each.yanked]
    return not later or any(each.parsed_version > yanked.parsed_version for each in later)


def _with_files_before(end: datetime, release: Release) -> Release:
    files = [file for file in release.files if not file.uploaded or file.uploaded < end]
    if len(files) == len(release.files):
        return release
    return Release(version=release.version, uploaded=release.uploaded, yanked=release.yanked, files=files)


def parse_wheel_name(filename: str) -> tuple[str, str]:
    try:
        name, version, _, _ = parse_wheel_filename(filename)
    except InvalidWheelFilename:
        raise InputError(
            f"{filename} is not a valid file name for a wheel.",
            "Keep its original name, such as ray-2.5.1-cp39-cp39-any.whl.",
        ) from None
    return name, str(version)


def is_pin(specifier: SpecifierSet) -> bool:
    """Whether the specifier allows exactly one version."""
    return any(each.operator in ("==", "===") and not each.version.endswith("*") for each in specifier)


@dataclass(frozen=True)
class InexactOverlay:
    """Describes Python files that were copied over a wheel whose compiled code may not match them."""

    base: str  # the file name of that wheel
    involves_base: Callable[[Signature], bool]  # whether a failure touches code that only that wheel supplies


@dataclass(frozen=True)
class Build:
    package: str
    label: str  # as findings name it: a version, a full commit hash, a file's name
    cli_name: str  # what a user types to select it, such as "2.5.1" or "commit:abc123"
    distribution: str  # the name that it installs under
    created_at: datetime | None = field(default=None, compare=False)
    release: Release | None = field(default=None, compare=False)
    # How to get a wheel, where the resolver cannot simply take `release` from the index.
    get_wheel: Callable[[Interpreter], Wheel] | None = field(default=None, compare=False)
    pythons: frozenset[int] = field(default_factory=lambda: frozenset(tags.testable_minors()), compare=False)
    commit: Commit | None = field(default=None, compare=False)
    # Filled in when a wheel is made by copying Python files over another. The key is the new wheel's hash.
    inexact_overlays: dict[str, InexactOverlay] = field(default_factory=dict, compare=False)

    @classmethod
    def from_release(cls, package: str, release: Release, distribution: str | None = None) -> "Build":
        name = distribution or package
        return cls(package, release.version, release.version, name, release.uploaded, release, None, release.pythons)

    @property
    def parsed_version(self) -> Version | None:
        return self.release.parsed_version if self.release else None

    @property
    def series(self) -> tuple[int, ...] | None:
        """Return the major and minor version."""
        return self.parsed_version.release[:2] if self.parsed_version else None

    @property
    def is_nightly(self) -> bool:
        """Whether its version is that of a development release."""
        return bool(self.parsed_version and self.parsed_version.is_devrelease)

    @property
    def is_commit(self) -> bool:
        return self.cli_name.startswith("commit:")

    @property
    def yanked(self) -> bool:
        return bool(self.release and self.release.yanked)

    @property
    def dependency_date(self) -> date | None:
        """Return the date as of which its dependencies are resolved: the day after its first upload."""
        return min(self.created_at.date() + timedelta(days=1), today()) if self.created_at else None

    @property
    def short_label(self) -> str:
        return self.label[:10] if self.is_commit else self.label

    def __str__(self) -> str:
        return f"{self.package} {self.short_label}"


def is_development_version(text: str | None) -> bool:
    """Whether a report's version names a nightly, a pre-release or a commit, and not a release."""
    try:
        return Version(text or "").is_prerelease
    except InvalidVersion:
        return (text or "").startswith("commit:")
