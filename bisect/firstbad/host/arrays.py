"""The bytes of watched arrays, which are kept under their hash."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from firstbad.host.files import sha256_of
from firstbad.model.outcome import Leaf

if TYPE_CHECKING:
    from numpy.typing import NDArray


_SLICE = 2**18


class Arrays:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def has(self, leaf: Leaf) -> bool:
        """Whether its bytes are there and undamaged."""
        path = self._folder / leaf.blob
        return path.is_file() and sha256_of(path) == leaf.blob

    def slices(self, leaf: Leaf) -> Iterator["NDArray[Any]"]:
        import numpy as np

        with (self._folder / leaf.blob).open("rb") as file:
            while len(part := np.fromfile(file, np.dtype(leaf.dtype), _SLICE)):
                yield part
