"""Output of any length, kept within bounds."""

import zlib

HEAD, TAIL = 128 * 1024, 384 * 1024


class Capped:
    """The start and the end of a stream of any length."""

    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self._total = 0
        self._checksum = 0

    def add(self, chunk: bytes) -> None:
        self._total += len(chunk)
        room = HEAD - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        self._checksum = zlib.crc32(self._tail[:-TAIL], self._checksum)
        del self._tail[:-TAIL]

    @property
    def dropped(self) -> int:
        return self._total - len(self._head) - len(self._tail)

    @property
    def checksum(self) -> str:
        """Of what was dropped, if anything was."""
        return f"{self._checksum:08x}" if self.dropped else ""

    def text(self) -> str:
        gap = f"\n[firstbad: {self.dropped} bytes left out]\n".encode() if self.dropped else b""
        return (self._head + gap + self._tail).decode("utf-8", "replace")
