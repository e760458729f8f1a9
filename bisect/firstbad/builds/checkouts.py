"""Commits and checkouts as builds: a ready wheel where there is one, else an overlay or a build from source."""

import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Literal

from firstbad.builds import overlay
from firstbad.builds.bases import Base, Bases
from firstbad.builds.borrowed_code import BorrowedCode
from firstbad.builds.git import Repository
from firstbad.builds.trees import CommitTree, Tree, WorkingTree
from firstbad.cache.folder import Cache
from firstbad.index.wheels import Wheels
from firstbad.installers.errors import ToolFailed
from firstbad.installers.tools import Tools, cutoff_options
from firstbad.model import tags
from firstbad.model.build import Build, InexactOverlay, Wheel, name_and_version
from firstbad.model.errors import InputError, Unbuildable
from firstbad.model.events import Event, Listener, Note
from firstbad.model.profile import Profile, Profiles
from firstbad.model.python import Interpreter
from firstbad.model.record import digest
from firstbad.model.records import Commit


class WheelMaker:
    def __init__(self, cache: Cache, wheels: Wheels, tools: Tools, profiles: Profiles) -> None:
        self._cache = cache
        self._wheels = wheels
        self._tools = tools
        self._profiles = profiles

    def path(self, wheel: Wheel) -> Path:
        return self._wheels.path(wheel)

    def built(self, build: Build, tree: Tree, interpreter: Interpreter) -> Wheel:
        key = digest(build.package, tree.identity, interpreter.minor)
        if wheel := self._wheels.remembered(key):
            return wheel
        with self._cache.scratch() as scratch:
            borrowed = tree.copy_to(scratch / "source")
            uv = partial(self._tools.uv, scratch=scratch, interpreter=interpreter, readable=borrowed)
            arguments = ["build", "source", "--wheel", "--out-dir", "built", "--no-sources"]
            try:
                uv([*arguments, *cutoff_options(build.world)])
            except ToolFailed:
                uv(arguments)  # edits can ask for newer build tools than the last commit's day had
            [file] = (scratch / "built").glob("*.whl")
            name, _ = name_and_version(file.name)
            if self._profiles.package_of(name) != build.package:
                raise InputError(f"{build.spelling} builds {name}, not {build.package}.", "Check --package.")
            return self._wheels.add(file, f"a build of {build.spelling}", key)

    def overlaid(self, build: Build, tree: Tree, base: Base) -> Wheel:
        source, name = self._profiles.of(build.package).source, base.wheel.filename
        key = digest(base.wheel.sha256, base.commit, tree.identity, source.model_dump())
        if wheel := self._wheels.remembered(key):
            return wheel
        with self._cache.scratch() as scratch:
            overlay.write(self._wheels.path(base.wheel), scratch / name, tree, base.commit, source)
            return self._wheels.add(scratch / name, f"{build.spelling} laid over {name}", key)


# What to do about an overlay: describe it in a note, keep quiet, or refuse it unless its compiled code is its own.
Overlays = Literal["noted", "quiet", "exact"]


