"""Describes what a command may read, write and reach, and builds the command line that enforces it."""

import ast
import os
import pwd
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from firstbad.model.errors import MachineError
from firstbad.sandbox import landlock, machine
from firstbad.sandbox.machine import LIBRARY_PATH

UNPROTECTED = "No sandbox works on this machine, so scripts and builds can reach your files and the network."

_KEEPER = Path(__file__).with_name("keeper.py")
_PYTHON = Path(os.path.realpath(getattr(sys, "_base_executable", sys.executable)))
# Homes hold secrets, and a read-only mount does not stop a connection to a socket under /run or /tmp.
_PRIVATE = ("/home", "/root", "/run", "/var/run", "/var/tmp", "/mnt", "/media")
_WITH_NAMESPACES = ("bubblewrap", "unshare")
_NETWORK_VARIABLE = re.compile(r"(?i)(https?|no|all)_proxy|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE")
_BIND_OPTIONS = {"read": "--ro-bind", "write": "--bind", "device": "--dev-bind"}
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "shm")


@dataclass(frozen=True)
class AllowedAccess:
    """The files and the network that a sandboxed command can use."""

    scratch: Path  # becomes /tmp
    readable: Sequence[Path] = ()  # visible even if they lie in a hidden folder
    writable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    network: bool = False
    devices: Sequence[str] = ()  # files in /dev, besides the usual ones


@dataclass(frozen=True)
class ForwardedPort:
    """A loopback port of the engine that a command may reach even though it has no network."""

    port: int
    handle: int  # a Unix socket on which keeper.py sends the engine a listener from inside the sandbox's network


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    view: AllowedAccess
    folder: Path  # as the command sees it
    env: dict[str, str] = field(default_factory=dict)
    nice: int = 0
    threads: int = 0  # a cap on processes and threads together, or 0
    interactive: bool = False
    engine_port: ForwardedPort | None = None
    handles: Sequence[int] = ()  # open files that it inherits


@dataclass(frozen=True)
class Sandbox:
    wanted: str  # a kind, or "auto"
    warn: Callable[[str], None] = lambda _: None

    @property
    def kind(self) -> str:
        """The kind of sandbox in use, never "auto". It is found on first use, since that starts a process."""
        return _choose_kind(self.wanted)

    @property
    def isolates(self) -> bool:
        return self.kind != "none"

    @property
    def has_namespaces(self) -> bool:
        """Whether a command gets a network, a /tmp and process numbers of its own."""
        return self.kind in _WITH_NAMESPACES

    def inside(self, scratch: Path) -> Path:
        """Return the path at which a command sees its scratch folder.

        That is /tmp where possible, since old Ray ignores TMPDIR and sockets need short paths.
        """
        return Path("/tmp") if self.has_namespaces else scratch

    def argv(self, command: Command, lifeline: int, report: int) -> list[str]:
        if self.wanted == "auto" and not self.isolates:
            self.warn(f"{UNPROTECTED} {machine.namespace_advice()}.")
        return _argv(self.kind, command, lifeline, report)


def network_variables() -> dict[str, str]:
    """Return the user's proxy and certificate variables, for a command that may use the network."""
    return {name: value for name, value in os.environ.items() if _NETWORK_VARIABLE.fullmatch(name)}


def _argv(kind: str, command: Command, lifeline: int, report: int) -> list[str]:
    """Return the command line that runs `command` under keeper.py, in a sandbox of this kind."""
    mounts = _mounts(command.view)
    plan = {
        "command": list(command.argv),
        "folder": str(command.folder),
        "mounts": mounts if kind == "unshare" else [],
        "landlock": _landlock_paths(mounts) if kind == "landlock" else None,
        "network": command.view.network,
        "engine_port": command.engine_port and asdict(command.engine_port),
        "own_network": kind in _WITH_NAMESPACES and not command.view.network,
        "nice": command.nice,
        # Outside a user namespace the cap would count the user's other processes too.
        "threads": command.threads if kind in _WITH_NAMESPACES else 0,
        "interactive": command.interactive,
        "libraries": command.env.get(LIBRARY_PATH),
        "lifeline": lifeline,
        "report": report,
    }
    keeper = [str(_PYTHON), "-I", "-S", "-B", str(_KEEPER), ascii(plan)]
    if needed := machine.library_variables():  # our own interpreter may not start without it
        keeper = ["/usr/bin/env", f"{LIBRARY_PATH}={needed[LIBRARY_PATH]}", *keeper]
    if kind == "bubblewrap":
        return [*_bubblewrap_argv(mounts, command.view.network), *keeper]
    if kind == "unshare":
        return [*_unshare_argv(command.view.network), *keeper]
    return keeper


