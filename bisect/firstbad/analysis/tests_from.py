"""Unpacks the tests that --tests-from names: those of a release, a git revision or an sdist."""

import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from firstbad.builds.git import Repository, git
from firstbad.engine.request import Request
from firstbad.model.errors import InputError
from firstbad.model.repro import Repro

_ARCHIVES = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
_LARGEST = 2**31  # bytes, once unpacked


@contextmanager
def open_tests(request: Request) -> Iterator[Path | None]:
    """Yield the folder that the paths of tests are relative to, or None for the current one.

    The folder is removed afterwards. A repro keeps its files in memory, so it is needed only for loading.
    """
    source = request.options.tests_from
    if not source:
        yield None
        return
    with request.engine.cache.scratch() as scratch:
        folder = scratch.resolve() / "tests"
        if source.endswith(_ARCHIVES):
            root, origin = _unpack(Path(source).expanduser(), folder), source
        else:
            root, origin = _from_repository(request, source, folder) or _from_index(request, source, folder)
        request.note(f"The tests are those of {origin}.")
        yield root


def path_in(root: Path | None, path: str | Path, source: str | None) -> Path:
    """Return the file or folder that a path names among the unpacked tests, or raise InputError."""
    if root is None:
        return Path(path)
    found = root / path
    if not found.resolve().is_relative_to(root) or not found.exists():
        raise InputError(
            f"{source} has no {path}.",
            "Give a path from the top of the repository or sdist. If an sdist lacks its tests, give --repository.",
        )
    return found


def named_from(root: Path | None, repro: Repro) -> Repro:
    """Return the repro under the name that it has in its repository or sdist."""
    if root is None:
        return repro
    return replace(repro, script=replace(repro.script, name=str(Path(repro.name).relative_to(root)), folder=None))


def _from_repository(request: Request, source: str, folder: Path) -> tuple[Path, str] | None:
    """Check out a revision or a release's tag, or return None if there is no repository that has it."""
    options, package = request.options, request.options.package or ""
    location = options.repository or options.commits or "."
    if location == "none" or (location == "." and git(Path(), "rev-parse", "--git-dir") is None):
        return None
    repository = Repository.open(location, request.engine.cache, options.offline)
    revision = source
    if version := _release_version(source):
        revision = repository.tags(package, request.profiles.get(package).source.tags).get(version, "")
    if not revision or not (commit := repository.commit(revision)):
        return None
    repository.copy_to(commit.sha, folder)
    return folder, f"{revision.removeprefix('refs/tags/')} ({commit.sha[:10]})"


def _from_index(request: Request, source: str, folder: Path) -> tuple[Path, str]:
    package = request.options.package
    if not package or not _release_version(source):
        raise InputError(
            f"--tests-from {source} is not a git revision here, nor an sdist.",
            "Give the repository with --repository; or give a release, and its package with --package.",
        )
    build = request.finder(request.profiles.package_name(package)).find(source)
    files = build.release.files if build.release else []
    if not (file := next((each for each in files if each.filename.endswith(_ARCHIVES)), None)):
        raise InputError(f"{build} has no sdist, and no tag was found for it.", "Give a clone with --repository.")
    downloaded = request.engine.wheels.download(file.url, file.sha256, absent=())
    assert downloaded
    return _unpack(request.engine.wheels.path(downloaded), folder), file.filename


def _release_version(source: str) -> Version | None:
    """Return the version that the text is, unless it is more likely a tag or a commit's hash."""
    with suppress(InvalidVersion):
        return Version(source) if source[0].isdigit() and "." in source else None
    return None


def _unpack(archive: Path, folder: Path) -> Path:
    """Unpack an sdist's regular files, and return its top folder. Nothing is written outside `folder`."""
    size = 0
    try:
        for name, data in _members(archive):
            size += len(data)
            if size > _LARGEST or Path(name).is_absolute() or ".." in Path(name).parts:
                raise InputError(f"{archive.name} is too large, or names files outside its folder.", "Give another.")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        tops = list(folder.iterdir())
    except (FileNotFoundError, IsADirectoryError, EOFError, tarfile.TarError, zipfile.BadZipFile):
        raise InputError(f"{archive} is not an sdist that can be read.", "Check the path and the file.") from None
    root = tops[0] if len(tops) == 1 and tops[0].is_dir() else folder
    (root / ".git").touch()  # ends the search for a project's configuration, as the top of a repository does
    return root


def _members(archive: Path) -> Iterator[tuple[str, bytes]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as files:
            yield from ((name, files.open(name).read(_LARGEST + 1)) for name in files.namelist() if name[-1] != "/")
        return
    with tarfile.open(archive) as members:
        for member in members:
            if member.isfile() and (content := members.extractfile(member)):
                yield member.name, content.read(_LARGEST + 1)
