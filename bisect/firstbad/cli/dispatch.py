"""From parsed arguments to a command, and from its finding to the screen and to files."""

import argparse
import errno
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import firstbad
from firstbad.cache.files import write_atomically
from firstbad.cache.folder import Cache
from firstbad.cli import destinations
from firstbad.cli.progress import showing_progress
from firstbad.commands import load
from firstbad.commands.triage.finding import comments
from firstbad.engine.deadline import Interrupted
from firstbad.model.errors import InputError, MachineError
from firstbad.model.events import Listener
from firstbad.model.options import HostOptions, Options, validate
from firstbad.model.records import RunRecord
from firstbad.output import saved, terminal
from firstbad.output.finding import SCHEMA, Finding
from firstbad.output.formats import render
from firstbad.output.text import disarmed, printable
from firstbad.textfiles.overwrites import preventing_overwrites, reserve_output

Arguments = dict[str, Any]


@preventing_overwrites()
def execute(namespace: argparse.Namespace) -> int:
    arguments = dict(vars(namespace))
    command = arguments.pop("command")
    if command == "report":
        return _report(arguments)
    ends = {key: arguments.pop(key) for key in ("good", "bad") if command == "drift" and key in arguments}
    options = _options(arguments)
    if command == "cache":
        return _cache(arguments, options)
    if command == "shell":
        return _shell(arguments, options)
    destinations.reserve_before_work(command, arguments, options)
    try:
        with showing_progress() as listener:
            finding = _work(command, arguments | ends, options, listener)
    except Interrupted as interruption:
        _deliver(interruption.finding, arguments, options)
        raise
    _deliver(finding, arguments, options)
    return finding.exit_status


def _options(arguments: Arguments) -> Options:
    given = {name: value for name, value in arguments.items() if name in Options.model_fields}
    if "env" in given:
        if not all("=" in each for each in given["env"]):
            raise InputError("--env takes NAME=VALUE.", "Write it like --env OMP_NUM_THREADS=1.")
        given["env"] = dict(each.split("=", 1) for each in given["env"])
    return validate(Options, given, "the command line", "--")


def _work(command: str, given: Arguments, options: Options, listener: Listener) -> Finding:
    match command:
        case "bisect":
            return firstbad.bisect(given["repro"], options, listener=listener)
        case "run":
            return firstbad.run(given["repro"], given["on"], options, listener=listener)
        case "matrix":
            return firstbad.matrix(given["repro"], options, dry_run="dry_run" in given, listener=listener)
        case "diff":
            return firstbad.diff(given["repro"], given["sides"][0], given["sides"][1], options, listener=listener)
        case "confirm":
            return firstbad.confirm(given["repro"], given.get("on", "nightly"), options, listener=listener)
        case "drift":
            return firstbad.drift(given["repro"], given["good"], given.get("bad", "today"), options, listener=listener)
        case "reduce":
            return firstbad.reduce(given["repro"], given.get("output"), options, listener=listener)
        case "hunt":
            old, new, space, output = given["baseline"], given["candidate"], given.get("space"), given.get("output")
            return firstbad.hunt(old, new, options, space=space, output=output, listener=listener)
        case "triage":
            return firstbad.triage(given.get("sources", ()), options, event=given.get("event"), listener=listener)
        case "admit":
            choices = {key: given[key] for key in ("every_issue", "login") if key in given}
            return firstbad.admit(given["event"], given["output"], options, **choices, listener=listener)
        case "post":
            return firstbad.post(
                given["finding"], given["event"], **{key: given[key] for key in {"login"} & set(given)}
            )
        case "doctor":
            return firstbad.doctor(options, listener=listener)
        case "qualify":
            sides = given.get("baseline"), given.get("candidate")
            return firstbad.qualify(
                given.get("paths", ()), *sides, options, bisect="bisect" in given, listener=listener
            )
    return firstbad.import_report(
        given["source"], given.get("output"), options, force="force" in given, listener=listener
    )


def _deliver(finding: Finding, arguments: Arguments, options: Options) -> None:
    """The screen comes first, so that a failed write loses no answer."""
    if "json" in arguments:
        sys.stdout.write(saved.dumps(finding))
    elif sys.stdout.isatty():
        colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        sys.stdout.write(terminal.render(finding, colour=colour, width=shutil.get_terminal_size().columns))
    else:
        sys.stdout.write(render(finding, "text"))
    sys.stdout.flush()
    if finding.exit_status in (3, 4) and not sys.stdout.isatty():  # whoever captured the finding should still see why
        print(disarmed(printable(" ".join([finding.summary, *finding.notes[:1]]))), file=sys.stderr)
    folder = Path(arguments["results"]) if "results" in arguments else Cache(options.cache_dir).root / "findings"
    stem = destinations.results_stem(finding)
    destinations.reserve_after_work(finding, arguments)
    if "results" not in arguments:
        reserve_output(folder / f"{stem}.json", "the finding in the cache")
    _write(folder / f"{stem}.json", saved.dumps(finding))
    if "results" in arguments:
        _write(folder / f"{stem}.md", render(finding))
        for name, text in comments(finding).items():
            _write(destinations.comment_path(folder, name), text)
    for format in ("markdown", "html", "junit"):
        if format in arguments:
            _write(Path(arguments[format]), render(finding, format))
    if "save_ported" in arguments and finding.runs:
        _save_port(finding, Path(arguments["save_ported"]))
    if "json" not in arguments and finding.command not in ("doctor", "admit", "post"):
        print(f"\nFor the bug's thread: firstbad report {folder / stem}.json", file=sys.stderr)


