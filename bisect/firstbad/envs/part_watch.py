"""Notices when any process opens a placeholder, whatever its language, by asking the kernel through inotify.

All placeholders of one part are hard links to one empty file, its marker, so one watch covers them all.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from firstbad.model.record import digest

# What the loader and ctypes say if a stand-in lacks a name.
_MISSING_SYMBOL = re.compile(r"undefined symbol|version `[^']+' not found")


def marker_path(environment: Path, part: str) -> Path:
    return environment / "left-out" / digest(part)


def can_watch(folder: Path) -> bool:
    """Whether opening a file in `folder` through another of its hard links is noticed on this machine."""
    marker, link = marker_path(folder, "trial"), folder / "link"
    try:
        marker.parent.mkdir()
        marker.touch()
        link.hardlink_to(marker)
        watch = PartWatch(folder, ["trial"], [])
    except (OSError, AttributeError):  # a C library without inotify gives the latter
        return False
    try:
        link.read_bytes()
        return bool(watch.touched())
    finally:
        watch.close()


class PartWatch:
    """Watches the parts that an environment lacks, from now until it is closed.

    It cannot tell which process opened a file, so a touch counts against every run that uses the environment meanwhile.
    """

    def __init__(self, environment: Path, parts: Iterable[str], with_stand_ins: Iterable[str]) -> None:
        from inotify_simple import INotify, flags

        self._with_stand_ins = set(with_stand_ins)
        self._touched: set[str] = set()
        self._inotify = INotify()
        try:
            self._parts = {self._inotify.add_watch(marker_path(environment, each), flags.OPEN): each for each in parts}
        except OSError:
            self.close()
            raise

    def touched(self, log: str = "") -> set[str]:
        """Return the parts that have been used so far. `log` is the output of a run that has ended."""
        for event in self._inotify.read(timeout=0):
            # An event of no watch says that some were lost.
            self._touched.update([self._parts[event.wd]] if event.wd in self._parts else self._parts.values())
        return self._touched | (self._with_stand_ins if _MISSING_SYMBOL.search(log) else set())

    def close(self) -> None:
        self._inotify.close()
