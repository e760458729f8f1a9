"""The built-in profiles, and the reading of them and of the user's."""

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


def load_profiles(extra: Sequence[Path] = ()) -> Profiles:
    """The built-in profiles, extended by the user's."""
    folders = [Path(__file__).parent, platformdirs.user_config_path("firstbad") / "profiles"]
    named = [Path(path) for path in os.environ.get("FIRSTBAD_PROFILES", "").split(os.pathsep) if path]
    tables: dict[str, dict[str, Any]] = {}
    profiles: dict[str, Profile] = {}
    for path in _files([*filter(Path.is_dir, folders), *named, *extra]):
        table = _read(path)
        name = canonicalize_name(str(table.get("name", path.stem)))
        tables[name] = _merge(tables.get(name, {}), table) | {"name": name}
        profiles[name] = validate(Profile, tables[name], f"the profile {path}")
    return Profiles(profiles.values())


def load_space(own: Space, path: Path | None) -> Space:
    """A profile's space, extended or replaced by the user's."""
    where, space = f"the space {path}" if path else "the profile's space", own
    if path:
        table = _read(path, "space")
        space = validate(Space, table, where)
        if not space.replace:
            space = validate(Space, _merge(own.model_dump(by_alias=True), table), where)
    if flaw := space.flaw():
        raise InputError(f"In {where}: {flaw}.", "docs/hunting.md has the format.")
    return space


def _files(paths: Iterable[Path]) -> list[Path]:
    return [file for path in paths for file in (sorted(path.glob("*.toml")) if path.is_dir() else [path])]


def _read(path: Path, what: str = "profile") -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, what, 2**20))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The {what} {path} is not valid TOML: {error}.", "Mend that line.") from None


def _merge(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Tables merge, lists add up, and other values are replaced."""
    merged = dict(old)
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            merged[key] = _merge(old[key], value)
        elif isinstance(value, list) and isinstance(old.get(key), list):
            merged[key] = old[key] + value
        else:
            merged[key] = value
    return merged
