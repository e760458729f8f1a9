"""Unpacks a shared library from a wheel without its GPU code, which is most of Torch's download.

That code lies in one section in the middle of the file, and only a GPU's driver reads it. The file is written with a
hole in its place. What comes before is inflated as usual. What comes after is inflated from the middle of the stream.
"""

import os
import re
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from firstbad import activity
from firstbad.envs.partial import elf
from firstbad.index import remote_wheel
from firstbad.index.http import Http
from firstbad.index.remote_wheel import Member

_SECTION = b".nv_fatbin"
_END_LENGTHS = (12 * 2**20, 48 * 2**20)  # how many packed bytes may hold all that follows the section
_WINDOW = 2**15  # how far back a deflate stream can refer
_SEARCHED = 2**20  # bytes in which a block is looked for
_STEP = 2**16
# The first two bytes of a block that is not the last, has its own table of codes, and uses all 30 codes for distances.
_BLOCK_HEADER = re.compile(b"[%s](?=[%s])" % (re.escape(bytes(range(4, 256, 8))), re.escape(bytes(range(29, 256, 32)))))


class _CannotSkip(Exception):
    """The library has no such section, or what follows it cannot be inflated without it."""


def unpack_without_gpu_code(http: Http, url: str, member: Member, folder: Path) -> None:
    """Write a library into `folder`, with its GPU code left out if that can be done, and else whole."""
    path = folder / member.name
    path.parent.mkdir(parents=True, exist_ok=True)

    try:
        _write_with_hole(http, url, member, path)
    except _CannotSkip:
        remote_wheel.unpack(http, url, [member], folder)
    os.utime(path, (0, 0))


def is_unchanged(path: Path) -> bool:
    """Whether nothing has written to such a library since it was unpacked. It has no hash to be checked against."""
    return path.is_file() and path.stat().st_mtime == 0


def _write_with_hole(http: Http, url: str, member: Member, path: Path) -> None:
    def fetch_end(length: int) -> bytes:
        return inflate_end(remote_wheel.read_range(http, url, max(member.end - length, member.start), member.end))

    if not member.is_compressed:
        raise _CannotSkip
    with activity.thread_pool(1) as pool, remote_wheel.open_member(http, url, member) as pieces:
        short_end, first = pool.submit(fetch_end, _END_LENGTHS[0]), bytes(next(pieces, b""))
        hole, end = _find_hole(first, chain([short_end.result()], map(fetch_end, _END_LENGTHS[1:])), member.size)
        with open(path, "wb") as file:
            for piece in chain([first], pieces):
                file.write(piece[: hole.start - file.tell()])
                if file.tell() == hole.start:
                    break
            file.seek(hole.stop)
            file.write(end[hole.stop - member.size :])
    path.chmod(0o755 if member.is_executable else 0o644)


def _find_hole(start: bytes, ends: Iterator[bytes], size: int) -> tuple[range, bytes]:
    """Return where the GPU code lies in a file of this size, and the first of `ends` that has all that follows it."""
    for end in ends:
        hole = elf.find_section(_SECTION, start, end, size)
        if hole and size - len(end) <= hole.stop < size:
            return hole, end
    raise _CannotSkip


def inflate_end(packed: bytes) -> bytes:
    """Return as much of the end of a file as the last bytes of its deflate stream determine, which may be nothing.

    A stream is a row of blocks, which can copy from the 32 KB before them. Those are unknown, so the rest is inflated
    twice, after two different fillings. Where both results agree to the end, they cannot depend on the filling.
    """
    for start in _possible_block_starts(packed):
        first = _inflate_after(b"\x00", memoryview(packed)[start:])
        if first and (second := _inflate_after(b"\xff", memoryview(packed)[start:])):
            agreed = len(first)
            while agreed > 0 and first[max(agreed - _STEP, 0) : agreed] == second[max(agreed - _STEP, 0) : agreed]:
                agreed -= _STEP
            return first[max(agreed, 0) :]
    return b""


def _possible_block_starts(packed: bytes) -> Iterator[int]:
    """Yield the places where a block may begin. They can begin at any bit, but one in eight does so on a byte."""
    for header in _BLOCK_HEADER.finditer(packed, 0, _SEARCHED):
        try:  # few other bytes pass for a table of codes
            zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed[header.start() : header.start() + 1024], 1)
        except zlib.error as error:
            if "too far back" not in str(error):
                continue
        yield header.start()


def _inflate_after(filling: bytes, packed: memoryview) -> bytes | None:
    """Return the inflated bytes, or None unless they make a stream that ends exactly where `packed` does."""
    from isal import isal_zlib

    inflater = isal_zlib.decompressobj(-zlib.MAX_WBITS, filling * _WINDOW)
    try:
        data = inflater.decompress(packed, 64 * len(packed))
    except isal_zlib.error:  # type: ignore[misc]
        return None
    return data if inflater.eof and len(inflater.unused_data) <= 24 else None  # a zip file may add its sizes there
