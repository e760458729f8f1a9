"""CPython interpreters: those on the machine, else fetched from conda-forge."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain
from pathlib import Path

from packaging.version import Version

from firstbad import activity
from firstbad.cache.files import remove
from firstbad.cache.folder import Cache
from firstbad.model.errors import FirstbadError, MachineError, Unbuildable
from firstbad.model.events import Event
from firstbad.model.python import OLDEST_PYTHON, Interpreter
from firstbad.model.record import digest
from firstbad.sandbox import machine

# Python 2 gets asked too. An interpreter without these modules would fail scripts for its own reasons.
_QUESTION = """
import ctypes, platform, ssl, sys, sysconfig, zlib
assert platform.python_implementation() == "CPython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
assert sys.version_info.releaselevel == "final"
print(platform.python_version())
"""
_NO_SUCH_PYTHON = 3


class NotFetched(MachineError):
    """conda-forge is out of reach."""


class Interpreters:
    def __init__(self, cache: Cache, offline: bool) -> None:
        self._cache = cache
        self._offline = offline
        self._lock = threading.Lock()
        self._chosen: dict[str, Interpreter] = {}
        self._failures: dict[str, FirstbadError] = {}

    @cached_property
    def installed(self) -> list[Interpreter]:
        """Newest first. Fetched ones are left out, or each fetch would change the next command's plan."""
        with ThreadPoolExecutor(4) as pool:
            found = filter(None, pool.map(self._inspect, dict.fromkeys(path.resolve() for path in _candidates())))
        usable = [each for each in found if Version(each.version) >= Version(f"3.{OLDEST_PYTHON}")]
        return sorted(usable, key=lambda each: Version(each.version), reverse=True)

    def get(self, request: str) -> Interpreter:
        """An interpreter for "3.10" or "3.10.13"."""
        with self._lock:
            if request in self._failures:
                raise self._failures[request]
            if request not in self._chosen:
                try:
                    self._chosen[request] = self.at_hand(request) or self._fetch(request)
                except (NotFetched, Unbuildable) as failure:
                    self._failures[request] = failure
                    raise
            return self._chosen[request]

    def fetch_errors(self) -> list[NotFetched]:
        """Return the error of each Python that was wanted while conda-forge was out of reach."""
        return [each for each in list(self._failures.values()) if isinstance(each, NotFetched)]

    def at_hand(self, request: str) -> Interpreter | None:
        return next((each for each in chain(self.installed, self._fetched()) if each.satisfies(request)), None)

    def _inspect(self, path: Path) -> Interpreter | None:
        if not os.access(path, os.X_OK):
            return None
        # Without its own library it may start with the system's, and be another version.
        alone = self._version_of(path, {})
        version = self._version_of(path, machine.variables()) if machine.folders() else alone
        needs_libraries = bool(version) and version != alone
        return Interpreter(version or alone, path, needs_libraries) if version or alone else None

    def _version_of(self, path: Path, variables: dict[str, str]) -> str:
        key = digest(path, path.stat().st_mtime_ns, variables)
        version = self._cache.store.get("interpreters", key, str)
        if version is None:
            try:
                argv = [str(path), "-E", "-S", "-c", _QUESTION]
                answer = subprocess.run(argv, capture_output=True, cwd="/", env=variables, timeout=60)
            except (OSError, subprocess.TimeoutExpired):
                return ""
            if answer.returncode < 0:
                return ""
            version = answer.stdout.decode().strip().rstrip("+")
            self._cache.store.put("interpreters", key, version)
        return version if re.fullmatch(r"\d+\.\d+\.\d+", version) else ""

    def _fetched(self) -> Iterator[Interpreter]:
        for marker in sorted(self._cache.pythons.glob("*/.complete")):
            if found := self._inspect((marker.parent / "bin" / "python").resolve()):
                yield found

    def _fetch(self, request: str) -> Interpreter:
        if self._offline:
            raise MachineError(f"Python {request} is not on this machine.", "Run once without --offline.")
        activity.tell(Event("news", f"Fetching Python {request} from conda-forge."))
        prefix = self._cache.pythons / request
        with self._cache.exclusive(f"python-{request}"), self._cache.scratch() as scratch:
            if not (prefix / ".complete").exists():
                remove(prefix)
                _install(request, prefix, scratch)
                (prefix / ".complete").touch()
        found = self._inspect((prefix / "bin" / "python").resolve())
        if not found:
            remove(prefix)
            raise MachineError(f"The Python {request} from conda-forge does not start.", "Install one yourself.")
        return found

    def forget(self) -> None:
        self._failures = {}


def _install(request: str, prefix: Path, scratch: Path) -> None:
    # In a process of its own: rattler's threads can crash an interpreter that is shutting down.
    program = [
        sys.executable,
        "-P",
        str(Path(__file__).with_name("conda.py")),
        request,
        str(prefix),
        str(scratch),
    ]
    done = subprocess.run(program, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode == _NO_SUCH_PYTHON:
        raise Unbuildable(f"Python {request} is neither on this machine nor on conda-forge.")
    if done.returncode:
        why = (done.stderr.strip().splitlines() or ["it was interrupted"])[-1]
        raise NotFetched(
            f"Cannot fetch Python {request} from conda-forge: {why}.",
            "Install it with pyenv or uv, or pass --python.",
        )


def _candidates() -> Iterator[Path]:
    environment, home = os.environ.get, Path.home()
    if only := environment("FIRSTBAD_PYTHONS"):
        yield from map(Path, only.split(os.pathsep))
        return
    data = Path(environment("XDG_DATA_HOME") or home / ".local" / "share")
    managers = [
        Path(environment("PYENV_ROOT") or home / ".pyenv") / "versions",
        Path(environment("UV_PYTHON_INSTALL_DIR") or data / "uv" / "python"),
    ]
    # A shim picks its interpreter by the working folder, so it is no interpreter of its own.
    on_path = [Path(folder) for folder in os.get_exec_path() if os.path.isabs(folder) and "shims" not in folder]
    for folder in (*(each for root in managers for each in sorted(root.glob("*/bin"))), *on_path):
        if os.access(folder, os.R_OK | os.X_OK) and not (folder.parent / "pyvenv.cfg").exists():
            yield from (path for path in sorted(folder.glob("python3*")) if re.fullmatch(r"python3(\.\d+)?", path.name))
    yield Path(getattr(sys, "_base_executable", sys.executable))
