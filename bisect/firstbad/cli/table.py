"""Every command and its flags. The parser, the Python API and the nox sessions are all made from `COMMANDS`.

noxfile.py reads this file before firstbad is installed, so it may import only the standard library.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Flag(NamedTuple):
    """A flag, or a positional argument if its name has no dash.

    Its value stays a string. It goes to the command's parameter of the same name, or else to that field of `Options`.
    """

    name: str
    metavar: str  # empty for a switch; it ends in "..." if the argument may be given several times
    help: str
    required: bool = False  # a positional argument is required anyway, unless it may be given several times
    dest: str = ""  # the name of the parameter or field, where that differs from the flag's
    choices: Sequence[str] | None = None


_PACKAGE = Flag("--package", "NAME", "the package under test (default: inferred)")
_SCRIPT = [
    Flag("--expect", "REGEX", "the bug is whatever matches this pattern or text, in the root cause or the output"),
    Flag("--any-failure", "", "count every failure as the bug"),
    Flag("--with", "REQUIREMENT...", "install this too, or in this version", dest="with_"),
    Flag("--without", "NAME...", "do not install this package"),
    Flag("--python", "X.Y", "use this Python (default: one that was current for each build)"),
    Flag("--prefer-python", "X.Y", "use this Python for every build that supports it"),
    Flag("--as-of", "DATE", "resolve dependencies as of this date, or `today` (default: each build's own date)"),
    Flag("--env", "NAME=VALUE...", "set an environment variable for the script"),
    Flag("--arg", "TEXT...", "pass an argument to the script", dest="args"),
    Flag("--file", "GLOB...", "give the script these files from its folder", dest="files"),
    Flag("--timeout", "SECONDS", "count a run as hung after this long (default: 300)"),
    Flag("--pass-after", "SECONDS", "count a run as good once it has lasted this long"),
    Flag("--seed", "N", "seed Python, NumPy, TensorFlow and Torch; for hunt, also the choice of programs"),
    Flag("--installer", "uv|pip", "how environments are installed (default: uv)"),
    Flag("--no-repair", "", "never repair a broken environment"),
    Flag(
        "--no-rewrite", "", "never change the script: no porting, no GPU-to-CPU edits, no additions to a report's code"
    ),
    Flag("--as-reported", "", "use the versions that the bug report lists, wherever those packages are needed"),
    Flag("--pre", "", "include pre-releases"),
    Flag("--quick", "", "skip repeats, cross-checks and the search for the patch"),
]
_INDEX_URL = Flag("--index-url", "URL", "the package index (default: the one that uv or pip is set to)")
_OFFLINE = Flag("--offline", "", "use only what is in the cache")
_SOURCES = [
    _INDEX_URL,
    Flag("--nightly-url", "URL", "a mirror of the package's nightly index or wheels"),
    Flag("--commits", "REPO", "the package's git repository, so that bisect can narrow the answer to a commit"),
    Flag("--base", "BUILD", "the wheel that supplies a Ray checkout's compiled code (default: the nearest)"),
    Flag("--profile", "FILE...", "an extra profile: a TOML file of facts about a package"),
    Flag("--wheels-only", "", "never build an sdist"),
    _OFFLINE,
]
_SANDBOX = Flag("--sandbox", "KIND", "bubblewrap, unshare, landlock or none (default: the best that works)")
_CACHE_DIR = Flag("--cache-dir", "DIR", "where environments and the results of runs are kept")
_CACHE_LIMIT = Flag("--cache-limit", "SIZE", "the most disk space that the cache may use (default: 20GB)")
_MACHINE = [
    Flag("--fresh", "", "run again, and ignore stored results"),
    Flag("--jobs", "N", "how many runs to make at once"),
    Flag("--cluster", "ADDRESS", "make the runs on this Ray cluster"),
    Flag("--network", "", "let the script, and the code that builds an sdist, reach the network"),
    Flag("--gpu", "", "give runs this machine's NVIDIA GPUs, and the packages that they need"),
    Flag("--full-install", "", "install every file at once, also large ones that few runs use, such as CUDA's"),
    _SANDBOX,
    Flag("--memory-limit", "SIZE", "the most memory for one run (default: three quarters of the machine's)"),
    Flag("--process-limit", "N", "the most processes for one run (default: 512)"),
    _CACHE_DIR,
    _CACHE_LIMIT,
]
_NOT_FOR_A_SERVER = ("--network", "--cluster")
_JSON = Flag("--json", "", "print only the finding, as JSON")
_OUTPUT = [
    _JSON,
    Flag("--results", "DIR", "save the finding there, as JSON and Markdown"),
    Flag("--markdown", "FILE", "write the report as Markdown"),
    Flag("--html", "FILE", "write the report as one HTML file"),
    Flag("--junit", "FILE", "write the report as JUnit XML"),
]
_USUAL_GROUPS = {
    "the repro": [_PACKAGE, *_SCRIPT],
    "sources": _SOURCES,
    "the machine": [Flag("--time-limit", "SECONDS", "stop after this long, and give the answer so far"), *_MACHINE],
    "output": _OUTPUT,
}

_REPRO = Flag("repro", "REPRO", "the script or notebook; for bisect, run, confirm and reduce, also a bug report")
_ON = Flag("--on", "BUILD", "the build, optionally followed by ,AXIS=VALUE", required=True)
_GOOD_OUTPUT = Flag("--good", "BUILD", "for a bug that raises nothing: a build whose output is right")
_WATCH = Flag("--watch", "NAME...", "compare this global variable of the script")
_TOLERANCE = [
    Flag("--rtol", "X", "relative tolerance (default: 1e-5 for floats, and 1e-3 in a hunt)"),
    Flag("--atol", "X", "absolute tolerance (default: 1e-8 for floats, and 1e-5 in a hunt)"),
]
_FLAKY = Flag("--flaky", "", "the bug shows only in some runs")
_CONFIDENCE = Flag("--confidence", "P", "how sure a statistical answer must be (default: 0.95)")
_AXIS = Flag("--axis", "NAME=V1,V2...", "a package, `python` or `env.VARIABLE`, and its values", dest="axes")
_SHARD = Flag("--shard", "I/N", "do part I of N; `firstbad report` merges the parts")
_FILED = Flag("--filed", "DATE", "the date on which the bug report was written (default: the issue tracker's)")
_READING = Flag("--reading", "N", "if the bug report can be turned into several scripts, use the Nth")
_SUPPLIED = Flag("--script", "FILE", "with a bug report: run this script, and judge it by what the report describes")
_REPOSITORY = Flag(
    "--repository", "REPO|none", "where to look up a patch's commit (default: from the package's metadata)"
)
_TESTS_FROM = Flag("--tests-from", "SOURCE", "take the tests from this release, git revision or sdist")
_RESOLVER = [
    Flag("--constraint", "REQUIREMENT...", "limit this package's version, if it gets installed"),
    Flag("--prefer", "NAME==VERSION...", "use this version wherever it resolves"),
    Flag("--only-binary", "NAME...", "never build this package's sdist"),
]
_TRACKER = [
    Flag("--event", "FILE", "the GitHub workflow's event: the file that GITHUB_EVENT_PATH names", required=True),
    Flag("--login", "NAME", "the account of GITHUB_TOKEN (default: github-actions[bot])"),
]


class Command(NamedTuple):
    summary: str
    flags: Sequence[Flag]
    shared_flags: Mapping[str, Sequence[Flag]] = _USUAL_GROUPS  # by their heading in --help
    function: str = ""  # the name of its module and function, where that differs from the command's
    has_finding: bool = True  # if not, its function is in cli/dispatch.py, and the Python API leaves it out
    has_nox_session: bool = True


COMMANDS = {
    "bisect": Command(
        "Find the first bad build, the first fixed one, and the cause.",
        [
            _REPRO,
            Flag("--range", "SPECIFIER", "the releases to search, such as '>=2.3,<2.10'"),
            Flag("--good", "BUILD", "a build that passes"),
            Flag("--bad", "BUILD", "a build that shows the bug"),
            Flag("--reported", "VERSION", "a version to try first"),
            _FILED,
            _READING,
            _SUPPLIED,
            Flag("--nightlies", "", "search nightlies too"),
            Flag("--patch", "FILE", "write the patch that takes the bug out of a bad release, for `patch -p1`"),
            _REPOSITORY,
            _TESTS_FROM,
            Flag("--metric", "time|memory|NAME", "find the build where this number changes"),
            _FLAKY,
            _CONFIDENCE,
            Flag("--budget", "N", "the most runs to spend on looking for the bug, or on a statistical search"),
            Flag("--no-hints", "", "always test the middle build, and do not guess where the change is"),
            _WATCH,
            *_TOLERANCE,
        ],
    ),
    "run": Command(
        "Run a repro on one build; exits 0, 1 or 125, as `git bisect run` expects.",
        [
            _REPRO,
            _ON,
            Flag("--bad", "BUILD", "count only the bug that this build shows"),
            _GOOD_OUTPUT,
            _WATCH,
            _FILED,
            _READING,
            _SUPPLIED,
            _TESTS_FROM,
            Flag("--repository", "REPO", "where to look for --tests-from (default: the current folder's repository)"),
            *_RESOLVER,
            Flag("--port-rounds", "N", "adapt the script to the build's API at most this many times (default: 8)"),
            Flag("--save-ported", "FILE", "write the script there, as it was adapted to the build's API"),
        ],
        has_nox_session=False,
    ),
    "shell": Command(
        "Open a shell in a build's environment.",
        [_REPRO, _ON, Flag("-c", "COMMAND", "run this shell command instead", dest="shell_command"), *_RESOLVER],
        {"the repro": [_PACKAGE, *_SCRIPT], "sources": _SOURCES, "the machine": _MACHINE},
        has_finding=False,
        has_nox_session=False,
    ),
    "matrix": Command(
        "Run a repro across packages, Pythons and variables, and name those that change the result.",
        [
            _REPRO,
            _AXIS,
            _SHARD,
            Flag("--cover", "full|pairwise", "run every combination, or only enough to cover each pair of values"),
            Flag("--dry-run", "", "only list the combinations and the downloads"),
            _WATCH,
        ],
    ),
    "diff": Command(
        "Compare outcome, output and watched values of two builds.",
        [
            _REPRO,
            Flag("left", "BUILD", "the baseline: a build, AXIS=VALUE, or both, with commas"),
            Flag("right", "BUILD", "what to compare it with, in the same form"),
            _WATCH,
            *_TOLERANCE,
        ],
    ),
    "confirm": Command(
        "Check that a bug which one build shows is gone in another.",
        [
            _REPRO,
            Flag("--bad", "BUILD", "a build that shows the bug"),
            Flag("--on", "BUILD", "the build said to fix it (default: nightly)"),
            _GOOD_OUTPUT,
            _FILED,
            _READING,
            _SUPPLIED,
            _FLAKY,
            _CONFIDENCE,
        ],
    ),
    "qualify": Command(
        "Run a suite on a baseline and a candidate, and list the regressions.",
        [
            Flag(
                "paths", "PATH...", "repros, pytest files, folders of them, or shipped:PATH for examples in the wheel"
            ),
            Flag("--baseline", "BUILD", "the last release"),
            Flag("--candidate", "BUILD", "the build to qualify"),
            _AXIS,
            _SHARD,
            Flag("--durations", "FINDING", "balance the shards by the times in this earlier finding"),
            _TESTS_FROM,
            _REPOSITORY,
            Flag("--cold", "", "import the package anew for each file"),
            Flag("--bisect", "", "find the first bad build of each regression"),
            Flag("--patches", "", "find the patch that takes each regression out of the candidate"),
            Flag("--since", "FINDING.json", "set apart what that earlier qualification already showed"),
            Flag("--pull-request", "", "compare the checkout in this folder with its last release, with --patches"),
            Flag(
                "--dependencies",
                "newest|pre|nightly|DATE",
                "keep one build, move its dependencies forward, and name the bound that mends each break",
            ),
        ],
    ),
    "drift": Command(
        "Find the upgrade that broke a script between two dates or saved environments.",
        [
            _REPRO,
            Flag("--good", "DATE|FILE", "a date on which it worked, or a saved environment", required=True),
            Flag("--bad", "DATE|FILE", "a date on which it fails, or a saved environment (default: today)"),
            _WATCH,
            *_TOLERANCE,
        ],
    ),
    "reduce": Command(
        "Shrink a repro to the lines that its bug needs.",
        [
            _REPRO,
            Flag("-o --output", "FILE", "write the reduced script there"),
            Flag("--bad", "BUILD", "a build that shows the bug (default: the reported or pinned one, else the newest)"),
            Flag("--good", "BUILD", "a build on which the script must still pass"),
            _FILED,
            _READING,
            _FLAKY,
            _WATCH,
            *_TOLERANCE,
        ],
    ),
    "hunt": Command(
        "Try generated programs on a baseline and a candidate, and list the regressions.",
        [
            Flag("--package", "NAME", "the package under test", required=True),
            Flag("--baseline", "BUILD", "the last release", required=True),
            Flag("--candidate", "BUILD", "the build to search for regressions", required=True),
            Flag("-o --output", "FOLDER", "write each regression there, with its report"),
            Flag("--space", "FILE", "a description of programs to generate, besides or instead of the built-in ones"),
            Flag("--budget", "N", "try at most this many programs"),
            _SHARD,
            *_TOLERANCE,
        ],
        _USUAL_GROUPS | {"the repro": _SCRIPT},
    ),
    "triage": Command(
        "Give each bug report a status: regression, still broken, fixed, set-up, or in need of a repro.",
        [
            Flag("sources", "SOURCE...", "bug reports, folders of them, or URLs of issues"),
            Flag("--event", "FILE", "also triage the issue of this GitHub workflow event; this requires a sandbox"),
            _SUPPLIED,
            _REPOSITORY,
            _FILED,
        ],
    ),
    "admit": Command(
        "Download the issues that a GitHub workflow's event asks firstbad to triage.",
        [
            Flag("-o --output", "FOLDER", "save the issues there", required=True),
            *_TRACKER,
            Flag("--every-issue", "", "take every new or edited issue, even if no maintainer asked"),
            _PACKAGE,
            _INDEX_URL,
        ],
        {"output": _OUTPUT},
        has_nox_session=False,
    ),
    "post": Command(
        "Post a finding to its GitHub issue, as one comment and one label that are kept up to date.",
        [Flag("finding", "FINDING.json", "a finding of triage, bisect or confirm"), *_TRACKER],
        {"output": _OUTPUT},
    ),
    "import": Command(
        "Turn a bug report into a repro with its settings filled in.",
        [
            Flag("source", "REPORT|URL|-", "a saved bug report, or a GitHub issue's URL"),
            Flag("-o --output", "REPRO", "where to write the script"),
            _FILED,
            _READING,
            Flag("--force", "", "overwrite the script"),
        ],
        function="import_report",
    ),
    "report": Command(
        "Show a saved finding in another format, or merge the findings of a --shard run.",
        [
            Flag("findings", "FINDING.json...", "a saved finding, or all the shards of one", required=True),
            Flag("--format", "", "(default: markdown)", choices=["markdown", "html", "junit", "json", "text"]),
            Flag("-o --output", "FILE", "write there instead of standard output"),
            Flag("--rebuild", "RUN", "print virtualenv and pip commands for a run, given its build or number"),
            Flag("--ported", "RUN", "print the script as it was adapted for a run, given its build or number"),
            Flag("--check", "", "exit with the finding's own status, and fail if a shard is missing"),
        ],
        {},
        has_finding=False,
        has_nox_session=False,
    ),
    "mcp": Command(
        "Serve a coding agent through the Model Context Protocol, on standard input and output.",
        [Flag("folders", "FOLDER...", "where its tools may read reports and checkouts (default: nowhere)")],
        {"sources": _SOURCES, "the machine": [each for each in _MACHINE if each.name not in _NOT_FOR_A_SERVER]},
        has_finding=False,
        has_nox_session=False,
    ),
    "cache": Command(
        "Show or prune what is kept on disk.",
        [
            Flag("action", "", "show the cache's size, or free space", choices=["info", "prune"]),
            _CACHE_DIR,
            _CACHE_LIMIT,
            _JSON,
        ],
        {},
        has_finding=False,
        has_nox_session=False,
    ),
    "doctor": Command(
        "Check the sandbox, indexes, interpreters and free disk, and say how to fix each problem.",
        [_INDEX_URL, _OFFLINE, _SANDBOX, _CACHE_DIR, Flag("--gpu", "", "fail unless runs can use a GPU")],
        {"output": _OUTPUT},
        has_nox_session=False,
    ),
}
