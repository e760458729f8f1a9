"""Narrows an edge between two releases down to nightlies or commits."""

from datetime import timedelta

from firstbad import activity
from firstbad.analysis.stage import Stage, Stages
from firstbad.builds.nightlies import nightly_day
from firstbad.commands.bisect.edges import StageEdge
from firstbad.commands.bisect.flaky import FlakySearch
from firstbad.engine.request import Request
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.events import Event
from firstbad.model.options import Settings
from firstbad.model.run import Run
from firstbad.search import edges
from firstbad.search.edges import NEWER, OLDER, Edge, History, Verdicts

_MOST_TRIES = 9  # builds that are run in search of the bug, where neither end shows it
_NIGHTLY_SLACK = timedelta(days=2)


class Refiner:
    def __init__(self, request: Request, settings: Settings, stages: Stages, package: str, is_flaky: bool) -> None:
        self._settings = settings
        self._stages = stages
        self._is_flaky = is_flaky
        self._finder = request.finder(package)
        self._note = request.note

    def refine(self, stage_edge: StageEdge) -> StageEdge:
        """Narrow an edge to commits or else to nightlies, if those were asked for and show it.

        Else return it as it is.
        """
        if not stage_edge.is_closed:
            return stage_edge
        if self._finder.has_repository and (among_commits := self._to_commits(stage_edge)):
            return among_commits
        if self._settings.nightlies and (among_nightlies := self._to_nightlies(stage_edge)):
            return among_nightlies
        return stage_edge

    def _to_nightlies(self, stage_edge: StageEdge) -> StageEdge | None:
        """Search the nightlies between the two builds of an edge. Return None if they do not show it."""
        old, new = stage_edge.builds
        first, last = stage_edge.ends
        known = {each.build: each.spec.cell for each in stage_edge.stage.by_build[first : last + 1]}
        between = [each for each in self._finder.nightlies.builds if each not in known and _is_between(each, old, new)]
        if not between:
            if not old.is_nightly and not new.is_nightly:
                self._note(f"No nightly between {old.label} and {new.label} is available.")
            return None
        # Releases that could not be judged stay in the list, so that the answer still names them.
        by_number = {each.parsed_version: each for each in (*known, *between) if each.parsed_version}
        builds = [by_number[number] for number in sorted(by_number)]
        return self._search(stage_edge, f"Nightlies between {old.label} and {new.label}", builds, known)

    def _to_commits(self, stage_edge: StageEdge) -> StageEdge | None:
        """Search the commits between an edge's builds, and again if borrowed compiled code may explain the result."""
        checkouts = self._finder.checkouts
        is_among_commits = all(build.commit for build in stage_edge.builds)
        found = stage_edge if is_among_commits else self._among_commits(stage_edge, exact=False)
        if found and not checkouts.are_comparable(*found.builds):
            self._note(
                f"The result changes at {found.newer.build}, but the base wheel that supplies its compiled code "
                "changes there too. So the commits were searched again, leaving out those with no wheel of their own "
                "compiled code."
            )
            found = self._among_commits(_across_stage(stage_edge) if is_among_commits else stage_edge, exact=True)
        if found:
            for build in found.builds:
                checkouts.note_overlay(build)
        return found

    def _among_commits(self, stage_edge: StageEdge, exact: bool) -> StageEdge | None:
        """Search the commits between the two builds of an edge. Return None, with a note, if that is not possible.

        With `exact`, a commit is skipped unless some wheel has exactly its compiled code.
        """
        repository, (old, new) = self._finder.repository, stage_edge.builds
        older, newer = stage_edge.runs()
        start, end = self._revision(older, is_newer=False), self._revision(newer, is_newer=True)
        if not start or not end:
            label = (new if start else old).label
            self._note(f"The repository has no tag for {label}, so commits were not searched. Try `git fetch --tags`.")
            return None
        commits = repository.between(start, end)
        if len(commits) < 2:
            self._note(f"The repository has no commits between {old} and {new}. Is it shallow, or out of date?")
            return None
        builds = self._finder.checkouts.builds_for_commits(repository, commits, stage_edge.builds, exact)
        kind = "Commits with their own compiled code" if exact else "Commits"
        return self._search(stage_edge, f"{kind} between {old.short_label} and {new.short_label}", builds, {})

    def _revision(self, run: Run, is_newer: bool) -> str | None:
        """Return the git revision that a run's build was made from, or None if it cannot be found."""
        build, repository, checkouts = run.build, self._finder.repository, self._finder.checkouts
        if build.commit:
            return build.commit.sha
        if tag := checkouts.release_tag(build, repository):
            return tag
        if build.is_nightly and (day := nightly_day(build)):
            # The hour at which a nightly was cut is not known, so widen the range on each side.
            commit = repository.last_commit_by(day if is_newer else day - _NIGHTLY_SLACK)
            return commit.sha if commit else None
        pin = run.lock.pins.get(build.distribution) if run.lock else None
        inside = checkouts.commit_in(pin.wheel) if pin and pin.wheel else None
        if inside and repository.commit(inside):
            return inside
        return "HEAD" if is_newer and not build.parsed_version else None

    def _search(
        self, stage_edge: StageEdge, title: str, builds: list[Build], known: dict[Build, Cell]
    ) -> StageEdge | None:
        """Look for the same edge among `builds`. Return None, with a note, if they do not show it.

        Both ends are run again, since a release may differ from its tag, and its branch may have cherry-picks.
        """
        activity.report_progress(Event("news", f"{title}: {len(builds)}."))
        _, newer = stage_edge.runs()
        planned = self._stages.plan(builds, prefer_python=newer.cell.python)
        by_build = [self._stages.for_cell(known[each.build]) if each.build in known else each for each in planned]
        stage = self._stages.make(title, by_build, stage_edge.stage.criterion)
        bad_end, step = (stage.newest, OLDER) if stage_edge.is_break else (0, NEWER)
        edge: Edge | None
        if self._is_flaky:
            edge = FlakySearch(stage, self._settings).one_edge(bad_end, step, self._settings.confidence).edge
        else:
            edge = _steady_edge(stage, bad_end, step)
        if edge and edge.good is not None:
            return StageEdge(stage, edge)
        ends = " and ".join(_describe_end(stage, index) for index in (0, stage.newest))
        self._note(
            f"{title} do not show the edge: {ends}. "
            "The change may be on a release branch, in compiled code, in packaging or in a dependency."
        )
        return None


