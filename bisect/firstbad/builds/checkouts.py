"""Turns commits and checkouts into builds, by a published wheel, an overlay or a build from source."""

import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Literal

from firstbad.builds import overlay
from firstbad.builds.bases import Bases, BaseWheel
from firstbad.builds.borrowed_code import BorrowedCode
from firstbad.builds.git import Repository
from firstbad.builds.trees import CommitTree, Tree, WorkingTree
from firstbad.cache.folder import Cache
from firstbad.index.wheels import Wheels
from firstbad.installers.errors import ToolFailed
from firstbad.installers.tools import Tools, cutoff_options
from firstbad.model import tags
from firstbad.model.build import Build, InexactOverlay, Wheel, parse_wheel_name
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

    def build_from_source(self, build: Build, tree: Tree, interpreter: Interpreter) -> Wheel:
        key = digest(build.package, tree.identity, interpreter.minor)
        if wheel := self._wheels.find_cached(key):
            return wheel
        with self._cache.scratch() as scratch:
            borrowed = tree.copy_to(scratch / "source")
            uv = partial(self._tools.uv, scratch=scratch, interpreter=interpreter, readable=borrowed)
            arguments = ["build", "source", "--wheel", "--out-dir", "built", "--no-sources"]
            try:
                uv([*arguments, *cutoff_options(build.dependency_date)])
            except ToolFailed:
                uv(arguments)  # edits can ask for newer build tools than the last commit's day had
            [file] = (scratch / "built").glob("*.whl")
            name, _ = parse_wheel_name(file.name)
            if self._profiles.package_name(name) != build.package:
                raise InputError(f"{build.cli_name} builds {name}, not {build.package}.", "Check --package.")
            return self._wheels.add(file, f"a build of {build.cli_name}", key)

    def lay_over(self, build: Build, tree: Tree, base: BaseWheel) -> Wheel:
        """Return the base wheel with the tree's Python files in it. If they may not fit, record that on `build`."""
        source, name = self._profiles.get(build.package).source, base.wheel.filename
        key = digest(base.wheel.sha256, base.commit, tree.identity, source.model_dump())
        if not (wheel := self._wheels.find_cached(key)):
            with self._cache.scratch() as scratch:
                overlay.write(self._wheels.path(base.wheel), scratch / name, tree, base.commit, source)
                wheel = self._wheels.add(scratch / name, f"{build.cli_name} laid over {name}", key)
        if not base.is_exact:
            borrowed = BorrowedCode(self._wheels.path(wheel), tree, base, source)
            build.inexact_overlays[wheel.sha256] = InexactOverlay(name, borrowed.is_involved_in)
        return wheel


# "noted" describes an overlay in a note, and "quiet" does not. "exact" refuses one whose compiled code may differ.
OverlayPolicy = Literal["noted", "quiet", "exact"]


