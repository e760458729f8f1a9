"""What a failed uv or pip is saying. Both exit 1 for "cannot be installed" and for "could not be fetched"."""

import re

from packaging.utils import canonicalize_name

from firstbad.model.errors import MachineError, Obstacle, Unbuildable

_TROUBLE = re.compile(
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
_CHATTER = re.compile(r"\s*(?i:warning:|Using|Resolved|Prepared|Buil(t|ding)|Download(ed|ing)|Collecting)\s")
_RESUME = "Give the same command to resume."


class ToolFailed(Unbuildable):
    def __init__(self, output: str, remark: str = "") -> None:
        summary = f"{summarise(output)} {remark}".strip()
        super().__init__(summary, obstacle=obstacle_in(summary))
        self.output = output


class Damaged(MachineError):
    """A file cannot be used. It was harmed in the cache or on the way, unless it was published so."""

    def __init__(self, output: str) -> None:
        super().__init__(f"A download is damaged: {summarise(output)}", "Check the index, then resume.")
        self.output = output
        said = _own_words(output)
        found = _BAD_METADATA.search(said) or _FAILED_ON.search(said)
        self.name = canonicalize_name(found[1]) if found else None
        self.version = found[2] if found else None
        self.in_metadata = bool(_BAD_METADATA.search(said))
        self.wrong_file = bool(_WRONG_FILE.search(said))


def obstacle_in(summary: str) -> Obstacle:
    """What a repair needs to know of an installer's complaint."""
    sdist = _FAILED_BUILD.search(summary)
    return Obstacle(sdist=canonicalize_name(sdist[1]) if sdist else None)


def disk_is_full() -> MachineError:
    return MachineError("The cache's disk is full.", "Free some space, or run `firstbad cache prune`.")


def understand(code: int | None, output: str, offline: bool) -> MachineError | ToolFailed:
    said = _own_words(output)
    if "No space left" in output:
        return disk_is_full()
    if code is None or code < 0:
        return MachineError("The installer was killed.", _RESUME)
    if offline:
        return MachineError(f"The cache lacks something: {summarise(output)}", "Run once without --offline.")
    if _TROUBLE.search(said):
        return MachineError(f"The installer could not get what it needs: {summarise(output)}", _RESUME)
    if any(pattern.search(said) for pattern in (_WRONG_FILE, _DAMAGE, _BAD_METADATA)):
        return Damaged(output)
    if code == 1:
        return ToolFailed(output)
    return MachineError(f"The installer failed: {summarise(output)}", _RESUME)


def summarise(output: str) -> str:
    """The cause on one line, with the end of a failed build's output."""
    said = _BUILD_OUTPUT.sub("", output).partition("hint:")[0]
    lines = [line for line in said.splitlines() if not _CHATTER.match(line)]
    text = " ".join(re.sub(r"[\u2500-\u257f\u25b6\u00d7]", " ", " ".join(lines)).split()).removeprefix("error: ")
    built = _BUILD_OUTPUT.search(output)
    last = built[0].strip().splitlines()[-1].strip()[:200] if built else ""
    text = text if len(text) <= 500 else f"{text[:300]} ... {text[-200:]}"
    return f"{text} ({last})" if last else text


def _own_words(output: str) -> str:
    """A setup.py that cannot download something is that sdist's failure, not the index's."""
    return " ".join(_BUILD_OUTPUT.sub("", output).split()) + " "
