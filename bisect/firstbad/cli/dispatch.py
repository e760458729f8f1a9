"""Calls a command with its parsed arguments, then prints and saves its finding."""

import argparse
import inspect
import json
import os
import shutil
import sys
from pathlib import Path

from firstbad.cli.destinations import Arguments, reserve_outputs, save_finding, write_file
from firstbad.cli.progress import PlainLines, showing_progress
from firstbad.cli.table import COMMANDS
from firstbad.commands import command_function, load
from firstbad.engine.deadline import Interrupted
from firstbad.model.errors import InputError
from firstbad.model.options import HostOptions, Options, validate
from firstbad.model.records import RunRecord
from firstbad.output import terminal
from firstbad.output.finding import SCHEMA, Finding
from firstbad.output.formats import render
from firstbad.output.text import escape_workflow_commands, printable
from firstbad.textfiles.overwrites import preventing_overwrites, reserve_output


@preventing_overwrites()
def execute(namespace: argparse.Namespace) -> int:
    """Run the command that was typed, and return its exit status."""
    arguments = dict(vars(namespace))
    name = arguments.pop("command")
    if not COMMANDS[name].has_finding:
        functions = {"report": _report_command, "cache": _cache_command, "shell": _shell_command, "mcp": _mcp_command}
        return functions[name](arguments)
    function = command_function(COMMANDS[name].function or name)
    parameters = inspect.signature(function).parameters
    options = _parse_options({key: value for key, value in arguments.items() if key not in parameters})
    reserve_outputs(name, arguments, options)
    try:
        with showing_progress() as listener:
            values = arguments | {"options": options, "listener": listener}
            finding = function(**{key: values[key] for key in parameters if key in values})
    except Interrupted as interruption:
        _print_and_save(interruption.finding, arguments, options)
        raise
    _print_and_save(finding, arguments, options)
    return finding.exit_status


def _parse_options(arguments: Arguments) -> Options:
    given = {name: value for name, value in arguments.items() if name in Options.model_fields}
    if "env" in given:
        if not all("=" in each for each in given["env"]):
            raise InputError("--env takes NAME=VALUE.", "Write it like --env OMP_NUM_THREADS=1.")
        given["env"] = dict(each.split("=", 1) for each in given["env"])
    return validate(Options, given, "the command line", "--")


def _print_and_save(finding: Finding, arguments: Arguments, options: Options) -> None:
    """Print the finding, then write its files. Printing comes first, so that a failed write loses no answer."""
    if "json" in arguments:
        sys.stdout.write(render(finding, "json"))
    elif sys.stdout.isatty():
        colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        sys.stdout.write(terminal.render(finding, colour=colour, width=shutil.get_terminal_size().columns))
    else:
        sys.stdout.write(render(finding, "text"))
    sys.stdout.flush()
    if finding.exit_status in (3, 4) and not sys.stdout.isatty():  # a user who redirects the output still sees why
        print(escape_workflow_commands(printable(" ".join([finding.summary, *finding.notes[:1]]))), file=sys.stderr)
    json_path = save_finding(finding, arguments, options)
    if "save_ported" in arguments and finding.runs:
        _save_ported_script(finding, Path(arguments["save_ported"]))
    if "json" not in arguments and finding.is_about_a_bug:
        print(f"\nFor the bug's thread: firstbad report {json_path}", file=sys.stderr)


def _save_ported_script(finding: Finding, path: Path) -> None:
    if finding.runs[0].port is None:
        print(printable(f"The script was not ported, so {path} was not written."), file=sys.stderr)
    else:
        write_file(path, _ported_script(finding, finding.runs[0]))


def _report_command(arguments: Arguments) -> int:
    """Print a saved finding in another format, after merging its shards if there are several."""
    if "output" in arguments:
        reserve_output(Path(arguments["output"]), "-o")
    findings = [load(Path(path)) for path in arguments["findings"]]
    finding = findings[0]
    if len(findings) > 1 or ("check" in arguments and getattr(finding, "shard", None)):
        from firstbad.commands.merge import merge

        finding = merge(findings)
    if "rebuild" in arguments:
        from firstbad.output import rebuild

        text = (
            escape_workflow_commands(printable("\n".join(rebuild.commands(_find_run(finding, arguments["rebuild"])))))
            + "\n"
        )
    elif "ported" in arguments:
        text = _ported_script(finding, _find_run(finding, arguments["ported"]))
        if "GITHUB_ACTIONS" in os.environ and "output" not in arguments:  # only a workflow's log needs the escapes
            text = escape_workflow_commands(text)
    else:
        text = render(finding, arguments.get("format", "markdown"))
    if "output" in arguments:
        write_file(Path(arguments["output"]), text)
    else:
        sys.stdout.write(text)
    return finding.exit_status if "check" in arguments else 0


def _find_run(finding: Finding, wanted: str) -> RunRecord:
    """Return the run of the build `wanted`, or else the run with that number."""
    named = [run for run in finding.runs if run.build == wanted and run.purpose == "test"]
    numbered = finding.runs[int(wanted) :] if wanted.isdecimal() else []
    if not (named or numbered):
        builds = ", ".join(dict.fromkeys(run.build for run in finding.runs)) or "none"
        raise InputError(f"The finding has no run {wanted!r}.", f"Give a build ({builds}) or a run's number, from 0.")
    return (named or numbered)[0]


def _ported_script(finding: Finding, run: RunRecord) -> str:
    if run.port not in range(len(finding.ports)):
        ported = ", ".join(dict.fromkeys(each.build for each in finding.runs if each.port is not None))
        hint = f"It was ported for {ported}." if ported else "It ran unchanged on every build."
        raise InputError(f"The script was not ported for {run.build}.", hint)
    return finding.ports[run.port or 0]


def _shell_command(arguments: Arguments) -> int:
    from firstbad.commands.run import shell

    command = ["/bin/sh", "-c", arguments["shell_command"]] if "shell_command" in arguments else []
    return shell(arguments["repro"], arguments["on"], command, _parse_options(arguments), listener=PlainLines())


def _mcp_command(arguments: Arguments) -> int:
    from firstbad.server import serve

    serve(arguments.get("folders", []), _parse_options(arguments))
    return 0


def _cache_command(arguments: Arguments) -> int:
    from tabulate import tabulate

    from firstbad.commands import cache

    usage = (cache.prune if arguments["action"] == "prune" else cache.info)(
        _parse_options(arguments).subset(HostOptions)
    )
    if "json" in arguments:
        print(json.dumps({"schema": SCHEMA, "command": "cache", "runs": [], **usage.model_dump(mode="json")}, indent=2))
        return 0
    if arguments["action"] == "prune":
        print(f"Freed {usage.freed / 2**20:,.0f} MB. Stored outcomes and locks are kept.")
    print(f"{usage.folder} holds {usage.environments} environments and {usage.outcomes} outcomes.\n")
    rows = [*usage.parts.items(), ("total", usage.bytes), ("budget", usage.limit)]
    sizes = [(name, f"{size / 2**20:,.1f} MB") for name, size in rows]
    print(tabulate(sizes, tablefmt="plain", colalign=("left", "right")))
    return 0
