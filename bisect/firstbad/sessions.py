"""firstbad's commands as nox sessions, for another project's noxfile."""

import itertools
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import nox

from firstbad.cli.parser import SUMMARIES

COMMANDS = ("bisect", "matrix", "diff", "confirm", "qualify", "drift", "import")


def register(
    prefix: str = "", *, axes: Mapping[str, Sequence[str]] | None = None, commands: Sequence[str] = COMMANDS
) -> None:
    """Add a session for each command, and a `qualify-cell` session for each cell of the matrix.

    The matrix is `axes`, or else that of [tool.firstbad.qualify]. Its values are taken as they are written,
    so listing the sessions asks no index.
    """
    for command in commands:

        def forward(session: nox.Session, command: str = command) -> None:
            _run(session, [command], Path(session.invoked_from))

        forward.__doc__ = SUMMARIES[command]
        nox.session(name=prefix + command, venv_backend="none", default=False)(forward)
    if "qualify" in commands and (axes := axes or _project_axes()):
        _register_cells(prefix, axes)


def _project_axes() -> Mapping[str, Sequence[str]]:
    from firstbad.workflows.suite import read_suite

    return read_suite(Path("pyproject.toml")).axes


def _register_cells(prefix: str, axes: Mapping[str, Sequence[str]]) -> None:
    cells = itertools.product(*([f"{name}={value}" for value in values] for name, values in axes.items()))

    @nox.session(name=f"{prefix}qualify-cell", venv_backend="none", default=False)
    @nox.parametrize("cell", [nox.param(cell, id=", ".join(cell)) for cell in cells])
    def qualify_cell(session: nox.Session, cell: tuple[str, ...]) -> None:
        """Qualify one cell of the matrix."""
        _run(session, ["qualify", *(f"--axis={each}" for each in cell)], Path.cwd())


def _run(session: nox.Session, words: list[str], folder: Path) -> None:
    status = subprocess.call([sys.executable, "-P", "-m", "firstbad", *words, *session.posargs], cwd=folder)
    if status == 1:
        session.error("firstbad found a regression or a difference")
    if status:
        sys.exit(status)  # nox would turn it into 1, which means something else
