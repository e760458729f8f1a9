"""The user's own settings for uv and pip."""

import configparser
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from firstbad.model.errors import InputError
from firstbad.repro.uv_settings import UvSettings, read_settings


def uv_settings() -> list[tuple[Path, UvSettings]]:
    """Most specific first."""
    return [(path, settings) for path in _uv_files() if (settings := _if_readable(path))]


def _uv_files() -> Iterator[Path]:
    if os.environ.get("UV_NO_CONFIG"):
        return
    if named := os.environ.get("UV_CONFIG_FILE"):
        yield Path(named)
        return
    nearby = (folder / name for folder in (Path.cwd(), *Path.cwd().parents) for name in ("uv.toml", "pyproject.toml"))
    if nearest := next(filter(_if_readable, nearby), None):
        yield nearest
    yield Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "uv" / "uv.toml"
    yield Path("/etc/uv/uv.toml")


def _if_readable(path: Path) -> UvSettings | None:
    return read_settings(path) if os.access(path, os.R_OK) else None


def pip_settings() -> dict[str, str]:
    """By the names of its options. Its variables go over its files."""
    variables = {name: value for name, value in os.environ.items() if name.startswith("PIP_") and value}
    return _pip_files() | {
        name.removeprefix("PIP_").lower().replace("_", "-"): value for name, value in variables.items()
    }


def _pip_files() -> dict[str, str]:
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return {}
    shared = [Path(folder) / "pip.conf" for folder in platformdirs.site_config_dir("pip", multipath=True).split(":")]
    users = [Path.home() / ".pip" / "pip.conf", platformdirs.user_config_path("pip") / "pip.conf"]
    files = [
        *shared,
        Path("/etc/pip.conf"),
        *users,
        Path(sys.prefix) / "pip.conf",
        *([Path(named)] if named else []),
    ]
    parser = configparser.RawConfigParser(strict=False)
    for file in files:
        try:
            parser.read(file, "utf-8-sig")
        except (configparser.Error, UnicodeDecodeError):
            raise InputError(f"{file}, which may name your index, cannot be parsed.", "Mend it.") from None
    sections = [section for section in ("global", "install") if parser.has_section(section)]
    return {key.replace("_", "-"): value for section in sections for key, value in parser.items(section)}
