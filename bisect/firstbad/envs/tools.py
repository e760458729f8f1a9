"""Runs uv and pip. They get a sandbox too, since building an sdist runs a stranger's code."""

import os
import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from urllib.parse import unquote, urlsplit

from uv import find_uv_bin

from firstbad.envs.interpreters import Interpreter
from firstbad.errors import MachineError, Unbuildable
from firstbad.judging.noise import plain
from firstbad.machine import Machine
from firstbad.running.output import Capped
from firstbad.running.sandbox import Command, View
from firstbad.running.supervise import Cancelled, supervise
from firstbad.sources.addresses import Indexes
from firstbad.sources.index import end_of

_PASSED_ON = re.compile(
    r"(?i:(https?|no|all)_proxy)|SSL_(CERT_FILE|CERT_DIR|CLIENT_CERT)|(REQUESTS|CURL)_CA_BUNDLE|PIP_CERT|NETRC"
    r"|UV_(HTTP_TIMEOUT|HTTP_RETRIES|SYSTEM_CERTS|NATIVE_TLS|INSECURE_HOST|CONCURRENT_\w+)|PIP_TRUSTED_HOST"
)
# uv exits 1 both for "cannot be installed" and for "could not be fetched", so its words must decide.
_TROUBLE = re.compile(
    r"No space left|Disk quota|Too many open files|Cannot allocate memory|signal: 9|Killed signal"
    r"|Failed to fetch|error sending request|Request failed after|HTTP status (server|client) error"
    r"|error decoding response|network timeout|[Nn]etwork connectivity is disabled|network was disabled"
    r"|lack of valid authentication|\b40[13] (Unauthorized|Forbidden)"
    r"|Retrying \(Retry|HTTP error \d|ReadTimeoutError|IncompleteRead|incomplete-download"
)
_DAMAGE = re.compile(
    r"Hash mismatch|DO NOT MATCH THE HASHES|Failed to (extract|unzip)|[Ii]nvalid zip|Bad CRC|[Ff]ailed to deserialize"
    r"|Failed to (read from|write to) the (distribution |client )?cache|Failed to install|Size mismatch"
)
_BUILD_OUTPUT = re.compile(r"(?s)\[std(?:out|err)\].*?(?=\n\s*hint:|\Z)")
_CHATTER = re.compile(r"\s*(?i:warning:|Using|Resolved|Prepared|Buil(t|ding)|Download(ed|ing)|Collecting)\s")
_LONGEST = 3600
# The default way to build an sdist needs a setuptools of February 2019.
_FIRST_BUILD_TOOLS = date(2019, 3, 1)


class Damaged(MachineError):
    """A file arrived, or was kept, in another state than the index lists."""


class ToolFailed(Unbuildable):
    def __init__(self, output: str) -> None:
        super().__init__(summarise(output))
        self.output = output


def summarise(output: str) -> str:
    """The cause on one line, with the end of a failed build's output."""
    said = _BUILD_OUTPUT.sub("", output).partition("hint:")[0]
    lines = [line for line in said.splitlines() if not _CHATTER.match(line)]
    text = " ".join(re.sub(r"[\u2500-\u257f\u25b6\u00d7]", " ", " ".join(lines)).split()).removeprefix("error: ")
    built = _BUILD_OUTPUT.search(output)
    last = built[0].strip().splitlines()[-1].strip()[:200] if built else ""
    text = text if len(text) <= 500 else f"{text[:300]} ... {text[-200:]}"
    return f"{text} ({last})" if last else text


def cutoff_options(day: date | None, exempt: Sequence[str] = ()) -> list[str]:
    if day is None:
        return []
    overrides = dict.fromkeys(exempt, "false")
    if day < _FIRST_BUILD_TOOLS:
        overrides.setdefault("setuptools", end_of(_FIRST_BUILD_TOOLS).isoformat())
    per_package = (f"--exclude-newer-package={name}={value}" for name, value in overrides.items())
    return [f"--exclude-newer={end_of(day).isoformat()}", *per_package]


