"""Start-up time, and what ten times the releases, cells, stored runs or programs of a hunt costs."""

import os
import statistics
import subprocess
import sys
import time

from _common import BAD, GOOD, loopback_user, show

from firstbad.cache.folder import Cache
from firstbad.model.outcome import Outcome


def measure(user, *words: object) -> tuple[float, float]:
    """Seconds and peak megabytes of one command."""
    started = time.monotonic()
    process = user.start(*words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    return time.monotonic() - started, usage.ru_maxrss / 1024


def releases(count: int) -> tuple[float, float]:
    with loopback_user() as user:
        for number in range(count):
            user.index.publish("demo", f"1.{number}", BAD if number > count // 3 else GOOD, day=number / 10)
        return measure(user, "bisect", user.script(), "--quick")


def cells(count: int) -> tuple[float, float]:
    with loopback_user() as user:
        user.index.history("demo", [GOOD])
        return measure(user, "matrix", user.script(), "--axis", f"env.N={','.join(map(str, range(count)))}")


def stored_runs(count: int) -> tuple[float, float]:
    with loopback_user() as user:
        user.index.history("demo", [GOOD, GOOD, BAD])
        store = Cache(user.cache).store
        for number in range(count):
            store.add_outcome(f"{number:032x}", Outcome(status="pass"))
        return measure(user, "bisect", user.script(), "--quick")


def programs(count: int) -> tuple[float, float]:
    factors = {name: [f'{{ name = "{n}", code.{name} = "{n}" }}' for n in range(8)] for name in "abcdef"}
    tables = "".join(f"[factors.{name}]\nvalues = [{', '.join(values)}]\n" for name, values in factors.items())
    with loopback_user() as user:
        user.index.history("demo", [GOOD, GOOD])
        (user.folder / "space.toml").write_text(f"template = 'print($a, $b, $c, $d, $e, $f)'\n{tables}")
        sides = "--package", "demo", "--baseline", "1.0", "--candidate", "1.1"
        return measure(user, "hunt", *sides, "--space", "space.toml", "--budget", count)


def help_seconds() -> float:
    started = time.monotonic()
    subprocess.run([sys.executable, "-m", "firstbad", "--help"], check=True, capture_output=True)
    return time.monotonic() - started


def main() -> None:
    print(f"`firstbad --help` takes {statistics.median(help_seconds() for _ in range(11)):.3f} s (median of 11).\n")
    rows = []
    for work, count in ((releases, 300), (cells, 30), (stored_runs, 3000), (programs, 1000)):
        (time_1, memory_1), (time_10, memory_10) = work(count), work(10 * count)
        sizes = f"{count:,} and {10 * count:,} {work.__name__.replace('_', ' ')}"
        rows.append([sizes, f"{time_1:.1f} and {time_10:.1f}", f"{memory_1:.0f} and {memory_10:.0f}"])
    show(rows, "Size", "Seconds", "Peak MB")


if __name__ == "__main__":
    main()
