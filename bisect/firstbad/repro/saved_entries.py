"""What is found in a saved environment, whatever its format."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from firstbad.model.errors import InputError
from firstbad.model.indexes import Index


@dataclass
class Entries:
    requirements: dict[Requirement, str] = field(default_factory=dict)
    limits: list[str] = field(default_factory=list)
    indexes: list[Index] = field(default_factory=list)
    sources: dict[str, Index] = field(default_factory=dict)
    python: str | None = None
    notes: list[str] = field(default_factory=list)
    files: set[Path] = field(default_factory=set)
    pins: dict[str, dict[str, tuple[SpecifierSet, str]]] = field(default_factory=dict)

    def leave_out(self, where: str, what: str) -> None:
        self.notes.append(f"{where}: left out {what}.")

    def add(self, text: str, where: str) -> None:
        requirement = Requirement(text)
        requirement.name = name = canonicalize_name(requirement.name)
        if requirement.url:
            self.leave_out(where, f"{name}, whose address gives no version")
        elif name == "python":
            self.python = only_minor(str(requirement.specifier))
        elif name == "pkg-resources":
            self.leave_out(where, "pkg-resources, which old Debian environments list but no index has")
        else:
            if re.fullmatch(r"===?[^*,]+", str(requirement.specifier)):
                self._pin(requirement, where)
            self.requirements.setdefault(requirement, str(requirement))

    def _pin(self, requirement: Requirement, where: str) -> None:
        name, pin, marker = requirement.name, requirement.specifier, str(requirement.marker or "")
        pins = self.pins.setdefault(name, {})
        rivals = [pins[key] for key in (marker, "") if key in pins] if marker else pins.values()
        for other, place in rivals:
            if other != pin:
                raise InputError(
                    f"{where} pins {name}{pin}, but {place} pins {name}{other}.",
                    "Remove one, or give each its own marker.",
                )
        pins.setdefault(marker, (pin, where))
        if "+" in str(pin):
            self.notes.append(f"{where}: {name}{pin} is a local build, which only its own index has.")


def only_minor(requires_python: str) -> str | None:
    allowed = SpecifierSet(requires_python)
    minors = [f"3.{n}" for n in range(40) if any(f"3.{n}.{patch}" in allowed for patch in range(30))]
    return minors[0] if len(minors) == 1 else None
