"""Starts a sandboxed command, reads its output, times it and stops it."""

import os
import selectors
import signal
import subprocess
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import psutil

from firstbad.model.errors import Cancelled, MachineError
from firstbad.sandbox.sandbox import Command, Sandbox, read_report

HEAD, TAIL = 128 * 1024, 384 * 1024
_TICK, _LONGEST_PAUSE = 0.1, 0.3  # seconds between checks of a command
_SHARE_OF_A_CORE = 0.02  # what those checks should take


class CappedBuffer:
    """Collects a stream of any length, keeping only its start and its end."""

    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self._total = 0
        self._checksum = 0

    def add(self, chunk: bytes) -> None:
        self._total += len(chunk)
        room = HEAD - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        self._checksum = zlib.crc32(self._tail[:-TAIL], self._checksum)
        del self._tail[:-TAIL]

    @property
    def dropped(self) -> int:
        return self._total - len(self._head) - len(self._tail)

    @property
    def checksum(self) -> str:
        """A checksum of the bytes that were dropped, or "" if none were."""
        return f"{self._checksum:08x}" if self.dropped else ""

    def text(self) -> str:
        gap = f"\n[firstbad: {self.dropped} bytes left out]\n".encode() if self.dropped else b""
        return (self._head + gap + self._tail).decode("utf-8", "replace")


@dataclass(frozen=True)
class ResourceUsage:
    seconds: float
    memory: int
    processes: int
    pids: tuple[int, ...]


@dataclass(frozen=True)
class Ending:
    code: int | None  # negative for a signal; None if it was stopped, or if the sandbox was killed
    seconds: float
    peak_memory: int
    stopped: str | None  # what `check` returned


Reader = Callable[[bytes, bool], None]
Check = Callable[[ResourceUsage], str | None]


def supervise(
    sandbox: Sandbox,
    command: Command,
    *,
    output: Reader,
    cancel: threading.Event,
    check: Check | None = None,
    dump_stack: bool = False,
) -> Ending:
    """Run `command` until it ends or `check` returns a reason to stop it.

    `output` gets each chunk and whether it came from standard output. With `dump_stack`, the command gets SIGUSR2 and a
    moment to write its stack before it is stopped.
    """
    with start(sandbox, command) as started:
        seen = started.watch(output, cancel, check)
        if seen.stopped and dump_stack:
            _ask_for_stack(started.process.pid, command.argv[0])
        started.drain(output)
        report = {} if seen.stopped else read_report(started.report)
    if "error" in report:
        raise MachineError(f"Cannot start {command.argv[0]}: {report['error']}.", "Try `firstbad cache prune`.")
    peak = max(seen.peak_memory, report.get("peak", 0))
    return Ending(report.get("code"), report.get("seconds", seen.seconds), peak, seen.stopped)


@dataclass(frozen=True)
class RunningSandbox:
    """A running sandbox. Its first process is keeper.py."""

    process: subprocess.Popen[bytes]
    report: int  # the pipe on which keeper.py reports how the command ended
    has_namespaces: bool

    def watch(self, output: Reader, cancel: threading.Event, check: Check | None, channel: int | None = None) -> Ending:
        """Pass on output until the command ends, `channel` becomes readable, or `check` returns a reason to stop."""
        began = time.monotonic()
        stopped, peak, next_check = None, 0, began + _TICK
        with self._streams() as streams:
            for handle in filter(None, (self.report, channel)):
                streams.register(handle, selectors.EVENT_READ)
            while not stopped and not _read_available(streams, output, _TICK):
                if cancel.is_set():
                    raise Cancelled
                if check and (now := time.monotonic()) >= next_check:
                    usage = self.usage(now - began)
                    # Finding the processes means reading all of /proc, which is slow on a machine with many.
                    pause = min(max(_TICK, (time.monotonic() - now) / _SHARE_OF_A_CORE), _LONGEST_PAUSE)
                    peak, next_check = max(peak, usage.memory), time.monotonic() + pause
                    stopped = check(usage)
        return Ending(None, time.monotonic() - began, peak, stopped)

    def usage(self, seconds: float = 0) -> ResourceUsage:
        processes = _descendants(self.process.pid)
        return _measure(processes[1:] if self.has_namespaces else processes, seconds)  # without keeper.py

    def drain(self, output: Reader) -> None:
        """Read what is left in the pipes, without waiting: a daemon may hold them open, or write for ever."""
        with self._streams() as streams:
            for _ in range(32):
                if streams.get_map() and streams.select(0):
                    _read_available(streams, output, 0)

    def _streams(self) -> selectors.BaseSelector:
        streams = selectors.DefaultSelector()
        for stream in filter(None, (self.process.stdout, self.process.stderr)):
            streams.register(stream, selectors.EVENT_READ, stream is self.process.stdout)
        return streams


