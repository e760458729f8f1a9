"""Kills bisections at random moments and resumes them; then measures the engine's memory under a flood of output."""

import argparse
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace

import firstbad

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "helpers"))

from indexes import Index
from processes import processes_in, wait_for
from users import BAD, GOOD, User, edges

HISTORY, ANSWER = [GOOD, BAD, BAD, GOOD], ("1.0", "1.1", "1.2", "1.3")
FLOOD = "import os\nfor _ in range(2048):\n    os.write(1, (b'x' * 127 + b'\\n') * 8192)\n"
MEMORY_TARGET = 200 * 2**20
# Each command is forked from a process that has run the engine before, so that no kill is spent on its start-up.
FORKS = multiprocessing.get_context("fork")


def serve(address: Connection) -> None:
    """In a process of its own, since one that has threads cannot safely fork."""
    index = Index()
    index.history("demo", HISTORY)
    address.send(index.url)
    signal.pause()


def bisect(user: User, news: Connection) -> None:
    def listener(event: firstbad.Event) -> None:
        if event.kind == "ran":
            news.send(("ran", (event.build, event.text.endswith("(stored)"))))

    news.send(("answer", edges(firstbad.bisect(user.script(), user.options(quick=True), listener=listener))))


def attempt(user: User, seconds: float | None) -> tuple[int | None, list[tuple[str, object]]]:
    """One command, killed if it lasts `seconds`: its exit code, and what it had reported."""
    ours, theirs = FORKS.Pipe(duplex=False)
    command = FORKS.Process(target=bisect, args=(user, theirs))
    command.start()
    theirs.close()
    command.join(seconds)
    command.kill()
    command.join()
    news = []
    with ours:
        while True:
            try:
                news.append(ours.recv())
            except EOFError:
                return command.exitcode, news


def bisect_under_fire(user: User, chance: random.Random, mean: float, kills: int, tally: Counter[str]) -> None:
    """Kill and resume one bisection until it answers."""
    finished = set()
    code = -9
    while code == -9:
        code, news = attempt(user, chance.expovariate(1 / mean) if tally["kills"] < kills else None)
        runs = [detail for kind, detail in news if kind == "ran"]
        tally["kills"] += code == -9
        tally["finished runs lost"] += sum(build in finished and not stored for build, stored in runs)
        tally["wrong answers"] += sum(detail != ANSWER for kind, detail in news if kind == "answer")
        finished |= {build for build, _ in runs}
        try:
            wait_for(lambda: not processes_in(user.cache), seconds=20)
        except AssertionError:
            tally["processes left"] += len(processes_in(user.cache))
    tally["errors"] += code != 0
    tally["bisections"] += 1


def kill_and_resume(index: SimpleNamespace, folder: Path, kills: int, seed: int) -> Counter[str]:
    chance, tally = random.Random(seed), Counter[str]()
    began = time.monotonic()
    runs = User(folder / "undisturbed", index).bisect(quick=True).runs
    mean = (time.monotonic() - began) / len(runs) / 2  # half a probe
    while tally["kills"] < kills:
        bisect_under_fire(User(folder / str(tally["bisections"]), index), chance, mean, kills, tally)
    return tally


def peak_under_flood(user: User) -> int:
    """The most memory that the command, or any process of its own, held."""
    with user.start("run", user.script(FLOOD), "--on", "1.0", stdout=subprocess.DEVNULL) as command:
        _, status, usage = os.wait4(command.pid, 0)
        command.returncode = os.waitstatus_to_exitcode(status)
    if command.returncode:
        raise SystemExit(f"The flooding repro should pass, but the command exited {command.returncode}.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    ours, theirs = FORKS.Pipe(duplex=False)
    FORKS.Process(target=serve, args=(theirs,), daemon=True).start()
    index = SimpleNamespace(url=ours.recv())
    with tempfile.TemporaryDirectory() as folder:
        peak = peak_under_flood(User(Path(folder) / "flood", index))
        tally = kill_and_resume(index, Path(folder), arguments.kills, arguments.seed)
    harms = ("wrong answers", "errors", "finished runs lost", "processes left")
    print("| Fault | Result |\n|---|---|")
    counts = ", ".join(f"{tally[harm]} {harm}" for harm in harms)
    print(f"| `kill -9` at {tally['kills']} random moments of {tally['bisections']} bisections | {counts} |")
    print(f"| A repro that prints 2 GB | The engine peaks at {peak / 2**20:.0f} MB |")
    if peak >= MEMORY_TARGET or any(tally[harm] for harm in harms):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
