"""The keys of a qualification's finding, and the rules for whether it can pass."""

from collections.abc import Iterator
from typing import Literal

from firstbad.model.build import MISFIT_REASON
from firstbad.model.outcome import Signature
from firstbad.model.record import Record
from firstbad.model.records import Cause, Patch
from firstbad.output.finding import Finding
from firstbad.output.parts import run_at

PASSES = ("fixes", "new_tests", "passing")  # the lists whose entries pass on the candidate
_LISTS = ("regressions", "fixes", "new_tests", "still_failing", "flaky", "known", "untested", "not_reached", "passing")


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
    # Its time on the candidate. The tests of a large file that pass or are skipped alike share one run on each build.
    seconds: float | None = None
    cause: int | None = None  # for a regression: an index into the finding's causes
    # With --since: a regression that the earlier finding lacks, one that it has too, or one of its own that now passes.
    since: Literal["new", "seen", "mended"] | None = None


class RegressionCause(Record):
    """What the search for the cause of some regressions found."""

    patch: Patch | None = None  # it takes those regressions out of the candidate
    dependencies: list[Cause] = []  # each with its first bad version
    bounds: list[str] = []  # the requirements that keep out those versions, such as "click<8.3.0"
    proof: int | None = None  # the index of a run that passes with the patch or the bounds; None if nothing is proved
    explanation: str = ""  # why nothing is proved


class Upgrade(Record):
    """What --dependencies did with one dependency. A version is None where the package was not installed."""

    package: str
    old: str | None
    new: str | None
    held_back_from: str | None = None  # a still newer version, which the requirements or the Python rule out


class FlakyTest(Record):
    repro: str
    candidates: list[str]  # those in whose qualifications it both passed and failed, oldest first


class Since(Record):
    """The earlier qualification that --since names."""

    finding: str  # its path
    baseline: str
    candidate: str
    unsettled: list[Entry] = []  # its regressions that are now neither regressions nor passes, each with the reason


class Qualification(Finding):
    package: str
    baseline: str
    candidate: str
    paths: list[str] = []
    axes: dict[str, list[str]] = {}
    regressions: list[Entry] = []
    fixes: list[Entry] = []
    still_failing: list[Entry] = []
    untested: list[Entry] = []
    flaky: list[Entry] = []
    known: list[Entry] = []  # failures that the project lists, with its reason
    new_tests: list[Entry] = []  # they pass on the candidate, and the baseline lacks them or a name that they need
    not_reached: list[Entry] = []  # the files that were not finished when the time ran out; they have no runs
    passing: list[Entry] = []
    shard: str | None = None
    shard_plan: str | None = None  # a hash of how the files were divided, on which all shards must agree
    causes: list[RegressionCause] = []
    since: Since | None = None
    flaky_history: list[FlakyTest] = []  # from this qualification, and from all that led to it through --since
    dependencies: str | None = None  # the value of --dependencies
    upgrades: list[Upgrade] = []

    def entries(self) -> Iterator[tuple[str, Entry]]:
        """Yield every entry, with the key of the list that holds it."""
        return ((kind, entry) for kind in _LISTS for entry in getattr(self, kind))

    def mended(self) -> list[Entry]:
        """Return the entries that were regressions in the earlier qualification, and now pass."""
        return [entry for kind in PASSES for entry in getattr(self, kind) if entry.since == "mended"]

    def describe_dependencies(self) -> str:
        """Say where --dependencies moved the dependencies to."""
        targets = {
            "newest": "the newest dependencies",
            "pre": "pre-releases of its dependencies",
            "nightly": "nightlies of its dependencies",
        }
        return targets.get(self.dependencies or "", f"the dependencies of {self.dependencies}")

    def cause_of(self, entry: Entry) -> RegressionCause | None:
        return self.causes[entry.cause] if entry.cause is not None and 0 <= entry.cause < len(self.causes) else None


def unchecked_entries(finding: Qualification) -> list[Entry]:
    """Return the entries that keep a qualification from passing because their tests never ran.

    A matrix may have cells that cannot be installed, so those count only if the file was checked in no other cell.
    """
    compared = [*finding.regressions, *finding.fixes, *finding.new_tests, *finding.passing, *finding.flaky]
    compared += [entry for entry in (*finding.still_failing, *finding.known) if not entry.uncollected]
    checked_files = set(map(file_name, compared))
    return [
        entry
        for entry in (*finding.still_failing, *finding.untested)
        if entry.uncollected and not (file_name(entry) in checked_files and _could_not_be_installed(entry, finding))
    ]


def misfit_entries(finding: Qualification) -> list[Entry]:
    """Return the entries that were skipped because one side is a checkout that may not fit its base wheel.

    Each could hide a regression. Those that fail on the baseline or pass on the candidate could not, and are left out.
    """
    found = []
    for entry in finding.untested:
        old, new = run_at(finding, entry.baseline), run_at(finding, entry.candidate)
        if not old or not new or old.verdict == "bad" or new.verdict == "good":
            continue
        if old.reason.startswith(MISFIT_REASON) or new.reason.startswith(MISFIT_REASON):
            found.append(entry)
    return found


def can_pass(finding: Qualification) -> bool:
    """Whether something was checked, and nothing that could hide a regression was left unchecked."""
    failures = (*finding.still_failing, *finding.known)
    has_checked = (
        finding.passing or finding.fixes or finding.new_tests or any(not entry.uncollected for entry in failures)
    )
    return bool(has_checked) and not unchecked_entries(finding) and not misfit_entries(finding)


def file_name(entry: Entry) -> str:
    return entry.repro.partition("::")[0]


def _could_not_be_installed(entry: Entry, finding: Qualification) -> bool:
    runs = (run_at(finding, entry.baseline), run_at(finding, entry.candidate))
    return any(run and run.outcome == "unbuildable" for run in runs)
