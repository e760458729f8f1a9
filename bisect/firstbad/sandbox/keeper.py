"""The first process in a sandbox. It starts one command, reports how that ended, and kills whatever is left.

It is run as a program with `python -I -S`, so it imports only the standard library. The engine holds the other end of a
pipe, the lifeline. When that closes, even through `kill -9`, this process kills the command and exits.

Every run and every install waits for it to start. Importing `json`, `signal`, `socket`, `contextlib` and `typing` would
double that time, so it uses the C modules beneath them, and exchanges Python literals with the engine.
"""

import _socket
import ctypes
import os
import resource
import select
import struct
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any
else:
    import _signal as signal

_libc = ctypes.CDLL(None, use_errno=True)
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE = 0x1, 0x20, 0x1000, 0x4000
_KEPT_FLAGS = 0x2 | 0x4 | 0x8 | 0x400 | 0x800  # nosuid, nodev, noexec, noatime, nodiratime
_DEATH_SIGNAL, _DUMPABLE, _DROP_CAPABILITY, _SUBREAPER, _NO_NEW_PRIVILEGES = 1, 4, 24, 36, 38
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")


def _mount(source: str, target: str, kind: str = "", flags: int = 0, data: str = "") -> None:
    names = (os.fsencode(source), os.fsencode(target), kind.encode() or None)
    if _libc.mount(*names, ctypes.c_ulong(flags), data.encode() or None):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), target)


def _bind(handle: int, target: str) -> None:
    source = f"/proc/self/fd/{handle}"
    if not os.path.exists(target):
        os.makedirs(target if os.path.isdir(source) else os.path.dirname(target), exist_ok=True)
        if not os.path.isdir(source):
            open(target, "x").close()
    _mount(source, target, flags=_BIND | _RECURSIVE)


def _set_up_mounts(mounts: list[list[str]]) -> None:
    """Set up `mounts` as bubblewrap would, for machines that only have `unshare`."""
    devices = [["write", f"/dev/{name}", f"/dev/{name}"] for name in _DEVICES if os.path.exists(f"/dev/{name}")]
    mounts = [["hide", "", "/dev"], *devices, ["hide", "", "/dev/shm"], *mounts]
    handles = {source: os.open(source, os.O_PATH) for _, source, _ in mounts if source}
    for kind, source, target in mounts:
        if kind == "hide":
            os.makedirs(target, exist_ok=True)
            _mount("tmpfs", target, "tmpfs")
        else:
            _bind(handles[source], target)
    os.mkdir("/dev/pts")
    _mount("devpts", "/dev/pts", "devpts", data="newinstance,ptmxmode=0666")
    os.symlink("pts/ptmx", "/dev/ptmx")
    for name, place in (("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")):
        os.symlink(f"/proc/self/fd{place}", f"/dev/{name}")
    for path in filter(os.path.exists, ("/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus")):
        _mount(path, path, flags=_BIND | _RECURSIVE)
    _remount_read_only({"/proc", "/dev/shm", "/dev/pts", *(target for kind, _, target in mounts if kind == "write")})
    for handle in handles.values():
        os.close(handle)


def _remount_read_only(writable: set[str]) -> None:
    with open("/proc/self/mountinfo", "rb") as table:
        escaped = {line.split()[4] for line in table}
    for point in {os.fsdecode(name.decode("unicode_escape").encode("latin-1")) for name in escaped} - writable:
        try:
            flags = os.statvfs(point).f_flag
            _mount("", point, flags=_REMOUNT | _BIND | _READ_ONLY | flags & _KEPT_FLAGS)
        except OSError:
            if os.path.ismount(point) and os.access(point, os.W_OK):  # otherwise another mount covers it
                raise


def _enable_loopback() -> None:
    import fcntl
    import socket

    socket.sethostname("localhost")
    with socket.socket() as handle:
        fcntl.ioctl(handle, 0x8914, struct.pack("16sH22x", b"lo", 0x1 | 0x8 | 0x40))  # SIOCSIFFLAGS: up


def _share_listener(port: int, handle: int, own_network: bool) -> None:
    """If the sandbox has its own network, listen on `port` there and send that socket to the engine on `handle`."""
    engine = _socket.socket(fileno=handle)
    if own_network:
        listener = _socket.socket()
        listener.bind(("127.0.0.1", port))
        listener.listen(128)
        engine.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener.fileno()))])
        listener.close()
    engine.close()  # so that the command does not get it


