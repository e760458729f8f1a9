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


def _files(paths: Iterable[Path]) -> list[Path]:
    return [file for path in paths for file in (sorted(path.glob("*.toml")) if path.is_dir() else [path])]


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, "profile", 2**20))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The profile {path} is not valid TOML: {error}.", "Mend that line.") from None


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
