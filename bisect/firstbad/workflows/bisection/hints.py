"""What is known before running, as weights for the search. Hints only order the probes; runs prove an edge."""

import io
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from firstbad.findings import Signature
from firstbad.judging.functions import functions_in, text_of
from firstbad.machine import Machine
from firstbad.search.edges import Verdicts, open_spans
from firstbad.sources import http
from firstbad.sources.builds import Build
from firstbad.sources.index import File
from firstbad.store.records import digest

_NEW_SERIES = 4.0  # behaviour changes far more often in x.y.0 than in a patch
_CHANGED = (12.0, 6.0, 6.0, 3.0, 3.0)  # for each function of the traceback, innermost first
_WIDEST = 40  # releases whose wheels are worth looking into at once
_SMALL_WHEEL = 2**20


class Hints:
    def __init__(self, machine: Machine, builds: Sequence[Build]) -> None:
        self._machine = machine
        self._builds = builds
        self._places: list[tuple[str, str]] = []
        self._prints: dict[int, list[str]] = {}
        series = [build.number and build.number.release[:2] for build in builds]
        self._prior = [1.0, *(_NEW_SERIES if old != new else 1.0 for old, new in pairwise(series))]

    def weights(self, verdicts: Verdicts, bug: Signature | None) -> list[float]:
        if bug and self._machine.options.hints:
            if not self._are_near(places := self._places_in(bug)):
                self._places, self._prints = places, {}
            spans = [range(low, high + 1) for low, high in open_spans(verdicts) if 2 < high - low <= _WIDEST]
            unread = sorted({index for span in spans for index in span} - set(self._prints))
            if unread and self._places:
                with ThreadPoolExecutor(8) as pool:
                    self._prints |= zip(unread, pool.map(self._fingerprint, unread), strict=True)
        return [prior * self._boost(index) for index, prior in enumerate(self._prior)]

    def _places_in(self, bug: Signature) -> list[tuple[str, str]]:
        own = self._builds[0].package.replace("-", "_")
        frames = (frame for frame in reversed(bug.frames) if frame.file.lower().startswith(own))
        return list(dict.fromkeys((frame.file, frame.function) for frame in frames))[: len(_CHANGED)]

    def _are_near(self, places: list[tuple[str, str]]) -> bool:
        """Whether it is the same traceback as before, give or take a frame; reading again would add little."""
        return bool(set(places) & set(self._places))

    def _boost(self, index: int) -> float:
        old, new = self._prints.get(index - 1), self._prints.get(index)
        if not old or not new:
            return 1.0
        return 1.0 + sum(weight for weight, one, other in zip(_CHANGED, old, new, strict=False) if one != other)

    def _fingerprint(self, index: int) -> list[str]:
        """A digest of each of the traceback's functions in this release; nothing if it cannot be read."""
        release, store = self._builds[index].release, self._machine.cache.store
        file = release.wheel() if release else None
        if not file:
            return []
        key = digest(file.url, file.sha256, self._places)
        prints = store.get("fingerprints", key, list[str])
        if prints is None and not self._machine.options.offline:
            try:
                with self._open(file) as wheel:
                    prints = self._read(wheel)
            except Exception:  # no hint is worth a failure, whatever the server or the wheel does
                prints = []
            store.put("fingerprints", key, prints)
        return prints or []

    def _open(self, file: File) -> zipfile.ZipFile:
        import remotezip

        client = self._machine.http
        if file.size is None or file.size > _SMALL_WHEEL:
            try:
                remote: zipfile.ZipFile = remotezip.RemoteZip(
                    file.url, auth=client.credentials(file.url), timeout=http.timeout()
                )
                return remote
            except remotezip.RangeNotSupported:
                pass
        start = client.fetch(file.url, lambda response: response.raw.read(_SMALL_WHEEL + 1, decode_content=True))
        return zipfile.ZipFile(io.BytesIO(start or b""))

    def _read(self, wheel: zipfile.ZipFile) -> list[str]:
        names = {name.rpartition(".data/purelib/")[2]: name for name in wheel.namelist()}
        sources = {file: wheel.read(names[file]) if file in names else b"" for file in dict(self._places)}
        parsed = {file: functions_in(source) for file, source in sources.items()}
        return [digest(text_of(parsed[file], sources[file], function)) for file, function in self._places]
