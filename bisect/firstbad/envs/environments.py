"""Installed environments: made once for each lock, checked before each use, and kept within a budget."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from firstbad.envs import bytecode, integrity
from firstbad.envs.budget import Budget, Manifest
from firstbad.envs.installers import Installers
from firstbad.envs.resolver import Refusal, Resolver
from firstbad.host.complaints import ToolFailed
from firstbad.host.files import remove
from firstbad.host.store import read_record, write_record
from firstbad.host.tools import Tools
from firstbad.machine import Machine
from firstbad.model.errors import MachineError, Unbuildable
from firstbad.model.events import Event
from firstbad.model.lock import Lock
from firstbad.model.python import Interpreter

_PLENTY = 20 * 2**30  # no environment is as large as this
_UNPACKED = 4  # times a wheel's size
_SEAL_LASTS = 30.0  # seconds; long enough for a build prepared ahead to be spared a second check


@dataclass(frozen=True)
class Environment:
    path: Path
    interpreter: Interpreter

    @property
    def python(self) -> Path:
        return self.path / "bin" / "python"

    @property
    def site_packages(self) -> Path:
        return self.path / "lib" / f"python3.{self.interpreter.minor}" / "site-packages"

    @property
    def manifest(self) -> Path:
        """Written last, so an environment without one is unfinished."""
        return self.path.with_suffix(".manifest")

    def own_paths(self, listing: str) -> set[str]:
        """Of the lines in a run's `listing`, those in site-packages, relative to it."""
        prefix = f"<env>/{self.site_packages.relative_to(self.path)}/"
        return {line.removeprefix(prefix) for line in listing.splitlines() if line.startswith(prefix)}

    def functions_of(self, distribution: str, executed: str) -> list[str]:
        installed = integrity.distributions(self.site_packages).get(distribution)
        files = installed.files if installed else {}
        return sorted(line for line in self.own_paths(executed) if line.partition(":")[0] in files)


class Environments:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._cache = machine.cache
        self._installers = Installers(machine)
        self._budget = Budget(machine)
        self._checked: dict[Path, float] = {}

    @contextmanager
    def use(self, lock: Lock, installer: str, label: str) -> Iterator[Environment]:
        name = f"{installer}-{lock.id}"
        environment = Environment(self._cache.envs / name, self._machine.interpreters.get(lock.python))
        with self._cache.using(name):
            with self._cache.exclusive(name):
                if not self._is_sound(environment):
                    self._machine.listener(Event("stage", "installing", label))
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
        return (recent and self._machine.sandbox.isolates) or manifest.seal == integrity.seal(environment.path)

    def _make(self, environment: Environment, lock: Lock, installer: str) -> None:
        store, options = self._cache.store, self._machine.options
        refusal = store.get("refusals", environment.path.name, Refusal)
        if refusal and (options.offline or (refusal.stands and not options.fresh)):
            raise Unbuildable(refusal.reason, stored=True)
        try:
            self._make_room(lock)
            sizes = self._install_soundly(environment, lock, installer)
        except BaseException as error:
            remove(environment.path)
            if isinstance(error, ToolFailed):
                store.put("refusals", environment.path.name, Refusal(reason=error.message, when=time.time()))
            raise
        manifest = Manifest(interpreter=str(environment.interpreter.path), versions=lock.versions, sizes=sizes)
        self._finish(environment, manifest, bytecode.expected(self._cache, environment.site_packages))
        self._budget.enforce()

    def _install_soundly(self, environment: Environment, lock: Lock, installer: str) -> dict[str, int]:
        began = time.time()
        self._install(environment, lock, installer)
        sizes, damaged = self._audit(environment, trusted_since=began)
        if not damaged:
            return sizes
        if self._machine.options.offline:
            raise MachineError(f"The cached copy of {damaged[0]} is damaged.", "Run once without --offline.")
        Tools(self._machine).forget(damaged)
        self._install(environment, lock, installer)
        # Straight from a download whose hash was checked, a mismatch is the wheel's own RECORD at fault.
        return self._audit(environment, trusted_since=0)[0]

    def _install(self, environment: Environment, lock: Lock, installer: str) -> None:
        environment.manifest.unlink(missing_ok=True)
        remove(environment.path)
        self._installers.install(installer, lock, environment.interpreter, environment.path)

    def _audit(self, environment: Environment, trusted_since: float) -> tuple[dict[str, int], list[str]]:
        """Each distribution's size by its stamp, and the names of those that do not match their RECORD.

        Files unpacked after `trusted_since` came from a download whose hash was just checked.
        """
        installed = integrity.distributions(environment.site_packages)
        shared = integrity.shared_files(installed)
        sizes, damaged = {}, []
        for distribution in installed.values():
            stamp = integrity.stamp(environment.site_packages, distribution, shared)
            sizes[stamp.mark] = stamp.size
            if self._cache.store.get("verified", stamp.mark, bool):
                continue
            if stamp.oldest >= trusted_since or integrity.matches_record(
                environment.site_packages, distribution, shared
            ):
                self._cache.store.put("verified", stamp.mark, True)
            else:
                damaged.append(distribution.name)
        return sizes, damaged

    def _finish(self, environment: Environment, manifest: Manifest, modules: list[str]) -> None:
        bytecode.provide(self._machine, environment.interpreter, environment.site_packages, modules)
        write_record(environment.manifest, manifest.model_copy(update={"seal": integrity.seal(environment.path)}))

    def _make_room(self, lock: Lock) -> None:
        if self._cache.free_bytes() >= _PLENTY or self._machine.options.offline:
            return
        needed = _UNPACKED * sum(
            size or 0 for size in self._budget.missing(Resolver(self._machine).sizes(lock)).values()
        )
        if self._cache.free_bytes() < needed:
            self._budget.free(needed - self._cache.free_bytes())
        if (free := self._cache.free_bytes()) < needed:
            raise MachineError(
                f"The next environment needs about {needed // 2**20} MB, and the disk has {free // 2**20} MB free.",
                "Free some space, or put the cache elsewhere with --cache-dir.",
            )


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