def _describe_end(stage: Stage, index: int) -> str:
    run = stage.run(index)
    if (verdict := stage.criterion.verdict(run)) == "unknown":
        return f"{run.build} cannot be judged ({str(run.outcome)[:200]})"
    return f"{run.build} is {verdict}"


def _is_between(build: Build, old: Build, new: Build) -> bool:
    return bool(
        build.parsed_version
        and old.parsed_version
        and new.parsed_version
        and old.parsed_version < build.parsed_version < new.parsed_version
    )


def _across_stage(stage_edge: StageEdge) -> StageEdge:
    """Return an edge that reaches from the first build of this edge's stage to the last."""
    last = stage_edge.stage.newest
    return StageEdge(stage_edge.stage, Edge(bad=last, good=0) if stage_edge.is_break else Edge(bad=0, good=last))


def _steady_edge(stage: Stage, bad_end: int, step: int) -> Edge | None:
    """Find the edge of a bug that is not flaky, given which end should be bad. None if the builds do not show it."""
    good_end = stage.newest - bad_end
    if stage.criterion.verdict(stage.run(good_end)) == "bad":
        return None
    # The newer end is the release's own tag. The older is only its branch point, which may lack a cherry-picked bug.
    if stage.criterion.verdict(stage.run(bad_end)) == "good" and bad_end == stage.newest:
        return None
    stage.run_search(_look_for_the_bug)
    if not (bad := stage.indexes_with("bad")):
        return None
    return stage.edge_from(min(bad, key=lambda index: abs(index - bad_end)), step)


def _look_for_the_bug(history: History, known: Verdicts) -> int | None:
    """Return the next build to test, or None once one is bad or enough were tried."""
    return None if "bad" in known.values() or len(known) >= _MOST_TRIES else edges.explore(history, known)
