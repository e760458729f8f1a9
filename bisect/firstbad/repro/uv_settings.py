"""Reads the indexes and package sources in uv.toml, or under [tool.uv] of a project or a script."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit

from packaging.markers import Marker
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from firstbad.model.errors import InputError
from firstbad.model.indexes import DeclaredSources, Index
from firstbad.model.redaction import redact
from firstbad.textfiles import read_text

_SIZE_LIMIT = 2**20


class _Table(BaseModel):
    model_config = ConfigDict(defer_build=True, alias_generator=lambda name: name.replace("_", "-"))


class _UvIndex(_Table):
    url: str
    name: str = ""
    default: bool = False
    explicit: bool = False
    format: Literal["simple", "flat"] = "simple"
    ignore_error_codes: list[int] = []


class _Source(_Table):
    index: str | None = None
    url: str | None = None
    path: str | None = None
    git: str | None = None
    rev: str | None = None
    tag: str | None = None
    branch: str | None = None
    subdirectory: str | None = None
    marker: Annotated[str, AfterValidator(lambda text: str(Marker(text)))] | None = None
    extra: str | None = None
    group: str | None = None


_SourceList = Annotated[list[_Source], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


class UvSettings(_Table):
    index: list[_UvIndex] = []
    index_url: str | None = None
    extra_index_url: list[str] = []
    sources: dict[str, _SourceList] = {}
    workspace: dict[str, Any] | None = None
    allow_insecure_host: list[str] = []
    keyring_provider: str | None = None
    http_proxy: str | None = None
    https_proxy: str | None = None
    no_proxy: list[str] = []
    pip: "UvSettings | None" = None


def parse_settings(table: object, origin: str) -> UvSettings:
    try:
        return UvSettings.model_validate(table)
    except ValidationError as error:  # its text is not used, since it could show credentials
        key = next(iter(error.errors()[0]["loc"]), "tool.uv")
        raise _parse_error(origin, f"`{key}` does not have the form that uv expects") from None


def read_settings(path: Path) -> UvSettings | None:
    if not path.is_file():
        return None
    try:
        table = tomllib.loads(read_text(path, "uv configuration", _SIZE_LIMIT))
    except tomllib.TOMLDecodeError as error:
        raise _parse_error(str(path), str(error)) from None
    if path.name == "pyproject.toml":
        table = table["tool"].get("uv") if isinstance(table.get("tool"), dict) else {}
    settings = parse_settings(table, str(path)) if table else None
    if settings and path.name == "pyproject.toml":
        settings.index += _workspace_indexes(path, settings)
    return settings


def _workspace_indexes(path: Path, member: UvSettings) -> list[_UvIndex]:
    """Return the indexes that a workspace member refers to, but that only the workspace's root defines."""
    wanted = {each.index for choices in member.sources.values() for each in choices if each.index}
    wanted -= {each.name for each in member.index}
    for folder in path.resolve().parents[1:] if wanted else ():
        if (root := read_settings(folder / "pyproject.toml")) and root.workspace is not None:
            found = (each for each in root.index if each.name in wanted)
            return [each.model_copy(update={"url": as_url(each.url, str(path), folder)}) for each in found]
    return []


def project_sources(folder: Path) -> list[DeclaredSources]:
    """Return the package sources of the project around `folder`, followed by those of its workspace."""
    files = [path for each in (folder, *folder.parents) if (path := each / "pyproject.toml").is_file()]
    found = [(path, read_settings(path)) for path in files]
    return [
        sources_in(settings, str(path), path.parent)
        for path, settings in found
        if settings and (path == files[0] or settings.workspace is not None)
    ]


def sources_in(
    settings: UvSettings, origin: str, folder: Path | None, sign: Callable[[str, str], str] = lambda url, _: url
) -> DeclaredSources:
    """Return the indexes and per-package sources that uv's settings define.

    `origin` names their file, for messages. Relative paths start at `folder`. `sign` takes an index's URL and name, and
    returns the URL with credentials.
    """
    listed = []
    for each in settings.index:
        signed = sign(as_url(each.url, origin, folder), each.name)
        listed.append((each, Index(signed, each.format, (404, 410, *each.ignore_error_codes))))
    extra = [index for each, index in listed if not each.default and not each.explicit]
    defaults = [index for each, index in listed if each.default]
    for section in filter(None, (settings.pip, settings)):
        extra += [Index(as_url(url, origin, folder)) for url in section.extra_index_url]
        defaults += [Index(as_url(section.index_url, origin, folder))] if section.index_url else []
    named = {each.name: index for each, index in listed}
    chosen = {
        canonicalize_name(name): one for name, each in settings.sources.items() if (one := _applicable_source(each))
    }
    pins = {str(name): _index_for(source, named, origin, folder) for name, source in chosen.items()}
    addresses = {
        str(name): url for name, source in chosen.items() if pins[name].kind == "none" and (url := _direct_url(source))
    }
    return DeclaredSources(origin, tuple(extra), next(iter(defaults), None), pins, addresses)


def as_url(address: str, origin: str, folder: Path | None) -> str:
    """Return a URL unchanged, and turn a path relative to `folder` into a file: URL."""
    if "://" in address or "@" in address:
        return address
    if not folder:
        raise InputError(
            f"{origin} names {address}, but a pasted script has no folder to find it in.", "Save the script to a file."
        )
    return (folder / address).resolve().as_uri()


def single_file_index(url: str) -> Index:
    """Return an index of the one file at `url`, or one of kind "none" if the file's name gives no version."""
    filename = unquote(urlsplit(url).path).rpartition("/")[2]
    try:
        (parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename)(filename)
    except ValueError:
        return Index("a folder" if url.startswith("file:") else redact(url), "none")
    return Index(url, "file")


def _applicable_source(choices: list[_Source]) -> _Source | None:
    """Choose the source whose marker holds on this machine, preferring one that needs no extra or group."""
    here = [each for each in choices if not each.marker or Marker(each.marker).evaluate()]
    return min(here, key=lambda each: bool(each.extra or each.group), default=None)


def _index_for(source: _Source, named: dict[str, Index], origin: str, folder: Path | None) -> Index:
    if source.index:
        if source.index not in named:
            raise InputError(
                f"{origin} takes a package from the index {source.index!r}, which it does not define.",
                "Add it under [[tool.uv.index]].",
            )
        return named[source.index]
    if (address := source.url or source.path) and not source.git and not source.subdirectory:
        return single_file_index(as_url(address, origin, folder))
    return Index(redact(source.git or source.url or "a folder"), "none")


def _direct_url(source: _Source) -> str | None:
    """Return a git or URL source as the address in a `name @ address` requirement."""
    inside = f"#subdirectory={source.subdirectory}" if source.subdirectory else ""
    if source.git:
        revision = source.rev or source.tag or source.branch
        return f"git+{source.git.removeprefix('git+')}{f'@{revision}' if revision else ''}{inside}"
    return source.url and f"{source.url}{inside}"


def _parse_error(origin: str, problem: str) -> InputError:
    return InputError(f"{origin}, which may name your index, cannot be parsed: {problem}.", "Fix the file.")
