"""The command line's grammar. Values stay strings here; firstbad.model.options checks them."""

import argparse
import sys
from typing import Any, NoReturn

from firstbad.model.redaction import redact
from firstbad.model.version import __version__

SUMMARIES = {
    "bisect": "Find the first bad build, the first fixed one, and the cause.",
    "run": "Run a repro on one build; exits 0, 1 or 125, as `git bisect run` wants.",
    "shell": "Open a shell in a build's environment.",
    "matrix": "Run a repro across packages, Pythons and variables, and name what matters.",
    "diff": "Compare outcome, output and watched values of two builds.",
    "confirm": "Check that a bug which one build shows is gone in another.",
    "qualify": "Run a suite on a baseline and a candidate, and list the regressions.",
    "drift": "Find the upgrade that broke a script between two dates or saved environments.",
    "reduce": "Shrink a repro to the lines that its bug needs.",
    "hunt": "Try generated programs on a baseline and a candidate, and list the regressions.",
    "triage": "Give each bug report a status: regression, still broken, fixed, set-up, or in need of a repro.",
    "admit": "Save the issues that a workflow's event asks an answer for.",
    "post": "Keep one comment and one label on an issue, from a finding.",
    "import": "Turn a bug report into a repro with its settings filled in.",
    "report": "Show a saved finding in another format, or merge shards.",
    "cache": "Show or prune what is kept on disk.",
    "doctor": "Check the sandbox, indexes, interpreters and free disk, with the remedy for each lack.",
}
_BUILDS = (
    "A BUILD is a version, latest, previous, nightly, nightly:DATE, commit:SHA, a wheel's path or address, "
    "or a checkout's path. Exit status: 0 answered; 1 not fixed, differs or regression; 2 bad input; "
    "3 no answer; 4 trouble with the machine or index; 130 interrupted."
)

# Each row is: flag, metavar, help. No metavar makes a switch; one that ends in "..." may be repeated.
Flags = list[tuple[str, str, str]]

