"""A command's answer and the runs behind it. These models are the JSON format, schema 1."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from firstbad.model.outcome import Status
from firstbad.model.record import Record
from firstbad.model.setup_faults import SetupFault
from firstbad.model.signature import Signature

SCHEMA = 1

Verdict = Literal["good", "bad", "unknown"]
Purpose = Literal["test", "repair", "repeat", "cross-check", "reduce", "measure", "control", "reading"]


class Absence(Record):
    """Something that the script uses, that a build lacks, and for which no port was found."""

    name: str
    kind: Literal["removed", "not-yet"]
    release: str | None = None  # in which it was removed or arrives; None where only the run's error tells of it


class Run(Record):
    build: str  # the build under test, as a user would spell it
    repro: str = ""
    axes: dict[str, str] = {}
    purpose: Purpose = "test"
    versions: dict[str, str]  # the whole lock; empty where none could be resolved
    wheels: dict[str, str] = {}  # name -> origin, for pins that do not come from the index
    python: str
    as_of: str | None = None  # dependencies are of the end of this UTC day
    env: dict[str, str] = {}
    lock: str | None = None
    installer: str = "uv"
    yanked: bool = False
    repairs: list[str] = []
    outcome: Status
    verdict: Verdict
    signature: Signature | None
    setup_fault: SetupFault | None = None
    absence: Absence | None = None
    port: int | None = None  # index into the finding's ports, if the script was ported for this run
    reason: str = ""  # why it is unbuildable, was skipped or was stopped early
    seconds: float
    peak_memory: int = 0  # bytes
    cached: bool
    values: dict[str, JsonValue] = {}  # watched values, large ones summarised
    traceback: str = ""
    log: str = ""  # the end of the output
    repeat: str = ""  # a command that makes this one run again


class Rewrite(Record):
    """A change to the user's script. `old` is empty for an addition, and `new` for a cut."""

    old: str = ""
    new: str = ""
    builds: list[str] = []
    why: str


class Finding(Record):
    schema_version: int = Field(default=SCHEMA, alias="schema")
    command: str
    summary: str = ""  # the answer, in one sentence
    exit_status: int = 0
    complete: bool = True  # False where --time-limit or an interrupt cut the work short
    repro: str = ""
    notes: list[str] = []  # assumptions, limits and remedies that the reader should know
    repairs: list[str] = []
    rewrites: list[Rewrite] = []
    ports: list[str] = []  # the text of each ported script that ran
    isolation: str = ""  # "bubblewrap", "unshare", "landlock" or "none"
    repeat: str = ""  # the command that gives this finding again
    created: str = ""
    firstbad: str = ""
    runs: list[Run] = []


class Cause(Record):
    kind: Literal["package", "dependency", "python", "interaction"]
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


class Step(Record):
    """One build of a bisection's range."""

    build: str
    date: str | None = None
    yanked: bool = False
    verdict: Verdict | None = None  # None where it was not run
    runs: list[int] = []  # indexes into the finding's runs


class Stage(Record):
    """One search over ordered builds: the releases, then the nightlies or commits within an edge."""

    title: str
    steps: list[Step]


class Stretch(Record):
    """Builds in a row that have the bug. Its edges mean what a bisection's do."""

    last_good: str | None = None
    first_bad: str | None = None
    last_bad: str | None = None
    first_fixed: str | None = None
    builds: int  # from the first bad one to the last
    run: int  # how many of those were run
    doubtful: list[str] = []  # the edge keys at which the port changes too, and no build ran both its forms


class OtherFailure(Record):
    signature: Signature
    builds: list[str]


class Difference(Record):
    name: str  # "outcome", "signature", "output", "warnings", "background errors", or a watched value's path
    left: str
    right: str
    detail: str = ""  # one line, or a unified diff for output
    shape: list[int] | None = None
    dtype: str | None = None
    max_error: float | None = None


class Change(Record):
    """A place in the range where a watched value, or the output that a report is about, changes."""

    before: str
    after: str
    differences: list[Difference]


class Effect(Record):
    """How much a metric moves across the edge."""

    metric: str
    unit: str = ""
    before: float
    after: float
    scale: Literal["ratio", "difference"]
    size: float
    low: float  # the 95% interval of `size`
    high: float
    p_value: float


