"""Installs a lock into an environment, either with uv or with virtualenv and pip, as most reporters do."""

import shlex
import time
import tomllib
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path

from firstbad.cache.files import remove
from firstbad.cache.folder import Cache
from firstbad.envs import integrity
from firstbad.envs.environment import Environment
from firstbad.envs.url_requirements import UrlRequirements
from firstbad.index.addresses import configured_indexes
from firstbad.index.wheels import Wheels
from firstbad.installers.errors import ToolFailed
from firstbad.installers.tools import Tools, cutoff_options
from firstbad.model.errors import MachineError
from firstbad.model.lock import Lock
from firstbad.model.python import Interpreter

_SEED_PACKAGES = ("setuptools", "wheel", "pip")


class Installers:
    def __init__(
        self, tools: Tools, cache: Cache, wheels: Wheels, references: UrlRequirements, wheels_only: bool
    ) -> None:
        self._tools = tools
        self._cache = cache
        self._wheels = wheels
        self._references = references
        self._wheels_only = wheels_only
        self.auditor = integrity.Auditor(cache.store)

    @property
    def may_download(self) -> bool:
        return not self._tools.offline

    def download_sizes(self, lock: Lock, interpreter: Interpreter, present: Container[str]) -> dict[str, int | None]:
        """Return the download size of each pin that comes from the index and is not `present`, by "name==version"."""
        pins = (f"{name}=={pin.version}" for name, pin in lock.pins.items() if not pin.wheel and not pin.url)
        if not (wanted := [pin for pin in pins if pin not in present]):
            return {}
        with self._cache.scratch() as scratch:
            (scratch / "pins.txt").write_text("\n".join(wanted))
            arguments = ["pip", "compile", "pins.txt", "--no-deps", "--quiet", "--output-file", "pylock.toml"]
            self._tools.uv(arguments, scratch, interpreter)
            packages = tomllib.loads((scratch / "pylock.toml").read_text()).get("packages", [])
        return {
            f"{each['name']}=={each['version']}": (each.get("wheels") or [each.get("sdist", {})])[0].get("size")
            for each in packages
        }

    def install(self, installer: str, lock: Lock, environment: Environment) -> dict[str, int]:
        """Install `lock`, and return the size of each distribution by the fingerprint of its files.

        A distribution whose files differ from its RECORD is downloaded and installed again.
        """
        began = time.time()
        self.install_unchecked(installer, lock, environment)
        sizes, damaged = self.auditor.audit(environment.site_packages, trusted_since=began)
        if not damaged:
            return sizes
        if not self.may_download:
            raise MachineError(f"The cached copy of {damaged[0]} is damaged.", "Run once without --offline.")
        self._tools.remove_from_uv_cache(damaged)
        self.install_unchecked(installer, lock, environment)
        # The new download's hash was checked, so any remaining mismatch is an error in the wheel's own RECORD.
        sizes, _ = self.auditor.audit(environment.site_packages, trusted_since=0)
        return sizes

    def install_unchecked(self, installer: str, lock: Lock, environment: Environment) -> None:
        """Install `lock` from scratch, and do not compare the files with their RECORD."""
        environment.manifest.unlink(missing_ok=True)
        remove(environment.path)
        interpreter = environment.interpreter
        with self._cache.scratch() as scratch:
            (scratch / "lock.txt").write_text("\n".join(self._requirement_lines(lock, installer)))
            steps = self._uv_commands if installer == "uv" else self._pip_commands
            self._tools.run_all(list(steps(lock, interpreter, environment.path)), scratch, interpreter)

    def _requirement_lines(self, lock: Lock, installer: str) -> list[str]:
        # pip requires hashes on every line or on none.
        hashed = installer == "uv" or all(pin.hashes or pin.wheel for pin in lock.pins.values())
        lines = []
        for name, pin in lock.pins.items():
            url = self._wheels.path(pin.wheel).as_uri() if pin.wheel else None
            if pin.url:
                _, url = self._references.fetch(name, pin.url, refresh=False)
            hashes = [f"sha256:{pin.wheel.sha256}"] if pin.wheel else pin.hashes
            line = f"{name} @ {url}" if url else f"{name}=={pin.version}"
            lines.append(" ".join([line, *(f"--hash={each}" for each in hashes if hashed)]))
        return lines

    def _uv_commands(self, lock: Lock, interpreter: Interpreter, path: Path) -> Iterator[list[str]]:
        uv = str(self._tools.uv_path)
        create = [uv, "venv", "--no-project", "--clear", str(path), "--python", str(interpreter.path)]
        if not lock.pins:
            yield create
            return
        install = [uv, "pip", "install", "--no-deps", "--requirements", "lock.txt", "--python", str(path)]
        install += cutoff_options(lock.as_of, lock.exempt)
        if self._wheels_only:
            install.append("--only-binary=:all:")
        # Starting a sandbox takes longer than `uv venv` does, so both steps share one.
        yield ["/bin/sh", "-c", f"{shlex.join(create)} && exec {shlex.join(install)}"]

    def _pip_commands(self, lock: Lock, interpreter: Interpreter, path: Path) -> Iterator[list[str]]:
        yield [str(self._virtualenv_host(interpreter) / "bin" / "python"), "-m", "virtualenv", "--clear", str(path)]
        pip = [str(path / "bin" / "python"), "-m", "pip"]
        if lock.pins:
            arguments = ["--no-deps", "--ignore-requires-python", "--requirement", "lock.txt"]
            if self._wheels_only:
                arguments.append("--only-binary=:all:")
            yield [*pip, "install", *arguments]
        if unwanted := [name for name in _SEED_PACKAGES if name not in lock.pins]:
            yield [*pip, "uninstall", "--yes", *unwanted]

    def _virtualenv_host(self, interpreter: Interpreter) -> Path:
        """Return an environment that has virtualenv, creating it if needed.

        It uses the target Python, so that the virtualenv release is old enough to support that Python.
        """
        cache = self._cache
        host = cache.site / "virtualenv" / interpreter.version
        with cache.exclusive(f"virtualenv-{interpreter.version}"), cache.scratch() as scratch:
            if not (host / ".complete").exists():
                self._tools.uv(["venv", "--no-project", "--clear", str(host)], scratch, interpreter)
                self._install_virtualenv(host, interpreter, scratch)
                (host / ".complete").touch()
        return host

    def _install_virtualenv(self, host: Path, interpreter: Interpreter, scratch: Path) -> None:
        """Install virtualenv into `host`, from the request's indexes or else from those that the user configured."""
        for pages in (self._tools.pages, self._tools.pages.with_indexes(configured_indexes(None))):
            try:
                arguments = ["pip", "install", "virtualenv", "--python", str(host)]
                replace(self._tools, pages=pages).uv(arguments, scratch, interpreter)
                return
            except ToolFailed:
                continue
        raise MachineError(f"No index has a virtualenv for Python {interpreter.version}.", "Use --installer uv.")
