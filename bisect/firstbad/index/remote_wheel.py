"""Unpacks chosen files of a wheel on a server, by range requests, so that the rest is never downloaded."""

import os
import stat
import struct
import zipfile
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import requests

from firstbad import activity
from firstbad.index.http import Http, Retry, body_chunks, cannot_fetch
from firstbad.model.errors import Cancelled

_LOCAL_HEADER = struct.Struct("<4s22xHH")  # the signature, and the lengths of the name and of the extra field
_CHEAPER_THAN_A_REQUEST = 2**20  # bytes; a gap up to this size between two wanted files is downloaded too
_LARGE = 16 * 2**20  # a file of this size is a group of its own, so that several are unpacked at once
# A caching proxy may fetch the whole wheel before it answers a larger request.
_CHUNK, _CHUNKS_AT_ONCE = 4 * 2**20, 6
_PIECE = 2**18  # bytes that are inflated at once; larger buffers cost a page fault for every page


class NotReadableInParts(Exception):
    """The wheel has to be downloaded whole, because of the way that it is packed or served."""


class Member(NamedTuple):
    """One file in a wheel."""

    name: str
    start: int  # where its header begins in the wheel
    end: int  # where the next file's header begins
    packed_size: int
    size: int
    crc: int
    is_compressed: bool
    is_executable: bool


def list_members(http: Http, url: str) -> list[Member]:
    """Return the files of the wheel at `url`, in the order in which they are stored."""
    import remotezip

    try:
        with http.remote_zip(url) as archive:
            entries = sorted(archive.infolist(), key=lambda each: each.header_offset)
            ends = [*(each.header_offset for each in entries[1:]), archive.start_dir]
    except (remotezip.RemoteZipError, zipfile.BadZipFile, OSError) as error:
        raise NotReadableInParts from error
    return [_member(entry, end) for entry, end in zip(entries, ends, strict=False) if not entry.is_dir()]


def _member(entry: zipfile.ZipInfo, end: int) -> Member:
    path = PurePosixPath(entry.filename)
    is_plain_path = str(path) == entry.filename and not path.is_absolute() and ".." not in path.parts
    if not is_plain_path or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NotReadableInParts
    return Member(
        name=entry.filename,
        start=entry.header_offset,
        end=end,
        packed_size=entry.compress_size,
        size=entry.file_size,
        crc=entry.CRC,
        is_compressed=entry.compress_type == zipfile.ZIP_DEFLATED,
        is_executable=bool(entry.external_attr >> 16 & stat.S_IXUSR),
    )


def group_neighbours(members: Sequence[Member]) -> list[list[Member]]:
    """Split `members`, which are in the wheel's order, into groups that are each downloaded in one go."""
    groups: list[list[Member]] = []
    for member in members:
        last = groups[-1][-1] if groups else None
        is_near = last and member.start - last.end <= _CHEAPER_THAN_A_REQUEST
        if last and is_near and max(last.packed_size, member.packed_size) < _LARGE:
            groups[-1].append(member)
        else:
            groups.append([member])
    return groups


def unpack(http: Http, url: str, group: Sequence[Member], folder: Path) -> None:
    """Fetch one group of files into `folder`, and check each one's size and checksum."""

    for parent in {member.name.rpartition("/")[0] for member in group}:
        os.makedirs(folder / parent, exist_ok=True)
    with closing(_chunks(http, url, group[0].start, group[-1].end, _CHUNKS_AT_ONCE)) as chunks:
        stream = _Stream(chunks, group[0].start)
        for member in group:
            _write_member(_content(stream, member), member, f"{folder}/{member.name}")


@contextmanager
def open_member(http: Http, url: str, member: Member) -> Iterator[Iterator[bytes | memoryview]]:
    """Yield the content of a file in pieces, for reading only its start. Little more than that is downloaded."""
    with closing(_chunks(http, url, member.start, member.end, at_once=2)) as chunks:
        yield _content(_Stream(chunks, member.start), member)


def read_range(http: Http, url: str, start: int, end: int) -> bytes:
    """Return some bytes of the wheel as they are stored."""
    return b"".join(_chunks(http, url, start, end, _CHUNKS_AT_ONCE))


def _chunks(http: Http, url: str, start: int, end: int, at_once: int) -> Generator[bytes, None, None]:
    """Yield a range of the wheel in chunks, of which several are being fetched while one is used."""
    with activity.thread_pool(at_once) as pool:
        fetching: deque[Future[bytes]] = deque()
        for first in range(start, end, _CHUNK):
            fetching.append(pool.submit(_fetch_chunk, http, url, first, min(first + _CHUNK, end)))
            if len(fetching) == at_once:
                yield fetching.popleft().result()
        while fetching:
            yield fetching.popleft().result()


def _fetch_chunk(http: Http, url: str, start: int, end: int) -> bytes:
    def receive(response: requests.Response) -> bytes:
        if response.status_code != 206:
            raise NotReadableInParts
        chunk = b"".join(body_chunks(response, decode=False, size=_CHUNK))
        if len(chunk) != end - start:
            raise Retry(cannot_fetch(url, "the transfer broke off"))
        return chunk

    if activity.current().cancel.is_set():
        raise Cancelled
    headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
    return http.fetch(url, receive, headers=headers, absent=()) or b""


class _Stream:
    """Hands out the bytes of some chunks in pieces of any length, without copying them."""

    def __init__(self, chunks: Iterator[bytes], position: int) -> None:
        self.position = position  # in the wheel
        self._chunks = chunks
        self._left = memoryview(b"")

    def take(self, length: int) -> Iterator[memoryview]:
        while length > 0:
            self._left = self._left or memoryview(next(self._chunks, b""))
            if not self._left:
                raise NotReadableInParts
            piece, self._left = self._left[:length], self._left[length:]
            self.position += len(piece)
            length -= len(piece)
            yield piece

    def skip(self, length: int) -> None:
        for _ in self.take(length):
            pass


def _content(stream: _Stream, member: Member) -> Iterator[bytes | memoryview]:
    stream.skip(member.start - stream.position)
    signature, name_length, extra_length = _LOCAL_HEADER.unpack(b"".join(stream.take(_LOCAL_HEADER.size)))
    if signature != b"PK\x03\x04":
        raise NotReadableInParts
    stream.skip(name_length + extra_length)
    packed = stream.take(member.packed_size)
    return _inflate(packed) if member.is_compressed else packed


def _write_member(content: Iterator[bytes | memoryview], member: Member, path: str) -> None:
    from isal import isal_zlib

    size = crc = 0
    handle = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o777 if member.is_executable else 0o666)
    with open(handle, "wb") as file:
        for piece in content:
            size, crc = size + file.write(piece), isal_zlib.crc32(piece, crc)
            if size > member.size:
                break
    if (size, crc) != (member.size, member.crc):
        raise NotReadableInParts


def _inflate(pieces: Iterator[memoryview]) -> Iterator[bytes]:
    from isal import igzip_lib  # it inflates about three times as fast as zlib

    inflater = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_DEFLATE)
    try:
        for piece in pieces:
            yield inflater.decompress(piece, _PIECE)
            while not inflater.needs_input and not inflater.eof:
                yield inflater.decompress(b"", _PIECE)
    except (igzip_lib.IsalError, EOFError) as error:  # type: ignore[misc]
        raise NotReadableInParts from error