class BisectFinding(Finding):
    command: Literal["bisect"] = "bisect"
    package: str
    signature: Signature | None = None
    bug: str = ""  # which rule chose the bug, in words
    last_good: str | None = None
    first_bad: str | None = None  # None also where the oldest build in range is bad already
    last_bad: str | None = None
    first_fixed: str | None = None
    merely_changed: bool = False  # an output changed at `first_fixed`, and nothing says that the new one is right
    script_text: str = ""  # the script that was made of a report
    script: str = ""  # any script that stands alone, with its settings block
    doubtful: list[str] = []  # the edge keys at which the port changes too, and no build ran both its forms
    removed_in: str | None = None  # the release after `last_bad` from which the script lacks what it uses
    arrives_in: str | None = None  # the release before which it does
    decided_by: Cause | None = None  # where the bug shows only with the reporter's versions: the one that it takes
    untested: list[str] = []
    stretches: list[Stretch] = []  # each that was found among the first stage's builds, oldest first
    backports: list[str] = []  # the first fixed release of each older line
    confidence: float | None = None
    failure_rate: float | None = None
    credible_span: list[str] = []  # for a flaky bug: the builds among which the first bad one lies
    cause: Cause | None = None  # of the break; of the fix where the range holds no break
    fix_cause: Cause | None = None
    suspects: list[Suspect] = []
    releases: dict[str, str | None] = {}  # the four edge keys among releases, once the search went finer
    commits: dict[str, Commit] = {}  # by edge key, such as "first_bad"
    other_failures: list[OtherFailure] = []
    changes: list[Change] = []
    effect: Effect | None = None
    stages: list[Stage] = []


class RunFinding(Finding):
    command: Literal["run"] = "run"
    package: str


class MatrixCell(Record):
    axes: dict[str, str]
    status: Status | Literal["impossible", "planned"]
    reason: str = ""
    run: int | None = None  # index into the finding's runs
    group: int | None = None  # index into the finding's groups


class MatrixFinding(Finding):
    command: Literal["matrix"] = "matrix"
    axes: dict[str, list[str]]
    cells: list[MatrixCell] = []  # those run, planned or impossible; a covering set leaves others out
    groups: list[Signature] = []  # the distinct failures, the bug first
    bug: str = ""  # "stated" where --expect or --any-failure says what the bug is
    factors: list[str] = []
    downloads: dict[str, int | None] = {}  # for a dry run: "name==version" -> bytes
    shard: str | None = None


class DiffFinding(Finding):
    command: Literal["diff"] = "diff"
    sides: list[str]  # the two builds; runs[0] and runs[1] are their runs
    same: bool | None = None  # None where a side could not be run, or nothing was left to compare
    differences: list[Difference] = []
    set_aside: list[str] = []  # what differed between two runs of the baseline
    lock_changes: dict[str, tuple[str | None, str | None]] = {}


class ConfirmFinding(Finding):
    command: Literal["confirm"] = "confirm"
    package: str
    status: Literal["fixed", "not-fixed", "not-reproduced", "inconclusive"]
    bad: str
    on: str
    signature: Signature | None = None
    decided_by: Cause | None = None  # as for a bisection
    doubtful: bool = False  # the two builds ran different ports, and neither ran both
    cause: Cause | None = None  # of the bug being gone, where the two environments differ in more than the package
    script: str = ""  # as for a bisection


class Entry(Record):
    """One repro, or one pytest test, in one cell of a qualification."""

    repro: str
    axes: dict[str, str] = {}
    baseline: int | None = None  # index into the finding's runs
    candidate: int | None = None
    signature: Signature | None = None  # the candidate's failure; the baseline's for a fix
    changed: bool = False  # both sides fail, in different ways
    uncollected: bool = False  # its file of tests was stopped before any of them was called
    reason: str = ""
    group: int | None = None  # regressions with one signature share a number
    first_bad: str | None = None


class QualifyFinding(Finding):
    command: Literal["qualify"] = "qualify"
    package: str
    baseline: str
    candidate: str
    axes: dict[str, list[str]] = {}
    regressions: list[Entry] = []
    fixes: list[Entry] = []
    still_failing: list[Entry] = []
    untested: list[Entry] = []
    flaky: list[Entry] = []
    known: list[Entry] = []  # failures that the project lists, with its reason
    passing: list[Entry] = []
    shard: str | None = None


class DriftFinding(Finding):
    command: Literal["drift"] = "drift"
    good: str
    bad: str
    signature: Signature | None = None
    cause: Cause | None = None
    constraints: list[str] = []  # what restores the script, verified by a run
    lock_changes: dict[str, tuple[str | None, str | None]] = {}


class ImportFinding(Finding):
    command: Literal["import"] = "import"
    package: str | None = None
    versions: dict[str, str] = {}
    python: str | None = None
    filed: str | None = None
    signature: Signature | None = None
    script: str | None = None
    missing: list[str] = []  # why there is no runnable script


class ScriptSize(Record):
    """Of its code: comments, blank lines and the settings block do not count."""

    lines: int
    tokens: int


class Need(Record):
    """A setting without which the reduced script does not show the bug."""

    setting: str  # as it is written
    run: int  # without it: an index into the finding's runs


