"""Installs one environment for each lock, checks it before each use, and keeps the cache within its disk budget."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from packaging.version import InvalidVersion, Version

from firstbad import activity
from firstbad.cache.files import remove
from firstbad.cache.folder import Cache
from firstbad.cache.store import read_record, write_record
from firstbad.envs import bytecode, integrity, part_watch
from firstbad.envs.budget import DiskBudget, Manifest
from firstbad.envs.environment import Environment, EnvironmentSpec
from firstbad.envs.install import Installers
from firstbad.envs.install_failures import InstallFailures
from firstbad.envs.part_watch import PartWatch
from firstbad.envs.partial.install import Installed, NeedsFullInstall, PartialInstaller
from firstbad.installers.errors import ToolFailed
from firstbad.installers.interpreters import Interpreters
from firstbad.model.errors import Unbuildable
from firstbad.model.lock import Lock
from firstbad.model.parts import EVERYTHING
from firstbad.sandbox import gpus
from firstbad.sandbox.sandbox import Sandbox

_ROOM_TO_FETCH_AHEAD = 5 * 2**30  # bytes; with less, each download waits until room has been made for it
_RECHECK_SECONDS = 600.0  # no sandboxed run can change an environment, so this only guards against the user's own edits


class Environments:
    def __init__(
        self,
        cache: Cache,
        interpreters: Interpreters,
        installers: Installers,
        partial_installer: PartialInstaller,
        budget: DiskBudget,
        failures: InstallFailures,
        sandbox: Sandbox,
    ) -> None:
        self._cache = cache
        self._interpreters = interpreters
        self._installers = installers
        self._partial_installer = partial_installer
        self._budget = budget
        self._failures = failures
        self._sandbox = sandbox
        self._checked: dict[Path, float] = {}
        self._have_all_bytecode: set[Path] = set()

    def downloads(self, lock: Lock) -> dict[str, int | None]:
        """Return the download size of each pin of `lock` that no environment has yet, by "name==version"."""
        return self._installers.download_sizes(lock, self._interpreters.get(lock.python), self._budget.installed_pins())

    @contextmanager
    def use(self, spec: EnvironmentSpec) -> Iterator[Environment]:
        """Yield the environment for a lock, installing it if it is missing or damaged. It is not evicted meanwhile.

        It may lack those optional parts that are not needed. A run in it then counts only if it touches none of them.
        """
        lock, interpreter = spec.lock, self._interpreters.get(spec.lock.python)
        full = Environment(self._cache.envs / f"{spec.installer}-{lock.id}", interpreter)
        partial = Environment(self._cache.envs / f"partial-{lock.id}", interpreter)
        with ExitStack() as closers:
            environment = None
            if self._may_leave_out(spec) and not full.manifest.exists():
                with suppress(NeedsFullInstall):
                    environment = closers.enter_context(self._open(partial, spec))
            environment = environment or closers.enter_context(self._open(full, replace(spec, parts=EVERYTHING)))
            _check_versions(environment, lock)
            yield environment

    def fetch_ahead(self, spec: EnvironmentSpec) -> None:
        """Download and unpack the large wheels of a lock, which may be only the start of a resolution."""
        if self._may_leave_out(spec) and self._cache.free_bytes() >= _ROOM_TO_FETCH_AHEAD:
            self._partial_installer.fetch_ahead(spec.lock, spec.parts)

    def note_compiled(self, environment: Environment, compiled: str) -> None:
        """Have the modules that a run had to compile precompiled for later runs. `compiled` has one path a line."""
        if names := bytecode.valid_modules(environment.paths_in_site_packages(compiled)):
            bytecode.record_imports(self._cache, names)
            self._have_all_bytecode.clear()

    def _may_leave_out(self, spec: EnvironmentSpec) -> bool:
        if not spec.parts.optional or spec.installer != "uv":
            return False
        # Outside a sandbox, a script could reach a GPU, whose driver would find no code and tell nobody.
        return self._can_watch and (self._sandbox.isolates or not gpus.device_files())

    @cached_property
    def _can_watch(self) -> bool:
        with self._cache.scratch() as scratch:
            return part_watch.can_watch(scratch)

    @contextmanager
    def _open(self, environment: Environment, spec: EnvironmentSpec) -> Iterator[Environment]:
        name = environment.path.name
        with self._cache.using(name), ExitStack() as closers:
            with self._cache.exclusive(name):
                manifest = self._make_ready(environment, spec)
                self._checked[environment.path] = time.monotonic()
                os.utime(environment.manifest)
                if manifest.left_out:
                    watch = closers.enter_context(closing(_watch(environment, manifest)))
                    environment = replace(environment, watch=watch)
            yield environment

    def _make_ready(self, environment: Environment, spec: EnvironmentSpec) -> Manifest:
        """Install whatever the environment still lacks for this use, and return its manifest."""
        manifest = read_record(environment.manifest, Manifest)
        listing = None if self._was_just_checked(environment) else integrity.FileListing(environment.path)
        if not manifest or not _is_intact(environment, manifest, listing):
            with activity.stage("install", "installing", spec.label):
                manifest = self._install(environment, spec)
                bytecode.predict_imports(self._cache, environment.site_packages, spec.imports)
                self._have_all_bytecode.discard(environment.path)
                self._save(environment, manifest, None, self._uncompiled(environment, manifest))
                self._budget.enforce()
        elif lacking := spec.parts.lacking(manifest.left_out):
            with activity.stage("install", "installing", spec.label):
                added = self._partial_installer.add(spec.lock, environment, manifest.left_out, lacking)
                manifest.sizes, manifest.left_out = added.sizes, added.left_out
                self._save(environment, manifest, None, self._uncompiled(environment, manifest))
                self._budget.enforce()
        elif modules := self._uncompiled(environment, manifest):
            with activity.stage("install", "compiling", spec.label):
                self._save(environment, manifest, listing, modules)
        return manifest

    def _was_just_checked(self, environment: Environment) -> bool:
        # Outside a sandbox, any run may have written to a file that this environment shares.
        since = time.monotonic() - self._checked.get(environment.path, -_RECHECK_SECONDS)
        return since < _RECHECK_SECONDS and self._sandbox.isolates

    def _uncompiled(self, environment: Environment, manifest: Manifest) -> list[str]:
        if environment.path in self._have_all_bytecode:
            return []
        self._have_all_bytecode.add(environment.path)
        modules = bytecode.uncompiled_imports(self._cache, environment.interpreter, environment.site_packages)
        modules = [each for each in modules if each not in manifest.uncompilable]
        return modules if bytecode.is_worth_compiling(environment.site_packages, modules) else []

    def _save(
        self, environment: Environment, manifest: Manifest, listing: integrity.FileListing | None, modules: list[str]
    ) -> None:
        """Compile `modules`, and write the manifest. `listing` is that of the files before, if it is at hand."""
        place = environment.interpreter, environment.site_packages
        try:
            bytecode.precompile(self._cache, *place, modules)
            compiled = {module: bytecode.compiled_path(*place, module) for module in modules}
            manifest.uncompilable += [module for module, path in compiled.items() if not os.path.exists(path)]
        finally:  # also after an interrupt, or the bytecode that was written would count as damage
            listing = listing or integrity.FileListing(environment.path)
            listing.add(bytecode.compiled_path(*place, module) for module in modules)
            manifest.seal = listing.fingerprint()
            write_record(environment.manifest, manifest)

    def _install(self, environment: Environment, spec: EnvironmentSpec) -> Manifest:
        lock, installer, parts = spec.lock, spec.installer, spec.parts
        failure_key = f"{installer}-{lock.id}"
        if failure := self._failures.recall(failure_key):
            raise failure.to_error(stored=True)
        try:
            if parts.optional:
                installed = self._partial_installer.install(lock, environment, parts)
            else:
                if self._installers.may_download and not self._budget.has_ample_space:
                    self._budget.make_room(self.downloads(lock))
                installed = Installed(self._installers.install(installer, lock, environment), [])
        except BaseException as error:
            remove(environment.path)
            if isinstance(error, ToolFailed):
                self._failures.record(failure_key, error)
            raise
        return Manifest(
            interpreter=str(environment.interpreter.path),
            versions=lock.versions,
            sizes=installed.sizes,
            left_out=installed.left_out,
        )


def _is_intact(environment: Environment, manifest: Manifest, listing: integrity.FileListing | None) -> bool:
    """Whether the environment is as its manifest says. With no `listing`, its files are taken to be unchanged."""
    has_same_files = listing is None or listing.fingerprint() == manifest.seal
    return has_same_files and manifest.interpreter == str(environment.interpreter.path)


def _watch(environment: Environment, manifest: Manifest) -> PartWatch:
    parts = manifest.left_out
    try:
        return PartWatch(environment.path, [each.name for each in parts], [one.name for one in parts if one.stand_ins])
    except OSError:  # the user has as many watches as the system allows
        raise NeedsFullInstall from None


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