def _mounts(view: AllowedAccess) -> list[list[str]]:
    """Return the mounts for `view` as [kind, source, target], with parents before their children."""
    homes = [Path.home(), *(Path(user.pw_dir) for user in pwd.getpwall() if user.pw_uid == os.getuid())]
    private = {path.resolve() for path in (*map(Path, _PRIVATE), *homes, *view.hidden) if os.path.isdir(path)}
    private = {path for path in private if len(path.parts) > 1 and path.parts[1] not in ("tmp", "usr", "bin")}
    hidden = [path for path in private if not private.intersection(path.parents)]
    wanted = {*view.readable, _KEEPER, _PYTHON.parent.parent, *machine.library_folders()}
    if view.network:
        wanted.add(Path("/etc/resolv.conf").resolve())
    covers = {Path("/tmp"), *hidden}
    readable = {path for path in wanted if os.path.exists(path) and covers.intersection(path.parents)}
    mounts = [
        *(["hide", "", str(path)] for path in hidden),
        ["write", str(view.scratch), "/tmp"],
        *(["read", str(path), str(path)] for path in readable if not readable.intersection(path.parents)),
        *(["write", str(path), str(path)] for path in view.writable),
        *(["device", path, path] for path in view.devices),
    ]
    return sorted(mounts, key=lambda mount: Path(mount[2]).parts)


def _landlock_paths(mounts: list[list[str]]) -> dict[str, list[str]]:
    """Translate `mounts` into readable and writable paths for Landlock, which can allow paths but not hide them."""
    hidden = {Path("/tmp"), Path("/dev"), *(Path(target) for kind, _, target in mounts if kind == "hide")}
    read = [source for kind, source, _ in mounts if kind == "read"]
    write = [source for kind, source, _ in mounts if kind in ("write", "device")]
    return {
        "readable": [*map(str, _paths_except(hidden, Path("/"))), *read],
        "writable": [*write, *(f"/dev/{name}" for name in _DEVICES)],
    }


def _paths_except(hidden: set[Path], folder: Path) -> Iterator[Path]:
    """Yield the fewest paths that cover everything in `folder` except the `hidden` paths."""
    if not any(folder in path.parents for path in hidden):
        yield folder
    elif os.access(folder, os.R_OK):
        for entry in folder.iterdir():
            if entry not in hidden and not entry.is_symlink():  # Landlock checks a link's target, not the link
                yield from _paths_except(hidden, entry)


def _bubblewrap_argv(mounts: list[list[str]], network: bool) -> list[str]:
    argv = [shutil.which("bwrap") or "bwrap", "--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1"]
    if not network:
        argv += ["--unshare-net", "--unshare-uts", "--hostname", "localhost"]
    argv += ["--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    argv += ["--ro-bind", "/proc/sys", "/proc/sys"]
    for kind, source, target in mounts:
        argv += ["--tmpfs", target] if kind == "hide" else [_BIND_OPTIONS[kind], source, target]
    for kind, _, target in mounts:
        if kind == "hide":
            argv += ["--remount-ro", target]
    return [*argv, "--chdir", "/", "--"]


def _unshare_argv(network: bool) -> list[str]:
    argv = [shutil.which("unshare") or "unshare", "--user", "--map-root-user", "--mount", "--ipc"]
    return [*argv, "--pid", "--fork", "--kill-child", "--mount-proc", *([] if network else ["--net", "--uts"])]


@cache
def _choose_kind(wanted: str) -> str:
    """Return the `wanted` kind of sandbox, or for "auto" the best one that works here.

    Each is tried out, since containers and security policies often forbid one that is installed.
    """
    candidates = [*_WITH_NAMESPACES, "landlock", "none"] if wanted == "auto" else [wanted]
    for kind in candidates:
        if kind == "none" or _works(kind):
            return kind
    raise MachineError(f"The {wanted} sandbox does not work on this machine.", "Leave out --sandbox.")


def read_report(handle: int) -> dict[str, Any]:
    """Read what keeper.py wrote about how its command ended. The result is empty if it wrote nothing."""
    first_line = os.read(handle, 4096).decode().partition("\n")[0]
    return dict(ast.literal_eval(first_line or "{}"))


def _works(kind: str) -> bool:
    if sys.platform != "linux" or (kind == "landlock" and landlock.abi() < landlock.OLDEST_ABI):
        return False
    lifeline, held = os.pipe()
    answer, report = os.pipe()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            command = Command(["/bin/sh", "-c", "exit 7"], AllowedAccess(Path(scratch)), Path("/"))
            argv = _argv(kind, command, lifeline, report)
            subprocess.run(argv, pass_fds=(lifeline, report), capture_output=True, check=True, timeout=60)
        os.set_blocking(answer, False)
        return read_report(answer).get("code") == 7
    except (FileNotFoundError, PermissionError, BlockingIOError, subprocess.SubprocessError):
        return False
    finally:
        for end in (lifeline, held, answer, report):
            os.close(end)
