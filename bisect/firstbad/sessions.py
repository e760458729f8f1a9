"""firstbad's commands as nox sessions, for another project's noxfile."""

import itertools
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import nox
from nox.logger import logger

from firstbad.cli import table
from firstbad.model.errors import InputError

COMMANDS = tuple(name for name, command in table.COMMANDS.items() if command.has_nox_session)


def register(
    prefix: str = "", *, axes: Mapping[str, Sequence[str]] | None = None, commands: Sequence[str] = COMMANDS
) -> None:
    """Add a session for each command, and a `qualify-cell` session for each cell of the matrix.

    The matrix is `axes`, or else that of [tool.firstbad.qualify]. Its values are taken as they are written,
    so listing the sessions needs no package index.
    """
    if unknown := [command for command in commands if command not in table.COMMANDS]:
        raise InputError(f"firstbad has no command {unknown[0]!r}.", f"Choose from {', '.join(table.COMMANDS)}.")
    for command in commands:
        _register_command(prefix, command)
    if "qualify" in commands and (axes := _project_axes() if axes is None else axes):
        _register_cells(prefix, axes)


def _register_command(prefix: str, command: str) -> None:
    def forward(session: nox.Session) -> None:
        # Nox has changed to the noxfile's folder, but paths that the user typed are relative to the user's.
        _run_firstbad(session, [command], Path(session.invoked_from) if session.posargs else Path.cwd())

    forward.__doc__ = table.COMMANDS[command].summary
    nox.session(name=prefix + command, venv_backend="none", default=False)(forward)


def _project_axes() -> Mapping[str, Sequence[str]]:
    from firstbad.commands.qualify.suite import read_suite

    try:
        return read_suite(Path("pyproject.toml")).axes
    except InputError as error:  # raising would take the project's other sessions down too
        logger.warning(f"firstbad cannot add its qualify-cell sessions. {error}")
        return {}


def _register_cells(prefix: str, axes: Mapping[str, Sequence[str]]) -> None:
    cells = itertools.product(*([f"{name}={value}" for value in values] for name, values in axes.items()))

    @nox.session(name=f"{prefix}qualify-cell", venv_backend="none", default=False)
    @nox.parametrize("cell", [nox.param(cell, id=", ".join(cell)) for cell in cells])
    def qualify_cell(session: nox.Session, cell: tuple[str, ...]) -> None:
        """Qualify one cell of the matrix."""
        _run_firstbad(session, ["qualify", *(f"--axis={each}" for each in cell)], Path.cwd())


def _run_firstbad(session: nox.Session, words: list[str], folder: Path) -> None:
    with subprocess.Popen([sys.executable, "-P", "-m", "firstbad", *words, *session.posargs], cwd=folder) as process:
        try:
            status = process.wait()
        except KeyboardInterrupt:
            process.wait()  # the terminal interrupted it too, and it needs time to stop its runs
            raise
    if status == 1:
        session.error("firstbad exited with status 1")
    if status:
        sys.exit(status if status > 0 else 128 - status)  # nox would turn it into 1, which means something else
