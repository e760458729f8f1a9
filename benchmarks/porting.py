"""Runs a PPO script that was written for Ray 1.13 on the first release of every minor series from 1.0 on."""

import sys
from pathlib import Path

import firstbad
from firstbad.cli.progress import PlainLines
from firstbad.engine.request import open_request

SCRIPT = Path(__file__).parent / "scripts" / "ppo_of_ray_1_13.py"


def main() -> None:
    with open_request(None, None) as context:
        builds = context.finder("ray").within(sys.argv[1] if sys.argv[1:] else ">=1.0", False)
    firsts = {}
    for build in builds:
        firsts.setdefault(build.series, build.label)
    finding = firstbad.matrix(SCRIPT, firstbad.Options(axes={"ray": list(firsts.values())}), listener=PlainLines())
    runs = [finding.runs[cell.run] for cell in finding.cells]
    passing = [run for run in runs if run.outcome == "pass"]
    ported = sum(run.port is not None for run in passing)
    print(f"{len(passing)} of {len(runs)} series ({len(passing) / len(runs):.0%}) pass, {ported} of them ported.")
    for run in (each for each in runs if each not in passing):
        print(f"{run.build}: {run.signature or run.reason}")


if __name__ == "__main__":
    main()
