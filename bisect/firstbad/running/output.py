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
        self.seen: dict[str, float] = {}
        self.first_seen: dict[str, float] = {}
        self._patterns = [(kind, re.compile(each, re.M)) for kind, many in patterns.items() for each in many]
        self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in range(2)]
        self._unfinished = ["", ""]
        self._previous = ["", ""]

    def add(self, chunk: bytes, is_stdout: bool) -> None:
        self.log.add(chunk)
        if is_stdout:
            self.stdout.add(chunk)
        if not self._patterns:
            return
        # Only whole lines are searched, or a pattern that ends in `$` could match half of one.
        text = self._unfinished[is_stdout] + self._decoders[is_stdout].decode(chunk)
        cut = text.rfind("\n") + 1 or (len(text) if len(text) > TAIL else 0)
        self._unfinished[is_stdout] = text[cut:]
        self._search(text[:cut], is_stdout)

    def close(self) -> None:
        for stream, text in enumerate(self._unfinished):
            self._search(text, stream)

    def _search(self, lines: str, stream: int) -> None:
        if not lines:
            return
        before = self._previous[stream]
        text = before + (plain(lines) if "\x1b" in lines else lines)
        self._previous[stream] = text[text.find("\n", -_OVERLAP) + 1 :] if len(text) > _OVERLAP else text
        self._previous[stream] = self._previous[stream][-_OVERLAP:]
        for kind, pattern in self._patterns:
            if pattern.search(text) and _count(pattern, text) > _count(pattern, before):
                self.seen[kind] = time.monotonic()
                self.first_seen.setdefault(kind, self.seen[kind])


def _count(pattern: re.Pattern[str], text: str) -> int:
    return len(pattern.findall(without_source(plain(text))))