def _save_port(finding: Finding, path: Path) -> None:
    if finding.runs[0].port is None:
        print(printable(f"The script was not ported, so {path} was not written."), file=sys.stderr)
    else:
        _write(path, _ported(finding, finding.runs[0]))


def _write(path: Path, text: str) -> None:
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout
            path.write_text(text, "utf-8")
        else:
            write_atomically(path.resolve(), text.encode("utf-8", "replace"))
    except OSError as error:
        kind = MachineError if error.errno == errno.ENOSPC else InputError
        raise kind(
            f"Cannot write {path}: {error.strerror}.",
            "The runs are stored, so repeating the command is quick.",
        ) from None


def _report(arguments: Arguments) -> int:
    if "output" in arguments:
        reserve_output(Path(arguments["output"]), "-o")
    findings = [load(Path(path)) for path in arguments["findings"]]
    finding = findings[0]
    if len(findings) > 1 or ("check" in arguments and getattr(finding, "shard", None)):
        from firstbad.commands.merge import merge

        finding = merge(findings)
    if "rebuild" in arguments:
        text = _rebuild(_run_named(finding, arguments["rebuild"]))
    elif "ported" in arguments:
        text = _ported(finding, _run_named(finding, arguments["ported"]))
        if "GITHUB_ACTIONS" in os.environ and "output" not in arguments:  # elsewhere, the script is wanted as it is
            text = disarmed(text)
    else:
        text = render(finding, arguments["format"])
    if "output" in arguments:
        _write(Path(arguments["output"]), text)
    else:
        sys.stdout.write(text)
    return finding.exit_status if "check" in arguments else 0


def _run_named(finding: Finding, wanted: str) -> RunRecord:
    named = [run for run in finding.runs if run.build == wanted and run.purpose == "test"]
    numbered = finding.runs[int(wanted) :] if wanted.isdecimal() else []
    if not (named or numbered):
        builds = ", ".join(dict.fromkeys(run.build for run in finding.runs)) or "none"
        raise InputError(f"The finding has no run {wanted!r}.", f"Give a build ({builds}) or a run's number, from 0.")
    return (named or numbered)[0]


def _rebuild(run: RunRecord) -> str:
    from firstbad.output import rebuild

    return disarmed(printable("\n".join(rebuild.commands(run)))) + "\n"


def _ported(finding: Finding, run: RunRecord) -> str:
    if run.port not in range(len(finding.ports)):
        ported = ", ".join(dict.fromkeys(each.build for each in finding.runs if each.port is not None))
        hint = f"It was for {ported}." if ported else "It ran as it is on every build."
        raise InputError(f"The script was not ported for {run.build}.", hint)
    return finding.ports[run.port or 0]


def _shell(arguments: Arguments, options: Options) -> int:
    from firstbad.cli.progress import PlainLines
    from firstbad.commands.run import shell

    command = ["/bin/sh", "-c", arguments["shell_command"]] if "shell_command" in arguments else []
    return shell(arguments["repro"], arguments["on"], command, options, listener=PlainLines())


def _cache(arguments: Arguments, options: Options) -> int:
    from tabulate import tabulate

    from firstbad.commands import cache

    usage = (cache.prune if arguments["action"] == "prune" else cache.info)(options.part(HostOptions))
    if "json" in arguments:
        print(json.dumps({"schema": SCHEMA, "command": "cache", "runs": [], **usage.model_dump(mode="json")}, indent=2))
        return 0
    if arguments["action"] == "prune":
        print(f"Freed {usage.freed / 2**20:,.0f} MB. Stored outcomes and locks are kept.")
    print(f"{usage.folder} holds {usage.environments} environments and {usage.outcomes} outcomes.\n")
    rows = [*usage.parts.items(), ("total", usage.bytes), ("budget", usage.limit)]
    print(
        tabulate(
            [(name, f"{size / 2**20:,.1f} MB") for name, size in rows],
            tablefmt="plain",
            colalign=("left", "right"),
        )
    )
    return 0
