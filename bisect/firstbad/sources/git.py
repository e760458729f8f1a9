"""Reads a git repository, and never writes to it."""

import os
import re
import subprocess
from datetime import date
from pathlib import Path

from packaging.version import InvalidVersion, Version

from firstbad.errors import InputError, MachineError
from firstbad.findings import Commit
from firstbad.machine import Machine
from firstbad.redaction import redact
from firstbad.sources.index import end_of
from firstbad.store.cache import remove
from firstbad.store.records import digest

_FORMAT = "--format=%H%x00%aI%x00%cI%x00%s"


def git(folder: Path, *arguments: str) -> bytes | None:
    """git's output, or None if it fails."""
    inherited = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    env = inherited | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    argv = [
        "git",
        "-c",
        "core.fsmonitor=false",
        "-c",
        "log.showSignature=false",
        "-C",
        str(folder),
        *arguments,
    ]
    try:
        done = subprocess.run(argv, capture_output=True, env=env, stdin=subprocess.DEVNULL)
    except FileNotFoundError:
        raise MachineError("git is not installed.", "Install it to use commits and checkouts.") from None
    return None if done.returncode else done.stdout


class Repository:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.landed: dict[str, str] = {}  # commit -> when it was committed, which is the day it is tested in

    @classmethod
    def open(cls, machine: Machine, location: str) -> "Repository":
        if re.match(r"[\w+]+://|[\w.-]+@[\w.-]+:", location):
            return cls(_mirror(machine, location))
        path = Path(location).expanduser().resolve()
        if not path.is_dir() or git(path, "rev-parse", "--git-dir") is None:
            raise InputError(f"{location} is not a git repository.", "Give the path of a clone, or its address.")
        return cls(path)

    def text(self, *arguments: str) -> str:
        return (git(self.path, *arguments) or b"").decode("utf-8", "replace").strip()

    def names(self, *arguments: str) -> list[str]:
        """The file names that a command prints, given `-z`."""
        return [os.fsdecode(name) for name in (git(self.path, *arguments) or b"").split(b"\0") if name]

    def commits(self, *arguments: str) -> list[Commit]:
        commits = []
        for line in filter(None, self.text("log", _FORMAT, *arguments, "--").split("\n")):
            sha, authored, self.landed[sha], subject = line.split("\0")
            numbers = re.findall(r"\(#(\d+)\)|^Merge pull request #(\d+)", subject)
            pull_request = int("".join(numbers[-1])) if numbers else None
            commits.append(Commit(sha=sha, subject=subject, date=authored, pull_request=pull_request))
        return commits

    def commit(self, name: str) -> Commit | None:
        return next(iter(self.commits("-1", "--end-of-options", f"{name}^{{commit}}")), None)

    def until(self, day: date, count: int) -> list[Commit]:
        """The newest commits of the main line by the end of `day`."""
        return self.commits("--first-parent", f"-{count}", f"--until={end_of(day).isoformat()}", "HEAD")

    def between(self, old: str, new: str) -> list[Commit]:
        """First parents from where `new`'s line left `old`'s, that point included, up to `new`."""
        line = self.commits("--first-parent", "--reverse", new, f"^{old}")
        start = self.commit(f"{line[0].sha}^") if line else None
        return [start, *line] if start else line

    def tags(self, package: str, patterns: list[str]) -> dict[Version, str]:
        """Release tags by version: those that fit a pattern, else the usual spellings."""
        usual = rf"(?i)(?:{re.escape(package)}[-_/]|rel(?:ease)?[-_/])?v?(\d[\w.]*)"
        shapes = [re.escape(each).replace(r"\{version\}", "(.+)") for each in patterns] or [usual]
        found: dict[Version, str] = {}
        for tag in self.text("tag", "--list").splitlines():
            for match in filter(None, (re.fullmatch(shape, tag) for shape in shapes)):
                try:
                    found.setdefault(Version(match[1].replace("_", ".")), f"refs/tags/{tag}")
                except InvalidVersion:
                    continue
        return found

    def copy_to(self, commit: str, target: Path) -> Path:
        """Check `commit` out in a clone that borrows our objects. Gives the folder that it borrows from."""
        objects = (self.path / self.text("rev-parse", "--git-common-dir")).resolve()
        cloned = git(target.parent, "clone", "--quiet", "--shared", "--no-checkout", str(objects), str(target))
        if cloned is None or git(target, "checkout", "--quiet", "--detach", commit) is None:
            raise MachineError(f"git cannot check out {commit[:10]}.", "Check the disk, and that the clone is whole.")
        return objects / "objects"


def _mirror(machine: Machine, url: str) -> Path:
    cache = machine.cache
    path = cache.repositories / digest(redact(url))
    with cache.exclusive(path.name):
        if not path.exists() and not machine.options.offline:
            with cache.scratch() as scratch:
                if git(scratch, "clone", "--quiet", "--bare", "--", url, "clone") is not None:
                    git(scratch / "clone", "remote", "remove", "origin")  # its address may hold credentials
                    path.parent.mkdir(exist_ok=True)
                    remove(path)
                    return (scratch / "clone").rename(path)
        everything = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
        if path.exists() and (machine.options.offline or git(path, "fetch", "-q", "--", url, *everything) is not None):
            return path
    raise MachineError(f"git cannot fetch {redact(url)}.", "Check the address, or give the path of a clone.")
