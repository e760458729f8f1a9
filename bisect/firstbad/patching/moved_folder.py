"""Pairs the files of two builds that keep their code in different top folders, as TensorFlow 2.1 and 2.2 do."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

Content = TypeVar("Content", bytes, str | None)


class MovedFolder(NamedTuple):
    """The name of the package's folder in the bad build and in the good one. Both are empty if it did not move."""

    in_bad: str = ""
    in_good: str = ""

    def as_in_bad(self, path: str) -> str:
        """Return where the bad build would have this file of the good one."""
        top, _, rest = path.partition("/")
        return f"{self.in_bad}/{rest}" if top == self.in_good else path

    def as_in_good(self, path: str) -> str:
        return MovedFolder(self.in_good, self.in_bad).as_in_bad(path)

    def pair(self, files: Mapping[str, tuple[Content, Content]], absent: Content) -> dict[str, tuple[Content, Content]]:
        """Return the files that still differ once the good build's are given the bad build's paths.

        `files` has each path's content in the bad build and in the good one. What a build has in the other's folder
        only forwards to its own, and is left out.
        """
        bad = {path: content for path, (content, _) in files.items() if _top(path) != self.in_good}
        good = {self.as_in_bad(path): content for path, (_, content) in files.items() if _top(path) != self.in_bad}
        pairs = {path: (bad.get(path, absent), good.get(path, absent)) for path in sorted(bad | good)}
        return {path: pair for path, pair in pairs.items() if pair[0] != pair[1]}


def find_moved_folder(files: Mapping[str, tuple[Content, Content]]) -> MovedFolder:
    """Return the folder that moved, given the content in the bad build and in the good one of each file that differs.

    It has moved if most of those files that the bad build has in it turn up in one other folder.
    """
    added = {path for path, (bad, good) in files.items() if good and not bad}
    in_bad = [path for path, (bad, _) in files.items() if bad]
    moved = MovedFolder(_most_common_top(in_bad), _most_common_top(added))
    inside = {path for path in in_bad if _top(path) == moved.in_bad}
    found_again = {path for path in inside & set(map(moved.as_in_bad, added)) if not files[path][1]}
    return moved if len(found_again) > len(inside) / 2 else MovedFolder()


def _top(path: str) -> str:
    return path.partition("/")[0]


def _most_common_top(paths: Iterable[str]) -> str:
    counts = Counter(_top(path) for path in sorted(paths) if "/" in path)
    return max(counts, key=counts.__getitem__, default="")
