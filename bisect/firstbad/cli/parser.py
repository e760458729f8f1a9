"""Builds the argument parser from the table of commands."""

import argparse
import sys
from typing import Any, NoReturn

from firstbad.cli.table import COMMANDS, Flag
from firstbad.model.redaction import redact
from firstbad.model.version import __version__

_EPILOG = (
    "A BUILD is a version, latest, previous, nightly, nightly:DATE, commit:SHA, a wheel's path or URL, "
    "or a checkout's path. Exit status: 0 answered; 1 not fixed, differs or regression; 2 bad input; "
    "3 no answer; 4 trouble with the machine or index; 130 interrupted."
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print(f"error: {redact(message)}\nhint: See `{self.prog} --help`.", file=sys.stderr)
        raise SystemExit(2)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="firstbad", description="Find the release that broke a script, with evidence.", epilog=_EPILOG
    )
    parser.add_argument("--version", action="version", version=f"firstbad {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=command.summary,
            description=command.summary,
            epilog=_EPILOG if "sources" in command.shared_flags else None,
            allow_abbrev=False,  # otherwise a new flag could break a script that abbreviates an old one
            argument_default=argparse.SUPPRESS,
        )
        for title, flags in {name: command.flags, **command.shared_flags}.items():
            group = subparser.add_argument_group(title)
            for flag in flags:
                group.add_argument(*flag.name.split(), help=flag.help, **_argparse_keywords(flag))
    return parser


def _argparse_keywords(flag: Flag) -> dict[str, Any]:
    is_repeated = flag.metavar.endswith("...")
    value = {"metavar": flag.metavar.removesuffix("...") or None, "choices": flag.choices}
    if not flag.name.startswith("-"):
        return value | {"nargs": ("+" if flag.required else "*") if is_repeated else None}
    dest = flag.dest or flag.name.split()[-1].removeprefix("--no-").lstrip("-").replace("-", "_")
    if not (flag.metavar or flag.choices):
        return {"dest": dest, "action": "store_false" if flag.name.startswith("--no-") else "store_true"}
    return value | {"dest": dest, "required": flag.required, "action": "append" if is_repeated else "store"}
