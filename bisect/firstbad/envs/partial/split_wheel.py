"""Splits a wheel into the files that every run gets and the optional parts, and keeps what was unpacked of each."""

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from firstbad import activity
from firstbad.cache.folder import Cache
from firstbad.cache.store import read_record, write_record
from firstbad.envs.integrity import Auditor
from firstbad.index import remote_wheel
from firstbad.index.http import Http
from firstbad.index.pages import Entry, Pages
from firstbad.index.remote_wheel import Member, NotReadableInParts
from firstbad.installers import uv_cache
from firstbad.model import tags
from firstbad.model.days import end_of_day
from firstbad.model.lock import Lock
from firstbad.model.profile import OptionalPart
from firstbad.model.record import digest

CORE = ""  # in place of a part's name: the files that are in no optional part
_SMALL = 2**20  # uv installs a wheel up to this size whole
_REQUESTS_AT_ONCE = 4
_INSTALLED_AS_IS = re.compile(r"(?:[^/]+\.data/(?:purelib|platlib)/)?(?![^/]+\.(?:data|dist-info)/)(.+)")


def installed_path(name: str) -> str | None:
    """Return where a wheel's file goes in site-packages, or None for its metadata, scripts and data."""
    found = _INSTALLED_AS_IS.fullmatch(name)
    return found[1] if found else None


@dataclass(frozen=True)
class SplitWheel:
    name: str
    version: str
    entry: Entry
    members: dict[str, list[Member]]  # by the name of their part
    stem: Path  # what the paths of its folders in the cache begin with

    def folder(self, part: str) -> Path:
        """Return the folder for the unpacked files of a part. Its name changes if a profile changes what they are."""
        return Path(f"{self.stem}-{digest([member.start for member in self.members[part]])}")


class SplitWheels:
    def __init__(self, cache: Cache, pages: Pages, http: Http, auditor: Auditor) -> None:
        self._auditor = auditor
        self._cache = cache
        self._pages = pages
        self._http = http

    def find(self, lock: Lock, parts: Sequence[OptionalPart]) -> list[SplitWheel]:
        """Return those of the lock's wheels that may hold optional parts, and that can be read in pieces."""
        names = [name for name in lock.pins if any(part.is_in(name) for part in parts)]
        with activity.thread_pool(len(names) or 1) as pool:
            return list(filter(None, pool.map(lambda name: self._split(lock, name, parts), names)))

    def unpack(self, wanted: Sequence[tuple[SplitWheel, str]]) -> None:
        """Fetch and unpack each of these parts of wheels, unless the cache has it."""
        missing = [(wheel, part) for wheel, part in wanted if not wheel.folder(part).is_dir()]
        with activity.thread_pool(len(missing) or 1) as pool:
            list(pool.map(lambda each: self._unpack_part(*each), missing))

    def discard(self, wheel: SplitWheel) -> None:
        """Remove what was unpacked of a wheel, because some of it is damaged."""
        for part in wheel.members:
            with self._cache.exclusive(wheel.folder(part).name):
                uv_cache.remove_atomically(self._cache, wheel.folder(part))

    def _split(self, lock: Lock, name: str, parts: Sequence[OptionalPart]) -> SplitWheel | None:
        entry, version = self._choose_file(lock, name), lock.pins[name].version
        if not entry or (entry.size or _SMALL + 1) <= _SMALL or not entry.url.startswith("http"):
            return None
        stem = self._cache.unpacked / f"{name}=={version}=={digest(entry.hashes['sha256'])}"
        try:
            members = self._members(entry, Path(f"{stem}-members"))
        except NotReadableInParts:
            return None
        patterns = {part.name: _any_of([*part.files, *part.stand_ins]) for part in parts if part.is_in(name)}
        by_part = defaultdict(list)
        for member in members:
            by_part[_part_of(member, patterns)].append(member)
        return SplitWheel(name, version, entry, dict(by_part), stem)

    def _choose_file(self, lock: Lock, name: str) -> Entry | None:
        """Return the wheel that uv would install for a pin, or None if that is no wheel of the index."""
        pin, minor = lock.pins[name], tags.minor_version(lock.python)
        cutoff = end_of_day(lock.as_of) if lock.as_of and name not in lock.exempt else None
        usable = [
            each
            for each in (self._pages.files(name) if pin.hashes else [])
            if f"sha256:{each.hashes.get('sha256')}" in pin.hashes and each.filename.endswith(".whl")
            if minor in tags.minors_for_file(each.filename)
            if not cutoff or (each.upload_time and each.upload_time.timestamp() < cutoff.timestamp())
        ]
        return max(usable, key=lambda each: tags.wheel_preference(each.filename), default=None)

    def _members(self, entry: Entry, listing: Path) -> list[Member]:
        members = read_record(listing, list[Member])
        if members is None:
            if self._http.offline:
                raise NotReadableInParts
            members = remote_wheel.list_members(self._http, entry.url)
            write_record(listing, members)
        return members

    def _unpack_part(self, wheel: SplitWheel, part: str) -> None:
        folder = wheel.folder(part)
        with self._cache.exclusive(folder.name), self._cache.scratch() as scratch:
            if folder.is_dir():
                return
            groups = remote_wheel.group_into_requests(wheel.members[part])
            groups.sort(key=lambda group: group[0].start - group[-1].end)  # the longest first
            with activity.thread_pool(_REQUESTS_AT_ONCE) as pool:
                list(pool.map(lambda each: remote_wheel.unpack(self._http, wheel.entry.url, each, scratch), groups))
            self._auditor.trust(scratch)
            os.rename(scratch, folder)


def _any_of(globs: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)))


def _part_of(member: Member, patterns: dict[str, re.Pattern[str]]) -> str:
    """Return the name of the part that a file is in. Python files are in none, since firstbad itself reads them."""
    path = installed_path(member.name)
    if not path or path.endswith(".py"):
        return CORE
    return next((name for name, pattern in patterns.items() if pattern.match(path)), CORE)
