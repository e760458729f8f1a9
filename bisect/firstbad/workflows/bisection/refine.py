"""Carries an edge between two releases down to nightlies or commits."""

from firstbad.events import Event
from firstbad.search import edges
from firstbad.sources.builds import Build
from firstbad.sources.finder import Finder
from firstbad.workflows.bisection import flaky
from firstbad.workflows.bisection.bounds import Bound
from firstbad.workflows.bisection.line import Line


def to_nightlies(bound: Bound, finder: Finder, noisy: bool) -> Bound | None:
    old, new = bound.builds
    between = [
        each
        for each in finder.nightlies
        if each.number and old.number and new.number and old.number < each.number < new.number
    ]
    if not between:
        if not (old.number and old.number.is_devrelease):
            bound.line.session.note(f"No nightly between {old.label} and {new.label} is to be had.")
        return None
    line = _line(bound, f"Nightlies between {old.label} and {new.label}", [old, *between, new])
    line.cells = [bound.trials[0].cell, *line.cells[1:-1], bound.trials[1].cell]
    return _search(bound, line, noisy)


def to_commits(bound: Bound, finder: Finder, noisy: bool) -> Bound | None:
    session, repository = bound.line.session, finder.repository
    old, new = bound.builds
    if old.commit and new.commit:
        return None
    tags = repository.tags(finder.package, session.machine.profiles.of(finder.package).source.tags)
    names = [_revision(build, tags.get(build.number) if build.number else None) for build in (old, new)]
    if not names[0] or not names[1]:
        missing = new.label if names[0] else old.label
        session.note(f"The repository has no tag for {missing}, so commits were not searched. Try `git fetch --tags`.")
        return None
    commits = repository.between(names[0], names[1])
    if len(commits) < 2:
        session.note(f"The repository has no commits between {old.label} and {new.label}. Is it a shallow clone?")
        return None
    pythons = old.pythons & new.pythons or None
    builds = [finder.checkouts.of_commit(repository, commit, pythons) for commit in commits]
    line = _line(bound, f"Commits between {old.label} and {new.label}", builds)
    return _search(bound, line, noisy)


def _revision(build: Build, tag: str | None) -> str | None:
    if build.commit:
        return build.commit.sha
    is_tip = not build.number or build.number.is_devrelease
    return tag or ("HEAD" if is_tip else None)


def _line(bound: Bound, title: str, builds: list[Build]) -> Line:
    coarse = bound.line
    coarse.session.machine.listener(Event("news", f"{title}: {len(builds)}."))
    cells = coarse.session.planner(coarse.repro).cells(builds, prefer=bound.trials[1].cell.python)
    line = Line(coarse.session, coarse.repro, title, builds, cells)
    line.bug = coarse.bug
    coarse.finer.append(line)
    return line


def _search(bound: Bound, line: Line, noisy: bool) -> Bound | None:
    """Both ends are run again: a release is not its tag, and its branch may hold cherry-picks."""
    good_end, bad_end = (0, len(line) - 1) if bound.is_break else (len(line) - 1, 0)
    step = -1 if bound.is_break else 1
    if noisy:
        edge = flaky.one_edge(line, bad_end, step, line.repro.options.confidence).edge
        return Bound(line, edge) if edge.good is not None else None
    if line.verdict(line[good_end]) != "bad" and line.verdict(line[bad_end]) != "good":
        line.follow(
            lambda history, known: None if "bad" in known.values() or len(known) > 8 else edges.explore(history, known)
        )
        bad = [index for index, verdict in line.verdicts().items() if verdict == "bad"]
        if bad:
            anchor = min(bad, key=lambda index: abs(index - bad_end))
            edge = line.follow(lambda history, known: edges.nearest_edge(history, known, anchor, step))
            if edge.good is not None:
                return Bound(line, edge)
    ends = " and ".join(f"{line.builds[end]} is {line.verdict(line[end])}" for end in (0, len(line) - 1))
    line.session.note(
        f"{line.title} do not show the edge: {ends}. "
        "The change may be on a release branch, in packaging or in a dependency."
    )
    return None
