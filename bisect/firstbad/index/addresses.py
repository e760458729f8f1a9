"""Decides which index each package comes from, by the settings of uv, pip, the script and its project."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from firstbad.index.user_settings import pip_settings, uv_settings
from firstbad.model.errors import InputError
from firstbad.model.indexes import DeclaredSources, Index
from firstbad.model.redaction import mask_tokens, redact
from firstbad.repro.uv_settings import sources_in

_CONFIGURATION = "your pip or uv configuration"
_current: ContextVar["Indexes"] = ContextVar("indexes")


@dataclass(repr=False)
class Indexes:
    """The package indexes of a request. A package that is not in `pins` comes from the first index that has it."""

    default: Index
    before: tuple[Index, ...] = ()
    after: tuple[Index, ...] = ()
    pins: dict[str, tuple[Index, ...]] = field(default_factory=dict)  # several only if each is a single file
    may_change_default: bool = False  # true if no option or variable chose the default

    @property
    def searched(self) -> tuple[Index, ...]:
        return tuple(dict.fromkeys((*self.before, self.default, *self.after)))

    @property
    def urls(self) -> tuple[str, ...]:
        """The URLs of all the indexes, with their credentials."""
        pinned = (index for indexes in self.pins.values() for index in indexes if index.kind != "none")
        return tuple(dict.fromkeys(index.url for index in (*self.searched, *pinned)))

    @property
    def identity(self) -> list[str]:
        """The indexes as they appear in cache keys and locks, without credentials."""
        pinned = (f"{name}={redact(index.url)}" for name, indexes in sorted(self.pins.items()) for index in indexes)
        return [*(redact(index.url) for index in self.searched), *pinned]

    def for_project(self, project: str) -> tuple[Index, ...]:
        return self.pins.get(project) or self.searched

    def add_sources(self, sources: DeclaredSources) -> None:
        """Add the indexes and per-package sources that a script or project declares."""
        extra = (_validate(index, sources.origin) for index in sources.extra)
        known = {redact(index.url) for index in self.searched}
        self.before = (*(index for index in extra if redact(index.url) not in known), *self.before)
        if sources.default and self.may_change_default and redact(sources.default.url) != redact(self.default.url):
            self.default, self.may_change_default = _validate(sources.default, sources.origin), False
        for name, index in sources.pins.items():
            self._pin(name, _validate(index, sources.origin), sources.origin)

    def _pin(self, name: str, index: Index, origin: str) -> None:
        earlier = self.pins.get(name, ())
        if [redact(each.url) for each in self.searched] == [redact(index.url)] and not earlier:
            return  # the package comes from there anyway, and a pin would change the keys of stored locks
        if any(redact(each.url) == redact(index.url) or each.kind == index.kind == "none" for each in earlier):
            return
        if earlier and {each.kind for each in (*earlier, index)} != {"file"}:
            raise InputError(
                f"{origin} takes {name} from {redact(index.url)}, but it comes from {redact(earlier[0].url)} already.",
                "A package can have only one source in a command. Use the same one in both places.",
            )
        self.pins[name] = (*earlier, index)

    def conceal(self, text: str) -> str:
        """Return `text` without these indexes' credentials, whether inside a URL or on their own."""
        for parts in map(urlsplit, self.urls):
            secret = parts.password or parts.username or ""
            if len(secret) >= 6:  # a shorter one would blank out ordinary words
                text = text.replace(secret, "****").replace(unquote(secret), "****")
        return mask_tokens(redact(text), self.urls)


@contextmanager
def using_indexes(indexes: Indexes) -> Iterator[None]:
    """Set the indexes of the current request. A script can add its own, which must not reach any other request."""
    token = _current.set(indexes)
    try:
        yield
    finally:
        _current.reset(token)


def current_indexes() -> Indexes:
    return _current.get()


def configured_indexes(given: str | None) -> Indexes:
    """Return the indexes that the user's uv and pip are set to use. `given` is the value of --index-url, if any."""
    files = [sources_in(settings, str(path), path.parent, _with_uv_credentials) for path, settings in uv_settings()]
    indexes = Indexes(parse_index(given, "--index-url")) if given else _indexes_from_settings(files)
    for sources in files:
        # Other kinds of source apply only to a project's own code, and are added when that project is loaded.
        pins = {name: index for name, index in sources.pins.items() if index.kind in ("simple", "flat")}
        indexes.add_sources(DeclaredSources(sources.origin, pins=pins))
    return indexes


def _indexes_from_settings(files: list[DeclaredSources]) -> Indexes:
    environment, pip = os.environ.get, pip_settings()
    chosen = environment("UV_DEFAULT_INDEX") or environment("UV_INDEX_URL") or environment("PIP_INDEX_URL")
    in_files = next((_validate(each.default, each.origin) for each in files if each.default), None)
    default = parse_index(chosen) if chosen else in_files or parse_index(pip.get("index-url") or _pypi_url())
    # uv asks its extra indexes first. pip pools them all, and asking them last comes nearest to that.
    before = [
        *map(parse_index, f"{environment('UV_INDEX', '')} {environment('UV_EXTRA_INDEX_URL', '')}".split()),
        *(_validate(index, each.origin) for each in files for index in each.extra),
    ]
    after = map(parse_index, pip.get("extra-index-url", "").split())
    return Indexes(default, tuple(before), tuple(after), may_change_default=not chosen)


def _pypi_url() -> str:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT  # slow to import

    return PYPI_SIMPLE_ENDPOINT


def parse_index(text: str, where: str = _CONFIGURATION) -> Index:
    """Parse an index given as a URL, a folder, or uv's NAME=URL. `where` names the setting in errors."""
    name, _, rest = text.strip().partition("=")
    url = _with_uv_credentials(rest, name) if "://" not in name and "://" in rest else text.strip()
    if "://" not in url and Path(url).is_dir():
        url = Path(url).resolve().as_uri()
    return _validate(Index(url), where)


def _validate(index: Index, where: str) -> Index:
    """Return `index` with its URL normalised. Raise InputError if the URL is not valid."""
    url = index.url
    if index.kind == "none":
        return index
    try:
        parts = urlsplit(url)
        usable = parts.scheme == "file" or (parts.scheme in ("http", "https") and parts.port != 0 and parts.hostname)
    except ValueError:
        usable = False
    if not usable:
        shown = redact(url if "://" in url else url.rpartition("@")[2]).rpartition("@")[2]
        raise InputError(f"{shown!r}, from {where}, is not an address.", "Give one like https://host/simple/.")
    return replace(index, url=url.rstrip("/") + "/") if index.kind == "simple" else index


def _with_uv_credentials(url: str, name: str) -> str:
    """Add to `url` the credentials in UV_INDEX_<NAME>_USERNAME and _PASSWORD, unless it has its own."""
    prefix = "UV_INDEX_" + "".join(letter if letter.isalnum() else "_" for letter in name.upper())
    user, password = (quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD"))
    return url.replace("://", f"://{user}:{password}@", 1) if (user or password) and "@" not in url else url
