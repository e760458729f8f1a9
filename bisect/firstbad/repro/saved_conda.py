"""A conda environment.yml.

Conda also lists libraries and programs, and an index may have a stranger's package under such a name. So what conda
installed only limits the versions of packages that are needed anyway.
"""

import re
from pathlib import Path

import yaml
from packaging.requirements import InvalidRequirement, Requirement

from firstbad.model.errors import InputError
from firstbad.repro.saved_entries import Entries

_SPEC = re.compile(
    r"(?:\S+::)?(?P<name>[\w.-]+)\s*(?:=?\s*(?P<version>\d[\w.!+]*?)(?:\.?\*)?(?:[= ](?P<build>\S+))?|(?P<range>.*))"
)
# Where conda's name is not the index's.
_RENAMED = {"pytorch": "torch", "msgpack-python": "msgpack", "pytables": "tables", "matplotlib-base": "matplotlib"}
_PART_OF_RAY = re.compile(r"ray-(core|default|rllib|tune|serve|data|train|all)")


def read_conda(path: Path, text: str, found: Entries) -> list[str]:
    """Gives the lines that are for pip."""
    remedy = "Save it again with `conda env export`."
    try:
        entries = yaml.load(text, yaml.BaseLoader)["dependencies"]  # which leaves 3.10 a text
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
    """None where it can be no package of an index, as with a version like 2024a1b."""
    if not (said := _SPEC.fullmatch(spec.strip())):
        return None
    name = "ray" if _PART_OF_RAY.fullmatch(said["name"]) else _RENAMED.get(said["name"], said["name"])
    version = (
        said["version"] and f"=={said['version']}{'' if said['build'] or said['version'].count('.') > 1 else '.*'}"
    )
    try:
        return Requirement(name + (version or re.sub(r"(?<=\d)=.*", "", said["range"])))
    except InvalidRequirement:
        return None
