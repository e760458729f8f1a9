"""Two ways to turn a lock into an environment: uv, and virtualenv with pip as most reporters do."""

from collections.abc import Iterator
from pathlib import Path

from firstbad.host.addresses import configured_indexes
from firstbad.host.complaints import ToolFailed
from firstbad.host.tools import Tools, cutoff_options
from firstbad.machine import Machine
from firstbad.model.errors import MachineError
from firstbad.model.lock import Lock
from firstbad.model.python import Interpreter

_SEEDS = ("setuptools", "wheel", "pip")


class Installers:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._tools = Tools(machine)

    def install(self, installer: str, lock: Lock, interpreter: Interpreter, path: Path) -> None:
        with self._machine.cache.scratch() as scratch:
            (scratch / "lock.txt").write_text("\n".join(self._lines(lock, installer)))
            steps = self._with_uv if installer == "uv" else self._with_pip
            self._tools.run_all(list(steps(lock, interpreter, path)), scratch, interpreter)

    def _lines(self, lock: Lock, installer: str) -> list[str]:
        # pip takes hashes for every line or for none.
        hashed = installer == "uv" or all(pin.hashes or pin.wheel for pin in lock.pins.values())
        lines = []
        for name, pin in lock.pins.items():
            url = self._machine.wheels.path(pin.wheel).as_uri() if pin.wheel else pin.url
            hashes = [f"sha256:{pin.wheel.sha256}"] if pin.wheel else pin.hashes
            line = f"{name} @ {url}" if url else f"{name}=={pin.version}"
            lines.append(" ".join([line, *(f"--hash={each}" for each in hashes if hashed)]))
        return lines

    def _with_uv(self, lock: Lock, interpreter: Interpreter, path: Path) -> Iterator[list[str]]:
        uv = str(self._tools.uv_path)
        yield [uv, "venv", "--no-project", "--clear", str(path), "--python", str(interpreter.path)]
        if lock.pins:
            arguments = ["--no-deps", "--requirements", "lock.txt", "--python", str(path)]
            arguments += ["--only-binary=:all:"] if self._machine.options.wheels_only else []
            yield [uv, "pip", "install", *arguments, *cutoff_options(lock.as_of, lock.exempt)]

    def _with_pip(self, lock: Lock, interpreter: Interpreter, path: Path) -> Iterator[list[str]]:
        yield [str(self._virtualenv(interpreter) / "bin" / "python"), "-m", "virtualenv", "--clear", str(path)]
        pip = [str(path / "bin" / "python"), "-m", "pip"]
        if lock.pins:
            arguments = ["--no-deps", "--ignore-requires-python", "--requirement", "lock.txt"]
            arguments += ["--only-binary=:all:"] if self._machine.options.wheels_only else []
            yield [*pip, "install", *arguments]
        if unasked := [name for name in _SEEDS if name not in lock.pins]:
            yield [*pip, "uninstall", "--yes", *unasked]

    def _virtualenv(self, interpreter: Interpreter) -> Path:
        """Installed on the target Python itself, which selects a release old enough to support it."""
        cache = self._machine.cache
        host = cache.site / "virtualenv" / interpreter.version
        with cache.exclusive(f"virtualenv-{interpreter.version}"), cache.scratch() as scratch:
            if not (host / ".complete").exists():
                self._tools.uv(["venv", "--no-project", "--clear", str(host)], scratch, interpreter)
                self._add_virtualenv(host, interpreter, scratch)
                (host / ".complete").touch()
        return host

    def _add_virtualenv(self, host: Path, interpreter: Interpreter, scratch: Path) -> None:
        for indexes in dict.fromkeys([self._machine.indexes, configured_indexes(None)]):
            try:
                arguments = ["pip", "install", "virtualenv", "--python", str(host)]
                Tools(self._machine, indexes).uv(arguments, scratch, interpreter)
                return
            except ToolFailed:
                continue
        raise MachineError(f"No index has a virtualenv for Python {interpreter.version}.", "Use --installer uv.")
