"""Which package indexes to use: those that the user's uv or pip is set to."""

import configparser
import os
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import platformdirs
from pydantic import BaseModel, Field, ValidationError

from firstbad.model.errors import InputError
from firstbad.model.redaction import redact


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
            if len(secret) >= 6:  # a shorter one would blank out ordinary words
                text = text.replace(secret, "****").replace(unquote(secret), "****")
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


class _UvIndex(BaseModel, defer_build=True):
    url: str
    name: str = ""
    default: bool = False
    explicit: bool = False


class _UvSettings(BaseModel, defer_build=True):
    index: list[_UvIndex] = []
    index_url: str | None = Field(None, alias="index-url")
    extra_index_url: list[str] = Field([], alias="extra-index-url")
    pip: "_UvSettings | None" = None


def _from_uv() -> tuple[str | None, list[str]]:
    default, extras = None, []
    for settings in filter(None, _uv_files()):
        for index in settings.index:
            url = _with_uv_credentials(index.url, index.name)
            if index.default:
                default = default or url
            elif not index.explicit:
                extras.append(url)
        for section in filter(None, (settings.pip, settings)):
            default = default or section.index_url
            extras += section.extra_index_url
    return default, extras


def _uv_files() -> Iterator[_UvSettings | None]:
    """uv's configuration, most specific first."""
    if os.environ.get("UV_NO_CONFIG"):
        return
    if named := os.environ.get("UV_CONFIG_FILE"):
        yield _uv_file(Path(named))
        return
    nearby = (folder / name for folder in (Path.cwd(), *Path.cwd().parents) for name in ("uv.toml", "pyproject.toml"))
    yield next(filter(None, map(_uv_file, nearby)), None)
    yield _uv_file(Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "uv" / "uv.toml")
    yield _uv_file(Path("/etc/uv/uv.toml"))


def _uv_file(path: Path) -> _UvSettings | None:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        table = table.get("tool", {}).get("uv") if path.name == "pyproject.toml" else table
        return _UvSettings.model_validate(table) if table else None
    except OSError:
        return None
    except ValidationError as error:  # whose own text would show the value, credentials and all
        flaw = f"`{error.errors()[0]['loc'][0]}` is not as uv wants it"
    except ValueError as error:
        flaw = str(error)
    raise InputError(f"{path}, which may name your index, cannot be parsed: {flaw}.", "Mend it.")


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