@contextmanager
def start(sandbox: Sandbox, command: Command) -> Iterator[RunningSandbox]:
    """Start `command` in a sandbox. All its processes are killed when the block ends."""
    lifeline, held = os.pipe()
    answer, report = os.pipe()
    pipe = None if command.interactive else subprocess.PIPE
    with ExitStack() as afterwards:
        afterwards.callback(os.close, answer)
        try:
            process = subprocess.Popen(
                sandbox.argv(command, lifeline, report),
                env=command.env,
                cwd="/",
                stdin=None if command.interactive else subprocess.DEVNULL,
                stdout=pipe,
                stderr=pipe,
                pass_fds=(
                    lifeline,
                    report,
                    *command.handles,
                    *([command.engine_port.handle] if command.engine_port else []),
                ),
                start_new_session=not command.interactive,
            )
            afterwards.enter_context(process)
            afterwards.callback(_wait_or_kill, process, sandbox, command)
        finally:
            afterwards.callback(os.close, held)
            os.close(lifeline)
            os.close(report)
        yield RunningSandbox(process, answer, sandbox.has_namespaces)


def _wait_or_kill(process: subprocess.Popen[bytes], sandbox: Sandbox, command: Command) -> None:
    """Wait for the sandbox to exit, as it does once its lifeline pipe is closed. Kill it if it does not."""
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        _kill(_descendants(process.pid))
        process.kill()
    if process.returncode != 0 and not sandbox.has_namespaces:
        _kill(_leftover_processes(command))


def _leftover_processes(command: Command) -> list[psutil.Process]:
    """Find a command's leftover processes by their TMPDIR, for a sandbox that has no PID namespace."""
    scratch = str(command.view.scratch)
    return [each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get("TMPDIR") == scratch]


def _kill(processes: list[psutil.Process]) -> None:
    for each in processes:
        with suppress(psutil.Error):
            each.kill()


def _read_available(streams: selectors.BaseSelector, output: Reader, wait: float) -> bool:
    """Pass available output to `output`. Return True if the command has ended."""
    ended = False
    for key, _ in streams.select(wait):
        if key.data is None:
            ended = True
        elif chunk := os.read(key.fd, 2**16):
            output(chunk, key.data)
        else:
            streams.unregister(key.fileobj)
    return ended


def _descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def _measure(processes: list[psutil.Process], seconds: float) -> ResourceUsage:
    """Measure the processes. Their private memory is added up, and shared memory, such as Ray's, counts once."""
    own = shared = 0
    for each in processes:
        with suppress(psutil.Error):
            memory = each.memory_info()
            own += memory.rss - getattr(memory, "shared", 0)
            shared = max(shared, getattr(memory, "shared", 0))
    return ResourceUsage(seconds, own + shared, len(processes), tuple(each.pid for each in processes))


def _ask_for_stack(pid: int, program: str) -> None:
    for each in _descendants(pid):
        with suppress(psutil.Error):
            if each.cmdline()[:1] == [program]:
                each.send_signal(signal.SIGUSR2)
                time.sleep(_TICK)
                return
