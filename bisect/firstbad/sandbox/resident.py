"""A sandboxed command that stays, and serves one request after another."""

import json
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from pydantic import ValidationError

from firstbad.model.record import Record
from firstbad.sandbox.sandbox import Command, Sandbox
from firstbad.sandbox.supervise import Check, Ending, Reader, Started, Usage, start

_PATIENCE = 10.0  # seconds, for an answer that is due


class Lost(Exception):
    """The resident has died, or no longer makes sense."""


class _Answer(Record):
    code: int


class Resident:
    """It reads lines of JSON, and answers each with one that holds an exit code. `null` calls a request off."""

    def __init__(self, started: Started, channel: socket.socket) -> None:
        self._started = started
        self._channel = channel

    def ask(self, request: Mapping[str, object], output: Reader, cancel: threading.Event, check: Check) -> Ending:
        """`check` is told only of what comes on top of the resident's own use."""
        idle = self._started.usage()

        def check_the_rest(usage: Usage) -> str | None:
            return check(Usage(usage.seconds, usage.memory - idle.memory, usage.processes - idle.processes))

        try:
            self._send(request)
            seen = self._started.watch(output, cancel, check_the_rest, self._channel.fileno())
            if seen.stopped:
                self._send(None)
            answer = _Answer.model_validate_json(self._channel.recv(4096))
        except (OSError, ValidationError):
            raise Lost from None
        self._started.drain(output)
        code = None if seen.stopped else answer.code
        return replace(seen, code=code, peak_memory=max(seen.peak_memory - idle.memory, 0))

    def _send(self, request: Mapping[str, object] | None) -> None:
        self._channel.sendall(json.dumps(request).encode() + b"\n")


@contextmanager
def resident(sandbox: Sandbox, command: Command) -> Iterator[Resident]:
    """The command's last argument is the number of its end of the channel."""
    ours, theirs = socket.socketpair()
    ours.settimeout(_PATIENCE)
    handle = theirs.fileno()
    with ours, theirs, start(sandbox, replace(command, argv=[*command.argv, str(handle)], handles=[handle])) as started:
        theirs.close()
        yield Resident(started, ours)
