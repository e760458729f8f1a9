"""Runs the `firstbad` command in a process that is forked from one which has made its imports already."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from firstbad.cli import main

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["forked_command", "firstbad.cli.dispatch", "firstbad.commands.bisect.command", "firstbad.commands.run"]
)
_STREAMS = {"stdin": "r", "stdout": "w", "stderr": "w"}


def run(words, folder, variables):
    with tempfile.TemporaryDirectory() as name:
        files = Path(name)
        (files / "stdin").touch()
        process = _FORKS.Process(target=_in_the_fork, args=(words, folder, variables, files))
        process.start()
        process.join(600)
        process.kill()
        stdout, stderr = (files / "stdout").read_text(), (files / "stderr").read_text()
        return subprocess.CompletedProcess(words, process.exitcode, stdout, stderr)


def _in_the_fork(words, folder, variables, files):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    for number, (name, mode) in enumerate(_STREAMS.items()):
        with (files / name).open(mode) as file:
            os.dup2(file.fileno(), number)
        setattr(sys, name, os.fdopen(number, mode, closefd=False))
    sys.exit(main(words))
