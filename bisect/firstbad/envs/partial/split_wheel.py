"""Splits a wheel into the files that every run gets and the optional parts, and keeps what was unpacked of each."""

import fnmatch
import os
import re
import threading
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from firstbad import activity
from firstbad.cache.folder import Cache
from firstbad.cache.store import read_record, write_record
from firstbad.envs.integrity import Auditor
from firstbad.envs.partial import gpu_code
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
_GROUPS_AT_ONCE = 12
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
    with_gpu_code: dict[str, list[Member]]  # those of each part's members of which only the GPU code is left out
    stem: Path  # what the paths of its folders in the cache begin with

    def pieces(self, absent: Container[str]) -> list["Piece"]:
        """Return what an environment needs of the wheel, if it goes without the `absent` parts."""
        whole = [self.piece(part) for part in self.members if part not in absent]
        return whole + [Piece(self, each, True) for part, each in self.with_gpu_code.items() if part in absent]

    def piece(self, part: str) -> "Piece":
        return Piece(self, self.members[part], False)


@dataclass(frozen=True)
class Piece:
    """Files of a wheel that are unpacked together, into one folder of the cache."""

    wheel: SplitWheel
    members: list[Member]
    lacks_gpu_code: bool

    @cached_property
    def folder(self) -> Path:
        return Path(f"{self.wheel.stem}-{digest([member.start for member in self.members], self.lacks_gpu_code)}")

    @property
    def is_unpacked(self) -> bool:
        if self.lacks_gpu_code:
            return all(gpu_code.is_unchanged(self.folder / member.name) for member in self.members)
        return self.folder.is_dir()


class SplitWheels:
    def __init__(self, cache: Cache, pages: Pages, http: Http, auditor: Auditor) -> None:
        self._auditor = auditor
        self._room = threading.Semaphore(_GROUPS_AT_ONCE)  # each group holds some chunks in memory
        self._cache = cache
        self._pages = pages
        self._http = http

    def find(self, lock: Lock, parts: Sequence[OptionalPart]) -> list[SplitWheel]:
        """Return those of the lock's wheels that may hold optional parts, and that can be read in pieces."""
        names = [name for name in lock.pins if any(part.is_in(name) for part in parts)]
        with activity.thread_pool(len(names) or 1) as pool:
            return list(filter(None, pool.map(lambda name: self._split(lock, name, parts), names)))

    def unpack(self, pieces: Sequence[Piece]) -> None:
        """Fetch and unpack each of these pieces, unless the cache has it."""
        missing = [piece for piece in pieces if not piece.is_unpacked]
        with activity.thread_pool(len(missing) or 1) as pool:
            list(pool.map(self._unpack_piece, missing))

    def discard(self, wheel: SplitWheel) -> None:
        """Remove what was unpacked of a wheel, because some of it is damaged."""
        for piece in wheel.pieces(absent=()):
            with self._cache.exclusive(piece.folder.name):
                uv_cache.remove_atomically(self._cache, piece.folder)

    def _split(self, lock: Lock, name: str, parts: Sequence[OptionalPart]) -> SplitWheel | None:
        entry, version = self._choose_file(lock, name), lock.pins[name].version
        if not entry or (entry.size or _SMALL + 1) <= _SMALL or not entry.url.startswith("http"):
            return None
        stem = self._cache.unpacked / f"{name}=={version}=={digest(entry.hashes['sha256'])}"
        try:
            members = self._members(entry, Path(f"{stem}-members"))
        except NotReadableInParts:
            return None
        own = [part for part in parts if part.is_in(name)]
        by_part = _sort(members, {part.name: [*part.files, *part.stand_ins, *part.gpu_code_in] for part in own})
        with_gpu_code = _sort(members, {part.name: part.gpu_code_in for part in own})
        with_gpu_code.pop(CORE, None)
        return SplitWheel(name, version, entry, by_part, with_gpu_code, stem)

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

    def _unpack_piece(self, piece: Piece) -> None:
        url = piece.wheel.entry.url

        def unpack(group: list[Member]) -> None:
            with self._room:
                if piece.lacks_gpu_code:
                    gpu_code.unpack_without_gpu_code(self._http, url, group[0], scratch)
                else:
                    remote_wheel.unpack(self._http, url, group, scratch)

        with self._cache.exclusive(piece.folder.name), self._cache.scratch() as scratch:
            if piece.is_unpacked:
                return
            alone = [[member] for member in piece.members]
            groups = alone if piece.lacks_gpu_code else remote_wheel.group_neighbours(piece.members)
            groups.sort(key=lambda group: group[0].start - group[-1].end)  # the longest first
            with activity.thread_pool(_GROUPS_AT_ONCE) as pool:
                list(pool.map(unpack, groups))
            self._auditor.trust(scratch)
            uv_cache.remove_atomically(self._cache, piece.folder)
            os.rename(scratch, piece.folder)


def _sort(members: list[Member], globs: dict[str, list[str]]) -> dict[str, list[Member]]:
    """Sort files by the first part whose globs they match. Python files are in none, since firstbad reads them."""
    patterns = {part: re.compile("|".join(map(fnmatch.translate, each))) for part, each in globs.items() if each}
    by_part = defaultdict(list)
    for member in members:
        path = installed_path(member.name)
        matching = (part for part, pattern in patterns.items() if path and pattern.match(path))
        by_part[CORE if member.name.endswith(".py") else next(matching, CORE)].append(member)
    return dict(by_part)
