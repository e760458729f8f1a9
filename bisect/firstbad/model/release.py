"""A release as an index lists it, and a wheel that is kept by its hash."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from firstbad.model import tags
from firstbad.model.errors import InputError
from firstbad.model.record import Record


@dataclass(frozen=True)
class File:
    filename: str
    url: str
    sha256: str | None = None
    size: int | None = None
    requires_python: str | None = None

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
