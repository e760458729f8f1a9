"""Shell commands that repeat a run with virtualenv and pip, for a reader who has no firstbad."""

import re
import shlex

from firstbad.model.records import RunRecord
from firstbad.model.redaction import redact
from firstbad.model.script import EVERY_TEST, WITH_UNITTEST
from firstbad.output.text import one_line

_PYTHON = "repro-env/bin/python"
_PORTED = "ported.py"
_URL = re.compile(r"[a-z+]+://\S+")


def virtualenv_requirement(python: str) -> str:
    """Return a requirement for a virtualenv that still supports `python`, a version such as "3.7" or "3.7.16"."""
    version = _major_minor(python)
    if not version or version >= (3, 10):
        return "virtualenv"
    if version >= (3, 8):
        return "virtualenv<21.5"
    return "virtualenv<20.27" if version == (3, 7) else "virtualenv<20.22"


def commands(run: RunRecord) -> list[str]:
    """Return the shell commands that create the run's environment, install its packages and start its script."""
    if run.outcome == "unbuildable" and not run.versions:
        return [_shell_comment(f"There is no environment to rebuild. {run.reason}")]
    advice = (
        f"Save the ported script first: firstbad report FINDING.json --ported {shlex.quote(run.build)} -o {_PORTED}"
    )
    return [
        *_virtualenv_commands(run.python),
        *_install_commands(run),
        *([] if run.port is None else [_shell_comment(advice)]),
        _script_command(run),
    ]


def _major_minor(python: str) -> tuple[int, ...]:
    match = re.search(r"(\d{1,3})\.(\d{1,3})", python)
    return (int(match[1]), int(match[2])) if match else ()


def _virtualenv_commands(python: str) -> list[str]:
    version = _major_minor(python)
    interpreter = "python" + (".".join(map(str, version)) or "3")
    # A package that the lock lacks can hide the bug, so seed pip alone. Newer virtualenvs never seed wheel.
    seeds = "--no-setuptools --no-wheel" if version and version < (3, 9) else "--no-setuptools"
    return [
        "python3 -m venv repro-tools",
        f"repro-tools/bin/python -m pip install {shlex.quote(virtualenv_requirement(python))}",
        f"repro-tools/bin/python -m virtualenv --clear {seeds} --python {interpreter} repro-env",
    ]


def _install_commands(run: RunRecord) -> list[str]:
    requirements, by_hand = [], []
    for name, version in run.versions.items():
        origin = run.wheels.get(name)
        if origin is None:
            requirements.append(f"{name}=={version}")
        elif _URL.fullmatch(origin):
            requirements.append(f"{name} @ {redact(origin)}")
        elif origin.endswith(".whl"):
            requirements.append(origin)
        else:
            by_hand.append(_shell_comment(f"Install {name} {version} by hand, with --no-deps, from: {origin}"))
    if not requirements:
        return by_hand
    return [f"{_PYTHON} -m pip install --no-deps -- {shlex.join(requirements)}", *by_hand]


def _script_command(run: RunRecord) -> str:
    variables = [f"{name}={value}" for name, value in run.env.items()]
    repro = (run.repro or "repro.py") if run.port is None else _PORTED
    file, _, test = repro.partition("::")
    if test == WITH_UNITTEST:
        arguments = ["-m", "unittest", file]
    elif test:
        arguments = ["-m", "pytest", file if test == EVERY_TEST else repro]
    else:
        arguments = [repro]
    return shlex.join([*(["env", "--", *variables] if variables else []), _PYTHON, *arguments])


def _shell_comment(text: str) -> str:
    return f"# {one_line(redact(text), 500)}"
