"""A run's output: kept within bounds, and searched as it arrives."""

import codecs
import re
import time
from collections.abc import Mapping, Sequence

from firstbad.host.capped import TAIL, Capped
from firstbad.judging.noise import plain
from firstbad.judging.tracebacks import without_source

_OVERLAP = 4096


class Output:
    """Both streams of a run. `seen` tells when a line of each kind in `patterns` last appeared."""

    def __init__(self, patterns: Mapping[str, Sequence[str]]) -> None:
        self.stdout = Capped()
        self.log = Capped()
        self.lines = 0  # on standard output
        self.seen: dict[str, float] = {}
        self.first_seen: dict[str, float] = {}
        self._patterns = [(kind, re.compile(each, re.M)) for kind, many in patterns.items() for each in many]
        self._out, self._error = _Stream(), _Stream()

    def add(self, chunk: bytes, is_stdout: bool) -> None:
        self.log.add(chunk)
        if is_stdout:
            self.stdout.add(chunk)
            self.lines += chunk.count(b"\n")
        if self._patterns:
            stream = self._out if is_stdout else self._error
            self._search(stream.whole_lines(chunk), stream)

    def close(self) -> None:
        for stream in (self._error, self._out):
            self._search(stream.unfinished, stream)

    def _search(self, lines: str, stream: "_Stream") -> None:
        """A match may begin in what was searched before, but counts only once."""
        if not lines:
            return
        before = stream.searched
        text = before + (plain(lines) if "\x1b" in lines else lines)
        stream.keep_end_of(text)
        for kind, pattern in self._patterns:
            if pattern.search(text) and _count(pattern, text) > _count(pattern, before):
                self.seen[kind] = time.monotonic()
                self.first_seen.setdefault(kind, self.seen[kind])


class _Stream:
    def __init__(self) -> None:
        self.unfinished = ""
        self.searched = ""  # only its end
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def whole_lines(self, chunk: bytes) -> str:
        """Only those are searched, or a pattern that ends in `$` could match half of one."""
        text = self.unfinished + self._decoder.decode(chunk)
        cut = text.rfind("\n") + 1
        if not cut and len(text) > TAIL:
            cut = len(text)
        self.unfinished = text[cut:]
        return text[:cut]

    def keep_end_of(self, text: str) -> None:
        start_of_a_line = text.find("\n", -_OVERLAP) + 1 if len(text) > _OVERLAP else 0
        self.searched = text[start_of_a_line:][-_OVERLAP:]


def _count(pattern: re.Pattern[str], text: str) -> int:
    return len(pattern.findall(without_source(plain(text))))
