"""Reads the user's own settings and saved logins for uv and pip."""

import base64
import configparser
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs
from uv import find_uv_bin

from firstbad.model.errors import InputError
from firstbad.model.redaction import redact
from firstbad.repro.uv_settings import UvSettings, read_settings

_LOGIN_TIMEOUT = 60.0  # seconds; a keyring may ask to be unlocked


def find_saved_login(url: str, user: str) -> str | None:
    """Return an Authorization header for `url` from `uv auth` or the keyring. `user` is the URL's user, if any."""
    return _login_from_uv(redact(url)) or _login_from_keyring(redact(url), user)


def basic_auth_header(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def _login_from_uv(url: str) -> str | None:
    answer = _run_quietly([find_uv_bin(), "auth", "helper", "--protocol=bazel", "get"], json.dumps({"uri": url}))
    headers = json.loads(answer or "{}").get("headers", {})
    return next(iter(headers.get("Authorization", ())), None)


def _login_from_keyring(url: str, user: str) -> str | None:
    uv_providers = [
        os.environ.get("UV_KEYRING_PROVIDER"),
        *(settings.keyring_provider for _, settings in uv_settings()),
    ]
    is_wanted = "subprocess" in uv_providers or pip_settings().get("keyring-provider") != "disabled"
    if not is_wanted or not (keyring := shutil.which("keyring")):
        return None
    for service in (url, urlsplit(url).netloc):
        if user and (password := _run_quietly([keyring, "get", service, user])):
            return basic_auth_header(user, password)
        if not user and (both := _run_quietly([keyring, "get", service, "--mode", "creds"])):
            name, _, password = both.partition("\n")
            return basic_auth_header(name, password)
    return None


def _run_quietly(argv: list[str], stdin: str = "") -> str:
    """Run a program and return what it prints, or "" if it fails or times out."""
    try:
        done = subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=_LOGIN_TIMEOUT)
    except subprocess.TimeoutExpired:
        return ""
    return "" if done.returncode else done.stdout.rstrip("\n")


def uv_settings() -> list[tuple[Path, UvSettings]]:
    """Return each of uv's settings files with its content, the most specific first."""
    return [(path, settings) for path in _uv_files() if (settings := _read_if_allowed(path))]


def _uv_files() -> Iterator[Path]:
    if os.environ.get("UV_NO_CONFIG"):
        return
    if named := os.environ.get("UV_CONFIG_FILE"):
        yield Path(named)
        return
    nearby = (folder / name for folder in (Path.cwd(), *Path.cwd().parents) for name in ("uv.toml", "pyproject.toml"))
    if nearest := next(filter(_read_if_allowed, nearby), None):
        yield nearest
    yield Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "uv" / "uv.toml"
    yield Path("/etc/uv/uv.toml")


def _read_if_allowed(path: Path) -> UvSettings | None:
    return read_settings(path) if os.access(path, os.R_OK) else None


def pip_settings() -> dict[str, str]:
    """Return pip's settings by option name. Its environment variables override its files."""
    variables = {name: value for name, value in os.environ.items() if name.startswith("PIP_") and value}
    return _read_pip_files() | {
        name.removeprefix("PIP_").lower().replace("_", "-"): value for name, value in variables.items()
    }


def _read_pip_files() -> dict[str, str]:
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return {}
    shared = [Path(folder) / "pip.conf" for folder in platformdirs.site_config_dir("pip", multipath=True).split(":")]
    users = [Path.home() / ".pip" / "pip.conf", platformdirs.user_config_path("pip") / "pip.conf"]
    files = [*shared, Path("/etc/pip.conf"), *users, Path(sys.prefix) / "pip.conf", *([Path(named)] if named else [])]
    parser = configparser.RawConfigParser(strict=False)
    for file in files:
        try:
            parser.read(file, "utf-8-sig")
        except (configparser.Error, UnicodeDecodeError):
            raise InputError(f"{file}, which may name your index, cannot be parsed.", "Correct its syntax.") from None
    sections = [section for section in ("global", "install") if parser.has_section(section)]
    return {key.replace("_", "-"): value for section in sections for key, value in parser.items(section)}
