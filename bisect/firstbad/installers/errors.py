"""Classifies a failure of uv or pip by its output. Both exit 1 for a bad package and for a failed download."""

import re

from packaging.utils import canonicalize_name

from firstbad.model.errors import InstallProblem, MachineError, Unbuildable

_MACHINE_FAULT = re.compile(
    r"Disk quota|Too many open files|Cannot allocate memory|signal: 9|Killed signal"
    r"|Permission denied|Read-only file system|Input/output error"
    r"|Failed to fetch|error sending request|Request failed after|HTTP status (server|client) error"
    r"|error decoding response|network timeout|[Nn]etwork connectivity is disabled|network was disabled"
    r"|Received some unexpected (JSON|HTML)|Unsupported `Content-Type`"
    r"|lack of valid authentication|\b40[13] (Unauthorized|Forbidden)"
    r"|Retrying \(Retry|HTTP error \d|ReadTimeoutError|IncompleteRead|incomplete-download"
)
_WRONG_FILE = re.compile(r"Hash mismatch|DO NOT MATCH THE HASHES|Size mismatch")
_DAMAGE = re.compile(
    r"Failed to (extract|unzip)|[Ii]nvalid zip|Bad CRC|[Ff]ailed to deserialize|Failed to install"
    r"|Failed to (read from|write to) the (distribution |client )?cache"
)
_BAD_METADATA = re.compile(r"([\w.-]+)==([\w.!+]+) has (?:invalid metadata|inconsistent metadata|an invalid package)")
_FAILED_ON = re.compile(r"Failed to [\w :]+? `?([\w.]+(?:-[a-zA-Z][\w.]*)*)(?:==|-)(\d[\w.!+]*?)(?:\.tar|\.zip|[-`\s])")
_FAILED_BUILD = re.compile(r"Failed to (?:download and )?build `([\w.-]+)")
_BUILD_OUTPUT = re.compile(r"(?s)\[std(?:out|err)\].*?(?=\n\s*hint:|\Z)")
_PROGRESS = re.compile(r"\s*(?i:warning:|Using|Resolved|Prepared|Buil(t|ding)|Download(ed|ing)|Collecting)\s")
_RESUME = "Give the same command to resume."


class ToolFailed(Unbuildable):
    """uv or pip failed because of a package, and not because of the machine or the index."""

    def __init__(self, output: str, note: str = "") -> None:
        summary = f"{summarise(output)} {note}".strip()
        super().__init__(summary, install_problem=parse_install_error(summary))
        self.output = output


class Damaged(MachineError):
    """A wheel or sdist is corrupt. That happened in the cache or in transit, or else it was published that way."""

    def __init__(self, output: str) -> None:
        super().__init__(f"A download is damaged: {summarise(output)}", "Check the index, then resume.")
        self.output = output
        message = _without_build_output(output)
        found = _BAD_METADATA.search(message) or _FAILED_ON.search(message)
        self.name = canonicalize_name(found[1]) if found else None
        self.version = found[2] if found else None
        self.in_metadata = bool(_BAD_METADATA.search(message))
        self.wrong_file = bool(_WRONG_FILE.search(message))


def parse_install_error(summary: str) -> InstallProblem:
    """Return what a repair needs from an installer's error: the sdist that failed to build, if any."""
    sdist = _FAILED_BUILD.search(summary)
    return InstallProblem(sdist=canonicalize_name(sdist[1]) if sdist else None)


def disk_is_full() -> MachineError:
    return MachineError("The cache's disk is full.", "Free some space, or run `firstbad cache prune`.")


def classify_failure(code: int | None, output: str, offline: bool) -> MachineError | ToolFailed:
    message = _without_build_output(output)
    if "No space left" in output:
        return disk_is_full()
    if code is None or code < 0:
        return MachineError("The installer was killed.", _RESUME)
    if offline:
        return MachineError(f"The cache lacks something: {summarise(output)}", "Run once without --offline.")
    if _MACHINE_FAULT.search(message):
        return MachineError(f"The installer could not get what it needs: {summarise(output)}", _RESUME)
    if any(pattern.search(message) for pattern in (_WRONG_FILE, _DAMAGE, _BAD_METADATA)):
        return Damaged(output)
    if code == 1:
        return ToolFailed(output)
    return MachineError(f"The installer failed: {summarise(output)}", _RESUME)


def summarise(output: str) -> str:
    """Return an installer's error on one line, followed by the last line of any failed build's output."""
    message = _BUILD_OUTPUT.sub("", output).partition("hint:")[0]
    lines = [line for line in message.splitlines() if not _PROGRESS.match(line)]
    text = " ".join(re.sub(r"[\u2500-\u257f\u25b6\u00d7]", " ", " ".join(lines)).split()).removeprefix("error: ")
    built = _BUILD_OUTPUT.search(output)
    last = built[0].strip().splitlines()[-1].strip()[:200] if built else ""
    text = text if len(text) <= 500 else f"{text[:300]} ... {text[-200:]}"
    return f"{text} ({last})" if last else text


def _without_build_output(output: str) -> str:
    """Return an installer's output without that of the builds that it ran.

    A setup.py that cannot download something must count as that sdist's failure, and not as the index's.
    """
    return " ".join(_BUILD_OUTPUT.sub("", output).split()) + " "
