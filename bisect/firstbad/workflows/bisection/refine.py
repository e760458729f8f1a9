"""Carries an edge between two releases down to nightlies or commits."""

from datetime import timedelta

from firstbad.host.wheels import commit_in
from firstbad.model.build import Build
from firstbad.model.events import Event
from firstbad.search import edges
from firstbad.search.edges import Edge, History, Verdicts
from firstbad.sources import nightlies
from firstbad.sources.finder import Finder
from firstbad.workflows.bisection import flaky
from firstbad.workflows.bisection.bounds import Bound
from firstbad.workflows.bisection.line import Line

_LOOKS = 9  # builds that are run in search of the bug, where neither end shows it


def to_nightlies(bound: Bound, finder: Finder, noisy: bool) -> Bound | None:
    coarse, (old, new), (first, last) = bound.line, bound.builds, bound.ends
    known = dict(zip(coarse.builds[first : last + 1], coarse.cells[first : last + 1], strict=True))
    between = [each for each in finder.nightlies.builds if each not in known and _lies_between(each, old, new)]
    if not between:
        if not _is_nightly(old) and not _is_nightly(new):
            coarse.session.note(f"No nightly between {old.label} and {new.label} is to be had.")
        return None
    # Releases that could not be judged stay in the line, so that a span still names them.
    by_number = {each.number: each for each in (*known, *between) if each.number}
    line = _line(bound, f"Nightlies between {old.label} and {new.label}", [by_number[n] for n in sorted(by_number)])
    line.cells = [known.get(build, cell) for build, cell in zip(line.builds, line.cells, strict=True)]
    return _search(bound, line, noisy)


def _lies_between(build: Build, old: Build, new: Build) -> bool:
    return bool(build.number and old.number and new.number and old.number < build.number < new.number)


def _is_nightly(build: Build) -> bool:
    return bool(build.number and build.number.is_devrelease)


def to_commits(bound: Bound, finder: Finder, noisy: bool) -> Bound | None:
    old, new = bound.builds
    found = bound if old.commit and new.commit else _among_commits(bound, finder, noisy, exact=False)
    if found and not finder.checkouts.are_comparable(*found.builds):
        bound.line.session.note(
            f"The verdict turns at {found.builds[1]}, but so does the wheel that lends it compiled code. "
            "So the commits were searched again, leaving out those with no wheel of their own compiled code."
        )
        found = _among_commits(_whole(bound) if found is bound else bound, finder, noisy, exact=True)
    for build in found.builds if found else ():
        finder.checkouts.note_overlay(build)
    return found


def _whole(bound: Bound) -> Bound:
    """The two ends of a line of commits."""
    last = len(bound.line) - 1
    return Bound(bound.line, Edge(last, 0) if bound.is_break else Edge(0, last))


def _among_commits(bound: Bound, finder: Finder, noisy: bool, exact: bool) -> Bound | None:
    session, (old, new) = bound.line.session, bound.builds
    start, end = (_revision(bound, side, finder) for side in (0, 1))
    if not start or not end:
        missing = new.label if start else old.label
        session.note(f"The repository has no tag for {missing}, so commits were not searched. Try `git fetch --tags`.")
        return None
    commits = finder.repository.between(start, end)
    if len(commits) < 2:
        session.note(f"The repository has no commits between {old} and {new}. Is it shallow, or out of date?")
        return None
    builds = finder.checkouts.of_commits(finder.repository, commits, bound.builds, exact)
    title = f"Commits {'with their own compiled code ' if exact else ''}between {_name(old)} and {_name(new)}"
    return _search(bound, _line(bound, title, builds), noisy)


def _name(build: Build) -> str:
    return str(build).removeprefix(f"{build.package} ")


def _revision(bound: Bound, side: int, finder: Finder) -> str | None:
    """Where the older (0) or the newer (1) side of an edge is in the repository."""
    build, repository, machine = bound.builds[side], finder.repository, bound.line.session.machine
    source = machine.profiles.of(build.package).source
    if build.commit:
        return build.commit.sha
    if build.number and (tag := repository.tags(build.package, source.tags).get(build.number)):
        return tag
    if _is_nightly(build) and (day := nightlies.day_of(build)):
        # The hour at which a nightly was cut is not known, so each side reaches outwards.
        commit = repository.last_of(day if side else day - timedelta(days=2))
        return commit.sha if commit else None
    lock = bound.trials[side].lock
    pin = lock.pins.get(build.distribution) if lock else None
    inside = commit_in(machine.wheels.path(pin.wheel), source) if pin and pin.wheel else None
    if inside and repository.commit(inside):
        return inside
    return "HEAD" if side and not build.number else None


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
    bad_end, step = (len(line) - 1, -1) if bound.is_break else (0, 1)
    if noisy:
        edge: Edge | None = flaky.one_edge(line, bad_end, step, line.repro.options.confidence).edge
    else:
        edge = _steady_edge(line, bad_end, step)
    if edge and edge.good is not None:
        return Bound(line, edge)
    ends = " and ".join(_state(line, end) for end in (0, len(line) - 1))
    line.session.note(
        f"{line.title} do not show the edge: {ends}. "
        "The change may be on a release branch, in compiled code, in packaging or in a dependency."
    )
    return None


def _steady_edge(line: Line, bad_end: int, step: int) -> Edge | None:
    if line.verdict(line[len(line) - 1 - bad_end]) == "bad":
        return None
    # The newer end is the release's own tag. The older is only its branch point, which may lack a cherry-picked bug.
    if line.verdict(line[bad_end]) == "good" and step < 0:
        return None
    line.follow(_look_for_the_bug)
    bad = [index for index, verdict in line.verdicts().items() if verdict == "bad"]
    if not bad:
        return None
    anchor = min(bad, key=lambda index: abs(index - bad_end))
    return line.follow(lambda history, known: edges.nearest_edge(history, known, anchor, step))


def _look_for_the_bug(history: History, known: Verdicts) -> int | None:
    return None if "bad" in known.values() or len(known) >= _LOOKS else edges.explore(history, known)


def _state(line: Line, index: int) -> str:
    verdict = line.verdict(trial := line[index])
    told = f"cannot be judged ({str(trial.outcome)[:200]})" if verdict == "unknown" else f"is {verdict}"
    return f"{line.builds[index]} {told}"
