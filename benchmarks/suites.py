"""Qualifies the test suites of public projects, from their sdists, and holds each test against plain pytest."""

import re
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from _common import show

import firstbad
from firstbad.commands.qualify.compare import KINDS

# A project, its dependency, and two releases of that.
SUITES = [
    ("apispec==6.7.0", "marshmallow", "3.26.1", "4.0.0"),
    ("click-option-group==0.5.6", "click", "8.1.8", "8.2.0"),
    ("webargs==8.6.0", "marshmallow", "3.22.0", "3.26.1"),
]
PYTHON = "{}.{}".format(*sys.version_info)
STATUSES = {"PASSED": "pass", "XPASS": "pass", "FAILED": "fail", "ERROR": "fail", "SKIPPED": "skip", "XFAIL": "skip"}


def pip(python: str | Path, *arguments: str | Path) -> None:
    subprocess.run([python, "-m", "pip", "-qq", *arguments], check=True)


def unpack(project: str, folder: Path) -> Path:
    pip(sys.executable, "download", "--no-deps", "--no-binary", project.partition("=")[0], "-d", folder, project)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as sdist:
        sdist.extractall(folder, filter="data")
    return next(path for path in folder.iterdir() if path.is_dir())


def plain_pytest(versions: dict[str, str], environment: Path) -> dict[str, str]:
    """The status of each test, and of each file that cannot be collected, in one run of the installed project."""
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    python = environment / "bin" / "python"
    pip(python, "install", "--no-deps", ".", *(f"{name}=={version}" for name, version in versions.items()))
    command = [python, "-m", "pytest", "tests", "-v", "--tb=no", "--continue-on-collection-errors"]
    return statuses_in(subprocess.run(command, capture_output=True, text=True, check=False).stdout)


def statuses_in(output: str) -> dict[str, str]:
    statuses = dict.fromkeys(re.findall(r"(?m)^ERROR (\S+\.py)(?: |$)", output), "fail")
    for test, word in re.findall(rf"(?m)^(\S+\.py::.*?)(?: <- \S+)? ({'|'.join(STATUSES)})\b", output):
        statuses[test] = "fail" if statuses.get(test) == "fail" else STATUSES[word]
    return statuses


def compare(project: str, package: str, baseline: str, candidate: str) -> list[object]:
    with tempfile.TemporaryDirectory() as folder, chdir(unpack(project, Path(folder))):
        start = time.monotonic()
        finding = firstbad.qualify("tests", baseline, candidate, firstbad.Options(package=package, python=PYTHON))
        seconds = round(time.monotonic() - start)
        entries = [entry for kind in KINDS for entry in getattr(finding, kind)]
        disagreeing = set()
        for side in ("baseline", "candidate"):
            runs = {entry.repro: finding.runs[getattr(entry, side)] for entry in entries}
            versions = {name: version for run in runs.values() for name, version in run.versions.items()}
            theirs = plain_pytest(versions, Path(folder, side))
            expected = {test: theirs.get(test) or theirs.get(test.partition("::")[0]) for test in runs}
            disagreeing |= {test for test, run in runs.items() if run.outcome != expected[test]}
            disagreeing |= {test for test in theirs if "::" in test and test not in runs}
    print(finding.summary, *finding.notes, *sorted(disagreeing)[:20], sep="\n  ", file=sys.stderr)
    return [
        project,
        f"{package} {baseline}, {candidate}",
        len(entries),
        len(finding.regressions),
        len(disagreeing),
        seconds,
    ]


if __name__ == "__main__":
    show([compare(*each) for each in SUITES], "Project", "Across", "Tests", "Regressions", "Disagree", "Seconds")
