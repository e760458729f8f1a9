"""What the benchmarks share: the real cases' answers, and the tests' loopback index."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tabulate import tabulate

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests" / "helpers"))

from cases import ANSWERS  # noqa: E402
from indexes import Index  # noqa: E402
from users import BAD, GOOD, User, edges  # noqa: E402

__all__ = ["ANSWERS", "BAD", "GOOD", "ROOT", "edges", "loopback_user", "show"]


@contextmanager
def loopback_user() -> Iterator[User]:
    with tempfile.TemporaryDirectory() as folder, closing(Index()) as index:
        yield User(Path(folder), index)


def show(rows: list[list[object]], *headers: str) -> None:
    print(tabulate(rows, headers, "github", disable_numparse=True), end="\n\n", flush=True)
