"""Output of any length, kept within bounds."""

HEAD, TAIL = 128 * 1024, 384 * 1024


class Capped:
    """The start and the end of a stream of any length."""

    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self._total = 0

    def add(self, chunk: bytes) -> None:
        self._total += len(chunk)
        room = HEAD - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[:-TAIL]

    @property
    def dropped(self) -> int:
        return self._total - len(self._head) - len(self._tail)

    def text(self) -> str:
        gap = f"\n[firstbad: {self.dropped} bytes left out]\n".encode() if self.dropped else b""
        return (self._head + gap + self._tail).decode("utf-8", "replace")
