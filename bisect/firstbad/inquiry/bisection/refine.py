"""Carries an edge between two releases down to nightlies or commits."""

from datetime import timedelta

from firstbad.inquiry.bisection.bounds import Bound
from firstbad.inquiry.bisection.flaky import FlakySearch
from firstbad.inquiry.line import Line, Lines
from firstbad.inquiry.remarks import (
    CompiledCodeTurnsToo,
    EdgeNotShown,
    NoCommitsBetween,
    NoNightlyBetween,
    NoTag,
    Remarks,
)
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.events import Event, Listener
from firstbad.model.experiment import Trial
from firstbad.model.options import Settings
from firstbad.search import edges
from firstbad.search.edges import NEWER, OLDER, Edge, History, Verdicts
from firstbad.sources.finder import Finder
from firstbad.sources.nightlies import day_of

_LOOKS = 9  # builds that are run in search of the bug, where neither end shows it
_NIGHTLY_SLACK = timedelta(days=2)


class Refiner:
    def __init__(
        self,
        settings: Settings,
        is_flaky: bool,
        finder: Finder,
        lines: Lines,
        tell: Listener,
        remark: Remarks,
    ) -> None:
        self._settings = settings
        self._is_flaky = is_flaky
        self._finder = finder
        self._lines = lines
        self._tell = tell
        self._remark = remark

    def refine(self, bound: Bound) -> Bound:
        """The finest form of the edge that was asked for and can be had."""
        if not bound.is_closed:
            return bound
        if self._finder.has_repository and (among_commits := self._to_commits(bound)):
            return among_commits
        if self._settings.nightlies and (among_nightlies := self._to_nightlies(bound)):
            return among_nightlies
        return bound

    def _to_nightlies(self, bound: Bound) -> Bound | None:
        old, new = bound.builds
        first, last = bound.ends
        known = {each.build: each.experiment.cell for each in bound.line.specimens[first : last + 1]}
        between = [each for each in self._finder.nightlies.builds if each not in known and _is_between(each, old, new)]
        if not between:
            if not old.is_nightly and not new.is_nightly:
                self._remark(NoNightlyBetween(old, new))
            return None
        # Releases that could not be judged stay in the line, so that a span still names them.
        by_number = {each.number: each for each in (*known, *between) if each.number}
        builds = [by_number[number] for number in sorted(by_number)]
        return self._search(bound, f"Nightlies between {old.label} and {new.label}", builds, known)

    def _to_commits(self, bound: Bound) -> Bound | None:
        checkouts = self._finder.checkouts
        is_among_commits = all(build.commit for build in bound.builds)
        found = bound if is_among_commits else self._among_commits(bound, exact=False)
        if found and not checkouts.are_comparable(*found.builds):
            self._remark(CompiledCodeTurnsToo(found.newer.build))
            found = self._among_commits(_whole(bound) if is_among_commits else bound, exact=True)
        if found:
            for build in found.builds:
                checkouts.note_overlay(build)
        return found

    def _among_commits(self, bound: Bound, exact: bool) -> Bound | None:
        """With `exact`, a commit that would borrow other compiled code than its own is a gap."""
        repository, (old, new) = self._finder.repository, bound.builds
        older, newer = bound.trials()
        start, end = self._revision(older, is_newer=False), self._revision(newer, is_newer=True)
        if not start or not end:
            self._remark(NoTag(new if start else old))
            return None
        commits = repository.between(start, end)
        if len(commits) < 2:
            self._remark(NoCommitsBetween(old, new))
            return None
        builds = self._finder.checkouts.of_commits(repository, commits, bound.builds, exact)
        kind = "Commits with their own compiled code" if exact else "Commits"
        return self._search(bound, f"{kind} between {old.short_label} and {new.short_label}", builds, {})

    def _revision(self, trial: Trial, is_newer: bool) -> str | None:
        """Where one side of an edge is in the repository."""
        build, repository, checkouts = trial.build, self._finder.repository, self._finder.checkouts
        if build.commit:
            return build.commit.sha
        if tag := checkouts.tag_of(build, repository):
            return tag
        if build.is_nightly and (day := day_of(build)):
            # The hour at which a nightly was cut is not known, so each side reaches outwards.
            commit = repository.last_of(day if is_newer else day - _NIGHTLY_SLACK)
            return commit.sha if commit else None
        pin = trial.lock.pins.get(build.distribution) if trial.lock else None
        inside = checkouts.commit_in(pin.wheel) if pin and pin.wheel else None
        if inside and repository.commit(inside):
            return inside
        return "HEAD" if is_newer and not build.number else None

    def _search(self, bound: Bound, title: str, builds: list[Build], known: dict[Build, Cell]) -> Bound | None:
        """Both ends are run again: a release is not its tag, and its branch may hold cherry-picks."""
        self._tell(Event("news", f"{title}: {len(builds)}."))
        _, newer = bound.trials()
        planned = self._lines.specimens(builds, prefer_python=newer.cell.python)
        specimens = [self._lines.specimen(known[each.build]) if each.build in known else each for each in planned]
        line = self._lines.make(title, specimens, bound.line.question)
        bad_end, step = (line.newest, OLDER) if bound.is_break else (0, NEWER)
        edge: Edge | None
        if self._is_flaky:
            edge = FlakySearch(line, self._settings).one_edge(bad_end, step, self._settings.confidence).edge
        else:
            edge = _steady_edge(line, bad_end, step)
        if edge and edge.good is not None:
            return Bound(line, edge)
        ends = [line.test(0), line.test(line.newest)]
        self._remark(EdgeNotShown(title, [(each.build, line.question.verdict(each), each.outcome) for each in ends]))
        return None


def _is_between(build: Build, old: Build, new: Build) -> bool:
    return bool(build.number and old.number and new.number and old.number < build.number < new.number)


def _whole(bound: Bound) -> Bound:
    """The two ends of a line of commits."""
    last = bound.line.newest
    return Bound(bound.line, Edge(bad=last, good=0) if bound.is_break else Edge(bad=0, good=last))


def _steady_edge(line: Line, bad_end: int, step: int) -> Edge | None:
    good_end = line.newest - bad_end
    if line.question.verdict(line.test(good_end)) == "bad":
        return None
    # The newer end is the release's own tag. The older is only its branch point, which may lack a cherry-picked bug.
    if line.question.verdict(line.test(bad_end)) == "good" and bad_end == line.newest:
        return None
    line.follow(_look_for_the_bug)
    if not (bad := line.having("bad")):
        return None
    return line.edge_from(min(bad, key=lambda index: abs(index - bad_end)), step)


def _look_for_the_bug(history: History, known: Verdicts) -> int | None:
    return None if "bad" in known.values() or len(known) >= _LOOKS else edges.explore(history, known)
