"""What a command may see and touch, and the command line that holds it to that."""

import json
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

from firstbad.model.errors import MachineError
from firstbad.sandbox import landlock, machine
from firstbad.sandbox.machine import VARIABLE

UNPROTECTED = "No sandbox works on this machine, so scripts and builds can reach your files and the network."

_KEEPER = Path(__file__).with_name("keeper.py")
_PYTHON = Path(os.path.realpath(getattr(sys, "_base_executable", sys.executable)))
# Homes hold secrets, and a read-only mount does not stop a connection to a socket under /run or /tmp.
_PRIVATE = ("/home", "/root", "/run", "/var/run", "/var/tmp", "/mnt", "/media")
_WITH_NAMESPACES = ("bubblewrap", "unshare")
_FOR_NETWORK = re.compile(r"(?i)(https?|no|all)_proxy|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "shm")


@dataclass(frozen=True)
class View:
    scratch: Path  # becomes /tmp
    readable: Sequence[Path] = ()  # wanted even if they lie in a hidden folder
    writable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    network: bool = False


@dataclass(frozen=True)
class Door:
    """A port of the engine's on loopback, which a command may reach though it has no network."""

    port: int
    handle: int  # a socket, through which the keeper hands over one that listens in the command's own network


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    view: View
    folder: Path  # as the command sees it
    env: dict[str, str] = field(default_factory=dict)
    nice: int = 0
    threads: int = 0  # a cap on processes and threads together, or 0
    interactive: bool = False
    door: Door | None = None
    handles: Sequence[int] = ()  # open files that it inherits


@dataclass(frozen=True)
class Sandbox:
    wanted: str  # a kind, or "auto"
    warn: Callable[[str], None] = lambda _: None

    @property
    def kind(self) -> str:
        """Never "auto". Finding out starts a process, which a stored answer is spared."""
        return _choose(self.wanted)

    @property
    def isolates(self) -> bool:
        return self.kind != "none"

    @property
    def has_namespaces(self) -> bool:
        """Whether a command gets a network, a /tmp and process numbers of its own."""
        return self.kind in _WITH_NAMESPACES

    def inside(self, scratch: Path) -> Path:
        """Where a command finds its scratch folder. Old Ray ignores TMPDIR, and sockets need short paths."""
        return Path("/tmp") if self.has_namespaces else scratch

    def argv(self, command: Command, lifeline: int, report: int) -> list[str]:
        if self.wanted == "auto" and not self.isolates:
            self.warn(f"{UNPROTECTED} {machine.remedy()}.")
        return _argv(self.kind, command, lifeline, report)


def network_variables() -> dict[str, str]:
    """The user's proxies and authorities, for a command that is allowed the network."""
    return {name: value for name, value in os.environ.items() if _FOR_NETWORK.fullmatch(name)}


def _argv(kind: str, command: Command, lifeline: int, report: int) -> list[str]:
    mounts = _mounts(command.view)
    plan = {
        "command": list(command.argv),
        "folder": str(command.folder),
        "mounts": mounts if kind == "unshare" else [],
        "landlock": _allowed(mounts) if kind == "landlock" else None,
        "network": command.view.network,
        "door": command.door and asdict(command.door),
        "own_network": kind in _WITH_NAMESPACES and not command.view.network,
        "nice": command.nice,
        # Outside a user namespace the cap would count the user's other processes too.
        "threads": command.threads if kind in _WITH_NAMESPACES else 0,
        "interactive": command.interactive,
        "libraries": command.env.get(VARIABLE),
        "lifeline": lifeline,
        "report": report,
    }
    keeper = [str(_PYTHON), "-I", "-S", "-B", str(_KEEPER), json.dumps(plan)]
    if needed := machine.variables():  # our own interpreter may not start without
        keeper = ["/usr/bin/env", f"{VARIABLE}={needed[VARIABLE]}", *keeper]
    if kind == "bubblewrap":
        return [*_bubblewrap(mounts, command.view.network), *keeper]
    if kind == "unshare":
        return [*_unshare(command.view.network), *keeper]
    return keeper


def _mounts(view: View) -> list[list[str]]:
    """[kind, source, target], parents before their children."""
    homes = [Path.home(), *(Path(user.pw_dir) for user in pwd.getpwall() if user.pw_uid == os.getuid())]
    private = {path.resolve() for path in (*map(Path, _PRIVATE), *homes, *view.hidden) if os.path.isdir(path)}
    private = {path for path in private if len(path.parts) > 1 and path.parts[1] not in ("tmp", "usr", "bin")}
    hidden = [path for path in private if not private.intersection(path.parents)]
    wanted = {*view.readable, _KEEPER, _PYTHON.parent.parent, *machine.folders()}
    if view.network:
        wanted.add(Path("/etc/resolv.conf").resolve())
    covers = {Path("/tmp"), *hidden}
    readable = {path for path in wanted if os.path.exists(path) and covers.intersection(path.parents)}
    mounts = [
        *(["hide", "", str(path)] for path in hidden),
        ["write", str(view.scratch), "/tmp"],
        *(["read", str(path), str(path)] for path in readable if not readable.intersection(path.parents)),
        *(["write", str(path), str(path)] for path in view.writable),
    ]
    return sorted(mounts, key=lambda mount: Path(mount[2]).parts)


def _allowed(mounts: list[list[str]]) -> dict[str, list[str]]:
    """The same view for Landlock, which can only allow."""
    hidden = {Path("/tmp"), Path("/dev"), *(Path(target) for kind, _, target in mounts if kind == "hide")}
    read, write = ([source for kind, source, _ in mounts if kind == wanted] for wanted in ("read", "write"))
    return {
        "readable": [*map(str, _all_but(hidden, Path("/"))), *read],
        "writable": [*write, *(f"/dev/{name}" for name in _DEVICES)],
    }


def _all_but(hidden: set[Path], folder: Path) -> Iterator[Path]:
    if not any(folder in path.parents for path in hidden):
        yield folder
    elif os.access(folder, os.R_OK):
        for entry in folder.iterdir():
            if entry not in hidden and not entry.is_symlink():  # what a link leads to is judged where it lies
                yield from _all_but(hidden, entry)


def _bubblewrap(mounts: list[list[str]], network: bool) -> list[str]:
    argv = [
        shutil.which("bwrap") or "bwrap",
        "--unshare-user",
        "--unshare-pid",
        "--unshare-ipc",
        "--as-pid-1",
    ]
    if not network:
        argv += ["--unshare-net", "--unshare-uts", "--hostname", "localhost"]
    argv += ["--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    argv += ["--ro-bind", "/proc/sys", "/proc/sys"]
    for kind, source, target in mounts:
        argv += {"hide": ["--tmpfs"], "read": ["--ro-bind", source], "write": ["--bind", source]}[kind]
        argv.append(target)
    for kind, _, target in mounts:
        if kind == "hide":
            argv += ["--remount-ro", target]
    return [*argv, "--chdir", "/", "--"]


def _unshare(network: bool) -> list[str]:
    argv = [shutil.which("unshare") or "unshare", "--user", "--map-root-user", "--mount", "--ipc"]
    return [
        *argv,
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
        *([] if network else ["--net", "--uts"]),
    ]


@cache
def _choose(wanted: str) -> str:
    """The best sandbox that works here. Containers and security policies often forbid what is installed."""
    candidates = [*_WITH_NAMESPACES, "landlock", "none"] if wanted == "auto" else [wanted]
    for kind in candidates:
        if kind == "none" or _works(kind):
            return kind
    raise MachineError(f"The {wanted} sandbox does not work on this machine.", "Leave out --sandbox.")


def _works(kind: str) -> bool:
    if sys.platform != "linux" or (kind == "landlock" and landlock.abi() < landlock.OLDEST_ABI):
        return False
    lifeline, held = os.pipe()
    answer, report = os.pipe()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            command = Command(["/bin/sh", "-c", "exit 7"], View(Path(scratch)), Path("/"))
            argv = _argv(kind, command, lifeline, report)
            subprocess.run(argv, pass_fds=(lifeline, report), capture_output=True, check=True, timeout=60)
        os.set_blocking(answer, False)
        return b'"code": 7' in os.read(answer, 4096)
    except (FileNotFoundError, PermissionError, BlockingIOError, subprocess.SubprocessError):
        return False
    finally:
        for end in (lifeline, held, answer, report):
            os.close(end)
