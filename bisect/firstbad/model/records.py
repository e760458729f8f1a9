"""The parts of a finding that several commands share. These models are the JSON format, schema 1."""

from typing import Literal

from pydantic import JsonValue

from firstbad.model.outcome import SetupFault, Signature, Status
from firstbad.model.record import Record

Verdict = Literal["good", "bad", "unknown"]
CauseKind = Literal["package", "dependency", "python", "interaction"]
Purpose = Literal["test", "repair", "repeat", "cross-check", "reduce", "measure", "control", "reading", "patch"]


class MissingName(Record):
    """A name that the script uses and a build lacks, and for which no replacement was found."""

    name: str
    kind: Literal["removed", "not-yet"]
    release: str | None = None  # the release that removed or added it; None if only the run's error shows it


class RunRecord(Record):
    build: str  # the build under test, as a user would type it
    repro: str = ""
    axes: dict[str, str] = {}
    purpose: Purpose = "test"
    versions: dict[str, str]  # every package of the lock; empty if none could be resolved
    wheels: dict[str, str] = {}  # name -> origin, for pins that do not come from the index
    python: str
    as_of: str | None = None  # dependencies are of the end of this UTC day
    env: dict[str, str] = {}
    lock: str | None = None
    installer: str = "uv"
    yanked: bool = False
    repairs: list[str] = []
    replaced_files: list[str] = []  # in the search for a patch: the first 40 files that were not as installed
    outcome: Status
    verdict: Verdict
    signature: Signature | None
    setup_fault: SetupFault | None = None
    absence: MissingName | None = None
    port: int | None = None  # index into the finding's ports, if the script was ported for this run
    reason: str = ""  # why it is unbuildable, was skipped or was stopped early
    seconds: float
    peak_memory: int = 0  # bytes
    cached: bool
    values: dict[str, JsonValue] = {}  # watched values, large ones summarised
    traceback: str = ""
    log: str = ""  # the end of the output
    repeat: str = ""  # a command that makes this one run again


class StageSeconds(Record):
    resolve: float = 0.0
    install: float = 0.0
    run: float = 0.0


class SuppliedScript(Record):
    """A script that was given with a bug report, and that was accepted."""

    source: str
    # "quoted" if it does what the report quotes; "related" if it only uses what the report names.
    match: Literal["quoted", "related"]

    def describe(self) -> str:
        how = (
            "It does what the report quotes."
            if self.match == "quoted"
            else "It uses what the report names, but does nothing that the report quotes: check that it is that bug."
        )
        return f"The script was supplied ({self.source}), and is not the report's own. {how}"


class Cost(Record):
    """What a command took."""

    seconds: float = 0.0
    downloaded_bytes: int = 0
    stages: StageSeconds = StageSeconds()

    def __add__(self, other: "Cost") -> "Cost":
        stages = {name: round(seconds + getattr(other.stages, name), 3) for name, seconds in self.stages}
        return Cost(
            seconds=round(self.seconds + other.seconds, 3),
            downloaded_bytes=self.downloaded_bytes + other.downloaded_bytes,
            stages=StageSeconds(**stages),
        )


class Rewrite(Record):
    """A change to the user's script. `old` is empty for an addition, and `new` for a cut."""

    old: str = ""
    new: str = ""
    builds: list[str] = []
    why: str


class Cause(Record):
    kind: CauseKind
    package: str | None
    version: str | None
    last_good: str | None = None  # the version of `package` on the other side of the edge
    changes: list[str] = []  # a smallest set of changes that flips the verdict, as "name old -> new"
    explanation: str = ""


class Suspect(Record):
    file: str
    function: str
    edge: Literal["break", "fix"] = "break"
    reason: str = ""
    diff: str = ""


class Commit(Record):
    sha: str
    subject: str
    date: str  # the author date, ISO 8601
    pull_request: int | None = None


class PatchCommit(Record):
    """A commit that made some of a patch's lines."""

    sha: str
    subject: str
    pull: int | None = None  # the number of its pull request
    url: str = ""  # of the pull request or else the commit, if the repository is on GitHub


class Patch(Record):
    """The smallest part of the change across an edge that runs show to make the difference."""

    edge: Literal["break", "fix"]
    applies_to: str  # the bad build at the edge
    taken_from: str = ""  # the good build at the edge
    diff: str  # unified, for `patch -p1` in site-packages; it takes the bug out of `applies_to`
    functions: list[str] = []  # each as "path/in/wheel.py:Qualified.name"
    commits: list[PatchCommit] = []  # the one that made most of the lines comes first
    is_smallest: bool = True  # False if the search reached its limit while parts were still left to try
    also_works_on: list[str] = []  # other bad builds that it was seen to take the bug out of
    does_not_work_on: list[str] = []  # it applies to these, but they do not become good
    does_not_apply_to: list[str] = []
    proof: int | None = None  # the index of the run in which `applies_to` is good with the patch
    runs: int = 0  # how many runs it took to find and prove


class MissingPatch(Record):
    """Says why an edge has no patch. Runs have proved the reasons "compiled" and "dependency"."""

    edge: Literal["break", "fix"]
    reason: Literal["compiled", "dependency", "not-found"]
    explanation: str


class Difference(Record):
    name: str  # "outcome", "signature", "output", "warnings", "background errors", or a watched value's path
    left: str
    right: str
    detail: str = ""  # one line, or a unified diff for output
    shape: list[int] | None = None
    dtype: str | None = None
    max_error: float | None = None


IssueStatus = Literal["regression", "still-broken", "fixed", "setup", "not-reproduced", "needs-repro", "inconclusive"]