class Checkouts:
    def __init__(self, profile: Profile, bases: Bases, maker: WheelMaker, tell: Listener, note: Note) -> None:
        self._package = profile.name
        self._source = profile.source
        self._bases = bases
        self._maker = maker
        self._tell = tell
        self._note = note
        self._overlaid_on: dict[str, BaseWheel] = {}  # by a build's label

    def builds_for_commits(
        self, repository: Repository, commits: Sequence[Commit], ends: Sequence[Build], exact: bool
    ) -> list[Build]:
        """Return a build for each commit of a search. With `exact`, refuse overlays whose compiled code may differ.

        They get the Python versions of the builds at the two `ends`, since reading thousands of trees would take
        minutes.
        """
        pythons = ends[0].pythons & ends[1].pythons or ends[0].pythons | ends[1].pythons
        return [self.build_for_commit(repository, commit, pythons, "exact" if exact else "quiet") for commit in commits]

    def build_for_folder(self, folder: Path, spelling: str) -> Build:
        """Return the build for a checkout, with its uncommitted edits. `spelling` is the path as the user typed it."""
        marks = self._source.overlay or ("pyproject.toml", "setup.py", "setup.cfg")
        if not any((folder / mark).exists() for mark in marks):
            raise InputError(
                f"{spelling} is not a checkout of {self._package}: it has no {' or '.join(marks)}.",
                "Give the top folder of the checkout.",
            )
        tree, made = WorkingTree(folder.resolve()), datetime.now(UTC)
        if tree.repository and (head := tree.repository.commit("HEAD")):
            made = tree.repository.committed_at[head.sha]
            self._note(f"{spelling} is at commit {head.sha[:10]}; uncommitted edits are included.")
        if self._source.overlay and (base := self._bases.known_base(tree)):
            made = base.created_at or made  # the wheel's metadata decides the dependencies
        draft = Build(
            self._package, spelling, spelling, self._package, made, pythons=self._supported_pythons(tree, made)
        )
        return replace(draft, get_wheel=_cached_with_failures(partial(self._make_wheel, draft, tree, "noted")))

    def release_tag(self, build: Build, repository: Repository) -> str | None:
        return self._bases.release_tag(build, repository)

    def commit_in(self, wheel: Wheel) -> str | None:
        return self._bases.commit_in(wheel)

    def note_overlay(self, build: Build) -> None:
        if base := self._overlaid_on.get(build.label):
            self._note(f"The Python files of {build} are laid over {base}.")

    def are_comparable(self, old: Build, new: Build) -> bool:
        """Whether the wheels that were run for two commits differ only as their sources do.

        That is false if they were laid over different base wheels, and the compiled code of either is not its own.
        """
        bases = [self._overlaid_on.get(build.label) for build in (old, new)]
        origins = {
            (base.commit or parse_wheel_name(base.wheel.filename)) if base else build.label
            for build, base in zip((old, new), bases, strict=True)
        }
        return len(origins) == 1 or all(base.is_exact for base in bases if base)

    def build_for_commit(
        self,
        repository: Repository,
        commit: Commit,
        pythons: frozenset[int] = frozenset(),
        overlays: OverlayPolicy = "noted",
    ) -> Build:
        """Return the build for a commit. Unless `pythons` is given, its Python versions are read from its sources."""
        tree, made = CommitTree(repository, commit.sha), repository.committed_at[commit.sha]
        draft = Build(self._package, commit.sha, f"commit:{commit.sha}", self._package, made, commit=commit)

        def obtain(interpreter: Interpreter) -> Wheel:
            return self._bases.commit_wheel(tree, interpreter) or self._make_wheel(draft, tree, overlays, interpreter)

        return replace(
            draft, get_wheel=_cached_with_failures(obtain), pythons=pythons or self._supported_pythons(tree, made)
        )

    def _supported_pythons(self, tree: Tree, made: datetime) -> frozenset[int]:
        if self._source.overlay:
            nearest = self._bases.nearest_release(tree, made)
            return nearest.pythons if nearest else frozenset(tags.testable_minors())
        with suppress(ValueError):
            project = tomllib.loads((tree.read("pyproject.toml") or b"").decode()).get("project", {})
            return tags.minors_allowed_by(project.get("requires-python"))
        return frozenset(tags.testable_minors())

    def _make_wheel(self, build: Build, tree: Tree, overlays: OverlayPolicy, interpreter: Interpreter) -> Wheel:
        self._tell(Event("stage", "building", str(build)))
        if not self._source.overlay:
            return self._maker.build_from_source(build, tree, interpreter)
        assert build.created_at
        base = self._overlaid_on[build.label] = self._bases.nearest(tree, build.created_at, interpreter)
        if overlays == "exact" and not base.is_exact:
            raise Unbuildable(f"There is no wheel with the compiled code of {build}.")
        if overlays == "noted":
            self.note_overlay(build)
        return self._maker.lay_over(build, tree, base)


def _cached_with_failures(obtain: Callable[[Interpreter], Wheel]) -> Callable[[Interpreter], Wheel]:
    """Cache a function that gets a wheel, including its failure.

    Otherwise every repair would build the sources again.
    """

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
