"""Fetches the sdists and repositories that requirements name by address, since the installers have no network."""

import re
import shutil
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from firstbad.builds.git import git
from firstbad.cache.folder import Cache
from firstbad.index.pages import path_of
from firstbad.index.wheels import Wheels
from firstbad.model.errors import InputError, MachineError
from firstbad.model.record import digest
from firstbad.model.redaction import redact

_COMMIT = re.compile(r"[0-9a-f]{40}")


class References:
    def __init__(self, cache: Cache, wheels: Wheels, offline: bool) -> None:
        self._cache = cache
        self._wheels = wheels
        self._offline = offline

    def fetch(self, name: str, address: str, *, anew: bool) -> tuple[str, str]:
        """The address for a lock, with a repository's commit, and that of a copy which the installers can read."""
        url, mark, fragment = address.partition("#")
        said = dict(parse_qsl(fragment))
        inside = f"#subdirectory={said['subdirectory']}" if "subdirectory" in said else ""
        if url.startswith("git+"):
            url, copy = self._of_repository(name, url)
        else:
            copy = self._of_archive(name, url, said.get("sha256"), anew)
        return redact(f"{url}{mark}{fragment}"), f"{copy.as_uri()}{inside}"

    def _of_archive(self, name: str, url: str, sha256: str | None, anew: bool) -> Path:
        if not url.startswith(("http://", "https://")) and not (url.startswith("file:") and path_of(url).is_file()):
            raise InputError(
                f"{name} is to come from {redact(url)}, which is neither a file nor a web or git address.",
                f"Make a wheel of it with `uv build`, and give that with --with '{name} @ ADDRESS'.",
            )
        archive = self._wheels.download(url, sha256, mutable=anew and not sha256, absent=())
        assert archive
        return self._wheels.path(archive)

    def _of_repository(self, name: str, url: str) -> tuple[str, Path]:
        parts = urlsplit(url.removeprefix("git+"))
        path, _, revision = parts.path.partition("@")
        repository, revision = parts._replace(path=path).geturl(), unquote(revision) or "HEAD"
        if _COMMIT.fullmatch(revision) and (known := self._wheels.remembered(digest(redact(repository), revision))):
            return url, self._wheels.path(known)
        if self._offline:
            raise MachineError(f"{redact(url)} is not in the cache.", "Run once without --offline.")
        with self._cache.scratch() as scratch:
            commit = _check_out(repository, revision, scratch / "source")
            packed = shutil.make_archive(str(scratch / name), "gztar", scratch, "source")
            archive = self._wheels.add(Path(packed), redact(url), digest(redact(repository), commit))
        return f"git+{repository}@{commit}", self._wheels.path(archive)


def _check_out(repository: str, revision: str, folder: Path) -> str:
    """With its history, from which many a build takes its version."""
    if git(folder.parent, "clone", "--quiet", "--", repository, folder.name) is None:
        raise MachineError(f"git cannot fetch {redact(repository)}.", "Check the address.")
    switch = ("checkout", "--quiet", "--detach")
    fetched = git(folder, "fetch", "--quiet", "--", "origin", revision) is not None  # no server gives a short hash
    if revision.startswith("-") or git(folder, *switch, "FETCH_HEAD" if fetched else revision, "--") is None:
        raise InputError(f"{redact(repository)} has no {revision}.", "Give a branch, a tag or a commit.")
    if git(folder, "submodule", "--quiet", "update", "--init", "--recursive") is None:
        raise MachineError(f"git cannot fetch the submodules of {redact(repository)}.", "Check their addresses.")
    git(folder, "remote", "remove", "origin")  # its address may hold credentials, which these record too
    shutil.rmtree(folder / ".git" / "logs", ignore_errors=True)
    (folder / ".git" / "FETCH_HEAD").unlink(missing_ok=True)
    return (git(folder, "rev-parse", "HEAD") or b"").decode().strip()