class Checkouts:
    def __init__(self, profile: Profile, bases: Bases, maker: WheelMaker, tell: Listener, note: Note) -> None:
        self._package = profile.name
        self._source = profile.source
        self._bases = bases
        self._maker = maker
        self._tell = tell
        self._note = note
        self._overlaid_on: dict[str, Base] = {}  # by a build's label

    def of_commit(self, repository: Repository, commit: Commit) -> Build:
        return self._of_commit(repository, commit, frozenset(), "noted")

    def of_commits(
        self, repository: Repository, commits: Sequence[Commit], ends: Sequence[Build], exact: bool
    ) -> list[Build]:
        """Commits to search. They take the Pythons of `ends`, as asking thousands of trees would take minutes."""
        pythons = ends[0].pythons & ends[1].pythons or ends[0].pythons | ends[1].pythons
        return [self._of_commit(repository, commit, pythons, "exact" if exact else "quiet") for commit in commits]

    def of_folder(self, folder: Path, spelling: str) -> Build:
        marks = self._source.overlay or ("pyproject.toml", "setup.py", "setup.cfg")
        if not any((folder / mark).exists() for mark in marks):
            raise InputError(
                f"{spelling} is not a checkout of {self._package}: it has no {' or '.join(marks)}.",
                "Give the top folder of the checkout.",
            )
        tree, made = WorkingTree(folder.resolve()), datetime.now(UTC)
        if tree.repository and (head := tree.repository.commit("HEAD")):
            made = tree.repository.landed[head.sha]
            self._note(f"{spelling} is at commit {head.sha[:10]}; uncommitted edits are included.")
        if self._source.overlay and (base := self._bases.settled(tree)):
            made = base.made or made  # the wheel's metadata decides the dependencies
        draft = Build(self._package, spelling, spelling, self._package, made, pythons=self._pythons(tree, made))
        return replace(draft, obtain=_once(partial(self._make, draft, tree, "noted")))

    def tag_of(self, build: Build, repository: Repository) -> str | None:
        return self._bases.tag_of(build, repository)

    def commit_in(self, wheel: Wheel) -> str | None:
        return self._bases.commit_in(wheel)

    def note_overlay(self, build: Build) -> None:
        if base := self._overlaid_on.get(build.label):
            self._note(f"The Python files of {build} are laid over {base}.")

    def are_comparable(self, old: Build, new: Build) -> bool:
        """Whether what differs between two commits, as they were run, is only what differs in their sources.

        It is not so where each borrowed its compiled code from another wheel.
        """
        bases = [self._overlaid_on.get(build.label) for build in (old, new)]
        origins = {
            (base.commit or name_and_version(base.wheel.filename)) if base else build.label
            for build, base in zip((old, new), bases, strict=True)
        }
        return len(origins) == 1 or all(base.is_exact for base in bases if base)

    def _of_commit(self, repository: Repository, commit: Commit, pythons: frozenset[int], overlays: Overlays) -> Build:
        tree, made = CommitTree(repository, commit.sha), repository.landed[commit.sha]
        draft = Build(self._package, commit.sha, f"commit:{commit.sha}", self._package, made, commit=commit)

        def obtain(interpreter: Interpreter) -> Wheel:
            return self._bases.ready_wheel(tree, interpreter) or self._make(draft, tree, overlays, interpreter)

        return replace(draft, obtain=_once(obtain), pythons=pythons or self._pythons(tree, made))

    def _pythons(self, tree: Tree, made: datetime) -> frozenset[int]:
        if self._source.overlay:
            nearest = self._bases.nearest_release(tree, made)
            return nearest.pythons if nearest else frozenset(tags.minors())
        with suppress(ValueError):
            project = tomllib.loads((tree.read("pyproject.toml") or b"").decode()).get("project", {})
            return tags.allowed_by(project.get("requires-python"))
        return frozenset(tags.minors())

    def _make(self, build: Build, tree: Tree, overlays: Overlays, interpreter: Interpreter) -> Wheel:
        self._tell(Event("stage", "building", str(build)))
        if not self._source.overlay:
            return self._maker.built(build, tree, interpreter)
        assert build.made
        base = self._overlaid_on[build.label] = self._bases.nearest(tree, build.made, interpreter)
        if overlays == "exact" and not base.is_exact:
            raise Unbuildable(f"There is no wheel with the compiled code of {build}.")
        if overlays == "noted":
            self.note_overlay(build)
        wheel = self._maker.overlaid(build, tree, base)
        if not base.is_exact:
            borrowed = BorrowedCode(self._maker.path(wheel), tree, base, self._source)
            build.inexact_overlays[wheel.sha256] = InexactOverlay(base.wheel.filename, borrowed.is_involved_in)
        return wheel


def _once(obtain: Callable[[Interpreter], Wheel]) -> Callable[[Interpreter], Wheel]:
    """Remembers a failure too, or every repair that is tried would build the sources again."""

    @cache
    def attempt(interpreter: Interpreter) -> Wheel | Unbuildable:
        try:
            return obtain(interpreter)
        except Unbuildable as error:
            return error

    def recall(interpreter: Interpreter) -> Wheel:
        if isinstance(result := attempt(interpreter), Unbuildable):
            raise result
        return result

    return recall
