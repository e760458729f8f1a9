"""Chooses the published wheel that a checkout or a commit is laid over: an ancestor's, or a release's."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from packaging.version import InvalidVersion, Version

from firstbad.builds import overlay
from firstbad.builds.bucket import Bucket
from firstbad.builds.git import Repository
from firstbad.builds.releases import Releases
from firstbad.builds.trees import CommitTree, Tree
from firstbad.index.http import Unreachable
from firstbad.index.wheels import Wheels, read_wheel_commit
from firstbad.model.build import Build, Wheel
from firstbad.model.errors import Unbuildable
from firstbad.model.events import Note
from firstbad.model.profile import Profile
from firstbad.model.python import Interpreter

_ANCESTORS = 20  # how far back a per-commit wheel is looked for
_NEARBY = 8  # how many releases are considered as an overlay's base


@dataclass(frozen=True)
class BaseWheel:
    """The wheel that gives a tree its compiled code."""

    wheel: Wheel
    commit: str | None = None  # the commit that the wheel was built from, if the repository has it
    differing: tuple[str, ...] = ()  # the sources of compiled code that differ between it and the tree

    @property
    def is_exact(self) -> bool:
        """Whether the wheel's compiled code is known to be the same as the tree's."""
        return self.commit is not None and not self.differing

    def __str__(self) -> str:
        if not self.commit:
            return f"{self.wheel.filename}; its commit is not in the repository, so compiled code was not compared"
        name = f"{self.wheel.filename} (commit {self.commit[:10]})"
        if not self.differing:
            return f"{name}, whose compiled code is the same"
        first, *others = self.differing
        where = f"{first} and {len(others)} more" if others else first
        return f"{name}. Compiled code differs between the two, in {where}; the wheel's is used"


class Bases:
    def __init__(
        self, profile: Profile, chosen: Build | None, releases: Releases, wheels: Wheels, bucket: Bucket, note: Note
    ) -> None:
        self._package = profile.name
        self._source = profile.source
        self._chosen = chosen
        self._releases = releases
        self._wheels = wheels
        self._bucket = bucket if profile.nightly.commit else None
        self._note = note

    def commit_wheel(self, tree: CommitTree, interpreter: Interpreter) -> Wheel | None:
        """Return the published wheel that was built from exactly this commit, if there is one."""
        try:
            return (
                self._bucket.wheel_for_commit(tree.head, self._declared_version(tree), interpreter)
                if self._bucket
                else None
            )
        except Unreachable:
            self._bucket = None
            self._note("The per-commit wheels cannot be reached, so released wheels are overlaid.")
            return None

    def known_base(self, tree: Tree) -> Build | None:
        """Return the build given with --base, or else the release whose version the sources declare, if any."""
        if self._chosen:
            return self._chosen
        version = self._declared_version(tree)
        return next((each for each in self._published if each.label == version), None)

    def nearest(self, tree: Tree, made: datetime, interpreter: Interpreter) -> BaseWheel:
        """Return the wheel to lay the tree over: that of a recent ancestor, or else that of the nearest release."""
        for ancestor in self._ancestors(tree):
            with suppress(Unbuildable):
                if wheel := self.commit_wheel(ancestor, interpreter):
                    return self._as_base(wheel, ancestor.head, tree)
        build = self.nearest_release(tree, made)
        if build and not build.get_wheel and build.release:
            build = self._releases.downloaded(self._package, build.release)
        if not build or not build.get_wheel:
            raise Unbuildable(f"There is no wheel of {self._package} to lay these sources over.")
        wheel = build.get_wheel(interpreter)
        return self._as_base(wheel, self._find_source_commit(wheel, build, tree), tree)

    def nearest_release(self, tree: Tree, made: datetime) -> Build | None:
        """Return the release nearest to the tree: by the number of commits between them, or without tags by date.

        Commits are the better measure, since a release is branched off weeks before it is uploaded.
        """
        if known_base := self.known_base(tree):
            return known_base
        nearby = sorted(self._published, key=lambda each: abs((each.created_at or made) - made))[:_NEARBY]
        if not nearby or not tree.repository or not tree.head:
            return next(iter(nearby), None)
        tags = tree.repository.tags(self._package, self._source.tags)
        if nearby[0].parsed_version not in tags:  # a fork's tags stop on the day it was made
            return nearby[0]
        distance = {
            each: tree.repository.distance(tags[each.parsed_version], tree.head)
            for each in nearby
            if each.parsed_version in tags
        }
        return min(distance, key=distance.__getitem__)

    def release_tag(self, build: Build, repository: Repository) -> str | None:
        """Return the git tag of a release, if the repository has one."""
        return (
            repository.tags(self._package, self._source.tags).get(build.parsed_version)
            if build.parsed_version
            else None
        )

    def commit_in(self, wheel: Wheel) -> str | None:
        return read_wheel_commit(self._wheels.path(wheel), self._source)

    def _find_source_commit(self, wheel: Wheel, build: Build, tree: Tree) -> str | None:
        """Find the commit that a wheel was built from in the tree's repository, by its recorded hash or its tag."""
        if not tree.repository:
            return None
        names = filter(None, [self.commit_in(wheel), self.release_tag(build, tree.repository)])
        return next((commit.sha for commit in map(tree.repository.commit, names) if commit), None)

    def _as_base(self, wheel: Wheel, commit: str | None, tree: Tree) -> BaseWheel:
        """Make a base of the wheel built from `commit`, with the compiled sources that differ from the tree's."""
        changed = tree.changed_since(commit) if commit else []
        return BaseWheel(wheel, commit, tuple(overlay.compiled_among(changed, self._source)))

    def _ancestors(self, tree: Tree) -> Iterator[CommitTree]:
        """Yield the recent commits whose wheels in the bucket could be the base, newest first."""
        if self._bucket and tree.repository and tree.head and not self.known_base(tree):
            for commit in tree.repository.commits("--first-parent", f"-{_ANCESTORS}", tree.head):
                yield CommitTree(tree.repository, commit.sha)

    @cached_property
    def _published(self) -> list[Build]:
        """Return the releases that have wheels, newest first, so that the newer one wins a tie."""
        return self._releases.with_wheels(self._package)[::-1]

    def _declared_version(self, tree: Tree) -> str | None:
        """Read the version from the sources. Dates cannot give it: the version on Ray's master has jumped about."""
        for path in self._source.version_files:
            if found := re.search(rb"""(?m)^_*version_*\s*=\s*["']([^"']+)["']""", tree.read(path) or b""):
                with suppress(InvalidVersion):
                    return str(Version(found[1].decode()))
        return None
