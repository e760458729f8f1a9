"""`reduce` beside pysource-minimize and shrinkray, on the scripts in padded/.

A peer's test runs in firstbad's own sandbox: the same error on the bad build, in the same words, and then a pass on
the good one. Every run counts, but a peer pays nothing for a question that it repeats.
"""

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from _common import ROOT, show
from pysource_minimize import minimize
from uv import find_uv_bin

import firstbad
from firstbad.commands.reduce.script_tree import script_size
from firstbad.engine.request import Request, open_request
from firstbad.model.outcome import Outcome
from firstbad.repro.loading import without_block
from firstbad.repro.syntax import compile_error, early_imports

SHRINKRAY = "shrinkray==26.7.6.1"  # it asks no language model; a later one that does needs --no-llm
MOST_RUNS = 1500  # of shrinkray, which would go on for many more
# shrinkray kills a test that is slow, whose answer the next one must not take for its own.
ASKING = """#!/bin/sh
echo "$$ $1" > {folder}/question
while read asker status; do [ "$asker" = $$ ] && exit "$status"; done < {folder}/answer
"""


class Judge:
    """Tells a reducer whether a smaller script still shows the bug, and counts the runs that this takes."""

    def __init__(self, request: Request, path: Path) -> None:
        self.path = path
        self._request = request
        self._repro = repro = request.loader.load(path)
        finder = request.finder(repro.own_packages[0])
        builds = [finder.find(repro.settings.bad), finder.find(repro.settings.good)]
        self._bad, self._good = request.planner(repro).cells(builds)
        self.code = without_block(repro.script.text)
        self.runs, self._answers = 0, {}
        self.failure = self._run(self.code, self._bad).signature

    def start_afresh(self) -> None:
        self.runs, self._answers = 0, {}

    def is_interesting(self, code: str) -> bool:
        if code not in self._answers:
            is_same = str(self._run(code, self._bad).signature) == str(self.failure)
            self._answers[code] = is_same and self._run(code, self._good).status == "pass"
        return self._answers[code]

    def _run(self, code: str, cell) -> Outcome:
        self.runs += 1
        spec = self._repro.with_settings(timeout=3).spec(cell)
        script = replace(spec.script, text=code)
        return self._request.runner.run_and_forget(
            replace(spec, script=script, warm=early_imports(self.code), may_repair=False)
        ).kept.outcome


def with_firstbad(judge: Judge) -> str:
    finding = firstbad.reduce(judge.path, None, firstbad.Options(fresh=True))
    judge.runs = finding.tried
    return without_block(finding.script)


def with_shrinkray(judge: Judge, python: Path) -> str:
    with tempfile.TemporaryDirectory() as name:
        script, test = Path(name, "script.py"), Path(name, "test.sh")
        script.write_text(judge.code)
        test.write_text(ASKING.format(folder=name))
        test.chmod(0o700)
        tool = [find_uv_bin(), "tool", "run", "-q", "--no-build", "--python", python, SHRINKRAY]
        flags = ["--ui=basic", "--volume=quiet", "--parallelism=1", "--no-history", "--timeout=20"]
        with (
            answering(judge, Path(name)) as is_spent,
            subprocess.Popen([*tool, *flags, test, script], cwd=name, stdout=subprocess.DEVNULL) as peer,
        ):
            while peer.poll() is None and not is_spent.wait(0.2):
                pass
            peer.terminate()
        return script.read_text()


@contextmanager
def answering(judge: Judge, folder: Path) -> Iterator[threading.Event]:
    """Answer shrinkray's tests through two named pipes, so that none has to start Python. Yield a stop signal."""
    is_spent, pipes = threading.Event(), [folder / "question", folder / "answer"]
    for pipe in pipes:
        os.mkfifo(pipe)

    def answer() -> None:
        for line in questions:
            if line == "\n" or is_spent.is_set():
                return
            asker, _, path = line.strip().partition(" ")
            code = ""
            with suppress(OSError, UnicodeError):
                code = Path(path).read_text()
            print(asker, int(not is_python(code) or not judge.is_interesting(code)), file=answers, flush=True)
            if judge.runs >= MOST_RUNS:
                is_spent.set()

    with open(os.open(pipes[0], os.O_RDWR)) as questions, open(os.open(pipes[1], os.O_RDWR), "w") as answers:
        thread = threading.Thread(target=answer)
        thread.start()
        yield is_spent
        pipes[0].write_text("\n")
        thread.join()


def is_python(code: str) -> bool:
    """Whether the code compiles and has no settings block. Other code is rejected without counting a run."""
    return compile_error(code) is None and not re.search(r"(?m)^# /// ", code)


def compare(request: Request, path: Path, tools: dict[str, Callable[[Judge], str]]) -> list[int]:
    judge = Judge(request, path)
    figures = [script_size(judge.code).tokens]
    for tool in tools.values():
        judge.start_afresh()
        code = tool(judge)
        figures += [judge.runs, script_size(code).tokens, not judge.is_interesting(code)]
    print(path.stem, figures, file=sys.stderr, flush=True)
    return figures


def main() -> None:
    """Compare the reducers. shrinkray takes four minutes a script, so it runs only on those that are named."""
    named = [ROOT / "benchmarks" / "padded" / f"{name}.py" for name in sys.argv[1:]]
    tools = {"firstbad": with_firstbad, "pysource-minimize": lambda judge: minimize(judge.code, judge.is_interesting)}
    with open_request(firstbad.Options(), None) as request:
        if named:
            tools["shrinkray"] = partial(with_shrinkray, python=request.engine.interpreters.get("3.13").path)
        paths = named or sorted(ROOT.glob("benchmarks/padded/*.py"))
        table = {path.stem: compare(request, path, tools) for path in paths}
    table["All"] = [sum(column) for column in zip(*table.values(), strict=True)]
    headers = (each for tool in tools for each in (f"{tool}: runs", "Tokens", "Slips"))
    show([[name, *map(int, figures)] for name, figures in table.items()], "Script", "Tokens", *headers)


if __name__ == "__main__":
    main()
