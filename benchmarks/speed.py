"""The tf2_encoder bisection: firstbad, cold and warm, against a plain binary search with uv and with pip.

The plain searches are given firstbad's locks, since pip cannot resolve as of a date, and their downloads
are cached first.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from _common import ROOT, edges, show
from uv import find_uv_bin

import firstbad
from firstbad.cache.folder import Cache
from firstbad.installers.interpreters import Interpreters
from firstbad.search import edges as search

SCRIPT = ROOT / "repros" / "tf2_encoder.py"
ANSWER = ("2.4.0", "2.5.0", "2.7.2", "2.8.0")
# Ray must not see the real network, whoever starts it.
LOOPBACK_ONLY = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--unshare-pid", "--proc", "/proc"]


def call(*words: object) -> None:
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{words[:4]} failed:\n{done.stderr[-3000:]}")


def ours(cache: Path, *flags: str) -> tuple[float, firstbad.Finding]:
    command = [sys.executable, "-m", "firstbad", "bisect", SCRIPT, "--quick", "--cache-dir", cache, "--results", cache]
    started = time.monotonic()
    call(*command, *flags)
    seconds, finding = time.monotonic() - started, firstbad.load(cache / "tf2_encoder.bisect.json")
    assert edges(finding) == ANSWER
    return seconds, finding


def with_uv(cache: Path, python: Path, folder: Path) -> None:
    uv = [find_uv_bin(), "--cache-dir", cache / "site" / "uv"]
    call(*uv, "venv", "--python", python, folder / "env")
    call(*uv, "pip", "install", "--python", folder / "env", "--no-deps", "-r", folder / "lock.txt")


def with_pip(wheels: Path, python: Path, folder: Path) -> None:
    call(sys.executable, "-m", "virtualenv", "--python", python, folder / "env")
    pip = [folder / "env/bin/python", "-m", "pip", "--isolated"]
    call(*pip, "install", "--no-deps", "--no-index", "--find-links", wheels, "-r", folder / "lock.txt")


def binary_search(
    cache: Path, builds: list[str], install: Callable[[Path, Path], None], warm: Callable
) -> list[object]:
    """Both ends, halving until the bug shows, then halving towards each edge."""
    history, verdicts, seconds, running = search.History([None] * len(builds)), {}, 0.0, 0.0
    while True:
        bad = [index for index, verdict in verdicts.items() if verdict == "bad"]
        step = search.stretch_around(history, verdicts, bad[0]) if bad else search.explore(history, verdicts)
        step = 0 if len(verdicts) == 1 else step  # by hand, both ends come first
        if not isinstance(step, int):
            assert (
                tuple(builds[i] for i in (step.introduced.good, step.introduced.bad, step.fixed.bad, step.fixed.good))
                == ANSWER
            )
            return [seconds, len(verdicts), running]
        options = firstbad.Options(cache_dir=cache, python="3.10")
        run = firstbad.run(SCRIPT, builds[step], options).runs[0]
        python = Interpreters(Cache(options.cache_dir), offline=True).get(run.python).path
        with tempfile.TemporaryDirectory(dir=cache) as name:
            folder = Path(name)
            (folder / "lock.txt").write_text("\n".join(map("==".join, run.versions.items())))
            warm(python, folder)
            shutil.rmtree(folder / "env")
            started = time.monotonic()
            install(python, folder)
            installed = time.monotonic()
            argv = [*LOOPBACK_ONLY, folder / "env/bin/python", SCRIPT]
            done = subprocess.run(argv, capture_output=True, text=True, env={"HOME": name, "PATH": os.defpath})
            seconds, running = seconds + time.monotonic() - started, running + time.monotonic() - installed
        verdicts[step] = "good" if done.returncode == 0 else "bad" if "'Tanh'" in done.stderr else "unknown"


def download(wheels: Path, python: Path, folder: Path) -> None:
    have = {"==".join(path.name.lower().split("-")[:2]) for path in wheels.glob("*.whl")}
    wanted = [pin for pin in (folder / "lock.txt").read_text().split() if pin.replace("-", "_") not in have]
    call(sys.executable, "-m", "virtualenv", "--python", python, folder / "env")
    if wanted:
        pip = [folder / "env/bin/python", "-m", "pip"]
        call(*pip, "wheel", "--use-pep517", "--no-deps", "--no-cache-dir", "--wheel-dir", wheels, *wanted)


def main() -> None:
    cache = Path(tempfile.mkdtemp(prefix="speed"))
    try:
        rows = {}
        for name, flags in {"firstbad, empty cache": [], "firstbad, warm": ["--fresh"], "firstbad, stored": []}.items():
            if flags:
                ours(cache, *flags)  # a cold run cannot know every environment that a warm one prepares ahead
            seconds, finding = ours(cache, *flags)
            rows[name] = [seconds, len(finding.runs), sum(run.seconds for run in finding.runs if not run.cached)]
            print(name, rows[name], file=sys.stderr, flush=True)
        builds, wheels = [step.build for step in finding.stages[0].steps], cache / "pip-wheels"
        rows["plain uv"] = binary_search(cache, builds, partial(with_uv, cache), partial(with_uv, cache))
        print(rows["plain uv"], file=sys.stderr, flush=True)
        rows["virtualenv and pip"] = binary_search(cache, builds, partial(with_pip, wheels), partial(download, wheels))
    finally:
        shutil.rmtree(cache)
    warm = rows["firstbad, warm"][0]
    table = [
        [name, f"{total:.1f}", runs, f"{1 - inside / total:.0%}", f"{total / warm:.1f}"]
        for name, (total, runs, inside) in rows.items()
    ]
    show(table, "Search", "Seconds", "Probes", "Outside the runs", "Times firstbad's warm")


if __name__ == "__main__":
    main()
