"""Find the release that broke a script, the one that fixed it, and what is to blame.

Each command is a function that returns its finding. docs/api.md has examples.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from firstbad.model.version import __version__ as __version__

if TYPE_CHECKING:
    from firstbad.commands.admit import admit
    from firstbad.commands.bisect import bisect
    from firstbad.commands.confirm import confirm
    from firstbad.commands.diff import diff
    from firstbad.commands.doctor import doctor
    from firstbad.commands.drift import drift
    from firstbad.commands.hunt import hunt
    from firstbad.commands.importing import import_report
    from firstbad.commands.matrix import matrix
    from firstbad.commands.post import post
    from firstbad.commands.qualify import qualify
    from firstbad.commands.reduce import reduce
    from firstbad.commands.run import run
    from firstbad.commands.triage import triage
    from firstbad.model.errors import FirstbadError, InputError, MachineError
    from firstbad.model.events import Event
    from firstbad.model.findings import Finding
    from firstbad.model.options import Options
    from firstbad.reports.formats import render
    from firstbad.reports.saved import load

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
    "Finding": "model.findings",
    "FirstbadError": "model.errors",
    "InputError": "model.errors",
    "MachineError": "model.errors",
    "Options": "model.options",
    "admit": "commands.admit",
    "bisect": "commands.bisect",
    "confirm": "commands.confirm",
    "diff": "commands.diff",
    "doctor": "commands.doctor",
    "drift": "commands.drift",
    "hunt": "commands.hunt",
    "import_report": "commands.importing",
    "load": "reports.saved",
    "matrix": "commands.matrix",
    "post": "commands.post",
    "qualify": "commands.qualify",
    "reduce": "commands.reduce",
    "render": "reports.formats",
    "run": "commands.run",
    "triage": "commands.triage",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'firstbad' has no attribute {name!r}")
    return getattr(import_module(f"firstbad.{_HOMES[name]}"), name)
