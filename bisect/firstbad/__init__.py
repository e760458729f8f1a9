"""Find the release that broke a script, the one that fixed it, and what is to blame.

Each command is a function that returns its finding. docs/api.md has examples.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from firstbad.model.version import __version__ as __version__

if TYPE_CHECKING:
    from firstbad.commands import load
    from firstbad.commands.admit import admit
    from firstbad.commands.bisect.command import bisect
    from firstbad.commands.confirm import confirm
    from firstbad.commands.diff import diff
    from firstbad.commands.doctor import doctor
    from firstbad.commands.drift.command import drift
    from firstbad.commands.hunt.command import hunt
    from firstbad.commands.import_report import import_report
    from firstbad.commands.matrix.command import matrix
    from firstbad.commands.post import post
    from firstbad.commands.qualify.command import qualify
    from firstbad.commands.reduce.command import reduce
    from firstbad.commands.run import run
    from firstbad.commands.triage.command import triage
    from firstbad.model.errors import FirstbadError, InputError, MachineError
    from firstbad.model.events import Event
    from firstbad.model.options import Options
    from firstbad.output.finding import Finding
    from firstbad.output.formats import render

__all__ = [
    "Event",
    "Finding",
    "FirstbadError",
    "InputError",
    "MachineError",
    "Options",
    "admit",
    "bisect",
    "confirm",
    "diff",
    "doctor",
    "drift",
    "hunt",
    "import_report",
    "load",
    "matrix",
    "post",
    "qualify",
    "reduce",
    "render",
    "run",
    "triage",
]

# Loaded on first use, so that `firstbad --help` and `nox -l` need not wait for them.
_HOMES = {
    "Event": "model.events",
    "Finding": "output.finding",
    "FirstbadError": "model.errors",
    "InputError": "model.errors",
    "MachineError": "model.errors",
    "Options": "model.options",
    "admit": "commands.admit",
    "bisect": "commands.bisect.command",
    "confirm": "commands.confirm",
    "diff": "commands.diff",
    "doctor": "commands.doctor",
    "drift": "commands.drift.command",
    "hunt": "commands.hunt.command",
    "import_report": "commands.import_report",
    "load": "commands",
    "matrix": "commands.matrix.command",
    "post": "commands.post",
    "qualify": "commands.qualify.command",
    "reduce": "commands.reduce.command",
    "render": "output.formats",
    "run": "commands.run",
    "triage": "commands.triage.command",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'firstbad' has no attribute {name!r}")
    return getattr(import_module(f"firstbad.{_HOMES[name]}"), name)