_REPRO: Flags = [
    ("--package", "NAME", "the package under test (default: inferred)"),
    ("--expect", "REGEX", "the bug is what matches this, as a pattern or as text, in the root cause or the output"),
    ("--any-failure", "", "count every failure as the bug"),
    ("--with", "REQUIREMENT...", "install this too, or in this version"),
    ("--without", "NAME...", "keep this package out"),
    ("--python", "X.Y", "use this Python (default: one of each build's time)"),
    ("--prefer-python", "X.Y", "use this Python wherever it suits the build"),
    ("--as-of", "DATE", "take dependencies of this day, or `today` (default: each build's own day)"),
    ("--env", "NAME=VALUE...", "set a variable in the run"),
    ("--arg", "TEXT...", "pass an argument to the script"),
    ("--file", "GLOB...", "give the script these files from its folder"),
    ("--timeout", "SECONDS", "call a run hung after this long (default: 300)"),
    ("--pass-after", "SECONDS", "call a run good once it has lasted this long"),
    ("--seed", "N", "seed Python, NumPy, TensorFlow and Torch; for hunt, the choice of programs"),
    ("--installer", "uv|pip", "how environments are installed (default: uv)"),
    ("--no-repair", "", "never mend a broken environment"),
    ("--no-rewrite", "", "never change the script: no port, no CPU for a GPU, nothing added to a report's code"),
    ("--as-reported", "", "use the versions that the report lists, wherever those packages are needed"),
    ("--pre", "", "include pre-releases"),
    ("--quick", "", "skip repeats and cross-checks"),
]
_SOURCES: Flags = [
    ("--index-url", "URL", "the package index (default: the one that uv or pip is set to)"),
    ("--nightly-url", "URL", "a mirror of the package's nightly index or wheels"),
    ("--commits", "REPO", "the package's git repository; bisect goes on down to a commit"),
    ("--base", "BUILD", "the wheel to lay a Ray checkout over (default: the nearest)"),
    ("--profile", "FILE...", "more profile data"),
    ("--wheels-only", "", "never build an sdist"),
    ("--offline", "", "use only what is stored"),
]
_CACHE: Flags = [
    ("--cache-dir", "DIR", "where environments and outcomes are kept"),
    ("--cache-limit", "SIZE", "the cache's disk budget (default: 20GB)"),
]
_MACHINE: Flags = [
    ("--fresh", "", "ignore stored outcomes"),
    ("--jobs", "N", "runs at once"),
    ("--cluster", "ADDRESS", "run cells on this Ray cluster"),
    ("--network", "", "let the script, and the code that builds an sdist, reach the network"),
    ("--sandbox", "KIND", "bubblewrap, unshare, landlock or none (default: the best that works)"),
    ("--memory-limit", "SIZE", "for one run (default: three quarters of the machine's)"),
    ("--process-limit", "N", "for one run (default: 512)"),
    *_CACHE,
]
_TIME_LIMIT = ("--time-limit", "SECONDS", "stop after this long, and give the answer so far")
_JSON: Flags = [("--json", "", "print the finding, alone, as JSON")]
_OUTPUT: Flags = [
    *_JSON,
    ("--results", "DIR", "save the finding there, as JSON and Markdown"),
    ("--markdown", "FILE", "write the report as Markdown"),
    ("--html", "FILE", "write the report as one HTML file"),
    ("--junit", "FILE", "write the report as JUnit XML"),
]
_WATCH_NAME = ("--watch", "NAME...", "compare this global of the script")
_TOLERANCE: Flags = [
    ("--rtol", "X", "relative tolerance (default: 1e-5 for floats, and 1e-3 in a hunt)"),
    ("--atol", "X", "absolute tolerance (default: 1e-8 for floats, and 1e-5 in a hunt)"),
]
_WATCH: Flags = [_WATCH_NAME, *_TOLERANCE]
_IS_FLAKY = ("--flaky", "", "the bug shows only in some runs")
_FLAKY: Flags = [
    _IS_FLAKY,
    ("--confidence", "P", "how sure a statistical answer must be (default: 0.95)"),
]
_SHARD = ("--shard", "I/N", "do one part; `firstbad report` merges the parts")
_GRID: Flags = [
    ("--axis", "NAME=V1,V2...", "a package, `python` or `env.VARIABLE`, and its values"),
    _SHARD,
]
_REPORT: Flags = [
    ("--rebuild", "RUN", "print virtualenv and pip commands for a run: its build or number"),
    ("--ported", "RUN", "print the script as it was ported for a run: its build or number"),
    ("--check", "", "exit with the finding's own status, and insist on every shard"),
]
_READING: Flags = [
    ("--filed", "DATE", "the day on which the report was written (default: the tracker's)"),
    ("--reading", "N", "of the ways to read the report, take this one"),
]
_TRACKER: Flags = [
    ("--event", "FILE", "the workflow's event, as GITHUB_EVENT_PATH names it"),
    ("--login", "NAME", "the account of GITHUB_TOKEN (default: github-actions[bot])"),
]
_ON = ("--on", "BUILD", "the build, and any AXIS=VALUE after it, with commas")
_GOOD_OUTPUT = ("--good", "BUILD", "for a bug that raises nothing: a build whose output is right")
_STEERING: Flags = [
    ("--constraint", "REQUIREMENT...", "limit this package's version, if it gets installed"),
    ("--prefer", "NAME==VERSION...", "take this version wherever it resolves"),
    ("--only-binary", "NAME...", "never build this package's sdist"),
]
_OWN: dict[str, Flags] = {
    "bisect": [
        ("--range", "SPECIFIER", "the releases to search, such as '>=2.3,<2.10'"),
        ("--good", "BUILD", "a build that passes"),
        ("--bad", "BUILD", "a build that shows the bug"),
        ("--reported", "VERSION", "a version to try first"),
        *_READING,
        ("--nightlies", "", "search nightlies too"),
        ("--metric", "time|memory|NAME", "bisect a shift in this number"),
        *_FLAKY,
        ("--budget", "N", "the most runs to spend on looking for the bug, or on a statistical search"),
        ("--no-hints", "", "choose probes by plain halving"),
        *_WATCH,
    ],
    "run": [
        _ON,
        ("--bad", "BUILD", "count only the bug that this build shows"),
        _GOOD_OUTPUT,
        _WATCH_NAME,
        *_READING,
        *_STEERING,
        ("--port-rounds", "N", "port the script at most this often, each time for one failure (default: 8)"),
        ("--save-ported", "FILE", "write the script there, as it was ported to the build"),
    ],
    "shell": [_ON, ("-c", "COMMAND", "run this shell command instead"), *_STEERING],
    "matrix": [
        *_GRID,
        ("--cover", "full|pairwise", "every cell, or a covering set and what explains its failures"),
        ("--dry-run", "", "list the cells and downloads"),
        _WATCH_NAME,
    ],
    "diff": _WATCH,
    "confirm": [
        ("--bad", "BUILD", "a build that shows the bug"),
        ("--on", "BUILD", "the build said to fix it (default: nightly)"),
        _GOOD_OUTPUT,
        *_READING,
        *_FLAKY,
    ],
    "reduce": [
        ("--bad", "BUILD", "a build that shows the bug (default: the reported or pinned one, else the newest)"),
        ("--good", "BUILD", "a build on which the script has to go on passing"),
        *_READING,
        _IS_FLAKY,
        *_WATCH,
    ],
    "qualify": [
        ("--baseline", "BUILD", "the last release"),
        ("--candidate", "BUILD", "the build to qualify"),
        *_GRID,
        ("--bisect", "", "follow each regression to its first bad build"),
    ],
    "hunt": [
        ("--baseline", "BUILD", "the last release"),
        ("--candidate", "BUILD", "the build to hunt in"),
        ("--space", "FILE", "programs to add to the profile's, or to take their place"),
        ("--budget", "N", "try at most this many programs"),
        _SHARD,
        *_TOLERANCE,
    ],
    "triage": [
        ("--event", "FILE", "a workflow's event, whose issue is taken too; a sandbox is then a must"),
        _READING[0],
    ],
    "drift": [
        ("--good", "DATE|FILE", "when, or in which saved environment, it worked"),
        ("--bad", "DATE|FILE", "and where it does not (default: today)"),
        *_WATCH,
    ],
}
_REQUIRED = {("run", "--on"), ("shell", "--on"), ("drift", "--good"), ("admit", "--event"), ("post", "--event")}
_REQUIRED |= {("hunt", flag) for flag in ("--package", "--baseline", "--candidate")}
_NAMES = {"--with": "with_", "--axis": "axes", "--arg": "args", "--file": "files", "-c": "shell_command"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print(f"error: {redact(message)}\nhint: See `{self.prog} --help`.", file=sys.stderr)
        raise SystemExit(2)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="firstbad", description="Find the release that broke a script, with evidence.", epilog=_BUILDS
    )
    parser.add_argument("--version", action="version", version=f"firstbad {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in SUMMARIES.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=_BUILDS if name in _OWN else None,
            allow_abbrev=False,  # or a new flag could break a script that abbreviates an old one
            argument_default=argparse.SUPPRESS,
        )
        _add_positionals(command, name)
        for title, flags in _groups(name).items():
            group = command.add_argument_group(title)
            for flag, metavar, text in flags:
                group.add_argument(flag, help=text, required=(name, flag) in _REQUIRED, **_behaviour(flag, metavar))
    return parser


