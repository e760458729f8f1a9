"""A failure that looks like the fault of the script's set-up, and not of the package."""

from typing import Literal

from firstbad.model.record import Record

Kind = Literal[
    "network",
    "file",
    "argument",
    "variable",
    "input",  # from the keyboard
    "typo",  # a name that the script never defines
    "name",  # one that the package lacks: misspelt, or not there yet
    "package",
    "environment",  # in which the profile's control fails too
    "sandbox",  # Landlock refused what namespaces would have allowed in private
]


class SetupFault(Record):
    kind: Kind
    subject: str = ""  # the file, variable, name or package
    # A certain one is never the bug unasked. Any other can be, if some build passes with the same set-up.
    is_certain: bool = False
