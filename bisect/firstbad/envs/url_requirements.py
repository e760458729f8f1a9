"""Downloads the sdists and repositories that requirements name by URL, since the installers have no network."""

import re
import shutil
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from firstbad.builds.git import git
from firstbad.cache.folder import Cache
from firstbad.index.pages import url_to_path
from firstbad.index.wheels import Wheels
from firstbad.model.errors import InputError, MachineError
from firstbad.model.record import digest
from firstbad.model.redaction import redact

_COMMIT = re.compile(r"[0-9a-f]{40}")


class UrlRequirements:
    def __init__(self, cache: Cache, wheels: Wheels, offline: bool) -> None:
        self._cache = cache
        self._wheels = wheels
        self._offline = offline

    def fetch(self, name: str, address: str, *, refresh: bool) -> tuple[str, str]:
        """Download a requirement. Return its URL for the lock, with any git commit pinned, and the local copy's URL.

        With `refresh`, an archive whose URL has no hash is downloaded again if it has changed.
        """
        url, mark, fragment = address.partition("#")
        parameters = dict(parse_qsl(fragment))
        subdirectory = f"#subdirectory={parameters['subdirectory']}" if "subdirectory" in parameters else ""
        if url.startswith("git+"):
            url, copy = self._fetch_repository(name, url)
        else:
            copy = self._fetch_archive(name, url, parameters.get("sha256"), refresh)
        return redact(f"{url}{mark}{fragment}"), f"{copy.as_uri()}{subdirectory}"

    def _fetch_archive(self, name: str, url: str, sha256: str | None, refresh: bool) -> Path:
        if not url.startswith(("http://", "https://")) and not (url.startswith("file:") and url_to_path(url).is_file()):
            raise InputError(
                f"Cannot install {name} from {redact(url)}, which is neither a file nor a web or git address.",
                f"Make a wheel of it with `uv build`, and give that with --with '{name} @ ADDRESS'.",
            )
        archive = self._wheels.download(url, sha256, mutable=refresh and not sha256, absent=())
        assert archive
        return self._wheels.path(archive)

    def _fetch_repository(self, name: str, url: str) -> tuple[str, Path]:
        """Clone a git URL and pack it as an archive. Return the URL with its commit pinned, and the archive."""
        parts = urlsplit(url.removeprefix("git+"))
        path, _, revision = parts.path.partition("@")
        repository, revision = parts._replace(path=path).geturl(), unquote(revision) or "HEAD"
        if _COMMIT.fullmatch(revision) and (known := self._wheels.find_cached(digest(redact(repository), revision))):
            return url, self._wheels.path(known)
        if self._offline:
            raise MachineError(f"{redact(url)} is not in the cache.", "Run once without --offline.")
        with self._cache.scratch() as scratch:
            commit = _check_out(repository, revision, scratch / "source")
            packed = shutil.make_archive(str(scratch / name), "gztar", scratch, "source")
            archive = self._wheels.add(Path(packed), redact(url), digest(redact(repository), commit))
        return f"git+{repository}@{commit}", self._wheels.path(archive)


def _check_out(repository: str, revision: str, folder: Path) -> str:
    """Clone `revision` into `folder` and return its commit. The history is kept, as builds take versions from it."""
    if git(folder.parent, "clone", "--quiet", "--", repository, folder.name) is None:
        raise MachineError(f"git cannot fetch {redact(repository)}.", "Check the address.")
    switch = ("checkout", "--quiet", "--detach")
    fetched = git(folder, "fetch", "--quiet", "--", "origin", revision) is not None  # fails for a short hash
    if revision.startswith("-") or git(folder, *switch, "FETCH_HEAD" if fetched else revision, "--") is None:
        raise InputError(f"{redact(repository)} has no {revision}.", "Give a branch, a tag or a commit.")
    if git(folder, "submodule", "--quiet", "update", "--init", "--recursive") is None:
        raise MachineError(f"git cannot fetch the submodules of {redact(repository)}.", "Check their addresses.")
    git(folder, "remote", "remove", "origin")  # its URL may hold credentials, as may the logs and FETCH_HEAD
    shutil.rmtree(folder / ".git" / "logs", ignore_errors=True)
    (folder / ".git" / "FETCH_HEAD").unlink(missing_ok=True)
    return (git(folder, "rev-parse", "HEAD") or b"").decode().strip()
