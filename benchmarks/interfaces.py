"""Times five commands through the command line, nox and the API, each on a small and on a large input.

Usage: interfaces.py [COMMAND ...]. The bug is real: humanize 4.0.0 dropped an argument. Every timing uses --fresh.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from _common import ROOT, show

import firstbad

HEADER = '# /// script\n# dependencies = ["humanize", "setuptools"]\n# ///\nimport humanize\n'
BUG = "humanize.naturaldelta(60, when=None)\n"
ERROR = "TypeError: naturaldelta() got an unexpected keyword argument 'when'"
OLD, NEW = "3.14.0", "4.0.0"
ATTENTION = ROOT / "benchmarks" / "scripts" / "torch_masked_attention.py"


class Case(NamedTuple):
    command: str
    size: str
    words: list[object]
    call: Callable[[dict], firstbad.Finding]  # it takes the options that all cases have


def write(path: Path, text: str) -> Path:
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def matrix(script: Path, versions: list[str], pythons: list[str]) -> Case:
    axes = {"humanize": versions, "python": pythons}
    words = [script, *(f"--axis={name}={','.join(values)}" for name, values in axes.items())]
    size = f"{len(versions) * len(pythons)} cells"
    return Case("matrix", size, words, lambda given: firstbad.matrix(script, firstbad.Options(axes=axes, **given)))


def confirm(script: Path, package: str, bad: str, on: str) -> Case:
    def call(given: dict) -> firstbad.Finding:
        return firstbad.confirm(script, on=on, options=firstbad.Options(package=package, bad=bad, **given))

    return Case("confirm", package, [script, "--package", package, "--bad", bad, "--on", on], call)


def qualify(folder: Path, count: int) -> Case:
    for number in range(count):
        write(folder / f"check_{number}.py", f"{HEADER}assert humanize.intcomma({number})\n{BUG * (number % 20 == 0)}")

    def call(given: dict) -> firstbad.Finding:
        options = firstbad.Options(package="humanize", **given)
        return firstbad.qualify([folder], baseline=OLD, candidate=NEW, options=options)

    words = [folder, "--package", "humanize", "--baseline", OLD, "--candidate", NEW]
    return Case("qualify", f"{count} scripts", words, call)


def triage(folder: Path, count: int) -> Case:
    for number in range(count):
        code = f"import humanize\nhumanize.intword({10**number})\n{BUG}"
        write(
            folder / f"{number}.md",
            f"# It fails\n\nhumanize 4.{number % 9}.0\n\n```python\n{code}```\n\n```\n{ERROR}\n```\n",
        )

    def call(given: dict) -> firstbad.Finding:
        return firstbad.triage([folder], firstbad.Options(package="humanize", quick=True, **given))

    return Case("triage", f"{count} reports", [folder, "--package", "humanize", "--quick"], call)


def reduce(script: Path, lines: int) -> Case:
    padding = [f"value_{number} = humanize.ordinal({number})\n" for number in range(lines)]
    write(script, "".join([HEADER, *padding[: lines // 2], BUG, *padding[lines // 2 :]]))
    output = script.with_name("reduced.py")

    def call(given: dict) -> firstbad.Finding:
        return firstbad.reduce(script, output=output, options=firstbad.Options(package="humanize", bad=NEW, **given))

    return Case("reduce", f"{lines} lines", [script, "--package", "humanize", "--bad", NEW, "-o", output], call)


def cases(folder: Path) -> Iterator[Case]:
    script = write(folder / "bug.py", HEADER + BUG)
    yield matrix(script, [OLD, NEW], ["3.10"])
    yield matrix(
        script,
        [f"3.{minor}.0" for minor in range(10, 15)] + [f"4.{minor}.0" for minor in range(10)],
        ["3.8", "3.9", "3.10"],
    )
    yield confirm(script, "humanize", NEW, OLD)
    yield confirm(ATTENTION, "torch", "2.4.1", "2.5.0")
    yield from (qualify(folder / f"suite_{count}", count) for count in (2, 100))
    yield from (triage(folder / f"reports_{count}", count) for count in (2, 12))
    yield from (reduce(folder / f"long_{lines}.py", lines) for lines in (10, 1000))


def seconds_of(work: Callable[[], object]) -> str:
    started = time.monotonic()
    work()
    return f"{time.monotonic() - started:.1f}"


def measure(case: Case, cache: str) -> list[object]:
    flags, findings = [*map(str, case.words), "--fresh", "--json", "--cache-dir", cache], []

    def start(*argv: str) -> None:
        done = subprocess.run([sys.executable, "-m", *argv, *flags], capture_output=True, text=True, cwd=ROOT)
        assert done.returncode in (0, 1), done.stderr + done.stdout[:500]
        findings.append(json.loads(done.stdout))

    times = [seconds_of(lambda: start("firstbad", case.command)) for _ in ("empty cache", "warm")]
    times.append(seconds_of(lambda: start("nox", "-s", case.command, "--")))
    times.append(seconds_of(lambda: case.call({"fresh": True, "cache_dir": cache})))
    cost = findings[1]["cost"]
    print(case.command, case.size, times, findings[0]["cost"], cost, findings[1]["summary"], file=sys.stderr)
    return [case.command, case.size, *times, f"{cost['stages']['run']:.1f}"]


def main() -> None:
    subprocess.run([sys.executable, "-m", "nox", "-s", "firstbad", "--", "--help"], capture_output=True, cwd=ROOT)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for case in cases(Path(folder)):
            if case.command in (sys.argv[1:] or [case.command]):
                with tempfile.TemporaryDirectory() as cache:
                    rows.append(measure(case, cache))
    show(rows, "Command", "Input", "Empty cache", "Warm", "Through nox", "Through the API", "Scripts running")


if __name__ == "__main__":
    main()
