"""`--metric time` with real runs: a threefold slowdown among 16 builds, and 16 equal builds."""

import random
import statistics

from _common import loopback_user, show

TRIES = 20


def spin(steps: int) -> str:
    return f"def work():\n    for _ in range({steps}):\n        pass\n"


def main() -> None:
    with loopback_user() as user:
        # The whole run is timed, so the loop is sized against the interpreter's own start-up.
        user.index.history("demo", [spin(0), spin(10**7)])
        idle, busy = (
            min(user.run("import demo; demo.work()", on, fresh=True).seconds for _ in range(7)) for on in ("1.0", "1.1")
        )
        fast = 10**6
        slow = round((3 * (idle + (busy - idle) / 10) - idle) / (busy - idle) * 10**7)
        user.index.history("bench", [spin(fast)] * 16 + [spin(slow)] * 16)
        script = user.script("import bench; bench.work()", ["bench"])
        starts = [random.Random(seed).randint(1, 15) for seed in range(TRIES)]
        given = {"metric": "time", "fresh": True, "quick": True}
        slowed = [user.bisect(script, range=f">=1.{start},<=1.{start + 15}", **given) for start in starts]
        equal = [user.bisect(script, range="<=1.15", **given) for _ in range(TRIES)]
    found = sum((each.last_good, each.first_bad) == ("1.15", "1.16") for each in slowed)
    ratio = statistics.median(each.effect.size for each in slowed if each.effect)
    rows = [
        [f"slowdown (median measured: {ratio:.1f} times)", f"exact edge in {found} of {TRIES}", median_runs(slowed)],
        [
            "equal builds",
            f"false alarm in {sum(each.exit_status != 3 for each in equal)} of {TRIES}",
            median_runs(equal),
        ],
    ]
    show(rows, "Builds", "Result", "Runs, median")


def median_runs(findings: list) -> float:
    return statistics.median(len(each.runs) for each in findings)


if __name__ == "__main__":
    main()
