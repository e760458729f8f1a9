"""Finds the published wheel nearest to a state of the sources: its own, an ancestor's, or a release's."""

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
from firstbad.index.wheels import Wheels, commit_in
from firstbad.model.build import Build, Wheel
from firstbad.model.errors import Unbuildable
from firstbad.model.events import Note
from firstbad.model.profile import Profile
from firstbad.model.python import Interpreter

_ANCESTORS = 20  # how far back a per-commit wheel is looked for
_NEARBY = 8  # releases weighed as an overlay's base


@dataclass(frozen=True)
class Base:
    """The wheel that gives a tree its compiled code."""

    wheel: Wheel
    commit: str | None = None  # the wheel's, if the repository has it
    differing: tuple[str, ...] = ()  # the sources of compiled code that differ between it and the tree

    @property
    def is_exact(self) -> bool:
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

    def ready_wheel(self, tree: CommitTree, interpreter: Interpreter) -> Wheel | None:
        """The wheel that was built from this very commit."""
        try:
            return self._bucket.of_commit(tree.head, self._version(tree), interpreter) if self._bucket else None
        except Unreachable:
            self._bucket = None
            self._note("The per-commit wheels cannot be reached, so released wheels are overlaid.")
            return None

    def settled(self, tree: Tree) -> Build | None:
        """The base that needs no search: the user's, or the release whose version the sources carry."""
        if self._chosen:
            return self._chosen
        version = self._version(tree)
        return next((each for each in self._published if each.label == version), None)

    def nearest(self, tree: Tree, made: datetime, interpreter: Interpreter) -> Base:
        for ancestor in self._ancestors(tree):
            with suppress(Unbuildable):
                if wheel := self.ready_wheel(ancestor, interpreter):
                    return self._compared(wheel, ancestor.head, tree)
        build = self.nearest_release(tree, made)
        if build and not build.obtain and build.release:
            build = self._releases.downloaded(self._package, build.release)
        if not build or not build.obtain:
            raise Unbuildable(f"There is no wheel of {self._package} to lay these sources over.")
        wheel = build.obtain(interpreter)
        return self._compared(wheel, self._commit_of(wheel, build, tree), tree)

    def nearest_release(self, tree: Tree, made: datetime) -> Build | None:
        """By the commits between them, since a release is cut weeks before it is uploaded; else by date."""
        if settled := self.settled(tree):
            return settled
        nearby = sorted(self._published, key=lambda each: abs((each.made or made) - made))[:_NEARBY]
        if not nearby or not tree.repository or not tree.head:
            return next(iter(nearby), None)
        tags = tree.repository.tags(self._package, self._source.tags)
        if nearby[0].number not in tags:  # a fork's tags stop on the day it was made
            return nearby[0]
        distance = {
            each: tree.repository.distance(tags[each.number], tree.head) for each in nearby if each.number in tags
        }
        return min(distance, key=distance.__getitem__)

    def tag_of(self, build: Build, repository: Repository) -> str | None:
        return repository.tags(self._package, self._source.tags).get(build.number) if build.number else None

    def commit_in(self, wheel: Wheel) -> str | None:
        return commit_in(self._wheels.path(wheel), self._source)

    def _commit_of(self, wheel: Wheel, build: Build, tree: Tree) -> str | None:
        if not tree.repository:
            return None
        names = filter(None, [self.commit_in(wheel), self.tag_of(build, tree.repository)])
        return next((commit.sha for commit in map(tree.repository.commit, names) if commit), None)

    def _compared(self, wheel: Wheel, commit: str | None, tree: Tree) -> Base:
        changed = tree.changed_since(commit) if commit else []
        return Base(wheel, commit, tuple(overlay.compiled_among(changed, self._source)))

    def _ancestors(self, tree: Tree) -> Iterator[CommitTree]:
        """Those whose own wheel could be the base."""
        if self._bucket and tree.repository and tree.head and not self.settled(tree):
            for commit in tree.repository.commits("--first-parent", f"-{_ANCESTORS}", tree.head):
                yield CommitTree(tree.repository, commit.sha)

    @cached_property
    def _published(self) -> list[Build]:
        """Newest first, which settles a tie."""
        return self._releases.with_wheels(self._package)[::-1]

    def _version(self, tree: Tree) -> str | None:
        """What the sources call themselves. No table of dates could say: master's version has jumped about."""
        for path in self._source.version_files:
            if found := re.search(rb"""(?m)^_*version_*\s*=\s*["']([^"']+)["']""", tree.read(path) or b""):
                with suppress(InvalidVersion):
                    return str(Version(found[1].decode()))
        return None
