"""Which package indexes to use: those that the user's uv or pip is set to."""

import configparser
import os
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import platformdirs

from firstbad.errors import InputError
from firstbad.redaction import redact


@dataclass(frozen=True, repr=False)
class Indexes:
    """Addresses, credentials included. A package comes from the first that has it."""

    urls: tuple[str, ...]

    @property
    def identity(self) -> list[str]:
        return [redact(url) for url in self.urls]

    def conceal(self, text: str) -> str:
        """`text` without these indexes' credentials, inside an address or on their own."""
        for parts in map(urlsplit, self.urls):
            secret = parts.password or parts.username or ""
            for form in {secret, unquote(secret)} if len(secret) >= 6 else ():
                text = text.replace(form, "****")
        return redact(text)


def configured_indexes(given: str | None) -> Indexes:
    if given:
        return Indexes((normalise(given, "--index-url"),))
    uv_default, uv_extras = _from_uv()
    pip = _from_pip()
    environment = os.environ.get
    default = environment("UV_DEFAULT_INDEX") or environment("UV_INDEX_URL") or environment("PIP_INDEX_URL")
    default = default or uv_default or pip.get("index-url") or _standard_index()
    # uv asks its extra indexes first. pip pools them all, and asking them last comes nearest to that.
    before = f"{environment('UV_INDEX', '')} {environment('UV_EXTRA_INDEX_URL', '')}".split() or uv_extras
    after = environment("PIP_EXTRA_INDEX_URL", pip.get("extra-index-url", "")).split()
    urls = (normalise(url, "your pip or uv configuration") for url in (*before, default, *after))
    return Indexes(tuple(dict.fromkeys(urls)))


def _standard_index() -> str:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    return PYPI_SIMPLE_ENDPOINT


def normalise(url: str, where: str) -> str:
    name, _, rest = url.strip().partition("=")
    url = _with_uv_credentials(rest, name) if "://" not in name and "://" in rest else url.strip()
    if "://" not in url and Path(url).is_dir():
        url = Path(url).resolve().as_uri()
    try:
        parts = urlsplit(url)
        usable = parts.scheme == "file" or (parts.scheme in ("http", "https") and parts.port != 0 and parts.hostname)
    except ValueError:
        usable = False
    if not usable:
        shown = redact(url if "://" in url else url.rpartition("@")[2]).rpartition("@")[2]
        raise InputError(f"{shown!r}, from {where}, is not an address.", "Give one like https://host/simple/.")
    return url.rstrip("/") + "/"


def _with_uv_credentials(url: str, name: str) -> str:
    prefix = "UV_INDEX_" + "".join(letter if letter.isalnum() else "_" for letter in name.upper())
    user, password = (quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD"))
    return url.replace("://", f"://{user}:{password}@", 1) if (user or password) and "@" not in url else url


def _from_uv() -> tuple[str | None, list[str]]:
    default, extras = None, []
    for table in _uv_tables():
        for index in table.get("index", []):
            url = _with_uv_credentials(index.get("url", ""), index.get("name", ""))
            if index.get("default"):
                default = default or url
            elif not index.get("explicit"):
                extras.append(url)
        for section in (table.get("pip", {}), table):
            default = default or section.get("index-url")
            extras += section.get("extra-index-url", [])
    return default, extras


def _uv_tables() -> Iterator[dict[str, Any]]:
    """uv's configuration, most specific first."""
    if os.environ.get("UV_NO_CONFIG"):
        return
    if named := os.environ.get("UV_CONFIG_FILE"):
        yield _toml(Path(named))
        return
    for folder in (Path.cwd(), *Path.cwd().parents):
        if table := _toml(folder / "uv.toml") or _toml(folder / "pyproject.toml").get("tool", {}).get("uv"):
            yield table
            break
    yield _toml(Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "uv" / "uv.toml")
    yield _toml(Path("/etc/uv/uv.toml"))


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError:
        return {}
    except ValueError as error:
        raise InputError(f"{path}, which may name your index, is not valid TOML: {error}.", "Mend it.") from None


def _from_pip() -> dict[str, str]:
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
