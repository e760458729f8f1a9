"""Commits and checkouts as builds: a ready wheel where there is one, else an overlay or a build from source."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

from packaging.version import InvalidVersion, Version

from firstbad.envs.interpreters import Interpreter
from firstbad.envs.tools import ToolFailed, Tools, cutoff_options
from firstbad.errors import InputError, Unbuildable
from firstbad.events import Event
from firstbad.findings import Commit
from firstbad.machine import Machine
from firstbad.sources import overlay, releases, tags
from firstbad.sources.bucket import Bucket
from firstbad.sources.builds import Build
from firstbad.sources.git import Repository
from firstbad.sources.http import Unreachable
from firstbad.sources.trees import CommitTree, Tree, WorkingTree
from firstbad.sources.wheels import Wheel, commit_in, name_and_version
from firstbad.store.records import digest

_ANCESTORS = 20  # how far back a per-commit wheel is looked for
_NEARBY = 8  # releases weighed as an overlay's base


class Checkouts:
    def __init__(self, machine: Machine, package: str, base: Build | None) -> None:
        self._machine = machine
        self._package = package
        self._base = base
        self._profile = machine.profiles.of(package)
        self._bucket = Bucket(machine, package) if self._profile.nightly.commit else None

    def of_commit(self, repository: Repository, commit: Commit, pythons: frozenset[int] | None = None) -> Build:
        tree = CommitTree(repository, commit.sha)
        made = datetime.fromisoformat(repository.landed[commit.sha]).astimezone(UTC)
        draft = Build(self._package, commit.sha, f"commit:{commit.sha}", self._package, made, commit=commit)
        obtain = cache(partial(self._wheel_of_commit, draft, tree))
        return replace(draft, obtain=obtain, pythons=pythons or self._pythons(draft, tree))

    def of_folder(self, folder: Path, spelling: str) -> Build:
        tree = WorkingTree(folder.resolve())
        marks = self._profile.source.overlay or ("pyproject.toml", "setup.py", "setup.cfg")
        if not any((folder / mark).exists() for mark in marks):
            raise InputError(
                f"{spelling} is not a checkout of {self._package}: it has no {' or '.join(marks)}.",
                "Give the top folder of the checkout.",
            )
        head = tree.repository.commit("HEAD") if tree.repository else None
        made = datetime.fromisoformat(tree.repository.landed[head.sha]) if tree.repository and head else None
        draft = Build(self._package, spelling, spelling, self._package, (made or datetime.now(UTC)).astimezone(UTC))
        if head:
            self._machine.note(f"{spelling} is at commit {head.sha[:10]}; uncommitted edits are included.")
        if self._profile.source.overlay and (base := self._base or self._own_release(tree)):
            draft = replace(draft, made=base.made)  # the wheel's metadata decides the dependencies
        return replace(draft, obtain=cache(partial(self._make, draft, tree)), pythons=self._pythons(draft, tree))

    def _pythons(self, build: Build, tree: Tree) -> frozenset[int]:
        if self._profile.source.overlay:
            nearest = self._nearest_release(build, tree)
            return nearest.pythons if nearest else frozenset(tags.minors())
        with suppress(ValueError):
            project = tomllib.loads((tree.read("pyproject.toml") or b"").decode()).get("project", {})
            return tags.allowed_by(project.get("requires-python"))
        return frozenset(tags.minors())

    def _wheel_of_commit(self, build: Build, tree: CommitTree, interpreter: Interpreter) -> Wheel:
        return self._ready_wheel(tree, interpreter) or self._make(build, tree, interpreter)

    def _ready_wheel(self, tree: CommitTree, interpreter: Interpreter) -> Wheel | None:
        try:
            return self._bucket.of_commit(tree.head, self._version(tree), interpreter) if self._bucket else None
        except Unreachable:
            self._bucket = None
            self._machine.note("The per-commit wheels cannot be reached, so released wheels are overlaid.")
            return None

    def _make(self, build: Build, tree: Tree, interpreter: Interpreter) -> Wheel:
        self._machine.listener(Event("stage", "building", str(build)))
        make = self._overlaid if self._profile.source.overlay else self._built
        return make(build, tree, interpreter)

    def _built(self, build: Build, tree: Tree, interpreter: Interpreter) -> Wheel:
        machine = self._machine
        key = digest(self._package, tree.identity, interpreter.minor)
        if wheel := machine.wheels.remembered(key):
            return wheel
        with machine.cache.scratch() as scratch:
            borrowed = tree.copy_to(scratch / "source")
            uv = partial(Tools(machine).uv, scratch=scratch, interpreter=interpreter, readable=borrowed)
            arguments = ["build", "source", "--wheel", "--out-dir", "built", "--no-sources"]
            try:
                uv([*arguments, *cutoff_options(build.world)])
            except ToolFailed:
                uv(arguments)  # edits can ask for newer build tools than the last commit's day had
            [file] = (scratch / "built").glob("*.whl")
            if machine.profiles.package_of(name := name_and_version(file.name)[0]) != self._package:
                raise InputError(f"{build.spelling} builds {name}, not {self._package}.", "Check --package.")
            return machine.wheels.add(file, f"a build of {build.spelling}", key)

    def _overlaid(self, build: Build, tree: Tree, interpreter: Interpreter) -> Wheel:
        machine, source = self._machine, self._profile.source
        base, base_commit = self._base_wheel(build, tree, interpreter)
        self._report_overlay(build, tree, base, base_commit)
        key = digest(base.sha256, tree.identity, source.model_dump())
        if wheel := machine.wheels.remembered(key):
            return wheel
        place = partial(overlay.place_of, source=source)
        files = {str(place(path)): data for path, data in tree.files(place).items()}
        known = base_commit or tree.head
        deleted = {str(place(path)) for path in filter(place, tree.changed_since(known))} if known else set()
        with machine.cache.scratch() as scratch:
            overlay.write(machine.wheels.path(base), scratch / base.filename, files, deleted - set(files))
            return machine.wheels.add(scratch / base.filename, f"{build.spelling} laid over {base.filename}", key)

    def _report_overlay(self, build: Build, tree: Tree, base: Wheel, base_commit: str | None) -> None:
        laid = f"The Python files of {build} are laid over {base.filename}"
        if not base_commit:
            self._machine.note(f"{laid}; its commit is not in the repository, so compiled code was not compared.")
        elif differing := overlay.compiled_among(tree.changed_since(base_commit), self._profile.source):
            count = f"{len(differing)} file{'s' if len(differing) > 1 else ''}, such as {differing[0]}"
            self._machine.note(f"{laid}. Compiled code differs between the two ({count}); the wheel's is used.")
        elif not build.commit:
            self._machine.note(f"{laid}, whose compiled code is the same.")

    def _base_wheel(self, build: Build, tree: Tree, interpreter: Interpreter) -> tuple[Wheel, str | None]:
        """The nearest wheel, and its commit if the repository has it."""
        if not self._base and not self._own_release(tree):
            for ancestor in self._ancestors(tree):
                with suppress(Unbuildable):
                    if wheel := self._ready_wheel(ancestor, interpreter):
                        return wheel, ancestor.head
        base = self._nearest_release(build, tree)
        if base and not base.obtain and base.release:
            base = releases.downloaded(self._machine, self._package, base.release)
        if not base or not base.obtain:
            raise Unbuildable(f"There is no wheel for {build}, and none to lay it over.")
        wheel = base.obtain(interpreter)
        if not tree.repository:
            return wheel, None
        inside = commit_in(self._machine.wheels.path(wheel), self._profile.source)
        names = filter(None, [inside, self._tags(tree.repository).get(base.number) if base.number else None])
        return wheel, next((commit.sha for commit in map(tree.repository.commit, names) if commit), None)

    def _ancestors(self, tree: Tree) -> Iterator[CommitTree]:
        if self._bucket and tree.repository and tree.head:
            for commit in tree.repository.commits("--first-parent", f"-{_ANCESTORS}", tree.head):
                yield CommitTree(tree.repository, commit.sha)

    def _own_release(self, tree: Tree) -> Build | None:
        version = self._version(tree)
        return next((each for each in self._releases() if each.label == version), None)

    def _nearest_release(self, build: Build, tree: Tree) -> Build | None:
        """By the commits between them, since a release is cut weeks before it is uploaded; else by date."""
        if chosen := self._base or self._own_release(tree):
            return chosen
        when, newest_first = build.made or datetime.now(UTC), reversed(self._releases())
        nearby = sorted(newest_first, key=lambda each: abs((each.made or when) - when))[:_NEARBY]
        if tree.repository and tree.head:
            known = self._tags(tree.repository)
            spans = {each: f"{known[each.number]}...{tree.head}" for each in nearby if each.number in known}
            distance = {each: int(tree.repository.text("rev-list", "--count", span)) for each, span in spans.items()}
            nearby = sorted(distance, key=distance.__getitem__) or nearby
        return nearby[0] if nearby else None

    def _releases(self) -> list[Build]:
        listed = self._machine.catalogue.releases(self._package) or []
        return [Build.of_release(self._package, release) for release in listed if release.wheel_pythons]

    def _tags(self, repository: Repository) -> dict[Version, str]:
        return repository.tags(self._package, self._profile.source.tags)

    def _version(self, tree: Tree) -> str | None:
        """What the sources call themselves. No table of dates could say: master's version has jumped about."""
        for path in self._profile.source.version_files:
            if found := re.search(rb"""(?m)^_*version_*\s*=\s*["']([^"']+)["']""", tree.read(path) or b""):
                with suppress(InvalidVersion):
                    return str(Version(found[1].decode()))
        return None
