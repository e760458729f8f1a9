"""For every Ray release with a Linux wheel from 0.7.0 on: can `import ray.rllib` be made to work?"""

import re
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

import firstbad
from firstbad.engine.request import open_request
from firstbad.model.records import RunRecord

SCRIPT = """\
# /// script
# dependencies = ["ray[rllib]"]
# ///
import ray.rllib
"""
# Tried in turn, since only some releases need one. The old Torch spares gigabytes of CUDA packages.
FRAMEWORKS = ([], ["tensorflow"], ["torch==1.12.1"], ["torch"])
# With a stated bug that never shows, every failure is open to repair.
NEVER = "no run prints this"


def attempt(script: Path, version: str) -> tuple[RunRecord, str]:
    first = None
    for framework in FRAMEWORKS:
        options = firstbad.Options(with_=framework, expect=NEVER)
        run = firstbad.run(script, version, options).runs[0]
        first = first or run
        if run.outcome == "pass":
            return run, " ".join(framework)
        if not re.search(r"tensorflow|torch|\btf\b|NoneType", f"{first.signature} {first.traceback[-400:]}"):
            break
    return first, ""


def main() -> None:
    with open_request(None, None) as context:
        builds = context.finder("ray").within(sys.argv[1] if sys.argv[1:] else ">=0.7.0", False)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "import_rllib.py")
        script.write_text(SCRIPT)
        for build in (each for each in builds if each.release.wheel_pythons):
            run, framework = attempt(script, build.label)
            result = "works" if run.outcome == "pass" else f"**miss**: {run.signature or run.reason}"
            repairs = "; ".join(repair.partition(",")[0] for repair in run.repairs)
            rows.append([build.label, ".".join(run.python.split(".")[:2]), framework, repairs, result])
            print(*rows[-1], file=sys.stderr, flush=True)
    working = sum(row[-1] == "works" for row in rows)
    print(f"{working} of {len(rows)} releases ({working / len(rows):.1%}) import RLlib.\n")
    headers = ["Ray", "Python", "Framework needed", "Repairs", "Result"]
    print(tabulate(joined(rows), headers, "github", disable_numparse=True))


def joined(rows: list[list[str]]) -> list[list[str]]:
    """Neighbouring releases with the same result, as one row."""
    table: list[list[str]] = []
    for version, *rest in rows:
        if table and table[-1][1:] == rest:
            table[-1][0] = f"{table[-1][0].split()[0]} to {version}"
        else:
            table.append([version, *rest])
    return table


if __name__ == "__main__":
    main()
