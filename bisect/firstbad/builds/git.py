"""Reads a git repository, and never writes to it."""

import io
import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from pathlib import Path

from packaging.version import InvalidVersion, Version

from firstbad.cache.files import remove
from firstbad.cache.folder import Cache
from firstbad.model.days import end_of_day
from firstbad.model.errors import InputError, MachineError
from firstbad.model.record import digest
from firstbad.model.records import Commit
from firstbad.model.redaction import redact

_FORMAT = "--format=%H%x00%aI%x00%cI%x00%s"
_SETTINGS = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "-c", "log.showSignature=false")
# Left alone, git refreshes the index as it reads, and a partial clone fetches what it lacks.
_READ_ONLY = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
# A hook or `git bisect run` sets these, and they would point every command at the caller's repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def git_command(folder: Path, *arguments: str) -> tuple[list[str], dict[str, str]]:
    """Return the command line and the variables that run git in `folder`, with no hooks and no prompts."""
    env = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES} | _READ_ONLY
    return ["git", *_SETTINGS, "-C", str(folder), *arguments], env


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """Run git in `folder` and return its output, or None if it fails."""
    argv, env = git_command(folder, *arguments)
    try:
        done = subprocess.run(argv, capture_output=True, env=env, input=stdin)
    except FileNotFoundError:
        raise MachineError("git is not installed.", "Install it to use commits and checkouts.") from None
    return None if done.returncode else done.stdout


def is_address(location: str) -> bool:
    """Whether a repository is given by its address, and not by a path."""
    return bool(re.match(r"[\w+]+://|[\w.-]+@[\w.-]+:", location))


def release_tags(tags: Iterable[str], package: str, patterns: list[str]) -> dict[Version, str]:
    """Return the release tags by version: those that match `patterns`, or with none the usual forms."""
    usual = rf"(?i)(?:{re.escape(package)}[-_/]|rel(?:ease)?[-_/])?v?(\d[\w.]*)"
    shapes = [re.escape(each).replace(r"\{version\}", "(.+)") for each in patterns] or [usual]
    found: dict[Version, str] = {}
    for tag in tags:
        for match in filter(None, (re.fullmatch(shape, tag) for shape in shapes)):
            try:
                found.setdefault(Version(match[1].replace("_", ".")), f"refs/tags/{tag}")
            except InvalidVersion:
                continue
    return found


class Repository:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.committed_at: dict[str, datetime] = {}  # by hash; a commit gets the dependencies of that day

    @classmethod
    def open(cls, location: str, cache: Cache, offline: bool) -> "Repository":
        """Open the repository at a path, or clone the one at a URL into the cache."""
        if is_address(location):
            return cls(_cached_clone(location, cache, offline))
        path = Path(location).expanduser().resolve()
        if not path.is_dir() or git(path, "rev-parse", "--git-dir") is None:
            raise InputError(f"{location} is not a git repository.", "Give the path of a clone, or its address.")
        return cls(path)

    def text(self, *arguments: str) -> str:
        """Run git and return its output as text, which is empty if it fails."""
        return (git(self.path, *arguments) or b"").decode("utf-8", "replace").strip()

    def names(self, *arguments: str) -> list[str]:
        """Run a git command whose arguments include `-z`, and return the entries that it prints."""
        return [os.fsdecode(name) for name in self._checked_output(*arguments).split(b"\0") if name]

    def blobs(self, hashes: Sequence[str]) -> list[bytes]:
        """Return the contents of the files with these object hashes."""
        stream = io.BytesIO(self._checked_output("cat-file", "--batch", stdin="\n".join(hashes).encode()))
        contents = []
        for _ in hashes:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise self._read_error("cat-file")
            contents.append(stream.read(int(size) + 1)[:-1])
        return contents

    def _checked_output(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Run git, and raise if it fails. Taking a failure for empty output would lead to testing the wrong code."""
        if (output := git(self.path, *arguments, stdin=stdin)) is None:
            raise self._read_error(arguments[0])
        return output

    def _read_error(self, command: str) -> MachineError:
        return MachineError(
            f"`git {command}` cannot read {self.path}.", "Give a complete clone, made without --filter."
        )

    def distance(self, one: str, other: str) -> int:
        """Count the commits that are in the history of only one of the two."""
        return int(self._checked_output("rev-list", "--count", f"{one}...{other}"))

    def commits(self, *arguments: str) -> list[Commit]:
        """Return the commits that `git log` lists for these arguments, and record when each was committed."""
        commits = []
        for line in filter(None, self.text("log", _FORMAT, *arguments, "--").split("\n")):
            sha, authored, committed_at, subject = line.split("\0")
            self.committed_at[sha] = datetime.fromisoformat(committed_at).astimezone(UTC)
            numbers = re.findall(r"\(#(\d+)\)|^Merge pull request #(\d+)", subject)
            pull_request = int("".join(numbers[-1])) if numbers else None
            commits.append(Commit(sha=sha, subject=subject, date=authored, pull_request=pull_request))
        return commits

    def commit(self, name: str) -> Commit | None:
        return next(iter(self.commits("-1", "--end-of-options", f"{name}^{{commit}}")), None)

    def last_commit_by(self, day: date) -> Commit | None:
        """Return the newest first-parent ancestor of HEAD that was committed by the end of `day`."""
        return next(iter(self.commits("--first-parent", "-1", f"--until={end_of_day(day).isoformat()}", "HEAD")), None)

    def between(self, old: str, new: str) -> list[Commit]:
        """Return the first-parent commits from where `new` branched off `old` up to `new`, both included."""
        line = self.commits("--first-parent", "--reverse", new, f"^{old}")
        start = self.commit(f"{line[0].sha}^") if line else None
        return [start, *line] if start else line

    def tags(self, package: str, patterns: list[str]) -> dict[Version, str]:
        return release_tags(self.text("tag", "--list").splitlines(), package, patterns)

    def copy_to(self, commit: str, target: Path) -> Path:
        """Check out `commit` in a new clone that shares this repository's objects.

        Return the folder of those objects.
        """
        objects = (self.path / self.text("rev-parse", "--git-common-dir")).resolve()
        cloned = git(target.parent, "clone", "--quiet", "--shared", "--no-checkout", str(objects), str(target))
        if cloned is None or git(target, "checkout", "--quiet", "--detach", commit) is None:
            raise MachineError(
                f"git cannot check out {commit[:10]}.", "Check the disk, and that the clone is complete."
            )
        return objects / "objects"


def _cached_clone(url: str, cache: Cache, offline: bool) -> Path:
    """Clone a repository into the cache, or update the clone that is there, and return its path."""
    path = cache.repositories / digest(redact(url))
    with cache.exclusive(path.name):
        if not path.exists() and not offline:
            with cache.scratch() as scratch:
                if git(scratch, "clone", "--quiet", "--bare", "--", url, "clone") is not None:
                    git(scratch / "clone", "remote", "remove", "origin")  # its address may hold credentials
                    path.parent.mkdir(exist_ok=True)
                    remove(path)
                    return (scratch / "clone").rename(path)
        everything = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
        if path.exists() and (offline or git(path, "fetch", "-q", "--", url, *everything) is not None):
            return path
    raise MachineError(f"git cannot fetch {redact(url)}.", "Check the address, or give the path of a clone.")
