"""Installed environments: made once for each lock, checked before each use, and kept within a budget."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packaging.version import InvalidVersion, Version

from firstbad import activity
from firstbad.cache.files import remove
from firstbad.cache.folder import Cache
from firstbad.cache.store import read_record, write_record
from firstbad.envs import bytecode, integrity
from firstbad.envs.budget import Budget, Manifest
from firstbad.envs.environment import Environment
from firstbad.envs.install import Installers
from firstbad.envs.refusals import Refusals
from firstbad.installers.errors import ToolFailed
from firstbad.installers.interpreters import Interpreters
from firstbad.model.errors import Unbuildable
from firstbad.model.events import Event
from firstbad.model.lock import Lock
from firstbad.sandbox.sandbox import Sandbox

_SEAL_LASTS = 30.0  # seconds; long enough for a build prepared ahead to be spared a second check


class Environments:
    def __init__(
        self,
        cache: Cache,
        interpreters: Interpreters,
        installers: Installers,
        budget: Budget,
        refusals: Refusals,
        sandbox: Sandbox,
    ) -> None:
        self._cache = cache
        self._interpreters = interpreters
        self._installers = installers
        self._budget = budget
        self._refusals = refusals
        self._sandbox = sandbox
        self._checked: dict[Path, float] = {}

    def downloads(self, lock: Lock) -> dict[str, int | None]:
        """The bytes that installing `lock` would fetch, by "name==version"."""
        return self._budget.missing(self._installers.sizes(lock, self._interpreters.get(lock.python)))

    @contextmanager
    def use(self, lock: Lock, installer: str, label: str) -> Iterator[Environment]:
        name = f"{installer}-{lock.id}"
        environment = Environment(self._cache.envs / name, self._interpreters.get(lock.python))
        with self._cache.using(name):
            with self._cache.exclusive(name):
                if not self._is_sound(environment):
                    activity.tell(Event("stage", "installing", label))
                    self._make(environment, lock, installer)
                self._checked[environment.path] = time.monotonic()
                os.utime(environment.manifest)
            _check_versions(environment, lock)
            yield environment

    def learn(self, environment: Environment, compiled: str) -> None:
        """Keep bytecode for the modules that a run had to compile."""
        names = bytecode.worth_keeping(environment.own_paths(compiled))
        with self._cache.exclusive(environment.path.name):
            manifest = read_record(environment.manifest, Manifest)
            if names and manifest and self._is_sound(environment):
                bytecode.remember(self._cache, names)
                self._finish(environment, manifest, names)

    def _is_sound(self, environment: Environment) -> bool:
        manifest = read_record(environment.manifest, Manifest)
        if not manifest or manifest.interpreter != str(environment.interpreter.path):
            return False
        recent = time.monotonic() - self._checked.get(environment.path, -_SEAL_LASTS) < _SEAL_LASTS
        # Outside a sandbox, any run may have written to a file that this environment shares.
        return (recent and self._sandbox.isolates) or manifest.seal == integrity.seal(environment.path)

    def _make(self, environment: Environment, lock: Lock, installer: str) -> None:
        if refusal := self._refusals.recall(environment.path.name):
            raise refusal.error(stored=True)
        try:
            if self._installers.may_download and not self._budget.has_plenty:
                self._budget.make_room(self.downloads(lock))
            sizes = self._installers.install(installer, lock, environment)
        except BaseException as error:
            remove(environment.path)
            if isinstance(error, ToolFailed):
                self._refusals.record(environment.path.name, error)
            raise
        manifest = Manifest(interpreter=str(environment.interpreter.path), versions=lock.versions, sizes=sizes)
        self._finish(environment, manifest, bytecode.expected(self._cache, environment.site_packages))
        self._budget.enforce()

    def _finish(self, environment: Environment, manifest: Manifest, modules: list[str]) -> None:
        bytecode.provide(self._cache, environment.interpreter, environment.site_packages, modules)
        write_record(environment.manifest, manifest.model_copy(update={"seal": integrity.seal(environment.path)}))


def _check_versions(environment: Environment, lock: Lock) -> None:
    """Before every run: what is installed is what was asked for."""
    installed = integrity.versions(environment.site_packages)
    for name, pin in lock.pins.items():
        try:
            right = pin.url or Version(installed.get(name, "")).public == Version(pin.version).public
        except InvalidVersion:
            right = installed.get(name) == pin.version
        if not right:
            raise Unbuildable(f"{name} {pin.version} was asked for, but {installed.get(name, 'none')} got installed.")