def _groups(name: str) -> dict[str, Flags]:
    if name == "cache":
        return {"cache": [*_CACHE, *_JSON]}
    if name == "report":
        return {"output": _REPORT}
    if name == "doctor":
        wanted = {"--index-url", "--offline", "--sandbox", "--cache-dir"}
        return {"doctor": _only(wanted, _SOURCES + _MACHINE), "output": _OUTPUT}
    if name == "post":
        return {"post": _TRACKER, "output": _OUTPUT}
    if name == "admit":
        every = ("--every-issue", "", "take each new or edited issue, though nobody asked")
        return {"admit": [*_TRACKER, every, *_only({"--package", "--index-url"}, _REPRO + _SOURCES)], "output": _OUTPUT}
    own = [*_READING, ("--force", "", "overwrite the script")] if name == "import" else _OWN[name]
    groups = {name: own, "the repro": _REPRO, "sources": _SOURCES, "the machine": _MACHINE}
    if name == "shell":
        return groups
    return groups | {"the machine": [_TIME_LIMIT, *_MACHINE], "output": _OUTPUT}


def _only(wanted: set[str], flags: Flags) -> Flags:
    return [(flag, metavar, text) for flag, metavar, text in flags if flag in wanted]


def _add_positionals(command: argparse.ArgumentParser, name: str) -> None:
    if name == "cache":
        command.add_argument("action", choices=["info", "prune"])
    elif name == "report":
        command.add_argument("findings", metavar="FINDING.json", nargs="+")
        command.add_argument("--format", choices=["markdown", "html", "junit", "json", "text"], default="markdown")
        command.add_argument("-o", "--output", metavar="FILE", help="write there instead of standard output")
    elif name == "import":
        command.add_argument("source", metavar="REPORT|URL|-", help="a saved report, or a GitHub issue's address")
        command.add_argument("-o", "--output", metavar="REPRO", help="where to write the script")
    elif name == "qualify":
        command.add_argument("paths", metavar="PATH", nargs="*", help="repros, pytest files, or folders of them")
    elif name == "triage":
        command.add_argument("sources", metavar="SOURCE", nargs="*", help="reports, folders or issues' addresses")
    elif name == "post":
        command.add_argument("finding", metavar="FINDING.json", help="of triage, bisect or confirm")
    elif name == "admit":
        command.add_argument("-o", "--output", metavar="FOLDER", required=True, help="save the issues there")
    elif name == "hunt":
        command.add_argument("-o", "--output", metavar="FOLDER", help="write each regression there, with its report")
    elif name != "doctor":
        command.add_argument(
            "repro", metavar="REPRO", help="the script or notebook; for bisect, run, confirm and reduce, also a report"
        )
    if name == "reduce":
        command.add_argument("-o", "--output", metavar="FILE", help="write the reduced script there")
    if name == "diff":
        command.add_argument("sides", metavar="BUILD", nargs=2, help="a build, AXIS=VALUE, or both, with commas")


def _behaviour(flag: str, metavar: str) -> dict[str, Any]:
    dest = _NAMES.get(flag, flag.removeprefix("--no").strip("-").replace("-", "_"))
    if not metavar:
        return {"dest": dest, "action": "store_false" if flag.startswith("--no-") else "store_true"}
    return {
        "dest": dest,
        "metavar": metavar.removesuffix("..."),
        "action": "append" if metavar.endswith("...") else "store",
    }
