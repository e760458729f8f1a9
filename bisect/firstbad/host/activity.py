"""A command's work in progress: who hears of it, and how it is called off."""

import threading

from firstbad.model.events import Event, Listener


class Activity:
    def __init__(self, listener: Listener | None) -> None:
        self.cancel = threading.Event()
        self._listener = listener
        self._thread = threading.local()

    def tell(self, event: Event) -> None:
        if self._listener and not self.in_background:
            self._listener(event)

    def enter_background(self) -> None:
        """From now on, the calling thread works in silence and at low priority."""
        self._thread.in_background = True

    @property
    def in_background(self) -> bool:
        return getattr(self._thread, "in_background", False)
