"""`firstbad run` and `firstbad shell`: one build."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from firstbad.judging import bugs
from firstbad.judging.bugs import AnyFailure, Bug, Failure
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.findings import RunFinding
from firstbad.model.options import Options
from firstbad.repro.loading import Repro
from firstbad.workflows import importing
from firstbad.workflows.session import Session, open_session

_GIT_BISECT = {"good": 0, "bad": 1, "unknown": 125}


def run(repro: str | Path, on: str, options: Options | None = None, *, listener: Listener | None = None) -> RunFinding:
    """Run `repro` on one build. The finding's `exit_status` is 0, 1 or 125, as `git bisect run` wants."""
    with open_session(options, listener) as session:
        loaded = importing.load_script_or_report(session, str(repro))
        finder = session.finder(session.package(loaded))
        cell = session.planner(loaded).cell(finder.find(on))
        bug = _bug(session, loaded)
        trial = session.lab.test(loaded, cell, bug)
        verdict = (bug or AnyFailure()).verdict(trial.outcome)
        told = {
            "good": "passes",
            "bad": f"fails: {trial.outcome}" if trial.outcome.failed else "shows the bug: its output matches --expect",
            "unknown": f"cannot be judged: {trial.outcome}",
        }
        finding = RunFinding(
            package=finder.package,
            repro=loaded.name,
            summary=f"On {cell.label}, the script {told[verdict]}".rstrip(".") + ".",
            exit_status=_GIT_BISECT[verdict],
        )
        session.lab.put_first([trial])
        return session.finish(finding, [str(repro), "--on", on], bug)


def _bug(session: Session, repro: Repro) -> Bug | None:
    """With --bad on the command line, only that build's failure counts."""
    stated, bad = bugs.stated(repro.options.expect, repro.options.any_failure), session.machine.options.bad
    if stated or not bad:
        return stated
    cell = session.planner(repro).cell(session.finder(session.package(repro)).find(bad))
    signature = session.lab.test(repro, cell).outcome.signature
    if not signature:
        raise InputError(f"The script does not fail on --bad {bad}.", "Give a build that shows the bug.")
    return Failure(signature)


def shell(
    repro: str | Path, on: str, command: Sequence[str], options: Options, *, listener: Listener | None = None
) -> int:
    """Start a shell, or `command`, in the sandbox that a run would get. Gives its exit status."""
    with open_session(options, listener) as session:
        loaded = session.load(repro)
        cell = session.planner(loaded).cell(session.finder(session.package(loaded)).find(on))
        job = session.lab.job(loaded, *session.lab.repaired_so_far(loaded, cell))
        default = [shutil.which("bash", path="/usr/bin:/bin") or "/bin/sh"]
        return session.lab.executor.shell(job, [*command] or [*default, *(["--norc"] if "bash" in default[0] else [])])