class Tools:
    def __init__(self, machine: Machine, indexes: Indexes | None = None) -> None:
        self._machine = machine
        self._indexes = indexes or machine.indexes
        self._uv = Path(find_uv_bin()).resolve()

    def uv(
        self,
        arguments: Sequence[str],
        scratch: Path,
        interpreter: Interpreter | None = None,
        readable: Sequence[Path] = (),
    ) -> str:
        """Run uv in `scratch`, and give its output."""
        python = ["--python", str(interpreter.path)] if interpreter and "--python" not in arguments else []
        return self.run([str(self._uv), *arguments, *python], scratch, interpreter, readable)

    def run(
        self,
        argv: Sequence[str],
        scratch: Path,
        interpreter: Interpreter | None,
        readable: Sequence[Path] = (),
    ) -> str:
        machine = self._machine
        inside = machine.sandbox.inside(scratch)
        passed = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
        if (netrc := Path.home() / ".netrc").is_file():
            passed.setdefault("NETRC", str(netrc))
        view = View(
            scratch,
            readable=[
                self._uv,
                machine.cache.wheels,
                *readable,
                *([interpreter.prefix] if interpreter else []),
                *(Path(value) for value in passed.values() if value.startswith("/")),
                *self._local_indexes(),
            ],
            writable=[machine.cache.site],
            hidden=[machine.cache.root],
            network=not machine.options.offline,
        )
        env = passed | self._variables(inside)
        return self._until_sure(Command(argv, view, inside, env, nice=19 if machine.in_background else 0))

    def _until_sure(self, command: Command) -> str:
        machine = self._machine
        for pause in (2.0, None):
            log = Capped()
            ending = supervise(
                machine.sandbox,
                command,
                output=lambda chunk, _, log=log: log.add(chunk),  # type: ignore[misc]
                cancel=machine.cancel,
                check=lambda usage: "slow" if usage.seconds > _LONGEST else None,
            )
            output = self._scrub(log.text())
            if ending.code == 0:
                return output
            error = self._error(ending.code, output)
            if type(error) is not MachineError or pause is None or machine.options.offline:
                raise error
            if machine.cancel.wait(pause):
                raise Cancelled
        raise AssertionError("unreachable")

    def _error(self, code: int | None, output: str) -> Exception:
        # A setup.py that cannot download something is that sdist's failure, not the index's.
        own_words = _BUILD_OUTPUT.sub("", output)
        unwrapped = " ".join(own_words.split())
        if self._machine.options.offline and not _DAMAGE.search(unwrapped):
            return MachineError(f"The cache lacks something: {summarise(output)}", "Run once without --offline.")
        if "No space left" in output or self._machine.cache.free_bytes() < 4 * 2**20:
            return MachineError("The cache's disk is full.", "Free some space, or run `firstbad cache prune`.")
        hint = "Give the same command to resume."
        if code is None or code < 0:
            return MachineError("The installer was killed, or did not finish in an hour.", hint)
        if _TROUBLE.search(unwrapped):
            return MachineError(f"The installer could not get what it needs: {summarise(output)}", hint)
        if _DAMAGE.search(unwrapped):
            return Damaged(f"A download is damaged: {summarise(output)}", "Check the index, then resume.")
        if code == 1:
            return ToolFailed(output)
        return MachineError(f"The installer failed: {summarise(output)}", hint)

    def _variables(self, inside: Path) -> dict[str, str]:
        machine = self._machine
        *first, last = self._indexes.urls
        return {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(inside),
            "TMPDIR": str(inside),
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
            "UV_NO_CONFIG": "1",
            "UV_NO_WRAP": "1",
            "UV_NO_PROGRESS": "1",
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_LINK_MODE": "hardlink",
            "UV_OFFLINE": str(int(machine.options.offline)),
            "UV_CACHE_DIR": str(machine.cache.uv),
            "UV_DEFAULT_INDEX": last,
            **({"UV_INDEX": " ".join(first)} if first else {}),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_CACHE_DIR": str(machine.cache.pip),
            "PIP_INDEX_URL": self._indexes.urls[0],
            "PIP_EXTRA_INDEX_URL": " ".join(self._indexes.urls[1:]),
        }

    def _local_indexes(self) -> list[Path]:
        """With their parents, since a page's links often lead to a folder beside the index."""
        folders = [Path(unquote(urlsplit(url).path)) for url in self._indexes.urls if url.startswith("file:")]
        return [each if each.parent in (Path.home(), Path("/tmp")) else each.parent for each in folders]

    def _scrub(self, text: str) -> str:
        text = self._indexes.conceal(plain(text))
        return text.replace(str(self._machine.cache.root), "<cache>").replace(f"{Path.home()}/", "~/")
