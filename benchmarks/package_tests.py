"""Holds a qualification of a package's own tests against plain virtualenv, pip and pytest, test by test.

    python benchmarks/package_tests.py FINDING.json SOURCE VENV

SOURCE is the checkout's folder that holds the package, and VENV a virtual environment of the finding's Python. pip
gives it the versions of each build in turn, the tests are copied into site-packages, and one pytest process runs them
all, in a network namespace of its own.
"""

import os
import resource
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from _common import show
from suites import pip, statuses_in

import firstbad
from firstbad.commands.qualify.results import Qualification
from firstbad.model.records import RunRecord

PRIVATE_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def copy_tests(source: Path, package: str, installed: Path) -> list[Path]:
    """Copy the files with "test" in their path that the wheel lacks, and pytest's settings. Return the copies."""
    inside = (path for path in (source / package).rglob("*") if "test" in str(path.relative_to(source)))
    settings = (source / name for name in ("conftest.py", "pyproject.toml", "pytest.ini"))
    copies = {path: installed / path.relative_to(source) for path in (*inside, *settings) if path.is_file()}
    copies = {path: copy for path, copy in copies.items() if not copy.exists()}
    for path, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    return list(copies.values())


def plain_pytest(run: RunRecord, files: list[str], package: str, source: Path, venv: Path) -> tuple[str, int, int]:
    """Return pytest's output in an environment like the run's, and its seconds on the clock and on the CPU."""
    python, installed = venv / "bin" / "python", next(venv.glob("lib/*/site-packages"))
    pip(python, "install", "--no-deps", *(f"{name}=={version}" for name, version in run.versions.items()))
    copies = copy_tests(source, package, installed)
    command = [python, "-m", "pytest", *files, "-v", "--tb=no", "--continue-on-collection-errors", "--rootdir=."]
    variables = os.environ | run.env | {"PATH": f"{venv}/bin:{os.environ['PATH']}", "RAY_USAGE_STATS_ENABLED": "0"}
    start, before = time.monotonic(), cpu_seconds()
    done = subprocess.run([*PRIVATE_NETWORK, *command], cwd=installed, env=variables, capture_output=True, text=True)
    times = round(time.monotonic() - start), round(cpu_seconds() - before)
    for copy in copies:
        copy.unlink()
    print(*done.stdout.splitlines()[-1:], file=sys.stderr)
    return done.stdout, *times


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(path: Path, source: Path, venv: Path) -> None:
    finding = firstbad.load(path)
    assert isinstance(finding, Qualification)
    cells: dict[tuple[str, str], dict[str, RunRecord]] = defaultdict(dict)
    for _, entry in finding.entries():
        name = entry.repro[entry.repro.index(f"{finding.package}/") :]
        for run in (finding.runs[index] for index in (entry.baseline, entry.candidate) if index is not None):
            cells[run.build, ", ".join(entry.axes.values())][name] = run
    rows = []
    for (build, cell), runs in sorted(cells.items()):
        files = list(dict.fromkeys(name.partition("::")[0] for name in runs))
        fullest = max(runs.values(), key=lambda run: len(run.versions))
        output, seconds, cpu = plain_pytest(fullest, files, finding.package, source, venv)
        theirs = statuses_in(output)
        expected = {test: theirs.get(test) or theirs.get(test.partition("::")[0]) for test in runs}
        differing = [test for test, run in runs.items() if run.outcome != expected[test]]
        differing += [test for test in theirs if "::" in test and test not in runs]
        for test in differing[:20]:
            print(f"{build} {cell} {test}: plain pytest says {theirs.get(test)}", file=sys.stderr)
        rows.append([build, cell, len(runs), len(differing), seconds, cpu])
    show(rows, "Build", "Cell", "Tests", "Disagree", "Seconds of plain pytest", "Its CPU seconds")


if __name__ == "__main__":
    main(*(Path(each).absolute() for each in sys.argv[1:4]))
