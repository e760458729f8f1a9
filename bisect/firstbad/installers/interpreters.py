"""Finds CPython interpreters on this machine, and downloads missing ones from conda-forge."""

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

# Python 2 may run this too. An interpreter that lacks these modules is rejected, since scripts would fail on it.
_PRINT_VERSION = """
import ctypes, platform, ssl, sys, sysconfig, zlib
assert platform.python_implementation() == "CPython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
assert sys.version_info.releaselevel == "final"
print(platform.python_version())
"""
_NO_SUCH_PYTHON = 3


class NotFetched(MachineError):
    """A Python could not be downloaded from conda-forge."""


class Interpreters:
    def __init__(self, cache: Cache, offline: bool) -> None:
        self._cache = cache
        self._offline = offline
        self._lock = threading.Lock()
        self._chosen: dict[str, Interpreter] = {}
        self._failures: dict[str, FirstbadError] = {}

    @cached_property
    def installed(self) -> list[Interpreter]:
        """The machine's interpreters, newest first.

        Downloaded ones are left out, or each download would change which Python the next command chooses.
        """
        with ThreadPoolExecutor(4) as pool:
            found = filter(None, pool.map(self._inspect, dict.fromkeys(path.resolve() for path in _candidates())))
        usable = [each for each in found if Version(each.version) >= Version(f"3.{OLDEST_PYTHON}")]
        return sorted(usable, key=lambda each: Version(each.version), reverse=True)

    def get(self, request: str) -> Interpreter:
        """Return an interpreter for a version such as "3.10" or "3.10.13", downloading it if needed."""
        with self._lock:
            if request in self._failures:
                raise self._failures[request]
            if request not in self._chosen:
                try:
                    self._chosen[request] = self.find_local(request) or self._fetch(request)
                except (NotFetched, Unbuildable) as failure:
                    self._failures[request] = failure
                    raise
            return self._chosen[request]

    def fetch_errors(self) -> list[NotFetched]:
        """Return the error of each Python that was wanted while conda-forge was out of reach."""
        return [each for each in list(self._failures.values()) if isinstance(each, NotFetched)]

    def find_local(self, request: str) -> Interpreter | None:
        """Return an installed or already downloaded interpreter for a version such as "3.10", if there is one."""
        return next((each for each in chain(self.installed, self._fetched()) if each.satisfies(request)), None)

    def _inspect(self, path: Path) -> Interpreter | None:
        """Return the interpreter at `path`, or None if it is not a usable CPython."""
        if not os.access(path, os.X_OK):
            return None
        # Without LD_LIBRARY_PATH it may load the system's libpython, and so report another version.
        plain = self._query_version(path, {})
        version = self._query_version(path, machine.library_variables()) if machine.library_folders() else plain
        needs_libraries = bool(version) and version != plain
        return Interpreter(version or plain, path, needs_libraries) if version or plain else None

    def _query_version(self, path: Path, variables: dict[str, str]) -> str:
        """Return the version of the interpreter at `path` when run with `variables`, or "" if it is not usable."""
        key = digest(path, path.stat().st_mtime_ns, variables)
        version = self._cache.store.get("interpreters", key, str)
        if version is None:
            try:
                argv = [str(path), "-E", "-S", "-c", _PRINT_VERSION]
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
        activity.report_progress(Event("news", f"Fetching Python {request} from conda-forge."))
        prefix = self._cache.pythons / request
        with self._cache.exclusive(f"python-{request}"), self._cache.scratch() as scratch:
            if not (prefix / ".complete").exists():
                remove(prefix)
                _install_from_conda(request, prefix, scratch)
                (prefix / ".complete").touch()
        found = self._inspect((prefix / "bin" / "python").resolve())
        if not found:
            remove(prefix)
            raise MachineError(f"The Python {request} from conda-forge does not start.", "Install one yourself.")
        return found

    def forget(self) -> None:
        self._failures = {}


def _install_from_conda(request: str, prefix: Path, scratch: Path) -> None:
    # This needs a separate process, since rattler's threads can crash an interpreter that is shutting down.
    program = [sys.executable, "-P", str(Path(__file__).with_name("conda.py")), request, str(prefix), str(scratch)]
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
    """Yield the paths at which interpreters may be: FIRSTBAD_PYTHONS, or else those of pyenv, uv and PATH."""
    environment, home = os.environ.get, Path.home()
    if only := environment("FIRSTBAD_PYTHONS"):
        yield from map(Path, only.split(os.pathsep))
        return
    data = Path(environment("XDG_DATA_HOME") or home / ".local" / "share")
    managers = [
        Path(environment("PYENV_ROOT") or home / ".pyenv") / "versions",
        Path(environment("UV_PYTHON_INSTALL_DIR") or data / "uv" / "python"),
    ]
    # Shims are skipped, since the interpreter that they start depends on the working folder.
    on_path = [Path(folder) for folder in os.get_exec_path() if os.path.isabs(folder) and "shims" not in folder]
    for folder in (*(each for root in managers for each in sorted(root.glob("*/bin"))), *on_path):
        if os.access(folder, os.R_OK | os.X_OK) and not (folder.parent / "pyvenv.cfg").exists():
            yield from (path for path in sorted(folder.glob("python3*")) if re.fullmatch(r"python3(\.\d+)?", path.name))
    yield Path(getattr(sys, "_base_executable", sys.executable))
