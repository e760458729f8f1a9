"""The `firstbad` command."""

import gc
import os
import signal
import sys
from collections.abc import Sequence

from firstbad.cli.parser import build_parser
from firstbad.model.errors import FirstbadError

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line. Turn every error into a message and an exit status."""
    arguments = build_parser().parse_args(argv)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", lambda **_: None)(errors="backslashreplace")
    gc.set_threshold(50_000)  # syntax trees and index pages are many small objects, which the default scans too often
    try:
        from firstbad.cli.dispatch import execute  # only now, so that --help is quick

        return execute(arguments)
    except FirstbadError as error:
        _print_error(f"error: {error.message}", *([f"hint: {error.hint}"] if error.hint else []))
        return error.exit_status
    except KeyboardInterrupt:
        _print_error("Interrupted. Finished runs are stored; run the same command to resume.")
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        # Python's own status for this is 1, which would read as "regression" or "bad".
        if os.environ.get("FIRSTBAD_DEBUG"):
            raise
        _print_error(
            f"error: firstbad itself failed with {type(error).__name__}: {error}",
            "hint: Please report this; FIRSTBAD_DEBUG=1 shows where.",
        )
        return FirstbadError.exit_status


def _print_error(*lines: str) -> None:
    """Print to standard error, without credentials, control characters or GitHub workflow commands."""
    from firstbad.model.redaction import redact
    from firstbad.output.text import escape_workflow_commands, printable

    print(escape_workflow_commands(printable(redact("\n".join(lines)))), file=sys.stderr)
