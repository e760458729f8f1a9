"""A command's work in progress: who hears of it, and how it is called off."""

import threading

from firstbad.model.events import Event, Listener

# A search may come to wait for background work. At 19, that all but stands still on a busy machine.
BACKGROUND_NICE = 5


class Activity:
    def __init__(self, listener: Listener | None) -> None:
        self.cancel = threading.Event()
        self._listener = listener
        self._thread = threading.local()
        self._warned: set[str] = set()
        self._lock = threading.Lock()

    def tell(self, event: Event) -> None:
        if self._listener and not self.in_background:
            self._listener(event)

    def warn(self, text: str) -> None:
        """Once, and from the background too."""
        with self._lock:
            if self._listener and text not in self._warned:
                self._warned.add(text)
                self._listener(Event("news", text))

    def enter_background(self) -> None:
        """From now on, the calling thread works in silence and at low priority."""
        self._thread.in_background = True

    @property
    def in_background(self) -> bool:
        return getattr(self._thread, "in_background", False)