class ReduceFinding(Finding):
    command: Literal["reduce"] = "reduce"
    package: str
    bad: str = ""
    good: str | None = None
    signature: Signature | None = None
    script: str = ""  # the text, with its settings block; empty where the bug does not show
    output: str | None = None  # the file that it was written to
    requirements: list[str] = []
    before: ScriptSize | None = None
    after: ScriptSize | None = None
    needs: list[Need] = []
    idle_settings: int = 0  # how many of the first script's the bug shows without
    tried: int = 0  # all runs, with those that only guided the search and are not listed
    warm: int = 0  # of those


class Discovery(Record):
    """A difference between two builds that a hunt found, and that cold runs bore out."""

    signature: Signature | None = None  # the candidate's failure; the baseline's for a fix
    script: str  # the text, with its settings block
    factors: list[str] = []  # each as "name=value"
    first_bad: str | None = None
    first_fixed: str | None = None
    reason: str = ""
    programs: int = 1  # that showed it
    is_reduced: bool = False
    files: list[str] = []  # that the baseline made, and the script needs beside it
    output: str | None = None  # the file that it was written to
    baseline: int | None = None  # index into the finding's runs
    candidate: int | None = None


class Pairs(Record):
    """Of the pairs of values that a space allows."""

    total: int = 0
    covered: int = 0  # by a program that passed on both builds
    ruled_out: int = 0  # no program that has one did


class Tally(Record):
    """The programs that had one value of a space's first factor, and one of another."""

    column: str
    row: str
    passed: int = 0  # on both builds
    invalid: int = 0  # failed on the baseline
    regressed: int = 0


class HuntFinding(Finding):
    command: Literal["hunt"] = "hunt"
    package: str
    baseline: str
    candidate: str
    seed: int = 0
    tried: int = 0  # programs
    valid: int = 0  # those that pass on the baseline
    examples: int = 0  # of those tried, the ones from docstrings
    pairs: Pairs = Pairs()
    regressions: list[Discovery] = []
    announced: list[Discovery] = []
    fixes: list[Discovery] = []
    unconfirmed: int = 0  # differences that did not come again, or that there was no time for
    ruled_out: list[str] = []
    tallies: list[Tally] = []
    shard: str | None = None


IssueStatus = Literal["regression", "still-broken", "fixed", "setup", "not-reproduced", "needs-repro", "inconclusive"]


class Triaged(Record):
    """One report of a triage."""

    source: str
    status: IssueStatus = "inconclusive"
    summary: str = ""
    title: str = ""
    number: int | None = None  # in its tracker
    package: str | None = None
    newest: str | None = None  # the package's release
    last_good: str | None = None
    first_bad: str | None = None
    last_bad: str | None = None
    first_fixed: str | None = None
    passes_on: str | None = None  # of those seen to pass: the oldest after a fixed bug, or the newest for a regression
    was_announced: bool = False  # of a regression: `passes_on` warns that what now fails is deprecated
    signature: Signature | None = None
    cause: Cause | None = None
    fix_cause: Cause | None = None
    suspects: list[Suspect] = []
    setup_fault: SetupFault | None = None
    missing: list[str] = []  # what the report lacks
    is_bug_report: bool = False  # it has code or a traceback
    trouble: str | None = None  # the trouble with the machine or the index that kept the report from being answered
    script: str = ""  # the text, with its settings block
    rewrites: list[Rewrite] = []  # by which that was made of the report's code
    reduced: str = ""  # a smaller script that shows the same
    group: int | None = None  # likely duplicates share a number
    runs: list[int] = []  # indexes into the finding's runs


class TriageFinding(Finding):
    command: Literal["triage"] = "triage"
    issues: list[Triaged] = []


class Handled(Record):
    """What became of one issue of a tracker."""

    number: int
    action: Literal["admitted", "created", "updated", "unchanged", "silent", "refused"]
    reason: str = ""
    label: str | None = None


class TrackerFinding(Finding):
    command: Literal["admit", "post"]
    issues: list[Handled] = []


class Check(Record):
    subject: str
    status: Literal["ok", "limited", "broken"]
    detail: str
    remedy: str = ""


class DoctorFinding(Finding):
    command: Literal["doctor"] = "doctor"
    checks: list[Check] = []


AnyFinding = Annotated[
    BisectFinding
    | RunFinding
    | MatrixFinding
    | DiffFinding
    | ConfirmFinding
    | QualifyFinding
    | DriftFinding
    | ImportFinding
    | ReduceFinding
    | HuntFinding
    | TriageFinding
    | TrackerFinding
    | DoctorFinding,
    Field(discriminator="command"),
]
