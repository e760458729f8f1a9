"""A cell: everything that is chosen before an environment is resolved."""

from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, NamedTuple, assert_never

from firstbad.model.build import Build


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


def describe_repair(repair: Repair) -> str:
    match repair:
        case TookWheel(package):
            return f"took a wheel of {package}, whose sdist does not build"
        case WaitedForRequirement(day):
            return f"took dependencies as of {day}, since a requirement is that new"
        case TookReupload(package, version):
            return f"took {package} {version} from after the cut-off, as the project seems to have been uploaded again"
        case MovedDay(old, new):
            return f"took dependencies as of {new} instead of {old}"
        case ChangedPython(old_python, new_python):
            return f"used Python {new_python} instead of {old_python}"
        case PairedCompanions(changes):
            return f"paired its companions: {', '.join(changes)}"
        case AddedPackage(package, guessed):
            guess = " (guessed from the import's name)" if guessed else ""
            return f"added {package}{guess}, which is imported but not declared"
        case AddedOnRequest(package):
            return f"added {package}, which the error says to install"
        case AddedOptional(package):
            return f"added {package}, an optional package that the failing line uses"
        case AddedFramework(requirements):
            return f"added {', '.join(requirements)}, as the script does not run without a framework"
        case NewerForPython(requirement, python):
            return f"took {requirement}, as that day's release is older than Python {python}"
        case BroughtFile(path):
            return f"brought {path} from beside the script"
    assert_never(repair)


@dataclass(frozen=True)
class Cell:
    label: str
    builds: tuple[Build, ...]  # each takes the place of the requirement that names its package
    requirements: tuple[str, ...]
    python: str
    as_of: date | None
    env: tuple[tuple[str, str], ...] = ()
    absent: frozenset[str] = frozenset()
    axes: tuple[tuple[str, str], ...] = ()
    limits: tuple[str, ...] = ()  # constraints on whatever gets installed
    listed: tuple[str, ...] = ()  # pins for whatever gets installed, which hold even beyond the cut-off
    preferences: tuple[str, ...] = ()  # pins to keep wherever they resolve
    complete: bool = False  # `requirements` is a whole environment, to be taken as it is
    wheels_only: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # beside the script, and found to be needed only by a run
    # What a repair may change, and what repairs did.
    is_python_given: bool = field(default=False, compare=False)  # by the user
    other_pythons: tuple[str, ...] = ()
    day_may_move: bool = False
    spares: tuple[str, ...] = ()
    repairs: tuple[Repair, ...] = ()

    def repaired(self, repair: Repair, **changes: Any) -> "Cell":
        return replace(self, repairs=(*self.repairs, repair), **changes)
