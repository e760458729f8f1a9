"""The changes that may be made to a cell whose environment is at fault."""

from datetime import date
from typing import NamedTuple


class TookWheel(NamedTuple):
    package: str  # whose sdist does not build


class WaitedForRequirement(NamedTuple):
    day: date  # the first on which every requirement exists


class TookReupload(NamedTuple):
    package: str  # which was deleted from the index, and uploaded again after the cut-off
    version: str


class MovedDay(NamedTuple):
    old: date
    new: date


class ChangedPython(NamedTuple):
    old: str
    new: str


class PairedCompanions(NamedTuple):
    changes: tuple[str, ...]  # requirements, and variables as NAME=VALUE


class AddedPackage(NamedTuple):
    package: str
    guessed: bool  # from the name of the module alone


class AddedOnRequest(NamedTuple):
    package: str  # an optional one, which the error says to install


class AddedOptional(NamedTuple):
    package: str  # which the failing code does without until it is used


class AddedFramework(NamedTuple):
    requirements: tuple[str, ...]  # which were held back until a run needed them


class NewerForPython(NamedTuple):
    requirement: str  # in place of a release from before the interpreter
    python: str


class BroughtFile(NamedTuple):
    path: str


Repair = (
    TookWheel
    | WaitedForRequirement
    | TookReupload
    | MovedDay
    | ChangedPython
    | PairedCompanions
    | AddedPackage
    | AddedOnRequest
    | AddedOptional
    | AddedFramework
    | NewerForPython
    | BroughtFile
)
