"""Fetches from a repository's address only what it takes to trace some files between two builds.

That is done in three steps, into a partial clone in the cache: the commits with no files, then the folder listings of
the commits between the two builds, and then the contents of the few files that are asked for.
"""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from firstbad import activity
from firstbad.builds.git import Repository, git, git_command
from firstbad.builds.history import History
from firstbad.cache.files import remove
from firstbad.cache.folder import Cache
from firstbad.model.errors import Cancelled, InputError, MachineError
from firstbad.model.record import digest
from firstbad.model.redaction import redact

_LIST_SECONDS, _FETCH_SECONDS = 15.0, 300.0
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no")
_PARTIAL_CLONE = (
    "[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\npartialClone = origin\n[gc]\nauto = 0\n"
)


@contextmanager
def open_remote_history(
    url: str, choose_ends: Callable[[list[str]], tuple[str, str]], cache: Cache, offline: bool
) -> Iterator[History]:
    """Yield the history between two builds. `choose_ends` is given the tags, and returns each build's tag or hash."""
    name = digest(redact(url), "partial")
    with cache.exclusive(name):
        clone = _PartialClone(url, cache, name, offline)
        old, new = clone.fetch_commits(choose_ends)
        trees = clone.repository.text("log", "--boundary", "--format=%T", new, f"^{old}", "--").split()
        clone.fetch_objects([*trees, clone.repository.text("log", "-1", "--format=%T", old, "--")])
        yield History(clone.repository, old, new, clone.fetch_objects)


class _PartialClone:
    def __init__(self, url: str, cache: Cache, name: str, offline: bool) -> None:
        self._url = url
        self._offline = offline
        self._path = cache.repositories / name
        self.repository = Repository(self._path)
        if not self._path.is_dir() or git(self._path, "config", "--local", "extensions.partialClone") is None:
            with cache.scratch() as scratch:
                git(scratch, "init", "--quiet", "--bare", "--template=", "clone")
                (scratch / "clone" / "config").write_text(_PARTIAL_CLONE)
                self._path.parent.mkdir(exist_ok=True)
                remove(self._path)
                (scratch / "clone").rename(self._path)

    def fetch_commits(self, choose_ends: Callable[[list[str]], tuple[str, str]]) -> tuple[str, str]:
        """Fetch the commits that lead to both builds, unless they are here. Return the names of the two."""
        with suppress(InputError):
            ends = choose_ends(self.repository.text("tag", "--list").splitlines())
            if all(map(self.repository.commit, ends)):
                return ends
        listed = self._run(["ls-remote", "--tags", "--refs", "origin"], _LIST_SECONDS)
        ends = choose_ends(re.findall(r"\trefs/tags/(.+)", listed))
        wanted = [f"+{end}:{end}" if end.startswith("refs/") else f"+{end}:refs/commits/{end}" for end in ends]
        self._run([*_FETCH, "--filter=tree:0", "origin", *wanted], _FETCH_SECONDS)
        return ends

    def fetch_objects(self, hashes: list[str]) -> None:
        """Fetch those of these files and folder listings that are not here yet, in one request."""
        present = self.repository.text("cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)")
        if missing := sorted(set(hashes) - set(present.split())):
            # Left alone, git would offer the commits that it has, and the server would take their files for known.
            command = ["-c", "fetch.negotiationAlgorithm=noop", *_FETCH, "--filter=blob:none", "--stdin", "origin"]
            self._run(command, _FETCH_SECONDS, "\n".join(missing))

    def _run(self, arguments: list[str], seconds: float, stdin: str = "") -> str:
        """Run a git command that contacts the address, and return its output. The address is never saved."""
        if self._offline:
            raise MachineError(f"The cache lacks that part of {redact(self._url)}.", "Leave out --offline.")
        argv, env = git_command(self._path, "-c", f"remote.origin.url={self._url}", *arguments)
        if (output := _run_with_limit(argv, env, stdin.encode(), seconds)) is None:
            remedy = "Give the path of a clone with --repository, or `none` to skip this."
            raise MachineError(f"git cannot fetch {redact(self._url)}.", remedy)
        return output.decode("utf-8", "replace")


def _run_with_limit(argv: list[str], env: dict[str, str], stdin: bytes, seconds: float) -> bytes | None:
    """Return a command's output, or None if it fails or takes too long. It ends if the request is cancelled."""
    end, pipe = time.monotonic() + seconds, subprocess.PIPE
    to_send: bytes | None = stdin
    with subprocess.Popen(argv, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True) as process:
        try:
            while time.monotonic() < end:
                if activity.current().cancel.is_set():
                    raise Cancelled
                try:
                    output, _ = process.communicate(to_send, timeout=0.2)
                    return None if process.returncode else output
                except subprocess.TimeoutExpired:
                    to_send = None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)
    return None
