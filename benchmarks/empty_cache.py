"""What the three frameworks cost from an empty cache, against an older firstbad and against plain uv.

Usage: empty_cache.py OLDER_FIRSTBAD [torch-run] [torch-bisect] [rllib]. The first is the path of that command.
"""

import json
import subprocess
import sys
import tempfile
import time

from _common import ROOT, show
from uv import find_uv_bin

ATTENTION = ROOT / "benchmarks" / "scripts" / "torch_masked_attention.py"
ENCODER = ROOT / "repros" / "tf2_encoder.py"
THIS = [sys.executable, "-m", "firstbad"]


def timed(command: list[str], cache: str, *words: object) -> tuple[float, dict]:
    subprocess.run(["sync"])  # or this command would pay for the writes of the last
    started = time.monotonic()
    done = subprocess.run([*command, *map(str, words), "--cache-dir", cache, "--json"], capture_output=True, text=True)
    seconds = time.monotonic() - started
    assert done.returncode in (0, 1), done.stderr
    print(command[-1], *words, f"{seconds:.1f} s", json.loads(done.stdout).get("cost"), file=sys.stderr, flush=True)
    return seconds, json.loads(done.stdout)


def megabytes(folder: str) -> float:
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) * 1024 / 1e6


def row(name: str, theirs: float, ours: float) -> list[object]:
    return [name, f"{theirs:,.1f}", f"{ours:,.1f}", f"{ours / theirs:.2f}"]


def torch_run(older: list[str]) -> list[list[object]]:
    """Take the median of three tries each, in turns, since an index's speed varies."""
    seconds, sizes = ([], []), [0.0, 0.0]
    for side in (0, 1) * 3:
        with tempfile.TemporaryDirectory() as cache:
            seconds[side].append(timed([older, THIS][side], cache, "run", ATTENTION, "--on", "2.6.0")[0])
            sizes[side] = megabytes(cache)
    return [row("`run` on Torch 2.6.0, seconds", *(sorted(each)[1] for each in seconds)), row("Its cache, MB", *sizes)]


def torch_bisect(older: list[str]) -> list[list[object]]:
    with tempfile.TemporaryDirectory() as cache:
        ours, finding = timed(THIS, cache, "bisect", ATTENTION, "--quick")
    builds = [step["build"] for step in finding["stages"][0]["steps"]]
    with tempfile.TemporaryDirectory() as cache:
        subprocess.run(["sync"])
        started = time.monotonic()
        fixed = search_with_plain_uv(builds, cache)
        theirs = time.monotonic() - started
    assert fixed == finding["first_fixed"]
    return [row("`bisect --quick` of Torch 2.0 to 2.6 against plain uv, seconds", theirs, ours)]


def search_with_plain_uv(builds: list[str], cache: str) -> str:
    """Try both ends, and then halve. Return the first build that passes."""

    def passes(index: int) -> bool:
        uv = [find_uv_bin(), "run", "--no-project", "--python", sys._base_executable, "--cache-dir", cache]
        argv = [*uv, "--with", f"torch=={builds[index]}", "python", ATTENTION]
        done = subprocess.run(argv, capture_output=True, text=True)
        assert done.returncode == 0 or "became NaN" in done.stderr, done.stderr
        return done.returncode == 0

    bad, good = 0, len(builds) - 1
    assert (passes(bad), passes(good)) == (False, True)
    while good - bad > 1:
        middle = (bad + good) // 2
        bad, good = (bad, middle) if passes(middle) else (middle, good)
    return builds[good]


def rllib(older: list[str]) -> list[list[object]]:
    quick, default, answers = [], [], []
    for command in (older, THIS):
        with tempfile.TemporaryDirectory() as cache:
            quick.append(timed(command, cache, "bisect", ENCODER, "--quick")[0])
            timed(command, cache, "bisect", ENCODER)
            seconds, finding = timed(command, cache, "bisect", ENCODER, "--fresh")
        default.append(seconds)
        first_suspects = {each["edge"]: each["function"] for each in reversed(finding["suspects"])}
        edges = [finding[key] for key in ("last_good", "first_bad", "last_bad", "first_fixed")]
        causes = [finding[key] | {"explanation": ""} for key in ("cause", "fix_cause")]
        answers.append([edges, causes, first_suspects])
    assert answers[0] == answers[1], answers
    return [
        row("`bisect --quick` of tf2_encoder, seconds", *quick),
        row("`bisect --fresh` of tf2_encoder with a warm cache, seconds", *default),
    ]


def main() -> None:
    parts = {"torch-run": torch_run, "torch-bisect": torch_bisect, "rllib": rllib}
    rows = [each for name in sys.argv[2:] or parts for each in parts[name]([sys.argv[1]])]
    show(rows, "Measure", "Theirs", "Ours", "Ratio")


if __name__ == "__main__":
    main()
