"""One row of a qualification on both builds: what changed between them, and in which release."""

from dataclasses import dataclass, replace
from typing import Literal

from packaging.version import Version

from firstbad.judging import bugs
from firstbad.judging.likeness import same_bug
from firstbad.model import tags
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.findings import Verdict
from firstbad.repro.loading import Repro
from firstbad.search import edges
from firstbad.workflows.axes import Grid
from firstbad.workflows.bisection.line import Line
from firstbad.workflows.lab import Trial
from firstbad.workflows.session import Session

Kind = Literal["regressions", "fixes", "still_failing", "untested", "flaky", "known", "passing"]

_BY_VERDICTS: dict[tuple[Verdict, Verdict], Kind] = {
    ("good", "good"): "passing",
    ("good", "bad"): "regressions",
    ("bad", "good"): "fixes",
    ("bad", "bad"): "still_failing",
}
# A test that fails half the time on both sides gets through three repeats once in 256 qualifications.
_REPEATS = {"regressions": 3, "fixes": 1}
_CHANGES_SHOWN = 3


@dataclass(frozen=True)
class Row:
    repro: Repro
    choice: dict[str, str]


@dataclass(frozen=True)
class Pair:
    kind: Kind
    row: Row
    old: Trial
    new: Trial
    reason: str = ""
    first_bad: str | None = None

    @property
    def changed(self) -> bool:
        before, after = self.old.outcome.signature, self.new.outcome.signature
        return bool(before and after and not same_bug(before, after))


class Sides:
    def __init__(self, session: Session, grid: Grid, baseline: Build, candidate: Build) -> None:
        self._session = session
        self._lab = session.lab
        self._grid = grid
        self._builds = baseline, candidate
        self._followed: dict[Trial, Verdict] = {}

    def rows_of(self, file: Row) -> list[Row]:
        """A row for each test of a pytest file; one for the file itself where neither side can list any."""
        if file.repro.test != "":
            return [file]
        names = dict.fromkeys(name for trial in self._run(file) for name in trial.outcome.tests)
        return [Row(replace(file.repro, test=name), file.choice) for name in names] or [file]

    def judge(self, row: Row) -> Pair:
        old, new = self._run(row)
        kind = _BY_VERDICTS.get((_verdict(old), _verdict(new)))
        if not kind:
            return Pair("untested", row, old, new, _why_untested(old, new))
        for _ in range(0 if row.repro.options.quick else _REPEATS.get(kind, 0)):
            for trial in (new, old):
                if _verdict(self._lab.again(trial)) != _verdict(trial):
                    return Pair("flaky", row, old, new, f"it both passes and fails on {trial.cell.builds[0]}")
        pair = Pair(kind, row, old, new)
        return replace(pair, reason=self._remarks(pair))

    def follow(self, pair: Pair) -> Pair:
        """To the first bad build between the two, in the candidate's environment."""
        between, cell, signature = self._between(pair), pair.new.cell, pair.new.outcome.signature
        cells = [replace(cell, builds=(each, *cell.builds[1:]), label=_relabel(cell, each)) for each in between]
        builds = [self._builds[0], *between, self._builds[1]]
        line = Line(self._session, pair.row.repro, "", builds, [pair.old.cell, *cells, cell])
        line.samples = {0: [pair.old], len(line) - 1: [pair.new]}
        line.bug = bugs.Failure(signature) if signature else bugs.stated(pair.row.repro.options.expect, False)
        edge = line.follow(lambda history, known: edges.nearest_edge(history, known, len(line) - 1, -1))
        self._followed |= {line[index]: verdict for index, verdict in line.verdicts().items()}
        gap = f"it may be bad from {line.label(edge.span()[0])}, which cannot be judged" if edge.span() else ""
        return replace(pair, first_bad=line.label(edge.bad), reason="; ".join(filter(None, [pair.reason, gap])))

    def verdict(self, trial: Trial) -> Verdict:
        return self._followed.get(trial) or _verdict(trial)

    def _run(self, row: Row) -> tuple[Trial, Trial]:
        drafts = [self._grid.draft(row.repro, row.choice, [build]) for build in self._builds]
        before, after = self._session.planner(row.repro).together(drafts)
        old = self._lab.test(row.repro, before, bugs.stated(row.repro.options.expect, False))
        # The candidate gets no repairs of its own: a dependency that it forgets is a regression.
        return old, self._lab.test(row.repro, _held_equal(old, after), repair=False)

    def _remarks(self, pair: Pair) -> str:
        if pair.kind == "still_failing":
            return f"on the baseline: {pair.old.outcome.signature}" if pair.changed else ""
        if pair.kind == "passing":
            return ""
        silent = pair.kind == "regressions" and not pair.new.outcome.signature
        matches = f"its output matches {pair.row.repro.options.expect!r}" if silent else ""
        return "; ".join(filter(None, [matches, self._other_changes(pair)]))

    def _other_changes(self, pair: Pair) -> str:
        """What could not be held equal, and so may be to blame instead."""
        assert pair.old.lock
        assert pair.new.lock
        changes = [
            f"{name} {before or 'absent'} -> {after or 'absent'}"
            for name, (before, after) in pair.old.lock.changes_to(pair.new.lock).items()
            if not self._is_ours(name)
        ]
        more = f" and {len(changes) - _CHANGES_SHOWN} more" if len(changes) > _CHANGES_SHOWN else ""
        return f"also changed: {', '.join(changes[:_CHANGES_SHOWN])}{more}" if changes else ""

    def _between(self, pair: Pair) -> list[Build]:
        """The releases on the way from the baseline to the candidate."""
        start, end = self._installed(pair.old), self._installed(pair.new)
        releases = self._session.finder(self._builds[0].package)
        found = releases.within(None, pair.row.repro.options.pre) if releases.has_releases else []
        inside = [each for each in found if each.number and min(start, end) < each.number < max(start, end)]
        return inside if start < end else inside[::-1]

    def _installed(self, trial: Trial) -> Version:
        """A wheel or a checkout has no number until it is locked."""
        assert trial.lock
        return next(_public(version) for name, version in trial.lock.versions.items() if self._is_ours(name))

    def _is_ours(self, distribution: str) -> bool:
        return self._session.machine.profiles.package_of(distribution) == self._builds[0].package


