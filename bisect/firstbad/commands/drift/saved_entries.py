"""Collects the entries of a saved environment, and reads those of a conda environment.yml."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from firstbad.model.errors import InputError
from firstbad.model.indexes import Index

_SPEC = re.compile(
    r"(?:\S+::)?(?P<name>[\w.-]+)\s*(?:=?\s*(?P<version>\d[\w.!+]*?)(?:\.?\*)?(?:[= ](?P<build>\S+))?|(?P<range>.*))"
)
# Packages whose name in conda differs from their name on the index.
_RENAMED = {"pytorch": "torch", "msgpack-python": "msgpack", "pytables": "tables", "matplotlib-base": "matplotlib"}
_PART_OF_RAY = re.compile(r"ray-(core|default|rllib|tune|serve|data|train|all)")


@dataclass
class Entries:
    """What has been read so far from a saved environment, in any format."""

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
        """Add a requirement, or note why it is left out. `where` names its file and line, for messages."""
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
                self._record_pin(requirement, where)
            self.requirements.setdefault(requirement, str(requirement))

    def _record_pin(self, requirement: Requirement, where: str) -> None:
        """Record an exact version. Raise InputError if an earlier line pins another version for the same machines."""
        name, pin, marker = requirement.name, requirement.specifier, str(requirement.marker or "")
        pins = self.pins.setdefault(name, {})
        overlapping = [pins[key] for key in (marker, "") if key in pins] if marker else pins.values()
        for other, place in overlapping:
            if other != pin:
                raise InputError(
                    f"{where} pins {name}{pin}, but {place} pins {name}{other}.",
                    "Remove one, or give each its own marker.",
                )
        pins.setdefault(marker, (pin, where))
        if "+" in str(pin):
            self.notes.append(f"{where}: {name}{pin} has a `+` in its version, so the default index may not have it.")


def only_minor(requires_python: str) -> str | None:
    """Return the minor version, such as "3.10", if the specifier allows exactly one."""
    allowed = SpecifierSet(requires_python)
    minors = [f"3.{n}" for n in range(40) if any(f"3.{n}.{patch}" in allowed for patch in range(30))]
    return minors[0] if len(minors) == 1 else None


def read_conda(path: Path, text: str, found: Entries) -> list[str]:
    """Add conda's packages to `found`, and return the lines of the file's `pip` section.

    Conda also lists libraries and programs, and an index may have an unrelated package under such a name. So conda's
    packages are not requirements: they only limit the versions of packages that are needed anyway.
    """
    remedy = "Save it again with `conda env export`."
    try:
        entries = yaml.load(text, yaml.BaseLoader)["dependencies"]  # BaseLoader keeps 3.10 a string
    except (yaml.YAMLError, RecursionError, TypeError, KeyError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"{path}{f', line {mark.line + 1},' if mark else ''} is not valid YAML.", remedy) from None
    for_pip = [line for each in entries if isinstance(each, dict) for line in each.get("pip", ())]
    for_conda = [each for each in entries if not isinstance(each, dict)]
    if not isinstance(entries, list) or not all(isinstance(each, str) for each in (*for_pip, *for_conda)):
        raise InputError(f"`dependencies` in {path} is not a list of packages.", remedy)
    for requirement in filter(None, map(_as_requirement, for_conda)):
        if requirement.name == "python":
            found.add(str(requirement), str(path))
        elif requirement.specifier:
            found.limits.append(str(requirement))
    if found.limits:
        found.notes.append(f"{path}: conda's packages are taken from the index, and only those that the script needs.")
    return for_pip


def _as_requirement(spec: str) -> Requirement | None:
    """Convert a conda package spec. Return None if no index could have it, as with a version like 2024a1b."""
    if not (match := _SPEC.fullmatch(spec.strip())):
        return None
    name = "ray" if _PART_OF_RAY.fullmatch(match["name"]) else _RENAMED.get(match["name"], match["name"])
    version = (
        match["version"] and f"=={match['version']}{'' if match['build'] or match['version'].count('.') > 1 else '.*'}"
    )
    try:
        return Requirement(name + (version or re.sub(r"(?<=\d)=.*", "", match["range"])))
    except InvalidRequirement:
        return None
