"""Loads profiles, which hold what firstbad knows about particular packages.

The TOML files in this folder are the built-in ones. The user's own files extend them.
"""

import os
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import platformdirs
from packaging.utils import canonicalize_name

from firstbad.model.errors import InputError
from firstbad.model.options import validate
from firstbad.model.profile import Profile, Profiles
from firstbad.model.space import Space
from firstbad.textfiles import read_text


def load_profiles(extra: Sequence[Path] = (), with_gpus: bool = False) -> Profiles:
    """Load the built-in profiles, and merge in those from the user's folder, $FIRSTBAD_PROFILES and `extra`."""
    folders = [Path(__file__).parent, platformdirs.user_config_path("firstbad") / "profiles"]
    named = [Path(path) for path in os.environ.get("FIRSTBAD_PROFILES", "").split(os.pathsep) if path]
    tables: dict[str, dict[str, Any]] = {}
    profiles: dict[str, Profile] = {}
    for path in _toml_files([*filter(Path.is_dir, folders), *named, *extra]):
        table = _read_toml(path)
        name = canonicalize_name(str(table.get("name", path.stem)))
        tables[name] = _merge(tables.get(name, {}), table) | {"name": name}
        profiles[name] = validate(Profile, tables[name], f"the profile {path}")
    return Profiles(profiles.values(), with_gpus)


def load_space(own: Space, path: Path | None) -> Space:
    """Return a profile's space for `hunt`, extended or replaced by the user's file at `path`."""
    where, space = f"the space {path}" if path else "the profile's space", own
    if path:
        table = _read_toml(path, "space")
        space = validate(Space, table, where)
        if not space.replace:
            space = validate(Space, _merge(own.model_dump(by_alias=True), table), where)
    if flaw := space.find_mistake():
        raise InputError(f"In {where}: {flaw}.", "docs/hunting.md has the format.")
    return space


def _toml_files(paths: Iterable[Path]) -> list[Path]:
    return [file for path in paths for file in (sorted(path.glob("*.toml")) if path.is_dir() else [path])]


def _read_toml(path: Path, what: str = "profile") -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, what, 2**20))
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