def _tune_process(name: str, value: int) -> None:
    """Write one of this process's settings in /proc, if the system allows it."""
    try:
        with open(f"/proc/self/{name}", "w") as setting:
            setting.write(str(value))
    except OSError:
        pass


def _send_report(handle: int, **facts: object) -> None:
    try:
        os.write(handle, ascii(facts).encode() + b"\n")
    except BrokenPipeError:
        pass


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        _libc.prctl(option, ctypes.c_ulong(value), *[ctypes.c_ulong(0)] * 3)


def _exec_command(plan: "dict[str, Any]") -> None:
    """Apply the priority, limits and confinement in `plan` to this process, and replace it with the command."""
    nice, threads = plan["nice"], plan["threads"]
    if not plan["interactive"]:
        os.setpgid(0, 0)  # old Ray signals its whole process group
    _prctl(_DEATH_SIGNAL, signal.SIGKILL)
    os.chdir(plan["folder"])
    os.environ["PWD"] = plan["folder"]  # bubblewrap has set it to its own
    if nice:
        os.nice(nice)
        _tune_process("autogroup", nice)  # Linux shares the CPU by session first
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _, most_threads = resource.getrlimit(resource.RLIMIT_NPROC)
    if threads and (most_threads == resource.RLIM_INFINITY or threads <= most_threads):
        resource.setrlimit(resource.RLIMIT_NPROC, (threads, threads))
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.environ.pop("LD_LIBRARY_PATH", None)  # it was set for this program, and not for the command
    if plan["libraries"] is not None:
        os.environ["LD_LIBRARY_PATH"] = plan["libraries"]
    if allowed := plan["landlock"]:
        import runpy

        port = plan["engine_port"] and plan["engine_port"]["port"]
        landlock = runpy.run_path(os.path.join(os.path.dirname(__file__), "landlock.py"))
        landlock["confine"](allowed["readable"], allowed["writable"], plan["network"], port)
    os.execvp(plan["command"][0], plan["command"])


def _wait(child: int, lifeline: int, wakeup: int) -> int | None:
    """Wait for the child and return its exit code. Return None if the engine closes the `lifeline` pipe first."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == child:
            return os.waitstatus_to_exitcode(status)
        if pid == 0:
            if lifeline in select.select([lifeline, wakeup], [], [])[0]:
                return None
            os.read(wakeup, 4096)


def _kill_descendants(child: int) -> None:
    """Kill all descendants. Orphans are reparented to this process, so they are killed one generation at a time."""
    try:
        os.killpg(child, signal.SIGKILL)
    except OSError:
        pass
    try:
        while True:
            with open(f"/proc/self/task/{os.getpid()}/children") as children:
                for pid in children.read().split():
                    os.kill(int(pid), signal.SIGKILL)
            os.wait()
    except OSError:  # no child is left
        pass


def main() -> None:
    plan = eval(sys.argv[1])  # a dict that the engine wrote with ascii()
    lifeline, report = plan["lifeline"], plan["report"]
    if plan["mounts"]:
        _set_up_mounts(plan["mounts"])
        if not plan["network"]:
            _enable_loopback()
        for capability in range(64):
            _prctl(_DROP_CAPABILITY, capability)
    if engine_port := plan["engine_port"]:
        _share_listener(engine_port["port"], engine_port["handle"], plan["own_network"])
    for option in (_NO_NEW_PRIVILEGES, _SUBREAPER):
        _prctl(option, 1)
    _prctl(_DUMPABLE, 0)  # so that the command cannot reach our pipes through /proc
    os.set_inheritable(lifeline, False)
    os.set_inheritable(report, False)
    wakeup, alarm = os.pipe()
    os.set_blocking(alarm, False)
    signal.set_wakeup_fd(alarm)
    for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    started = time.monotonic()
    child = os.fork()
    if child == 0:
        try:
            _prctl(_DUMPABLE, 1)
            _tune_process("oom_score_adj", 1000)
            _exec_command(plan)
        except OSError as error:
            _send_report(report, error=str(error))
        finally:
            os._exit(127)
    code = _wait(child, lifeline, wakeup)
    seconds = time.monotonic() - started
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    _send_report(report, code=code, seconds=seconds, peak=peak)
    if os.getpid() != 1:
        _kill_descendants(child)
    os._exit(0)


if __name__ == "__main__":
    main()