def _held_equal(old: Trial, cell: Cell) -> Cell:
    """The baseline's environment with the candidate in it. A pin gives way only where it does not resolve."""
    if not old.lock:
        return cell
    # Pins of wheels count too: a framework's CPU-only twin is one, and is chosen by its public version.
    pins = tuple(f"{name}=={_public(pin.version)}" for name, pin in old.lock.pins.items() if not pin.url)
    python = old.cell.python if tags.minor_of(old.cell.python) in cell.builds[0].pythons else cell.python
    as_of = max(old.cell.as_of, cell.as_of) if old.cell.as_of and cell.as_of else None
    return replace(old.cell, label=cell.label, builds=cell.builds, python=python, as_of=as_of, preferences=pins)


def _public(version: str) -> Version:
    return Version(Version(version).public)


def _relabel(cell: Cell, build: Build) -> str:
    return str(build) + cell.label.removeprefix(str(cell.builds[0]))


def _verdict(trial: Trial) -> Verdict:
    """In a suite every failure counts, and so does output that a repro expects of its bug."""
    expect = trial.repro.options.expect
    return (bugs.Expected(expect, or_any_failure=True) if expect else bugs.AnyFailure()).verdict(trial.outcome)


def _why_untested(old: Trial, new: Trial) -> str:
    reasons = {str(each.cell.builds[0]): each.outcome.reason for each in (old, new) if not each.outcome.ran}
    if len(reasons) == 2 and old.outcome.reason == new.outcome.reason:
        return old.outcome.reason
    return "; ".join(f"on {build}: {reason}" for build, reason in reasons.items())
