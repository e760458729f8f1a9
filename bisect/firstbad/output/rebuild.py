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
    """A virtualenv that can still make environments for `python`, a version such as "3.7" or "3.7.16"."""
    version = _minor(python)
    if not version or version >= (3, 10):
        return "virtualenv"
    if version >= (3, 8):
        return "virtualenv<21.5"
    return "virtualenv<20.27" if version == (3, 7) else "virtualenv<20.22"


def commands(run: RunRecord) -> list[str]:
    if run.outcome == "unbuildable" and not run.versions:
        return [_comment(f"There is no environment to rebuild. {run.reason}")]
    advice = (
        f"Save the ported script first: firstbad report FINDING.json --ported {shlex.quote(run.build)} -o {_PORTED}"
    )
    return [*_create(run.python), *_install(run), *([] if run.port is None else [_comment(advice)]), _start(run)]


def _minor(python: str) -> tuple[int, ...]:
    match = re.search(r"(\d{1,3})\.(\d{1,3})", python)
    return (int(match[1]), int(match[2])) if match else ()


def _create(python: str) -> list[str]:
    version = _minor(python)
    interpreter = "python" + (".".join(map(str, version)) or "3")
    # A package that the lock lacks can hide the bug, so seed pip alone. Newer virtualenvs never seed wheel.
    seeds = "--no-setuptools --no-wheel" if version and version < (3, 9) else "--no-setuptools"
    return [
        "python3 -m venv repro-tools",
        f"repro-tools/bin/python -m pip install {shlex.quote(virtualenv_requirement(python))}",
        f"repro-tools/bin/python -m virtualenv --clear {seeds} --python {interpreter} repro-env",
    ]


def _install(run: RunRecord) -> list[str]:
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
            by_hand.append(_comment(f"Install {name} {version} by hand, with --no-deps, from: {origin}"))
    if not requirements:
        return by_hand
    return [f"{_PYTHON} -m pip install --no-deps -- {shlex.join(requirements)}", *by_hand]


def _start(run: RunRecord) -> str:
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


def _comment(text: str) -> str:
    return f"# {one_line(redact(text), 500)}"
