"""Find the release that broke a script, the one that fixed it, and the cause.

Each command is a function that returns its finding. docs/api.md has examples.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from firstbad.model.version import __version__ as __version__

if TYPE_CHECKING:
    from firstbad.commands import load as load
    from firstbad.commands.admit import admit as admit
    from firstbad.commands.bisect.command import bisect as bisect
    from firstbad.commands.confirm import confirm as confirm
    from firstbad.commands.diff import diff as diff
    from firstbad.commands.doctor import doctor as doctor
    from firstbad.commands.drift.command import drift as drift
    from firstbad.commands.hunt.command import hunt as hunt
    from firstbad.commands.import_report import import_report as import_report
    from firstbad.commands.matrix.command import matrix as matrix
    from firstbad.commands.post import post as post
    from firstbad.commands.qualify.command import qualify as qualify
    from firstbad.commands.reduce.command import reduce as reduce
    from firstbad.commands.run import run as run
    from firstbad.commands.triage.command import triage as triage
    from firstbad.model.errors import FirstbadError as FirstbadError
    from firstbad.model.errors import InputError as InputError
    from firstbad.model.errors import MachineError as MachineError
    from firstbad.model.events import Event as Event
    from firstbad.model.options import Options as Options
    from firstbad.output.finding import Finding as Finding
    from firstbad.output.formats import render as render

# Everything is imported on first use, so that `firstbad --help` and `nox -l` start quickly.
_MODULES = {
    "Event": "model.events",
    "Finding": "output.finding",
    "FirstbadError": "model.errors",
    "InputError": "model.errors",
    "MachineError": "model.errors",
    "Options": "model.options",
    "load": "commands",
    "render": "output.formats",
}


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return getattr(import_module(f"firstbad.{_MODULES[name]}"), name)
    from firstbad.cli.table import COMMANDS

    functions = [command.function or key for key, command in COMMANDS.items() if command.has_finding]
    if name == "__all__":
        return sorted([*_MODULES, *functions])
    if name not in functions:
        raise AttributeError(f"module 'firstbad' has no attribute {name!r}")
    from firstbad.commands import command_function

    return command_function(name)
