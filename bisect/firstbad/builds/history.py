"""Reads the commits between two builds, and the files that they changed."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from firstbad import activity
from firstbad.builds.git import Repository, git
from firstbad.model.errors import Cancelled, InputError
from firstbad.model.records import Commit

_RAW = (
    "--raw",
    "--no-abbrev",
    "--no-renames",
    "--no-merges",
    "--min-parents=1",
    "--full-history",
    "--topo-order",
    "--format=%H",
)
_ABSENT = "0" * 40


class FileEdit(NamedTuple):
    """What one commit did to one file."""

    commit: Commit
    path: str
    before: str  # the hashes of its contents
    after: str


class History:
    """The commits that `new` has and `old` lacks. `fetch_files` gets contents that the repository lacks, by hash."""

    def __init__(
        self, repository: Repository, old: str, new: str, fetch_files: Callable[[list[str]], object] | None = None
    ) -> None:
        self._repository = repository
        self._ends = old, new
        self._fetch_files = fetch_files
        self._contents = {_ABSENT: b""}
        self._commits = {each.sha: each for each in repository.commits("--topo-order", new, f"^{old}")}
        if not self._commits:
            raise InputError(f"The repository has no commits from {old} to {new}.", "Fetch its tags and history.")

    def paths_for(self, installed: str) -> list[str]:
        """Return where the repository keeps an installed file, at each end: the path with the longest common ending."""
        parts, found = installed.split("/"), []
        for paths in self._paths_at_ends:
            for start in range(max(1, len(parts) - 1)):
                ending = "/" + "/".join(parts[start:])
                if fitting := [path for path in paths if f"/{path}".endswith(ending)]:
                    found.append(min(fitting, key=len))
                    break
            else:
                found += [path for path in paths if len(parts) == 2 and path.partition("/")[2] == parts[1]][:1]
        return list(dict.fromkeys(found))

    def edits(self, paths: Sequence[str], before: Commit | None = None) -> list[FileEdit]:
        """Return the edits to these files, newest first, and fetch their contents."""
        old, new = self._ends
        literal = [f":(top,literal){path}" for path in paths]
        edits = self._read_edits(f"{before.sha}^" if before else new, f"^{old}", "--", *literal) if paths else []
        self.fetch(edits)
        return edits

    def edits_of(self, commit: Commit) -> list[FileEdit]:
        """Return the edits that a commit made to every file. Their contents are not fetched."""
        return self._read_edits("-1", commit.sha, "--")

    def newest_first(self, edits: Iterable[FileEdit]) -> list[FileEdit]:
        places = {sha: place for place, sha in enumerate(self._commits)}
        return sorted(edits, key=lambda edit: places[edit.commit.sha])

    def fetch(self, edits: Iterable[FileEdit]) -> None:
        """Read both sides of these edits, with one request for all that the repository lacks."""
        hashes = sorted({each for edit in edits for each in (edit.before, edit.after)} - set(self._contents))
        if hashes and self._fetch_files:
            self._fetch_files(hashes)
        self._contents |= dict(zip(hashes, self._repository.blobs(hashes) if hashes else [], strict=True))

    def sides(self, edit: FileEdit) -> tuple[bytes, bytes]:
        """Return a file's content before and after an edit that has been fetched. An absent file is empty."""
        if activity.current().cancel.is_set():
            raise Cancelled
        return self._contents[edit.before], self._contents[edit.after]

    def pull_request(self, commit: Commit) -> int | None:
        """Return the pull request that the commit's message names, or else the one whose merge brought it in."""
        repository = self._repository
        message = repository.text("log", "-1", "--format=%B", commit.sha, "--")
        named = re.search(r"(?m)\APR #(\d+):|^Pull Request resolved: \S+/pull/(\d+)", message)
        if commit.pull_request or named:
            return int(named[1] or named[2]) if named else commit.pull_request
        later = f"{commit.sha}..{self._ends[1]}"
        for merge in repository.commits("--merges", "--ancestry-path", "--topo-order", "--reverse", later):
            if merge.pull_request:
                was_there = git(repository.path, "merge-base", "--is-ancestor", commit.sha, f"{merge.sha}^") is not None
                return None if was_there else merge.pull_request
        return None

    @cached_property
    def _paths_at_ends(self) -> list[list[str]]:
        list_files = partial(self._repository.names, "ls-tree", "-r", "-z", "--name-only", "--full-tree")
        return [list_files(end) for end in reversed(self._ends)]

    def _read_edits(self, *arguments: str) -> list[FileEdit]:
        edits, commit = list[FileEdit](), None
        for line in self._repository.text("log", *_RAW, *arguments).splitlines():
            if found := re.fullmatch(r":(?:100|000)\d+ (?:100|000)\d+ (\w+) (\w+) \w+\t(.+)", line):
                edits += [FileEdit(commit, found[3], found[1], found[2])] if commit else []
            elif line and not line.startswith(":"):
                commit = self._commits.get(line)
        return edits
