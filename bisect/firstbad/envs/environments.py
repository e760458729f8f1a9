"""Installs one environment for each lock, checks it before each use, and keeps the cache within its disk budget."""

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
from firstbad.envs.budget import DiskBudget, Manifest
from firstbad.envs.environment import Environment
from firstbad.envs.install import Installers
from firstbad.envs.install_failures import InstallFailures
from firstbad.installers.errors import ToolFailed
from firstbad.installers.interpreters import Interpreters
from firstbad.model.errors import Unbuildable
from firstbad.model.events import Event
from firstbad.model.lock import Lock
from firstbad.sandbox.sandbox import Sandbox

_RECHECK_SECONDS = 30.0  # long enough that an environment installed in the background is not checked twice


class Environments:
    def __init__(
        self,
        cache: Cache,
        interpreters: Interpreters,
        installers: Installers,
        budget: DiskBudget,
        failures: InstallFailures,
        sandbox: Sandbox,
    ) -> None:
        self._cache = cache
        self._interpreters = interpreters
        self._installers = installers
        self._budget = budget
        self._failures = failures
        self._sandbox = sandbox
        self._checked: dict[Path, float] = {}

    def downloads(self, lock: Lock) -> dict[str, int | None]:
        """Return the download size of each pin of `lock` that no environment has yet, by "name==version"."""
        sizes = self._installers.download_sizes(lock, self._interpreters.get(lock.python))
        manifests = self._budget.manifests().values()
        present = {f"{name}=={version}" for each in manifests for name, version in each.versions.items()}
        return {pin: size for pin, size in sizes.items() if pin not in present}

    @contextmanager
    def use(self, lock: Lock, installer: str, label: str) -> Iterator[Environment]:
        """Yield the environment for `lock`, installing it if it is missing or damaged. It is not evicted meanwhile."""
        name = f"{installer}-{lock.id}"
        environment = Environment(self._cache.envs / name, self._interpreters.get(lock.python))
        with self._cache.using(name):
            with self._cache.exclusive(name):
                if not self._is_intact(environment):
                    activity.report_progress(Event("stage", "installing", label))
                    self._install(environment, lock, installer)
                self._checked[environment.path] = time.monotonic()
                os.utime(environment.manifest)
            _check_versions(environment, lock)
            yield environment

    def keep_bytecode(self, environment: Environment, compiled: str) -> None:
        """Write bytecode for the modules that a run had to compile. `compiled` lists their paths, one a line."""
        names = bytecode.valid_modules(environment.paths_in_site_packages(compiled))
        with self._cache.exclusive(environment.path.name):
            manifest = read_record(environment.manifest, Manifest)
            if names and manifest and self._is_intact(environment):
                bytecode.record_imports(self._cache, names)
                self._precompile_and_save(environment, manifest, names)

    def _is_intact(self, environment: Environment) -> bool:
        """Whether the environment is completely installed, and none of its files has changed since."""
        manifest = read_record(environment.manifest, Manifest)
        if not manifest or manifest.interpreter != str(environment.interpreter.path):
            return False
        recent = time.monotonic() - self._checked.get(environment.path, -_RECHECK_SECONDS) < _RECHECK_SECONDS
        # Outside a sandbox, any run may have written to a file that this environment shares.
        return (recent and self._sandbox.isolates) or manifest.seal == integrity.fingerprint(environment.path)

    def _install(self, environment: Environment, lock: Lock, installer: str) -> None:
        if failure := self._failures.recall(environment.path.name):
            raise failure.to_error(stored=True)
        try:
            if self._installers.may_download and not self._budget.has_ample_space:
                self._budget.make_room(self.downloads(lock))
            sizes = self._installers.install(installer, lock, environment)
        except BaseException as error:
            remove(environment.path)
            if isinstance(error, ToolFailed):
                self._failures.record(environment.path.name, error)
            raise
        manifest = Manifest(interpreter=str(environment.interpreter.path), versions=lock.versions, sizes=sizes)
        self._precompile_and_save(
            environment, manifest, bytecode.likely_imports(self._cache, environment.site_packages)
        )
        self._budget.enforce()

    def _precompile_and_save(self, environment: Environment, manifest: Manifest, modules: list[str]) -> None:
        bytecode.precompile(self._cache, environment.interpreter, environment.site_packages, modules)
        write_record(
            environment.manifest, manifest.model_copy(update={"seal": integrity.fingerprint(environment.path)})
        )


def _check_versions(environment: Environment, lock: Lock) -> None:
    """Raise Unbuildable unless every installed version is the one in `lock`."""
    installed = integrity.installed_versions(environment.site_packages)
    for name, pin in lock.pins.items():
        try:
            matches = pin.url or Version(installed.get(name, "")).public == Version(pin.version).public
        except InvalidVersion:
            matches = installed.get(name) == pin.version
        if not matches:
            raise Unbuildable(f"{name} {pin.version} was asked for, but {installed.get(name, 'none')} got installed.")
