"""Loads profiles, which hold what firstbad knows about particular packages.

The TOML files in this folder are the built-in ones. The user's own files extend them.
"""

import os
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import platformdirs
from packaging.utils import canonicalize_name

from firstbad.model.errors import InputError
from firstbad.model.options import validate
from firstbad.model.profile import Profile, Profiles
from firstbad.model.space import Space
from firstbad.textfiles import read_text

_LONGEST = 2**20  # bytes


def load_profiles(extra: Sequence[Path] = (), with_gpus: bool = False) -> Profiles:
    """Load the built-in profiles, and merge in those from the user's folder, $FIRSTBAD_PROFILES and `extra`."""
    folders = [Path(__file__).parent, platformdirs.user_config_path("firstbad") / "profiles"]
    named = [Path(path) for path in os.environ.get("FIRSTBAD_PROFILES", "").split(os.pathsep) if path]
    files = _toml_files([*filter(Path.is_dir, folders), *named, *extra])
    return Profiles(_parse_profiles(tuple((path, read_text(path, "profile", _LONGEST)) for path in files)), with_gpus)


@lru_cache(maxsize=4)  # a program that uses the API loads the same files for each call
def _parse_profiles(files: tuple[tuple[Path, str], ...]) -> list[Profile]:
    merged: dict[str, list[tuple[Path, dict[str, Any]]]] = defaultdict(list)  # each package's table after each file
    for path, text in files:
        table = _parse_toml(text, path, "profile")
        name = canonicalize_name(str(table.get("name", path.stem)))
        earlier = merged[name][-1][1] if merged[name] else {}
        merged[name].append((path, _merge(earlier, table) | {"name": name}))
    return list(map(_validate_last, merged.values()))


def _validate_last(tables: list[tuple[Path, dict[str, Any]]]) -> Profile:
    """Return the profile for the last table. If that has a mistake, blame the first file that has one."""
    try:
        return validate(Profile, tables[-1][1], f"the profile {tables[-1][0]}")
    except InputError:
        for path, table in tables[:-1]:
            validate(Profile, table, f"the profile {path}")
        raise


def load_space(own: Space, path: Path | None) -> Space:
    """Return a profile's space for `hunt`, extended or replaced by the user's file at `path`."""
    where, space = f"the space {path}" if path else "the profile's space", own
    if path:
        table = _parse_toml(read_text(path, "space", _LONGEST), path, "space")
        space = validate(Space, table, where)
        if not space.replace:
            space = validate(Space, _merge(own.model_dump(by_alias=True), table), where)
    if flaw := space.find_mistake():
        raise InputError(f"In {where}: {flaw}.", "docs/hunting.md has the format.")
    return space


def _toml_files(paths: Iterable[Path]) -> list[Path]:
    return [file for path in paths for file in (sorted(path.glob("*.toml")) if path.is_dir() else [path])]


def _parse_toml(text: str, path: Path, what: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The {what} {path} is not valid TOML: {error}.", "Fix that line.") from None


def _merge(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Merge two TOML tables: nested tables are merged, lists are concatenated, and other values come from `new`."""
    merged = dict(old)
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            merged[key] = _merge(old[key], value)
        elif isinstance(value, list) and isinstance(old.get(key), list):
            merged[key] = old[key] + value
        else:
            merged[key] = value
    return merged
